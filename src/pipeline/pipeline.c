#include "pipeline/pipeline.h"

#include "base/spill.h"
#include "pipeline/cluster/cluster.h"
#include "pipeline/saved/replay.h"
#include "pipeline/schedule.h"

struct starts {
    const struct pipeline *pipeline;
    int64_t *of_run;
};

static struct error *note_start(void *context, const struct run_result *result)
{
    const struct starts *starts = context;
    starts->of_run[result->run - starts->pipeline->discovery->runs.items] = result->start_ns;
    return NULL;
}

static void pass_on_progress(void *context, struct progress progress)
{
    const struct listener *listener = &((const struct starts *)context)->pipeline->listener;
    if (listener->progress)
        listener->progress(listener->context, progress);
}

struct error *pipeline_find_starts(const struct pipeline *pipeline, int64_t *starts_ns)
{
    const struct discovery *discovery = pipeline->discovery;
    for (size_t i = 0; i < discovery->runs.count; i++)
        starts_ns[i] = UNKNOWN;
    if (discovery->inputs.count == discovery->runs.count)
        return NULL;
    struct pipeline whole = *pipeline;
    struct starts starts = {pipeline, starts_ns};
    whole.settings = (struct settings){0};
    whole.request_count = 0;
    whole.listener =
        (struct listener){&starts, .run_done = note_start, .needs = NEED_SPANS, .progress = pass_on_progress};
    return pipeline_run(&whole);
}

struct error *pipeline_run(const struct pipeline *pipeline)
{
    const struct discovery *discovery = pipeline->discovery;
    size_t live_count = discovery->runs.count; // saved runs come last
    while (live_count && discovery->runs.items[live_count - 1].saved)
        live_count--;
    struct error *err =
        live_count < discovery->runs.count ? replay_check(pipeline, &discovery->runs.items[live_count]) : NULL;
    if (err)
        return err;
    CLEANUP(scheduler_deinit) struct scheduler scheduler;
    scheduler_init(&scheduler, pipeline);
    if (pipeline->settings.has_from || pipeline->settings.has_to || scheduler.plan.needs & NEED_RUN_START)
        scheduler.starts_ns = HEAP_ARRAY(&scheduler.heap, int64_t, discovery->runs.count);
    if (heap_failed(&scheduler.heap))
        return error_no_memory();
    err = scheduler.starts_ns ? pipeline_find_starts(pipeline, scheduler.starts_ns) : NULL;
    bool spreads = pipeline->cluster && !pipeline->listener.worker_loaded && !pipeline->listener.worker_analysed;
    if (!err && live_count)
        err = spreads ? cluster_runs(&scheduler, live_count) : schedule_runs(&scheduler, live_count);
    for (size_t i = live_count; !err && i < discovery->runs.count; i++)
        err = replay_run(pipeline, &scheduler.plan, &discovery->runs.items[i]);
    return spill_explain(err);
}
