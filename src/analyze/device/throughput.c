// The table `throughput`: how fast each shape of matrix product, convolution and attention ran, against the roofline.
#include "analyze/analysis.h"
#include "analyze/device/costs.h"
#include "analyze/operators/row_groups.h"

#define THROUGHPUT_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The op's name.") \
    X(shapes, TEXT, KEY, "The shapes of the two matrices; of input and weight; or of query, key and value.") \
    X(calls, COUNT, SUM, "How often it ran.") \
    X(total_ns, DURATION, SUM, \
      "Device time of the work that it launched. In a trace without a device, its host time.") \
    X(tflops, REAL, DERIVED, "The achieved rate in TFLOP/s: `flops` divided by `total_ns`.") \
    X(best_pct, PERCENT, DERIVED, "`tflops` as a share of `best_tflops`.") \
    X(roofline_pct, PERCENT, DERIVED, \
      "How close it comes to the roofline: `ideal_ns` as a share of `total_ns`. Null unless a peak is known.") \
    X(bound, TEXT, SAME, "`compute` or `memory`: which peak limits it, if both peaks are known.") \
    X(intensity, REAL, DERIVED, "Arithmetic intensity: FLOPs per byte.") \
    X(dtype, TEXT, KEY, "The type of the first operand.") \
    X(kind, TEXT, KEY, \
      "`matmul`, `convolution`, `attention` or `causal attention`, the last three perhaps with `backward`. For a " \
      "compiled op, its category.") \
    X(gbps, REAL, DERIVED, "The achieved bandwidth in GB/s: `bytes` divided by `total_ns`.") \
    X(flops, REAL, SUM, "The floating-point operations of all its calls. A multiply-add counts as 2.") \
    X(bytes, BYTES, SUM, "The minimum memory traffic of all its calls: each operand and each result moved once.") \
    X(ideal_ns, DURATION, SUM, "The time that it would take at the device's peak rates.") \
    X(best_tflops, REAL, MAX, "The highest `tflops` among the worker's rows.")

struct throughput_row {
    THROUGHPUT_COLUMNS(ROW_FIELD)
};

// What a row sums, in reals.
struct cost_sums {
    double calls, flops, bytes, compute_ns, memory_ns;
};

struct throughput_sums {
    struct row_groups rows;
    VEC(struct cost_sums) sums; // by row
};

static void add_work(struct throughput_sums *result, const struct costed_calls *work)
{
    struct worker_context *ctx = result->rows.ctx;
    struct table *table = result->rows.table;
    int64_t key[] = {context_text(ctx, table, work->name), table_intern(table, work->shapes),
                     table_intern(table, work->type), table_intern(table, work->kind)};
    bool is_new;
    struct throughput_row *row = groups_row(&result->rows, KEY_OF(key), &is_new);
    if (heap_failed(table->heap) || !vec_extend(ctx->heap, &result->sums, table->row_count))
        return;
    row->name = key[0];
    row->shapes = key[1];
    row->dtype = key[2];
    row->kind = key[3];
    cell_add(&row->total_ns, work->total_ns);
    struct cost_sums *sums = &result->sums.items[row - (struct throughput_row *)table_row(table, 0)];
    double flops = work->flops * work->calls, bytes = work->bytes * work->calls;
    sums->calls += work->calls;
    sums->flops += flops;
    sums->bytes += bytes;
    sums->compute_ns += work->peak_tflops > 0 ? flops / work->peak_tflops / 1000 : NAN;
    sums->memory_ns += work->peak_gbps > 0 ? bytes / work->peak_gbps : NAN;
}

static int64_t rounded_cell(double value) { return value >= 0 && value < 0x1p63 ? llround(value) : UNKNOWN; }
static double real_of(int64_t cell) { return cell == UNKNOWN ? NAN : (double)cell; }

static void derive(void *cells)
{
    struct throughput_row *row = cells;
    double flops = cell_real(row->flops), tflops = flops / (double)row->total_ns / 1000;
    row->tflops = real_cell(tflops);
    row->gbps = real_cell(real_of(row->bytes) / (double)row->total_ns);
    row->intensity = real_cell(flops / real_of(row->bytes));
    row->best_pct = share_cell(tflops / cell_real(row->best_tflops));
    row->roofline_pct = share_cell(real_of(row->ideal_ns) / (double)row->total_ns);
}

static void close_rows(const struct throughput_sums *result)
{
    struct table *table = result->rows.table;
    double best_tflops = NAN;
    for (size_t i = 0; i < result->sums.count; i++) {
        struct throughput_row *row = table_row(table, i);
        const struct cost_sums *sums = &result->sums.items[i];
        row->calls = max_i64(rounded_cell(sums->calls), 1);
        row->flops = real_cell(sums->flops);
        row->bytes = rounded_cell(sums->bytes);
        row->ideal_ns = rounded_cell(fmax(sums->compute_ns, sums->memory_ns));
        if (!isnan(sums->compute_ns + sums->memory_ns))
            row->bound = table_intern_text(table, sums->compute_ns >= sums->memory_ns ? "compute" : "memory");
        derive(row);
        best_tflops = fmax(best_tflops, cell_real(row->tflops));
    }
    TABLE_EACH (struct throughput_row, row, table)
        row->best_tflops = real_cell(best_tflops);
}

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct op_costs *costs = context_op_costs(ctx);
    if (!costs)
        return;
    struct throughput_sums result = {.rows = groups_of(ctx, table)};
    VEC_EACH (work, &costs->ops)
        if (work->calls > 0)
            add_work(&result, work);
    close_rows(&result);
}

static const struct column columns[] = {THROUGHPUT_COLUMNS(COLUMN)};

const struct analysis throughput_analysis = {
    .table = {"throughput", "FLOPs, bytes and speed of each shape of matrix product, convolution and attention.",
              "Peak rates come from `--peak-tflops` and `--peak-gbps`, or else from a TPU capture, or else from "
              "built-in figures for the device and dtype. On a TPU every op with FLOPs has a row, with the compiler's "
              "figures. A cost that cannot be derived from the trace is null.",
              TABLE_COLUMNS(columns), .largest_first = "total_ns",
              .when_empty = "matrix products, convolutions or attention with their shapes: record with "
                            "record_shapes=True. Of JAX's captures, only a TPU's .xplane.pb has FLOPs",
              .derive = derive},
    .needs = NEED_COSTS,
    .digest = digest,
};
