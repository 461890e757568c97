// The runs of an experiment, in the order in which they are made.
#pragma once

#include "experiment/core/config.h"
#include "read/experiment/layout.h"

// One of the things that are compared: a subject on a device and, in a web experiment, in a browser.
struct variant {
    size_t device;
    const struct subject *subject;
    const struct browser *browser; // may be null
    const char *folder;            // below the experiment's
    size_t planned_count, done_count;
    int64_t spent_ns; // on the runs that are done, where that is known
    bool is_begun;    // by this process, and not yet ended
};

struct planned_run {
    int64_t id, repetition;
    size_t variant;
};

struct schedule {
    struct heap *heap;
    const struct config *config;
    int64_t seed;
    uint64_t random;
    VEC(struct variant) variants;
    VEC(struct planned_run) runs; // those that are done come first
    size_t done_count;
};

// When the heap fails, the schedule is not to be used.
void schedule_init(struct schedule *schedule, struct heap *heap, const struct config *config, int64_t seed);
// Replaces the runs by those that the file lists.
MUST_USE struct error *schedule_restore(struct schedule *schedule, const struct progress_file *progress);
// Call it before each run. If the next would end a subject before the config's least time is spent, it adds runs.
void schedule_extend(struct schedule *schedule);

// Counts the next run as done.
void schedule_advance(struct schedule *schedule, int64_t spent_ns);
// How many of a device's runs are done, and how many are left.
void schedule_count_device(const struct schedule *schedule, size_t device, size_t *done, size_t *left);
// An estimate, or UNKNOWN.
int64_t schedule_time_left_ns(const struct schedule *schedule);
