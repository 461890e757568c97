// A few steps take far longer than the others, and not because they wait for another worker.
#include "analyze/steps/step_rule.h"
#include "analyze/steps/step_times.h"
#include "frameworks/framework.h"
#include "stats/statistics.h"

enum {
    LEAST_STEPS = 5,
    TIMES_MEDIAN = 3, // healthy steps on a busy machine reach twice the median
    TIMES_DEVIATION = 10,
    LEAST_EXCESS_NS = 1000000,
    LEAST_PCT = 5,
    MOST_LISTED = 8,
    NAMES_SAID = 2,
};

// The medians of the counted steps.
struct typical {
    int64_t total_ns, deviation_ns, shares_ns[SHARE_COUNT];
};

struct outliers {
    struct worker_context *ctx;
    const struct step_shares *shares;
    size_t count;     // of counted steps
    int64_t *scratch; // a value for each
    struct typical typical;
    VEC(uint32_t) slow; // indexes of steps
    uint32_t longest;
    int64_t excess_ns, claims_ns[SHARE_COUNT];
    int64_t waited_ns; // in steps that were long because of another worker
};

static int64_t length_of(const struct outliers *o, size_t step)
{
    return interval_length(o->shares->windows->steps.items[step].window);
}

// The median, over the counted steps, of how far a share (or with SHARE_COUNT the length) is from `centre_ns`.
static int64_t median_distance(const struct outliers *o, int share, int64_t centre_ns)
{
    size_t count = 0;
    for (size_t i = 0; i < o->shares->windows->steps.count; i++) {
        int64_t ns = share == SHARE_COUNT ? length_of(o, i) : o->shares->of_step[i][share];
        if (o->shares->windows->steps.items[i].counted)
            o->scratch[count++] = max_i64(ns - centre_ns, centre_ns - ns);
    }
    return median_of(o->ctx->heap, o->scratch, count);
}

static int64_t share_excess(const struct outliers *o, size_t step, int share)
{
    return max_i64(o->shares->of_step[step][share] - o->typical.shares_ns[share], 0);
}

static void judge_step(struct outliers *o, uint32_t step)
{
    int64_t excess_ns = length_of(o, step) - o->typical.total_ns;
    if (length_of(o, step) / TIMES_MEDIAN < o->typical.total_ns || excess_ns < LEAST_EXCESS_NS ||
        excess_ns / TIMES_DEVIATION < o->typical.deviation_ns)
        return;
    int64_t waited_ns = share_excess(o, step, SHARE_COMMUNICATION);
    if (waited_ns >= excess_ns - waited_ns) {
        accumulate(&o->waited_ns, waited_ns);
        return;
    }
    if (!o->slow.count || length_of(o, step) > length_of(o, o->longest))
        o->longest = step;
    vec_push(o->ctx->heap, &o->slow, step);
    accumulate(&o->excess_ns, excess_ns);
    for (int share = 0; share < SHARE_COUNT; share++)
        accumulate(&o->claims_ns[share], share_excess(o, step, share));
}

static void find_outliers(struct outliers *o)
{
    o->typical.total_ns = median_distance(o, SHARE_COUNT, 0);
    o->typical.deviation_ns = median_distance(o, SHARE_COUNT, o->typical.total_ns);
    for (int share = 0; share < SHARE_COUNT; share++)
        o->typical.shares_ns[share] = median_distance(o, share, 0);
    for (uint32_t i = 0; i < o->shares->windows->steps.count; i++)
        if (o->shares->windows->steps.items[i].counted)
            judge_step(o, i);
}

struct suspect {
    uint32_t path;
    int64_t time_ns, median_ns, score;
};

// By path: how much of its growth counts, in percent. Whatever merely waits grows with the step too, so work in the
// step or on a device goes before the step's own self time, and that before other threads. Null when the heap fails.
static uint8_t *weigh_paths(struct heap *heap, const struct step_times *times)
{
    enum { WORK_PCT = 100, MARKER_PCT = 95, ELSEWHERE_PCT = 90 };
    uint8_t *weights = HEAP_ARRAY(heap, uint8_t, pathtree_size(&times->paths));
    for (size_t i = 0; weights && i < times->times.count; i++) {
        const struct step_time *time = &times->times.items[i];
        if (time->roles & (ROLES_DEVICE | ROLES(ROLE_STEP)))
            weights[time->key] = time->roles & ROLES_DEVICE ? WORK_PCT : MARKER_PCT;
    }
    for (uint32_t path = 1; weights && path < pathtree_size(&times->paths); path++)
        if (!weights[path])
            weights[path] = weights[pathtree_node(&times->paths, path).parent] >= MARKER_PCT ? WORK_PCT : ELSEWHERE_PCT;
    return weights;
}

// The path whose self time in the longest slow step most exceeds its own median. A span that outlasts the step at both
// ends, as the profiler's own does, is no suspect.
static struct suspect find_suspect(const struct outliers *o, const struct step_times *times)
{
    struct suspect worst = {0};
    const uint8_t *weights = weigh_paths(o->ctx->heap, times);
    for (size_t first = 0, end; weights && first < times->times.count; first = end) {
        end = step_times_key_end(times, first);
        struct suspect suspect = {.path = times->times.items[first].key};
        for (size_t i = first; i < end; i++) {
            const struct step_time *time = &times->times.items[i];
            o->scratch[i - first] = time->time_ns;
            if (time->step == o->longest && (time->calls || time->time_ns < length_of(o, o->longest)))
                suspect.time_ns = time->time_ns;
        }
        if (suspect.time_ns <= worst.score)
            continue;
        // The steps without it count as zeros. If they are the most, that is the median.
        if (end - first > o->count / 2) {
            memset(o->scratch + (end - first), 0, (o->count - (end - first)) * sizeof *o->scratch);
            suspect.median_ns = median_of(o->ctx->heap, o->scratch, o->count);
        }
        suspect.score = percent_of(suspect.time_ns - suspect.median_ns, weights[suspect.path]);
        if (suspect.score > worst.score)
            worst = suspect;
    }
    return worst;
}

// The last names of the path.
static const char *say_path_end(struct heap *heap, struct bytes path)
{
    size_t start = path.size;
    for (int names = 0; start && (path.data[start - 1] != ';' || ++names < NAMES_SAID);)
        start--;
    return heap_format(heap, "%s%s", start ? "...;" : "", say_name(heap, bytes_after(path, start)));
}

static void add_steps(const struct outliers *o, struct buffer *out)
{
    size_t listed = min_size(o->slow.count, MOST_LISTED);
    buffer_add_text(out, o->slow.count > 1 ? "Steps " : "Step ");
    for (size_t i = 0; i < listed; i++) {
        buffer_add_text(out, !i ? "" : i + 1 == o->slow.count ? " and " : ", ");
        buffer_add(out, o->shares->windows->steps.items[o->slow.items[i]].label);
    }
    if (listed < o->slow.count)
        buffer_format(out, " and %zu more", o->slow.count - listed);
}

static void describe(const struct outliers *o, const struct step_times *times, struct finding *finding)
{
    struct heap *heap = o->ctx->heap;
    struct suspect suspect = find_suspect(o, times);
    struct buffer message = {.heap = heap}, path = {.heap = heap};
    add_steps(o, &message);
    buffer_format(&message, " of %s %s %s; the median step takes %s.", o->ctx->identity.worker,
                  o->slow.count > 1 ? "take up to" : "takes", say_duration(heap, length_of(o, o->longest)),
                  say_duration(heap, o->typical.total_ns));
    finding->advice = "Look at what runs only in such steps: a checkpoint, an evaluation, logging, compiling for a new "
                      "shape, or garbage collection. Do it less often, or in the background.";
    if (suspect.path) {
        pathtree_write(&times->paths, &times->names, suspect.path, &path);
        buffer_format(&message, " %s takes %s there, against %s in the median step.",
                      say_path_end(heap, buffer_bytes(&path)), say_duration(heap, suspect.time_ns),
                      say_duration(heap, suspect.median_ns));
        if (name_is(buffer_bytes(&path), NAME_STEP_TOTAL))
            finding->advice = framework_advice(o->ctx->worker->trace.framework, ADVICE_UNTRACED_STEP_TIME);
    }
    finding->subject = buffer_bytes(&path);
    finding->message = buffer_text(&message);
}

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct counted_steps *steps = context_counted_steps(ctx);
    if (!steps || steps->count < LEAST_STEPS)
        return;
    struct outliers o = {ctx, context_step_shares(ctx), (size_t)steps->count,
                         HEAP_ARRAY(ctx->heap, int64_t, (size_t)steps->count)};
    if (!o.shares || !o.scratch)
        return;
    find_outliers(&o);
    struct finding finding = finding_in_steps(ctx, steps, FINDING_slow_step, LEAST_PCT);
    if (o.waited_ns)
        finding_claim(table, finding.kind, finding.worker, (int64_t[SHARE_COUNT]){[SHARE_COMMUNICATION] = o.waited_ns});
    // A loader with N processes that cannot keep up stalls every Nth step. That is the loader's finding.
    bool loader_lags = o.slow.count > 1 && o.claims_ns[SHARE_LOADER] > max_i64(o.excess_ns / 2, finding.least_ns);
    const struct step_times *times = NULL;
    if (!o.slow.count || o.excess_ns < finding.least_ns || loader_lags ||
        !(times = context_step_times(ctx, MEASURE_PATHS)))
        return;
    finding.at_stake_ns = o.excess_ns;
    memcpy(finding.claims_ns, o.claims_ns, sizeof o.claims_ns);
    describe(&o, times, &finding);
    finding_add(table, &finding);
}

const struct analysis slow_step_rule = {RULE(slow_step), .digest = digest};
