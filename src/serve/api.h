// The page and its packs, as a service. docs/report.md lists the addresses.
#pragma once

#include "serve/query.h"
#include "serve/run_store.h"
#include "serve/server.h"

struct api {
    struct run_store *store;
    const char *title;
    struct query_limits query_limits;
    const char *note; // may be null: it qualifies the figures of every run
};

// Borrows the api.
struct http_service api_service(struct api *api);
