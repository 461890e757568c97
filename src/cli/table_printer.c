// Reads the row options, and passes the rows that they select to a row writer. With a limit, the rows that are held for
// sorting are cut down to it whenever they grow past twice as many.
#include "cli/table_printer.h"

#include "base/regex.h"
#include "output/figures.h"

enum { TOP_ROWS = 20, SPARE_ROWS = 4096 };

const struct option format_option = {
    "format", 'f',
    "FORMAT", "text (the default), csv, json or markdown. csv and json have every row and exact figures.",
    false,    choose_row_format};
static const struct option sort_option = {
    "sort", 's',          "COLUMNS", "Sort by these. Figures fall and text rises, unless :asc or :desc follows.",
    false,  choose_column};
const struct option limit_option = {"limit", 'n', "N",
                                    "Show the first N rows; 0 for all. Default: 20 in text and markdown.", false};
static const struct option match_option = {
    "match", 'm', "REGEX", "Only the rows whose name, path or other key matches this extended regular expression.",
    false};
static const struct option columns_option = {"columns", 'c',          "COLUMNS", "Show these, such as name,calls.",
                                             false,     choose_column};
const struct option verbatim_option = {"verbatim", 0, NULL,
                                       "In csv, put no ' before text that a spreadsheet would evaluate.", false};

const struct option_group row_options = {
    "Rows",
    (const struct option *const[]){&format_option, &sort_option, &limit_option, &match_option, &columns_option,
                                   &verbatim_option, NULL},
};

// A column may be named as its heading in text, without its unit.
static struct error *find_column(const struct presenter *presenter, struct bytes name, int *index)
{
    const struct table_decl *decl = presenter->writer.decl;
    struct heap *heap = presenter->call->heap;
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

static struct error *read_columns(struct presenter *presenter, const char *text)
{
    struct column_choice *choice = &presenter->writer.columns;
    choice->count = 0;
    for (struct bytes rest = bytes_of(text), name; bytes_split(&rest, ',', &name);) {
        int index;
        struct error *err = find_column(presenter, name, &index);
        if (err)
            return err;
        for (size_t i = 0; i < choice->count; i++)
            if (choice->indexes[i] == index)
                return error_usage("--columns names %.*s twice", BYTES_ARG(name));
        choice->indexes[choice->count++] = index;
    }
    return NULL;
}

static struct error *read_sort(struct presenter *presenter, const char *text)
{
    for (struct bytes rest = bytes_of(text), item, name; bytes_split(&rest, ',', &item);) {
        if (presenter->key_count == MOST_COLUMNS)
            return error_usage("--sort names too many columns");
        struct sort_key *key = &presenter->keys[presenter->key_count++];
        bytes_split(&item, ':', &name);
        struct error *err = find_column(presenter, name, &key->column);
        if (err)
            return err;
        enum column_type type = presenter->writer.decl->columns[key->column].type;
        key->falling = item.data ? bytes_is_caseless(bytes_trim(item), "desc")
                                 : type > COLUMN_NUMBER && type != COLUMN_TIME && type != COLUMN_DATE;
        if (item.data && !key->falling && !bytes_is_caseless(bytes_trim(item), "asc"))
            return error_usage("in --sort, :asc or :desc may follow a column, not ':%.*s'", BYTES_ARG(item));
    }
    return NULL;
}

struct error *presenter_read_format(struct call *call, struct row_writer *writer, size_t *limit)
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

struct error *presenter_init(struct presenter *presenter, struct call *call, const struct table_decl *decl)
{
    const char *columns = call_value(call, &columns_option), *sort = call_value(call, &sort_option),
               *match = call_value(call, &match_option);
    *presenter =
        (struct presenter){.call = call, .limit_given = call_value(call, &limit_option), .columns_given = columns};
    table_init(&presenter->held, decl, &presenter->heap);
    struct error *err = presenter_read_format(call, &presenter->writer, &presenter->limit);
    presenter->writer.decl = decl;
    presenter->writer.columns = all_columns(decl);
    err = err || !columns ? err : read_columns(presenter, columns);
    err = err || !sort ? err : read_sort(presenter, sort);
    err = err || !match ? err : call_pattern(call, &match_option, &presenter->pattern);
    presenter->has_pattern = match && !err;
    // The top rows are those of all workers, not of the first.
    if (!sort && decl->largest_first &&
        (format_is_for_people(presenter->writer.format) || presenter->limit != SIZE_MAX))
        presenter->keys[presenter->key_count++] =
            (struct sort_key){table_decl_find(decl, bytes_of(decl->largest_first)), true};
    return err;
}

void presenter_deinit(struct presenter *presenter) { heap_deinit(&presenter->heap); }

// The keys after `run` are what a row is about; a table without any is about its workers.
static bool row_matches(const struct presenter *presenter, const struct table *table, const int64_t *row,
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
        if (regex_matches(presenter->pattern, buffer_text(text)))
            return true;
    }
    return false;
}

// Returns how many match. Of those, it need not append any that would come after the first `most`.
static size_t append_matching(const struct presenter *presenter, struct table *to, const struct table *rows,
                              size_t most)
{
    CLEANUP(buffer_deinit) struct buffer text = {.heap = to->heap};
    bool *wanted = HEAP_ARRAY(to->heap, bool, rows->row_count);
    if (!wanted)
        return 0;
    size_t count = 0;
    for (size_t i = 0; i < rows->row_count; i++)
        count += wanted[i] = !presenter->has_pattern || row_matches(presenter, rows, table_row(rows, i), &text);
    table_want_first(to->heap, rows, presenter->keys, presenter->key_count, most, wanted);
    table_append(to, rows, wanted);
    heap_free(to->heap, wanted);
    return count;
}

static struct error *write_now(struct presenter *presenter, const struct table *rows)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct table matching;
    table_init(&matching, rows->decl, &heap);
    if (presenter->has_pattern) {
        append_matching(presenter, &matching, rows, SIZE_MAX);
        rows = &matching;
    }
    if (heap_failed(&heap))
        return error_no_memory();
    presenter->matching_count += rows->row_count;
    console_clear_progress(presenter->call->console);
    if (rows->row_count)
        row_writer_add(&presenter->writer, rows,
                       min_size(rows->row_count, presenter->limit - presenter->writer.row_count));
    return sink_drain(presenter->writer.sink) ? NULL : sink_flush(presenter->writer.sink);
}

struct error *presenter_add(struct presenter *presenter, const struct table *rows)
{
    struct table *held = &presenter->held;
    presenter->offered_count += rows->row_count;
    if (rows->note)
        console_note(presenter->call->console, "%s", rows->note);
    if (!presenter->key_count && !format_is_for_people(presenter->writer.format))
        return write_now(presenter, rows);
    presenter->matching_count += append_matching(presenter, held, rows, presenter->limit);
    if (held->row_count > SPARE_ROWS && (held->row_count - SPARE_ROWS) / 2 > presenter->limit) {
        table_sort(held, presenter->keys, presenter->key_count);
        table_truncate(held, presenter->limit);
    }
    return heap_failed(&presenter->heap) ? error_no_memory() : NULL;
}

static void write_notes(struct presenter *presenter)
{
    const struct row_writer *writer = &presenter->writer;
    struct console *console = presenter->call->console;
    if (!presenter->offered_count && writer->decl->when_empty)
        console_note(console, "%s has no rows here. It needs %s", writer->decl->name, writer->decl->when_empty);
    else if (presenter->offered_count && !presenter->matching_count)
        console_note(console, "--match leaves none of the %zu rows", presenter->offered_count);
    presenter_note_omissions(console, writer, presenter->limit_given ? 0 : presenter->matching_count);
}

void presenter_note_omissions(struct console *console, const struct row_writer *writer, size_t row_count)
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

struct error *presenter_finish(struct presenter *presenter)
{
    struct row_writer *writer = &presenter->writer;
    struct table *held = &presenter->held;
    table_sort(held, presenter->keys, presenter->key_count);
    table_truncate(held, presenter->limit);
    if (heap_failed(&presenter->heap))
        return error_no_memory();
    if (format_is_for_people(writer->format) && !presenter->columns_given)
        writer->columns = telling_columns(held, presenter->context);
    if (held->row_count)
        row_writer_add(writer, held, held->row_count);
    row_writer_end(writer);
    struct error *err = console_flush(presenter->call->console);
    if (!err)
        write_notes(presenter);
    return err;
}
