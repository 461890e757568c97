// The rule for the finding that an allocation failed. It describes each device's last failure.
#include "analyze/findings/rule.h"
#include "analyze/stack_names.h"
#include "frameworks/pytorch/allocator.h"

struct device_failures {
    const struct memory_event *last;
    int64_t count, later_count; // of failures, and of the allocations after the last
    int64_t free_bytes;         // on the device, outside the allocator, or UNKNOWN
};

static void describe_request(struct buffer *message, const struct worker *worker, const struct memory_event *event)
{
    struct heap *heap = message->heap;
    buffer_format(message, "%s could not allocate %s on %s",
                  event->stack ? say_name(heap, bytes_of(stack_location(heap, worker, event->stack))) : "The program",
                  event->bytes > 0 ? say_size(heap, event->bytes) : "memory", worker_text(worker, event->device).data);
    uint32_t own = event->stack ? stack_of_user(worker, event->stack) : 0;
    if (own != event->stack)
        buffer_format(message, ", called from %s", say_name(heap, bytes_of(stack_location(heap, worker, own))));
    buffer_add_char(message, '.');
}

static void add_finding(struct worker_context *ctx, struct table *table, const struct device_failures *failures)
{
    const struct worker *worker = ctx->worker;
    const struct memory_event *event = failures->last;
    struct heap *heap = ctx->heap;
    struct buffer message = {.heap = heap};
    describe_request(&message, worker, event);
    bool has_levels = event->allocated_bytes >= 0 && event->reserved_bytes >= event->allocated_bytes;
    int64_t cached_bytes = has_levels ? event->reserved_bytes - event->allocated_bytes : 0;
    if (has_levels)
        buffer_format(&message, " %s was in use, and the allocator held another %s in fragments.",
                      say_size(heap, event->allocated_bytes), say_size(heap, cached_bytes));
    if (failures->free_bytes >= 0)
        buffer_format(&message, " The device had %s free.", say_size(heap, failures->free_bytes));
    if (failures->count > 1)
        buffer_format(&message, " It is the last of %s.", say_counted(heap, failures->count, "failure"));
    if (failures->later_count)
        buffer_format(&message, " The program went on, with %s more.",
                      say_counted(heap, failures->later_count, "allocation"));
    int64_t spare_bytes = add_saturating(cached_bytes, max_i64(failures->free_bytes, 0));
    const char *advice = ALLOCATOR_ADVICE_OUT_OF_MEMORY;
    // With less than a tenth in pieces, the device is full, and joining them would only put the failure off.
    if (has_levels && event->bytes > 0 && cached_bytes > event->reserved_bytes / 10 && spare_bytes >= event->bytes)
        advice = "It would have fitted if the free memory had been in one piece. " ALLOCATOR_ADVICE_FRAGMENTED;
    else if (has_levels && failures->free_bytes >= 0 &&
             event->bytes > add_saturating(spare_bytes, event->allocated_bytes))
        advice = "This one request is larger than all the memory that the process can get. Check its shape, or "
                 "compute it in parts.";
    struct bytes name = bytes_of(ctx->identity.worker);
    uint32_t subject = event->stack ? samples_leaf(&worker->samples, event->stack)->function : event->device;
    finding_add(table, &(struct finding){.kind = FINDING_out_of_memory,
                                         .worker = name,
                                         .subject = worker_text(worker, subject),
                                         .message = buffer_text(&message),
                                         .advice = advice,
                                         .evidence = {"memory_at_peak", name}});
}

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct trace *trace = &ctx->worker->trace;
    CLEANUP(map_deinit) struct map numbers = {.heap = ctx->heap};
    VEC(struct device_failures) devices = {0};
    VEC_EACH (event, &trace->memory) {
        if (!event->refused && (!devices.count || event->bytes <= 0 || !map_get(&numbers, event->device)))
            continue;
        struct device_failures *failures =
            map_item(&numbers, event->device, &devices, (struct device_failures){.free_bytes = UNKNOWN});
        if (!failures)
            return;
        failures->count += event->refused;
        failures->later_count = event->refused ? 0 : failures->later_count + 1;
        failures->last = event->refused ? event : failures->last;
    }
    VEC_EACH (refusal, &trace->refusals) {
        uint64_t number = map_get(&numbers, refusal->device);
        if (number && devices.items && devices.items[number - 1].last->time_ns == refusal->time_ns)
            devices.items[number - 1].free_bytes = refusal->free_bytes;
    }
    VEC_EACH (failures, &devices)
        add_finding(ctx, table, failures);
}

const struct analysis out_of_memory_rule = {RULE(out_of_memory), .digest = digest};
