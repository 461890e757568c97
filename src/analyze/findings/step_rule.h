// What the rules about one worker's counted steps share.
#pragma once

#include "analyze/findings/rule.h"
#include "analyze/parts/counted_steps.h"

// A finding about the studied worker, with its `steps` rows for evidence. It must be over `least_pct` of the steps.
struct finding finding_in_steps(const struct study *study, const struct counted_steps *steps, enum finding_kind kind,
                                int least_pct);
// "74.0 ms a step", or "222 ms" if the trace marks no steps.
const char *say_per_step(struct heap *heap, const struct counted_steps *steps, int64_t ns);
// "74.0 ms of each 412 ms step", or "222 ms of the trace's 1.24 s".
const char *say_of_step(struct heap *heap, const struct counted_steps *steps, int64_t ns);

// Time by name, to find the largest. Start as `{.study = study}`.
struct name_times {
    struct study *study;
    VEC(int64_t) times_ns; // by the worker's string
};

void name_times_add(struct name_times *times, uint32_t name, int64_t ns);
// Of equals, the first in natural order. Empty if none has any time.
struct bytes name_times_largest(const struct name_times *times);
