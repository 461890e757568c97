// Collectives take time that no computation hides.
#include "analyze/findings/step_rule.h"
#include "analyze/ranks/matching.h"

enum { LEAST_PCT = 10, MOSTLY_PCT = 50 };

static const char *advice_for(const struct members_row *member, bool mostly_waits)
{
    if (mostly_waits)
        return "The ranks arrive at different times. Even out their work in each step, for example by batching samples "
               "of like length, and keep other jobs off their hosts.";
    if (member->compiled)
        return "Give each device more work for each exchange, choose a sharding that moves less, or turn on XLA's "
               "latency-hiding scheduler.";
    return "Exchange less often (accumulate gradients under no_sync(), or raise the batch size), send less "
           "(bf16_compress_hook), or overlap it with the backward pass (tune bucket_cap_mb). If the bus bandwidth is "
           "far below the link's, check the network.";
}

static void add_member(const struct matching *matching, const struct member *member, struct table *table)
{
    const struct cohort *cohort = &matching->cohorts.items[member->cohort];
    bool mostly_waits = cohort->wait_ns > percent_of(cohort->total_ns, MOSTLY_PCT);
    struct heap *heap = table->heap;
    const struct members_row *row = member->row;
    struct counted_steps steps = {.count = row->steps, .total_ns = row->total_ns, .marked = row->marked};
    struct finding finding = {.kind = FINDING_communication,
                              .worker = member->name,
                              .subject = table_text(matching->members, row->longest_name),
                              .at_stake_ns = row->communication_ns,
                              .whole_ns = row->total_ns,
                              .advice = advice_for(row, mostly_waits),
                              .evidence = {mostly_waits ? "waits" : "transfers"},
                              .claims_ns[SHARE_COMMUNICATION] = row->communication_ns,
                              .least_ns = percent_of(row->total_ns, LEAST_PCT)};
    struct buffer message = {.heap = heap};
    buffer_format(&message, "%s communicates%s for %s, most of all in %s.", member->name.data,
                  row->has_kernels ? ", with no kernel to hide it," : "",
                  say_of_step(heap, &steps, row->communication_ns), say_name(heap, finding.subject));
    if (cohort->match_count)
        buffer_format(&message, " Of the time in collectives, %s is waiting for the last rank to arrive.",
                      say_share(heap, cohort->wait_ns, cohort->total_ns));
    if (cohort->world_size > cohort->rank_count)
        buffer_format(&message, " With %lld of %lld ranks read, it may be waiting for one that was not.",
                      (long long)cohort->rank_count, (long long)cohort->world_size);
    finding.message = buffer_text(&message);
    finding_add(table, &finding);
}

static void conclude(const struct run_study *run, struct table *table)
{
    struct matching matching;
    if (!matching_init(&matching, run))
        return;
    for (size_t i = 0; i < matching.members->row_count; i++)
        if (matching.all[i].row->communication_ns > percent_of(matching.all[i].row->total_ns, LEAST_PCT))
            add_member(&matching, &matching.all[i], table);
}

const struct analysis communication_rule = {RULE(communication), .conclude = conclude, MATCHING_INPUTS};
