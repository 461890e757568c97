// The `report` command.
#include "cli/report.h"

#include "cli/output_file.h"
#include "output/figures.h"
#include "output/page/html.h"

#include <stdlib.h>

const struct option name_option = {"name", 0, "NAME", "The page's title. Default: the name of the run.", false};
const struct option max_size_option = {
    "max-size", 0, "SIZE",
    "Keep the file below this, such as 100M, by leaving out parts of the timeline. Default: 25 MB.", false};
static const struct option output_option = {"output", 'o', "FILE",
                                            "Where to write; - for standard output. Default: report.html.", false};
static const struct option_group own_options = {
    "Output", (const struct option *const[]){&output_option, &name_option, &max_size_option, &keep_private_option,
                                             &no_args_option, NULL}};

const char *page_title(const struct read_session *session)
{
    const char *given = call_value(session->call, &name_option);
    if (given && bytes_trim(bytes_of(given)).size)
        return given;
    if (session->discovery.runs.count == 1)
        return session->discovery.runs.items[0].name;
    char *real = session->paths.count == 1 ? realpath(session->paths.items[0], NULL) : NULL;
    const char *home = getenv("HOME"), *title = "Runs";
    if (real && real[1] && !(home && strcmp(home, real) == 0))
        title = heap_text(session->call->heap, bytes_of(strrchr(real, '/') + 1));
    free(real);
    return title;
}

struct error *reporting_begin(struct report *report, const struct read_session *session, const char *title,
                              bool is_pushed)
{
    size_t most_bytes = REPORT_DEFAULT_BYTES;
    struct error *err = call_size(session->call, &max_size_option, &most_bytes);
    report_init(report, title, most_bytes,
                (struct report_privacy){.keeps_private = call_value(session->call, &keep_private_option),
                                        .aliases_hosts = is_pushed,
                                        .omits_arguments = call_value(session->call, &no_args_option)});
    return err;
}

static void note_omissions(const struct report *report, struct console *console)
{
    note_removals(console, &report->removals);
    if (report_bytes(report) > report->most_bytes)
        console_warn(console, "the page and its tables alone take %.2f MB, which is more than --max-size",
                     (double)report_bytes(report) / 1e6);
    if (report->dropped_table_count)
        console_note(console, "to stay within --max-size, %zu of the tables have only their merged rows",
                     report->dropped_table_count);
    if (report->unread_count)
        console_warn(console, "the timeline lacks details of %zu of %zu workers, which could not be read again: %s",
                     report->unread_count, report->timeline_count, report->unread);
    else if (report->whole_count < report->timeline_count)
        console_note(
            console,
            "to stay within --max-size, the timeline is whole for %zu of %zu workers and has some steps of %zu; "
            "`tracelode serve` shows all of it",
            report->whole_count, report->timeline_count, report->part_count);
}

struct error *reporting_read(struct report *report, struct read_session *session, struct listener listener)
{
    size_t count;
    const struct request *requests = page_requests(&report->heap, &count);
    struct error *err =
        heap_failed(&report->heap) ? error_no_memory() : read_session_run(session, requests, count, listener);
    if (!err && !(err = report_finish(report)))
        note_omissions(report, session->call->console);
    return err;
}

struct error *reporting_text(const struct report *report, struct call *call, struct bytes *text)
{
    struct buffer page = {.heap = call->heap};
    html_write_page(&page, NULL, report->title, &report->bundle);
    *text = buffer_bytes(&page);
    return heap_failed(call->heap) ? error_no_memory() : NULL;
}

static struct error *run(struct call *call)
{
    const char *given = call_value(call, &output_option), *path = given ? given : "report.html";
    CLEANUP(read_session_deinit) struct read_session session = {0};
    CLEANUP(report_deinit) struct report report = {0};
    CLEANUP(outfile_deinit) struct outfile file = {0};
    struct error *err = read_session_open(&session, call, call->operands);
    err = err ? err : reporting_begin(&report, &session, page_title(&session), false);
    err = err ? err : output_file_open(&file, &session, path, "html");
    err = err ? err : reporting_read(&report, &session, report_listen(&report, &session.pipeline));
    if (err)
        return err;
    report_write(&report, &file.sink);
    if (!(err = outfile_commit(&file)) && strcmp(path, "-") != 0) {
        struct buffer size = {.heap = call->heap};
        add_size(&size, (int64_t)report_bytes(&report));
        console_note(call->console, "wrote %s (%s); open it in a browser", path, buffer_text(&size));
    }
    return err;
}

const struct command report_command = {
    .name = "report",
    .operands = "PATH...",
    .purpose = "Writes one HTML file with the findings, charts, tables, timeline and flame graph.",
    .about = "The file opens in any browser, offline, and makes no request. Credentials, user names and private "
             "folders are removed.",
    .groups = {&own_options, &read_session_options},
    .examples = {{"tracelode report runs/llama -o llama.html", "A page to open, or to send to a colleague."},
                 {"tracelode report runs/llama --rank 5 --max-size 200M", "More of one rank's timeline."}},
    .least_operands = 1,
    .run = run,
};
