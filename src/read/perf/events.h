// Which of a recording's events count. Private to this folder.
#pragma once

#include "base/buffer.h"
#include "base/strpool.h"

enum event_match {
    EVENT_UNWANTED,
    EVENT_RELATED, // it is the wanted one with modifiers or terms, as "cycles:u" is to "cycles"
    EVENT_WANTED,
};

struct perf_event {
    uint32_t name; // the same on every kind of core
    enum event_match match;
    int64_t sample_count, first_offset;
};

struct perf_events {
    struct heap *heap;
    const char *wanted;            // by --event; if it is null, all are wanted alike
    struct strpool printed, names; // as perf printed them, and as we call them
    VEC(struct perf_event) items;  // by id in `printed`
    uint32_t last;                 // of the sample before, likewise
    struct perf_event chosen;      // the first that matches best
};

void perf_events_init(struct perf_events *events, struct heap *heap, const char *wanted);

enum event_verdict {
    SAMPLE_SKIPPED,
    SAMPLE_COUNTS,
    SAMPLE_STARTS_ANEW, // it counts, and no earlier sample does
};

// Call it with the event of each sample.
enum event_verdict perf_events_judge(struct perf_events *events, struct bytes printed, int64_t offset);

// The events that did not count.
struct skipped_events {
    const char *names;
    int64_t sample_count, first_offset;
};

// Of those that match at least so well.
struct skipped_events perf_events_skipped(const struct perf_events *events, enum event_match least);
