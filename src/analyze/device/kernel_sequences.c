#include "analyze/device/kernel_sequences.h"

#include "analyze/operators/op_tree.h"
#include "analyze/operators/row_groups.h"
#include "base/sort.h"
#include "frameworks/framework.h"

enum { SHORTEST_SEQUENCE = 3 };

struct member {
    struct span_ref root;
    const struct span *kernel;
};

struct rooting {
    struct worker_context *ctx;
    const struct op_tree *tree;
    const bool *is_label; // by category
    bool *matches;        // by name; null if no op was named
    uint32_t **roots;     // by track and span: the outermost chosen op at or above it, or NO_SPAN
};

static void find_roots(void *argument, size_t index)
{
    const struct rooting *rooting = argument;
    const struct track *track = &rooting->ctx->worker->trace.tracks.items[index];
    const uint32_t *parents = rooting->tree->tracks[index].parents;
    uint32_t *roots = rooting->roots[index] = HEAP_ARRAY(rooting->ctx->heap, uint32_t, track->spans.count);
    for (uint32_t i = 0; roots && i < track->spans.count; i++) {
        const struct span *op = &track->spans.items[i];
        if (!span_is(op, ROLES_OPS))
            continue;
        bool chosen =
            rooting->matches ? rooting->matches[op->name] : op->role != ROLE_STEP && !rooting->is_label[op->category];
        uint32_t above = parents[i] == NO_SPAN ? NO_SPAN : roots[parents[i]];
        roots[i] = above == NO_SPAN && chosen ? i : above;
    }
}

static bool root_ops(struct worker_context *ctx, struct rooting *rooting)
{
    const struct worker *worker = ctx->worker;
    const char *wanted = ctx->settings.sequence_op;
    *rooting = (struct rooting){ctx, context_op_tree(ctx),
                                names_of_class(ctx->heap, &worker->trace.categories, NAME_LABEL_CATEGORY),
                                wanted ? HEAP_ARRAY(ctx->heap, bool, strpool_size(&worker->strings)) : NULL,
                                HEAP_ARRAY(ctx->heap, uint32_t *, worker->trace.tracks.count)};
    if (heap_failed(ctx->heap))
        return false;
    for (uint32_t name = 0; wanted && name < strpool_size(&worker->strings); name++)
        rooting->matches[name] = bytes_find(worker_text(worker, name), wanted);
    context_each_track(ctx, ROLES_OPS, find_roots, rooting);
    return !heap_failed(ctx->heap);
}

static uint64_t root_order(const struct member *member) { return map_pair(member->root.track, member->root.index); }

static ALWAYS_INLINE bool member_before(const void *left, const void *right, const void *context)
{
    (void)context;
    const struct member *a = left, *b = right;
    return root_order(a) != root_order(b) ? root_order(a) < root_order(b) : a->kernel->start_ns < b->kernel->start_ns;
}

static void add_sequence(struct groups *groups, const struct member *members, size_t count)
{
    const struct worker *worker = groups->ctx->worker;
    const struct span *op = worker_span(worker, members->root);
    uint32_t path = 0;
    int64_t device_ns = 0;
    for (size_t i = 0; i < count; i++) {
        path = groups_path(groups, path, members[i].kernel->name, worker_text(worker, members[i].kernel->name));
        accumulate(&device_ns, span_length(members[i].kernel));
    }
    uint32_t key[] = {op->name, path};
    bool is_new;
    struct kernel_sequences_row *row = groups_row(groups, KEY_OF(key), &is_new);
    if (is_new)
        *row = (struct kernel_sequences_row){
            .name = context_text(groups->ctx, groups->table, op->name), .kernels = (int64_t)count, .sequence = path};
    row->calls++;
    accumulate(&row->device_ns, device_ns);
    accumulate(&row->host_ns, span_length(op));
}

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    struct rooting rooting;
    if (!(worker->trace.roles & ROLES_KERNELS) || !root_ops(ctx, &rooting))
        return;
    VEC(struct member) members = {0};
    EACH_SPAN (kernel, worker, ROLES_KERNELS) {
        struct span_ref op = op_tree_parent(rooting.tree, worker_launch(worker, kernel));
        if (op.index != NO_SPAN && (op.index = rooting.roots[op.track][op.index]) != NO_SPAN)
            vec_push(ctx->heap, &members, (struct member){op, kernel});
    }
    for (size_t i = 0; i < worker->trace.tracks.count; i++)
        heap_free(ctx->heap, rooting.roots[i]);
    sort_inline(ctx->heap, members.items, members.count, sizeof *members.items, member_before, NULL);
    struct groups groups = groups_of(ctx, table);
    for (size_t first = 0, end = 0; first < members.count; first = end) {
        while (end < members.count && root_order(&members.items[end]) == root_order(&members.items[first]))
            end++;
        if (end - first >= SHORTEST_SEQUENCE)
            add_sequence(&groups, &members.items[first], end - first);
    }
    vec_free(ctx->heap, &members);
}

static const struct column columns[] = {KERNEL_SEQUENCES_COLUMNS(COLUMN)};

const struct analysis kernel_sequences_analysis = {
    .table = {"kernel_sequences", "The sequences of three or more kernels that an op launches: candidates for fusion.",
              "The ops are the outermost ones that are not labels. With `--sequence-op TEXT` they are the outermost "
              "ops or labels whose name contains the text.",
              TABLE_COLUMNS(columns), .largest_first = "device_ns",
              .when_empty = "ops that launch three kernels or more: record with ProfilerActivity.CPU and CUDA, and "
                            "check --sequence-op"},
    .digest = digest,
};
