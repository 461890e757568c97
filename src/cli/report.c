// The `report` command: it writes the page, with its data, to one file.
#include "cli/shared/output_file.h"
#include "cli/shared/page.h"
#include "output/figures.h"

static const struct option output_option = {"output", 'o', "FILE",
                                            "Where to write; - for standard output. Default: report.html.", false};
static const struct option_group own_options = {
    "Output", (const struct option *const[]){&output_option, &name_option, &max_size_option, &keep_private_option,
                                             &no_args_option, NULL}};

static struct error *run(struct call *call)
{
    const char *given = call_value(call, &output_option), *path = given ? given : "report.html";
    CLEANUP(read_session_deinit) struct read_session session = {0};
    CLEANUP(report_deinit) struct report report = {0};
    CLEANUP(outfile_deinit) struct outfile file = {0};
    struct error *err = read_session_open(&session, call, call->operands);
    err = err ? err : page_report_begin(&report, &session, page_title(&session), false);
    err = err ? err : output_file_open(&file, &session, path, "html");
    err = err ? err : page_report_read(&report, &session, report_listen(&report, &session.pipeline));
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
