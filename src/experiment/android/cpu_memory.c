// The profiler `android`: the device's CPU load and the app's memory, over time.
#include "experiment/android/replies.h"
#include "experiment/android/stage.h"
#include "experiment/ticker.h"
#include "experiment/words.h"

#include <math.h>
#include <time.h>

enum { POINT_CPU = 1, POINT_MEMORY = 2 };

struct sampler {
    unsigned points;
    struct ticker ticker;
    struct trial *trial;
    struct cpu_ticks ticks; // NaN where /proc/stat cannot be read
    struct buffer rows;
};

static void configure(struct profiler *profiler, struct section *parameters, struct section *top)
{
    (void)top;
    struct sampler *sampler = profiler->state;
    sampler->points = section_choices(parameters, "data_points", (const char *[]){"cpu", "mem", NULL});
    sampler->points = sampler->points ? sampler->points : POINT_CPU | POINT_MEMORY;
    sampler->ticker.interval_ns = section_time_ns(parameters, "sample_interval", 0);
}

static struct error *read_cpu(struct sampler *sampler, struct heap *heap, double *pct)
{
    bool has_ticks = !isnan(sampler->ticks.total);
    struct adb_reply reply;
    struct error *err =
        adb_shell(sampler->trial->target, heap, &reply, "%s", has_ticks ? "cat /proc/stat" : "dumpsys cpuinfo");
    struct cpu_ticks now = proc_stat_ticks(reply.text);
    *pct = has_ticks ? cpu_pct_between(sampler->ticks, now) : cpuinfo_parse(reply.text).total_pct;
    sampler->ticks = isnan(now.total) ? sampler->ticks : now;
    return err;
}

static struct error *read_memory(const struct sampler *sampler, struct heap *heap, double *kb)
{
    const char *app = sampler->trial->app;
    struct adb_reply reply;
    struct error *err = adb_shell(sampler->trial->target, heap, &reply, "dumpsys meminfo%s%s", app ? " " : "",
                                  app ? shell_word(heap, app) : "");
    struct meminfo info = meminfo_parse(reply.text);
    *kb = app ? info.pss_kb : info.used_kb;
    return err;
}

static struct error *take_sample(void *context)
{
    struct sampler *sampler = context;
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct timespec now;
    struct tm parts = {0};
    char when[32] = "";
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(when, sizeof when, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &parts));
    double values[2] = {NAN, NAN};
    struct error *err = sampler->points & POINT_CPU ? read_cpu(sampler, &heap, &values[0]) : NULL;
    err = err || !(sampler->points & POINT_MEMORY) ? err : read_memory(sampler, &heap, &values[1]);
    buffer_format(&sampler->rows, "%s.%03ldZ", when, now.tv_nsec / 1000000);
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        buffer_repeat(&sampler->rows, ",", sampler->points >> i & 1);
        add_csv_real(&sampler->rows, values[i]);
    }
    buffer_add_char(&sampler->rows, '\n');
    return err;
}

static struct error *start(struct profiler *profiler, struct trial *trial)
{
    struct sampler *sampler = profiler->state;
    sampler->trial = trial;
    sampler->rows = (struct buffer){.heap = &trial->heap};
    buffer_format(&sampler->rows, "datetime%s%s\n", sampler->points & POINT_CPU ? ",cpu" : "",
                  sampler->points & POINT_MEMORY ? ",mem" : "");
    if (sampler->points & POINT_CPU) {
        struct adb_reply reply;
        struct error *err = adb_shell(trial->target, &trial->heap, &reply, "cat /proc/stat");
        if (err)
            return err;
        if (isnan((sampler->ticks = proc_stat_ticks(reply.text)).total))
            experiment_warn(trial->experiment,
                            "%s: /proc/stat cannot be read, so CPU load comes from `dumpsys cpuinfo`, whose window may "
                            "lie before the run",
                            trial->target->config->name);
    }
    sampler->ticker.tick = take_sample;
    sampler->ticker.context = sampler;
    return ticker_start(&sampler->ticker);
}

static struct error *stop(struct profiler *profiler, struct trial *trial)
{
    struct sampler *sampler = profiler->state;
    bool was_running = sampler->ticker.is_running;
    struct error *err = ticker_stop(&sampler->ticker);
    // A run that is shorter than the interval still gets a sample.
    bool is_empty = was_running && memchr(sampler->rows.items, '\n', sampler->rows.count) == vec_last(&sampler->rows);
    return err || !is_empty || !trial->run ? err : take_sample(sampler);
}

static struct error *collect(struct profiler *profiler, struct trial *trial)
{
    const struct sampler *sampler = profiler->state;
    struct readings means = {.heap = &trial->heap};
    readings_add_means(&means, buffer_bytes(&sampler->rows));
    VEC_EACH (mean, &means)
        readings_add(&profiler->readings, strcmp(mean->metric, "cpu") == 0 ? "cpu_pct" : "mem_kb", mean->value);
    return profiler_write_csv(profiler, trial, "", buffer_bytes(&sampler->rows));
}

const struct profiler_type android_profiler = {
    .name = "android",
    .state_bytes = sizeof(struct sampler),
    .configure = configure,
    .on = {[STEP_START] = start, [STEP_STOP] = stop, [STEP_COLLECT] = collect, AGGREGATE_STEPS},
    .aggregation = {{{"cpu_pct", "android_cpu"}, {"mem_kb", "android_mem"}}, .subject_file = "Aggregated.csv"},
};
