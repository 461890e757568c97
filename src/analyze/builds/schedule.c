// The tables of a build tool's log, which all follow from how many steps run at each instant.
#include "analyze/builds/tables.h"

#define NEEDS_LOG "Ninja's `.ninja_log`"

// Running sums up to an instant at which a step starts or ends.
struct schedule_mark {
    int64_t time_ns, alone_ns;
    double weighted_ns;
};

struct schedule {
    struct load load;
    VEC(struct schedule_mark) marks;
    int64_t work_ns, max_jobs;
};

static void build(struct worker_context *ctx, void *value)
{
    struct schedule *s = value;
    EACH_SPAN (span, ctx->worker, ROLES_ALL) {
        if (span_length(span))
            load_add(ctx->heap, &s->load, span->start_ns, span->end_ns, 1);
        accumulate(&s->work_ns, span_length(span));
    }
    load_settle(ctx->heap, &s->load);
    struct schedule_mark mark = {ctx->worker->extent.start_ns};
    vec_push(ctx->heap, &s->marks, mark);
    for (struct stretch stretch = {0}; !heap_failed(ctx->heap) && load_next(&s->load, &stretch);) {
        int64_t jobs = llround(stretch.level), length_ns = interval_length(stretch.time);
        s->max_jobs = max_i64(s->max_jobs, length_ns ? jobs : 0);
        mark.time_ns = stretch.time.end_ns;
        mark.alone_ns += jobs == 1 ? length_ns : 0;
        mark.weighted_ns += jobs ? (double)length_ns / (double)jobs : 0;
        vec_push(ctx->heap, &s->marks, mark);
    }
}

static const struct schedule *context_schedule(struct worker_context *ctx)
{
    static const struct cached key = {sizeof(struct schedule), build};
    const struct trace *trace = &ctx->worker->trace;
    return trace->conventions.spans_are_build_steps && trace->span_count ? context_cached(ctx, &key) : NULL;
}

// The last that is not after the instant.
static const struct schedule_mark *mark_at(const struct schedule *s, int64_t time_ns)
{
    size_t low = 0, high = s->marks.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(s->marks.items[middle].time_ns <= time_ns ? &low : &high) = middle;
    }
    return &s->marks.items[low];
}

static void digest_build(struct worker_context *ctx, struct table *table)
{
    const struct schedule *s = context_schedule(ctx);
    if (!s)
        return;
    struct build_row *row = table_add(table);
    row->length_ns = interval_length(ctx->worker->extent);
    row->steps = (int64_t)ctx->worker->trace.span_count;
    row->work_ns = s->work_ns;
    row->mean_jobs = row->length_ns ? real_cell((double)s->work_ns / (double)row->length_ns) : UNKNOWN;
    row->max_jobs = s->max_jobs;
    row->alone_ns = vec_last(&s->marks)->alone_ns;
}

// The longest of the steps that end at a mark.
struct ending_step {
    size_t row, start_mark;
    int64_t total_ns;         // 0 if there is none
    struct ending_step *next; // in the chain
};

// A log does not say what depends on what. But a step starts as soon as it has its inputs and a free job, so it waited
// for the step that ended last before it.
static void number_chain(struct table *table, struct ending_step *by_mark, size_t mark_count)
{
    struct ending_step *first = NULL;
    for (size_t mark = mark_count; mark-- > 0;) {
        if (by_mark[mark].total_ns && (!first || mark <= first->start_mark)) {
            by_mark[mark].next = first;
            first = &by_mark[mark];
        }
    }
    for (int64_t place = 1; first; first = first->next)
        ((struct build_steps_row *)table_row(table, first->row))->chain = place++;
}

static void digest_steps(struct worker_context *ctx, struct table *table)
{
    const struct schedule *s = context_schedule(ctx);
    struct ending_step *endings = s ? HEAP_ARRAY(ctx->heap, struct ending_step, s->marks.count) : NULL;
    if (!endings)
        return;
    EACH_SPAN (span, ctx->worker, ROLES_ALL) {
        const struct schedule_mark *start = mark_at(s, span->start_ns), *end = mark_at(s, span->end_ns);
        struct ending_step *ending = &endings[end - s->marks.items];
        if (span_length(span) > ending->total_ns)
            *ending = (struct ending_step){table->row_count, (size_t)(start - s->marks.items), span_length(span)};
        struct build_steps_row *row = table_add(table);
        row->name = context_text(ctx, table, span->name);
        row->start_ns = context_time(ctx, span->start_ns);
        row->total_ns = span_length(span);
        row->alone_ns = end->alone_ns - start->alone_ns;
        row->weighted_ns = llround(end->weighted_ns - start->weighted_ns);
    }
    if (!heap_failed(table->heap))
        number_chain(table, endings, s->marks.count);
    heap_free(ctx->heap, endings);
}

static void digest_curve(struct worker_context *ctx, struct table *table)
{
    const struct schedule *s = context_schedule(ctx);
    if (!s || !s->max_jobs)
        return;
    struct curve curve;
    curve_of_load(&curve, ctx->worker->extent, &s->load);
    for (size_t i = 0; i < curve.count; i++) {
        if (!curve_turns_at(&curve, i))
            continue;
        struct build_curve_row *row = table_add(table);
        row->time_ns = context_time(ctx, curve_bucket_time(&curve, i).start_ns);
        row->mean_jobs = real_cell(curve_mean(&curve, i));
        row->max_jobs = llround(curve.buckets[i].most);
    }
}

static const struct column build_columns[] = {BUILD_COLUMNS(COLUMN)}, steps_columns[] = {BUILD_STEPS_COLUMNS(COLUMN)},
                           curve_columns[] = {BUILD_CURVE_COLUMNS(COLUMN)};

const struct analysis build_analysis = {
    .table = {"build", "A build's length and parallelism.", TABLE_COLUMNS(build_columns), .when_empty = NEEDS_LOG},
    .digest = digest_build,
};

const struct analysis build_steps_analysis = {
    .table = {"build_steps", "Each command of a build, and how long it ran alone.",
              "The chain is traced back from the last step: each step's predecessor is the last one to end before it "
              "started. The log does not say whether a step waited for its predecessor's output or only for a free job "
              "slot.",
              TABLE_COLUMNS(steps_columns), .largest_first = "weighted_ns", .when_empty = NEEDS_LOG},
    .digest = digest_steps,
};

const struct analysis build_curve_analysis = {
    .table = {"build_curve", "A build's parallelism over time.", CURVE_DETAILS, TABLE_COLUMNS(curve_columns),
              .when_empty = NEEDS_LOG},
    .digest = digest_curve,
};
