// Puts a cause into words: the span to look at, the workers, and the `whatif` that shows its gain.
#pragma once

#include "analyze/causes/search.h"

// The span that holds most of what a cause costs.
struct subject {
    struct bytes name; // empty if none does
    const bool *paths; // those that lie within it; null if the heap has failed
    bool on_host;      // most of the cost is time of the host, and not of a device
    bool is_untraced;  // it is time in no span
    double share;      // of the cost
    double focus;      // how much more of its own time is cost than of all time of its kind; 1 is no more
};

// Of the spans that hold over half, the one with least other time in it; with `deepest`, simply the deepest.
struct subject subject_of(const struct search *search, const struct proposal *cause, bool deepest);

struct subject_time {
    double now_ns, mended_ns, calls;
};

// In a mean step of the member, on the subject's side: the host or the device. `paths` may be null, for all.
struct subject_time time_within(const struct search *search, const struct proposal *cause, uint32_t member,
                                const bool *paths, bool on_host);

// Flags the members that lose at least this share of what the worst does, and sets `worst`. If that is all, none is
// singled out. Returns how many they are.
size_t blame_members(const struct search *search, struct proposal *cause, double least_share);

// ---- Words, which live on the search's heap

static inline const char *say_time(struct heap *heap, double ns) { return say_duration(heap, duration_cell(ns)); }
// "74.0 ms a step", or "222 ms" if the trace marks no steps.
const char *say_each_step(const struct search *search, double ns);
// "rank3", "rank2-3,rank9", or "Every worker" for all of several.
const char *say_members(const struct search *search, const bool *members);
// The verb's form that goes with that: the first for one worker or all, else the second.
const char *say_verb(const struct search *search, const bool *members, const char *singular, const char *plural);
const char *say_subject(const struct search *search, const struct subject *subject);
// "4-5,9". Null if one of them has no rank.
const char *say_ranks(const struct search *search, const bool *members);

// As the two below write it.
double rounded_factor(double factor);
// The options of `whatif` that scale the name on these members. Null if they cannot be chosen, as they have no ranks.
const char *whatif_scale(const struct search *search, struct bytes name, double factor, const bool *members);
// Likewise for an option such as "--device".
const char *whatif_option(const struct search *search, const char *option, double factor, const bool *members);
