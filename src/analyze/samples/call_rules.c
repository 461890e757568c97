// The heaviest call is judged first. If it is mostly one kind of work with a known cure, that work is the finding.
// Otherwise the call is, and its weight counts toward no other.
#include "analyze/samples/call_rules.h"

#include "analyze/findings/rule.h"
#include "analyze/samples/functions.h"
#include "analyze/samples/library_calls.h"
#include "frameworks/languages/frames.h"

// Shares of what does not wait. Below LEAST_BUSY_PCT of the profile, the work is not what takes the time.
enum { LEAST_CALL_PCT = 40, LEAST_LEAD_PCT = 150, LEAST_BUSY_PCT = 5 };
// A call that leads back to the user's code with this much of its own weight drives that code, as a server does.
enum { MOST_CALLBACKS_PCT = 33 };
// A library that allocates less than this does so as part of its job, and is not mended by copying less.
enum { MOSTLY_ALLOCATES_PCT = 75, LEAST_ALLOCATION_PCT = 33 };
// A caller is named if it has this much of a kind of work.
enum { LEAST_CALLER_PCT = 25 };

static const struct work_rule {
    enum frame_work work;
    enum finding_kind kind;
    int least_pct;
    const char *what, *column;
} work_rules[] = {
    {WORK_COLLECTION, FINDING_garbage_collection, 20, "Garbage collection takes", "collection"},
    {WORK_ALLOCATION, FINDING_allocation, LEAST_ALLOCATION_PCT, "Allocating, copying and freeing take", "allocation"},
    {WORK_LOCK, FINDING_lock_wait, 20, "Taking and waiting for locks takes", "lock"},
};

struct judge {
    const struct run_context *run;
    struct table *findings;
    const struct table *calls, *sites;
    enum weight_unit unit;
    int64_t whole, busy;
    int64_t caller, callee; // among the texts of `sites`: the call that is a finding. The callee is UNKNOWN without one
    bool is_raised[WORK_COLLECTION + 1];
};

const char *say_weight(struct heap *heap, enum weight_unit unit, int64_t weight)
{
    if (unit == WEIGHT_NS)
        return say_duration(heap, weight);
    if (unit == WEIGHT_BYTES)
        return say_size(heap, weight);
    return say_counted(heap, weight, unit == WEIGHT_SAMPLES ? "sample" : "event");
}

static bool reaches(int64_t part, int64_t whole, int pct) { return (__int128)part * 100 >= (__int128)whole * pct; }

static const char *say_part(const struct judge *judge, int64_t weight)
{
    struct heap *heap = judge->run->heap;
    return heap_format(heap, "%s of %s%s", say_share(heap, weight, judge->busy),
                       say_weight(heap, judge->unit, judge->busy),
                       judge->busy < judge->whole ? " (excluding waits)" : "");
}

static const char *say_function(struct heap *heap, struct bytes name)
{
    return bytes_find(name, "::") && bytes_find(name, "<") ? say_kernel(heap, name) : say_name(heap, name);
}

// Such as "Page#template (srv.rb:12)".
static const char *say_place(const struct judge *judge, const struct call_sites_row *site, int64_t line)
{
    struct heap *heap = judge->run->heap;
    struct bytes function = table_text(judge->sites, site->function), file = table_text(judge->sites, site->file);
    if (!file.size)
        return say_name(heap, table_text(judge->sites, site->caller));
    return heap_format(heap, "%s (%s%s)", say_function(heap, function),
                       say_name(heap, bytes_after(file, bytes_starts(file, "file://") ? strlen("file://") : 0)),
                       line == UNKNOWN ? "" : heap_format(heap, ":%lld", (long long)line));
}

static void add_finding(const struct judge *judge, struct finding finding, int64_t weight)
{
    finding.at_stake_ns = weight;
    finding.whole_ns = judge->whole;
    finding.not_time = judge->unit != WEIGHT_NS;
    finding.evidence.table = "library_calls";
    finding_add(judge->findings, &finding);
}

// ---- One call

static int64_t busy_weight(const struct library_calls_row *call) { return add_saturating(call->total, -call->wait); }

static const struct library_calls_row *costly_call(const struct judge *judge)
{
    const struct library_calls_row *first = NULL;
    int64_t next = 0;
    TABLE_EACH (const struct library_calls_row, call, judge->calls) {
        if (call->caller == UNKNOWN || reaches(call->callbacks, call->total, MOST_CALLBACKS_PCT))
            continue;
        bool leads = !first || busy_weight(call) > busy_weight(first);
        next = max_i64(next, !leads ? busy_weight(call) : first ? busy_weight(first) : 0);
        first = leads ? call : first;
    }
    int64_t weight = first ? busy_weight(first) : 0;
    if (!first || !reaches(weight, judge->busy, LEAST_CALL_PCT) || !reaches(weight, next, LEAST_LEAD_PCT))
        return NULL;
    return first;
}

static void judge_call(struct judge *judge)
{
    const struct library_calls_row *call = costly_call(judge);
    if (!call)
        return;
    int64_t weight = busy_weight(call);
    if (max_i64(call->collection, call->lock) > weight / 2)
        return;
    struct bytes caller = table_text(judge->calls, call->caller), callee = table_text(judge->calls, call->callee);
    int64_t caller_cell = strpool_find(&judge->sites->strings, caller);
    int64_t callee_cell = strpool_find(&judge->sites->strings, callee);
    if (reaches(call->allocation, weight, MOSTLY_ALLOCATES_PCT) &&
        reaches(call->allocation, judge->busy, LEAST_ALLOCATION_PCT))
        return;
    TABLE_EACH (const struct call_sites_row, site, judge->sites) {
        if (site->caller != caller_cell || site->callee != callee_cell)
            continue;
        struct heap *heap = judge->run->heap;
        struct bytes function = table_text(judge->sites, site->callee_function);
        if (function_is_unnamed(function) || frame_runs_program(function))
            return;
        add_finding(judge,
                    (struct finding){.kind = FINDING_library_call,
                                     .subject = caller,
                                     .message = heap_format(heap, "%s spends %s in calls to %s.",
                                                            say_place(judge, site, call->line), say_part(judge, weight),
                                                            say_function(heap, function)),
                                     .advice = library_call_advice(function),
                                     .evidence.match = table_text(judge->sites, site->function)},
                    weight);
        judge->caller = caller_cell;
        judge->callee = callee_cell;
        return;
    }
}

// ---- One kind of work

static bool is_of_call(const struct judge *judge, const struct call_sites_row *site)
{
    return site->caller == judge->caller && site->callee == judge->callee;
}

struct place_sum {
    const struct call_sites_row *site;
    int64_t weight;
};

// The line that frees is seldom the one to edit.
static int64_t blame_of(const struct judge *judge, const struct place_sum *sum)
{
    if (sum->site->caller == UNKNOWN)
        return -1;
    return frame_frees(table_text(judge->sites, sum->site->callee_function)) ? sum->weight / 3 : sum->weight;
}

// The work's whole weight. `best` gets the line and callee that are most to blame.
static int64_t sum_work(const struct judge *judge, enum frame_work work, struct place_sum *best)
{
    CLEANUP(map_deinit) struct map places = {.heap = judge->run->heap};
    struct strpool keys = {.heap = judge->run->heap};
    VEC(struct place_sum) sums = {0};
    int64_t total = 0;
    TABLE_EACH (const struct call_sites_row, site, judge->sites) {
        if (site->work != work || is_of_call(judge, site))
            continue;
        accumulate(&total, site->total);
        const int64_t key[] = {site->caller, site->line, site->callee};
        struct place_sum *sum = map_item(&places, strpool_intern(&keys, (struct bytes){(const char *)key, sizeof key}),
                                         &sums, (struct place_sum){site, 0});
        if (sum)
            accumulate(&sum->weight, site->total);
    }
    VEC_EACH (sum, &sums)
        if (!best->site || blame_of(judge, sum) > blame_of(judge, best))
            *best = *sum;
    return total;
}

static void judge_work(struct judge *judge, const struct work_rule *rule)
{
    struct heap *heap = judge->run->heap;
    struct place_sum best = {0};
    int64_t weight = sum_work(judge, rule->work, &best);
    if (!best.site || !reaches(weight, judge->busy, rule->least_pct))
        return;
    const struct call_sites_row *site = best.site;
    struct bytes callee = table_text(judge->sites, site->callee_function);
    enum language language = site->caller == UNKNOWN ? frame_language(callee, BYTES(""))
                                                     : frame_language(table_text(judge->sites, site->function),
                                                                      table_text(judge->sites, site->file));
    struct finding finding = {.kind = rule->kind,
                              .advice = frame_work_advice(rule->work, language),
                              .evidence.options = heap_format(heap, "--sort %s", rule->column)};
    struct buffer message = {.heap = heap};
    buffer_format(&message, "%s %s.", rule->what, say_part(judge, weight));
    if (site->caller != UNKNOWN && reaches(best.weight, weight, LEAST_CALLER_PCT)) {
        finding.subject = table_text(judge->sites, site->caller);
        buffer_format(&message, " %s of that is where %s calls %s.", say_share(heap, best.weight, weight),
                      say_place(judge, site, site->line), say_function(heap, callee));
    }
    finding.message = buffer_text(&message);
    add_finding(judge, finding, weight);
    judge->is_raised[rule->work] = true;
}

int64_t call_rules_apply(const struct run_context *run, struct table *table, const struct profiles_row *profile,
                         enum weight_unit unit, struct bytes leaf)
{
    struct judge judge = {.run = run,
                          .findings = table,
                          .calls = run->input(run, &library_calls_analysis, false),
                          .sites = run->input(run, &call_sites_analysis, true),
                          .unit = unit,
                          .whole = profile->total,
                          .busy = profile->total,
                          .callee = UNKNOWN};
    TABLE_EACH (const struct library_calls_row, call, judge.calls)
        accumulate(&judge.busy, -call->wait);
    if (reaches(judge.busy, judge.whole, 99)) // then both shares are of the same whole
        judge.busy = judge.whole;
    if (profile_is_thin(profile, judge.busy) || !reaches(judge.busy, judge.whole, LEAST_BUSY_PCT))
        return 0;
    judge_call(&judge);
    for (size_t i = 0; i < COUNT_OF(work_rules); i++)
        judge_work(&judge, &work_rules[i]);
    int64_t explained = 0, leaf_cell = strpool_find(&judge.sites->strings, leaf);
    TABLE_EACH (const struct call_sites_row, site, judge.sites)
        if (site->leaf == leaf_cell && site->work >= 0 && site->work <= WORK_COLLECTION && site->work != WORK_WAIT &&
            (is_of_call(&judge, site) || judge.is_raised[site->work]))
            accumulate(&explained, site->total);
    return explained;
}
