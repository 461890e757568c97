#include "pipeline/schedule.h"

#include "pipeline/run_reducer.h"

// Small files may run this far ahead, so that threads do not wait for each result to be taken.
enum { MOST_JOBS = 256 };
#define SMALL_JOBS_BYTES (8 * MIB)

struct schedule {
    struct job_board *board;
    struct job *jobs; // a ring
    size_t job_capacity, unit_count, started, finished;
    uint64_t pending_bytes;
    const struct run *starting_run;
};

static void start_jobs(struct schedule *schedule)
{
    const struct pipeline *pipeline = schedule->board->pipeline;
    size_t threads = crew_size(pipeline->reading.crew);
    for (; schedule->started < schedule->unit_count; schedule->started++) {
        const struct unit *unit = &pipeline->discovery->units.items[schedule->started];
        size_t pending = schedule->started - schedule->finished;
        bool small = schedule->pending_bytes + unit->inputs->file_bytes < SMALL_JOBS_BYTES;
        // A loaded worker that waited for its turn would hold memory that the one before it may need.
        size_t most = pipeline->listener.worker_loaded ? 1 : 2 * threads + (small ? MOST_JOBS : 0);
        if (pending >= min_size(most, schedule->job_capacity))
            break;
        while (unit >= schedule->starting_run->units + schedule->starting_run->unit_count)
            schedule->starting_run++;
        schedule->pending_bytes += unit->inputs->file_bytes;
        struct job *job = &schedule->jobs[schedule->started % schedule->job_capacity];
        *job = job_for(schedule->board, schedule->starting_run, unit);
        job_submit(schedule->board, job);
    }
}

static struct job *await_job(struct schedule *schedule, size_t number)
{
    struct job *job = &schedule->jobs[number % schedule->job_capacity];
    for (bool done = false; !done; job_board_report_progress(schedule->board))
        done = job_wait(job, PROGRESS_PERIOD_NS);
    return job;
}

static struct job *await_next(struct schedule *schedule) { return await_job(schedule, schedule->finished); }

static void retire(struct schedule *schedule, struct job *job)
{
    job_clear(job);
    schedule->pending_bytes -= job->unit->inputs->file_bytes;
    schedule->board->progress.done_workers = ++schedule->finished;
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

static struct error *take_next(struct schedule *schedule, struct tally *tally)
{
    start_jobs(schedule);
    struct job *job;
    while ((job = await_next(schedule))->dropped) {
        if (job->starved)
            drop_later_jobs(schedule);
        job_retry(job);
    }
    struct error *err = tally_take(tally, job);
    retire(schedule, job);
    return err;
}

static struct error *digest_run(struct schedule *schedule, const struct run *run)
{
    CLEANUP(tally_deinit) struct tally tally;
    tally_init(&tally, schedule->board, run);
    struct error *err = NULL;
    for (size_t i = 0; !err && i < run->unit_count; i++)
        err = take_next(schedule, &tally);
    return err ? err : tally_finish(&tally);
}

struct error *schedule_runs(struct job_board *board, size_t run_count)
{
    const struct run *runs = board->pipeline->discovery->runs.items;
    struct schedule schedule = {.board = board, .starting_run = runs};
    for (size_t i = 0; i < run_count; i++)
        schedule.unit_count += runs[i].unit_count;
    schedule.job_capacity = min_size(schedule.unit_count, MOST_JOBS + 2 * crew_size(board->reading.crew));
    schedule.jobs = HEAP_ARRAY(&board->heap, struct job, schedule.job_capacity);
    struct error *err = schedule.jobs ? NULL : error_no_memory();
    for (size_t i = 0; !err && i < run_count; i++)
        err = digest_run(&schedule, &runs[i]);
    atomic_store(&board->abandoned, true);
    while (schedule.finished < schedule.started)
        retire(&schedule, await_next(&schedule));
    return err;
}
