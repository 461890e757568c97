// What the name of a coupled model's region says. A phase of a component reads "[ATM] RunPhase1".
#pragma once

#include "base/bytes.h"

struct region_name {
    struct bytes component, label; // the component is empty unless it is a phase
    bool is_connector;             // a phase that moves data between components: "[ATM-TO-OCN] RunPhase1"
    bool is_waiting;               // time that is spent on the PETs that were early, rather than on the slow ones
};

struct region_name region_name_of(struct bytes name);
// Only the component, which is quicker.
struct bytes region_component(struct bytes name);
