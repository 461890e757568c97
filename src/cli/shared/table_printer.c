// Reads the row options, and passes the rows that they select to a row writer. With a limit, the rows that are held for
// sorting are cut down to it whenever they grow past twice as many.
#include "cli/shared/table_printer.h"

#include "base/regex.h"
#include "output/figures.h"

enum { TOP_ROWS = 20, SPARE_ROWS = 4096 };

const struct option format_option = {
    "format", 'f',
    "FORMAT", "text (the default), csv, json or markdown. csv and json have every row and exact figures.",
    false,    choose_row_format};
static const struct option sort_option = {
    "sort",    's',
    "COLUMNS", "Sort by these columns: numbers descending and text ascending, unless :asc or :desc follows.",
    false,     choose_column};
const struct option limit_option = {"limit", 'n', "N",
                                    "Show the first N rows; 0 for all. Default: 20 in text and markdown.", false};
static const struct option match_option = {
    "match", 'm', "REGEX", "Only the rows whose name, path or other key matches this extended regular expression.",
    false};
static const struct option columns_option = {
    "columns", 'c', "COLUMNS", "Show these columns, such as name,calls.", false, choose_column};
const struct option verbatim_option = {
    "verbatim", 0, NULL, "In csv, do not put ' before text that a spreadsheet would take for a formula.", false};

const struct option_group row_options = {
    "Rows",
    (const struct option *const[]){&format_option, &sort_option, &limit_option, &match_option, &columns_option,
                                   &verbatim_option, NULL},
};

// A column may be named as its heading in text, without its unit.
static struct error *find_column(const struct table_printer *printer, struct bytes name, int *index)
{
    const struct table_decl *decl = printer->writer.decl;
    struct heap *heap = printer->call->heap;
    const char *names[MOST_COLUMNS];
    name = bytes_trim(name);
    *index = table_decl_find(decl, name);
    for (size_t i = 0; i < decl->column_count; i++) {
        names[i] = decl->columns[i].name;
        if (*index < 0 && bytes_is(name, column_heading(heap, &decl->columns[i])))
            *index = (int)i;
    }
    return *index >= 0 ? NULL
                       : error_prefix(error_unknown(heap, "column", name, (struct texts){names, decl->column_count}),
                                      "%s", decl->name);
}

static struct error *read_columns(struct table_printer *printer, const char *text)
{
    struct column_choice *choice = &printer->writer.columns;
    choice->count = 0;
    for (struct bytes rest = bytes_of(text), name; bytes_split(&rest, ',', &name);) {
        int index;
        struct error *err = find_column(printer, name, &index);
        if (err)
            return err;
        for (size_t i = 0; i < choice->count; i++)
            if (choice->indexes[i] == index)
                return error_usage("--columns names %.*s twice", BYTES_ARG(name));
        choice->indexes[choice->count++] = index;
    }
    return NULL;
}

static struct error *read_sort(struct table_printer *printer, const char *text)
{
    for (struct bytes rest = bytes_of(text), item, name; bytes_split(&rest, ',', &item);) {
        if (printer->key_count == MOST_COLUMNS)
            return error_usage("--sort names too many columns");
        struct sort_key *key = &printer->keys[printer->key_count++];
        bytes_split(&item, ':', &name);
        struct error *err = find_column(printer, name, &key->column);
        if (err)
            return err;
        enum column_type type = printer->writer.decl->columns[key->column].type;
        key->falling = item.data ? bytes_is_caseless(bytes_trim(item), "desc")
                                 : type > COLUMN_NUMBER && type != COLUMN_TIME && type != COLUMN_DATE;
        if (item.data && !key->falling && !bytes_is_caseless(bytes_trim(item), "asc"))
            return error_usage("in --sort, :asc or :desc may follow a column, not ':%.*s'", BYTES_ARG(item));
    }
    return NULL;
}

struct error *table_printer_read_format(struct call *call, struct row_writer *writer, size_t *limit)
{
    struct console *console = call->console;
    int format = FORMAT_TEXT;
    struct error *err = call_choice(call, &format_option, (struct texts){row_format_names, FORMAT_COUNT}, &format);
    *writer = (struct row_writer){.sink = &console->out,
                                  .format = format,
                                  .style = console->style,
                                  .verbatim = call_value(call, &verbatim_option),
                                  .to_terminal = console->out_is_terminal};
    int64_t most = format_is_for_people(format) ? TOP_ROWS : 0;
    err = err ? err : call_integer(call, &limit_option, 0, INT64_MAX, &most);
    *limit = most ? (size_t)most : SIZE_MAX;
    return err;
}

struct error *table_printer_init(struct table_printer *printer, struct call *call, const struct table_decl *decl)
{
    const char *columns = call_value(call, &columns_option), *sort = call_value(call, &sort_option),
               *match = call_value(call, &match_option);
    *printer =
        (struct table_printer){.call = call, .limit_given = call_value(call, &limit_option), .columns_given = columns};
    printer->heap.spills = true;
    table_init(&printer->held, decl, &printer->heap);
    struct error *err = table_printer_read_format(call, &printer->writer, &printer->limit);
    printer->writer.decl = decl;
    printer->writer.columns = all_columns(decl);
    err = err || !columns ? err : read_columns(printer, columns);
    err = err || !sort ? err : read_sort(printer, sort);
    err = err || !match ? err : call_pattern(call, &match_option, &printer->pattern);
    printer->has_pattern = match && !err;
    // The top rows are those of all workers, not of the first.
    if (!sort && decl->largest_first && (format_is_for_people(printer->writer.format) || printer->limit != SIZE_MAX))
        printer->keys[printer->key_count++] =
            (struct sort_key){table_decl_find(decl, bytes_of(decl->largest_first)), true};
    return err;
}

void table_printer_deinit(struct table_printer *printer) { heap_deinit(&printer->heap); }

// --match looks at the text keys other than `run`. In a table without any, it looks at the worker.
static bool row_matches(const struct table_printer *printer, const struct table *table, const int64_t *row,
                        struct buffer *text)
{
    const struct table_decl *decl = table->decl;
    bool has_key = false;
    for (size_t i = decl->column_count; i-- > 1;) {
        const struct column *column = &decl->columns[i];
        bool is_key = column->merge == MERGE_KEY && column->type <= COLUMN_LABEL;
        has_key |= is_key;
        if (row[i] == UNKNOWN || !(is_key || (i == 1 && !has_key)))
            continue;
        text->count = 0;
        if (cell_is_text(column->type, row[i]))
            table_write_text(table, column->type, row[i], text);
        else
            add_exact_cell(text, column->type, row[i]);
        if (regex_matches(printer->pattern, buffer_text(text)))
            return true;
    }
    return false;
}

// Returns how many match. Of those, it need not append any that would come after the first `most`.
static size_t append_matching(const struct table_printer *printer, struct table *to, const struct table *rows,
                              size_t most)
{
    CLEANUP(buffer_deinit) struct buffer text = {.heap = to->heap};
    bool *wanted = HEAP_ARRAY(to->heap, bool, rows->row_count);
    if (!wanted)
        return 0;
    size_t count = 0;
    for (size_t i = 0; i < rows->row_count; i++)
        count += wanted[i] = !printer->has_pattern || row_matches(printer, rows, table_row(rows, i), &text);
    table_want_first(to->heap, rows, printer->keys, printer->key_count, most, wanted);
    table_append(to, rows, wanted);
    heap_free(to->heap, wanted);
    return count;
}

static struct error *write_now(struct table_printer *printer, const struct table *rows)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct table matching;
    table_init(&matching, rows->decl, &heap);
    if (printer->has_pattern) {
        append_matching(printer, &matching, rows, SIZE_MAX);
        rows = &matching;
    }
    if (heap_failed(&heap))
        return error_no_memory();
    printer->matching_count += rows->row_count;
    console_clear_progress(printer->call->console);
    if (rows->row_count)
        row_writer_add(&printer->writer, rows, min_size(rows->row_count, printer->limit - printer->writer.row_count));
    return sink_drain(printer->writer.sink) ? NULL : sink_flush(printer->writer.sink);
}

struct error *table_printer_add(struct table_printer *printer, const struct table *rows)
{
    struct table *held = &printer->held;
    printer->offered_count += rows->row_count;
    if (rows->note)
        console_note(printer->call->console, "%s", rows->note);
    if (!printer->key_count && !format_is_for_people(printer->writer.format))
        return write_now(printer, rows);
    printer->matching_count += append_matching(printer, held, rows, printer->limit);
    if (held->row_count > SPARE_ROWS && (held->row_count - SPARE_ROWS) / 2 > printer->limit) {
        table_sort(held, printer->keys, printer->key_count);
        table_truncate(held, printer->limit);
    }
    return heap_failed(&printer->heap) ? error_no_memory() : NULL;
}

static void write_notes(struct table_printer *printer)
{
    const struct row_writer *writer = &printer->writer;
    struct console *console = printer->call->console;
    if (!printer->offered_count && writer->decl->when_empty)
        console_note(console, "%s has no rows here. It needs %s", writer->decl->name, writer->decl->when_empty);
    else if (printer->offered_count && !printer->matching_count)
        console_note(console, "--match leaves none of the %zu rows", printer->offered_count);
    table_printer_note_omissions(console, writer, printer->limit_given ? 0 : printer->matching_count);
}

void table_printer_note_omissions(struct console *console, const struct row_writer *writer, size_t row_count)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    if (writer->row_count < row_count)
        console_note(console, "these are %zu of %zu rows; --limit 0 shows all", writer->row_count, row_count);
    struct buffer names = {.heap = &heap};
    for (size_t place = writer->columns.count - writer->hidden_column_count; place < writer->columns.count; place++)
        buffer_format(&names, "%s%s", names.count ? ", " : "",
                      writer->decl->columns[writer->columns.indexes[place]].name);
    if (names.count)
        console_note(console, "no room for %s; choose fewer columns, or another --format", buffer_text(&names));
    if (writer->guarded_count)
        console_note(
            console,
            "a ' was put before text that a spreadsheet would evaluate, in %zu of the cells; --verbatim leaves it out",
            writer->guarded_count);
}

struct error *table_printer_finish(struct table_printer *printer)
{
    struct row_writer *writer = &printer->writer;
    struct table *held = &printer->held;
    table_sort(held, printer->keys, printer->key_count);
    table_truncate(held, printer->limit);
    if (heap_failed(&printer->heap))
        return error_no_memory();
    if (format_is_for_people(writer->format) && !printer->columns_given)
        writer->columns = telling_columns(held, printer->context);
    if (held->row_count)
        row_writer_add(writer, held, held->row_count);
    row_writer_end(writer);
    struct error *err = console_flush(printer->call->console);
    if (!err)
        write_notes(printer);
    return err;
}
