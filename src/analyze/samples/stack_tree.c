// The model's tree of stacks is copied in order of ids, joining the children of a node that have one name. Parents come
// first, so one pass backwards sums the totals.
#include "analyze/samples/stack_tree.h"

static bool names_are_distinct(struct worker_context *ctx)
{
    bool *seen = HEAP_ARRAY(ctx->heap, bool, strpool_size(&ctx->worker->strings)), distinct = true;
    VEC_EACH (frame, &ctx->worker->samples.frames) {
        distinct = distinct && seen && !seen[frame->name];
        if (distinct)
            seen[frame->name] = true;
    }
    heap_free(ctx->heap, seen);
    return distinct;
}

static void add_nodes(struct worker_context *ctx, struct stack_tree *tree, bool by_name)
{
    const struct samples *samples = &ctx->worker->samples;
    bool distinct = !by_name || names_are_distinct(ctx); // then no two stacks fall together
    CLEANUP(map_deinit) struct map children = {.heap = ctx->heap};
    for (uint32_t stack = 1; stack < pathtree_size(&samples->stacks); stack++) {
        struct path_node path = pathtree_node(&samples->stacks, stack);
        uint32_t parent = tree->node_of_stack[path.parent];
        uint32_t name = by_name ? samples->frames.items[path.name].name : path.name;
        uint64_t absent = 0, *node = distinct ? &absent : map_at(&children, map_pair(parent, name));
        if (!*node) {
            *node = tree->nodes.count++;
            tree->nodes.items[*node] = (struct stack_node){.parent = parent, .name = name};
        }
        tree->node_of_stack[stack] = (uint32_t)*node;
    }
}

static void build(struct worker_context *ctx, struct stack_tree *tree, bool by_name)
{
    const struct samples *samples = &ctx->worker->samples;
    size_t most = pathtree_size(&samples->stacks);
    tree->node_of_stack = HEAP_ARRAY(ctx->heap, uint32_t, most);
    if (!tree->node_of_stack || !vec_reserve(ctx->heap, &tree->nodes, most))
        return;
    struct stack_node *nodes = tree->nodes.items;
    nodes[tree->nodes.count++] = (struct stack_node){0};
    add_nodes(ctx, tree, by_name);
    VEC_EACH (weight, &samples->weights)
        accumulate(&nodes[tree->node_of_stack[weight->stack]].self, weight->weight);
    for (uint32_t i = (uint32_t)tree->nodes.count - 1; i > 0; i--) {
        struct stack_node *node = &nodes[i], *parent = &nodes[node->parent];
        accumulate(&node->total, node->self);
        if (!node->self && !node->first_child)
            continue; // nothing was sampled at or below it, so walks pass it by
        accumulate(&parent->total, node->total);
        node->next_sibling = parent->first_child;
        parent->first_child = i;
    }
}

static void build_by_name(struct worker_context *ctx, void *tree) { build(ctx, tree, true); }
static void build_by_frame(struct worker_context *ctx, void *tree) { build(ctx, tree, false); }

const struct stack_tree *context_stack_tree(struct worker_context *ctx)
{
    static const struct cached key = {sizeof(struct stack_tree), build_by_name};
    return ctx->worker->samples.weights.count ? context_cached(ctx, &key) : NULL;
}

const struct stack_tree *context_frame_tree(struct worker_context *ctx)
{
    static const struct cached key = {sizeof(struct stack_tree), build_by_frame};
    return ctx->worker->samples.weights.count ? context_cached(ctx, &key) : NULL;
}

// Visits each node on the way down and again on the way up, and counts how often each key is on the path in hand.
struct weight_sums *stack_tree_sums(struct worker_context *ctx, const struct stack_tree *tree, const uint32_t *keys,
                                    size_t key_count)
{
    struct weight_sums *sums = tree ? HEAP_ARRAY(ctx->heap, struct weight_sums, key_count) : NULL;
    bool leaving = false;
    for (uint32_t at = sums ? tree->nodes.items->first_child : 0; at;) {
        const struct stack_node *node = &tree->nodes.items[at];
        struct weight_sums *sum = &sums[keys ? keys[at] : node->name];
        if (leaving) {
            sum->open_count--;
            leaving = !node->next_sibling;
            at = leaving ? node->parent : node->next_sibling;
        } else {
            sum->sampled = true;
            accumulate(&sum->self, node->self);
            accumulate(&sum->total, sum->open_count++ ? 0 : node->total);
            leaving = !node->first_child;
            at = leaving ? at : node->first_child;
        }
    }
    return sums;
}

int64_t context_weight_unit(const struct worker_context *ctx, struct table *table)
{
    return table_intern_text(table, weight_unit_word(ctx->worker->samples.unit));
}
