// A state machine that keeps one bit for each open bracket, so it does not recurse, and can resume after any token.
#include "io/json/cursor.h"

#include "base/arith.h"

const char json_too_deep[] = "JSON nests deeper than the limit of 256";

enum json_status json_unexpected(struct json_cursor *cursor, const char *problem)
{
    cursor->problem = problem;
    return cursor->at < cursor->end ? JSON_BAD : JSON_MORE;
}

// From inside a string to just past its closing quote. After JSON_MORE the cursor is not in the middle of an escape.
static enum json_status finish_string(struct json_cursor *cursor, bool *escaped)
{
    for (const char *p = cursor->at;;) {
        p = cursor->scanner->string_stop(p);
        if (*p == '"') {
            cursor->at = p + 1;
            return JSON_OK;
        }
        bool backslash = *p == '\\';
        if (p + backslash >= cursor->end) {
            cursor->at = p;
            return JSON_MORE;
        }
        *escaped |= backslash;
        p += 1 + backslash;
    }
}

static uint32_t token_size(const char *start, const char *end)
{
    return (uint32_t)min_size((size_t)(end - start), UINT32_MAX);
}

static enum json_status read_string(struct json_cursor *cursor, struct json_token *token)
{
    *token = (struct json_token){.text = ++cursor->at, .type = JSON_STRING};
    enum json_status status = finish_string(cursor, &token->escaped);
    if (status == JSON_OK)
        token->size = token_size(token->text, cursor->at - 1);
    return status;
}

static bool is_delimiter(char c) { return c == ',' || c == '}' || c == ']' || json_is_space(c); }

static bool is_word_character(char c)
{
    return is_digit(c) || (unsigned char)((c | 0x20) - 'a') < 26 || c == '.' || c == '-' || c == '+';
}

static bool classify_word(struct bytes word, struct json_token *token)
{
    static const char *const words[] = {"true", "false", "null", "NaN", "Infinity", "-Infinity"};
    if (json_is_number(word)) {
        size_t whole = 0;
        while (whole < word.size && is_digit(word.data[whole]))
            whole++;
        bool simple =
            whole == word.size || (word.data[whole] == '.' && whole + 1 + bytes_trailing_digits(word) == word.size);
        token->type = JSON_NUMBER;
        token->whole_digits = simple && whole <= UINT8_MAX ? (uint8_t)whole : 0;
        return true;
    }
    token->type = JSON_WORD;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (bytes_is(word, words[i]))
            return true;
    return false;
}

// Anything that starts with no quote or bracket. The cursor stays put unless it is read.
static enum json_status read_word(struct json_cursor *cursor, struct json_token *token)
{
    const char *p = cursor->at;
    *token = (struct json_token){.text = p};
    while (is_word_character(*p))
        p++;
    if (p >= cursor->end)
        return JSON_MORE;
    if (!classify_word(bytes_between(cursor->at, p), token) || (cursor->bare_words && !is_delimiter(*p))) {
        if (!cursor->bare_words || is_delimiter(*cursor->at))
            return json_unexpected(cursor, "expected a JSON value");
        while (p < cursor->end && !is_delimiter(*p))
            p++;
        if (p >= cursor->end)
            return JSON_MORE;
        *token = (struct json_token){.text = cursor->at, .type = JSON_RAW};
        cursor->met_bare_word = true;
    }
    token->size = token_size(cursor->at, p);
    cursor->at = p;
    return JSON_OK;
}

static bool in_object(const struct json_skipper *skipper)
{
    return skipper->is_object[(skipper->depth - 1) / 64] >> (skipper->depth - 1) % 64 & 1;
}

static enum json_status open_bracket(struct json_cursor *cursor, struct json_skipper *skipper)
{
    int room = JSON_MOST_DEPTH - cursor->depth - skipper->depth;
    if (room <= 0)
        return json_unexpected(cursor, json_too_deep);
    bool object = *cursor->at == '{';
    // An inner array was tried already, as part of the outer one.
    const char *end =
        object || skipper->expected == JSON_AN_ELEMENT ? NULL : cursor->scanner->plain_array_end(cursor->at, room);
    if (end) {
        cursor->at = end;
        skipper->expected = JSON_A_SEPARATOR;
        return JSON_OK;
    }
    uint64_t *word = &skipper->is_object[skipper->depth / 64], bit = (uint64_t)1 << skipper->depth % 64;
    *word = object ? *word | bit : *word & ~bit;
    skipper->depth++;
    skipper->expected = object ? JSON_A_KEY : JSON_AN_ELEMENT;
    cursor->at++;
    return JSON_OK;
}

static enum json_status advance(struct json_cursor *cursor, struct json_skipper *skipper, enum json_expected next)
{
    cursor->at++;
    skipper->expected = next;
    return JSON_OK;
}

static enum json_status close_bracket(struct json_cursor *cursor, struct json_skipper *skipper)
{
    skipper->depth--;
    return advance(cursor, skipper, JSON_A_SEPARATOR);
}

static enum json_status skip_value_start(struct json_cursor *cursor, struct json_skipper *skipper, char c)
{
    if (c == '"')
        return advance(cursor, skipper, JSON_REST_OF_VALUE);
    if (c == '{' || c == '[')
        return open_bracket(cursor, skipper);
    if (c == ']' && skipper->expected == JSON_AN_ELEMENT)
        return close_bracket(cursor, skipper);
    struct json_token token;
    enum json_status status = read_word(cursor, &token);
    if (status == JSON_OK)
        skipper->expected = JSON_A_SEPARATOR;
    return status;
}

static enum json_status skip_token(struct json_cursor *cursor, struct json_skipper *skipper)
{
    if (skipper->expected >= JSON_REST_OF_VALUE) {
        bool escaped = false;
        enum json_status status = finish_string(cursor, &escaped);
        if (status == JSON_OK)
            skipper->expected = skipper->expected == JSON_REST_OF_KEY ? JSON_A_COLON : JSON_A_SEPARATOR;
        return status;
    }
    char c = json_skip_space(cursor);
    switch (skipper->expected) {
    case JSON_A_KEY:
        if (c == '}')
            return close_bracket(cursor, skipper);
        return c == '"' ? advance(cursor, skipper, JSON_REST_OF_KEY)
                        : json_unexpected(cursor, "expected a key in quotes");
    case JSON_A_COLON:
        return c == ':' ? advance(cursor, skipper, JSON_A_VALUE) : json_unexpected(cursor, "expected ':'");
    case JSON_A_SEPARATOR:
        if (c == ',')
            return advance(cursor, skipper, in_object(skipper) ? JSON_A_KEY : JSON_AN_ELEMENT);
        if (c == (in_object(skipper) ? '}' : ']'))
            return close_bracket(cursor, skipper);
        return json_unexpected(cursor, in_object(skipper) ? "expected ',' or '}'" : "expected ',' or ']'");
    default:
        return skip_value_start(cursor, skipper, c);
    }
}

enum json_status json_skip(struct json_cursor *cursor, struct json_skipper *skipper)
{
    enum json_status status = JSON_OK;
    while (status == JSON_OK && (skipper->depth || skipper->expected != JSON_A_SEPARATOR))
        status = skip_token(cursor, skipper);
    return status;
}

enum json_status json_read_value(struct json_cursor *cursor, struct json_token *token)
{
    char c = *cursor->at;
    if (c == '"')
        return read_string(cursor, token);
    if (c != '{' && c != '[')
        return read_word(cursor, token);
    *token = (struct json_token){.text = cursor->at, .type = c == '{' ? JSON_OBJECT : JSON_ARRAY};
    enum json_status status = json_skip(cursor, &(struct json_skipper){0});
    token->size = token_size(token->text, cursor->at);
    return status;
}

enum json_status json_read_key(struct json_cursor *cursor, struct json_token *key)
{
    if (json_skip_space(cursor) != '"')
        return json_unexpected(cursor, "expected a key in quotes");
    enum json_status status = read_string(cursor, key);
    if (status != JSON_OK)
        return status;
    if (json_skip_space(cursor) != ':')
        return json_unexpected(cursor, "expected ':'");
    cursor->at++;
    json_skip_space(cursor);
    return cursor->at < cursor->end ? JSON_OK : JSON_MORE;
}

enum json_status json_end_member(struct json_cursor *cursor)
{
    char c = json_skip_space(cursor);
    cursor->at += c == ',';
    return c == ',' || c == '}' ? JSON_OK : json_unexpected(cursor, "expected ',' or '}'");
}

struct json_cursor json_enter(const struct json_token *token, const struct json_scanner *scanner)
{
    // The text was checked, so its closing bracket stops the parser as a NUL would.
    return (struct json_cursor){
        .at = token->text + 1, .end = token->text + token->size, .scanner = scanner, .bare_words = true};
}

bool json_next(struct json_cursor *inside, struct json_token *key, struct json_token *value)
{
    inside->at += json_skip_space(inside) == ',';
    json_skip_space(inside);
    if (inside->at + 1 >= inside->end)
        return false;
    struct json_token unwanted;
    if (inside->end[-1] == '}' && json_read_key(inside, key ? key : &unwanted) != JSON_OK)
        return false;
    return json_read_value(inside, value) == JSON_OK;
}

bool json_member(const struct json_token *object, const struct json_scanner *scanner, const char *key,
                 struct json_token *value)
{
    if (object->type != JSON_OBJECT)
        return false;
    bool found = false;
    struct json_cursor inside = json_enter(object, scanner);
    for (struct json_token name = {0}, member; json_next(&inside, &name, &member);) {
        if (json_string_is(&name, bytes_of(key))) {
            *value = member;
            found = true;
        }
    }
    return found;
}
