// The groups of PETs that run the same components, the work of each, and a better split of the PETs among them.
#pragma once

#include "analyze/coupled/run.h"

// A component on one group.
struct group_member {
    uint32_t group;
    struct bytes component; // empty on a group that runs none
    struct bytes owner;     // the driver's child that it is or is part of: what a configuration gives PETs to
    double work_ns;         // summed over the PETs
    uint32_t largest_phase;
    int64_t slowest_pet; // in that phase
    const char *bounds;  // the owner's line for the better split, on the first of its members; or null
};

struct pet_group {
    VEC(struct bytes) pets;     // their names, in order
    double work_ns, waiting_ns; // summed over them
    size_t better_count;
    const struct group_member *members; // at least one, the one with most work first
    size_t member_count;
};

struct pet_groups {
    VEC(struct pet_group) groups; // by their first PET
    VEC(struct group_member) members;
    const struct pet_group *limiting; // the one whose PETs have the most work each
    int64_t saving_ns;                // by the better split; if it is 0 that split is the present one
    bool has_gaps;                    // some PETs were not recorded or do not count, so there are no bounds
};

// For a run that was not read from a summary. False when the heap fails.
bool pet_groups_of(const struct coupled_run *run, struct pet_groups *groups);

// The time on each of `count` PETs.
static inline int64_t time_each(double sum_ns, size_t count)
{
    double each_ns = sum_ns / (double)count;
    return each_ns >= 0x1p63 ? INT64_MAX : each_ns > 0 ? (int64_t)each_ns : 0;
}

// All that a summary tells of a component.
struct summed_component {
    struct bytes name;
    int64_t work_ns; // the sum of the greatest totals of its innermost phases
    uint32_t largest_phase;
};

struct summed_components {
    struct summed_component *items; // the one with most work first
    size_t count, capacity;
};

struct summed_components summed_components_of(const struct coupled_run *run);
