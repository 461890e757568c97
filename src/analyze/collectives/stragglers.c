// Which workers keep the others waiting.
#include "analyze/collectives/matching.h"

#define STRAGGLERS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(caused_ns, DURATION, SUM, "For each call that it came last to, the mean wait of the others; summed.") \
    X(share_pct, PERCENT, NONE, "That as a share of its counted steps.") \
    X(came_last, COUNT, SUM, "The matched calls that it came last to.") \
    X(collective_ns, DURATION, SUM, "Its own time in collectives, hidden or not. A straggler has the least.") \
    X(communication_ns, DURATION, SUM, "The part that computation did not hide, as in `steps`.") \
    X(rank, NUMBER, SAME, "As in `workers`.") \
    X(host, TEXT, KEY, "As in `workers`. With --merge there is a row for each host.") \
    X(cycle, NUMBER, KEY, "The recording cycle, as in `balance`.")

struct stragglers_row {
    STRAGGLERS_COLUMNS(ROW_FIELD)
};

static void conclude(const struct run_context *run, struct table *table)
{
    struct matching matching;
    if (!matching_init(&matching, run))
        return;
    table->note = matching.note;
    for (const struct member *member = matching.all; member < matching.all + matching.members->row_count; member++) {
        if (!matching.cohorts.items[member->cohort].match_count)
            continue;
        struct stragglers_row *row = table_add(table);
        row->worker = table_intern(table, member->name);
        row->caused_ns = member->caused_ns;
        row->share_pct = percent_cell(member->caused_ns, member->row->total_ns);
        row->came_last = member->last_count;
        row->collective_ns = member->row->collective_ns;
        row->communication_ns = member->row->communication_ns;
        row->rank = member->row->rank;
        row->host = table_intern(table, member->host);
        row->cycle = member->row->cycle;
    }
}

static const struct column columns[] = {STRAGGLERS_COLUMNS(COLUMN)};

const struct analysis stragglers_analysis = {
    .table = {"stragglers", "Which workers keep the others waiting in collectives.",
              "It covers the counted steps. Calls are matched as for `waits`.", TABLE_COLUMNS(columns),
              .largest_first = "caused_ns", .when_empty = "the same collective calls on two or more ranks"},
    .conclude = conclude,
    MATCHING_INPUTS,
};
