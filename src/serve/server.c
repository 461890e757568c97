// libevent's HTTP server on the main thread. Each request that passes the checks becomes a job for a few quick threads,
// which hand it to the one slow thread if it must wait, and comes back through a pipe. Lengthy requests have their own
// threads.
#include "serve/server.h"

#include "base/machine.h"
#include "base/thread_pool.h"

#include <arpa/inet.h>
#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    TOKEN_DIGITS = 32,
    QUICK_THREADS = 3,
    LENGTHY_THREADS = 4,
    FEW_THREADS = 16,
    AMPLE_THREADS = 128,
    MOST_PENDING = 256,
    PORTS_TRIED = 50,
    SILENCE_S = 30,
    HANG_UP_CHECK_US = 100000
};
#define MOST_HEADER_BYTES (32 * KIB)
#define MOST_BODY_BYTES (64 * KIB)
#define AMPLE_ADDRESS_SPACE_BYTES (1024 * MIB)
#ifndef POLLRDHUP
#define POLLRDHUP POLLIN // other systems then report POLLHUP at the end of the input
#endif

struct server {
    struct server_options plan;
    struct server_address address;
    char prefix[TOKEN_DIGITS + 3], hostname[256];
    struct event_base *base;
    struct evhttp *http;
    struct event *answered;
    struct thread_pool *quick, *slow;
    struct thread_pool *lengthy; // if it is null, the slow thread stands in
    int finished[2];             // a pipe of pointers to jobs. It holds MOST_PENDING of them, so a write never waits
    size_t pending_count;
    atomic_bool stopping;
};

struct http_job {
    struct task task;
    struct server *server;
    struct evhttp_request *request; // only the event loop touches these two
    struct event *watch;
    atomic_bool hung_up;
    struct heap heap;
    struct http_request question;
    struct http_response answer;
    bool may_wait;
};

void answer_failure(struct http_response *answer, int status, const char *message)
{
    answer->status = status;
    answer->type = "text/plain; charset=utf-8";
    answer->body.count = 0;
    buffer_format(&answer->body, "%s\n", message);
}

static void reply(struct evhttp_request *request, int status, const char *type, struct bytes body)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", type);
    evhttp_add_header(headers, "Cache-Control", "no-store");
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    evhttp_add_header(headers, "Cross-Origin-Resource-Policy", "same-origin");
    evhttp_add_header(headers, "Referrer-Policy", "no-referrer");
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
        evbuffer_add(evhttp_request_get_output_buffer(request), body.data, body.size);
    struct evhttp_connection *connection = evhttp_request_get_connection(request);
    evhttp_send_reply(request, status, NULL, NULL);
    // libevent goes on reading while it writes, so its timeout for reads would end a slow download. It reads again for
    // the next request.
    if (connection)
        bufferevent_disable(evhttp_connection_get_bufferevent(connection), EV_READ);
}

static void refuse(struct evhttp_request *request, int status, const char *message)
{
    reply(request, status, "text/plain; charset=utf-8", bytes_of(message));
}

// ---- Who may ask

// Writes "/", the digits of a new token, "/" and a NUL.
static struct error *make_token_prefix(char prefix[TOKEN_DIGITS + 3])
{
    unsigned char random[TOKEN_DIGITS / 2];
    int fd = open("/dev/urandom", O_RDONLY | O_CLOEXEC); // glibc 2.17 has no getentropy
    bool filled = fd >= 0 && read(fd, random, sizeof random) == (ssize_t)sizeof random;
    int cause = errno;
    if (fd >= 0)
        close(fd);
    if (!filled)
        return error_system(cause, "cannot make a token from /dev/urandom");
    prefix[0] = '/';
    for (size_t i = 0; i < sizeof random; i++)
        snprintf(prefix + 1 + 2 * i, 4, "%02x/", random[i]);
    return NULL;
}

// In constant time, which does not tell how much of the prefix was right.
static bool has_token_prefix(const char *path, const char *prefix)
{
    size_t size = strlen(prefix);
    if (strlen(path) < size)
        return false;
    volatile unsigned char difference = 0;
    for (size_t i = 0; i < size; i++)
        difference |= (unsigned char)(path[i] ^ prefix[i]);
    return !difference;
}

static bool is_address(int family, struct bytes name)
{
    char text[INET6_ADDRSTRLEN];
    struct in6_addr address;
    return snprintf(text, sizeof text, "%.*s", BYTES_ARG(name)) < (int)sizeof text &&
           inet_pton(family, text, &address) == 1;
}

// Whether a Host header is an address, "localhost" or one of the names, which end in null. Any other name could be
// one that another site has pointed at this machine, to have the user's browser ask for it (DNS rebinding).
static bool is_allowed_host(const char *header, const char *const *names)
{
    if (!header)
        return false;
    // A tunnel may have any port at its near end.
    struct bytes name = bytes_of(header), without_port = {header, name.size - bytes_trailing_digits(name)};
    if (bytes_drop_suffix(&without_port, ":"))
        name = without_port;
    if (bytes_starts(name, "[") && bytes_drop_suffix(&name, "]"))
        return is_address(AF_INET6, bytes_after(name, 1));
    for (; *names; names++)
        if (**names && bytes_is_caseless(name, *names))
            return true;
    return bytes_is_caseless(name, "localhost") || is_address(AF_INET, name);
}

// ---- Jobs

static void run_job(struct task *task)
{
    struct http_job *job = (struct http_job *)task;
    struct server *server = job->server;
    const struct http_service *service = &server->plan.service;
    if (atomic_load(&server->stopping)) {
        answer_failure(&job->answer, HTTP_SERVUNAVAIL, "The server is stopping.");
    } else if (atomic_load(&job->hung_up)) {
        answer_failure(&job->answer, HTTP_SERVUNAVAIL, "The client has closed its side of the connection.");
    } else if (!service->answer(service->context, job->question, job->may_wait, &job->answer) && !job->may_wait) {
        job->may_wait = true;
        thread_pool_submit(server->slow, task);
        return;
    }
    while (write(server->finished[1], &job, sizeof job) < 0 && errno == EINTR) {
    }
}

static void send_answers(evutil_socket_t fd, short what, void *context)
{
    struct server *server = context;
    (void)what;
    for (struct http_job *job; read(fd, &job, sizeof job) == sizeof job; server->pending_count--) {
        if (heap_failed(&job->heap))
            refuse(job->request, HTTP_INTERNAL, "The server is out of memory.\n");
        else
            reply(job->request, job->answer.status, job->answer.type, buffer_bytes(&job->answer.body));
        event_free(job->watch);
        heap_deinit(&job->heap);
        free(job);
    }
}

// libevent does not read from a connection while its request is being answered, so it would not notice the end.
static void check_client(evutil_socket_t unused, short what, void *context)
{
    (void)unused, (void)what;
    struct http_job *job = context;
    struct evhttp_connection *connection = evhttp_request_get_connection(job->request);
    struct pollfd client = {connection ? bufferevent_getfd(evhttp_connection_get_bufferevent(connection)) : -1,
                            POLLRDHUP};
    if (!connection || (poll(&client, 1, 0) > 0 && client.revents & ~POLLIN))
        atomic_store(&job->hung_up, true);
}

static void start_job(struct server *server, struct evhttp_request *request, const char *path)
{
    struct http_job *job = server->pending_count < MOST_PENDING ? calloc(1, sizeof *job) : NULL;
    struct event *watch = job ? event_new(server->base, -1, EV_PERSIST, check_client, job) : NULL;
    if (!watch || event_add(watch, &(struct timeval){.tv_usec = HANG_UP_CHECK_US}) != 0) {
        if (watch)
            event_free(watch);
        free(job);
        refuse(request, HTTP_SERVUNAVAIL, "The server is busy; try again.\n");
        return;
    }
    struct evbuffer *input = evhttp_request_get_input_buffer(request);
    struct bytes body = {(const char *)evbuffer_pullup(input, -1), evbuffer_get_length(input)};
    *job = (struct http_job){
        {run_job}, server, request, watch, .answer = {HTTP_OK, "application/octet-stream", {.heap = &job->heap}}};
    job->question.path = bytes_of(heap_text(&job->heap, bytes_of(path)));
    job->question.body = bytes_of(body.data ? heap_text(&job->heap, body) : "");
    job->question.hung_up = &job->hung_up;
    job->question.stopping = &server->stopping;
    server->pending_count++;
    job->may_wait = server->plan.service.is_lengthy && server->plan.service.is_lengthy(job->question);
    thread_pool_submit(!job->may_wait ? server->quick : server->lengthy ? server->lengthy : server->slow, &job->task);
}

static void take_request(struct evhttp_request *request, void *context)
{
    struct server *server = context;
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    const char *host = evhttp_find_header(evhttp_request_get_input_headers(request), "Host");
    if (!is_allowed_host(host, (const char *const[]){server->plan.host, server->hostname, NULL}))
        refuse(request, 403, "This server does not answer to that host name. Use localhost, or its address.\n");
    else if (!path || !has_token_prefix(path, server->prefix))
        refuse(request, 403,
               "Open the whole address that tracelode printed, with the token and the slash at its end.\n");
    else
        start_job(server, request, path + strlen(server->prefix));
}

// ---- Listening

// Returns a socket, or -1 with errno set.
static int listen_at(const struct addrinfo *found, int port)
{
    struct sockaddr_storage address = {0};
    memcpy(&address, found->ai_addr, found->ai_addrlen);
    if (found->ai_family == AF_INET6)
        ((struct sockaddr_in6 *)&address)->sin6_port = htons((uint16_t)port);
    else
        ((struct sockaddr_in *)&address)->sin_port = htons((uint16_t)port);
    int fd = socket(found->ai_family, SOCK_STREAM, 0), on = 1;
    if (fd < 0)
        return -1;
    evutil_make_socket_closeonexec(fd);
    evutil_make_socket_nonblocking(fd);
    evutil_make_listen_socket_reuseable(fd);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on); // or the end of an answer can wait 40 ms
    if (bind(fd, (struct sockaddr *)&address, found->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    int reason = errno;
    close(fd);
    errno = reason;
    return -1;
}

static void describe_socket(struct server *server, int fd)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } bound = {0};
    socklen_t size = sizeof bound;
    getsockname(fd, &bound.any, &size);
    bool is_v6 = bound.any.sa_family == AF_INET6;
    server->address = (struct server_address){
        ntohs(is_v6 ? bound.v6.sin6_port : bound.v4.sin_port), server->prefix, server->hostname,
        is_v6 ? IN6_IS_ADDR_LOOPBACK(&bound.v6.sin6_addr) : ntohl(bound.v4.sin_addr.s_addr) >> 24 == 127,
        is_v6 ? IN6_IS_ADDR_UNSPECIFIED(&bound.v6.sin6_addr) : bound.v4.sin_addr.s_addr == INADDR_ANY};
}

// Out of descriptors, the socket stays ready; without a pause the loop would spin until a connection times out.
static void accept_failed(struct evconnlistener *listener, void *context)
{
    (void)listener;
    (void)context;
    usleep(2000);
}

static struct error *start_listening(struct server *server)
{
    const struct server_options *plan = &server->plan;
    struct addrinfo *all, *found;
    int code = getaddrinfo(plan->host, "0", &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &all);
    if (code != 0)
        return error_new("cannot listen on '%s': %s", plan->host, gai_strerror(code));
    for (found = all; found->ai_next && found->ai_family != AF_INET;)
        found = found->ai_next;
    int fd = listen_at(found, plan->port);
    for (int i = 1; fd < 0 && errno == EADDRINUSE && plan->tries_next && i < PORTS_TRIED; i++)
        fd = listen_at(found, plan->port + i);
    int reason = errno;
    freeaddrinfo(all);
    if (fd < 0)
        return error_system(reason, "cannot listen on port %d of %s", plan->port, plan->host);
    describe_socket(server, fd);
    struct evhttp_bound_socket *bound = evhttp_accept_socket_with_handle(server->http, fd);
    if (!bound) {
        close(fd);
        return error_no_memory();
    }
    evconnlistener_set_error_cb(evhttp_bound_socket_get_listener(bound), accept_failed);
    return NULL;
}

// So that idle connections, of any user of the machine, cannot soon use them up.
static void allow_more_descriptors(void)
{
    enum { ENOUGH = 65536 };
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < ENOUGH) {
        limit.rlim_cur = limit.rlim_max < ENOUGH ? limit.rlim_max : ENOUGH;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

// With few threads to be had, the one for slow work comes first, and those for lengthy requests last.
static struct error *start_threads(struct server *server)
{
    bool has_few = machine_thread_limit() < FEW_THREADS;
    struct error *err = thread_pool_create_background(1, &server->slow);
    err = err ? err : thread_pool_create_background(has_few ? 1 : QUICK_THREADS, &server->quick);
    if (!err && server->plan.service.is_lengthy && machine_thread_limit() >= AMPLE_THREADS &&
        machine_address_space_bytes() >= AMPLE_ADDRESS_SPACE_BYTES)
        error_destroy(thread_pool_create_background(LENGTHY_THREADS, &server->lengthy));
    return err;
}

static struct error *start(struct server *server)
{
    struct error *err = make_token_prefix(server->prefix);
    err = err ? err : start_threads(server);
    if (err)
        return err;
    allow_more_descriptors();
    gethostname(server->hostname, sizeof server->hostname - 1);
    if (pipe(server->finished) != 0 || evutil_make_socket_nonblocking(server->finished[0]) != 0)
        return error_system(errno, "cannot start the server");
    if (!(server->base = event_base_new()) || !(server->http = evhttp_new(server->base)) ||
        !(server->answered =
              event_new(server->base, server->finished[0], EV_READ | EV_PERSIST, send_answers, server)) ||
        event_add(server->answered, NULL) != 0)
        return error_new("cannot start the server's event loop");
    evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD | EVHTTP_REQ_POST);
    evhttp_set_max_headers_size(server->http, MOST_HEADER_BYTES);
    evhttp_set_max_body_size(server->http, MOST_BODY_BYTES);
    evhttp_set_timeout(server->http, SILENCE_S);
    evhttp_set_gencb(server->http, take_request, server);
    return start_listening(server);
}

struct error *server_create(struct server_options plan, struct server **result)
{
    struct server *server = calloc(1, sizeof *server);
    if (!server)
        return error_no_memory();
    *server = (struct server){.plan = plan, .prefix = "/", .finished = {-1, -1}};
    struct error *err = start(server);
    if (err)
        server_destroy(server);
    *result = err ? NULL : server;
    return err;
}

void server_destroy(struct server *server)
{
    if (!server)
        return;
    atomic_store(&server->stopping, true);
    thread_pool_destroy(server->quick);
    thread_pool_destroy(server->slow);
    thread_pool_destroy(server->lengthy);
    if (server->answered) {
        send_answers(server->finished[0], EV_READ, server);
        event_free(server->answered);
    }
    if (server->http)
        evhttp_free(server->http);
    if (server->base)
        event_base_free(server->base);
    for (size_t i = 0; i < COUNT_OF(server->finished); i++)
        if (server->finished[i] >= 0)
            close(server->finished[i]);
    free(server);
}

struct server_address server_address(const struct server *server) { return server->address; }

static void stop(evutil_socket_t signal_number, short what, void *base)
{
    (void)signal_number;
    (void)what;
    event_base_loopbreak(base);
}

struct error *server_run(struct server *server)
{
    struct event *signals[] = {evsignal_new(server->base, SIGINT, stop, server->base),
                               evsignal_new(server->base, SIGTERM, stop, server->base)};
    bool ran = signals[0] && signals[1] && event_add(signals[0], NULL) == 0 && event_add(signals[1], NULL) == 0 &&
               event_base_dispatch(server->base) == 0;
    // From here a second Ctrl-C ends the program at once, should a long read still be under way.
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (signals[i])
            event_free(signals[i]);
    return ran ? NULL : error_new("the server's event loop failed");
}
