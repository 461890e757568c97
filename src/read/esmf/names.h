// What the ids in a stream's events stand for. They hold for one PET only. Private to this folder.
#pragma once

#include "model/worker.h"
#include "read/esmf/packets.h"

// In version 0.6 a node of the PET's call tree; in 0.4 a user's name, or a phase of a component, under any parent.
struct region {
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
    VEC(struct region) regions; // ids have the even indexes, and the phases of 0.4 the odd ones
    struct map phase_numbers, component_numbers;
    VEC(struct component) components;
    uint32_t phase_count;
};

// Version 0.6 gives this id to a root that has no name and no valid figures.
enum { ROOT_ID = 1 };

void region_names_define(struct region_names *names, const struct ctf_event *event);
void region_names_add_component(struct region_names *names, const struct ctf_event *event);
// Each holds until the next call, and is null when the heap fails. The first is also null for the root.
struct region *region_of_id(struct region_names *names, const char *id_field);
struct region *region_of_phase(struct region_names *names, const struct ctf_event *event);
