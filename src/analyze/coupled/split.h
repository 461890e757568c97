// `whatif` for a coupled model: the best split of a number of PETs within the user's limits, and its run phase. It is
// worked out from the tables `components` and `stages`, which a saved run has too.
#pragma once

#include "base/error.h"
#include "table/table.h"

enum { SPLIT_MOST_PETS = 10000000 };

// A figure for each of some names. A name is a component, a component that has others inside it, or "group2".
struct named_counts {
    struct named_count {
        struct bytes name;
        size_t count; // from 1 to SPLIT_MOST_PETS
    } * items;
    size_t count, capacity;
};

struct split_request {
    struct named_counts pets; // that the measured run had
    struct named_counts minimums, multiples;
    size_t total; // 0 for as many as it had
};

#define SPLIT_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(component, TEXT, KEY, "As in `components`.") \
    X(part_of, TEXT, SAME, "Likewise.") \
    X(group, NUMBER, KEY, "Likewise.") \
    X(pets_before, COUNT, SAME, "The group's PETs in the measured run.") \
    X(pets_after, COUNT, SAME, "The group's PETs in the new split.") \
    X(work_before_ns, DURATION, SAME, "The work of each of the group's PETs, as measured.") \
    X(work_after_ns, DURATION, SAME, "The work of each of the group's PETs in the new split.") \
    X(before_ns, DURATION, SAME, "The run phase, as measured.") \
    X(after_ns, DURATION, SAME, "The run phase, as predicted.") \
    X(petlist_bounds, TEXT, SAME, "The line for UFS, on the first row of each `part_of`.") \
    X(pet_list, TEXT, SAME, "The value of `petList` for ESMX, on the same row.")

struct split_row {
    SPLIT_COLUMNS(ROW_FIELD)
};

extern const struct table_decl split_decl;

struct split {
    struct table rows; // at least one
    size_t pets_before, pets_after;
    VEC(const char *) caveats; // sentences. The first is what the prediction assumes
};

// The answer lives on the heap. The error says why the run has none.
MUST_USE struct error *split_of(struct heap *heap, const struct split_request *request, const struct table *components,
                                const struct table *stages, struct split *split);
