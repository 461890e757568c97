// What `diff` doubts of a comparison, and the answer of --fail-above.
#pragma once

#include "cli/shared/read_session.h"
#include "compare/diff.h"

// Both sides, and what messages call each.
struct named_sides {
    const struct read_session *sessions;
    const char *names[2];
};

struct named_sides sides_by_path(const struct read_session sessions[2]);
// Fails if part of either side was lost. Lost samples are left to the gate's rule.
MUST_USE struct error *diff_check_damage(struct named_sides sides);
// Why the figures could hide a change or show a false one, or null.
const char *diff_doubt(struct named_sides sides, const struct diff *diff);

struct gate_answer {
    bool trips;
    const char *message; // null if it passes outright
};

// Fails if it cannot judge.
MUST_USE struct error *ask_gate(struct named_sides sides, const struct diff *diff, double threshold_pct,
                                struct gate_answer *answer);
// Sets the call's status if the gate trips, and fails if it cannot judge.
MUST_USE struct error *diff_gate(const struct read_session sessions[2], const struct diff *diff, double threshold_pct);
