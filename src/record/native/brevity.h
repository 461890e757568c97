// Finds the CPU time of threads and processes that live only briefly.
//
// The kernel starts a whole period for each new thread, so the time after a thread's last sample is never sampled, and
// a thread that is shorter than the period has no sample at all. While that would lose much, a second event samples
// many times as fast, and one of so many of its samples is kept in place of the usual ones.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { BREVITY_PERIOD_NS = 250000 }; // the shortest that the fast event gets

struct brevity {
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

// The fast event's period is at least `least_period_ns`. A command starts fast, as it may be all over before we decide.
void brevity_init(struct brevity *brevity, int64_t period_ns, int64_t least_period_ns, bool is_command, int64_t now_ns);
// From now on there is no fast event.
void brevity_give_up(struct brevity *brevity);
// For each sample of the usual event, wanted or not: every process that has the events pays for the fast one.
void brevity_note_period(struct brevity *brevity);
// Whether a sample of the fast event, or of the usual one, is to be recorded.
bool brevity_keeps(struct brevity *brevity, bool is_fast, int64_t time_ns);
// How many recorded samples are missing when the kernel's are.
int64_t brevity_count_lost(struct brevity *brevity, int64_t kernel_count);
void brevity_note_end(struct brevity *brevity, int64_t born_ns, int64_t ended_ns, bool was_sampled);
// Returns whether `is_fast` has changed.
bool brevity_decide(struct brevity *brevity, int64_t now_ns);
