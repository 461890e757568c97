// A key is interned, and its id is its row's number.
#include "analyze/operators/row_groups.h"

#include "analyze/operators/op_tree.h"

void *groups_row(struct row_groups *groups, struct bytes key, bool *is_new)
{
    size_t number = strpool_intern(&groups->keys, key);
    *is_new = !number || number > groups->table->row_count;
    return *is_new ? table_add(groups->table) : table_row(groups->table, number - 1);
}

uint32_t groups_path(struct row_groups *groups, uint32_t parent, uint32_t name, struct bytes text)
{
    uint64_t *path = map_at(&groups->paths, map_pair(parent, name));
    if (!*path)
        *path = table_path(groups->table, parent, text);
    return (uint32_t)*path;
}

uint32_t *groups_op_paths(struct row_groups *groups, size_t track)
{
    const struct worker *worker = groups->ctx->worker;
    const struct op_tree *tree = context_op_tree(groups->ctx);
    size_t count = worker->trace.tracks.items[track].spans.count;
    uint32_t *paths = tree ? HEAP_ARRAY(groups->ctx->heap, uint32_t, count) : NULL;
    for (size_t i = 0; paths && i < count; i++) {
        const struct span *op = &worker->trace.tracks.items[track].spans.items[i];
        if (!span_is(op, ROLES_OPS))
            continue;
        uint32_t parent = tree->tracks[track].parents[i], above = parent == NO_SPAN ? 0 : paths[parent];
        bool silent = op->role == ROLE_STEP || tree->tracks[track].flags[i] & OP_FOLDED;
        paths[i] = silent ? above : groups_path(groups, above, op->name, worker_text(worker, op->name));
    }
    return paths;
}
