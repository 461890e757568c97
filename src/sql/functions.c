// Functions that questions about time need, and that SQLite lacks.
#include "sql/internal.h"

#include "base/regex.h"

#include <stdlib.h>

static void destroy_pattern(void *pattern)
{
    regfree(pattern);
    free(pattern);
}

// text REGEXP pattern
static void regexp(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    const char *source = (const char *)sqlite3_value_text(values[0]),
               *text = (const char *)sqlite3_value_text(values[1]);
    regex_t *known = sqlite3_get_auxdata(context, 0), *pattern = known;
    if (!source || !text)
        return;
    if (!known && (!(pattern = malloc(sizeof *pattern)) || regcomp(pattern, source, REG_EXTENDED | REG_NOSUB) != 0)) {
        free(pattern);
        sqlite3_result_error(context, "what follows REGEXP is no regular expression", -1);
        return;
    }
    struct heap watch = {0};
    sqlite3_result_int(context, regex_matches(pattern, text, &watch));
    if (heap_failed(&watch))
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

int functions_register(sqlite3 *sqlite)
{
    enum { PURE = SQLITE_UTF8 | SQLITE_DETERMINISTIC };
    int code = sqlite3_create_function(sqlite, "regexp", 2, PURE, NULL, regexp, NULL, NULL);
    code = code ? code : sqlite3_create_function(sqlite, "median", 1, PURE, NULL, NULL, gather, give_percentile);
    return code ? code : sqlite3_create_function(sqlite, "percentile", 2, PURE, NULL, NULL, gather, give_percentile);
}
