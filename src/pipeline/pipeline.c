// The schedule: units start in order, a bounded number ahead of the one that is awaited.
#include "pipeline/pipeline.h"

#include "base/machine.h"
#include "pipeline/loan.h"
#include "pipeline/tally.h"

#include <time.h>

// Small files may run this far ahead, so that threads do not wait for each result to be taken.
enum { MOST_JOBS = 256 };
#define SMALL_JOBS_BYTES (8 * MIB)
#define PROGRESS_PERIOD_NS 100000000

struct job {
    struct task task;
    struct schedule *schedule;
    const struct run *run;
    const struct unit *unit;
    struct loan loan;
    struct digest digest;
    bool dropped, done;
};

struct schedule {
    const struct pipeline *pipeline;
    struct heap heap;
    struct plan plan;
    struct budget budget;
    struct read_options reading;
    int64_t *starts_ns; // by run, if they had to be known beforehand
    _Atomic uint64_t done_bytes;
    atomic_bool abandoned;
    struct progress progress;
    int64_t progress_due_ns;

    struct job *jobs; // a ring
    size_t job_capacity, started, finished;
    uint64_t pending_bytes;
    const struct run *starting_run;

    pthread_mutex_t lock; // for each job's `done`
    pthread_cond_t job_done;
};

// What is left is a worker with only this notice, so that the `notices` table has it too.
static void leave_out(struct job *job, enum notice_kind kind, const char *reason)
{
    digest_deinit(&job->digest);
    digest_init(&job->digest);
    struct worker empty;
    worker_init(&empty, job->unit->inputs->file.path, 0, NULL);
    worker_notice(&empty, kind, 1, UNKNOWN, reason);
    CLEANUP(study_deinit) struct study study;
    study_open(&study, job->schedule->pipeline, job->run, job->unit, &empty);
    digest_study(&job->digest, &job->schedule->plan, &study);
    worker_deinit(&empty);
}

static void refuse(struct job *job)
{
    CLEANUP(heap_deinit) struct heap scratch = {0};
    const char *reason = "there is not enough memory for it";
    if (job->loan.account.state == ACCOUNT_TOO_LARGE)
        reason = heap_format(&scratch, "it needs more memory than the limit of %.1f MiB, which --memory sets",
                             (double)job->schedule->budget.limit_bytes / (double)MIB);
    leave_out(job, NOTICE_input_unreadable, reason);
}

static void keep_one_unit(struct job *job, struct tally *tally)
{
    const char *unit = job->digest.weight_unit;
    tally->weight_unit = tally->weight_unit ? tally->weight_unit : unit;
    if (!unit || strcmp(unit, tally->weight_unit) == 0)
        return;
    loan_close(&job->loan);
    leave_out(job, NOTICE_unit_differs,
              heap_format(&tally->heap, "its unit is %s, but that of the run's first profile is %s", unit,
                          tally->weight_unit));
}

static void digest_unit(struct job *job)
{
    struct schedule *schedule = job->schedule;
    const struct pipeline *pipeline = schedule->pipeline;
    struct loan *loan = &job->loan;
    struct loan_terms terms = {pipeline,
                               &schedule->reading,
                               &schedule->budget,
                               (size_t)(job->unit - pipeline->discovery->units.items) + 1,
                               schedule->plan.needs | pipeline->listener.needs,
                               schedule->starts_ns ? schedule->starts_ns[job->run - pipeline->discovery->runs.items]
                                                   : UNKNOWN};
    loan_open(loan, &terms, job->run, job->unit);
    job->digest.unselected = loan->outcome == LOAN_UNSELECTED;
    if (!heap_failed(&loan->worker.heap) && loan->outcome == LOAN_SELECTED)
        digest_study(&job->digest, &schedule->plan, &loan->study);
    if (pipeline->listener.worker_studied && job->digest.has_data && !heap_failed(&loan->worker.heap))
        pipeline->listener.worker_studied(pipeline->listener.context, job->unit, &loan->study);
    job->digest.start_ns = loan->start_ns;
    bool failed = heap_failed(&loan->worker.heap) || heap_failed(&job->digest.heap);
    if (failed || !job->digest.has_data || !pipeline->listener.worker_loaded)
        loan_close(loan);
    job->dropped = failed && loan->account.state == ACCOUNT_DROPPED;
    if (failed && !job->dropped)
        refuse(job);
    else if (loan->outcome == LOAN_UNTIMED)
        leave_out(job, NOTICE_input_untimed, NULL);
}

static void run_job(struct task *task)
{
    struct job *job = (struct job *)task;
    struct schedule *schedule = job->schedule;
    if (!atomic_load(&schedule->abandoned))
        digest_unit(job);
    pthread_mutex_lock(&schedule->lock);
    job->done = true;
    pthread_cond_signal(&schedule->job_done);
    pthread_mutex_unlock(&schedule->lock);
}

static void submit(struct schedule *schedule, struct job *job, const struct run *run, const struct unit *unit)
{
    *job = (struct job){.task.run = run_job, .schedule = schedule, .run = run, .unit = unit};
    digest_init(&job->digest);
    crew_submit(schedule->reading.crew, &job->task);
}

static void start_jobs(struct schedule *schedule)
{
    const struct discovery *discovery = schedule->pipeline->discovery;
    size_t threads = crew_size(schedule->reading.crew);
    // A loaded worker that waited for its turn would hold memory that the one before it may need.
    bool holding = schedule->pipeline->listener.worker_loaded;
    for (; schedule->started < discovery->units.count; schedule->started++) {
        const struct unit *unit = &discovery->units.items[schedule->started];
        size_t pending = schedule->started - schedule->finished;
        bool small = schedule->pending_bytes + unit->inputs->file_bytes < SMALL_JOBS_BYTES;
        if (pending == schedule->job_capacity || pending >= (holding ? 1
                                                             : small ? MOST_JOBS + 2 * threads
                                                                     : 2 * threads))
            break;
        while (unit >= schedule->starting_run->units + schedule->starting_run->unit_count)
            schedule->starting_run++;
        schedule->pending_bytes += unit->inputs->file_bytes;
        submit(schedule, &schedule->jobs[schedule->started % schedule->job_capacity], schedule->starting_run, unit);
    }
}

static void report_progress(struct schedule *schedule)
{
    const struct listener *listener = &schedule->pipeline->listener;
    if (!listener->progress || machine_now_ns() < schedule->progress_due_ns)
        return;
    schedule->progress_due_ns = machine_now_ns() + PROGRESS_PERIOD_NS;
    schedule->progress.done_bytes = min_size(atomic_load(&schedule->done_bytes), schedule->progress.total_bytes);
    schedule->progress.done_workers = schedule->finished;
    listener->progress(listener->context, schedule->progress);
}

static void await_job(struct schedule *schedule, const struct job *job)
{
    for (bool done = false; !done; report_progress(schedule)) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += (until.tv_nsec + PROGRESS_PERIOD_NS) / 1000000000;
        until.tv_nsec = (until.tv_nsec + PROGRESS_PERIOD_NS) % 1000000000;
        pthread_mutex_lock(&schedule->lock);
        if (!job->done)
            pthread_cond_timedwait(&schedule->job_done, &schedule->lock, &until);
        done = job->done;
        pthread_mutex_unlock(&schedule->lock);
    }
}

static void retire_job(struct schedule *schedule, struct job *job)
{
    loan_close(&job->loan);
    digest_deinit(&job->digest);
    schedule->pending_bytes -= job->unit->inputs->file_bytes;
    schedule->finished++;
}

static struct error *lend_worker(const struct schedule *schedule, struct job *job)
{
    const struct listener *listener = &schedule->pipeline->listener;
    struct study *study = &job->loan.study;
    struct error *err = listener->worker_loaded(listener->context, study);
    return !err && heap_failed(study->heap) ? error_prefix(error_no_memory(), "%s", study->worker->file) : err;
}

static struct error *take_next_job(struct schedule *schedule, struct tally *tally)
{
    start_jobs(schedule);
    struct job *job = &schedule->jobs[schedule->finished % schedule->job_capacity];
    await_job(schedule, job);
    while (job->dropped) { // it is the oldest now, so it will not be again
        digest_deinit(&job->digest);
        submit(schedule, job, job->run, job->unit);
        await_job(schedule, job);
    }
    keep_one_unit(job, tally);
    tally_note_start(tally, job->digest.start_ns);
    bool skipped = job->digest.unselected || tally_supersedes(tally, &job->digest);
    struct error *err = skipped ? NULL : tally_add(tally, job->unit, &job->digest);
    if (!err && !skipped && job->loan.is_open)
        err = lend_worker(schedule, job);
    retire_job(schedule, job);
    return err;
}

static struct error *digest_run(struct schedule *schedule, const struct run *run)
{
    CLEANUP(tally_deinit) struct tally tally;
    tally_init(&tally, schedule->pipeline, &schedule->plan, run, &schedule->budget);
    struct error *err = NULL;
    for (size_t i = 0; !err && i < run->unit_count; i++)
        err = take_next_job(schedule, &tally);
    return err ? err : tally_finish(&tally);
}

static struct error *note_start(void *context, const struct run_result *result)
{
    struct schedule *schedule = context;
    schedule->starts_ns[result->run - schedule->pipeline->discovery->runs.items] = result->start_ns;
    return NULL;
}

static void pass_on_progress(void *context, struct progress progress)
{
    const struct listener *listener = &((struct schedule *)context)->pipeline->listener;
    if (listener->progress)
        listener->progress(listener->context, progress);
}

// `--from` and `--to` count from the start of a run's earliest worker, which only reading them all can tell.
static struct error *find_starts(struct schedule *schedule)
{
    struct pipeline whole = *schedule->pipeline;
    const struct discovery *discovery = whole.discovery;
    if ((!whole.settings.has_from && !whole.settings.has_to) || discovery->units.count == discovery->runs.count)
        return NULL;
    whole.settings = (struct settings){0};
    whole.request_count = 0;
    whole.listener =
        (struct listener){schedule, .run_done = note_start, .needs = NEED_SPANS, .progress = pass_on_progress};
    schedule->starts_ns = HEAP_ARRAY(&schedule->heap, int64_t, discovery->runs.count);
    return schedule->starts_ns ? pipeline_run(&whole) : error_no_memory();
}

struct error *pipeline_run(const struct pipeline *pipeline)
{
    const struct discovery *discovery = pipeline->discovery;
    struct schedule schedule = {.pipeline = pipeline,
                                .reading = pipeline->reading,
                                .starting_run = discovery->runs.items,
                                .progress.total_workers = discovery->units.count,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .job_done = PTHREAD_COND_INITIALIZER};
    schedule.reading.progress_bytes = &schedule.done_bytes;
    VEC_EACH (unit, &discovery->units)
        schedule.progress.total_bytes += unit->inputs->file_bytes;
    budget_init(&schedule.budget, pipeline->memory_bytes);
    plan_init(&schedule.plan, &schedule.heap, pipeline->requests, pipeline->request_count);
    schedule.job_capacity = min_size(discovery->units.count, MOST_JOBS + 2 * crew_size(pipeline->reading.crew));
    schedule.jobs = HEAP_ARRAY(&schedule.heap, struct job, schedule.job_capacity);

    struct error *err = heap_failed(&schedule.heap) ? error_no_memory() : find_starts(&schedule);
    for (size_t i = 0; !err && i < discovery->runs.count; i++)
        err = digest_run(&schedule, &discovery->runs.items[i]);
    atomic_store(&schedule.abandoned, true);
    while (schedule.finished < schedule.started) {
        struct job *job = &schedule.jobs[schedule.finished % schedule.job_capacity];
        await_job(&schedule, job);
        retire_job(&schedule, job);
    }
    budget_deinit(&schedule.budget);
    pthread_cond_destroy(&schedule.job_done);
    heap_deinit(&schedule.heap);
    return err;
}
