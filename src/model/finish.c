// Turns what a reader added, in any order, into what analyses rely on.
#include "base/sort.h"
#include "base/text.h"
#include "model/device_times.h"
#include "model/edges.h"
#include "model/worker.h"

// ---- The order of tracks

static bool track_before(const void *left, const void *right, const void *context)
{
    const struct track *a = left, *b = right;
    int order = compare_i64(a->process_order, b->process_order);
    order = order ? order : text_compare_natural(worker_text(context, a->pid), worker_text(context, b->pid));
    order = order ? order : compare_i64(a->order, b->order);
    return (order ? order : text_compare_natural(worker_text(context, a->tid), worker_text(context, b->tid))) < 0;
}

static void order_tracks(struct worker *worker)
{
    struct heap *heap = &worker->heap;
    VEC_EACH (track, &worker->trace.tracks) {
        const struct process *process = worker_process(worker, track->pid);
        track->process_name = process ? process->name : 0;
        track->process_order = process ? process->order : 0;
    }
    vec_sort(heap, &worker->trace.tracks, track_before, worker);
    uint32_t *moved_to = HEAP_ARRAY(heap, uint32_t, worker->trace.tracks.count);
    if (heap_failed(heap))
        return;
    for (uint32_t i = 0; i < worker->trace.tracks.count; i++)
        moved_to[worker_track(worker, worker->trace.tracks.items[i].pid, worker->trace.tracks.items[i].tid)] = i;
    VEC_EACH (event, &worker->trace.memory)
        event->track = moved_to[event->track];
    VEC_EACH (mark, &worker->trace.timeline.marks)
        mark->track = moved_to[mark->track];
    heap_free(heap, moved_to);
}

// ---- The spans of each track

struct survey {
    struct interval extent, work_extent;
    VEC(uint32_t) rare;
};

struct sorting {
    struct worker *worker;
    struct survey *surveys;
};

static ALWAYS_INLINE bool span_before(const void *left, const void *right, const void *context)
{
    (void)context;
    const struct span *a = left, *b = right;
    return (a->start_ns < b->start_ns) | ((a->start_ns == b->start_ns) & (a->end_ns > b->end_ns));
}

// UNKNOWN is the least of all times.
static void widen(struct interval *extent, struct interval more)
{
    if (more.start_ns != UNKNOWN && (extent->start_ns == UNKNOWN || more.start_ns < extent->start_ns))
        extent->start_ns = more.start_ns;
    extent->end_ns = max_i64(extent->end_ns, more.end_ns);
}

static void sort_track(void *argument, size_t index)
{
    const struct sorting *sorting = argument;
    struct worker *worker = sorting->worker;
    struct track *track = &worker->trace.tracks.items[index];
    sort_inline(&worker->heap, track->spans.items, track->spans.count, sizeof(struct span), span_before, NULL);

    struct survey survey = {{UNKNOWN, UNKNOWN}, {UNKNOWN, UNKNOWN}, {0}};
    unsigned roles = 0;
    for (uint32_t i = 0; i < track->spans.count; i++) {
        const struct span *span = &track->spans.items[i];
        roles |= ROLES(span->role);
        widen(span_is(span, ROLES_WORK) ? &survey.work_extent : &survey.extent,
              (struct interval){span->start_ns, span->end_ns});
        if (span->role == ROLE_CALL && span->link)
            worker->trace.links.calls[links_launch(&worker->trace.links, span->link)] =
                (struct span_ref){(uint32_t)index, i};
        if (UNLIKELY(span->role == ROLE_STEP || span->role == ROLE_COLLECTIVE))
            vec_push(&worker->heap, &survey.rare, i);
    }
    widen(&survey.extent, survey.work_extent);
    track->roles = roles;
    sorting->surveys[index] = survey;
}

void worker_survey(struct worker *worker, struct thread_pool *pool)
{
    struct heap *heap = &worker->heap;
    worker->trace.span_count = worker->trace.rare.count = worker->trace.roles = 0;
    VEC_EACH (track, &worker->trace.tracks)
        worker->trace.span_count += track->spans.count;
    widen(&worker->extent, (struct interval){worker->samples.first_ns, worker->samples.last_ns});
    links_close(&worker->trace.links);
    struct sorting sorting = {worker, HEAP_ARRAY(heap, struct survey, worker->trace.tracks.count)};
    if (heap_failed(heap))
        return;
    parallel_for(worker->trace.span_count < SPANS_WORTH_SHARING ? NULL : pool, worker->trace.tracks.count, sort_track,
                 &sorting);
    for (uint32_t i = 0; i < worker->trace.tracks.count; i++) {
        struct survey *survey = &sorting.surveys[i];
        worker->trace.roles |= worker->trace.tracks.items[i].roles;
        widen(&worker->extent, survey->extent);
        widen(&worker->trace.work_extent, survey->work_extent);
        VEC_EACH (index, &survey->rare)
            vec_push(heap, &worker->trace.rare, (struct span_ref){i, *index});
        vec_free(heap, &survey->rare);
    }
    heap_free(heap, sorting.surveys);
}

static bool memory_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct memory_event *)a)->time_ns < ((const struct memory_event *)b)->time_ns;
}

// Of devices with one id, the first counts.
static void index_devices(struct worker *worker)
{
    worker->trace.devices_by_id.heap = &worker->heap;
    for (size_t number = worker->trace.devices.count; number > 0; number--)
        *map_at(&worker->trace.devices_by_id, (uint64_t)worker->trace.devices.items[number - 1].id) = number;
}

void worker_finish(struct worker *worker, struct thread_pool *pool)
{
    if (heap_failed(&worker->heap))
        return;
    VEC_EACH (track, &worker->trace.tracks)
        if (track->edges.count)
            edges_pair(worker, track);
    order_tracks(worker);
    index_devices(worker);
    worker_survey(worker, pool);
    if (!heap_failed(&worker->heap) && device_times_mend(worker)) {
        worker->extent = worker->trace.work_extent = (struct interval){UNKNOWN, UNKNOWN};
        worker_survey(worker, pool);
    }
    sort_inline(&worker->heap, worker->trace.memory.items, worker->trace.memory.count, sizeof(struct memory_event),
                memory_before, NULL);
    if (!heap_failed(&worker->heap))
        timeline_finish(worker);
}
