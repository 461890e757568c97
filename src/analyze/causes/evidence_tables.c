// The tables `finding_path` and `finding_workers`: the search's evidence, under the numbers that `findings` gave it.
#include "analyze/causes/greedy.h"
#include "analyze/findings/findings.h"

// Null if it was merged into another job's finding.
static int64_t priority_of(const struct table *findings, const struct table *candidates, size_t index)
{
    const struct candidate_row *candidate = table_row(candidates, index);
    TABLE_EACH (const struct findings_row, row, findings)
        if (row->gain_ns == candidate->gain_ns &&
            bytes_equal(table_text(findings, row->kind), table_text(candidates, candidate->kind)) &&
            bytes_equal(table_text(findings, row->worker), table_text(candidates, candidate->culprit)) &&
            bytes_equal(table_text(findings, row->subject), table_text(candidates, candidate->subject)))
            return row->priority;
    return UNKNOWN;
}

static void add_numbered(const struct run_context *run, struct table *table, const struct table *candidates,
                         const struct table *rows)
{
    int column = table_decl_find(table->decl, BYTES("priority"));
    int64_t *priorities = HEAP_ARRAY(run->heap, int64_t, candidates->row_count);
    bool *wanted = HEAP_ARRAY(run->heap, bool, rows->row_count);
    if (!priorities || !wanted)
        return;
    for (size_t i = 0; i < candidates->row_count; i++)
        priorities[i] = priority_of(run->input(run, &findings_analysis, false), candidates, i);
    for (size_t i = 0; i < rows->row_count; i++)
        wanted[i] = priorities[((const int64_t *)table_row(rows, i))[column]] != UNKNOWN;
    table_append(table, rows, wanted);
    for (size_t i = 0; i < table->row_count; i++) {
        int64_t *cell = (int64_t *)table_row(table, i) + column;
        *cell = priorities[*cell];
    }
    const struct sort_key keys[] = {{column}, {table_decl_find(table->decl, BYTES("before_ns")), true}};
    table_sort(table, keys, table_decl_has_worker(table->decl) ? 2 : 1);
}

static void conclude_path(const struct run_context *run, struct table *table)
{
    const struct replayed_causes *causes = run_causes(run);
    if (causes && !heap_failed(run->heap))
        add_numbered(run, table, &causes->candidates, &causes->evidence.path);
}

static void conclude_workers(const struct run_context *run, struct table *table)
{
    const struct replayed_causes *causes = run_causes(run);
    if (causes && !heap_failed(run->heap))
        add_numbered(run, table, &causes->candidates, &causes->evidence.workers);
}

#define WHEN_EMPTY "a finding with a gain"

static const struct analysis *const inputs[] = {&findings_analysis, &replayed_causes_rule, NULL};
static const struct column path_columns[] = {FINDING_PATH_COLUMNS(COLUMN)};
static const struct column workers_columns[] = {FINDING_WORKERS_COLUMNS(COLUMN)};

const struct analysis finding_path_analysis = {
    .table = {"finding_path", "For each finding with a gain, what a step consists of before and after the fix.",
              "A finding's rows are the longest parts of the critical path, and add up to the step. A part can grow "
              "with the fix, when work that was hidden comes to hold the step up.",
              TABLE_COLUMNS(path_columns), .when_empty = WHEN_EMPTY},
    .conclude = conclude_path,
    .inputs = inputs,
};

const struct analysis finding_workers_analysis = {
    .table = {"finding_workers", "For each finding with a gain, how long its cause takes on each worker.",
              TABLE_COLUMNS(workers_columns), .when_empty = WHEN_EMPTY},
    .conclude = conclude_workers,
    .inputs = inputs,
};
