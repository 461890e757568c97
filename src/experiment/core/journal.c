// runs.csv is appended to and synced, and then the progress is, which commits the runs. Reopening the folder rolls back
// whatever was written after the last commit.
#include "experiment/core/journal.h"

#include "base/machine.h"
#include "base/numbers.h"
#include "base/outfile.h"
#include "experiment/core/inventory.h"
#include "io/source.h"
#include "output/escape.h"
#include "read/experiment/layout.h"
#include "read/experiment/results.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <md5.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

// What the next run's folder held before that run began.
#define UNFINISHED_FILE ".unfinished"
// How devices were before we changed them.
#define CHANGES_FILE ".device-changes.json"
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

struct runs_csv_row {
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

static void add_row(struct buffer *out, const struct runs_csv_row *row)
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

static void add_measurement(struct buffer *out, const struct worker *worker, const struct measurement *m)
{
    add_row(out, &(struct runs_csv_row){m->run_id, m->position, m->repetition, worker_text(worker, m->device).data,
                                        worker_text(worker, m->subject).data, worker_text(worker, m->browser).data,
                                        worker_text(worker, m->status).data, worker_text(worker, m->profiler).data,
                                        worker_text(worker, m->metric).data, m->value});
}

void journal_add(struct journal *journal, const char *status, const char *profiler, const struct readings *readings)
{
    const struct schedule *schedule = journal->schedule;
    const struct planned_run *run = &schedule->runs.items[schedule->done_count];
    const struct variant *variant = &schedule->variants.items[run->variant];
    struct runs_csv_row row = {run->id,
                               (int64_t)schedule->done_count + 1,
                               run->repetition,
                               schedule->config->devices.items[variant->device].name,
                               variant->subject->name,
                               variant->browser ? variant->browser->name : "",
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

// ---- Saving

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
    err = err ? err : progress_commit(journal);
    journal->saved_ns = machine_now_ns();
    journal->save_cost_ns = journal->saved_ns - start_ns;
    return err;
}

// ---- The files of a run that is not finished

static const char *folder_of_run(const struct journal *journal, struct heap *heap, size_t index)
{
    const struct schedule *schedule = journal->schedule;
    return journal_path(journal, heap, schedule->variants.items[schedule->runs.items[index].variant].folder);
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

static struct error *remove_unfinished(struct journal *journal)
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

// ---- Opening and closing

void journal_init(struct journal *journal, struct heap *heap, struct schedule *schedule, const char *folder)
{
    *journal = (struct journal){.heap = heap,
                                .schedule = schedule,
                                .shown = folder,
                                .progress.seed = UNKNOWN,
                                .log_fd = -1,
                                .runs_fd = -1,
                                .progress_fd = -1,
                                .rows.heap = heap,
                                .changes = json_object()};
}

void journal_deinit(struct journal *journal)
{
    if (journal->log_fd >= 0)
        close(journal->log_fd);
    if (journal->runs_fd >= 0)
        close(journal->runs_fd);
    if (journal->progress_fd >= 0)
        close(journal->progress_fd);
    json_decref(journal->changes);
}

// The lock is taken before the progress is read, so that nobody can make a run in between.
static struct error *open_log(struct journal *journal, int flags)
{
    const char *path = journal_path(journal, journal->heap, EXPERIMENT_LOG_FILE);
    int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | flags, 0666);
    if (fd < 0)
        return flags ? error_system(errno, "cannot write to %s", path) : NULL;
    // Some network file systems have no locks, which is no reason to stop.
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(fd);
        return error_new("%s: the experiment is still running in another process", journal->shown);
    }
    journal->log_fd = fd;
    return NULL;
}

struct error *journal_read_progress(struct journal *journal, const char *folder)
{
    const char *path = heap_format(journal->heap, "%s/" PROGRESS_FILE, folder);
    if (!(journal->folder = path_absolute(journal->heap, journal->shown = folder)))
        return error_system(errno, "cannot resume %s", folder);
    if (access(path, F_OK) != 0)
        return error_new("cannot resume %s, as it has no " PROGRESS_FILE, folder);
    struct error *err = open_log(journal, 0);
    if (!err && (err = progress_file_read(journal->heap, (struct file_ref){path, 0}, &journal->progress)))
        return error_prefix(err, "%s", path);
    err = err ? err : progress_read_log(journal);
    journal->is_resumed = true;
    journal->unclosed = journal->progress.unclosed;
    journal->saved_count = journal->progress.done.count;
    return err;
}

// Android Runner's progress files identify their config by its MD5, taken without line breaks.
static const char *hash_of(struct heap *heap, struct bytes config)
{
    CLEANUP(buffer_deinit) struct buffer joined = {.heap = heap};
    for (size_t i = 0; i < config.size; i++)
        if (config.data[i] != '\n' && config.data[i] != '\r')
            buffer_add_char(&joined, config.data[i]);
    char digest[MD5_DIGEST_STRING_LENGTH];
    return heap_text(heap, bytes_of(MD5Data((const uint8_t *)buffer_text(&joined), joined.count, digest)));
}

struct error *journal_check_config(struct journal *journal, const struct config *config)
{
    if (strcmp(hash_of(journal->heap, config->text), journal->progress.config_hash) == 0)
        return NULL;
    return error_new("%s is not the config that the experiment began with. To go on with that one, name its copy, "
                     "%s/config.json",
                     config->checker.file, journal->shown);
}

// ---- A new folder

static struct error *make_dated_folder(struct journal *journal)
{
    const char *const *folders = journal->schedule->config->checker.folders;
    bool is_here = strcmp(folders[0], folders[1]) == 0;
    const char *outputs =
        is_here ? "output" : path_beside(journal->heap, journal->schedule->config->checker.file, "output");
    struct error *err = outfile_make_folders(outputs);
    char stamp[20];
    journal_stamp(stamp, sizeof stamp);
    for (int attempt = 1; !err; attempt++) {
        journal->shown = attempt == 1 ? heap_format(journal->heap, "%s/%s", outputs, stamp)
                                      : heap_format(journal->heap, "%s/%s-%d", outputs, stamp, attempt);
        if (mkdir(journal->shown, 0777) == 0)
            break;
        if (errno != EEXIST)
            err = error_system(errno, "cannot make the folder %s", journal->shown);
    }
    return err;
}

static struct error *make_folder(struct journal *journal)
{
    struct heap *heap = journal->heap;
    struct error *err = journal->shown ? outfile_make_folders(journal->shown) : make_dated_folder(journal);
    if (err)
        return err;
    if (!(journal->folder = path_absolute(heap, journal->shown)))
        return error_system(errno, "cannot make the folder '%s'", journal->shown);
    if (folder_names(heap, journal->folder, false).count || folder_names(heap, journal->folder, true).count)
        return error_new("%s is not empty; to go on with an experiment in it, use --resume", journal->shown);
    err = open_log(journal, O_CREAT);
    err = err ? err : outfile_write(journal_path(journal, heap, "config.json"), journal->schedule->config->text);
    return err ? err : outfile_write(journal_path(journal, heap, RUNS_FILE), BYTES(RUNS_HEADER "\n"));
}

// ---- A folder that was begun

// Android Runner's files of an unfinished run are only inferred from their count, so they are moved, not removed.
static struct error *put_aside(const struct journal *journal, struct heap *heap, const struct stray_files *strays)
{
    VEC_EACH (path, strays) {
        const char *to = heap_format(heap, "%s/unfinished%s", journal->folder, *path + strlen(journal->folder));
        struct error *err = outfile_make_folders(path_beside(heap, to, ""));
        if (err || rename(*path, to) != 0)
            return err ? err : error_system(errno, "cannot move %s", *path);
    }
    return NULL;
}

// Writes runs.csv again, with the rows of exactly the runs that are done.
static struct error *rewrite_rows(struct journal *journal, struct worker *worker)
{
    struct heap *heap = &worker->heap;
    struct map done = {.heap = heap};
    CLEANUP(outfile_deinit) struct outfile file = {0};
    struct error *err = outfile_open(&file, journal_path(journal, heap, RUNS_FILE));
    if (err)
        return err;
    enum { LISTED = 1, FOUND };
    VEC_EACH (run, &journal->progress.done)
        *map_at(&done, (uint64_t)run->id) = LISTED;
    buffer_add_text(&file.sink.text, RUNS_HEADER "\n");
    VEC_EACH (m, &worker->trials.measurements) {
        if (!map_get(&done, (uint64_t)m->run_id))
            continue;
        *map_at(&done, (uint64_t)m->run_id) = FOUND;
        add_measurement(&file.sink.text, worker, m);
        sink_drain(&file.sink);
    }
    VEC_EACH (run, &journal->progress.done)
        if (map_get(&done, (uint64_t)run->id) != FOUND)
            return error_new("%s/" RUNS_FILE " lacks run %lld, which is noted as done", journal->shown,
                             (long long)run->id);
    file.durable = true;
    return outfile_commit(&file);
}

static void read_changes(struct journal *journal)
{
    CLEANUP(json_release) json_t *root = json_load_file(journal_path(journal, journal->heap, CHANGES_FILE), 0, NULL);
    json_object_update(journal->changes, json_object_get(root, "before"));
}

static struct error *reopen_folder(struct journal *journal)
{
    struct error *err = journal->log_fd < 0 ? open_log(journal, O_CREAT) : NULL;
    CLEANUP(worker_deinit) struct worker worker;
    worker_init(&worker, RUNS_FILE, 0, NULL);
    struct stray_files strays = {0};
    if (journal->progress.version)
        err = err ? err : journal_read_results(journal, &worker);
    else
        android_runner_read(journal_path(journal, &worker.heap, DATA_FOLDER), &journal->progress, &worker, &strays);
    if (!err && heap_failed(&worker.heap))
        err = error_no_memory();
    read_changes(journal);
    err = err ? err : rewrite_rows(journal, &worker);
    err = err ? err : put_aside(journal, &worker.heap, &strays);
    return err ? err : remove_unfinished(journal);
}

// One that is there may have been edited, to choose other baselines.
static struct error *write_subjects(const struct journal *journal)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    const struct config *config = journal->schedule->config;
    const char *path = journal_path(journal, &heap, SUBJECTS_FILE);
    if ((config->type != TYPE_LOCAL && !config->baseline) || !config->subjects.count || access(path, F_OK) == 0)
        return NULL;
    struct buffer text = {.heap = &heap};
    buffer_add_text(&text, "subject,baseline,command");
    for (const char *const *each = config->subjects.items->parameters; each && *each; each += 2) {
        buffer_add_char(&text, ',');
        add_guarded_field(&text, bytes_of(heap_format(&heap, PARAMETER_PREFIX "%s", *each)));
    }
    VEC_EACH (subject, &config->subjects) {
        buffer_add_char(&text, '\n');
        add_text(&text, subject->name);
        add_text(&text, subject->baseline ? subject->baseline->name : "");
        add_guarded_field(&text, bytes_of(subject_command(subject)));
        for (const char *const *each = subject->parameters; each && *each; each += 2) {
            buffer_add_char(&text, ',');
            add_guarded_field(&text, bytes_of(each[1]));
        }
    }
    buffer_add_char(&text, '\n');
    return heap_failed(&heap) ? error_no_memory() : outfile_write(path, buffer_bytes(&text));
}

struct error *journal_open(struct journal *journal, bool leaves_files)
{
    journal->leaves_files = leaves_files;
    journal->config_hash = hash_of(journal->heap, journal->schedule->config->text);
    struct error *err = journal->is_resumed ? reopen_folder(journal) : make_folder(journal);
    if (err || (err = write_subjects(journal)))
        return err;
    const char *path = journal_path(journal, journal->heap, RUNS_FILE);
    if ((journal->runs_fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC)) < 0)
        return error_system(errno, "cannot write to %s", path);
    journal->runs_bytes = lseek(journal->runs_fd, 0, SEEK_END);
    err = journal_save(journal, true);
    journal->is_open = !err;
    return err;
}

struct error *journal_close(struct journal *journal)
{
    if (!journal->is_open)
        return NULL;
    struct error *err = journal->saved_count < journal->schedule->done_count ? journal_save(journal, true) : NULL;
    err = err ? err : progress_close(journal);
    struct error *unremoved = remove_unfinished(journal);
    if (err)
        error_destroy(unremoved);
    return err ? err : unremoved;
}
