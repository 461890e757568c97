// What the rules about profiles of stacks share.
#pragma once

#include "analyze/findings/rule.h"
#include "analyze/samples/profiles.h"

// With fewer samples, a share can be off by more than 10 points.
enum { FEWEST_SAMPLES = 100 };

// The run's profiles as one, or null. The rule has `profiles` among its merged inputs.
static inline const struct profiles_row *run_profile(const struct run_context *run, enum weight_unit *unit)
{
    const struct table *profiles = run->input(run, &profiles_analysis, true);
    const struct profiles_row *profile = profiles->row_count ? table_row(profiles, 0) : NULL;
    *unit = weight_unit_named(table_text(profiles, profile ? profile->unit : UNKNOWN));
    return profile && profile->total > 0 ? profile : NULL;
}

// Whether so much weight of the profile says too little. A stack for every event is no sample, and is exact.
static inline bool is_thin(const struct profiles_row *profile, int64_t weight)
{
    return profile->samples != UNKNOWN && profile->traced != true &&
           (__int128)weight * profile->samples < (__int128)FEWEST_SAMPLES * profile->total;
}
