// The folder of an experiment, ours or Android Runner's. It is one worker, whatever its profilers left in it,
// and its parts are its runs, and subjects.csv and causes.csv if they are there.
#include "read/reader.h"
#include "io/csv.h"
#include "io/source.h"
#include "read/experiment/layout.h"
#include "read/experiment/log.h"
#include "read/experiment/results.h"

enum { FROM_RUNS_FILE, FROM_PROGRESS_FILE, FROM_CAUSES_FILE, FROM_SUBJECTS_FILE };

static bool is_runs_file(struct probe *probe, struct bytes head)
{
    struct bytes header = head;
    bytes_split(&head, '\n', &header);
    if (!bytes_find(header, "_id") && !bytes_find(header, "_ID") && !bytes_find(header, "_Id"))
        return false;
    struct csv csv;
    csv_init(&csv, probe->scratch, header);
    return csv_column(&csv, "run_id") >= 0 && csv_column(&csv, "position") >= 0 && csv_column(&csv, "subject") >= 0 &&
           csv_column(&csv, "metric") >= 0;
}

static bool is_progress_file(struct bytes head)
{
    return bytes_starts(head, "<") && bytes_find(head, "<experiment>") && bytes_find(head, "<configHash>");
}

// The first bytes as UTF-8, without a byte order mark.
static struct bytes head_as_text(const struct probe *probe)
{
    if (!has_byte_order_mark(probe->head))
        return probe->head;
    CLEANUP(source_deinit) struct source source = {0};
    char *text = HEAP_ARRAY(probe->scratch, char, PROBE_HEAD_BYTES);
    struct error *err = source_open(&source, probe->file, SOURCE_TEXT);
    struct bytes head = text && !err ? (struct bytes){text, source_read(&source, text, PROBE_HEAD_BYTES)} : BYTES("");
    error_destroy(err); // the probe's watch has it
    return head;
}

// The other files say nothing without the runs, so they are found from them.
static void add_part(struct probe *probe, const char *name, int position)
{
    struct file_ref file = file_beside(probe->heap, probe->file, name);
    struct candidate *part = file_type_of(file) ? probe_add_part(probe, file) : NULL;
    if (part)
        part->input.position = position;
}

static bool sniff(struct probe *probe)
{
    struct bytes head = bytes_trim(head_as_text(probe));
    bool is_progress = is_progress_file(head);
    if (!is_progress && !is_runs_file(probe, head))
        return false;
    struct file_ref runs = file_beside(probe->heap, probe->file, RUNS_FILE);
    bool has_runs_file = is_progress && file_type_of(runs);
    struct candidate *candidate = has_runs_file && !probe->given ? NULL : probe_add_candidate(probe);
    if (!candidate)
        return true;
    candidate->covers = path_beside(probe->heap, probe->file.path, DATA_FOLDER);
    candidate->input.position = candidate->input.preference =
        is_progress && !has_runs_file ? FROM_PROGRESS_FILE : FROM_RUNS_FILE;
    if (has_runs_file)
        candidate->input.file = runs;
    if (is_progress)
        candidate->identity = runs.path;
    if (is_progress || strcmp(candidate->identity, runs.path) == 0)
        candidate->worker = "experiment";
    add_part(probe, CAUSES_FILE, FROM_CAUSES_FILE);
    add_part(probe, SUBJECTS_FILE, FROM_SUBJECTS_FILE);
    return true;
}

static struct error *read_android_runner(struct file_ref file, struct worker *worker)
{
    CLEANUP(heap_deinit) struct heap scratch = {0};
    struct progress_file progress;
    struct error *err = progress_file_read(&scratch, file, &progress);
    if (err || progress.version)
        return err ? err : error_new("there is no " RUNS_FILE " beside it");
    struct stray_files strays = {0};
    worker->format = "android-runner";
    android_runner_read(path_beside(&scratch, file.path, DATA_FOLDER), &progress, worker, &strays);
    return NULL;
}

static struct error *read_experiment(const struct input_file *input, const struct read_options *options,
                                     struct worker *worker)
{
    (void)options;
    if (input->position == FROM_CAUSES_FILE || input->position == FROM_SUBJECTS_FILE) {
        (input->position == FROM_CAUSES_FILE ? causes_csv_read : subjects_csv_read)(input->file, worker);
        return NULL;
    }
    struct error *err = input->position == FROM_PROGRESS_FILE ? read_android_runner(input->file, worker)
                                                              : runs_csv_read(input->file, worker);
    if (err)
        return err;
    worker->event_count = (int64_t)worker->trials.measurements.count;
    if (!worker->event_count)
        return error_new(worker->notices.count ? "none of its rows is valid" : "no run of the experiment has finished");
    CLEANUP(heap_deinit) struct heap scratch = {0};
    if (input->position == FROM_RUNS_FILE)
        experiment_log_read(file_beside(&scratch, input->file, EXPERIMENT_LOG_FILE), worker);
    if (heap_failed(&scratch))
        heap_fail(&worker->heap);
    return NULL;
}

const struct reader experiment_reader = {
    .format = "experiment", .sniff = sniff, .read = read_experiment, .notices_name_first_part = true};
