#include "analyze/device/kernels.h"

static void derive(void *cells)
{
    struct kernels_row *row = cells;
    row->mean_ns = row->total_ns / row->calls;
}

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    size_t *row_numbers = HEAP_ARRAY(ctx->heap, size_t, strpool_size(&worker->strings));
    if (!row_numbers)
        return;
    EACH_SPAN (kernel, worker, ROLES_KERNELS) {
        if (UNLIKELY(!row_numbers[kernel->name])) {
            *(struct kernels_row *)table_add(table) =
                (struct kernels_row){.name = context_text(ctx, table, kernel->name), .min_ns = INT64_MAX};
            if (heap_failed(table->heap))
                return;
            row_numbers[kernel->name] = table->row_count;
        }
        struct kernels_row *row = table_row(table, row_numbers[kernel->name] - 1);
        row->calls++;
        accumulate(&row->total_ns, span_length(kernel));
        row->min_ns = min_i64(row->min_ns, span_length(kernel));
        row->max_ns = max_i64(row->max_ns, span_length(kernel));
    }
    heap_free(ctx->heap, row_numbers);
}

static const struct column columns[] = {KERNELS_COLUMNS(COLUMN)};

const struct analysis kernels_analysis = {
    .table = {"kernels", "Device time by kernel.", TABLE_COLUMNS(columns), .largest_first = "total_ns",
              .when_empty = "kernels: record with ProfilerActivity.CUDA", .derive = derive},
    .digest = digest,
};
