// `diff --fail-above`: whether the inputs can be trusted, and the exit status.
#pragma once

#include "cli/read_session.h"
#include "compare/diff.h"

// Fails if part of either side was lost. Lost samples are left to the gate's rule.
MUST_USE struct error *diff_check_damage(const struct read_session sessions[2]);
// Why the figures could hide a change or show a false one, or null.
const char *diff_doubt(const struct read_session sessions[2], const struct diff *diff);
// Sets the call's status if the gate trips, and fails if it cannot judge.
MUST_USE struct error *diff_gate(const struct read_session sessions[2], const struct diff *diff, double threshold_pct);
