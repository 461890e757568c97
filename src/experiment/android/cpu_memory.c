// The profilers of the device's CPU and the app's memory.
#include "experiment/android/platform.h"
#include "experiment/android/replies.h"
#include "experiment/core/ticker.h"
#include "experiment/core/words.h"

#include <math.h>
#include <time.h>

// ---- `android`: the device's CPU load and the app's memory, over time

enum { POINT_CPU = 1, POINT_MEMORY = 2 };

struct cpu_memory_sampler {
    unsigned points;
    struct sample_ticker ticker;
    struct trial *trial;
    struct cpu_ticks ticks; // NaN where /proc/stat cannot be read
    struct buffer rows;
};

static void cpu_memory_configure(struct profiler *profiler, struct section *parameters, struct section *top)
{
    (void)top;
    struct cpu_memory_sampler *sampler = profiler->state;
    sampler->points = section_choices(parameters, "data_points", (const char *[]){"cpu", "mem", NULL});
    sampler->points = sampler->points ? sampler->points : POINT_CPU | POINT_MEMORY;
    sampler->ticker.interval_ns = section_time_ns(parameters, "sample_interval", 0);
}

static struct error *read_cpu(struct cpu_memory_sampler *sampler, struct heap *heap, double *pct)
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

static struct error *read_memory(const struct cpu_memory_sampler *sampler, struct heap *heap, double *kb)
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
    struct cpu_memory_sampler *sampler = context;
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

static struct error *cpu_memory_start(struct profiler *profiler, struct trial *trial)
{
    struct cpu_memory_sampler *sampler = profiler->state;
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

static struct error *cpu_memory_stop(struct profiler *profiler, struct trial *trial)
{
    struct cpu_memory_sampler *sampler = profiler->state;
    bool was_running = sampler->ticker.is_running;
    struct error *err = ticker_stop(&sampler->ticker);
    // A run that is shorter than the interval still gets a sample.
    bool is_empty = was_running && memchr(sampler->rows.items, '\n', sampler->rows.count) == vec_last(&sampler->rows);
    return err || !is_empty || !trial->run ? err : take_sample(sampler);
}

static struct error *cpu_memory_collect(struct profiler *profiler, struct trial *trial)
{
    const struct cpu_memory_sampler *sampler = profiler->state;
    struct readings means = {.heap = &trial->heap};
    readings_add_means(&means, buffer_bytes(&sampler->rows));
    VEC_EACH (mean, &means)
        readings_add(&profiler->readings, strcmp(mean->metric, "cpu") == 0 ? "cpu_pct" : "mem_kb", mean->value);
    return profiler_write_csv(profiler, trial, "", buffer_bytes(&sampler->rows));
}

const struct profiler_type android_profiler = {
    .name = "android",
    .state_bytes = sizeof(struct cpu_memory_sampler),
    .configure = cpu_memory_configure,
    .on = {[STEP_START] = cpu_memory_start,
           [STEP_STOP] = cpu_memory_stop,
           [STEP_COLLECT] = cpu_memory_collect,
           AGGREGATE_STEPS},
    .aggregation = {{{"cpu_pct", "android_cpu"}, {"mem_kb", "android_mem"}}, .subject_file = "Aggregated.csv"},
};

// ---- `garbagecollection`: the collections that the runtime logged for the app

struct gc_state {
    bool is_running;
    struct buffer pids; // on the trial's heap, as is the log
    struct bytes log;
};

static struct error *add_pids(struct gc_state *state, struct trial *trial)
{
    struct adb_reply reply;
    struct error *err =
        adb_shell(trial->target, &trial->heap, &reply, "pidof %s", shell_word(&trial->heap, trial->app));
    if (!err && !reply.status)
        buffer_format(&state->pids, "%.*s ", BYTES_ARG(bytes_trim(reply.text)));
    return err;
}

// The process is looked for at both ends, as it may end or be started again meanwhile.
static struct error *gc_start(struct profiler *profiler, struct trial *trial)
{
    struct gc_state *state = profiler->state;
    *state = (struct gc_state){true, {.heap = &trial->heap}, BYTES("")};
    return add_pids(state, trial);
}

static struct error *gc_stop(struct profiler *profiler, struct trial *trial)
{
    struct gc_state *state = profiler->state;
    bool is_wanted = state->is_running && trial->run;
    state->is_running = false;
    struct error *err = is_wanted ? add_pids(state, trial) : NULL;
    return err || !is_wanted ? err : adb_must(trial->target, &trial->heap, &state->log, "logcat -d -v threadtime");
}

static struct error *gc_collect(struct profiler *profiler, struct trial *trial)
{
    struct gc_state *state = profiler->state;
    struct bytes pids = bytes_trim(buffer_bytes(&state->pids));
    struct buffer rows = {.heap = &trial->heap};
    double count = pids.size ? 0 : NAN, paused_ns = count, total_ns = count;
    if (!pids.size)
        experiment_warn(trial->experiment, "%s had no process in a run, so its garbage collections are not known",
                        trial->app);
    buffer_add_text(&rows, "paused_ns,total_ns,line\n");
    for (struct garbage_collection collection; logcat_next_collection(&state->log, pids, &collection);) {
        count++;
        paused_ns += collection.paused_ns;
        total_ns += collection.total_ns;
        add_csv_real(&rows, collection.paused_ns);
        buffer_add_char(&rows, ',');
        add_csv_real(&rows, collection.total_ns);
        buffer_add_char(&rows, ',');
        add_guarded_field(&rows, collection.line);
        buffer_add_char(&rows, '\n');
    }
    readings_add(&profiler->readings, "collections", count);
    readings_add(&profiler->readings, "paused_ns", paused_ns);
    readings_add(&profiler->readings, "total_ns", total_ns);
    struct error *err = profiler_write_csv(profiler, trial, "collections", buffer_bytes(&rows));
    return err ? err : profiler_write_value(profiler, trial, "total", "garbage_collection_count", count);
}

const struct profiler_type garbagecollection_profiler = {
    .name = "garbagecollection",
    .state_bytes = sizeof(struct gc_state),
    .on = {[STEP_START] = gc_start, [STEP_STOP] = gc_stop, [STEP_COLLECT] = gc_collect, AGGREGATE_STEPS},
    .aggregation = {{{"collections", "garbage_collection_count"}},
                    .subject_file = "all_garbage_collection_counts.csv",
                    .lists_runs = true},
    .needs_app = true,
};
