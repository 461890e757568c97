// What changed between two sides, with noise told from change. docs/diff.md has the definitions.
#pragma once

#include "compare/side.h"

// Steps that one side drops as warm-up, and for which the other has no match.
struct unmatched_steps {
    const char *first, *last; // their labels
    size_t count;             // on the worker where they take longest
    double length_ns;         // together
};

struct step_alignment {
    struct unmatched_steps before, after;
    // A step afterwards, without those that match the baseline's warm-up and with all others. Its `steps` is 0 if
    // those are simply the counted ones.
    struct figure whole_after;
    size_t warm_up_count; // the most of any worker on either side
};

#define DIFF_NAME_COLUMNS(X) \
    X(table, TEXT, KEY, "The table that the name is of.") \
    X(name, TEXT, KEY, "The operator, kernel, span, path or function.")
#define DIFF_VERDICT_COLUMN(X) X(verdict, TEXT, SAME, "grew, shrank, appeared, vanished, noise or same.")
#define DIFF_TIME_COLUMNS(X) \
    DIFF_NAME_COLUMNS(X) \
    X(before_ns, DURATION, SAME, "Its time before.") \
    X(after_ns, DURATION, SAME, "Its time after.") \
    X(change_ns, DURATION, SAME, "After minus before.") \
    X(noise_ns, DURATION, SAME, "A change no greater than this may be chance; null if that cannot be judged.") \
    X(calls_before, REAL, SAME, "How often it ran before.") \
    X(calls_after, REAL, SAME, "How often it ran after.") \
    DIFF_VERDICT_COLUMN(X) \
    X(shape_before, TEXT, SAME, "An op's most common input shapes before, if they changed.") \
    X(shape_after, TEXT, SAME, "And after.") \
    X(baseline_noise_ns, DURATION, SAME, "The noise if both runs varied as much as the run before.")
// The type of the weights follows their unit.
#define DIFF_STACK_COLUMNS(X, WEIGHT) \
    DIFF_NAME_COLUMNS(X) \
    X(before_pct, PERCENT, SAME, "Its share of all self weight before.") \
    X(after_pct, PERCENT, SAME, "Its share after.") \
    X(change_pct, PERCENT, SAME, "The share after minus the share before, in percentage points.") \
    X(noise_pct, PERCENT, SAME, "A change no greater than this may be chance; null if that cannot be judged.") \
    DIFF_VERDICT_COLUMN(X) \
    X(self_before, WEIGHT, SAME, "Its own weight before.") \
    X(self_after, WEIGHT, SAME, "Its own weight after.") \
    X(self_change, WEIGHT, SAME, "After minus before.") \
    X(self_noise, WEIGHT, SAME, "A change no greater than this may be chance; null if that cannot be judged.") \
    X(total_before, WEIGHT, SAME, "Its weight with that of its callees, before.") \
    X(total_after, WEIGHT, SAME, "Its weight with that of its callees, after.") \
    X(total_change, WEIGHT, SAME, "After minus before.") \
    X(total_noise, WEIGHT, SAME, "The noise of that change.") \
    X(unit, TEXT, SAME, "What the weights count: ns, samples, bytes or count.")

enum change_verdict { VERDICT_GREW, VERDICT_SHRANK, VERDICT_APPEARED, VERDICT_VANISHED, VERDICT_NOISE, VERDICT_SAME };

// One figure on both sides.
struct movement {
    double before, after;
    double noise;          // NaN if it cannot be judged
    double baseline_noise; // what the baseline's spread alone would give; NaN likewise
};

static inline double movement_change(const struct movement *m) { return m->after - m->before; }
static inline bool movement_is_noise(const struct movement *m) { return fabs(movement_change(m)) <= m->noise; }

struct change {
    const char *table;
    struct bytes name, shape_before, shape_after;
    struct movement figure; // what is compared: ns, a weight, or with `shares` a percentage
    double calls_before, calls_after;
    enum change_verdict verdict;
    struct movement self, self_pct, total, total_pct; // of a function
};

static inline double change_of(const struct change *change) { return movement_change(&change->figure); }

struct diff_options {
    const char *table; // null for the usual ones
    bool shares;       // of stack samples, rather than their weights
};

struct diff {
    enum diff_kind kind;
    bool per_step, shares, has_whole;
    bool summed;                 // the workers are separate jobs
    bool of_compiler;            // two builds are compared by their compiler's time, and not by their length
    struct change whole;         // its noise is from the spread of the quicker side alone
    VEC(struct change) changes;  // the largest growth first
    VEC(struct change) classes;  // of kernels, likewise; only if no table was chosen
    const char *device_table;    // of `changes` unless a table was chosen: kernels, or on unlike devices another
    const char *outside_measure; // of the time outside ops: the finest that both sides have
    struct diff_count {
        size_t workers;
        int64_t steps;  // the most of a worker, if per step
        int64_t weight; // of functions, in the side's own unit
        double scale;   // from that to the diff's unit
        double idle;    // the weight that is left out of the whole, in the diff's unit
        const struct diff_side *side;
    } before, after;
    const char *unit; // of the figures: "ns", or that of the weights

    // If per step.
    struct step_alignment alignment;
    bool has_cycle;        // there is time between the steps
    struct movement cycle; // a step and that time
};

// Whether the sides can be compared only if they are read again with `all_spans`.
bool diff_needs_spans(const struct diff_side *before, const struct diff_side *after);
// Whether the side has workers of another kind than those that are compared.
bool diff_leaves_out(const struct diff *diff, const struct diff_side *side);
// The diff lives on the heap, and borrows from the sides.
MUST_USE struct error *diff_compare(struct heap *heap, const struct diff_side *before, const struct diff_side *after,
                                    struct diff_options options, struct diff *diff);

const struct table_decl *diff_decl(const struct diff *diff);
// Adds one change to a table of that declaration.
void diff_add_row(const struct diff *diff, const struct change *change, struct table *table);
