// A greedy walk backwards in time, with no graph built: from each device event or piece of a thread it moves to the
// possible cause that ended last (the stream's previous event, an awaited event, the launch, or another thread), and
// charges the time between to a segment.
#include "analyze/graph/path.h"

#include "analyze/device/streams.h"
#include "analyze/graph/lanes.h"
#include "frameworks/framework.h"

#define WORD(word, help) #word,
const char *const segment_words[] = {SEGMENT_KINDS(WORD)};

enum span_trait { TRAIT_KNOWN = 1, TRAIT_COMPUTES = 2, TRAIT_SYNCS = 4, TRAIT_COPIES = 8 };

// Where the walk is: at a device event or, if `event` is none, on a thread. It is nowhere if that is NO_SPAN too.
struct path_position {
    struct span_ref event;
    uint32_t thread;
    int64_t time_ns; // at which the path leaves it
};

struct path_walk {
    const struct worker *worker;
    struct heap *heap;
    struct lanes lanes;
    struct lane_index index;
    uint8_t *traits; // by name
    int64_t start_ns, now_ns;
    VEC(struct segment) segments; // the latest first
};

static const struct path_position nowhere = {{0, NO_SPAN}, NO_SPAN, INT64_MIN};

static struct path_position on_thread(uint32_t thread, int64_t time_ns)
{
    return (struct path_position){{0, NO_SPAN}, thread, time_ns};
}

static struct path_position at_event(const struct path_walk *walk, struct span_ref event)
{
    const struct span *span = event.index == NO_SPAN ? NULL : worker_span(walk->worker, event);
    if (!span || span->start_ns >= walk->now_ns)
        return nowhere;
    return (struct path_position){event, NO_SPAN, min_i64(span->end_ns, walk->now_ns)};
}

static struct path_position later_of(struct path_position a, struct path_position b)
{
    return b.time_ns > a.time_ns ? b : a;
}

static unsigned traits_of(struct path_walk *walk, const struct span *span)
{
    uint8_t *traits = &walk->traits[span->name];
    if (!*traits) {
        struct bytes name = worker_text(walk->worker, span->name);
        bool computes = walk->worker->trace.conventions.ops_stated || name_is(name, NAME_OPERATOR);
        *traits = TRAIT_KNOWN | (computes ? TRAIT_COMPUTES : 0) | (name_is(name, NAME_SYNC_CALL) ? TRAIT_SYNCS : 0) |
                  (name_is(name, NAME_COPY_CALL) ? TRAIT_COPIES : 0);
    }
    return *traits;
}

// Moves the walk back to `time_ns`, and adds the time that it passes to the path as a segment of this span.
static void charge(struct path_walk *walk, int64_t time_ns, struct span_ref span, enum segment_kind kind)
{
    time_ns = max_i64(time_ns, walk->start_ns);
    if (time_ns >= walk->now_ns)
        return;
    struct segment *later = walk->segments.count ? vec_last(&walk->segments) : NULL;
    if (later && later->kind == kind && later->span.track == span.track && later->span.index == span.index)
        later->interval.start_ns = time_ns;
    else
        vec_push(walk->heap, &walk->segments, (struct segment){{time_ns, walk->now_ns}, span, kind});
    walk->now_ns = time_ns;
}

static enum segment_kind kind_of(const struct span *span)
{
    if (span_is(span, ROLES(ROLE_COMM_KERNEL) | ROLES(ROLE_COLLECTIVE)))
        return SEGMENT_communication;
    return span->role == ROLE_KERNEL ? SEGMENT_compute : span_is(span, ROLES_DEVICE) ? SEGMENT_copy : SEGMENT_host;
}

// The device event that ended last. With `running`, one that has not ended counts as ending now.
static struct path_position last_device_event(struct path_walk *walk, bool running)
{
    if (walk->index.streams.count)
        return at_event(walk, lane_index_last_event(&walk->index, &walk->lanes, walk->now_ns, running));
    struct path_position last = nowhere;
    VEC_EACH (stream, &walk->lanes.streams) {
        struct span_ref event = stream_event_before(stream, walk->now_ns);
        if (!running && event.index != NO_SPAN && worker_span(walk->worker, event)->end_ns > walk->now_ns)
            event = stream_event_before(stream, worker_span(walk->worker, event)->start_ns);
        last = later_of(last, at_event(walk, event));
    }
    return last;
}

// ---- On a device

// A call that is still running when its event starts, as a blocking copy is, issued it at some time after its own
// start.
static struct path_position launch_of(const struct path_walk *walk, const struct span *event)
{
    struct span_ref launch = worker_launch(walk->worker, event);
    if (launch.index == NO_SPAN)
        return nowhere;
    const struct span *call = worker_span(walk->worker, launch);
    return on_thread(walk->lanes.thread_of[launch.track],
                     call->end_ns <= walk->now_ns ? call->end_ns : min_i64(call->start_ns, walk->now_ns));
}

static struct path_position leave_device_event(struct path_walk *walk, struct span_ref ref)
{
    const struct span *event = worker_span(walk->worker, ref);
    charge(walk, event->start_ns, ref, kind_of(event));
    struct stream_lane *stream = &walk->lanes.streams.items[walk->lanes.stream_of[ref.track]];
    struct path_position next = later_of(at_event(walk, stream_event_before(stream, walk->now_ns)),
                                         at_event(walk, lanes_awaited(&walk->lanes, ref)));
    next = later_of(next, launch_of(walk, event));
    // A late start just after another stream's event has ended is taken for a wait that the trace does not state. With
    // no launch to explain it either, whatever ran last is the best guess.
    if (next.time_ns < walk->now_ns - LONGEST_KERNEL_WAIT_NS && !(walk->worker->trace.roles & ROLES(ROLE_SYNC))) {
        struct path_position other = last_device_event(walk, false);
        if (other.time_ns >= walk->now_ns - LONGEST_KERNEL_WAIT_NS)
            next = other;
        else if (worker_launch(walk->worker, event).index == NO_SPAN)
            next = later_of(next, last_device_event(walk, true));
    }
    if (next.thread != NO_SPAN) {
        if (worker_span(walk->worker, worker_launch(walk->worker, event))->end_ns <= walk->now_ns)
            charge(walk, next.time_ns, ref, SEGMENT_launch_delay);
    } else if (next.event.index != NO_SPAN) {
        charge(walk, next.time_ns, (struct span_ref){ref.track, NO_SPAN}, SEGMENT_gap);
    }
    return next;
}

// ---- On the host

static const struct span *span_in(const struct path_walk *walk, const struct thread_lane *thread,
                                  const struct thread_piece *piece)
{
    return piece->span == NO_SPAN ? NULL : worker_span(walk->worker, (struct span_ref){thread->track, piece->span});
}

// Whether the thread may be waiting for another: it is idle, or directly in a label such as one around backward().
static bool may_wait(struct path_walk *walk, const struct span *span)
{
    return !span || (span->role == ROLE_OP && !(traits_of(walk, span) & TRAIT_COMPUTES));
}

// When another thread last finished something that a thread in `label`, or idle if that is null, may have waited for.
static struct path_position handover_from(struct path_walk *walk, uint32_t index, const struct span *label)
{
    struct thread_lane *thread = &walk->lanes.threads.items[index];
    const struct thread_piece *piece = thread_piece_before(thread, walk->now_ns);
    const struct span *span = span_in(walk, thread, piece);
    if (label) {
        const struct span *ended = !span && piece > thread->pieces.items ? span_in(walk, thread, piece - 1) : NULL;
        return ended && ended->start_ns >= label->start_ns ? on_thread(index, piece->start_ns) : nowhere;
    }
    if (may_wait(walk, span))
        return on_thread(index, piece->start_ns);
    // The main thread gives the others their work, and need not stop to do so.
    return index == walk->lanes.main_thread || piece[1].start_ns == walk->now_ns ? on_thread(index, walk->now_ns)
                                                                                 : nowhere;
}

// Only the main thread hands over in the middle of a piece. The entries that are tried in vain are those that the walk
// then passes, so that each is tried about once.
static struct path_position handover_by_index(struct path_walk *walk, struct path_position own,
                                              const struct span *label, int64_t from_ns)
{
    const struct lane_entries *entries = &walk->index.threads;
    uint32_t main_thread = walk->lanes.main_thread;
    struct path_position next =
        main_thread == own.thread ? own : later_of(own, handover_from(walk, main_thread, label));
    for (size_t i = lane_entries_until(entries, walk->now_ns); i-- > 0;) {
        const struct lane_entry *entry = &entries->items[i];
        if (entry->time_ns <= next.time_ns || entry->time_ns < from_ns)
            break;
        if (entry->lane != own.thread)
            next = later_of(next, handover_from(walk, entry->lane, label));
    }
    return next;
}

// The latest handover to the thread of `own`, or else that position. One before `from_ns` may be missed.
static struct path_position last_handover(struct path_walk *walk, struct path_position own, const struct span *label,
                                          int64_t from_ns)
{
    if (walk->index.threads.count)
        return handover_by_index(walk, own, label, from_ns);
    struct path_position next = own;
    for (uint32_t other = 0; other < walk->lanes.threads.count; other++)
        if (other != own.thread)
            next = later_of(next, handover_from(walk, other, label));
    return next;
}

static struct path_position leave_wait(struct path_walk *walk, uint32_t index, const struct thread_piece *piece)
{
    struct thread_lane *thread = &walk->lanes.threads.items[index];
    const struct span *label = span_in(walk, thread, piece);
    bool waits_untraced = walk->worker->trace.conventions.host_waits_untraced;
    // Where the host's waits are not traced, or nothing on it is known to come before, the device is all there is.
    struct path_position device = !label && waits_untraced ? last_device_event(walk, true) : nowhere;
    struct path_position next =
        last_handover(walk, on_thread(index, piece->start_ns), label, max_i64(walk->start_ns, device.time_ns));
    if (!label && !waits_untraced && next.time_ns <= walk->start_ns)
        device = last_device_event(walk, false);
    next = later_of(next, device);
    struct span_ref holder = {thread->track, piece->span};
    if (!label && next.thread != NO_SPAN) {
        struct thread_lane *giver = &walk->lanes.threads.items[next.thread];
        uint32_t span = thread_piece_before(giver, walk->now_ns)->span;
        holder = span == NO_SPAN ? holder : (struct span_ref){giver->track, span};
    }
    charge(walk, next.time_ns, holder, holder.index == NO_SPAN ? SEGMENT_gap : SEGMENT_host);
    return next;
}

// The device event that a call was blocked by, if any.
static struct path_position blocker_of(struct path_walk *walk, const struct span *call,
                                       const struct thread_piece *piece)
{
    unsigned traits = call->role == ROLE_CALL ? traits_of(walk, call) : 0;
    struct path_position last = traits & (TRAIT_SYNCS | TRAIT_COPIES) ? last_device_event(walk, false) : nowhere;
    if (last.time_ns <= piece->start_ns)
        return nowhere;
    return traits & TRAIT_SYNCS || (call->link && worker_span(walk->worker, last.event)->link == call->link) ? last
                                                                                                             : nowhere;
}

static struct path_position leave_thread(struct path_walk *walk, uint32_t index)
{
    struct thread_lane *thread = &walk->lanes.threads.items[index];
    const struct thread_piece *piece = thread_piece_before(thread, walk->now_ns);
    const struct span *span = span_in(walk, thread, piece);
    if (may_wait(walk, span))
        return leave_wait(walk, index, piece);
    struct path_position next = later_of(on_thread(index, piece->start_ns), blocker_of(walk, span, piece));
    charge(walk, next.time_ns, (struct span_ref){thread->track, piece->span}, kind_of(span));
    return next;
}

// At a step's end, or where a chain has no known cause: on to whatever ended last.
static struct path_position leave_nowhere(struct path_walk *walk)
{
    bool has_host = walk->lanes.main_thread != NO_SPAN;
    struct path_position last = last_device_event(walk, !has_host);
    if (has_host && last.time_ns < walk->now_ns)
        return on_thread(walk->lanes.main_thread, walk->now_ns);
    charge(walk, last.time_ns, (struct span_ref){last.event.track, NO_SPAN}, SEGMENT_gap);
    return last;
}

// It ends, as each move goes back in time, or to a position from which the next move must.
static void walk_step(struct path_walk *walk, struct interval window)
{
    walk->start_ns = window.start_ns;
    walk->now_ns = window.end_ns;
    walk->segments.count = 0;
    for (struct path_position position = nowhere; walk->now_ns > walk->start_ns;) {
        if (position.event.index != NO_SPAN)
            position = leave_device_event(walk, position.event);
        else
            position = position.thread != NO_SPAN ? leave_thread(walk, position.thread) : leave_nowhere(walk);
    }
    for (size_t i = 0, count = walk->segments.count; i < count / 2; i++) {
        struct segment held = walk->segments.items[i];
        walk->segments.items[i] = walk->segments.items[count - 1 - i];
        walk->segments.items[count - 1 - i] = held;
    }
}

static void walk_steps(struct worker_context *ctx, void (*visit)(void *context, const struct step_path *path),
                       void *context)
{
    const struct step_windows *windows = ctx->worker->trace.roles & ROLES_WORK ? context_step_windows(ctx) : NULL;
    struct path_walk walk = {.worker = ctx->worker,
                             .heap = ctx->heap,
                             .traits = HEAP_ARRAY(ctx->heap, uint8_t, strpool_size(&ctx->worker->strings))};
    if (!windows || !walk.traits || !lanes_init(&walk.lanes, ctx) || !lane_index_init(&walk.index, &walk.lanes))
        return;
    VEC_EACH (step, &windows->steps) {
        walk_step(&walk, step->window);
        visit(context, &(struct step_path){step, walk.segments.items, walk.segments.count});
    }
    vec_free(ctx->heap, &walk.segments);
    lane_index_deinit(&walk.index, ctx->heap);
    lanes_deinit(&walk.lanes);
}

struct kept_paths {
    struct heap *heap;
    VEC(struct step_path) paths; // without their `segments`
    VEC(struct segment) segments;
};

static void keep_path(void *context, const struct step_path *path)
{
    struct kept_paths *kept = context;
    if (!vec_reserve(kept->heap, &kept->segments, path->count) || !vec_push(kept->heap, &kept->paths, *path))
        return;
    for (size_t i = 0; i < path->count; i++)
        kept->segments.items[kept->segments.count++] = path->segments[i];
}

static void keep_paths(struct worker_context *ctx, void *value)
{
    ((struct kept_paths *)value)->heap = ctx->heap;
    walk_steps(ctx, keep_path, value);
}

void critical_path_walk(struct worker_context *ctx, void (*visit)(void *context, const struct step_path *path),
                        void *context)
{
    // A worker that is read for its timeline is asked three times, which is worth the memory of walking once.
    static const struct cached key = {sizeof(struct kept_paths), keep_paths};
    if (!(ctx->worker->needs & NEED_TIMELINE)) {
        walk_steps(ctx, visit, context);
        return;
    }
    const struct kept_paths *kept = context_cached(ctx, &key);
    for (size_t i = 0, first = 0; kept && i < kept->paths.count; first += kept->paths.items[i++].count)
        visit(context,
              &(struct step_path){kept->paths.items[i].step, kept->segments.items + first, kept->paths.items[i].count});
}

bool critical_path_is_approximate(const struct worker *worker)
{
    return worker->trace.roles & ROLES_DEVICE && !(worker->trace.roles & ROLES(ROLE_SYNC));
}
