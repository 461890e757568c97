// The search for the causes of a job's lost time. Each rule here proposes a *cause* with the change that would mend it,
// and a replay gives its gain. The cause with most gain is mended for good, and the rules are asked again.
//
// To add one, write a function that calls search_offer, and list it in greedy.c.
#pragma once

#include "analyze/findings/rule.h"
#include "analyze/replay/names.h"
#include "analyze/replay/replay.h"

struct search;

struct proposal {
    enum finding_kind kind;
    struct change change;
    double gain_ns;    // of a mean step. A rule sets it only if it has no change, or to -1 to withdraw it
    bool *members;     // a flag for each that causes it; null for all
    uint32_t worst;    // of those
    double *saved_ns;  // by use: what the change takes from a mean step. Null if that follows from its `by_use`
    double figures[3]; // for `describe`
    uint32_t path;     // likewise

    // Called if the cause is chosen, before it is mended. It sets the finding's subject, advice and evidence, and its
    // message without the gain. It returns how the sentence on the gain starts, such as "Evened out". It may
    // narrow the change, and then sets the gain anew.
    const char *(*describe)(const struct search *search, struct proposal *cause, struct finding *finding);
};

struct search {
    const struct run_context *run;
    struct model *model;
    struct heap *heap; // the model's
    struct replay replay;
    struct criticality criticality;
    double *critical_ns;          // by path: the same over all members
    double measured_ns, step_ns;  // the mean step as it was, and with the causes so far mended
    double measured_host_ns;      // what a host that is never late would have gained, before any was
    double measured_transfers_ns; // on the critical path then
    unsigned flags;               // those of any member: see enum skeleton_flag
    enum framework_id framework;
    bool found[FINDING_KIND_COUNT];
    struct proposal best; // of this round; it has no `describe` until there is one
};

// The least gain of a finding of that kind.
double search_floor_ns(const struct search *search, enum finding_kind kind);
// Whether a cause that can gain at most this is worth a replay.
bool search_wants(const struct search *search, enum finding_kind kind, double bound_ns);
// The most that a change of uses can gain.
double search_bound_ns(const struct search *search, const struct change *change);
// The host's time on the critical path of a mean step, with the delays of launches.
double search_host_ns(const struct search *search);
double search_transfers_ns(const struct search *search);
// Takes the cause, with all that it points to.
void search_offer(struct search *search, struct proposal *cause);
void proposal_deinit(const struct search *search, struct proposal *cause);
// A cause whose change multiplies the host's time in the marked paths by the factor, on all members. False, and nothing
// is to be freed, if it is not worth a replay.
bool cause_in_paths(struct search *search, struct proposal *cause, const bool *paths, float factor);

static inline const char *search_advice(const struct search *search, enum advice_topic topic)
{
    return framework_advice(search->framework, topic);
}

// ---- The rules

void offer_recompilation(struct search *search);
void offer_startup(struct search *search);
void offer_data_loader(struct search *search);
void offer_slow_step(struct search *search);
void offer_slow_worker(struct search *search);
void offer_uneven_work(struct search *search);
void offer_stage_imbalance(struct search *search);
void offer_slow_link(struct search *search);
void offer_small_collectives(struct search *search);
void offer_unfused_optimizer(struct search *search);
void offer_host_work(struct search *search);
void offer_pageable_copy(struct search *search);
void offer_host_sync(struct search *search);
void offer_remedies(struct search *search);

void offer_communication(struct search *search);
void offer_gpu_idle(struct search *search);
void offer_pipeline_bubble(struct search *search);

// The change that mends `gpu_idle`.
void remove_host_time(const struct model *model, struct change *change);
// Whether a rule of a remedy has proposed a finding that has not been made.
bool has_remedies_left(const struct search *search);

// The rules that word what their remedies amount to (device/remedies.h). A replay decides on their findings.
#define REMEDY_RULES(X) \
    X(unfused_attention) \
    X(misaligned_matmul) X(layout_changes) X(no_tensor_cores) X(exposed_copy) X(unfused_elementwise)
#define X(name) extern const struct analysis name##_rule;
REMEDY_RULES(X)
#undef X
