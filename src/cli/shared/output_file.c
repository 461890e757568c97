// Tells an earlier output, which may be replaced, from a file that must not be lost, by its first bytes and by the
// words around it on the command line. Also has the privacy options.
#include "cli/shared/output_file.h"

#include "base/numbers.h"
#include "discover/identify.h"
#include "output/export/exporter.h"

#include <sys/stat.h>

// ---- What may be replaced

static bool is_same_file(const struct stat *status, const char *path)
{
    struct stat other;
    return stat(path, &other) == 0 && other.st_dev == status->st_dev && other.st_ino == status->st_ino;
}

static bool is_input(const struct stat *status, const struct discovery *inputs)
{
    VEC_EACH (found, &inputs->search.files)
        if (found->is_trace && is_same_file(status, found->file.path))
            return true;
    VEC_EACH (saved, &inputs->saved_files)
        if (is_same_file(status, saved->path))
            return true;
    return false;
}

// The last suffix of the file's name, which may be empty.
static struct bytes suffix_of(const char *path)
{
    const char *slash = strrchr(path, '/'), *dot = strrchr(slash ? slash : path, '.');
    return bytes_of(dot ? dot : "");
}

// With `-o w/*.json` the shell makes the first input the output, and the next word has the same suffix. Returns that
// word, or null.
static const char *next_match_of_glob(const struct call *call, const char *path)
{
    VEC_EACH (given, &call->given)
        if (given->value == path && given->next_operand && suffix_of(path).size &&
            bytes_equal(suffix_of(path), suffix_of(given->next_operand)))
            return given->next_operand;
    return NULL;
}

// How our files of the format start, where that sets them apart from other programs'. Null otherwise.
static const char *mark_of(const char *format)
{
    for (size_t i = 0; exporter_at(i); i++)
        if (strcmp(exporter_at(i)->name, format) == 0)
            return exporter_at(i)->mark;
    return NULL;
}

static struct error *starts_with(const char *path, const char *mark, bool *found)
{
    char head[256];
    CLEANUP(source_deinit) struct source source = {0};
    struct error *err = source_open(&source, (struct file_ref){path}, SOURCE_BINARY);
    *found = !err && bytes_starts((struct bytes){head, source_read(&source, head, sizeof head)}, mark);
    return err ? error_prefix(err, "%s", path) : NULL;
}

static bool is_regular_file(const char *path, struct stat *status)
{
    return strcmp(path, "-") != 0 && stat(path, status) == 0 && S_ISREG(status->st_mode);
}

static struct error *input_refused(const char *path)
{
    return error_new("%s is one of the inputs, so it is not replaced; name another output", path);
}

struct error *output_file_check(const struct call *call, const char *path, const char *format)
{
    struct stat status;
    if (!is_regular_file(path, &status) || !status.st_size)
        return NULL;
    for (size_t i = 0; i < call->operands.count; i++)
        if (is_same_file(&status, call->operands.items[i]))
            return input_refused(path);
    const char *mark = mark_of(format), *next = next_match_of_glob(call, path);
    bool is_ours = false, next_is_ours = false;
    struct error *err = mark ? starts_with(path, mark, &is_ours) : NULL;
    if (!err && is_ours && next && is_regular_file(next, &status))
        err = starts_with(next, mark, &next_is_ours);
    if (err || (is_ours && !next_is_ours))
        return err;
    if (next)
        return error_new("%s looks like the first of the inputs, so it is not replaced. Add the output's name after "
                         "-o; if that is its name, put -o last",
                         path);
    struct file_identity identity;
    if ((err = identify_file(path, &identity)))
        return err;
    if (identity.part_of)
        return error_new("%s is part of %s, so it is not replaced; name another output", path, identity.part_of);
    if (identity.format && (mark || !bytes_starts(bytes_of(format), identity.format)))
        return error_new("%s holds a trace (%s), so it is not replaced; name another output, or remove it first", path,
                         identity.format);
    return NULL;
}

struct error *output_file_open(struct outfile *file, const struct read_session *session, const char *path,
                               const char *format)
{
    struct stat status;
    if (is_regular_file(path, &status) && is_input(&status, &session->discovery))
        return input_refused(path);
    struct error *err = output_file_check(session->call, path, format);
    return err ? err : outfile_open(file, path);
}

// ---- Private text

const struct option keep_private_option = {
    "keep-private", 0, NULL, "Keep credentials, user names, host names and folders as the traces have them.", false};
const struct option no_args_option = {"no-args", 0, NULL, "Leave out the arguments of all events.", false};

void note_removals(struct console *console, const struct removals *removals)
{
    static const char *const nouns[REMOVAL_KINDS] = {[REMOVED_CREDENTIAL] = "credential",
                                                     [REMOVED_USER] = "user name",
                                                     [REMOVED_FOLDER] = "private folder",
                                                     [REMOVED_HOST] = "host name"};
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct buffer list = {.heap = &heap};
    size_t left = removals->hashes.count;
    for (int kind = 0; kind < REMOVAL_KINDS; kind++) {
        if (!removals->counts[kind])
            continue;
        left -= removals->counts[kind];
        buffer_add_text(&list, !list.count ? "" : left ? ", " : " and ");
        add_counted(&list, (int64_t)removals->counts[kind], nouns[kind]);
    }
    if (list.count)
        console_note(console, "removed %s; --keep-private keeps everything", buffer_text(&list));
}
