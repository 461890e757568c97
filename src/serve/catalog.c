// Each refresh runs discovery anew and swaps in the result. Ids are hashes of names, and versions are hashes of the
// files' own.
#include "serve/catalog.h"

#include "base/machine.h"
#include "pipeline/saved/read.h"

#include <stdlib.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

// A shared file system is asked at most this often, and for at most a twentieth of the time.
#define LEAST_REFRESH_GAP_NS INT64_C(1000000000)
enum { REFRESH_GAP_FACTOR = 20 };

// The result of one search of the PATHs.
struct catalog_snapshot {
    struct heap heap;
    struct discovery own; // unused by the first snapshot, which borrows the command's
    const struct discovery *discovery;
    struct cache_key *runs, *inputs;
    atomic_size_t holder_count;
    struct catalog_snapshot *older; // that was still held when it was replaced
};

static uint64_t hash_text(const char *text, uint64_t seed) { return XXH64(text, strlen(text), seed); }

static uint64_t version_of(const struct worker_input *input)
{
    uint64_t version = 0;
    for (size_t i = 0; i < input->file_count; i++) {
        struct file_status status;
        uint64_t own = file_stat(input->files[i].file, FOLLOW_LINKS, &status) ? 0 : status.version;
        version = XXH64(&own, sizeof own, hash_text(input->files[i].file.path, version));
    }
    return version;
}

static void snapshot_destroy(struct catalog_snapshot *snapshot)
{
    if (!snapshot)
        return;
    discovery_deinit(&snapshot->own);
    heap_deinit(&snapshot->heap);
    free(snapshot);
}

static void destroy_unheld(struct catalog_snapshot **link)
{
    for (struct catalog_snapshot *snapshot; (snapshot = *link);) {
        if (snapshot->holder_count) {
            link = &snapshot->older;
        } else {
            *link = snapshot->older;
            snapshot_destroy(snapshot);
        }
    }
}

static bool compute_keys(struct catalog_snapshot *snapshot)
{
    const struct discovery *discovery = snapshot->discovery;
    snapshot->runs = HEAP_ARRAY(&snapshot->heap, struct cache_key, discovery->runs.count);
    snapshot->inputs = HEAP_ARRAY(&snapshot->heap, struct cache_key, discovery->inputs.count);
    for (size_t r = 0; snapshot->runs && snapshot->inputs && r < discovery->runs.count; r++) {
        const struct run *run = &discovery->runs.items[r];
        struct cache_key *key = &snapshot->runs[r],
                         *inputs = snapshot->inputs + (run->inputs - discovery->inputs.items);
        key->id = hash_text(run->name, hash_text(run->folder, 0));
        for (size_t i = 0; i < run->input_count; i++)
            inputs[i] = (struct cache_key){hash_text(run->inputs[i].name, key->id), version_of(&run->inputs[i])};
        key->version = XXH64(inputs, run->input_count * sizeof *inputs, 0);
    }
    return !heap_failed(&snapshot->heap);
}

struct error *catalog_open(struct catalog *catalog, const struct pipeline *pipeline, struct texts paths)
{
    *catalog =
        (struct catalog){pipeline, paths, PTHREAD_RWLOCK_INITIALIZER, calloc(1, sizeof(struct catalog_snapshot))};
    if (!catalog->snapshot)
        return error_no_memory();
    catalog->snapshot->discovery = pipeline->discovery;
    // What came through a pipe cannot be searched again.
    catalog->refresh_due_ns =
        pipeline->discovery->search.spools.count ? INT64_MAX : machine_now_ns() + LEAST_REFRESH_GAP_NS;
    return compute_keys(catalog->snapshot) ? NULL : error_no_memory();
}

void catalog_deinit(struct catalog *catalog) { destroy_unheld(&catalog->snapshot); }

void catalog_lock(struct catalog *catalog) { pthread_rwlock_rdlock(&catalog->lock); }
void catalog_unlock(struct catalog *catalog) { pthread_rwlock_unlock(&catalog->lock); }

bool catalog_is_stale(const struct catalog *catalog) { return machine_now_ns() >= catalog->refresh_due_ns; }

void catalog_refresh(struct catalog *catalog)
{
    int64_t start_ns = machine_now_ns();
    struct catalog_snapshot *snapshot = calloc(1, sizeof *snapshot);
    if (!snapshot)
        return;
    snapshot->discovery = &snapshot->own;
    struct error *err =
        discover(&snapshot->own, catalog->paths, catalog->pipeline->selection, &catalog->pipeline->read_options);
    err = err ? err : saved_open_all(&snapshot->own, catalog->pipeline->selection);
    if (!err && compute_keys(snapshot)) {
        snapshot->older = catalog->snapshot;
        pthread_rwlock_wrlock(&catalog->lock);
        catalog->snapshot = snapshot;
        pthread_rwlock_unlock(&catalog->lock);
        destroy_unheld(&snapshot->older);
    } else {
        snapshot_destroy(snapshot);
    }
    error_destroy(err);
    int64_t now_ns = machine_now_ns();
    catalog->refresh_due_ns = now_ns + max_i64(LEAST_REFRESH_GAP_NS, REFRESH_GAP_FACTOR * (now_ns - start_ns));
}

struct catalog_snapshot *catalog_hold(struct catalog *catalog)
{
    catalog->snapshot->holder_count++;
    return catalog->snapshot;
}

void catalog_let_go(struct catalog_snapshot *snapshot) { snapshot->holder_count--; }

const struct discovery *catalog_discovery(const struct catalog *catalog) { return catalog->snapshot->discovery; }

struct cache_key catalog_run_key(const struct catalog *catalog, const struct run *run)
{
    return catalog->snapshot->runs[run - catalog->snapshot->discovery->runs.items];
}

struct cache_key catalog_input_key(const struct catalog *catalog, const struct worker_input *input)
{
    return catalog->snapshot->inputs[input - catalog->snapshot->discovery->inputs.items];
}

const struct run *catalog_find_run(const struct catalog *catalog, uint64_t id)
{
    VEC_EACH (run, &catalog->snapshot->discovery->runs)
        if (catalog_run_key(catalog, run).id == id)
            return run;
    return NULL;
}

const struct worker_input *catalog_find_input(const struct catalog *catalog, const struct run *run, uint64_t id)
{
    for (size_t i = 0; i < run->input_count; i++)
        if (catalog_input_key(catalog, &run->inputs[i]).id == id)
            return &run->inputs[i];
    return NULL;
}
