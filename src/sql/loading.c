// Brings tables and workers into memory when a query reaches them.
#include "pipeline/saved/replay.h"
#include "pipeline/shortage.h"
#include "sql/internal.h"

enum { MOST_WATCHED_READS = 8 }; // of one worker; see database_watch_reading

struct loading {
    struct database *database;
    size_t first_unit;                 // where the pipeline's units start among the database's
    const struct worker_input *inputs; // the pipeline's
    struct unit_rows **into;           // by request
    size_t count;
    bool is_watched;
};

// `shelf` is null for a read of all workers, which happens at most once for each table.
static struct loading loading_begin(struct database *database, struct shelf *shelf)
{
    bool is_watched = database->watch_reading && (!shelf || shelf->read_count++ < MOST_WATCHED_READS);
    if (is_watched)
        database->watch_reading(database->watch_context, true);
    return (struct loading){database, .is_watched = is_watched};
}

static void loading_end(struct loading *loading)
{
    if (loading->is_watched)
        loading->database->watch_reading(loading->database->watch_context, false);
}

static struct error *report(struct database *database, size_t input, const struct worker_result *result)
{
    const struct listener *listener = &database->pipeline->listener;
    if (atomic_load(&database->interrupted))
        return error_new("interrupted");
    bool is_first = !database->shelves[input].reported;
    database->shelves[input].reported = true;
    return is_first && listener->worker_done ? listener->worker_done(listener->context, result) : NULL;
}

// `unit` is SIZE_MAX for the rows of a run.
static struct error *keep_rows(const struct loading *loading, const struct table *const *tables, size_t input)
{
    for (size_t i = 0; i < loading->count; i++) {
        struct unit_rows *into = loading->into[i];
        size_t before = into->table.row_count;
        if (!tables[i])
            continue;
        table_append(&into->table, tables[i], NULL);
        while (input != SIZE_MAX && into->ends.count <= input && !heap_failed(into->table.heap))
            vec_push(into->table.heap, &into->ends, into->ends.count < input ? before : into->table.row_count);
        if (heap_failed(into->table.heap))
            return error_no_memory();
    }
    return NULL;
}

static struct error *worker_done(void *context, const struct worker_result *result)
{
    const struct loading *loading = context;
    size_t input = loading->first_unit + (size_t)(result->input - loading->inputs);
    struct error *err = report(loading->database, input, result);
    return err ? err : keep_rows(loading, result->tables, input);
}

static struct error *run_done(void *loading, const struct run_result *result)
{
    return keep_rows(loading, result->tables, SIZE_MAX);
}

static void progress(void *context, struct progress progress)
{
    const struct listener *listener = &((const struct loading *)context)->database->pipeline->listener;
    if (listener->progress)
        listener->progress(listener->context, progress);
}

static struct error *run_pipeline(struct loading *loading, const struct discovery *discovery,
                                  const struct request *requests)
{
    struct pipeline pipeline = *loading->database->pipeline;
    pipeline.discovery = discovery;
    pipeline.requests = requests;
    pipeline.request_count = loading->count;
    pipeline.listener = (struct listener){loading, worker_done, run_done, .progress = progress};
    loading->inputs = discovery->inputs.items;
    return pipeline_run(&pipeline);
}

struct error *load_stored(struct database *database)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    CLEANUP(loading_end) struct loading loading = loading_begin(database, NULL);
    struct request *requests = HEAP_ARRAY(&heap, struct request, database->stored_count);
    if (!requests || !(loading.into = HEAP_ARRAY(&heap, struct unit_rows *, database->stored_count)))
        return error_no_memory();
    struct stored *end = database->stored + database->stored_count;
    for (struct stored *stored = database->stored; stored < end; stored++) {
        if (stored->wanted && !stored->is_loaded) {
            table_truncate(&stored->rows.table, stored->rows.ends.count = 0);
            requests[loading.count] = request_for_rows(stored->analysis);
            loading.into[loading.count++] = &stored->rows;
        }
    }
    struct error *err = run_pipeline(&loading, database->pipeline->discovery, requests);
    for (struct stored *stored = database->stored; !err && stored < end; stored++)
        stored->is_loaded |= stored->wanted;
    return err;
}

struct error *load_worker_rows(struct database *database, size_t input, struct unit_rows *rows,
                               const struct analysis *analysis)
{
    CLEANUP(loading_end) struct loading loading = loading_begin(database, &database->shelves[input]);
    loading.first_unit = input;
    loading.into = &rows;
    loading.count = 1;
    struct run run = *database->shelves[input].run;
    run.inputs = &database->pipeline->discovery->inputs.items[input];
    run.input_count = 1;
    struct request request = request_for_rows(analysis);
    return run_pipeline(&loading, &(struct discovery){.runs = {&run, 1, 1}, .inputs = {run.inputs, 1, 1}}, &request);
}

// ---- Workers

static void drop(struct database *database, struct shelf *shelf)
{
    if (shelf->loaded && !shelf->user_count) {
        loaded_worker_close(shelf->loaded);
        budget_deinit(&shelf->budget);
        database->held_bytes -= shelf->held_bytes;
        heap_free(&database->heap, shelf->loaded);
        shelf->loaded = NULL;
    }
}

void drop_workers(struct database *database)
{
    for (size_t i = 0; database->shelves && i < database->pipeline->discovery->inputs.count; i++)
        drop(database, &database->shelves[i]);
}

static struct error *find_starts(struct loading *loading)
{
    struct database *database = loading->database;
    struct pipeline pipeline = *database->pipeline;
    if (database->starts_ns ||
        !(database->raw_needs & NEED_RUN_START || pipeline.settings.has_from || pipeline.settings.has_to))
        return NULL;
    int64_t *starts_ns = HEAP_ARRAY(&database->heap, int64_t, pipeline.discovery->runs.count);
    pipeline.listener = (struct listener){loading, .progress = progress};
    struct error *err = starts_ns ? pipeline_find_starts(&pipeline, starts_ns) : error_no_memory();
    database->starts_ns = err ? NULL : starts_ns;
    return err;
}

static struct error *load_worker(struct database *database, size_t index)
{
    struct shelf *shelf = &database->shelves[index];
    CLEANUP(loading_end) struct loading loading = loading_begin(database, shelf);
    struct pipeline pipeline = *database->pipeline;
    const struct worker_input *input = &pipeline.discovery->inputs.items[index];
    struct error *err = shelf->run->saved ? replay_refusal(shelf->run, "this query needs") : find_starts(&loading);
    if (err || !(shelf->loaded = HEAP_ARRAY(&database->heap, struct loaded_worker, 1)))
        return err ? err : error_no_memory();
    // Each has a budget of its own: with one thread, a load that waited for another to make way would wait for ever.
    struct budget *budget = &shelf->budget;
    budget_init(budget, pipeline.memory_bytes - min_size(database->held_bytes, pipeline.memory_bytes));
    int64_t start_ns = database->starts_ns ? database->starts_ns[shelf->run - pipeline.discovery->runs.items] : UNKNOWN;
    shelf->needs = database->raw_needs;
    shelf->load_count++;
    loaded_worker_open(
        shelf->loaded,
        &(struct load_options){database->pipeline, &pipeline.read_options, budget, 0, shelf->needs, start_ns},
        shelf->run, input);
    const struct worker *worker = &shelf->loaded->worker;
    database->held_bytes += shelf->held_bytes = budget->used_bytes;
    if (heap_failed(&worker->heap))
        return error_new("%s: there is not enough memory for it; see --memory", input->files->file.path);
    err = shortage_check(&worker->notices);
    return err ? err
               : report(database, index,
                        &(struct worker_result){shelf->run, input, &worker->notices, worker_has_data(worker)});
}

struct error *borrow_worker(struct database *database, size_t input, struct worker_context **ctx)
{
    struct shelf *shelf = &database->shelves[input];
    *ctx = NULL;
    if (database->raw_needs & ~shelf->needs)
        drop(database, shelf);
    if (database->latest && database->latest != shelf && database->latest->load_count == 1)
        drop(database, database->latest);
    if (!shelf->loaded && database->held_bytes > budget_shared_bytes(database->pipeline->memory_bytes) / 2)
        drop_workers(database);
    database->latest = shelf;
    struct error *err = shelf->loaded ? NULL : load_worker(database, input);
    if (err || !shelf->loaded) {
        drop(database, shelf);
        return err;
    }
    if (shelf->loaded->outcome == LOAD_SELECTED) {
        *ctx = &shelf->loaded->ctx;
        shelf->user_count++;
    }
    return NULL;
}

// The latest worker stays, for a join or the next statement. So does one that had to be read twice.
void give_back_worker(struct database *database, size_t input)
{
    struct shelf *shelf = &database->shelves[input];
    shelf->user_count--;
    if ((shelf != database->latest && shelf->load_count == 1) || heap_failed(&shelf->loaded->worker.heap))
        drop(database, shelf);
}
