// The tables of device time by kernel: `kernels`, `kernel_details` and `kernel_sequences`.
#include "analyze/device/kernels.h"

#include "analyze/device/tensor_cores.h"
#include "analyze/kernels/classes.h"
#include "analyze/operators/op_tree.h"
#include "analyze/operators/row_groups.h"
#include "base/sort.h"
#include "frameworks/framework.h"

// The time of a row's kernels, by class.
struct class_times {
    int64_t ns[KERNEL_CLASS_COUNT];
};

// A kernel without length counts too.
static void class_times_add(struct class_times *times, const struct classed_kernel *classed, int64_t length_ns)
{
    accumulate(&times->ns[classed->class], max_i64(length_ns, 1));
}

static int64_t class_cell(struct table *table, const struct class_times *times)
{
    enum kernel_class most = 0;
    for (enum kernel_class other = 1; other < KERNEL_CLASS_COUNT; other++)
        most = times->ns[other] > times->ns[most] ? other : most;
    return table_intern_text(table, kernel_class_word(most));
}

// ---- `kernels`

static void derive_kernels(void *cells)
{
    struct kernels_row *row = cells;
    row->mean_ns = row->total_ns / row->calls;
}

static void digest_kernels(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    const struct kernel_classes *classes = worker->trace.roles & ROLES_KERNELS ? context_kernel_classes(ctx) : NULL;
    size_t *row_numbers = classes ? HEAP_ARRAY(ctx->heap, size_t, strpool_size(&worker->strings)) : NULL;
    if (!row_numbers)
        return;
    VEC(struct class_times) times = {0}; // by row
    EACH_SPAN (kernel, worker, ROLES_KERNELS) {
        if (UNLIKELY(!row_numbers[kernel->name])) {
            *(struct kernels_row *)table_add(table) =
                (struct kernels_row){.name = context_text(ctx, table, kernel->name), .min_ns = INT64_MAX};
            if (heap_failed(table->heap) || !vec_extend(ctx->heap, &times, table->row_count))
                return;
            row_numbers[kernel->name] = table->row_count;
        }
        if (!times.items)
            return;
        struct kernels_row *row = table_row(table, row_numbers[kernel->name] - 1);
        row->calls++;
        accumulate(&row->total_ns, span_length(kernel));
        row->min_ns = min_i64(row->min_ns, span_length(kernel));
        row->max_ns = max_i64(row->max_ns, span_length(kernel));
        class_times_add(&times.items[row_numbers[kernel->name] - 1],
                        kernel_classed(classes, worker, kernel_track, kernel), span_length(kernel));
    }
    for (size_t i = 0; i < times.count; i++)
        ((struct kernels_row *)table_row(table, i))->class = class_cell(table, &times.items[i]);
    vec_free(ctx->heap, &times);
    heap_free(ctx->heap, row_numbers);
}

static const struct column kernels_columns[] = {KERNELS_COLUMNS(COLUMN)};

const struct analysis kernels_analysis = {
    .table = {"kernels", "Device time by kernel.", TABLE_COLUMNS(kernels_columns), .largest_first = "total_ns",
              .when_empty = "kernels: record with ProfilerActivity.CUDA", .derive = derive_kernels},
    .digest = digest_kernels,
};

// ---- `kernel_details`: by kernel, the op that launched it, and how it was launched

#define KERNEL_DETAILS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The kernel's full name.") \
    X(op, TEXT, KEY, "The innermost op around its launch.") \
    X(calls, COUNT, SUM, "How often it ran with this op and these parameters.") \
    X(total_ns, DURATION, SUM, "The total time of those calls.") \
    X(grid, TEXT, KEY, "The grid size, in blocks, in three dimensions.") \
    X(block, TEXT, KEY, "The block size, in threads.") \
    X(blocks_per_sm, REAL, MEAN, \
      "Blocks per multiprocessor (SM), as a mean weighted by duration. Below 1, some SMs have nothing to do.") \
    X(occupancy_pct, PERCENT, MEAN, \
      "The profiler's estimate of the share of an SM's warps in use, as a mean weighted by duration. For JAX, the " \
      "most that the launch allows.") \
    X(tensor_cores, FLAG, SAME, "Whether its name suggests that it uses tensor cores.") \
    X(registers, COUNT, KEY, "Registers per thread.") \
    X(shared_bytes, BYTES, KEY, "Shared memory per block.") \
    X(mean_ns, DURATION, DERIVED, "Its mean duration, rounded down.") \
    X(min_ns, DURATION, MIN, "The shortest call.") \
    X(max_ns, DURATION, MAX, "The longest call.") \
    X(class, TEXT, SAME, "Its class, as in `kernel_classes`.")

struct kernel_details_row {
    KERNEL_DETAILS_COLUMNS(ROW_FIELD)
};

struct kernel_means {
    struct weighted blocks_per_sm, occupancy_pct;
    struct class_times classes;
};

static struct kernel_details_row *row_for(struct row_groups *groups, const struct span *kernel, uint32_t op)
{
    const struct worker_context *ctx = groups->ctx;
    const struct worker *worker = ctx->worker;
    uint32_t grid = worker_attr_text(worker, kernel->attrs, ATTR_GRID);
    uint32_t block = worker_attr_text(worker, kernel->attrs, ATTR_BLOCK);
    int64_t registers = worker_attr_integer(worker, kernel->attrs, ATTR_REGISTERS);
    int64_t shared_bytes = worker_attr_integer(worker, kernel->attrs, ATTR_SHARED_MEMORY);
    uint64_t key[] = {map_pair(kernel->name, op), map_pair(grid, block), (uint64_t)registers, (uint64_t)shared_bytes};
    bool is_new;
    struct kernel_details_row *row = groups_row(groups, KEY_OF(key), &is_new);
    if (is_new)
        *row = (struct kernel_details_row){
            .name = context_text(ctx, groups->table, kernel->name),
            .op = context_text(ctx, groups->table, op),
            .grid = context_text(ctx, groups->table, grid),
            .block = context_text(ctx, groups->table, block),
            .registers = registers,
            .shared_bytes = shared_bytes,
            .min_ns = INT64_MAX,
        };
    return row;
}

static void digest_kernel_details(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    const struct tensor_cores *cores = worker->trace.roles & ROLES_KERNELS ? context_tensor_cores(ctx) : NULL;
    const struct kernel_classes *classes = cores ? context_kernel_classes(ctx) : NULL;
    if (!classes)
        return;
    struct row_groups groups = groups_of(ctx, table);
    VEC(struct kernel_means) means = {0}; // by row
    EACH_SPAN (kernel, worker, ROLES_KERNELS) {
        const struct classed_kernel *classed = kernel_classed(classes, worker, kernel_track, kernel);
        struct kernel_details_row *row = row_for(&groups, kernel, classed->op);
        if (heap_failed(table->heap) || !vec_extend(ctx->heap, &means, table->row_count) || !means.items)
            return;
        int64_t length_ns = span_length(kernel);
        row->calls++;
        accumulate(&row->total_ns, length_ns);
        row->min_ns = min_i64(row->min_ns, length_ns);
        row->max_ns = max_i64(row->max_ns, length_ns);
        row->tensor_cores = tensor_cores_can_be_guessed(worker) ? cores->used_by[kernel->name] : UNKNOWN;
        struct kernel_means *own = &means.items[row - (struct kernel_details_row *)table_row(table, 0)];
        class_times_add(&own->classes, classed, length_ns);
        weighted_add(&own->blocks_per_sm, worker_attr_real(worker, kernel->attrs, ATTR_BLOCKS_PER_SM), length_ns);
        weighted_add(&own->occupancy_pct, worker_attr_real(worker, kernel->attrs, ATTR_OCCUPANCY), length_ns);
    }
    for (size_t i = 0; i < means.count; i++) {
        struct kernel_details_row *row = table_row(table, i);
        row->class = class_cell(table, &means.items[i].classes);
        row->blocks_per_sm = real_cell(weighted_mean(means.items[i].blocks_per_sm));
        row->occupancy_pct = share_cell(weighted_mean(means.items[i].occupancy_pct) / 100);
    }
    vec_free(ctx->heap, &means);
}

static void derive_kernel_details(void *cells)
{
    struct kernel_details_row *row = cells;
    row->mean_ns = row->total_ns / row->calls;
}

static const struct column kernel_details_columns[] = {KERNEL_DETAILS_COLUMNS(COLUMN)};

const struct analysis kernel_details_analysis = {
    .table = {"kernel_details", "Device time by kernel, launching op and launch parameters.",
              "A kernel's rows add up to its row in `kernels`. ROCm records few of the parameters.",
              TABLE_COLUMNS(kernel_details_columns), .largest_first = "total_ns",
              .when_empty = "kernels: record with ProfilerActivity.CUDA", .derive = derive_kernel_details},
    .needs = NEED_DEVICE_DETAILS,
    .digest = digest_kernel_details,
};

// ---- `kernel_sequences`: the runs of kernels that operators launch again and again

#define KERNEL_SEQUENCES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The op's name.") \
    X(kernels, COUNT, KEY, "How many kernels the sequence has.") \
    X(calls, COUNT, SUM, "How many of the op's calls launched just this sequence.") \
    X(device_ns, DURATION, SUM, "The total time of those calls' kernels.") \
    X(host_ns, DURATION, SUM, "The total host time of those calls.") \
    X(sequence, PATH, KEY, "The kernels' names in the order of their starts, joined by `;`.")

struct kernel_sequences_row {
    KERNEL_SEQUENCES_COLUMNS(ROW_FIELD)
};

enum { SHORTEST_SEQUENCE = 3 };

struct sequence_kernel {
    struct span_ref root;
    const struct span *kernel;
};

struct root_op_job {
    struct worker_context *ctx;
    const struct op_tree *tree;
    const bool *is_label; // by category
    bool *matches;        // by name; null if no op was named
    uint32_t **roots;     // by track and span: the outermost chosen op at or above it, or NO_SPAN
};

static void find_roots(void *argument, size_t index)
{
    const struct root_op_job *job = argument;
    const struct track *track = &job->ctx->worker->trace.tracks.items[index];
    const uint32_t *parents = job->tree->tracks[index].parents;
    uint32_t *roots = job->roots[index] = HEAP_ARRAY(job->ctx->heap, uint32_t, track->spans.count);
    for (uint32_t i = 0; roots && i < track->spans.count; i++) {
        const struct span *op = &track->spans.items[i];
        if (!span_is(op, ROLES_OPS))
            continue;
        bool chosen = job->matches ? job->matches[op->name] : op->role != ROLE_STEP && !job->is_label[op->category];
        uint32_t above = parents[i] == NO_SPAN ? NO_SPAN : roots[parents[i]];
        roots[i] = above == NO_SPAN && chosen ? i : above;
    }
}

static bool find_root_ops(struct worker_context *ctx, struct root_op_job *job)
{
    const struct worker *worker = ctx->worker;
    const char *wanted = ctx->settings.sequence_op;
    *job = (struct root_op_job){ctx, context_op_tree(ctx),
                                names_of_class(ctx->heap, &worker->trace.categories, NAME_LABEL_CATEGORY),
                                wanted ? HEAP_ARRAY(ctx->heap, bool, strpool_size(&worker->strings)) : NULL,
                                HEAP_ARRAY(ctx->heap, uint32_t *, worker->trace.tracks.count)};
    if (heap_failed(ctx->heap))
        return false;
    for (uint32_t name = 0; wanted && name < strpool_size(&worker->strings); name++)
        job->matches[name] = bytes_find(worker_text(worker, name), wanted);
    context_each_track(ctx, ROLES_OPS, find_roots, job);
    return !heap_failed(ctx->heap);
}

static uint64_t root_order(const struct sequence_kernel *kernel)
{
    return map_pair(kernel->root.track, kernel->root.index);
}

static ALWAYS_INLINE bool kernel_before(const void *left, const void *right, const void *context)
{
    (void)context;
    const struct sequence_kernel *a = left, *b = right;
    return root_order(a) != root_order(b) ? root_order(a) < root_order(b) : a->kernel->start_ns < b->kernel->start_ns;
}

static void add_sequence(struct row_groups *groups, const struct sequence_kernel *kernels, size_t count)
{
    const struct worker *worker = groups->ctx->worker;
    const struct span *op = worker_span(worker, kernels->root);
    uint32_t path = 0;
    int64_t device_ns = 0;
    for (size_t i = 0; i < count; i++) {
        path = groups_path(groups, path, kernels[i].kernel->name, worker_text(worker, kernels[i].kernel->name));
        accumulate(&device_ns, span_length(kernels[i].kernel));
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

static void digest_kernel_sequences(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    struct root_op_job job;
    if (!(worker->trace.roles & ROLES_KERNELS) || !find_root_ops(ctx, &job))
        return;
    VEC(struct sequence_kernel) kernels = {0};
    EACH_SPAN (kernel, worker, ROLES_KERNELS) {
        struct span_ref op = op_tree_parent(job.tree, worker_launch(worker, kernel));
        if (op.index != NO_SPAN && (op.index = job.roots[op.track][op.index]) != NO_SPAN)
            vec_push(ctx->heap, &kernels, (struct sequence_kernel){op, kernel});
    }
    for (size_t i = 0; i < worker->trace.tracks.count; i++)
        heap_free(ctx->heap, job.roots[i]);
    sort_inline(ctx->heap, kernels.items, kernels.count, sizeof *kernels.items, kernel_before, NULL);
    struct row_groups groups = groups_of(ctx, table);
    for (size_t first = 0, end = 0; first < kernels.count; first = end) {
        while (end < kernels.count && root_order(&kernels.items[end]) == root_order(&kernels.items[first]))
            end++;
        if (end - first >= SHORTEST_SEQUENCE)
            add_sequence(&groups, &kernels.items[first], end - first);
    }
    vec_free(ctx->heap, &kernels);
}

static const struct column kernel_sequences_columns[] = {KERNEL_SEQUENCES_COLUMNS(COLUMN)};

const struct analysis kernel_sequences_analysis = {
    .table = {"kernel_sequences", "The sequences of three or more kernels that an op launches: candidates for fusion.",
              "The ops are the outermost ones that are not labels. With `--sequence-op TEXT` they are the outermost "
              "ops or labels whose name contains the text.",
              TABLE_COLUMNS(kernel_sequences_columns), .largest_first = "device_ns",
              .when_empty = "ops that launch three kernels or more: record with ProfilerActivity.CPU and CUDA, and "
                            "check --sequence-op"},
    .digest = digest_kernel_sequences,
};
