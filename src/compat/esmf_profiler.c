// `compat esmf-profiler`: that tool's options and the layout of its output, with our page.
#include "cli/report.h"
#include "compat/load_balance.h"
#include "output/escape.h"
#include "output/site/repository.h"

#include <pwd.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static const struct option tracedir_option = {"tracedir", 't', "TRACEDIR", "The folder with the trace or the profile.",
                                              false};
static const struct option title_option = {"name", 'n', "NAME", "The title: letters, digits, spaces, '_', '-' and '.'.",
                                           false};
static const struct option outdir_option = {"outdir", 'o', "OUTDIR", "The folder for index.html and data/.", false};
static const struct option push_option = {"push", 'p', "GIT_URL",
                                          "Also push the site to <login name>/<NAME>/ in this repository.", false};
static const struct option verbose_option = {"verbose", 'v', NULL, "Name each file that is written.", true};
static const struct option serve_option = {"serve", 's', NULL, "Then serve the site, until Ctrl-C.", false};
static const struct option_group own_options = {
    "Options", (const struct option *const[]){&tracedir_option, &title_option, &outdir_option, &push_option,
                                              &verbose_option, &serve_option, &host_option, &port_option,
                                              &max_size_option, &keep_private_option, &no_args_option, NULL}};

enum { FILE_SITE, FILE_LOAD_BALANCE, FILE_PAGE, FILE_COUNT };
static const char *const file_names[FILE_COUNT] = {"data/site.json", "data/load_balance.json", "index.html"};

struct profiling {
    struct report report; // first, so that its listener and ours share a context
    struct listener listener;
    struct call *call;
    const char *name;
    struct buffer load_balance;
    struct bytes files[FILE_COUNT];
};

static struct error *run_done(void *context, const struct run_result *result)
{
    struct profiling *profiling = context;
    struct error *err = profiling->listener.run_done(context, result);
    if (err)
        return err;
    if (!profiling->load_balance.count)
        load_balance_write(page_table(result, "regions"), vec_last(&profiling->report.runs)->renaming,
                           &profiling->load_balance);
    if (bytes_is(bytes_trim(buffer_bytes(&profiling->load_balance)), "{}"))
        console_warn(profiling->call->console, "the input has no timings for each PET, so load_balance.json is empty");
    return NULL;
}

static struct error *check_options(const struct call *call)
{
    const struct option *const required[] = {&tracedir_option, &title_option, &outdir_option};
    for (size_t i = 0; i < COUNT_OF(required); i++)
        if (!call_value(call, required[i]) || !*call_value(call, required[i]))
            return error_usage("esmf-profiler needs -%c %s", required[i]->letter, required[i]->value);
    if (call->operands.count)
        return error_usage("esmf-profiler takes only options, not '%s'", call->operands.items[0]);
    const char *name = call_value(call, &title_option);
    bool is_plain = strspn(name, ". ") < strlen(name);
    for (const char *c = name; *c; c++)
        is_plain &= is_digit(*c) || (unsigned char)((*c | 0x20) - 'a') < 26 || strchr("_-. ", *c);
    return is_plain ? NULL
                    : error_usage("the name may have only letters, digits, spaces, '_', '-' and '.', not '%s'", name);
}

static const char *local_time_now(struct heap *heap)
{
    char text[32];
    struct timespec now;
    struct tm parts;
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(text, sizeof text, "%Y-%m-%d %H:%M:%S", localtime_r(&now.tv_sec, &parts));
    return heap_format(heap, "%s.%06ld", text, now.tv_nsec / 1000);
}

static struct error *make_files(struct profiling *profiling, struct read_session *session)
{
    struct heap *heap = profiling->call->heap;
    const char *timestamp = local_time_now(heap);
    struct error *err =
        reporting_begin(&profiling->report, session, profiling->name, call_value(profiling->call, &push_option));
    if (err)
        return err;
    profiling->report.date = heap_format(heap, "%.16s", timestamp);
    struct listener listener = profiling->listener = report_listen(&profiling->report, &session->pipeline);
    listener.run_done = run_done;
    if ((err = reporting_read(&profiling->report, session, listener)))
        return err;
    if (profiling->report.runs.count > 1)
        console_warn(profiling->call->console, "there are %zu runs; the page has them all, and %s the first",
                     profiling->report.runs.count, file_names[FILE_LOAD_BALANCE]);
    struct buffer site = {.heap = heap};
    buffer_add_text(&site, "{\"name\": ");
    add_json_string(&site, bytes_of(profiling->report.title));
    buffer_format(&site, ", \"timestamp\": \"%s\"}\n", timestamp);
    profiling->files[FILE_SITE] = buffer_bytes(&site);
    profiling->files[FILE_LOAD_BALANCE] = buffer_bytes(&profiling->load_balance);
    return reporting_text(&profiling->report, profiling->call, &profiling->files[FILE_PAGE]);
}

static struct error *write_files(const struct profiling *profiling, const char *folder)
{
    struct call *call = profiling->call;
    struct error *err = outfile_make_folders(heap_format(call->heap, "%s/data", folder));
    // The page needs nothing from it, but scripts copy it.
    err = err ? err : outfile_make_folders(heap_format(call->heap, "%s/static", folder));
    for (size_t i = 0; !err && i < FILE_COUNT; i++) {
        const char *path = heap_format(call->heap, "%s/%s", folder, file_names[i]);
        if (!(err = outfile_write(path, profiling->files[i])) && (i == FILE_PAGE || call_value(call, &verbose_option)))
            console_note(call->console, "wrote %s", path);
    }
    return err;
}

// As Python's getpass.getuser() finds it.
static const char *login_name(void)
{
    static const char *const variables[] = {"LOGNAME", "USER", "LNAME", "USERNAME"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *name = getenv(variables[i]);
        if (name && *name)
            return name;
    }
    const struct passwd *user = getpwuid(getuid());
    return user ? user->pw_name : "unknown";
}

static struct error *copy_files(void *context, struct working_copy *copy)
{
    const struct profiling *profiling = context;
    struct error *err = NULL;
    for (size_t i = 0; !err && i < FILE_COUNT; i++)
        err = repository_write(
            copy, heap_format(profiling->call->heap, "%s/%s/%s", login_name(), profiling->name, file_names[i]),
            profiling->files[i]);
    return err;
}

static bool answer_file(void *context, struct question question, bool may_wait, struct answer *answer)
{
    const struct profiling *profiling = context;
    (void)may_wait;
    for (size_t i = 0; i < FILE_COUNT; i++) {
        if (bytes_is(question.path, file_names[i]) || (i == FILE_PAGE && !question.path.size)) {
            answer->type = i == FILE_PAGE ? "text/html; charset=utf-8" : "application/json";
            buffer_add(&answer->body, profiling->files[i]);
            return true;
        }
    }
    answer_failure(answer, 404, "There is nothing at this address.");
    return true;
}

static struct error *run(struct call *call)
{
    const char *trace = call_value(call, &tracedir_option), *address = call_value(call, &push_option);
    struct profiling profiling = {
        .call = call, .name = call_value(call, &title_option), .load_balance.heap = call->heap};
    CLEANUP(read_session_deinit) struct read_session session = {0};
    struct error *err = check_options(call);
    err = err ? err : read_session_open(&session, call, (struct texts){&trace, 1});
    err = err ? err : make_files(&profiling, &session);
    report_deinit(&profiling.report);
    err = err ? err : write_files(&profiling, call_value(call, &outdir_option));
    if (!err && address) {
        const char *message = heap_format(call->heap, "Add the profile %s/%s", login_name(), profiling.name);
        if (!(err = repository_push(&(struct repository_change){address, NULL, message, copy_files, &profiling})))
            console_note(call->console, "pushed %s/%s/", login_name(), profiling.name);
    }
    return err || !call_value(call, &serve_option) ? err : serving_run(call, (struct service){&profiling, answer_file});
}

const struct command esmf_profiler_command = {
    .name = "compat esmf-profiler",
    .operands = "-t TRACEDIR -n NAME -o OUTDIR",
    .purpose = "Writes a site for an ESMF trace, as esmf-profiler did.",
    .about = "OUTDIR gets index.html, data/site.json and data/load_balance.json. -s listens on 127.0.0.1 unless --host "
             "says otherwise, and prints an address with a random token, without which nothing is sent.",
    .groups = {&own_options},
    .examples = {{"esmf-profiler -t traceout -n 'My run' -o site -s", "Writes the site and serves it on port 8000."}},
    .run = run,
};
