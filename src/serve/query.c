// Each query runs in a process of its own. SQLite can be interrupted only between its steps, and one call of LIKE,
// instr, trim or a JSON function may take hours; but a process can be ended at any point, and all it holds goes with
// it.
#include "serve/query.h"

#include "base/machine.h"
#include "base/outfile.h"
#include "sql/database.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

enum { MOST_ROWS = 100000, ABANDON_CHECK_MS = 50 };
#define MOST_RESULT_BYTES (32 * MIB)
// SQL has four needs that --memory bounds. What the C library takes to match a pattern is not among them, so the
// queries' processes are watched too, all together.
#define MOST_GROWTH_BYTES(memory_bytes) (4 * min_size(memory_bytes, SIZE_MAX / 8) + 256 * MIB)
#define MOST_EXACT (INT64_C(1) << 53)

// Each row follows a 1. After the last comes a 0, or a 2 if there were more.
enum { ROWS_ENDED, ROW_FOLLOWS, ROWS_CUT };

// ---- In the query's process

struct packed_result {
    struct pack *pack;
    size_t column_count, row_count;
    bool is_cut;
};

static struct error *begin(void *context, const char *const *names, const enum column_type *units, size_t count)
{
    struct packed_result *result = context;
    *result = (struct packed_result){result->pack, count};
    result->pack->out.count = 0;
    pack_string(result->pack, NULL);
    pack_count(result->pack, count);
    for (size_t i = 0; i < count; i++)
        pack_string(result->pack, names[i]);
    for (size_t i = 0; i < count; i++)
        pack_count(result->pack, units[i] == COLUMN_DURATION ? 1 : units[i] == COLUMN_BYTES ? 2 : 0);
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
    struct packed_result *result = context;
    size_t size_bytes = result->pack->out.count;
    for (size_t i = 0; i < result->column_count; i++)
        size_bytes += values[i].type == VALUE_TEXT ? values[i].text.size : 0;
    if ((result->is_cut = result->row_count++ == MOST_ROWS || size_bytes > MOST_RESULT_BYTES))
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

// The timer's signal ends the process. `left` keeps its time while it is stopped.
static void pause_timer(void *left, bool is_paused)
{
    struct itimerval *timer = left;
    if (is_paused) {
        setitimer(ITIMER_REAL, &(struct itimerval){0}, timer);
    } else {
        timer->it_value.tv_usec += !timerisset(&timer->it_value); // no time at all would mean no limit
        setitimer(ITIMER_REAL, timer, NULL);
    }
}

static void pack_failure(struct pack *pack, const struct error *err)
{
    pack->out.count = 0;
    pack_string(pack, err->message);
}

static void run_query(struct pack *pack, struct pipeline pipeline, const char *sql, int64_t time_limit_ns)
{
    struct itimerval left = {.it_value = {time_limit_ns / 1000000000, time_limit_ns % 1000000000 / 1000}};
    struct packed_result result = {pack};
    struct database *database = NULL;
    struct error *err = begin(&result, NULL, NULL, 0);
    // The server's threads are not in this process, and one may have held the lock of its worker cache. So the query
    // has its own pool, and the database its own cache.
    err = err ? err : thread_pool_create(thread_pool_size(pipeline.read_options.pool), &pipeline.read_options.pool);
    err = err ? err : database_open(&pipeline, &database);
    if (!err) {
        database_watch_reading(database, pause_timer, &left);
        pause_timer(&left, false);
        err = database_query(database, sql, &(struct query_listener){&result, begin, row, end});
        pause_timer(&left, true);
        database_close(database);
    }
    if (err && !result.is_cut)
        pack_failure(pack, err);
    else
        pack_count(pack, result.is_cut ? ROWS_CUT : ROWS_ENDED);
    error_destroy(err);
}

static void prepare_child(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGALRM};
    sigset_t none;
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        signal(signals[i], SIG_DFL);
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
#ifdef __linux__
    prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
}

// ---- In the server

// Of two queries that are too large together, the one that grows is ended.
static bool grows_too_large(struct query *query)
{
    size_t resident_bytes = machine_resident_bytes(query->child);
    size_t grown_bytes = resident_bytes - min_size(resident_bytes, query->inherited_bytes);
    if (grown_bytes <= query->grown_bytes)
        return false;
    query->limits->grown_bytes += grown_bytes - query->grown_bytes;
    query->grown_bytes = grown_bytes;
    return query->limits->grown_bytes > query->most_growth_bytes;
}

// Reads until the child closes the pipe.
static struct error *receive(struct query *query, struct buffer *out)
{
    while (!http_request_is_abandoned(query->question)) {
        if (grows_too_large(query))
            return error_new("the query needs more memory than the limit that --memory sets");
        if (poll(&(struct pollfd){query->fd, POLLIN}, 1, ABANDON_CHECK_MS) <= 0)
            continue;
        if (!vec_reserve(out->heap, out, 64 * KIB))
            return error_no_memory();
        ssize_t count = read(query->fd, out->items + out->count, out->capacity - out->count);
        if (count == 0)
            return NULL;
        if (count < 0 && errno != EINTR)
            return error_system(errno, "cannot read the query's result");
        out->count += count > 0 ? (size_t)count : 0;
    }
    return error_new("the query was stopped, as the client hung up or the server is stopping");
}

static struct error *await_child(struct query *query, struct buffer *out)
{
    struct error *err = receive(query, out);
    if (err)
        kill(query->child, SIGKILL);
    int status = 0;
    while (waitpid(query->child, &status, 0) < 0 && errno == EINTR) {
    }
    close(query->fd);
    query->limits->grown_bytes -= query->grown_bytes;
    if (err || !status)
        return err;
    if (!WIFSIGNALED(status))
        return error_prefix(error_no_memory(), "the query's process failed");
    if (WTERMSIG(status) == SIGALRM)
        return error_new("the query ran past its limit of %g s", (double)query->limits->time_ns / 1e9);
    return error_new("the query's process was ended by a signal: %s", strsignal(WTERMSIG(status)));
}

static struct error *start_child(struct query *query, const struct pipeline *pipeline)
{
    int ends[2];
    if (pipe(ends) != 0)
        return error_system(errno, "cannot start the query; see `ulimit -n`");
    signal(SIGCHLD, SIG_DFL); // if whoever started us ignores it, the child's status would be lost
    if ((query->child = fork()) == 0) {
        struct heap heap = {0};
        struct pack pack = {.out.heap = &heap};
        close(ends[0]);
        prepare_child();
        run_query(&pack, *pipeline, query->question.body.data, query->limits->time_ns);
        _exit(heap_failed(&heap) || write_fully(ends[1], buffer_bytes(&pack.out)) != 0);
    }
    struct error *err =
        query->child < 0 ? error_system(errno, "cannot start the query's process; see `ulimit -u`") : NULL;
    close(ends[1]);
    if (err)
        close(ends[0]);
    query->fd = ends[0];
    return err;
}

void query_start(struct query *query, struct query_limits *limits, struct catalog *catalog,
                 const struct pipeline *pipeline, struct http_request question)
{
    // The process shares the file to which an archive's contents have spilled, so those must not be freed.
    *query = (struct query){limits, question, catalog_hold(catalog), machine_resident_bytes(getpid()),
                            MOST_GROWTH_BYTES(database_memory_bytes(pipeline))};
    query->failure = start_child(query, pipeline);
}

void query_finish(struct query *query, struct pack *pack)
{
    struct error *err = query->failure ? query->failure : await_child(query, &pack->out);
    catalog_let_go(query->snapshot);
    if (err)
        pack_failure(pack, err);
    error_destroy(err);
}
