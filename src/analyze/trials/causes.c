#include "analyze/trials/causes.h"

static void digest(struct worker_context *ctx, struct table *table)
{
    VEC_EACH (cause, &ctx->worker->trials.causes) {
        struct causes_row *row = table_add(table);
        row->subject = context_text(ctx, table, cause->subject);
        row->baseline = context_text(ctx, table, cause->baseline);
        row->profiler = context_text(ctx, table, cause->profiler);
        row->kind = context_text(ctx, table, cause->kind);
        row->name = context_text(ctx, table, cause->name);
        row->baseline_ns = cause->baseline_ns;
        row->subject_ns = cause->subject_ns;
        row->change_ns = cause->subject_ns - cause->baseline_ns;
        row->noise_ns = cause->noise_ns;
    }
}

static const struct column columns[] = {CAUSES_COLUMNS(COLUMN)};

const struct analysis causes_analysis = {
    .table = {"causes", "Where each subject of an experiment spends more or less time than the baseline.",
              TABLE_COLUMNS(columns), .largest_first = "change_ns",
              .when_empty = "an experiment that ran to its end under the profiler `stacks` or `traces`"},
    .digest = digest,
};
