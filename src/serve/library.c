#include "serve/library.h"

#include "base/machine.h"
#include "pipeline/saved/open.h"
#include "pipeline/shortage.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

// A shared file system is asked at most this often, and for at most a twentieth of the time.
#define LEAST_SURVEY_GAP_NS INT64_C(1000000000)
enum { SURVEY_GAP_FACTOR = 20 };

// ---- Surveys

static uint64_t hash_text(const char *text, uint64_t seed) { return XXH64(text, strlen(text), seed); }

static uint64_t version_of(const struct worker_input *input)
{
    uint64_t version = 0;
    for (size_t i = 0; i < input->file_count; i++) {
        struct stat status = {0};
        stat(input->files[i].file.path, &status);
        int64_t facts[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec, (int64_t)status.st_ino};
        version = XXH64(facts, sizeof facts, hash_text(input->files[i].file.path, version));
    }
    return version;
}

static void survey_destroy(struct survey *survey)
{
    if (!survey)
        return;
    discovery_deinit(&survey->own);
    heap_deinit(&survey->heap);
    free(survey);
}

static bool stamp_all(struct survey *survey)
{
    const struct discovery *discovery = survey->discovery;
    survey->runs = HEAP_ARRAY(&survey->heap, struct stamp, discovery->runs.count);
    survey->inputs = HEAP_ARRAY(&survey->heap, struct stamp, discovery->inputs.count);
    for (size_t r = 0; survey->runs && survey->inputs && r < discovery->runs.count; r++) {
        const struct run *run = &discovery->runs.items[r];
        struct stamp *stamp = &survey->runs[r], *inputs = survey->inputs + (run->inputs - discovery->inputs.items);
        stamp->id = hash_text(run->name, hash_text(run->folder, 0));
        for (size_t i = 0; i < run->input_count; i++)
            inputs[i] = (struct stamp){hash_text(run->inputs[i].name, stamp->id), version_of(&run->inputs[i])};
        stamp->version = XXH64(inputs, run->input_count * sizeof *inputs, 0);
    }
    return !heap_failed(&survey->heap);
}

struct error *library_open(struct library *library, const struct pipeline *pipeline, struct texts paths)
{
    *library = (struct library){*pipeline, paths, PTHREAD_RWLOCK_INITIALIZER, calloc(1, sizeof(struct survey))};
    if (!library->survey)
        return error_no_memory();
    library->survey->discovery = pipeline->discovery;
    // What came through a pipe cannot be searched again.
    library->survey_due_ns =
        pipeline->discovery->search.spools.count ? INT64_MAX : machine_now_ns() + LEAST_SURVEY_GAP_NS;
    return stamp_all(library->survey) ? NULL : error_no_memory();
}

bool library_survey_is_due(const struct library *library) { return machine_now_ns() >= library->survey_due_ns; }

void library_survey(struct library *library)
{
    int64_t start_ns = machine_now_ns();
    struct survey *survey = calloc(1, sizeof *survey);
    if (!survey)
        return;
    survey->discovery = &survey->own;
    struct error *err =
        discover(&survey->own, library->paths, library->pipeline.selection, &library->pipeline.read_options);
    err = err ? err : saved_open_all(&survey->own, library->pipeline.selection);
    if (!err && stamp_all(survey)) {
        struct survey *old = library->survey;
        pthread_rwlock_wrlock(&library->lock);
        library->survey = survey;
        pthread_rwlock_unlock(&library->lock);
        survey = old;
    }
    error_destroy(err);
    survey_destroy(survey);
    int64_t now_ns = machine_now_ns();
    library->survey_due_ns = now_ns + max_i64(LEAST_SURVEY_GAP_NS, SURVEY_GAP_FACTOR * (now_ns - start_ns));
}

struct stamp library_run_stamp(const struct library *library, const struct run *run)
{
    return library->survey->runs[run - library->survey->discovery->runs.items];
}

struct stamp library_unit_stamp(const struct library *library, const struct worker_input *input)
{
    return library->survey->inputs[input - library->survey->discovery->inputs.items];
}

const struct run *library_run(const struct library *library, uint64_t id)
{
    VEC_EACH (run, &library->survey->discovery->runs)
        if (library_run_stamp(library, run).id == id)
            return run;
    return NULL;
}

const struct worker_input *library_unit(const struct library *library, const struct run *run, uint64_t id)
{
    for (size_t i = 0; i < run->input_count; i++)
        if (library_unit_stamp(library, &run->inputs[i]).id == id)
            return &run->inputs[i];
    return NULL;
}

// ---- Holdings

void library_hold(struct library *library) { pthread_rwlock_rdlock(&library->lock); }
void library_release(struct library *library) { pthread_rwlock_unlock(&library->lock); }

const struct holding *library_find(struct library *library, uint64_t id)
{
    struct holding *holding = library->holdings;
    while (holding && holding->stamp.id != id)
        holding = holding->next;
    if (holding)
        holding->used_at = ++library->clock;
    return holding;
}

static void holding_destroy(struct holding *holding)
{
    if (holding->loaded.is_open) {
        loaded_worker_close(&holding->loaded);
        budget_deinit(&holding->budget);
    }
    heap_deinit(&holding->heap);
    free(holding);
}

static void let_go(struct library *library, struct holding **link)
{
    struct holding *holding = *link;
    pthread_rwlock_wrlock(&library->lock);
    *link = holding->next;
    pthread_rwlock_unlock(&library->lock);
    library->held_bytes -= holding->bytes;
    holding_destroy(holding);
}

static void let_go_of(struct library *library, uint64_t id)
{
    for (struct holding **link = &library->holdings; *link; link = &(*link)->next) {
        if ((*link)->stamp.id == id) {
            let_go(library, link);
            return;
        }
    }
}

// Those unused for longest go first.
static void shrink_to(struct library *library, size_t most_bytes)
{
    while (library->holdings && (library->held_bytes > most_bytes || !most_bytes)) {
        struct holding **oldest = &library->holdings;
        for (struct holding **link = oldest; *link; link = &(*link)->next)
            if ((*link)->used_at < (*oldest)->used_at)
                oldest = link;
        let_go(library, oldest);
    }
}

static void keep(struct library *library, struct holding *holding)
{
    let_go_of(library, holding->stamp.id);
    holding->used_at = ++library->clock;
    library->held_bytes += holding->bytes;
    pthread_rwlock_wrlock(&library->lock);
    holding->next = library->holdings;
    library->holdings = holding;
    pthread_rwlock_unlock(&library->lock);
}

void library_deinit(struct library *library)
{
    shrink_to(library, 0);
    survey_destroy(library->survey);
}

// ---- Runs

struct pipeline library_pipeline(struct library *library, const struct run *run, struct discovery *view)
{
    struct pipeline pipeline = library->pipeline;
    shrink_to(library, budget_shared_bytes(pipeline.memory_bytes) / 4);
    *view = (struct discovery){.runs = {(struct run *)run, 1}, .inputs = {run->inputs, run->input_count}};
    pipeline.discovery = view;
    pipeline.memory_bytes -= library->held_bytes;
    return pipeline;
}

struct digesting {
    struct library *library;
    const struct run *run;
    struct holding *holding;
    struct packed_run packed;
    bool *has_timeline; // by unit
    const char *first_problem;
};

static void worker_analysed(void *context, const struct worker_input *input, struct worker_context *ctx)
{
    const struct digesting *digesting = context;
    const struct worker *worker = ctx->worker;
    digesting->has_timeline[input - digesting->run->inputs] =
        worker->extent.start_ns != UNKNOWN || worker->trace.mark_count || worker->trace.memory.count;
}

static struct error *worker_done(void *context, const struct worker_result *result)
{
    struct digesting *digesting = context;
    struct heap *heap = digesting->packed.heap;
    if (!result->has_data && result->notices->count && !digesting->first_problem)
        digesting->first_problem =
            heap_format(heap, "%s: %s", result->notices->items->file, notice_message(heap, result->notices->items));
    return NULL;
}

static struct error *run_done(void *context, const struct run_result *result)
{
    struct digesting *digesting = context;
    struct holding *holding = digesting->holding;
    packed_run_fill(&digesting->packed, result, NULL, digesting->library->pipeline.read_options.pool);
    holding->start_ns = result->start_ns;
    packed_run_bundle(&digesting->packed, "", &holding->bundle);
    CLEANUP(pack_deinit) struct pack pack = {.out.heap = &holding->heap};
    pack_contents(&pack, &digesting->packed, result->run->input_count);
    for (size_t i = 0; i < result->run->input_count; i++) {
        char id[24];
        snprintf(id, sizeof id, "%" PRIx64, library_unit_stamp(digesting->library, &result->run->inputs[i]).id);
        pack_worker(&pack, result->run->inputs[i].name, id,
                    digesting->has_timeline[i] ? TIMELINE_WHOLE : TIMELINE_NONE);
    }
    bundle_add(&holding->bundle, "/contents", pack_finish(&pack, &holding->heap));
    VEC_EACH (entry, &holding->bundle)
        holding->bytes += entry->packed.size;
    return NULL;
}

struct error *library_read_run(struct library *library, const struct run *run)
{
    struct holding *holding = calloc(1, sizeof *holding);
    if (!holding)
        return error_no_memory();
    struct heap *heap = holding->bundle.heap = &holding->heap;
    holding->stamp = library_run_stamp(library, run);
    struct digesting digesting = {library, run, holding, {.heap = heap}, HEAP_ARRAY(heap, bool, run->input_count)};
    struct discovery view;
    struct pipeline pipeline = library_pipeline(library, run, &view);
    pipeline.requests = page_requests(heap, &pipeline.request_count);
    pipeline.listener =
        (struct listener){&digesting, worker_done, run_done, .needs = NEED_SPANS, .worker_analysed = worker_analysed};
    struct error *err = heap_failed(heap) ? NULL : pipeline_run(&pipeline);
    if (!err && heap_failed(heap))
        err = error_no_memory();
    else if (!err && !holding->bundle.count)
        err = error_new("%s", digesting.first_problem ? digesting.first_problem : "none of its workers is selected");
    if (err)
        holding_destroy(holding);
    else
        keep(library, holding);
    return err;
}

// ---- Workers

// Fails if it does not fit beside what is held.
static struct error *load(struct library *library, const struct run *run, const struct worker_input *input,
                          int64_t start_ns, struct holding **result)
{
    struct holding *holding = calloc(1, sizeof *holding);
    if (!holding)
        return error_no_memory();
    const struct pipeline *pipeline = &library->pipeline;
    struct loaded_worker *loaded = &holding->loaded;
    struct heap *heap = &loaded->worker.heap;
    budget_init(&holding->budget, pipeline->memory_bytes - min_size(library->held_bytes, pipeline->memory_bytes));
    struct load_options terms = {pipeline, &pipeline->read_options,           &holding->budget,
                                 0,        TIMELINE_LAYOUT_NEEDS | NEED_ARGS, start_ns};
    loaded_worker_open(loaded, &terms, run, input);
    if (!heap_failed(heap))
        timeline_layout_init(&holding->layout, &loaded->ctx, true);
    holding->stamp = library_unit_stamp(library, input);
    holding->bytes = loaded->account.used_bytes;
    if (!loaded_worker_ran_short(loaded)) {
        *result = holding;
        return NULL;
    }
    struct error *err = loaded->account.state == ACCOUNT_OPEN
                            ? shortage_check(&loaded->worker.notices)
                            : error_new("%s needs more memory than the limit of %.1f MiB, which --memory sets",
                                        input->name, (double)pipeline->memory_bytes / (double)MIB);
    holding_destroy(holding);
    return err ? err : error_prefix(error_no_memory(), "%s", input->name);
}

struct error *library_read_worker(struct library *library, const struct run *run, const struct worker_input *input)
{
    if (run->saved)
        return error_new("%s is a saved run, which has no timeline", run->name);
    const struct pipeline *pipeline = &library->pipeline;
    uint64_t run_id = library_run_stamp(library, run).id;
    // Only the whole run tells from where these count.
    if ((pipeline->settings.has_from || pipeline->settings.has_to) && !library_find(library, run_id)) {
        struct error *err = library_read_run(library, run);
        if (err)
            return err;
    }
    const struct holding *tables = library_find(library, run_id);
    int64_t start_ns = tables ? tables->start_ns : UNKNOWN;
    let_go_of(library, library_unit_stamp(library, input).id);
    size_t shared_bytes = budget_shared_bytes(pipeline->memory_bytes);
    shrink_to(library, shared_bytes / 4 * 3);
    struct holding *holding = NULL;
    struct error *err;
    while ((err = load(library, run, input, start_ns, &holding)) && library->holdings) {
        error_destroy(err);
        shrink_to(library, library->held_bytes > shared_bytes / 16 ? shared_bytes / 16 : 0);
    }
    if (holding)
        keep(library, holding);
    return err;
}
