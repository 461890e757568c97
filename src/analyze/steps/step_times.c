// One pass over the spans gives each stretch of self time to the windows that it meets, which a binary search finds.
// Windows that a stretch covers whole are only noted as a range, and charged by one sweep at the end.
#include "analyze/steps/step_times.h"

#include "analyze/operators/op_tree.h"
#include "analyze/operators/open_messages.h"
#include "base/sort.h"
#include "frameworks/framework.h"
#include "model/nest.h"

// A counted step. Windows may overlap where a format's marks do.
struct counted_window {
    struct interval interval;
    int64_t latest_end_ns; // of this one and those before it
    uint32_t step;
};

// Where a range of windows starts or ends that a stretch with this key covers whole.
struct cover_edge {
    uint32_t key, window;
    int32_t change; // in the number of such stretches
    uint32_t role;
};

struct step_timer {
    struct worker_context *ctx;
    enum step_measure measure;
    struct step_times *times;
    VEC(struct counted_window) windows; // by start
    size_t guess;
    uint32_t *names;      // by the worker's string
    struct map numbers;   // of the times, by key and step
    VEC(uint32_t) latest; // by key: the number of the time that it was last given
    VEC(struct cover_edge) covers;
};

static bool window_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct counted_window *)a)->interval.start_ns <
           ((const struct counted_window *)b)->interval.start_ns;
}

static void list_windows(struct step_timer *timer)
{
    const struct step_windows *windows = timer->times->windows;
    for (uint32_t i = 0; i < windows->steps.count; i++)
        if (windows->steps.items[i].counted)
            vec_push(timer->ctx->heap, &timer->windows, (struct counted_window){windows->steps.items[i].window, 0, i});
    vec_sort(timer->ctx->heap, &timer->windows, window_before, NULL);
    int64_t latest_end_ns = INT64_MIN;
    VEC_EACH (window, &timer->windows)
        latest_end_ns = window->latest_end_ns = max_i64(latest_end_ns, window->interval.end_ns);
    timer->times->counted_count = timer->windows.count;
}

// The first window that may end after the instant. The previous answer is nearly always still right.
static ALWAYS_INLINE size_t first_window(struct step_timer *timer, int64_t time_ns)
{
    const struct counted_window *windows = timer->windows.items;
    size_t low = 0, high = timer->windows.count, guess = timer->guess;
    if ((guess == high || windows[guess].latest_end_ns > time_ns) &&
        (!guess || windows[guess - 1].latest_end_ns <= time_ns))
        return guess;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (windows[middle].latest_end_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return timer->guess = low;
}

static ALWAYS_INLINE struct step_time *time_of(struct step_timer *timer, uint32_t key, uint32_t step)
{
    if (!vec_extend(timer->ctx->heap, &timer->latest, (size_t)key + 1))
        return NULL;
    uint32_t number = timer->latest.items[key];
    if (number && timer->times->times.items[number - 1].step == step)
        return &timer->times->times.items[number - 1];
    struct step_time *time = map_item(&timer->numbers, map_pair(key, step), &timer->times->times,
                                      (struct step_time){.key = key, .step = step});
    timer->latest.items[key] = time ? (uint32_t)(time - timer->times->times.items) + 1 : 0;
    return time;
}

// Many threads may each spend many steps in one span, so the windows that lie wholly in a stretch are only noted, from
// `first` on. Returns the index after them.
static NEVER_INLINE size_t note_cover(struct step_timer *timer, const struct span *span, uint32_t key, size_t first,
                                      int64_t end_ns)
{
    size_t end = first_window(timer, end_ns);
    vec_push(timer->ctx->heap, &timer->covers, (struct cover_edge){key, (uint32_t)first, 1, span->role});
    vec_push(timer->ctx->heap, &timer->covers, (struct cover_edge){key, (uint32_t)end, -1, span->role});
    return end;
}

static bool edge_before(const void *left, const void *right, const void *context)
{
    (void)context;
    const struct cover_edge *a = left, *b = right;
    return a->key != b->key ? a->key < b->key : a->window < b->window;
}

static void charge_covers(struct step_timer *timer)
{
    vec_sort(timer->ctx->heap, &timer->covers, edge_before, NULL);
    int64_t count = 0, counts[ROLE_COUNT] = {0};
    unsigned roles = 0;
    for (size_t i = 0; i + 1 < timer->covers.count && !heap_failed(timer->ctx->heap); i++) {
        const struct cover_edge *edge = &timer->covers.items[i];
        count += edge->change;
        roles = (counts[edge->role] += edge->change) ? roles | ROLES(edge->role) : roles & ~ROLES(edge->role);
        for (uint32_t at = edge->window; count && at < edge[1].window; at++) {
            struct step_time *time = time_of(timer, edge->key, timer->windows.items[at].step);
            if (!time)
                return;
            accumulate(&time->time_ns, multiply_saturating(count, interval_length(timer->windows.items[at].interval)));
            time->roles |= roles;
        }
    }
}

// Gives a stretch of a span to the windows that it meets. With `is_call`, the span's call goes to those around the
// stretch's start.
static ALWAYS_INLINE void charge(struct step_timer *timer, const struct span *span, uint32_t key,
                                 struct interval stretch, bool is_call)
{
    int64_t until_ns = max_i64(stretch.end_ns, stretch.start_ns + is_call);
    if (until_ns <= stretch.start_ns)
        return;
    for (size_t i = first_window(timer, stretch.start_ns);
         i < timer->windows.count && timer->windows.items[i].interval.start_ns < until_ns; i++) {
        const struct counted_window *window = &timer->windows.items[i];
        if (UNLIKELY(window->interval.start_ns > stretch.start_ns && window->latest_end_ns < stretch.end_ns)) {
            i = note_cover(timer, span, key, i, stretch.end_ns - 1) - 1;
            continue;
        }
        struct step_time *time = window->interval.end_ns > stretch.start_ns ? time_of(timer, key, window->step) : NULL;
        if (!time)
            continue;
        accumulate(&time->time_ns, interval_overlap(stretch, window->interval));
        time->calls += is_call && window->interval.start_ns <= stretch.start_ns;
        time->roles |= ROLES(span->role);
    }
}

// How the spans of one track nest. Without flags, every span counts; with them, only ops and the calls that they own.
struct track_parents {
    const uint32_t *parents;
    const uint8_t *flags;
};

static uint32_t key_of(struct step_timer *timer, struct track_parents tree, const struct span *span, uint32_t index,
                       const uint32_t *keys)
{
    uint32_t name = timer->names[span->name], parent = tree.parents[index];
    if (timer->measure == MEASURE_PATHS)
        return pathtree_child(&timer->times->paths, parent == NO_SPAN ? 0 : keys[parent], name);
    bool is_operator = span_is(span, ROLES_OPS & ~ROLES(ROLE_STEP));
    return !tree.flags || (is_operator && !(tree.flags[index] & OP_FOLDED)) ? name : NO_SPAN;
}

// A span's self time is the stretches before, between and after its children.
static void measure_track(struct step_timer *timer, const struct track *track, struct track_parents tree)
{
    struct heap *heap = timer->ctx->heap;
    const struct span *spans = track->spans.items;
    size_t count = track->spans.count;
    uint32_t *keys = HEAP_ARRAY(heap, uint32_t, count);
    int64_t *until_ns = HEAP_ARRAY(heap, int64_t, count);
    if (!keys || !until_ns || !tree.parents)
        return;
    for (uint32_t i = 0; i < count; i++) {
        keys[i] = key_of(timer, tree, &spans[i], i, keys);
        until_ns[i] = spans[i].start_ns;
    }
    for (uint32_t i = 0; i < count; i++) {
        uint32_t parent = tree.parents[i];
        if (keys[i] != NO_SPAN)
            charge(timer, &spans[i], keys[i], (struct interval){spans[i].start_ns, spans[i].start_ns}, true);
        if (parent == NO_SPAN || keys[parent] == NO_SPAN || (tree.flags && tree.flags[i] & OP_FOLDED))
            continue;
        charge(timer, &spans[parent], keys[parent], (struct interval){until_ns[parent], spans[i].start_ns}, false);
        until_ns[parent] = max_i64(until_ns[parent], spans[i].end_ns);
    }
    for (uint32_t i = 0; i < count; i++)
        if (keys[i] != NO_SPAN)
            charge(timer, &spans[i], keys[i], (struct interval){until_ns[i], spans[i].end_ns}, false);
    heap_free(heap, until_ns);
    heap_free(heap, keys);
}

static void charge_stretch(void *context, const struct span *span, struct interval stretch)
{
    struct step_timer *timer = context;
    if (span->role != ROLE_CALL)
        charge(timer, span, timer->names[span->name], stretch, false);
}

static void measure_message_track(struct step_timer *timer, const struct track *track, struct track_parents tree)
{
    for (uint32_t i = 0; tree.parents && i < track->spans.count; i++) {
        const struct span *span = &track->spans.items[i];
        if (span_is(span, ROLES_OPS & ~ROLES(ROLE_STEP)) && !(tree.flags[i] & OP_FOLDED))
            charge(timer, span, timer->names[span->name], (struct interval){span->start_ns, span->start_ns}, true);
    }
    message_track_walk(timer->ctx, track, charge_stretch, timer);
}

static void measure_tracks(struct step_timer *timer)
{
    const struct worker *worker = timer->ctx->worker;
    if (timer->measure == MEASURE_KERNELS) {
        EACH_SPAN (kernel, worker, ROLES_KERNELS)
            charge(timer, kernel, timer->names[kernel->name], (struct interval){kernel->start_ns, kernel->end_ns},
                   true);
    } else if (timer->measure == MEASURE_OPERATORS) {
        const struct op_tree *tree = context_op_tree(timer->ctx);
        const bool *message_tracks = context_message_tracks(timer->ctx);
        for (size_t i = 0; tree && i < worker->trace.tracks.count; i++) {
            const struct track *track = &worker->trace.tracks.items[i];
            struct track_parents parents = {tree->tracks[i].parents, tree->tracks[i].flags};
            if (message_tracks && message_tracks[i])
                measure_message_track(timer, track, parents);
            else if (track->roles & ROLES_OPS)
                measure_track(timer, track, parents);
        }
    } else {
        VEC_EACH (track, &worker->trace.tracks) {
            uint32_t *parents = nest_parents(timer->ctx->heap, track);
            measure_track(timer, track, (struct track_parents){parents, NULL});
            heap_free(timer->ctx->heap, parents);
        }
    }
}

static bool time_before(const void *left, const void *right, const void *context)
{
    (void)context;
    const struct step_time *a = left, *b = right;
    return a->key != b->key ? a->key < b->key : a->step < b->step;
}

static void build(struct worker_context *ctx, struct step_times *times, enum step_measure measure)
{
    const struct worker *worker = ctx->worker;
    struct heap *heap = ctx->heap;
    *times = (struct step_times){
        .windows = context_step_windows(ctx), .names.heap = heap, .paths = {.heap = heap, .children.heap = heap}};
    struct step_timer timer = {.ctx = ctx, .measure = measure, .times = times, .numbers.heap = heap};
    if (!times->windows || !(timer.names = HEAP_ARRAY(heap, uint32_t, strpool_size(&worker->strings))))
        return;
    for (uint32_t id = 1; id < strpool_size(&worker->strings); id++)
        timer.names[id] = strpool_intern(&times->names, name_without_step(worker_text(worker, id)));
    list_windows(&timer);
    if (timer.windows.count)
        measure_tracks(&timer);
    charge_covers(&timer);
    vec_sort(heap, &times->times, time_before, NULL);
    map_deinit(&timer.numbers);
    vec_free(heap, &timer.latest);
    vec_free(heap, &timer.covers);
    vec_free(heap, &timer.windows);
    heap_free(heap, timer.names);
}

static void build_paths(struct worker_context *ctx, void *value) { build(ctx, value, MEASURE_PATHS); }
static void build_spans(struct worker_context *ctx, void *value) { build(ctx, value, MEASURE_SPANS); }
static void build_operators(struct worker_context *ctx, void *value) { build(ctx, value, MEASURE_OPERATORS); }
static void build_kernels(struct worker_context *ctx, void *value) { build(ctx, value, MEASURE_KERNELS); }

const struct step_times *context_step_times(struct worker_context *ctx, enum step_measure measure)
{
    static const struct cached by_measure[] = {
        [MEASURE_PATHS] = {sizeof(struct step_times), build_paths},
        [MEASURE_SPANS] = {sizeof(struct step_times), build_spans},
        [MEASURE_OPERATORS] = {sizeof(struct step_times), build_operators},
        [MEASURE_KERNELS] = {sizeof(struct step_times), build_kernels},
    };
    return context_cached(ctx, &by_measure[measure]);
}

size_t step_times_key_end(const struct step_times *times, size_t first)
{
    size_t end = first;
    while (end < times->times.count && times->times.items[end].key == times->times.items[first].key)
        end++;
    return end;
}
