// The profilers that read the processor's counters.
#include "base/text.h"
#include "experiment/core/ticker.h"
#include "experiment/local/kernel_files.h"
#include "experiment/profiler.h"
#include "read/experiment/layout.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

// ---- `counters`: perf_event counters of the command and its descendants, in user space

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

struct counter_set {
    unsigned wanted, opened;
    int fds[EVENT_COUNT];
};

static void counters_configure(struct profiler *profiler, struct section *parameters, struct section *top)
{
    (void)top;
    struct counter_set *counters = profiler->state;
    counters->wanted = section_choices(parameters, "events", event_names);
    counters->wanted = counters->wanted ? counters->wanted : DEFAULT_EVENTS;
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

static struct error *counters_start(struct profiler *profiler, struct trial *trial)
{
    struct counter_set *counters = profiler->state;
    struct buffer missing = {.heap = &trial->heap};
    bool is_refused = false;
    for (size_t i = 0; i < EVENT_COUNT; i++) {
        if (!(counters->wanted >> i & 1))
            continue;
        if ((counters->fds[i] = open_counter(i)) >= 0) {
            counters->opened |= 1U << i;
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

static struct error *counters_stop(struct profiler *profiler, struct trial *trial)
{
    struct counter_set *counters = profiler->state;
    for (size_t i = 0; i < EVENT_COUNT; i++) {
        if (!(counters->opened >> i & 1))
            continue;
        // With more events than the CPU has counters, each is counted for a part of the time.
        struct {
            uint64_t value, enabled_ns, running_ns;
        } count;
        if (trial->run && read(counters->fds[i], &count, sizeof count) == sizeof count && count.running_ns)
            readings_add(&profiler->readings, event_names[i],
                         (double)count.value * ((double)count.enabled_ns / (double)count.running_ns));
        close(counters->fds[i]);
    }
    counters->opened = 0;
    return NULL;
}

const struct profiler_type counters_profiler = {
    .name = "counters",
    .state_bytes = sizeof(struct counter_set),
    .configure = counters_configure,
    .on = {[STEP_START] = counters_start, [STEP_STOP] = counters_stop, AGGREGATE_STEPS},
    .is_local = true,
    .leaves_no_files = true,
};

// ---- `rapl`: the energy that the whole machine's processors and memory used during the run

// A counter wraps after minutes at the soonest, so it cannot wrap twice unseen.
#define READING_PERIOD_NS (5 * SECOND_NS)

struct rapl_zone {
    const char *metric, *path;
    int64_t range_uj, last_uj, used_uj; // the last two are UNKNOWN once a reading has failed
};

struct energy_meter {
    const char *folder;
    VEC(struct rapl_zone) zones;
    struct sample_ticker ticker;
};

static void rapl_configure(struct profiler *profiler, struct section *parameters, struct section *top)
{
    (void)top;
    ((struct energy_meter *)profiler->state)->folder = section_text(parameters, "folder", "/sys/class/powercap");
}

static int64_t read_number(const char *path)
{
    char room[32];
    int64_t number;
    return text_to_integer(bytes_trim(kernel_file_read(path, room, sizeof room)), &number) && number >= 0 ? number
                                                                                                          : UNKNOWN;
}

// The packages of all sockets add up, as do their cores and their memories.
static const char *metric_of(struct heap *heap, const char *folder)
{
    char room[64];
    struct bytes name = bytes_trim(kernel_file_read(heap_format(heap, "%s/name", folder), room, sizeof room)), kind;
    return bytes_split(&name, '-', &kind) && kind.size ? heap_format(heap, "%.*s_j", BYTES_ARG(kind)) : NULL;
}

static struct error *rapl_load(struct profiler *profiler, struct trial *trial)
{
    struct energy_meter *meter = profiler->state;
    struct heap *heap = &trial->experiment->heap;
    struct name_list names = folder_names(heap, meter->folder, true);
    bool is_refused = false;
    VEC_EACH (name, &names) {
        if (!bytes_starts(bytes_of(*name), "intel-rapl:")) // AMD's too; "intel-rapl-mmio" repeats the package
            continue;
        const char *folder = heap_format(heap, "%s/%s", meter->folder, *name);
        struct rapl_zone zone = {metric_of(heap, folder), heap_format(heap, "%s/energy_uj", folder),
                                 read_number(heap_format(heap, "%s/max_energy_range_uj", folder)), 0, 0};
        is_refused |= access(zone.path, R_OK) != 0 && errno == EACCES;
        if (zone.metric && read_number(zone.path) != UNKNOWN)
            vec_push(heap, &meter->zones, zone);
    }
    if (!meter->zones.count)
        experiment_warn(trial->experiment, "rapl: unavailable, as %s %s", meter->folder,
                        is_refused ? "can be read only by root" : "has no energy counter");
    return NULL;
}

static struct error *read_zones(void *context)
{
    struct energy_meter *meter = context;
    VEC_EACH (zone, &meter->zones) {
        int64_t now_uj = zone->last_uj == UNKNOWN ? UNKNOWN : read_number(zone->path);
        if (now_uj == UNKNOWN || (now_uj < zone->last_uj && zone->range_uj < zone->last_uj))
            zone->used_uj = now_uj = UNKNOWN;
        else
            accumulate(&zone->used_uj, now_uj - zone->last_uj + (now_uj < zone->last_uj ? zone->range_uj : 0));
        zone->last_uj = now_uj;
    }
    return NULL;
}

static struct error *rapl_start(struct profiler *profiler, struct trial *trial)
{
    (void)trial;
    struct energy_meter *meter = profiler->state;
    VEC_EACH (zone, &meter->zones)
        zone->used_uj = (zone->last_uj = read_number(zone->path)) == UNKNOWN ? UNKNOWN : 0;
    meter->ticker = (struct sample_ticker){read_zones, meter, READING_PERIOD_NS};
    return meter->zones.count ? ticker_start(&meter->ticker) : NULL;
}

static struct error *rapl_stop(struct profiler *profiler, struct trial *trial)
{
    (void)trial;
    struct energy_meter *meter = profiler->state;
    if (!meter->ticker.is_running)
        return NULL;
    struct error *err = ticker_stop(&meter->ticker);
    return err ? err : read_zones(meter);
}

static struct error *rapl_collect(struct profiler *profiler, struct trial *trial)
{
    const struct energy_meter *meter = profiler->state;
    VEC_EACH (zone, &meter->zones) {
        double joules = 0;
        VEC_EACH (other, &meter->zones)
            if (strcmp(other->metric, zone->metric) == 0)
                joules += other->used_uj == UNKNOWN ? NAN : (double)other->used_uj / 1e6;
        // A virtual machine may have the files, and a counter that never moves.
        if (joules > 0)
            readings_add(&profiler->readings, zone->metric, joules);
    }
    if (meter->zones.count && !profiler->readings.count)
        experiment_warn(trial->experiment, "rapl: unavailable in a run, as no counter moved");
    return NULL;
}

const struct profiler_type rapl_profiler = {
    .name = "rapl",
    .state_bytes = sizeof(struct energy_meter),
    .configure = rapl_configure,
    .on = {[STEP_LOAD] = rapl_load,
           [STEP_START] = rapl_start,
           [STEP_STOP] = rapl_stop,
           [STEP_COLLECT] = rapl_collect,
           AGGREGATE_STEPS},
    .is_local = true,
    .leaves_no_files = true,
};
