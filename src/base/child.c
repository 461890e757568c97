// Starts programs with vfork and execvpe, and exchanges data with them through pipes and poll.
#include "base/child.h"

#include "base/arith.h"
#include "base/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static void close_end(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

const char *const *child_environment(struct heap *heap, const char *const *changes)
{
    VEC(char *) entries = {0};
    for (char **entry = environ; *entry; entry++) {
        size_t size = strcspn(*entry, "=");
        const char *const *change = changes;
        while (*change && (strcspn(*change, "=") != size || memcmp(*change, *entry, size) != 0))
            change++;
        if (!*change)
            vec_push(heap, &entries, *entry);
    }
    for (; *changes; changes++)
        if (strchr(*changes, '='))
            vec_push(heap, &entries, (char *)*changes);
    vec_push(heap, &entries, NULL);
    return (const char *const *)entries.items;
}

// In the child, which shares our memory until it executes. Returns only on failure.
static void execute(const struct child_plan *plan, const int *streams, char **environment)
{
    // Our handlers must not run here, and the signals that we ignore for our own writes are not the child's to ignore.
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL &&
            (action.sa_handler != SIG_IGN || number == SIGPIPE || number == SIGXFSZ))
            sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    }
    if ((plan->own_group && setpgid(0, 0) != 0) || (plan->own_session && setsid() < 0) ||
        (plan->folder && chdir(plan->folder) != 0))
        return;
    for (int i = 0; i < 3; i++)
        if (streams[i] != CHILD_INHERIT && dup2(streams[i], i) < 0)
            return;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvpe(plan->program ? plan->program : plan->argv[0], (char *const *)plan->argv, environment);
}

// Not posix_spawn: before glibc 2.29 it can neither change folder nor report that the program is missing. Not fork: it
// copies page tables, which a benchmark would count.
// NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
static NEVER_INLINE int spawn(struct child *child, const struct child_plan *plan, const int *streams,
                              char **environment)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    volatile int code = 0;
    pid_t pid = vfork();
    if (pid == 0) {
        execute(plan, streams, environment);
        code = errno;
        _exit(127);
    }
    if (pid < 0)
        code = errno;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    child->pid = pid > 0 ? pid : 0;
    return code;
}
// NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)

struct error *child_start(struct child *child, const struct child_plan *plan)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    *child = (struct child){.pipes = {-1, -1, -1}, .own_group = plan->own_group};
    char **environment = plan->environment ? (char **)child_environment(&heap, plan->environment) : environ;
    int streams[3], code = heap_failed(&heap) ? ENOMEM : 0;
    for (int i = 0; i < 3; i++) {
        int ends[2];
        streams[i] = plan->streams[i];
        if (streams[i] == CHILD_NULL) {
            streams[i] = open("/dev/null", O_RDWR | O_CLOEXEC);
        } else if (streams[i] == CHILD_PIPE && pipe2(ends, O_CLOEXEC) == 0) {
            streams[i] = ends[i != 0];
            child->pipes[i] = ends[i == 0];
        }
        code = streams[i] < 0 && !code ? errno : code;
    }
    code = code ? code : spawn(child, plan, streams, environment);
    for (int i = 0; i < 3; i++)
        if (plan->streams[i] < 0)
            close_end(&streams[i]);
    if (!code)
        return NULL;
    child_wait(child);
    if (plan->folder && access(plan->folder, X_OK) != 0)
        return error_system(errno, "cannot run %s in %s", plan->argv[0], plan->folder);
    return error_system(code, "cannot run %s", plan->argv[0]);
}

void child_signal(const struct child *child, int signal_number)
{
    if (child->pid)
        kill(child->own_group ? -child->pid : child->pid, signal_number);
}

int child_wait(struct child *child)
{
    for (int i = 0; i < 3; i++)
        close_end(&child->pipes[i]);
    int status = 0;
    while (child->pid && waitpid(child->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    child->pid = 0;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void child_deinit(struct child *child)
{
    if (child->pid) {
        child_signal(child, SIGKILL);
        child_wait(child);
    }
}

static void feed(int *fd, struct bytes *input)
{
    ssize_t written = write(*fd, input->data, input->size);
    if (written > 0)
        *input = bytes_after(*input, (size_t)written);
    if (!input->size || (written < 0 && errno != EINTR && errno != EAGAIN))
        close_end(fd);
}

static void gather(int *fd, struct buffer *text)
{
    char piece[16 * KIB];
    ssize_t size = read(*fd, piece, sizeof piece);
    if (size > 0)
        buffer_add(text, (struct bytes){piece, (size_t)size});
    else if (size == 0 || errno != EINTR)
        close_end(fd);
}

struct error *child_run(struct child_plan plan, struct bytes input, int64_t timeout_ns, struct child_result *result)
{
    CLEANUP(child_deinit) struct child child = {0};
    plan.streams[0] = input.size ? CHILD_PIPE : CHILD_NULL;
    plan.streams[1] = plan.streams[2] = CHILD_PIPE;
    struct error *err = child_start(&child, &plan);
    if (err)
        return err;
    if (input.size)
        fcntl(child.pipes[0], F_SETFL, O_NONBLOCK);
    for (int64_t start_ns = machine_now_ns(); child.pipes[1] >= 0 || child.pipes[2] >= 0;) {
        int64_t left_ns = timeout_ns - (machine_now_ns() - start_ns);
        if (timeout_ns && left_ns <= 0)
            return error_new("%s did not end within %g s", plan.argv[0], (double)timeout_ns / 1e9);
        struct pollfd ends[] = {{child.pipes[0], POLLOUT}, {child.pipes[1], POLLIN}, {child.pipes[2], POLLIN}};
        if (poll(ends, COUNT_OF(ends), timeout_ns ? (int)min_i64(left_ns / 1000000 + 1, 1000) : -1) <= 0)
            continue;
        if (ends[0].revents)
            feed(&child.pipes[0], &input);
        for (int i = 1; i < 3; i++)
            if (ends[i].revents)
                gather(&child.pipes[i], i == 1 ? &result->output : &result->errors);
    }
    result->status = child_wait(&child);
    return heap_failed(result->output.heap) || heap_failed(result->errors.heap) ? error_no_memory() : NULL;
}
