// What the search for a run's causes gives.
#pragma once

#include "analyze/causes/evidence.h"

struct replayed_causes {
    struct table candidates; // see findings/rule.h
    struct evidence_tables evidence;
};

extern const struct analysis replayed_causes_rule;

// It is worked out once for a run, by that rule: list the rule among your inputs. Null when the heap has failed.
const struct replayed_causes *run_causes(const struct run_context *run);
