// What changed between two sides, with noise told from change. docs/diff.md has the definitions.
#pragma once

#include "compare/side.h"

#define DIFF_NAME_COLUMNS(X) \
    X(table, TEXT, KEY, "The table that the name is of.") \
    X(name, TEXT, KEY, "The operator, kernel, span, path or function.")
#define DIFF_VERDICT_COLUMN(X) X(verdict, TEXT, SAME, "grew, shrank, appeared, vanished, noise or same.")
#define DIFF_TIME_COLUMNS(X) \
    DIFF_NAME_COLUMNS(X) \
    X(before_ns, DURATION, SAME, "Its time before.") \
    X(after_ns, DURATION, SAME, "Its time after.") \
    X(change_ns, DURATION, SAME, "After less before.") \
    X(noise_ns, DURATION, SAME, "A change no greater than this may be chance; null if that cannot be judged.") \
    X(calls_before, REAL, SAME, "How often it ran before.") \
    X(calls_after, REAL, SAME, "How often it ran after.") \
    DIFF_VERDICT_COLUMN(X) \
    X(shape_before, TEXT, SAME, "An op's commonest input shapes before, if they changed.") \
    X(shape_after, TEXT, SAME, "And after.")
#define DIFF_SHARE_COLUMNS(X) \
    DIFF_NAME_COLUMNS(X) \
    X(before_pct, PERCENT, SAME, "Its share of all self weight before.") \
    X(after_pct, PERCENT, SAME, "Its share after.") \
    X(change_pct, PERCENT, SAME, "After less before, in percentage points.") \
    X(noise_pct, PERCENT, SAME, "A change no greater than this may be chance; null if that cannot be judged.") \
    DIFF_VERDICT_COLUMN(X)

enum verdict { VERDICT_GREW, VERDICT_SHRANK, VERDICT_APPEARED, VERDICT_VANISHED, VERDICT_NOISE, VERDICT_SAME };

// Figures are ns or, of functions, percent.
struct change {
    const char *table;
    struct bytes name, shape_before, shape_after;
    double before, after, calls_before, calls_after;
    double noise; // NaN if it cannot be judged
    enum verdict verdict;
};

static inline double change_of(const struct change *change) { return change->after - change->before; }

struct diff {
    enum diff_kind kind;
    bool per_step, has_whole;
    struct change whole;
    VEC(struct change) changes; // the largest growth first
    struct diff_count {
        size_t workers;
        int64_t steps;  // the most of a worker, if per step
        int64_t weight; // of functions
    } before, after;
    const char *unit; // of functions
};

// Whether the sides can be compared only if they are read again with `all_spans`.
bool diff_needs_spans(const struct diff_side *before, const struct diff_side *after);
// Whether the side has workers of another kind than those that are compared.
bool diff_leaves_out(const struct diff *diff, const struct diff_side *side);
// `table` may be null for all. The diff lives on the heap, and borrows from the sides.
MUST_USE struct error *diff_compare(struct heap *heap, const struct diff_side *before, const struct diff_side *after,
                                    const char *table, struct diff *diff);
// The change that exceeds both the threshold and its noise, or null. Fails if there is no figure to judge by.
MUST_USE struct error *diff_gate(const struct diff *diff, double threshold_pct, const struct change **tripping);

const struct table_decl *diff_decl(enum diff_kind kind);
// Adds the changes to a table of that declaration.
void diff_add_rows(const struct diff *diff, struct table *table);
