// On-CPU samples of native code, taken by the kernel's perf events. The process is never stopped.
#pragma once

#include "record/native/address_space.h"
#include "record/native/rings.h"

#include <stdbool.h>
#include <stdint.h>

// Finds the CPU time of threads and processes that live only briefly.
//
// The kernel starts a whole period for each new thread, so the time after a thread's last sample is never sampled, and
// a thread that is shorter than the period has no sample at all. While that would lose much, a second event samples
// many times as fast, and one of so many of its samples is kept in place of the usual ones.
struct fast_rate {
    int64_t period_ns; // that a sample stands for
    int64_t ratio;     // of the fast event's rate to the usual one; 1 if there is no fast event
    bool is_fast;
    int64_t switched_ns; // when `is_fast` last changed

    int64_t window_end_ns;        // when the next two are summed anew
    int64_t sampled_ns, tails_ns; // CPU time that was sampled, and that the usual rate misses at the ends of threads

    int64_t position, chosen; // in the current `ratio` fast samples
    uint64_t random;
    int64_t lost_remainder;

    int64_t missed_count, missed_ns; // threads too brief for even the fastest event, and their lifetimes
};

// The events on one process. Its later threads and children inherit them.
struct perf_attachment {
    struct ids events;      // descriptors
    struct ids fast_events; // those that are switched on for brief threads
};

enum process_choice { PROCESS_UNKNOWN, PROCESS_WANTED, PROCESS_UNWANTED };

// Start one zeroed, and set the first group.
struct perf_sampler {
    const struct sampler_config *config;
    struct objects *objects;
    struct sample_counts *counts;
    void *context;
    // For what the process ran at that time. PROCESS_UNKNOWN for one that the caller does not know, or no longer.
    enum process_choice (*judge)(void *context, int pid, int64_t time_ns);
    void (*emit)(void *context, const struct live_stack *stack);

    bool lacks_kernel_time;   // we may not sample during system calls
    int64_t unfollowed_count; // samples of children that were not asked for
    int64_t shallow_count;    // of one or two frames

    struct fast_rate fast_rate;

    struct heap heap;
    struct rings rings;
    struct buffer records, held; // the last few milliseconds wait, as another CPU may yet report what came before them
    VEC(struct perf_process) processes;
    struct callchain callchain;
    struct live_frames frames;
};

void perf_sampler_deinit(struct perf_sampler *sampler);
// With `at_exec` it begins when the process next runs a program.
MUST_USE struct error *perf_sampler_attach(struct perf_sampler *sampler, int pid, bool at_exec,
                                           struct perf_attachment *attachment);
void perf_sampler_detach(struct perf_sampler *sampler, struct perf_attachment *attachment);
// Decides whether the fast events are needed. If it returns true, call perf_sampler_switch for every attachment.
bool perf_sampler_adapt(struct perf_sampler *sampler, int64_t now_ns);
void perf_sampler_switch(const struct perf_sampler *sampler, const struct perf_attachment *attachment);
// Emits what has been sampled up to that time.
void perf_sampler_collect(struct perf_sampler *sampler, int64_t until_ns);
