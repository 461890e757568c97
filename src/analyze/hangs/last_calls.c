// Works out who waits for whom. A rank waits at its earliest unfinished call: for the other end of a message, or for
// the members of the group that are neither at that collective nor past it. After a timeout that was caught, nothing is
// unfinished, and a rank waited for the members that issued fewer of the group's collectives.
#include "analyze/hangs/last_calls.h"

#include "analyze/findings/wording.h"
#include "base/sort.h"
#include "frameworks/pytorch/distributed.h"
#include "frameworks/pytorch/flight_recorder.h"

enum { MOST_MISSING = 64 };

// The ranks that a call waits for.
struct missing_ranks {
    uint32_t first;
    int64_t count;
    const char *names;
};

// Ranks are known by their index plus 1, and 0 is none.
struct job_rank {
    int64_t rank;
    const struct call_progress_row *head, *call; // null without a dump. It waits at `call`, if it waits
    uint32_t waits_for, awaited_by;
    int64_t waits_for_count;
    const char *missing, *verdict;
};

struct group_member {
    uint32_t rank;
    const struct call_progress_row *row; // may be null
    // For one search: how far it has come, and the number of the collective at which it stands, or UNKNOWN.
    int64_t level, number;
    const struct call_progress_row *call;
};

struct job_group {
    VEC(struct group_member) members; // as the group lists them
};

struct job {
    struct heap *heap;
    const struct table *progress;
    VEC(struct job_rank) ranks;
    VEC(struct job_group) groups;
    struct map by_rank, by_worker, by_group, by_member;
    size_t dump_count; // those ranks come first
    bool has_unfinished;
};

static struct job_rank *rank_at(const struct job *job, uint32_t rank) { return &job->ranks.items[rank - 1]; }
static bool is_stuck(const struct job_rank *rank) { return rank->head && rank->head->finished == false; }

// ---- Ranks and groups

// 0 when the heap fails.
static uint32_t rank_numbered(struct job *job, int64_t number)
{
    struct job_rank *rank = map_item(&job->by_rank, (uint64_t)number, &job->ranks, (struct job_rank){number});
    return rank ? (uint32_t)(rank - job->ranks.items) + 1 : 0;
}

// Groups of one name may have different members. All that stand for the whole job, and list none, are one.
static uint64_t group_key(const struct call_progress_row *row)
{
    if (row->members == UNKNOWN && row->is_whole_group)
        return UINT64_MAX;
    return map_pair((uint32_t)row->process_group, (uint32_t)row->members);
}

// Null if it is none, and `add` is false.
static struct group_member *member_of(struct job *job, struct job_group *group, uint32_t rank, bool add)
{
    uint64_t key = map_pair((uint32_t)(group - job->groups.items), rank);
    if (!rank || (!add && !map_get(&job->by_member, key)))
        return NULL;
    return map_item(&job->by_member, key, &group->members, (struct group_member){rank});
}

// A group that lists no members has the ranks whose dumps mention it.
static void add_to_group(struct job *job, const struct call_progress_row *row, uint32_t rank)
{
    struct job_group *group = map_item(&job->by_group, group_key(row), &job->groups, (struct job_group){0});
    if (!group)
        return;
    if (!group->members.count) {
        struct bytes list = table_text(job->progress, row->members);
        for (int64_t number; distributed_next_rank(&list, &number);)
            member_of(job, group, rank_numbered(job, number), true);
        for (uint32_t each = 1; group_key(row) == UINT64_MAX && each <= job->dump_count; each++)
            member_of(job, group, each, true);
    }
    struct group_member *member = member_of(job, group, rank, row->members == UNKNOWN);
    if (member)
        member->row = row;
}

// Of several dumps of one rank, the first counts.
static void gather(struct job *job)
{
    TABLE_EACH (const struct call_progress_row, row, job->progress) {
        uint32_t number = row->is_head && row->rank != UNKNOWN ? rank_numbered(job, row->rank) : 0;
        if (!number || rank_at(job, number)->head)
            continue;
        rank_at(job, number)->head = rank_at(job, number)->call = row;
        *map_at(&job->by_worker, (uint64_t)row->worker) = number;
        job->has_unfinished |= row->finished == false;
    }
    job->dump_count = job->ranks.count;
    TABLE_EACH (const struct call_progress_row, row, job->progress) {
        uint32_t rank = (uint32_t)map_get(&job->by_worker, (uint64_t)row->worker);
        if (rank && !row->is_head)
            add_to_group(job, row, rank);
    }
}

// ---- Waits

static struct bytes rank_name(const struct job *job, uint32_t number)
{
    const struct job_rank *rank = rank_at(job, number);
    return rank->head ? table_text(job->progress, rank->head->worker)
                      : bytes_of(heap_format(job->heap, "rank%lld", (long long)rank->rank));
}

// `ranks` has the first `listed` of the `count`, which are one or more and MOST_MISSING at most.
static struct missing_ranks missing_of(const struct job *job, const uint32_t *ranks, size_t listed, size_t count)
{
    struct bytes names[MOST_MISSING];
    for (size_t i = 0; i < listed; i++)
        names[i] = rank_name(job, ranks[i]);
    return (struct missing_ranks){ranks[0], (int64_t)count, say_workers(job->heap, names, &listed)};
}

static void set_wait(struct job *job, uint32_t waiter, const struct call_progress_row *call,
                     struct missing_ranks missing)
{
    struct job_rank *rank = rank_at(job, waiter);
    if (rank->waits_for && rank->call->order > call->order)
        return;
    rank->call = call;
    rank->waits_for = missing.first;
    rank->waits_for_count = missing.count;
    rank->missing = missing.names;
}

static void set_awaited(struct job *job, uint32_t target, uint32_t waiter)
{
    struct job_rank *rank = rank_at(job, target);
    rank->awaited_by = rank->awaited_by ? rank->awaited_by : waiter;
}

static void find_message_waits(struct job *job)
{
    for (uint32_t waiter = 1; waiter <= job->dump_count; waiter++) {
        const struct call_progress_row *call = rank_at(job, waiter)->head;
        uint64_t number = map_get(&job->by_group, group_key(call));
        if (call->finished != false || call->peer < 0 || !number)
            continue;
        const struct job_group *group = &job->groups.items[number - 1];
        uint32_t target = 0;
        if (call->members != UNKNOWN && (uint64_t)call->peer < group->members.count)
            target = group->members.items[call->peer].rank;
        else if (call->members == UNKNOWN && call->is_whole_group)
            target = rank_numbered(job, call->peer);
        if (target && target != waiter) {
            set_wait(job, waiter, call, missing_of(job, &target, 1, 1));
            set_awaited(job, target, waiter);
        }
    }
}

static bool level_before(const void *left, const void *right, const void *context)
{
    const struct group_member *a = left, *b = right;
    return a->level != b->level ? a->level < b->level
                                : rank_at(context, a->rank)->rank < rank_at(context, b->rank)->rank;
}

static bool number_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct group_member *)a)->number < ((const struct group_member *)b)->number;
}

static bool calls_agree(const struct call_progress_row *a, const struct call_progress_row *b)
{
    return a->call == b->call && (!a->needs_equal_inputs || a->inputs == b->inputs);
}

// For members that all stand at one number. Those whose call is not the majority's are at fault; without one, all are.
static void find_mismatch(struct job *job, const struct group_member *members, size_t count)
{
    const struct group_member *usual = members;
    uint32_t odd_ranks[MOST_MISSING];
    size_t lead = 0, odd_count = 0;
    for (size_t i = 0; i < count; i++) { // Boyer and Moore's vote
        usual = lead ? usual : &members[i];
        lead = calls_agree(usual->call, members[i].call) ? lead + 1 : lead - 1;
    }
    for (size_t i = 0; i < count; i++)
        if (!calls_agree(usual->call, members[i].call) && odd_count++ < MOST_MISSING)
            odd_ranks[odd_count - 1] = members[i].rank;
    if (!odd_count)
        return;
    struct missing_ranks odd = missing_of(job, odd_ranks, min_size(odd_count, MOST_MISSING), odd_count);
    for (size_t i = 0; i < count; i++) {
        bool is_usual = calls_agree(usual->call, members[i].call);
        if (is_usual && 2 * odd_count < count) {
            set_wait(job, members[i].rank, members[i].call, odd);
        } else {
            rank_at(job, members[i].rank)->verdict = VERDICT_MISMATCHED;
            rank_at(job, members[i].rank)->awaited_by = is_usual ? odd.first : usual->rank;
        }
    }
}

// A member that stands at a number waits for those whose level is lower, unless they stand there too. Two sorted copies
// are passed side by side, so no pair of members is ever looked at.
static void find_group_waits(struct job *job, const struct job_group *group)
{
    size_t count = group->members.count;
    struct group_member *by_level = HEAP_ARRAY(job->heap, struct group_member, 2 * count);
    if (!by_level || !count)
        return;
    struct group_member *by_number = by_level + count;
    memcpy(by_level, group->members.items, count * sizeof *by_level);
    sort_stable(job->heap, by_level, count, sizeof *by_level, level_before, job);
    memcpy(by_number, by_level, count * sizeof *by_level);
    sort_stable(job->heap, by_number, count, sizeof *by_level, number_before, NULL);
    size_t behind_count = 0, previous_count = 0, previous_start = 0;
    for (size_t start = 0, end = 0; start < count; start = end) {
        int64_t number = by_number[start].number;
        size_t exempt_count = 0, listed = 0;
        for (; end < count && by_number[end].number == number; end++)
            exempt_count += by_number[end].level < number;
        if (number == UNKNOWN)
            continue;
        for (size_t i = previous_start; i < previous_start + previous_count; i++)
            if (by_number[i].level < number)
                set_awaited(job, by_number[i].rank, by_number[start].rank);
        for (; behind_count < count && by_level[behind_count].level < number; behind_count++)
            if (by_level[behind_count].number != number)
                set_awaited(job, by_level[behind_count].rank, by_number[start].rank);
        uint32_t behind[MOST_MISSING];
        for (size_t i = 0; i < behind_count && listed < MOST_MISSING; i++)
            if (by_level[i].number != number)
                behind[listed++] = by_level[i].rank;
        if (listed) {
            struct missing_ranks missing = missing_of(job, behind, listed, behind_count - exempt_count);
            for (size_t i = start; i < end; i++)
                set_wait(job, by_number[i].rank, by_number[i].call, missing);
        } else if (exempt_count) {
            find_mismatch(job, by_number + start, end - start);
        }
        previous_start = start;
        previous_count = end - start;
    }
    heap_free(job->heap, by_level);
}

static void find_unfinished_waits(struct job *job, struct job_group *group)
{
    VEC_EACH (member, &group->members) {
        const struct job_rank *rank = rank_at(job, member->rank);
        bool is_here = member->row && is_stuck(rank) && group_key(rank->head) == group_key(member->row);
        member->level = member->row ? member->row->passed : UNKNOWN;
        member->number = is_here ? rank->head->number : UNKNOWN;
        member->call = rank->head;
    }
    find_group_waits(job, group);
}

// While other ranks have unfinished calls, only the last call of a rank can have timed out, and it has if it cannot
// have ended without a member that never issued it.
static void find_timed_out_waits(struct job *job, struct job_group *group)
{
    VEC_EACH (member, &group->members) {
        const struct job_rank *rank = rank_at(job, member->rank);
        const struct call_progress_row *last = member->row && member->row->number != UNKNOWN ? member->row : NULL;
        bool may_wait =
            last && (!job->has_unfinished || (!is_stuck(rank) && last->needs_all && last->order == rank->head->order));
        member->level = last ? last->number : rank->head && rank->head->is_whole_log ? 0 : INT64_MAX;
        member->number = may_wait ? last->number : UNKNOWN;
        member->call = last;
    }
    find_group_waits(job, group);
}

// Without a culprit, all who are waited for wait too, so following the waits leads into a cycle.
static void judge(struct job *job)
{
    bool has_culprit = false;
    uint32_t at = 0;
    VEC_EACH (rank, &job->ranks) {
        if (!rank->verdict)
            rank->verdict = rank->waits_for ? VERDICT_WAITING : rank->awaited_by ? VERDICT_CULPRIT : NULL;
        has_culprit |= rank->awaited_by && !rank->waits_for;
        at = at ? at : rank->waits_for;
    }
    for (size_t i = 0; at && !has_culprit && i < job->ranks.count; i++)
        at = rank_at(job, at)->waits_for;
    for (size_t i = 0; at && !has_culprit && i < job->ranks.count; i++, at = rank_at(job, at)->waits_for)
        rank_at(job, at)->verdict = VERDICT_DEADLOCKED;
}

// ---- Rows

static int64_t name_cell(const struct job *job, struct table *table, uint32_t number)
{
    return number ? table_intern(table, rank_name(job, number)) : UNKNOWN;
}

static void add_row(const struct job *job, struct table *table, uint32_t number)
{
    const struct job_rank *rank = rank_at(job, number);
    const struct call_progress_row *call = rank->call;
    if (!call && !rank->verdict)
        return;
    struct last_calls_row *row = table_add(table);
    row->worker = name_cell(job, table, number);
    row->verdict = table_intern_text(table, rank->verdict);
    row->waits_for = name_cell(job, table, rank->waits_for);
    row->waits_for_ranks = rank->waits_for_count;
    row->missing = table_intern_text(table, rank->missing);
    row->awaited_by = name_cell(job, table, rank->awaited_by);
    row->has_dump = call != NULL;
    if (!call)
        return;
    row->call = table_intern(table, table_text(job->progress, call->call));
    row->process_group = table_intern(table, table_text(job->progress, call->process_group));
    row->description = table_intern(table, table_text(job->progress, call->description));
    row->number = call->number;
    row->finished = call->finished;
    row->inputs = table_intern(table, table_text(job->progress, call->inputs));
    row->location = table_intern(table, table_text(job->progress, call->location));
    row->time_ns = call->time_ns;
}

static bool rank_before(const void *a, const void *b, const void *context)
{
    return rank_at(context, *(const uint32_t *)a)->rank < rank_at(context, *(const uint32_t *)b)->rank;
}

static void conclude(const struct run_context *run, struct table *table)
{
    struct heap *heap = run->heap;
    struct job job = {heap,
                      run->input(run, &call_progress_analysis, false),
                      .by_rank.heap = heap,
                      .by_worker.heap = heap,
                      .by_group.heap = heap,
                      .by_member.heap = heap};
    gather(&job);
    if (!job.ranks.items || heap_failed(heap))
        return;
    find_message_waits(&job);
    VEC_EACH (group, &job.groups)
        find_unfinished_waits(&job, group);
    VEC_EACH (group, &job.groups)
        find_timed_out_waits(&job, group);
    judge(&job);
    VEC(uint32_t) order = {0};
    for (uint32_t rank = 1; rank <= job.ranks.count; rank++)
        vec_push(heap, &order, rank);
    vec_sort(heap, &order, rank_before, &job);
    VEC_EACH (rank, &order)
        add_row(&job, table, *rank);
}

static const struct column columns[] = {LAST_CALLS_COLUMNS(COLUMN)};

const struct analysis last_calls_analysis = {
    .table = {"last_calls", "Where each rank stopped, and whom it waits for.",
              "The call shown is the rank's earliest unfinished one. If it has none, it is the call that timed out, or "
              "else its last call.",
              TABLE_COLUMNS(columns), .when_empty = NEEDS_CALL_LOGS},
    .conclude = conclude,
    .inputs = (const struct analysis *const[]){&call_progress_analysis, NULL},
};
