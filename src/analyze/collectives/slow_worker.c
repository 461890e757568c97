// The other ranks wait in collectives for one rank, a few, or one host.
#include "analyze/collectives/culprits.h"
#include "analyze/steps/step_rule.h"
#include "frameworks/pytorch/distributed.h"

// By the share of a step in which the culprits differ most from the others.
static const char *const advice[SHARE_COUNT] = {
    [SHARE_KERNEL] = DISTRIBUTED_ADVICE_RANK_KERNELS,
    [SHARE_MEMCPY] = "Check the device's PCIe link, and that the process runs on the device's NUMA node.",
    [SHARE_MEMSET] = "Check whether it gets larger inputs, and who else uses the device.",
    [SHARE_RUNTIME] = "Look for syncs and allocations that only it makes, and check the host's load.",
    [SHARE_LOADER] = DISTRIBUTED_ADVICE_RANK_LOADER,
    [SHARE_CPU] = "Spread that work evenly over the ranks, or move it out of the step. If they all do the same work, "
                  "check the host's load and CPU binding.",
    [SHARE_OTHER] = DISTRIBUTED_ADVICE_RANK_UNTRACED,
};

struct diagnosis {
    struct heap *heap;
    const struct matching *matching;
    const struct cohort *cohort;
    struct culprits culprits;
    struct counted_steps steps;          // of the worst
    int64_t others_step_ns[SHARE_COUNT]; // the mean step of those that wait
};

static void average_others(struct diagnosis *d)
{
    for (int share = 0; share < SHARE_COUNT; share++) {
        int64_t sum_ns = 0;
        for (size_t i = 0; i < d->cohort->members.count; i++) {
            const struct members_row *row = d->cohort->members.items[i]->row;
            accumulate(&sum_ns, d->culprits.among[i] ? 0 : member_share(row, share) / max_i64(row->steps, 1));
        }
        d->others_step_ns[share] = sum_ns / (int64_t)(d->cohort->members.count - d->culprits.count);
    }
}

static void excess_of(const struct diagnosis *d, const struct members_row *row, int64_t *excess_ns)
{
    for (int share = 0; share < SHARE_COUNT; share++)
        excess_ns[share] =
            max_i64(member_share(row, share) - multiply_saturating(d->others_step_ns[share], row->steps), 0);
    excess_ns[SHARE_COMMUNICATION] = 0;
}

// The culprits' excess is this finding's, and so is all the communication that waiting has swollen.
static void claim_time(const struct diagnosis *d, struct table *table)
{
    for (size_t i = 0; i < d->cohort->members.count; i++) {
        const struct member *member = d->cohort->members.items[i];
        int64_t claims_ns[SHARE_COUNT] = {0};
        if (d->culprits.among[i])
            excess_of(d, member->row, claims_ns);
        claims_ns[SHARE_COMMUNICATION] = member->row->communication_ns;
        finding_claim(table, FINDING_slow_worker, member->name, claims_ns);
    }
}

struct slow_op {
    struct bytes name;
    int64_t step_ns, others_step_ns;
};

// By row of `members`: the culprits, and other recordings of their ranks. Null when the heap fails.
static bool *mark_culprits(const struct diagnosis *d, int64_t *cycle_members)
{
    const struct matching *matching = d->matching;
    bool *marks = HEAP_ARRAY(d->heap, bool, matching->members->row_count);
    CLEANUP(map_deinit) struct map ranks = {.heap = d->heap};
    for (size_t i = 0; marks && i < d->cohort->members.count; i++) {
        const struct member *member = d->cohort->members.items[i];
        marks[member - matching->all] = d->culprits.among[i];
        *map_at(&ranks, (uint64_t)member->row->rank) = d->culprits.among[i] && member->row->rank >= 0;
    }
    for (size_t i = 0; marks && i < matching->members->row_count; i++) {
        marks[i] |= map_get(&ranks, (uint64_t)matching->all[i].row->rank) != 0;
        *cycle_members += matching->all[i].row->cycle == d->cohort->cycle;
    }
    return marks;
}

// The op whose self time on a culprit most exceeds its mean on the other workers.
static struct slow_op find_slow_op(const struct diagnosis *d, const struct table *loads)
{
    struct slow_op worst = {BYTES("")};
    int64_t count = 0;
    bool *is_culprit = mark_culprits(d, &count);
    TABLE_EACH (const struct op_loads_row, load, loads) {
        const struct member *most = matching_member(d->matching, table_text(loads, load->most_worker));
        if (load->cycle != d->cohort->cycle || !most || count < 2 || !is_culprit[most - d->matching->all])
            continue;
        struct slow_op op = {table_text(loads, load->name), load->most_ns,
                             (load->step_ns - load->most_ns) / (count - 1)};
        if (op.step_ns - op.others_step_ns > worst.step_ns - worst.others_step_ns)
            worst = op;
    }
    heap_free(d->heap, is_culprit);
    return worst;
}

static void add_who(const struct diagnosis *d, struct finding *finding, struct buffer *message)
{
    const struct culprits *culprits = &d->culprits;
    struct bytes *names = HEAP_ARRAY(d->heap, struct bytes, culprits->count);
    for (size_t i = 0; names && i < d->cohort->members.count; i++)
        if (culprits->among[i])
            names[finding->worker_count++] = d->cohort->members.items[i]->name;
    finding->workers = names;
    const char *list = say_name(d->heap, bytes_of(say_workers(d->heap, names, &finding->worker_count)));
    if (culprits->whole_host)
        buffer_format(message, "Host %s, with its %zu ranks, holds", say_name(d->heap, culprits->host),
                      culprits->count);
    else
        buffer_format(message, "%s%s%s hold%s", list, culprits->host.size ? " on host " : "",
                      culprits->host.size ? say_name(d->heap, culprits->host) : "", culprits->count > 1 ? "" : "s");
    size_t others = d->cohort->members.count - culprits->count;
    buffer_format(message, " back the other %s by %s.",
                  others > 1 ? say_counted(d->heap, (int64_t)others, "worker") : "worker",
                  say_of_step(d->heap, &d->steps, culprits->at_stake_ns));
}

static void add_why(const struct diagnosis *d, struct slow_op op, struct finding *finding, struct buffer *message)
{
    int lead = 0;
    for (int share = 1; share < SHARE_COUNT; share++)
        lead = finding->claims_ns[share] > finding->claims_ns[lead] ? share : lead;
    const char *worst = d->culprits.worst->name.data, *unit = d->steps.marked ? " a step" : "";
    const char *others = d->cohort->members.count - d->culprits.count > 1 ? "others" : "other";
    bool op_explains = op.step_ns - op.others_step_ns >= finding->claims_ns[lead] / d->steps.count / 2;
    if (!op_explains)
        buffer_format(message, " %s spends %s in %s, against %s on the %s.", worst,
                      say_per_step(d->heap, &d->steps, member_share(d->culprits.worst->row, lead)),
                      say_share_name(lead), say_duration(d->heap, d->others_step_ns[lead]), others);
    if (!op_explains && lead == SHARE_OTHER)
        op.name = d->steps.marked && !d->culprits.worst->row->compiled ? BYTES(DISTRIBUTED_STEP_SPAN) : BYTES("");
    else if (op.name.size && d->culprits.count == 1)
        buffer_format(message, " %s takes %s%s there, against %s on the %s.", say_name(d->heap, op.name),
                      say_duration(d->heap, op.step_ns), unit, say_duration(d->heap, op.others_step_ns), others);
    else if (op.name.size)
        buffer_format(message, " %s takes up to %s%s there, against a mean of %s on all other ranks.",
                      say_name(d->heap, op.name), say_duration(d->heap, op.step_ns), unit,
                      say_duration(d->heap, op.others_step_ns));
    finding->subject = op.name;
    finding->advice = advice[lead];
    if (d->culprits.whole_host)
        finding->advice = heap_format(d->heap, "Run once without that host, to confirm it. %s", finding->advice);
}

static void diagnose(struct diagnosis *d, const struct table *loads, struct table *table)
{
    const struct members_row *worst = d->culprits.worst->row;
    d->steps = (struct counted_steps){.count = worst->steps, .total_ns = worst->total_ns, .marked = worst->marked};
    average_others(d);
    struct finding finding = {.kind = FINDING_slow_worker,
                              .worker = d->culprits.worst->name,
                              .at_stake_ns = d->culprits.at_stake_ns,
                              .whole_ns = worst->total_ns,
                              .evidence = {"stragglers", .options = d->culprits.whole_host ? "--merge" : NULL},
                              .least_ns = percent_of(worst->total_ns, CULPRITS_LEAST_PCT)};
    excess_of(d, worst, finding.claims_ns);
    struct buffer message = {.heap = d->heap};
    add_who(d, &finding, &message);
    add_why(d, find_slow_op(d, loads), &finding, &message);
    if (d->cohort->world_size > d->cohort->rank_count)
        buffer_format(&message, " Only %lld of %lld ranks were read; another may be slower still.",
                      (long long)d->cohort->rank_count, (long long)d->cohort->world_size);
    finding.message = buffer_text(&message);
    finding_add(table, &finding);
    claim_time(d, table);
}

static void conclude(const struct run_context *run, struct table *table)
{
    struct matching matching;
    if (!matching_init(&matching, run))
        return;
    VEC_EACH (cohort, &matching.cohorts) {
        struct diagnosis diagnosis = {run->heap, &matching, cohort};
        if (culprits_find(run->heap, cohort, &diagnosis.culprits))
            diagnose(&diagnosis, run->input(run, &op_loads_analysis, true), table);
    }
}

const struct analysis slow_worker_rule = {
    RULE(slow_worker),
    .conclude = conclude,
    .inputs = (const struct analysis *const[]){&members_analysis, NULL},
    .merged_inputs = (const struct analysis *const[]){&calls_analysis, &op_loads_analysis, NULL},
};
