// Finds the markers, joins those that are one step, stretches each step over the device work that it launched, and sets
// warm-up and stubs aside.
#include "analyze/steps/step_windows.h"

#include "base/regex.h"
#include "base/sort.h"
#include "frameworks/framework.h"
#include "stats/distribution.h"

#include <stdio.h>

// A last step is a stub if it is shorter than STUB_LENGTH_PCT of the others' median, or launches less than
// STUB_LAUNCHES_PCT of what the step before it did.
enum { STUB_LENGTH_PCT = 10, STUB_LAUNCHES_PCT = 80, WARM_UP_TIMES_MEDIAN = 3 };

static bool marker_before(const void *left, const void *right, const void *context)
{
    (void)context;
    const struct interval *a = &((const struct step *)left)->marker, *b = &((const struct step *)right)->marker;
    return a->start_ns != b->start_ns ? a->start_ns < b->start_ns : a->end_ns > b->end_ns;
}

static void build_marker_names(struct worker_context *ctx, void *value)
{
    const struct strpool *strings = &ctx->worker->strings;
    bool *matches = *(bool **)value = HEAP_ARRAY(ctx->heap, bool, strpool_size(strings));
    for (uint32_t id = 1; matches && id < strpool_size(strings); id++)
        matches[id] = regex_matches(ctx->settings.step_marker, strpool_get(strings, id).data);
}

const bool *context_marker_names(struct worker_context *ctx)
{
    static const struct cached cached = {sizeof(bool *), build_marker_names};
    bool *const *names = ctx->settings.step_marker ? context_cached(ctx, &cached) : NULL;
    return names ? *names : NULL;
}

// One inside another is no step of its own, and nor is the copy of a label that is drawn over a device's stream.
static void find_named_markers(struct worker_context *ctx, struct step_windows *windows, const bool *names)
{
    for (int on_device = 0; on_device < 2 && !windows->steps.count; on_device++) {
        VEC_EACH (track, &ctx->worker->trace.tracks) {
            const struct span *outer = NULL;
            if (((track->roles & ROLES_DEVICE) != 0) != on_device)
                continue;
            VEC_EACH (span, &track->spans) {
                struct interval marker = {span->start_ns, span->end_ns};
                if (!names[span->name] || (outer && span_contains(outer, span)))
                    continue;
                outer = span;
                vec_push(ctx->heap, &windows->steps, (struct step){.marker = marker, .window = marker});
            }
        }
    }
    vec_sort(ctx->heap, &windows->steps, marker_before, NULL);
    struct strpool labels = {.heap = ctx->heap};
    VEC_EACH (step, &windows->steps) {
        char digits[24];
        snprintf(digits, sizeof digits, "%td", step - windows->steps.items);
        step->label = strpool_get(&labels, strpool_intern(&labels, bytes_of(digits)));
    }
}

struct track_marker {
    struct step step; // first, for marker_before
    uint32_t track;
};

struct bytes step_number(const struct step *step)
{
    const char *space = step->repeats ? memrchr(step->label.data, ' ', step->label.size) : NULL;
    return space ? bytes_between(step->label.data, space) : step->label;
}

// Markers of one number are one step if they overlap, as those of several threads or ranks do. A later one is a step of
// its own, as when the count restarts with a new recording or epoch. But in a replicated program each device marks the
// step when it gets to it, and a thread may mark it more than once; so there a track must come back to the number.
static void gather_steps(struct worker_context *ctx, struct step_windows *windows, const struct track_marker *markers,
                         size_t count)
{
    CLEANUP(heap_deinit) struct heap scratch = {0};
    struct strpool numbers = {.heap = &scratch};
    struct map latest_by_number = {.heap = &scratch}, latest_by_track = {.heap = &scratch}, marked = {.heap = &scratch};
    for (const struct track_marker *marker = markers; marker < markers + count; marker++) {
        struct step step = marker->step;
        uint64_t *latest = map_at(&latest_by_number, strpool_intern(&numbers, step.label));
        struct step *same = *latest ? &windows->steps.items[*latest - 1] : NULL;
        bool is_later = same && step.marker.start_ns >= max_i64(same->marker.end_ns, same->marker.start_ns + 1);
        bool comes_back = map_get(&marked, map_pair(marker->track, (uint32_t)*latest)) &&
                          map_get(&latest_by_track, marker->track) != *latest;
        if (same && !(is_later && (comes_back || !ctx->worker->trace.conventions.replicated_on_devices))) {
            same->window.end_ns = same->marker.end_ns = max_i64(same->marker.end_ns, step.marker.end_ns);
        } else {
            step.repeats = same ? same->repeats + 1 : 0;
            if (same)
                step.label = bytes_of(heap_format(ctx->heap, "%.*s (%u)", BYTES_ARG(step.label), step.repeats + 1));
            if (!vec_push(ctx->heap, &windows->steps, step))
                return;
            *latest = windows->steps.count;
        }
        *map_at(&marked, map_pair(marker->track, (uint32_t)*latest)) = true;
        *map_at(&latest_by_track, marker->track) = *latest;
    }
    if (heap_failed(&scratch))
        heap_fail(ctx->heap);
}

static void find_markers(struct worker_context *ctx, struct step_windows *windows)
{
    const struct worker *worker = ctx->worker;
    VEC(struct track_marker) markers = {0};
    VEC_EACH (ref, &worker->trace.steps_and_collectives) {
        const struct span *span = worker_span(worker, *ref);
        struct interval marker = {span->start_ns, span->end_ns};
        struct bytes label = step_marker_number(worker_text(worker, span->name));
        while (label.size > 1 && label.data[0] == '0')
            label = bytes_after(label, 1);
        uint32_t stated = worker_attr_text(worker, span->attrs, ATTR_STEP_LABEL);
        label = stated ? worker_text(worker, stated) : label;
        if (span->role == ROLE_STEP && label.size)
            vec_push(ctx->heap, &markers,
                     (struct track_marker){{.label = label, .marker = marker, .window = marker}, ref->track});
    }
    vec_sort(ctx->heap, &markers, marker_before, NULL);
    if (markers.count)
        gather_steps(ctx, windows, markers.items, markers.count);
    vec_free(ctx->heap, &markers);
}

// How many steps start at or before the instant. The answer for the previous launch is nearly always still right.
static size_t steps_started(const struct step_windows *windows, int64_t time_ns, size_t guess)
{
    const struct step *steps = windows->steps.items;
    size_t low = 0, high = windows->steps.count;
    if (guess && steps[guess - 1].marker.start_ns <= time_ns &&
        (guess == high || steps[guess].marker.start_ns > time_ns))
        return guess;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (steps[middle].marker.start_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// The first of `count` steps whose marker lasts until the instant, or `count`. Unless markers overlap it is the last.
static size_t first_lasting(const int64_t *latest_end_ns, size_t count, int64_t time_ns)
{
    size_t low = count > 1 && latest_end_ns[count - 2] < time_ns ? count - 1 : 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (latest_end_ns[middle] < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Lengthens each window to the end of what its step launched. Of several markers around a launch the first is enough,
// as later windows end no earlier. Returns the start of what the first step launched.
static int64_t cover_launches(struct worker_context *ctx, struct step_windows *windows)
{
    const struct worker *worker = ctx->worker;
    struct step *steps = windows->steps.items;
    int64_t *latest_end_ns = HEAP_ARRAY(ctx->heap, int64_t, windows->steps.count), first_start_ns = INT64_MAX;
    if (!latest_end_ns)
        return first_start_ns;
    for (size_t i = 0; i < windows->steps.count; i++)
        latest_end_ns[i] = max_i64(steps[i].marker.end_ns, i ? latest_end_ns[i - 1] : INT64_MIN);
    size_t started = 0;
    EACH_SPAN (event, worker, ROLES_DEVICE) {
        struct span_ref ref = worker_launch(worker, event);
        if (ref.index == NO_SPAN)
            continue;
        const struct span *launch = worker_span(worker, ref);
        started = steps_started(windows, launch->start_ns, started);
        size_t first = first_lasting(latest_end_ns, started, launch->end_ns), count = windows->steps.count;
        if (first == started)
            continue;
        steps[first].window.end_ns = max_i64(steps[first].window.end_ns, event->end_ns);
        first_start_ns = first ? first_start_ns : min_i64(first_start_ns, event->start_ns);
        for (size_t i = count - min_size(count, 2); i < started; i++)
            steps[i].launched_count += steps[i].marker.end_ns >= launch->end_ns;
    }
    heap_free(ctx->heap, latest_end_ns);
    return first_start_ns;
}

// The device runs behind the host, so a step starts only when the work before it has ended.
static void place_windows(struct worker_context *ctx, struct step_windows *windows)
{
    int64_t first_start_ns = cover_launches(ctx, windows), previous_end_ns = INT64_MIN;
    EACH_SPAN (event, ctx->worker, first_start_ns == INT64_MAX ? 0 : ROLES_DEVICE) {
        if (event->start_ns >= first_start_ns)
            break;
        if (event->end_ns < first_start_ns)
            previous_end_ns = max_i64(previous_end_ns, event->end_ns);
    }
    VEC_EACH (step, &windows->steps) {
        step->window.start_ns = max_i64(step->window.start_ns, previous_end_ns);
        previous_end_ns = step->window.end_ns = max_i64(step->window.end_ns, step->window.start_ns);
    }
}

static int64_t median_length(struct heap *heap, const struct step *steps, size_t count)
{
    int64_t *lengths_ns = HEAP_ARRAY(heap, int64_t, count);
    for (size_t i = 0; lengths_ns && i < count; i++)
        lengths_ns[i] = interval_length(steps[i].window);
    int64_t median_ns = lengths_ns ? median_of(heap, lengths_ns, count) : 0;
    heap_free(heap, lengths_ns);
    return median_ns;
}

static void choose_counted(struct heap *heap, struct step *steps, size_t count)
{
    const struct step *last = &steps[count - 1];
    if (count > 1 && ((__int128)interval_length(last->window) * 100 <
                          (__int128)median_length(heap, steps, count - 1) * STUB_LENGTH_PCT ||
                      last->launched_count * 100 < last[-1].launched_count * STUB_LAUNCHES_PCT))
        count--;
    int64_t median_ns = median_length(heap, steps, count);
    bool is_warm_up = median_ns > 0;
    for (size_t i = 0; i < count; i++) {
        is_warm_up &= interval_length(steps[i].window) / WARM_UP_TIMES_MEDIAN >= median_ns;
        // Each recording in the file can end in a stub.
        bool is_stub = i + 1 < count && steps[i + 1].repeats > steps[i].repeats && i &&
                       steps[i - 1].repeats == steps[i].repeats &&
                       (__int128)interval_length(steps[i].window) * 100 <
                           (__int128)min_i64(median_ns, interval_length(steps[i - 1].window)) * STUB_LENGTH_PCT;
        steps[i].counted = !is_warm_up && !is_stub;
    }
}

static void build(struct worker_context *ctx, void *value)
{
    struct step_windows *windows = value;
    struct interval work = ctx->worker->trace.work_extent;
    const bool *names = context_marker_names(ctx);
    if (names)
        find_named_markers(ctx, windows, names);
    else
        find_markers(ctx, windows);
    windows->marked = windows->steps.count;
    if (windows->marked && !ctx->worker->trace.conventions.steps_as_marked &&
        (!names || ctx->worker->trace.roles & ROLES_DEVICE))
        place_windows(ctx, windows);
    else if (!windows->marked && work.start_ns != UNKNOWN)
        vec_push(ctx->heap, &windows->steps, (struct step){.label = BYTES("0"), .marker = work, .window = work});
    if (windows->steps.count)
        choose_counted(ctx->heap, windows->steps.items, windows->steps.count);
}

const struct step_windows *context_step_windows(struct worker_context *ctx)
{
    static const struct cached cached = {sizeof(struct step_windows), build};
    return context_cached(ctx, &cached);
}
