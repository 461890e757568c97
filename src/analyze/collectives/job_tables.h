// What the tables that are queries on a run's jobs share, and the rows of `layout`, which the summary and exports read.
#pragma once

#include "analyze/collectives/meetings.h"

#define JOB_INPUTS \
    .inputs = (const struct analysis *const[]) { MEETINGS_INPUTS, NULL }

// Has `add` add the rows of each job.
static inline void add_jobs(const struct run_context *run, struct table *table,
                            void (*add)(const struct run_context *, struct table *, const struct job *))
{
    const struct jobs *jobs = run_jobs(run);
    if (!jobs)
        return;
    table->note = jobs->note;
    VEC_EACH (job, jobs)
        add(run, table, job);
}

// The cell of a COLUMN_TIME, for a time on the run's shared clock.
static inline int64_t job_time_cell(const struct run_context *run, int64_t time_ns)
{
    return run->start_ns == UNKNOWN ? time_ns : add_saturating(time_ns, -run->start_ns);
}

#define LAYOUT_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(rank, NUMBER, SAME, "As in `workers`.") \
    X(host, TEXT, SAME, "The host that its trace names, or else as in `workers`.") \
    X(stage, NUMBER, KEY, "Its pipeline stage, from 0. Null if the job has no pipeline.") \
    X(tensor_group, TEXT, SAME, "Its tensor-parallel group: the ranks with which it splits each layer.") \
    X(data_group, TEXT, SAME, "Its data-parallel group: the ranks with which it shares gradients or parameters.") \
    X(expert_group, TEXT, SAME, "Its expert-parallel group: the ranks among which it spreads tokens or embeddings.") \
    X(micro_batches, COUNT, SAME, "How many micro-batches the pipeline runs per step.") \
    X(clock_offset_ns, DURATION, SAME, "Add it to the worker's times to get the clock of the job's first worker.") \
    X(layout, TEXT, SAME, "The layout of the whole job, such as `tensor 2 x pipeline 4 x data 8`.") \
    X(cycle, NUMBER, KEY, "Which recording, if each process wrote several; see `workers`.")

struct layout_row {
    LAYOUT_COLUMNS(ROW_FIELD)
};

extern const struct analysis layout_analysis;
