// A profile of stacks is too thin or too broken to trust. Neither costs time, so nothing is at stake.
#include "analyze/samples/profile_rule.h"

static void look_for_thinness(struct table *table, const struct profiles_row *profile)
{
    if (!is_thin(profile, profile->total))
        return;
    // The 95% interval of a share of one half, which has the widest.
    int points = (int)fmin(50, ceil(100 * 1.96 * 0.5 / sqrt((double)profile->samples)));
    finding_add(
        table,
        &(struct finding){
            .kind = FINDING_thin_profile,
            .message = heap_format(table->heap, "With only %s, a function's share can be off by %d points.",
                                   say_counted(table->heap, profile->samples, "sample"), points),
            .advice = "Record for longer or at a higher rate: 1,000 samples give shares to within about 3 points.",
            .evidence.table = "profiles"});
}

// One way in which a profile can be broken: `part` of `whole` is, and from `least_pct` on that is a finding.
struct breakage {
    const char *subject;
    int64_t part, whole, least_pct;
    const char *evidence; // it follows a share
    const char *advice;
};

static void judge_breakage(struct table *table, const struct breakage *breakage)
{
    int64_t part = breakage->part, whole = breakage->whole;
    if (part == UNKNOWN || percent_cell(part, whole) < breakage->least_pct * 100 || part > whole)
        return;
    finding_add(table,
                &(struct finding){.kind = FINDING_broken_stacks,
                                  .subject = bytes_of(breakage->subject),
                                  .message = heap_format(table->heap, "%s %s", say_share(table->heap, part, whole),
                                                         breakage->evidence),
                                  .advice = breakage->advice,
                                  .evidence.table = "profiles"});
}

static void look_for_breakage(struct table *table, const struct profiles_row *profile)
{
    int64_t kept = profile->samples == UNKNOWN ? profile->total : profile->samples;
    int64_t taken = profile->lost == UNKNOWN ? kept : add_saturating(kept, profile->lost);
    const struct breakage breakages[] = {
        {"incomplete stacks", profile->incomplete, profile->total, 10,
         "of the stacks were not followed to their end by the recorder, so some of their frames are missing.",
         "Trust total rather than self, or record again with a higher limit on depth."},
        {"lost samples", profile->lost, taken, 10, "of the samples were lost, and the rest may not be typical.",
         "Record again at a lower rate, with larger buffers, or on a quieter machine."},
        {"unnamed frames", profile->unnamed, profile->total, 25, "of the profile is in code that has no name.",
         "Install the debug symbols or build without stripping, have a JIT write its perf map, and resolve the "
         "symbols on the machine that was profiled."},
        {"shallow stacks", profile->shallow, profile->total, 50,
         "of the stacks have only one or two frames, so callers' totals are probably too low.",
         "Build with -fno-omit-frame-pointer, or record with `perf record --call-graph dwarf`."},
    };
    for (size_t i = 0; i < COUNT_OF(breakages); i++)
        judge_breakage(table, &breakages[i]);
}

static void conclude(const struct run_context *run, struct table *table)
{
    enum weight_unit unit;
    const struct profiles_row *profile = run_profile(run, &unit);
    if (!profile)
        return;
    look_for_thinness(table, profile);
    look_for_breakage(table, profile);
}

const struct analysis weak_profile_rule = {
    RULE(weak_profile),
    .conclude = conclude,
    .merged_inputs = (const struct analysis *const[]){&profiles_analysis, NULL},
};
