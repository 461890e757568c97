// The connection to SQLite: the functions that we add, its limits, its errors in our words, and running statements.
#include "sql/database.h"

#include "base/regex.h"
#include "base/text.h"
#include "output/reference.h"
#include "sql/units.h"
#include "sql/virtual_table.h"

#include <ctype.h>
#include <stdlib.h>

enum { STEPS_BETWEEN_CHECKS = 1000 };
#define LEAST_MEMORY_BYTES (32 * MIB)

struct database {
    struct sql_source source;
    sqlite3 *sqlite;
    struct budget budget; // for the source's account
    bool was_denied;      // the authorizer has refused a part of the statement in hand
};

bool sql_is_complete(const char *sql) { return sqlite3_complete(sql); }

// ---- Functions that questions about time need, and that SQLite lacks

// A compiled pattern, which SQLite keeps for as long as the pattern stays the same.
struct compiled_pattern {
    struct heap heap;
    const struct regex *regex;
};

static void destroy_pattern(void *pattern)
{
    heap_deinit(&((struct compiled_pattern *)pattern)->heap);
    free(pattern);
}

// Null once the function has been given an error.
static struct compiled_pattern *compile_pattern(sqlite3_context *context, const char *source)
{
    struct compiled_pattern *pattern = malloc(sizeof *pattern);
    if (!pattern) {
        sqlite3_result_error_nomem(context);
        return NULL;
    }
    *pattern = (struct compiled_pattern){.heap.account = sqlite3_user_data(context)};
    struct error *err = regex_compile(&pattern->heap, source, &pattern->regex);
    if (!err)
        return pattern;
    if (err->kind == ERROR_USAGE) {
        err = error_prefix(err, "what follows REGEXP is not a valid regular expression");
        sqlite3_result_error(context, err->message, -1);
    } else {
        sqlite3_result_error_nomem(context);
    }
    error_destroy(err);
    destroy_pattern(pattern);
    return NULL;
}

// text REGEXP pattern
static void regexp(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    const char *source = (const char *)sqlite3_value_text(values[0]),
               *text = (const char *)sqlite3_value_text(values[1]);
    if (!source || !text)
        return;
    struct compiled_pattern *known = sqlite3_get_auxdata(context, 0),
                            *pattern = known ? known : compile_pattern(context, source);
    if (!pattern)
        return;
    sqlite3_result_int(context, regex_matches(pattern->regex, text));
    if (heap_failed(&pattern->heap))
        sqlite3_result_error_nomem(context);
    if (!known)
        sqlite3_set_auxdata(context, 0, pattern, destroy_pattern);
}

struct percentile_state {
    struct heap heap;
    VEC(double) values;
    double percent;
};

static void gather(sqlite3_context *context, int count, sqlite3_value **values)
{
    struct percentile_state *all = sqlite3_aggregate_context(context, sizeof *all);
    if (all)
        all->heap.account = sqlite3_user_data(context);
    double percent = count > 1 ? sqlite3_value_double(values[1]) : 50;
    int type = sqlite3_value_numeric_type(values[0]);
    if (!(percent >= 0 && percent <= 100))
        sqlite3_result_error(context, "a percentile must be from 0 to 100", -1);
    else if (type != SQLITE_INTEGER && type != SQLITE_FLOAT && type != SQLITE_NULL)
        sqlite3_result_error(context, "median and percentile need numbers", -1);
    else if (!all || (type != SQLITE_NULL && !vec_push(&all->heap, &all->values, sqlite3_value_double(values[0]))))
        sqlite3_result_error_nomem(context);
    else
        all->percent = percent;
}

static int compare_reals(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// It interpolates, as SQLite's own extension of this name does.
static void give_percentile(sqlite3_context *context)
{
    struct percentile_state *all = sqlite3_aggregate_context(context, 0);
    if (all && all->values.count) {
        const double *values = all->values.items;
        qsort(all->values.items, all->values.count, sizeof *values, compare_reals);
        double place = all->percent * (double)(all->values.count - 1) / 100;
        size_t below = (size_t)place, above = min_size(below + 1, all->values.count - 1);
        sqlite3_result_double(context, values[below] + (values[above] - values[below]) * (place - (double)below));
    }
    if (all)
        heap_deinit(&all->heap);
}

// What they hold is charged to the account.
static int register_functions(sqlite3 *sqlite, struct account *account)
{
    enum { PURE = SQLITE_UTF8 | SQLITE_DETERMINISTIC };
    int code = sqlite3_create_function(sqlite, "regexp", 2, PURE, account, regexp, NULL, NULL);
    code = code ? code : sqlite3_create_function(sqlite, "median", 1, PURE, account, NULL, gather, give_percentile);
    return code ? code : sqlite3_create_function(sqlite, "percentile", 2, PURE, account, NULL, gather, give_percentile);
}

// ---- The connection

// What else could write is refused as not read-only. These pass for that, but reach files or change settings.
static bool is_allowed(int action, const char *first, const char *second)
{
    if (action == SQLITE_PRAGMA)
        return sqlite3_stricmp(first, "table_info") == 0;
    if (action == SQLITE_FUNCTION)
        return sqlite3_stricmp(second, "load_extension") != 0 && sqlite3_stricmp(second, "fts3_tokenizer") != 0;
    return action != SQLITE_ATTACH && action != SQLITE_DETACH;
}

static int authorize(void *database, int action, const char *first, const char *second, const char *schema,
                     const char *trigger)
{
    (void)schema, (void)trigger;
    if (is_allowed(action, first, second))
        return SQLITE_OK;
    ((struct database *)database)->was_denied = true;
    return SQLITE_DENY;
}

size_t database_memory_bytes(const struct pipeline *pipeline)
{
    return max_size(pipeline->memory_bytes, LEAST_MEMORY_BYTES);
}

void database_watch_reading(struct database *database, void (*watch)(void *context, bool is_reading), void *context)
{
    database->source.watch_reading = watch;
    database->source.watch_context = context;
}

static int should_stop(void *database) { return atomic_load(&((struct database *)database)->source.interrupted); }

void database_interrupt(struct database *database) { atomic_store(&database->source.interrupted, true); }

static int set_up(struct database *database)
{
    struct sql_source *source = &database->source;
    int code = heap_failed(&source->heap)
                   ? SQLITE_NOMEM
                   : sqlite3_open_v2(":memory:", &database->sqlite, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, NULL);
    for (size_t i = 0; !code && i < source->stored_count; i++) {
        struct stored_table *stored = &source->stored[i];
        code = module_register(database->sqlite, &stored_module,
                               (struct virtual_table){.source = source, stored->rows.table.decl, stored});
    }
    for (size_t i = 0; !code && raw_table_at(i); i++) {
        const struct raw_table *raw = raw_table_at(i);
        code = module_register(database->sqlite, &raw_module,
                               (struct virtual_table){.source = source, &raw->table, (void *)raw});
    }
    if (code || (code = register_functions(database->sqlite, &source->account)))
        return code;
    // Or a mistyped "column" would silently be a string.
    sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    sqlite3_limit(database->sqlite, SQLITE_LIMIT_WORKER_THREADS,
                  (int)min_size(thread_pool_size(database->source.pipeline->read_options.pool) - 1, 8));
    sqlite3_hard_heap_limit64((sqlite3_int64)database->budget.limit_bytes);
    sqlite3_progress_handler(database->sqlite, STEPS_BETWEEN_CHECKS, should_stop, database);
    return sqlite3_set_authorizer(database->sqlite, authorize, database);
}

struct error *database_open(const struct pipeline *pipeline, struct database **database)
{
    if (!(*database = calloc(1, sizeof **database)))
        return error_no_memory();
    sql_source_init(&(*database)->source, pipeline);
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
    sql_source_deinit(&database->source);
    budget_deinit(&database->budget);
    free(database);
}

// ---- Errors

static struct error *too_large(const struct database *database)
{
    return error_new(
        "the query needs more memory than the system gives, or than the limit of %.1f MiB that --memory sets",
        (double)database->budget.limit_bytes / (double)MIB);
}

static void suggest_names(struct nearest *nearest, const struct table_decl *decl, const char *sql, bool of_columns)
{
    if (!of_columns)
        nearest_consider(nearest, decl->name);
    for (size_t i = 0; of_columns && i < decl->column_count && strcasestr(sql, decl->name); i++)
        nearest_consider(nearest, decl->columns[i].name);
}

static struct error *not_read_only(void) { return error_usage("queries are read-only, and cannot open files"); }

// Past the spaces, comments and empty statements at its start.
static const char *first_token(const char *sql)
{
    for (;;) {
        sql += strspn(sql, " \t\n\f\r;");
        const char *closer = strncmp(sql, "--", 2) == 0 ? "\n" : strncmp(sql, "/*", 2) == 0 ? "*/" : NULL;
        const char *end = closer ? strstr(sql + 2, closer) : NULL;
        if (!end)
            return sql;
        sql = end + strlen(closer);
    }
}

// For a statement that cannot be prepared. SQLite refuses to alter, drop or index a virtual table, and to change its
// own schema table, before it asks the authorizer and with no code of its own.
static bool starts_as_write(const char *sql)
{
    static const char *const verbs[] = {"alter", "create", "delete", "drop", "insert", "replace", "update"};
    struct bytes word = {first_token(sql)};
    while (isalnum((unsigned char)word.data[word.size]))
        word.size++;
    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        if (bytes_is_caseless(word, verbs[i]))
            return true;
    return false;
}

// SQLite's message with a hint, if it is about an unknown table or column; or else null. The name is nowhere but in
// the message. Only the hint depends on it: were SQLite to word it otherwise, the message would be shown alone.
static struct error *with_hint(const char *message, const char *sql)
{
    bool of_columns = bytes_starts(bytes_of(message), "no such column: ");
    if (!of_columns && !bytes_starts(bytes_of(message), "no such table: "))
        return NULL;
    const char *name = strchr(message, ':') + 2, *dot = strrchr(name, '.');
    struct nearest nearest = {.typed = bytes_of(dot ? dot + 1 : name)};
    for (size_t i = 0; reference_table_at(i); i++)
        suggest_names(&nearest, reference_table_at(i), sql, of_columns);
    if (nearest_is_close(&nearest) && nearest.distance)
        return error_usage("in the query: %s; did you mean %s?", message, nearest.word);
    return error_usage("in the query: %s; %s", message,
                       of_columns && strchr(sql, '"') ? "text goes in 'single quotes'"
                                                      : "`tracelode tables` lists what there is");
}

static struct error *wrong_statement(const struct database *database, const char *sql)
{
    if (sqlite3_errcode(database->sqlite) == SQLITE_NOMEM)
        return too_large(database);
    if (database->was_denied)
        return not_read_only();
    const char *message = sqlite3_errmsg(database->sqlite);
    struct error *err = with_hint(message, sql);
    return err ? err : starts_as_write(sql) ? not_read_only() : error_usage("in the query: %s", message);
}

static struct error *failed_statement(struct database *database)
{
    struct error *err = database->source.failure;
    database->source.failure = NULL;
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
        return not_read_only();
    const char **names = HEAP_ARRAY(&heap, const char *, (size_t)count);
    struct value *values = HEAP_ARRAY(&heap, struct value, (size_t)count);
    enum column_type *units = HEAP_ARRAY(&heap, enum column_type, (size_t)count);
    for (int i = 0; names && i < count; i++) {
        const char *name = sqlite3_column_name(statement, i);
        names[i] = heap_text(&heap, bytes_of(name ? name : ""));
    }
    if (names && units)
        sql_find_units(&heap, sqlite3_sql(statement), names, (size_t)count, units);
    struct error *err = !values || heap_failed(&heap) ? error_no_memory()
                                                      : listener->begin(listener->context, names, units, (size_t)count);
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
    atomic_store(&database->source.interrupted, false);
    for (const char *rest; !err && *sql; sql = rest) {
        sqlite3_stmt *statement;
        sql_source_begin_statement(&database->source);
        database->was_denied = false;
        if (sqlite3_prepare_v2(database->sqlite, sql, -1, &statement, &rest) != SQLITE_OK)
            return wrong_statement(database, sql);
        account_open(&database->source.account, &database->budget, 0);
        err = statement ? run_statement(database, statement, listener) : NULL;
        sqlite3_finalize(statement);
        sql_source_end_statement(&database->source);
        account_close(&database->source.account);
    }
    return err;
}
