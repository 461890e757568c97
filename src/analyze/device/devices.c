// The tables `gpu`, `devices`, `kernel_types` and `gpu_summary`, from the sets of intervals in which each kind of
// device event was active.
#include "analyze/device/devices.h"

#include "analyze/curve.h"
#include "analyze/device/kernels.h"
#include "analyze/device/streams.h"
#include "analyze/device/tensor_cores.h"
#include "analyze/operators/row_groups.h"
#include "analyze/steps/step_shares.h"
#include "frameworks/peaks.h"

struct device_use {
    DEVICE_USE_COLUMNS(ROW_FIELD)
};

// For DEVICE_USE_COLUMNS, where `row` and `use` are in scope.
#define COPY_USE(column, ...) row->column = use.column;

static struct device_use device_use_of(const struct activity *activity, struct interval extent)
{
    const struct intervals *sets[] = {&activity->of[ROLE_KERNEL], &activity->of[ROLE_COMM_KERNEL],
                                      &activity->of[ROLE_MEMCPY], &activity->of[ROLE_MEMSET]};
    int64_t shares_ns[COUNT_OF(sets)], communication_ns = intervals_length(sets[1]);
    intervals_apportion(sets, COUNT_OF(sets), extent, shares_ns);
    struct device_use use = {.span_ns = interval_length(extent),
                             .compute_ns = shares_ns[0],
                             .non_compute_ns = shares_ns[1] + shares_ns[2] + shares_ns[3],
                             .overlap_pct = percent_cell(communication_ns - shares_ns[1], communication_ns)};
    use.idle_ns = use.span_ns - use.compute_ns - use.non_compute_ns;
    return use;
}

// ---- `gpu`: all of a worker's devices together

static void digest_gpu(struct worker_context *ctx, struct table *table)
{
    const struct activity *activity = ctx->worker->trace.roles & ROLES_DEVICE ? context_activity(ctx) : NULL;
    if (!activity)
        return;
    struct interval extent = {INT64_MAX, INT64_MIN};
    EACH_SPAN (event, ctx->worker, ROLES_DEVICE)
        extent = (struct interval){min_i64(extent.start_ns, event->start_ns), max_i64(extent.end_ns, event->end_ns)};
    struct device_use use = device_use_of(activity, extent);
    struct gpu_row *row = table_add(table);
    DEVICE_USE_COLUMNS(COPY_USE)
}

static const struct column gpu_columns[] = {GPU_COLUMNS(COLUMN)};

const struct analysis gpu_analysis = {
    .table = {"gpu", "How busy the devices were over the whole trace, all streams together.",
              TABLE_COLUMNS(gpu_columns), .when_empty = "device events: record with ProfilerActivity.CUDA"},
    .digest = digest_gpu,
};

// ---- `devices`: each by itself

struct device_streams {
    VEC(const struct track *) streams;
    int64_t event_count;
    struct device_use use;
};

struct device_job {
    struct heap *heap;
    VEC(struct device_streams) usages;
};

static void measure_device(void *argument, size_t index)
{
    const struct device_job *job = argument;
    struct device_streams *usage = &job->usages.items[index];
    struct activity activity = {0};
    struct interval extent = {INT64_MAX, INT64_MIN};
    VEC_EACH (stream, &usage->streams) {
        VEC_EACH (event, &(*stream)->spans) {
            if (!span_is(event, ROLES_DEVICE))
                continue;
            usage->event_count++;
            extent =
                (struct interval){min_i64(extent.start_ns, event->start_ns), max_i64(extent.end_ns, event->end_ns)};
            intervals_add(job->heap, &activity.of[event->role], event->start_ns, event->end_ns);
        }
    }
    for (int role = 0; role < ROLE_COUNT; role++)
        intervals_normalize(job->heap, &activity.of[role]);
    if (usage->event_count)
        usage->use = device_use_of(&activity, extent);
    for (int role = 0; role < ROLE_COUNT; role++)
        vec_free(job->heap, &activity.of[role]);
}

static void describe_device(struct worker_context *ctx, const struct track *stream, struct table *table,
                            struct devices_row *row)
{
    const struct device *device = stream_device(ctx->worker, stream);
    if (!device)
        return;
    row->name = context_text(ctx, table, device->name);
    row->memory_bytes = device->memory_bytes;
    struct device_peaks peaks = device_peaks_of(ctx->worker, device);
    row->peak_tflops = peaks.tflops[NUMBER_TYPE_FP16] > 0 ? real_cell(peaks.tflops[NUMBER_TYPE_FP16]) : UNKNOWN;
    row->peak_gbps = peaks.gbps > 0 ? real_cell(peaks.gbps) : UNKNOWN;
}

static void digest_devices(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    struct device_job job = {.heap = ctx->heap};
    CLEANUP(map_deinit) struct map numbers = {.heap = ctx->heap};
    VEC_EACH (track, &worker->trace.tracks) {
        struct device_streams *usage = track->roles & ROLES_DEVICE
                                           ? map_item(&numbers, track->pid, &job.usages, (struct device_streams){0})
                                           : NULL;
        if (usage && !vec_push(ctx->heap, &usage->streams, track))
            return;
    }
    parallel_for(ctx->pool, job.usages.count, measure_device, &job);
    VEC_EACH (usage, &job.usages) {
        struct devices_row *row = table_add(table);
        row->device = table_label(table, worker_text(worker, usage->streams.items[0]->pid));
        row->events = usage->event_count;
        describe_device(ctx, usage->streams.items[0], table, row);
        struct device_use use = usage->use;
        DEVICE_USE_COLUMNS(COPY_USE)
    }
}

static const struct column devices_columns[] = {DEVICES_COLUMNS(COLUMN)};

const struct analysis devices_analysis = {
    .table = {"devices", "How busy each device was: the figures of `gpu`, for each device that did any work.",
              TABLE_COLUMNS(devices_columns), .when_empty = "device events: record with ProfilerActivity.CUDA"},
    .digest = digest_devices,
};

// ---- `kernel_types`: device time by what kinds of work ran together

#define KERNEL_TYPES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(active, TEXT, KEY, \
      "What ran, joined by `+`: `compute` kernels, `communication` kernels, and `copy` for copies and fills.") \
    X(total_ns, DURATION, SUM, "The time in which exactly this combination ran.") \
    X(share_pct, PERCENT, MEAN, "Its share of the time in which a device was busy.")

struct kernel_types_row {
    KERNEL_TYPES_COLUMNS(ROW_FIELD)
};

// A combination of types has a bit for each.
enum { COMPUTE = 1, COMMUNICATION = 2, COPY = 4, ALL_TYPES = 7 };

// The time when any of the types is active.
static int64_t union_ns(const struct activity *activity, unsigned types, struct interval extent)
{
    static const struct {
        enum role role;
        unsigned type;
    } role_types[] = {
        {ROLE_KERNEL, COMPUTE}, {ROLE_COMM_KERNEL, COMMUNICATION}, {ROLE_MEMCPY, COPY}, {ROLE_MEMSET, COPY}};
    const struct intervals *sets[COUNT_OF(role_types)];
    int64_t shares_ns[COUNT_OF(role_types)], length_ns = 0;
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(role_types); i++)
        if (types & role_types[i].type)
            sets[count++] = &activity->of[role_types[i].role];
    intervals_apportion(sets, count, extent, shares_ns);
    for (size_t i = 0; i < count; i++)
        length_ns += shares_ns[i];
    return length_ns;
}

static void digest_kernel_types(struct worker_context *ctx, struct table *table)
{
    static const char *const words[ALL_TYPES + 1] = {
        NULL,   "compute",      "communication",      "compute+communication",
        "copy", "compute+copy", "communication+copy", "compute+communication+copy"};
    const struct activity *activity = ctx->worker->trace.roles & ROLES_DEVICE ? context_activity(ctx) : NULL;
    if (!activity)
        return;
    int64_t busy_ns = union_ns(activity, ALL_TYPES, ctx->worker->trace.work_extent), exactly_ns[ALL_TYPES + 1] = {0};
    for (unsigned types = 1; types <= ALL_TYPES; types++) {
        // The time when no other type is active, less that of each smaller combination within this one.
        exactly_ns[types] = busy_ns - union_ns(activity, ALL_TYPES & ~types, ctx->worker->trace.work_extent);
        for (unsigned fewer = 1; fewer < types; fewer++)
            exactly_ns[types] -= fewer & ~types ? 0 : exactly_ns[fewer];
        // Empty combinations are listed too, so that a mean over workers counts them.
        struct kernel_types_row *row = table_add(table);
        row->active = table_intern_text(table, words[types]);
        row->total_ns = exactly_ns[types];
        row->share_pct = percent_cell(exactly_ns[types], busy_ns);
    }
}

static const struct column kernel_types_columns[] = {KERNEL_TYPES_COLUMNS(COLUMN)};

const struct analysis kernel_types_analysis = {
    .table = {"kernel_types", "Device time by what ran at once: computation, communication, copies, or a mix.",
              "The rows add up to `span_ns` minus `idle_ns` in `gpu`.", TABLE_COLUMNS(kernel_types_columns),
              .largest_first = "total_ns", .when_empty = "device events: record with ProfilerActivity.CUDA"},
    .digest = digest_kernel_types,
};

// ---- `gpu_summary`: how well kernels filled each device during the steps

#define GPU_SUMMARY_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(device, LABEL, KEY, "The device.") \
    X(name, TEXT, SAME, "Its model.") \
    X(window_ns, DURATION, MEAN, "The total time of the counted steps, or of all the work if the trace has no steps.") \
    X(utilization_pct, PERCENT, MEAN, "The share of `window_ns` in which a kernel ran.") \
    X(sm_efficiency_pct, PERCENT, MEAN, \
      "The share of multiprocessors (SMs) with a block to run, as a mean over `window_ns`. It is estimated from the " \
      "running kernels' blocks per SM, capped at 1.") \
    X(occupancy_pct, PERCENT, MEAN, "The mean of the kernels' estimated occupancy, weighted by their time.") \
    X(tensor_core_pct, PERCENT, MEAN, "The share of kernel time in kernels whose names suggest tensor cores.") \
    X(memory_bytes, BYTES, SAME, "The device's memory.") \
    X(capability, TEXT, SAME, "Its compute capability, such as `8.0`.") \
    X(multiprocessors, COUNT, SAME, "How many multiprocessors (SMs) it has.")

struct gpu_summary_row {
    GPU_SUMMARY_COLUMNS(ROW_FIELD)
};

struct device_kernels {
    const struct track *first_stream;
    struct intervals busy;
    struct load blocks;
    struct weighted occupancy_pct;
    int64_t kernel_ns, tensor_core_ns;
};

static void add_stream_kernels(struct worker_context *ctx, const struct tensor_cores *cores,
                               const struct interval_sums *time, const struct track *stream,
                               struct device_kernels *usage)
{
    VEC_EACH (kernel, &stream->spans) {
        if (!span_is(kernel, ROLES_KERNELS))
            continue;
        int64_t within_ns = interval_sums_within(time, (struct interval){kernel->start_ns, kernel->end_ns});
        double blocks = worker_attr_real(ctx->worker, kernel->attrs, ATTR_BLOCKS_PER_SM);
        intervals_add(ctx->heap, &usage->busy, kernel->start_ns, kernel->end_ns);
        if (blocks > 0)
            load_add(ctx->heap, &usage->blocks, kernel->start_ns, kernel->end_ns, fmin(blocks, 1));
        weighted_add(&usage->occupancy_pct, worker_attr_real(ctx->worker, kernel->attrs, ATTR_OCCUPANCY), within_ns);
        accumulate(&usage->kernel_ns, within_ns);
        accumulate(&usage->tensor_core_ns, cores->used_by[kernel->name] ? within_ns : 0);
    }
}

// The time for which all multiprocessors would have been in use.
static double filled_ns(const struct load *blocks, const struct interval_sums *time)
{
    double sum_ns = blocks->rises.count ? 0 : NAN;
    for (struct stretch stretch = {0}; load_next(blocks, &stretch);)
        if (stretch.level > 0)
            sum_ns += fmin(stretch.level, 1) * (double)interval_sums_within(time, stretch.time);
    return sum_ns;
}

static void describe_hardware(const struct worker_context *ctx, const struct device *device, struct table *table,
                              struct gpu_summary_row *row)
{
    row->name = context_text(ctx, table, device->name);
    row->memory_bytes = device->memory_bytes;
    row->multiprocessors = device->multiprocessors;
    if (device->compute_major != UNKNOWN && device->compute_minor != UNKNOWN)
        row->capability = table_intern_text(table, heap_format(ctx->heap, "%lld.%lld", (long long)device->compute_major,
                                                               (long long)device->compute_minor));
}

static void add_summary_row(struct worker_context *ctx, const struct interval_sums *time, struct device_kernels *usage,
                            struct table *table)
{
    const struct device *device = stream_device(ctx->worker, usage->first_stream);
    intervals_normalize(ctx->heap, &usage->busy);
    load_settle(ctx->heap, &usage->blocks);
    struct gpu_summary_row *row = table_add(table);
    row->device = table_label(table, worker_text(ctx->worker, usage->first_stream->pid));
    row->window_ns = interval_sums_length(time);
    int64_t busy_ns = 0;
    VEC_EACH (stretch, &usage->busy)
        busy_ns += interval_sums_within(time, *stretch);
    row->utilization_pct = percent_cell(busy_ns, row->window_ns);
    row->sm_efficiency_pct = share_cell(filled_ns(&usage->blocks, time) / (double)row->window_ns);
    row->occupancy_pct = share_cell(weighted_mean(usage->occupancy_pct) / 100);
    if (tensor_cores_can_be_guessed(ctx->worker))
        row->tensor_core_pct = percent_cell(usage->tensor_core_ns, usage->kernel_ns);
    if (device)
        describe_hardware(ctx, device, table, row);
    vec_free(ctx->heap, &usage->busy);
    load_free(ctx->heap, &usage->blocks);
}

static void digest_gpu_summary(struct worker_context *ctx, struct table *table)
{
    const struct tensor_cores *cores = ctx->worker->trace.roles & ROLES_KERNELS ? context_tensor_cores(ctx) : NULL;
    if (!cores)
        return;
    const struct counted_steps *steps = context_counted_steps(ctx);
    struct interval work = ctx->worker->trace.work_extent;
    struct interval_sums time = steps ? steps->windows : interval_sums_of(ctx->heap, (struct intervals){&work, 1, 1});
    CLEANUP(map_deinit) struct map numbers = {.heap = ctx->heap};
    VEC(struct device_kernels) usages = {0};
    VEC_EACH (track, &ctx->worker->trace.tracks) {
        struct device_kernels *usage =
            track->roles & ROLES_KERNELS
                ? map_item(&numbers, track->pid, &usages, (struct device_kernels){.first_stream = track})
                : NULL;
        if (usage)
            add_stream_kernels(ctx, cores, &time, track, usage);
    }
    VEC_EACH (usage, &usages)
        add_summary_row(ctx, &time, usage, table);
}

static const struct column gpu_summary_columns[] = {GPU_SUMMARY_COLUMNS(COLUMN)};

const struct analysis gpu_summary_analysis = {
    .table = {"gpu_summary", "Utilization, SM efficiency, occupancy and use of tensor cores, by device.",
              "Utilization is the coarsest figure, as one small kernel is enough to count as busy. SM efficiency and "
              "occupancy show how much of the device the kernels fill. ROCm records neither blocks nor occupancy.",
              TABLE_COLUMNS(gpu_summary_columns), .when_empty = "kernels: record with ProfilerActivity.CUDA"},
    .needs = NEED_DEVICE_DETAILS,
    .digest = digest_gpu_summary,
};
