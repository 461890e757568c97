// The rules about steps themselves: `slow_step`, which finds outliers by the median and the median absolute deviation,
// and `data_loader`.
#include "analyze/steps/step_rule.h"
#include "analyze/steps/step_times.h"
#include "frameworks/framework.h"
#include "stats/distribution.h"

// ---- A few steps take far longer than the others, and not because they wait for another worker

enum {
    LEAST_STEPS = 5,
    TIMES_MEDIAN = 3, // healthy steps on a busy machine reach twice the median
    TIMES_DEVIATION = 10,
    LEAST_EXCESS_NS = 1000000,
    SLOW_STEP_LEAST_PCT = 5,
    MOST_LISTED = 8,
    NAMES_SAID = 2,
};

// The medians of the counted steps.
struct median_step {
    int64_t total_ns, deviation_ns, shares_ns[SHARE_COUNT];
};

struct slow_steps {
    struct worker_context *ctx;
    const struct step_shares *shares;
    size_t count;     // of counted steps
    int64_t *scratch; // a value for each
    struct median_step typical;
    VEC(uint32_t) slow; // indexes of steps
    uint32_t longest;
    int64_t excess_ns, claims_ns[SHARE_COUNT];
    int64_t waited_ns; // in steps that were long because of another worker
};

static int64_t length_of(const struct slow_steps *search, size_t step)
{
    return interval_length(search->shares->windows->steps.items[step].window);
}

// The median, over the counted steps, of how far a share (or with SHARE_COUNT the length) is from `centre_ns`.
static int64_t median_distance(const struct slow_steps *search, int share, int64_t centre_ns)
{
    size_t count = 0;
    for (size_t i = 0; i < search->shares->windows->steps.count; i++) {
        int64_t ns = share == SHARE_COUNT ? length_of(search, i) : search->shares->of_step[i][share];
        if (search->shares->windows->steps.items[i].counted)
            search->scratch[count++] = max_i64(ns - centre_ns, centre_ns - ns);
    }
    return median_of(search->ctx->heap, search->scratch, count);
}

static int64_t share_excess(const struct slow_steps *search, size_t step, int share)
{
    return max_i64(search->shares->of_step[step][share] - search->typical.shares_ns[share], 0);
}

static void judge_step(struct slow_steps *search, uint32_t step)
{
    int64_t excess_ns = length_of(search, step) - search->typical.total_ns;
    if (length_of(search, step) / TIMES_MEDIAN < search->typical.total_ns || excess_ns < LEAST_EXCESS_NS ||
        excess_ns / TIMES_DEVIATION < search->typical.deviation_ns)
        return;
    int64_t waited_ns = share_excess(search, step, SHARE_COMMUNICATION);
    if (waited_ns >= excess_ns - waited_ns) {
        accumulate(&search->waited_ns, waited_ns);
        return;
    }
    if (!search->slow.count || length_of(search, step) > length_of(search, search->longest))
        search->longest = step;
    vec_push(search->ctx->heap, &search->slow, step);
    accumulate(&search->excess_ns, excess_ns);
    for (int share = 0; share < SHARE_COUNT; share++)
        accumulate(&search->claims_ns[share], share_excess(search, step, share));
}

static void find_outliers(struct slow_steps *search)
{
    search->typical.total_ns = median_distance(search, SHARE_COUNT, 0);
    search->typical.deviation_ns = median_distance(search, SHARE_COUNT, search->typical.total_ns);
    for (int share = 0; share < SHARE_COUNT; share++)
        search->typical.shares_ns[share] = median_distance(search, share, 0);
    for (uint32_t i = 0; i < search->shares->windows->steps.count; i++)
        if (search->shares->windows->steps.items[i].counted)
            judge_step(search, i);
}

struct slow_path {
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
static struct slow_path find_suspect(const struct slow_steps *search, const struct step_times *times)
{
    struct slow_path worst = {0};
    const uint8_t *weights = weigh_paths(search->ctx->heap, times);
    for (size_t first = 0, end; weights && first < times->times.count; first = end) {
        end = step_times_key_end(times, first);
        struct slow_path suspect = {.path = times->times.items[first].key};
        for (size_t i = first; i < end; i++) {
            const struct step_time *time = &times->times.items[i];
            search->scratch[i - first] = time->time_ns;
            if (time->step == search->longest && (time->calls || time->time_ns < length_of(search, search->longest)))
                suspect.time_ns = time->time_ns;
        }
        if (suspect.time_ns <= worst.score)
            continue;
        // The steps without it count as zeros. If they are the most, that is the median.
        if (end - first > search->count / 2) {
            memset(search->scratch + (end - first), 0, (search->count - (end - first)) * sizeof *search->scratch);
            suspect.median_ns = median_of(search->ctx->heap, search->scratch, search->count);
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

static void add_steps(const struct slow_steps *search, struct buffer *out)
{
    size_t listed = min_size(search->slow.count, MOST_LISTED);
    buffer_add_text(out, search->slow.count > 1 ? "Steps " : "Step ");
    for (size_t i = 0; i < listed; i++) {
        buffer_add_text(out, !i ? "" : i + 1 == search->slow.count ? " and " : ", ");
        buffer_add(out, search->shares->windows->steps.items[search->slow.items[i]].label);
    }
    if (listed < search->slow.count)
        buffer_format(out, " and %zu more", search->slow.count - listed);
}

static void describe_slow_steps(const struct slow_steps *search, const struct step_times *times,
                                struct finding *finding)
{
    struct heap *heap = search->ctx->heap;
    struct slow_path suspect = find_suspect(search, times);
    struct buffer message = {.heap = heap}, path = {.heap = heap};
    add_steps(search, &message);
    buffer_format(&message, " of %s %s %s; the median step takes %s.", search->ctx->identity.worker,
                  search->slow.count > 1 ? "take up to" : "takes",
                  say_duration(heap, length_of(search, search->longest)), say_duration(heap, search->typical.total_ns));
    finding->advice = "Look at what runs only in such steps: a checkpoint, an evaluation, logging, compiling for a new "
                      "shape, or garbage collection. Do it less often, or in the background.";
    if (suspect.path) {
        pathtree_write(&times->paths, &times->names, suspect.path, &path);
        buffer_format(&message, " %s takes %s there, against %s in the median step.",
                      say_path_end(heap, buffer_bytes(&path)), say_duration(heap, suspect.time_ns),
                      say_duration(heap, suspect.median_ns));
        if (name_is(buffer_bytes(&path), NAME_STEP_TOTAL))
            finding->advice = framework_advice(search->ctx->worker->trace.framework, ADVICE_UNTRACED_STEP_TIME);
    }
    finding->subject = buffer_bytes(&path);
    finding->message = buffer_text(&message);
}

static void digest_slow_step(struct worker_context *ctx, struct table *table)
{
    const struct counted_steps *steps = context_counted_steps(ctx);
    if (!steps || steps->count < LEAST_STEPS)
        return;
    struct slow_steps search = {ctx, context_step_shares(ctx), (size_t)steps->count,
                                HEAP_ARRAY(ctx->heap, int64_t, (size_t)steps->count)};
    if (!search.shares || !search.scratch)
        return;
    find_outliers(&search);
    struct finding finding = finding_in_steps(ctx, steps, FINDING_slow_step, SLOW_STEP_LEAST_PCT);
    if (search.waited_ns)
        finding_claim(table, finding.kind, finding.worker,
                      (int64_t[SHARE_COUNT]){[SHARE_COMMUNICATION] = search.waited_ns});
    // A loader with N processes that cannot keep up stalls every Nth step. That is the loader's finding.
    bool loader_lags =
        search.slow.count > 1 && search.claims_ns[SHARE_LOADER] > max_i64(search.excess_ns / 2, finding.least_ns);
    const struct step_times *times = NULL;
    if (!search.slow.count || search.excess_ns < finding.least_ns || loader_lags ||
        !(times = context_step_times(ctx, MEASURE_PATHS)))
        return;
    finding.at_stake_ns = search.excess_ns;
    memcpy(finding.claims_ns, search.claims_ns, sizeof search.claims_ns);
    describe_slow_steps(&search, times, &finding);
    finding_add(table, &finding);
}

const struct analysis slow_step_rule = {RULE(slow_step), .digest = digest_slow_step};

// ---- Steps wait for their input

enum { LOADER_LEAST_PCT = 5 };

static void digest_data_loader(struct worker_context *ctx, struct table *table)
{
    const struct counted_steps *steps =
        ctx->worker->trace.roles & ROLES(ROLE_LOADER) ? context_counted_steps(ctx) : NULL;
    if (!steps)
        return;
    struct finding finding = finding_in_steps(ctx, steps, FINDING_data_loader, LOADER_LEAST_PCT);
    finding.at_stake_ns = finding.claims_ns[SHARE_LOADER] = steps->shares_ns[SHARE_LOADER];
    if (finding.at_stake_ns <= finding.least_ns)
        return;
    struct name_times loaders = {.ctx = ctx};
    EACH_SPAN (loader, ctx->worker, ROLES(ROLE_LOADER))
        name_times_add(&loaders, loader->name, counted_time(steps, loader));
    finding.subject = name_times_largest(&loaders);
    finding.message = heap_format(ctx->heap, "%s waits for its data loader for %s.", ctx->identity.worker,
                                  say_of_step(ctx->heap, steps, finding.at_stake_ns));
    bool in_process = name_is(finding.subject, NAME_IN_PROCESS_LOADER);
    finding.advice =
        framework_advice(ctx->worker->trace.framework, in_process ? ADVICE_IN_PROCESS_LOADER : ADVICE_SLOW_LOADER);
    finding_add(table, &finding);
}

const struct analysis data_loader_rule = {RULE(data_loader), .digest = digest_data_loader};
