// Routes a request by the words of its path. What is cached is answered at once; what has to be read is put off to the
// server's slow thread, which then takes its turn to change the catalog and the cache. A query has a thread of its own,
// and needs a turn only to start.
#include "serve/api.h"

#include "base/text.h"
#include "output/page/html.h"
#include "output/page/scene.h"

#include <inttypes.h>
#include <stdlib.h>

enum { STATUS_BAD_REQUEST = 400, STATUS_NOT_FOUND = 404, STATUS_UNREADABLE = 422 };
// What one scene may hold, whatever is asked for.
enum { MOST_COLUMNS_IN_SCENE = 16384, MOST_PIECES = 500000, MOST_ARROWS = 4000 };

struct api_call {
    struct api *api;
    struct run_store *store;
    struct catalog *catalog;
    struct bytes rest; // of the path
    struct http_request question;
    bool may_wait; // it is then this thread's turn at the store
    struct http_response *answer;
    struct pack pack;
    struct cache_entry *pinned; // until the answer is made
    struct query query;         // that was started, and is awaited once the turn is over
};

// These return true, as a service does that has answered.
static bool fail(struct api_call *call, int status, const char *message)
{
    answer_failure(call->answer, status, message);
    return true;
}

static bool fail_with(struct api_call *call, struct error *err)
{
    answer_failure(call->answer, STATUS_UNREADABLE, err->message);
    error_destroy(err);
    return true;
}

static bool not_found(struct api_call *call)
{
    return fail(call, STATUS_NOT_FOUND, "There is nothing at this address.");
}

static bool send_pack(struct api_call *call)
{
    buffer_add(&call->answer->body, pack_finish(&call->pack, call->pack.out.heap));
    return true;
}

static struct bytes take_word(struct api_call *call)
{
    struct bytes word = BYTES("");
    bytes_split(&call->rest, '/', &word);
    return word;
}

static uint64_t id_of(struct bytes word)
{
    char *end;
    uint64_t id = strtoull(word.data, &end, 16); // the path ends in NUL
    return end == word.data + word.size ? id : 0;
}

// The rest of the path must be just this many numbers, small enough to add to any time.
static bool take_numbers(struct api_call *call, int64_t *numbers, size_t count)
{
    const int64_t most = INT64_C(1) << 61;
    for (size_t i = 0; i < count; i++)
        if (!text_to_integer(take_word(call), &numbers[i]) || numbers[i] >= most || numbers[i] <= -most)
            return false;
    return !call->rest.data;
}

static bool answer_index(struct api_call *call)
{
    struct catalog *catalog = call->catalog;
    struct heap *heap = call->pack.out.heap;
    // During a long read, the runs that are known will do.
    if (catalog_is_stale(catalog) && (call->may_wait || !run_store_is_busy(call->store))) {
        if (!call->may_wait)
            return false;
        catalog_refresh(catalog);
    }
    VEC(struct page_index_run) runs = {0};
    VEC_EACH (run, &catalog_discovery(catalog)->runs) {
        struct cache_key key = catalog_run_key(catalog, run);
        vec_push(heap, &runs,
                 (struct page_index_run){run->name, heap_format(heap, "%" PRIx64, key.id),
                                         heap_format(heap, "%" PRIx64, key.version)});
    }
    struct caveats caveats = {.heap = heap};
    if (call->api->note)
        caveats_add(&caveats, (struct caveat){CAVEAT_NOTE, call->api->note});
    pack_index(&call->pack,
               (struct page_index){call->api->title, NULL, true, runs.items, runs.count, .caveats = &caveats});
    return send_pack(call);
}

// A reader starts with the contents, or with a worker's layout, so only those look for a newer version. What follows
// comes from the same reading, however fast the files grow.
static bool pin_cached(struct api_call *call, struct cache_key key, bool must_be_current)
{
    struct worker_cache *cache = &call->store->cache;
    struct cache_entry *entry = worker_cache_find(cache, key.id, 0);
    if (entry && (!must_be_current || entry->key.version == key.version))
        call->pinned = entry;
    else
        worker_cache_release(cache, entry);
    return call->pinned;
}

static bool answer_table(struct api_call *call, const struct run *run, struct bytes name)
{
    if (!pin_cached(call, catalog_run_key(call->catalog, run), bytes_is(name, "contents"))) {
        if (!call->may_wait)
            return false;
        struct error *err = run_store_read_run(call->store, run, &call->pinned);
        if (err)
            return fail_with(call, err);
    }
    const struct served_run *served = call->pinned->value;
    VEC_EACH (entry, &served->bundle) {
        if (bytes_is(name, entry->name + 1)) {
            buffer_add(&call->answer->body, entry->packed);
            return true;
        }
    }
    return not_found(call);
}

static struct interval window_of(const struct timeline_layout *layout, const int64_t *numbers)
{
    return (struct interval){layout->origin_ns + numbers[0], layout->origin_ns + max_i64(numbers[0], numbers[1])};
}

static bool answer_timeline(struct api_call *call, const struct timeline_layout *layout, struct bytes verb)
{
    struct pack *pack = &call->pack;
    int64_t n[5];
    if (bytes_is(verb, "layout") && take_numbers(call, n, 0)) {
        pack_layout(pack, layout);
    } else if (bytes_is(verb, "scene") && take_numbers(call, n, 5) && n[3] >= 0 && n[4] >= 0) {
        struct interval window = window_of(layout, n);
        int64_t finest_ns = (interval_length(window) + MOST_COLUMNS_IN_SCENE - 1) / MOST_COLUMNS_IN_SCENE;
        struct viewport viewport = {window, max_i64(n[2], finest_ns)};
        pack_scene(pack, layout, (struct scene){viewport, (size_t)n[3], (size_t)n[4], MOST_ARROWS, MOST_PIECES});
    } else if (bytes_is(verb, "span") && take_numbers(call, n, 2)) {
        pack_span_details(pack, layout, (struct span_ref){(uint32_t)n[0], (uint32_t)n[1]});
    } else if (bytes_is(verb, "totals") && take_numbers(call, n, 2)) {
        pack_totals(pack, layout, window_of(layout, n));
    } else if (bytes_is(verb, "find") && take_numbers(call, n, 4)) {
        struct search_place from = {layout->origin_ns + n[0], n[1], n[2]};
        pack_match(pack, layout, (struct span_search){call->question.body.data, from, n[3] != 0});
    } else if (bytes_is(verb, "longest") && take_numbers(call, n, 2)) {
        pack_longest(pack, layout, call->question.body, window_of(layout, n));
    } else {
        return fail(call, STATUS_BAD_REQUEST, "That is not something to ask of a worker.");
    }
    return send_pack(call);
}

static bool answer_worker(struct api_call *call, const struct run *run, const struct worker_input *input)
{
    struct bytes verb = take_word(call);
    if (!pin_cached(call, catalog_input_key(call->catalog, input), bytes_is(verb, "layout"))) {
        if (!call->may_wait)
            return false;
        struct error *err = run_store_read_worker(call->store, run, input, &call->pinned);
        if (err)
            return fail_with(call, err);
    }
    return answer_timeline(call, call->pinned->value, verb);
}

static bool answer_query(struct api_call *call, const struct run *run)
{
    if (!call->may_wait)
        return false;
    struct discovery view;
    struct pipeline pipeline = run_store_pipeline(call->store, run, &view);
    query_start(&call->query, &call->api->query_limits, call->catalog, &pipeline, call->question);
    return true;
}

// The path has the factors in hundredths: for the host, the devices, the network and the name. The body has the ranks,
// which may be none, and on a second line that name.
static bool read_whatif(struct api_call *call, struct whatif *whatif, struct whatif_scale *scale)
{
    struct heap *heap = call->pack.out.heap;
    struct bytes name = call->question.body, ranks = BYTES("");
    int64_t n[4];
    if (!take_numbers(call, n, COUNT_OF(n)) || !bytes_split(&name, '\n', &ranks) || !name.data)
        return false;
    for (size_t i = 0; i < COUNT_OF(n); i++)
        if (n[i] < 0 || n[i] / 100 >= WHATIF_MOST_FACTOR)
            return false;
    *scale = (struct whatif_scale){bytes_of(heap_text(heap, name)), (double)n[3] / 100};
    *whatif = (struct whatif){scale, name.size > 0, (double)n[0] / 100, (double)n[1] / 100, (double)n[2] / 100};
    return !ranks.size || ranges_read(heap, &whatif->ranks, heap_text(heap, ranks));
}

static bool answer_whatif(struct api_call *call, const struct run *run)
{
    struct whatif whatif;
    struct whatif_scale scale;
    if (!read_whatif(call, &whatif, &scale))
        return fail(call, STATUS_BAD_REQUEST, "A change needs its factors, and ranks as a list such as 0-7,64.");
    if (!call->may_wait)
        return false;
    struct error *err = pin_cached(call, catalog_run_key(call->catalog, run), false)
                            ? NULL
                            : run_store_read_run(call->store, run, &call->pinned);
    err = err ? err
              : pack_whatif(&call->pack, &((const struct served_run *)call->pinned->value)->graphs, &whatif,
                            call->store->pipeline.read_options.pool);
    return err ? fail_with(call, err) : send_pack(call);
}

static bool route(struct api_call *call)
{
    if (!call->rest.size) {
        call->answer->type = "text/html; charset=utf-8";
        html_write_page(&call->answer->body, NULL, call->api->title, NULL);
        return true;
    }
    if (bytes_is(call->rest, "index"))
        return answer_index(call);
    const struct run *run = catalog_find_run(call->catalog, id_of(take_word(call)));
    struct bytes name = call->rest;
    if (!run || !name.data)
        return not_found(call);
    if (bytes_is(name, "contents") || bytes_starts(name, "rows/") || bytes_starts(name, "merged/"))
        return answer_table(call, run, name);
    if (bytes_is(name, "query"))
        return answer_query(call, run);
    struct bytes word = take_word(call);
    if (bytes_is(word, "whatif"))
        return answer_whatif(call, run);
    const struct worker_input *input = catalog_find_input(call->catalog, run, id_of(word));
    return input ? answer_worker(call, run, input) : not_found(call);
}

static bool answer_question(void *context, struct http_request question, bool may_wait, struct http_response *answer)
{
    struct api *api = context;
    struct api_call call = {api,      api->store, &api->store->catalog,           question.path, question,
                            may_wait, answer,     {.out.heap = answer->body.heap}};
    if (may_wait)
        run_store_begin_turn(call.store);
    else
        catalog_lock(call.catalog);
    bool answered = route(&call);
    worker_cache_release(&api->store->cache, call.pinned);
    if (may_wait)
        run_store_end_turn(call.store);
    else
        catalog_unlock(call.catalog);
    if (call.query.limits) {
        query_finish(&call.query, &call.pack);
        send_pack(&call);
    }
    return answered;
}

static bool is_query(struct http_request question) { return bytes_ends(question.path, "/query"); }

struct http_service api_service(struct api *api) { return (struct http_service){api, answer_question, is_query}; }
