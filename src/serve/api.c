#include "serve/api.h"

#include "base/text.h"
#include "output/page/html.h"
#include "output/page/scene.h"
#include "serve/query.h"

#include <inttypes.h>
#include <stdlib.h>

enum { STATUS_BAD_REQUEST = 400, STATUS_NOT_FOUND = 404, STATUS_UNREADABLE = 422 };
// What one scene may hold, whatever is asked for.
enum { MOST_COLUMNS_IN_SCENE = 16384, MOST_PIECES = 500000, MOST_ARROWS = 4000 };

struct asking {
    const struct api *api;
    struct library *store;
    struct catalog *catalog;
    struct bytes rest; // of the path
    struct question question;
    bool may_wait;
    struct answer *answer;
    struct pack pack;
    struct cache_entry *pinned; // until the answer is made
};

// These return true, as a service does that has answered.
static bool fail(struct asking *asking, int status, const char *message)
{
    answer_failure(asking->answer, status, message);
    return true;
}

static bool fail_with(struct asking *asking, struct error *err)
{
    answer_failure(asking->answer, STATUS_UNREADABLE, err->message);
    error_destroy(err);
    return true;
}

static bool not_found(struct asking *asking)
{
    return fail(asking, STATUS_NOT_FOUND, "There is nothing at this address.");
}

static bool send_pack(struct asking *asking)
{
    buffer_add(&asking->answer->body, pack_finish(&asking->pack, asking->pack.out.heap));
    return true;
}

static struct bytes take_word(struct asking *asking)
{
    struct bytes word = BYTES("");
    bytes_split(&asking->rest, '/', &word);
    return word;
}

static uint64_t id_of(struct bytes word)
{
    char *end;
    uint64_t id = strtoull(word.data, &end, 16); // the path ends in NUL
    return end == word.data + word.size ? id : 0;
}

// The rest of the path must be just this many numbers, small enough to add to any time.
static bool take_numbers(struct asking *asking, int64_t *numbers, size_t count)
{
    const int64_t most = INT64_C(1) << 61;
    for (size_t i = 0; i < count; i++)
        if (!text_to_integer(take_word(asking), &numbers[i]) || numbers[i] >= most || numbers[i] <= -most)
            return false;
    return !asking->rest.data;
}

static bool answer_index(struct asking *asking)
{
    struct catalog *catalog = asking->catalog;
    struct heap *heap = asking->pack.out.heap;
    if (catalog_is_stale(catalog)) {
        if (!asking->may_wait)
            return false;
        catalog_refresh(catalog);
    }
    VEC(struct listed_run) runs = {0};
    VEC_EACH (run, &catalog_discovery(catalog)->runs) {
        struct cache_key key = catalog_run_key(catalog, run);
        vec_push(heap, &runs,
                 (struct listed_run){run->name, heap_format(heap, "%" PRIx64, key.id),
                                     heap_format(heap, "%" PRIx64, key.version)});
    }
    pack_index(&asking->pack, (struct page_index){asking->api->title, NULL, true, runs.items, runs.count});
    return send_pack(asking);
}

// A reader starts with the contents, or with a worker's layout, so only those look for a newer version. What follows
// comes from the same reading, however fast the files grow.
static bool pin_cached(struct asking *asking, struct cache_key key, bool must_be_current)
{
    struct worker_cache *cache = &asking->store->cache;
    struct cache_entry *entry = worker_cache_find(cache, key.id, 0);
    if (entry && (!must_be_current || entry->key.version == key.version))
        asking->pinned = entry;
    else
        worker_cache_release(cache, entry);
    return asking->pinned;
}

static bool answer_table(struct asking *asking, const struct run *run, struct bytes name)
{
    if (!pin_cached(asking, catalog_run_key(asking->catalog, run), bytes_is(name, "contents"))) {
        if (!asking->may_wait)
            return false;
        struct error *err = run_store_read_run(asking->store, run, &asking->pinned);
        if (err)
            return fail_with(asking, err);
    }
    const struct served_run *served = asking->pinned->value;
    VEC_EACH (entry, &served->bundle) {
        if (bytes_is(name, entry->name + 1)) {
            buffer_add(&asking->answer->body, entry->packed);
            return true;
        }
    }
    return not_found(asking);
}

static struct interval window_of(const struct timeline_layout *layout, const int64_t *numbers)
{
    return (struct interval){layout->origin_ns + numbers[0], layout->origin_ns + max_i64(numbers[0], numbers[1])};
}

static bool answer_timeline(struct asking *asking, const struct timeline_layout *layout, struct bytes verb)
{
    struct pack *pack = &asking->pack;
    int64_t n[5];
    if (bytes_is(verb, "layout") && take_numbers(asking, n, 0)) {
        pack_layout(pack, layout);
    } else if (bytes_is(verb, "scene") && take_numbers(asking, n, 5) && n[3] >= 0 && n[4] >= 0) {
        struct interval window = window_of(layout, n);
        struct viewport viewport = {window, max_i64(n[2], interval_length(window) / MOST_COLUMNS_IN_SCENE + 1)};
        pack_scene(pack, layout, (struct scene){viewport, (size_t)n[3], (size_t)n[4], MOST_ARROWS, MOST_PIECES});
    } else if (bytes_is(verb, "span") && take_numbers(asking, n, 2)) {
        pack_span_details(pack, layout, (struct span_ref){(uint32_t)n[0], (uint32_t)n[1]});
    } else if (bytes_is(verb, "totals") && take_numbers(asking, n, 2)) {
        pack_totals(pack, layout, window_of(layout, n));
    } else if (bytes_is(verb, "find") && take_numbers(asking, n, 2)) {
        pack_match(pack, layout, (struct span_search){asking->question.body.data, layout->origin_ns + n[0], n[1] != 0});
    } else {
        return fail(asking, STATUS_BAD_REQUEST, "That is not something to ask of a worker.");
    }
    return send_pack(asking);
}

static bool answer_worker(struct asking *asking, const struct run *run, const struct worker_input *input)
{
    struct bytes verb = take_word(asking);
    if (!pin_cached(asking, catalog_input_key(asking->catalog, input), bytes_is(verb, "layout"))) {
        if (!asking->may_wait)
            return false;
        struct error *err = run_store_read_worker(asking->store, run, input, &asking->pinned);
        if (err)
            return fail_with(asking, err);
    }
    return answer_timeline(asking, asking->pinned->value, verb);
}

static bool answer_query(struct asking *asking, const struct run *run)
{
    if (!asking->may_wait)
        return false;
    struct discovery view;
    struct pipeline pipeline = run_store_pipeline(asking->store, run, &view);
    pack_query(&asking->pack, &pipeline, asking->question, asking->api->query_limit_ns);
    return send_pack(asking);
}

static bool route(struct asking *asking)
{
    if (!asking->rest.size) {
        asking->answer->type = "text/html; charset=utf-8";
        html_write_page(&asking->answer->body, NULL, asking->api->title, NULL);
        return true;
    }
    if (bytes_is(asking->rest, "index"))
        return answer_index(asking);
    const struct run *run = catalog_find_run(asking->catalog, id_of(take_word(asking)));
    struct bytes name = asking->rest;
    if (!run || !name.data)
        return not_found(asking);
    if (bytes_is(name, "contents") || bytes_starts(name, "rows/") || bytes_starts(name, "merged/"))
        return answer_table(asking, run, name);
    if (bytes_is(name, "query"))
        return answer_query(asking, run);
    const struct worker_input *input = catalog_find_input(asking->catalog, run, id_of(take_word(asking)));
    return input ? answer_worker(asking, run, input) : not_found(asking);
}

static bool answer_question(void *context, struct question question, bool may_wait, struct answer *answer)
{
    const struct api *api = context;
    struct asking asking = {api,      api->store, &api->store->catalog,           question.path, question,
                            may_wait, answer,     {.out.heap = answer->body.heap}};
    if (!may_wait)
        catalog_lock(asking.catalog);
    bool answered = route(&asking);
    worker_cache_release(&api->store->cache, asking.pinned);
    if (!may_wait)
        catalog_unlock(asking.catalog);
    return answered;
}

struct service api_service(struct api *api) { return (struct service){api, answer_question}; }
