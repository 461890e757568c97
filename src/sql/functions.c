// Functions that questions about time need, and that SQLite lacks.
#include "sql/internal.h"

#include "base/regex.h"

#include <stdlib.h>

// A compiled pattern, which SQLite keeps for as long as the pattern stays the same.
struct pattern {
    struct heap heap;
    const struct regex *regex;
};

static void destroy_pattern(void *pattern)
{
    heap_deinit(&((struct pattern *)pattern)->heap);
    free(pattern);
}

// Null once the function has been given an error.
static struct pattern *compile_pattern(sqlite3_context *context, const char *source)
{
    struct database *database = sqlite3_user_data(context);
    struct pattern *pattern = malloc(sizeof *pattern);
    if (!pattern) {
        sqlite3_result_error_nomem(context);
        return NULL;
    }
    *pattern = (struct pattern){.heap.account = &database->account};
    struct error *err = regex_compile(&pattern->heap, source, &pattern->regex);
    if (!err)
        return pattern;
    if (err->kind == ERROR_USAGE) {
        err = error_prefix(err, "what follows REGEXP is no regular expression that can be used");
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
    struct pattern *known = sqlite3_get_auxdata(context, 0),
                   *pattern = known ? known : compile_pattern(context, source);
    if (!pattern)
        return;
    sqlite3_result_int(context, regex_matches(pattern->regex, text));
    if (heap_failed(&pattern->heap))
        sqlite3_result_error_nomem(context);
    if (!known)
        sqlite3_set_auxdata(context, 0, pattern, destroy_pattern);
}

struct gathered {
    struct heap heap;
    VEC(double) values;
    double percent;
};

static void gather(sqlite3_context *context, int count, sqlite3_value **values)
{
    struct gathered *all = sqlite3_aggregate_context(context, sizeof *all);
    if (all)
        all->heap.account = &((struct database *)sqlite3_user_data(context))->account;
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
    struct gathered *all = sqlite3_aggregate_context(context, 0);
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

int functions_register(struct database *database)
{
    sqlite3 *sqlite = database->sqlite;
    enum { PURE = SQLITE_UTF8 | SQLITE_DETERMINISTIC };
    int code = sqlite3_create_function(sqlite, "regexp", 2, PURE, database, regexp, NULL, NULL);
    code = code ? code : sqlite3_create_function(sqlite, "median", 1, PURE, database, NULL, gather, give_percentile);
    return code ? code
                : sqlite3_create_function(sqlite, "percentile", 2, PURE, database, NULL, gather, give_percentile);
}
