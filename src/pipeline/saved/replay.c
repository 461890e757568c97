#include "pipeline/saved/replay.h"

#include "base/utf8.h"
#include "pipeline/saved/format.h"

// Goes through the blocks of one saved table.
struct blocks {
    const struct saved_table *table; // null if the file has none of that name
    bool merged;
    size_t next_record;
    struct buffer record;
    struct pb_reader reader;
    int *columns;
    int64_t whose; // of the next block; UNKNOWN past the last
    struct table cells;
};

struct replay {
    struct heap heap;
    const struct pipeline *pipeline;
    const struct plan *plan;
    const struct run *run;
    const struct saved_run *saved;
    bool damaged;
};

bool replay_has_rows(const struct run *run, const char *table)
{
    for (size_t i = 0; run->saved && i < run->saved->tables.count; i++)
        if (strcmp(run->saved->tables.items[i].name, table) == 0)
            return run->saved->tables.items[i].records[0].count;
    return false;
}

struct error *replay_refusal(const struct run *run, const char *what)
{
    return error_new("%s: a saved run has tables but not the raw events that %s; use the traces themselves",
                     run->saved->path, what);
}

struct error *replay_check(const struct pipeline *pipeline, const struct run *run)
{
    const struct settings *s = &pipeline->settings;
    const char *what = pipeline->listener.worker_loaded ? "this command needs" : NULL;
    if (!settings_are_plain(s) || pipeline->read_options.samples.pid_count ||
        pipeline->read_options.samples.thread_count || pipeline->read_options.samples.event)
        what = "these options need";
    for (size_t i = 0; i < pipeline->request_count; i++)
        what = pipeline->requests[i].analysis->per_event ? "this table needs" : what;
    return what ? replay_refusal(run, what) : NULL;
}

static void find_next(struct replay *replay, struct blocks *b)
{
    while (b->reader.at == b->reader.end && !b->reader.fault && b->table &&
           b->next_record < b->table->records[b->merged].count)
        b->reader = wire_unpack(b->table->records[b->merged].items[b->next_record++], &b->record);
    b->whose = b->reader.at == b->reader.end ? UNKNOWN : wire_number(&b->reader);
    if (b->whose != UNKNOWN && (b->whose < BLOCK_OF_RUN || b->whose >= (int64_t)replay->saved->workers.count))
        wire_fail(&b->reader);
    if (b->reader.fault) {
        replay->damaged = true;
        b->whose = UNKNOWN;
    }
}

// A column that the file lacks is null.
static struct blocks blocks_of(struct replay *replay, const struct table_decl *decl, bool merged)
{
    struct blocks b = {.merged = merged, .record.heap = &replay->heap, .cells = replay->saved->names};
    b.cells.decl = decl;
    b.cells.heap = &replay->heap; // for its cells; its names are only read
    VEC_EACH (table, &replay->saved->tables)
        b.table = strcmp(table->name, decl->name) == 0 ? table : b.table;
    b.columns = HEAP_ARRAY(&replay->heap, int, b.table ? b.table->columns.count : 0);
    b.table = b.columns ? b.table : NULL;
    for (size_t i = 0; b.table && i < b.table->columns.count; i++) {
        const struct saved_column *column = &b.table->columns.items[i];
        int index = table_decl_find(decl, bytes_of(column->name));
        b.columns[i] = index >= 0 && column_type_letter(decl->columns[index].type) == column->type ? index : -1;
    }
    find_next(replay, &b);
    return b;
}

// The rows of the next block, which hold until the next call.
static const struct table *take_block(struct replay *replay, struct blocks *b)
{
    table_truncate(&b->cells, 0);
    table_decode_cells(&b->cells, &b->reader, b->columns, b->table->columns.count);
    find_next(replay, b);
    return &b->cells;
}

static bool is_wanted(const struct replay *replay, const struct saved_worker *worker, const struct analysis *analysis)
{
    return worker->selected &&
           !(worker->traits & replay->plan->entries.items[plan_find(replay->plan, analysis)].unless);
}

// A flag for each row of a block of the whole run; null for all.
static bool *rows_wanted(struct replay *replay, const struct analysis *analysis, const struct table *block)
{
    if (!table_decl_has_worker(block->decl))
        return NULL;
    bool *by_name = HEAP_ARRAY(&replay->heap, bool, strpool_size(&block->strings));
    bool *wanted = by_name ? HEAP_ARRAY(&replay->heap, bool, block->row_count) : NULL;
    VEC_EACH (worker, &replay->saved->workers)
        if (wanted && is_wanted(replay, worker, analysis))
            by_name[strpool_find(&block->strings, utf8_valid_copy(&replay->heap, bytes_of(worker->input.name)))] = true;
    for (size_t i = 0; wanted && i < block->row_count; i++) {
        int64_t name = ((const int64_t *)table_row(block, i))[1];
        wanted[i] = name == UNKNOWN || by_name[name];
    }
    return wanted;
}

static const struct table *run_table(struct replay *replay, const struct request *request)
{
    const struct analysis *analysis = request->analysis;
    bool merges = request->delivery == DELIVER_MERGED, has_all = true;
    VEC_EACH (worker, &replay->saved->workers)
        has_all &= is_wanted(replay, worker, analysis) || !table_decl_has_worker(&analysis->table);
    struct table *tables = HEAP_ARRAY(&replay->heap, struct table, 2), *result = tables, *part = tables + 1;
    if (!tables)
        return NULL;
    table_init(result, &analysis->table, &replay->heap);
    table_init(part, &analysis->table, &replay->heap);
    struct blocks b = blocks_of(replay, &analysis->table, merges && has_all);
    result->note = b.table ? b.table->note : NULL;
    while (b.whose != UNKNOWN) {
        int64_t whose = b.whose;
        const struct table *block = take_block(replay, &b);
        if (whose != BLOCK_OF_RUN && !is_wanted(replay, &replay->saved->workers.items[whose], analysis))
            continue;
        const bool *wanted = whose == BLOCK_OF_RUN && !has_all ? rows_wanted(replay, analysis, block) : NULL;
        table_append(merges && !has_all ? part : result, block, wanted);
        table_merge(result, part);
        table_truncate(part, 0);
    }
    if (merges && !has_all) {
        table_close_merge(result);
        table_sort_as_declared(result);
    }
    return result;
}

static struct error *outcome(const struct replay *replay)
{
    if (heap_failed(&replay->heap))
        return error_no_memory();
    return replay->damaged ? error_new("%s: a table in it is damaged", replay->saved->path) : NULL;
}

static struct error *replay_worker(struct replay *replay, struct blocks *streams, size_t index,
                                   const struct worker_input *input)
{
    const struct pipeline *pipeline = replay->pipeline;
    const struct saved_worker *worker = &replay->saved->workers.items[index];
    CLEANUP(heap_deinit) struct heap heap = {.spills = true};
    struct table *own = HEAP_ARRAY(&heap, struct table, pipeline->request_count);
    const struct table **tables = HEAP_ARRAY(&heap, const struct table *, pipeline->request_count);
    for (size_t i = 0; own && tables && i < pipeline->request_count; i++) {
        const struct analysis *analysis = pipeline->requests[i].analysis;
        if (pipeline->requests[i].delivery != DELIVER_STREAM)
            continue;
        table_init(&own[i], &analysis->table, &heap);
        tables[i] = &own[i];
        const struct table *block = streams[i].whose == (int64_t)index ? take_block(replay, &streams[i]) : NULL;
        if (block && is_wanted(replay, worker, analysis))
            table_append(&own[i], block, NULL);
    }
    struct error *err = heap_failed(&heap) ? error_no_memory() : outcome(replay);
    struct worker_result result = {replay->run, input,        &worker->notices, worker->has_data,
                                   tables,      worker->rank, worker->traits};
    return err || !worker->selected || !pipeline->listener.worker_done
               ? err
               : pipeline->listener.worker_done(pipeline->listener.context, &result);
}

struct error *replay_run(const struct pipeline *pipeline, const struct plan *plan, const struct run *run)
{
    struct replay replay = {.heap.spills = true, .pipeline = pipeline, .plan = plan, .run = run, .saved = run->saved};
    struct blocks *streams = HEAP_ARRAY(&replay.heap, struct blocks, pipeline->request_count);
    const struct table **tables = HEAP_ARRAY(&replay.heap, const struct table *, pipeline->request_count);
    struct run_result result = {.run = run, .tables = tables, .start_ns = run->saved->start_ns};
    struct error *err = outcome(&replay);
    for (size_t i = 0; !err && i < pipeline->request_count; i++)
        if (pipeline->requests[i].delivery == DELIVER_STREAM)
            streams[i] = blocks_of(&replay, &pipeline->requests[i].analysis->table, false);
    const struct worker_input *input = run->inputs;
    for (size_t i = 0; !err && i < run->saved->workers.count; i++) {
        const struct saved_worker *worker = &run->saved->workers.items[i];
        err = replay_worker(&replay, streams, i, input);
        input += worker->selected;
        result.worker_count += worker->selected && worker->has_data;
        result.file_bytes += worker->selected && worker->has_data ? worker->file.file_bytes : 0;
    }
    bool concludes = result.worker_count && pipeline->listener.run_done;
    for (size_t i = 0; !err && concludes && i < pipeline->request_count; i++) {
        if (pipeline->requests[i].delivery != DELIVER_STREAM)
            tables[i] = run_table(&replay, &pipeline->requests[i]);
        replay.damaged |=
            tables[i] && pipeline->requests[i].analysis == analysis_named("workers") && !tables[i]->row_count;
        err = outcome(&replay);
    }
    err = err || !concludes ? err : pipeline->listener.run_done(pipeline->listener.context, &result);
    heap_deinit(&replay.heap);
    return err;
}
