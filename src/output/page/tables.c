// A table is packed column by column, with its texts and paths in dictionaries at the end.
#include "output/page/tables.h"

#include "base/utf8.h"
#include "output/figures.h"
#include "output/page/run_caveats.h"

enum { FEWEST_ROWS = 10 }; // of a table that is cut short

// A column's texts and paths are numbered as its rows use them, so that nothing unused travels, and nothing depends
// on the order in which they were interned.
struct table_dictionary {
    const struct table *table;
    const struct renaming *renaming;
    struct heap *heap;
    struct strpool texts;
    uint32_t *text_numbers, *path_numbers;
    VEC(struct path_node) paths;
    VEC(uint32_t) pending;
};

static uint32_t number_text(struct table_dictionary *dictionary, uint32_t id)
{
    if (!dictionary->text_numbers[id])
        dictionary->text_numbers[id] = strpool_intern(
            &dictionary->texts, renaming_apply(dictionary->renaming, strpool_get(&dictionary->table->strings, id)));
    return dictionary->text_numbers[id];
}

static uint32_t number_path(struct table_dictionary *dictionary, uint32_t id)
{
    const struct pathtree *paths = &dictionary->table->paths;
    for (uint32_t at = id; at && !dictionary->path_numbers[at] && vec_push(dictionary->heap, &dictionary->pending, at);)
        at = pathtree_node(paths, at).parent;
    while (dictionary->pending.count) {
        uint32_t at = dictionary->pending.items[--dictionary->pending.count];
        struct path_node node = pathtree_node(paths, at);
        node = (struct path_node){dictionary->path_numbers[node.parent], number_text(dictionary, node.name)};
        if (vec_push(dictionary->heap, &dictionary->paths, node))
            dictionary->path_numbers[at] = (uint32_t)dictionary->paths.count;
    }
    return dictionary->path_numbers[id];
}

static uint32_t number_file(struct table_dictionary *dictionary, int64_t cell)
{
    struct bytes path = renaming_apply(dictionary->renaming, table_text(dictionary->table, cell));
    const char *slash = strrchr(path.data, '/');
    return strpool_intern(&dictionary->texts, slash ? bytes_of(slash + 1) : path);
}

// A date does not fit the page's numbers, so it goes as text.
static uint32_t number_date(struct table_dictionary *dictionary, int64_t cell)
{
    CLEANUP(buffer_deinit) struct buffer text = {.heap = dictionary->heap};
    add_exact_cell(&text, COLUMN_DATE, cell);
    return strpool_intern(&dictionary->texts, buffer_bytes(&text));
}

static int64_t renumbered(struct table_dictionary *dictionary, enum column_type type, bool is_private_file,
                          int64_t cell)
{
    if (type == COLUMN_TEXT)
        return is_private_file ? number_file(dictionary, cell) : number_text(dictionary, (uint32_t)cell);
    if (type == COLUMN_PATH)
        return number_path(dictionary, (uint32_t)cell);
    if (type == COLUMN_LABEL && cell < 0)
        return -(int64_t)number_text(dictionary, (uint32_t)-cell);
    return type == COLUMN_DATE ? number_date(dictionary, cell) : cell;
}

static void pack_column(struct pack *pack, struct table_dictionary *dictionary, size_t index)
{
    static const char *const types[] = {"text", "path", "label", "number",  "count", "duration",
                                        "time", "date", "bytes", "percent", "real",  "flag"};
    _Static_assert(COUNT_OF(types) == COLUMN_FLAG + 1, "the page must know every type");
    const struct table *table = dictionary->table;
    const struct column *column = &table->decl->columns[index];
    bool is_private_file = dictionary->renaming && column_names_input(table->decl, column);
    pack_string(pack, column->name);
    pack_string(pack, types[column->type]);
    _Static_assert(MERGE_NONE == 8, "the page must know every rule");
    pack_count(pack, column->merge);
    pack_string(pack, column->help);
    for (size_t row = 0; row < table->row_count; row++) {
        int64_t cell = ((const int64_t *)table_row(table, row))[index];
        if (column->type == COLUMN_REAL)
            pack_real(pack, cell_real(cell));
        else
            pack_count(pack,
                       cell == UNKNOWN ? 0 : zigzag(renumbered(dictionary, column->type, is_private_file, cell)) + 1);
    }
}

// `cut` says what the table lacks, and is null if it is whole.
static void pack_table(struct pack *pack, const struct table *table, const char *cut, const struct renaming *renaming)
{
    const struct table_decl *decl = table->decl;
    CLEANUP(heap_deinit) struct heap heap = {.spills = true};
    struct table_dictionary dictionary = {table,
                                          renaming,
                                          &heap,
                                          {.heap = &heap},
                                          HEAP_ARRAY(&heap, uint32_t, strpool_size(&table->strings)),
                                          HEAP_ARRAY(&heap, uint32_t, pathtree_size(&table->paths))};
    pack_string(pack, decl->name);
    pack_string(pack, decl->help);
    pack_string(pack, decl->details);
    pack_string(pack, decl->largest_first);
    pack_string(pack, cut);
    pack_count(pack, table->row_count);
    pack_count(pack, decl->column_count);
    for (size_t i = 0; i < decl->column_count && !heap_failed(&heap); i++)
        pack_column(pack, &dictionary, i);
    pack_count(pack, dictionary.texts.strings.count);
    VEC_EACH (text, &dictionary.texts.strings)
        pack_text(pack, *text);
    pack_count(pack, dictionary.paths.count);
    VEC_EACH (node, &dictionary.paths) {
        pack_count(pack, node->parent);
        pack_count(pack, node->name);
    }
    if (heap_failed(&heap))
        heap_fail(pack->out.heap);
}

// ---- Runs. Table i has the requests 2i and 2i + 1.

// Null past the last. A table with a row for each event is left to the timeline.
static const struct analysis *shown_at(size_t index)
{
    for (size_t i = 0; analysis_at(i); i++)
        if (!analysis_at(i)->per_event && index-- == 0)
            return analysis_at(i);
    return NULL;
}

static size_t table_count(void)
{
    size_t count = 0;
    while (shown_at(count))
        count++;
    return count;
}

size_t page_request_count(void) { return 2 * table_count(); }

const struct request *page_requests_and(struct heap *heap, const struct request *more, size_t more_count, size_t *count)
{
    struct request *requests = HEAP_ARRAY(heap, struct request, page_request_count() + more_count);
    *count = requests ? page_request_count() : 0;
    for (size_t i = 0; i < *count; i++) {
        const struct analysis *analysis = shown_at(i / 2);
        bool merged = i % 2 && table_decl_has_worker(&analysis->table) && !analysis->conclude;
        requests[i] = (struct request){analysis, merged ? DELIVER_MERGED : DELIVER_ROWS};
    }
    for (size_t i = 0; requests && i < more_count; i++)
        requests[(*count)++] = more[i];
    return requests;
}

const struct request *page_requests(struct heap *heap, size_t *count)
{
    return page_requests_and(heap, NULL, 0, count);
}

const struct table *page_table(const struct run_result *result, const char *name)
{
    for (size_t i = 0; shown_at(i); i++)
        if (strcmp(shown_at(i)->table.name, name) == 0)
            return result->tables[2 * i];
    return NULL;
}

static struct bytes packed(const struct table *table, const char *cut, const struct renaming *renaming,
                           struct heap *heap)
{
    CLEANUP(heap_deinit) struct heap scratch = {.spills = true};
    struct pack pack = {.out.heap = &scratch};
    pack_table(&pack, table, cut, renaming);
    return pack_finish(&pack, heap);
}

// Each says what it lacks.
static void pack_shorter(struct packed_table *to, const struct table *table, const struct renaming *renaming,
                         const struct packed_run *run)
{
    struct table first = *table;
    size_t size = to->merged.size ? to->merged.size : to->rows.size;
    while (run->short_bytes && size > run->short_bytes && (first.row_count /= 4) >= FEWEST_ROWS) {
        const char *cut =
            heap_format(run->heap,
                        "The table %s is cut short: this report had room only for the first %zu of the %zu rows. "
                        "A larger --max-size keeps more.",
                        table->decl->name, first.row_count, table->row_count);
        struct bytes shorter = packed(&first, cut, renaming, run->heap);
        vec_push(run->heap, &to->shorter, shorter);
        size = shorter.size;
    }
}

struct table_pack_job {
    const struct run_result *result;
    const struct renaming *renaming;
    const struct packed_run *run;
    struct packed_table *tables;
};

static void fill_table(void *argument, size_t index)
{
    const struct table_pack_job *job = argument;
    const struct table *rows = job->result->tables[2 * index], *merged = job->result->tables[2 * index + 1];
    struct packed_table *table = &job->tables[index];
    if (!rows->row_count)
        return;
    *table = (struct packed_table){rows->decl, rows->row_count, packed(rows, NULL, job->renaming, job->run->heap)};
    if (merged != rows && job->result->worker_count > 1)
        table->merged = packed(merged, NULL, job->renaming, job->run->heap);
    pack_shorter(table, table->merged.size ? merged : rows, job->renaming, job->run);
}

// Gathering takes copies of some tables' texts, which are not kept.
static void fill_caveats(struct packed_run *run, const struct run_result *result, const struct renaming *renaming)
{
    CLEANUP(heap_deinit) struct heap scratch = {.spills = true};
    struct caveats found = {.heap = &scratch};
    struct table verdicts = {0};
    size_t request_count;
    const struct request *requests = page_requests(&scratch, &request_count);
    if (requests)
        run_caveats_gather(result, requests, request_count, renaming, &found, &verdicts);
    run->caveats.heap = run->heap;
    if (heap_failed(&scratch)) {
        heap_fail(run->heap);
        return;
    }
    VEC_EACH (caveat, &found) {
        caveat->text = heap_text(run->heap, bytes_of(caveat->text));
        caveat->about = caveat->about ? heap_text(run->heap, bytes_of(caveat->about)) : NULL;
        caveats_add(&run->caveats, *caveat);
    }
    if (verdicts.row_count)
        packed_run_add(run, &verdicts, NULL);
}

void packed_run_fill(struct packed_run *run, const struct run_result *result, const struct renaming *renaming,
                     struct thread_pool *pool)
{
    struct packed_table *tables = HEAP_ARRAY(run->heap, struct packed_table, table_count());
    if (!tables)
        return;
    parallel_for(pool, table_count(), fill_table, &(struct table_pack_job){result, renaming, run, tables});
    for (size_t i = 0; i < table_count(); i++)
        if (tables[i].decl)
            vec_push(run->heap, &run->tables, tables[i]);
    fill_caveats(run, result, renaming);
    run->file_bytes = result->file_bytes;
}

void packed_run_add(struct packed_run *run, const struct table *table, const struct renaming *renaming)
{
    struct packed_table added = {table->decl, table->row_count, packed(table, NULL, renaming, run->heap)};
    pack_shorter(&added, table, renaming, run);
    vec_push(run->heap, &run->tables, added);
}

void packed_run_bundle(const struct packed_run *run, const char *id, struct bundle *bundle)
{
    VEC_EACH (table, &run->tables) {
        if (table->merged.size)
            bundle_add(bundle, heap_format(bundle->heap, "%s/merged/%s", id, table->decl->name), table->merged);
        if (table->rows.size)
            bundle_add(bundle, heap_format(bundle->heap, "%s/rows/%s", id, table->decl->name), table->rows);
    }
}

static void pack_caveats(struct pack *pack, const struct caveats *caveats)
{
    pack_count(pack, caveats->count);
    VEC_EACH (caveat, caveats) {
        pack_count(pack, caveat->level);
        pack_string(pack, caveat->text);
        pack_string(pack, caveat->about);
        pack_string(pack, caveat->table);
    }
}

void pack_contents(struct pack *pack, const struct packed_run *run, size_t worker_count)
{
    pack_count(pack, run->file_bytes);
    pack_count(pack, run->tables.count);
    VEC_EACH (table, &run->tables) {
        pack_string(pack, table->decl->name);
        pack_string(pack, table->decl->help);
        pack_count(pack, table->row_count);
        pack_count(pack, table->rows.size > 0);
        pack_count(pack, table->merged.size > 0);
    }
    pack_caveats(pack, &run->caveats);
    pack_count(pack, worker_count);
}

void pack_worker(struct pack *pack, const char *name, const char *id, enum timeline_depth depth)
{
    CLEANUP(buffer_deinit) struct buffer valid = {.heap = pack->out.heap};
    utf8_add_valid(&valid, bytes_of(name)); // as tables spell it
    pack_text(pack, buffer_bytes(&valid));
    pack_string(pack, id);
    pack_count(pack, depth);
}

void pack_index(struct pack *pack, struct page_index index)
{
    pack_count(pack, PAGE_DATA_VERSION);
    pack_string(pack, index.title);
    pack_string(pack, index.date);
    pack_count(pack, index.live);
    pack_count(pack, index.opening_run);
    pack_count(pack, index.run_count);
    for (size_t i = 0; i < index.run_count; i++) {
        pack_string(pack, index.runs[i].name);
        pack_string(pack, index.runs[i].id);
        pack_string(pack, index.runs[i].version);
    }
    pack_caveats(pack, index.caveats ? index.caveats : &(struct caveats){0});
}
