// A file is known by its name in the config and not by its path, so that a project may be moved, and so that another
// program of the same name earlier in PATH counts as a change. A name without a slash is a program's.
//
// The folder's record is {"version": 1, "digests": {subject: {name: digest}}, "roles": {name: role}}. The subject ""
// has what all subjects share.
#include "experiment/versions.h"

#include "base/outfile.h"
#include "experiment/file_digest.h"
#include "experiment/plugin/plugin.h"

#include <stdlib.h>
#include <unistd.h>

#define VERSIONS_FILE ".versions.json"
#define SHARED ""
#define ROLE_BUILT "built"   // a `setup` changes it, so it can be compared only after that
#define ROLE_OUTPUT "output" // the runs write it, so it is no version of anything

struct used_file {
    const char *name, *path;
    bool is_setups;     // only `setup` names it
    bool is_instrument; // it measures, or surrounds a run; mending it and going on is usual, so a change only warns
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

// ---- Which files are used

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

static const char *variable_of(struct heap *heap, const struct subject *subject, struct bytes name)
{
    const char *start = heap_format(heap, "%.*s=", BYTES_ARG(name));
    for (const char *const *entry = subject->environment; entry && *entry; entry++)
        if (bytes_starts(bytes_of(*entry), start))
            return *entry + strlen(start);
    return getenv(heap_text(heap, name));
}

// The word with a leading ~, $NAME or ${NAME} replaced, if that is all of its first part.
static const char *expand_start(struct heap *heap, const struct subject *subject, const char *word)
{
    struct bytes first = {word, strcspn(word, "/")}, name = first;
    bool has_braces = bytes_starts(first, "${") && bytes_drop_suffix(&name, "}");
    const char *value = NULL;
    if (bytes_is(first, "~"))
        value = variable_of(heap, subject, BYTES("HOME"));
    else if (bytes_starts(first, "$"))
        value = variable_of(heap, subject, bytes_after(name, has_braces ? 2 : 1));
    return value ? heap_format(heap, "%s%s", value, word + first.size) : word;
}

static const char *path_below(struct heap *heap, const char *folder, const char *path)
{
    if (*path == '/')
        return path;
    return heap_format(heap, "%s/%s", folder, path + (bytes_starts(bytes_of(path), "./") ? 2 : 0));
}

// Any word may be a file or a program, also after an option's or a variable's '='.
static void add_mentioned(struct versions *versions, const struct subject *subject, bool of_setup,
                          struct used_files *files)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    const struct word_list *words = of_setup ? &subject->setup_mentions : &subject->mentions;
    const char *directory = versions->experiment->config.directory, *folders[] = {".", "."}; // the second follows `cd`
    const char *search_path = variable_of(&heap, subject, BYTES("PATH"));
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i], *equals = strchr(word, '=');
        const char *parts[] = {expand_start(&heap, subject, word),
                               equals ? expand_start(&heap, subject, equals + 1) : ""};
        if (i && strcmp(words->items[i - 1], "cd") == 0)
            folders[1] = path_below(&heap, folders[1], parts[0]);
        for (size_t k = 0; k < COUNT_OF(parts) * COUNT_OF(folders); k++) {
            const char *name = path_below(&heap, folders[k % COUNT_OF(folders)], parts[k / COUNT_OF(folders)]);
            add_file(
                versions, files,
                (struct used_file){.name = name, .path = path_below(&heap, directory, name), .is_setups = of_setup});
        }
        if (*word && !strchr(word, '/'))
            add_file(versions, files,
                     (struct used_file){.name = word,
                                        .path = program_find_in(&heap, directory, search_path, word),
                                        .is_setups = of_setup});
    }
}

static struct used_files files_of(struct versions *versions, const struct subject *subject)
{
    struct used_files files = {0};
    add_file(versions, &files, (struct used_file){.name = subject->name, .path = subject->package_file});
    add_mentioned(versions, subject, false, &files);
    add_mentioned(versions, subject, true, &files);
    return files;
}

static void add_shared_files(struct versions *versions)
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
    VEC_EACH (profiler, &config->profilers) {
        struct word_list words = {0};
        if ((*profiler)->type == &plugin_profiler)
            plugin_add_mentions(*profiler, &heap, &words);
        VEC_EACH (word, &words) {
            const char *slash = strrchr(*word, '/');
            add_file(versions, &versions->shared,
                     (struct used_file){.name = heap_format(&heap, "%s of the plugin %s", slash ? slash + 1 : *word,
                                                            (*profiler)->name),
                                        .path = checker_find(&config->checker, *word),
                                        .is_instrument = true});
        }
    }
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
                        "cannot be told",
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

struct error *versions_open(struct experiment *experiment, bool allows_changes)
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
    add_shared_files(versions);
    if (heap_failed(heap))
        return error_no_memory();
    if (!schedule->done_count || schedule->done_count == schedule->runs.count)
        return NULL;
    struct error *err = load(versions);
    err = err ? err : compare_all(versions, SHARED, &versions->shared);
    VEC_EACH (arm, &schedule->arms) {
        struct used_files files = err || !arm->done_count ? (struct used_files){0} : files_of(versions, arm->subject);
        err = err ? err : compare_all(versions, arm->subject->name, &files);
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
    return (size_t)(trial->arm->subject - trial->experiment->config.subjects.items);
}

void versions_before_setup(struct trial *trial)
{
    struct versions *versions = trial->experiment->versions;
    versions->subjects[subject_index(trial)].files = files_of(versions, trial->arm->subject);
}

struct error *versions_after_setup(struct trial *trial)
{
    struct versions *versions = trial->experiment->versions;
    const struct subject *subject = trial->arm->subject;
    struct used_files *files = &versions->subjects[subject_index(trial)].files, before = *files;
    struct error *err = NULL;
    *files = files_of(versions, subject);
    VEC_EACH (file, files) {
        bool is_touched = true;
        VEC_EACH (old, &before)
            is_touched &= strcmp(old->name, file->name) != 0 || file_digest_is_touched(&old->seen, &file->seen);
        if (is_touched) {
            record_role(versions, file->name, file->is_setups ? ROLE_OUTPUT : ROLE_BUILT);
            json_object_set_new(versions->builders, file->name, json_integer((json_int_t)subject_index(trial)));
        }
        if (!err && trial->arm->done_count)
            err = compare(versions, subject->name, file->name, file->seen.text, true);
    }
    return err ? err : save(versions);
}

static bool words_equal(const char *const *a, const char *const *b)
{
    for (; a && b && *a && *b && strcmp(*a, *b) == 0; a++)
        b++;
    return a && b ? !*a && !*b : a == b;
}

// The file is not what the subject's earlier runs used.
static struct error *explain_change(struct trial *trial, const struct used_file *file, bool is_just_resumed)
{
    struct versions *versions = trial->experiment->versions;
    const struct subject *subject = trial->arm->subject, *subjects = trial->experiment->config.subjects.items;
    const json_t *index = json_object_get(versions->builders, file->name);
    const struct subject *builder = index ? &subjects[json_integer_value(index)] : subject;
    bool is_builders = false; // it is as that subject's `setup` left it
    VEC_EACH (built, &versions->subjects[builder - subjects].files)
        is_builders |= builder != subject && strcmp(built->name, file->name) == 0 &&
                       strcmp(built->seen.text, file->seen.text) == 0;
    if (!is_builders) // a file of data may be one that only some runs write
        return report_change(versions, file->name,
                             is_just_resumed || name_is_of_code(file->path) || access(file->path, X_OK) == 0);
    if (versions->allows_changes ||
        (words_equal(builder->setup, subject->setup) && words_equal(builder->environment, subject->environment)))
        return NULL;
    return error_new("the setup of '%s' has replaced %s, which this subject uses too. Give each subject a file of its "
                     "own, or begin again with the order 'sequential'",
                     builder->name, file->name);
}

struct error *versions_after_run(struct trial *trial)
{
    struct versions *versions = trial->experiment->versions;
    const char *subject = trial->arm->subject->name;
    struct subject_files *used = &versions->subjects[subject_index(trial)];
    bool is_first = !used->has_run;
    if (is_first && trial->experiment->config.type != TYPE_LOCAL)
        used->files = files_of(versions, trial->arm->subject);
    used->has_run = true;
    VEC_EACH (file, &used->files) {
        if (has_role(versions, file->name, ROLE_OUTPUT))
            continue;
        struct file_digest before = file->seen;
        file->seen = file_digest_of(&versions->digests, file->path);
        bool is_new = is_first && (!trial->arm->done_count || !recorded_digest(versions, subject, file->name));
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
