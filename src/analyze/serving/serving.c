// Lists each worker's steps with their batches. The other tables pool the counted ones of all workers, and so give the
// rates of one worker: ranks that share a model run the same batch, and their tokens must not be added.
#include "analyze/serving/serving.h"

#include "analyze/steps/step_windows.h"
#include "base/sort.h"
#include "stats/distribution.h"

#define NEEDS_SERVER "the steps of an inference server: a trace of vLLM or SGLang"

static const char *const phase_words[PHASE_COUNT] = {
    [PHASE_PREFILL] = "prefill", [PHASE_DECODE] = "decode", [PHASE_MIXED] = "mixed", [PHASE_EMPTY] = "empty"};

// ---- `serving_steps`

static void digest_serving_steps(struct worker_context *ctx, struct table *table)
{
    const struct step_windows *windows = ctx->worker->trace.roles & ROLES_WORK ? context_step_windows(ctx) : NULL;
    for (size_t i = 0; windows && windows->serving && i < windows->steps.count; i++) {
        const struct step *step = &windows->steps.items[i];
        *(struct serving_steps_row *)table_add(table) = (struct serving_steps_row){
            .step = table_label(table, step->label),
            .phase = table_intern_text(table, phase_words[step->batch.phase]),
            .requests = step->batch.requests,
            .prefill_tokens = step->batch.prefill_tokens,
            .decode_tokens = step->batch.decode_tokens,
            .total_ns = interval_length(step->window),
            .gap_ns = step->gap_ns,
            .host_ns = interval_length(step->marker),
            .start_ns = context_time(ctx, step->window.start_ns),
            .counted = step->counted,
        };
    }
}

static const struct column serving_steps_columns[] = {SERVING_STEPS_COLUMNS(COLUMN)};

const struct analysis serving_steps_analysis = {
    .table = {"serving_steps", "Each step of an inference server, with its batch.",
              "A figure that the server's label does not state is null. Without device events, a step is timed on the "
              "host.",
              TABLE_COLUMNS(serving_steps_columns), .when_empty = NEEDS_SERVER},
    .digest = digest_serving_steps,
};

// ---- The counted steps of all workers

struct pooled_step {
    const struct serving_steps_row *row;
    int64_t phase; // its place in phase_words
    int64_t up_to;
};

struct pooled_steps {
    VEC(struct pooled_step) steps; // by phase, and then by the size of the batch
    int64_t total_ns;              // with the gaps
    int64_t worker_count;
};

static int64_t phase_named(struct bytes word)
{
    int64_t phase = PHASE_COUNT - 1;
    while (phase > PHASE_UNSTATED && !bytes_is(word, phase_words[phase]))
        phase--;
    return phase;
}

static int64_t power_of_two_from(int64_t requests)
{
    int64_t power = 1;
    while (power < requests && power <= INT64_MAX / 2)
        power *= 2;
    return requests > 0 ? power : UNKNOWN;
}

static bool pooled_before(const void *left, const void *right, const void *context)
{
    (void)context;
    const struct pooled_step *a = left, *b = right;
    return a->phase != b->phase ? a->phase < b->phase : a->up_to < b->up_to;
}

static struct pooled_steps pool_steps(const struct run_context *run)
{
    struct pooled_steps pool = {0};
    const struct table *steps = run->input(run, &serving_steps_analysis, false);
    TABLE_EACH (const struct serving_steps_row, row, steps) {
        if (!row->counted)
            continue;
        pool.worker_count += !pool.steps.count || vec_last(&pool.steps)->row->worker != row->worker;
        accumulate(&pool.total_ns, add_saturating(row->total_ns, max_i64(row->gap_ns, 0)));
        vec_push(
            run->heap, &pool.steps,
            (struct pooled_step){row, phase_named(table_text(steps, row->phase)), power_of_two_from(row->requests)});
    }
    vec_sort(run->heap, &pool.steps, pooled_before, NULL);
    return pool;
}

// A sum of which one part is not known is not known.
static int64_t add_stated(int64_t a, int64_t b)
{
    return a == UNKNOWN || b == UNKNOWN ? UNKNOWN : add_saturating(a, b);
}

static int64_t rate_cell(int64_t tokens, int64_t time_ns)
{
    return tokens == UNKNOWN || time_ns <= 0 ? UNKNOWN : real_cell((double)tokens * 1e9 / (double)time_ns);
}

static int64_t quantile_ns(struct sorted_reals times_ns, double q)
{
    double time_ns = times_ns.count ? reals_quantile(times_ns, q) : NAN;
    return time_ns < 0x1p63 ? llround(time_ns) : UNKNOWN;
}

static const struct analysis *const inputs[] = {&serving_steps_analysis, NULL};

// ---- `serving`

static void conclude_serving(const struct run_context *run, struct table *table)
{
    struct pooled_steps pool = pool_steps(run);
    double *gaps_ns = pool.steps.count ? HEAP_ARRAY(run->heap, double, pool.steps.count) : NULL;
    if (!gaps_ns)
        return;
    int64_t prefill_tokens = 0, decode_tokens = 0, gap_ns = 0;
    size_t gap_count = 0;
    VEC_EACH (step, &pool.steps) {
        prefill_tokens = add_stated(prefill_tokens, step->row->prefill_tokens);
        decode_tokens = add_stated(decode_tokens, step->row->decode_tokens);
        if (step->row->gap_ns == UNKNOWN)
            continue;
        gaps_ns[gap_count++] = (double)step->row->gap_ns;
        accumulate(&gap_ns, step->row->gap_ns);
    }
    struct sorted_reals sorted = reals_sort(run->heap, gaps_ns, gap_count);
    *(struct serving_row *)table_add(table) = (struct serving_row){
        .workers = pool.worker_count,
        .steps = (int64_t)pool.steps.count,
        .total_ns = pool.total_ns,
        .prefill_tokens_per_s = rate_cell(prefill_tokens, pool.total_ns),
        .decode_tokens_per_s = rate_cell(decode_tokens, pool.total_ns),
        .gaps = (int64_t)gap_count,
        .gap_ns = gap_count ? gap_ns : UNKNOWN,
        .gap_pct = gap_count ? percent_cell(gap_ns, pool.total_ns) : UNKNOWN,
        .gap_p50_ns = quantile_ns(sorted, 0.5),
        .gap_p99_ns = quantile_ns(sorted, 0.99),
    };
    heap_free(run->heap, gaps_ns);
    vec_free(run->heap, &pool.steps);
}

static const struct column serving_columns[] = {SERVING_COLUMNS(COLUMN)};

const struct analysis serving_analysis = {
    .table = {"serving", "An inference server's tokens per second, and the gaps between its steps.",
              "The rates are those of one worker, as the ranks that share a model run the same batch. For several "
              "replicas, multiply by their number. A rate is null unless every step states its tokens.",
              TABLE_COLUMNS(serving_columns), .when_empty = NEEDS_SERVER},
    .conclude = conclude_serving,
    .inputs = inputs,
};

// ---- `serving_phases` and `serving_batches`

struct step_group {
    STEP_GROUP_COLUMNS(ROW_FIELD)
};

// For STEP_GROUP_COLUMNS, where `row` and `group` are in scope.
#define COPY_GROUP(column, ...) row->column = group.column;

// The steps from `*next` on that have its phase and, with `by_size`, its `up_to`. Moves `*next` past them.
static struct step_group take_group(struct heap *heap, const struct pooled_steps *pool, size_t *next, bool by_size)
{
    const struct pooled_step *first = &pool->steps.items[*next];
    struct step_group group = {.min_requests = first->row->requests, .max_requests = first->row->requests};
    VEC(double) lengths_ns = {0};
    for (; *next < pool->steps.count; ++*next) {
        const struct pooled_step *step = &pool->steps.items[*next];
        if (step->phase != first->phase || (by_size && step->up_to != first->up_to))
            break;
        group.steps++;
        accumulate(&group.total_ns, step->row->total_ns);
        group.min_requests = min_i64(group.min_requests, step->row->requests);
        group.max_requests = max_i64(group.max_requests, step->row->requests);
        group.tokens = add_stated(group.tokens, add_stated(step->row->prefill_tokens, step->row->decode_tokens));
        vec_push(heap, &lengths_ns, (double)step->row->total_ns);
    }
    struct sorted_reals sorted = reals_sort(heap, lengths_ns.items, lengths_ns.count);
    group.share_pct = percent_cell(group.total_ns, pool->total_ns);
    group.p50_ns = quantile_ns(sorted, 0.5);
    group.p99_ns = quantile_ns(sorted, 0.99);
    group.tokens_per_s = rate_cell(group.tokens, group.total_ns);
    vec_free(heap, &lengths_ns);
    return group;
}

static void conclude_phases(const struct run_context *run, struct table *table)
{
    struct pooled_steps pool = pool_steps(run);
    for (size_t next = 0; next < pool.steps.count;) {
        struct serving_phases_row *row = table_add(table);
        row->phase = table_intern_text(table, phase_words[pool.steps.items[next].phase]);
        struct step_group group = take_group(run->heap, &pool, &next, false);
        STEP_GROUP_COLUMNS(COPY_GROUP)
    }
    vec_free(run->heap, &pool.steps);
}

static const struct column serving_phases_columns[] = {SERVING_PHASES_COLUMNS(COLUMN)};

const struct analysis serving_phases_analysis = {
    .table = {"serving_phases", "An inference server's steps by phase: prefill, decode and mixed.",
              TABLE_COLUMNS(serving_phases_columns), .when_empty = NEEDS_SERVER},
    .conclude = conclude_phases,
    .inputs = inputs,
};

static void conclude_batches(const struct run_context *run, struct table *table)
{
    struct pooled_steps pool = pool_steps(run);
    for (size_t next = 0; next < pool.steps.count;) {
        struct serving_batches_row *row = table_add(table);
        row->phase = table_intern_text(table, phase_words[pool.steps.items[next].phase]);
        row->up_to = pool.steps.items[next].up_to;
        struct step_group group = take_group(run->heap, &pool, &next, true);
        STEP_GROUP_COLUMNS(COPY_GROUP)
    }
    vec_free(run->heap, &pool.steps);
}

static const struct column serving_batches_columns[] = {SERVING_BATCHES_COLUMNS(COLUMN)};

const struct analysis serving_batches_analysis = {
    .table = {"serving_batches", "An inference server's steps by phase and size of batch.",
              TABLE_COLUMNS(serving_batches_columns), .when_empty = NEEDS_SERVER},
    .conclude = conclude_batches,
    .inputs = inputs,
};
