#include "analyze/operators/operator_stacks.h"

#include "analyze/operators/holders.h"
#include "analyze/operators/op_rows.h"

struct stacking {
    struct groups groups;
    uint32_t *stated; // by string: the path of a stack that ops carry
    // Of the track in hand; null if it has no frames.
    const struct span *spans;
    uint32_t *frames, *paths;
    VEC(uint32_t) pending;
};

// The address in "<built-in method to of Tensor object at 0x7f3a>" would give each tensor a row of its own.
static uint32_t frame_path(struct stacking *stacking, uint32_t parent, struct bytes name)
{
    CLEANUP(buffer_deinit) struct buffer text = {.heap = stacking->groups.ctx->heap};
    const char *address = bytes_starts(name, "<") && bytes_ends(name, ">") ? bytes_find(name, " at 0x") : NULL;
    if (address) {
        buffer_add(&text, bytes_between(name.data, address));
        buffer_add_char(&text, '>');
    }
    return table_path(stacking->groups.table, parent, address ? buffer_bytes(&text) : name);
}

// Such a stack has the innermost frame first.
static uint32_t stated_path(struct stacking *stacking, uint32_t stack)
{
    uint32_t *path = &stacking->stated[stack];
    struct bytes text = worker_text(stacking->groups.ctx->worker, stack);
    for (size_t end = *path ? 0 : text.size; end > 0;) {
        size_t start = end;
        while (start > 0 && text.data[start - 1] != ';')
            start--;
        if (start < end)
            *path = frame_path(stacking, *path, bytes_between(text.data + start, text.data + end));
        end = start ? start - 1 : 0;
    }
    return *path;
}

// Most frames hold no op, so a frame gets its path only when one asks.
static uint32_t path_around(struct stacking *stacking, uint32_t op)
{
    const struct worker_context *ctx = stacking->groups.ctx;
    uint32_t frame = stacking->frames[op];
    while (frame != NO_SPAN && !stacking->paths[frame] && vec_push(ctx->heap, &stacking->pending, frame))
        frame = stacking->frames[frame];
    uint32_t path = frame == NO_SPAN ? 0 : stacking->paths[frame];
    while (stacking->pending.count) {
        frame = stacking->pending.items[--stacking->pending.count];
        uint32_t name = stacking->spans[frame].name;
        uint64_t *known = map_at(&stacking->groups.paths, map_pair(path, name));
        if (!*known)
            *known = frame_path(stacking, path, worker_text(ctx->worker, name));
        path = stacking->paths[frame] = (uint32_t)*known;
    }
    return path;
}

static void add_op(void *context, const struct span *op, const struct op_times *times)
{
    struct stacking *stacking = context;
    struct groups *groups = &stacking->groups;
    if (op->role == ROLE_STEP)
        return;
    uint32_t stack = worker_attr_text(groups->ctx->worker, op->attrs, ATTR_CALL_STACK);
    uint32_t key[] = {op->name, stack ? stated_path(stacking, stack) : 0};
    if (!stack && stacking->frames && stacking->paths)
        key[1] = path_around(stacking, (uint32_t)(op - stacking->spans));
    bool is_new;
    struct operator_stacks_row *row = groups_row(groups, KEY_OF(key), &is_new);
    if (is_new) {
        row->name = context_text(groups->ctx, groups->table, op->name);
        row->stack = path_cell(key[1]);
    }
    OP_ROW_ADD(row, op, times);
}

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    if (!(worker->trace.roles & ROLES(ROLE_FRAME)) && !worker_has_attr(worker, ATTR_CALL_STACK))
        return;
    const struct op_tree *tree = context_op_tree(ctx);
    struct stacking stacking = {.groups = groups_of(ctx, table),
                                .stated = HEAP_ARRAY(ctx->heap, uint32_t, strpool_size(&worker->strings))};
    for (size_t i = 0; i < worker->trace.tracks.count && !heap_failed(ctx->heap); i++) {
        const struct track *track = &worker->trace.tracks.items[i];
        bool framed = track->roles & ROLES(ROLE_FRAME) && track->roles & ROLES_OPS;
        stacking.spans = track->spans.items;
        stacking.frames = framed ? find_holders(ctx->heap, track, ROLES(ROLE_FRAME), NULL) : NULL;
        stacking.paths = framed ? HEAP_ARRAY(ctx->heap, uint32_t, track->spans.count) : NULL;
        op_tree_walk(ctx, tree, i, add_op, &stacking);
        heap_free(ctx->heap, stacking.frames);
        heap_free(ctx->heap, stacking.paths);
    }
    stacking.frames = NULL;
    if (stacking.stated)
        earlier_ops_walk(ctx, add_op, &stacking);
    heap_free(ctx->heap, stacking.stated);
}

static const struct column columns[] = {OPERATOR_STACKS_COLUMNS(COLUMN)};

const struct analysis operator_stacks_analysis = {
    .table = {"operator_stacks", "Host and device time by operator and Python stack.",
              "An op's rows add up to its row in `operators`. Backward ops on a GPU have no stack, as their thread "
              "runs no Python; `modules` traces them to the forward pass.",
              TABLE_COLUMNS(columns), .largest_first = "host_self_ns",
              .when_empty =
                  "Python stacks: in PyTorch, record with with_stack=True; for JAX, see `scopes` and `regions`"},
    .needs = NEED_STACKS,
    .digest = digest,
};
