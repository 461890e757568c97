// The pattern of a collective, told from its name, and how much of a message that pattern moves over each link.
#pragma once

#include "base/bytes.h"

#include <stdint.h>

struct pattern {
    const char *type; // such as "all_reduce"; null if the name is not known
    int rounds;       // how often all but a rank's own part of the message travels; 0 if it travels whole, once
    bool gathers;     // the message is all the ranks' inputs together
    bool between_two; // its counterpart on another rank has another name, or there is none
};

// Never null.
const struct pattern *pattern_of(struct bytes name);
// Bus bandwidth over algorithm bandwidth, as NCCL's tests define it. NaN if that needs a group size that is UNKNOWN.
double pattern_bus_factor(const struct pattern *pattern, int64_t group_size);
