// The `query` command: it runs SQL from an operand, a file or a prompt, and prints each result as a table is printed.
#include "cli/shared/command.h"
#include "cli/shared/read_session.h"
#include "cli/shared/table_printer.h"
#include "io/source.h"
#include "output/figures.h"
#include "output/reference.h"
#include "output/rows.h"
#include "sql/database.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// ---- Printing results

// SQL's values have types, but its columns do not. So rows are gathered in batches, and a batch's columns get the types
// that hold its values.
struct result_printer {
    struct call *call;
    struct row_writer model; // as the options set it
    size_t limit;
    bool limit_given;
    size_t result_count;

    struct heap heap; // of the statement in hand
    struct row_writer writer;
    struct table_decl decl;
    struct column columns[MOST_COLUMNS];
    enum column_type units[MOST_COLUMNS];
    size_t row_count;
    struct budget budget; // of the batch
    struct account account;
    struct heap batch_heap;
    size_t batch_text_bytes;
    VEC(struct value) batch;
    struct strpool texts;
};

enum { BATCH_ROWS = 4096 };
#define BATCH_TEXT_BYTES (4 * MIB)
// A greater integer would lose digits as a real.
#define GREATEST_EXACT_REAL ((int64_t)1 << 53)

static const struct option_group result_options = {
    "Rows", (const struct option *const[]){&format_option, &limit_option, &verbatim_option, NULL}};

// Checks the options. The answer must not move afterwards; start it zeroed.
static struct error *result_printer_init(struct result_printer *printer, struct call *call)
{
    printer->call = call;
    printer->limit_given = call_value(call, &limit_option);
    return table_printer_read_format(call, &printer->model, &printer->limit);
}

// Call it before the first statement. Rows for people are held until the last, and must fit in this.
static void result_printer_limit_memory(struct result_printer *printer, size_t limit_bytes)
{
    budget_init(&printer->budget, limit_bytes);
    account_open(&printer->account, &printer->budget, 0);
}

static struct error *too_large(const struct result_printer *printer)
{
    if (printer->account.state == ACCOUNT_OPEN)
        return error_no_memory();
    return error_new(
        "the result needs more memory than the limit that --memory sets; csv and json hold few rows at a time");
}

static void clear_batch(struct result_printer *printer)
{
    heap_deinit(&printer->batch_heap);
    printer->batch_heap = (struct heap){.account = &printer->account};
    printer->account.state = ACCOUNT_OPEN; // it is empty, and an earlier refusal no longer applies
    printer->batch_text_bytes = 0;
    memset(&printer->batch, 0, sizeof printer->batch);
    printer->texts = (struct strpool){.heap = &printer->batch_heap};
}

static void result_printer_deinit(struct result_printer *printer)
{
    clear_batch(printer);
    heap_deinit(&printer->heap);
    printer->heap = (struct heap){0};
}

static struct error *begin_result(void *context, const char *const *names, const enum column_type *units, size_t count)
{
    struct result_printer *printer = context;
    if (count > MOST_COLUMNS)
        return error_usage("the result has %zu columns, but at most %d can be printed", count, MOST_COLUMNS);
    result_printer_deinit(printer);
    struct strpool used = {.heap = &printer->heap};
    for (size_t i = 0; i < count; i++) { // in JSON, one of two equal keys would be lost
        const char *name = names[i];
        for (size_t copy = 2; strpool_find(&used, bytes_of(name)); copy++)
            name = heap_format(&printer->heap, "%s_%zu", names[i], copy);
        printer->columns[i] = (struct column){strpool_get(&used, strpool_intern_valid(&used, bytes_of(name))).data};
        printer->units[i] = units[i];
    }
    printer->decl = (struct table_decl){.name = "query", .columns = printer->columns, .column_count = count};
    printer->writer = printer->model;
    printer->writer.decl = &printer->decl;
    printer->writer.columns = all_columns(&printer->decl);
    printer->row_count = 0;
    return heap_failed(&printer->heap) ? error_no_memory() : NULL;
}

static enum column_type type_for(const struct result_printer *printer, size_t column)
{
    bool has_text = false, has_real = false, has_integer = false, fit_label = true, fit_real = true, are_small = true;
    for (size_t i = column; i < printer->batch.count; i += printer->decl.column_count) {
        const struct value *value = &printer->batch.items[i];
        has_text |= value->type == VALUE_TEXT;
        has_real |= value->type == VALUE_REAL;
        has_integer |= value->type == VALUE_INTEGER;
        fit_label &= value->type != VALUE_REAL && (value->type != VALUE_INTEGER || value->integer >= 0);
        fit_real &= value->type != VALUE_INTEGER ||
                    (value->integer > -GREATEST_EXACT_REAL && value->integer < GREATEST_EXACT_REAL);
        are_small &= value->type != VALUE_REAL || fabs(value->real) < 0x1p62;
    }
    if (has_text || (has_real && !fit_real))
        return has_integer && fit_label ? COLUMN_LABEL : COLUMN_TEXT;
    if (format_is_for_people(printer->writer.format) && are_small && printer->units[column] != COLUMN_NUMBER)
        return printer->units[column];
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

static struct error *write_batch(struct result_printer *printer)
{
    struct buffer scratch = {.heap = &printer->batch_heap};
    size_t width = printer->decl.column_count;
    struct table table;
    table_init(&table, &printer->decl, &printer->batch_heap);
    for (size_t column = 0; column < width; column++)
        printer->columns[column].type = type_for(printer, column);
    for (size_t first = 0; first + width <= printer->batch.count; first += width) {
        int64_t *row = table_add(&table);
        for (size_t column = 0; column < width; column++)
            row[column] =
                cell_for(&table, printer->columns[column].type, &printer->batch.items[first + column], &scratch);
    }
    if (heap_failed(&printer->batch_heap))
        return too_large(printer);
    console_clear_progress(printer->call->console);
    if (table.row_count)
        row_writer_add(&printer->writer, &table, table.row_count);
    clear_batch(printer);
    return sink_drain(printer->writer.sink) ? NULL : sink_flush(printer->writer.sink);
}

static struct error *add_row(void *context, const struct value *values)
{
    struct result_printer *printer = context;
    if (printer->row_count++ >= printer->limit)
        return NULL;
    for (size_t i = 0; i < printer->decl.column_count; i++) {
        struct value value = values[i];
        if (value.type == VALUE_TEXT)
            value.text = strpool_get(&printer->texts, strpool_intern(&printer->texts, value.text));
        printer->batch_text_bytes += value.type == VALUE_TEXT ? value.text.size : 0;
        vec_push(&printer->batch_heap, &printer->batch, value);
    }
    bool is_due = !format_is_for_people(printer->writer.format) &&
                  (printer->row_count % BATCH_ROWS == 0 || printer->batch_text_bytes > BATCH_TEXT_BYTES);
    return is_due ? write_batch(printer) : heap_failed(&printer->batch_heap) ? too_large(printer) : NULL;
}

static struct error *end_result(void *context)
{
    struct result_printer *printer = context;
    struct console *console = printer->call->console;
    struct error *err = write_batch(printer);
    printer->result_count++;
    if (err)
        return err;
    row_writer_end(&printer->writer);
    if (!(err = console_flush(console)))
        table_printer_note_omissions(console, &printer->writer, printer->limit_given ? 0 : printer->row_count);
    return err;
}

static struct query_listener result_printer_listener(struct result_printer *printer)
{
    return (struct query_listener){printer, begin_result, add_row, end_result};
}

// ---- Running statements

static const struct option file_option = {"file", 0, "FILE",
                                          "Take the SQL from this file; all other arguments are then PATHs.", false};
static const struct option_group own_options = {"Query", (const struct option *const[]){&file_option, NULL},
                                                &result_options};

struct query_job {
    struct call *call;
    struct read_session session;
    struct database *database;
    struct result_printer printer;
};

static struct error *run_sql(struct query_job *job, const char *sql)
{
    struct query_listener listener = result_printer_listener(&job->printer);
    struct error *err = database_query(job->database, sql, &listener);
    console_clear_progress(job->call->console);
    return err;
}

// ---- The prompt

// A signal's handler can reach nothing but a global.
static struct database *volatile prompt_database;

static void interrupt(int signal_number)
{
    (void)signal_number;
    database_interrupt(prompt_database); // NOLINT(bugprone-signal-handler,cert-sig30-c): it only sets an atomic flag
}

static void describe(struct console *console, struct bytes name)
{
    const struct table_decl *decl;
    for (size_t i = 0; (decl = reference_table_at(i)); i++)
        if (!name.size || bytes_is(name, decl->name))
            reference_write_text(&console->out.text, console->style, decl, UNKNOWN);
}

// Runs a line such as `.tables`. Returns false if it asks to leave.
static bool run_dot_command(struct console *console, struct bytes line)
{
    struct bytes word = line;
    bytes_split(&line, ' ', &word);
    if (bytes_is(word, ".tables") || bytes_is(word, ".schema"))
        describe(console, line.data ? bytes_trim(line) : BYTES(""));
    else if (!bytes_is(word, ".quit") && !bytes_is(word, ".exit"))
        buffer_add_text(
            &console->out.text,
            "End a statement with ';'. `.tables [NAME]` lists columns, Ctrl-C stops a query, and `.quit` leaves.\n");
    return !bytes_is(word, ".quit") && !bytes_is(word, ".exit");
}

// Reads statements from standard input. Without a terminal that is a script, which ends at its first error.
static struct error *prompt(struct query_job *job)
{
    struct console *console = job->call->console;
    struct buffer sql = {.heap = job->call->heap};
    struct error *err = NULL;
    bool interactive = isatty(STDIN_FILENO), goes_on = true;
    char *line = NULL;
    size_t room = 0;
    if (interactive) {
        prompt_database = job->database;
        sigaction(SIGINT, &(struct sigaction){.sa_handler = interrupt, .sa_flags = SA_RESTART}, NULL);
        run_dot_command(console, BYTES(".help"));
    }
    while (goes_on && !err && !(err = console_flush(console))) {
        if (interactive)
            write_fully(STDERR_FILENO, sql.count ? BYTES("...> ") : BYTES("sql> "));
        goes_on = getline(&line, &room, stdin) > 0;
        struct bytes text = goes_on ? bytes_trim(bytes_of(line)) : BYTES("");
        if (!sql.count && bytes_starts(text, "."))
            goes_on = run_dot_command(console, text);
        else if (goes_on && (sql.count || text.size))
            buffer_add_text(&sql, line);
        if (!sql.count || (goes_on && !sql_is_complete(buffer_text(&sql))))
            continue;
        err = heap_failed(sql.heap) ? error_no_memory() : run_sql(job, buffer_text(&sql));
        sql.count = 0;
        if (err && interactive && err->kind != ERROR_CLOSED) {
            console_error(console, err->message);
            error_destroy(err);
            err = NULL;
        }
    }
    signal(SIGINT, SIG_DFL);
    free(line);
    return err;
}

// ---- The command

// A first operand is SQL unless it names a file, or is the only one and could not be a statement.
static struct error *take_sql(struct call *call, struct texts *paths, const char **sql)
{
    const char *file = call_value(call, &file_option), *first = paths->items[0];
    if (file) {
        struct buffer text = {.heap = call->heap};
        struct error *err = small_file_read((struct file_ref){file}, &text);
        *sql = buffer_text(&text);
        if (!err && strlen(*sql) != text.count)
            return error_usage("%s: it holds a NUL byte, so it is not SQL", file);
        return err ? error_prefix(err, "%s", file) : NULL;
    }
    if (strcmp(first, "-") == 0 || access(first, F_OK) == 0 || !strpbrk(first, " \t\n(*"))
        return NULL;
    *sql = first;
    *paths = (struct texts){paths->items + 1, paths->count - 1};
    return paths->count ? NULL : error_usage("query needs a PATH after the SQL; see `tracelode help query`");
}

static struct error *query(struct query_job *job)
{
    struct call *call = job->call;
    struct texts paths = call->operands;
    const char *sql = NULL;
    struct error *err = result_printer_init(&job->printer, call);
    err = err ? err : take_sql(call, &paths, &sql);
    err = err ? err : read_session_open(&job->session, call, paths);
    if (err || !job->session.discovery.inputs.count)
        return err ? err : read_session_conclude(&job->session);
    read_session_listen(&job->session, (struct listener){0});
    job->session.pipeline.cluster = call->cluster;
    result_printer_limit_memory(&job->printer, database_memory_bytes(&job->session.pipeline));
    err = database_open(&job->session.pipeline, &job->database);
    err = err ? err : sql ? run_sql(job, sql) : prompt(job);
    if (!err && sql && !job->printer.result_count)
        return error_usage("the query has no statement");
    bool read_all = job->session.worker_count + job->session.unread_count == job->session.discovery.inputs.count;
    if (err || (!job->session.worker_count && read_all))
        return err ? err : read_session_conclude(&job->session);
    read_session_judge_losses(&job->session);
    return NULL;
}

static struct error *run(struct call *call)
{
    struct query_job job = {.call = call};
    struct error *err = query(&job);
    database_close(job.database);
    result_printer_deinit(&job.printer);
    read_session_deinit(&job.session);
    return err;
}

const struct command query_command = {
    .name = "query",
    .operands = "[SQL] PATH...",
    .purpose = "Runs SQL over every table and the raw events.",
    .about = "The dialect is SQLite's, read-only, with REGEXP, median and percentile. Besides the tables that `tables` "
             "lists there are events, samples and counters. Without SQL it opens an interactive prompt.",
    .groups = {&own_options, &read_session_options},
    .examples =
        {{"tracelode query \"SELECT name, count(*), sum(dur_ns) FROM events GROUP BY name ORDER BY 3 DESC\" runs/llama",
          "Total time by name."},
         {"tracelode query --file slow.sql runs/llama --format csv", "A query from a file, for a spreadsheet."},
         {"tracelode query runs/llama", "An interactive prompt. The traces stay in memory between queries."}},
    .least_operands = 1,
    .run = run,
};
