// The rule for the finding that collectives take time that no computation hides. Its advice depends on whether that
// time is mostly transfer or waiting.
#include "analyze/analysis.h"
#include "analyze/collectives/calls.h"
#include "analyze/collectives/matching.h"
#include "analyze/steps/step_rule.h"
#include "analyze/steps/step_shares.h"
#include "frameworks/framework.h"
#include "frameworks/pytorch/distributed.h"

// ---- How the ranks differ within each step

// An internal table, used merged. A rank that is late now and then has an ordinary mean, so only this shows what makes
// ranks wait for each other in turns.
#define SPREAD_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(cycle, NUMBER, KEY, "From 1.") \
    X(step, LABEL, KEY, "") \
    X(share, NUMBER, KEY, "") \
    X(mean_ns, DURATION, MEAN, "") \
    X(most_ns, DURATION, MAX, "")

struct spread_row {
    SPREAD_COLUMNS(ROW_FIELD)
};

static void digest_spread(struct worker_context *ctx, struct table *table)
{
    bool has_peers = worker_communicates(ctx->worker) && ctx->worker->world_size != 1;
    const struct step_shares *shares = has_peers ? context_step_shares(ctx) : NULL;
    for (size_t i = 0; shares && i < shares->windows->steps.count; i++) {
        const struct step *step = &shares->windows->steps.items[i];
        for (int share = 0; step->counted && share < SHARE_COUNT; share++) {
            struct spread_row *row = table_add(table);
            row->cycle = context_cycle(ctx);
            row->step = table_label(table, step->label);
            row->share = share;
            row->mean_ns = row->most_ns = shares->of_step[i][share];
        }
    }
}

// The share, other than communication, in which the rank with most of it is furthest above the mean. `spread_ns` is how
// far, in the cycle's mean counted step.
static enum share step_spread_of(const struct table *merged, int64_t cycle, int64_t *spread_ns)
{
    int64_t sums_ns[SHARE_COUNT] = {0}, steps = 0;
    TABLE_EACH (const struct spread_row, row, merged) {
        if (row->cycle != cycle || row->share < 0 || row->share >= SHARE_COUNT)
            continue;
        steps += row->share == SHARE_COMMUNICATION;
        accumulate(&sums_ns[row->share], row->share == SHARE_COMMUNICATION ? 0 : row->most_ns - row->mean_ns);
    }
    enum share widest = 0;
    for (enum share share = 0; share < SHARE_COUNT; share++)
        widest = sums_ns[share] > sums_ns[widest] ? share : widest;
    *spread_ns = sums_ns[widest] / max_i64(steps, 1);
    return widest;
}

static const struct column spread_columns[] = {SPREAD_COLUMNS(COLUMN)};

static const struct analysis step_spread_analysis = {
    .table = {"step_spread", "", TABLE_COLUMNS(spread_columns)},
    .digest = digest_spread,
    .internal = true,
};

// ---- The finding

enum { LEAST_PCT = 10, MOSTLY_PCT = 50 };

// What the findings about a cohort's members have in common.
struct communication_reason {
    const char *evidence; // sentences, each after a space
    const char *advice, *table;
};

static const char *advice_on_waits(enum share share)
{
    if (share == SHARE_LOADER)
        return DISTRIBUTED_ADVICE_LATE_BATCHES;
    if (share == SHARE_KERNEL)
        return "Even out the ranks' work in each step, for example by batching samples of like length.";
    return DISTRIBUTED_ADVICE_PAUSES;
}

static struct communication_reason find_reason(const struct run_context *run, const struct cohort *cohort)
{
    struct heap *heap = run->heap;
    struct communication_reason reason = {
        .advice = framework_advice(cohort->members.items[0]->row->framework, ADVICE_EXPOSED_TRANSFERS),
        .table = "transfers"};
    struct buffer text = {.heap = heap};
    if (cohort->match_count)
        buffer_format(&text, " Of the time in collectives, %s is waiting for the last rank to arrive.",
                      say_share(heap, cohort->wait_ns, cohort->total_ns));
    if (cohort->wait_ns > percent_of(cohort->total_ns, MOSTLY_PCT)) {
        int64_t spread_ns;
        enum share share = step_spread_of(run->input(run, &step_spread_analysis, true), cohort->cycle, &spread_ns);
        if (spread_ns > 0)
            buffer_format(&text, " Within a step the ranks differ most in %s: the slowest is %s above the mean.",
                          say_share_name(share), say_duration(heap, spread_ns));
        reason.advice = advice_on_waits(share);
        reason.table = "steps";
    }
    if (cohort->world_size > cohort->rank_count)
        buffer_format(&text, " With %lld of %lld ranks read, it may be waiting for one that was not.",
                      (long long)cohort->rank_count, (long long)cohort->world_size);
    reason.evidence = buffer_text(&text);
    return reason;
}

static void add_member(const struct matching *matching, const struct cohort_member *member,
                       struct communication_reason reason, struct table *table)
{
    struct heap *heap = table->heap;
    const struct members_row *row = member->row;
    struct counted_steps steps = {.count = row->steps, .total_ns = row->total_ns, .marked = row->marked};
    struct finding finding = {.kind = FINDING_communication,
                              .worker = member->name,
                              .subject = table_text(matching->members, row->longest_name),
                              .at_stake_ns = row->communication_ns,
                              .whole_ns = row->total_ns,
                              .advice = reason.advice,
                              .evidence = {reason.table},
                              .claims_ns[SHARE_COMMUNICATION] = row->communication_ns,
                              .least_ns = percent_of(row->total_ns, LEAST_PCT)};
    finding.message =
        heap_format(heap, "%s communicates%s for %s, most of all in %s.%s", member->name.data,
                    row->has_kernels ? ", with no kernel to hide it," : "",
                    say_of_step(heap, &steps, row->communication_ns), say_name(heap, finding.subject), reason.evidence);
    finding_add(table, &finding);
}

static void conclude(const struct run_context *run, struct table *table)
{
    struct matching matching;
    if (!matching_init(&matching, run))
        return;
    VEC_EACH (cohort, &matching.cohorts) {
        struct communication_reason reason = {0};
        VEC_EACH (member, &cohort->members) {
            if ((*member)->row->communication_ns <= percent_of((*member)->row->total_ns, LEAST_PCT))
                continue;
            reason = reason.table ? reason : find_reason(run, cohort);
            add_member(&matching, *member, reason, table);
        }
    }
}

const struct analysis communication_rule = {
    RULE(communication),
    .conclude = conclude,
    .inputs = (const struct analysis *const[]){&members_analysis, NULL},
    .merged_inputs = (const struct analysis *const[]){&calls_analysis, &step_spread_analysis, NULL},
};
