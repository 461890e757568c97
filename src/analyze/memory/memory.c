// Follows each device's level through the worker's memory events, for its peak (`memory`) and its course over time
// (`memory_curve`).
#include "analyze/memory/memory.h"

#include "analyze/curve.h"
#include "frameworks/pytorch/allocator.h"

// ---- `memory`

struct memory_level {
    uint32_t device;
    int64_t now_bytes, peak_bytes, reserved_bytes;
    bool stated; // the allocator gave its total
};

static void digest_memory(struct worker_context *ctx, struct table *table)
{
    CLEANUP(map_deinit) struct map numbers = {.heap = ctx->heap};
    VEC(struct memory_level) levels = {0};
    VEC_EACH (event, &ctx->worker->trace.memory) {
        if (event->refused)
            continue;
        struct memory_level *level =
            map_item(&numbers, event->device, &levels,
                     (struct memory_level){.device = event->device, .reserved_bytes = UNKNOWN});
        if (!level)
            return;
        level->now_bytes = memory_level_after(event, level->now_bytes);
        level->peak_bytes = max_i64(level->peak_bytes, max_i64(level->now_bytes, event->peak_bytes));
        level->reserved_bytes = max_i64(level->reserved_bytes, event->reserved_bytes);
        level->stated |= event->allocated_bytes != UNKNOWN || event->peak_bytes > 0;
    }
    VEC_EACH (level, &levels) {
        struct memory_row *row = table_add(table);
        row->device = context_text(ctx, table, level->device);
        row->peak_bytes = level->peak_bytes;
        bool on_host = allocator_is_cpu(worker_text(ctx->worker, level->device));
        row->reserved_bytes = on_host ? UNKNOWN : level->reserved_bytes;
        row->absolute = level->stated && !on_host;
    }
}

static const struct column memory_columns[] = {MEMORY_COLUMNS(COLUMN)};

const struct analysis memory_analysis = {
    .table = {"memory", "Peak memory by device.", TABLE_COLUMNS(memory_columns), .largest_first = "peak_bytes",
              .when_empty = "memory events: " ALLOCATOR_HOW_TO_RECORD},
    .digest = digest_memory,
};

// ---- `memory_curve`

#define MEMORY_CURVE_COLUMNS(X) \
    CURVE_COLUMNS(X) \
    X(device, TEXT, KEY, "As in `memory`.") \
    BUCKET_COLUMN(X) \
    X(allocated_bytes, BYTES, MAX, "The most that was allocated at once in the bucket.") \
    X(reserved_bytes, BYTES, MAX, "The most that the allocator held, if the trace says.") \
    X(out_of_memory, FLAG, MAX, "Whether an allocation failed in the bucket.")

struct memory_curve_row {
    MEMORY_CURVE_COLUMNS(ROW_FIELD)
};

// A curve in the making: its present level, and since when that has held.
struct level_curve {
    struct curve curve;
    int64_t since_ns, level_bytes;
};

struct device_curves {
    uint32_t device;
    struct level_curve allocated, reserved;
    bool refused[MOST_BUCKETS];
};

static void level_curve_init(struct level_curve *series, struct interval extent)
{
    curve_init(&series->curve, extent);
    series->level_bytes = UNKNOWN;
}

static void level_curve_set(struct level_curve *series, int64_t time_ns, int64_t level_bytes)
{
    if (series->level_bytes != UNKNOWN)
        curve_hold(&series->curve, (struct interval){series->since_ns, time_ns}, (double)series->level_bytes);
    series->since_ns = time_ns;
    series->level_bytes = level_bytes;
}

static void add_event(struct device_curves *curves, const struct memory_event *event)
{
    if (event->refused) {
        curves->refused[curve_bucket_at(&curves->allocated.curve, event->time_ns)] = true;
        return;
    }
    int64_t level_bytes = curves->allocated.level_bytes == UNKNOWN ? 0 : curves->allocated.level_bytes;
    level_curve_set(&curves->allocated, event->time_ns, memory_level_after(event, level_bytes));
    if (event->reserved_bytes != UNKNOWN && event->reserved_bytes != curves->reserved.level_bytes)
        level_curve_set(&curves->reserved, event->time_ns, event->reserved_bytes);
}

static int64_t most_cell(const struct level_curve *series, size_t index)
{
    double most = series->curve.buckets[index].most;
    return isnan(most) ? UNKNOWN : fabs(most) < 0x1p63 ? (int64_t)most : most > 0 ? INT64_MAX : -INT64_MAX;
}

static bool same_as_next(const struct device_curves *curves, size_t index)
{
    return most_cell(&curves->allocated, index) == most_cell(&curves->allocated, index + 1) &&
           most_cell(&curves->reserved, index) == most_cell(&curves->reserved, index + 1) && !curves->refused[index] &&
           !curves->refused[index + 1];
}

static void add_rows(const struct worker_context *ctx, struct device_curves *curves, struct table *table)
{
    const struct curve *curve = &curves->allocated.curve;
    level_curve_set(&curves->allocated, curve->extent.end_ns, UNKNOWN);
    level_curve_set(&curves->reserved, curve->extent.end_ns, UNKNOWN);
    bool on_host = allocator_is_cpu(worker_text(ctx->worker, curves->device));
    for (size_t i = 0; i < curve->count; i++) {
        if ((most_cell(&curves->allocated, i) == UNKNOWN && !curves->refused[i]) ||
            (i > 0 && i + 1 < curve->count && same_as_next(curves, i - 1) && same_as_next(curves, i)))
            continue;
        struct memory_curve_row *row = table_add(table);
        row->device = context_text(ctx, table, curves->device);
        row->time_ns = context_time(ctx, curve_bucket_time(curve, i).start_ns);
        row->allocated_bytes = most_cell(&curves->allocated, i);
        row->reserved_bytes = on_host ? UNKNOWN : most_cell(&curves->reserved, i);
        row->out_of_memory = curves->refused[i];
    }
}

// The events of one device, as a chain of indexes.
struct event_chain {
    size_t first, last;
};

// Curves are large, so only one device at a time has them.
static void add_device(const struct worker_context *ctx, struct interval extent, struct event_chain chain,
                       const size_t *next, struct table *table)
{
    const struct memory_event *events = ctx->worker->trace.memory.items;
    struct device_curves curves = {.device = events[chain.first].device};
    level_curve_init(&curves.allocated, extent);
    level_curve_init(&curves.reserved, extent);
    for (size_t i = chain.first; i != chain.last; i = next[i])
        add_event(&curves, &events[i]);
    add_event(&curves, &events[chain.last]);
    add_rows(ctx, &curves, table);
}

static void digest_memory_curve(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    if (!worker->trace.memory.count)
        return;
    struct interval extent = {worker->trace.memory.items[0].time_ns, vec_last(&worker->trace.memory)->time_ns};
    if (worker->trace.work_extent.start_ns != UNKNOWN) // so that all of a worker's curves have the same buckets
        extent = (struct interval){min_i64(extent.start_ns, worker->trace.work_extent.start_ns),
                                   max_i64(extent.end_ns, worker->trace.work_extent.end_ns)};
    CLEANUP(map_deinit) struct map numbers = {.heap = ctx->heap};
    VEC(struct event_chain) chains = {0};
    size_t *next = HEAP_ARRAY(ctx->heap, size_t, worker->trace.memory.count);
    for (size_t i = 0; next && i < worker->trace.memory.count; i++) {
        struct event_chain *chain =
            map_item(&numbers, worker->trace.memory.items[i].device, &chains, (struct event_chain){i, i});
        if (!chain)
            return;
        next[chain->last] = i;
        chain->last = i;
    }
    VEC_EACH (chain, &chains)
        add_device(ctx, extent, *chain, next, table);
    vec_free(ctx->heap, &chains);
    heap_free(ctx->heap, next);
}

static const struct column memory_curve_columns[] = {MEMORY_CURVE_COLUMNS(COLUMN)};

const struct analysis memory_curve_analysis = {
    .table = {"memory_curve", "Memory over time, by device.",
              CURVE_DETAILS " If `absolute` is false in the table `memory`, usage is relative to the start of "
                            "profiling, and can fall below 0.",
              TABLE_COLUMNS(memory_curve_columns), .when_empty = "memory events: " ALLOCATOR_HOW_TO_RECORD},
    .needs = NEED_SPANS, // times count from the first span
    .digest = digest_memory_curve,
};
