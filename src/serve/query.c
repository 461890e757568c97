#include "serve/query.h"

#include "sql/database.h"

enum { MOST_ROWS = 100000 };
#define MOST_RESULT_BYTES (32 * MIB)
#define MOST_EXACT (INT64_C(1) << 53)

// Each row follows a 1. After the last comes a 0, or a 2 if there were more.
enum { ROWS_ENDED, ROW_FOLLOWS, ROWS_CUT };

struct result {
    struct pack *pack;
    size_t column_count, row_count;
    bool is_cut;
};

static struct error *begin(void *context, const char *const *names, size_t count)
{
    struct result *result = context;
    *result = (struct result){result->pack, count};
    result->pack->out.count = 0;
    pack_string(result->pack, NULL);
    pack_count(result->pack, count);
    for (size_t i = 0; i < count; i++)
        pack_string(result->pack, names[i]);
    return NULL;
}

static void pack_value(struct pack *pack, struct value value)
{
    CLEANUP(buffer_deinit) struct buffer digits = {.heap = pack->out.heap};
    if (value.type == VALUE_INTEGER && (value.integer >= MOST_EXACT / 2 || value.integer <= -MOST_EXACT / 2)) {
        buffer_add_integer(&digits, value.integer); // the page's numbers would round it
        value = value_of_text(buffer_bytes(&digits), 0);
    }
    pack_count(pack, value.type);
    if (value.type == VALUE_INTEGER)
        pack_integer(pack, value.integer);
    else if (value.type == VALUE_REAL)
        pack_real(pack, value.real);
    else if (value.type == VALUE_TEXT)
        pack_text(pack, value.text);
}

static struct error *row(void *context, const struct value *values)
{
    struct result *result = context;
    if ((result->is_cut = result->row_count++ == MOST_ROWS || result->pack->out.count > MOST_RESULT_BYTES))
        return error_new("there are more rows");
    pack_count(result->pack, ROW_FOLLOWS);
    for (size_t i = 0; i < result->column_count; i++)
        pack_value(result->pack, values[i]);
    return NULL;
}

static struct error *end(void *context)
{
    (void)context;
    return NULL;
}

void pack_query(struct pack *pack, const struct pipeline *pipeline, const char *sql, int64_t time_limit_ns)
{
    struct result result = {pack};
    struct database *database = NULL;
    struct error *err = begin(&result, NULL, 0);
    err = err ? err : database_open(pipeline, &database);
    if (!err) {
        err = database_query(database, sql, time_limit_ns, &(struct query_listener){&result, begin, row, end});
        database_close(database);
    }
    if (err && !result.is_cut) {
        pack->out.count = 0;
        pack_string(pack, err->message);
    } else {
        pack_count(pack, result.is_cut ? ROWS_CUT : ROWS_ENDED);
    }
    error_destroy(err);
}
