// Sums the device's time inside the counted steps' windows, and the host's inside their markers, and divides by the
// number of those steps.
#include "analyze/steps/step_work.h"

#include "analyze/operators/captured_ops.h"
#include "analyze/operators/compiled_ops.h"
#include "analyze/operators/op_tree.h"
#include "analyze/operators/open_messages.h"
#include "analyze/steps/step_shares.h"

#define OF_COUNTED_STEPS \
    "Times are means over the counted steps (see `steps`). A trace without step markers counts as one step. Merged " \
    "rows are sums over the workers. "

// ---- The time of the counted steps

struct counted_time {
    int64_t count;
    struct interval_sums windows, markers;
    bool all_steps;   // none is left out
    bool whole_trace; // it marks no steps
    bool serving;
};

static void build_counted_time(struct worker_context *ctx, void *value)
{
    struct counted_time *time = value;
    const struct step_windows *all = context_step_windows(ctx);
    if (!all)
        return;
    struct intervals windows = {0}, markers = {0};
    VEC_EACH (step, &all->steps) {
        if (!step->counted)
            continue;
        time->count++;
        intervals_add(ctx->heap, &windows, step->window.start_ns, step->window.end_ns);
        intervals_add(ctx->heap, &markers, step->marker.start_ns, step->marker.end_ns);
    }
    intervals_normalize(ctx->heap, &windows);
    intervals_normalize(ctx->heap, &markers);
    time->windows = interval_sums_of(ctx->heap, windows);
    time->markers = interval_sums_of(ctx->heap, markers);
    time->all_steps = (size_t)time->count == all->steps.count;
    time->whole_trace = !all->marked;
    time->serving = all->serving;
}

// Null unless the worker has steps, and spans of these roles.
static const struct counted_time *counted_time_for(struct worker_context *ctx, unsigned roles)
{
    static const struct cached cached = {sizeof(struct counted_time), build_counted_time};
    const struct counted_time *time = ctx->worker->trace.roles & roles ? context_cached(ctx, &cached) : NULL;
    return time && time->count ? time : NULL;
}

// Measures spans against a set. Most lie wholly in the same interval of it as the span before.
struct span_ruler {
    const struct interval_sums *sums;
    struct interval latest;
};

static NEVER_INLINE int64_t measure_elsewhere(struct span_ruler *ruler, const struct span *span)
{
    const struct intervals *set = &ruler->sums->set;
    size_t index = intervals_find(set, span->start_ns);
    if (index == set->count || set->items[index].start_ns >= max_i64(span->end_ns, span->start_ns + 1))
        return UNKNOWN;
    ruler->latest = set->items[index];
    return interval_sums_within(ruler->sums, (struct interval){span->start_ns, span->end_ns});
}

// The span's time in the set, or UNKNOWN if it lies outside.
static ALWAYS_INLINE int64_t measure(struct span_ruler *ruler, const struct span *span)
{
    bool inside = span->start_ns >= ruler->latest.start_ns && span->end_ns < ruler->latest.end_ns;
    return inside ? span_length(span) : measure_elsewhere(ruler, span);
}

// ---- `step_operators`

struct op_sums {
    int64_t calls, host_ns, device_ns;
    bool is_call;
};

struct op_summer {
    struct op_sums *by_name; // at 0, the device events without a launch
    const bool *is_step;     // by name; may be null
    struct span_ruler markers;
    bool has_messages; // the track that is walked, so its time comes from add_stretch
};

static bool is_operator(const struct op_summer *summer, const struct span *span)
{
    return span->role != ROLE_STEP && span->role != ROLE_CALL && !(summer->is_step && summer->is_step[span->name]);
}

static void add_host_time(void *context, const struct span *op, const struct op_times *times)
{
    struct op_summer *summer = context;
    int64_t within_ns = measure(&summer->markers, op);
    if (within_ns == UNKNOWN || !is_operator(summer, op))
        return;
    summer->by_name[op->name].calls++;
    if (!summer->has_messages)
        accumulate(&summer->by_name[op->name].host_ns, min_i64(times->host_self_ns, within_ns));
}

static void add_stretch(void *context, const struct span *span, struct interval stretch)
{
    struct op_summer *summer = context;
    if (is_operator(summer, span))
        accumulate(&summer->by_name[span->name].host_ns, interval_sums_within(summer->markers.sums, stretch));
}

// Its events are among those without a launch, as `--from` has cut that away.
static void add_earlier_op(void *context, const struct span *op, const struct op_times *times)
{
    struct op_summer *summer = context;
    int64_t time_ns = min_i64(times->device_self_ns, summer->by_name[0].device_ns);
    summer->by_name[0].device_ns -= time_ns;
    accumulate(&summer->by_name[op->name].device_ns, time_ns);
}

// The ops of a stream's events lie far apart, so that of a later event is asked for early.
static ALWAYS_INLINE void prefetch_owner(const struct worker *worker, const struct op_tree *tree,
                                         const struct track *track, const struct span *event)
{
    enum { EVENTS_AHEAD = 12 };
    if (vec_last(&track->spans) - event < EVENTS_AHEAD)
        return;
    struct span_ref owner = op_tree_parent(tree, worker_launch(worker, event + EVENTS_AHEAD));
    if (owner.index != NO_SPAN)
        __builtin_prefetch(worker_span(worker, owner));
}

// A server's label is no operator, though it is all that lies around the launch of a graph.
static void add_device_time(struct op_summer *summer, struct worker_context *ctx, const struct op_tree *tree,
                            const struct counted_time *time)
{
    const struct worker *worker = ctx->worker;
    struct span_ruler windows = {&time->windows};
    const struct span *previous_call = NULL;
    CLEANUP(map_deinit) struct map kernel_counts = {.heap = ctx->heap};
    EACH_SPAN (event, worker, ROLES_DEVICE) {
        prefetch_owner(worker, tree, event_track, event);
        int64_t within_ns = measure(&windows, event);
        if (within_ns == UNKNOWN)
            continue;
        uint32_t name = launching_op_name(worker, tree, event);
        if (!name || (summer->is_step && summer->is_step[name])) {
            struct span_ref launch = worker_launch(worker, event);
            const struct span *call = launch.index == NO_SPAN ? NULL : worker_span(worker, launch);
            name = call ? call->name : 0;
            summer->by_name[name].calls += call && call != previous_call;
            summer->by_name[name].is_call = true;
            previous_call = call;
        } else if (captured_op_name(worker, event)) {
            summer->by_name[name].calls += captured_kernel_is_call(worker, &kernel_counts, event);
        }
        accumulate(&summer->by_name[name].device_ns, within_ns);
    }
}

static void add_nested_ops(struct worker_context *ctx, const struct counted_time *time, struct table *table)
{
    const struct worker *worker = ctx->worker;
    bool has_ops =
        worker->trace.roles & ROLES_OPS & ~ROLES(ROLE_STEP) || worker->trace.has_captured_ops || earlier_ops_exist(ctx);
    const struct op_tree *tree = has_ops ? context_op_tree(ctx) : NULL;
    struct op_sums *sums = tree ? HEAP_ARRAY(ctx->heap, struct op_sums, strpool_size(&worker->strings)) : NULL;
    if (!sums)
        return;
    struct op_summer summer = {sums, time->serving ? context_marker_names(ctx) : NULL, {&time->markers}};
    const bool *message_tracks = context_message_tracks(ctx);
    for (size_t track = 0; track < worker->trace.tracks.count; track++) {
        summer.has_messages = message_tracks && message_tracks[track];
        op_tree_walk(ctx, tree, track, add_host_time, &summer);
        if (summer.has_messages)
            message_track_walk(ctx, &worker->trace.tracks.items[track], add_stretch, &summer);
    }
    add_device_time(&summer, ctx, tree, time);
    if (time->all_steps)
        earlier_ops_walk(ctx, add_earlier_op, &summer);
    bool any_launched = false;
    for (uint32_t name = 1; name < strpool_size(&worker->strings); name++) {
        any_launched |= sums[name].device_ns > 0;
        if (sums[name].calls || sums[name].device_ns)
            *(struct step_operators_row *)table_add(table) = (struct step_operators_row){
                .name = context_text(ctx, table, name),
                .device_self_ns = sums[name].device_ns / time->count,
                .host_self_ns = sums[name].is_call ? UNKNOWN : sums[name].host_ns / time->count,
                .calls = sums[name].calls};
    }
    if (any_launched && sums[0].device_ns) {
        struct step_operators_row *row = table_add(table);
        row->name = table_intern_text(table, "(launch not recorded)");
        row->device_self_ns = sums[0].device_ns / time->count;
    }
    heap_free(ctx->heap, sums);
}

static void build_counted_ops(struct worker_context *ctx, void *value)
{
    const struct counted_time *time = counted_time_for(ctx, ROLES_WORK);
    if (time)
        compiled_ops_gather(ctx, &time->windows.set, value);
}

static struct compiled_groups counted_ops_by(struct worker_context *ctx, const struct counted_time *time,
                                             enum attr_key key)
{
    static const struct cached cached = {sizeof(struct compiled_ops), build_counted_ops};
    return time->whole_trace ? compiled_ops_by(ctx, key) : compiled_ops_group(ctx, context_cached(ctx, &cached), key);
}

static void add_compiled_ops(struct worker_context *ctx, const struct counted_time *time, struct table *table)
{
    struct compiled_groups groups = counted_ops_by(ctx, time, ATTR_OPERATOR);
    VEC_EACH (group, &groups)
        if (compiled_calls(&group->totals))
            *(struct step_operators_row *)table_add(table) =
                (struct step_operators_row){.name = context_text(ctx, table, group->text),
                                            .device_self_ns = group->totals.device_self_ns / time->count,
                                            .host_self_ns = group->totals.host_self_ns / time->count,
                                            .calls = compiled_calls(&group->totals)};
    vec_free(ctx->heap, &groups);
}

static void digest_step_operators(struct worker_context *ctx, struct table *table)
{
    const struct counted_time *time = counted_time_for(ctx, ROLES_WORK);
    if (time)
        (ctx->worker->trace.conventions.ops_stated ? add_compiled_ops : add_nested_ops)(ctx, time, table);
}

static const struct column step_operators_columns[] = {STEP_OPERATORS_COLUMNS(COLUMN)};

const struct analysis step_operators_analysis = {
    .table = {"step_operators", "Host and device time by operator in an average step.",
              OF_COUNTED_STEPS
              "Device events are clipped to the steps, and host ops to the step markers. An HLO op "
              "counts in full if it starts in a step. A send or receive that stays open while its thread "
              "works on has only the time in which the thread does nothing else.",
              TABLE_COLUMNS(step_operators_columns), .largest_first = "device_self_ns",
              .when_empty = "operators: record with ProfilerActivity.CPU"},
    .digest = digest_step_operators,
};

// ---- `step_categories`

static void digest_step_categories(struct worker_context *ctx, struct table *table)
{
    const struct counted_time *time =
        ctx->worker->trace.conventions.ops_stated ? counted_time_for(ctx, ROLES_DEVICE) : NULL;
    if (!time)
        return;
    struct compiled_groups groups = counted_ops_by(ctx, time, ATTR_OP_CATEGORY);
    VEC_EACH (group, &groups)
        if (group->totals.device_calls)
            *(struct step_categories_row *)table_add(table) =
                (struct step_categories_row){.category = context_text(ctx, table, group->text),
                                             .self_ns = group->totals.device_self_ns / time->count,
                                             .calls = group->totals.device_calls};
    vec_free(ctx->heap, &groups);
}

static const struct column step_categories_columns[] = {STEP_CATEGORIES_COLUMNS(COLUMN)};

const struct analysis step_categories_analysis = {
    .table = {"step_categories", "Device time by kind of HLO op in an average step.",
              OF_COUNTED_STEPS "An op counts in full if it starts in a step.", TABLE_COLUMNS(step_categories_columns),
              .largest_first = "self_ns", .when_empty = "HLO ops that ran on a device"},
    .digest = digest_step_categories,
};

// ---- `step_kernels`

static void digest_step_kernels(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    const struct counted_time *time = counted_time_for(ctx, ROLES_KERNELS);
    struct op_sums *sums = time ? HEAP_ARRAY(ctx->heap, struct op_sums, strpool_size(&worker->strings)) : NULL;
    if (!sums)
        return;
    struct span_ruler windows = {&time->windows};
    EACH_SPAN (kernel, worker, ROLES_KERNELS) {
        int64_t within_ns = measure(&windows, kernel);
        if (within_ns == UNKNOWN)
            continue;
        sums[kernel->name].calls++;
        accumulate(&sums[kernel->name].device_ns, within_ns);
    }
    for (uint32_t name = 0; name < strpool_size(&worker->strings); name++)
        if (sums[name].calls)
            *(struct step_kernels_row *)table_add(table) =
                (struct step_kernels_row){.name = context_text(ctx, table, name),
                                          .step_ns = sums[name].device_ns / time->count,
                                          .calls = sums[name].calls,
                                          .total_ns = sums[name].device_ns};
    heap_free(ctx->heap, sums);
}

static void derive_step_kernels(void *cells)
{
    struct step_kernels_row *row = cells;
    row->mean_ns = row->calls > 0 ? row->total_ns / row->calls : UNKNOWN;
}

static const struct column step_kernels_columns[] = {STEP_KERNELS_COLUMNS(COLUMN)};

const struct analysis step_kernels_analysis = {
    .table = {"step_kernels", "Device time by kernel in an average step.",
              OF_COUNTED_STEPS "Kernels are clipped to the steps.", TABLE_COLUMNS(step_kernels_columns),
              .largest_first = "step_ns", .when_empty = "kernels: record with ProfilerActivity.CUDA",
              .derive = derive_step_kernels},
    .digest = digest_step_kernels,
};

// ---- `step_gpu`

static int64_t count_devices(struct worker_context *ctx)
{
    CLEANUP(map_deinit) struct map seen = {.heap = ctx->heap};
    int64_t count = 0;
    VEC_EACH (track, &ctx->worker->trace.tracks)
        count += track->roles & ROLES_KERNELS && !(*map_at(&seen, track->pid))++;
    return count;
}

static void digest_step_gpu(struct worker_context *ctx, struct table *table)
{
    const struct counted_time *time = counted_time_for(ctx, ROLES_DEVICE);
    const struct activity *activity = time ? context_activity(ctx) : NULL;
    if (!activity)
        return;
    const struct intervals *sets[] = {&activity->of[ROLE_KERNEL], &activity->of[ROLE_COMM_KERNEL],
                                      &activity->of[ROLE_MEMCPY], &activity->of[ROLE_MEMSET]};
    int64_t total_ns = interval_sums_length(&time->windows), busy_ns = 0, communication_ns = 0, exposed_ns = 0;
    VEC_EACH (window, &time->windows.set) {
        int64_t shares_ns[COUNT_OF(sets)];
        intervals_apportion(sets, COUNT_OF(sets), *window, shares_ns);
        busy_ns += shares_ns[0] + shares_ns[1] + shares_ns[2] + shares_ns[3];
        exposed_ns += shares_ns[1];
        communication_ns += intervals_length_within(sets[1], *window);
    }
    *(struct step_gpu_row *)table_add(table) =
        (struct step_gpu_row){.devices = count_devices(ctx),
                              .total_ns = total_ns / time->count,
                              .idle_ns = (total_ns - busy_ns) / time->count,
                              .communication_ns = communication_ns / time->count,
                              .hidden_ns = (communication_ns - exposed_ns) / time->count};
}

static void derive_step_gpu(void *cells)
{
    struct step_gpu_row *row = cells;
    row->idle_pct = percent_cell(row->idle_ns, row->total_ns);
    row->overlap_pct = percent_cell(row->hidden_ns, row->communication_ns);
}

static const struct column step_gpu_columns[] = {STEP_GPU_COLUMNS(COLUMN)};

const struct analysis step_gpu_analysis = {
    .table = {"step_gpu", "How busy the devices were in an average step.",
              "Times are means over the counted steps (see `steps`). A trace without step markers counts as one step. "
              "The table `gpu` covers the whole trace instead, from the first device event to the last.",
              TABLE_COLUMNS(step_gpu_columns), .when_empty = "device events: record with ProfilerActivity.CUDA",
              .derive = derive_step_gpu},
    .digest = digest_step_gpu,
};
