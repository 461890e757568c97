// Merging the table of calls has already matched them. This sums up each worker, sorts the workers into cohorts, judges
// each match, and blames the waits on the rank that came last.
#include "analyze/collectives/matching.h"

#include "analyze/collectives/calls.h"
#include "analyze/steps/step_rule.h"
#include "analyze/steps/step_shares.h"
#include "base/numbers.h"

// ---- Workers

static void add_call(struct members_row *row, struct name_times *names, uint32_t name, int64_t ns)
{
    row->calls += ns > 0;
    accumulate(&row->collective_ns, ns);
    name_times_add(names, name, ns);
}

static void sum_calls(struct worker_context *ctx, const struct counted_steps *steps, struct table *table,
                      struct members_row *row)
{
    const struct exchanges *exchanges = context_exchanges(ctx);
    struct name_times names = {.ctx = ctx};
    if (!exchanges)
        return;
    VEC_EACH (exchange, &exchanges->of_ops) {
        int64_t ns = 0;
        VEC_EACH (interval, &exchange->active)
            ns += interval_sums_within(&steps->windows, *interval);
        add_call(row, &names, worker_span(ctx->worker, exchange->op)->name, ns);
    }
    VEC_EACH (ref, &exchanges->orphans) {
        const struct span *kernel = worker_span(ctx->worker, *ref);
        add_call(row, &names, kernel->name, counted_time(steps, kernel));
    }
    row->longest_name = table_intern(table, name_times_largest(&names));
}

static void digest_member(struct worker_context *ctx, struct table *table)
{
    static const struct counted_steps none = {0};
    const struct worker *worker = ctx->worker;
    if (!worker_communicates(worker))
        return;
    const struct counted_steps *steps = context_counted_steps(ctx);
    steps = steps ? steps : &none;
    struct members_row *row = table_add(table);
    row->cycle = context_cycle(ctx);
    row->rank = worker->rank;
    row->world_size = worker->world_size;
    row->host = table_intern_text(table, ctx->identity.host);
    row->has_kernels = (worker->trace.roles & ROLES(ROLE_KERNEL)) != 0;
    row->framework = worker->trace.framework;
    row->marked = steps->marked;
    const struct step_windows *windows = context_step_windows(ctx);
    if (windows && windows->steps.count)
        row->first_step = table_label(table, windows->steps.items->label);
    row->steps = steps->count;
    row->total_ns = steps->total_ns;
    SHARES_FILL_ROW(row, steps->shares_ns);
    row->calls = row->collective_ns = 0;
    sum_calls(ctx, steps, table, row);
}

static const struct column member_columns[] = {MEMBERS_COLUMNS(COLUMN)};

const struct analysis members_analysis = {
    .table = {"members", "", TABLE_COLUMNS(member_columns)},
    .digest = digest_member,
    .internal = true,
};

// ---- Matches

const struct cohort *matching_cohort(const struct matching *matching, const struct calls_row *match)
{
    const struct cohort_member *last = matching_member(matching, table_text(matching->matches, match->last_worker));
    return last ? &matching->cohorts.items[last->cohort] : NULL;
}

struct cohort_member *matching_member(const struct matching *matching, struct bytes name)
{
    return matching->by_name[strpool_find(&matching->members->strings, name)];
}

enum match_verdict matching_verdict(const struct matching *matching, const struct calls_row *match)
{
    const struct cohort *cohort = matching_cohort(matching, match);
    if (match->shortest_series != match->longest_series)
        return MATCH_UNEQUAL;
    if (match->workers < 2 || !cohort)
        return MATCH_ALONE;
    if (match->workers > cohort->rank_count)
        return MATCH_REPEATED;
    return match->on_device && match->on_device < match->workers ? MATCH_NO_KERNEL : MATCH_GOOD;
}

// Returns whether the rank was already there. One that is not known never is.
static bool rank_repeats(struct map *seen, int64_t recording, int64_t rank)
{
    return rank >= 0 && (*map_at(seen, map_pair((uint32_t)recording, (uint32_t)rank)))++;
}

static void gather_cohorts(struct matching *matching, struct heap *heap)
{
    CLEANUP(map_deinit) struct map in_cycles = {.heap = heap}, in_cohorts = {.heap = heap};
    CLEANUP(map_deinit) struct map split = {.heap = heap}, numbers = {.heap = heap};
    TABLE_EACH (const struct members_row, row, matching->members)
        *map_at(&split, (uint64_t)row->cycle) |= rank_repeats(&in_cycles, row->cycle, row->rank);
    struct cohort_member *member = matching->all;
    TABLE_EACH (const struct members_row, row, matching->members) {
        uint32_t first_step = map_get(&split, (uint64_t)row->cycle) ? (uint32_t)row->first_step : 0;
        struct cohort *cohort = map_item(&numbers, map_pair((uint32_t)row->cycle, first_step), &matching->cohorts,
                                         (struct cohort){.cycle = row->cycle, .world_size = UNKNOWN});
        if (!cohort || !vec_push(heap, &cohort->members, member))
            return;
        size_t index = (size_t)(cohort - matching->cohorts.items);
        *member = (struct cohort_member){row, table_text(matching->members, row->worker),
                                         table_text(matching->members, row->host), index};
        matching->by_name[row->worker] = member++;
        cohort->world_size = max_i64(cohort->world_size, row->world_size);
        cohort->rank_count += !rank_repeats(&in_cohorts, (int64_t)index, row->rank);
    }
}

// The calls that could not be matched for one reason.
struct unmatched_calls {
    int64_t count;
    struct bytes first_name;
};

static void assign_blame(struct matching *matching, struct unmatched_calls *misses)
{
    TABLE_EACH (const struct calls_row, match, matching->matches) {
        enum match_verdict verdict = matching_verdict(matching, match);
        if (!match->counted || match->alone != UNKNOWN)
            continue;
        if (!misses[verdict].count++)
            misses[verdict].first_name = table_text(matching->matches, match->name);
        struct cohort_member *last = matching_member(matching, table_text(matching->matches, match->last_worker));
        if (verdict != MATCH_GOOD || !last)
            continue;
        struct cohort *cohort = &matching->cohorts.items[last->cohort];
        cohort->match_count++;
        accumulate(&cohort->total_ns, match->total_ns);
        accumulate(&cohort->wait_ns, match_wait_ns(match));
        last->last_count++;
        accumulate(&last->caused_ns, match_wait_ns(match) / (match->workers - 1));
    }
}

static const char *partial_note(const struct matching *matching, struct heap *heap,
                                const struct unmatched_calls *misses)
{
    static const char *const reasons[VERDICT_COUNT] = {
        [MATCH_ALONE] = "only one worker has them in that step and cycle",
        [MATCH_UNEQUAL] = "the ranks made different numbers of them",
        [MATCH_NO_KERNEL] = "some rank's trace lacks their kernels",
        [MATCH_REPEATED] = "two traces of one rank have them",
    };
    struct buffer note = {.heap = heap};
    VEC_EACH (cohort, &matching->cohorts)
        if (!note.count && cohort->world_size > cohort->rank_count)
            buffer_format(&note,
                          "the run has traces of %lld of the %lld ranks, so a transfer may include waiting for another",
                          (long long)cohort->rank_count, (long long)cohort->world_size);
    for (int verdict = MATCH_GOOD + 1; verdict < VERDICT_COUNT; verdict++) {
        if (!misses[verdict].count || (note.count && matching->members->row_count == 1))
            continue;
        buffer_repeat(&note, "; ", note.count > 0);
        add_counted(&note, misses[verdict].count, "call");
        buffer_format(&note, " (the first is %.*s) could not be matched, as %s", BYTES_ARG(misses[verdict].first_name),
                      reasons[verdict]);
    }
    return note.count ? buffer_text(&note) : NULL;
}

bool matching_init(struct matching *matching, const struct run_context *run)
{
    const struct table *members = run->input(run, &members_analysis, false);
    *matching =
        (struct matching){.matches = run->input(run, &calls_analysis, true),
                          .members = members,
                          .all = HEAP_ARRAY(run->heap, struct cohort_member, members->row_count),
                          .by_name = HEAP_ARRAY(run->heap, struct cohort_member *, strpool_size(&members->strings))};
    if (!heap_failed(run->heap))
        gather_cohorts(matching, run->heap);
    if (heap_failed(run->heap))
        return false;
    struct unmatched_calls misses[VERDICT_COUNT] = {0};
    assign_blame(matching, misses);
    matching->note = partial_note(matching, run->heap, misses);
    return !heap_failed(run->heap);
}
