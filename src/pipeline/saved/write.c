#include "pipeline/saved/write.h"

#include "pipeline/digest.h"
#include "pipeline/saved/format.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

// Workers resemble each other, so the more of them a record holds the better it compresses.
#define RECORD_BYTES (4 * MIB)

// What belongs to the run in hand.
struct saving_run {
    struct heap heap;
    const struct run *run;
    struct table names;
    struct buffer *pending; // by request
    struct buffer workers;
    size_t worker_count;
};

struct saver {
    XXH3_state_t checksum;
    struct heap heap;
    struct sink *sink;
    VEC(struct request) requests; // for each table its rows, and then those merged
    struct saving_run run;
};

static void emit(struct saver *saver, struct bytes data)
{
    XXH3_64bits_update(&saver->checksum, data.data, data.size);
    sink_write(saver->sink, data);
}

static void add_table(struct saver *saver, const struct analysis *analysis)
{
    VEC_EACH (request, &saver->requests)
        if (request->analysis == analysis)
            return;
    vec_push(&saver->heap, &saver->requests, request_for_rows(analysis));
    vec_push(&saver->heap, &saver->requests, (struct request){analysis, DELIVER_MERGED});
}

struct saver *saver_create(struct sink *sink, const struct analysis *const *more)
{
    struct saver *saver = aligned_alloc(_Alignof(struct saver), sizeof *saver);
    if (!saver)
        return NULL;
    *saver = (struct saver){.sink = sink};
    XXH3_64bits_reset(&saver->checksum);
    for (size_t i = 0; analysis_at(i); i++)
        if (!analysis_at(i)->per_event)
            add_table(saver, analysis_at(i));
    for (; more && *more; more++)
        add_table(saver, *more);
    struct buffer head = {.heap = &saver->heap};
    buffer_add_text(&head, SAVED_MAGIC);
    wire_add(&head, SAVED_VERSION);
    emit(saver, buffer_bytes(&head));
    if (!heap_failed(&saver->heap))
        return saver;
    saver_destroy(saver);
    return NULL;
}

void saver_destroy(struct saver *saver)
{
    if (saver) {
        heap_deinit(&saver->run.heap);
        heap_deinit(&saver->heap);
    }
    free(saver);
}

const struct request *saver_requests(const struct saver *saver, size_t *count)
{
    *count = saver->requests.count;
    return saver->requests.items;
}

static void write_record(struct saver *saver, enum record_kind kind, size_t request, struct buffer *payload)
{
    CLEANUP(buffer_deinit) struct buffer record = {.heap = &saver->run.heap};
    wire_add(&record, kind);
    wire_add_size(&record, request);
    wire_add_packed(&record, buffer_bytes(payload));
    emit(saver, buffer_bytes(&record));
    payload->count = 0;
}

static struct error *outcome(struct saver *saver)
{
    return heap_failed(&saver->run.heap) ? error_no_memory() : sink_drain(saver->sink) ? NULL : sink_flush(saver->sink);
}

static void add_blocks(struct saver *saver, const struct table *const *tables, int64_t whose)
{
    struct table *names = &saver->run.names;
    for (size_t i = 0; saver->run.pending && i < saver->requests.count; i++) {
        if (!tables[i] || !tables[i]->row_count)
            continue;
        struct buffer *pending = &saver->run.pending[i];
        pending->heap = names->heap;
        names->decl = tables[i]->decl;
        table_append(names, tables[i], NULL);
        wire_add(pending, whose);
        table_encode_cells(names, pending);
        table_truncate(names, 0);
        if (pending->count >= RECORD_BYTES)
            write_record(saver, RECORD_ROWS, i, pending);
    }
}

// `result` is null for a run in which no worker gave data.
static struct error *end_run(struct saver *saver, const struct run_result *result)
{
    struct saving_run *run = &saver->run;
    if (!run->run)
        return NULL;
    struct buffer head = {.heap = &run->heap};
    wire_add_text(&head, run->run->name);
    wire_add(&head, result ? result->start_ns : UNKNOWN);
    table_encode_names(&run->names, &head);
    wire_add_size(&head, saver->requests.count / 2);
    for (size_t i = 0; run->pending && i < saver->requests.count; i++) {
        const struct table_decl *decl = &saver->requests.items[i].analysis->table;
        if (run->pending[i].count)
            write_record(saver, RECORD_ROWS, i, &run->pending[i]);
        if (i % 2)
            continue;
        wire_add_text(&head, decl->name);
        wire_add_text(&head, result && result->tables[i] ? result->tables[i]->note : NULL);
        wire_add_size(&head, decl->column_count);
        for (size_t c = 0; c < decl->column_count; c++) {
            wire_add_text(&head, decl->columns[c].name);
            wire_add(&head, column_type_letter(decl->columns[c].type));
        }
    }
    wire_add_size(&head, run->worker_count);
    buffer_add(&head, buffer_bytes(&run->workers));
    write_record(saver, RECORD_RUN, 0, &head);
    struct error *err = outcome(saver);
    heap_deinit(&run->heap);
    *run = (struct saving_run){0};
    return err;
}

static struct error *worker_done(void *context, const struct worker_result *result)
{
    struct saver *saver = context;
    struct saving_run *run = &saver->run;
    if (run->run != result->run) {
        struct error *err = end_run(saver, NULL);
        if (err)
            return err;
        *run = (struct saving_run){.run = result->run, .workers.heap = &run->heap};
        run->pending = HEAP_ARRAY(&run->heap, struct buffer, saver->requests.count);
        table_init(&run->names, &analysis_at(0)->table, &run->heap);
    }
    wire_add_text(&run->workers, result->unit->name);
    wire_add(&run->workers, result->rank);
    wire_add(&run->workers, result->traits);
    wire_add(&run->workers, result->has_data);
    wire_add_size(&run->workers, result->unit->inputs->file_bytes);
    notices_encode(result->notices, &run->workers);
    add_blocks(saver, result->tables, (int64_t)run->worker_count++);
    return outcome(saver);
}

static struct error *run_done(void *saver, const struct run_result *result)
{
    add_blocks(saver, result->tables, BLOCK_OF_RUN);
    return end_run(saver, result);
}

struct listener saver_listener(struct saver *saver)
{
    return (struct listener){.context = saver, .worker_done = worker_done, .run_done = run_done};
}

struct error *saver_finish(struct saver *saver)
{
    struct error *err = end_run(saver, NULL);
    XXH64_canonical_t checksum;
    XXH64_canonicalFromHash(&checksum, XXH3_64bits_digest(&saver->checksum));
    sink_write(saver->sink, (struct bytes){(const char *)checksum.digest, CHECKSUM_BYTES});
    return err;
}
