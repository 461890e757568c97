// A small HTTP server. Its event loop only reads and writes sockets: answers are made on other threads.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct http_request {
    struct bytes path; // after the token and its slash, as it was sent; no query
    struct bytes body;
    const atomic_bool *hung_up, *stopping;
};

// Whether nobody waits for the answer any more: the client has hung up, or the server is stopping.
static inline bool http_request_is_abandoned(struct http_request question)
{
    return atomic_load(question.hung_up) || atomic_load(question.stopping);
}

struct http_response {
    int status;       // 200 unless it is set
    const char *type; // static text
    struct buffer body;
};

// Replaces the answer with a message for the reader.
void answer_failure(struct http_response *answer, int status, const char *message);

struct http_service {
    void *context;
    // It is first called with `may_wait` false, on any of several threads, and then returns false rather than do
    // anything slow. If it does, it is called again on the one thread that is kept for slow work.
    bool (*answer)(void *context, struct http_request question, bool may_wait, struct http_response *answer);
    // May be null. It picks out requests that may take any time, and so must not hold up the thread for slow work. They
    // are answered with `may_wait` true, on a few threads of their own. The event loop calls it.
    bool (*is_lengthy)(struct http_request question);
};

struct server_options {
    const char *host;
    int port;        // 0 for any that is free
    bool tries_next; // if the port is taken
    struct http_service service;
};

struct server;

// Listens. The plan's texts are borrowed.
MUST_USE struct error *server_create(struct server_options plan, struct server **server);
// Waits for the answers that are under way. Accepts null.
void server_destroy(struct server *server);

struct server_address {
    int port;
    const char *path;     // "/" or "/<token>/"
    const char *hostname; // this machine's
    bool is_loopback, is_wildcard;
};

struct server_address server_address(const struct server *server);
// Serves until SIGINT or SIGTERM.
MUST_USE struct error *server_run(struct server *server);
