// Opening checks a whole file and decodes each run's head: its names, tables and workers. Rows stay compressed until a
// replay asks for their table.
#include "pipeline/saved/read.h"

#include "base/utf8.h"
#include "pipeline/digest.h"
#include "pipeline/saved/format.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

// ---- Opening

struct saved_file {
    struct discovery *discovery;
    const struct selection *selection;
    struct heap *heap;
    struct file_ref file;
    VEC(struct early_record {
        size_t request;
        struct wire_packed packed;
    }) records; // of the run whose own record is still to come
};

bool saved_is_narrowed(const struct saved_run *run) { return run->is_narrowed; }

static struct error *read_whole(struct file_ref file, struct buffer *data)
{
    CLEANUP(source_deinit) struct source source = {0};
    struct error *err = source_open(&source, file, SOURCE_BINARY);
    for (size_t size = 1; !err && size && vec_reserve(data->heap, data, MIB); data->count += size)
        size = source_read(&source, data->items + data->count, MIB);
    if (!err && source.fault.kind)
        return error_new("cannot read it: %s", source.fault.reason);
    return !err && heap_failed(data->heap) ? error_no_memory() : err;
}

static bool has_right_checksum(struct bytes data)
{
    XXH64_canonical_t checksum;
    if (data.size < strlen(SAVED_MAGIC) + CHECKSUM_BYTES)
        return false;
    XXH64_canonicalFromHash(&checksum, XXH3_64bits(data.data, data.size - CHECKSUM_BYTES));
    return memcmp(checksum.digest, data.data + data.size - CHECKSUM_BYTES, CHECKSUM_BYTES) == 0;
}

static const char *name_of(struct pb_reader *reader, struct heap *heap)
{
    const char *name = wire_text(reader, heap);
    return name ? name : "";
}

static void read_tables(struct saved_file *opened, struct saved_run *run, struct pb_reader *reader)
{
    for (size_t count = wire_count(reader); count > 0 && !reader->fault; count--) {
        struct saved_table table = {.name = name_of(reader, opened->heap)};
        table.note = wire_text(reader, opened->heap);
        for (size_t columns = wire_count(reader); columns > 0 && !reader->fault; columns--) {
            struct saved_column column = {.name = name_of(reader, opened->heap)};
            column.type = (char)wire_number(reader);
            vec_push(opened->heap, &table.columns, column);
        }
        vec_push(opened->heap, &run->tables, table);
    }
    VEC_EACH (record, &opened->records) {
        if (record->request / 2 < run->tables.count)
            vec_push(opened->heap, &run->tables.items[record->request / 2].records[record->request % 2],
                     record->packed);
        else
            wire_fail(reader);
    }
    opened->records.count = 0;
}

static void read_workers(struct saved_file *opened, struct saved_run *run, struct pb_reader *reader)
{
    for (size_t count = wire_count(reader); count > 0 && !reader->fault; count--) {
        struct saved_worker worker = {.notices.heap = opened->heap, .file = {opened->file, &saved_reader}};
        worker.input = (struct worker_input){.name = name_of(reader, opened->heap), .cycle = UNKNOWN, .file_count = 1};
        worker.rank = wire_number(reader);
        worker.traits = (unsigned)wire_number(reader);
        worker.has_data = wire_number(reader);
        worker.file.file_bytes = (uint64_t)wire_number(reader);
        notices_decode(&worker.notices, reader);
        worker.selected = selection_has_names(opened->selection, run->name, worker.input.name) &&
                          selection_has_rank(opened->selection, worker.rank);
        run->is_narrowed |= !worker.selected;
        vec_push(opened->heap, &run->workers, worker);
    }
}

static bool add_run(struct saved_file *opened, struct wire_packed packed)
{
    struct discovery *discovery = opened->discovery;
    CLEANUP(buffer_deinit) struct buffer head = {.heap = opened->heap};
    struct pb_reader reader = wire_unpack(packed, &head);
    struct saved_run *saved = HEAP_ARRAY(opened->heap, struct saved_run, 1);
    if (!saved)
        return false;
    saved->path = opened->file.path;
    saved->name = name_of(&reader, opened->heap);
    saved->start_ns = wire_number(&reader);
    table_init(&saved->names, &analysis_at(0)->table, opened->heap);
    table_decode_names(&saved->names, &reader);
    read_tables(opened, saved, &reader);
    read_workers(opened, saved, &reader);
    struct run run = {.name = saved->name, .folder = "", .saved = saved};
    VEC_EACH (worker, &saved->workers) {
        worker->input.files = &worker->file;
        discovery->unselected_count += !worker->selected;
        run.input_count += worker->selected && vec_push(opened->heap, &discovery->inputs, worker->input);
    }
    if (run.input_count)
        vec_push(opened->heap, &discovery->runs, run);
    return !reader.fault;
}

static struct error *open_file(struct saved_file *opened)
{
    struct buffer data = {.heap = opened->heap};
    struct error *err = read_whole(opened->file, &data);
    if (err)
        return err;
    struct bytes all = buffer_bytes(&data);
    if (all.size >= strlen(SAVED_MAGIC) && !bytes_starts(all, SAVED_MAGIC))
        return error_new("its line endings were converted, which ruins it; copy it as binary, and in git mark it so");
    struct pb_reader reader = pb_reader_of(bytes_after(all, min_size(all.size, strlen(SAVED_MAGIC))));
    int64_t version = wire_number(&reader);
    if (version > SAVED_VERSION)
        return error_new("it has version %lld of the format, which needs a later tracelode", (long long)version);
    if (reader.end - reader.at < CHECKSUM_BYTES || !has_right_checksum(all))
        return error_new("its checksum is wrong, so it is cut short or damaged; save or copy it again");
    reader.end -= CHECKSUM_BYTES;
    while (reader.at != reader.end) {
        size_t offset = (size_t)(reader.at - all.data), kind = wire_index(&reader, RECORD_RUN + 1);
        struct early_record record = {.request = (size_t)wire_number(&reader)};
        record.packed = wire_packed(&reader);
        bool valid = !reader.fault && (kind == RECORD_RUN ? add_run(opened, record.packed)
                                                          : vec_push(opened->heap, &opened->records, record));
        if (!valid)
            return heap_failed(opened->heap) ? error_no_memory() : error_new("byte %zu: the record is damaged", offset);
    }
    return NULL;
}

struct error *saved_open_all(struct discovery *discovery, const struct selection *selection)
{
    VEC_EACH (file, &discovery->saved_files) {
        struct error *err = open_file(&(struct saved_file){discovery, selection, &discovery->heap, *file});
        if (err)
            return error_prefix(err, "%s", file->path);
    }
    if (heap_failed(&discovery->heap))
        return error_no_memory();
    discovery_link_inputs(discovery);
    return NULL;
}

// ---- Replaying

// Goes through the blocks of one saved table.
struct block_cursor {
    const struct saved_table *table; // null if the file has none of that name
    bool merged;
    size_t next_record;
    struct buffer record;
    struct pb_reader reader;
    int *columns;
    int64_t owner; // of the next block; UNKNOWN past the last
    struct table cells;
};

struct saved_replay {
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

static void find_next(struct saved_replay *replay, struct block_cursor *cursor)
{
    while (cursor->reader.at == cursor->reader.end && !cursor->reader.fault && cursor->table &&
           cursor->next_record < cursor->table->records[cursor->merged].count)
        cursor->reader =
            wire_unpack(cursor->table->records[cursor->merged].items[cursor->next_record++], &cursor->record);
    cursor->owner = cursor->reader.at == cursor->reader.end ? UNKNOWN : wire_number(&cursor->reader);
    if (cursor->owner != UNKNOWN &&
        (cursor->owner < BLOCK_OF_RUN || cursor->owner >= (int64_t)replay->saved->workers.count))
        wire_fail(&cursor->reader);
    if (cursor->reader.fault) {
        replay->damaged = true;
        cursor->owner = UNKNOWN;
    }
}

// A column that the file lacks is null.
static struct block_cursor block_cursor_of(struct saved_replay *replay, const struct table_decl *decl, bool merged)
{
    struct block_cursor cursor = {.merged = merged, .record.heap = &replay->heap, .cells = replay->saved->names};
    cursor.cells.decl = decl;
    cursor.cells.heap = &replay->heap; // for its cells; its names are only read
    VEC_EACH (table, &replay->saved->tables)
        cursor.table = strcmp(table->name, decl->name) == 0 ? table : cursor.table;
    cursor.columns = HEAP_ARRAY(&replay->heap, int, cursor.table ? cursor.table->columns.count : 0);
    cursor.table = cursor.columns ? cursor.table : NULL;
    for (size_t i = 0; cursor.table && i < cursor.table->columns.count; i++) {
        const struct saved_column *column = &cursor.table->columns.items[i];
        int index = table_decl_find(decl, bytes_of(column->name));
        cursor.columns[i] = index >= 0 && column_type_letter(decl->columns[index].type) == column->type ? index : -1;
    }
    find_next(replay, &cursor);
    return cursor;
}

// The rows of the next block, which hold until the next call.
static const struct table *take_block(struct saved_replay *replay, struct block_cursor *cursor)
{
    table_truncate(&cursor->cells, 0);
    table_decode_cells(&cursor->cells, &cursor->reader, cursor->columns, cursor->table->columns.count);
    find_next(replay, cursor);
    return &cursor->cells;
}

static bool is_wanted(const struct saved_replay *replay, const struct saved_worker *worker,
                      const struct analysis *analysis)
{
    return worker->selected &&
           !(worker->traits & replay->plan->entries.items[plan_find(replay->plan, analysis)].unless);
}

// A flag for each row of a block of the whole run; null for all.
static bool *rows_wanted(struct saved_replay *replay, const struct analysis *analysis, const struct table *block)
{
    if (!table_decl_has_worker(block->decl))
        return NULL;
    bool *by_name = HEAP_ARRAY(&replay->heap, bool, strpool_size(&block->strings));
    bool *wanted = by_name ? HEAP_ARRAY(&replay->heap, bool, block->row_count) : NULL;
    VEC_EACH (worker, &replay->saved->workers)
        if (wanted && is_wanted(replay, worker, analysis))
            by_name[strpool_find(&block->strings, utf8_valid_copy(&replay->heap, bytes_of(worker->input.name)))] = true;
    for (size_t i = 0; wanted && i < block->row_count; i++) {
        int64_t name = ((const struct row_head *)table_row(block, i))->worker;
        wanted[i] = name == UNKNOWN || by_name[name];
    }
    return wanted;
}

static const struct table *run_table(struct saved_replay *replay, const struct request *request)
{
    const struct analysis *analysis = request->analysis;
    bool merges = request->delivery == DELIVER_MERGED, has_all = true;
    VEC_EACH (worker, &replay->saved->workers)
        has_all &= is_wanted(replay, worker, analysis) || !table_decl_has_worker(&analysis->table);
    struct table *tables = HEAP_ARRAY(&replay->heap, struct table, 2), *result = tables, *selected_rows = tables + 1;
    if (!tables)
        return NULL;
    table_init(result, &analysis->table, &replay->heap);
    table_init(selected_rows, &analysis->table, &replay->heap);
    struct block_cursor cursor = block_cursor_of(replay, &analysis->table, merges && has_all);
    result->note = cursor.table ? cursor.table->note : NULL;
    while (cursor.owner != UNKNOWN) {
        int64_t owner = cursor.owner;
        const struct table *block = take_block(replay, &cursor);
        if (owner != BLOCK_OF_RUN && !is_wanted(replay, &replay->saved->workers.items[owner], analysis))
            continue;
        const bool *wanted = owner == BLOCK_OF_RUN && !has_all ? rows_wanted(replay, analysis, block) : NULL;
        table_append(merges && !has_all ? selected_rows : result, block, wanted);
        table_merge(result, selected_rows);
        table_truncate(selected_rows, 0);
    }
    if (merges && !has_all) {
        table_close_merge(result);
        table_sort_as_declared(result);
    }
    return result;
}

static struct error *outcome(const struct saved_replay *replay)
{
    if (heap_failed(&replay->heap))
        return error_no_memory();
    return replay->damaged ? error_new("%s: a table in it is damaged", replay->saved->path) : NULL;
}

static struct error *replay_worker(struct saved_replay *replay, struct block_cursor *streams, size_t index,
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
        const struct table *block = streams[i].owner == (int64_t)index ? take_block(replay, &streams[i]) : NULL;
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
    struct saved_replay replay = {
        .heap.spills = true, .pipeline = pipeline, .plan = plan, .run = run, .saved = run->saved};
    struct block_cursor *streams = HEAP_ARRAY(&replay.heap, struct block_cursor, pipeline->request_count);
    const struct table **tables = HEAP_ARRAY(&replay.heap, const struct table *, pipeline->request_count);
    struct run_result result = {.run = run, .tables = tables, .start_ns = run->saved->start_ns};
    struct error *err = outcome(&replay);
    for (size_t i = 0; !err && i < pipeline->request_count; i++)
        if (pipeline->requests[i].delivery == DELIVER_STREAM)
            streams[i] = block_cursor_of(&replay, &pipeline->requests[i].analysis->table, false);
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
