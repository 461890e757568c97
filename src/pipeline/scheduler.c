// A job that runs short of memory is dropped. It is submitted again if it only made way for an older one, and runs
// alone if the system refused it. A worker that cannot fit alone leaves a digest with only a notice.
#include "pipeline/scheduler.h"

#include "base/machine.h"
#include "base/spill.h"
#include "pipeline/kept_workers.h"
#include "pipeline/shortage.h"

#include <errno.h>
#include <time.h>

#define DRAW_BYTES (512 * KIB)

void scheduler_init(struct scheduler *scheduler, const struct pipeline *pipeline)
{
    *scheduler = (struct scheduler){.pipeline = pipeline,
                                    .read_options = pipeline->read_options,
                                    .progress.total_workers = pipeline->discovery->inputs.count,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .job_done = PTHREAD_COND_INITIALIZER};
    scheduler->read_options_alone = scheduler->read_options;
    scheduler->read_options_alone.pool = NULL;
    scheduler->read_options.progress_bytes = &scheduler->done_bytes;
    VEC_EACH (input, &pipeline->discovery->inputs)
        scheduler->progress.total_bytes += input->files->file_bytes;
    spill_set_limit(pipeline->memory_bytes);
    budget_init(&scheduler->own_budget, pipeline->memory_bytes);
    scheduler->budget = pipeline->kept ? &pipeline->kept->budget : &scheduler->own_budget;
    scheduler->budget->draw_bytes = DRAW_BYTES;
    plan_init(&scheduler->plan, &scheduler->heap, pipeline->requests, pipeline->request_count);
}

void scheduler_deinit(struct scheduler *scheduler)
{
    budget_deinit(&scheduler->own_budget);
    pthread_cond_destroy(&scheduler->job_done);
    heap_deinit(&scheduler->heap);
}

void scheduler_report_progress(struct scheduler *scheduler)
{
    const struct listener *listener = &scheduler->pipeline->listener;
    if (!listener->progress || machine_now_ns() < scheduler->progress_due_ns)
        return;
    scheduler->progress_due_ns = machine_now_ns() + PROGRESS_PERIOD_NS;
    scheduler->progress.done_bytes = min_size(atomic_load(&scheduler->done_bytes), scheduler->progress.total_bytes);
    listener->progress(listener->context, scheduler->progress);
}

static void replace_by_notice(struct digest_job *job, struct notice notice)
{
    job_clear(job);
    digest_init(&job->digest);
    struct worker empty;
    worker_init(&empty, notice.file, 0, NULL);
    notices_add(&empty.notices, notice);
    CLEANUP(context_deinit) struct worker_context ctx;
    context_open(&ctx, job->scheduler->pipeline, job->run, job->input, &empty);
    digest_worker(&job->digest, &job->scheduler->plan, &ctx);
    worker_deinit(&empty);
}

void job_leave_out(struct digest_job *job, enum notice_kind kind, const char *reason)
{
    replace_by_notice(job, (struct notice){kind, 1, UNKNOWN, job->input->files->file.path, reason});
}

static void refuse(struct digest_job *job)
{
    CLEANUP(heap_deinit) struct heap scratch = {0};
    const struct notice *shortage = shortage_find(&job->loaded->worker.notices);
    const char *reason = shortage ? heap_text(&scratch, bytes_of(shortage->detail)) : "";
    int code = shortage ? shortage->code : ENOMEM;
    if (job->loaded->account.state == ACCOUNT_TOO_LARGE) {
        reason = heap_format(&scratch, "it needs more memory than the limit of %.1f MiB, which --memory sets",
                             (double)job->scheduler->budget->limit_bytes / (double)MIB);
        code = 0;
    }
    struct notice notice = {NOTICE_input_unreadable, 1, UNKNOWN, job->input->files->file.path, reason, code};
    if (!*reason) {
        notice.detail = error_no_memory()->message;
        notice.code = ENOMEM;
    }
    replace_by_notice(job, notice);
}

// Returns whether the worker is to be kept for a second pass.
static bool load_input(struct digest_job *job, bool is_alone)
{
    struct scheduler *scheduler = job->scheduler;
    const struct pipeline *pipeline = scheduler->pipeline;
    struct kept_workers *kept = is_alone ? NULL : pipeline->kept;
    size_t index = kept ? (size_t)(job->input - pipeline->discovery->inputs.items) : 0;
    struct loaded_worker *taken = kept_workers_take(kept, index, job->age), *place = kept_workers_place(kept, index);
    job->loaded = taken ? taken : place ? place : &job->own;
    if (taken) {
        taken->ctx.settings = pipeline->settings;
        taken->ctx.run_start_ns = job->run_start_ns == UNKNOWN ? taken->start_ns : job->run_start_ns;
        scheduler->done_bytes += job->input->files->file_bytes;
        return false;
    }
    struct load_options options = {pipeline,
                                   is_alone ? &scheduler->read_options_alone : &scheduler->read_options,
                                   scheduler->budget,
                                   job->age,
                                   scheduler->plan.needs | pipeline->listener.needs | (kept && place ? kept->needs : 0),
                                   job->run_start_ns,
                                   job->is_stub};
    loaded_worker_try(job->loaded, &options, job->run, job->input);
    return place;
}

static void digest_input(struct digest_job *job, bool is_alone)
{
    struct scheduler *scheduler = job->scheduler;
    const struct pipeline *pipeline = scheduler->pipeline;
    bool is_kept = load_input(job, is_alone);
    struct loaded_worker *loaded = job->loaded;
    job->digest.unselected = loaded->outcome == LOAD_UNSELECTED;
    if (!loaded_worker_ran_short(loaded) && loaded->outcome == LOAD_SELECTED)
        digest_worker(&job->digest, &scheduler->plan, &loaded->ctx);
    if (pipeline->listener.worker_analysed && job->digest.has_data && !heap_failed(&loaded->worker.heap))
        pipeline->listener.worker_analysed(pipeline->listener.context, job->input, &loaded->ctx);
    job->digest.start_ns = loaded->start_ns;
    bool failed = loaded_worker_ran_short(loaded) || heap_failed(&job->digest.heap);
    // A kept worker holds more than one pass needs, so it proves nothing by not fitting.
    job->starved =
        failed && !is_alone &&
        (loaded->account.state == ACCOUNT_OPEN || (loaded != &job->own && loaded->account.state == ACCOUNT_TOO_LARGE));
    job->dropped = job->starved || (failed && loaded->account.state == ACCOUNT_DROPPED);
    if (failed && !job->dropped) {
        refuse(job);
    } else if (failed) {
        job_clear(job);
    } else if (loaded->outcome == LOAD_UNTIMED) {
        job_leave_out(job, NOTICE_input_untimed, NULL);
    } else if (is_kept) {
        kept_workers_leave(pipeline->kept, loaded);
        job->loaded = NULL;
    } else if (!job->digest.has_data || !pipeline->listener.worker_loaded) {
        loaded_worker_close(loaded);
    } else {
        job->dropped = !loaded_worker_park(loaded, job->age);
    }
}

static void run_job(struct task *task)
{
    struct digest_job *job = (struct digest_job *)task;
    struct scheduler *scheduler = job->scheduler;
    if (!atomic_load(&scheduler->abandoned))
        digest_input(job, false);
    pthread_mutex_lock(&scheduler->lock);
    scheduler->running_count--;
    job->done = true;
    pthread_cond_signal(&scheduler->job_done);
    pthread_mutex_unlock(&scheduler->lock);
}

struct digest_job job_for(const struct scheduler *scheduler, const struct run *run, const struct worker_input *input)
{
    const struct discovery *discovery = scheduler->pipeline->discovery;
    return (struct digest_job){.run = run,
                               .input = input,
                               .age = (size_t)(input - discovery->inputs.items) + 1,
                               .run_start_ns =
                                   scheduler->starts_ns ? scheduler->starts_ns[run - discovery->runs.items] : UNKNOWN};
}

void job_submit(struct scheduler *scheduler, struct digest_job *job)
{
    *job = (struct digest_job){{.run = run_job}, scheduler, job->run, job->input, job->age, job->run_start_ns};
    digest_init(&job->digest);
    pthread_mutex_lock(&scheduler->lock);
    scheduler->running_count++;
    pthread_mutex_unlock(&scheduler->lock);
    thread_pool_submit(scheduler->read_options.pool, &job->task);
}

void job_retry(struct digest_job *job)
{
    struct scheduler *scheduler = job->scheduler;
    job_clear(job);
    if (!job->starved) {
        job_submit(scheduler, job);
        return;
    }
    pthread_mutex_lock(&scheduler->lock);
    while (scheduler->running_count)
        pthread_cond_wait(&scheduler->job_done, &scheduler->lock);
    pthread_mutex_unlock(&scheduler->lock);
    digest_init(&job->digest);
    digest_input(job, true);
}

void job_redo_as_stub(struct digest_job *job)
{
    job_clear(job);
    digest_init(&job->digest);
    job->is_stub = true;
    digest_input(job, true);
    job_claim(job);
}

bool job_wait(struct digest_job *job, int64_t timeout_ns)
{
    struct scheduler *scheduler = job->scheduler;
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + timeout_ns) / 1000000000;
    until.tv_nsec = (until.tv_nsec + timeout_ns) % 1000000000;
    pthread_mutex_lock(&scheduler->lock);
    if (!job->done && timeout_ns)
        pthread_cond_timedwait(&scheduler->job_done, &scheduler->lock, &until);
    bool done = job->done;
    pthread_mutex_unlock(&scheduler->lock);
    return done;
}

void job_claim(struct digest_job *job)
{
    if (job->loaded && job->loaded->is_parked && !loaded_worker_unpark(job->loaded, job->age))
        job->dropped = true;
}

void job_clear(struct digest_job *job)
{
    if (job->loaded)
        loaded_worker_close(job->loaded);
    digest_deinit(&job->digest);
}
