// Each table is an eponymous virtual table, whose schema is written from its declaration.
#include "sql/virtual_table.h"

static const char *sql_type(enum column_type type)
{
    if (type == COLUMN_TEXT || type == COLUMN_PATH || type == COLUMN_DATE)
        return "TEXT";
    return type == COLUMN_REAL || type == COLUMN_PERCENT ? "REAL" : type == COLUMN_LABEL ? "NUMERIC" : "INTEGER";
}

int module_register(sqlite3 *sqlite, const sqlite3_module *module, struct virtual_table table)
{
    struct virtual_table *model = HEAP_ARRAY(&table.source->heap, struct virtual_table, 1);
    if (!model)
        return SQLITE_NOMEM;
    *model = table;
    return sqlite3_create_module(sqlite, table.decl->name, module, model);
}

int module_connect(sqlite3 *sqlite, void *model, int argc, const char *const *argv, sqlite3_vtab **table,
                   char **message)
{
    (void)argc, (void)argv, (void)message;
    const struct table_decl *decl = ((const struct virtual_table *)model)->decl;
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct buffer schema = {.heap = &heap};
    for (size_t i = 0; i < decl->column_count; i++)
        buffer_format(&schema, "%s\"%s\" %s", i ? ", " : "CREATE TABLE x(", decl->columns[i].name,
                      sql_type(decl->columns[i].type));
    buffer_add_char(&schema, ')');
    int code = heap_failed(&heap) ? SQLITE_NOMEM : sqlite3_declare_vtab(sqlite, buffer_text(&schema));
    if (code != SQLITE_OK || !(*table = sqlite3_malloc(sizeof(struct virtual_table))))
        return code != SQLITE_OK ? code : SQLITE_NOMEM;
    memcpy(*table, model, sizeof(struct virtual_table));
    return SQLITE_OK;
}

int module_disconnect(sqlite3_vtab *table)
{
    sqlite3_free(table);
    return SQLITE_OK;
}

int module_update(sqlite3_vtab *table, int count, sqlite3_value **values, sqlite3_int64 *rowid)
{
    (void)table, (void)count, (void)values, (void)rowid;
    return SQLITE_READONLY;
}

int module_result(const struct virtual_table *table, struct error *err)
{
    if (!err)
        return SQLITE_OK;
    error_destroy(table->source->failure);
    table->source->failure = err;
    return SQLITE_ERROR;
}

void module_give(sqlite3_context *context, const struct value *value, bool lasting)
{
    if (value->type == VALUE_INTEGER)
        sqlite3_result_int64(context, value->integer);
    else if (value->type == VALUE_REAL)
        sqlite3_result_double(context, value->real);
    else if (value->type == VALUE_TEXT) // NOLINTNEXTLINE(performance-no-int-to-ptr): SQLite's own constant
        sqlite3_result_text64(context, value->text.data, value->text.size, lasting ? SQLITE_STATIC : SQLITE_TRANSIENT,
                              SQLITE_UTF8);
}

bool module_can_use(sqlite3_index_info *info, int constraint)
{
    return info->aConstraint[constraint].usable && info->aConstraint[constraint].iColumn >= 0 &&
           sqlite3_stricmp(sqlite3_vtab_collation(info, constraint), "BINARY") == 0;
}

// `worker = 3` is a natural way to name a PET.
bool module_wanted_text(sqlite3_value *value, struct bytes *text)
{
    if (sqlite3_value_type(value) != SQLITE_TEXT && sqlite3_value_type(value) != SQLITE_INTEGER)
        return false;
    text->data = (const char *)sqlite3_value_text(value);
    text->size = (size_t)sqlite3_value_bytes(value);
    return text->data;
}

bool module_wanted_integer(sqlite3_value *value, int64_t *integer)
{
    if (sqlite3_value_type(value) != SQLITE_INTEGER)
        return false;
    *integer = sqlite3_value_int64(value);
    return true;
}
