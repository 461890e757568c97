#include "analyze/memory/memory_curve.h"

#include "frameworks/pytorch/allocator.h"

// A level, and since when it has held.
struct trail {
    struct curve curve;
    int64_t since_ns, level_bytes;
};

struct device_curves {
    uint32_t device;
    struct trail allocated, reserved;
    bool refused[MOST_BUCKETS];
};

static void trail_init(struct trail *trail, struct interval extent)
{
    curve_init(&trail->curve, extent);
    trail->level_bytes = UNKNOWN;
}

static void trail_move(struct trail *trail, int64_t time_ns, int64_t level_bytes)
{
    if (trail->level_bytes != UNKNOWN)
        curve_hold(&trail->curve, (struct interval){trail->since_ns, time_ns}, (double)trail->level_bytes);
    trail->since_ns = time_ns;
    trail->level_bytes = level_bytes;
}

static void add_event(struct device_curves *curves, const struct memory_event *event)
{
    if (event->refused) {
        curves->refused[curve_bucket_at(&curves->allocated.curve, event->time_ns)] = true;
        return;
    }
    int64_t level_bytes = curves->allocated.level_bytes == UNKNOWN ? 0 : curves->allocated.level_bytes;
    trail_move(&curves->allocated, event->time_ns, memory_level_after(event, level_bytes));
    if (event->reserved_bytes != UNKNOWN && event->reserved_bytes != curves->reserved.level_bytes)
        trail_move(&curves->reserved, event->time_ns, event->reserved_bytes);
}

static int64_t most_cell(const struct trail *trail, size_t index)
{
    double most = trail->curve.buckets[index].most;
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
    trail_move(&curves->allocated, curve->extent.end_ns, UNKNOWN);
    trail_move(&curves->reserved, curve->extent.end_ns, UNKNOWN);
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
struct chain {
    size_t first, last;
};

// Curves are large, so only one device at a time has them.
static void add_device(const struct worker_context *ctx, struct interval extent, struct chain chain, const size_t *next,
                       struct table *table)
{
    const struct memory_event *events = ctx->worker->trace.memory.items;
    struct device_curves curves = {.device = events[chain.first].device};
    trail_init(&curves.allocated, extent);
    trail_init(&curves.reserved, extent);
    for (size_t i = chain.first; i != chain.last; i = next[i])
        add_event(&curves, &events[i]);
    add_event(&curves, &events[chain.last]);
    add_rows(ctx, &curves, table);
}

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    if (!worker->trace.memory.count)
        return;
    struct interval extent = {worker->trace.memory.items[0].time_ns, vec_last(&worker->trace.memory)->time_ns};
    if (worker->trace.work_extent.start_ns != UNKNOWN) // so that all of a worker's curves have the same buckets
        extent = (struct interval){min_i64(extent.start_ns, worker->trace.work_extent.start_ns),
                                   max_i64(extent.end_ns, worker->trace.work_extent.end_ns)};
    CLEANUP(map_deinit) struct map numbers = {.heap = ctx->heap};
    VEC(struct chain) chains = {0};
    size_t *next = HEAP_ARRAY(ctx->heap, size_t, worker->trace.memory.count);
    for (size_t i = 0; next && i < worker->trace.memory.count; i++) {
        struct chain *chain = map_item(&numbers, worker->trace.memory.items[i].device, &chains, (struct chain){i, i});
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

static const struct column columns[] = {MEMORY_CURVE_COLUMNS(COLUMN)};

const struct analysis memory_curve_analysis = {
    .table = {"memory_curve", "Memory over time, by device.",
              CURVE_DETAILS " Where `memory` is not `absolute`, the level counts from the start of profiling, and can "
                            "fall below 0.",
              TABLE_COLUMNS(columns), .when_empty = "memory events: " ALLOCATOR_HOW_TO_RECORD},
    .needs = NEED_SPANS, // times count from the first span
    .digest = digest,
};
