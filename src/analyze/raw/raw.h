// The raw tables: a row for each event, sample or counter value of a worker, read from the model without a copy. SQL
// and Parquet have them; `table` does not.
#pragma once

#include "analyze/context.h"
#include "model/arguments.h"

// A cell of any table, with its text.
struct value {
    enum { VALUE_NULL, VALUE_INTEGER, VALUE_REAL, VALUE_TEXT } type;
    uint32_t key; // of a text, if not 0: a small number that only equal texts of this column and worker have
    union {
        int64_t integer;
        double real;
        struct bytes text; // if it has no key, valid until the next value is asked for
    };
};

static inline struct value value_of_integer(int64_t integer)
{
    return (struct value){integer == UNKNOWN ? VALUE_NULL : VALUE_INTEGER, .integer = integer};
}

static inline struct value value_of_text(struct bytes text, uint32_t key)
{
    return (struct value){text.size ? VALUE_TEXT : VALUE_NULL, key, .text = text};
}

// A percentage is a real, and a date is its integer. `scratch` holds a path's text.
struct value table_value(const struct table *table, size_t row, size_t column, struct buffer *scratch);

// One worker's rows of a raw table. It belongs to one thread, and lives on a heap of its own.
struct raw_rows {
    struct heap heap;
    const struct raw_table *table;
    struct worker_context *ctx;
    size_t count;
    struct bytes run, worker;
    struct arguments_reader arguments;
    struct buffer scratch;
    const void *index; // whatever the table's `open` keeps
    size_t track;      // of the row that was last asked for
};

struct raw_table {
    struct table_decl table; // its first two columns are run and worker
    // What a reader must keep for the columns that have a bit in `used`; NEED_RUN_START among it.
    unsigned (*needs)(uint64_t used);
    void (*open)(struct raw_rows *rows); // sets `count`
    struct value (*get)(struct raw_rows *rows, size_t row, size_t column);
};

// Null past the last.
const struct raw_table *raw_table_at(size_t index);

// The rows must not move afterwards. Check both their heap and the context's.
void raw_rows_open(struct raw_rows *rows, const struct raw_table *table, struct worker_context *ctx);
void raw_rows_close(struct raw_rows *rows);

static inline struct value raw_value(struct raw_rows *rows, size_t row, size_t column)
{
    return column < 2 ? value_of_text(column ? rows->worker : rows->run, 1) : rows->table->get(rows, row, column);
}

// ---- For the tables

#define COLUMN_INDEX(name, type, merge, help) AT_##name,

static inline struct value raw_text(const struct raw_rows *rows, uint32_t id)
{
    return value_of_text(worker_text(rows->ctx->worker, id), id);
}

static inline struct value raw_time(const struct raw_rows *rows, int64_t time_ns)
{
    bool known = time_ns != UNKNOWN && rows->ctx->run_start_ns != UNKNOWN;
    return value_of_integer(known ? add_saturating(context_time(rows->ctx, time_ns), -rows->ctx->run_start_ns)
                                  : UNKNOWN);
}

// ---- `events`

// A row for each span. Its id is its row: they go by track, and then by start with parents first.
extern const struct raw_table events_table;

// The row after the last that may lie inside this one's span.
size_t events_end_of_children(struct raw_rows *rows, size_t row);
// The first row from this one on that starts within the interval, which counts from the run's start and includes its
// end; or the number of rows.
size_t events_next_within(struct raw_rows *rows, size_t row, struct interval starts);
