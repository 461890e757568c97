#include "analyze/device/kernel_details.h"

#include "analyze/device/tensor_core_use.h"
#include "analyze/device/weighted.h"
#include "analyze/operators/op_rows.h"

struct means {
    struct weighted blocks_per_sm, occupancy_pct;
};

static struct kernel_details_row *row_for(struct groups *groups, const struct span *kernel, uint32_t op)
{
    const struct worker_context *ctx = groups->ctx;
    const struct worker *worker = ctx->worker;
    uint32_t grid = worker_attr_text(worker, kernel->attrs, ATTR_GRID);
    uint32_t block = worker_attr_text(worker, kernel->attrs, ATTR_BLOCK);
    int64_t registers = worker_attr_integer(worker, kernel->attrs, ATTR_REGISTERS);
    int64_t shared_bytes = worker_attr_integer(worker, kernel->attrs, ATTR_SHARED_MEMORY);
    uint64_t key[] = {map_pair(kernel->name, op), map_pair(grid, block), (uint64_t)registers, (uint64_t)shared_bytes};
    bool is_new;
    struct kernel_details_row *row = groups_row(groups, KEY_OF(key), &is_new);
    if (is_new)
        *row = (struct kernel_details_row){
            .name = context_text(ctx, groups->table, kernel->name),
            .op = context_text(ctx, groups->table, op),
            .grid = context_text(ctx, groups->table, grid),
            .block = context_text(ctx, groups->table, block),
            .registers = registers,
            .shared_bytes = shared_bytes,
            .min_ns = INT64_MAX,
        };
    return row;
}

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    const struct tensor_cores *cores = worker->trace.roles & ROLES_KERNELS ? context_tensor_cores(ctx) : NULL;
    const struct op_tree *tree = cores ? context_op_tree(ctx) : NULL;
    if (!tree)
        return;
    struct groups groups = groups_of(ctx, table);
    VEC(struct means) means = {0}; // by row
    EACH_SPAN (kernel, worker, ROLES_KERNELS) {
        struct kernel_details_row *row = row_for(&groups, kernel, launching_op_name(worker, tree, kernel));
        if (heap_failed(table->heap) || !vec_extend(ctx->heap, &means, table->row_count) || !means.items)
            return;
        int64_t length_ns = span_length(kernel);
        row->calls++;
        accumulate(&row->total_ns, length_ns);
        row->min_ns = min_i64(row->min_ns, length_ns);
        row->max_ns = max_i64(row->max_ns, length_ns);
        row->tensor_cores = tensor_cores_can_be_guessed(worker) ? cores->used_by[kernel->name] : UNKNOWN;
        struct means *own = &means.items[row - (struct kernel_details_row *)table_row(table, 0)];
        weighted_add(&own->blocks_per_sm, worker_attr_real(worker, kernel->attrs, ATTR_BLOCKS_PER_SM), length_ns);
        weighted_add(&own->occupancy_pct, worker_attr_real(worker, kernel->attrs, ATTR_OCCUPANCY), length_ns);
    }
    for (size_t i = 0; i < means.count; i++) {
        struct kernel_details_row *row = table_row(table, i);
        row->blocks_per_sm = real_cell(weighted_mean(means.items[i].blocks_per_sm));
        row->occupancy_pct = share_cell(weighted_mean(means.items[i].occupancy_pct) / 100);
    }
    vec_free(ctx->heap, &means);
}

static void derive(void *cells)
{
    struct kernel_details_row *row = cells;
    row->mean_ns = row->total_ns / row->calls;
}

static const struct column columns[] = {KERNEL_DETAILS_COLUMNS(COLUMN)};

const struct analysis kernel_details_analysis = {
    .table = {"kernel_details", "Device time by kernel, launching op and launch parameters.",
              "A kernel's rows add up to its row in `kernels`. ROCm records few of the parameters.",
              TABLE_COLUMNS(columns), .largest_first = "total_ns",
              .when_empty = "kernels: record with ProfilerActivity.CUDA", .derive = derive},
    .needs = NEED_DEVICE_DETAILS,
    .digest = digest,
};
