#include "cli/answer.h"

#include "cli/presenter.h"
#include "output/figures.h"

enum { BATCH_ROWS = 4096 };
#define BATCH_TEXT_BYTES (4 * MIB)
// A greater integer would lose digits as a real.
#define GREATEST_EXACT_REAL ((int64_t)1 << 53)

const struct option_group answer_options = {
    "Rows", (const struct option *const[]){&format_option, &limit_option, &verbatim_option, NULL}};

struct error *answer_init(struct answer *answer, struct call *call)
{
    answer->call = call;
    answer->limit_given = call_value(call, &limit_option);
    return presenter_read_format(call, &answer->model, &answer->limit);
}

void answer_limit_memory(struct answer *answer, size_t limit_bytes)
{
    budget_init(&answer->budget, limit_bytes);
    account_open(&answer->account, &answer->budget, 0);
}

static struct error *too_large(const struct answer *answer)
{
    if (answer->account.state == ACCOUNT_OPEN)
        return error_no_memory();
    return error_new(
        "the result needs more memory than the limit that --memory sets; csv and json hold few rows at a time");
}

static void clear_batch(struct answer *answer)
{
    heap_deinit(&answer->batch_heap);
    answer->batch_heap = (struct heap){.account = &answer->account};
    answer->account.state = ACCOUNT_OPEN; // it holds nothing, and a refusal must not outlast its statement
    answer->batch_text_bytes = 0;
    memset(&answer->batch, 0, sizeof answer->batch);
    answer->texts = (struct strpool){.heap = &answer->batch_heap};
}

void answer_deinit(struct answer *answer)
{
    clear_batch(answer);
    heap_deinit(&answer->heap);
    answer->heap = (struct heap){0};
}

static struct error *begin(void *context, const char *const *names, size_t count)
{
    struct answer *answer = context;
    if (count > MOST_COLUMNS)
        return error_usage("the result has %zu columns, but at most %d can be printed", count, MOST_COLUMNS);
    answer_deinit(answer);
    struct strpool used = {.heap = &answer->heap};
    for (size_t i = 0; i < count; i++) { // in JSON, one of two equal keys would be lost
        const char *name = names[i];
        for (size_t copy = 2; strpool_find(&used, bytes_of(name)); copy++)
            name = heap_format(&answer->heap, "%s_%zu", names[i], copy);
        answer->columns[i] = (struct column){strpool_get(&used, strpool_intern_valid(&used, bytes_of(name))).data};
    }
    answer->decl = (struct table_decl){.name = "query", .columns = answer->columns, .column_count = count};
    answer->writer = answer->model;
    answer->writer.decl = &answer->decl;
    answer->writer.columns = all_columns(&answer->decl);
    answer->row_count = 0;
    return heap_failed(&answer->heap) ? error_no_memory() : NULL;
}

// Whether the name is that of a figure with this suffix, or of a sum, a bound or an average of one.
static bool has_unit(const char *name, const char *suffix)
{
    static const char *const functions[] = {"sum", "total", "min", "max", "avg", "median"};
    struct bytes rest = bytes_of(name), function = BYTES("sum");
    if (bytes_drop_suffix(&rest, ")"))
        bytes_split(&rest, '(', &function);
    for (size_t i = 0; rest.data && i < COUNT_OF(functions); i++)
        if (bytes_is_caseless(function, functions[i]))
            return bytes_ends(rest, suffix) && strcspn(rest.data, " */+-(,") >= rest.size;
    return false;
}

static enum column_type type_for(const struct answer *answer, size_t column)
{
    bool has_text = false, has_real = false, has_integer = false, fit_label = true, fit_real = true, are_small = true;
    for (size_t i = column; i < answer->batch.count; i += answer->decl.column_count) {
        const struct value *value = &answer->batch.items[i];
        has_text |= value->type == VALUE_TEXT;
        has_real |= value->type == VALUE_REAL;
        has_integer |= value->type == VALUE_INTEGER;
        fit_label &= value->type != VALUE_REAL && (value->type != VALUE_INTEGER || value->integer >= 0);
        fit_real &= value->type != VALUE_INTEGER ||
                    (value->integer > -GREATEST_EXACT_REAL && value->integer < GREATEST_EXACT_REAL);
        are_small &= value->type != VALUE_REAL || fabs(value->real) < 0x1p62;
    }
    const char *name = answer->columns[column].name;
    if (has_text || (has_real && !fit_real))
        return has_integer && fit_label ? COLUMN_LABEL : COLUMN_TEXT;
    if (format_is_for_people(answer->writer.format) && are_small && (has_unit(name, "_ns") || has_unit(name, "bytes")))
        return has_unit(name, "_ns") ? COLUMN_DURATION : COLUMN_BYTES;
    return has_real ? COLUMN_REAL : COLUMN_NUMBER;
}

static int64_t cell_for(struct table *table, enum column_type type, const struct value *value, struct buffer *scratch)
{
    if (value->type == VALUE_NULL)
        return UNKNOWN;
    if (value->type == VALUE_TEXT)
        return value->text.size || type == COLUMN_TEXT
                   ? (type == COLUMN_LABEL ? -1 : 1) * (int64_t)strpool_intern_valid(&table->strings, value->text)
                   : UNKNOWN;
    bool is_real = value->type == VALUE_REAL;
    if (type == COLUMN_REAL)
        return real_cell(is_real ? value->real : (double)value->integer);
    if (type != COLUMN_TEXT)
        return is_real ? llround(value->real) : value->integer;
    scratch->count = 0;
    if (!is_real || isfinite(value->real))
        add_exact_cell(scratch, is_real ? COLUMN_REAL : COLUMN_NUMBER,
                       is_real ? real_cell(value->real) : value->integer);
    return table_intern(table, buffer_bytes(scratch));
}

static struct error *write_batch(struct answer *answer)
{
    struct buffer scratch = {.heap = &answer->batch_heap};
    size_t width = answer->decl.column_count;
    struct table table;
    table_init(&table, &answer->decl, &answer->batch_heap);
    for (size_t column = 0; column < width; column++)
        answer->columns[column].type = type_for(answer, column);
    for (size_t first = 0; first + width <= answer->batch.count; first += width) {
        int64_t *row = table_add(&table);
        for (size_t column = 0; column < width; column++)
            row[column] =
                cell_for(&table, answer->columns[column].type, &answer->batch.items[first + column], &scratch);
    }
    if (heap_failed(&answer->batch_heap))
        return too_large(answer);
    console_clear_progress(answer->call->console);
    if (table.row_count)
        row_writer_add(&answer->writer, &table, table.row_count);
    clear_batch(answer);
    return sink_drain(answer->writer.sink) ? NULL : sink_flush(answer->writer.sink);
}

static struct error *add_row(void *context, const struct value *values)
{
    struct answer *answer = context;
    if (answer->row_count++ >= answer->limit)
        return NULL;
    for (size_t i = 0; i < answer->decl.column_count; i++) {
        struct value value = values[i];
        if (value.type == VALUE_TEXT)
            value.text = strpool_get(&answer->texts, strpool_intern(&answer->texts, value.text));
        answer->batch_text_bytes += value.type == VALUE_TEXT ? value.text.size : 0;
        vec_push(&answer->batch_heap, &answer->batch, value);
    }
    bool is_due = !format_is_for_people(answer->writer.format) &&
                  (answer->row_count % BATCH_ROWS == 0 || answer->batch_text_bytes > BATCH_TEXT_BYTES);
    return is_due ? write_batch(answer) : heap_failed(&answer->batch_heap) ? too_large(answer) : NULL;
}

static struct error *end(void *context)
{
    struct answer *answer = context;
    struct console *console = answer->call->console;
    struct error *err = write_batch(answer);
    answer->answer_count++;
    if (err)
        return err;
    row_writer_end(&answer->writer);
    if (!(err = console_flush(console)))
        presenter_note_omissions(console, &answer->writer, answer->limit_given ? 0 : answer->row_count);
    return err;
}

struct query_listener answer_listener(struct answer *answer)
{
    return (struct query_listener){answer, begin, add_row, end};
}
