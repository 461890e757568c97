// `functions`, `lines` and `call_edges` are each the stack tree summed by a key: a node's name, its frame, or its name
// and its parent's.
#include "analyze/samples/functions.h"

#include "analyze/samples/stack_tree.h"

// ---- `functions`

static void digest_functions(struct worker_context *ctx, struct table *table)
{
    const struct samples *samples = &ctx->worker->samples;
    size_t count = strpool_size(&ctx->worker->strings);
    struct weight_sums *sums = stack_tree_sums(ctx, context_stack_tree(ctx), NULL, count);
    if (!sums)
        return;
    table->distinct = true;
    int64_t unit = context_weight_unit(ctx, table);
    for (uint32_t name = 1; name < count; name++) {
        int64_t stated = name < samples->stackless_totals.count ? samples->stackless_totals.items[name] : 0;
        if (!sums[name].sampled && !stated)
            continue;
        struct functions_row *row = table_add(table);
        row->name = context_text(ctx, table, name);
        row->self = sums[name].self;
        row->total = stated ? stated : sums[name].total;
        row->unit = unit;
    }
    heap_free(ctx->heap, sums);
}

static const struct column functions_columns[] = {FUNCTIONS_COLUMNS(COLUMN)};

// An internal table, as the percentages can be worked out only when all workers are merged.
static const struct analysis function_sums_analysis = {
    .table = {"function_sums", "The weights of `functions`.", TABLE_COLUMNS(functions_columns)},
    .digest = digest_functions,
    .across_workers = true,
    .internal = true,
};

int64_t functions_whole(const struct table *functions)
{
    int64_t whole = 0;
    TABLE_EACH (const struct functions_row, row, functions)
        accumulate(&whole, row->self);
    return whole;
}

bool function_is_idle(struct bytes name)
{
    // V8's, and then the ways in which Linux halts a CPU.
    static const char *const names[] = {
        "(idle)",      "default_idle",  "native_safe_halt",   "pv_native_safe_halt",   "intel_idle",
        "mwait_idle",  "poll_idle",     "acpi_idle_do_entry", "acpi_safe_halt",        "cpuidle_enter_state",
        "cpu_do_idle", "arch_cpu_idle", "default_idle_call",  "xen_hypercall_sched_op"};
    bytes_drop_suffix(&name, "_[k]");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (bytes_is(name, names[i]))
            return true;
    return false;
}

bool function_is_unnamed(struct bytes name)
{
    return name.size > 2 && bytes_starts(name, "[") && bytes_ends(name, "]") && !bytes_ends(name, "_[k]") &&
           !bytes_ends(name, "_[j]");
}

static void conclude_functions(const struct run_context *run, struct table *table)
{
    table_append(table, run->input(run, &function_sums_analysis, true), NULL);
    int64_t whole = functions_whole(table);
    TABLE_EACH (struct functions_row, row, table) {
        row->self_pct = percent_cell(row->self, whole);
        row->total_pct = percent_cell(row->total, whole);
    }
}

const struct analysis functions_analysis = {
    .table = {"functions", "Samples, time or bytes by function, from sampled stacks.",
              "A stack's weight is its samples, time or bytes, as `unit` says. Weights are summed over all of a run's "
              "threads, processes and files. A function that calls itself counts once in a stack.",
              TABLE_COLUMNS(functions_columns), .largest_first = "self", .when_empty = "stack samples"},
    .conclude = conclude_functions,
    .merged_inputs = (const struct analysis *const[]){&function_sums_analysis, NULL},
};

// ---- `lines`

static void digest_lines(struct worker_context *ctx, struct table *table)
{
    const struct samples *samples = &ctx->worker->samples;
    struct weight_sums *sums = stack_tree_sums(ctx, context_frame_tree(ctx), NULL, samples->frames.count);
    if (!sums)
        return;
    int64_t unit = context_weight_unit(ctx, table);
    for (size_t i = 0; i < samples->frames.count; i++) {
        const struct stack_frame *frame = &samples->frames.items[i];
        if (!sums[i].sampled || frame->line <= 0)
            continue;
        struct lines_row *row = table_add(table);
        row->name = context_text(ctx, table, frame->name);
        row->file = context_text(ctx, table, frame->file);
        row->line = frame->line;
        row->self = sums[i].self;
        row->total = samples->stackless ? UNKNOWN : sums[i].total;
        row->unit = unit;
    }
    heap_free(ctx->heap, sums);
}

static const struct column lines_columns[] = {LINES_COLUMNS(COLUMN)};

const struct analysis lines_analysis = {
    .table = {"lines", "Samples, time or bytes by line of source, from sampled stacks.",
              "Frames without a line have no row. V8 and stackprof give a function's first line, and rbperf its last.",
              TABLE_COLUMNS(lines_columns), .largest_first = "self", .when_empty = "stack samples with line numbers"},
    .digest = digest_lines,
    .across_workers = true,
};

// ---- `call_edges`

#define CALL_EDGES_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(caller, TEXT, KEY, "The function that calls.") \
    X(callee, TEXT, KEY, "The function that it calls.") \
    X(self, COUNT, SUM, "The weight (samples, time or bytes) in the callee itself, when called by this caller.") \
    X(total, COUNT, SUM, "The weight in the callee and all that it calls, when called by this caller.") \
    X(unit, TEXT, KEY, "The unit of the weights: samples, ns, bytes or count.")

struct call_edges_row {
    CALL_EDGES_COLUMNS(ROW_FIELD)
};

// By node: the first node with the same caller and callee. A counting sort groups the nodes by caller, and within a
// group an array by callee finds the first, with no hashing.
static uint32_t *first_calls(struct worker_context *ctx, const struct stack_tree *tree)
{
    size_t name_count = strpool_size(&ctx->worker->strings);
    uint32_t count = (uint32_t)tree->nodes.count;
    struct call_edge {
        uint32_t node, callee;
    } *calls = HEAP_ARRAY(ctx->heap, struct call_edge, count);
    uint32_t *firsts = HEAP_ARRAY(ctx->heap, uint32_t, count), *ends = HEAP_ARRAY(ctx->heap, uint32_t, name_count + 1);
    uint32_t *by_callee = HEAP_ARRAY(ctx->heap, uint32_t, name_count); // the place of the first call, from 1
    if (!calls || !firsts || !ends || !by_callee)
        return NULL;
    const struct stack_node *nodes = tree->nodes.items;
    for (uint32_t i = 1; i < count; i++)
        ends[nodes[nodes[i].parent].name + 1]++;
    for (size_t name = 1; name < name_count; name++)
        ends[name] += ends[name - 1];
    for (uint32_t i = 1; i < count; i++)
        calls[ends[nodes[nodes[i].parent].name]++] = (struct call_edge){i, nodes[i].name};
    for (uint32_t caller = 0, i = 0; caller < name_count; caller++) {
        for (uint32_t start = i; i < ends[caller]; i++) {
            uint32_t *first = &by_callee[calls[i].callee];
            *first = *first > start ? *first : i + 1;
            firsts[calls[i].node] = calls[*first - 1].node;
        }
    }
    heap_free(ctx->heap, by_callee);
    heap_free(ctx->heap, ends);
    heap_free(ctx->heap, calls);
    return firsts;
}

static int64_t name_cell(struct worker_context *ctx, struct table *table, int64_t *cells, uint32_t name)
{
    return cells[name] = cells[name] ? cells[name] : context_text(ctx, table, name);
}

static void digest_call_edges(struct worker_context *ctx, struct table *table)
{
    const struct stack_tree *tree = context_stack_tree(ctx);
    uint32_t *keys = tree ? first_calls(ctx, tree) : NULL;
    int64_t *cells = keys ? HEAP_ARRAY(ctx->heap, int64_t, strpool_size(&ctx->worker->strings)) : NULL;
    if (!cells)
        return;
    struct weight_sums *sums = stack_tree_sums(ctx, tree, keys, tree->nodes.count);
    const struct stack_node *nodes = tree->nodes.items;
    int64_t unit = context_weight_unit(ctx, table);
    table->distinct = !ctx->worker->samples.stackless;
    VEC_EACH (call, &ctx->worker->samples.stackless_calls) {
        struct call_edges_row *row = table_add(table);
        row->caller = name_cell(ctx, table, cells, call->caller);
        row->callee = name_cell(ctx, table, cells, call->callee);
        row->self = call->self;
        row->total = call->total;
        row->unit = unit;
    }
    for (size_t i = 1; sums && i < tree->nodes.count; i++) {
        if (!sums[i].sampled || !nodes[nodes[i].parent].name)
            continue;
        struct call_edges_row *row = table_add(table);
        row->caller = name_cell(ctx, table, cells, nodes[nodes[i].parent].name);
        row->callee = name_cell(ctx, table, cells, nodes[i].name);
        row->self = sums[i].self;
        row->total = sums[i].total;
        row->unit = unit;
    }
    heap_free(ctx->heap, sums);
    heap_free(ctx->heap, cells);
    heap_free(ctx->heap, keys);
}

static const struct column call_edges_columns[] = {CALL_EDGES_COLUMNS(COLUMN)};

const struct analysis call_edges_analysis = {
    .table = {"call_edges", "Who calls whom, in sampled stacks.", TABLE_COLUMNS(call_edges_columns),
              .largest_first = "total", .when_empty = "stack samples with callers"},
    .digest = digest_call_edges,
    .across_workers = true,
};
