// The `publish` command: it makes the report, and pushes it to a static site in a git repository.
#include "cli/shared/page.h"
#include "output/site/repository.h"
#include "output/site/site.h"
#include "output/style.h"

#include <time.h>

static const struct option repo_option = {"repo", 0, "GIT_URL", "The repository, as `git clone` would take it.", false};
static const struct option branch_option = {
    "branch", 0, "NAME", "The branch, such as gh-pages; it is made if need be. Default: the repository's own.", false};
static const struct option_group own_options = {
    "Site", (const struct option *const[]){&repo_option, &branch_option, &name_option, &max_size_option,
                                           &keep_private_option, &no_args_option, NULL}};

static const char *date_now(struct heap *heap)
{
    char text[32];
    time_t now = time(NULL);
    struct tm parts;
    return heap_text(heap,
                     (struct bytes){text, strftime(text, sizeof text, "%Y-%m-%d %H:%M UTC", gmtime_r(&now, &parts))});
}

static struct error *run(struct call *call)
{
    const char *address = call_value(call, &repo_option);
    if (!address || !*address)
        return error_usage("publish needs --repo; see `tracelode help publish`");
    CLEANUP(read_session_deinit) struct read_session session = {0};
    CLEANUP(report_deinit) struct report report = {0};
    struct error *err = read_session_open(&session, call, call->operands);
    if (err || (err = page_report_begin(&report, &session, page_title(&session), true)))
        return err;
    report.date = date_now(call->heap);
    err = page_report_read(&report, &session, report_listen(&report, &session.pipeline));
    struct site_entry entry = {call->heap, report.title, report.date};
    if (err || call->status != EXIT_DONE || (err = page_report_text(&report, call, &entry.page)))
        return err;
    struct buffer message = {.heap = call->heap}, made_branch = {.heap = call->heap};
    buffer_add_text(&message, "Add the report ");
    text_add_printable(&message, bytes_of(entry.name));
    err = repository_push(&(struct repository_change){address, call_value(call, &branch_option), buffer_text(&message),
                                                      site_add, &entry, &made_branch});
    // Not every server can tell the default branch of an empty repository, and git then takes its own.
    if (made_branch.count)
        console_note(call->console, "the report is on the new branch '%s'", buffer_text(&made_branch));
    if (!err)
        buffer_format(&call->console->out.text, "%s\n", entry.path);
    return err;
}

const struct command publish_command = {
    .name = "publish",
    .operands = "PATH... --repo GIT_URL",
    .purpose = "Adds the report to a static site in a git repository, such as one for GitHub Pages.",
    .about =
        "It keeps earlier reports, lists them all on an index page, and prints the new one's path. It uses your own "
        "git and its credentials, never forces, and tries again if someone else pushed first. Credentials, user names "
        "and private folders are removed, and hosts get aliases.",
    .groups = {&own_options, &read_session_options},
    .examples = {{"tracelode publish runs/llama --repo git@example.org:team/reports.git --name 'Llama, batch 64'",
                  "One more report on the team's site."}},
    .least_operands = 1,
    .run = run,
};
