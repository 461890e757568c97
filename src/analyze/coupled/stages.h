// A coupled model's time by stage.
#pragma once

#include "analyze/analysis.h"

#define STAGES_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(stage, TEXT, KEY, "`run`, and then those of `initialize`, `finalize` and `other` that took any time.") \
    X(total_ns, DURATION, SAME, "Its time on the slowest PET.") \
    X(share_pct, PERCENT, SAME, "Its share of all the stages.") \
    X(driver, TEXT, SAME, "Of `run`: the phase that calls the connectors. Without one, everything counts as `run`.") \
    X(partial, FLAG, SAME, "Whether the figures are partial, as no PET's are whole.") \
    X(left_out, COUNT, SAME, "The PETs that do not count here, in `components` or in findings, as theirs are partial.")

struct stages_row {
    STAGES_COLUMNS(ROW_FIELD)
};

extern const struct analysis stages_analysis;
