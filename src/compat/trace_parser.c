// `export --format events-csv`, which stands in for the script trace_parser.py.
#include "analyze/steps/focus.h"
#include "cli/export.h"
#include "compat/events_csv.h"
#include "read/trace_event/reader.h"

#include <sys/stat.h>

#define GAVE_UP "\nFailed to read trace data"

static void note_others(const struct read_session *session, const char *path, size_t count)
{
    if (count > 1)
        console_note(session->call->console, "there are %zu traces; only %s is exported. Name another as the PATH",
                     count, path);
}

// The script's choice, whatever the file holds.
static const struct file_ref *first_by_name(const struct read_session *session)
{
    const struct file_ref *first = NULL;
    size_t count = 0;
    VEC_EACH (found, &session->discovery.search.files)
        if (bytes_ends(bytes_of(found->name), ".trace.json.gz") && !count++)
            first = &found->file;
    if (first)
        note_others(session, first->path, count);
    return first;
}

// The choice of one trace must not hide that another could not even be looked at.
static void note_unreadable(struct read_session *session)
{
    VEC_EACH (input, &session->discovery.inputs)
        if (input->problem && input != session->discovery.inputs.items)
            read_session_notice(session, &(struct notice){NOTICE_input_unreadable, 1, UNKNOWN, input->files->file.path,
                                                          input->problem});
}

// Leaves only the first worker to be read. Returns its JSON, if it has one.
static const struct file_ref *keep_first_worker(struct read_session *session)
{
    struct discovery *discovery = &session->discovery;
    const struct worker_input *input = discovery->inputs.items;
    note_others(session, input->files->file.path, discovery->inputs.count);
    discovery->inputs.count = discovery->runs.count = discovery->runs.items[0].input_count = 1;
    for (size_t i = 0; i < input->file_count; i++)
        if (input->files[i].reader == &trace_event_reader)
            return &input->files[i].file;
    return NULL;
}

static const char *default_path(const struct read_session *session)
{
    struct bytes folder = bytes_of(session->paths.items[0]);
    struct stat status;
    if (bytes_is(folder, "-"))
        return "-";
    if (stat(folder.data, &status) != 0 || !S_ISDIR(status.st_mode))
        while (folder.size && folder.data[folder.size - 1] != '/')
            folder.size--;
    return heap_format(session->call->heap, "%.*s%strace_events.csv", BYTES_ARG(folder),
                       !folder.size || bytes_ends(folder, "/") ? "" : "/");
}

static struct error *convert(struct exporting *exporting, struct file_ref file)
{
    struct read_session *session = &exporting->session;
    struct document_outcome outcome = {0};
    size_t row_count;
    struct error *err = exporting_begin(exporting);
    if (err)
        return err;
    if ((err = events_csv_convert(&exporting->export, file, &session->pipeline.read_options, &outcome, &row_count))) {
        struct error *worded = error_new("Error reading trace file: %s: %s" GAVE_UP, file.path, err->message);
        error_destroy(err);
        return worded;
    }
    if (!row_count && outcome.fault.kind)
        return error_new("Error reading trace file: %s: byte %llu: %s" GAVE_UP, file.path,
                         (unsigned long long)outcome.fault_offset, outcome.fault.reason);
    if (!row_count || !(outcome.has_event_list || outcome.has_phase))
        return error_new("%s: No trace events found in the data", file.path);
    if (outcome.fault.kind)
        read_session_notice(session, &(struct notice){fault_notice(outcome.fault), 1, (int64_t)outcome.fault_offset,
                                                      file.path, outcome.fault.reason});
    if (outcome.repairs)
        read_session_notice(session, &(struct notice){NOTICE_json_repaired, outcome.repairs,
                                                      (int64_t)outcome.first_repair_offset, file.path, NULL});
    read_session_judge_losses(session);
    return exporting_end(exporting);
}

struct error *export_events_csv(struct exporting *exporting)
{
    struct read_session *session = &exporting->session;
    const struct selection *selection = &session->selection;
    bool selects = selection->runs.count || selection->workers.count || selection->ranks.count;
    bool cuts = settings_have_focus(&session->pipeline.settings);
    const struct file_ref *json = selects || cuts ? NULL : first_by_name(session);
    if (!json && !session->discovery.inputs.count)
        return error_new("No trace file found." GAVE_UP);
    if (!json) {
        note_unreadable(session);
        json = keep_first_worker(session);
    }
    exporting->path = exporting->path ? exporting->path : default_path(session);
    struct error *err = json && !cuts ? convert(exporting, *json) : exporting_run(exporting);
    if (!err && exporting->file.path) {
        struct buffer *out = &session->call->console->out.text;
        buffer_add_text(out, "Trace events written to: ");
        text_add_printable(out, bytes_of(exporting->path));
        buffer_add_char(out, '\n');
    }
    return err;
}
