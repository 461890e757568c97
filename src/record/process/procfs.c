// Parses the files that proc(5) describes, and works out from them why the kernel refused a request.
#include "record/process/procfs.h"

#include "base/arith.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int proc_open(const char *format, ...)
{
    char path[128] = "/proc/";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path + 6, sizeof path - 6, format, arguments);
    va_end(arguments);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static bool proc_reread(int fd, char *text, size_t size)
{
    ssize_t got = fd < 0 ? -1 : pread(fd, text, size - 1, 0);
    text[got > 0 ? got : 0] = '\0';
    return got > 0;
}

bool proc_read_once(int fd, char *text, size_t size)
{
    bool has_text = proc_reread(fd, text, size);
    if (fd >= 0)
        close(fd);
    return has_text;
}

bool proc_file_read(struct proc_file *file, int pid, int tid, const char *name, char *text, size_t size)
{
    if (!file->is_open) {
        file->fd = proc_open("%d/task/%d/%s", pid, tid, name);
        file->is_open = file->fd >= 0 && file->fd < sysconf(_SC_OPEN_MAX) / 4;
    }
    return file->is_open ? proc_reread(file->fd, text, size) : proc_read_once(file->fd, text, size);
}

void proc_file_close(struct proc_file *file)
{
    if (file->is_open)
        close(file->fd);
    file->is_open = false;
}

bool proc_parse_stat(const char *text, struct proc_stat *stat)
{
    // As proc(5) numbers the fields.
    enum { STATE = 3, PARENT = 4, THREADS = 20, START = 22, MAPPED = 23, CODE = 26, STACK = 28, CPU = 39 };
    const char *open = strchr(text, '('), *at = strrchr(text, ')'); // the name may hold anything
    if (!open || !at || at < open || at[1] != ' ')
        return false;
    *stat = (struct proc_stat){.state = at[2], .cpu = -1};
    memcpy(stat->name, open + 1, min_size((size_t)(at - open - 1), sizeof stat->name - 1));
    for (int field = STATE; field <= CPU && (at = strchr(at + 1, ' ')); field++) {
        int *value = field == PARENT ? &stat->parent : field == THREADS ? &stat->thread_count : NULL;
        if (value || field == CPU)
            *(value ? value : &stat->cpu) = (int)strtol(at, NULL, 10);
        if (field == MAPPED || field == START)
            *(field == MAPPED ? &stat->mapped_bytes : &stat->start_ticks) = strtoull(at, NULL, 10);
        if (field >= CODE && field <= STACK) {
            uint64_t address = strtoull(at, NULL, 10);
            stat->program = address ? stat->program * 0x9e3779b97f4a7c15 + address : 0;
        }
    }
    return true;
}

bool proc_read_stat(int pid, int tid, struct proc_stat *stat)
{
    char text[1024];
    return proc_read_once(proc_open("%d/task/%d/stat", pid, tid), text, sizeof text) && proc_parse_stat(text, stat);
}

bool proc_is_alive(const struct proc_stat *first)
{
    return (first->state != 'Z' && first->state != 'X') || first->thread_count > 1;
}

int proc_read_whole(int fd, struct buffer *text)
{
    if (fd < 0)
        return errno;
    ssize_t got = 1;
    while (got > 0 && vec_reserve(text->heap, text, 8 * KIB))
        if ((got = read(fd, text->items + text->count, text->capacity - text->count)) > 0)
            text->count += (size_t)got;
    int code = got < 0 ? errno : got > 0 ? ENOMEM : 0;
    close(fd);
    return code;
}

int proc_status_number(int pid, int tid, const char *key)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct buffer text = {.heap = &heap};
    if (proc_read_whole(proc_open("%d/task/%d/status", pid, tid), &text))
        return 0;
    const char *at = strstr(buffer_text(&text), heap_format(&heap, "\n%s:", key));
    const char *tab = at && *at ? memrchr(at, '\t', 1 + strcspn(at + 1, "\n")) : NULL;
    return tab ? (int)strtol(tab, NULL, 10) : 0;
}

void proc_list(struct heap *heap, int pid, struct ids *ids)
{
    char path[64] = "/proc";
    if (pid)
        snprintf(path, sizeof path, "/proc/%d/task", pid);
    ids->count = 0;
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (is_digit(entry->d_name[0]))
            vec_push(heap, ids, (int)strtol(entry->d_name, NULL, 10));
    closedir(folder);
}

int proc_live_thread(int pid)
{
    struct proc_stat stat; // a thread that is ending has given up its memory before it becomes a zombie
    if (!proc_read_stat(pid, pid, &stat) || stat.mapped_bytes || stat.thread_count < 2)
        return pid;
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct ids tids = {0};
    proc_list(&heap, pid, &tids);
    VEC_EACH (tid, &tids)
        if (proc_read_stat(pid, *tid, &stat) && stat.mapped_bytes)
            return *tid;
    return pid;
}

// "start-end rwxp offset major:minor inode   path"
static bool parse_mapping(char *line, struct mapping *mapping)
{
    mapping->start = strtoull(line, &line, 16);
    if (*line != '-')
        return false;
    mapping->end = strtoull(line + 1, &line, 16);
    if (strnlen(line, 6) < 6)
        return false;
    mapping->writable = line[2] == 'w';
    mapping->executable = line[3] == 'x';
    mapping->offset = strtoull(line + 5, &line, 16);
    if (!*line || !(line = strchr(line + 1, ' ')))
        return false;
    mapping->inode = strtoull(line, &line, 10);
    mapping->path = line + strspn(line, " ");
    return true;
}

int proc_maps(struct heap *heap, int pid, struct mappings *mappings)
{
    struct buffer text = {.heap = heap};
    int code = proc_read_whole(proc_open("%d/maps", proc_live_thread(pid)), &text);
    *mappings = (struct mappings){0};
    buffer_add_char(&text, '\0');
    if (code || heap_failed(heap))
        return code ? code : ENOMEM;
    for (char *line = text.items, *end; (end = strchr(line, '\n')); line = end + 1) {
        struct mapping mapping;
        *end = '\0';
        if (parse_mapping(line, &mapping))
            vec_push(heap, mappings, mapping);
    }
    return 0;
}

const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address)
{
    size_t low = 0, high = mappings->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (address < mappings->items[middle].start)
            high = middle;
        else if (address >= mappings->items[middle].end)
            low = middle + 1;
        else
            return &mappings->items[middle];
    }
    return NULL;
}

struct bytes mapping_file_name(const struct mapping *mapping)
{
    const char *slash = strrchr(mapping->path, '/');
    struct bytes name = bytes_of(slash ? slash + 1 : mapping->path);
    bytes_drop_suffix(&name, " (deleted)");
    return name;
}

// The process chooses the path, so it may name a device or a pipe, which opening alone could affect.
static int open_regular(const char *path, uint64_t inode)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || (inode && status.st_ino != inode))
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static int open_inside(int pid, const char *path, uint64_t inode)
{
    char inside[PATH_MAX + 32];
    snprintf(inside, sizeof inside, "/proc/%d/root%s", pid, path);
    int fd = open_regular(inside, inode);
    return fd >= 0 ? fd : open_regular(path, inode); // the process may have ended
}

int proc_open_file(int pid, const char *path) { return open_inside(proc_live_thread(pid), path, 0); }

int proc_open_mapped(int pid, const struct mapping *mapping)
{
    pid = proc_live_thread(pid);
    int fd = open_inside(pid, mapping->path, mapping->inode);
    char link[96];
    if (fd < 0) {
        snprintf(link, sizeof link, "/proc/%d/exe", pid);
        fd = open_regular(link, mapping->inode);
    }
    if (fd < 0) { // this needs privileges, but finds a library that was deleted
        snprintf(link, sizeof link, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start, mapping->end);
        fd = open_regular(link, 0);
    }
    return fd;
}

static int setting(const char *name)
{
    char text[32];
    return proc_read_once(proc_open("sys/kernel/%s", name), text, sizeof text) ? (int)strtol(text, NULL, 10) : 0;
}

struct error *proc_refusal(int pid, int code)
{
    if (code == ESRCH || code == ENOENT)
        return error_new("there is no process %d", pid);
    if (code != EPERM && code != EACCES)
        return error_system(code, "cannot read process %d", pid);
    int scope = setting("yama/ptrace_scope"), owner = proc_status_number(pid, pid, "Uid");
    if (owner != (int)geteuid())
        return error_new("not allowed to read process %d, which belongs to user %d. Run as that user, or with "
                         "CAP_SYS_PTRACE (sudo; in Docker, --cap-add SYS_PTRACE)",
                         pid, owner);
    if (scope > 0)
        return error_new("not allowed to read process %d, as kernel.yama.ptrace_scope is %d. Set it to 0 with sysctl, "
                         "or run with CAP_SYS_PTRACE%s",
                         pid, scope, scope == 1 ? ", or let `tracelode record -- COMMAND` start the process" : "");
    return error_new("not allowed to read process %d: it changed its user or made itself undumpable, or a security "
                     "policy forbids ptrace. Run with CAP_SYS_PTRACE (sudo; in Docker, --cap-add SYS_PTRACE)",
                     pid);
}

struct error *proc_perf_refusal(int pid, int code)
{
    int level = setting("perf_event_paranoid");
    if (code == EMFILE)
        return error_new("process %d has too many threads for the limit on open files; raise `ulimit -Hn`", pid);
    if (code != EPERM && code != EACCES)
        return error_system(code, "the kernel gives no perf event for process %d", pid);
    return error_new("not allowed to open a perf event on process %d, with kernel.perf_event_paranoid at %d. Set it to "
                     "%d with sysctl, or run with CAP_PERFMON (sudo; in Docker, --cap-add PERFMON)",
                     pid, level, level > 2 ? 2 : 1);
}

struct error *proc_trace_refusal(int pid, int tid, int code)
{
    int tracer = proc_status_number(pid, tid, "TracerPid");
    return tracer ? error_new("process %d is already traced by %d, such as a debugger", pid, tracer)
                  : proc_refusal(pid, code);
}
