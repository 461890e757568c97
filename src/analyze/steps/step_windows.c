// Finds the markers, joins those that are one step, has their windows placed, and sets warm-up and stubs aside.
#include "analyze/steps/step_windows.h"

#include "analyze/steps/placement.h"
#include "base/regex.h"
#include "base/sort.h"
#include "base/text.h"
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

// The names of the spans that are steps, where those are not the framework's own markers.
struct marker_names {
    bool *matches; // by the worker's string; may be null
    bool of_server;
};

// A job that trains as well, as in reinforcement learning, is no server.
static void find_server_names(struct worker_context *ctx, struct marker_names *names)
{
    const struct strpool *strings = &ctx->worker->strings;
    enum server_mark best = SERVER_MARK_NONE;
    for (uint32_t id = 1; id < strpool_size(strings) && best != SERVER_MARK_LABEL; id++) {
        enum server_mark mark = server_mark_of(strpool_get(strings, id));
        best = mark > best ? mark : best;
    }
    for (uint32_t id = 1; best && id < strpool_size(strings); id++)
        if (name_is(strpool_get(strings, id), NAME_GRADIENT_OP))
            return;
    names->matches = best ? HEAP_ARRAY(ctx->heap, bool, strpool_size(strings)) : NULL;
    names->of_server = names->matches;
    for (uint32_t id = 1; names->matches && id < strpool_size(strings); id++)
        names->matches[id] = server_mark_of(strpool_get(strings, id)) == best;
}

static void build_marker_names(struct worker_context *ctx, void *value)
{
    struct marker_names *names = value;
    const struct strpool *strings = &ctx->worker->strings;
    if (!ctx->settings.step_marker) {
        if (ctx->worker->trace.roles & ROLES_WORK && !ctx->worker->trace.conventions.steps_as_marked)
            find_server_names(ctx, names);
        return;
    }
    names->matches = HEAP_ARRAY(ctx->heap, bool, strpool_size(strings));
    for (uint32_t id = 1; names->matches && id < strpool_size(strings); id++) {
        names->matches[id] = regex_matches(ctx->settings.step_marker, strpool_get(strings, id).data);
        names->of_server |= names->matches[id] && server_mark_of(strpool_get(strings, id));
    }
}

static struct marker_names marker_names_of(struct worker_context *ctx)
{
    static const struct cached cached = {sizeof(struct marker_names), build_marker_names};
    const struct marker_names *names = context_cached(ctx, &cached);
    return names ? *names : (struct marker_names){0};
}

const bool *context_marker_names(struct worker_context *ctx) { return marker_names_of(ctx).matches; }

// One inside another is no step of its own, though it may be the one that describes the batch. Nor is the copy of a
// label that is drawn over a device's stream.
static void find_named_markers(struct worker_context *ctx, struct step_windows *windows, const bool *names)
{
    for (int on_device = 0; on_device < 2 && !windows->steps.count; on_device++) {
        VEC_EACH (track, &ctx->worker->trace.tracks) {
            const struct span *outer = NULL;
            if (((track->roles & ROLES_DEVICE) != 0) != on_device)
                continue;
            VEC_EACH (span, &track->spans) {
                if (!names[span->name])
                    continue;
                struct interval marker = {span->start_ns, span->end_ns};
                if (!outer || !span_contains(outer, span)) {
                    outer = span;
                    if (!vec_push(ctx->heap, &windows->steps, (struct step){.marker = marker, .window = marker}))
                        return;
                }
                server_describe_batch(worker_text(ctx->worker, span->name), &vec_last(&windows->steps)->batch);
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

static void place_windows(struct worker_context *ctx, struct step_windows *windows)
{
    struct step *steps = windows->steps.items;
    size_t count = windows->steps.count;
    struct placed_step *placed = HEAP_ARRAY(ctx->heap, struct placed_step, count);
    if (!placed)
        return;
    for (size_t i = 0; i < count; i++)
        placed[i] = (struct placed_step){steps[i].marker, steps[i].window,
                                         .opens_recording = !i || steps[i].repeats > steps[i - 1].repeats};
    steps_place(ctx, &(struct placed_steps){placed, count, windows->serving});
    for (size_t i = 0; i < count; i++) {
        steps[i].marker = placed[i].marker;
        steps[i].window = placed[i].window;
        steps[i].launched_count = placed[i].launched_count;
    }
    heap_free(ctx->heap, placed);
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

static bool is_cut_short(int64_t length_ns, int64_t median_ns, int64_t launched_count, int64_t launched_before)
{
    return (__int128)length_ns * 100 < (__int128)median_ns * STUB_LENGTH_PCT ||
           launched_count * 100 < launched_before * STUB_LAUNCHES_PCT;
}

static void choose_counted(struct heap *heap, struct step *steps, size_t count)
{
    const struct step *last = &steps[count - 1];
    if (count > 1 && is_cut_short(interval_length(last->window), median_length(heap, steps, count - 1),
                                  last->launched_count, last[-1].launched_count))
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

// A server's steps differ with their batches, so length tells nothing. Those count that had requests and whose work the
// trace holds; or all, if there are none such.
static void choose_served(struct step_windows *windows)
{
    bool any_launched = false, any_counted = false;
    VEC_EACH (step, &windows->steps)
        any_launched |= step->launched_count > 0;
    VEC_EACH (step, &windows->steps)
        any_counted |= step->counted = step->batch.phase != PHASE_EMPTY && (step->launched_count || !any_launched);
    struct step *last = vec_last(&windows->steps);
    if (windows->steps.count > 1 && last[-1].counted && last->batch.phase == PHASE_DECODE &&
        last[-1].batch.phase == PHASE_DECODE &&
        last->launched_count * 100 < last[-1].launched_count * STUB_LAUNCHES_PCT)
        last->counted = false;
    VEC_EACH (step, &windows->steps) {
        step->counted |= !any_counted;
        bool follows = step > windows->steps.items && step[-1].counted;
        step->gap_ns = follows ? max_i64(step->window.start_ns - step[-1].window.end_ns, 0) : UNKNOWN;
    }
}

// ---- A stub in a file of its own

static bool only_loads(const struct worker *worker)
{
    if (worker->trace.roles & (ROLES_KERNELS | ROLES(ROLE_COLLECTIVE)))
        return false;
    VEC_EACH (track, &worker->trace.tracks) {
        const struct span *loader = NULL;
        for (size_t i = 0; track->roles & ROLES(ROLE_OP) && i < track->spans.count; i++) {
            const struct span *span = &track->spans.items[i];
            if (loader && span_contains(loader, span))
                continue;
            if (span->role == ROLE_OP)
                return false;
            loader = span->role == ROLE_LOADER ? span : loader;
        }
    }
    return true;
}

static int64_t number_or_unknown(const struct step *step)
{
    int64_t number;
    return text_to_integer(step_number(step), &number) ? number : UNKNOWN;
}

static void draw_outline(struct worker_context *ctx, struct step_windows *windows, bool numbered)
{
    struct step_outline *outline = &windows->outline;
    outline->first_number = numbered ? number_or_unknown(windows->steps.items) : UNKNOWN;
    outline->last_number = numbered ? number_or_unknown(vec_last(&windows->steps)) : UNKNOWN;
    int64_t *lengths_ns =
        windows->marked && !windows->serving ? HEAP_ARRAY(ctx->heap, int64_t, windows->steps.count) : NULL;
    if (!lengths_ns)
        return;
    VEC_EACH (step, &windows->steps) {
        if (step->counted) {
            lengths_ns[outline->counted_count++] = interval_length(step->window);
            outline->launched_count = step->launched_count;
        }
    }
    outline->count = (int64_t)windows->steps.count;
    outline->median_ns = outline->counted_count ? median_of(ctx->heap, lengths_ns, (size_t)outline->counted_count) : 0;
    outline->only_loads = only_loads(ctx->worker);
    heap_free(ctx->heap, lengths_ns);
}

// A single step before it may be warm-up, or one that did more than most, so it is no measure of one that did work.
bool step_outline_is_stub(const struct step_outline *own, const struct step_outline *before)
{
    if (own->count != 1 || !before->counted_count)
        return false;
    if (own->only_loads && !before->only_loads)
        return true;
    return (before->counted_count > 1 || own->only_loads) &&
           is_cut_short(own->median_ns, before->median_ns, own->launched_count, before->launched_count);
}

static void build(struct worker_context *ctx, void *value)
{
    struct step_windows *windows = value;
    const struct trace *trace = &ctx->worker->trace;
    struct interval work = windows->work = trace->work_extent;
    struct marker_names names = marker_names_of(ctx);
    if (names.matches)
        find_named_markers(ctx, windows, names.matches);
    bool named = windows->steps.count;
    windows->serving = named && names.of_server;
    if (!named && !ctx->settings.step_marker)
        find_markers(ctx, windows);
    windows->marked = windows->steps.count;
    if (windows->marked && !trace->conventions.steps_as_marked && (!named || trace->roles & ROLES_DEVICE))
        place_windows(ctx, windows);
    else if (!windows->marked && work.start_ns != UNKNOWN)
        vec_push(ctx->heap, &windows->steps, (struct step){.label = BYTES("0"), .marker = work, .window = work});
    if (windows->serving)
        choose_served(windows);
    else if (windows->steps.count)
        choose_counted(ctx->heap, windows->steps.items, windows->steps.count);
    draw_outline(ctx, windows, windows->marked && !named);
    if (ctx->identity.is_stub && windows->steps.count)
        windows->steps.items->counted = false;
}

const struct step_windows *context_step_windows(struct worker_context *ctx)
{
    static const struct cached cached = {sizeof(struct step_windows), build};
    return context_cached(ctx, &cached);
}
