// A coupled model's call tree over all its PETs, and the part of it that is the run phase. docs/coupled-models.md has
// the definitions.
#pragma once

#include "analyze/coupled/layouts.h"
#include "analyze/coupled/region_names.h"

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
