// Sorts a run's workers into jobs, takes each through the stages of matcher.h, and says what could not be matched.
#include "analyze/collectives/matcher.h"
#include "base/numbers.h"

// The rows of the workers that were recorded together.
struct recording {
    VEC(size_t) rows;
    size_t call_count;
};

struct recordings {
    VEC(struct recording) all;
    size_t *first_texts; // by row
};

// They are those of a cycle or, where a cycle has several traces of one rank, those of it that start at the same step.
static void gather_recordings(struct heap *heap, const struct table *lists, const struct table *texts,
                              struct recordings *recordings)
{
    CLEANUP(map_deinit) struct map seen = {.heap = heap}, split = {.heap = heap}, numbers = {.heap = heap};
    TABLE_EACH (const struct call_lists_row, row, lists)
        if (row->rank >= 0 && (*map_at(&seen, map_pair((uint32_t)row->cycle, (uint32_t)row->rank)))++)
            *map_at(&split, (uint64_t)row->cycle) = true;
    recordings->first_texts = HEAP_ARRAY(heap, size_t, lists->row_count);
    for (size_t i = 0, text = 0; recordings->first_texts && i < lists->row_count; i++) {
        const struct call_lists_row *row = table_row(lists, i);
        uint32_t first_step = map_get(&split, (uint64_t)row->cycle) ? (uint32_t)row->first_step : 0;
        struct recording *recording =
            map_item(&numbers, map_pair((uint32_t)row->cycle, first_step), &recordings->all, (struct recording){0});
        if (!recording || !vec_push(heap, &recording->rows, i))
            return;
        recording->call_count += min_size((size_t)max_i64(row->call_count, 0), table_binary_at(lists, row->calls).size);
        recordings->first_texts[i] = text;
        text += min_size((size_t)max_i64(row->text_count, 0), texts->row_count - text);
    }
}

static void index_members(struct matcher *m, const struct table *lists)
{
    CLEANUP(map_deinit) struct map hosts = {.heap = m->scratch};
    struct job *job = m->job;
    for (uint32_t i = 0; i < job->members.count; i++) {
        const struct call_lists_row *row = table_row(lists, job->members.items[i].row);
        job->cycle = row->cycle;
        job->world_size = max_i64(job->world_size, row->world_size);
        if (row->rank >= 0) {
            uint64_t *number = map_at(&m->by_rank, (uint64_t)row->rank);
            m->ranks_repeat |= *number != 0;
            *number = i + 1;
        }
        uint64_t *first = map_at(&hosts, (uint64_t)row->host);
        *first = *first && row->host != UNKNOWN ? *first : i + 1;
        m->members.items[i].clock = (uint32_t)*first - 1;
    }
}

static const char *partial_note(const struct matcher *m)
{
    static const char *const reasons[MISS_COUNT] = {
        [MISS_ALONE] = "only one worker has them in that step and recording",
        [MISS_UNEQUAL] = "the ranks made different numbers of them, or with different sizes",
        [MISS_NO_KERNEL] = "some rank's trace lacks their kernels",
        [MISS_REPEATED] = "two traces of one rank have them",
        [MISS_NO_GROUP] = "their end times do not show which ranks are in their process group",
        [MISS_NO_PEER] = "the trace does not name their other end: record with record_shapes=True",
        [MISS_CONTRADICTED] = "they end before their counterparts begin",
    };
    const struct job *job = m->job;
    struct buffer note = {.heap = m->heap};
    int64_t read = (int64_t)(m->ranks_repeat ? m->by_rank.count + (m->by_rank.value_of_zero != 0) : job->members.count);
    bool incomplete = job->world_size > read;
    if (incomplete)
        buffer_format(&note,
                      "the run has traces of %lld of the %lld ranks, so a transfer may include waiting for a rank that "
                      "was not read",
                      (long long)read, (long long)job->world_size);
    if (m->groups_guessed) {
        buffer_repeat(&note, "; ", note.count > 0);
        buffer_add_text(
            &note,
            "the traces do not state the process groups, so calls that end together are treated as one collective");
    }
    for (int why = 0; why < MISS_COUNT; why++) {
        if (!m->misses[why].count || (incomplete && job->members.count == 1))
            continue;
        buffer_repeat(&note, "; ", note.count > 0);
        add_counted(&note, m->misses[why].count, "call");
        buffer_format(&note, " (the first is %.*s) could not be matched, as %s",
                      BYTES_ARG(job->kinds.items[job->calls.items[m->misses[why].first_call].kind].name), reasons[why]);
    }
    return note.count ? buffer_text(&note) : NULL;
}

static void build_job(const struct run_context *run, const struct recording *recording, const size_t *first_texts,
                      struct job *job)
{
    static void (*const stages[])(struct matcher *) = {match_collectives, match_messages, align_clocks, time_meetings,
                                                       find_layout};
    const struct table *lists = run->input(run, &call_lists_analysis, false);
    const struct table *texts = run->input(run, &call_texts_analysis, false);
    CLEANUP(heap_deinit) struct heap scratch = {.account = run->heap->account, .spills = run->heap->spills};
    struct matcher m = {run->heap, &scratch, job, .group_keys.heap = &scratch, .by_rank.heap = &scratch};
    size_t room = min_size(recording->call_count, NO_INDEX / 4);
    m.series = HEAP_ARRAY(&scratch, uint32_t, room);
    job->calls.items = heap_resize(run->heap, NULL, room + 1, sizeof *job->calls.items);
    job->calls.capacity = room;
    if (!vec_reserve(run->heap, &job->arrivals, room + 1))
        return;
    VEC_EACH (row, &recording->rows)
        if (!matcher_failed(&m))
            unpack_member(&m, lists, *row, texts, first_texts[*row]);
    if (!matcher_failed(&m))
        index_members(&m, lists);
    for (size_t i = 0; i < COUNT_OF(stages) && !matcher_failed(&m); i++)
        stages[i](&m);
    if (matcher_failed(&m))
        heap_fail(run->heap);
    else
        job->note = partial_note(&m);
}

static void build_jobs(const struct run_context *run, void *value)
{
    struct jobs *jobs = value;
    struct recordings recordings = {0};
    gather_recordings(run->heap, run->input(run, &call_lists_analysis, false),
                      run->input(run, &call_texts_analysis, false), &recordings);
    VEC_EACH (recording, &recordings.all) {
        if (heap_failed(run->heap) || !vec_push(run->heap, jobs, (struct job){.world_size = UNKNOWN}))
            return;
        build_job(run, recording, recordings.first_texts, vec_last(jobs));
        jobs->note = jobs->note ? jobs->note : vec_last(jobs)->note;
    }
}

const struct jobs *run_jobs(const struct run_context *run)
{
    static const struct run_cached key = {sizeof(struct jobs), build_jobs};
    return run_cached(run, &key);
}
