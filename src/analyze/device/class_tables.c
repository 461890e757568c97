// What lies behind each row of `kernel_classes`: its kernels (`class_kernels`) and its speed (`class_throughput`).
#include "analyze/device/costs.h"
#include "analyze/kernels/classes.h"
#include "analyze/kernels/counted.h"
#include "analyze/operators/row_groups.h"

struct class_time {
    uint32_t name;
    enum kernel_class class;
    int64_t calls, counted_ns;
};

// The kernels of the counted steps, by name and class.
struct class_times {
    VEC(struct class_time) kernels;
    int64_t counted_ns[KERNEL_CLASS_COUNT], step_count;
};

static void build_times(struct worker_context *ctx, void *value)
{
    const struct worker *worker = ctx->worker;
    struct class_times *times = value;
    const struct kernel_classes *classes = context_kernel_classes(ctx);
    const struct counted_steps *steps = classes ? context_steps_or_all(ctx) : NULL;
    if (!steps)
        return;
    times->step_count = steps->count;
    CLEANUP(map_deinit) struct map numbers = {.heap = ctx->heap};
    VEC_EACH (track, &worker->trace.tracks) {
        struct step_cursor cursor = {steps};
        for (size_t i = 0; track->roles & ROLES_KERNELS && i < track->spans.count; i++) {
            const struct span *kernel = &track->spans.items[i];
            int64_t counted_ns = span_is(kernel, ROLES_KERNELS) ? step_cursor_time(&cursor, kernel) : 0;
            if (!counted_ns)
                continue;
            enum kernel_class class = kernel_classed(classes, worker, track, kernel)->class;
            struct class_time *time = map_item(&numbers, map_pair(kernel->name, class), &times->kernels,
                                               (struct class_time){kernel->name, class});
            if (!time)
                return;
            time->calls++;
            accumulate(&time->counted_ns, counted_ns);
            accumulate(&times->counted_ns[class], counted_ns);
        }
    }
}

// Null, too, for a worker without kernels.
static const struct class_times *context_class_times(struct worker_context *ctx)
{
    static const struct cached key = {sizeof(struct class_times), build_times};
    return ctx->worker->trace.roles & ROLES_KERNELS ? context_cached(ctx, &key) : NULL;
}

// ---- `class_kernels`

#define CLASS_KERNELS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(class, TEXT, KEY, "As in `kernel_classes`.") \
    X(name, TEXT, KEY, "The kernel's full name.") \
    X(step_ns, DURATION, SUM, "Its time per step.") \
    X(calls, COUNT, SUM, "How often it ran in all the counted steps.")

struct class_kernels_row {
    CLASS_KERNELS_COLUMNS(ROW_FIELD)
};

static void digest_kernels(struct worker_context *ctx, struct table *table)
{
    const struct class_times *times = context_class_times(ctx);
    if (!times)
        return;
    VEC_EACH (time, &times->kernels)
        *(struct class_kernels_row *)table_add(table) =
            (struct class_kernels_row){.class = table_intern_text(table, kernel_class_word(time->class)),
                                       .name = context_text(ctx, table, time->name),
                                       .step_ns = time->counted_ns / times->step_count,
                                       .calls = time->calls};
}

static const struct column kernels_columns[] = {CLASS_KERNELS_COLUMNS(COLUMN)};

const struct analysis class_kernels_analysis = {
    .table = {"class_kernels", "The kernels of each class in an average step.",
              "Times are means over the counted steps (see `steps`). A trace without step markers counts as one step. "
              "Merged rows are sums over the workers. A kernel whose class depends on its op has a row for each class.",
              TABLE_COLUMNS(kernels_columns), .largest_first = "step_ns",
              .when_empty = "kernels: record with ProfilerActivity.CUDA"},
    .digest = digest_kernels,
};

// ---- `class_throughput`

#define CLASS_THROUGHPUT_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(class, TEXT, KEY, "As in `kernel_classes`.") \
    X(roofline_pct, PERCENT, DERIVED, "How near the device's peak it runs: `ideal_ns` as a share of `total_ns`.") \
    X(tflops, REAL, DERIVED, "`flops` over `total_ns`, in TFLOP/s.") \
    X(covered_pct, PERCENT, DERIVED, \
      "The share of the class's time that these figures cover: `total_ns` as a share of `class_ns`, up to 100%.") \
    X(flops, REAL, SUM, "The floating-point operations of its ops in `throughput`, in the counted steps.") \
    X(total_ns, DURATION, SUM, "The time of those ops' kernels in the counted steps.") \
    X(ideal_ns, DURATION, SUM, \
      "The time that those ops would take at the device's peak rates. Null if no peak is known.") \
    X(class_ns, DURATION, SUM, "The time of all kernels of the class in the counted steps.") \
    X(unrated_ns, DURATION, SUM, "The part of `total_ns` whose device or dtype has no known peak.")

struct class_throughput_row {
    CLASS_THROUGHPUT_COLUMNS(ROW_FIELD)
};

struct class_costs {
    double flops, ideal_ns;
    int64_t total_ns, unrated_ns;
};

static void add_cost(struct class_costs *sum, const struct costed_calls *op)
{
    sum->flops += op->flops * op->counted_calls;
    accumulate(&sum->total_ns, op->counted_ns);
    double memory_ns = op->peak_gbps > 0 ? op->bytes / op->peak_gbps : NAN;
    if (op->peak_tflops > 0)
        sum->ideal_ns += fmax(op->flops / op->peak_tflops / 1000, memory_ns) * op->counted_calls;
    else
        accumulate(&sum->unrated_ns, op->counted_ns);
}

static void digest_throughput(struct worker_context *ctx, struct table *table)
{
    const struct class_times *times = context_class_times(ctx);
    const struct op_costs *costs = times ? context_op_costs(ctx) : NULL;
    const struct kernel_classes *classes = costs ? context_kernel_classes(ctx) : NULL;
    if (!classes)
        return;
    struct class_costs sums[KERNEL_CLASS_COUNT] = {0};
    VEC_EACH (op, &costs->ops)
        if (op->longest.span && isfinite(op->flops))
            add_cost(&sums[kernel_classed(classes, ctx->worker, op->longest.stream, op->longest.span)->class], op);
    for (size_t i = 0; i < KERNEL_CLASS_COUNT; i++) {
        const struct class_costs *sum = &sums[i];
        if (sum->total_ns)
            *(struct class_throughput_row *)table_add(table) = (struct class_throughput_row){
                .class = table_intern_text(table, kernel_class_word((enum kernel_class)i)),
                .flops = real_cell(sum->flops),
                .total_ns = sum->total_ns,
                .ideal_ns = sum->unrated_ns || !(fabs(sum->ideal_ns) < 0x1p63) ? UNKNOWN : llround(sum->ideal_ns),
                .class_ns = times->counted_ns[i],
                .unrated_ns = sum->unrated_ns};
    }
}

static void derive_throughput(void *cells)
{
    struct class_throughput_row *row = cells;
    row->roofline_pct =
        row->unrated_ns || row->ideal_ns == UNKNOWN ? UNKNOWN : percent_cell(row->ideal_ns, row->total_ns);
    row->tflops = real_cell(cell_real(row->flops) / (double)row->total_ns / 1000);
    row->covered_pct = percent_cell(min_i64(row->total_ns, row->class_ns), row->class_ns);
}

static const struct column throughput_columns[] = {CLASS_THROUGHPUT_COLUMNS(COLUMN)};

const struct analysis class_throughput_analysis = {
    .table = {"class_throughput", "How near the device's peak each class of kernel runs, in the counted steps.",
              "It sums the ops of `throughput`, and uses the same peak rates. An op counts, with all its kernels, for "
              "the class of its longest kernel.",
              TABLE_COLUMNS(throughput_columns), .largest_first = "total_ns",
              .when_empty = "kernels of matrix products, convolutions or attention with their shapes: record with "
                            "ProfilerActivity.CUDA and record_shapes=True",
              .derive = derive_throughput},
    .needs = NEED_COSTS,
    .digest = digest_throughput,
};
