// Runs a model again with other durations. Each node gets a *shift*: how much later it is than it was measured to be.
#pragma once

#include "analyze/replay/model.h"

// Factors on durations, and edges that no longer hold. What is null changes nothing. It lives on the model's heap.
struct change {
    float *by_use, *by_part;
    float *host_by_member; // for the host's time that is in the lag of an edge, and so has no path
    bool *dropped;         // by edge
};

// These give the array, of all ones or all false if it was null. They give null when the heap fails.
float *change_uses(const struct model *model, struct change *change);
float *change_parts(const struct model *model, struct change *change);
float *change_hosts(const struct model *model, struct change *change);
bool *change_edges(const struct model *model, struct change *change);
void change_deinit(const struct model *model, struct change *change);

static ALWAYS_INLINE double part_factor(const struct model *model, const struct change *change, uint32_t part)
{
    return (double)(change->by_use ? change->by_use[model->part_uses[part]] : 1) *
           (change->by_part ? change->by_part[part] : 1);
}

// Makes the change a lasting part of the model.
void model_apply(struct model *model, const struct change *change);

struct replay {
    const struct model *model;
    double *own_ns;   // by node: the change of its own work
    double *shift_ns; // by node
};

// Returns false when the model's heap fails. The replay starts as one that changes nothing.
bool replay_init(struct replay *replay, const struct model *model);
void replay_deinit(struct replay *replay);
// Replays the model as it is now, with the change on top, if there is one.
void replay_run(struct replay *replay, const struct change *change);

static inline double replayed_ns(const struct replay *replay, const struct model_step *step)
{
    return fmax((double)step->timed_ns + replay->shift_ns[step->end] - replay->shift_ns[step->from], 0);
}

// The mean over the members' counted steps.
double replay_step_ns(const struct replay *replay);

// After a replay without a change on top: the edge that decided when the node was ready. Null for an origin.
const struct edge *replay_critical_edge(const struct replay *replay, uint32_t index);

struct critical_node {
    uint32_t node;
    double share; // of the counted steps whose path it is on
};

struct criticality {
    // By use: how much the mean step changes with it, for small changes. No cut of its time gains more than its share.
    double *by_use_ns;
    VEC(struct critical_node) nodes;
    double lag_ns;              // likewise for all lags
    double crossings, inferred; // the edges between lanes on a mean step's path, and those of them that are inferred
};

// After a replay without a change on top. It lives on the model's heap. Returns false when that has failed.
bool replay_criticality(const struct replay *replay, struct criticality *criticality);
// A path can reach back before its step's start, mostly into a wait for a backlog. This cuts it to the step's length.
void criticality_clip(const struct model *model, struct criticality *criticality, double step_ns);
