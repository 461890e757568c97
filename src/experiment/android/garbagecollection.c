// The profiler `garbagecollection`: the collections that the runtime logged for the app.
#include "experiment/android/replies.h"
#include "experiment/android/stage.h"
#include "experiment/words.h"

#include <math.h>

struct collector {
    bool is_running;
    struct buffer pids; // on the trial's heap, as is the log
    struct bytes log;
};

static struct error *add_pids(struct collector *collector, struct trial *trial)
{
    struct adb_reply reply;
    struct error *err =
        adb_shell(trial->target, &trial->heap, &reply, "pidof %s", shell_word(&trial->heap, trial->app));
    if (!err && !reply.status)
        buffer_format(&collector->pids, "%.*s ", BYTES_ARG(bytes_trim(reply.text)));
    return err;
}

// The process is looked for at both ends, as it may end or be started again meanwhile.
static struct error *start(struct profiler *profiler, struct trial *trial)
{
    struct collector *collector = profiler->state;
    *collector = (struct collector){true, {.heap = &trial->heap}, BYTES("")};
    return add_pids(collector, trial);
}

static struct error *stop(struct profiler *profiler, struct trial *trial)
{
    struct collector *collector = profiler->state;
    bool is_wanted = collector->is_running && trial->run;
    collector->is_running = false;
    struct error *err = is_wanted ? add_pids(collector, trial) : NULL;
    return err || !is_wanted ? err : adb_must(trial->target, &trial->heap, &collector->log, "logcat -d -v threadtime");
}

static struct error *collect(struct profiler *profiler, struct trial *trial)
{
    struct collector *collector = profiler->state;
    struct bytes pids = bytes_trim(buffer_bytes(&collector->pids));
    struct buffer rows = {.heap = &trial->heap};
    double count = pids.size ? 0 : NAN, paused_ns = count, total_ns = count;
    if (!pids.size)
        experiment_warn(trial->experiment, "%s had no process in a run, so its collections are not known", trial->app);
    buffer_add_text(&rows, "paused_ns,total_ns,line\n");
    for (struct collection collection; logcat_next_collection(&collector->log, pids, &collection);) {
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
    .state_bytes = sizeof(struct collector),
    .on = {[STEP_START] = start, [STEP_STOP] = stop, [STEP_COLLECT] = collect, AGGREGATE_STEPS},
    .aggregation = {{{"collections", "garbage_collection_count"}},
                    .subject_file = "all_garbage_collection_counts.csv",
                    .lists_runs = true},
    .needs_app = true,
};
