// The pipeline's pass packs the tables and an outline of each worker. Then the workers that matter most to a reader are
// read again for their details, for as long as the file has room.
#include "output/report/report.h"

#include "base/utf8.h"
#include "discover/load.h"
#include "output/page/html.h"
#include "output/report/outlines.h"
#include "pipeline/redact/sources.h"
#include "pipeline/worker_cache.h"

#include <stdio.h>

// So many workers share the room for details, when it is short. More would each get too little to be of use.
enum { WORKERS_SHARING = 8 };
// Outlines may take this part of the file.
enum { OUTLINE_SHARE = 4 };
// The details of a larger worker are packed on all threads.
enum { MOST_DRAFTED_SPANS = 1 << 16 };
// A table need never be shorter than so many of a run could be.
enum { SHORT_TABLES = 512 };
// Room that is kept for saying what had no room.
enum { OMISSIONS_BYTES = 512 };
// Loading a worker for less room than this would give nothing.
#define LEAST_ROOM_BYTES (2 * KIB)

void report_init(struct report *report, const char *title, size_t most_bytes, struct report_privacy privacy)
{
    struct heap *heap = &report->heap;
    *report = (struct report){.heap.spills = true,
                              .title = title,
                              .most_bytes = most_bytes,
                              .privacy = privacy,
                              .at_start = redactor_of(heap, privacy.aliases_hosts),
                              .run_names.heap = heap,
                              .bundle.heap = heap,
                              .caveats.heap = heap,
                              .omissions.heap = heap,
                              .removals.seen.heap = heap};
    redactor_add_this_machine(&report->at_start);
    report->so_far = redactor_extending(&report->at_start, heap);
}

void report_deinit(struct report *report) { heap_deinit(&report->heap); }

void report_hide_inputs(struct report *report, const struct discovery *discovery)
{
    redactor_add_inputs(&report->at_start, discovery);
    report->so_far = redactor_extending(&report->at_start, &report->heap);
    report->expected_run_count += discovery->runs.count;
    VEC_EACH (run, &discovery->runs)
        strpool_intern(&report->run_names, bytes_of(run->name));
}

// ---- Runs

// Null if everything is kept. `run` may be null.
static const struct renaming *redact_tables(struct report *report, const struct run *run,
                                            const struct table *const *tables, size_t count)
{
    struct renaming *renaming = report->privacy.keeps_private ? NULL : HEAP_ARRAY(&report->heap, struct renaming, 1);
    if (!renaming)
        return NULL;
    *renaming = renaming_of(&report->heap);
    renaming->reserved = &report->run_names;
    if (run)
        renaming_add_run(renaming, run);
    for (size_t i = 0; i < count; i++)
        if (!i || tables[i] != tables[i - 1])
            renaming_add_table(renaming, tables[i]);
    renaming_settle(renaming, &report->so_far, &report->removals);
    return renaming;
}

// Of the run or of one of its workers, as its tables spell it.
static const char *shown_name(struct heap *heap, const struct report_run *run, const char *name)
{
    return renaming_apply(run->renaming, utf8_valid_copy(heap, bytes_of(name))).data;
}

struct report_run *report_add_run(struct report *report, const char *side, const struct run_result *result,
                                  struct thread_pool *pool)
{
    struct heap *heap = &report->heap;
    struct report_run run = {.packed.heap = heap,
                             .packed.short_bytes =
                                 1 + report->most_bytes / SHORT_TABLES / max_size(report->expected_run_count, 1),
                             .renaming = redact_tables(report, result->run, result->tables, page_request_count())};
    run.name = shown_name(heap, &run, result->run->name);
    strpool_intern(&report->run_names, bytes_of(run.name));
    run.name = side ? heap_format(heap, "%s: %s", side, run.name) : run.name;
    packed_run_fill(&run.packed, result, run.renaming, pool);
    VEC_EACH (caveat, &run.packed.caveats)
        caveat->text = report_shown_prose(report, caveat->text);
    while (report->unread_inputs.count && vec_last(&report->unread_inputs)->run == result->run)
        report->unread_inputs.count--; // the run's own caveats have them
    return vec_push(heap, &report->runs, run) ? vec_last(&report->runs) : NULL;
}

void report_add_table(struct report *report, struct report_run *run, const struct table *table)
{
    packed_run_add(&run->packed, table, redact_tables(report, NULL, &table, 1));
}

struct input_ranker {
    struct strpool names; // of the inputs, in their order
    VEC(size_t) inputs;   // by name
    bool *taken;
    size_t first_input;
};

static void rank_input(struct report *report, struct report_run *run, struct input_ranker *ranker, size_t input)
{
    if (!ranker->taken[input])
        vec_push(&report->heap, &run->ranked_inputs, ranker->first_input + input);
    ranker->taken[input] = true;
}

static void rank_named(struct report *report, struct report_run *run, struct input_ranker *ranker,
                       const struct table *table, const char *column_name, size_t most_rows)
{
    int column = table ? table_decl_find(table->decl, bytes_of(column_name)) : -1;
    for (size_t row = 0; column >= 0 && row < min_size(table->row_count, most_rows); row++) {
        uint32_t name =
            strpool_find(&ranker->names, table_text(table, ((const int64_t *)table_row(table, row))[column]));
        if (name && name < ranker->inputs.count)
            rank_input(report, run, ranker, ranker->inputs.items[name]);
    }
}

// Those that findings blame, then the slowest and the quickest, and then the others in order.
static void rank_workers(struct report *report, struct report_run *run, const struct run_result *result)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    size_t count = result->run->input_count;
    struct input_ranker ranker = {.names.heap = &heap,
                                  .taken = HEAP_ARRAY(&heap, bool, count),
                                  .first_input =
                                      (size_t)(result->run->inputs - report->pipeline->discovery->inputs.items)};
    for (size_t i = 0; i < count; i++) {
        uint32_t name = strpool_intern_valid(&ranker.names, bytes_of(result->run->inputs[i].name));
        if (vec_extend(&heap, &ranker.inputs, (size_t)name + 1))
            ranker.inputs.items[name] = i;
    }
    if (heap_failed(&heap)) {
        heap_fail(&report->heap);
        return;
    }
    rank_named(report, run, &ranker, page_table(result, "findings"), "worker", WORKERS_SHARING / 2);
    rank_named(report, run, &ranker, page_table(result, "balance"), "max_worker", 1);
    rank_named(report, run, &ranker, page_table(result, "balance"), "min_worker", 1);
    for (size_t i = 0; i < count; i++)
        rank_input(report, run, &ranker, i);
}

static struct error *run_done(void *context, const struct run_result *result)
{
    struct report *report = context;
    size_t first_input = (size_t)(result->run->inputs - report->pipeline->discovery->inputs.items);
    for (size_t i = 0; report->of_inputs && i < result->run->input_count; i++)
        redactor_add_all(&report->so_far, &report->of_inputs[first_input + i]);
    struct report_run *run = report_add_run(report, NULL, result, report->pipeline->read_options.pool);
    if (run) {
        run->run = result->run;
        run->start_ns = result->start_ns;
        rank_workers(report, run, result);
    }
    return heap_failed(&report->heap) ? error_no_memory() : NULL;
}

// ---- Timelines

// Sets up `*redactor` with what `parent` knows and what the worker adds to that.
static struct excerpt_store store_for(struct report *report, const struct worker *worker, const struct redactor *parent,
                                      struct redactor *redactor)
{
    if (report->privacy.keeps_private)
        return (struct excerpt_store){&report->heap, NULL};
    *redactor = redactor_extending(parent, &report->heap);
    redactor_add_worker(redactor, worker);
    return (struct excerpt_store){&report->heap, redactor};
}

static unsigned detail_needs(const struct report *report)
{
    return TIMELINE_LAYOUT_NEEDS | (report->privacy.omits_arguments ? 0 : NEED_ARGS);
}

// With one worker there is no choice of whose details to keep, so it need not be read twice.
static bool is_one_pass(const struct report *report) { return report->pipeline->discovery->inputs.count == 1; }

static void worker_analysed(void *context, const struct worker_input *input, struct worker_context *ctx)
{
    (void)input;
    struct report *report = context;
    struct timeline_layout layout;
    timeline_layout_init(&layout, ctx, true);
    if (heap_failed(ctx->heap) || heap_failed(&report->heap))
        return;
    struct excerpt *excerpt = report->excerpts;
    struct excerpt_store store = store_for(report, ctx->worker, &report->at_start, report->of_inputs);
    size_t outline_bytes = report->most_bytes / OUTLINE_SHARE;
    *excerpt = (struct excerpt){0};
    excerpt_outline(excerpt, &layout, outline_bytes, store);
    if (excerpt->outline.size && excerpt_detail(excerpt, ctx, &layout, &(struct bytes){0}, report->most_bytes, store))
        excerpt_outline(excerpt, &layout, outline_bytes, store);
    redactor_retire(report->of_inputs);
}

static struct error *take_outline(void *context, const struct worker_result *result)
{
    struct report *report = context;
    report_note_worker(report, result);
    const struct table *table = result->tables[page_request_count()];
    if (!table || heap_failed(&report->heap))
        return NULL;
    size_t index = (size_t)(result->input - report->pipeline->discovery->inputs.items);
    struct redactor *redactor = &report->of_inputs[index];
    *redactor = redactor_extending(&report->at_start, &report->heap);
    outline_take(table, &report->excerpts[index], (struct excerpt_store){&report->heap, redactor});
    redactor_retire(redactor);
    return NULL;
}

struct listener report_listen(struct report *report, struct pipeline *pipeline)
{
    size_t input_count = pipeline->discovery->inputs.count;
    report->pipeline = pipeline;
    report->excerpts = HEAP_ARRAY(&report->heap, struct excerpt, input_count);
    report->of_inputs = HEAP_ARRAY(&report->heap, struct redactor, input_count);
    report_hide_inputs(report, pipeline->discovery);
    if (is_one_pass(report))
        return (struct listener){
            .context = report, .run_done = run_done, .worker_analysed = worker_analysed, .needs = detail_needs(report)};
    pipeline->settings.terms =
        outline_terms_create(&report->heap, report->most_bytes / OUTLINE_SHARE / max_size(input_count, 1),
                             report->privacy.keeps_private ? NULL : &report->at_start);
    return (struct listener){.context = report, .worker_done = take_outline, .run_done = run_done};
}

const struct request *report_requests(struct report *report, size_t *count)
{
    const struct request outlines = {&outlines_analysis, DELIVER_STREAM};
    return page_requests_and(&report->heap, &outlines, is_one_pass(report) ? 0 : 1, count);
}

static void note_unread(struct report *report, const struct worker_input *input, const struct cache_entry *entry)
{
    const struct notice *fault = worker_first_fault(&entry->loaded.worker);
    const char *reason = cache_entry_refusal(entry) == REFUSAL_OVER_BUDGET ? "there is not enough memory"
                         : fault && fault->detail                          ? fault->detail
                                                                           : "the file has changed";
    if (!report->unread_count++)
        report->unread = heap_format(&report->heap, "%s: %s", input->files->file.path, reason);
}

struct detail_request {
    struct report *report;
    struct report_run *run;
    size_t input;
    // A small worker is packed whole by the thread that reads it ahead. That counts if the redactor has learnt nothing
    // from it, and the step in focus is still the same.
    bool is_drafted;
    struct bytes focus, drafted_focus; // before and after
    struct excerpt draft;
};

struct detail_requests {
    struct detail_request *items;
    size_t count, capacity;
};

static struct worker_request worker_of(const struct detail_request *request)
{
    const struct report *report = request->report;
    return (struct worker_request){
        {request->input},     request->run->run,      &report->pipeline->discovery->inputs.items[request->input],
        detail_needs(report), request->run->start_ns, timeline_layout_create};
}

static void draft_details(void *argument, struct cache_entry *entry)
{
    struct detail_request *request = argument;
    struct report *report = request->report;
    const struct timeline_layout *layout = entry->value;
    if (layout->span_count >= MOST_DRAFTED_SPANS)
        return;
    struct redactor redactor = {0};
    request->drafted_focus = request->focus;
    request->is_drafted = !excerpt_detail(&request->draft, &entry->loaded.ctx, layout, &request->drafted_focus,
                                          SIZE_MAX, store_for(report, layout->worker, &report->so_far, &redactor)) &&
                          !cache_entry_refusal(entry);
    redactor_retire(&redactor);
}

static void discard_draft(struct detail_request *request)
{
    excerpt_trim(&request->draft, 0, &request->report->heap);
    request->is_drafted = false;
}

// Returns whether the redactor has learnt from them.
static bool pack_details(struct detail_request *request, struct cache_entry *entry, size_t most_bytes)
{
    struct report *report = request->report;
    struct excerpt *excerpt = &report->excerpts[request->input];
    const struct timeline_layout *layout = entry->value;
    if (request->is_drafted && bytes_equal(request->focus, request->run->focus)) {
        excerpt->parts = request->draft.parts;
        excerpt->whole_count = request->draft.whole_count;
        request->run->focus = request->drafted_focus;
        request->draft = (struct excerpt){0};
        return false;
    }
    return excerpt_detail(excerpt, &entry->loaded.ctx, layout, &request->run->focus, most_bytes,
                          store_for(report, layout->worker, &report->so_far, &report->of_inputs[request->input]));
}

// A worker that no longer fits in memory, or that has changed meanwhile, keeps its outline. Returns whether `so_far`
// has changed; nothing is being read ahead then.
static bool add_details(struct worker_cache *cache, struct detail_request *request, size_t most_bytes)
{
    struct report *report = request->report;
    size_t index = request->input;
    struct worker_request worker = worker_of(request);
    struct cache_entry *entry = worker_cache_load(cache, &worker);
    const struct timeline_layout *layout = cache_entry_refusal(entry) ? NULL : entry->value;
    bool is_same = layout && layout->span_count == report->excerpts[index].span_count;
    // What the arguments give away is kept for the workers that follow, which then need not be packed twice.
    bool has_learnt = is_same && pack_details(request, entry, most_bytes);
    if (has_learnt) {
        worker_cache_drop_ahead(cache);
        redactor_add_all(&report->so_far, &report->of_inputs[index]);
    }
    discard_draft(request);
    enum worker_refusal refusal = cache_entry_refusal(entry);
    if (refusal == REFUSAL_NO_MEMORY) // the system's limit must not change the page
        heap_fail(&report->heap);
    else if (refusal || !is_same)
        note_unread(report, worker.input, entry);
    redactor_retire(&report->of_inputs[index]);
    worker_cache_release(cache, entry);
    worker_cache_evict(cache, index); // no worker is needed twice
    return has_learnt;
}

// Every run's first ranked worker, then every run's second, and so on: those whose outline fits.
static struct detail_requests fit_outlines(struct report *report, size_t *room_bytes)
{
    struct detail_requests candidates = {0};
    for (size_t rank = 0, found = 1; found; rank++) {
        found = 0;
        VEC_EACH (run, &report->runs) {
            if (rank >= run->ranked_inputs.count)
                continue;
            found++;
            struct excerpt *excerpt = &report->excerpts[run->ranked_inputs.items[rank]];
            size_t bytes = html_pack_bytes(excerpt->outline);
            if (bytes && !(excerpt->is_left_out = bytes > *room_bytes)) {
                *room_bytes -= bytes;
                vec_push(&report->heap, &candidates,
                         (struct detail_request){report, run, run->ranked_inputs.items[rank]});
            }
        }
    }
    return candidates;
}

// Reads ahead from `next` on, and returns the first candidate that it did not. Those that share the room are all
// needed. The others are if they fit whole, at the cost for a span that the last one had; that is 0 until it is known.
static size_t read_ahead(struct worker_cache *cache, const struct detail_requests *candidates, size_t current,
                         size_t next, size_t room_bytes, double span_bytes)
{
    double room = (double)room_bytes;
    size_t end = min_size(candidates->count, current + thread_pool_size(cache->pipeline->read_options.pool));
    for (size_t i = current; i < end && (i < WORKERS_SHARING || (span_bytes && room > 0)); i++) {
        struct detail_request *request = &candidates->items[i];
        room -= span_bytes * (double)request->report->excerpts[request->input].span_count;
        if (i < next)
            continue;
        struct worker_request worker = worker_of(request);
        request->focus = request->run->focus;
        worker_cache_load_ahead(cache, &worker, draft_details, request);
        next = i + 1;
    }
    return next;
}

static void fit_details(struct report *report, const struct detail_requests *candidates, size_t room_bytes)
{
    if (!candidates->count)
        return;
    CLEANUP(worker_cache_deinit) struct worker_cache cache;
    worker_cache_init(&cache, report->pipeline, CACHE_PRIVATE);
    double span_bytes = 0;
    for (size_t i = 0, next_ahead = 1; i < candidates->count && !heap_failed(&report->heap); i++) {
        struct excerpt *excerpt = &report->excerpts[candidates->items[i].input];
        double own = (double)excerpt->span_count + 1, all = own;
        for (size_t other = i + 1; other < min_size(candidates->count, WORKERS_SHARING); other++)
            all += (double)report->excerpts[candidates->items[other].input].span_count + 1;
        size_t share_bytes = min_size(room_bytes, (size_t)((double)room_bytes * (own / all)));
        if (!is_one_pass(report) && room_bytes >= LEAST_ROOM_BYTES) {
            next_ahead = read_ahead(&cache, candidates, i, max_size(next_ahead, i + 1), room_bytes, span_bytes);
            if (add_details(&cache, &candidates->items[i], share_bytes))
                while (next_ahead > i + 1)
                    discard_draft(&candidates->items[--next_ahead]);
        }
        // One part may take more than a share: a few workers with something are better than many with nothing.
        size_t first_bytes = excerpt->parts.count ? excerpt_part_bytes(excerpt->parts.items) : 0;
        size_t bytes = excerpt_trim(excerpt, min_size(max_size(share_bytes, first_bytes), room_bytes), &report->heap);
        room_bytes -= bytes;
        span_bytes = excerpt_depth(excerpt) == TIMELINE_WHOLE ? (double)bytes / own : 0;
        if (!excerpt->parts.count || (i + 1 >= WORKERS_SHARING && excerpt_depth(excerpt) != TIMELINE_WHOLE))
            room_bytes = 0;
    }
}

// ---- The file

static void bundle_contents(struct report *report, struct bundle *bundle, const struct report_run *run, size_t number)
{
    struct heap *heap = bundle->heap;
    CLEANUP(pack_deinit) struct pack pack = {.out.heap = heap};
    pack_contents(&pack, &run->packed, run->run ? run->run->input_count : 0);
    for (size_t i = 0; run->run && i < run->run->input_count; i++) {
        const struct worker_input *input = &run->run->inputs[i];
        const struct excerpt *excerpt = &report->excerpts[input - report->pipeline->discovery->inputs.items];
        char id[24];
        snprintf(id, sizeof id, "%zu", i);
        pack_worker(&pack, shown_name(heap, run, input->name), id, excerpt_depth(excerpt));
    }
    bundle_add(bundle, heap_format(heap, "%zu/contents", number), pack_finish(&pack, heap));
    packed_run_bundle(&run->packed, heap_format(heap, "%zu", number), bundle);
}

static void bundle_tables(struct report *report, struct bundle *bundle)
{
    struct heap *heap = bundle->heap;
    CLEANUP(pack_deinit) struct pack pack = {.out.heap = heap};
    VEC(struct page_index_run) listed = {0};
    VEC_EACH (run, &report->runs)
        vec_push(heap, &listed, (struct page_index_run){run->name, heap_format(heap, "%zu", listed.count)});
    pack_index(&pack, (struct page_index){report->title, report->date, false, listed.items, listed.count,
                                          report->opening_run, &report->caveats});
    bundle_add(bundle, "index", pack_finish(&pack, heap));
    for (size_t i = 0; i < report->runs.count; i++)
        bundle_contents(report, bundle, &report->runs.items[i], i);
}

size_t report_bytes(const struct report *report)
{
    size_t bytes = html_page_bytes(report->title);
    VEC_EACH (entry, &report->bundle)
        bytes += html_pack_bytes(entry->packed);
    return bytes;
}

// Gives up the workers' own rows of the largest tables, while the file is too large and that helps.
static size_t fit_tables(struct report *report, size_t bytes)
{
    while (bytes > report->most_bytes) {
        struct packed_table *largest = NULL;
        VEC_EACH (run, &report->runs)
            VEC_EACH (table, &run->packed.tables)
                if (table->merged.size && table->rows.size > (largest ? largest->rows.size : report->most_bytes / 64) &&
                    strcmp(table->decl->name, "workers") != 0)
                    largest = table;
        if (!largest)
            break;
        bytes -= html_pack_bytes(largest->rows);
        largest->rows.size = 0;
        report->dropped_table_count++;
    }
    return bytes;
}

// Then the tables above a falling size give up those rows too, or else their last rows.
static size_t cut_tables(struct report *report, size_t bytes)
{
    for (size_t limit = report->most_bytes; limit && bytes > report->most_bytes; limit = limit * 3 / 4) {
        VEC_EACH (run, &report->runs) {
            VEC_EACH (table, &run->packed.tables) {
                if (bytes > report->most_bytes && table->merged.size && table->rows.size > limit &&
                    strcmp(table->decl->name, "workers") != 0) {
                    bytes -= html_pack_bytes(table->rows);
                    table->rows.size = 0;
                    report->dropped_table_count++;
                }
                struct bytes *kept = table->merged.size ? &table->merged : &table->rows;
                while (bytes > report->most_bytes && kept->size > limit && table->cut_count < table->shorter.count) {
                    report->cut_table_count += !table->cut_count;
                    bytes -= html_pack_bytes(*kept);
                    *kept = table->shorter.items[table->cut_count++];
                    bytes += html_pack_bytes(*kept);
                }
            }
        }
    }
    return bytes;
}

static void count_timelines(struct report *report)
{
    VEC_EACH (each, &report->runs) {
        for (size_t i = 0; each->run && i < each->run->input_count; i++) {
            enum timeline_depth depth =
                excerpt_depth(&report->excerpts[each->run->inputs + i - report->pipeline->discovery->inputs.items]);
            report->timeline_count += depth != TIMELINE_NONE;
            report->whole_count += depth == TIMELINE_WHOLE;
            report->part_count += depth == TIMELINE_PART;
        }
    }
}

static void bundle_timelines(struct report *report)
{
    for (size_t r = 0; r < report->runs.count; r++) {
        const struct run *run = report->runs.items[r].run;
        for (size_t i = 0; run && i < run->input_count; i++) {
            const struct excerpt *excerpt =
                &report->excerpts[run->inputs + i - report->pipeline->discovery->inputs.items];
            excerpt_bundle(excerpt, heap_format(&report->heap, "%zu/%zu", r, i), &report->bundle);
            excerpt_count_removals(excerpt, &report->removals);
        }
    }
}

struct error *report_finish(struct report *report)
{
    if (heap_failed(&report->heap))
        return error_no_memory();
    if (!report->privacy.keeps_private) {
        struct buffer title = {.heap = &report->heap};
        report->title = heap_text(
            &report->heap, redact(&report->so_far, TEXT_PROSE, bytes_of(report->title), &title, &report->removals));
    }
    report_add_unread_runs(report);
    // The lists of contents are packed twice: first for their size, and then with what did fit.
    bundle_tables(report, &report->bundle);
    size_t input_count = report->pipeline ? report->pipeline->discovery->inputs.count : 0;
    size_t bytes = cut_tables(report, fit_tables(report, report_bytes(report) + input_count + OMISSIONS_BYTES));
    if (bytes > report->most_bytes && !heap_failed(&report->heap))
        return error_new(
            "the page takes %.2f MB even with its tables cut to the minimum, which is more than --max-size",
            (double)bytes / 1e6);
    size_t room_bytes = report->most_bytes - min_size(bytes, report->most_bytes);
    struct detail_requests candidates = fit_outlines(report, &room_bytes);
    fit_details(report, &candidates, room_bytes);
    count_timelines(report);
    report_add_omissions(report);
    report->bundle.count = 0;
    bundle_tables(report, &report->bundle);
    bundle_timelines(report);
    return heap_failed(&report->heap) ? error_no_memory() : NULL;
}

void report_write(const struct report *report, struct sink *sink)
{
    html_write_page(&sink->text, sink, report->title, &report->bundle);
}
