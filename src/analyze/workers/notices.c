#include "analyze/workers/notices.h"

#include "analyze/spans/call_tree.h"

static void add_row(struct worker_context *ctx, struct table *table, const struct notice *notice)
{
    const struct notice_type *type = &notice_types[notice->kind];
    struct notices_row *row = table_add(table);
    row->kind = table_intern_text(table, type->word);
    row->severity = table_intern_text(table, severity_word(type->severity));
    row->count = notice->count;
    row->first_offset = notice->first_offset;
    row->file = table_intern_text(table, notice->file);
    row->message = table_intern_text(table, notice_message(ctx->heap, notice));
}

static void digest(struct worker_context *ctx, struct table *table)
{
    VEC_EACH (notice, &ctx->worker->notices)
        add_row(ctx, table, notice);
    const struct call_tree *tree = context_call_tree(ctx);
    if (tree && tree->overlap_count)
        add_row(ctx, table,
                &(struct notice){NOTICE_span_overlap, tree->overlap_count, UNKNOWN, ctx->worker->file, NULL});
}

static const struct column columns[] = {NOTICES_COLUMNS(COLUMN)};

const struct analysis notices_analysis = {
    .table = {"notices", "What reading dropped, repaired or passed over.", TABLE_COLUMNS(columns),
              .when_empty = "input that is damaged or unusual"},
    .needs = NEED_TIMELINE,
    .digest = digest,
    .even_unread = true,
};
