#include "model/async_spans.h"

#include "base/sort.h"

#include <stdio.h>

// Spans of one category and id that overlap, and so share a track.
struct operation {
    struct interval time;
    uint32_t lane;
};

struct placing {
    struct worker *worker;
    struct heap heap;
    VEC(struct mark) spans;
    VEC(struct operation) operations;
};

void async_spans_drop(struct worker *worker)
{
    size_t kept = 0;
    VEC_EACH (mark, &worker->trace.timeline.marks)
        if (!mark_is_async(mark))
            worker->trace.timeline.marks.items[kept++] = *mark;
    worker->trace.timeline.marks.count = kept;
}

static bool starts_before(const void *left, const void *right, const void *context)
{
    (void)context;
    const struct mark *a = left, *b = right;
    return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->end_ns > b->end_ns;
}

static void take_spans(struct placing *p)
{
    struct worker *worker = p->worker;
    int64_t unpaired = timeline_pair_async(worker), unended = 0, last_ns = INT64_MIN;
    VEC_EACH (mark, &worker->trace.timeline.marks)
        last_ns = mark_is_async(mark) ? max_i64(last_ns, mark->time_ns) : last_ns;
    VEC_EACH (mark, &worker->trace.timeline.marks) {
        if (mark->kind == MARK_ASYNC_BEGIN) {
            mark->end_ns = last_ns;
            unended++;
        }
        if (mark->kind == MARK_ASYNC || mark->kind == MARK_ASYNC_BEGIN)
            vec_push(&p->heap, &p->spans, *mark);
    }
    worker_notice(worker, NOTICE_span_never_ended, unended, UNKNOWN, NULL);
    worker_notice(worker, NOTICE_end_without_begin, unpaired - unended, UNKNOWN, NULL);
    async_spans_drop(worker);
    vec_sort(&p->heap, &p->spans, starts_before, NULL);
}

static bool ends_before(const void *left, const void *right, const void *context)
{
    const struct operation *operations = context;
    return operations[*(const size_t *)left].time.end_ns < operations[*(const size_t *)right].time.end_ns;
}

// Gives each span's operation, by its place among the operations, which are in order of their start.
static size_t *find_operations(struct placing *p)
{
    size_t *operation_of = HEAP_ARRAY(&p->heap, size_t, p->spans.count);
    struct strpool ids = {.heap = &p->heap};
    struct map latest_by_id = {.heap = &p->heap};
    for (size_t i = 0; operation_of && i < p->spans.count; i++) {
        const struct mark *span = &p->spans.items[i];
        const int64_t id[] = {p->worker->trace.tracks.items[span->track].pid, span->category, span->id};
        uint64_t *latest = map_at(&latest_by_id, strpool_intern(&ids, (struct bytes){(const char *)id, sizeof id}));
        if (!*latest || p->operations.items[*latest - 1].time.end_ns <= span->time_ns) {
            if (!vec_push(&p->heap, &p->operations, (struct operation){{span->time_ns, span->end_ns}}))
                return NULL;
            *latest = p->operations.count;
        }
        struct interval *time = &p->operations.items[operation_of[i] = *latest - 1].time;
        time->end_ns = max_i64(time->end_ns, span->end_ns);
    }
    return operation_of;
}

// Each operation takes a lane that has become free, or else a new one.
static void choose_lanes(struct placing *p)
{
    struct operation *operations = p->operations.items;
    size_t count = p->operations.count, ended = 0, *by_end = HEAP_ARRAY(&p->heap, size_t, count);
    VEC(uint32_t) free_lanes = {0};
    uint32_t lane_count = 0;
    if (!by_end)
        return;
    for (size_t i = 0; i < count; i++)
        by_end[i] = i;
    sort_stable(&p->heap, by_end, count, sizeof *by_end, ends_before, operations);
    for (size_t i = 0; i < count; i++) {
        for (; by_end[ended] < i && operations[by_end[ended]].time.end_ns <= operations[i].time.start_ns; ended++)
            vec_push(&p->heap, &free_lanes, operations[by_end[ended]].lane);
        operations[i].lane = free_lanes.count ? free_lanes.items[--free_lanes.count] : ++lane_count;
    }
}

static void add_span(struct worker *worker, const struct mark *mark, uint32_t lane)
{
    char tid[24];
    snprintf(tid, sizeof tid, "async %u", lane);
    uint32_t name = mark->name ? mark->name : worker_intern(worker, BYTES("(unnamed)"));
    uint32_t track =
        worker_track(worker, worker->trace.tracks.items[mark->track].pid, worker_intern(worker, bytes_of(tid)));
    vec_push(&worker->heap, &worker->trace.tracks.items[track].spans,
             (struct span){mark->time_ns, mark->end_ns, name, mark->attrs, .category = mark->category});
}

void async_spans_to_tracks(struct worker *worker)
{
    struct placing p = {.worker = worker, .heap.account = worker->heap.account};
    take_spans(&p);
    const size_t *operation_of = p.spans.count ? find_operations(&p) : NULL;
    if (operation_of)
        choose_lanes(&p);
    for (size_t i = 0; operation_of && i < p.spans.count; i++)
        add_span(worker, &p.spans.items[i], p.operations.items[operation_of[i]].lane);
    if (heap_failed(&p.heap))
        heap_fail(&worker->heap);
    heap_deinit(&p.heap);
}
