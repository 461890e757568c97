#include "analyze/operators/compiled_ops.h"

#include "model/nest.h"

#define NO_OP UINT32_MAX

struct frame {
    const struct span *span;
    struct cover covered;
    uint32_t op;
};

struct walk {
    const struct worker *worker;
    struct heap *heap;
    struct compiled_ops found;
    struct map ops_by_attrs; // each one's index plus 2; 1 for attributes without an operator
    struct map counters_by_name;
    VEC(uint32_t) counter_of;  // by op
    VEC(uint32_t) open_counts; // by counter: how many spans of that name are on the stack
    VEC(struct frame) stack;
};

static NEVER_INLINE uint32_t add_op(struct walk *walk, const struct span *span, uint32_t attrs)
{
    struct compiled_op op = {.name = worker_attr_text(walk->worker, attrs, ATTR_OPERATOR),
                             .attrs = attrs,
                             .on_device = !span_is(span, ROLES_OPS | ROLES(ROLE_CALL))};
    const uint32_t *counter = op.name ? map_item(&walk->counters_by_name, op.name, &walk->open_counts, 0) : NULL;
    return counter && vec_reserve(walk->heap, &walk->found.parts, 1) &&
                   vec_push(walk->heap, &walk->counter_of, (uint32_t)(counter - walk->open_counts.items)) &&
                   vec_push(walk->heap, &walk->found.parts, op)
               ? (uint32_t)walk->found.parts.count - 1
               : NO_OP;
}

static ALWAYS_INLINE uint32_t op_of(struct walk *walk, const struct span *span)
{
    uint32_t attrs = span->attrs;
    if (UNLIKELY(walk->worker->needs & NEED_ARGS)) { // each span then has a list of its own
        int64_t shared = worker_attr_integer(walk->worker, attrs, ATTR_SHARED);
        attrs = shared == UNKNOWN ? attrs : (uint32_t)shared;
    }
    if (!attrs)
        return NO_OP;
    uint64_t *known = map_at(&walk->ops_by_attrs, attrs);
    if (UNLIKELY(!*known))
        *known = (uint32_t)(add_op(walk, span, attrs) + 2);
    return (uint32_t)*known - 2;
}

static ALWAYS_INLINE void leave(struct walk *walk)
{
    const struct frame *frame = &walk->stack.items[--walk->stack.count];
    if (frame->op == NO_OP)
        return;
    struct compiled_op *op = &walk->found.parts.items[frame->op];
    op->calls++;
    accumulate(&op->self_ns, span_length(frame->span) - frame->covered.length_ns);
    if (!--walk->open_counts.items[walk->counter_of.items[frame->op]])
        accumulate(&op->total_ns, span_length(frame->span));
}

struct building {
    struct worker_context *ctx;
    struct compiled_ops *by_track;
};

static void walk_track(void *argument, size_t index)
{
    const struct building *building = argument;
    struct heap *heap = building->ctx->heap;
    struct walk walk = {
        .worker = building->ctx->worker, .heap = heap, .ops_by_attrs.heap = heap, .counters_by_name.heap = heap};
    VEC_EACH (span, &walk.worker->trace.tracks.items[index].spans) {
        while (walk.stack.count && !span_contains(vec_last(&walk.stack)->span, span))
            leave(&walk);
        uint32_t op = op_of(&walk, span);
        if (walk.stack.count)
            cover_add(&vec_last(&walk.stack)->covered, span);
        else if (op == NO_OP)
            continue;
        if (vec_push(heap, &walk.stack, (struct frame){span, cover_of(span), op}) && op != NO_OP)
            walk.open_counts.items[walk.counter_of.items[op]]++;
    }
    while (walk.stack.count)
        leave(&walk);
    building->by_track[index] = walk.found;
    map_deinit(&walk.ops_by_attrs);
    map_deinit(&walk.counters_by_name);
    vec_free(heap, &walk.counter_of);
    vec_free(heap, &walk.open_counts);
    vec_free(heap, &walk.stack);
}

static void build(struct worker_context *ctx, void *part)
{
    struct compiled_ops *ops = part;
    size_t track_count = ctx->worker->trace.conventions.ops_stated ? ctx->worker->trace.tracks.count : 0;
    struct building building = {ctx, HEAP_ARRAY(ctx->heap, struct compiled_ops, track_count)};
    if (!building.by_track)
        return;
    parallel_for(ctx->pool, track_count, walk_track, &building);
    for (size_t i = 0; i < track_count; i++) {
        VEC_EACH (op, &building.by_track[i].parts)
            vec_push(ctx->heap, &ops->parts, *op);
        vec_free(ctx->heap, &building.by_track[i].parts);
    }
    heap_free(ctx->heap, building.by_track);
}

const struct compiled_ops *context_compiled_ops(struct worker_context *ctx)
{
    static const struct cached part = {sizeof(struct compiled_ops), build};
    return context_cached(ctx, &part);
}

// ---- Sums

void compiled_totals_add(struct compiled_totals *sum, const struct worker *worker, const struct compiled_op *op)
{
    *(op->on_device ? &sum->device_calls : &sum->host_calls) += op->calls;
    accumulate(op->on_device ? &sum->device_total_ns : &sum->host_total_ns, op->total_ns);
    accumulate(op->on_device ? &sum->device_self_ns : &sum->host_self_ns, op->self_ns);
    int64_t flops = max_i64(worker_attr_integer(worker, op->attrs, ATTR_FLOPS), 0);
    int64_t bytes = max_i64(worker_attr_integer(worker, op->attrs, ATTR_BYTES_ACCESSED), 0);
    accumulate(&sum->flops, multiply_saturating(flops, op->on_device * op->calls));
    accumulate(&sum->bytes_accessed, multiply_saturating(bytes, op->on_device * op->calls));
}

struct compiled_groups compiled_ops_by(struct worker_context *ctx, enum attr_key key)
{
    const struct compiled_ops *ops = context_compiled_ops(ctx);
    struct compiled_groups groups = {0};
    if (!ops)
        return groups;
    CLEANUP(map_deinit) struct map numbers = {.heap = ctx->heap};
    VEC_EACH (op, &ops->parts) {
        uint32_t text = worker_attr_text(ctx->worker, op->attrs, key);
        struct compiled_group *group = map_item(&numbers, text, &groups, (struct compiled_group){text, op->attrs, {0}});
        if (!group)
            break;
        if (op->on_device && !group->totals.device_calls)
            group->attrs = op->attrs;
        compiled_totals_add(&group->totals, ctx->worker, op);
    }
    return groups;
}
