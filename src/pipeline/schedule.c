#include "pipeline/schedule.h"

#include "pipeline/run_reducer.h"

// Small files may run this far ahead, so that threads do not wait for each result to be taken.
enum { MOST_JOBS = 256 };
#define SMALL_JOBS_BYTES (8 * MIB)

struct schedule {
    struct scheduler *scheduler;
    struct job *jobs; // a ring
    size_t job_capacity, input_count, started, finished;
    uint64_t pending_bytes;
    const struct run *starting_run;
};

static void start_jobs(struct schedule *schedule)
{
    const struct pipeline *pipeline = schedule->scheduler->pipeline;
    size_t threads = thread_pool_size(pipeline->read_options.pool);
    for (; schedule->started < schedule->input_count; schedule->started++) {
        const struct worker_input *input = &pipeline->discovery->inputs.items[schedule->started];
        size_t pending = schedule->started - schedule->finished;
        bool small = schedule->pending_bytes + input->files->file_bytes < SMALL_JOBS_BYTES;
        // A loaded worker that waited for its turn would hold memory that the one before it may need.
        size_t most = pipeline->listener.worker_loaded ? 1 : 2 * threads + (small ? MOST_JOBS : 0);
        if (pending >= min_size(most, schedule->job_capacity))
            break;
        while (input >= schedule->starting_run->inputs + schedule->starting_run->input_count)
            schedule->starting_run++;
        schedule->pending_bytes += input->files->file_bytes;
        struct job *job = &schedule->jobs[schedule->started % schedule->job_capacity];
        *job = job_for(schedule->scheduler, schedule->starting_run, input);
        job_submit(schedule->scheduler, job);
    }
}

static struct job *await_job(struct schedule *schedule, size_t number)
{
    struct job *job = &schedule->jobs[number % schedule->job_capacity];
    for (bool done = false; !done; scheduler_report_progress(schedule->scheduler))
        done = job_wait(job, PROGRESS_PERIOD_NS);
    return job;
}

static struct job *await_next(struct schedule *schedule) { return await_job(schedule, schedule->finished); }

static void retire(struct schedule *schedule, struct job *job)
{
    job_clear(job);
    schedule->pending_bytes -= job->input->files->file_bytes;
    schedule->scheduler->progress.done_workers = ++schedule->finished;
}

// Their results hold memory that the next job may need.
static void drop_later_jobs(struct schedule *schedule)
{
    for (size_t number = schedule->finished + 1; number < schedule->started; number++) {
        struct job *job = await_job(schedule, number);
        job_clear(job);
        job->dropped = true;
    }
}

static struct error *take_next(struct schedule *schedule, struct run_reducer *reducer)
{
    start_jobs(schedule);
    struct job *job;
    while ((job = await_next(schedule))->dropped) {
        if (job->starved)
            drop_later_jobs(schedule);
        job_retry(job);
    }
    struct error *err = run_reducer_take(reducer, job);
    retire(schedule, job);
    return err;
}

static struct error *digest_run(struct schedule *schedule, const struct run *run)
{
    CLEANUP(run_reducer_deinit) struct run_reducer reducer;
    run_reducer_init(&reducer, schedule->scheduler, run);
    struct error *err = NULL;
    for (size_t i = 0; !err && i < run->input_count; i++)
        err = take_next(schedule, &reducer);
    return err ? err : run_reducer_finish(&reducer);
}

struct error *schedule_runs(struct scheduler *scheduler, size_t run_count)
{
    const struct run *runs = scheduler->pipeline->discovery->runs.items;
    struct schedule schedule = {.scheduler = scheduler, .starting_run = runs};
    for (size_t i = 0; i < run_count; i++)
        schedule.input_count += runs[i].input_count;
    schedule.job_capacity =
        min_size(schedule.input_count, MOST_JOBS + 2 * thread_pool_size(scheduler->read_options.pool));
    schedule.jobs = HEAP_ARRAY(&scheduler->heap, struct job, schedule.job_capacity);
    struct error *err = schedule.jobs ? NULL : error_no_memory();
    for (size_t i = 0; !err && i < run_count; i++)
        err = digest_run(&schedule, &runs[i]);
    atomic_store(&scheduler->abandoned, true);
    while (schedule.finished < schedule.started)
        retire(&schedule, await_next(&schedule));
    return err;
}
