// The bandwidth of collectives, by process group, type and message size.
#include "analyze/collectives/matching.h"
#include "frameworks/nccl/collectives.h"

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

static struct transfers_row key_of(const struct matching *matching, const struct calls_row *match, struct table *table)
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

static void conclude(const struct run_context *run, struct table *table)
{
    struct matching matching;
    if (!matching_init(&matching, run))
        return;
    table->note = matching.note;
    struct strpool keys = {.heap = run->heap};
    TABLE_EACH (const struct calls_row, match, matching.matches)
        if (matching_verdict(&matching, match) <= MATCH_ALONE &&
            times_the_exchange(match, table_text(matching.matches, match->name)))
            add_match(&keys, table, key_of(&matching, match, table), match);
    TABLE_EACH (struct transfers_row, row, table) {
        double gbps = row->message_bytes == UNKNOWN || !row->transfer_ns
                          ? NAN
                          : (double)row->message_bytes * (double)row->calls / (double)row->transfer_ns;
        row->algorithm_gbps = real_cell(gbps);
        row->bus_gbps = real_cell(
            gbps * collective_bus_factor(collective_pattern_of(table_text(table, row->type)), row->group_size));
    }
}

static const struct column columns[] = {TRANSFERS_COLUMNS(COLUMN)};

const struct analysis transfers_analysis = {
    .table = {"transfers", "The bandwidth of collectives, by process group, type and message size.",
              "Calls are matched as for `waits`; a call that only one trace has counts with its whole length. In a "
              "group of n, bus bandwidth is algorithm bandwidth times 2(n-1)/n for an all-reduce, times (n-1)/n for a "
              "gather, a scatter or an all-to-all, and the same for the rest, as in NCCL's own tests.",
              TABLE_COLUMNS(columns), .largest_first = "transfer_ns",
              .when_empty = "collectives, and " NCCL_TRANSFERS_NEED},
    .conclude = conclude,
    MATCHING_INPUTS,
};
