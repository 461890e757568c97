// An account for Google's Cloud Storage: a token, application default credentials, or gsutil's HMAC keys.
#include "base/library.h"
#include "io/remote/account.h"
#include "io/remote/document.h"
#include "io/remote/settings.h"
#include "io/remote/url.h"

#include <errno.h>
#include <time.h>

#define TOKEN_URL "https://oauth2.googleapis.com/token"
#define READ_SCOPE "https://www.googleapis.com/auth/devstorage.read_only"
#define TOKEN_ADVICE "set GOOGLE_OAUTH_ACCESS_TOKEN to what `gcloud auth print-access-token` prints"

// ---- A service account's signed claim (RFC 7523)

// What we need of OpenSSL's libcrypto is the same in all its versions, and its types are opaque.
struct libcrypto {
    void *(*BIO_new_mem_buf)(const void *data, int size);
    int (*BIO_free)(void *input);
    void *(*PEM_read_bio_PrivateKey)(void *input, void **key, void *ask_password, const void *password);
    void (*EVP_PKEY_free)(void *key);
    void *(*EVP_MD_CTX_new)(void);
    void (*EVP_MD_CTX_free)(void *context);
    const void *(*EVP_sha256)(void);
    int (*EVP_DigestSignInit)(void *context, void **key_context, const void *digest, void *engine, void *key);
    int (*EVP_DigestSign)(void *context, char *signature, size_t *signature_size, const char *data, size_t size);
};

static const struct library libcrypto = {
    "the key of a service account needs OpenSSL's libcrypto (on Debian, the package libssl3; on conda-forge, openssl)",
    LIBRARY_FILES("libcrypto.so.3", "libcrypto.so.1.1", "libcrypto.3.dylib"),
    (const char *const[]){"BIO_new_mem_buf", "BIO_free", "PEM_read_bio_PrivateKey", "EVP_PKEY_free", "EVP_MD_CTX_new",
                          "EVP_MD_CTX_free", "EVP_sha256", "EVP_DigestSignInit", "EVP_DigestSign", NULL}};

static void add_base64url(struct buffer *out, struct bytes data)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    for (size_t bit = 0; bit < 8 * data.size; bit += 6) {
        unsigned pair = (unsigned)(unsigned char)data.data[bit / 8] << 8 |
                        (bit / 8 + 1 < data.size ? (unsigned char)data.data[bit / 8 + 1] : 0);
        buffer_add_char(out, digits[pair >> (10 - bit % 8) & 63]);
    }
}

static int add_signature(struct buffer *claim, const char *private_key)
{
    struct libcrypto lib;
    struct error *err = library_load(&libcrypto, &lib);
    if (err) {
        int failure = error_code_new("%s", err->message);
        error_destroy(err);
        return failure;
    }
    char signature[2 * KIB];
    size_t size = sizeof signature;
    void *input = lib.BIO_new_mem_buf(private_key, -1), *context = lib.EVP_MD_CTX_new();
    void *key = input ? lib.PEM_read_bio_PrivateKey(input, NULL, NULL, "") : NULL;
    bool is_signed = key && context && lib.EVP_DigestSignInit(context, NULL, lib.EVP_sha256(), NULL, key) == 1 &&
                     lib.EVP_DigestSign(context, signature, &size, claim->items, claim->count) == 1;
    lib.EVP_PKEY_free(key);
    lib.EVP_MD_CTX_free(context);
    lib.BIO_free(input);
    if (!is_signed)
        return error_code_new("the private key in Google's file of credentials cannot be used");
    buffer_add_char(claim, '.');
    add_base64url(claim, (struct bytes){signature, size});
    return 0;
}

static int add_claim(struct buffer *form, struct bytes file, const char *token_url)
{
    enum { LIFE_S = 3600 };
    struct heap *heap = form->heap;
    const char *email = document_member(heap, file, "client_email"), *key = document_member(heap, file, "private_key");
    if (!email || !key)
        return error_code_new("Google's file of credentials lacks client_email or private_key");
    long long now = time(NULL);
    struct buffer claim = {.heap = heap};
    add_base64url(&claim, BYTES("{\"alg\":\"RS256\",\"typ\":\"JWT\"}"));
    buffer_add_char(&claim, '.');
    add_base64url(
        &claim, bytes_of(heap_format(heap, "{\"iss\":\"%s\",\"scope\":\"%s\",\"aud\":\"%s\",\"iat\":%lld,\"exp\":%lld}",
                                     email, READ_SCOPE, token_url, now, now + LIFE_S)));
    int failure = heap_failed(heap) ? ENOMEM : add_signature(&claim, key);
    buffer_format(form, "grant_type=urn%%3Aietf%%3Aparams%%3Aoauth%%3Agrant-type%%3Ajwt-bearer&assertion=%s",
                  buffer_text(&claim));
    return failure;
}

// ---- Tokens

static int add_refresh_token(struct buffer *form, struct bytes file)
{
    static const char *const fields[] = {"client_id", "client_secret", "refresh_token"};
    buffer_add_text(form, "grant_type=refresh_token");
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const char *value = document_member(form->heap, file, fields[i]);
        if (!value)
            return error_code_new("Google's file of credentials lacks %s", fields[i]);
        buffer_format(form, "&%s=", fields[i]);
        url_add_escaped(form, bytes_of(value), URL_UNRESERVED);
    }
    return 0;
}

// A token opens all that its owner has to whoever overhears it.
static bool is_private(const char *address)
{
    struct url url = url_parse(address);
    struct bytes host = url.host;
    if (host.size && memchr(host.data, ':', host.size))
        host.size -= bytes_trailing_digits(host);
    bytes_drop_suffix(&host, ":");
    return url_is_secure(url) || bytes_is(host, "127.0.0.1") || bytes_is(host, "localhost") || bytes_is(host, "[::1]");
}

static int fetch_token(struct heap *heap, struct bytes file, struct store_account *account)
{
    const char *type = document_member(heap, file, "type"), *url = document_member(heap, file, "token_uri");
    struct buffer form = {.heap = heap};
    url = url ? url : TOKEN_URL;
    if (!type)
        return error_code_new("Google's file of credentials is not JSON with a type field");
    if (!is_private(url))
        return error_code_new("the token_uri in Google's file of credentials is not https");
    int failure =
        strcmp(type, "authorized_user") == 0 ? add_refresh_token(&form, file)
        : strcmp(type, "service_account") == 0
            ? add_claim(&form, file, url)
            : error_code_new("Google's file of credentials is neither a user's nor a service account's; " TOKEN_ADVICE);
    if (failure)
        return failure;
    struct transfer transfer = {url, .form = buffer_text(&form), .body.heap = heap};
    failure = transfer_run(&transfer);
    failure = failure ? failure : transfer_refusal(&transfer, NULL);
    if (!failure && (account->bearer_token = document_member(heap, buffer_bytes(&transfer.body), "access_token")))
        return 0;
    return error_code_new("Google gave no token for the file of credentials: %s",
                          failure ? error_code_text(failure) : "its answer has none");
}

static int read_default_credentials(struct heap *heap, struct store_account *account)
{
    const char *named = settings_path(heap, "GOOGLE_APPLICATION_CREDENTIALS", NULL);
    const char *folder = settings_path(heap, "CLOUDSDK_CONFIG", ".config/gcloud");
    const char *path = named || !folder ? named : heap_format(heap, "%s/application_default_credentials.json", folder);
    struct bytes file;
    int failure = settings_read(heap, path, &file);
    if (failure || !file.size)
        return failure || !named
                   ? failure
                   : error_code_new("the file that GOOGLE_APPLICATION_CREDENTIALS names is missing or empty");
    account->advice = heap_format(heap, "the credentials in %s were used", path);
    return fetch_token(heap, file, account);
}

int google_account_read(struct heap *heap, struct store_account *account)
{
    *account = (struct store_account){"https://storage.googleapis.com", "auto"};
    const char *endpoint = setting_from_environment(heap, "STORAGE_EMULATOR_HOST");
    int failure = endpoint ? account_set_endpoint(heap, account, endpoint, "http://") : 0;
    account->advice = "no credentials are sent to another machine without https";
    if (failure || !is_private(account->endpoint))
        return failure;
    account->advice = "the token in the environment was used";
    if ((account->bearer_token =
             setting_from_environment(heap, "GOOGLE_OAUTH_ACCESS_TOKEN CLOUDSDK_AUTH_ACCESS_TOKEN")))
        return 0;
    if ((failure = read_default_credentials(heap, account)) || account->bearer_token)
        return failure;
    struct bytes boto;
    failure = settings_read(heap, settings_path(heap, "BOTO_CONFIG", ".boto"), &boto);
    account->secret_key = setting_in_section(heap, boto, "Credentials", NULL, "gs_secret_access_key");
    account->key_id =
        account->secret_key ? setting_in_section(heap, boto, "Credentials", NULL, "gs_access_key_id") : NULL;
    account->advice = account->key_id
                          ? "gsutil's HMAC keys were used"
                          : "no credentials were found; run `gcloud auth application-default login`, or " TOKEN_ADVICE;
    return failure;
}
