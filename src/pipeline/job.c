#include "pipeline/job.h"

#include "base/machine.h"
#include "pipeline/shortage.h"

#include <time.h>

void job_board_init(struct job_board *board, const struct pipeline *pipeline)
{
    *board = (struct job_board){.pipeline = pipeline,
                                .reading = pipeline->reading,
                                .progress.total_workers = pipeline->discovery->units.count,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .job_done = PTHREAD_COND_INITIALIZER};
    board->reading_alone = board->reading;
    board->reading_alone.crew = NULL;
    board->reading.progress_bytes = &board->done_bytes;
    VEC_EACH (unit, &pipeline->discovery->units)
        board->progress.total_bytes += unit->inputs->file_bytes;
    budget_init(&board->budget, pipeline->memory_bytes);
    plan_init(&board->plan, &board->heap, pipeline->requests, pipeline->request_count);
}

void job_board_deinit(struct job_board *board)
{
    budget_deinit(&board->budget);
    pthread_cond_destroy(&board->job_done);
    heap_deinit(&board->heap);
}

void job_board_report_progress(struct job_board *board)
{
    const struct listener *listener = &board->pipeline->listener;
    if (!listener->progress || machine_now_ns() < board->progress_due_ns)
        return;
    board->progress_due_ns = machine_now_ns() + PROGRESS_PERIOD_NS;
    board->progress.done_bytes = min_size(atomic_load(&board->done_bytes), board->progress.total_bytes);
    listener->progress(listener->context, board->progress);
}

void job_leave_out(struct job *job, enum notice_kind kind, const char *reason)
{
    job_clear(job);
    digest_init(&job->digest);
    struct worker empty;
    worker_init(&empty, job->unit->inputs->file.path, 0, NULL);
    worker_notice(&empty, kind, 1, UNKNOWN, reason);
    CLEANUP(study_deinit) struct study study;
    study_open(&study, job->board->pipeline, job->run, job->unit, &empty);
    digest_study(&job->digest, &job->board->plan, &study);
    worker_deinit(&empty);
}

static void refuse(struct job *job)
{
    CLEANUP(heap_deinit) struct heap scratch = {0};
    const struct notice *shortage = shortage_find(&job->loan.worker.notices);
    const char *reason = shortage ? heap_text(&scratch, bytes_of(shortage->detail)) : "";
    if (job->loan.account.state == ACCOUNT_TOO_LARGE)
        reason = heap_format(&scratch, "it needs more memory than the limit of %.1f MiB, which --memory sets",
                             (double)job->board->budget.limit_bytes / (double)MIB);
    job_leave_out(job, NOTICE_input_unreadable, *reason ? reason : error_no_memory()->message);
}

static void digest_unit(struct job *job, bool is_alone)
{
    struct job_board *board = job->board;
    const struct pipeline *pipeline = board->pipeline;
    struct loan *loan = &job->loan;
    struct read_options *reading = is_alone ? &board->reading_alone : &board->reading;
    struct loan_terms terms = {
        pipeline, reading, &board->budget, job->age, board->plan.needs | pipeline->listener.needs, job->run_start_ns};
    loan_try(loan, &terms, job->run, job->unit);
    job->digest.unselected = loan->outcome == LOAN_UNSELECTED;
    if (!loan_ran_short(loan) && loan->outcome == LOAN_SELECTED)
        digest_study(&job->digest, &board->plan, &loan->study);
    if (pipeline->listener.worker_studied && job->digest.has_data && !heap_failed(&loan->worker.heap))
        pipeline->listener.worker_studied(pipeline->listener.context, job->unit, &loan->study);
    job->digest.start_ns = loan->start_ns;
    bool failed = loan_ran_short(loan) || heap_failed(&job->digest.heap);
    job->starved = failed && !is_alone && loan->account.state == ACCOUNT_OPEN;
    job->dropped = job->starved || (failed && loan->account.state == ACCOUNT_DROPPED);
    if (failed && !job->dropped)
        refuse(job);
    else if (failed)
        job_clear(job);
    else if (loan->outcome == LOAN_UNTIMED)
        job_leave_out(job, NOTICE_input_untimed, NULL);
    else if (!job->digest.has_data || !pipeline->listener.worker_loaded)
        loan_close(loan);
}

static void run_job(struct task *task)
{
    struct job *job = (struct job *)task;
    struct job_board *board = job->board;
    if (!atomic_load(&board->abandoned))
        digest_unit(job, false);
    pthread_mutex_lock(&board->lock);
    board->running_count--;
    job->done = true;
    pthread_cond_signal(&board->job_done);
    pthread_mutex_unlock(&board->lock);
}

struct job job_for(const struct job_board *board, const struct run *run, const struct unit *unit)
{
    const struct discovery *discovery = board->pipeline->discovery;
    return (struct job){.run = run,
                        .unit = unit,
                        .age = (size_t)(unit - discovery->units.items) + 1,
                        .run_start_ns = board->starts_ns ? board->starts_ns[run - discovery->runs.items] : UNKNOWN};
}

void job_submit(struct job_board *board, struct job *job)
{
    *job = (struct job){{.run = run_job}, board, job->run, job->unit, job->age, job->run_start_ns};
    digest_init(&job->digest);
    pthread_mutex_lock(&board->lock);
    board->running_count++;
    pthread_mutex_unlock(&board->lock);
    crew_submit(board->reading.crew, &job->task);
}

void job_retry(struct job *job)
{
    struct job_board *board = job->board;
    job_clear(job);
    if (!job->starved) {
        job_submit(board, job);
        return;
    }
    pthread_mutex_lock(&board->lock);
    while (board->running_count)
        pthread_cond_wait(&board->job_done, &board->lock);
    pthread_mutex_unlock(&board->lock);
    digest_init(&job->digest);
    digest_unit(job, true);
}

bool job_wait(struct job *job, int64_t timeout_ns)
{
    struct job_board *board = job->board;
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + timeout_ns) / 1000000000;
    until.tv_nsec = (until.tv_nsec + timeout_ns) % 1000000000;
    pthread_mutex_lock(&board->lock);
    if (!job->done && timeout_ns)
        pthread_cond_timedwait(&board->job_done, &board->lock, &until);
    bool done = job->done;
    pthread_mutex_unlock(&board->lock);
    return done;
}

void job_clear(struct job *job)
{
    loan_close(&job->loan);
    digest_deinit(&job->digest);
}
