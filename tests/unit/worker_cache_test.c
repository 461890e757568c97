// The worker cache, on traces that are written for it: several of one size, and one that is eight times as large.
#include "unit.h"

#include "io/json/scanner.h"
#include "pipeline/worker_cache.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { A, B, C, LARGE, INPUT_COUNT };
enum { SPAN_COUNT = 20000 };

static char folder[] = "/tmp/worker_cache_test.XXXXXX";
static struct discovery discovery;
static struct selection selection;
static struct pipeline pipeline = {&discovery, &selection};
static struct worker_cache cache;
static size_t worker_bytes; // what one of the equal workers holds
static size_t least_bytes;  // the least budget in which it can be read, which takes more than that

static const char *path_of(int input)
{
    static char path[sizeof folder + 32];
    snprintf(path, sizeof path, "%s/w%d.json", folder, input);
    return path;
}

static void write_trace(int input)
{
    FILE *file = fopen(path_of(input), "w");
    assert_non_null(file);
    for (int i = 0; i < SPAN_COUNT * (input == LARGE ? 8 : 1); i++)
        fprintf(file, "%c{\"ph\":\"X\",\"name\":\"f\",\"pid\":1,\"tid\":1,\"ts\":%d,\"dur\":1}\n", i ? ',' : '[',
                2 * i);
    fputs("]", file);
    assert_int_equal(fclose(file), 0);
}

static void reset_cache(size_t memory_bytes, enum cache_sharing sharing)
{
    worker_cache_deinit(&cache);
    pipeline.memory_bytes = memory_bytes;
    worker_cache_init(&cache, &pipeline, sharing);
}

static struct cache_entry *load_with(int input, unsigned needs, void *(*prepare)(struct worker_context *))
{
    return worker_cache_load(
        &cache, &(struct worker_request){
                    {(uint64_t)input}, discovery.runs.items, &discovery.inputs.items[input], needs, UNKNOWN, prepare});
}

static struct cache_entry *load(int input) { return load_with(input, NEED_SPANS, NULL); }

static enum worker_refusal try_load(int input)
{
    struct cache_entry *entry = load(input);
    enum worker_refusal refusal = cache_entry_refusal(entry);
    worker_cache_release(&cache, entry);
    return refusal;
}

// It counts as a use.
static bool has(uint64_t id)
{
    struct cache_entry *entry = worker_cache_find(&cache, id, 0);
    worker_cache_release(&cache, entry);
    return entry;
}

static int set_up(__attribute__((unused)) void **state)
{
    assert_non_null(mkdtemp(folder));
    for (int input = 0; input < INPUT_COUNT; input++)
        write_trace(input);
    pipeline.read_options.scanner = json_scanner_at(0);
    pipeline.read_options.chunk_bytes = 16 * KIB;
    assert_null(thread_pool_create(1, &pipeline.read_options.pool));
    selection.one_run = true;
    assert_null(discover(&discovery, (struct texts){(const char *[]){folder}, 1}, &selection, &pipeline.read_options));
    assert_int_equal(discovery.inputs.count, INPUT_COUNT);
    least_bytes = 64 * KIB;
    do
        reset_cache(least_bytes += least_bytes / 8, CACHE_PRIVATE);
    while (try_load(A) && least_bytes < 64 * MIB);
    worker_bytes = worker_cache_held_bytes(&cache);
    assert_true(worker_bytes > SPAN_COUNT * sizeof(struct span));
    return 0;
}

static int tear_down(__attribute__((unused)) void **state)
{
    worker_cache_deinit(&cache);
    thread_pool_destroy(pipeline.read_options.pool);
    discovery_deinit(&discovery);
    for (int input = 0; input < INPUT_COUNT; input++)
        unlink(path_of(input));
    return rmdir(folder);
}

TEST(the_least_recently_used_goes_first)
{
    reset_cache(100 * least_bytes, CACHE_PRIVATE);
    for (int input = A; input <= C; input++)
        assert_int_equal(try_load(input), REFUSAL_NONE);
    assert_true(has(A));
    assert_true(worker_cache_trim(&cache, worker_cache_held_bytes(&cache) - 1));
    assert_false(has(B));
    assert_true(has(C) && has(A));
    assert_true(worker_cache_trim(&cache, worker_cache_held_bytes(&cache) - 1));
    assert_false(has(C));
    assert_true(has(A));
}

TEST(a_load_evicts_what_is_in_its_way)
{
    reset_cache(least_bytes, CACHE_PRIVATE);
    assert_int_equal(try_load(A), REFUSAL_NONE);
    assert_int_equal(try_load(B), REFUSAL_NONE);
    assert_true(has(B) && !has(A));
    assert_int_equal(worker_cache_held_bytes(&cache), worker_bytes);
}

TEST(a_pinned_worker_stays)
{
    reset_cache(least_bytes, CACHE_PRIVATE);
    struct cache_entry *pinned = load(A);
    assert_false(worker_cache_trim(&cache, 0));
    assert_int_equal(try_load(B), REFUSAL_OVER_BUDGET);
    assert_int_equal(pinned->loaded.worker.trace.span_count, SPAN_COUNT);
    worker_cache_release(&cache, pinned);
    assert_int_equal(try_load(B), REFUSAL_NONE);
}

TEST(a_worker_that_does_not_fit_is_refused_by_name)
{
    reset_cache(least_bytes, CACHE_PRIVATE);
    struct cache_entry *entry = load(LARGE);
    assert_int_equal(cache_entry_refusal(entry), REFUSAL_OVER_BUDGET);
    struct error *err = worker_cache_check(&cache, entry, &discovery.inputs.items[LARGE]);
    assert_true(bytes_starts(bytes_of(err->message), "w3 needs more memory than the limit of "));
    error_destroy(err);
    assert_false(has(LARGE));
    worker_cache_release(&cache, entry);
    assert_int_equal(worker_cache_held_bytes(&cache), 0);
    assert_int_equal(try_load(A), REFUSAL_NONE);
}

static void *take_the_whole_budget(struct worker_context *ctx)
{
    return heap_alloc(ctx->heap, pipeline.memory_bytes, 1);
}

TEST(what_could_never_fit_evicts_nothing)
{
    reset_cache(3 * least_bytes, CACHE_PRIVATE);
    assert_int_equal(try_load(A), REFUSAL_NONE);
    struct cache_entry *entry = load_with(B, NEED_SPANS, take_the_whole_budget);
    assert_int_equal(cache_entry_refusal(entry), REFUSAL_OVER_BUDGET);
    worker_cache_release(&cache, entry);
    assert_true(has(A) && !has(B));
}

TEST(a_worker_that_outgrows_the_budget_goes_with_its_pin)
{
    reset_cache(least_bytes, CACHE_PRIVATE);
    struct cache_entry *entry = load(A);
    assert_null(take_the_whole_budget(&entry->loaded.ctx));
    assert_int_equal(cache_entry_refusal(entry), REFUSAL_OVER_BUDGET);
    worker_cache_release(&cache, entry);
    assert_false(has(A));
    assert_int_equal(worker_cache_held_bytes(&cache), 0);
}

TEST(more_needs_take_a_new_reading)
{
    reset_cache(100 * least_bytes, CACHE_PRIVATE);
    struct cache_entry *plain = load(A);
    assert_null(worker_cache_find(&cache, A, NEED_SPANS | NEED_ARGS));
    struct cache_entry *rich = load_with(A, NEED_SPANS | NEED_ARGS, NULL);
    assert_ptr_equal(worker_cache_find(&cache, A, NEED_SPANS), rich);
    worker_cache_release(&cache, rich);
    size_t both_bytes = worker_cache_held_bytes(&cache);
    worker_cache_release(&cache, plain);
    assert_int_equal(worker_cache_held_bytes(&cache), both_bytes - worker_bytes);
    worker_cache_release(&cache, rich);
}

static void set_flag(void *flag) { atomic_store((atomic_bool *)flag, true); }

TEST(other_values_share_the_budget)
{
    enum { ID = A + CACHE_BUCKETS }; // in the worker's bucket
    static atomic_bool destroyed;
    reset_cache(least_bytes, CACHE_PRIVATE);
    assert_int_equal(try_load(A), REFUSAL_NONE);
    worker_cache_release(&cache,
                         worker_cache_put(&cache, (struct cache_key){ID}, 2 * least_bytes, &destroyed, set_flag));
    assert_true(has(ID) && !has(A) && !destroyed);
    assert_int_equal(try_load(A), REFUSAL_NONE);
    assert_true(destroyed && !has(ID));
}

static void *evict_all(void *done)
{
    worker_cache_trim(&cache, 0);
    set_flag(done);
    return NULL;
}

TEST(eviction_from_a_shared_cache_waits_for_readers)
{
    static atomic_bool done;
    pthread_t owner;
    reset_cache(least_bytes, CACHE_SHARED);
    struct cache_entry *pinned = load(A);
    assert_int_equal(pthread_create(&owner, NULL, evict_all, &done), 0);
    while (has(A) && !done)
        usleep(1000);
    usleep(20000);
    assert_false(done);
    assert_int_equal(pinned->loaded.worker.trace.span_count, SPAN_COUNT);
    worker_cache_release(&cache, pinned);
    pthread_join(owner, NULL);
    assert_int_equal(worker_cache_held_bytes(&cache), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_least_recently_used_goes_first),
        cmocka_unit_test(a_load_evicts_what_is_in_its_way),
        cmocka_unit_test(a_pinned_worker_stays),
        cmocka_unit_test(a_worker_that_does_not_fit_is_refused_by_name),
        cmocka_unit_test(what_could_never_fit_evicts_nothing),
        cmocka_unit_test(a_worker_that_outgrows_the_budget_goes_with_its_pin),
        cmocka_unit_test(more_needs_take_a_new_reading),
        cmocka_unit_test(other_values_share_the_budget),
        cmocka_unit_test(eviction_from_a_shared_cache_waits_for_readers),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
