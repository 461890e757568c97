// The rules for credentials: tokens that are known by their form, and values whose key says what they are.
#include "pipeline/redact/scan.h"

#include "base/arith.h"

static void replace_secret(struct text_scan *scan, struct bytes secret)
{
    if (secret.size && !bytes_is(secret, REDACTED_SECRET))
        scan_replace(scan, secret, REMOVED_CREDENTIAL, REDACTED_SECRET);
}

// In arguments a plain quote ends the string that the text is in, and nothing that is replaced may pass it.
static bool ends_string(const struct text_scan *scan, char c) { return c == '"' && scan->kind == TEXT_ARGUMENTS; }

// Whether it is more like a generated value than like a word.
static bool looks_random(struct bytes text)
{
    enum { SHORTEST = 8, LONGER_THAN_WORDS = 20 };
    size_t digits = 0, capitals = 0, letters = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == ' ')
            return false;
        digits += is_digit(text.data[i]);
        capitals += is_upper(text.data[i]);
        letters += is_letter(text.data[i]);
    }
    return text.size >= SHORTEST && letters && (digits || text.size >= LONGER_THAN_WORDS || capitals > text.size / 3);
}

// ---- Tokens that are known by their form

// In the order of their first bytes.
static const struct token_form {
    const char *prefix;
    size_t least_size; // of what follows the prefix
    const char *signs; // that it may have besides letters and digits
} token_forms[] = {
    {"AIza", 30, "_-"},       {"AKIA", 16, ""},        {"ASIA", 16, ""},     {"SG.", 40, "_-."},
    {"dapi", 32, ""},         {"dckr_pat_", 20, "_-"}, {"eyJ", 20, "_-.=+"}, {"gho_", 16, ""},
    {"ghp_", 16, ""},         {"ghr_", 16, ""},        {"ghs_", 16, ""},     {"ghu_", 16, ""},
    {"github_pat_", 20, "_"}, {"glpat-", 16, "_-."},   {"glrt-", 16, "_-."}, {"gsk_", 30, ""},
    {"hf_", 20, ""},          {"hvs.", 20, "_-"},      {"npm_", 30, ""},     {"nvapi-", 30, "_-"},
    {"pypi-Ag", 30, "_-"},    {"rk_live_", 16, ""},    {"sk-", 20, "_-"},    {"sk_live_", 16, ""},
    {"sk_test_", 16, ""},     {"wandb_v1_", 30, "_-"}, {"whsec_", 20, ""},   {"xai-", 30, ""},
    {"xapp-", 10, "-"},       {"xoxa-", 10, "-"},      {"xoxb-", 10, "-"},   {"xoxp-", 10, "-"},
    {"xoxr-", 10, "-"},       {"xoxs-", 10, "-"},      {"ya29.", 20, "_-."},
};

static struct bytes run_of(const struct text_scan *scan, const char *start, const char *signs)
{
    const char *end = start;
    while (end < scan->end && (is_letter(*end) || is_digit(*end) || (*end && strchr(signs, *end))))
        end++;
    return bytes_between(start, scan_looked(scan, start, end));
}

// Words that are joined by signs, as in "sk-learn-pipeline-fit-transform", are no token.
static bool is_lower_case_words(struct bytes text)
{
    for (size_t i = 0; i < text.size; i++)
        if (is_upper(text.data[i]) || is_digit(text.data[i]))
            return false;
    return memchr(text.data, '-', text.size) || memchr(text.data, '_', text.size);
}

// From "-----BEGIN ... PRIVATE KEY" to the end of its last line, or else of the string.
static void redact_private_key(struct text_scan *scan, const char *at)
{
    enum { LONGEST_HEADING = 48 };
    if (!bytes_find((struct bytes){at, min_size((size_t)(scan->end - at), LONGEST_HEADING)}, "PRIVATE KEY"))
        return;
    const char *end = at;
    while (end < scan->end && !ends_string(scan, *end) && !bytes_starts(scan_rest(scan, end), "-----END "))
        end++;
    replace_secret(scan, bytes_between(at, end_of(run_of(scan, end, " -"))));
}

void redact_token(struct text_scan *scan, const char *at)
{
    if (*at == '-' && bytes_starts(scan_rest(scan, at), "-----BEGIN "))
        redact_private_key(scan, at);
    for (const struct token_form *form = token_forms; form < token_forms + COUNT_OF(token_forms); form++) {
        if (form->prefix[0] > *at)
            return;
        if (form->prefix[0] != *at || form->prefix[1] != at[1] || !bytes_starts(scan_rest(scan, at), form->prefix))
            continue;
        struct bytes body = run_of(scan, at + strlen(form->prefix), form->signs);
        if (body.size >= form->least_size && !is_lower_case_words(body))
            replace_secret(scan, bytes_between(at, end_of(body)));
    }
}

// ---- What a key says of its value

enum key_meaning {
    MEANS_NOTHING,
    MEANS_RANDOM_SECRET, // a secret if it looks like one: such keys mostly have other values
    MEANS_WEAK_SECRET,   // a secret, unless the word is only part of a sentence or a list
    MEANS_SECRET,
    MEANS_PASSWORD, // a secret, even if it is a number
    MEANS_AUTHORIZATION,
    MEANS_COOKIE,
    MEANS_LOGIN, // a user's name, and perhaps a colon and a password
    MEANS_USER,
    MEANS_HOST,
};

// The letters before `end`, back to a sign or to a capital that starts a word.
static struct bytes last_word_before(const struct text_scan *scan, const char *end)
{
    const char *start = end;
    while (is_letter(scan_char(scan, start, -1)) && !is_upper(start[-1]))
        start--;
    if (start < end)
        return bytes_between(start - is_upper(scan_char(scan, start, -1)), end);
    while (is_upper(scan_char(scan, start, -1)))
        start--;
    return bytes_between(start, end);
}

static bool ends_in_any(struct bytes word, const char *list)
{
    for (struct bytes rest = bytes_of(list), ending; bytes_split(&rest, ' ', &ending);)
        if (word.size >= ending.size && strncasecmp(end_of(word) - ending.size, ending.data, ending.size) == 0)
            return true;
    return false;
}

void add_credential_triggers(struct triggers *triggers)
{
    // Every word that meaning_of or redact_value_of looks for ends as one of these does.
    static const char keys[] =
        "addr auth authorization base basic bearer code cookie cookies credential credentials "
        "host jwt key keys key_id key-id keyid login name pass passwd password passwords pwd secret secrets "
        "services sessionid sid sig signature token user value webhooks";
    static const char before_options[] = {' ', '\t', '"', '\'', QUOTE_ESCAPED, QUOTE_ESCAPED_TWICE, QUOTE_ESCAPED_MORE};
    for (struct bytes rest = BYTES(keys), key; bytes_split(&rest, ' ', &key);)
        triggers_add(triggers, key, TRIGGER_AT_WORD_END);
    for (size_t i = 0; i < COUNT_OF(token_forms); i++)
        triggers_add(triggers, (struct bytes){token_forms[i].prefix, 3}, TRIGGER_ANYWHERE);
    triggers_add(triggers, BYTES("-----B"), TRIGGER_ANYWHERE);
    for (size_t i = 0; i < sizeof before_options; i++) {
        triggers_add(triggers, (struct bytes){(char[]){before_options[i], '-', 'u'}, 3}, TRIGGER_AT_WORD_END);
        triggers_add(triggers, (struct bytes){(char[]){before_options[i], '-', 'p'}, 3}, TRIGGER_ANYWHERE);
    }
}

// A quick test that rules out most words that only end like a key, such as "Op name" and "correlation", before the
// lists are searched.
static bool may_be_key(struct bytes last, struct bytes before)
{
    char initial = to_lower(before.size ? before.data[0] : ' ');
    if (bytes_is_caseless(last, "name"))
        return initial == 'u' || initial == 'l' || initial == 'h';
    if (bytes_is_caseless(last, "id"))
        return initial == 's' || initial == 'k';
    return last.size < 3 || !bytes_is_caseless(bytes_after(last, last.size - 3), "ion") ||
           ends_in_any(last, "authorization session");
}

static enum key_meaning meaning_of(const struct text_scan *scan, struct bytes key)
{
    // Tokens of language models, parsers and schedulers, and options that only switch something.
    static const char other_tokens[] =
        " bos cancel cancellation cls cur current end eos eot first frame generated image "
        "input is last mask max min new next no num output pad per predicted prev prompt "
        "sep special start stop to unk ";
    static const char secret_keys[] =
        " access account admin api app application auth client consumer deploy encryption "
        "license master private secret service session shared signing ssh subscription ";
    static const char with_passwords[] = " admin database db ftp ldap mail mongo mysql pg proxy redis smtp user ";
    struct bytes last = last_word_before(scan, end_of(key));
    char joint = scan_char(scan, last.data, -1);
    struct bytes before = last_word_before(scan, last.data - (joint && strchr("_-. ", joint)));
    if (!may_be_key(last, before))
        return MEANS_NOTHING;
    bool is_alone = !before.size || joint == ' ';
    bool is_variable = joint == '_' && last.size > 1 && is_upper(last.data[1]);
    bool in_query = last.data == key.data && (joint == '?' || joint == '&');

    if (ends_in_any(last, "password passwords passwd passphrase"))
        return is_listed(" no ask ", before) ? MEANS_NOTHING : MEANS_PASSWORD;
    if (is_listed(" pass pwd ", last)) {
        bool is_password = in_query || is_listed(with_passwords, before) ||
                           (!is_variable && to_lower(last.data[1]) == 'w' && !bytes_is(last, "PWD"));
        return is_password ? MEANS_PASSWORD : is_alone || is_variable ? MEANS_RANDOM_SECRET : MEANS_NOTHING;
    }
    if (ends_in_any(last, "authorization"))
        return MEANS_AUTHORIZATION;
    if (ends_in_any(last, "cookie cookies"))
        return MEANS_COOKIE;
    if (ends_in_any(last, "token") && is_listed(other_tokens, before))
        return MEANS_NOTHING;
    if (ends_in_any(last, "token secret secrets credential credentials") || is_listed(" auth jwt ", last)) {
        bool is_bare = is_alone && is_listed(" token secret secrets credential credentials auth jwt ", last);
        return is_listed(" no ", before) ? MEANS_NOTHING : is_bare ? MEANS_WEAK_SECRET : MEANS_SECRET;
    }
    if (ends_in_any(last, "apikey accesskey accountkey privatekey secretkey sessionid sessid"))
        return MEANS_SECRET;
    if (is_listed(" key keys ", last)) {
        if (in_query || is_listed(secret_keys, before))
            return MEANS_SECRET;
        return is_variable || is_listed(" wandb openai aws ", before) ? MEANS_RANDOM_SECRET : MEANS_NOTHING;
    }
    if (is_listed(" sig signature ", last))
        return in_query || is_listed(" amz goog oauth ", before) ? MEANS_SECRET : MEANS_NOTHING;
    if ((in_query && is_listed(" code sid session ", last)) ||
        (is_listed(" id ", last) && is_listed(" session key ", before)))
        return MEANS_RANDOM_SECRET;
    if (is_listed(" base ", last) && is_listed(" key ", before))
        return MEANS_SECRET;
    if (bytes_is(key, "--user") || bytes_is(key, "--proxy-user"))
        return MEANS_LOGIN;
    bool is_name = is_listed(" name ", last);
    if (is_listed(" username logname ", last) || (is_name && is_listed(" user login ", before)) ||
        (is_listed(" user login ", last) && !is_listed(" per cpu time ", before)))
        return MEANS_USER;
    if (is_listed(" host hostname nodename ", last) || (is_name && is_listed(" host ", before)) ||
        (is_listed(" addr ", last) && is_listed(" master ", before)))
        return MEANS_HOST;
    return MEANS_NOTHING;
}

// ---- Values

// How a value is tied to its key.
enum value_link {
    LINK_ASSIGNED, // key=value, "key": value, --key value, or by a member "name" beside a member "value"
    LINK_HEADER,   // key: value, which a sentence may have too
    LINK_LISTED,   // "key", "value", which may be two items of any list
};

struct keyed_value {
    struct bytes text; // without its quotes
    enum { VALUE_BARE, VALUE_QUOTED, VALUE_NESTED } form;
};

static const char *skip_spaces(const struct text_scan *scan, const char *at)
{
    while (at < scan->end && (*at == ' ' || *at == '\t' || *at == '\n' || *at == '\r' || *at == SPACE_IN_URL))
        at++;
    return at;
}

// `outer` says whether the place is outside the strings of the arguments.
static const char *closing_quote(const struct text_scan *scan, const char *opening, bool outer)
{
    const char *at = opening + 1;
    while (at < scan->end && *at != *opening && (outer || !ends_string(scan, *at)))
        at++;
    return scan_looked(scan, opening, at);
}

static const char *nested_end(const struct text_scan *scan, const char *at, bool outer)
{
    for (size_t depth = 0; at < scan->end && (outer || !ends_string(scan, *at)); at++) {
        if (is_quote(*at)) {
            const char *closing = closing_quote(scan, at, outer);
            if (scan_char(scan, closing, 0) != *at)
                return closing;
            at = closing;
        }
        depth += *at == '[' || *at == '{';
        if ((*at == ']' || *at == '}') && !--depth)
            return at + 1;
    }
    return at;
}

// A value without quotes ends at a space, a quote or one of `signs`.
static const char *bare_end(const struct text_scan *scan, const char *start, const char *signs)
{
    const char *at = start;
    while (at < scan->end && ((unsigned char)*at > ' ' || *at == SPACE_IN_URL) && !is_quote(*at) && !strchr(signs, *at))
        at++;
    return scan_looked(scan, start, at);
}

// `key_quote` is the quote that closes the key, or 0.
static struct keyed_value value_at(const struct text_scan *scan, const char *at, char key_quote, const char *signs)
{
    char first = scan_char(scan, at, 0);
    bool outer = key_quote == '"';
    if (is_quote(first) && (outer || !ends_string(scan, first)))
        return (struct keyed_value){bytes_between(at + 1, closing_quote(scan, at, outer)), VALUE_QUOTED};
    if (first == '[' || first == '{')
        return (struct keyed_value){bytes_between(at, scan_looked(scan, at, nested_end(scan, at, outer))),
                                    VALUE_NESTED};
    return (struct keyed_value){bytes_between(at, bare_end(scan, at, key_quote ? ",]})" : signs)), VALUE_BARE};
}

// To the end of the line, or of the quotes that the header stands in.
static struct bytes rest_of_header(const struct text_scan *scan, struct bytes key, const char *at)
{
    char opening = scan_char(scan, key.data, -1);
    const char *end = at;
    while (end < scan->end && *end != '\n' && *end != '\r' && !ends_string(scan, *end) &&
           !(is_quote(opening) && *end == opening))
        end++;
    return bytes_between(at, scan_looked(scan, at, end));
}

// A scheme and one word, or for a scheme with parameters all of them.
static struct bytes authorization_at(const struct text_scan *scan, struct bytes key, struct bytes scheme)
{
    if (is_listed(" digest oauth aws4-hmac-sha256 signature hawk ", scheme))
        return rest_of_header(scan, key, scheme.data);
    if (looks_random(scheme) || scan_char(scan, end_of(scheme), 0) != ' ')
        return scheme;
    return bytes_trim(bytes_between(scheme.data, bare_end(scan, skip_spaces(scan, end_of(scheme)), "")));
}

static bool is_number(struct bytes text)
{
    size_t size = 0;
    while (size < text.size &&
           (is_digit(text.data[size]) || (size && text.data[size] == 'e') || memchr("+-.", text.data[size], 3)))
        size++;
    return size == text.size;
}

static bool has_quote(struct bytes text)
{
    for (size_t i = 0; i < text.size; i++)
        if (is_quote(text.data[i]))
            return true;
    return false;
}

static bool is_secret(enum key_meaning meaning, enum value_link link, struct keyed_value value)
{
    enum { LONGER_THAN_COUNTS = 12 };
    struct bytes text = value.text;
    if (!text.size || is_listed(" true false null none nil undefined ", text) || bytes_starts(text, REDACTED_SECRET))
        return false;
    if (value.form == VALUE_NESTED)
        return meaning != MEANS_RANDOM_SECRET && link != LINK_LISTED && has_quote(text);
    if (is_number(text) && text.size < LONGER_THAN_COUNTS)
        return link == LINK_ASSIGNED &&
               (meaning == MEANS_PASSWORD || (meaning == MEANS_SECRET && value.form == VALUE_QUOTED));
    if (meaning == MEANS_RANDOM_SECRET)
        return looks_random(text) && !memchr("/~", text.data[0], 2);
    if (link == LINK_ASSIGNED || (meaning != MEANS_WEAK_SECRET && meaning != MEANS_COOKIE))
        return true;
    return looks_random(text) || (meaning == MEANS_COOKIE && memchr(text.data, '=', text.size));
}

static void redact_login(struct text_scan *scan, struct bytes login, bool needs_password)
{
    const char *colon = memchr(login.data, ':', login.size);
    if (colon && !is_number(bytes_between(colon + 1, end_of(login))))
        replace_secret(scan, login);
    else if (!needs_password && !colon && login.size && is_letter(*login.data))
        redact_user(scan, login);
}

// `key_quote` may be null.
static void redact_value(struct text_scan *scan, enum key_meaning meaning, enum value_link link,
                         struct keyed_value value, const char *key_quote)
{
    struct bytes word = scan_word_at(scan, value.text.data);
    bool is_text = value.form == VALUE_QUOTED || (value.form == VALUE_BARE && !key_quote);
    if (meaning == MEANS_HOST) {
        bool has_port = scan_char(scan, end_of(word), 0) == ':' && is_digit(scan_char(scan, end_of(word), 1));
        if (is_text && (link == LINK_ASSIGNED || (link == LINK_HEADER && memchr(word.data, '.', word.size))) &&
            (word.size == value.text.size || has_port))
            redact_host(scan, word);
    } else if (meaning == MEANS_LOGIN) {
        if (is_text)
            redact_login(scan, value.text, false);
    } else if (meaning == MEANS_USER) {
        if (is_text && link == LINK_ASSIGNED && word.size == value.text.size && word.size && is_letter(*word.data))
            redact_user(scan, word);
    } else if (value.form == VALUE_BARE && !is_text && is_number(value.text) && meaning != MEANS_PASSWORD) {
        return; // a number of JSON is a count or an id, however long
    } else if (is_secret(meaning, link, value)) {
        scan_replace_quoted(scan, value.text, REMOVED_CREDENTIAL, REDACTED_SECRET, is_text ? NULL : key_quote);
    }
}

// ---- Keys and their values

// After the quote that closes a value: the next member of an object, if its key is one of the list. Returns the quote
// that closes that key, or null.
static const char *next_member(const struct text_scan *scan, const char *quote, const char *keys)
{
    const char *at = skip_spaces(scan, quote + 1);
    if (scan_char(scan, at, 0) != ',' || scan_char(scan, at = skip_spaces(scan, at + 1), 0) != *quote)
        return NULL;
    struct bytes key = scan_word_at(scan, at + 1);
    bool is_key = is_listed(keys, key) && scan_char(scan, end_of(key), 0) == *quote &&
                  scan_char(scan, skip_spaces(scan, end_of(key) + 1), 0) == ':';
    return is_key ? end_of(key) : NULL;
}

// After a quoted key and its colon or comma.
static struct keyed_value member_value(const struct text_scan *scan, const char *key_quote)
{
    return value_at(scan, skip_spaces(scan, skip_spaces(scan, key_quote + 1) + 1), *key_quote, "");
}

// {"value": "...", "name": "Authorization"}, as it is when keys are in another order.
static void redact_value_before_name(struct text_scan *scan, const char *key_quote)
{
    if (scan_char(scan, skip_spaces(scan, skip_spaces(scan, key_quote + 1) + 1), 0) != *key_quote)
        return;
    struct keyed_value value = member_value(scan, key_quote);
    const char *name_quote =
        end_of(value.text) < scan->end ? next_member(scan, end_of(value.text), " name key ") : NULL;
    struct keyed_value name = name_quote ? member_value(scan, name_quote) : (struct keyed_value){0};
    if (name.form == VALUE_QUOTED)
        redact_value(scan, meaning_of(scan, name.text), LINK_ASSIGNED, value, key_quote);
}

static void redact_after_quoted_key(struct text_scan *scan, struct bytes key, enum key_meaning meaning)
{
    const char *quote = end_of(key), *sign = skip_spaces(scan, quote + 1), *value_quote;
    struct bytes rest = scan_rest(scan, sign);
    if (bytes_starts(rest, ":")) {
        redact_value(scan, meaning, LINK_ASSIGNED, member_value(scan, quote), quote);
    } else if (bytes_starts(rest, "=>") || bytes_starts(rest, "]=") || bytes_starts(rest, "] =")) {
        const char *at = skip_spaces(scan, sign + (rest.data[1] == ' ' ? 3 : 2));
        redact_value(scan, meaning, LINK_ASSIGNED, value_at(scan, at, *quote, ""), quote);
    } else if (scan_char(scan, key.data, -1) != *quote || !bytes_starts(rest, ",")) {
        return;
    } else if ((value_quote = next_member(scan, quote, " value val values "))) {
        redact_value(scan, meaning, LINK_ASSIGNED, member_value(scan, value_quote), value_quote);
    } else {
        struct keyed_value value = member_value(scan, quote);
        bool is_item = value.form == VALUE_QUOTED && end_of(value.text) < scan->end &&
                       scan_char(scan, skip_spaces(scan, end_of(value.text) + 1), 0) != ':';
        if (is_item && !bytes_starts(value.text, "--"))
            redact_value(scan, meaning, *key.data == '-' ? LINK_ASSIGNED : LINK_LISTED, value, quote);
    }
}

static void redact_after_key(struct text_scan *scan, struct bytes key, enum key_meaning meaning)
{
    const char *sign = end_of(key), *signs = "";
    char before = scan_char(scan, key.data, -1);
    while (scan_char(scan, sign, 0) == ' ')
        sign++;
    char first = scan_char(scan, sign, 0), second = scan_char(scan, sign, 1);
    const char *at = sign + (first == '=' || first == ':') + (first == '=' && second == '>');
    bool is_spaced = scan_char(scan, at, 0) == ' ';
    while (scan_char(scan, at, 0) == ' ')
        at++;
    enum value_link link = LINK_ASSIGNED;
    if (first == '=' && second != '=') {
        // "password= - user.rb" is a method of Ruby, and "token = f(x)" is code.
        if (is_spaced && sign == end_of(key) && !is_quote(scan_char(scan, at, 0)))
            return;
        link = is_spaced && !is_quote(scan_char(scan, at, 0)) ? LINK_HEADER : link;
        signs = before == '?' || before == '&' ? "&#" : meaning == MEANS_PASSWORD ? "" : "&;,)";
    } else if (first == ':' && second != ':' && sign == end_of(key) && before != '/' &&
               !(second == '/' && scan_char(scan, sign, 2) == '/')) {
        link = is_quote(scan_char(scan, at, 0)) ? link : LINK_HEADER;
        // A frame may be "function:file:line".
        if (!is_spaced && link == LINK_HEADER && scan->kind == TEXT_NAME && meaning < MEANS_AUTHORIZATION &&
            !memchr(key.data, '-', key.size))
            return;
    } else if (*key.data != '-' || at == end_of(key) || first == '-' || first == '=' || first == ':') {
        return;
    }
    struct keyed_value value = value_at(scan, at, 0, signs);
    if (value.form == VALUE_BARE && meaning == MEANS_AUTHORIZATION && before != '?' && before != '&')
        value.text = authorization_at(scan, key, value.text);
    else if (value.form == VALUE_BARE && meaning == MEANS_COOKIE && first == ':' &&
             memchr(value.text.data, '=', value.text.size))
        value.text = rest_of_header(scan, key, at);
    redact_value(scan, meaning, link, value, NULL);
}

// "user[password]=VALUE", as forms send it, and "<password>VALUE</password>".
static void redact_after_bracketed_key(struct text_scan *scan, struct bytes key)
{
    const char *closing = end_of(key);
    char before = scan_char(scan, key.data, -1);
    if (before == '[' && *closing == ']' && scan_char(scan, closing, 1) == '=') {
        redact_value(scan, meaning_of(scan, key), LINK_ASSIGNED, value_at(scan, closing + 2, 0, "&#"), NULL);
    } else if ((before == '<' || before == ':') && *closing == '>') {
        struct keyed_value value = value_at(scan, closing + 1, 0, "<");
        if (value.form == VALUE_BARE && bytes_starts(scan_rest(scan, end_of(value.text)), "</"))
            redact_value(scan, meaning_of(scan, key), LINK_ASSIGNED, value, NULL);
    }
}

// Whether it is "name:password" in base64.
static bool is_basic_login(struct bytes text)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    bool has_colon = false;
    uint32_t bits = 0;
    for (size_t i = 0; i < text.size && text.data[i] != '='; i++) {
        bits = bits << 6 | (uint32_t)(strchr(digits, text.data[i]) - digits);
        uint32_t byte = bits >> (6 - 2 * (i % 4)) & 0xff;
        if (i % 4 && (byte < ' ' || byte > '~'))
            return false;
        has_colon |= i % 4 && byte == ':';
    }
    return has_colon;
}

// "Bearer TOKEN" and "Basic LOGIN" without the name of their header, "wandb login KEY", and the addresses of chat
// services' hooks.
static void redact_after_marker(struct text_scan *scan, struct bytes word)
{
    char next = *end_of(word);
    struct bytes before = scan_before(scan, word.data);
    if (next == ' ' || next == SPACE_IN_URL) {
        struct bytes token = run_of(scan, end_of(word) + 1, "+/=_-.~|:"), login = run_of(scan, token.data, "+/=");
        if ((bytes_is_caseless(word, "bearer") || bytes_ends(before, "wandb ")) && looks_random(token))
            replace_secret(scan, token);
        else if (bytes_is_caseless(word, "basic") && is_basic_login(login))
            replace_secret(scan, login);
    } else if (next == '/' && (bytes_ends(before, "hooks.slack.com/") || bytes_ends(before, "discord.com/api/"))) {
        replace_secret(scan, run_of(scan, end_of(word) + 1, "/_-"));
    }
}

// Whether the line has the word shortly before the place.
static bool follows_command(const struct text_scan *scan, const char *at, const char *command)
{
    enum { REACH = 200 };
    return bytes_find(bytes_between(at - min_size((size_t)(at - scan->start), REACH), at), command);
}

// -u NAME:PASSWORD of curl, and -p PASSWORD of the few programs where that is not a port or a path.
static void redact_short_option(struct text_scan *scan, struct bytes word)
{
    char next = scan_char(scan, end_of(word), 0);
    bool is_item = is_quote(next) && scan_char(scan, skip_spaces(scan, end_of(word) + 1), 0) == ',';
    struct keyed_value value = {bytes_between(word.data + 2, bare_end(scan, word.data + 2, ""))};
    if (word.size == 2 && (is_item || next == ' '))
        value = is_item ? member_value(scan, end_of(word)) : value_at(scan, end_of(word) + 1, 0, "");
    if (value.form == VALUE_NESTED || (is_item && word.size == 2 && value.form != VALUE_QUOTED))
        return;
    if (word.data[1] == 'u' && word.size == 2)
        redact_login(scan, value.text, true);
    else if (word.data[1] == 'p' &&
             (word.size == 2
                  ? follows_command(scan, word.data, "sshpass") || follows_command(scan, word.data, " login")
                  : follows_command(scan, word.data, "mysql ") || follows_command(scan, word.data, "mysqldump")))
        replace_secret(scan, value.text);
}

void redact_value_of(struct text_scan *scan, struct bytes word)
{
    if (word.data[0] == '-' && (word.data[1] == 'u' || word.data[1] == 'p'))
        redact_short_option(scan, word);
    if (end_of(word) == scan->end || end_of(word) < scan->done || word.size < 3)
        return;
    char next = *end_of(word);
    if (bytes_is_caseless(word, "value")) {
        if (is_quote(next) && scan_char(scan, skip_spaces(scan, end_of(word) + 1), 0) == ':')
            redact_value_before_name(scan, end_of(word));
        return;
    }
    if (bytes_is_caseless(word, "bearer") || bytes_is_caseless(word, "basic") || next == '/' ||
        (next == ' ' && bytes_is(word, "login"))) {
        redact_after_marker(scan, word);
        return;
    }
    if (next == ']' || next == '>') {
        redact_after_bracketed_key(scan, word);
        return;
    }
    char sign = next == ' ' ? scan_char(scan, end_of(word), 1) : next;
    bool has_value = is_quote(next) || sign == '=' || next == ':' || (next == ' ' && *word.data == '-');
    enum key_meaning meaning = has_value ? meaning_of(scan, word) : MEANS_NOTHING;
    if (meaning && is_quote(next))
        redact_after_quoted_key(scan, word, meaning);
    else if (meaning)
        redact_after_key(scan, word, meaning);
}
