// What the diagnosis of a coupled model keeps of each PET: those whose trace states its totals (model/totals.h).
//
// Which PETs form a group is known only once all are read, and a row for each PET and path would not scale. But PETs
// that have the same phases always end up in one group. So that set, their *layout*, is a key, and they merge by it.
#pragma once

#include "analyze/analysis.h"

// Of these, a run's diagnosis uses only the best that it has.
enum pet_source { SOURCE_PARTIAL_PET, SOURCE_WHOLE_PET, SOURCE_SUMMARY };

#define PET_LAYOUTS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(pet, NUMBER, NONE, "") \
    X(host, TEXT, NONE, "") \
    X(source, NUMBER, NONE, "") \
    X(partial, FLAG, NONE, "") \
    X(layout, NUMBER, NONE, "A hash of its source and the paths of its phases.")

#define LAYOUT_PATHS_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(layout, NUMBER, KEY, "") \
    X(path, PATH, KEY, "") \
    X(source, NUMBER, MAX, "") \
    X(pets, COUNT, SUM, "") \
    X(mean_ns, DURATION, MEAN, "") \
    X(min_ns, DURATION, MIN, "") \
    X(min_pet, NUMBER, WITH_PREVIOUS, "") \
    X(max_ns, DURATION, MAX, "") \
    X(max_pet, NUMBER, WITH_PREVIOUS, "") \
    X(calls, COUNT, WITH_PREVIOUS, "On that PET.") \
    X(longest_ns, DURATION, WITH_PREVIOUS, "Of those calls.") \
    X(mean_self_ns, DURATION, MEAN, "") \
    X(least_self_ns, DURATION, MIN, "") \
    X(least_self_pet, NUMBER, WITH_PREVIOUS, "") \
    X(least_self_calls, COUNT, WITH_PREVIOUS, "") \
    X(most_self_ns, DURATION, MAX, "") \
    X(most_self_pet, NUMBER, WITH_PREVIOUS, "") \
    X(most_self_calls, COUNT, WITH_PREVIOUS, "") \
    X(sum_x, REAL, SUM, "For the correlation of the PET's number, x, with its total, y.") \
    X(sum_xx, REAL, SUM, "") \
    X(sum_xy, REAL, SUM, "") \
    X(sum_yy, REAL, SUM, "")

struct pet_layouts_row {
    PET_LAYOUTS_COLUMNS(ROW_FIELD)
};

struct layout_paths_row {
    LAYOUT_PATHS_COLUMNS(ROW_FIELD)
};

extern const struct analysis pet_layouts_analysis, layout_paths_analysis;

// For an analysis that calls coupled_run_of.
#define COUPLED_INPUTS \
    .inputs = (const struct analysis *const[]){&pet_layouts_analysis, NULL}, \
    .merged_inputs = (const struct analysis *const[]) \
    { \
        &layout_paths_analysis, NULL \
    }

// Sums of these stand for sets: two that differ are as good as never equal.
uint64_t member_hash(struct bytes name, uint64_t seed);
