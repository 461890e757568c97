#include "pipeline/run_reducer.h"

#include "base/utf8.h"
#include "pipeline/shortage.h"

// A clock that reads less than this has not counted from 1970: it is the year 2000.
#define EARLIEST_DATE_NS INT64_C(946684800000000000)

static const struct table *table_of(const struct run_study *run, const struct analysis *analysis, bool merged)
{
    const struct tally *tally = run->pipeline;
    return &(merged || analysis->across_workers ? tally->merged : tally->rows)[plan_find(tally->plan, analysis)];
}

static bool borrow(const struct run_study *run, struct bytes name, unsigned needs, void (*use)(struct study *, void *),
                   void *context)
{
    struct tally *tally = run->pipeline;
    const struct unit *unit = tally->run->units, *end = unit + tally->run->unit_count;
    // Tables hold names with invalid UTF-8 replaced.
    while (unit < end && !bytes_is(name, unit->name) &&
           !bytes_equal(name, utf8_valid_copy(run->heap, bytes_of(unit->name))))
        unit++;
    if (unit == end || tally->failure)
        return false;
    CLEANUP(loan_close) struct loan loan;
    loan_open(&loan,
              &(struct loan_terms){tally->pipeline, &tally->pipeline->reading, tally->budget, 0, needs, run->start_ns},
              tally->run, unit);
    if ((tally->failure = shortage_check(&loan.worker.notices)))
        return false;
    bool loaded = !heap_failed(&loan.worker.heap) && worker_has_data(&loan.worker);
    if (loaded)
        use(&loan.study, context);
    if (!loaded || heap_failed(&loan.worker.heap))
        tally->failure = error_new("%s: cannot read it again: %s", unit->inputs->file.path,
                                   heap_failed(&loan.worker.heap) ? "out of memory" : "it has changed");
    return !tally->failure;
}

void tally_init(struct tally *tally, struct job_board *board, const struct run *run)
{
    const struct pipeline *pipeline = board->pipeline;
    const struct plan *plan = &board->plan;
    *tally = (struct tally){
        .pipeline = pipeline, .plan = plan, .run = run, .budget = &board->budget, .ranks.heap = &tally->heap};
    tally->study = (struct run_study){run->name, &tally->heap, 0, UNKNOWN, table_of, borrow, tally, pipeline->settings};
    tally->rows = HEAP_ARRAY(&tally->heap, struct table, plan->entries.count);
    tally->merged = HEAP_ARRAY(&tally->heap, struct table, plan->entries.count);
    for (size_t i = 0; tally->rows && tally->merged && i < plan->entries.count; i++) {
        table_init(&tally->rows[i], &plan->entries.items[i].analysis->table, &tally->heap);
        table_init(&tally->merged[i], &plan->entries.items[i].analysis->table, &tally->heap);
    }
}

void tally_deinit(struct tally *tally)
{
    error_destroy(tally->failure);
    heap_deinit(&tally->heap);
}

// Whether the digest only sums up ranks that the tally has in full.
static bool supersedes(const struct tally *tally, const struct digest *digest)
{
    VEC_EACH (rank, &digest->summed_up)
        if (!map_get(&tally->ranks, (uint64_t)*rank))
            return false;
    return digest->summed_up.count;
}

static struct error *add_digest(struct tally *tally, const struct unit *unit, const struct digest *digest)
{
    const struct pipeline *pipeline = tally->pipeline;
    const struct table **streamed = HEAP_ARRAY(&tally->heap, const struct table *, pipeline->request_count);
    if (heap_failed(&tally->heap))
        return error_no_memory();
    for (size_t i = 0; digest->tables && i < tally->plan->entries.count; i++) {
        if (tally->plan->entries.items[i].rows)
            table_append(&tally->rows[i], &digest->tables[i], NULL);
        if (tally->plan->entries.items[i].merged)
            table_merge(&tally->merged[i], &digest->tables[i]);
    }
    for (size_t i = 0; digest->tables && i < pipeline->request_count; i++)
        if (pipeline->requests[i].delivery == DELIVER_STREAM)
            streamed[i] = &digest->tables[plan_find(tally->plan, pipeline->requests[i].analysis)];
    if (digest->has_data)
        *map_at(&tally->ranks, (uint64_t)digest->rank) = true;
    tally->study.worker_count += digest->has_data;
    tally->file_bytes += digest->has_data ? unit->inputs->file_bytes : 0;

    struct worker_result result = {tally->run, unit,         &digest->notices, digest->has_data,
                                   streamed,   digest->rank, digest->traits};
    struct error *err =
        pipeline->listener.worker_done ? pipeline->listener.worker_done(pipeline->listener.context, &result) : NULL;
    heap_free(&tally->heap, streamed);
    return err;
}

// Profiles are added up only if they measure the same thing.
static void keep_one_unit(struct tally *tally, struct job *job)
{
    const char *unit = job->digest.weight_unit, *event = job->digest.event;
    if (unit && !tally->weight_unit)
        tally->weight_unit = heap_text(&tally->heap, bytes_of(unit));
    if (unit && strcmp(unit, tally->weight_unit) != 0)
        job_leave_out(job, NOTICE_unit_differs,
                      heap_format(&tally->heap, "its unit is %s, but that of the run's first profile is %s", unit,
                                  tally->weight_unit));
    else if (event && !tally->event)
        tally->event = heap_text(&tally->heap, bytes_of(event));
    else if (event && !events_are_alike(event, tally->event))
        job_leave_out(job, NOTICE_unit_differs,
                      heap_format(&tally->heap, "it sampled %s, but the run's first profile %s", event, tally->event));
}

struct error *tally_take(struct tally *tally, struct job *job)
{
    const struct listener *listener = &tally->pipeline->listener;
    keep_one_unit(tally, job);
    struct error *err = heap_failed(&job->digest.heap) ? error_no_memory() : shortage_check(&job->digest.notices);
    if (err)
        return err;
    int64_t start_ns = job->digest.start_ns; // it counts even if none of the worker's time is selected
    if (start_ns != UNKNOWN && (tally->study.start_ns == UNKNOWN || start_ns < tally->study.start_ns))
        tally->study.start_ns = start_ns;
    if (job->digest.unselected || supersedes(tally, &job->digest))
        return NULL;
    err = add_digest(tally, job->unit, &job->digest);
    if (err || !job->loan.is_open)
        return err;
    struct study *study = &job->loan.study;
    err = listener->worker_loaded(listener->context, study);
    return !err && heap_failed(study->heap) ? error_prefix(error_no_memory(), "%s", study->worker->file) : err;
}

static void move_times(struct table *table, int64_t start_ns)
{
    for (size_t c = 0; c < table->decl->column_count; c++) {
        enum column_type type = table->decl->columns[c].type;
        for (size_t i = 0; (type == COLUMN_TIME || type == COLUMN_DATE) && i < table->row_count; i++) {
            int64_t *cell = (int64_t *)table_row(table, i) + c;
            if (type == COLUMN_DATE && start_ns < EARLIEST_DATE_NS)
                *cell = UNKNOWN;
            else if (*cell != UNKNOWN && start_ns != UNKNOWN)
                *cell = add_saturating(*cell, type == COLUMN_DATE ? start_ns : -start_ns);
        }
    }
}

static void finish_entry(struct tally *tally, size_t index)
{
    const struct plan_entry *entry = &tally->plan->entries.items[index];
    struct table *rows = &tally->rows[index], *merged = &tally->merged[index];
    if (entry->analysis->conclude) {
        entry->analysis->conclude(&tally->study, rows);
        table_complete(rows, tally->run->name, NULL);
        table_sort_as_declared(rows);
        merged->note = rows->note;
        if (entry->merged)
            table_merge(merged, rows);
    }
    table_close_merge(merged);
    table_sort_as_declared(merged);
    if (!entry->analysis->conclude) { // the inputs of the others were moved already
        move_times(rows, tally->study.start_ns);
        move_times(merged, tally->study.start_ns);
    }
}

struct error *tally_finish(struct tally *tally)
{
    const struct pipeline *pipeline = tally->pipeline;
    if (!tally->study.worker_count || !pipeline->listener.run_done)
        return NULL;
    for (size_t i = 0; i < tally->plan->entries.count && !heap_failed(&tally->heap); i++)
        finish_entry(tally, i);
    struct error *err = tally->failure;
    tally->failure = NULL;
    const struct table **tables = HEAP_ARRAY(&tally->heap, const struct table *, pipeline->request_count);
    if (err || heap_failed(&tally->heap))
        return err ? err : error_no_memory();
    for (size_t i = 0; i < pipeline->request_count; i++)
        if (pipeline->requests[i].delivery != DELIVER_STREAM)
            tables[i] = table_of(&tally->study, pipeline->requests[i].analysis,
                                 pipeline->requests[i].delivery == DELIVER_MERGED);
    struct run_result result = {tally->run, tally->study.worker_count, tally->file_bytes, tables,
                                tally->study.start_ns};
    return pipeline->listener.run_done(pipeline->listener.context, &result);
}
