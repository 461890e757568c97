#include "read/esmf/replay.h"

#include "read/esmf/esmf.h"

struct open_call {
    int64_t start_ns, children_ns;
    uint32_t region, path, span;
};

static uint32_t category_of(struct replay *replay, const struct region *region)
{
    uint32_t *category = &replay->categories[region->is_phase];
    if (!*category)
        *category = worker_category(replay->names->worker, region->is_phase ? BYTES("phase") : BYTES("region"));
    return *category;
}

void replay_enter(struct replay *replay, struct region *region, const struct ctf_event *event)
{
    struct worker *worker = replay->names->worker;
    struct track *track = &worker->trace.tracks.items[replay->track];
    if (!region)
        return;
    uint32_t parent = replay->stack.count ? vec_last(&replay->stack)->path : 0;
    if (replay->gives_totals && (!region->path || region->parent != parent)) {
        region->parent = parent;
        if (!(region->path = region_path(worker, parent, region->name)))
            return;
    }
    struct open_call call = {event->time_ns, 0, (uint32_t)(region - replay->names->regions.items), region->path,
                             (uint32_t)track->spans.count};
    if (replay->gives_spans) {
        struct span span = {event->time_ns, event->time_ns, region->name, .category = category_of(replay, region)};
        if (track->spans.count >= NO_SPAN)
            heap_fail(&worker->heap);
        if (heap_failed(&worker->heap) || !vec_push(&worker->heap, &track->spans, span))
            return;
    }
    region->open_count += vec_push(&worker->heap, &replay->stack, call);
}

// Returns the region's index.
static uint32_t close_innermost(struct replay *replay, int64_t time_ns, int64_t offset)
{
    struct worker *worker = replay->names->worker;
    struct open_call call = replay->stack.items[--replay->stack.count];
    replay->names->regions.items[call.region].open_count--;
    int64_t length_ns = max_i64(time_ns - call.start_ns, 0);
    if (replay->gives_spans)
        worker->trace.tracks.items[replay->track].spans.items[call.span].end_ns = call.start_ns + length_ns;
    if (!replay->gives_totals)
        return call.region;
    if (UNLIKELY(time_ns < call.start_ns || length_ns < call.children_ns))
        notice_wrapped(worker, 1, offset);
    path_totals_add(&worker->totals.own.items[call.path],
                    (struct path_totals){1, length_ns, max_i64(length_ns - call.children_ns, 0), length_ns, length_ns});
    if (replay->stack.count)
        accumulate(&vec_last(&replay->stack)->children_ns, length_ns);
    return call.region;
}

void replay_exit(struct replay *replay, struct region *region, const struct ctf_event *event)
{
    struct worker *worker = replay->names->worker;
    if (!region)
        return;
    if (!region->open_count) {
        worker_notice(worker, NOTICE_end_without_begin, replay->gives_totals, event->offset, NULL);
        return;
    }
    while (close_innermost(replay, event->time_ns, event->offset) != (uint32_t)(region - replay->names->regions.items))
        worker_notice(worker, NOTICE_region_never_left, replay->gives_totals, event->offset, NULL);
}

uint32_t replay_finish(struct replay *replay, int64_t time_ns)
{
    uint32_t innermost = replay->stack.count ? vec_last(&replay->stack)->path : 0;
    while (replay->stack.count)
        close_innermost(replay, time_ns, UNKNOWN);
    return innermost;
}
