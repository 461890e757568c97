#include "analyze/samples/lines.h"

#include "analyze/samples/stack_tree.h"

static void digest(struct study *study, struct table *table)
{
    const struct samples *samples = &study->worker->samples;
    struct weight_sums *sums = stack_tree_sums(study, study_frame_tree(study), NULL, samples->frames.count);
    if (!sums)
        return;
    int64_t unit = study_weight_unit(study, table);
    for (size_t i = 0; i < samples->frames.count; i++) {
        const struct stack_frame *frame = &samples->frames.items[i];
        if (!sums[i].sampled || frame->line <= 0)
            continue;
        struct lines_row *row = table_add(table);
        row->name = study_text(study, table, frame->name);
        row->file = study_text(study, table, frame->file);
        row->line = frame->line;
        row->self = sums[i].self;
        row->total = samples->stackless ? UNKNOWN : sums[i].total;
        row->unit = unit;
    }
    heap_free(study->heap, sums);
}

static const struct column columns[] = {LINES_COLUMNS(COLUMN)};

const struct analysis lines_analysis = {
    .table = {"lines", "Weight by line of source, in sampled stacks.",
              "Frames without a line have no row. V8 and stackprof give a function's first line, and rbperf its last.",
              TABLE_COLUMNS(columns), .largest_first = "self", .when_empty = "stack samples with line numbers"},
    .digest = digest,
    .across_workers = true,
};
