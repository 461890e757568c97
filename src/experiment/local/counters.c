// The profiler `counters`: perf_event counters of the command and its descendants, in user space.
#include "experiment/profiler.h"

#include <errno.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/perf_event.h>
#include <sys/syscall.h>
#endif

static const char *const event_names[] = {"instructions",  "cycles",           "branches",
                                          "branch_misses", "cache_references", "cache_misses",
                                          "task_clock_ns", "page_faults",      NULL};
enum { EVENT_COUNT = COUNT_OF(event_names) - 1 };
// Instructions, cycles, and misses of branches and caches.
enum { DEFAULT_EVENTS = 1 << 0 | 1 << 1 | 1 << 3 | 1 << 5 };

struct counting {
    unsigned wanted, opened;
    int fds[EVENT_COUNT];
};

static void configure(struct profiler *profiler, struct section *parameters, struct section *top)
{
    (void)top;
    struct counting *counting = profiler->state;
    counting->wanted = section_choices(parameters, "events", event_names);
    counting->wanted = counting->wanted ? counting->wanted : DEFAULT_EVENTS;
}

// The counter is ours and stays off. The command inherits a copy, which its exec switches on and its end adds to ours.
static int open_counter(size_t event)
{
#ifdef __linux__
    static const uint32_t codes[EVENT_COUNT][2] = {
        {PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},        {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
        {PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS}, {PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
        {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
        {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},          {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS}};
    struct perf_event_attr attr = {.type = codes[event][0],
                                   .size = sizeof attr,
                                   .config = codes[event][1],
                                   .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
                                   .disabled = true,
                                   .inherit = true,
                                   .enable_on_exec = true,
                                   .exclude_kernel = true,
                                   .exclude_hv = true};
    return (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
#else
    (void)event;
    errno = ENOSYS;
    return -1;
#endif
}

static struct error *start(struct profiler *profiler, struct trial *trial)
{
    struct counting *counting = profiler->state;
    struct buffer missing = {.heap = &trial->heap};
    bool is_refused = false;
    for (size_t i = 0; i < EVENT_COUNT; i++) {
        if (!(counting->wanted >> i & 1))
            continue;
        if ((counting->fds[i] = open_counter(i)) >= 0) {
            counting->opened |= 1U << i;
            continue;
        }
        is_refused |= errno == EACCES || errno == EPERM;
        buffer_format(&missing, "%s%s", missing.count ? ", " : "", event_names[i]);
    }
    if (missing.count)
        experiment_warn(trial->experiment, "counters: %s: unavailable, as %s", buffer_text(&missing),
                        is_refused ? "perf_event_paranoid or a container forbids it"
                                   : "this machine does not count that");
    return NULL;
}

static struct error *stop(struct profiler *profiler, struct trial *trial)
{
    struct counting *counting = profiler->state;
    for (size_t i = 0; i < EVENT_COUNT; i++) {
        if (!(counting->opened >> i & 1))
            continue;
        // With more events than the CPU has counters, each is counted for a part of the time.
        struct {
            uint64_t value, enabled_ns, running_ns;
        } count;
        if (trial->run && read(counting->fds[i], &count, sizeof count) == sizeof count && count.running_ns)
            readings_add(&profiler->readings, event_names[i],
                         (double)count.value * ((double)count.enabled_ns / (double)count.running_ns));
        close(counting->fds[i]);
    }
    counting->opened = 0;
    return NULL;
}

const struct profiler_type counters_profiler = {
    .name = "counters",
    .state_bytes = sizeof(struct counting),
    .configure = configure,
    .on = {[STEP_START] = start, [STEP_STOP] = stop, AGGREGATE_STEPS},
    .is_local = true,
    .leaves_no_files = true,
};
