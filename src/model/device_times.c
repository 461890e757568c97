#include "model/device_times.h"

// A time of 0 is a missing one if everything else begins at least this much later.
#define FAR_FROM_ZERO_NS (INT64_C(3600) * 1000000000)
// Events on one stream do overlap a little, and clocks are coarse. One overruns if it outlasts a later one by this
// much.
#define LEAST_OVERRUN_NS INT64_C(1000000)
// Likewise where events that run side by side may be drawn on one stream: the branches of a graph, and collectives.
#define LEAST_CONCURRENT_OVERRUN_NS INT64_C(1000000000)

// ---- Times of 0

// Besides device events this takes in the labels and waits that are drawn over them, which get their times from them.
static bool may_lack_time(const struct track *track, const struct span *span)
{
    return !span->start_ns && !span_is(span, ROLES_OPS) && (span->role == ROLE_CALL || track->roles & ROLES_DEVICE);
}

static size_t count_timeless(const struct track *track)
{
    size_t count = 0;
    while (count < track->spans.count && may_lack_time(track, &track->spans.items[count]))
        count++;
    return count;
}

static bool drop_timeless(struct worker *worker)
{
    if (worker->extent.start_ns != 0)
        return false;
    int64_t rest_start_ns = INT64_MAX;
    VEC_EACH (track, &worker->trace.tracks) {
        size_t count = count_timeless(track);
        if (count < track->spans.count)
            rest_start_ns = min_i64(rest_start_ns, track->spans.items[count].start_ns);
    }
    if (rest_start_ns == INT64_MAX || rest_start_ns < FAR_FROM_ZERO_NS)
        return false;
    VEC_EACH (track, &worker->trace.tracks) {
        size_t count = count_timeless(track);
        struct span *spans = track->spans.items;
        for (size_t i = 0; i < count; i++) {
            if (spans[i].role == ROLE_CALL)
                links_forget_call(&worker->trace.links, spans[i].link);
            worker_notice(worker, NOTICE_time_missing, 1, UNKNOWN, NULL);
        }
        if (count)
            memmove(spans, spans + count, (track->spans.count -= count) * sizeof *spans);
    }
    return true;
}

// ---- Overruns

static bool overruns(const struct span *event, const struct span *next)
{
    bool may_be_concurrent = (event->link && event->link == next->link) || event->role == ROLE_COMM_KERNEL;
    return event->end_ns - next->end_ns >= (may_be_concurrent ? LEAST_CONCURRENT_OVERRUN_NS : LEAST_OVERRUN_NS);
}

// It goes backwards, so that an event is compared with a successor that has been mended.
static bool cut_overruns(struct worker *worker, struct track *track)
{
    const struct span *next = NULL;
    bool changed = false;
    for (size_t i = track->spans.count; i-- > 0;) {
        struct span *event = &track->spans.items[i];
        if (!span_is(event, ROLES_DEVICE) || !span_length(event))
            continue;
        if (next && UNLIKELY(event->end_ns > next->end_ns) && overruns(event, next)) {
            event->end_ns = next->start_ns;
            worker_notice(worker, NOTICE_kernel_overrun, 1, UNKNOWN, NULL);
            changed = true;
        }
        next = event;
    }
    return changed;
}

bool device_times_mend(struct worker *worker)
{
    if (worker->trace.conventions.device_events_nest || !(worker->trace.roles & ROLES_WORK))
        return false;
    bool changed = drop_timeless(worker);
    VEC_EACH (track, &worker->trace.tracks)
        if (track->roles & ROLES_DEVICE)
            changed |= cut_overruns(worker, track);
    return changed;
}
