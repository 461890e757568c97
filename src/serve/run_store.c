// A run is read by a pipeline with the page's requests, and a worker by the cache, with its layout as the value.
#include "serve/run_store.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct error *run_store_open(struct run_store *store, const struct pipeline *pipeline, struct texts paths)
{
    store->pipeline = *pipeline;
    store->turn = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    worker_cache_init(&store->cache, &store->pipeline, CACHE_SHARED);
    return catalog_open(&store->catalog, &store->pipeline, paths);
}

void run_store_deinit(struct run_store *store)
{
    worker_cache_deinit(&store->cache);
    catalog_deinit(&store->catalog);
}

void run_store_begin_turn(struct run_store *store) { pthread_mutex_lock(&store->turn); }
void run_store_end_turn(struct run_store *store) { pthread_mutex_unlock(&store->turn); }

bool run_store_is_busy(struct run_store *store)
{
    return pthread_mutex_trylock(&store->turn) != 0 || pthread_mutex_unlock(&store->turn) != 0;
}

// ---- Runs

struct pipeline run_store_pipeline(struct run_store *store, const struct run *run, struct discovery *view)
{
    struct pipeline pipeline = store->pipeline;
    worker_cache_trim(&store->cache, budget_shared_bytes(pipeline.memory_bytes) / 4);
    *view = (struct discovery){.runs = {(struct run *)run, 1}, .inputs = {run->inputs, run->input_count}};
    pipeline.discovery = view;
    pipeline.memory_bytes -= worker_cache_held_bytes(&store->cache);
    return pipeline;
}

struct run_packer {
    const struct run_store *store;
    const struct run *run;
    struct served_run *served;
    struct packed_run packed;
    bool *has_timeline; // by input
    const char *first_problem;
};

static void worker_analysed(void *context, const struct worker_input *input, struct worker_context *ctx)
{
    const struct run_packer *packer = context;
    const struct worker *worker = ctx->worker;
    packer->has_timeline[input - packer->run->inputs] =
        worker->extent.start_ns != UNKNOWN || worker->trace.mark_count || worker->trace.memory.count;
}

static struct error *worker_done(void *context, const struct worker_result *result)
{
    struct run_packer *packer = context;
    struct heap *heap = packer->packed.heap;
    if (!result->has_data && result->notices->count && !packer->first_problem)
        packer->first_problem =
            heap_format(heap, "%s: %s", result->notices->items->file, notice_message(heap, result->notices->items));
    return NULL;
}

static struct error *run_done(void *context, const struct run_result *result)
{
    struct run_packer *packer = context;
    struct served_run *served = packer->served;
    packed_run_fill(&packer->packed, result, NULL, packer->store->pipeline.read_options.pool);
    served->graphs = (struct run_graphs){.worker_count = result->worker_count, .start_ns = result->start_ns};
    served->size_bytes = run_graphs_keep(&served->graphs, &served->heap, result->tables + page_request_count());
    packed_run_bundle(&packer->packed, "", &served->bundle);
    CLEANUP(pack_deinit) struct pack pack = {.out.heap = &served->heap};
    pack_contents(&pack, &packer->packed, result->run->input_count);
    for (size_t i = 0; i < result->run->input_count; i++) {
        char id[24];
        snprintf(id, sizeof id, "%" PRIx64, catalog_input_key(&packer->store->catalog, &result->run->inputs[i]).id);
        pack_worker(&pack, result->run->inputs[i].name, id, packer->has_timeline[i] ? TIMELINE_WHOLE : TIMELINE_NONE);
    }
    bundle_add(&served->bundle, "/contents", pack_finish(&pack, &served->heap));
    VEC_EACH (entry, &served->bundle)
        served->size_bytes += entry->packed.size;
    return NULL;
}

static void served_run_destroy(void *served)
{
    heap_deinit(&((struct served_run *)served)->heap);
    free(served);
}

struct error *run_store_read_run(struct run_store *store, const struct run *run, struct cache_entry **entry)
{
    struct served_run *served = calloc(1, sizeof *served);
    if (!served)
        return error_no_memory();
    struct heap *heap = served->bundle.heap = &served->heap;
    struct run_packer packer = {store, run, served, {.heap = heap}, HEAP_ARRAY(heap, bool, run->input_count)};
    struct discovery view;
    struct pipeline pipeline = run_store_pipeline(store, run, &view);
    struct request graphs[GRAPH_TABLE_COUNT];
    for (size_t i = 0; i < GRAPH_TABLE_COUNT; i++)
        graphs[i] = (struct request){graph_analyses[i], DELIVER_ROWS};
    pipeline.requests = page_requests_and(heap, graphs, GRAPH_TABLE_COUNT, &pipeline.request_count);
    pipeline.listener =
        (struct listener){&packer, worker_done, run_done, .needs = NEED_SPANS, .worker_analysed = worker_analysed};
    struct error *err = heap_failed(heap) ? NULL : pipeline_run(&pipeline);
    if (!err && heap_failed(heap))
        err = error_no_memory();
    else if (!err && !served->bundle.count)
        err = error_new("%s", packer.first_problem ? packer.first_problem : "none of its workers is selected");
    if (err) {
        served_run_destroy(served);
        return err;
    }
    *entry = worker_cache_put(&store->cache, catalog_run_key(&store->catalog, run), served->size_bytes, served,
                              served_run_destroy);
    return *entry ? NULL : error_no_memory();
}

// ---- Workers

// Only the whole run tells from where `--from` and `--to` count, so with those it is read first.
static struct error *find_run_start(struct run_store *store, const struct run *run, int64_t *start_ns)
{
    const struct settings *settings = &store->pipeline.settings;
    struct cache_entry *entry = worker_cache_find(&store->cache, catalog_run_key(&store->catalog, run).id, 0);
    struct error *err =
        !entry && (settings->has_from || settings->has_to) ? run_store_read_run(store, run, &entry) : NULL;
    *start_ns = entry ? ((const struct served_run *)entry->value)->graphs.start_ns : UNKNOWN;
    worker_cache_release(&store->cache, entry);
    return err;
}

struct error *run_store_read_worker(struct run_store *store, const struct run *run, const struct worker_input *input,
                                    struct cache_entry **entry)
{
    if (run->saved)
        return error_new("%s is a saved run, which has no timeline", run->name);
    struct worker_request request = {catalog_input_key(&store->catalog, input), run, input,
                                     TIMELINE_LAYOUT_NEEDS | NEED_ARGS, .prepare = timeline_layout_create};
    struct error *err = find_run_start(store, run, &request.run_start_ns);
    if (err)
        return err;
    // With a quarter of the budget free, most workers fit at the first try.
    worker_cache_evict(&store->cache, request.key.id);
    worker_cache_trim(&store->cache, budget_shared_bytes(store->pipeline.memory_bytes) / 4 * 3);
    struct cache_entry *loaded = worker_cache_load(&store->cache, &request);
    if ((err = worker_cache_check(&store->cache, loaded, input)))
        worker_cache_release(&store->cache, loaded);
    else
        *entry = loaded;
    return err;
}
