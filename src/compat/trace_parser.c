// `export --format events-csv`, which stands in for the script trace_parser.py.
#include "analyze/steps/focus.h"
#include "cli/export.h"
#include "compat/events_csv.h"
#include "read/trace_event/reader.h"

#include <sys/stat.h>

#define GAVE_UP "\nFailed to read trace data"

static void note_others(const struct reading *reading, const char *path, size_t count)
{
    if (count > 1)
        console_note(reading->call->console, "there are %zu traces; only %s is exported. Name another as the PATH",
                     count, path);
}

// The script's choice, whatever the file holds.
static const struct file_ref *first_by_name(const struct reading *reading)
{
    const struct file_ref *first = NULL;
    size_t count = 0;
    VEC_EACH (found, &reading->discovery.search.files)
        if (bytes_ends(bytes_of(found->name), ".trace.json.gz") && !count++)
            first = &found->file;
    if (first)
        note_others(reading, first->path, count);
    return first;
}

// The choice of one trace must not hide that another could not even be looked at.
static void note_unreadable(struct reading *reading)
{
    VEC_EACH (unit, &reading->discovery.units)
        if (unit->problem && unit != reading->discovery.units.items)
            reading_notice(
                reading, &(struct notice){NOTICE_input_unreadable, 1, UNKNOWN, unit->inputs->file.path, unit->problem});
}

// Leaves only the first worker to be read. Returns its JSON, if it has one.
static const struct file_ref *keep_first_worker(struct reading *reading)
{
    struct discovery *discovery = &reading->discovery;
    const struct unit *unit = discovery->units.items;
    note_others(reading, unit->inputs->file.path, discovery->units.count);
    discovery->units.count = discovery->runs.count = discovery->runs.items[0].unit_count = 1;
    for (size_t i = 0; i < unit->input_count; i++)
        if (unit->inputs[i].reader == &trace_event_reader)
            return &unit->inputs[i].file;
    return NULL;
}

static const char *default_path(const struct reading *reading)
{
    struct bytes folder = bytes_of(reading->paths.items[0]);
    struct stat status;
    if (bytes_is(folder, "-"))
        return "-";
    if (stat(folder.data, &status) != 0 || !S_ISDIR(status.st_mode))
        while (folder.size && folder.data[folder.size - 1] != '/')
            folder.size--;
    return heap_format(reading->call->heap, "%.*s%strace_events.csv", BYTES_ARG(folder),
                       !folder.size || bytes_ends(folder, "/") ? "" : "/");
}

static struct error *convert(struct exporting *exporting, struct file_ref file)
{
    struct reading *reading = &exporting->reading;
    struct document_outcome outcome = {0};
    size_t row_count;
    struct error *err = exporting_begin(exporting);
    if (err)
        return err;
    if ((err = events_csv_convert(&exporting->export, file, &reading->pipeline.reading, &outcome, &row_count))) {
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
        reading_notice(reading, &(struct notice){fault_notice(outcome.fault), 1, (int64_t)outcome.fault_offset,
                                                 file.path, outcome.fault.reason});
    if (outcome.repairs)
        reading_notice(reading, &(struct notice){NOTICE_json_repaired, outcome.repairs,
                                                 (int64_t)outcome.first_repair_offset, file.path, NULL});
    reading_judge_losses(reading);
    return exporting_end(exporting);
}

struct error *export_events_csv(struct exporting *exporting)
{
    struct reading *reading = &exporting->reading;
    const struct selection *selection = &reading->selection;
    bool selects = selection->runs.count || selection->workers.count || selection->ranks.count;
    bool cuts = settings_have_focus(&reading->pipeline.settings);
    const struct file_ref *json = selects || cuts ? NULL : first_by_name(reading);
    if (!json && !reading->discovery.units.count)
        return error_new("No trace file found." GAVE_UP);
    if (!json) {
        note_unreadable(reading);
        json = keep_first_worker(reading);
    }
    exporting->path = exporting->path ? exporting->path : default_path(reading);
    struct error *err = json && !cuts ? convert(exporting, *json) : exporting_run(exporting);
    if (!err && exporting->file.path) {
        struct buffer *out = &reading->call->console->out.text;
        buffer_add_text(out, "Trace events written to: ");
        text_add_printable(out, bytes_of(exporting->path));
        buffer_add_char(out, '\n');
    }
    return err;
}
