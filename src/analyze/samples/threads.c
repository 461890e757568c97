#include "analyze/samples/threads.h"

#include "analyze/samples/stack_tree.h"

static void digest(struct worker_context *ctx, struct table *table)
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

static const struct column columns[] = {THREADS_COLUMNS(COLUMN)};

const struct analysis threads_analysis = {
    .table = {"threads", "Weight by thread, in sampled stacks.",
              "A profile that does not tell its threads apart has one row, without a name.", TABLE_COLUMNS(columns),
              .largest_first = "total", .when_empty = "stack samples"},
    .digest = digest,
};
