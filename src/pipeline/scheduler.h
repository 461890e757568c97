// Jobs, each of which loads and digests one worker on the thread pool, and the scheduler that they share. Private to
// this folder.
#pragma once

#include "pipeline/digest.h"
#include "pipeline/loaded_worker.h"

#define PROGRESS_PERIOD_NS 100000000

struct scheduler {
    const struct pipeline *pipeline;
    struct heap heap;
    struct plan plan;
    struct budget own_budget, *budget; // that of the kept workers, if the pipeline has them
    struct read_options read_options, read_options_alone;
    int64_t *starts_ns;    // by run, if they had to be known beforehand
    atomic_bool abandoned; // jobs that have not started do nothing

    _Atomic uint64_t done_bytes;
    struct progress progress;
    int64_t progress_due_ns;

    pthread_mutex_t lock; // for `running_count` and each job's `done`
    pthread_cond_t job_done;
    size_t running_count; // of jobs that are submitted and not done
};

struct digest_job {
    struct task task;
    struct scheduler *scheduler;
    // The caller sets these four.
    const struct run *run;
    const struct worker_input *input;
    size_t age; // see struct account
    int64_t run_start_ns;

    // Its own, or a kept one. When the job is done it is parked if the listener wants the worker, and otherwise closed.
    struct loaded_worker own, *loaded;
    struct digest digest;
    bool dropped; // it made way for an older one, and is to be retried
    bool starved; // it was dropped because the system refused it memory or a descriptor, and is to be retried alone
    bool is_stub; // see job_redo_as_stub
    bool done;
};

// The scheduler must not move afterwards. Check its heap.
void scheduler_init(struct scheduler *scheduler, const struct pipeline *pipeline);
void scheduler_deinit(struct scheduler *scheduler);
// Tells the listener, if that is due.
void scheduler_report_progress(struct scheduler *scheduler);

// A job for an input of the pipeline's discovery.
struct digest_job job_for(const struct scheduler *scheduler, const struct run *run, const struct worker_input *input);
void job_submit(struct scheduler *scheduler, struct digest_job *job);
// For a job that was dropped and is the oldest now. One that starved waits for all others to be done, and then runs on
// the calling thread alone.
void job_retry(struct digest_job *job);
// Whether it is done, after waiting at most so long for any job to end.
bool job_wait(struct digest_job *job, int64_t timeout_ns);
// Takes the worker of a job that is done out of its wait. If that has had to make way, the job is dropped.
void job_claim(struct digest_job *job);
// Frees what a job that is done holds.
void job_clear(struct digest_job *job);
// Digests the oldest job's worker again, on the calling thread, with its only step not counted. Such a file is small.
void job_redo_as_stub(struct digest_job *job);
// Replaces its digest by that of a worker with only this notice, so that the `notices` table has it too.
void job_leave_out(struct digest_job *job, enum notice_kind kind, const char *reason);
