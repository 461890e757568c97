#include "analyze/workers/notices.h"

#include "analyze/spans/call_tree.h"

static void add_row(struct study *study, struct table *table, const struct notice *notice)
{
    const struct notice_type *type = &notice_types[notice->kind];
    struct notices_row *row = table_add(table);
    row->kind = table_intern_text(table, type->word);
    row->severity = table_intern_text(table, severity_word(type->severity));
    row->count = notice->count;
    row->first_offset = notice->first_offset;
    row->file = table_intern_text(table, notice->file);
    row->message = table_intern_text(table, notice_message(study->heap, notice));
}

static void digest(struct study *study, struct table *table)
{
    VEC_EACH (notice, &study->worker->notices)
        add_row(study, table, notice);
    const struct call_tree *tree = study_call_tree(study);
    if (tree && tree->overlap_count)
        add_row(study, table,
                &(struct notice){NOTICE_span_overlap, tree->overlap_count, UNKNOWN, study->worker->file, NULL});
}

static const struct column columns[] = {NOTICES_COLUMNS(COLUMN)};

const struct analysis notices_analysis = {
    .table = {"notices", "What reading dropped, repaired or passed over.", TABLE_COLUMNS(columns),
              .when_empty = "input that is damaged or unusual"},
    .needs = NEED_TIMELINE,
    .digest = digest,
    .even_unread = true,
};
