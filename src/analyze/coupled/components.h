// A coupled model's components: their PETs, work and waiting, and a better split of the PETs.
#pragma once

#include "analyze/analysis.h"

#define COMPONENTS_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(component, TEXT, KEY, "Its name; null for PETs that run none.") \
    X(group, NUMBER, KEY, "PETs that run the same components are a group. They count from 1, by their first PET.") \
    X(pets, TEXT, SAME, "The group's PETs, with ranges.") \
    X(pet_count, COUNT, SAME, "How many they are.") \
    X(work_ns, DURATION, SAME, "The component's time in the run phase less its waiting, as a mean over those PETs.") \
    X(group_work_ns, DURATION, SAME, "That of all the group's components. The group with the most limits the run.") \
    X(waiting_ns, DURATION, SAME, "The group's time in connectors, MPI calls, barriers and waits, as a mean.") \
    X(better_count, COUNT, SAME, "The group's PETs in the best split of the same number of PETs.") \
    X(saving_ns, DURATION, SAME, "How much less work the busiest PET of the run would then have.") \
    X(petlist_bounds, TEXT, SAME, "A line of configuration for that split. Each is given once.") \
    X(better_work_ns, DURATION, SAME, "What `group_work_ns` would be in that split.")

struct components_row {
    COMPONENTS_COLUMNS(ROW_FIELD)
};

extern const struct analysis components_analysis;
