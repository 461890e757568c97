// Clones, commits and pushes with git, and starts again if someone else pushed first.
#include "output/site/repository.h"

#include "base/child.h"
#include "base/machine.h"
#include "base/outfile.h"
#include "pipeline/redact/redactor.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_ATTEMPTS = 20 };

// ---- Files

static struct error *check_path(struct heap *heap, const char *copy, const char *path)
{
    struct buffer walked = {.heap = heap};
    buffer_add_text(&walked, copy);
    for (struct bytes rest = bytes_of(path), part; bytes_split(&rest, '/', &part);) {
        struct stat status;
        buffer_format(&walked, "/%.*s", BYTES_ARG(part));
        if (!part.size || bytes_is(part, ".") || bytes_is(part, "..") || bytes_is_caseless(part, ".git"))
            return error_new("'%s' cannot be a path in a repository", path);
        if (lstat(buffer_text(&walked), &status) == 0 && S_ISLNK(status.st_mode))
            return error_new("the repository has a symbolic link where %s should be", path);
    }
    return heap_failed(heap) ? error_no_memory() : NULL;
}

struct error *repository_write(struct working_copy *copy, const char *path, struct bytes content)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    const char *file = heap_format(&heap, "%s/%s", copy->folder, path), *slash = strrchr(file, '/');
    const char *folder = slash ? heap_text(&heap, bytes_between(file, slash)) : "";
    struct error *err = check_path(&heap, copy->folder, path);
    vec_push(copy->heap, &copy->written, heap_text(copy->heap, bytes_of(path)));
    interrupt_hold(); // or this could make the clone's folder again
    err = err ? err : outfile_make_folders(folder);
    interrupt_release();
    return err ? err : outfile_write(file, content);
}

struct error *repository_read(struct heap *heap, struct working_copy *copy, const char *path, struct bytes *content)
{
    *content = (struct bytes){0};
    const char *file = heap_format(heap, "%s/%s", copy->folder, path);
    struct error *err = check_path(heap, copy->folder, path);
    int fd = err ? -1 : open(file, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return err || errno == ENOENT ? err : error_system(errno, "%s", path);
    struct buffer text = {.heap = heap};
    ssize_t size = 0;
    while (vec_reserve(heap, &text, 64 * KIB) && (size = read(fd, text.items + text.count, 64 * KIB)) > 0)
        text.count += (size_t)size;
    err = size < 0 ? error_system(errno, "%s", path) : heap_failed(heap) ? error_no_memory() : NULL;
    close(fd);
    *content = buffer_bytes(&text);
    return err;
}

struct error *repository_has(struct working_copy *copy, const char *folder, const char *pattern, bool *found)
{
    DIR *directory = opendir(heap_format(copy->heap, "%s/%s", copy->folder, folder));
    *found = false;
    if (!directory)
        return errno == ENOENT ? NULL : error_system(errno, "cannot look into %s in the repository", folder);
    for (const struct dirent *entry; !*found && (entry = readdir(directory));)
        *found = fnmatch(pattern, entry->d_name, FNM_CASEFOLD) == 0;
    closedir(directory);
    return NULL;
}

// ---- Git

struct push_attempt {
    struct heap heap;
    const struct repository_change *change;
    struct working_copy copy;
    struct temporary clone;
    struct child_result result; // of the latest command
};

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static bool is_attended(void)
{
    const char *ci = getenv("CI");
    return !(ci && *ci) && (isatty(STDIN_FILENO) || isatty(STDOUT_FILENO) || isatty(STDERR_FILENO));
}

// Git and ssh ask for a password on the process's terminal even if nobody is there, and then wait for ever.
static bool must_leave_terminal(void)
{
    int terminal = is_attended() ? -1 : open("/dev/tty", O_RDONLY | O_CLOEXEC);
    return terminal >= 0 && close(terminal) == 0;
}

// An error only if git could not be run.
static struct error *try_git(struct push_attempt *attempt, const char *folder, const char *const *words)
{
    // Set inside a hook, these would point the commands at the user's own repository.
    static const char *const environment[] = {"GIT_DIR",
                                              "GIT_WORK_TREE",
                                              "GIT_INDEX_FILE",
                                              "GIT_OBJECT_DIRECTORY",
                                              "GIT_COMMON_DIR",
                                              "GIT_QUARANTINE_PATH",
                                              "GIT_ALTERNATE_OBJECT_DIRECTORIES",
                                              NULL};
    VEC(const char *) argv = {0};
    vec_push(&attempt->heap, &argv, "git");
    do
        vec_push(&attempt->heap, &argv, *words);
    while (*words++);
    if (heap_failed(&attempt->heap))
        return error_no_memory();
    interrupt_hold(); // so that nothing is started after a signal
    interrupt_release();
    attempt->result = (struct child_result){.output.heap = &attempt->heap, .errors.heap = &attempt->heap};
    return child_run((struct child_plan){argv.items, environment, folder, .own_session = must_leave_terminal()},
                     BYTES(""), 0, &attempt->result);
}

// Git hides the credentials of an address in only some of its messages. A token may stand where the user's name does,
// and a password that was not escaped may hold anything, so all goes up to the line's last @.
static void add_without_credentials(struct buffer *said, struct bytes line)
{
    const char *scheme_end = bytes_find(line, "://"), *end = line.data + line.size, *host = end;
    while (scheme_end && host > scheme_end && host[-1] != '@')
        host--;
    if (scheme_end && host > scheme_end)
        buffer_format(said, "\n  %.*s://" REDACTED_SECRET "@%.*s", BYTES_ARG(bytes_between(line.data, scheme_end)),
                      BYTES_ARG(bytes_between(host, end)));
    else
        buffer_format(said, "\n  %.*s", BYTES_ARG(line));
}

static struct error *git_failed(struct push_attempt *attempt, const char *verb)
{
    struct buffer said = {.heap = &attempt->heap};
    struct bytes errors = buffer_bytes(&attempt->result.errors);
    for (struct bytes rest = errors, line; bytes_split(&rest, '\n', &line);)
        if ((line = bytes_trim(line)).size)
            add_without_credentials(&said, line);
    bool would_ask = bytes_find(errors, "could not read Username") || bytes_find(errors, "could not read Password") ||
                     bytes_find(errors, "Permission denied (") || bytes_find(errors, "Host key verification failed");
    if (would_ask && !is_attended())
        buffer_add_text(&said, "\n  Without a terminal, git cannot ask. Give it a credential helper, or an SSH key "
                               "and a known host.");
    return error_new("git %s failed:%s", verb, buffer_text(&said));
}

static struct error *git(struct push_attempt *attempt, const char *folder, const char *const *words)
{
    struct error *err = try_git(attempt, folder, words);
    return err || !attempt->result.status ? err : git_failed(attempt, words[0]);
}

static const char *first_word(struct push_attempt *attempt)
{
    struct bytes output = bytes_of(buffer_text(&attempt->result.output));
    return heap_text(&attempt->heap, (struct bytes){output.data, strcspn(output.data, "\t\n")});
}

// The commit that the branch has at the far end; empty if it has none.
static struct error *remote_tip(struct push_attempt *attempt, const char *ref, const char **commit)
{
    struct error *err = git(attempt, attempt->copy.folder, WORDS("ls-remote", "origin", ref));
    *commit = first_word(attempt);
    return err;
}

// Leaves the copy on the branch, which is `*ref`, and at its tip, which is `*base`.
static struct error *check_out(struct push_attempt *attempt, const char **ref, const char **base)
{
    const struct repository_change *change = attempt->change;
    const char *copy = attempt->copy.folder;
    struct error *err =
        git(attempt, NULL,
            WORDS("clone", "--quiet", "--depth=1", "--no-checkout", "--origin=origin", "--", change->address, copy));
    if (!err && change->branch) {
        *ref = heap_format(&attempt->heap, "refs/heads/%s", change->branch);
        if (!(err = try_git(attempt, copy, WORDS("check-ref-format", *ref))) && attempt->result.status)
            err = error_usage("'%s' cannot be the name of a branch", change->branch);
    } else if (!err && !(err = git(attempt, copy, WORDS("symbolic-ref", "HEAD")))) {
        *ref = first_word(attempt);
    }
    err = err ? err : git(attempt, copy, WORDS("symbolic-ref", "HEAD", *ref));
    // Each connection may ask for a password, so the branch that came with the clone is not fetched again.
    err = err ? err : try_git(attempt, copy, WORDS("rev-parse", "--quiet", "--verify", *ref));
    if (!err && *(*base = first_word(attempt)))
        return git(attempt, copy, WORDS("reset", "--quiet", "--hard"));
    err = err ? err : remote_tip(attempt, *ref, base);
    if (err || !**base)
        return err;
    err = git(attempt, copy, WORDS("fetch", "--quiet", "--depth=1", "origin", *ref));
    return err ? err : git(attempt, copy, WORDS("reset", "--quiet", "--hard", "FETCH_HEAD"));
}

static struct error *commit(struct push_attempt *attempt, bool *changed)
{
    const char *copy = attempt->copy.folder, *message = attempt->change->message;
    struct error *err = NULL;
    // Git would convert the line ends of any other file that it is asked to add.
    VEC_EACH (path, &attempt->copy.written)
        err = err ? err : git(attempt, copy, WORDS("update-index", "--add", "--", *path));
    err = err ? err : git(attempt, copy, WORDS("diff", "--cached", "--name-only"));
    if (err || !(*changed = attempt->result.output.count))
        return err;
    // Batch jobs often run where git has not been told who the user is.
    err = try_git(attempt, copy, WORDS("var", "GIT_AUTHOR_IDENT"));
    err = err || attempt->result.status ? err : try_git(attempt, copy, WORDS("var", "GIT_COMMITTER_IDENT"));
    if (!err && attempt->result.status) {
        err = git(attempt, copy, WORDS("config", "user.name", "tracelode"));
        err = err ? err : git(attempt, copy, WORDS("config", "user.email", "tracelode@localhost"));
    }
    return err ? err : git(attempt, copy, WORDS("commit", "--quiet", "--message", message));
}

static void set_farewell(struct push_attempt *attempt, const char *farewell)
{
    interrupt_hold();
    attempt->clone.farewell = farewell;
    interrupt_release();
}

static struct error *push_once(struct push_attempt *attempt, bool *lost_race)
{
    const char *ref = "", *base = "", *tip = "";
    bool changed = false;
    struct error *err = check_out(attempt, &ref, &base);
    err = err ? err : attempt->change->apply(attempt->change->context, &attempt->copy);
    err = err ? err : commit(attempt, &changed);
    if (err || !changed)
        return err;
    set_farewell(attempt, "interrupted while pushing; a server that had already received the commit may keep it");
    if (!(err = git(attempt, attempt->copy.folder,
                    WORDS("push", "--quiet", "origin", heap_format(&attempt->heap, "HEAD:%s", ref))))) {
        if (!*base && attempt->change->made_branch && bytes_starts(bytes_of(ref), "refs/heads/"))
            buffer_add_text(attempt->change->made_branch, ref + strlen("refs/heads/"));
        return NULL;
    }
    // The other push may still hold the branch's lock, and not have moved it yet. Git has no exit status for that, and
    // says so only in what the server prints.
    bool was_locked = bytes_find(buffer_bytes(&attempt->result.errors), "cannot lock ref");
    struct error *unknown = remote_tip(attempt, ref, &tip);
    *lost_race = !unknown && (was_locked || strcmp(tip, base) != 0);
    error_destroy(unknown);
    return err;
}

static struct error *make_folder(struct push_attempt *attempt)
{
    const char *temporary = getenv("TMPDIR");
    char *folder =
        (char *)heap_format(&attempt->heap, "%s/tracelode-XXXXXX", temporary && *temporary == '/' ? temporary : "/tmp");
    if (heap_failed(&attempt->heap))
        return error_no_memory();
    interrupt_hold();
    struct error *err = mkdtemp(folder) ? NULL : error_system(errno, "cannot make a temporary folder");
    attempt->copy = (struct working_copy){&attempt->heap, folder};
    attempt->clone = (struct temporary){folder, true, "interrupted; nothing was pushed"};
    if (!err)
        interrupt_watch(&attempt->clone);
    interrupt_release();
    return err;
}

struct error *repository_push(const struct repository_change *change)
{
    for (int number = 1;; number++) {
        struct push_attempt attempt = {.change = change};
        bool lost_race = false;
        struct error *err = make_folder(&attempt);
        if (!err) {
            err = push_once(&attempt, &lost_race);
            interrupt_hold();
            remove_tree(attempt.clone.path);
            interrupt_forget(&attempt.clone);
            interrupt_release();
        }
        heap_deinit(&attempt.heap);
        if (!lost_race || number == MOST_ATTEMPTS)
            return err;
        error_destroy(err);
        // A random backoff, so that those who collided do not collide again.
        usleep((useconds_t)(machine_now_ns() % (40000L * number)));
    }
}
