#include "analyze/collectives/exchanges.h"

#include "analyze/operators/op_tree.h"
#include "frameworks/pytorch/distributed.h"
#include "frameworks/pytorch/tensor.h"

static struct exchange exchange_of(const struct worker *worker, const struct op_tree *tree, struct span_ref op)
{
    struct span_ref parent = op_tree_parent(tree, op);
    uint32_t outer = parent.index == NO_SPAN ? 0 : worker_span(worker, parent)->attrs;
    int64_t elements = worker_attr_integer(worker, outer, ATTR_IN_ELEMENTS);
    struct exchange exchange = {.op = op, .bytes = tensors_bytes(worker, worker_span(worker, op)->attrs)};
    if (elements != UNKNOWN || worker_attr(worker, outer, ATTR_GROUP_NAME))
        exchange.description = outer;
    if (!exchange.bytes)
        exchange.bytes = distributed_message_bytes(worker, outer);
    return exchange;
}

#define NO_EXCHANGE UINT64_MAX

// The number, from 1, of the nearest exchange at or above the op; or 0. `numbers` has those of the exchanges' own ops,
// and learns those of the ops on the way, so that none is climbed twice.
static size_t exchange_above(const struct op_tree *tree, struct map *numbers, struct span_ref op)
{
    uint64_t number = 0;
    struct span_ref top = op;
    while (top.index != NO_SPAN && !(number = map_get(numbers, map_pair(top.track, top.index))))
        top = op_tree_parent(tree, top);
    for (; op.index != top.index; op = op_tree_parent(tree, op))
        *map_at(numbers, map_pair(op.track, op.index)) = number ? number : NO_EXCHANGE;
    return number == NO_EXCHANGE ? 0 : number;
}

static void build(struct worker_context *ctx, void *part)
{
    const struct worker *worker = ctx->worker;
    struct heap *heap = ctx->heap;
    struct exchanges *exchanges = part;
    const struct op_tree *tree =
        worker->trace.roles & (ROLES(ROLE_COLLECTIVE) | ROLES(ROLE_COMM_KERNEL)) ? context_op_tree(ctx) : NULL;
    if (!tree)
        return;
    CLEANUP(map_deinit) struct map numbers = {.heap = heap};
    VEC_EACH (op, &worker->trace.rare)
        if (worker_span(worker, *op)->role == ROLE_COLLECTIVE &&
            !(tree->tracks[op->track].flags[op->index] & OP_FOLDED) &&
            vec_push(heap, &exchanges->of_ops, exchange_of(worker, tree, *op)))
            *map_at(&numbers, map_pair(op->track, op->index)) = exchanges->of_ops.count;
    EACH_SPAN (kernel, worker, ROLES(ROLE_COMM_KERNEL)) {
        size_t number = exchange_above(tree, &numbers, op_tree_parent(tree, worker_launch(worker, kernel)));
        if (number) {
            exchanges->of_ops.items[number - 1].kernel_count++;
            intervals_add(heap, &exchanges->of_ops.items[number - 1].active, kernel->start_ns, kernel->end_ns);
        } else {
            vec_push(heap, &exchanges->orphans, span_ref_in(worker, kernel_track, kernel));
        }
    }
    VEC_EACH (exchange, &exchanges->of_ops) {
        const struct span *op = worker_span(worker, exchange->op);
        if (!exchange->kernel_count)
            intervals_add(heap, &exchange->active, op->start_ns, op->end_ns);
        intervals_settle(heap, &exchange->active);
    }
}

const struct exchanges *context_exchanges(struct worker_context *ctx)
{
    static const struct cached part = {sizeof(struct exchanges), build};
    return context_cached(ctx, &part);
}
