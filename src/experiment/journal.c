// What is written as the runs are made.
#include "experiment/journal.h"

#include "base/decimal.h"
#include "base/machine.h"
#include "base/outfile.h"
#include "experiment/inventory.h"
#include "io/small_file.h"
#include "output/escape.h"
#include "read/experiment/layout.h"
#include "read/experiment/results.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

// What the next run's folder held before that run began.
#define UNFINISHED_FILE ".unfinished"
// Saving takes at most this share of the time, unless that would leave more than a second unsaved.
enum { SAVING_ONE_IN = 200, LONGEST_UNSAVED_NS = 1000000000 };

const char *journal_path(const struct journal *journal, struct heap *heap, const char *name)
{
    return heap_format(heap, "%s/%s", journal->folder, name);
}

static void write_time(char *out, size_t size, bool for_log)
{
    struct tm parts = {0};
    localtime_r(&(time_t){time(NULL)}, &parts);
    if (!strftime(out, size, for_log ? "%Y-%m-%d %H:%M:%S " : "%Y.%m.%d_%H%M%S", &parts))
        *out = '\0';
}

void journal_stamp(char *out, size_t size) { write_time(out, size, false); }

const char *path_absolute(struct heap *heap, const char *path)
{
    char *real = realpath(path, NULL);
    if (!real)
        return NULL;
    const char *copy = heap_text(heap, bytes_of(real));
    free(real);
    return copy;
}

void journal_log(struct journal *journal, struct bytes message)
{
    CLEANUP(buffer_deinit) struct buffer line = {.heap = journal->heap};
    char when[32];
    write_time(when, sizeof when, true);
    buffer_format(&line, "%s%.*s\n", when, BYTES_ARG(message));
    if (journal->log_fd >= 0) // a full disk is reported by what matters more
        write_fully(journal->log_fd, buffer_bytes(&line));
}

// ---- runs.csv

void add_guarded_field(struct buffer *out, struct bytes text)
{
    CLEANUP(buffer_deinit) struct buffer guarded = {.heap = out->heap};
    if (csv_needs_guard(text)) {
        buffer_format(&guarded, "'%.*s", BYTES_ARG(text));
        text = buffer_bytes(&guarded);
    }
    // Without quotes, spaces at the ends would be trimmed.
    bool needs_quotes = bytes_trim(text).size < text.size;
    for (size_t i = 0; i < text.size && needs_quotes; i++)
        needs_quotes = !memchr(",\"\r\n", text.data[i], 4);
    buffer_repeat(out, "\"", needs_quotes);
    add_csv_field(out, text);
    buffer_repeat(out, "\"", needs_quotes);
}

void add_csv_real(struct buffer *out, double value)
{
    char digits[DECIMAL_MOST_BYTES];
    if (fabs(value) < 1e15 && value == floor(value))
        buffer_add_integer(out, (long long)value);
    else if (isfinite(value))
        buffer_add(out, (struct bytes){digits, decimal_spell(value, digits)});
}

struct row {
    int64_t run_id, position, repetition;
    const char *device, *subject, *browser, *status, *profiler, *metric;
    double value;
};

static void add_number(struct buffer *out, int64_t number)
{
    buffer_add_integer(out, number);
    buffer_add_char(out, ',');
}

static void add_text(struct buffer *out, const char *text)
{
    add_guarded_field(out, bytes_of(text));
    buffer_add_char(out, ',');
}

static void add_row(struct buffer *out, const struct row *row)
{
    add_number(out, row->run_id);
    add_number(out, row->position);
    add_text(out, row->device);
    add_text(out, row->subject);
    add_text(out, row->browser);
    add_number(out, row->repetition);
    add_text(out, row->status);
    add_text(out, row->profiler);
    add_text(out, row->metric);
    add_csv_real(out, row->value);
    buffer_add_char(out, '\n');
}

void journal_add_measurement(struct buffer *out, const struct worker *worker, const struct measurement *m)
{
    add_row(out, &(struct row){m->run_id, m->position, m->repetition, worker_text(worker, m->device).data,
                               worker_text(worker, m->subject).data, worker_text(worker, m->browser).data,
                               worker_text(worker, m->status).data, worker_text(worker, m->profiler).data,
                               worker_text(worker, m->metric).data, m->value});
}

void journal_add(struct journal *journal, const char *status, const char *profiler, const struct readings *readings)
{
    const struct schedule *schedule = journal->schedule;
    const struct planned_run *run = &schedule->runs.items[schedule->done_count];
    const struct arm *arm = &schedule->arms.items[run->arm];
    struct row row = {run->id,
                      (int64_t)schedule->done_count + 1,
                      run->repetition,
                      schedule->config->devices.items[arm->device].name,
                      arm->subject->name,
                      arm->browser ? arm->browser->name : "",
                      status,
                      profiler,
                      "",
                      NAN};
    if (!readings) {
        add_row(&journal->rows, &row);
        return;
    }
    VEC_EACH (reading, readings) {
        row.metric = reading->metric;
        row.value = reading->value;
        add_row(&journal->rows, &row);
    }
}

struct error *journal_read_results(const struct journal *journal, struct worker *worker)
{
    const char *path = journal_path(journal, &worker->heap, RUNS_FILE);
    struct error *err = runs_csv_read((struct file_ref){path, 0}, worker);
    if (!err && heap_failed(&worker->heap))
        err = error_no_memory();
    return err ? error_prefix(err, "%s", path) : NULL;
}

// ---- progress.xml

static void add_element(struct buffer *out, const char *indent, const char *name, const char *text)
{
    struct bytes tag = bytes_of(name);
    buffer_add_text(out, indent);
    buffer_add_char(out, '<');
    buffer_add(out, tag);
    buffer_add_char(out, '>');
    for (size_t plain; *text; text += plain + (text[plain] != '\0')) {
        buffer_add(out, (struct bytes){text, plain = strcspn(text, "<>&")});
        buffer_add_text(out, text[plain] == '<' ? "&lt;" : text[plain] == '>' ? "&gt;" : text[plain] ? "&amp;" : "");
    }
    buffer_add_text(out, "</");
    buffer_add(out, tag);
    buffer_add_text(out, ">\n");
}

static void write_runs(struct sink *sink, const struct schedule *schedule, const char *list, size_t first, size_t end)
{
    struct buffer *out = &sink->text;
    buffer_format(out, "  <%s>\n", list);
    for (size_t i = first; i < end && sink_drain(sink); i++) {
        const struct planned_run *run = &schedule->runs.items[i];
        const struct arm *arm = &schedule->arms.items[run->arm];
        buffer_add_text(out, "    <run runId=\"");
        buffer_add_integer(out, run->id);
        buffer_add_text(out, "\">\n");
        add_element(out, "      ", "device", schedule->config->devices.items[arm->device].name);
        add_element(out, "      ", "path", arm->subject->name);
        if (arm->browser)
            add_element(out, "      ", "browser", arm->browser->name);
        buffer_add_text(out, "      <runCount>");
        buffer_add_integer(out, run->repetition);
        buffer_add_text(out, "</runCount>\n    </run>\n");
    }
    buffer_format(out, "  </%s>\n", list);
}

struct error *journal_write_progress(struct journal *journal)
{
    const struct schedule *schedule = journal->schedule;
    CLEANUP(heap_deinit) struct heap heap = {0};
    CLEANUP(outfile_deinit) struct outfile file = {0};
    struct error *err = outfile_open(&file, journal_path(journal, &heap, PROGRESS_FILE));
    if (err)
        return err;
    struct buffer *out = &file.sink.text;
    buffer_format(out, "<experiment>\n  <configHash>%s</configHash>\n", journal->config_hash);
    const char *paths[][2] = {{"outputDir", journal_path(journal, &heap, "")},
                              {"configPath", schedule->config->path},
                              {"workingDir", schedule->config->checker.folders[1]}};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (paths[i][1])
            add_element(out, "  ", paths[i][0], is_plain_name(paths[i][1]) ? paths[i][1] : "");
    buffer_format(out, "  <formatVersion>%d</formatVersion>\n  <seed>%lld</seed>\n%s", PROGRESS_VERSION,
                  (long long)schedule->seed, journal->unclosed ? "  <unclosed/>\n" : "");
    write_runs(&file.sink, schedule, "runsToRun", schedule->done_count, schedule->runs.count);
    write_runs(&file.sink, schedule, "runsDone", 0, schedule->done_count);
    buffer_add_text(out, "</experiment>\n");
    file.durable = true;
    if (!(err = outfile_commit(&file)))
        journal->saved_count = schedule->done_count;
    return err;
}

static struct error *append_rows(struct journal *journal)
{
    if (heap_failed(journal->heap))
        return error_no_memory();
    int code = write_fully(journal->runs_fd, buffer_bytes(&journal->rows));
    if (!code && journal->rows.count && fsync(journal->runs_fd) != 0)
        code = errno;
    if (code) {
        // If even this fails, resuming drops the rows of runs that are not done.
        bool is_whole = ftruncate(journal->runs_fd, journal->runs_bytes) == 0;
        return error_system(code, "cannot write to %s/" RUNS_FILE "%s", journal->shown,
                            is_whole ? "" : ", which is cut short");
    }
    journal->runs_bytes += (int64_t)journal->rows.count;
    journal->rows.count = 0;
    return NULL;
}

struct error *journal_save(struct journal *journal, bool at_once)
{
    int64_t start_ns = machine_now_ns();
    if (!at_once && !journal->leaves_files &&
        start_ns - journal->saved_ns < min_i64(SAVING_ONE_IN * journal->save_cost_ns, LONGEST_UNSAVED_NS))
        return NULL;
    struct error *err = append_rows(journal);
    err = err ? err : journal_write_progress(journal);
    journal->saved_ns = machine_now_ns();
    journal->save_cost_ns = journal->saved_ns - start_ns;
    return err;
}

// ---- The files of a run that is not finished

static const char *folder_of_run(const struct journal *journal, struct heap *heap, size_t index)
{
    const struct schedule *schedule = journal->schedule;
    return journal_path(journal, heap, schedule->arms.items[schedule->runs.items[index].arm].folder);
}

static const char *unfinished_heading(const struct journal *journal, struct heap *heap, size_t index)
{
    return heap_format(heap, "tracelode inventory 1, before run %lld\n",
                       (long long)journal->schedule->runs.items[index].id);
}

struct error *journal_begin_run(struct journal *journal)
{
    if (!journal->leaves_files)
        return NULL;
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct inventory inventory = {.paths.heap = &heap};
    struct buffer text = {.heap = &heap};
    inventory_take(&inventory, folder_of_run(journal, &heap, journal->schedule->done_count), NULL);
    buffer_add_text(&text, unfinished_heading(journal, &heap, journal->schedule->done_count));
    inventory_write(&inventory, &text);
    const char *path = journal_path(journal, &heap, UNFINISHED_FILE);
    return heap_failed(&heap) ? error_no_memory() : outfile_write(path, buffer_bytes(&text));
}

struct error *journal_remove_unfinished(struct journal *journal)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    const char *path = journal_path(journal, &heap, UNFINISHED_FILE);
    struct buffer text = {.heap = &heap};
    struct inventory inventory = {.paths.heap = &heap};
    if (access(path, F_OK) != 0)
        return NULL;
    struct error *err = small_file_read((struct file_ref){path, 0}, &text);
    if (err)
        return error_prefix(err, "%s", path);
    if (journal->saved_count < journal->schedule->runs.count) {
        const char *heading = unfinished_heading(journal, &heap, journal->saved_count);
        if (bytes_starts(buffer_bytes(&text), heading) &&
            inventory_read(&inventory, bytes_after(buffer_bytes(&text), strlen(heading))))
            err = inventory_restore(&inventory, folder_of_run(journal, &heap, journal->saved_count));
    }
    if (!err)
        unlink(path);
    return err;
}

// ---- Changes to devices

const char *journal_change(const struct journal *journal, const char *key)
{
    return json_string_value(json_object_get(journal->changes, key));
}

struct error *journal_note_change(struct journal *journal, const char *key, const char *before)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    const char *path = journal_path(journal, &heap, CHANGES_FILE);
    if (!before)
        json_object_del(journal->changes, key);
    else if (json_object_set_new(journal->changes, key, json_text(before)) != 0)
        return error_no_memory();
    if (!json_object_size(journal->changes)) {
        unlink(path);
        return NULL;
    }
    CLEANUP(json_release) json_t *root = json_pack("{si sO}", "version", 1, "before", journal->changes);
    char *text = json_dumps(root, JSON_INDENT(2));
    struct error *err = text ? outfile_write(path, bytes_of(text)) : error_no_memory();
    free(text);
    return err;
}
