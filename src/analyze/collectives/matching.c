#include "analyze/collectives/matching.h"

#include "base/units.h"

const struct cohort *matching_cohort(const struct matching *matching, const struct calls_row *match)
{
    const struct member *last = matching_member(matching, table_text(matching->matches, match->last_worker));
    return last ? &matching->cohorts.items[last->cohort] : NULL;
}

struct member *matching_member(const struct matching *matching, struct bytes name)
{
    return matching->by_name[strpool_find(&matching->members->strings, name)];
}

enum verdict matching_verdict(const struct matching *matching, const struct calls_row *match)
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
    struct member *member = matching->all;
    TABLE_EACH (const struct members_row, row, matching->members) {
        uint32_t first_step = map_get(&split, (uint64_t)row->cycle) ? (uint32_t)row->first_step : 0;
        struct cohort *cohort = map_item(&numbers, map_pair((uint32_t)row->cycle, first_step), &matching->cohorts,
                                         (struct cohort){.cycle = row->cycle, .world_size = UNKNOWN});
        if (!cohort || !vec_push(heap, &cohort->members, member))
            return;
        size_t index = (size_t)(cohort - matching->cohorts.items);
        *member = (struct member){row, table_text(matching->members, row->worker),
                                  table_text(matching->members, row->host), index};
        matching->by_name[row->worker] = member++;
        cohort->world_size = max_i64(cohort->world_size, row->world_size);
        cohort->rank_count += !rank_repeats(&in_cohorts, (int64_t)index, row->rank);
    }
}

// The calls that could not be matched for one reason.
struct misses {
    int64_t count;
    struct bytes first_name;
};

static void assign_blame(struct matching *matching, struct misses *misses)
{
    TABLE_EACH (const struct calls_row, match, matching->matches) {
        enum verdict verdict = matching_verdict(matching, match);
        if (!match->counted || match->alone != UNKNOWN)
            continue;
        if (!misses[verdict].count++)
            misses[verdict].first_name = table_text(matching->matches, match->name);
        struct member *last = matching_member(matching, table_text(matching->matches, match->last_worker));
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

static const char *partial_note(const struct matching *matching, struct heap *heap, const struct misses *misses)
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
    *matching = (struct matching){.matches = run->input(run, &calls_analysis, true),
                                  .members = members,
                                  .all = HEAP_ARRAY(run->heap, struct member, members->row_count),
                                  .by_name = HEAP_ARRAY(run->heap, struct member *, strpool_size(&members->strings))};
    if (!heap_failed(run->heap))
        gather_cohorts(matching, run->heap);
    if (heap_failed(run->heap))
        return false;
    struct misses misses[VERDICT_COUNT] = {0};
    assign_blame(matching, misses);
    matching->note = partial_note(matching, run->heap, misses);
    return !heap_failed(run->heap);
}
