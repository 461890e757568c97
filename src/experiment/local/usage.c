// The profilers of a command's time, CPU and memory.
#include "base/machine.h"
#include "base/map.h"
#include "base/text.h"
#include "experiment/core/ticker.h"
#include "experiment/local/command.h"
#include "experiment/local/kernel_files.h"
#include "experiment/profiler.h"

#include <dirent.h>
#include <math.h>
#include <stdio.h>

// ---- `time`, which every local experiment has: the totals that wait4 gives

#ifdef __APPLE__
#define RSS_UNIT_BYTES 1.0
#else
#define RSS_UNIT_BYTES 1024.0
#endif

static double ns_of(struct timeval time) { return (double)time.tv_sec * 1e9 + (double)time.tv_usec * 1e3; }

static struct error *time_collect(struct profiler *profiler, struct trial *trial)
{
    const struct command_run *run = trial->command;
    const struct rusage *usage = &run->usage;
    readings_add(&profiler->readings, "wall_ns", (double)(run->end_ns - run->start_ns));
    readings_add(&profiler->readings, "user_ns", ns_of(usage->ru_utime));
    readings_add(&profiler->readings, "system_ns", ns_of(usage->ru_stime));
    // Linux starts a new program's peak at that of the process it came from. Up to ours it says nothing of the command.
    double peak_bytes = (double)usage->ru_maxrss * RSS_UNIT_BYTES;
    if (peak_bytes > (double)machine_own_peak_bytes())
        readings_add(&profiler->readings, "peak_rss_bytes", peak_bytes);
    readings_add(&trial->conditions, "minor_faults", (double)usage->ru_minflt);
    readings_add(&trial->conditions, "major_faults", (double)usage->ru_majflt);
    readings_add(&trial->conditions, "voluntary_switches", (double)usage->ru_nvcsw);
    readings_add(&trial->conditions, "involuntary_switches", (double)usage->ru_nivcsw);
    return NULL;
}

const struct profiler_type time_profiler = {
    .name = "time",
    .on = {[STEP_COLLECT] = time_collect, AGGREGATE_STEPS},
    .is_local = true,
    .leaves_no_files = true,
};

// ---- `process`: the command and its descendants over time, from /proc

// In /proc/PID/stat, counted from the state.
enum {
    FIELD_PARENT = 1,
    FIELD_GROUP = 2,
    FIELD_USER = 11,
    FIELD_CHILDREN_SYSTEM = 14,
    FIELD_THREADS = 17,
    FIELD_RSS = 21,
    FIELDS
};

struct task_figures {
    int64_t pid, fields[FIELDS];
};

struct tree_sampler {
    struct sample_ticker ticker;
    int pid;
    int64_t start_ns, previous_ns;
    double previous_ticks, count, cpu_sum, rss_sum, rss_peak, most_processes;
    struct buffer rows;
};

static void process_configure(struct profiler *profiler, struct section *parameters, struct section *top)
{
    (void)top;
    struct tree_sampler *sampler = profiler->state;
    sampler->ticker.interval_ns = section_integer(parameters, "sample_interval", 1, 86400000, 100) * 1000000;
}

static bool read_task(const char *name, struct task_figures *task)
{
    char path[300], room[1024];
    if (!text_to_integer(bytes_of(name), &task->pid))
        return false;
    snprintf(path, sizeof path, "/proc/%s/stat", name);
    const char *after_name = strrchr(kernel_file_read(path, room, sizeof room).data, ')'); // a name may hold anything
    struct bytes rest = after_name && after_name[1] ? bytes_of(after_name + 2) : (struct bytes){NULL, 0}, field;
    size_t count = 0;
    for (; count < FIELDS && bytes_split(&rest, ' ', &field); count++)
        if (!text_to_integer(field, &task->fields[count]))
            task->fields[count] = 0;
    return count == FIELDS;
}

struct tree_totals {
    double ticks, rss_bytes, processes, threads;
};

// Those in its group count too, as they stay there when their parent ends.
static struct tree_totals sum_tree(int root)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    VEC(struct task_figures) tasks = {0};
    struct map members = {.heap = &heap};
    struct tree_totals totals = {0};
    DIR *listing = opendir("/proc");
    if (!listing)
        return totals;
    struct task_figures task;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (read_task(entry->d_name, &task))
            vec_push(&heap, &tasks, task);
    closedir(listing);
    for (double found = -1; found < totals.processes && !heap_failed(&heap);) {
        found = totals.processes;
        VEC_EACH (each, &tasks) {
            if ((each->pid != root && each->fields[FIELD_GROUP] != root &&
                 !map_get(&members, (uint64_t)each->fields[FIELD_PARENT])) ||
                (*map_at(&members, (uint64_t)each->pid))++)
                continue;
            for (int i = FIELD_USER; i <= FIELD_CHILDREN_SYSTEM; i++)
                totals.ticks += (double)each->fields[i];
            totals.rss_bytes += (double)each->fields[FIELD_RSS] * (double)sysconf(_SC_PAGESIZE);
            totals.threads += (double)each->fields[FIELD_THREADS];
            totals.processes++;
        }
    }
    return totals;
}

static struct error *take_sample(void *context)
{
    struct tree_sampler *sampler = context;
    struct tree_totals totals = sum_tree(sampler->pid);
    int64_t now_ns = machine_now_ns();
    if (totals.rss_bytes == 0) // it has ended
        return NULL;
    double busy_s = fmax(totals.ticks - sampler->previous_ticks, 0) / (double)sysconf(_SC_CLK_TCK);
    double cpu_pct = 100 * busy_s / ((double)(now_ns - sampler->previous_ns) / 1e9);
    buffer_format(&sampler->rows, "%lld,%.1f,%.0f,%.0f,%.0f\n", (long long)(now_ns - sampler->start_ns) / 1000000,
                  cpu_pct, totals.rss_bytes, totals.processes, totals.threads);
    sampler->previous_ns = now_ns;
    sampler->previous_ticks = totals.ticks;
    sampler->count++;
    sampler->cpu_sum += cpu_pct;
    sampler->rss_sum += totals.rss_bytes;
    sampler->rss_peak = fmax(sampler->rss_peak, totals.rss_bytes);
    sampler->most_processes = fmax(sampler->most_processes, totals.processes);
    return NULL;
}

static struct error *process_spawned(struct profiler *profiler, struct trial *trial)
{
    struct tree_sampler *sampler = profiler->state;
    int64_t now_ns = machine_now_ns();
    *sampler = (struct tree_sampler){
        {take_sample, sampler, sampler->ticker.interval_ns}, trial->pid, now_ns, now_ns, .rows.heap = &trial->heap};
    buffer_add_text(&sampler->rows, "time_ms,cpu_pct,rss_bytes,processes,threads\n");
    return ticker_start(&sampler->ticker);
}

static struct error *process_stop(struct profiler *profiler, struct trial *trial)
{
    (void)trial;
    return ticker_stop(&((struct tree_sampler *)profiler->state)->ticker);
}

static struct error *process_collect(struct profiler *profiler, struct trial *trial)
{
    const struct tree_sampler *sampler = profiler->state;
    if (sampler->count > 0) {
        readings_add(&profiler->readings, "cpu_pct", sampler->cpu_sum / sampler->count);
        readings_add(&profiler->readings, "mean_rss_bytes", sampler->rss_sum / sampler->count);
        readings_add(&profiler->readings, "peak_rss_bytes", sampler->rss_peak);
        readings_add(&trial->conditions, "most_processes", sampler->most_processes);
    } else {
        experiment_warn(trial->experiment, "process: %s",
                        access("/proc/self/stat", R_OK) == 0
                            ? "a run ended before its first sample; try a shorter sample_interval"
                            : "unavailable, as this machine has no /proc");
    }
    return profiler_write_csv(profiler, trial, "", buffer_bytes(&sampler->rows));
}

const struct profiler_type process_profiler = {
    .name = "process",
    .state_bytes = sizeof(struct tree_sampler),
    .configure = process_configure,
    .on = {[STEP_SPAWNED] = process_spawned,
           [STEP_STOP] = process_stop,
           [STEP_COLLECT] = process_collect,
           AGGREGATE_STEPS},
    .is_local = true,
};
