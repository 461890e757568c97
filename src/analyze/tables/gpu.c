#include "analyze/tables/gpu.h"

#include "analyze/parts/activity.h"

static void digest(struct study *study, struct table *table)
{
    const struct activity *activity = study->worker->roles & ROLES_DEVICE ? study_activity(study) : NULL;
    if (!activity)
        return;
    struct interval extent = {INT64_MAX, INT64_MIN};
    EACH_SPAN (event, study->worker, ROLES_DEVICE)
        extent = (struct interval){min_i64(extent.start_ns, event->start_ns), max_i64(extent.end_ns, event->end_ns)};
    const struct intervals *sets[] = {&activity->of[ROLE_KERNEL], &activity->of[ROLE_COMM_KERNEL],
                                      &activity->of[ROLE_MEMCPY], &activity->of[ROLE_MEMSET]};
    int64_t shares_ns[COUNT_OF(sets)], communication_ns = intervals_length(sets[1]);
    intervals_share_out(sets, COUNT_OF(sets), extent, shares_ns);

    struct gpu_row *row = table_add(table);
    row->span_ns = interval_length(extent);
    row->compute_ns = shares_ns[0];
    row->non_compute_ns = shares_ns[1] + shares_ns[2] + shares_ns[3];
    row->idle_ns = row->span_ns - row->compute_ns - row->non_compute_ns;
    row->overlap_pct = percent_cell(communication_ns - shares_ns[1], communication_ns);
}

static const struct column columns[] = {GPU_COLUMNS(COLUMN)};

const struct analysis gpu_analysis = {
    .table = {"gpu", "How busy each worker's devices were, all streams together.", TABLE_COLUMNS(columns),
              .when_empty = "device events: record with ProfilerActivity.CUDA"},
    .digest = digest,
};
