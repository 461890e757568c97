#include "pipeline/saved/open.h"

#include "pipeline/digest.h"
#include "pipeline/saved/format.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

struct opening {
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

static void read_tables(struct opening *o, struct saved_run *run, struct pb_reader *reader)
{
    for (size_t count = wire_count(reader); count > 0 && !reader->fault; count--) {
        struct saved_table table = {.name = name_of(reader, o->heap)};
        table.note = wire_text(reader, o->heap);
        for (size_t columns = wire_count(reader); columns > 0 && !reader->fault; columns--) {
            struct saved_column column = {.name = name_of(reader, o->heap)};
            column.type = (char)wire_number(reader);
            vec_push(o->heap, &table.columns, column);
        }
        vec_push(o->heap, &run->tables, table);
    }
    VEC_EACH (record, &o->records) {
        if (record->request / 2 < run->tables.count)
            vec_push(o->heap, &run->tables.items[record->request / 2].records[record->request % 2], record->packed);
        else
            wire_fail(reader);
    }
    o->records.count = 0;
}

static void read_workers(struct opening *o, struct saved_run *run, struct pb_reader *reader)
{
    for (size_t count = wire_count(reader); count > 0 && !reader->fault; count--) {
        struct saved_worker worker = {.notices.heap = o->heap, .file = {o->file, &saved_reader}};
        worker.input = (struct worker_input){.name = name_of(reader, o->heap), .cycle = UNKNOWN, .file_count = 1};
        worker.rank = wire_number(reader);
        worker.traits = (unsigned)wire_number(reader);
        worker.has_data = wire_number(reader);
        worker.file.file_bytes = (uint64_t)wire_number(reader);
        notices_decode(&worker.notices, reader);
        worker.selected = selection_has_names(o->selection, run->name, worker.input.name) &&
                          selection_has_rank(o->selection, worker.rank);
        run->is_narrowed |= !worker.selected;
        vec_push(o->heap, &run->workers, worker);
    }
}

static bool add_run(struct opening *o, struct wire_packed packed)
{
    struct discovery *discovery = o->discovery;
    CLEANUP(buffer_deinit) struct buffer head = {.heap = o->heap};
    struct pb_reader reader = wire_unpack(packed, &head);
    struct saved_run *saved = HEAP_ARRAY(o->heap, struct saved_run, 1);
    if (!saved)
        return false;
    saved->path = o->file.path;
    saved->name = name_of(&reader, o->heap);
    saved->start_ns = wire_number(&reader);
    table_init(&saved->names, &analysis_at(0)->table, o->heap);
    table_decode_names(&saved->names, &reader);
    read_tables(o, saved, &reader);
    read_workers(o, saved, &reader);
    struct run run = {.name = saved->name, .folder = "", .saved = saved};
    VEC_EACH (worker, &saved->workers) {
        worker->input.files = &worker->file;
        discovery->unselected_count += !worker->selected;
        run.input_count += worker->selected && vec_push(o->heap, &discovery->inputs, worker->input);
    }
    if (run.input_count)
        vec_push(o->heap, &discovery->runs, run);
    return !reader.fault;
}

static struct error *open_file(struct opening *o)
{
    struct buffer data = {.heap = o->heap};
    struct error *err = read_whole(o->file, &data);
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
        bool valid =
            !reader.fault && (kind == RECORD_RUN ? add_run(o, record.packed) : vec_push(o->heap, &o->records, record));
        if (!valid)
            return heap_failed(o->heap) ? error_no_memory() : error_new("byte %zu: the record is damaged", offset);
    }
    return NULL;
}

struct error *saved_open_all(struct discovery *discovery, const struct selection *selection)
{
    VEC_EACH (file, &discovery->saved_files) {
        struct error *err = open_file(&(struct opening){discovery, selection, &discovery->heap, *file});
        if (err)
            return error_prefix(err, "%s", file->path);
    }
    if (heap_failed(&discovery->heap))
        return error_no_memory();
    discovery_link_inputs(discovery);
    return NULL;
}
