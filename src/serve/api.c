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
    struct library *library;
    struct bytes rest; // of the path
    struct question question;
    bool may_wait;
    struct answer *answer;
    struct pack pack;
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
    struct library *library = asking->library;
    struct heap *heap = asking->pack.out.heap;
    if (library_survey_is_due(library)) {
        if (!asking->may_wait)
            return false;
        library_survey(library);
    }
    VEC(struct listed_run) runs = {0};
    VEC_EACH (run, &library->survey->discovery->runs) {
        struct stamp stamp = library_run_stamp(library, run);
        vec_push(heap, &runs,
                 (struct listed_run){run->name, heap_format(heap, "%" PRIx64, stamp.id),
                                     heap_format(heap, "%" PRIx64, stamp.version)});
    }
    pack_index(&asking->pack, (struct page_index){asking->api->title, NULL, true, runs.items, runs.count});
    return send_pack(asking);
}

// A reader starts with the contents, or with a worker's layout, so only those look for a newer version. What follows
// comes from the same reading, however fast the files grow.
static const struct holding *find_holding(struct asking *asking, struct stamp stamp, bool must_be_current)
{
    const struct holding *holding = library_find(asking->library, stamp.id);
    return holding && (!must_be_current || holding->stamp.version == stamp.version) ? holding : NULL;
}

static bool answer_table(struct asking *asking, const struct run *run, struct bytes name)
{
    struct stamp stamp = library_run_stamp(asking->library, run);
    const struct holding *holding = find_holding(asking, stamp, bytes_is(name, "contents"));
    if (!holding) {
        if (!asking->may_wait)
            return false;
        struct error *err = library_read_run(asking->library, run);
        if (err)
            return fail_with(asking, err);
        holding = library_find(asking->library, stamp.id);
    }
    VEC_EACH (entry, &holding->bundle) {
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
    struct stamp stamp = library_unit_stamp(asking->library, input);
    const struct holding *holding = find_holding(asking, stamp, bytes_is(verb, "layout"));
    if (!holding) {
        if (!asking->may_wait)
            return false;
        struct error *err = library_read_worker(asking->library, run, input);
        if (err)
            return fail_with(asking, err);
        holding = library_find(asking->library, stamp.id);
    }
    return answer_timeline(asking, &holding->layout, verb);
}

static bool answer_query(struct asking *asking, const struct run *run)
{
    if (!asking->may_wait)
        return false;
    struct discovery view;
    struct pipeline pipeline = library_pipeline(asking->library, run, &view);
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
    const struct run *run = library_run(asking->library, id_of(take_word(asking)));
    struct bytes name = asking->rest;
    if (!run || !name.data)
        return not_found(asking);
    if (bytes_is(name, "contents") || bytes_starts(name, "rows/") || bytes_starts(name, "merged/"))
        return answer_table(asking, run, name);
    if (bytes_is(name, "query"))
        return answer_query(asking, run);
    const struct worker_input *input = library_unit(asking->library, run, id_of(take_word(asking)));
    return input ? answer_worker(asking, run, input) : not_found(asking);
}

static bool answer_question(void *context, struct question question, bool may_wait, struct answer *answer)
{
    const struct api *api = context;
    struct asking asking = {
        api, api->library, question.path, question, may_wait, answer, {.out.heap = answer->body.heap}};
    if (!may_wait)
        library_hold(api->library);
    bool answered = route(&asking);
    if (!may_wait)
        library_release(api->library);
    return answered;
}

struct service api_service(struct api *api) { return (struct service){api, answer_question}; }
