// The `query` command.
#include "cli/answer.h"
#include "cli/read_session.h"
#include "io/small_file.h"
#include "output/reference.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const struct option file_option = {"file", 0, "FILE",
                                          "Take the SQL from this file; all operands are then PATHs.", false};
static const struct option_group own_options = {"Query", (const struct option *const[]){&file_option, NULL},
                                                &answer_options};

struct querying {
    struct call *call;
    struct read_session session;
    struct database *database;
    struct answer answer;
};

static struct error *ask(struct querying *q, const char *sql)
{
    struct query_listener listener = answer_listener(&q->answer);
    struct error *err = database_query(q->database, sql, &listener);
    console_clear_progress(q->call->console);
    return err;
}

// ---- The prompt

// A signal's handler can reach nothing but a global.
static struct database *volatile prompting;

static void interrupt(int signal_number)
{
    (void)signal_number;
    database_interrupt(prompting); // NOLINT(bugprone-signal-handler,cert-sig30-c): it only sets an atomic flag
}

static void describe(struct console *console, struct bytes name)
{
    const struct table_decl *decl;
    for (size_t i = 0; (decl = reference_table_at(i)); i++)
        if (!name.size || bytes_is(name, decl->name))
            reference_write_text(&console->out.text, console->style, decl, UNKNOWN);
}

// Returns whether to go on.
static bool obey(struct console *console, struct bytes line)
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

// Without a terminal it is a script, which ends at its first error.
static struct error *prompt(struct querying *q)
{
    struct console *console = q->call->console;
    struct buffer sql = {.heap = q->call->heap};
    struct error *err = NULL;
    bool interactive = isatty(STDIN_FILENO), going = true;
    char *line = NULL;
    size_t room = 0;
    if (interactive) {
        prompting = q->database;
        sigaction(SIGINT, &(struct sigaction){.sa_handler = interrupt, .sa_flags = SA_RESTART}, NULL);
        obey(console, BYTES(".help"));
    }
    while (going && !err && !(err = console_flush(console))) {
        if (interactive)
            write_fully(STDERR_FILENO, sql.count ? BYTES("...> ") : BYTES("sql> "));
        going = getline(&line, &room, stdin) > 0;
        struct bytes text = going ? bytes_trim(bytes_of(line)) : BYTES("");
        if (!sql.count && bytes_starts(text, "."))
            going = obey(console, text);
        else if (going && (sql.count || text.size))
            buffer_add_text(&sql, line);
        if (!sql.count || (going && !sql_is_complete(buffer_text(&sql))))
            continue;
        err = heap_failed(sql.heap) ? error_no_memory() : ask(q, buffer_text(&sql));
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
            return error_usage("%s: it holds a NUL, so it is no SQL", file);
        return err ? error_prefix(err, "%s", file) : NULL;
    }
    if (strcmp(first, "-") == 0 || access(first, F_OK) == 0 || !strpbrk(first, " \t\n(*"))
        return NULL;
    *sql = first;
    *paths = (struct texts){paths->items + 1, paths->count - 1};
    return paths->count ? NULL : error_usage("query needs a PATH after the SQL; see `tracelode help query`");
}

static struct error *query(struct querying *q)
{
    struct call *call = q->call;
    struct texts paths = call->operands;
    const char *sql = NULL;
    struct error *err = answer_init(&q->answer, call);
    err = err ? err : take_sql(call, &paths, &sql);
    err = err ? err : read_session_open(&q->session, call, paths);
    if (err || !q->session.discovery.inputs.count)
        return err ? err : read_session_conclude(&q->session);
    read_session_listen(&q->session, (struct listener){0});
    q->session.pipeline.cluster = call->cluster;
    answer_limit_memory(&q->answer, database_memory_bytes(&q->session.pipeline));
    err = database_open(&q->session.pipeline, &q->database);
    err = err ? err : sql ? ask(q, sql) : prompt(q);
    if (!err && sql && !q->answer.answer_count)
        return error_usage("the query has no statement");
    bool read_all = q->session.worker_count + q->session.unread_count == q->session.discovery.inputs.count;
    if (err || (!q->session.worker_count && read_all))
        return err ? err : read_session_conclude(&q->session);
    read_session_judge_losses(&q->session);
    return NULL;
}

static struct error *run(struct call *call)
{
    struct querying querying = {.call = call};
    struct error *err = query(&querying);
    database_close(querying.database);
    answer_deinit(&querying.answer);
    read_session_deinit(&querying.session);
    return err;
}

const struct command query_command = {
    .name = "query",
    .operands = "[SQL] PATH...",
    .purpose = "Runs SQL over every table and the raw events.",
    .about = "The dialect is SQLite's, read-only, with REGEXP, median and percentile. Besides the tables that `tables` "
             "lists there are events, samples and counters. Without SQL it prompts for some.",
    .groups = {&own_options, &read_session_options},
    .examples =
        {{"tracelode query \"SELECT name, count(*), sum(dur_ns) FROM events GROUP BY name ORDER BY 3 DESC\" runs/llama",
          "Total time by name."},
         {"tracelode query --file slow.sql runs/llama --format csv", "A query from a file, for a spreadsheet."},
         {"tracelode query runs/llama", "A prompt. What it has read stays in memory."}},
    .least_operands = 1,
    .run = run,
};
