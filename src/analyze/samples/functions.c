#include "analyze/samples/functions.h"

#include "analyze/samples/stack_tree.h"

static void digest(struct worker_context *ctx, struct table *table)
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

static const struct column columns[] = {FUNCTIONS_COLUMNS(COLUMN)};

// The shares have to wait until all workers are in.
static const struct analysis function_sums_analysis = {
    .table = {"function_sums", "The weights of `functions`.", TABLE_COLUMNS(columns)},
    .digest = digest,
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

static void conclude(const struct run_context *run, struct table *table)
{
    table_append(table, run->input(run, &function_sums_analysis, true), NULL);
    int64_t whole = functions_whole(table);
    TABLE_EACH (struct functions_row, row, table) {
        row->self_pct = percent_cell(row->self, whole);
        row->total_pct = percent_cell(row->total, whole);
    }
}

const struct analysis functions_analysis = {
    .table =
        {"functions", "Weight by function, in sampled stacks.",
         "It sums all of a run's threads, processes and files. A function that calls itself counts once in a stack.",
         TABLE_COLUMNS(columns), .largest_first = "self", .when_empty = "stack samples"},
    .conclude = conclude,
    .merged_inputs = (const struct analysis *const[]){&function_sums_analysis, NULL},
};
