// SQL for the page. Several queries may run at once, beside the server's other work.
#pragma once

#include "output/page/pack.h"
#include "serve/catalog.h"
#include "serve/server.h"

#include <sys/types.h>

// A server's queries share one.
struct query_limits {
    int64_t time_ns;           // of each
    atomic_size_t grown_bytes; // what those that are running have taken
};

struct query {
    struct query_limits *limits;
    struct http_request question;
    struct catalog_snapshot *snapshot;
    size_t inherited_bytes, most_growth_bytes, grown_bytes;
    struct error *failure; // why it could not start
    pid_t child;
    int fd; // of its result
};

// Starts to run the request's body, over a pipeline of the catalog's runs. Meanwhile no other thread may read files or
// start a query. The same thread must then call query_finish.
void query_start(struct query *query, struct query_limits *limits, struct catalog *catalog,
                 const struct pipeline *pipeline, struct http_request question);
// Waits. Packs a message if the SQL fails, times out or is abandoned; or else an empty message and the result of its
// last statement.
void query_finish(struct query *query, struct pack *pack);
