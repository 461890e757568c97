// What the files of this folder share.
#pragma once

#include "pipeline/loaded_worker.h"
#include "sql/database.h"

#include <sqlite3.h>

// Rows of a table of digests.
struct unit_rows {
    struct table table;
    VEC(size_t) ends; // of a table that can stream: by unit, the row after its last
};

// A table of digests, once a statement has named it.
struct stored {
    const struct analysis *analysis;
    struct unit_rows rows;
    bool wanted, is_loaded;
};

// What is known of one unit.
struct shelf {
    const struct run *run;
    struct bytes run_name, name;  // as tables spell them
    struct loaded_worker *loaded; // null unless it is in memory
    struct budget budget;
    size_t held_bytes;
    unsigned needs; // that it was read with
    size_t user_count, load_count;
    size_t read_count; // of its file, for raw rows or for its own rows of a table
    bool reported;
};

struct database {
    struct heap heap;
    sqlite3 *sqlite;
    const struct pipeline *pipeline;
    struct stored *stored; // by analysis
    size_t stored_count;
    struct shelf *shelves; // by unit
    struct shelf *latest;
    size_t held_bytes;     // by all shelves
    int64_t *starts_ns;    // by run, once they are needed
    unsigned raw_needs;    // of the statement in hand
    struct error *failure; // why a virtual table failed
    struct budget budget;
    struct account account; // for what the statement in hand holds outside SQLite: hash tables, groups and patterns
    void (*watch_reading)(void *context, bool is_reading);
    void *watch_context;
    atomic_bool interrupted;
};

// ---- loading.c

// Loads all tables that are wanted, in one pass.
MUST_USE struct error *load_stored(struct database *database);
// Adds one worker's rows of a table that can stream.
MUST_USE struct error *load_worker_rows(struct database *database, size_t unit, struct unit_rows *rows,
                                        const struct analysis *analysis);
// Sets `*study` to null if the worker has nothing to show. Otherwise the caller gives it back.
MUST_USE struct error *borrow_worker(struct database *database, size_t unit, struct worker_context **ctx);
void give_back_worker(struct database *database, size_t unit);
void drop_workers(struct database *database);

// ---- module.c: what both kinds of virtual table do alike

struct virtual_table {
    sqlite3_vtab base;
    struct database *database;
    const struct table_decl *decl;
    void *source; // a `struct stored`, or a `struct raw_table`
};

// `source` lasts as long as the database.
int module_register(struct database *database, const sqlite3_module *module, const struct table_decl *decl,
                    void *source);
int module_connect(sqlite3 *sqlite, void *model, int argc, const char *const *argv, sqlite3_vtab **table,
                   char **message);
int module_disconnect(sqlite3_vtab *table);
// SQLite's code for an error, which the database then owns; or SQLITE_OK for null.
int module_result(const struct virtual_table *table, struct error *err);
// `lasting` is whether a text outlives the statement.
void module_give(sqlite3_context *context, const struct value *value, bool lasting);
// Whether a constraint may be used, and compares byte by byte.
bool module_can_use(sqlite3_index_info *info, int constraint);
// The text or the integer that a cell must be to equal the value; or false if cells of other kinds might too.
bool module_wanted_text(sqlite3_value *value, struct bytes *text);
bool module_wanted_integer(sqlite3_value *value, int64_t *integer);

extern const sqlite3_module stored_module, raw_module;
int functions_register(struct database *database);
