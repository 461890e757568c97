#include "analyze/operators/scopes.h"

#include "analyze/operators/compiled_ops.h"

// Takes what comes before the next '/' outside brackets: "transpose(jvp(a/b))" is one scope.
static struct bytes take_scope(struct bytes *rest)
{
    size_t size = 0;
    for (size_t depth = 0; size < rest->size && (depth || rest->data[size] != '/'); size++) {
        char c = rest->data[size];
        depth += c == '(' || c == '[';
        depth -= depth && (c == ')' || c == ']');
    }
    struct bytes scope = {rest->data, size};
    *rest = bytes_after(*rest, min_size(size + 1, rest->size));
    return scope;
}

static uint32_t path_of(struct table *table, struct bytes scopes)
{
    uint32_t path = 0;
    while (scopes.size) {
        struct bytes scope = take_scope(&scopes);
        path = scope.size ? table_path(table, path, scope) : path;
    }
    return path ? path : table_path(table, 0, BYTES("(no scope)"));
}

static void digest(struct worker_context *ctx, struct table *table)
{
    struct compiled_groups groups = compiled_ops_by(ctx, ATTR_SCOPE);
    VEC(struct scopes_row) rows = {0}; // by path
    bool has_scope = false;
    VEC_EACH (group, &groups)
        has_scope |= group->text && group->totals.device_calls;
    VEC_EACH (group, &groups) {
        if (!has_scope || !group->totals.device_calls)
            continue;
        uint32_t path = path_of(table, worker_text(ctx->worker, group->text));
        if (!vec_extend(ctx->heap, &rows, pathtree_size(&table->paths)) || !rows.items)
            return;
        rows.items[path].calls += group->totals.device_calls;
        accumulate(&rows.items[path].self_ns, group->totals.device_self_ns);
    }
    for (uint32_t path = (uint32_t)rows.count; path-- > 1;) { // children before their parents
        struct scopes_row *row = &rows.items[path], *parent = &rows.items[pathtree_node(&table->paths, path).parent];
        row->path = path;
        accumulate(&row->total_ns, row->self_ns);
        accumulate(&parent->total_ns, row->total_ns);
        parent->calls += row->calls;
    }
    for (size_t path = 1; path < rows.count; path++)
        *(struct scopes_row *)table_add(table) = rows.items[path];
    vec_free(ctx->heap, &rows);
    vec_free(ctx->heap, &groups);
}

static const struct column columns[] = {SCOPES_COLUMNS(COLUMN)};

const struct analysis scopes_analysis = {
    .table = {"scopes", "Device time by JAX scope: jitted functions, transformations and `jax.named_scope`.",
              "A fusion has the scope of one of the ops in it.", TABLE_COLUMNS(columns), .largest_first = "total_ns",
              .when_empty = "HLO ops with scopes: a JAX capture on a GPU or a TPU"},
    .digest = digest,
};
