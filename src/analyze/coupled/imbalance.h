// The regions in which a few PETs of a component spend far longer than the others.
#pragma once

#include "analyze/coupled/run.h"

struct imbalance {
    uint32_t path;
    int64_t mean_ns, excess_ns; // of the slowest PET over that mean
    int64_t pets;               // that the mean is over: those that skip a region that is no phase count as 0
};

struct imbalances {
    struct imbalance *items; // none lies inside another
    size_t count, capacity;
};

struct imbalances imbalances_of(const struct coupled_run *run);
