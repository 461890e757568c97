// The changes that are worth a curve in `whatif_curves`: the fixes of the findings, and what is most on the critical
// path.
#pragma once

#include "analyze/replay/replay.h"
#include "base/text.h"

enum target_kind { TARGET_OP, TARGET_WORK, TARGET_HOST, TARGET_DEVICE, TARGET_NETWORK };

struct target {
    enum target_kind kind;
    struct bytes name; // of an op
    const char *ranks; // as for `--on`; empty for all
    int64_t priority;  // of the finding that it mends, or UNKNOWN
};

struct targets {
    struct target *items;
    size_t count, capacity;
};

// One for each finding, and then the most telling others until they are so many. `blamed` is the table
// `finding_workers`. They live on `heap`.
struct targets choose_targets(struct heap *heap, const struct replay *measured, const struct table *blamed,
                              size_t most);
