// The rule for the finding that the other ranks wait in collectives for one rank, a few, or one host. It finds the
// culprits from the waits that they caused, and then the share of a step and the op in which they differ most.
#include "analyze/collectives/matching.h"
#include "analyze/operators/op_tree.h"
#include "analyze/steps/step_rule.h"
#include "analyze/steps/step_shares.h"
#include "base/sort.h"
#include "frameworks/framework.h"
#include "frameworks/pytorch/distributed.h"
#include "stats/distribution.h"

// ---- Time by op, on each worker

// An internal table: self time on host and device by op, in the counted steps and without collectives. Merged, it
// tells which op is slower on one worker than on the others.
#define OP_LOADS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(cycle, NUMBER, KEY, "From 1.") \
    X(name, TEXT, KEY, "") \
    X(step_ns, DURATION, SUM, "The mean over a worker's counted steps.") \
    X(most_ns, DURATION, MAX, "") \
    X(most_worker, TEXT, WITH_PREVIOUS, "")

struct op_loads_row {
    OP_LOADS_COLUMNS(ROW_FIELD)
};

struct op_load_sums {
    struct name_times names;
    struct intervals markers; // of the counted steps
    struct interval near;     // the one that held the previous op
};

static ALWAYS_INLINE bool is_counted(struct op_load_sums *sums, int64_t time_ns)
{
    if (time_ns >= sums->near.start_ns && time_ns < sums->near.end_ns)
        return true;
    size_t index = intervals_find(&sums->markers, time_ns);
    if (index >= sums->markers.count)
        return false;
    sums->near = sums->markers.items[index];
    return time_ns >= sums->near.start_ns;
}

static void add_op(void *context, const struct span *op, const struct op_times *times)
{
    struct op_load_sums *sums = context;
    if (span_is(op, ROLES(ROLE_OP) | ROLES(ROLE_LOADER)) && is_counted(sums, op->start_ns))
        name_times_add(&sums->names, op->name, add_saturating(times->host_self_ns, times->device_self_ns));
}

static void sum_ops(struct worker_context *ctx, struct op_load_sums *sums)
{
    const struct worker *worker = ctx->worker;
    if (worker->trace.conventions.ops_stated || !(worker->trace.roles & ROLES(ROLE_OP))) {
        EACH_SPAN (span, worker, ROLES(ROLE_KERNEL) | ROLES(ROLE_OP)) {
            uint32_t op = worker_attr_text(worker, span->attrs, ATTR_OPERATOR);
            if (is_counted(sums, span->start_ns))
                name_times_add(&sums->names, op ? op : span->name, span_length(span));
        }
        return;
    }
    const struct op_tree *tree = context_op_tree(ctx);
    for (size_t i = 0; tree && i < worker->trace.tracks.count; i++)
        op_tree_walk(ctx, tree, i, add_op, sums);
}

static void digest_loads(struct worker_context *ctx, struct table *table)
{
    if (!worker_communicates(ctx->worker) || ctx->worker->world_size == 1)
        return;
    const struct counted_steps *steps = context_counted_steps(ctx);
    const struct step_windows *windows = context_step_windows(ctx);
    if (!steps || !windows)
        return;
    struct op_load_sums sums = {.names.ctx = ctx};
    VEC_EACH (step, &windows->steps)
        if (step->counted)
            intervals_add(ctx->heap, &sums.markers, step->marker.start_ns, step->marker.end_ns);
    sum_ops(ctx, &sums);
    for (uint32_t name = 0; name < sums.names.times_ns.count; name++) {
        if (!sums.names.times_ns.items[name])
            continue;
        struct op_loads_row *row = table_add(table);
        row->cycle = context_cycle(ctx);
        row->name = context_text(ctx, table, name);
        row->step_ns = row->most_ns = sums.names.times_ns.items[name] / steps->count;
        row->most_worker = table_intern_text(table, ctx->identity.worker);
    }
}

static const struct column load_columns[] = {OP_LOADS_COLUMNS(COLUMN)};

static const struct analysis op_loads_analysis = {
    .table = {"op_loads", "", TABLE_COLUMNS(load_columns)},
    .digest = digest_loads,
    .internal = true,
};

// ---- Who holds back the rest

enum { CULPRITS_LEAST_PCT = 10 };

// The workers of a cohort that hold back the rest.
struct culprits {
    bool *among; // by place in the cohort
    size_t count;
    const struct cohort_member *worst;
    int64_t at_stake_ns; // the waits that they caused, but no more than the others' mean exposed communication
    struct bytes host;   // if they are all on one, and the run has others
    bool whole_host;     // they are all of its ranks, and several
};

enum { TIMES_THE_NEXT = 2, FEW_HOLD_PCT = 80, FEW_IS_ONE_IN = 4 };

struct culprit_search {
    struct heap *heap;
    struct cohort_member *const *members;
    size_t count;
    size_t *by_blame; // indexes in `members`, the most blamed first
    struct culprits *found;
};

static int64_t blame_at(const struct culprit_search *search, size_t order)
{
    return search->members[search->by_blame[order]]->caused_ns;
}

struct rank_sums {
    int64_t count, caused_ns, collective_ns, least_collective_ns, exposed_ns;
};

// A rank is blamed for the mean wait of all the others. Where several are late together, the other late ones hardly
// wait, so that mean understates the wait of the rest. It is raised as far as the difference between the two sides'
// time in collectives supports.
static int64_t caused_as_one(struct rank_sums culprits, struct rank_sums others)
{
    int64_t apart_ns = others.collective_ns / others.count - culprits.least_collective_ns;
    int64_t most_ns = multiply_saturating(culprits.caused_ns / others.count, culprits.count + others.count - 1);
    return max_i64(culprits.caused_ns, min_i64(apart_ns, most_ns));
}

// Takes the ranks marked in `among` for the culprits, and returns whether they cost enough. A wait that computation
// hides costs nothing.
static bool weigh(const struct culprit_search *search)
{
    struct culprits *found = search->found;
    struct rank_sums culprits = {0}, others = {0};
    *found = (struct culprits){.among = found->among};
    for (size_t i = 0; i < search->count; i++) {
        const struct cohort_member *member = search->members[i];
        struct rank_sums *side = found->among[i] ? &culprits : &others;
        if (!side->count++ || member->row->collective_ns < side->least_collective_ns)
            side->least_collective_ns = member->row->collective_ns;
        accumulate(&side->caused_ns, member->caused_ns);
        accumulate(&side->collective_ns, member->row->collective_ns);
        accumulate(&side->exposed_ns, member->row->communication_ns);
        if (found->among[i] && (!found->worst || member->caused_ns > found->worst->caused_ns))
            found->worst = member;
    }
    if (!found->worst || !culprits.count || !others.count || !found->worst->row->steps)
        return false;
    found->count = (size_t)culprits.count;
    found->at_stake_ns = min_i64(caused_as_one(culprits, others), others.exposed_ns / others.count);
    return found->at_stake_ns > percent_of(found->worst->row->total_ns, CULPRITS_LEAST_PCT);
}

static bool weigh_first(const struct culprit_search *search, size_t count)
{
    for (size_t i = 0; i < search->count; i++)
        search->found->among[search->by_blame[i]] = i < count;
    return weigh(search);
}

static bool try_one_rank(const struct culprit_search *search)
{
    return blame_at(search, 0) / TIMES_THE_NEXT >= blame_at(search, 1) && weigh_first(search, 1);
}

static bool try_few_ranks(const struct culprit_search *search)
{
    int64_t all_ns = 0, held_ns = 0;
    for (size_t i = 0; i < search->count; i++)
        accumulate(&all_ns, blame_at(search, i));
    size_t count = 0;
    while (held_ns < percent_of(all_ns, FEW_HOLD_PCT))
        accumulate(&held_ns, blame_at(search, count++));
    return count <= search->count / FEW_IS_ONE_IN && weigh_first(search, count);
}

struct host_blame {
    int64_t name, caused_ns, ranks;
};

// Hosts are compared by their mean, as not all ranks of each need have been read.
static bool try_one_host(const struct culprit_search *search)
{
    CLEANUP(map_deinit) struct map numbers = {.heap = search->heap};
    VEC(struct host_blame) hosts = {0};
    for (size_t i = 0; i < search->count; i++) {
        int64_t name = search->members[i]->row->host;
        struct host_blame *host = map_item(&numbers, (uint64_t)name, &hosts, (struct host_blame){.name = name});
        if (!host || name == UNKNOWN)
            return false;
        accumulate(&host->caused_ns, search->members[i]->caused_ns);
        host->ranks++;
    }
    if (hosts.count < 2)
        return false;
    const struct host_blame *worst = hosts.items;
    VEC_EACH (host, &hosts)
        worst = host->caused_ns > worst->caused_ns ? host : worst;
    VEC_EACH (host, &hosts)
        if (host != worst && worst->caused_ns / worst->ranks / TIMES_THE_NEXT < host->caused_ns / host->ranks)
            return false;
    for (size_t i = 0; i < search->count; i++)
        search->found->among[i] = search->members[i]->row->host == worst->name;
    return weigh(search);
}

static int64_t collective_step_ns(const struct cohort_member *member)
{
    return member->row->collective_ns / max_i64(member->row->steps, 1);
}

// Whether two ranks have the same part in the job, unlike the stages of a pipeline.
static bool are_alike(const struct members_row *a, const struct members_row *b)
{
    double a_calls = (double)a->calls * (double)b->steps, b_calls = (double)b->calls * (double)a->steps;
    return a->steps && b->steps && fabs(a_calls - b_calls) <= 0.1 * b_calls;
}

// Marks the ranks that wait about as little as the one that waits least, among those that are like `model`. Returns how
// much less that one waits in a step than most do.
static int64_t mark_unhindered(const struct culprit_search *search, const struct cohort_member *model, bool *among,
                               size_t *count)
{
    int64_t *negated_ns = HEAP_ARRAY(search->heap, int64_t, search->count), least_ns = INT64_MAX;
    size_t alike = 0;
    for (size_t i = 0; negated_ns && i < search->count; i++) {
        if (!are_alike(search->members[i]->row, model->row))
            continue;
        negated_ns[alike++] = -collective_step_ns(search->members[i]);
        least_ns = min_i64(least_ns, collective_step_ns(search->members[i]));
    }
    *count = 0;
    if (!alike)
        return 0;
    int64_t lead_ns = -median_of(search->heap, negated_ns, alike) - least_ns; // from the upper middle one
    for (size_t i = 0; i < search->count; i++) {
        among[i] = are_alike(search->members[i]->row, model->row) &&
                   collective_step_ns(search->members[i]) - least_ns < lead_ns / 2;
        *count += among[i];
    }
    return lead_ns;
}

// Coming last misleads in two ways. Of several slow ranks the slowest gets all the blame, though mending it alone gains
// nothing. And ranks that wait for a slow one in one process group then come last in another. In both cases the slow
// ranks are those that hardly wait, so where those stand out, they are the answer.
static bool try_unhindered(const struct culprit_search *search, bool have_culprits)
{
    struct culprits other = {.among = HEAP_ARRAY(search->heap, bool, search->count)};
    const struct cohort_member *model = have_culprits ? search->found->worst : search->members[search->by_blame[0]];
    if (!other.among)
        return false;
    size_t count;
    int64_t lead_ns = multiply_saturating(mark_unhindered(search, model, other.among, &count), model->row->steps);
    bool stand_out = have_culprits ? lead_ns >= search->found->at_stake_ns / 2
                                   : lead_ns > percent_of(model->row->total_ns, CULPRITS_LEAST_PCT) &&
                                         count <= search->count / FEW_IS_ONE_IN;
    struct culprit_search trial = *search;
    trial.found = &other;
    if (!stand_out || !weigh(&trial))
        return false;
    *search->found = other;
    return true;
}

static void name_host(const struct culprit_search *search)
{
    struct culprits *found = search->found;
    int64_t host = found->worst->row->host;
    size_t on_host = 0;
    for (size_t i = 0; i < search->count; i++) {
        if (found->among[i] && search->members[i]->row->host != host)
            return;
        on_host += search->members[i]->row->host == host;
    }
    if (host == UNKNOWN || on_host == search->count)
        return;
    found->host = found->worst->host;
    found->whole_host = on_host == found->count && on_host > 1;
}

static bool blamed_more(const void *a, const void *b, const void *context)
{
    struct cohort_member *const *members = context;
    return members[*(const size_t *)a]->caused_ns > members[*(const size_t *)b]->caused_ns;
}

// Returns whether there are any.
static bool culprits_find(struct heap *heap, const struct cohort *cohort, struct culprits *culprits)
{
    size_t count = cohort->members.count;
    if (count < 2 || !cohort->match_count)
        return false;
    *culprits = (struct culprits){.among = HEAP_ARRAY(heap, bool, count)};
    struct culprit_search search = {heap, cohort->members.items, count, HEAP_ARRAY(heap, size_t, count), culprits};
    if (!culprits->among || !search.by_blame)
        return false;
    for (size_t i = 0; i < count; i++)
        search.by_blame[i] = i;
    sort_stable(heap, search.by_blame, count, sizeof *search.by_blame, blamed_more, search.members);
    bool found = try_one_rank(&search) || try_one_host(&search) || try_few_ranks(&search);
    found |= try_unhindered(&search, found);
    if (found)
        name_host(&search);
    return found;
}

// ---- The finding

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

struct slow_worker_diagnosis {
    struct heap *heap;
    const struct matching *matching;
    const struct cohort *cohort;
    struct culprits culprits;
    struct counted_steps steps;          // of the worst
    int64_t others_step_ns[SHARE_COUNT]; // the mean step of those that wait
};

static void average_others(struct slow_worker_diagnosis *d)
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

static void excess_of(const struct slow_worker_diagnosis *d, const struct members_row *row, int64_t *excess_ns)
{
    for (int share = 0; share < SHARE_COUNT; share++)
        excess_ns[share] =
            max_i64(member_share(row, share) - multiply_saturating(d->others_step_ns[share], row->steps), 0);
    excess_ns[SHARE_COMMUNICATION] = 0;
}

// The culprits' excess is this finding's, and so is all the communication that waiting has swollen.
static void claim_time(const struct slow_worker_diagnosis *d, struct table *table)
{
    for (size_t i = 0; i < d->cohort->members.count; i++) {
        const struct cohort_member *member = d->cohort->members.items[i];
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
static bool *mark_culprits(const struct slow_worker_diagnosis *d, int64_t *cycle_members)
{
    const struct matching *matching = d->matching;
    bool *marks = HEAP_ARRAY(d->heap, bool, matching->members->row_count);
    CLEANUP(map_deinit) struct map ranks = {.heap = d->heap};
    for (size_t i = 0; marks && i < d->cohort->members.count; i++) {
        const struct cohort_member *member = d->cohort->members.items[i];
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
static struct slow_op find_slow_op(const struct slow_worker_diagnosis *d, const struct table *loads)
{
    struct slow_op worst = {BYTES("")};
    int64_t count = 0;
    bool *is_culprit = mark_culprits(d, &count);
    TABLE_EACH (const struct op_loads_row, load, loads) {
        const struct cohort_member *most = matching_member(d->matching, table_text(loads, load->most_worker));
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

static void add_who(const struct slow_worker_diagnosis *d, struct finding *finding, struct buffer *message)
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

static void add_why(const struct slow_worker_diagnosis *d, struct slow_op op, struct finding *finding,
                    struct buffer *message)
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
        op.name = d->steps.marked ? framework_step_name(d->culprits.worst->row->framework) : BYTES("");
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

static void diagnose(struct slow_worker_diagnosis *d, const struct table *loads, struct table *table)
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
        struct slow_worker_diagnosis diagnosis = {run->heap, &matching, cohort};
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
