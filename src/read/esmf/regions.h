// The timed regions of one PET's stream: what their ids stand for, and the calls that their events make. Private to
// this folder.
#pragma once

#include "model/builder.h"
#include "read/esmf/ctf.h"

// ---- Names

// In version 0.6 a node of the PET's call tree; in 0.4 a user's name, or a phase of a component, under any parent.
struct esmf_region {
    uint32_t name;         // in the worker's strings
    uint32_t open_count;   // for the replay
    uint32_t parent, path; // where it was last met; the path is 0 until then
    uint32_t described_by; // of a phase of 0.4: the component event that gave its name, from 1
    bool is_phase, is_defined, has_profile;
};

// Start as `{.worker = worker, .version = version}`.
struct region_names {
    struct worker *worker;
    enum trace_version version;
    VEC(struct esmf_region) regions; // ids have the even indexes, and the phases of 0.4 the odd ones
    struct map phase_numbers, component_numbers;
    VEC(struct esmf_component) components;
    uint32_t phase_count;
};

// Version 0.6 gives this id to a root that has no name and no valid figures.
enum { ROOT_ID = 1 };

void region_names_define(struct region_names *names, const struct ctf_event *event);
void region_names_add_component(struct region_names *names, const struct ctf_event *event);
// Each holds until the next call, and is null when the heap fails. The first is also null for the root.
struct esmf_region *region_of_id(struct region_names *names, const char *id_field);
struct esmf_region *region_of_phase(struct region_names *names, const struct ctf_event *event);

// ---- Enter and exit events, replayed on a stack. They give spans, and the totals that a stream lacks

// Start with the first four fields.
struct call_replay {
    struct region_names *names;
    uint32_t track;
    bool gives_spans, gives_totals; // notices come only with totals, so that they never depend on the command

    uint32_t categories[2]; // of a user's region and of a phase, once used
    VEC(struct open_region) stack;
};

// The region may be null.
void replay_enter(struct call_replay *replay, struct esmf_region *region, const struct ctf_event *event);
void replay_exit(struct call_replay *replay, struct esmf_region *region, const struct ctf_event *event);
// Closes what is still open, and returns the innermost of those paths, or 0.
uint32_t replay_finish(struct call_replay *replay, int64_t time_ns);
