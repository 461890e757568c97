// A coupled model's call tree over all its PETs (ESMF's word for ranks), and the part of it that is the run phase. The
// folder's tables and rules all start from it. docs/coupled-models.md has the definitions.
#pragma once

#include "analyze/analysis.h"
#include "base/bytes.h"

// ---- What is kept of each PET

// Where figures come from, the best last. A run's diagnosis uses only the best source that the run has.
enum pet_source { SOURCE_PARTIAL_PET, SOURCE_WHOLE_PET, SOURCE_SUMMARY };

// Two internal tables, of the PETs whose trace states its totals (model/totals.h).
//
// Which PETs form a group is known only once all are read, and a row for each PET and path would not scale. But PETs
// that have the same phases always end up in one group. So that set, their *layout*, is a key, and they merge by it.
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

// A set of names is known by the sum of its elements' hashes. Two sets that differ practically never have the same sum.
uint64_t set_element_hash(struct bytes name, uint64_t seed);

// ---- The run

// What the name of a region says. A phase of a component reads "[ATM] RunPhase1".
struct region_name {
    struct bytes component, label; // the component is empty unless it is a phase
    bool is_connector;             // a phase that moves data between components: "[ATM-TO-OCN] RunPhase1"
    bool is_waiting;               // time that is spent on the PETs that were early, rather than on the slow ones
};

// A figure on the PET where it is least or greatest.
struct extreme {
    int64_t ns, pet, calls;
};

struct coupled_path {
    uint32_t parent;
    struct bytes name;
    struct region_name parsed;

    int64_t pets;             // that have it; 0 if only PETs that do not count have it
    __int128 sum_ns, self_ns; // over those
    struct extreme least, most, least_self, most_self;
    int64_t longest_ns; // of the calls on the PET with the most; UNKNOWN from a summary
    double sum_x, sum_xx, sum_xy, sum_yy;

    bool has_phase_child, has_phase_below, has_connector_child;
    bool in_run;  // it is below the driver
    bool waiting; // by its name, or as it is inside such a region
    // Of a path that is `in_run`: the innermost phase of a component that it is or is in, and the outermost; or 0.
    uint32_t work_phase, outer_phase;
};

struct coupled_run {
    struct heap *heap;
    const struct table *layouts, *rows; // the two inputs; paths have the ids of the second
    enum pet_source source;             // of the rows that count
    size_t left_out_count;              // PETs whose figures are partial, where others' are whole
    bool partial;

    struct coupled_path *paths; // by id; the root has the `pets` of the run
    uint32_t path_count;
    uint32_t driver;  // 0 if there is none: then every path is `in_run`
    int64_t run_ns;   // the driver's greatest total; without one, `whole_ns`
    int64_t whole_ns; // the sum of the top level's greatest totals
};

// For an analysis with COUPLED_INPUTS. False if no worker of the run states totals, or if the heap fails.
bool coupled_run_of(const struct run_context *ctx, struct coupled_run *run);
// Its names, joined by ';'. It lives on the heap.
struct bytes coupled_path_text(const struct coupled_run *run, uint32_t path);
// Null for a PET that was not read.
const struct pet_layouts_row *coupled_pet(const struct coupled_run *run, int64_t pet);
// A sentence with a space before it about PETs with partial figures, or "".
const char *coupled_caveat(const struct coupled_run *run);

// Declares `row` as a pointer to each row of one of the inputs that counts.
#define EACH_COUNTED(type, row, run, table) \
    TABLE_EACH (const struct type, row, (run)->table) \
        if ((row)->source == (run)->source)
