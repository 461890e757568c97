// Each command leads a process group, which a guard process kills if we are killed. Processes that leave the group are
// found by becoming their subreaper (PR_SET_CHILD_SUBREAPER).
#include "experiment/local/command.h"

#include "base/arith.h"
#include "base/machine.h"
#include "base/text.h"
#include "experiment/local/kernel_files.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#ifdef __linux__
#include <sys/prctl.h>
#endif

static void wait_for(pid_t pid)
{
    while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
        continue;
}

// ---- Groups

// The guard process. It holds none of our files open, so nobody waits for it: not for a lock, nor for the end of our
// output.
static void guard_groups(const struct background *background, int fd, long descriptor_count)
{
    setsid();
    for (int other = 0; other < descriptor_count; other++)
        if (other != fd)
            close(other);
    for (char byte; read(fd, &byte, 1) < 0 && errno == EINTR;)
        continue;
    for (size_t i = 0; i < background->group_count; i++)
        if (background->groups[i])
            kill(-background->groups[i], SIGKILL);
    _exit(0);
}

struct error *background_open(struct background *background, struct heap *heap, size_t subject_count)
{
    size_t count = GROUPS_OF_SETUP + subject_count;
    background->heap = heap;
    if (!vec_extend(heap, &background->holders, count))
        return error_no_memory();
    void *groups = mmap(NULL, count * sizeof(pid_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (groups == MAP_FAILED)
        return error_no_memory();
    background->groups = groups;
    background->group_count = count;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_system(errno, "cannot make a pipe");
    pid_t guard = fork();
    if (guard == 0) // descriptors are given out from the lowest, so ours are below or near the newest
        guard_groups(background, ends[0], ends[1] + 1024);
    int code = errno;
    close(ends[0]);
    if (guard < 0) {
        close(ends[1]);
        return error_system(code, "cannot start a process");
    }
    background->guard = guard;
    background->guard_fd = ends[1];
    return NULL;
}

void background_close(struct background *background)
{
    for (size_t i = 0; i < background->group_count; i++)
        background_kill(background, i);
    if (background->guard) {
        close(background->guard_fd);
        wait_for(background->guard);
    }
    if (background->groups)
        munmap((void *)background->groups, background->group_count * sizeof(pid_t));
    *background = (struct background){0};
}

// The command that led `group` has been waited for. What it left running stays until background_kill.
//
// A group's id is given out again once the group is empty, and the group that we kill later would be a stranger's. So
// a child of ours joins it and ends at once: until we wait for that child, it holds the id.
static void background_keep(struct background *background, size_t slot, pid_t group)
{
    pid_t holder = kill(-group, 0) == 0 ? fork() : -1;
    if (holder == 0)
        _exit(setpgid(0, group) != 0);
    siginfo_t ended = {0};
    while (holder > 0 && waitid(P_PID, (id_t)holder, &ended, WEXITED | WNOWAIT) != 0 && errno == EINTR)
        continue;
    background->holders.items[slot] = holder > 0 ? holder : 0;
    background->groups[slot] = holder > 0 && ended.si_status == 0 ? group : 0;
}

void background_kill(struct background *background, size_t slot)
{
    if (background->groups[slot])
        kill(-background->groups[slot], SIGKILL);
    background->groups[slot] = 0;
    if (background->holders.items[slot])
        wait_for(background->holders.items[slot]);
    background->holders.items[slot] = 0;
}

// ---- Orphans

static bool has_id(const struct process_ids *ids, pid_t pid)
{
    VEC_EACH (id, ids)
        if (*id == pid)
            return true;
    return false;
}

// Lists the children of the main thread, to which the kernel gives orphans. False if this machine does not list them.
static bool list_children(struct heap *heap, struct process_ids *children)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/children", (int)getpid());
    FILE *list = fopen(path, "re");
    children->count = 0;
    if (!list)
        return false;
    int64_t pid;
    for (char word[24]; fscanf(list, "%23s", word) == 1 && text_to_integer(bytes_of(word), &pid);)
        vec_push(heap, children, (pid_t)pid);
    return fclose(list) == 0 && !heap_failed(heap);
}

static void set_adopting(struct background *background, bool is_adopting)
{
#ifdef __linux__
    background->is_adopting = prctl(PR_SET_CHILD_SUBREAPER, (unsigned long)is_adopting) == 0 && is_adopting;
#else
    (void)background;
    (void)is_adopting;
#endif
}

// On Linux, processes that lose their parent from now on become our children, also those that left their group.
static void background_adopt(struct background *background)
{
    size_t count = 0;
    VEC_EACH (pid, &background->spared)
        if (waitpid(*pid, NULL, WNOHANG) == 0)
            background->spared.items[count++] = *pid;
    background->spared.count = count;
    if (list_children(background->heap, &background->earlier))
        set_adopting(background, true);
}

static bool has_ended(pid_t pid)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid &&
           (info.si_code == CLD_EXITED || info.si_code == CLD_KILLED || info.si_code == CLD_DUMPED);
}

// The profiler `stacks` must see the end of a process that it traces, and waits for it itself.
static bool is_traced(pid_t pid)
{
    char path[64], room[1024];
    snprintf(path, sizeof path, "/proc/%d/status", (int)pid);
    return !bytes_find(kernel_file_read(path, room, sizeof room), "\nTracerPid:\t0\n");
}

bool background_reap(struct background *background, pid_t command)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct process_ids children = {0};
    bool is_running = false;
    if (background->is_adopting)
        list_children(&heap, &children);
    VEC_EACH (pid, &children) {
        if (*pid == command || has_id(&background->earlier, *pid))
            continue;
        if (!has_ended(*pid))
            is_running |= getpgid(*pid) == command;
        else if (!is_traced(*pid))
            wait_for(*pid);
    }
    return is_running;
}

// Kills the present orphans, whose children are then the next. Returns whether it killed any.
static bool kill_generation(struct background *background, bool *had_orphans)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct process_ids children = {0}, killed = {0};
    list_children(&heap, &children);
    VEC_EACH (pid, &children) {
        if (has_id(&background->earlier, *pid) || has_id(&background->spared, *pid))
            continue;
        // One in the group of an earlier child is a plugin's. One that we may not signal runs as another user.
        bool is_plugins = has_id(&background->earlier, getpgid(*pid));
        *had_orphans |= !is_plugins && !has_ended(*pid);
        if (is_plugins || kill(*pid, SIGKILL) != 0)
            vec_push(background->heap, &background->spared, *pid);
        else
            vec_push(&heap, &killed, *pid);
    }
    VEC_EACH (pid, &killed)
        wait_for(*pid);
    return killed.count;
}

// Kills the orphans and their descendants, waits until they are gone, and stops adopting.
static void background_kill_orphans(struct background *background, bool *had_orphans)
{
    while (background->is_adopting && kill_generation(background, had_orphans))
        continue;
    set_adopting(background, false);
}

// ---- Commands

#define REAPING_DELAY_NS 50000000

struct error *command_start(struct command_run *run, const struct child_plan *plan, struct command_options options)
{
    struct launcher *launcher = options.launcher;
    if (options.group == GROUP_OF_COMMAND)
        background_adopt(options.background);
    *run = (struct command_run){.options = options, .start_ns = machine_now_ns()};
    struct error *err =
        launcher ? launcher->start(launcher, plan, &run->child, &run->start_ns) : child_start(&run->child, plan);
    run->deadline_ns = options.timeout_ns ? run->start_ns + options.timeout_ns : INT64_MAX;
    options.background->groups[GROUP_OF_COMMAND] = err ? 0 : run->child.pid;
    if (err)
        background_kill_orphans(options.background, &run->left_processes);
    return err;
}

void command_watch(struct command_run *run, int64_t *next_ns)
{
    if (run->has_ended)
        return;
    // It stays a zombie for now, so that its id is not given to another process while profilers still use it. A
    // profiler that traces it makes its stops visible here too.
    siginfo_t info = {0};
    bool is_lost = waitid(P_PID, (id_t)run->child.pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0;
    run->end_ns = machine_now_ns();
    run->has_ended =
        is_lost ||
        (info.si_pid && (info.si_code == CLD_EXITED || info.si_code == CLD_KILLED || info.si_code == CLD_DUMPED));
    if (!run->has_ended && run->end_ns >= run->deadline_ns) {
        child_signal(&run->child, SIGKILL);
        run->timed_out = true;
        run->deadline_ns = INT64_MAX;
    }
    // A command may wait for a daemon of its own to be gone. Short runs are spared the cost of looking.
    if (!run->has_ended && run->end_ns - run->start_ns >= REAPING_DELAY_NS)
        background_reap(run->options.background, run->child.pid);
    else if (!run->has_ended)
        *next_ns = min_i64(*next_ns, run->start_ns + REAPING_DELAY_NS);
    *next_ns = min_i64(*next_ns, run->deadline_ns);
}

void command_finish(struct command_run *run)
{
    if (!run->child.pid)
        return;
    if (!run->has_ended)
        child_signal(&run->child, SIGKILL);
    if (run->options.launcher)
        run->options.launcher->finish(run->options.launcher);
    struct background *background = run->options.background;
    bool keeps_group = run->options.group != GROUP_OF_COMMAND;
    run->left_processes = background_reap(background, run->child.pid);
    if (!keeps_group) // while the command is not yet waited for, so that the group's id is still its own
        child_signal(&run->child, SIGKILL);
    background->groups[GROUP_OF_COMMAND] = 0;
    int status = 0;
    while (wait4(run->child.pid, &status, 0, &run->usage) < 0 && errno == EINTR)
        continue;
    run->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    if (keeps_group)
        background_keep(background, run->options.group, run->child.pid);
    else
        background_kill_orphans(background, &run->left_processes);
    run->child.pid = 0;
    run->has_ended = true;
}
