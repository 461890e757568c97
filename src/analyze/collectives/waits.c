// The tables of calls that are matched across ranks: `waits` splits time into transfer and waiting, `transfers` gives
// the bandwidth, and `stragglers` names the workers that keep the others waiting.
#include "analyze/collectives/matching.h"
#include "frameworks/nccl/collectives.h"

// ---- `waits`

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

static void conclude_waits(const struct run_context *run, struct table *table)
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

static const struct column waits_columns[] = {WAITS_COLUMNS(COLUMN)};

const struct analysis waits_analysis = {
    .table = {"waits", "Each worker's time in collectives, split into transfer and waiting.",
              "Calls of one name and process group are matched across the ranks of a cycle by their sequence numbers "
              "or, without those, by their order in a step. No common clock is needed. Sends and receives are not "
              "matched, nor are calls whose number differs between the ranks.",
              TABLE_COLUMNS(waits_columns), .when_empty = "collective ops or communication kernels"},
    .conclude = conclude_waits,
    .inputs = (const struct analysis *const[]){&members_analysis, &calls_analysis, NULL},
    .merged_inputs = (const struct analysis *const[]){&calls_analysis, NULL},
};

// ---- `transfers`

#define TRANSFERS_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(type, TEXT, KEY, "Such as `all_reduce`; the call's own name if it is of no known type.") \
    X(process_group, TEXT, KEY, "The group's name, if the trace states it.") \
    X(group_size, COUNT, KEY, "Its ranks, if the trace says or, for gloo, if all ranks of the job have the call.") \
    X(message_bytes, BYTES, KEY, "A rank's input; for a gather, those of all ranks together.") \
    X(calls, COUNT, SUM, "How often it ran. The ranks' parts in a call count once.") \
    X(transfer_ns, DURATION, SUM, "For each call, the least length among the ranks that were read.") \
    X(wait_ns, DURATION, SUM, "For each, the mean wait of a rank; null if no two ranks could be compared.") \
    X(algorithm_gbps, REAL, SAME, "The messages' bytes over `transfer_ns`, in GB/s.") \
    X(bus_gbps, REAL, SAME, "That scaled to what each link carries, to compare with the hardware's peak.") \
    X(ranks_read, COUNT, MIN, "The fewest ranks whose traces have one of these calls.")

struct transfers_row {
    TRANSFERS_COLUMNS(ROW_FIELD)
};

// A call without kernels is the exchange itself only where the backend works on the host.
static bool times_the_exchange(const struct calls_row *match, struct bytes name)
{
    return match->on_device || !nccl_op_only_enqueues(name);
}

static struct transfers_row transfer_key_of(const struct matching *matching, const struct calls_row *match,
                                            struct table *table)
{
    struct bytes type = table_text(matching->matches, match->type);
    const struct cohort *cohort = matching_cohort(matching, match);
    struct transfers_row key = {.type = table_intern(table, type),
                                .process_group =
                                    table_intern(table, table_text(matching->matches, match->process_group)),
                                .group_size = match->group_size,
                                .message_bytes = match->bytes};
    if (key.group_size == UNKNOWN && !match->on_device && cohort && match->workers == cohort->world_size)
        key.group_size = match->workers;
    if (collective_pattern_of(type)->gathers && match->bytes != UNKNOWN)
        key.message_bytes = key.group_size == UNKNOWN ? UNKNOWN : multiply_saturating(match->bytes, key.group_size);
    return key;
}

static void add_match(struct strpool *keys, struct table *table, struct transfers_row key,
                      const struct calls_row *match)
{
    const int64_t cells[] = {key.type, key.process_group, key.group_size, key.message_bytes};
    uint32_t number = strpool_intern(keys, (struct bytes){(const char *)cells, sizeof cells});
    bool is_new = !number || number > table->row_count;
    struct transfers_row *row = is_new ? table_add(table) : table_row(table, number - 1);
    if (is_new) {
        *row = key;
        row->wait_ns = UNKNOWN;
        row->ranks_read = match->workers;
    }
    row->calls++;
    accumulate(&row->transfer_ns, match->least_ns);
    if (match->workers > 1)
        row->wait_ns = add_saturating(max_i64(row->wait_ns, 0), match_wait_ns(match) / match->workers);
    row->ranks_read = min_i64(row->ranks_read, match->workers);
}

static void conclude_transfers(const struct run_context *run, struct table *table)
{
    struct matching matching;
    if (!matching_init(&matching, run))
        return;
    table->note = matching.note;
    struct strpool keys = {.heap = run->heap};
    TABLE_EACH (const struct calls_row, match, matching.matches)
        if (matching_verdict(&matching, match) <= MATCH_ALONE &&
            times_the_exchange(match, table_text(matching.matches, match->name)))
            add_match(&keys, table, transfer_key_of(&matching, match, table), match);
    TABLE_EACH (struct transfers_row, row, table) {
        double gbps = row->message_bytes == UNKNOWN || !row->transfer_ns
                          ? NAN
                          : (double)row->message_bytes * (double)row->calls / (double)row->transfer_ns;
        row->algorithm_gbps = real_cell(gbps);
        row->bus_gbps = real_cell(
            gbps * collective_bus_factor(collective_pattern_of(table_text(table, row->type)), row->group_size));
    }
}

static const struct column transfers_columns[] = {TRANSFERS_COLUMNS(COLUMN)};

const struct analysis transfers_analysis = {
    .table = {"transfers", "The bandwidth of collectives, by process group, type and message size.",
              "Calls are matched as for `waits`; a call that only one trace has counts with its whole length. In a "
              "group of n, bus bandwidth is algorithm bandwidth times 2(n-1)/n for an all-reduce, times (n-1)/n for a "
              "gather, a scatter or an all-to-all, and the same for the rest, as in NCCL's own tests.",
              TABLE_COLUMNS(transfers_columns), .largest_first = "transfer_ns",
              .when_empty = "collectives, and " NCCL_TRANSFERS_NEED},
    .conclude = conclude_transfers,
    MATCHING_INPUTS,
};

// ---- `stragglers`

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

static void conclude_stragglers(const struct run_context *run, struct table *table)
{
    struct matching matching;
    if (!matching_init(&matching, run))
        return;
    table->note = matching.note;
    for (const struct cohort_member *member = matching.all; member < matching.all + matching.members->row_count;
         member++) {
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

static const struct column stragglers_columns[] = {STRAGGLERS_COLUMNS(COLUMN)};

const struct analysis stragglers_analysis = {
    .table = {"stragglers", "Which workers keep the others waiting in collectives.",
              "It covers the counted steps. Calls are matched as for `waits`.", TABLE_COLUMNS(stragglers_columns),
              .largest_first = "caused_ns", .when_empty = "the same collective calls on two or more ranks"},
    .conclude = conclude_stragglers,
    MATCHING_INPUTS,
};
