// Builds a calling context tree for each track, in parallel, with a stack of the spans that are open, and then merges
// the trees in the order of the tracks.
#include "analyze/spans/call_tree.h"

#include "frameworks/framework.h"
#include "model/nest.h"

// Each track gets a tree of its own, so that threads share nothing.
struct track_trees {
    struct worker_context *ctx;
    const uint32_t *names; // by the worker's string
    struct call_tree *trees;
};

struct call_tree_frame {
    const struct span *span;
    struct cover children;
    uint32_t path;
};

static ALWAYS_INLINE void close_span(struct call_tree *tree, const struct call_tree_frame *open)
{
    int64_t length_ns = span_length(open->span);
    path_totals_add(&tree->totals.items[open->path],
                    (struct path_totals){1, length_ns, length_ns - open->children.length_ns, length_ns, length_ns});
}

static void build_track_tree(void *argument, size_t index)
{
    const struct track_trees *job = argument;
    struct heap *heap = job->ctx->heap;
    struct call_tree tree = {.paths.heap = heap};
    VEC(struct call_tree_frame) stack = {0};
    VEC_EACH (span, &job->ctx->worker->trace.tracks.items[index].spans) {
        bool overlaps = false;
        for (; stack.count && !span_contains(vec_last(&stack)->span, span); stack.count--) {
            overlaps |= span->start_ns < vec_last(&stack)->span->end_ns;
            close_span(&tree, vec_last(&stack));
        }
        tree.overlap_count += overlaps;
        if (stack.count)
            cover_add(&vec_last(&stack)->children, span);
        uint32_t path = pathtree_child(&tree.paths, stack.count ? vec_last(&stack)->path : 0, job->names[span->name]);
        if (!vec_extend(heap, &tree.totals, (size_t)path + 1) ||
            !vec_push(heap, &stack, (struct call_tree_frame){span, cover_of(span), path}))
            return;
    }
    VEC_EACH (open, &stack)
        close_span(&tree, open);
    vec_free(heap, &stack);
    map_deinit(&tree.paths.children);
    job->trees[index] = tree;
}

static void merge_tree(struct heap *heap, struct call_tree *tree, struct call_tree *more)
{
    uint32_t *paths = HEAP_ARRAY(heap, uint32_t, pathtree_size(&more->paths));
    for (uint32_t id = 1; id < pathtree_size(&more->paths) && !heap_failed(heap); id++) {
        struct path_node node = pathtree_node(&more->paths, id);
        paths[id] = pathtree_child(&tree->paths, paths[node.parent], node.name);
        if (vec_extend(heap, &tree->totals, (size_t)paths[id] + 1))
            path_totals_add(&tree->totals.items[paths[id]], more->totals.items[id]);
    }
    tree->overlap_count += more->overlap_count;
    heap_free(heap, paths);
    vec_free(heap, &more->totals);
    vec_free(heap, &more->paths.nodes);
}

static void copy_totals(const struct worker *worker, struct call_tree *tree)
{
    const struct totals *totals = &worker->totals;
    if (!vec_extend(tree->paths.heap, &tree->totals, totals->own.count))
        return;
    for (uint32_t id = 1; id < totals->own.count && !heap_failed(tree->paths.heap); id++) {
        struct path_node node = pathtree_node(&totals->paths, id);
        pathtree_child(&tree->paths, node.parent, strpool_intern(&tree->names, worker_text(worker, node.name)));
        tree->totals.items[id] = totals->own.items[id];
    }
}

static void build(struct worker_context *ctx, void *value)
{
    const struct worker *worker = ctx->worker;
    struct heap *heap = ctx->heap;
    struct call_tree *tree = value;
    *tree = (struct call_tree){.names.heap = heap, .paths.heap = heap};
    if (totals_exist(&worker->totals)) {
        copy_totals(worker, tree);
        return;
    }
    uint32_t *names = HEAP_ARRAY(heap, uint32_t, strpool_size(&worker->strings));
    struct track_trees job = {ctx, names, HEAP_ARRAY(heap, struct call_tree, worker->trace.tracks.count)};
    if (heap_failed(heap))
        return;
    for (uint32_t id = 1; id < strpool_size(&worker->strings); id++)
        names[id] = strpool_intern(&tree->names, name_without_step(worker_text(worker, id)));
    context_each_track(ctx, ROLES_ALL, build_track_tree, &job);
    for (size_t i = 0; i < worker->trace.tracks.count; i++)
        merge_tree(heap, tree, &job.trees[i]);
    heap_free(heap, job.trees);
    heap_free(heap, names);
}

const struct call_tree *context_call_tree(struct worker_context *ctx)
{
    static const struct cached key = {sizeof(struct call_tree), build};
    return context_cached(ctx, &key);
}

const struct path_totals *call_tree_in_table(struct worker_context *ctx, struct table *table, size_t *count)
{
    const struct call_tree *tree = context_call_tree(ctx);
    size_t size = tree ? pathtree_size(&tree->paths) : 0;
    uint32_t *paths = HEAP_ARRAY(ctx->heap, uint32_t, size);
    struct path_totals *totals = HEAP_ARRAY(ctx->heap, struct path_totals, size);
    for (uint32_t id = 1; paths && totals && id < size; id++) {
        struct path_node node = pathtree_node(&tree->paths, id);
        paths[id] = table_path(table, paths[node.parent], strpool_get(&tree->names, node.name));
        path_totals_add(&totals[paths[id]], tree->totals.items[id]);
    }
    heap_free(ctx->heap, paths);
    *count = totals ? pathtree_size(&table->paths) : 0;
    return totals;
}

const struct path_spread *spreads_in_table(struct worker_context *ctx, struct table *table, size_t *count)
{
    const struct totals *totals = &ctx->worker->totals;
    size_t size = totals->spreads.count;
    uint32_t *paths = size ? HEAP_ARRAY(ctx->heap, uint32_t, size) : NULL;
    struct path_spread *spreads = paths ? HEAP_ARRAY(ctx->heap, struct path_spread, size) : NULL;
    for (uint32_t id = 1; spreads && id < size; id++) {
        struct path_node node = pathtree_node(&totals->paths, id);
        paths[id] = table_path(table, paths[node.parent], worker_text(ctx->worker, node.name));
        if (totals->spreads.items[id].max_ns >= spreads[paths[id]].max_ns)
            spreads[paths[id]] = totals->spreads.items[id];
    }
    heap_free(ctx->heap, paths);
    *count = spreads ? pathtree_size(&table->paths) : 0;
    return spreads;
}
