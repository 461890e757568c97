// The regions of a coupled model's run phase, with work told from waiting.
#pragma once

#include "analyze/analysis.h"

#define RUN_REGIONS_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(path, PATH, KEY, "As in `regions`, but from the driver on.") \
    X(waiting, FLAG, SAME, "Whether it is a connector, an MPI call, a barrier or a wait, or is inside one.") \
    X(self_ns, DURATION, SAME, "Its self time on the PET that has the most; for waiting, on the one with the least.") \
    X(share_pct, PERCENT, SAME, "That as a share of the run phase.") \
    X(pet, NUMBER, SAME, "That PET.") \
    X(calls, COUNT, SAME, "Its calls there.") \
    X(mean_self_ns, DURATION, SAME, "The mean self time of the PETs that have the path.") \
    X(pet_count, COUNT, SAME, "How many they are.")

struct run_regions_row {
    RUN_REGIONS_COLUMNS(ROW_FIELD)
};

extern const struct analysis run_regions_analysis;
