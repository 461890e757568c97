// Compares each recording with the one before it of its process, and a process's first with all of its rank or host.
#include "analyze/workers/recordings.h"

#include "analyze/findings/wording.h"
#include "base/text.h"

// No program stops, starts again and loads its framework in less.
#define LEAST_RELAUNCH_NS INT64_C(1000000000)

struct recording_outline recording_outline_of(struct worker_context *ctx)
{
    const struct worker *worker = ctx->worker;
    int64_t pid = 0;
    VEC_EACH (track, &worker->trace.tracks)
        if (track->roles & ROLES_OPS && text_to_integer(worker_text(worker, track->pid), &pid))
            break;
    const struct step_windows *windows =
        pid > 0 && !worker->trace.conventions.steps_as_marked ? context_step_windows(ctx) : NULL;
    if (!windows || windows->work.start_ns == UNKNOWN)
        return (struct recording_outline){0};
    return (struct recording_outline){
        pid, {context_time(ctx, windows->work.start_ns), context_time(ctx, windows->work.end_ns)}, windows->outline};
}

void recording_outline_encode(const struct recording_outline *outline, struct buffer *out)
{
    wire_add(out, outline->pid);
    wire_add(out, outline->time.start_ns);
    wire_add(out, outline->time.end_ns);
    wire_add(out, outline->steps.count);
    wire_add(out, outline->steps.counted_count);
    wire_add(out, outline->steps.first_number);
    wire_add(out, outline->steps.last_number);
    wire_add(out, outline->steps.median_ns);
    wire_add(out, outline->steps.launched_count);
    wire_add(out, outline->steps.only_loads);
}

void recording_outline_decode(struct recording_outline *outline, struct pb_reader *reader)
{
    outline->pid = wire_number(reader);
    outline->time.start_ns = wire_number(reader);
    outline->time.end_ns = wire_number(reader);
    outline->steps.count = wire_number(reader);
    outline->steps.counted_count = wire_number(reader);
    outline->steps.first_number = wire_number(reader);
    outline->steps.last_number = wire_number(reader);
    outline->steps.median_ns = wire_number(reader);
    outline->steps.launched_count = wire_number(reader);
    outline->steps.only_loads = wire_number(reader);
}

void recording_log_init(struct recording_log *log, struct heap *heap)
{
    *log = (struct recording_log){heap, .processes.heap = heap, .places.heap = heap};
}

static bool counts_on(const struct recording_outline *earlier, const struct recording_outline *later)
{
    return earlier->steps.last_number != UNKNOWN && later->steps.first_number > earlier->steps.last_number;
}

static const char *judge_stub(struct heap *heap, const struct recording_outline *before,
                              const struct recording_outline *own)
{
    bool starts_over =
        own->steps.first_number != UNKNOWN && before->steps.last_number != UNKNOWN && !counts_on(before, own);
    if (own->time.start_ns < before->time.end_ns || starts_over || !step_outline_is_stub(&own->steps, &before->steps))
        return NULL;
    return heap_format(heap, "its only step is incomplete (%s, against %s in the cycle before)",
                       say_duration(heap, own->steps.median_ns), say_duration(heap, before->steps.median_ns));
}

// A process that counts on from the other's last step has taken over its work.
static const char *judge_launch(struct heap *heap, const struct recording_outline *others,
                                const struct recording_outline *own, const char *place)
{
    bool is_later = own->time.start_ns > others->time.start_ns;
    const struct recording_outline *earlier = is_later ? others : own, *later = is_later ? own : others;
    int64_t gap_ns = add_saturating(later->time.start_ns, -earlier->time.end_ns);
    if (gap_ns < LEAST_RELAUNCH_NS || counts_on(earlier, later))
        return NULL;
    return heap_format(heap, "it was recorded %s %s another process of the same %s", say_duration(heap, gap_ns),
                       is_later ? "after" : "before", place);
}

static void widen(struct recording_outline *all, const struct recording_outline *own)
{
    if (!all->pid)
        *all = *own;
    if (own->time.start_ns < all->time.start_ns) {
        all->time.start_ns = own->time.start_ns;
        all->steps.first_number = own->steps.first_number;
    }
    if (own->time.end_ns > all->time.end_ns) {
        all->time.end_ns = own->time.end_ns;
        all->steps.last_number = own->steps.last_number;
    }
}

// Sets `*word` to its kind. Null for a worker that has only a name of the user's choice: nothing says that
// another would be in its place.
static const char *place_of(struct heap *heap, const struct identity *identity, int64_t rank, const char **word)
{
    const char *stamp = identity->cycle == UNKNOWN ? NULL : strrchr(identity->worker, '.');
    *word = rank != UNKNOWN ? "rank" : identity->host ? "host" : "name";
    if (rank != UNKNOWN)
        return heap_format(heap, "rank %lld", (long long)rank);
    if (identity->host)
        return heap_format(heap, "host %s", identity->host);
    return stamp ? heap_format(heap, "name %.*s", BYTES_ARG(bytes_between(identity->worker, stamp))) : NULL;
}

struct recording_verdict recording_log_add(struct recording_log *log, const struct identity *identity, int64_t rank,
                                           const struct recording_outline *outline)
{
    struct heap *heap = log->heap;
    struct recording_verdict verdict = {0};
    if (!outline->pid)
        return verdict;
    const char *word, *place_name = place_of(heap, identity, rank, &word);
    const char *process_name = heap_format(heap, "%lld %s %s", (long long)outline->pid,
                                           identity->host ? identity->host : "", place_name ? place_name : "");
    size_t process = strpool_intern(&log->processes, bytes_of(process_name));
    size_t place = place_name ? strpool_intern(&log->places, bytes_of(place_name)) : 0;
    if (!vec_extend(heap, &log->latest, process + 1) || !vec_extend(heap, &log->spans, place + 1))
        return verdict;
    struct recording_outline *before = &log->latest.items[process], *others = &log->spans.items[place];
    if (before->pid)
        verdict.stub = judge_stub(heap, before, outline);
    else if (place && others->pid)
        verdict.other_launch = judge_launch(heap, others, outline, word);
    if (!verdict.stub)
        *before = *outline;
    widen(others, outline);
    return verdict;
}
