#include "base/text.h"
#include "base/utf8.h"
#include "output/reference.h"
#include "sql/internal.h"

#include <stdlib.h>

enum { STEPS_BETWEEN_CHECKS = 1000 };
#define LEAST_MEMORY_BYTES (32 * MIB)

bool sql_is_complete(const char *sql) { return sqlite3_complete(sql); }

// What else could write is refused as not read-only. These pass for that, but reach files or change settings.
static int authorize(void *context, int action, const char *first, const char *second, const char *schema,
                     const char *trigger)
{
    (void)context, (void)schema, (void)trigger;
    if (action == SQLITE_PRAGMA)
        return sqlite3_stricmp(first, "table_info") == 0 ? SQLITE_OK : SQLITE_DENY;
    if (action == SQLITE_FUNCTION)
        return sqlite3_stricmp(second, "load_extension") == 0 || sqlite3_stricmp(second, "fts3_tokenizer") == 0
                   ? SQLITE_DENY
                   : SQLITE_OK;
    return action == SQLITE_ATTACH || action == SQLITE_DETACH ? SQLITE_DENY : SQLITE_OK;
}

size_t database_memory_bytes(const struct pipeline *pipeline)
{
    return max_size(pipeline->memory_bytes, LEAST_MEMORY_BYTES);
}

void database_watch_reading(struct database *database, void (*watch)(void *context, bool is_reading), void *context)
{
    database->watch_reading = watch;
    database->watch_context = context;
}

static int should_stop(void *database) { return atomic_load(&((struct database *)database)->interrupted); }

void database_interrupt(struct database *database) { atomic_store(&database->interrupted, true); }

static void list_workers(struct database *database)
{
    struct heap *heap = &database->heap;
    const struct discovery *discovery = database->pipeline->discovery;
    struct shelf *shelf = database->shelves = HEAP_ARRAY(heap, struct shelf, discovery->inputs.count);
    VEC_EACH (run, &discovery->runs) {
        struct bytes name = utf8_valid_copy(heap, bytes_of(run->name));
        for (size_t i = 0; shelf && i < run->input_count; i++)
            *shelf++ = (struct shelf){run, name, utf8_valid_copy(heap, bytes_of(run->inputs[i].name))};
    }
}

static int set_up(struct database *database)
{
    list_workers(database);
    while (analysis_at(database->stored_count))
        database->stored_count++;
    database->stored = HEAP_ARRAY(&database->heap, struct stored, database->stored_count);
    int code = heap_failed(&database->heap)
                   ? SQLITE_NOMEM
                   : sqlite3_open_v2(":memory:", &database->sqlite, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, NULL);
    for (size_t i = 0; !code && i < database->stored_count; i++) {
        struct stored *stored = &database->stored[i];
        table_init(&stored->rows.table, &(stored->analysis = analysis_at(i))->table, &database->heap);
        code = module_register(database, &stored_module, stored->rows.table.decl, stored);
    }
    for (size_t i = 0; !code && raw_table_at(i); i++)
        code = module_register(database, &raw_module, &raw_table_at(i)->table, (void *)raw_table_at(i));
    if (code || (code = functions_register(database)))
        return code;
    // Or a mistyped "column" would silently be a string.
    sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    sqlite3_limit(database->sqlite, SQLITE_LIMIT_WORKER_THREADS,
                  (int)min_size(thread_pool_size(database->pipeline->read_options.pool) - 1, 8));
    sqlite3_hard_heap_limit64((sqlite3_int64)database->budget.limit_bytes);
    sqlite3_progress_handler(database->sqlite, STEPS_BETWEEN_CHECKS, should_stop, database);
    return sqlite3_set_authorizer(database->sqlite, authorize, NULL);
}

struct error *database_open(const struct pipeline *pipeline, struct database **database)
{
    if (!(*database = calloc(1, sizeof **database)))
        return error_no_memory();
    (*database)->pipeline = pipeline;
    budget_init(&(*database)->budget, database_memory_bytes(pipeline));
    int code = set_up(*database);
    if (code == SQLITE_OK)
        return NULL;
    database_close(*database);
    *database = NULL;
    return error_new("cannot start SQLite: %s", sqlite3_errstr(code));
}

void database_close(struct database *database)
{
    if (!database)
        return;
    sqlite3_close(database->sqlite);
    drop_workers(database);
    error_destroy(database->failure);
    budget_deinit(&database->budget);
    heap_deinit(&database->heap);
    free(database);
}

// ---- Errors

static struct error *too_large(const struct database *database)
{
    return error_new(
        "the query needs more memory than the system gives, or than the limit of %.1f MiB that --memory sets",
        (double)database->budget.limit_bytes / (double)MIB);
}

static void offer_names(struct nearest *nearest, const struct table_decl *decl, const char *sql, bool of_columns)
{
    if (!of_columns)
        nearest_offer(nearest, decl->name);
    for (size_t i = 0; of_columns && i < decl->column_count && strcasestr(sql, decl->name); i++)
        nearest_offer(nearest, decl->columns[i].name);
}

static struct error *wrong_statement(const struct database *database, const char *sql)
{
    const char *message = sqlite3_errmsg(database->sqlite);
    bool of_columns = bytes_starts(bytes_of(message), "no such column: ");
    if (sqlite3_errcode(database->sqlite) == SQLITE_NOMEM)
        return too_large(database);
    if (sqlite3_errcode(database->sqlite) == SQLITE_AUTH ||
        (strstr(message, "may not be") && !strstr(message, "may not be used")) || strstr(message, "not authorized"))
        return error_usage("queries are read-only, and reach no file");
    if (!of_columns && !bytes_starts(bytes_of(message), "no such table: "))
        return error_usage("in the query: %s", message);
    const char *name = strchr(message, ':') + 2, *dot = strrchr(name, '.');
    struct nearest nearest = {.typed = bytes_of(dot ? dot + 1 : name)};
    for (size_t i = 0; reference_table_at(i); i++)
        offer_names(&nearest, reference_table_at(i), sql, of_columns);
    if (nearest_is_close(&nearest) && nearest.distance)
        return error_usage("in the query: %s; did you mean %s?", message, nearest.word);
    return error_usage("in the query: %s; %s", message,
                       of_columns && strchr(sql, '"') ? "text goes in 'single quotes'"
                                                      : "`tracelode tables` lists what there is");
}

static struct error *failed_statement(struct database *database)
{
    struct error *err = database->failure;
    database->failure = NULL;
    if (err)
        return err;
    if (sqlite3_errcode(database->sqlite) == SQLITE_NOMEM)
        return too_large(database);
    return error_new("in the query: %s", sqlite3_errmsg(database->sqlite));
}

// ---- Statements

static struct value column_value(sqlite3_stmt *statement, int column)
{
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_INTEGER)
        return (struct value){VALUE_INTEGER, .integer = sqlite3_column_int64(statement, column)};
    if (type == SQLITE_FLOAT)
        return (struct value){VALUE_REAL, .real = sqlite3_column_double(statement, column)};
    const char *text = (const char *)sqlite3_column_text(statement, column);
    return text ? (struct value){VALUE_TEXT, .text = {text, (size_t)sqlite3_column_bytes(statement, column)}}
                : (struct value){VALUE_NULL};
}

static struct error *run_statement(struct database *database, sqlite3_stmt *statement,
                                   const struct query_listener *listener)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    int count = sqlite3_column_count(statement), code = SQLITE_DONE;
    if (!sqlite3_stmt_readonly(statement) || !count)
        return error_usage("queries are read-only, and reach no file");
    const char **names = HEAP_ARRAY(&heap, const char *, (size_t)count);
    struct value *values = HEAP_ARRAY(&heap, struct value, (size_t)count);
    for (int i = 0; names && i < count; i++) {
        const char *name = sqlite3_column_name(statement, i);
        names[i] = heap_text(&heap, bytes_of(name ? name : ""));
    }
    struct error *err =
        !values || heap_failed(&heap) ? error_no_memory() : listener->begin(listener->context, names, (size_t)count);
    while (!err && values && (code = sqlite3_step(statement)) == SQLITE_ROW) {
        for (int i = 0; i < count; i++) {
            values[i] = column_value(statement, i);
            if (!values[i].type && sqlite3_errcode(database->sqlite) == SQLITE_NOMEM) // it is not null, but too large
                return too_large(database);
        }
        err = listener->row(listener->context, values);
    }
    return err ? err : code == SQLITE_DONE ? listener->end(listener->context) : failed_statement(database);
}

struct error *database_query(struct database *database, const char *sql, const struct query_listener *listener)
{
    struct error *err = NULL;
    atomic_store(&database->interrupted, false);
    for (const char *rest; !err && *sql; sql = rest) {
        sqlite3_stmt *statement;
        database->raw_needs = 0;
        for (size_t i = 0; i < database->stored_count; i++)
            database->stored[i].wanted = false;
        if (sqlite3_prepare_v2(database->sqlite, sql, -1, &statement, &rest) != SQLITE_OK)
            return wrong_statement(database, sql);
        account_open(&database->account, &database->budget, 0);
        err = statement ? run_statement(database, statement, listener) : NULL;
        sqlite3_finalize(statement);
        account_close(&database->account);
    }
    return err;
}
