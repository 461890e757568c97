// What both kinds of SQLite virtual table do alike: stored.c for the tables of analyses, and raw.c for events, samples
// and counters. Private to this folder.
#pragma once

#include "analyze/raw/raw.h"
#include "sql/source.h"

#include <sqlite3.h>

struct virtual_table {
    sqlite3_vtab base;
    struct sql_source *source;
    const struct table_decl *decl;
    void *definition; // a `struct stored_table`, or a `struct raw_table`
};

extern const sqlite3_module stored_module, raw_module;

// What `table` points to lasts as long as the connection.
int module_register(sqlite3 *sqlite, const sqlite3_module *module, struct virtual_table table);
int module_connect(sqlite3 *sqlite, void *model, int argc, const char *const *argv, sqlite3_vtab **table,
                   char **message);
int module_disconnect(sqlite3_vtab *table);
// Refuses. With it SQLite can prepare a statement that writes, which sqlite3_stmt_readonly then tells from a query.
int module_update(sqlite3_vtab *table, int count, sqlite3_value **values, sqlite3_int64 *rowid);
// SQLite's code for an error, which the source then owns; or SQLITE_OK for null.
int module_result(const struct virtual_table *table, struct error *err);
// `lasting` is whether a text outlives the statement.
void module_give(sqlite3_context *context, const struct value *value, bool lasting);
// Whether a constraint may be used, and compares byte by byte.
bool module_can_use(sqlite3_index_info *info, int constraint);
// The text or the integer that a cell must be to equal the value; or false if cells of other kinds might too.
bool module_wanted_text(sqlite3_value *value, struct bytes *text);
bool module_wanted_integer(sqlite3_value *value, int64_t *integer);
