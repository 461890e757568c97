// Each worker's time in collectives, split into transfer and waiting.
#include "analyze/collectives/matching.h"

#define WAITS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(step, LABEL, KEY, "The step that issued the calls; null outside the steps.") \
    X(name, TEXT, KEY, "The collective op or, where there is none, the kernel.") \
    X(process_group, TEXT, KEY, "The group's name, if the trace states it.") \
    X(calls, COUNT, SUM, "How many there were.") \
    X(total_ns, DURATION, SUM, "Their lengths, which the next three add up to.") \
    X(transfer_ns, DURATION, SUM, "For each matched call, the least length among the ranks.") \
    X(wait_ns, DURATION, SUM, "The rest of the matched calls: waiting for the last rank.") \
    X(unmatched_ns, DURATION, SUM, "The calls that could not be matched.") \
    X(bytes, BYTES, SUM, "The size of their inputs; null if the trace does not say.")

struct waits_row {
    WAITS_COLUMNS(ROW_FIELD)
};

// A text or label of one table as a cell of another.
static int64_t cell_in(struct table *to, const struct table *from, enum column_type type, int64_t cell)
{
    if (!cell_is_text(type, cell))
        return cell;
    return cell < 0 ? table_label(to, table_text(from, -cell)) : table_intern(to, table_text(from, cell));
}

struct call_key {
    int64_t cycle, process_group, name, series, ordinal, alone;
};

static uint32_t key_number(struct strpool *keys, struct table *table, const struct table *from,
                           const struct calls_row *call)
{
    struct call_key key = {call->cycle,
                           cell_in(table, from, COLUMN_TEXT, call->process_group),
                           cell_in(table, from, COLUMN_TEXT, call->name),
                           cell_in(table, from, COLUMN_LABEL, call->series),
                           call->ordinal,
                           cell_in(table, from, COLUMN_TEXT, call->alone)};
    return strpool_intern(keys, (struct bytes){(const char *)&key, sizeof key});
}

static struct waits_row *row_for(struct strpool *rows, struct table *table, const struct table *calls,
                                 const struct calls_row *call)
{
    const int64_t key[] = {call->worker, call->step, call->name, call->process_group};
    uint32_t number = strpool_intern(rows, (struct bytes){(const char *)key, sizeof key});
    if (number && number <= table->row_count)
        return table_row(table, number - 1);
    struct waits_row *row = table_add(table);
    row->worker = cell_in(table, calls, COLUMN_TEXT, call->worker);
    row->step = cell_in(table, calls, COLUMN_LABEL, call->step);
    row->name = cell_in(table, calls, COLUMN_TEXT, call->name);
    row->process_group = cell_in(table, calls, COLUMN_TEXT, call->process_group);
    return row;
}

static void add_to(int64_t *cell, int64_t amount)
{
    if (amount != UNKNOWN)
        *cell = add_saturating(max_i64(*cell, 0), amount);
}

static void conclude(const struct run_context *run, struct table *table)
{
    struct matching matching;
    if (!matching_init(&matching, run))
        return;
    table->note = matching.note;
    const struct table *calls = run->input(run, &calls_analysis, false);
    struct strpool keys = {.heap = run->heap}, rows = {.heap = run->heap};
    TABLE_EACH (const struct calls_row, match, matching.matches)
        key_number(&keys, table, matching.matches, match);
    TABLE_EACH (const struct calls_row, call, calls) {
        uint32_t number = key_number(&keys, table, calls, call);
        if (heap_failed(run->heap))
            return;
        const struct calls_row *match = table_row(matching.matches, number - 1);
        struct waits_row *row = row_for(&rows, table, calls, call);
        add_to(&row->calls, 1);
        add_to(&row->total_ns, call->total_ns);
        add_to(&row->bytes, call->bytes);
        if (matching_verdict(&matching, match) == MATCH_GOOD) {
            add_to(&row->transfer_ns, match->least_ns);
            add_to(&row->wait_ns, call->total_ns - match->least_ns);
        } else {
            add_to(&row->unmatched_ns, call->total_ns);
        }
    }
}

static const struct column columns[] = {WAITS_COLUMNS(COLUMN)};

const struct analysis waits_analysis = {
    .table = {"waits", "Each worker's time in collectives, split into transfer and waiting.",
              "Calls of one name and process group are matched across the ranks of a cycle by their sequence numbers "
              "or, without those, by their order in a step. No common clock is needed. Sends and receives are not "
              "matched, nor are calls whose number differs between the ranks.",
              TABLE_COLUMNS(columns), .when_empty = "collective ops or communication kernels"},
    .conclude = conclude,
    .inputs = (const struct analysis *const[]){&members_analysis, &calls_analysis, NULL},
    .merged_inputs = (const struct analysis *const[]){&calls_analysis, NULL},
};
