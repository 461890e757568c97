// Redirects are followed here and not by libcurl, which would send our own lines of header to any host.
#include "io/remote/transfer.h"

#include "base/arith.h"
#include "base/library.h"
#include "base/machine.h"
#include "base/text.h"
#include "io/remote/settings.h"
#include "io/remote/url.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <errno.h>
#include <time.h>

enum {
    ATTEMPTS = 6,
    MOST_ATTEMPTS = 100,
    FIRST_PAUSE_MS = 100,
    MOST_PAUSE_MS = 20000,
    MOST_REDIRECTS = 10,
    CONNECT_S = 10,
    STALL_S = 30,
    MOST_IDLE_HANDLES = 32,
};
#define MOST_DOCUMENT_BYTES (64 * MIB)
#define MOST_ERROR_BYTES (4 * KIB)

// ---- The library, and its handles, each of which keeps its connection open

// clang-format off
#define LIBCURL_FUNCTIONS(X) \
    X(curl_global_init) X(curl_easy_init) X(curl_easy_reset) X(curl_easy_cleanup) X(curl_easy_setopt) \
    X(curl_easy_perform) X(curl_easy_getinfo) X(curl_easy_strerror) X(curl_slist_append) X(curl_slist_free_all)
// clang-format on

static const struct library libcurl = {
    "reading a URL needs libcurl (on Debian, the package libcurl4; on conda-forge, libcurl)",
    LIBRARY_FILES("libcurl.so.4", "libcurl-gnutls.so.4", "libcurl.4.dylib"), LIBRARY_NAMES(LIBCURL_FUNCTIONS)};

static struct {
    LIBCURL_FUNCTIONS(LIBRARY_POINTER)
} lib;
static int load_failure;

static pthread_mutex_t idle_lock = PTHREAD_MUTEX_INITIALIZER;
static CURL *idle[MOST_IDLE_HANDLES];
static size_t idle_count;

// The connections stay the parent's.
static void reset_in_child(void)
{
    pthread_mutex_init(&idle_lock, NULL);
    idle_count = 0;
}

static void load(void)
{
    struct error *err = library_load(&libcurl, &lib);
    if (err)
        load_failure = error_code_new("%s", err->message);
    else if (lib.curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        load_failure = error_code_new("libcurl cannot start");
    error_destroy(err);
    pthread_atfork(NULL, NULL, reset_in_child);
}

static CURL *take_handle(void)
{
    pthread_mutex_lock(&idle_lock);
    CURL *handle = idle_count ? idle[--idle_count] : NULL;
    pthread_mutex_unlock(&idle_lock);
    return handle ? handle : lib.curl_easy_init();
}

static void return_handle(CURL *handle)
{
    lib.curl_easy_reset(handle);
    pthread_mutex_lock(&idle_lock);
    bool is_kept = idle_count < MOST_IDLE_HANDLES;
    if (is_kept)
        idle[idle_count++] = handle;
    pthread_mutex_unlock(&idle_lock);
    if (!is_kept)
        lib.curl_easy_cleanup(handle);
}

// ---- One exchange

struct exchange {
    struct transfer *transfer;
    CURL *handle;
    int failure; // of our own callbacks
    int64_t range_first, range_last, retry_after_s;
    const char *location; // null unless it is a redirect
};

// "bytes 0-99/1234", or "bytes */0" for a range that is not there.
static void read_content_range(struct exchange *exchange, struct bytes value)
{
    struct bytes unit, range, first;
    int64_t total;
    if (!bytes_split(&value, ' ', &unit) || !bytes_split(&value, '/', &range) || !value.data ||
        !text_to_integer(value, &total) || total < 0)
        return;
    exchange->transfer->total_bytes = (uint64_t)total;
    if (!bytes_split(&range, '-', &first) || !range.data || !text_to_integer(first, &exchange->range_first) ||
        !text_to_integer(range, &exchange->range_last) || exchange->range_last >= total)
        exchange->range_first = -1;
}

static size_t on_header(char *line, size_t one, size_t size, void *context)
{
    (void)one;
    struct exchange *exchange = context;
    struct transfer *transfer = exchange->transfer;
    struct bytes value = {line, size}, name;
    if (!bytes_split(&value, ':', &name) || !value.data)
        return size;
    value = bytes_trim(value);
    if (bytes_is_caseless(name, "content-range"))
        read_content_range(exchange, value);
    else if (bytes_is_caseless(name, "retry-after") && !text_to_integer(value, &exchange->retry_after_s))
        exchange->retry_after_s = 0;
    else if (bytes_is_caseless(name, "etag"))
        transfer->etag = heap_text(transfer->body.heap, value);
    else if (bytes_is_caseless(name, "last-modified"))
        transfer->modified = heap_text(transfer->body.heap, value);
    else if (bytes_is_caseless(name, "x-amz-bucket-region"))
        transfer->bucket_region = heap_text(transfer->body.heap, value);
    return size;
}

static size_t on_body(char *data, size_t one, size_t size, void *context)
{
    (void)one;
    struct exchange *exchange = context;
    struct transfer *transfer = exchange->transfer;
    lib.curl_easy_getinfo(exchange->handle, CURLINFO_RESPONSE_CODE, &transfer->status);
    bool is_success = transfer->status == HTTP_STATUS_OK || transfer->status == HTTP_STATUS_PARTIAL;
    size_t most = !is_success ? MOST_ERROR_BYTES : transfer->size ? transfer->size : MOST_DOCUMENT_BYTES;
    if (transfer->status == HTTP_STATUS_OK && transfer->whole) {
        exchange->failure = packed_copy_add(transfer->whole, (struct bytes){data, size}) ? 0 : ENOMEM;
        return exchange->failure ? 0 : size;
    }
    size_t kept = min_size(size, most - transfer->body.count);
    buffer_add(&transfer->body, (struct bytes){data, kept});
    if (is_success && kept < size)
        exchange->failure = error_code_new("the server sent more than was asked for");
    return kept;
}

static bool is_cancelled(const struct transfer *transfer) { return transfer->cancelled && *transfer->cancelled; }

static int on_progress(void *transfer, curl_off_t to_get, curl_off_t got, curl_off_t to_send, curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    return is_cancelled(transfer);
}

static void add_header(struct exchange *exchange, struct curl_slist **headers, const char *line)
{
    bool is_one_line = !strpbrk(line, "\r\n");
    struct curl_slist *longer = is_one_line ? lib.curl_slist_append(*headers, line) : NULL;
    if (longer)
        *headers = longer;
    else
        exchange->failure = is_one_line ? ENOMEM : error_code_new("the credentials have a line break in them");
}

static const char *ca_bundle_of(const struct transfer *transfer)
{
    return transfer->ca_bundle ? transfer->ca_bundle
                               : setting_from_environment(transfer->body.heap, "CURL_CA_BUNDLE SSL_CERT_FILE");
}

static CURLcode perform(struct exchange *exchange, const char *url, bool is_trusted)
{
    struct transfer *transfer = exchange->transfer;
    struct heap *heap = transfer->body.heap;
    CURL *handle = exchange->handle;
    struct curl_slist *headers = NULL;
    for (size_t i = 0; is_trusted && i < transfer->credentials.count; i++)
        add_header(exchange, &headers, transfer->credentials.items[i]);
    if (transfer->wants_stored_bytes)
        add_header(exchange, &headers, "Accept-Encoding: gzip");
    if (transfer->size)
        add_header(exchange, &headers,
                   heap_format(heap, "Range: bytes=%llu-%llu", (unsigned long long)transfer->offset,
                               (unsigned long long)transfer->offset + transfer->size - 1));
    const char *ca_bundle = ca_bundle_of(transfer);
#define SET(name, value) (lib.curl_easy_setopt(handle, CURLOPT_##name, value) == CURLE_OK)
    bool is_set = SET(URL, url) && SET(HTTPHEADER, headers) && SET(USERAGENT, "tracelode") && SET(NOSIGNAL, 1L) &&
                  SET(SSL_VERIFYPEER, 1L) && SET(SSL_VERIFYHOST, 2L) && (!ca_bundle || SET(CAINFO, ca_bundle)) &&
                  (!transfer->form || SET(POSTFIELDS, transfer->form)) &&
                  (!is_trusted || !transfer->uses_netrc || SET(NETRC, (long)CURL_NETRC_OPTIONAL)) &&
                  SET(CONNECTTIMEOUT, (long)CONNECT_S) && SET(LOW_SPEED_LIMIT, 1L) &&
                  SET(LOW_SPEED_TIME, (long)STALL_S) && SET(HEADERFUNCTION, on_header) && SET(HEADERDATA, exchange) &&
                  SET(WRITEFUNCTION, on_body) && SET(WRITEDATA, exchange) && SET(NOPROGRESS, 0L) &&
                  SET(XFERINFOFUNCTION, on_progress) && SET(XFERINFODATA, transfer);
    (void)SET(BUFFERSIZE, (long)(256 * KIB));
    if (!exchange->failure && (!is_set || heap_failed(heap)))
        exchange->failure = heap_failed(heap) ? ENOMEM : error_code_new("this libcurl is too old, or has no TLS");
    CURLcode code = exchange->failure ? CURLE_FAILED_INIT : lib.curl_easy_perform(handle);
    char *location = NULL;
    lib.curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &transfer->status);
    lib.curl_easy_getinfo(handle, CURLINFO_REDIRECT_URL, &location);
    exchange->location = location && !transfer->form ? heap_text(heap, bytes_of(location)) : NULL;
    lib.curl_slist_free_all(headers);
    // It is we who stop the long text of an error.
    return code == CURLE_WRITE_ERROR ? CURLE_OK : code;
}

static void forget_answer(struct transfer *transfer)
{
    transfer->body.count = transfer->total_bytes = 0;
    transfer->status = 0;
    transfer->etag = transfer->modified = transfer->bucket_region = "";
    if (transfer->whole) {
        packed_copy_deinit(transfer->whole);
        packed_copy_init(transfer->whole, NULL);
    }
}

// ---- Redirects and retries

static CURLcode follow(struct transfer *transfer, struct exchange *exchange)
{
    struct url first = url_parse(transfer->url);
    const char *url = transfer->url;
    bool is_trusted = true;
    for (int count = 0;; count++) {
        forget_answer(transfer);
        *exchange = (struct exchange){transfer, take_handle(), .range_first = -1};
        if (!exchange->handle)
            return CURLE_OUT_OF_MEMORY;
        CURLcode code = perform(exchange, url, is_trusted);
        return_handle(exchange->handle);
        // A signed request would fail in the bucket's own region, so the caller signs another.
        if (code || exchange->failure || !exchange->location ||
            (*transfer->bucket_region && transfer->credentials.count))
            return code;
        struct url next = url_parse(exchange->location);
        if (next.kind != URL_WEB || (url_is_secure(url_parse(url)) && !url_is_secure(next)))
            exchange->failure = error_code_new("the server redirects to an address that is not https");
        if (count == MOST_REDIRECTS)
            return CURLE_TOO_MANY_REDIRECTS;
        if (exchange->failure)
            return code;
        is_trusted = is_trusted && url_same_origin(first, next);
        url = heap_format(transfer->body.heap, "%.*s%.*s%s", BYTES_ARG(next.scheme),
                          BYTES_ARG(is_trusted ? first.userinfo : BYTES("")), next.host.data);
    }
}

static bool may_pass(const struct transfer *transfer, CURLcode code)
{
    switch (code) {
    case CURLE_OK:
        return transfer->status == 408 || transfer->status == 429 ||
               (transfer->status >= 500 && transfer->status != 501) || transfer_error_is(transfer, "RequestTimeout");
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_PARTIAL_FILE:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
        return true;
    default:
        return false;
    }
}

// Between half and all of a time that doubles, so that threads that failed together do not come back together.
static void back_off(const struct transfer *transfer, int64_t attempt, int64_t retry_after_s)
{
    enum { STEP_MS = 10 };
    int64_t half_ms = (int64_t)FIRST_PAUSE_MS / 2 << min_i64(attempt, 16);
    int64_t pause_ms = max_i64(half_ms + machine_now_ns() / 1000 % half_ms, multiply_saturating(retry_after_s, 1000));
    for (pause_ms = min_i64(pause_ms, MOST_PAUSE_MS); pause_ms > 0 && !is_cancelled(transfer); pause_ms -= STEP_MS)
        nanosleep(&(struct timespec){.tv_nsec = STEP_MS * 1000000L}, NULL);
}

static int64_t attempt_count(struct heap *heap)
{
    const char *given = setting_from_environment(heap, "AWS_MAX_ATTEMPTS");
    int64_t count;
    return given && text_to_integer(bytes_of(given), &count) && count > 0 ? min_i64(count, MOST_ATTEMPTS) : ATTEMPTS;
}

static int check_range(struct transfer *transfer, const struct exchange *exchange)
{
    if (transfer->status == HTTP_STATUS_OK)
        transfer->total_bytes = transfer->whole ? transfer->whole->size_bytes : transfer->body.count;
    bool is_wrong = transfer->status == HTTP_STATUS_OK
                        ? transfer->offset != 0
                        : transfer->status == HTTP_STATUS_PARTIAL &&
                              (exchange->range_first != (int64_t)transfer->offset || !transfer->body.count ||
                               exchange->range_last != exchange->range_first + (int64_t)transfer->body.count - 1);
    return is_wrong ? error_code_new("the server sent a different range from the one requested") : 0;
}

int transfer_run(struct transfer *transfer)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    forget_answer(transfer);
    if (load_failure)
        return load_failure;
    struct exchange exchange;
    CURLcode code = follow(transfer, &exchange);
    for (int64_t attempt = 1; !exchange.failure && may_pass(transfer, code) && !is_cancelled(transfer) &&
                              attempt < attempt_count(transfer->body.heap);
         attempt++) {
        back_off(transfer, attempt - 1, exchange.retry_after_s);
        code = follow(transfer, &exchange);
    }
    if (heap_failed(transfer->body.heap) || code == CURLE_OUT_OF_MEMORY)
        return ENOMEM;
    if (exchange.failure)
        return exchange.failure;
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
        return error_code_new(
            "the server's certificate cannot be verified; SSL_CERT_FILE can name a file of trusted certificates");
    if (code)
        return error_code_new("the request failed (%s)", lib.curl_easy_strerror(code));
    return transfer->size ? check_range(transfer, &exchange) : 0;
}

// ---- Refusals

// The rest of an error's text may quote the request with its credentials, so only known names are ever shown.
static const char *const error_names[] = {"AccessDenied",
                                          "AccountProblem",
                                          "AllAccessDisabled",
                                          "AuthenticationRequired",
                                          "AuthorizationHeaderMalformed",
                                          "ExpiredToken",
                                          "InternalError",
                                          "InvalidAccessKeyId",
                                          "InvalidBucketName",
                                          "InvalidObjectState",
                                          "InvalidToken",
                                          "NoSuchBucket",
                                          "PermanentRedirect",
                                          "RequestTimeTooSkewed",
                                          "RequestTimeout",
                                          "SignatureDoesNotMatch",
                                          "SlowDown",
                                          "UserProjectMissing",
                                          "invalid_client",
                                          "invalid_grant"};

bool transfer_error_is(const struct transfer *transfer, const char *name)
{
    struct bytes body = buffer_bytes(&transfer->body);
    const char *found = transfer->status >= 300 ? bytes_find(body, name) : NULL;
    return found && found > body.data && (found[-1] == '>' || found[-1] == '"') &&
           found + strlen(name) < body.data + body.size && found[strlen(name)] == (found[-1] == '>' ? '<' : '"');
}

int transfer_refusal(const struct transfer *transfer, const char *advice)
{
    if (transfer->status == HTTP_STATUS_OK || (transfer->size && transfer->status == HTTP_STATUS_PARTIAL))
        return 0;
    const char *name = "";
    for (size_t i = 0; !*name && i < COUNT_OF(error_names); i++)
        name = transfer_error_is(transfer, error_names[i]) ? error_names[i] : "";
    if (transfer->status == 404 && !*name)
        return ENOENT;
    advice = transfer->status == 401 || transfer->status == 403 ? advice : NULL;
    return error_code_new("the server answered %ld%s%s%s%s", transfer->status, *name ? " " : "", name,
                          advice ? "; " : "", advice ? advice : "");
}
