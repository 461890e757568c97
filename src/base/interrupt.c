// A handler can do little, so it only wakes a thread, which cleans up and raises the signal again.
#include "base/interrupt.h"

#include "base/machine.h"
#include "base/text.h"
#include "base/vec.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { PAUSE_US = 10000, PAUSES_BEFORE_KILL = 200, MOST_REMOVALS = 100 };

static const int fatal_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct temporary *watched;
static bool has_thread;
static sem_t wake;
static atomic_int received;

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status, (void)type, (void)position;
    remove(path);
    return 0;
}

void remove_tree(const char *path) { nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS); }

// ---- Child processes

// They share our process group, so that they can ask for a password on the terminal. Only /proc tells which are ours.
struct pids {
    pid_t *items;
    size_t count, capacity;
};

// 0 if it has ended.
static pid_t parent_of(pid_t pid)
{
    char text[512];
    snprintf(text, sizeof text, "/proc/%ld/stat", (long)pid);
    FILE *file = fopen(text, "re");
    const char *name_end = file && fgets(text, sizeof text, file) ? strrchr(text, ')') : NULL;
    if (file)
        fclose(file);
    return name_end && strlen(name_end) > 4 && name_end[2] != 'Z' ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

static bool pids_have(const struct pids *pids, pid_t pid)
{
    VEC_EACH (each, pids)
        if (*each == pid)
            return true;
    return false;
}

// Stops and adds the children of ours and of those in the list. Returns whether it found any.
static bool freeze_children(struct heap *heap, struct pids *pids)
{
    size_t known = pids->count;
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        int64_t pid;
        if (!text_to_integer(bytes_of(entry->d_name), &pid) || pids_have(pids, (pid_t)pid))
            continue;
        pid_t parent = parent_of((pid_t)pid);
        if ((parent == getpid() || pids_have(pids, parent)) && vec_push(heap, pids, (pid_t)pid))
            kill((pid_t)pid, SIGSTOP);
    }
    if (processes)
        closedir(processes);
    return pids->count > known;
}

// All are frozen first, so that none goes on with its work because its child has died.
static void end_descendants(void)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct pids pids = {0};
    while (freeze_children(&heap, &pids))
        continue;
    VEC_EACH (pid, &pids)
        kill(*pid, SIGTERM); // on which git removes its lock files
    VEC_EACH (pid, &pids)
        kill(*pid, SIGCONT);
    int pauses = 0;
    VEC_EACH (pid, &pids) {
        while (parent_of(*pid) && pauses++ < PAUSES_BEFORE_KILL)
            usleep(PAUSE_US);
        if (parent_of(*pid))
            kill(*pid, SIGKILL);
    }
}

// ---- The signal

static void *clean_up(void *unused)
{
    while (sem_wait(&wake) != 0)
        continue;
    pthread_mutex_lock(&lock);
    for (const struct temporary *each = watched; each; each = each->next) {
        if (each->stops_children)
            end_descendants();
        // Other threads may add to a folder until it is gone.
        for (int i = 0; i < MOST_REMOVALS && access(each->path, F_OK) == 0; i++)
            remove_tree(each->path);
        if (each->farewell)
            dprintf(STDERR_FILENO, "tracelode: %s\n", each->farewell);
    }
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, received);
    signal(received, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    raise(received);
    _exit(128 + received); // the first process of a container does not die of its own signals
    return unused;
}

static void on_signal(int number)
{
    int code = errno, none = 0;
    if (atomic_compare_exchange_strong(&received, &none, number))
        sem_post(&wake);
    errno = code;
}

void interrupt_hold(void)
{
    pthread_mutex_lock(&lock);
    if (!received)
        return;
    pthread_mutex_unlock(&lock);
    for (;;)
        pause();
}

void interrupt_release(void) { pthread_mutex_unlock(&lock); }

void interrupt_watch(struct temporary *temporary)
{
    temporary->next = watched;
    watched = temporary;
    has_thread = has_thread || (sem_init(&wake, 0, 0) == 0 && machine_start_background_thread(clean_up));
    for (size_t i = 0; has_thread && i < COUNT_OF(fatal_signals); i++) {
        struct sigaction present;
        if (sigaction(fatal_signals[i], NULL, &present) == 0 && present.sa_handler == SIG_DFL)
            sigaction(fatal_signals[i], &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
    }
}

void interrupt_forget(struct temporary *temporary)
{
    struct temporary **link = &watched;
    while (*link && *link != temporary)
        link = &(*link)->next;
    if (*link)
        *link = temporary->next;
}
