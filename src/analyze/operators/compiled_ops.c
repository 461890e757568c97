// Sums self time by list of attributes in one pass over each track. The tables `hlo_ops`, `hlo_categories` and `scopes`
// group those sums by one attribute.
#include "analyze/operators/compiled_ops.h"

#include "analyze/analysis.h"
#include "model/nest.h"

// ---- Sums

// The spans of one track that have the same attributes. An op may have several of these.
struct compiled_op {
    uint32_t name, attrs;
    bool on_device;
    int64_t calls;
    int64_t total_ns; // without the spans that lie in another of the same name
    int64_t self_ns;
};

#define NEEDS_COMPILED_OPS "HLO ops: a JAX, TensorFlow or PyTorch/XLA capture in which a compiled program ran"

#define NO_OP UINT32_MAX

struct open_compiled_op {
    const struct span *span;
    struct cover covered;
    uint32_t op;
};

struct compiled_op_walk {
    const struct worker *worker;
    struct heap *heap;
    struct compiled_ops found;
    struct map ops_by_attrs; // each one's index plus 2; 1 for attributes without an operator
    struct map counters_by_name;
    VEC(uint32_t) counter_of;  // by op
    VEC(uint32_t) open_counts; // by counter: how many spans of that name are on the stack
    VEC(struct open_compiled_op) stack;
};

static NEVER_INLINE uint32_t add_op(struct compiled_op_walk *walk, const struct span *span, uint32_t attrs)
{
    struct compiled_op op = {.name = worker_attr_text(walk->worker, attrs, ATTR_OPERATOR),
                             .attrs = attrs,
                             .on_device = !span_is(span, ROLES_OPS | ROLES(ROLE_CALL))};
    const uint32_t *counter = op.name ? map_item(&walk->counters_by_name, op.name, &walk->open_counts, 0) : NULL;
    return counter && vec_reserve(walk->heap, &walk->found.by_attrs, 1) &&
                   vec_push(walk->heap, &walk->counter_of, (uint32_t)(counter - walk->open_counts.items)) &&
                   vec_push(walk->heap, &walk->found.by_attrs, op)
               ? (uint32_t)walk->found.by_attrs.count - 1
               : NO_OP;
}

static ALWAYS_INLINE uint32_t op_of(struct compiled_op_walk *walk, const struct span *span)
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

static ALWAYS_INLINE void leave(struct compiled_op_walk *walk)
{
    const struct open_compiled_op *frame = &walk->stack.items[--walk->stack.count];
    if (frame->op == NO_OP)
        return;
    struct compiled_op *op = &walk->found.by_attrs.items[frame->op];
    op->calls++;
    accumulate(&op->self_ns, span_length(frame->span) - frame->covered.length_ns);
    if (!--walk->open_counts.items[walk->counter_of.items[frame->op]])
        accumulate(&op->total_ns, span_length(frame->span));
}

struct compiled_ops_job {
    struct worker_context *ctx;
    const struct intervals *within;
    struct compiled_ops *by_track;
};

static void walk_track(void *argument, size_t index)
{
    const struct compiled_ops_job *job = argument;
    struct heap *heap = job->ctx->heap;
    struct compiled_op_walk walk = {
        .worker = job->ctx->worker, .heap = heap, .ops_by_attrs.heap = heap, .counters_by_name.heap = heap};
    const struct intervals *within = job->within;
    size_t next = 0;
    VEC_EACH (span, &walk.worker->trace.tracks.items[index].spans) {
        while (walk.stack.count && !span_contains(vec_last(&walk.stack)->span, span))
            leave(&walk);
        if (within && next < within->count && within->items[next].end_ns <= span->start_ns)
            next = intervals_find(within, span->start_ns);
        if (within && (next == within->count || span->start_ns < within->items[next].start_ns) && !walk.stack.count)
            continue;
        uint32_t op = op_of(&walk, span);
        if (walk.stack.count)
            cover_add(&vec_last(&walk.stack)->covered, span);
        else if (op == NO_OP)
            continue;
        if (vec_push(heap, &walk.stack, (struct open_compiled_op){span, cover_of(span), op}) && op != NO_OP)
            walk.open_counts.items[walk.counter_of.items[op]]++;
    }
    while (walk.stack.count)
        leave(&walk);
    job->by_track[index] = walk.found;
    map_deinit(&walk.ops_by_attrs);
    map_deinit(&walk.counters_by_name);
    vec_free(heap, &walk.counter_of);
    vec_free(heap, &walk.open_counts);
    vec_free(heap, &walk.stack);
}

void compiled_ops_gather(struct worker_context *ctx, const struct intervals *within, struct compiled_ops *ops)
{
    size_t track_count = ctx->worker->trace.conventions.ops_stated ? ctx->worker->trace.tracks.count : 0;
    struct compiled_ops_job job = {ctx, within, HEAP_ARRAY(ctx->heap, struct compiled_ops, track_count)};
    if (!job.by_track)
        return;
    parallel_for(ctx->pool, track_count, walk_track, &job);
    for (size_t i = 0; i < track_count; i++) {
        VEC_EACH (op, &job.by_track[i].by_attrs)
            vec_push(ctx->heap, &ops->by_attrs, *op);
        vec_free(ctx->heap, &job.by_track[i].by_attrs);
    }
    heap_free(ctx->heap, job.by_track);
}

static void build_compiled_ops(struct worker_context *ctx, void *value) { compiled_ops_gather(ctx, NULL, value); }

static const struct compiled_ops *context_compiled_ops(struct worker_context *ctx)
{
    static const struct cached cached = {sizeof(struct compiled_ops), build_compiled_ops};
    return context_cached(ctx, &cached);
}

static void compiled_totals_add(struct compiled_totals *sum, const struct worker *worker, const struct compiled_op *op)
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
    return compiled_ops_group(ctx, context_compiled_ops(ctx), key);
}

struct compiled_groups compiled_ops_group(struct worker_context *ctx, const struct compiled_ops *ops, enum attr_key key)
{
    struct compiled_groups groups = {0};
    if (!ops)
        return groups;
    CLEANUP(map_deinit) struct map numbers = {.heap = ctx->heap};
    VEC_EACH (op, &ops->by_attrs) {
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

// ---- `hlo_ops`: compiled ops, with where each came from

#define HLO_OPS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "`<module>/<op>`, as in `operators`.") \
    X(category, TEXT, SAME, "As in `hlo_categories`.") \
    HLO_FIGURE_COLUMNS(X) \
    X(scope, TEXT, SAME, "Where in the program it was traced: transformations and named scopes, joined by `/`.") \
    X(source, TEXT, SAME, "The file and line that it came from.")

struct hlo_ops_row {
    HLO_OPS_COLUMNS(ROW_FIELD)
};

// Fills in the HLO_FIGURE_COLUMNS of a row.
#define SET_HLO_FIGURES(row, totals) \
    ((row)->calls = compiled_calls(totals), \
     (row)->self_ns = (totals)->device_calls ? (totals)->device_self_ns : (totals)->host_self_ns, \
     (row)->flops = (totals)->flops ? (totals)->flops : UNKNOWN, \
     (row)->accessed_bytes = (totals)->bytes_accessed ? (totals)->bytes_accessed : UNKNOWN)

static void digest_hlo_ops(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    struct compiled_groups groups = compiled_ops_by(ctx, ATTR_OPERATOR);
    VEC_EACH (group, &groups) {
        struct hlo_ops_row *row = table_add(table);
        row->name = context_text(ctx, table, group->text);
        row->category = context_text(ctx, table, worker_attr_text(worker, group->attrs, ATTR_OP_CATEGORY));
        SET_HLO_FIGURES(row, &group->totals);
        row->scope = context_text(ctx, table, worker_attr_text(worker, group->attrs, ATTR_SCOPE));
        row->source = context_text(ctx, table, worker_attr_text(worker, group->attrs, ATTR_SOURCE));
    }
    vec_free(ctx->heap, &groups);
}

static const struct column hlo_ops_columns[] = {HLO_OPS_COLUMNS(COLUMN)};

const struct analysis hlo_ops_analysis = {
    .table = {"hlo_ops", "XLA's ops, each with its category, its scope and its line of source.",
              TABLE_COLUMNS(hlo_ops_columns), .largest_first = "self_ns", .when_empty = NEEDS_COMPILED_OPS},
    .digest = digest_hlo_ops,
};

// ---- `hlo_categories`: time by kind of compiled op

static void digest_hlo_categories(struct worker_context *ctx, struct table *table)
{
    struct compiled_groups groups = compiled_ops_by(ctx, ATTR_OP_CATEGORY);
    VEC_EACH (group, &groups) {
        struct hlo_categories_row *row = table_add(table);
        row->category = context_text(ctx, table, group->text);
        SET_HLO_FIGURES(row, &group->totals);
    }
    vec_free(ctx->heap, &groups);
}

static const struct column hlo_categories_columns[] = {HLO_CATEGORIES_COLUMNS(COLUMN)};

const struct analysis hlo_categories_analysis = {
    .table = {"hlo_categories", "Time by kind of XLA op.",
              "A TPU states each op's category. Elsewhere it is the op's name without its number, and `fusion` for "
              "every kind of fusion.",
              TABLE_COLUMNS(hlo_categories_columns), .largest_first = "self_ns", .when_empty = NEEDS_COMPILED_OPS},
    .digest = digest_hlo_categories,
};

// ---- `scopes`: device time by the place in the program where ops were traced

#define SCOPES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(path, PATH, KEY, "The scopes from the outermost down, joined by `;`; `(no scope)` for ops without one.") \
    X(calls, COUNT, SUM, "How many ops ran on devices in this scope and the scopes inside it.") \
    X(total_ns, DURATION, SUM, "The device time of those ops. Nested ops count once.") \
    X(self_ns, DURATION, SUM, "The device time of the ops directly in this scope.")

struct scopes_row {
    SCOPES_COLUMNS(ROW_FIELD)
};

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

static void digest_scopes(struct worker_context *ctx, struct table *table)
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

static const struct column scopes_columns[] = {SCOPES_COLUMNS(COLUMN)};

const struct analysis scopes_analysis = {
    .table = {"scopes", "Device time by JAX scope: jitted functions, transformations and `jax.named_scope`.",
              "A fusion has the scope of one of the ops in it.", TABLE_COLUMNS(scopes_columns),
              .largest_first = "total_ns", .when_empty = "HLO ops with scopes: a JAX capture on a GPU or a TPU"},
    .digest = digest_scopes,
};
