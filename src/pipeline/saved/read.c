// Opening checks a whole file and decodes each run's head: its names, tables and workers. Rows stay compressed until a
// delivery asks for their table, or concludes another from it.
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
        return error_new(
            "its line endings were converted, which ruins it; copy it as binary, and mark it as binary in git");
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

// ---- Delivering

// Goes through the blocks of one saved table.
struct block_cursor {
    const struct saved_table *table; // null if the file has none of that name
    bool merged;
    size_t next_record;
    struct buffer record;
    struct pb_reader *unpacked; // if set, all records, which last as long as the delivery
    struct pb_reader reader;
    int *columns;
    int64_t owner; // of the next block; UNKNOWN past the last
    struct table cells;
};

struct saved_delivery {
    struct heap heap;
    const struct pipeline *pipeline;
    const struct plan *plan;
    const struct run *run;
    const struct saved_run *saved;
    struct table *(*tables)[2]; // by entry of the plan: its rows, and them merged; null until they are asked for
    struct run_context ctx;
    bool damaged, lacks_events;
};

static const struct saved_table *find_table(const struct saved_run *run, const char *name)
{
    VEC_EACH (table, &run->tables)
        if (strcmp(table->name, name) == 0)
            return table;
    return NULL;
}

bool saved_has_rows(const struct run *run, const char *table)
{
    const struct saved_table *found = run->saved ? find_table(run->saved, table) : NULL;
    return found && found->records[0].count;
}

struct error *saved_refusal(const struct run *run, const char *what)
{
    return error_new("%s: a saved run has tables but not the raw events that %s; use the traces themselves",
                     run->saved->path, what);
}

struct error *saved_check_requests(const struct pipeline *pipeline, const struct run *run)
{
    const struct settings *s = &pipeline->settings;
    const char *what = pipeline->listener.worker_loaded ? "this command needs" : NULL;
    if (!settings_are_plain(s) || pipeline->read_options.samples.pid_count ||
        pipeline->read_options.samples.thread_count || pipeline->read_options.samples.event ||
        pipeline->read_options.samples.focus || pipeline->read_options.samples.hide)
        what = "these options need";
    for (size_t i = 0; i < pipeline->request_count; i++)
        if (pipeline->requests[i].analysis->per_event && !pipeline->requests[i].analysis->concluded_on_demand)
            what = "this table needs";
    return what ? saved_refusal(run, what) : NULL;
}

static void find_next(struct saved_delivery *delivery, struct block_cursor *cursor)
{
    while (cursor->reader.at == cursor->reader.end && !cursor->reader.fault && cursor->table &&
           cursor->next_record < cursor->table->records[cursor->merged].count) {
        size_t index = cursor->next_record++;
        cursor->reader = cursor->unpacked
                             ? cursor->unpacked[index]
                             : wire_unpack(cursor->table->records[cursor->merged].items[index], &cursor->record);
    }
    cursor->owner = cursor->reader.at == cursor->reader.end ? UNKNOWN : wire_number(&cursor->reader);
    if (cursor->owner != UNKNOWN &&
        (cursor->owner < BLOCK_OF_RUN || cursor->owner >= (int64_t)delivery->saved->workers.count))
        wire_fail(&cursor->reader);
    if (cursor->reader.fault) {
        delivery->damaged = true;
        cursor->owner = UNKNOWN;
    }
}

static void unpack_record(void *argument, size_t index)
{
    const struct block_cursor *cursor = argument;
    struct buffer record = {.heap = cursor->record.heap};
    cursor->unpacked[index] = wire_unpack(cursor->table->records[cursor->merged].items[index], &record);
}

// A column that the file lacks is null. With `lasting`, binaries hold as long as the delivery, and not only as their
// block.
static struct block_cursor block_cursor_of(struct saved_delivery *delivery, const struct table_decl *decl, bool merged,
                                           bool lasting)
{
    struct block_cursor cursor = {.merged = merged, .record.heap = &delivery->heap, .cells = delivery->saved->names};
    cursor.cells.decl = decl;
    cursor.cells.heap = &delivery->heap; // for its cells; its names are only read
    cursor.cells.borrows = true;
    cursor.table = find_table(delivery->saved, decl->name);
    cursor.columns = HEAP_ARRAY(&delivery->heap, int, cursor.table ? cursor.table->columns.count : 0);
    cursor.table = cursor.columns ? cursor.table : NULL;
    bool has_binaries = false;
    for (size_t i = 0; cursor.table && i < cursor.table->columns.count; i++) {
        const struct saved_column *column = &cursor.table->columns.items[i];
        int index = table_decl_find(decl, bytes_of(column->name));
        bool is_known = index >= 0 && column_type_letter(decl->columns[index].type) == column->type;
        bool is_binary = column->type == column_type_letter(COLUMN_BINARY);
        cursor.columns[i] = is_known ? index : is_binary ? SKIPPED_BINARY : SKIPPED_NUMBERS;
        has_binaries |= is_known && is_binary;
    }
    if (lasting && has_binaries) {
        size_t count = cursor.table->records[merged].count;
        if ((cursor.unpacked = HEAP_ARRAY(&delivery->heap, struct pb_reader, count)))
            parallel_for(delivery->ctx.pool, count, unpack_record, &cursor);
    }
    find_next(delivery, &cursor);
    return cursor;
}

// The rows of the next block, which hold until the next call.
static const struct table *take_block(struct saved_delivery *delivery, struct block_cursor *cursor)
{
    table_truncate(&cursor->cells, 0);
    table_decode_cells(&cursor->cells, &cursor->reader, cursor->columns, cursor->table->columns.count);
    find_next(delivery, cursor);
    return &cursor->cells;
}

static bool is_wanted(const struct saved_delivery *delivery, const struct saved_worker *worker,
                      const struct analysis *analysis)
{
    return worker->selected &&
           !(worker->traits & delivery->plan->entries.items[plan_find(delivery->plan, analysis)].unless);
}

// A flag for each row of a block of the whole run; null for all.
static bool *rows_wanted(struct saved_delivery *delivery, const struct analysis *analysis, const struct table *block)
{
    if (!table_decl_has_worker(block->decl))
        return NULL;
    bool *by_name = HEAP_ARRAY(&delivery->heap, bool, strpool_size(&block->strings));
    bool *wanted = by_name ? HEAP_ARRAY(&delivery->heap, bool, block->row_count) : NULL;
    VEC_EACH (worker, &delivery->saved->workers)
        if (wanted && is_wanted(delivery, worker, analysis))
            by_name[strpool_find(&block->strings, utf8_valid_copy(&delivery->heap, bytes_of(worker->input.name)))] =
                true;
    for (size_t i = 0; wanted && i < block->row_count; i++) {
        int64_t name = ((const struct row_head *)table_row(block, i))->worker;
        wanted[i] = name == UNKNOWN || by_name[name];
    }
    return wanted;
}

static struct table *load_table(struct saved_delivery *delivery, const struct analysis *analysis, bool merges)
{
    bool has_all = true;
    VEC_EACH (worker, &delivery->saved->workers)
        has_all &= is_wanted(delivery, worker, analysis) || !table_decl_has_worker(&analysis->table);
    struct table *tables = HEAP_ARRAY(&delivery->heap, struct table, 2), *result = tables, *selected_rows = tables + 1;
    if (!tables)
        return NULL;
    table_init(result, &analysis->table, &delivery->heap);
    table_init(selected_rows, &analysis->table, &delivery->heap);
    struct block_cursor cursor = block_cursor_of(delivery, &analysis->table, merges && has_all, !merges);
    result->borrows = selected_rows->borrows = true;
    result->note = cursor.table ? cursor.table->note : NULL;
    while (cursor.owner != UNKNOWN) {
        int64_t owner = cursor.owner;
        const struct table *block = take_block(delivery, &cursor);
        if (owner != BLOCK_OF_RUN && !is_wanted(delivery, &delivery->saved->workers.items[owner], analysis))
            continue;
        const bool *wanted = owner == BLOCK_OF_RUN && !has_all ? rows_wanted(delivery, analysis, block) : NULL;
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

// ---- Concluding on demand

static const struct table *input_of(const struct run_context *run, const struct analysis *analysis, bool merged)
{
    const struct saved_delivery *delivery = run->pipeline;
    return delivery->tables[plan_find(delivery->plan, analysis)][merged];
}

static bool refuse_worker(const struct run_context *run, struct bytes worker, unsigned needs,
                          void (*use)(struct worker_context *, void *), void *context)
{
    (void)worker, (void)needs, (void)use, (void)context;
    ((struct saved_delivery *)run->pipeline)->lacks_events = true;
    return false;
}

static bool is_stored(const struct saved_run *run, const struct analysis *analysis)
{
    return !analysis->concluded_on_demand && find_table(run, analysis->table.name);
}

// This and the next recurse on inputs, which are declared in the code and have no cycle.
static bool can_give(const struct saved_run *run, const struct analysis *analysis)
{
    if (is_stored(run, analysis))
        return true;
    bool can = analysis->conclude;
    for (const struct analysis *const *input = analysis->inputs; can && input && *input; input++)
        can = can_give(run, *input);
    for (const struct analysis *const *input = analysis->merged_inputs; can && input && *input; input++)
        can = can_give(run, *input);
    return can;
}

// A table that the file lacks is empty, unless it `is_needed`. Null when the heap has failed.
static const struct table *run_table(struct saved_delivery *delivery, const struct analysis *analysis, bool merged,
                                     bool is_needed)
{
    size_t index = plan_find(delivery->plan, analysis);
    struct table **held = delivery->tables[index];
    if (!is_needed && !analysis->concluded_on_demand && !is_stored(delivery->saved, analysis))
        return load_table(delivery, analysis, merged);
    if (!held[merged] && is_stored(delivery->saved, analysis))
        held[merged] = load_table(delivery, analysis, merged);
    if (held[merged] || heap_failed(&delivery->heap))
        return held[merged];
    for (const struct analysis *const *input = analysis->inputs; input && *input; input++)
        run_table(delivery, *input, false, true);
    for (const struct analysis *const *input = analysis->merged_inputs; input && *input; input++)
        run_table(delivery, *input, true, true);
    struct table *tables = HEAP_ARRAY(&delivery->heap, struct table, 2);
    if (heap_failed(&delivery->heap))
        return NULL;
    table_init(&tables[0], &analysis->table, &delivery->heap);
    table_init(&tables[1], &analysis->table, &delivery->heap);
    if (!delivery->damaged)
        plan_entry_conclude(&delivery->plan->entries.items[index], &delivery->ctx, &tables[0], &tables[1]);
    held[0] = &tables[analysis->across_workers];
    held[1] = &tables[1];
    return held[merged];
}

// ---- A whole run

static struct error *check_inputs(const struct saved_delivery *delivery)
{
    for (size_t i = 0; i < delivery->pipeline->request_count; i++) {
        const struct analysis *analysis = delivery->pipeline->requests[i].analysis;
        if (analysis->concluded_on_demand && !can_give(delivery->saved, analysis))
            return error_new("%s: it was saved without what `%s` needs; save the run again from its traces",
                             delivery->saved->path, analysis->table.name);
    }
    return NULL;
}

static struct error *outcome(const struct saved_delivery *delivery)
{
    if (heap_failed(&delivery->heap))
        return error_no_memory();
    if (delivery->lacks_events)
        return saved_refusal(delivery->run, "this command needs");
    return delivery->damaged ? error_new("%s: a table in it is damaged", delivery->saved->path) : NULL;
}

static struct error *replay_worker(struct saved_delivery *delivery, struct block_cursor *streams, size_t index,
                                   const struct worker_input *input)
{
    const struct pipeline *pipeline = delivery->pipeline;
    const struct saved_worker *worker = &delivery->saved->workers.items[index];
    CLEANUP(heap_deinit) struct heap heap = {.spills = true};
    struct table *own = HEAP_ARRAY(&heap, struct table, pipeline->request_count);
    const struct table **tables = HEAP_ARRAY(&heap, const struct table *, pipeline->request_count);
    for (size_t i = 0; own && tables && i < pipeline->request_count; i++) {
        const struct analysis *analysis = pipeline->requests[i].analysis;
        if (pipeline->requests[i].delivery != DELIVER_STREAM)
            continue;
        table_init(&own[i], &analysis->table, &heap);
        tables[i] = &own[i];
        const struct table *block = streams[i].owner == (int64_t)index ? take_block(delivery, &streams[i]) : NULL;
        if (block && is_wanted(delivery, worker, analysis))
            table_append(&own[i], block, NULL);
    }
    struct error *err = heap_failed(&heap) ? error_no_memory() : outcome(delivery);
    struct worker_result result = {delivery->run, input,        &worker->notices, worker->has_data,
                                   tables,        worker->rank, worker->traits};
    return err || !worker->selected || !pipeline->listener.worker_done
               ? err
               : pipeline->listener.worker_done(pipeline->listener.context, &result);
}

struct error *saved_deliver(const struct pipeline *pipeline, const struct plan *plan, const struct run *run)
{
    struct saved_delivery delivery = {
        .heap.spills = true, .pipeline = pipeline, .plan = plan, .run = run, .saved = run->saved};
    struct block_cursor *streams = HEAP_ARRAY(&delivery.heap, struct block_cursor, pipeline->request_count);
    const struct table **tables = HEAP_ARRAY(&delivery.heap, const struct table *, pipeline->request_count);
    struct run_result result = {.run = run, .tables = tables, .start_ns = run->saved->start_ns};
    delivery.tables = heap_alloc(&delivery.heap, plan->entries.count, sizeof *delivery.tables);
    struct run_cache cache = RUN_CACHE_EMPTY;
    delivery.ctx = (struct run_context){.name = run->name,
                                        .heap = &delivery.heap,
                                        .start_ns = run->saved->start_ns,
                                        .input = input_of,
                                        .borrow = refuse_worker,
                                        .pipeline = &delivery,
                                        .settings = pipeline->settings,
                                        .pool = pipeline->read_options.pool,
                                        .cache = &cache};
    struct error *err = outcome(&delivery);
    err = err ? err : check_inputs(&delivery);
    for (size_t i = 0; !err && i < pipeline->request_count; i++)
        if (pipeline->requests[i].delivery == DELIVER_STREAM)
            streams[i] = block_cursor_of(&delivery, &pipeline->requests[i].analysis->table, false, false);
    const struct worker_input *input = run->inputs;
    for (size_t i = 0; !err && i < run->saved->workers.count; i++) {
        const struct saved_worker *worker = &run->saved->workers.items[i];
        err = replay_worker(&delivery, streams, i, input);
        input += worker->selected;
        result.worker_count += worker->selected && worker->has_data;
        result.file_bytes += worker->selected && worker->has_data ? worker->file.file_bytes : 0;
    }
    delivery.ctx.worker_count = result.worker_count;
    bool concludes = result.worker_count && pipeline->listener.run_done;
    for (size_t i = 0; !err && concludes && i < pipeline->request_count; i++) {
        if (pipeline->requests[i].delivery != DELIVER_STREAM)
            tables[i] = run_table(&delivery, pipeline->requests[i].analysis,
                                  pipeline->requests[i].delivery == DELIVER_MERGED, false);
        delivery.damaged |=
            tables[i] && pipeline->requests[i].analysis == analysis_named("workers") && !tables[i]->row_count;
        err = outcome(&delivery);
    }
    err = err || !concludes ? err : pipeline->listener.run_done(pipeline->listener.context, &result);
    heap_deinit(&delivery.heap);
    return err;
}
