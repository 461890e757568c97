// The list of raw tables, what opening any of them takes, and the cells of an ordinary table as values.
#include "analyze/raw/raw.h"

#include "base/utf8.h"

#include <stdlib.h>

extern const struct raw_table samples_table, counters_table;

const struct raw_table *raw_table_at(size_t index)
{
    static const struct raw_table *const tables[] = {&events_table, &samples_table, &counters_table};
    return index < COUNT_OF(tables) ? tables[index] : NULL;
}

void raw_rows_open(struct raw_rows *rows, const struct raw_table *table, struct worker_context *ctx)
{
    struct heap *heap = &rows->heap;
    *rows = (struct raw_rows){.table = table, .ctx = ctx, .scratch.heap = heap};
    rows->arguments = arguments_reader_of(ctx->worker, heap);
    rows->run = utf8_valid_copy(heap, bytes_of(ctx->identity.run));
    rows->worker = utf8_valid_copy(heap, bytes_of(ctx->identity.worker));
    table->open(rows);
    rows->count = heap_failed(ctx->heap) ? 0 : rows->count;
}

void raw_rows_close(struct raw_rows *rows)
{
    heap_deinit(&rows->heap);
    *rows = (struct raw_rows){0};
}

struct value table_value(const struct table *table, size_t row, size_t column, struct buffer *scratch)
{
    enum column_type type = table->decl->columns[column].type;
    int64_t cell = ((const int64_t *)table_row(table, row))[column];
    if (cell == UNKNOWN)
        return (struct value){VALUE_NULL};
    if (type == COLUMN_PATH) {
        scratch->count = 0;
        table_write_text(table, type, cell, scratch);
        return value_of_text(buffer_bytes(scratch), 0);
    }
    if (cell_is_text(type, cell))
        return value_of_text(table_text(table, llabs(cell)), (uint32_t)llabs(cell));
    if (type == COLUMN_REAL || type == COLUMN_PERCENT)
        return (struct value){VALUE_REAL, .real = type == COLUMN_REAL ? cell_real(cell) : (double)cell / 100};
    return value_of_integer(cell);
}
