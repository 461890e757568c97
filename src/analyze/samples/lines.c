#include "analyze/samples/lines.h"

#include "analyze/samples/stack_tree.h"

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct samples *samples = &ctx->worker->samples;
    struct weight_sums *sums = stack_tree_sums(ctx, context_frame_tree(ctx), NULL, samples->frames.count);
    if (!sums)
        return;
    int64_t unit = context_weight_unit(ctx, table);
    for (size_t i = 0; i < samples->frames.count; i++) {
        const struct stack_frame *frame = &samples->frames.items[i];
        if (!sums[i].sampled || frame->line <= 0)
            continue;
        struct lines_row *row = table_add(table);
        row->name = context_text(ctx, table, frame->name);
        row->file = context_text(ctx, table, frame->file);
        row->line = frame->line;
        row->self = sums[i].self;
        row->total = samples->stackless ? UNKNOWN : sums[i].total;
        row->unit = unit;
    }
    heap_free(ctx->heap, sums);
}

static const struct column columns[] = {LINES_COLUMNS(COLUMN)};

const struct analysis lines_analysis = {
    .table = {"lines", "Weight by line of source, in sampled stacks.",
              "Frames without a line have no row. V8 and stackprof give a function's first line, and rbperf its last.",
              TABLE_COLUMNS(columns), .largest_first = "self", .when_empty = "stack samples with line numbers"},
    .digest = digest,
    .across_workers = true,
};
