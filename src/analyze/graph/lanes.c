// A sweep with a stack flattens a thread's nested spans into pieces. A stream keeps its events in order, with the waits
// between streams that the trace states. Both are searched by bisection.
#include "analyze/graph/lanes.h"

#include "base/sort.h"
#include "base/text.h"

// ---- Searching

#define ROLES_HOST ((ROLES_OPS | ROLES(ROLE_CALL)) & ~ROLES(ROLE_STEP))

static ALWAYS_INLINE int64_t time_at(const void *items, size_t index, size_t item_size, size_t offset)
{
    int64_t time_ns;
    memcpy(&time_ns, (const char *)items + index * item_size + offset, sizeof time_ns);
    return time_ns;
}

// A binary search: how many of the sorted items have a time, at `offset`, before `time_ns`. A walk mostly asks for the
// last answer again, or for the one before it, so `guess` is tried first.
static ALWAYS_INLINE size_t count_before(const void *items, size_t count, size_t item_size, size_t offset,
                                         int64_t time_ns, size_t *guess)
{
    size_t low = 0, high = count;
    if (*guess < count && time_at(items, *guess, item_size, offset) >= time_ns)
        high = *guess;
    if (high >= 2 && time_at(items, high - 2, item_size, offset) < time_ns)
        low = high - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (time_at(items, middle, item_size, offset) < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return *guess = low;
}

const struct thread_piece *thread_piece_before(struct thread_lane *thread, int64_t time_ns)
{
    return &thread->pieces.items[count_before(thread->pieces.items, thread->pieces.count, sizeof(struct thread_piece),
                                              offsetof(struct thread_piece, start_ns), time_ns, &thread->guess) -
                                 1];
}

struct span_ref stream_event_before(struct stream_lane *stream, int64_t time_ns)
{
    size_t count = count_before(stream->events.items, stream->events.count, sizeof(struct stream_event),
                                offsetof(struct stream_event, start_ns), time_ns, &stream->guess);
    return (struct span_ref){stream->track, count ? stream->events.items[count - 1].span : NO_SPAN};
}

static size_t issued_before(const struct stream_lane *stream, int64_t time_ns)
{
    size_t guess = SIZE_MAX;
    return count_before(stream->events.items, stream->events.count, sizeof(struct stream_event),
                        offsetof(struct stream_event, issued_ns), time_ns, &guess);
}

struct span_ref lanes_awaited(const struct lanes *lanes, struct span_ref event)
{
    uint64_t awaited = map_get(&lanes->awaited, map_pair(event.track, event.index));
    return (struct span_ref){(uint32_t)(awaited >> 32), (uint32_t)awaited - 1};
}

// ---- Threads

struct lane_builder {
    struct heap *heap;
    const struct span *spans;
    struct thread_lane lane;
    VEC(uint32_t) open;
};

static void start_piece(struct lane_builder *f, int64_t start_ns, uint32_t span)
{
    f->lane.pieces.count -= f->lane.pieces.count && vec_last(&f->lane.pieces)->start_ns == start_ns;
    vec_push(f->heap, &f->lane.pieces, (struct thread_piece){start_ns, span});
}

// Of spans that partly overlap, the later one has the time.
static void close_until(struct lane_builder *f, int64_t time_ns)
{
    while (f->open.count && f->spans[*vec_last(&f->open)].end_ns <= time_ns) {
        int64_t end_ns = f->spans[*vec_last(&f->open)].end_ns;
        while (f->open.count && f->spans[*vec_last(&f->open)].end_ns <= end_ns)
            f->open.count--;
        start_piece(f, end_ns, f->open.count ? *vec_last(&f->open) : NO_SPAN);
    }
}

static struct thread_lane thread_lane_of(struct heap *heap, const struct track *track, uint32_t index)
{
    struct lane_builder f = {heap, track->spans.items, {.track = index}};
    if (!vec_reserve(heap, &f.lane.pieces, 2 * track->spans.count + 1))
        return f.lane;
    start_piece(&f, INT64_MIN, NO_SPAN);
    for (uint32_t i = 0; i < track->spans.count; i++) {
        if (!span_is(&f.spans[i], ROLES_HOST) || !span_length(&f.spans[i]))
            continue;
        close_until(&f, f.spans[i].start_ns);
        vec_push(heap, &f.open, i);
        start_piece(&f, f.spans[i].start_ns, i);
    }
    close_until(&f, INT64_MAX);
    vec_free(heap, &f.open);
    return f.lane;
}

static uint32_t choose_main_thread(const struct lanes *lanes)
{
    uint32_t busiest = NO_SPAN;
    for (uint32_t i = 0; i < lanes->threads.count; i++) {
        const struct thread_lane *thread = &lanes->threads.items[i];
        if (lanes->worker->trace.tracks.items[thread->track].roles & ROLES(ROLE_STEP))
            return i;
        if (busiest == NO_SPAN || thread->pieces.count > lanes->threads.items[busiest].pieces.count)
            busiest = i;
    }
    return busiest;
}

// ---- Streams

static struct stream_lane stream_lane_of(struct heap *heap, const struct worker *worker, uint32_t index)
{
    const struct track *track = &worker->trace.tracks.items[index];
    struct stream_lane lane = {.track = index};
    int64_t issued_ns = INT64_MIN;
    for (uint32_t i = 0; i < track->spans.count; i++) {
        const struct span *event = &track->spans.items[i];
        if (!span_is(event, ROLES_DEVICE) || !span_length(event))
            continue;
        struct span_ref launch = worker_launch(worker, event);
        if (launch.index != NO_SPAN)
            issued_ns = max_i64(issued_ns, worker_span(worker, launch)->start_ns);
        vec_push(heap, &lane.events, (struct stream_event){event->start_ns, issued_ns, i});
    }
    return lane;
}

// A stream's tid is its number, or "stream" and its number.
static uint64_t stream_key(const struct track *track, int64_t number) { return map_pair(track->pid, (uint32_t)number); }

static void number_streams(const struct lanes *lanes, struct map *by_number)
{
    for (size_t i = 0; i < lanes->streams.count; i++) {
        const struct track *track = &lanes->worker->trace.tracks.items[lanes->streams.items[i].track];
        struct bytes tid = worker_text(lanes->worker, track->tid);
        int64_t number;
        if (text_to_integer(bytes_after(tid, tid.size - bytes_trailing_digits(tid)), &number))
            *map_at(by_number, stream_key(track, number)) = i + 1;
    }
}

// The first event launched after the wait waits for the last one launched on the other stream before the record.
static void note_wait(struct lanes *lanes, const struct stream_lane *waiting, const struct stream_lane *other,
                      const struct span *wait)
{
    const struct worker *worker = lanes->worker;
    int64_t record_id = worker_attr_integer(worker, wait->attrs, ATTR_WAIT_CORRELATION);
    struct span_ref call = worker_launch(worker, wait);
    struct span_ref record =
        worker_launch(worker, &(struct span){.link = record_id > 0 ? links_find(&worker->trace.links, record_id) : 0});
    if (call.index == NO_SPAN || record.index == NO_SPAN)
        return;
    size_t next = issued_before(waiting, worker_span(worker, call)->start_ns);
    size_t earlier = issued_before(other, worker_span(worker, record)->start_ns);
    if (next == waiting->events.count || !earlier)
        return;
    struct span_ref event = {waiting->track, waiting->events.items[next].span};
    struct span_ref awaited = {other->track, other->events.items[earlier - 1].span}, held = lanes_awaited(lanes, event);
    if (held.index == NO_SPAN || worker_span(worker, awaited)->end_ns > worker_span(worker, held)->end_ns)
        *map_at(&lanes->awaited, map_pair(event.track, event.index)) = map_pair(awaited.track, awaited.index + 1);
}

static void note_waits(struct lanes *lanes, struct heap *heap)
{
    const struct worker *worker = lanes->worker;
    CLEANUP(map_deinit) struct map by_number = {.heap = heap};
    number_streams(lanes, &by_number);
    EACH_SPAN (wait, worker, ROLES(ROLE_SYNC)) {
        uint32_t own = lanes->stream_of[wait_track - worker->trace.tracks.items];
        int64_t number = worker_attr_integer(worker, wait->attrs, ATTR_WAIT_STREAM);
        uint64_t other = number < 0 ? 0 : map_get(&by_number, stream_key(wait_track, number));
        if (own != NO_SPAN && other)
            note_wait(lanes, &lanes->streams.items[own], &lanes->streams.items[other - 1], wait);
    }
}

static void fill_lanes(void *argument, size_t track)
{
    struct lanes *lanes = argument;
    if (lanes->thread_of[track] != NO_SPAN)
        lanes->threads.items[lanes->thread_of[track]] =
            thread_lane_of(lanes->heap, &lanes->worker->trace.tracks.items[track], (uint32_t)track);
    if (lanes->stream_of[track] != NO_SPAN)
        lanes->streams.items[lanes->stream_of[track]] = stream_lane_of(lanes->heap, lanes->worker, (uint32_t)track);
}

bool lanes_init(struct lanes *lanes, struct worker_context *ctx)
{
    const struct worker *worker = ctx->worker;
    struct heap *heap = ctx->heap;
    *lanes = (struct lanes){.worker = worker,
                            .heap = heap,
                            .thread_of = HEAP_ARRAY(heap, uint32_t, worker->trace.tracks.count),
                            .stream_of = HEAP_ARRAY(heap, uint32_t, worker->trace.tracks.count),
                            .awaited.heap = heap};
    uint32_t thread_count = 0, stream_count = 0;
    for (size_t i = 0; i < worker->trace.tracks.count && lanes->thread_of && lanes->stream_of; i++) {
        unsigned roles = worker->trace.tracks.items[i].roles;
        lanes->thread_of[i] = roles & (ROLES_HOST | ROLES(ROLE_STEP)) ? thread_count++ : NO_SPAN;
        lanes->stream_of[i] = roles & ROLES_DEVICE ? stream_count++ : NO_SPAN;
    }
    if (vec_extend(heap, &lanes->threads, thread_count) && vec_extend(heap, &lanes->streams, stream_count) &&
        !heap_failed(heap))
        context_each_track(ctx, ROLES_WORK, fill_lanes, lanes);
    if (heap_failed(heap))
        return false;
    lanes->main_thread = choose_main_thread(lanes);
    note_waits(lanes, heap);
    return !heap_failed(heap);
}

void lanes_deinit(struct lanes *lanes)
{
    struct heap *heap = lanes->heap;
    VEC_EACH (thread, &lanes->threads)
        vec_free(heap, &thread->pieces);
    VEC_EACH (stream, &lanes->streams)
        vec_free(heap, &stream->events);
    vec_free(heap, &lanes->threads);
    vec_free(heap, &lanes->streams);
    heap_free(heap, lanes->thread_of);
    heap_free(heap, lanes->stream_of);
    map_deinit(&lanes->awaited);
}

// ---- The index

// Up to this many, asking each lane is quicker than sorting all that is on them.
enum { FEW_LANES = 64 };

static bool entry_before(const void *left, const void *right, const void *context)
{
    (void)context;
    const struct lane_entry *a = left, *b = right;
    return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->lane > b->lane;
}

static struct span_ref event_of(const struct lanes *lanes, const struct lane_entry *entry)
{
    return (struct span_ref){lanes->streams.items[entry->lane].track, entry->span};
}

static int64_t start_of(const struct lanes *lanes, const struct lane_entry *entry)
{
    return worker_span(lanes->worker, event_of(lanes, entry))->start_ns;
}

static void index_threads(struct lane_entries *entries, const struct lanes *lanes)
{
    for (uint32_t lane = 0; lane < lanes->threads.count; lane++)
        VEC_EACH (piece, &lanes->threads.items[lane].pieces)
            if (piece->start_ns != INT64_MIN)
                vec_push(lanes->heap, entries, (struct lane_entry){piece->start_ns, lane, piece->span});
    vec_sort(lanes->heap, entries, entry_before, NULL);
}

static void index_streams(struct lane_index *index, const struct lanes *lanes)
{
    struct lane_entries *entries = &index->streams;
    for (uint32_t lane = 0; lane < lanes->streams.count; lane++) {
        const struct span *spans = lanes->worker->trace.tracks.items[lanes->streams.items[lane].track].spans.items;
        VEC_EACH (event, &lanes->streams.items[lane].events)
            vec_push(lanes->heap, entries, (struct lane_entry){spans[event->span].end_ns, lane, event->span});
    }
    vec_sort(lanes->heap, entries, entry_before, NULL);
    index->earliest = HEAP_ARRAY(lanes->heap, size_t, entries->count);
    for (size_t i = entries->count, earliest = i - 1; index->earliest && i-- > 0;) {
        if (start_of(lanes, &entries->items[i]) < start_of(lanes, &entries->items[earliest]))
            earliest = i;
        index->earliest[i] = earliest;
    }
}

bool lane_index_init(struct lane_index *index, const struct lanes *lanes)
{
    *index = (struct lane_index){0};
    if (lanes->threads.count > FEW_LANES)
        index_threads(&index->threads, lanes);
    if (lanes->streams.count > FEW_LANES)
        index_streams(index, lanes);
    return !heap_failed(lanes->heap);
}

void lane_index_deinit(struct lane_index *index, struct heap *heap)
{
    vec_free(heap, &index->threads);
    vec_free(heap, &index->streams);
    heap_free(heap, index->earliest);
}

size_t lane_entries_until(const struct lane_entries *entries, int64_t time_ns)
{
    size_t low = 0, high = entries->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (entries->items[middle].time_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct span_ref lane_index_last_event(const struct lane_index *index, const struct lanes *lanes, int64_t time_ns,
                                      bool running)
{
    const struct lane_entry *entries = index->streams.items;
    size_t ended = lane_entries_until(&index->streams, time_ns);
    if (running && ended < index->streams.count && start_of(lanes, &entries[index->earliest[ended]]) < time_ns)
        return event_of(lanes, &entries[index->earliest[ended]]);
    return ended ? event_of(lanes, &entries[ended - 1]) : (struct span_ref){0, NO_SPAN};
}
