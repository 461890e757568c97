// The tables of time by the code that ops were called from: `operator_stacks` by Python stack, and `modules` by module
// of the model.
#include "analyze/analysis.h"
#include "analyze/operators/holders.h"
#include "analyze/operators/op_tree.h"
#include "analyze/operators/operators.h"
#include "analyze/operators/row_groups.h"
#include "frameworks/framework.h"
#include "model/nest.h"
#include "model/worker.h"

// ---- `operator_stacks`

#define OPERATOR_STACKS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The op's name.") \
    X(stack, PATH, KEY, "The Python frames around it, from the outermost down, joined by `;`.") \
    OP_COLUMNS(X)

struct operator_stacks_row {
    OPERATOR_STACKS_COLUMNS(ROW_FIELD)
};

struct stack_rows {
    struct row_groups groups;
    uint32_t *stated; // by string: the path of a stack that ops carry
    // Of the track in hand; null if it has no frames.
    const struct span *spans;
    uint32_t *frames, *paths;
    VEC(uint32_t) pending;
};

static uint32_t frame_path(struct stack_rows *rows, uint32_t parent, struct bytes name)
{
    CLEANUP(buffer_deinit) struct buffer text = {.heap = rows->groups.ctx->heap};
    return table_path(rows->groups.table, parent, frame_without_address(name, &text));
}

// Such a stack has the innermost frame first.
static uint32_t stated_path(struct stack_rows *rows, uint32_t stack)
{
    uint32_t *path = &rows->stated[stack];
    struct bytes text = worker_text(rows->groups.ctx->worker, stack);
    for (size_t end = *path ? 0 : text.size; end > 0;) {
        size_t start = end;
        while (start > 0 && text.data[start - 1] != ';')
            start--;
        if (start < end)
            *path = frame_path(rows, *path, bytes_between(text.data + start, text.data + end));
        end = start ? start - 1 : 0;
    }
    return *path;
}

// Most frames hold no op, so a frame gets its path only when one asks.
static uint32_t path_around(struct stack_rows *rows, uint32_t op)
{
    const struct worker_context *ctx = rows->groups.ctx;
    uint32_t frame = rows->frames[op];
    while (frame != NO_SPAN && !rows->paths[frame] && vec_push(ctx->heap, &rows->pending, frame))
        frame = rows->frames[frame];
    uint32_t path = frame == NO_SPAN ? 0 : rows->paths[frame];
    while (rows->pending.count) {
        frame = rows->pending.items[--rows->pending.count];
        uint32_t name = rows->spans[frame].name;
        uint64_t *known = map_at(&rows->groups.paths, map_pair(path, name));
        if (!*known)
            *known = frame_path(rows, path, worker_text(ctx->worker, name));
        path = rows->paths[frame] = (uint32_t)*known;
    }
    return path;
}

static void add_op(void *context, const struct span *op, const struct op_times *times)
{
    struct stack_rows *rows = context;
    struct row_groups *groups = &rows->groups;
    if (op->role == ROLE_STEP)
        return;
    uint32_t stack = worker_attr_text(groups->ctx->worker, op->attrs, ATTR_CALL_STACK);
    uint32_t key[] = {op->name, stack ? stated_path(rows, stack) : 0};
    if (!stack && rows->frames && rows->paths)
        key[1] = path_around(rows, (uint32_t)(op - rows->spans));
    bool is_new;
    struct operator_stacks_row *row = groups_row(groups, KEY_OF(key), &is_new);
    if (is_new) {
        row->name = context_text(groups->ctx, groups->table, op->name);
        row->stack = path_cell(key[1]);
    }
    OP_ROW_ADD(row, op, times);
}

static void digest_operator_stacks(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    if (!(worker->trace.roles & ROLES(ROLE_FRAME)) && !worker_has_attr(worker, ATTR_CALL_STACK))
        return;
    const struct op_tree *tree = context_op_tree(ctx);
    struct stack_rows rows = {.groups = groups_of(ctx, table),
                              .stated = HEAP_ARRAY(ctx->heap, uint32_t, strpool_size(&worker->strings))};
    for (size_t i = 0; i < worker->trace.tracks.count && !heap_failed(ctx->heap); i++) {
        const struct track *track = &worker->trace.tracks.items[i];
        bool framed = track->roles & ROLES(ROLE_FRAME) && track->roles & ROLES_OPS;
        rows.spans = track->spans.items;
        rows.frames = framed ? find_holders(ctx->heap, track, ROLES(ROLE_FRAME), NULL) : NULL;
        rows.paths = framed ? HEAP_ARRAY(ctx->heap, uint32_t, track->spans.count) : NULL;
        op_tree_walk(ctx, tree, i, add_op, &rows);
        heap_free(ctx->heap, rows.frames);
        heap_free(ctx->heap, rows.paths);
    }
    rows.frames = NULL;
    if (rows.stated)
        earlier_ops_walk(ctx, add_op, &rows);
    heap_free(ctx->heap, rows.stated);
}

static const struct column operator_stacks_columns[] = {OPERATOR_STACKS_COLUMNS(COLUMN)};

const struct analysis operator_stacks_analysis = {
    .table = {"operator_stacks", "Host and device time by operator and Python stack.",
              "An op's rows add up to its row in `operators`. Backward ops on a GPU have no stack, as their thread "
              "runs no Python; `modules` traces them to the forward pass.",
              TABLE_COLUMNS(operator_stacks_columns), .largest_first = "host_self_ns",
              .when_empty =
                  "Python stacks: in PyTorch, record with with_stack=True; for JAX, see `scopes` and `regions`"},
    .needs = NEED_STACKS,
    .digest = digest_operator_stacks,
};

// ---- `modules`

#define MODULES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(path, PATH, KEY, "The modules from the outermost down, joined by `;`.") \
    X(calls, COUNT, SUM, "How often it was called at this place in the model.") \
    X(host_total_ns, DURATION, SUM, "The total host time of those calls.") \
    X(host_self_ns, DURATION, SUM, "Host time without its submodules.") \
    X(device_total_ns, DURATION, SUM, "Device time of the work that it or its submodules launched.") \
    X(device_self_ns, DURATION, SUM, "Device time without its submodules.") \
    X(backward_host_ns, DURATION, SUM, \
      "Host time of the backward pass of its ops. Null if the trace does not link forward ops to backward ops.") \
    X(backward_device_ns, DURATION, SUM, "Device time of the backward pass of its ops.") \
    X(ops, COUNT, SUM, "How many ops it called directly.") \
    X(type, TEXT, SAME, "Its class. Null for one of Lightning's phases.")

struct modules_row {
    MODULES_COLUMNS(ROW_FIELD)
};

#define MODULE_ROLES (ROLES(ROLE_FRAME) | ROLES(ROLE_OP))

struct module_track {
    uint32_t *paths;   // by span: a module's own path, and that of the module around any other. Null without modules
    uint32_t *engines; // by span: the nearest op at or above it that evaluates a gradient, or NO_SPAN
    uint32_t *charged; // by span: the path of the module whose gradient the op computes
};

// The table has a row for each of its paths, in their order.
struct module_tree {
    struct row_groups groups;
    const struct op_tree *ops;
    bool *is_module, *is_gradient; // by string
    struct module_track *tracks;
    size_t walked; // the track in hand
};

static struct modules_row *row_of(const struct module_tree *tree, uint32_t path)
{
    return table_row(tree->groups.table, path - 1);
}

// With stacks on, each module that has a label has a frame too. The labels have the better names.
static bool *choose_modules(struct worker_context *ctx)
{
    size_t count = strpool_size(&ctx->worker->strings);
    bool labelled = false, any = false;
    for (uint32_t name = 0; name < count; name++) {
        enum module_kind kind = module_mark_of(worker_text(ctx->worker, name)).kind;
        labelled |= kind == MODULE_LABEL;
        any |= kind != MODULE_NONE;
    }
    bool *is_module = any ? HEAP_ARRAY(ctx->heap, bool, count) : NULL;
    for (uint32_t name = 0; is_module && name < count; name++) {
        enum module_kind kind = module_mark_of(worker_text(ctx->worker, name)).kind;
        is_module[name] = kind != MODULE_NONE && !(labelled && kind == MODULE_FRAME);
    }
    return is_module;
}

static bool marks_module(const struct module_tree *tree, const struct span *span)
{
    return span_is(span, MODULE_ROLES) && tree->is_module[span->name];
}

// Returns its path, or 0 when a heap has failed.
static uint32_t add_call(struct module_tree *tree, const struct span *span, uint32_t parent)
{
    struct table *table = tree->groups.table;
    struct module_mark mark = module_mark_of(worker_text(tree->groups.ctx->worker, span->name));
    uint32_t path = groups_path(&tree->groups, parent, span->name, mark.name);
    if (path > table->row_count)
        *(struct modules_row *)table_add(table) =
            (struct modules_row){.path = path, .type = table_intern(table, mark.type)};
    if (!path || heap_failed(table->heap))
        return 0;
    struct modules_row *row = row_of(tree, path);
    row->calls++;
    accumulate(&row->host_total_ns, span_length(span));
    accumulate(&row->host_self_ns, span_length(span));
    return path;
}

struct open_module {
    uint32_t index;
    struct cover covered;
};

static bool add_calls(struct module_tree *tree, const struct track *track, const uint32_t *holders, uint32_t *paths)
{
    struct heap *heap = tree->groups.ctx->heap;
    VEC(struct open_module) open = {0};
    for (uint32_t i = 0; i < track->spans.count; i++) {
        const struct span *span = &track->spans.items[i];
        if (!marks_module(tree, span))
            continue;
        while (open.count && vec_last(&open)->index != holders[i])
            open.count--;
        if (!(paths[i] = add_call(tree, span, open.count ? paths[holders[i]] : 0)))
            return false;
        if (open.count) {
            struct cover *covered = &vec_last(&open)->covered;
            covered->length_ns = 0;
            cover_add(covered, span);
            row_of(tree, paths[holders[i]])->host_self_ns -= covered->length_ns;
        }
        vec_push(heap, &open, (struct open_module){i, cover_of(span)});
    }
    vec_free(heap, &open);
    return true;
}

static void add_contents(struct module_tree *tree, size_t index, const uint32_t *holders, uint32_t *paths)
{
    const struct worker *worker = tree->groups.ctx->worker;
    const struct track *track = &worker->trace.tracks.items[index];
    for (uint32_t i = 0; i < track->spans.count; i++) {
        const struct span *span = &track->spans.items[i];
        if (holders[i] == NO_SPAN || marks_module(tree, span))
            continue;
        struct modules_row *row = row_of(tree, paths[i] = paths[holders[i]]);
        if (span->role == ROLE_CALL && span->link) {
            accumulate(&row->device_self_ns, tree->ops->launched_ns[links_launch(&worker->trace.links, span->link)]);
        } else if (span_is(span, ROLES_OPS)) {
            uint32_t parent = tree->ops->tracks[index].parents[i];
            row->ops += parent == NO_SPAN || holders[parent] != holders[i];
        }
    }
}

static void add_track(struct module_tree *tree, size_t index)
{
    struct worker_context *ctx = tree->groups.ctx;
    const struct track *track = &ctx->worker->trace.tracks.items[index];
    uint32_t *holders = find_holders(ctx->heap, track, MODULE_ROLES, tree->is_module);
    uint32_t *paths = tree->tracks[index].paths = HEAP_ARRAY(ctx->heap, uint32_t, track->spans.count);
    if (holders && paths && add_calls(tree, track, holders, paths))
        add_contents(tree, index, holders, paths);
    heap_free(ctx->heap, holders);
}

// The backward pass is charged to modules along the arrows from forward ops.

static bool find_engines(struct module_tree *tree, size_t index)
{
    struct worker_context *ctx = tree->groups.ctx;
    const struct track *track = &ctx->worker->trace.tracks.items[index];
    uint32_t *engines = HEAP_ARRAY(ctx->heap, uint32_t, 2 * track->spans.count);
    if (!engines)
        return false;
    for (uint32_t i = 0; i < track->spans.count; i++) {
        const struct span *span = &track->spans.items[i];
        if (!span_is(span, ROLES_OPS)) {
            // An arrow binds to the innermost span, which may be a frame or a call that starts with the op.
            engines[i] = i && span[-1].start_ns == span->start_ns ? engines[i - 1] : NO_SPAN;
            continue;
        }
        uint32_t parent = tree->ops->tracks[index].parents[i], above = parent == NO_SPAN ? NO_SPAN : engines[parent];
        engines[i] = tree->is_gradient[span->name] ? i : above;
    }
    tree->tracks[index].engines = engines;
    tree->tracks[index].charged = engines + track->spans.count;
    return true;
}

static void charge_op(void *context, const struct span *op, const struct op_times *times)
{
    struct module_tree *tree = context;
    const struct span *spans = tree->groups.ctx->worker->trace.tracks.items[tree->walked].spans.items;
    uint32_t path = tree->tracks[tree->walked].charged[op - spans];
    if (path) {
        accumulate(&row_of(tree, path)->backward_host_ns, span_length(op));
        accumulate(&row_of(tree, path)->backward_device_ns, times->device_total_ns);
    }
}

// Returns whether the trace has any arrow to follow.
static bool add_backward(struct module_tree *tree)
{
    struct worker_context *ctx = tree->groups.ctx;
    bool any = false;
    VEC_EACH (flow, &ctx->worker->trace.timeline.flows) {
        const struct module_track *from = &tree->tracks[flow->from.track], *to = &tree->tracks[flow->to.track];
        any |= flow->backward;
        if (!flow->backward || !from->paths || (!to->engines && !find_engines(tree, flow->to.track)))
            continue;
        uint32_t op = to->engines[flow->to.index] == NO_SPAN ? flow->to.index : to->engines[flow->to.index];
        if (!to->charged[op])
            to->charged[op] = from->paths[flow->from.index];
    }
    for (tree->walked = 0; tree->walked < ctx->worker->trace.tracks.count; tree->walked++)
        if (tree->tracks[tree->walked].charged)
            op_tree_walk(ctx, tree->ops, tree->walked, charge_op, tree);
    return any;
}

static void add_up(struct module_tree *tree, bool has_backward)
{
    const struct table *table = tree->groups.table;
    for (uint32_t path = (uint32_t)table->row_count; path > 0; path--) {
        struct modules_row *row = row_of(tree, path);
        uint32_t parent = pathtree_node(&table->paths, path).parent;
        accumulate(&row->device_total_ns, row->device_self_ns);
        if (parent) {
            accumulate(&row_of(tree, parent)->device_total_ns, row->device_total_ns);
            accumulate(&row_of(tree, parent)->backward_host_ns, row->backward_host_ns);
            accumulate(&row_of(tree, parent)->backward_device_ns, row->backward_device_ns);
        }
        if (!has_backward)
            row->backward_host_ns = row->backward_device_ns = UNKNOWN;
    }
}

static void digest_modules(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    struct module_tree tree = {.groups = groups_of(ctx, table)};
    if (!(worker->trace.roles & MODULE_ROLES) || !(tree.is_module = choose_modules(ctx)) ||
        !(tree.is_gradient = names_of_class(ctx->heap, &worker->strings, NAME_GRADIENT_OP)) ||
        !(tree.ops = context_op_tree(ctx)) ||
        !(tree.tracks = HEAP_ARRAY(ctx->heap, struct module_track, worker->trace.tracks.count)))
        return;
    for (size_t i = 0; i < worker->trace.tracks.count; i++)
        if (worker->trace.tracks.items[i].roles & MODULE_ROLES)
            add_track(&tree, i);
    if (!heap_failed(ctx->heap) && !heap_failed(table->heap))
        add_up(&tree, add_backward(&tree));
    if (earlier_ops_exist(ctx)) { // their modules were cut away, so any sum could be too low
        TABLE_EACH (struct modules_row, row, table)
            row->device_total_ns = row->device_self_ns = row->backward_device_ns = UNKNOWN;
    }
    for (size_t i = 0; i < worker->trace.tracks.count; i++) {
        heap_free(ctx->heap, tree.tracks[i].paths);
        heap_free(ctx->heap, tree.tracks[i].engines);
    }
}

static const struct column modules_columns[] = {MODULES_COLUMNS(COLUMN)};

const struct analysis modules_analysis = {
    .table = {"modules", "Forward and backward time by module of the model.",
              "Modules are `nn.Module` frames or, in a trace that has them, Lightning's labels, within its phases. "
              "Modules that checkpointing runs again in the backward pass get rows of their own, and that time is also "
              "in the backward time of the first call. `--sort path` lists the tree.",
              TABLE_COLUMNS(modules_columns), .largest_first = "host_total_ns",
              .when_empty = "modules: record with with_stack=True, or with Lightning's PyTorchProfiler"},
    .needs = NEED_FLOWS,
    .digest = digest_modules,
};
