// The rules about profiles of stacks: one call or function dominates, or the profile is too thin or broken to trust.
#include "analyze/findings/rule.h"
#include "analyze/samples/call_rules.h"
#include "analyze/samples/functions.h"
#include "analyze/samples/library_calls.h"
#include "analyze/samples/profiles.h"
#include "analyze/samples/stacks.h"

// The run's profiles as one, or null. The rule has `profiles` among its merged inputs.
static const struct profiles_row *run_profile(const struct run_context *run, enum weight_unit *unit)
{
    const struct table *profiles = run->input(run, &profiles_analysis, true);
    const struct profiles_row *profile = profiles->row_count ? table_row(profiles, 0) : NULL;
    *unit = weight_unit_named(table_text(profiles, profile ? profile->unit : UNKNOWN));
    // That weights or activations fill much of a peak is no fault.
    bool is_peak = profile && bytes_is(table_text(profiles, profile->event), PEAK_MEMORY_EVENT);
    return profile && profile->total > 0 && !is_peak ? profile : NULL;
}

// ---- One function has much of the weight to itself

// Its share of what is not idle, and how far it is ahead of the next function.
enum { LEAST_HUNDREDTHS_PCT = 3300, LEAST_LEAD_HUNDREDTHS_PCT = 15000 };

// A function's name without the file or whatever else follows it, and without its class, module or package.
static struct bytes bare_name(struct bytes name)
{
    static const char *const separators[] = {" - ", " (", " ["};
    const char *end = name.data + name.size;
    for (size_t i = 0; i < COUNT_OF(separators); i++) {
        const char *separator = bytes_find(bytes_between(name.data, end), separators[i]);
        end = separator ? separator : end;
    }
    const char *start = end;
    while (start > name.data && !strchr("#.:", start[-1]))
        start--;
    return bytes_between(start, end);
}

static bool is_among(struct bytes name, const char *const *names)
{
    while (*names && !bytes_is(name, *names))
        names++;
    return *names;
}

static const char *advice_for(struct bytes name, enum weight_unit unit)
{
    static const char *const waits[] = {
        "sleep", "nanosleep",         "clock_nanosleep",       "select", "poll", "epoll_wait", "wait", "wait_readable",
        "futex", "pthread_cond_wait", "_wait_for_tstate_lock", "accept", NULL};
    if (unit == WEIGHT_BYTES)
        return "Allocate less there: reuse buffers, size them once, or free what is no longer needed.";
    if (is_among(bare_name(name), waits))
        return "It waits rather than computes. Find what its callers wait for, or sample CPU time to see only the "
               "work.";
    return "Make it cheaper, or call it less often.";
}

// The caller that leads to more than half of the function's own weight, or nothing.
static struct bytes main_caller(const struct run_context *run, struct bytes name, int64_t self)
{
    const struct table *heavy = run->input(run, &heavy_paths_analysis, true);
    int64_t *by_caller = HEAP_ARRAY(run->heap, int64_t, strpool_size(&heavy->strings));
    int64_t wanted = strpool_find(&heavy->strings, name);
    TABLE_EACH (const struct heavy_paths_row, row, heavy) {
        if (!by_caller || row->name != wanted || row->caller == UNKNOWN)
            continue;
        accumulate(&by_caller[row->caller], row->self);
        if (by_caller[row->caller] > self / 2)
            return table_text(heavy, row->caller);
    }
    return BYTES("");
}

// Only if the function has several: some formats give each function one line, whichever was running.
static void add_hottest_line(const struct run_context *run, struct buffer *message, struct bytes name, int64_t self)
{
    const struct table *lines = run->input(run, &lines_analysis, true);
    const struct lines_row *hottest = NULL;
    int64_t wanted = strpool_find(&lines->strings, name), count = 0;
    TABLE_EACH (const struct lines_row, row, lines) {
        count += row->name == wanted;
        hottest = row->name == wanted && row->self > self / 2 ? row : hottest;
    }
    if (hottest && count > 1)
        buffer_format(message, " Line %lld has %s of that.", (long long)hottest->line,
                      say_share(run->heap, hottest->self, self));
}

static void add_finding(const struct run_context *run, struct table *table, struct finding finding,
                        enum weight_unit unit, int64_t busy)
{
    struct heap *heap = run->heap;
    struct bytes caller = main_caller(run, finding.subject, finding.at_stake_ns);
    struct buffer message = {.heap = heap};
    buffer_format(&message, "%s itself accounts for %s of %s%s.", say_name(heap, finding.subject),
                  say_share(heap, finding.at_stake_ns, busy), say_weight(heap, unit, busy),
                  busy == finding.whole_ns ? "" : " (excluding idle time)");
    add_hottest_line(run, &message, finding.subject, finding.at_stake_ns);
    if (bytes_equal(caller, finding.subject))
        buffer_add_text(&message, " It is mostly called by itself.");
    else if (caller.size)
        buffer_format(&message, " It is mostly called by %s.", say_name(heap, caller));
    finding.message = buffer_text(&message);
    finding.advice = advice_for(finding.subject, unit);
    finding.not_time = unit != WEIGHT_NS;
    bool has_callers = false;
    const struct table *heavy = run->input(run, &heavy_paths_analysis, true);
    TABLE_EACH (const struct heavy_paths_row, row, heavy)
        has_callers |= row->caller != UNKNOWN && bytes_equal(table_text(heavy, row->name), finding.subject);
    finding.evidence = (struct evidence){.table = has_callers ? "call_edges" : "functions", .match = finding.subject};
    finding_add(table, &finding);
}

// Whether its weights stand for time, rather than for allocations or traced events.
static bool measures_time(const struct run_context *run, const struct profiles_row *profile, enum weight_unit unit)
{
    struct bytes event = table_text(run->input(run, &profiles_analysis, true), profile->event);
    if (unit == WEIGHT_COUNT)
        return bytes_find(event, "cycles");
    return unit != WEIGHT_BYTES && profile->traced != true && !bytes_find(event, "alloc") &&
           !bytes_find(event, "object");
}

static void conclude_dominant(const struct run_context *run, struct table *table)
{
    enum weight_unit unit;
    const struct profiles_row *profile = run_profile(run, &unit);
    const struct table *functions = run->input(run, &functions_analysis, false);
    const struct functions_row *first = NULL, *second = NULL;
    int64_t busy = 0;
    TABLE_EACH (const struct functions_row, row, functions) {
        if (row->self < 0)
            return; // a profile of differences has no shares
        if (function_is_idle(table_text(functions, row->name)))
            continue;
        accumulate(&busy, row->self);
        second = second || !first ? second : row;
        first = first ? first : row;
    }
    if (!profile || !first)
        return;
    struct bytes name = table_text(functions, first->name);
    if (measures_time(run, profile, unit) && call_rules_apply(run, table, profile, unit, name) > first->self / 2)
        return;
    if (profile_is_thin(profile, busy) || percent_cell(first->self, busy) < LEAST_HUNDREDTHS_PCT ||
        (second && second->self && percent_cell(first->self, second->self) < LEAST_LEAD_HUNDREDTHS_PCT))
        return;
    // Neither is one function: V8 puts all of its own native code under "(program)".
    if (!function_is_unnamed(name) && !bytes_is(name, "(program)"))
        add_finding(run, table,
                    (struct finding){.kind = FINDING_dominant_function,
                                     .subject = name,
                                     .at_stake_ns = first->self,
                                     .whole_ns = profile->total},
                    unit, busy);
}

const struct analysis dominant_function_rule = {
    RULE(dominant_function),
    .conclude = conclude_dominant,
    .inputs = (const struct analysis *const[]){&functions_analysis, &library_calls_analysis, NULL},
    .merged_inputs = (const struct analysis *const[]){&profiles_analysis, &heavy_paths_analysis, &call_sites_analysis,
                                                      &lines_analysis, NULL},
};

// ---- A weak profile. It costs no time, so nothing is at stake.

static void look_for_thinness(struct table *table, const struct profiles_row *profile, bool omits_waits)
{
    if (!profile_is_thin(profile, profile->total))
        return;
    // The 95% interval of a share of one half, which has the widest.
    int points = (int)fmin(50, ceil(100 * 1.96 * 0.5 / sqrt((double)profile->samples)));
    finding_add(
        table,
        &(struct finding){
            .kind = FINDING_thin_profile,
            .message = heap_format(table->heap, "With only %s, a function's share can be off by %d percentage points.",
                                   say_counted(table->heap, profile->samples, "sample"), points),
            .advice =
                omits_waits
                    ? "Only CPU time was sampled, so if the program mostly waits, use `tracelode record --wall`. "
                      "Otherwise record for longer or at a higher rate: 1,000 samples give shares to within about 3 "
                      "points."
                    : "Record for longer or at a higher rate: 1,000 samples give shares to within about 3 points.",
            .evidence.table = "profiles"});
}

// One way in which a profile can be broken: `part` of `whole` is affected. From `least_pct` it is a finding.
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
         "of the stacks were cut short by the recorder, so some of their frames are missing.",
         "Trust the column `total` rather than `self`, or record again with a higher limit on stack depth."},
        {"lost samples", profile->lost, taken, 10, "of the samples were lost, and the rest may not be typical.",
         "Record again at a lower rate, with larger buffers, or on a quieter machine."},
        {"unnamed frames", profile->unnamed, profile->total, 25, "of the profile is in code without symbol names.",
         "Install the debug symbols or build without stripping, have a JIT write its perf map, and resolve the "
         "symbols on the machine that was profiled."},
        {"shallow stacks", profile->shallow, profile->total, 50,
         "of the stacks have only one or two frames, so callers' totals are probably too low.",
         "Build with -fno-omit-frame-pointer, or record with `perf record --call-graph dwarf`."},
    };
    for (size_t i = 0; i < COUNT_OF(breakages); i++)
        judge_breakage(table, &breakages[i]);
}

static void conclude_weak(const struct run_context *run, struct table *table)
{
    enum weight_unit unit;
    const struct profiles_row *profile = run_profile(run, &unit);
    if (!profile)
        return;
    struct bytes event = table_text(run->input(run, &profiles_analysis, true), profile->event);
    look_for_thinness(table, profile, bytes_is(event, "cpu")); // as `record` names its default clock
    look_for_breakage(table, profile);
}

const struct analysis weak_profile_rule = {
    RULE(weak_profile),
    .conclude = conclude_weak,
    .merged_inputs = (const struct analysis *const[]){&profiles_analysis, NULL},
};
