#include "analyze/collectives/culprits.h"

#include "analyze/steps/counted_steps.h"
#include "base/sort.h"
#include "stats/statistics.h"

enum { TIMES_THE_NEXT = 2, FEW_HOLD_PCT = 80, FEW_IS_ONE_IN = 4 };

struct search {
    struct heap *heap;
    struct member *const *members;
    size_t count;
    size_t *by_blame; // places, the most first
    struct culprits *found;
};

static int64_t blame_at(const struct search *search, size_t order)
{
    return search->members[search->by_blame[order]]->caused_ns;
}

struct side {
    int64_t count, caused_ns, collective_ns, least_collective_ns, exposed_ns;
};

// A rank is blamed for the mean wait of all the others. Where several are late together, those among them hardly wait,
// and the mean of the rest is longer: by as much as the two sides' time in collectives bears out.
static int64_t caused_as_one(struct side culprits, struct side others)
{
    int64_t apart_ns = others.collective_ns / others.count - culprits.least_collective_ns;
    int64_t most_ns = multiply_saturating(culprits.caused_ns / others.count, culprits.count + others.count - 1);
    return max_i64(culprits.caused_ns, min_i64(apart_ns, most_ns));
}

// Sums up those that are marked, and returns whether they cost enough. A wait that computation hides costs nothing.
static bool weigh(const struct search *search)
{
    struct culprits *found = search->found;
    struct side culprits = {0}, others = {0};
    *found = (struct culprits){.among = found->among};
    for (size_t i = 0; i < search->count; i++) {
        const struct member *member = search->members[i];
        struct side *side = found->among[i] ? &culprits : &others;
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

static bool weigh_first(const struct search *search, size_t count)
{
    for (size_t i = 0; i < search->count; i++)
        search->found->among[search->by_blame[i]] = i < count;
    return weigh(search);
}

static bool try_one_rank(const struct search *search)
{
    return blame_at(search, 0) / TIMES_THE_NEXT >= blame_at(search, 1) && weigh_first(search, 1);
}

static bool try_few_ranks(const struct search *search)
{
    int64_t all_ns = 0, held_ns = 0;
    for (size_t i = 0; i < search->count; i++)
        accumulate(&all_ns, blame_at(search, i));
    size_t count = 0;
    while (held_ns < percent_of(all_ns, FEW_HOLD_PCT))
        accumulate(&held_ns, blame_at(search, count++));
    return count <= search->count / FEW_IS_ONE_IN && weigh_first(search, count);
}

struct host {
    int64_t name, caused_ns, ranks;
};

// Hosts are compared by their mean, as not all ranks of each need have been read.
static bool try_one_host(const struct search *search)
{
    CLEANUP(map_deinit) struct map numbers = {.heap = search->heap};
    VEC(struct host) hosts = {0};
    for (size_t i = 0; i < search->count; i++) {
        int64_t name = search->members[i]->row->host;
        struct host *host = map_item(&numbers, (uint64_t)name, &hosts, (struct host){.name = name});
        if (!host || name == UNKNOWN)
            return false;
        accumulate(&host->caused_ns, search->members[i]->caused_ns);
        host->ranks++;
    }
    if (hosts.count < 2)
        return false;
    const struct host *worst = hosts.items;
    VEC_EACH (host, &hosts)
        worst = host->caused_ns > worst->caused_ns ? host : worst;
    VEC_EACH (host, &hosts)
        if (host != worst && worst->caused_ns / worst->ranks / TIMES_THE_NEXT < host->caused_ns / host->ranks)
            return false;
    for (size_t i = 0; i < search->count; i++)
        search->found->among[i] = search->members[i]->row->host == worst->name;
    return weigh(search);
}

static int64_t collective_step_ns(const struct member *member)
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
static int64_t mark_unhindered(const struct search *search, const struct member *model, bool *among, size_t *count)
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
static bool try_unhindered(const struct search *search, bool have_culprits)
{
    struct culprits other = {.among = HEAP_ARRAY(search->heap, bool, search->count)};
    const struct member *model = have_culprits ? search->found->worst : search->members[search->by_blame[0]];
    if (!other.among)
        return false;
    size_t count;
    int64_t lead_ns = multiply_saturating(mark_unhindered(search, model, other.among, &count), model->row->steps);
    bool stand_out = have_culprits ? lead_ns >= search->found->at_stake_ns / 2
                                   : lead_ns > percent_of(model->row->total_ns, CULPRITS_LEAST_PCT) &&
                                         count <= search->count / FEW_IS_ONE_IN;
    struct search trial = *search;
    trial.found = &other;
    if (!stand_out || !weigh(&trial))
        return false;
    *search->found = other;
    return true;
}

static void name_host(const struct search *search)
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
    struct member *const *members = context;
    return members[*(const size_t *)a]->caused_ns > members[*(const size_t *)b]->caused_ns;
}

bool culprits_find(struct heap *heap, const struct cohort *cohort, struct culprits *culprits)
{
    size_t count = cohort->members.count;
    if (count < 2 || !cohort->match_count)
        return false;
    *culprits = (struct culprits){.among = HEAP_ARRAY(heap, bool, count)};
    struct search search = {heap, cohort->members.items, count, HEAP_ARRAY(heap, size_t, count), culprits};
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
