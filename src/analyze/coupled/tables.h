// The tables of a coupled model: its time by stage (`stages`), its components with a better split of the PETs
// (`components`), and the regions of its run phase (`run_regions`).
#pragma once

#include "analyze/analysis.h"

#define STAGES_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(stage, TEXT, KEY, \
      "`run`, `initialize`, `finalize` or `other`. The last three are listed only if they took any time.") \
    X(total_ns, DURATION, SAME, "Its time on the slowest PET (ESMF's word for a rank).") \
    X(share_pct, PERCENT, SAME, "Its share of all the stages.") \
    X(driver, TEXT, SAME, \
      "For `run`: the driver's phase, which calls the connectors. If there is none, all time counts as `run`.") \
    X(partial, FLAG, SAME, "Whether the figures are partial, because no PET was recorded completely.") \
    X(left_out, COUNT, SAME, \
      "How many PETs were recorded incompletely, and are left out here, in `components` and in findings.")

struct stages_row {
    STAGES_COLUMNS(ROW_FIELD)
};

extern const struct analysis stages_analysis;

#define COMPONENTS_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(component, TEXT, KEY, "The component's name. Null for PETs that run no component.") \
    X(group, NUMBER, KEY, \
      "PETs that run the same components form a group. Groups are numbered from 1, in the order of their first PETs.") \
    X(pets, TEXT, SAME, "The group's PETs, with ranges.") \
    X(pet_count, COUNT, SAME, "How many PETs the group has.") \
    X(work_ns, DURATION, SAME, \
      "The component's time in the run phase without its waiting, as a mean over the group's PETs.") \
    X(group_work_ns, DURATION, SAME, \
      "The work of all the group's components together. The group with the most work limits the run.") \
    X(waiting_ns, DURATION, SAME, \
      "The group's time in connectors, MPI calls, barriers and waits, as a mean over its PETs.") \
    X(better_count, COUNT, SAME, "How many PETs the group gets in the best split of the same total.") \
    X(saving_ns, DURATION, SAME, "How much less work the run's busiest PET would have with that split.") \
    X(petlist_bounds, TEXT, SAME, "The configuration line for that split. Each line appears on one row only.") \
    X(better_work_ns, DURATION, SAME, "What `group_work_ns` would be in that split.") \
    X(part_of, TEXT, SAME, \
      "The top-level component that this one is, or is inside. A configuration assigns PETs to top-level components.") \
    X(sampled, FLAG, SAME, \
      "Whether some of the run's PETs are missing or incomplete, so that the PET counts are too low.")

struct components_row {
    COMPONENTS_COLUMNS(ROW_FIELD)
};

extern const struct analysis components_analysis;

#define RUN_REGIONS_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(path, PATH, KEY, "The call path, starting at the driver.") \
    X(waiting, FLAG, SAME, "Whether it is a connector, an MPI call, a barrier or a wait, or is inside one.") \
    X(self_ns, DURATION, SAME, \
      "Its self time on the PET with the most; for a waiting region, on the PET with the least.") \
    X(share_pct, PERCENT, SAME, "`self_ns` as a share of the run phase.") \
    X(pet, NUMBER, SAME, "The PET that `self_ns` is from.") \
    X(calls, COUNT, SAME, "How often it ran on that PET.") \
    X(mean_self_ns, DURATION, SAME, "The mean self time of the PETs that have the path.") \
    X(pet_count, COUNT, SAME, "How many PETs have the path.")

struct run_regions_row {
    RUN_REGIONS_COLUMNS(ROW_FIELD)
};

extern const struct analysis run_regions_analysis;
