#include "analyze/samples/profiles.h"

#include "analyze/samples/functions.h"
#include "analyze/samples/stack_tree.h"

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

static void digest(struct worker_context *ctx, struct table *table)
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

static const struct column columns[] = {PROFILES_COLUMNS(COLUMN)};

const struct analysis profiles_analysis = {
    .table = {"profiles", "What each profile of stacks sampled, and how much of it is broken.", TABLE_COLUMNS(columns),
              .when_empty = "stack samples"},
    .digest = digest,
};
