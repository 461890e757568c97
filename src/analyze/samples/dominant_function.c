// One function has much of a profile's weight to itself.
#include "analyze/samples/functions.h"
#include "analyze/samples/hot_path.h"
#include "analyze/samples/profile_rule.h"

// Its share of what is not idle, and how far it is ahead of the next function.
enum { LEAST_HUNDREDTHS_PCT = 3300, LEAST_LEAD_HUNDREDTHS_PCT = 15000 };

// Less its file or whatever else follows it, and less its class, module or package.
static struct bytes bare_name(struct bytes name)
{
    static const char *const joints[] = {" - ", " (", " ["};
    const char *end = name.data + name.size;
    for (size_t i = 0; i < COUNT_OF(joints); i++) {
        const char *joint = bytes_find(bytes_between(name.data, end), joints[i]);
        end = joint ? joint : end;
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
    static const char *const collecting[] = {"(garbage collector)",
                                             "(garbage collection)",
                                             "(marking)",
                                             "(sweeping)",
                                             "scanobject",
                                             "gcDrain",
                                             "mallocgc",
                                             NULL};
    static const char *const waiting[] = {
        "sleep", "nanosleep",         "clock_nanosleep",       "select", "poll", "epoll_wait", "wait", "wait_readable",
        "futex", "pthread_cond_wait", "_wait_for_tstate_lock", "accept", NULL};
    if (unit == WEIGHT_BYTES)
        return "Allocate less there: reuse buffers, size them once, or let go of what is no longer needed.";
    if (is_among(bare_name(name), collecting))
        return "This is the garbage collector. Take a profile of allocations and cut the largest, or give the heap "
               "more room.";
    if (is_among(bare_name(name), waiting))
        return "It waits rather than computes. Find what its callers wait for, or sample CPU time to see only the "
               "work.";
    return "Make it cheaper, or call it less often.";
}

// The one that leads to more than half of the function's own weight, or nothing.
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

static const char *say_weight(struct heap *heap, enum weight_unit unit, int64_t weight)
{
    if (unit == WEIGHT_NS)
        return say_duration(heap, weight);
    if (unit == WEIGHT_BYTES)
        return say_size(heap, weight);
    return say_counted(heap, weight, unit == WEIGHT_SAMPLES ? "sample" : "event");
}

static void add_finding(const struct run_context *run, struct table *table, struct finding finding,
                        enum weight_unit unit, int64_t busy)
{
    struct heap *heap = run->heap;
    struct bytes caller = main_caller(run, finding.subject, finding.at_stake_ns);
    struct buffer message = {.heap = heap};
    buffer_format(&message, "%s itself has %s of %s%s.", say_name(heap, finding.subject),
                  say_share(heap, finding.at_stake_ns, busy), say_weight(heap, unit, busy),
                  busy == finding.whole_ns ? "" : " outside idle time");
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

static void conclude(const struct run_context *run, struct table *table)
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
    if (!profile || !first || is_thin(profile, busy) || percent_cell(first->self, busy) < LEAST_HUNDREDTHS_PCT ||
        (second && second->self && percent_cell(first->self, second->self) < LEAST_LEAD_HUNDREDTHS_PCT))
        return;
    struct bytes name = table_text(functions, first->name);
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
    .conclude = conclude,
    .inputs = (const struct analysis *const[]){&functions_analysis, NULL},
    .merged_inputs = (const struct analysis *const[]){&profiles_analysis, &heavy_paths_analysis, NULL},
};
