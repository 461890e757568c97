// Whether more or less of an experiment's metric is better, as far as its name tells.
#pragma once

#include "base/bytes.h"

enum direction {
    DIRECTION_UNKNOWN,
    DIRECTION_LOWER,
    DIRECTION_HIGHER,
    DIRECTION_NEITHER, // a built-in metric that only describes a run, such as how many cores it kept busy
};

// docs/statistics.md has the rules.
enum direction metric_direction(struct bytes profiler, struct bytes metric);
// Whether the name ends in a unit that divides, as `tokens_per_s` and `mb_s` do.
bool metric_is_rate(struct bytes metric);
// "lower", "higher", "neither", or null.
const char *direction_word(enum direction direction);
