// Both tables are sums over the weights of a worker's stacks, which need no stack tree.
#include "analyze/samples/profiles.h"

#include "analyze/samples/functions.h"
#include "analyze/samples/stack_tree.h"

// ---- `profiles`

static void judge_stacks(struct worker_context *ctx, struct profiles_row *row)
{
    const struct samples *samples = &ctx->worker->samples;
    bool *unnamed = HEAP_ARRAY(ctx->heap, bool, samples->frames.count), has_callers = false;
    if (!unnamed)
        return;
    for (size_t i = 0; i < samples->frames.count; i++)
        unnamed[i] = function_is_unnamed(worker_text(ctx->worker, samples->frames.items[i].name));
    int64_t shallow = row->unnamed = 0;
    VEC_EACH (weight, &samples->weights) {
        struct path_node leaf = pathtree_node(&samples->stacks, weight->stack);
        accumulate(&row->unnamed, unnamed[leaf.name] ? weight->weight : 0);
        has_callers |= leaf.parent != 0;
        if (samples->origin.native && (!leaf.parent || !samples_caller(samples, leaf.parent)))
            accumulate(&shallow, weight->weight);
    }
    row->shallow = samples->origin.native && has_callers ? shallow : UNKNOWN;
    heap_free(ctx->heap, unnamed);
}

static void digest_profiles(struct worker_context *ctx, struct table *table)
{
    const struct samples *samples = &ctx->worker->samples;
    const struct sample_origin *origin = &samples->origin;
    if (!samples->weights.count)
        return;
    struct profiles_row *row = table_add(table);
    row->event = context_text(ctx, table, origin->event);
    row->period_ns = origin->period_ns ? origin->period_ns : UNKNOWN;
    row->total = samples->whole;
    row->unit = context_weight_unit(ctx, table);
    row->lost = origin->lost_count ? origin->lost_count : UNKNOWN;
    row->incomplete = samples->incomplete;
    row->traced = origin->trigger != TRIGGER_TIMER;
    row->samples = samples_taken(samples);
    judge_stacks(ctx, row);
}

static const struct column profiles_columns[] = {PROFILES_COLUMNS(COLUMN)};

const struct analysis profiles_analysis = {
    .table = {"profiles", "What each profile sampled, and how many of its stacks are lost or incomplete.",
              TABLE_COLUMNS(profiles_columns), .when_empty = "stack samples"},
    .digest = digest_profiles,
};

// ---- `threads`

static void digest_threads(struct worker_context *ctx, struct table *table)
{
    const struct samples *samples = &ctx->worker->samples;
    int64_t *totals = samples->weights.count ? HEAP_ARRAY(ctx->heap, int64_t, samples->threads.count) : NULL;
    if (!totals)
        return;
    VEC_EACH (weight, &samples->weights)
        accumulate(&totals[weight->thread], weight->weight);
    for (size_t i = 0; i < samples->threads.count; i++) {
        const struct sample_thread *thread = &samples->threads.items[i];
        if (!totals[i])
            continue;
        struct threads_row *row = table_add(table);
        row->name = context_text(ctx, table, thread->name);
        row->pid = thread->pid;
        row->tid = thread->tid;
        row->total = totals[i];
        row->total_pct = percent_cell(totals[i], samples->whole);
        row->unit = context_weight_unit(ctx, table);
    }
}

static const struct column threads_columns[] = {THREADS_COLUMNS(COLUMN)};

const struct analysis threads_analysis = {
    .table = {"threads", "Samples, time or bytes by thread, from sampled stacks.",
              "A profile that does not tell its threads apart has one row, without a name.",
              TABLE_COLUMNS(threads_columns), .largest_first = "total", .when_empty = "stack samples"},
    .digest = digest_threads,
};
