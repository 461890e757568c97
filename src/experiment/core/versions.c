// A file is known by its name in the config and not by its path, so that a project may be moved, and so that another
// program of the same name earlier in PATH counts as a change. A name without a slash is a program's.
//
// The folder's record is {"version": 1, "digests": {subject: {name: digest}}, "roles": {name: role}}. The subject ""
// has what all subjects share.
#include "experiment/core/versions.h"

#include "base/arith.h"
#include "base/outfile.h"
#include "base/strpool.h"
#include "base/vec.h"
#include "experiment/core/words.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#ifdef __APPLE__
#define st_ctim st_ctimespec
#define st_mtim st_mtimespec
#endif

// ---- Digests of files' contents, by XXH3. A file is read again only if it may have changed

struct file_digest {
    bool exists; // as a regular file that is not the kernel's
    char text[48];
    int64_t inode, size_bytes, changed_ns;
    bool is_settled; // it was read so long after its last change that another change would have a later time
};

// It lives on its heap. Start as `{.paths.heap = heap}`.
struct file_digests {
    struct strpool paths;
    VEC(struct file_digest) items;
};

// Reading more would take long, and would fill the page cache that the runs start with.
#define MOST_READ_BYTES ((int64_t)(256 * MIB))
// File systems take their times from a clock that moves in steps of a few ms.
#define CLOCK_STEP_NS 20000000

static int64_t ns_of(struct timespec time) { return (int64_t)((uint64_t)time.tv_sec * 1000000000 + time.tv_nsec); }

static bool hash_content(const char *path, int64_t size_bytes, uint64_t *hash)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    XXH3_state_t state;
    XXH3_64bits_reset(&state);
    ssize_t size = 0;
    for (char piece[64 * KIB]; size_bytes > 0 && (size = read(fd, piece, sizeof piece)) > 0; size_bytes -= size)
        XXH3_64bits_update(&state, piece, (size_t)size);
    close(fd);
    *hash = XXH3_64bits_digest(&state);
    return size >= 0;
}

static bool is_kernel_file(struct bytes path)
{
    return bytes_starts(path, "/proc/") || bytes_starts(path, "/sys/") ||
           (bytes_starts(path, "/dev/") && !bytes_starts(path, "/dev/shm/"));
}

static bool has_same_status(const struct file_digest *a, const struct file_digest *b)
{
    return a->exists == b->exists && a->inode == b->inode && a->size_bytes == b->size_bytes &&
           a->changed_ns == b->changed_ns;
}

// Of a file that is very large or cannot be read, the digest is its size and the time when it was modified.
static struct file_digest file_digest_of(struct file_digests *digests, const char *path)
{
    struct stat status;
    if (is_kernel_file(bytes_of(path)) || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return (struct file_digest){0};
    struct file_digest digest = {.exists = true,
                                 .inode = (int64_t)status.st_ino,
                                 .size_bytes = status.st_size,
                                 .changed_ns = ns_of(status.st_ctim)};
    uint32_t id = strpool_intern(&digests->paths, bytes_of(path));
    struct file_digest *known =
        vec_extend(digests->paths.heap, &digests->items, id + 1) ? &digests->items.items[id] : NULL;
    if (known && known->is_settled && has_same_status(known, &digest))
        return *known;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    digest.is_settled = ns_of(now) - CLOCK_STEP_NS > digest.changed_ns || ns_of(now) < digest.changed_ns;
    uint64_t hash;
    if (digest.size_bytes <= MOST_READ_BYTES && hash_content(path, digest.size_bytes, &hash))
        snprintf(digest.text, sizeof digest.text, "%016llx", (unsigned long long)hash);
    else
        snprintf(digest.text, sizeof digest.text, "%lld@%lld", (long long)digest.size_bytes,
                 (long long)ns_of(status.st_mtim));
    if (known)
        *known = digest;
    return digest;
}

// Whether the file was written between the two, even if with the same content.
static bool file_digest_is_touched(const struct file_digest *before, const struct file_digest *after)
{
    return !has_same_status(before, after) || strcmp(before->text, after->text) != 0;
}

// ---- Which files are used

#define VERSIONS_FILE ".versions.json"
#define SHARED ""
#define ROLE_BUILT "built"   // a `setup` changes it, so it can be compared only after that
#define ROLE_OUTPUT "output" // the runs write it, so it is not compared

struct used_file {
    const char *name, *path;
    bool is_setup_only; // only `setup` names it
    bool is_instrument; // a plugin or hook: it is usual to mend one and go on, so a change only warns
    struct file_digest seen;
};

struct used_files {
    struct used_file *items;
    size_t count, capacity;
};

struct versions {
    struct experiment *experiment;
    struct file_digests digests;
    json_t *record;
    bool allows_changes, is_saved;
    struct used_files shared;
    struct subject_files {
        struct used_files files;
        bool has_run; // in this process
    } * subjects;
    json_t *builders; // for each built file, the index of the subject whose `setup` changed it last
};

static void add_file(struct versions *versions, struct used_files *files, struct used_file file)
{
    VEC_EACH (known, files)
        if (strcmp(known->name, file.name) == 0)
            return;
    if (!file.path || !is_plain_name(file.name))
        return;
    struct heap *heap = &versions->experiment->heap;
    if ((file.seen = file_digest_of(&versions->digests, file.path)).exists) {
        file.name = heap_text(heap, bytes_of(file.name));
        file.path = heap_text(heap, bytes_of(file.path));
        vec_push(heap, files, file);
    }
}

static struct used_files files_of(struct versions *versions, const struct subject *subject)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct named_files named = {0};
    struct used_files files = {0};
    versions->experiment->platform->list_files(&versions->experiment->config, subject, &heap, &named);
    VEC_EACH (file, &named)
        add_file(versions, &files,
                 (struct used_file){.name = file->name, .path = file->path, .is_setup_only = file->is_setup_only});
    return files;
}

static void add_shared_files(struct versions *versions, const struct named_files *plugin_files)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    const struct config *config = &versions->experiment->config;
    for (enum hook hook = HOOK_BEFORE_RUN; hook <= HOOK_AFTER_RUN; hook++) {
        for (size_t i = 0; i < config->scripts[hook].count; i++) {
            const char *path = config->scripts[hook].items[i].path;
            const char *name = heap_format(&heap, "the %s script %s", hook_names[hook], strrchr(path, '/') + 1);
            add_file(versions, &versions->shared,
                     (struct used_file){.name = i ? heap_format(&heap, "%s (%zu)", name, i + 1) : name,
                                        .path = path,
                                        .is_instrument = hook != HOOK_INTERACTION});
        }
    }
    VEC_EACH (file, plugin_files)
        add_file(versions, &versions->shared,
                 (struct used_file){.name = file->name, .path = file->path, .is_instrument = true});
}

// ---- The record

static json_t *object_at(json_t *object, const char *key)
{
    if (!json_is_object(json_object_get(object, key)))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

static const char *recorded_digest(const struct versions *versions, const char *subject, const char *name)
{
    return json_string_value(
        json_object_get(json_object_get(json_object_get(versions->record, "digests"), subject), name));
}

static void record_digest(struct versions *versions, const char *subject, const char *name, const char *digest)
{
    json_object_set_new(object_at(object_at(versions->record, "digests"), subject), name, json_string(digest));
    versions->is_saved = false;
}

static bool has_role(const struct versions *versions, const char *name, const char *role)
{
    const char *known = json_string_value(json_object_get(json_object_get(versions->record, "roles"), name));
    return known && strcmp(known, role) == 0;
}

static void record_role(struct versions *versions, const char *name, const char *role)
{
    if (has_role(versions, name, role) || has_role(versions, name, ROLE_OUTPUT))
        return;
    json_object_set_new(object_at(versions->record, "roles"), name, json_string(role));
    versions->is_saved = false;
}

static struct error *save(struct versions *versions)
{
    if (versions->is_saved)
        return NULL;
    CLEANUP(heap_deinit) struct heap heap = {0};
    char *text = json_dumps(versions->record, JSON_INDENT(1));
    struct error *err = text
                            ? outfile_write(experiment_path(versions->experiment, &heap, VERSIONS_FILE), bytes_of(text))
                            : error_no_memory();
    free(text);
    versions->is_saved = !err;
    return err;
}

static struct error *load(struct versions *versions)
{
    struct experiment *experiment = versions->experiment;
    const char *path = experiment_path(experiment, &experiment->heap, VERSIONS_FILE);
    if (access(path, F_OK) != 0) {
        experiment_warn(experiment,
                        "%s does not say which versions of the programs its runs measured, so a change since then "
                        "cannot be detected",
                        experiment->journal.shown);
        return NULL;
    }
    json_error_t fault;
    json_t *record = json_load_file(path, 0, &fault);
    if (json_integer_value(json_object_get(record, "version")) != 1) {
        json_decref(record);
        return error_new("%s: %s; remove it to go on without checking for changed programs", path,
                         record ? "this version of tracelode did not write it" : fault.text);
    }
    json_decref(versions->record);
    versions->record = record;
    return NULL;
}

// ---- Comparing

static bool has_changed(const struct versions *versions, const char *subject, const char *name, const char *digest)
{
    const char *recorded = recorded_digest(versions, subject, name);
    return recorded && strcmp(recorded, digest) != 0 && !has_role(versions, name, ROLE_OUTPUT);
}

static struct error *report_change(struct versions *versions, const char *name, bool is_fatal)
{
    if (is_fatal && !versions->allows_changes)
        return error_new("%s has changed since earlier runs, so the results would mix two versions. Put it back, "
                         "begin a new experiment, or go on regardless with --allow-changes",
                         name);
    experiment_warn(versions->experiment, "%s has changed since earlier runs, so the results mix two versions", name);
    return NULL;
}

static struct error *compare(struct versions *versions, const char *subject, const char *name, const char *digest,
                             bool is_fatal)
{
    if (!has_changed(versions, subject, name, digest))
        return NULL;
    struct error *err = report_change(versions, name, is_fatal);
    if (!err)
        record_digest(versions, subject, name, digest);
    return err;
}

static struct error *compare_all(struct versions *versions, const char *subject, const struct used_files *files)
{
    struct error *err = NULL;
    VEC_EACH (file, files)
        if (!err && !has_role(versions, file->name, ROLE_BUILT))
            err = compare(versions, subject, file->name, file->seen.text, !file->is_instrument);
    return err;
}

struct error *versions_open(struct experiment *experiment, const struct named_files *plugin_files, bool allows_changes)
{
    const struct schedule *schedule = &experiment->schedule;
    struct heap *heap = &experiment->heap;
    struct versions *versions = experiment->versions = HEAP_ARRAY(heap, struct versions, 1);
    if (!versions)
        return error_no_memory();
    *versions = (struct versions){.experiment = experiment,
                                  .digests.paths.heap = heap,
                                  .record = json_pack("{si}", "version", 1),
                                  .allows_changes = allows_changes,
                                  .subjects = HEAP_ARRAY(heap, struct subject_files, experiment->config.subjects.count),
                                  .builders = json_object()};
    add_shared_files(versions, plugin_files);
    if (heap_failed(heap))
        return error_no_memory();
    if (!schedule->done_count || schedule->done_count == schedule->runs.count)
        return NULL;
    struct error *err = load(versions);
    err = err ? err : compare_all(versions, SHARED, &versions->shared);
    VEC_EACH (variant, &schedule->variants) {
        struct used_files files =
            err || !variant->done_count ? (struct used_files){0} : files_of(versions, variant->subject);
        err = err ? err : compare_all(versions, variant->subject->name, &files);
    }
    return err;
}

void versions_close(struct experiment *experiment)
{
    if (experiment->versions) {
        json_decref(experiment->versions->record);
        json_decref(experiment->versions->builders);
    }
}

static size_t subject_index(const struct trial *trial)
{
    return (size_t)(trial->variant->subject - trial->experiment->config.subjects.items);
}

void versions_before_setup(struct trial *trial)
{
    struct versions *versions = trial->experiment->versions;
    versions->subjects[subject_index(trial)].files = files_of(versions, trial->variant->subject);
}

struct error *versions_after_setup(struct trial *trial)
{
    struct versions *versions = trial->experiment->versions;
    const struct subject *subject = trial->variant->subject;
    struct used_files *files = &versions->subjects[subject_index(trial)].files, before = *files;
    struct error *err = NULL;
    *files = files_of(versions, subject);
    VEC_EACH (file, files) {
        bool is_touched = true;
        VEC_EACH (old, &before)
            is_touched &= strcmp(old->name, file->name) != 0 || file_digest_is_touched(&old->seen, &file->seen);
        if (is_touched) {
            record_role(versions, file->name, file->is_setup_only ? ROLE_OUTPUT : ROLE_BUILT);
            json_object_set_new(versions->builders, file->name, json_integer((json_int_t)subject_index(trial)));
        }
        if (!err && trial->variant->done_count)
            err = compare(versions, subject->name, file->name, file->seen.text, true);
    }
    return err ? err : save(versions);
}

// The file is not what the subject's earlier runs used.
static struct error *explain_change(struct trial *trial, const struct used_file *file, bool is_just_resumed)
{
    struct versions *versions = trial->experiment->versions;
    const struct subject *subject = trial->variant->subject, *subjects = trial->experiment->config.subjects.items;
    const json_t *index = json_object_get(versions->builders, file->name);
    const struct subject *builder = index ? &subjects[json_integer_value(index)] : subject;
    bool is_builders_output = false; // it is as that subject's `setup` left it
    VEC_EACH (built, &versions->subjects[builder - subjects].files)
        is_builders_output |= builder != subject && strcmp(built->name, file->name) == 0 &&
                              strcmp(built->seen.text, file->seen.text) == 0;
    if (!is_builders_output) // a file of data may be one that only some runs write
        return report_change(versions, file->name,
                             is_just_resumed || name_is_of_code(file->path) || access(file->path, X_OK) == 0);
    if (versions->allows_changes || trial->experiment->platform->have_same_setup(builder, subject))
        return NULL;
    return error_new("the setup of '%s' has replaced %s, which this subject uses too. Give each subject a file of its "
                     "own, or begin again with the order 'sequential'",
                     builder->name, file->name);
}

struct error *versions_after_run(struct trial *trial)
{
    struct versions *versions = trial->experiment->versions;
    const char *subject = trial->variant->subject->name;
    struct subject_files *used = &versions->subjects[subject_index(trial)];
    bool is_first = !used->has_run;
    if (is_first && trial->experiment->config.type != TYPE_LOCAL)
        used->files = files_of(versions, trial->variant->subject);
    used->has_run = true;
    VEC_EACH (file, &used->files) {
        if (has_role(versions, file->name, ROLE_OUTPUT))
            continue;
        struct file_digest before = file->seen;
        file->seen = file_digest_of(&versions->digests, file->path);
        bool is_new = is_first && (!trial->variant->done_count || !recorded_digest(versions, subject, file->name));
        if (is_new && file_digest_is_touched(&before, &file->seen)) {
            record_role(versions, file->name, ROLE_OUTPUT);
        } else if (is_new || (file->seen.exists && has_changed(versions, subject, file->name, file->seen.text))) {
            struct error *err = is_new ? NULL : explain_change(trial, file, is_first);
            if (err)
                return err;
            record_digest(versions, subject, file->name, file->seen.text);
        }
    }
    VEC_EACH (file, &versions->shared)
        if (!recorded_digest(versions, SHARED, file->name))
            record_digest(versions, SHARED, file->name, file->seen.text);
    return save(versions);
}

struct error *versions_check_app(struct trial *trial, const char *digest)
{
    struct versions *versions = trial->experiment->versions;
    const char *name = heap_format(&trial->heap, "%s on %s", trial->app, trial->target->config->name);
    if (!recorded_digest(versions, SHARED, name))
        record_digest(versions, SHARED, name, digest);
    return compare(versions, SHARED, name, digest, true);
}
