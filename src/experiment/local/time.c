// The profiler `time`, which every local experiment has: the command's time and resource use.
#include "base/machine.h"
#include "experiment/local/command.h"
#include "experiment/profiler.h"

#ifdef __APPLE__
#define RSS_UNIT_BYTES 1.0
#else
#define RSS_UNIT_BYTES 1024.0
#endif

static double ns_of(struct timeval time) { return (double)time.tv_sec * 1e9 + (double)time.tv_usec * 1e3; }

static struct error *collect(struct profiler *profiler, struct trial *trial)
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
    .on = {[STEP_COLLECT] = collect, AGGREGATE_STEPS},
    .is_local = true,
    .leaves_no_files = true,
};
