// Making an experiment's folder, and taking one up again.
#include "base/outfile.h"
#include "experiment/journal.h"
#include "read/experiment/layout.h"
#include "read/experiment/results.h"

#include <errno.h>
#include <fcntl.h>
#include <md5.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

void journal_init(struct journal *journal, struct heap *heap, struct schedule *schedule, const char *folder)
{
    *journal = (struct journal){.heap = heap,
                                .schedule = schedule,
                                .shown = folder,
                                .progress.seed = UNKNOWN,
                                .log_fd = -1,
                                .runs_fd = -1,
                                .rows.heap = heap,
                                .changes = json_object()};
}

void journal_deinit(struct journal *journal)
{
    if (journal->log_fd >= 0)
        close(journal->log_fd);
    if (journal->runs_fd >= 0)
        close(journal->runs_fd);
    json_decref(journal->changes);
}

// The lock is taken before the progress is read, so that nobody can make a run in between.
static struct error *open_log(struct journal *journal, int flags)
{
    const char *path = journal_path(journal, journal->heap, "experiment.log");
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

// That they are of an unfinished run is only inferred from their number, so they are moved rather than removed.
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
        journal_add_measurement(&file.sink.text, worker, m);
        sink_drain(&file.sink);
    }
    VEC_EACH (run, &journal->progress.done)
        if (map_get(&done, (uint64_t)run->id) != FOUND)
            return error_new("%s/" RUNS_FILE " lacks run %lld, which " PROGRESS_FILE " lists as done", journal->shown,
                             (long long)run->id);
    file.durable = true;
    return outfile_commit(&file);
}

static void read_changes(struct journal *journal)
{
    CLEANUP(json_release) json_t *root = json_load_file(journal_path(journal, journal->heap, CHANGES_FILE), 0, NULL);
    json_object_update(journal->changes, json_object_get(root, "before"));
}

static struct error *take_up_folder(struct journal *journal)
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
    return err ? err : journal_remove_unfinished(journal);
}

struct error *journal_open(struct journal *journal, bool leaves_files)
{
    journal->leaves_files = leaves_files;
    journal->config_hash = hash_of(journal->heap, journal->schedule->config->text);
    struct error *err = journal->is_resumed ? take_up_folder(journal) : make_folder(journal);
    if (err)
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
    struct error *unremoved = journal_remove_unfinished(journal);
    if (err)
        error_destroy(unremoved);
    return err ? err : unremoved;
}
