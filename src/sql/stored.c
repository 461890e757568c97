// The virtual table of an analysis's table.
//
// SQLite makes no index of its own on a virtual table, so a join would compare every pair of rows. Instead the rows are
// hashed by whichever columns a query wants equal to something.
#include "output/figures.h"
#include "sql/virtual_table.h"

#include <stdlib.h>

struct stored_cursor {
    sqlite3_vtab_cursor base;
    struct heap heap;
    const struct loaded_rows *loaded; // the whole table's, or `own`
    const struct table *rows;         // the table in `loaded`
    struct loaded_rows own;           // one worker's
    struct buffer scratch, key;
    size_t filter_count;
    size_t row; // from 1; 0 past the end
    bool follows_chain;

    const struct table *hashed; // and by which columns
    unsigned hashed_columns;
    struct strpool keys;
    VEC(size_t) first_rows; // by key
    size_t *next_rows;
};

static int best_index(sqlite3_vtab *base, sqlite3_index_info *info)
{
    const struct virtual_table *table = (struct virtual_table *)base;
    int arguments = 0;
    for (int column = 0; column < (int)table->decl->column_count && column < 31; column++) {
        enum column_type type = table->decl->columns[column].type;
        for (int i = 0; type <= COLUMN_NUMBER && i < info->nConstraint && !(info->idxNum >> column & 1); i++) {
            if (info->aConstraint[i].iColumn == column && info->aConstraint[i].op == SQLITE_INDEX_CONSTRAINT_EQ &&
                module_can_use(info, i)) {
                info->aConstraintUsage[i].argvIndex = ++arguments;
                info->idxNum |= 1 << column;
            }
        }
    }
    info->estimatedRows = 100000 >> 4 * (arguments < 4 ? arguments : 4);
    info->estimatedCost = (double)info->estimatedRows;
    ((struct stored_table *)table->definition)->wanted = true;
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **result)
{
    struct stored_cursor *cursor = malloc(sizeof *cursor);
    if (!cursor)
        return SQLITE_NOMEM;
    *cursor = (struct stored_cursor){.heap.account = &((struct virtual_table *)base)->source->account,
                                     .scratch.heap = &cursor->heap,
                                     .key.heap = &cursor->heap};
    table_init(&cursor->own.table, ((struct virtual_table *)base)->decl, &cursor->heap);
    *result = &cursor->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    heap_deinit(&((struct stored_cursor *)base)->heap);
    free(base);
    return SQLITE_OK;
}

// A number is spelled out, so that it meets the text that SQLite would find equal to it.
static void add_to_key(struct buffer *key, struct value value)
{
    if (value.type == VALUE_INTEGER)
        buffer_add_integer(key, value.integer);
    else if (value.type == VALUE_TEXT)
        buffer_add(key, value.text);
    buffer_add_char(key, '\0');
}

static void hash_rows(struct stored_cursor *c, unsigned columns)
{
    c->hashed = c->rows;
    c->hashed_columns = columns;
    c->keys = (struct strpool){.heap = &c->heap};
    c->first_rows.count = 0;
    c->next_rows = HEAP_ARRAY(&c->heap, size_t, c->rows->row_count + 1);
    for (size_t row = c->rows->row_count; c->next_rows && row > 0; row--) {
        c->key.count = 0;
        for (unsigned rest = columns; rest; rest &= rest - 1)
            add_to_key(&c->key, table_value(c->rows, row - 1, (size_t)__builtin_ctz(rest), &c->scratch));
        uint32_t id = strpool_intern(&c->keys, buffer_bytes(&c->key));
        if (!vec_extend(&c->heap, &c->first_rows, (size_t)id + 1))
            return;
        c->next_rows[row] = c->first_rows.items[id];
        c->first_rows.items[id] = row;
    }
}

// Fails if a value is of a kind that the key cannot stand for.
static bool make_key(struct stored_cursor *c, unsigned columns, sqlite3_value **values)
{
    c->key.count = 0;
    for (; columns; columns &= columns - 1, values++) {
        struct value wanted = {VALUE_INTEGER};
        if (c->rows->decl->columns[__builtin_ctz(columns)].type <= COLUMN_PATH)
            wanted.type = VALUE_TEXT;
        bool is_null = sqlite3_value_type(*values) == SQLITE_NULL;
        if (!is_null && !(wanted.type == VALUE_TEXT ? module_wanted_text(*values, &wanted.text)
                                                    : module_wanted_integer(*values, &wanted.integer)))
            return false;
        add_to_key(&c->key, is_null ? value_of_text(BYTES("\xff"), 0) : wanted); // no cell has that byte
    }
    return true;
}

// A query about one worker reads only that one. In a join, which asks again and again, all are read.
static struct error *find_rows(struct stored_cursor *c, const struct virtual_table *table, unsigned columns,
                               sqlite3_value **values)
{
    struct sql_source *source = table->source;
    struct stored_table *stored = table->definition;
    const struct discovery *discovery = source->pipeline->discovery;
    const struct settings *settings = &source->pipeline->settings;
    struct bytes worker;
    bool may_narrow = !c->filter_count++ && !stored->is_loaded && table_decl_has_worker(table->decl);
    unsigned worker_bit = may_narrow ? 1U << table_decl_find(table->decl, BYTES("worker")) : 0;
    bool by_worker = columns & worker_bit && analysis_can_stream(stored->analysis) && !discovery->saved_files.count &&
                     !settings->has_from && !settings->has_to &&
                     module_wanted_text(values[__builtin_popcount(columns & (worker_bit - 1))], &worker);
    c->loaded = by_worker ? &c->own : &stored->rows;
    c->rows = &c->loaded->table;
    stored->wanted = true;
    struct error *err = by_worker || stored->is_loaded ? NULL : sql_source_load_tables(source);
    for (size_t i = 0; !err && by_worker && i < discovery->inputs.count; i++)
        if (bytes_equal(source->inputs[i].name, worker))
            err = sql_source_load_worker_rows(source, i, &c->own, stored->analysis);
    return err;
}

static int filter(sqlite3_vtab_cursor *base, int plan, const char *unused, int count, sqlite3_value **values)
{
    (void)unused, (void)count;
    struct stored_cursor *c = (struct stored_cursor *)base;
    const struct virtual_table *table = (struct virtual_table *)base->pVtab;
    unsigned columns = (unsigned)plan;
    struct error *err = find_rows(c, table, columns, values);
    if (err)
        return module_result(table, err);
    if (columns && (c->hashed != c->rows || c->hashed_columns != columns))
        hash_rows(c, columns);
    c->row = c->rows->row_count > 0;
    if ((c->follows_chain = columns && make_key(c, columns, values))) {
        uint32_t id = strpool_find(&c->keys, buffer_bytes(&c->key));
        c->row = id && id < c->first_rows.count ? c->first_rows.items[id] : 0;
    }
    return heap_failed(&c->heap) ? SQLITE_NOMEM : SQLITE_OK;
}

static int next(sqlite3_vtab_cursor *base)
{
    struct stored_cursor *c = (struct stored_cursor *)base;
    c->row = c->follows_chain ? c->next_rows[c->row] : c->row < c->rows->row_count ? c->row + 1 : 0;
    return SQLITE_OK;
}

static int is_at_end(sqlite3_vtab_cursor *base) { return !((struct stored_cursor *)base)->row; }

static int give_column(sqlite3_vtab_cursor *base, sqlite3_context *context, int column)
{
    struct stored_cursor *c = (struct stored_cursor *)base;
    struct value value = table_value(c->rows, c->row - 1, (size_t)column, &c->scratch);
    if (value.type && c->rows->decl->columns[column].type == COLUMN_DATE) {
        c->scratch.count = 0;
        add_exact_cell(&c->scratch, COLUMN_DATE, value.integer);
        value = value_of_text(buffer_bytes(&c->scratch), 0);
    }
    module_give(context, &value, value.key && c->loaded != &c->own);
    return heap_failed(&c->heap) ? SQLITE_NOMEM : SQLITE_OK;
}

// SQLite tells the rows of an OR's branches apart by it, so it must not depend on what was loaded.
static int give_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
    const struct stored_cursor *c = (struct stored_cursor *)base;
    const size_t *ends = c->loaded->ends.items;
    size_t input = 0;
    for (size_t high = c->loaded->ends.count; input < high;) {
        size_t middle = input + (high - input) / 2;
        if (ends[middle] < c->row)
            input = middle + 1;
        else
            high = middle;
    }
    *rowid = (sqlite3_int64)((input << 32) + c->row - (input ? ends[input - 1] : 0));
    return SQLITE_OK;
}

const sqlite3_module stored_module = {
    .xConnect = module_connect,
    .xBestIndex = best_index,
    .xDisconnect = module_disconnect,
    .xOpen = open_cursor,
    .xClose = close_cursor,
    .xFilter = filter,
    .xNext = next,
    .xEof = is_at_end,
    .xColumn = give_column,
    .xRowid = give_rowid,
    .xUpdate = module_update,
};
