// Which web pages may stop a run through `post_request`: those under test, and those that the config lists.
#include "experiment/config.h"

// Where Android's WebView, Cordova and Capacitor put an app's own pages. No web site can have these origins.
static const char *const app_origins[] = {"file://", "http://localhost", "https://localhost",
                                          "https://appassets.androidplatform.net"};

struct origin {
    struct bytes scheme;
    struct bytes host; // with its port, unless that is the scheme's default
};

static struct origin origin_of(const char *url)
{
    const char *mark = strstr(url, "://");
    bool has_scheme = mark && mark < url + strcspn(url, "/?#");
    const char *host = has_scheme ? mark + 3 : url;
    struct origin origin = {has_scheme ? bytes_between(url, mark) : BYTES("http"), {host, strcspn(host, "/\\?#")}};
    for (const char *at; (at = bytes_find(origin.host, "@"));)
        origin.host = bytes_between(at + 1, origin.host.data + origin.host.size);
    bytes_drop_suffix(&origin.host, bytes_is_caseless(origin.scheme, "https") ? ":443" : ":80");
    return origin;
}

static void allow(struct config *config, struct bytes scheme, const char *subdomain, struct bytes host)
{
    struct heap *heap = config->checker.heap;
    vec_push(heap, &config->stop.origins,
             heap_format(heap, "%.*s://%s%.*s", BYTES_ARG(scheme), subdomain, BYTES_ARG(host)));
}

// Sites commonly redirect to https, and to or from www, so the page may come to have those origins too.
static void allow_page(struct config *config, const char *url)
{
    struct origin origin = origin_of(url);
    if (!bytes_is_caseless(origin.scheme, "http") && !bytes_is_caseless(origin.scheme, "https"))
        return;
    struct bytes site = bytes_after(origin.host, bytes_starts(origin.host, "www.") ? strlen("www.") : 0);
    const struct bytes schemes[] = {origin.scheme, BYTES("https")};
    for (size_t i = 0; i < COUNT_OF(schemes); i++) {
        allow(config, schemes[i], "", site);
        allow(config, schemes[i], "www.", site);
    }
}

static void allow_subject(struct config *config, const struct subject *subject)
{
    if (config->type != TYPE_LOCAL && !subject->package)
        allow_page(config, subject->name);
    // A local command may open a page: `chromium http://localhost:3000/`, or `--url=http://...`.
    VEC_EACH (word, &subject->mentions) {
        const char *equals = strchr(*word, '=');
        if (strstr(*word, "://"))
            allow_page(config, equals && equals < strstr(*word, "://") ? equals + 1 : *word);
    }
}

void config_parse_origins(struct config *config, struct section *post_request)
{
    struct heap *heap = config->checker.heap;
    struct texts listed = section_texts(post_request, "origins");
    for (size_t i = 0; i < listed.count; i++) {
        const char *text = listed.items[i];
        struct origin origin = origin_of(text);
        if (strcmp(text, "*") == 0 || strcmp(text, "null") == 0)
            vec_push(heap, &config->stop.origins, text);
        else if (origin.scheme.data == text && !strchr(text, '*'))
            allow(config, origin.scheme, "", origin.host);
        else
            section_fail(post_request, "origins", "'%s' is not an origin such as https://example.com:8443, nor '*'",
                         text);
    }
    VEC_EACH (subject, &config->subjects)
        allow_subject(config, subject);
    for (size_t i = 0; config->type != TYPE_LOCAL && config->type != TYPE_WEB && i < COUNT_OF(app_origins); i++)
        vec_push(heap, &config->stop.origins, app_origins[i]);
}
