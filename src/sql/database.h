// SQL over every table and the raw events: SQLite, with virtual tables on our own columns. It is read-only, and loads
// only what a query touches. One thread uses a database at a time.
#pragma once

#include "analyze/raw/raw.h"
#include "pipeline/pipeline.h"

struct database;

// The pipeline gives the input and the limits, and is borrowed. Of its listener only `worker_done`, for the notices of
// a worker that is read for the first time, and `progress` are called.
MUST_USE struct error *database_open(const struct pipeline *pipeline, struct database **database);
// Accepts null.
void database_close(struct database *database);
// For a time limit that does not count reading: `watch` is called before and after each read of the input. Once a
// worker has been read a few times, more reads of it are the query's own doing, and `watch` is not told.
void database_watch_reading(struct database *database, void (*watch)(void *context, bool is_reading), void *context);
// Ends the statement that is running with an error. Any thread may call, and so may a signal handler.
void database_interrupt(struct database *database);

// The memory that a query may use for each of its own needs: the pipeline's limit, but enough for any plain query.
size_t database_memory_bytes(const struct pipeline *pipeline);

// Takes a statement's result. Names and values hold only during a call, and an error ends the statement.
struct query_listener {
    void *context;
    // A column's unit is COLUMN_DURATION, COLUMN_BYTES, or COLUMN_NUMBER if it is not known to have either.
    struct error *(*begin)(void *context, const char *const *names, const enum column_type *units, size_t count);
    struct error *(*row)(void *context, const struct value *values);
    struct error *(*end)(void *context);
};

// Runs the statements of the text in turn. What they hold themselves, besides the tables and workers that they read, is
// kept within the pipeline's memory limit. SQLite has one such limit for the whole process.
MUST_USE struct error *database_query(struct database *database, const char *sql,
                                      const struct query_listener *listener);
// Whether the text ends with a whole statement.
bool sql_is_complete(const char *sql);
