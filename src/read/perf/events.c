#include "read/perf/events.h"

#include "base/arith.h"

enum { MOST_EVENTS_NAMED = 8 };

void perf_events_init(struct perf_events *events, struct heap *heap, const char *wanted)
{
    *events = (struct perf_events){.heap = heap, .wanted = wanted, .printed.heap = heap, .names.heap = heap};
}

// Intel's cpu_core, cpu_atom and cpu_lowpower, and Arm's and Apple's big and little cores.
static bool is_kind_of_core(struct bytes pmu)
{
    return bytes_starts(pmu, "cpu_") || bytes_starts(pmu, "armv") || bytes_starts(pmu, "apple_");
}

// "cpu_core/cycles/uP" and "cpu_atom/cycles:upp/" are both "cycles:u". Cores differ in how precise they can be.
static void add_name(struct buffer *name, struct bytes printed)
{
    struct bytes rest = printed, pmu = printed, inside;
    bytes_split(&rest, '/', &pmu);
    if (!is_kind_of_core(pmu) || !bytes_split(&rest, '/', &inside)) {
        buffer_add(name, printed);
        return;
    }
    struct bytes event = inside;
    bytes_split(&inside, ':', &event);
    buffer_add(name, event);
    const char *end = printed.data + printed.size;
    for (const char *modifier = event.data + event.size; modifier < end; modifier++) {
        if (strchr(":/pP", *modifier))
            continue;
        buffer_repeat(name, ":", name->count == event.size);
        buffer_add_char(name, *modifier);
    }
}

static enum event_match match_of(struct bytes event, const char *wanted)
{
    if (!wanted || bytes_is(event, wanted))
        return EVENT_WANTED;
    return bytes_starts(event, wanted) && strchr(":/,", event.data[strlen(wanted)]) ? EVENT_RELATED : EVENT_UNWANTED;
}

static struct perf_event describe(struct perf_events *events, struct bytes printed, int64_t offset)
{
    CLEANUP(buffer_deinit) struct buffer buffer = {.heap = events->heap};
    add_name(&buffer, printed);
    struct bytes name = buffer_bytes(&buffer);
    enum event_match by_name = match_of(name, events->wanted), as_printed = match_of(printed, events->wanted);
    // Who names one kind of core gets only that.
    if (as_printed > by_name)
        return (struct perf_event){strpool_intern_valid(&events->names, printed), as_printed, 0, offset};
    return (struct perf_event){strpool_intern_valid(&events->names, name), by_name, 0, offset};
}

static bool is_chosen(const struct perf_events *events, const struct perf_event *event)
{
    return event->match && event->match == events->chosen.match && event->name == events->chosen.name;
}

enum event_verdict perf_events_judge(struct perf_events *events, struct bytes printed, int64_t offset)
{
    if (!bytes_equal(printed, strpool_get(&events->printed, events->last)))
        events->last = strpool_intern(&events->printed, printed);
    if (!vec_extend(events->heap, &events->items, (size_t)events->last + 1))
        return SAMPLE_SKIPPED;
    struct perf_event *event = &events->items.items[events->last];
    if (!event->sample_count)
        *event = describe(events, printed, offset);
    event->sample_count++;
    if (event->match <= events->chosen.match)
        return is_chosen(events, event) ? SAMPLE_COUNTS : SAMPLE_SKIPPED;
    events->chosen = *event;
    return SAMPLE_STARTS_ANEW;
}

struct skipped_events perf_events_skipped(const struct perf_events *events, enum event_match least)
{
    struct skipped_events skipped = {.first_offset = INT64_MAX};
    struct buffer text = {.heap = events->heap};
    struct strpool named = {.heap = events->heap};
    VEC_EACH (event, &events->items) {
        if (!event->sample_count || event->match < least || is_chosen(events, event))
            continue;
        skipped.sample_count += event->sample_count;
        skipped.first_offset = min_i64(skipped.first_offset, event->first_offset);
        struct bytes name = event->name ? strpool_get(&events->names, event->name) : BYTES("samples of no named event");
        size_t known = strpool_size(&named);
        if (known <= MOST_EVENTS_NAMED && strpool_intern(&named, name) >= known)
            buffer_format(&text, "%s%s", text.count ? ", " : "", name.data);
    }
    skipped.names = buffer_text(&text);
    return skipped;
}
