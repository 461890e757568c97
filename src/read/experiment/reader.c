// The folder of an experiment, ours or Android Runner's. It is one worker, whatever its profilers left in it.
#include "read/reader.h"
#include "io/csv.h"
#include "io/small_file.h"
#include "read/experiment/layout.h"
#include "read/experiment/results.h"

#include <unistd.h>

enum { FROM_RUNS_FILE, FROM_PROGRESS_FILE };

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

// The first bytes as UTF-8, without a byte order mark. What is looked for in them is ASCII.
static struct bytes plain_head(const struct probe *probe)
{
    struct bytes head = probe->head;
    bool little = bytes_starts(head, "\xff\xfe");
    if (!little && !bytes_starts(head, "\xfe\xff"))
        return bytes_trim(bytes_after(head, bytes_starts(head, "\xef\xbb\xbf") ? 3 : 0));
    struct buffer narrow = {.heap = probe->scratch};
    for (size_t i = little ? 2 : 3; i < head.size; i += 2)
        buffer_add_char(&narrow, head.data[i]);
    return bytes_trim(buffer_bytes(&narrow));
}

static bool sniff(struct probe *probe)
{
    struct bytes head = plain_head(probe);
    bool is_progress = is_progress_file(head);
    if (!is_progress && !is_runs_file(probe, head))
        return false;
    const char *runs_path = path_beside(probe->heap, probe->file.path, RUNS_FILE);
    bool has_runs_file = is_progress && access(runs_path, F_OK) == 0;
    struct candidate *candidate = has_runs_file && !probe->given ? NULL : probe_add_candidate(probe);
    if (!candidate)
        return true;
    candidate->covers = path_beside(probe->heap, probe->file.path, DATA_FOLDER);
    candidate->input.position = candidate->input.preference =
        is_progress && !has_runs_file ? FROM_PROGRESS_FILE : FROM_RUNS_FILE;
    if (has_runs_file)
        candidate->input.file = (struct file_ref){runs_path, 0};
    if (is_progress)
        candidate->identity = runs_path;
    if (is_progress || strcmp(candidate->identity, runs_path) == 0)
        candidate->worker = "experiment";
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
    struct error *err = input->position == FROM_PROGRESS_FILE ? read_android_runner(input->file, worker)
                                                              : runs_csv_read(input->file, worker);
    if (err)
        return err;
    causes_csv_read(path_beside(&worker->heap, input->file.path, CAUSES_FILE), worker);
    worker->event_count = (int64_t)worker->trials.measurements.count;
    if (!worker->event_count)
        return error_new(worker->notices.count ? "none of its rows is valid" : "no run of the experiment has finished");
    return NULL;
}

const struct reader experiment_reader = {.format = "experiment", .sniff = sniff, .read = read_experiment};
