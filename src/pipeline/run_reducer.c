// Each digest is appended to the run's rows, or merged into them. After the last, the analyses across workers conclude
// side by side, each once its inputs have, and times are moved to count from the run's start.
#include "pipeline/run_reducer.h"

#include "base/machine.h"
#include "base/utf8.h"
#include "pipeline/shortage.h"

// A clock that reads less than this has not counted from 1970: it is the year 2000.
#define EARLIEST_DATE_NS INT64_C(946684800000000000)
// Neither a digest with fewer rows than this, nor a run with fewer bytes, is worth waking other threads for.
#define BYTES_WORTH_SHARING (16 * KIB)
enum { ROWS_WORTH_SHARING = 4096 };

static const struct table *table_of(const struct run_context *run, const struct analysis *analysis, bool merged)
{
    const struct run_reducer *reducer = run->pipeline;
    return &(merged || analysis->across_workers ? reducer->merged : reducer->rows)[plan_find(reducer->plan, analysis)];
}

static bool read_again(const struct run_context *run, struct bytes name, unsigned needs,
                       void (*use)(struct worker_context *, void *), void *context)
{
    struct run_reducer *reducer = run->pipeline;
    const struct worker_input *input = reducer->run->inputs, *end = input + reducer->run->input_count;
    // Tables hold names with invalid UTF-8 replaced.
    while (input < end && !bytes_is(name, input->name) &&
           !bytes_equal(name, utf8_valid_copy(run->heap, bytes_of(input->name))))
        input++;
    if (input == end || reducer->failure)
        return false;
    CLEANUP(loaded_worker_close) struct loaded_worker loaded;
    loaded_worker_open(&loaded,
                       &(struct load_options){reducer->pipeline, &reducer->pipeline->read_options, reducer->budget, 0,
                                              needs, run->start_ns},
                       reducer->run, input);
    if ((reducer->failure = shortage_check(&loaded.worker.notices)))
        return false;
    bool is_loaded = !heap_failed(&loaded.worker.heap) && worker_has_data(&loaded.worker);
    if (is_loaded)
        use(&loaded.ctx, context);
    if (!is_loaded || heap_failed(&loaded.worker.heap))
        reducer->failure = error_new("%s: cannot read it again: %s", input->files->file.path,
                                     heap_failed(&loaded.worker.heap) ? "out of memory" : "it has changed");
    return !reducer->failure;
}

static bool borrow(const struct run_context *run, struct bytes name, unsigned needs,
                   void (*use)(struct worker_context *, void *), void *context)
{
    struct run_reducer *reducer = run->pipeline;
    pthread_mutex_lock(&reducer->borrowing);
    bool was_read = read_again(run, name, needs, use, context);
    pthread_mutex_unlock(&reducer->borrowing);
    return was_read;
}

void run_reducer_init(struct run_reducer *reducer, struct scheduler *scheduler, const struct run *run)
{
    const struct pipeline *pipeline = scheduler->pipeline;
    const struct plan *plan = &scheduler->plan;
    *reducer = (struct run_reducer){.heap.spills = true,
                                    .pipeline = pipeline,
                                    .plan = plan,
                                    .run = run,
                                    .budget = scheduler->budget,
                                    .cache = RUN_CACHE_EMPTY,
                                    .borrowing = PTHREAD_MUTEX_INITIALIZER,
                                    .ranks.heap = &reducer->heap};
    reducer->ctx =
        (struct run_context){run->name, &reducer->heap, 0, UNKNOWN, table_of, borrow, reducer, pipeline->settings};
    reducer->ctx.pool = pipeline->read_options.pool;
    recording_log_init(&reducer->recordings, &reducer->heap);
    reducer->ctx.cache = &reducer->cache;
    reducer->rows = HEAP_ARRAY(&reducer->heap, struct table, plan->entries.count);
    reducer->merged = HEAP_ARRAY(&reducer->heap, struct table, plan->entries.count);
    for (size_t i = 0; reducer->rows && reducer->merged && i < plan->entries.count; i++) {
        table_init(&reducer->rows[i], &plan->entries.items[i].analysis->table, &reducer->heap);
        table_init(&reducer->merged[i], &plan->entries.items[i].analysis->table, &reducer->heap);
    }
}

void run_reducer_deinit(struct run_reducer *reducer)
{
    error_destroy(reducer->failure);
    heap_deinit(&reducer->heap);
}

// Whether the digest only sums up ranks that the reducer has in full.
static bool is_redundant(const struct run_reducer *reducer, const struct digest *digest)
{
    VEC_EACH (rank, &digest->summed_up)
        if (!map_get(&reducer->ranks, (uint64_t)*rank))
            return false;
    return digest->summed_up.count;
}

struct digest_merge {
    struct run_reducer *reducer;
    const struct table *tables;
};

static void merge_entry(void *argument, size_t index)
{
    const struct digest_merge *merge = argument;
    struct run_reducer *reducer = merge->reducer;
    if (reducer->plan->entries.items[index].rows)
        table_append(&reducer->rows[index], &merge->tables[index], NULL);
    if (reducer->plan->entries.items[index].merged)
        table_merge(&reducer->merged[index], &merge->tables[index]);
}

static void merge_tables(struct run_reducer *reducer, const struct table *tables)
{
    size_t row_count = 0;
    for (size_t i = 0; i < reducer->plan->entries.count; i++)
        row_count += tables[i].row_count;
    parallel_for(row_count < ROWS_WORTH_SHARING ? NULL : reducer->ctx.pool, reducer->plan->entries.count, merge_entry,
                 &(struct digest_merge){reducer, tables});
}

static struct error *add_digest(struct run_reducer *reducer, const struct worker_input *input,
                                const struct digest *digest)
{
    const struct pipeline *pipeline = reducer->pipeline;
    const struct table **streamed = HEAP_ARRAY(&reducer->heap, const struct table *, pipeline->request_count);
    if (heap_failed(&reducer->heap))
        return error_no_memory();
    if (digest->tables)
        merge_tables(reducer, digest->tables);
    for (size_t i = 0; digest->tables && i < pipeline->request_count; i++)
        if (pipeline->requests[i].delivery == DELIVER_STREAM)
            streamed[i] = &digest->tables[plan_find(reducer->plan, pipeline->requests[i].analysis)];
    if (digest->has_data)
        *map_at(&reducer->ranks, (uint64_t)digest->rank) = true;
    reducer->ctx.worker_count += digest->has_data;
    reducer->file_bytes += digest->has_data ? input->files->file_bytes : 0;

    struct worker_result result = {reducer->run, input,        &digest->notices, digest->has_data,
                                   streamed,     digest->rank, digest->traits};
    struct error *err =
        pipeline->listener.worker_done ? pipeline->listener.worker_done(pipeline->listener.context, &result) : NULL;
    heap_free(&reducer->heap, streamed);
    return err;
}

// Profiles are added up only if they measure the same thing.
static void keep_one_weight_unit(struct run_reducer *reducer, struct digest_job *job)
{
    const char *unit = job->digest.weight_unit, *event = job->digest.event;
    if (unit && !reducer->weight_unit)
        reducer->weight_unit = heap_text(&reducer->heap, bytes_of(unit));
    if (unit && strcmp(unit, reducer->weight_unit) != 0)
        job_leave_out(job, NOTICE_unit_differs,
                      heap_format(&reducer->heap, "its unit is %s, but that of the run's first profile is %s", unit,
                                  reducer->weight_unit));
    else if (event && !reducer->event)
        reducer->event = heap_text(&reducer->heap, bytes_of(event));
    else if (event && !events_are_alike(event, reducer->event))
        job_leave_out(job, NOTICE_unit_differs,
                      heap_format(&reducer->heap, "it sampled %s, but the run's first profile sampled %s", event,
                                  reducer->event));
}

// A step that is asked for by its number counts, and so do launches that the user has joined.
static void compare_recordings(struct run_reducer *reducer, struct digest_job *job)
{
    const struct worker_input *input = job->input;
    const struct identity identity = {reducer->run->name, input->name, input->host, input->cycle};
    struct recording_verdict verdict =
        recording_log_add(&reducer->recordings, &identity, job->digest.rank, &job->digest.recording);
    const char *file = input->files->file.path;
    if (verdict.stub && !reducer->pipeline->settings.steps.count) {
        job_redo_as_stub(job);
        digest_add_notice(&job->digest, reducer->plan, &identity,
                          (struct notice){NOTICE_cycle_incomplete, 1, UNKNOWN, file, verdict.stub});
    }
    if (verdict.other_launch && !reducer->pipeline->selection->one_run)
        digest_add_notice(&job->digest, reducer->plan, &identity,
                          (struct notice){NOTICE_several_launches, 1, UNKNOWN, file, verdict.other_launch});
}

struct error *run_reducer_take(struct run_reducer *reducer, struct digest_job *job)
{
    const struct listener *listener = &reducer->pipeline->listener;
    keep_one_weight_unit(reducer, job);
    compare_recordings(reducer, job);
    struct error *err = heap_failed(&job->digest.heap) ? error_no_memory() : shortage_check(&job->digest.notices);
    if (err)
        return err;
    int64_t start_ns = job->digest.start_ns; // it counts even if none of the worker's time is selected
    if (start_ns != UNKNOWN && (reducer->ctx.start_ns == UNKNOWN || start_ns < reducer->ctx.start_ns))
        reducer->ctx.start_ns = start_ns;
    if (job->digest.unselected || is_redundant(reducer, &job->digest))
        return NULL;
    err = add_digest(reducer, job->input, &job->digest);
    if (err || !job->loaded || !job->loaded->is_open)
        return err;
    struct worker_context *ctx = &job->loaded->ctx;
    err = listener->worker_loaded(listener->context, ctx);
    return !err && heap_failed(ctx->heap) ? error_prefix(error_no_memory(), "%s", ctx->worker->file) : err;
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

static void finish_entry(struct run_reducer *reducer, size_t index)
{
    const struct plan_entry *entry = &reducer->plan->entries.items[index];
    struct table *rows = &reducer->rows[index], *merged = &reducer->merged[index];
    if (entry->analysis->conclude) {
        plan_entry_conclude(entry, &reducer->ctx, rows, merged); // the times of its inputs were moved already
        return;
    }
    table_close_merge(merged);
    table_sort_as_declared(merged);
    move_times(rows, reducer->ctx.start_ns);
    move_times(merged, reducer->ctx.start_ns);
}

// Without `used`, all its inputs count.
static size_t count_uses(const struct analysis *user, const struct analysis *used)
{
    size_t count = 0;
    for (const struct analysis *const *input = user->inputs; input && *input; input++)
        count += !used || *input == used;
    for (const struct analysis *const *input = user->merged_inputs; input && *input; input++)
        count += !used || *input == used;
    return count;
}

// Entries whose inputs are finished.
struct ready_entries {
    struct run_reducer *reducer;
    atomic_size_t *awaited_counts; // by entry of the plan: its inputs that are not
    VEC(size_t) indexes;
};

static void finish_and_go_on(void *argument, size_t index);

static void finish_entries(struct ready_entries *ready)
{
    struct run_reducer *reducer = ready->reducer;
    // Under a limit on address space, what fits in turn may not fit side by side.
    bool shares = reducer->file_bytes >= BYTES_WORTH_SHARING && machine_address_space_bytes() == SIZE_MAX;
    parallel_for(shares ? reducer->ctx.pool : NULL, ready->indexes.count, finish_and_go_on, ready);
    vec_free(&reducer->heap, &ready->indexes);
}

// It recurses on the analyses that take an entry as input, which are declared in the code and have no cycle.
static void finish_and_go_on(void *argument, size_t index)
{
    const struct ready_entries *ready = argument;
    struct run_reducer *reducer = ready->reducer;
    const struct plan *plan = reducer->plan;
    size_t finished = ready->indexes.items[index];
    if (heap_failed(&reducer->heap))
        return;
    finish_entry(reducer, finished);
    struct ready_entries next = {reducer, ready->awaited_counts};
    for (size_t i = finished + 1; i < plan->entries.count; i++) {
        size_t uses = count_uses(plan->entries.items[i].analysis, plan->entries.items[finished].analysis);
        if (uses && atomic_fetch_sub(&next.awaited_counts[i], uses) == uses)
            vec_push(&reducer->heap, &next.indexes, i);
    }
    finish_entries(&next);
}

static void finish_plan(struct run_reducer *reducer)
{
    const struct plan *plan = reducer->plan;
    struct ready_entries ready = {reducer, HEAP_ARRAY(&reducer->heap, atomic_size_t, plan->entries.count)};
    for (size_t i = 0; ready.awaited_counts && i < plan->entries.count; i++) {
        size_t count = count_uses(plan->entries.items[i].analysis, NULL);
        ready.awaited_counts[i] = count;
        if (!count)
            vec_push(&reducer->heap, &ready.indexes, i);
    }
    finish_entries(&ready);
}

struct error *run_reducer_finish(struct run_reducer *reducer)
{
    const struct pipeline *pipeline = reducer->pipeline;
    if (!reducer->ctx.worker_count || !pipeline->listener.run_done)
        return NULL;
    finish_plan(reducer);
    struct error *err = reducer->failure;
    reducer->failure = NULL;
    const struct table **tables = HEAP_ARRAY(&reducer->heap, const struct table *, pipeline->request_count);
    if (err || heap_failed(&reducer->heap))
        return err ? err : error_no_memory();
    for (size_t i = 0; i < pipeline->request_count; i++)
        if (pipeline->requests[i].delivery != DELIVER_STREAM)
            tables[i] = table_of(&reducer->ctx, pipeline->requests[i].analysis,
                                 pipeline->requests[i].delivery == DELIVER_MERGED);
    struct run_result result = {reducer->run, reducer->ctx.worker_count, reducer->file_bytes, tables,
                                reducer->ctx.start_ns};
    return pipeline->listener.run_done(pipeline->listener.context, &result);
}
