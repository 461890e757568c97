#include "analyze/device/streams.h"

#include "base/text.h"

struct bytes stream_name(const struct worker *worker, const struct track *track)
{
    struct bytes name = worker_text(worker, track->tid);
    return bytes_starts(name, "stream ") ? bytes_after(name, strlen("stream ")) : name;
}

const struct device *stream_device(const struct worker *worker, const struct track *track)
{
    int64_t id;
    uint64_t number =
        text_to_integer(worker_text(worker, track->pid), &id) ? map_get(&worker->trace.devices_by_id, (uint64_t)id) : 0;
    return number ? &worker->trace.devices.items[number - 1] : NULL;
}

struct load stream_queue(struct worker_context *ctx, const struct track *track)
{
    struct load queue = {0};
    if (!(track->roles & ROLES_DEVICE))
        return queue;
    VEC_EACH (event, &track->spans) {
        if (!span_is(event, ROLES_DEVICE))
            continue;
        struct span_ref launch = worker_launch(ctx->worker, event);
        if (launch.index != NO_SPAN)
            load_add(ctx->heap, &queue, worker_span(ctx->worker, launch)->start_ns, event->start_ns, 1);
    }
    load_settle(ctx->heap, &queue);
    return queue;
}

struct call_share *call_shares_create(struct worker_context *ctx)
{
    const struct worker *worker = ctx->worker;
    struct call_share *shares = HEAP_ARRAY(ctx->heap, struct call_share, worker->trace.links.call_count);
    EACH_SPAN (event, worker, shares ? ROLES_DEVICE : 0) {
        uint32_t launch = links_launch(&worker->trace.links, event->link);
        if (launch != NO_SPAN)
            shares[launch].event_count++;
    }
    return shares;
}

int64_t call_shares_take(struct call_share *shares, const struct worker *worker, const struct span *call)
{
    struct call_share *share = &shares[links_launch(&worker->trace.links, call->link)];
    int64_t share_ns = (span_length(call) - share->taken_ns) / share->event_count--;
    share->taken_ns += share_ns;
    return share_ns;
}

const char *const copy_kind_words[COPY_KINDS] = {
    [COPY_H_TO_D] = "HtoD", [COPY_D_TO_H] = "DtoH", [COPY_D_TO_D] = "DtoD", [COPY_P_TO_P] = "PtoP",
    [COPY_H_TO_H] = "HtoH", [COPY_OTHER] = "other", [COPY_FILL] = "memset"};

enum copy_kind copy_kind_of(const struct worker *worker, const struct span *copy)
{
    return copy->role == ROLE_MEMSET ? COPY_FILL : copy_kind_named(worker_text(worker, copy->name));
}
