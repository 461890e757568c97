// Tables, as the page reads them: each with its declaration, so that the page needs no change for a new one.
#pragma once

#include "output/caveats.h"
#include "output/page/pack.h"
#include "pipeline/pipeline.h"
#include "pipeline/redact/tables.h"

// What to ask of the pipeline for a page: every table, and merged too if it has a row for each worker.
const struct request *page_requests(struct heap *heap, size_t *count);
// Those, and then these.
const struct request *page_requests_and(struct heap *heap, const struct request *more, size_t more_count,
                                        size_t *count);
size_t page_request_count(void);
// The rows of a table in a result for those requests.
const struct table *page_table(const struct run_result *result, const char *name);

struct packed_table {
    const struct table_decl *decl;
    size_t row_count;
    struct bytes rows;   // empty if they were left out
    struct bytes merged; // empty where that would be the same
    // Ever fewer of the first of the merged rows, or else of the rows; and how many of these have taken their place.
    VEC(struct bytes) shorter;
    size_t cut_count;
};

// A run's tables that have rows. It lives on its heap; start one as `{.heap = heap}`.
struct packed_run {
    struct heap *heap;
    VEC(struct packed_table) tables;
    struct caveats caveats;
    uint64_t file_bytes;
    size_t short_bytes; // if set, a larger table gets shorter forms, down to this size
};

// `renaming` may be null. With one, each input is named by the last part of its path.
void packed_run_fill(struct packed_run *run, const struct run_result *result, const struct renaming *renaming,
                     struct thread_pool *pool);
void packed_run_add(struct packed_run *run, const struct table *table, const struct renaming *renaming);
// Adds "<id>/rows/<table>" and "<id>/merged/<table>".
void packed_run_bundle(const struct packed_run *run, const char *id, struct bundle *bundle);

// ---- The packs that list the others

// How much of a worker's timeline the page can get.
enum timeline_depth { TIMELINE_NONE, TIMELINE_OUTLINE, TIMELINE_PART, TIMELINE_WHOLE, TIMELINE_LEFT_OUT };

// The start of "<id>/contents". A pack_worker for each of `worker_count` follows.
void pack_contents(struct pack *pack, const struct packed_run *run, size_t worker_count);
void pack_worker(struct pack *pack, const char *name, const char *id, enum timeline_depth depth);

struct page_index_run {
    const char *name, *id;
    const char *version; // may be null: it changes when the run does
};

struct page_index {
    const char *title;
    const char *date; // may be null
    bool live;
    const struct page_index_run *runs;
    size_t run_count;
    size_t opening_run;
    const struct caveats *caveats; // may be null: those of the whole page
};

// The pack "index", which the page reads first.
void pack_index(struct pack *pack, struct page_index index);
