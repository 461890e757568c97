// The skipper checks the text. Where it stops, what it expected and what it found there tell which slip this is.
#include "io/json/mend.h"

struct json_mender {
    struct json_cursor *cursor;
    struct json_skipper skipper;
    struct buffer *out;
    const char *copied; // the text before this is in `out`
};

// Writes `text` in place of the `size` bytes at `at`.
static void replace(struct json_mender *m, const char *at, size_t size, const char *text)
{
    buffer_add(m->out, bytes_between(m->copied, at));
    buffer_add_text(m->out, text);
    m->copied = at + size;
}

static const char *skip_digits(const char *at)
{
    while (is_digit(*at))
        at++;
    return at;
}

// Whether a member's value is a whole number that ends at `end`. The object's brace bounds the search.
static bool whole_number_ends_at(const char *end)
{
    const char *start = end;
    while (is_digit(start[-1]))
        start--;
    const char *before = start - 1 - (start[-1] == '-');
    return start < end && (*before == ':' || json_is_space(*before));
}

static enum json_status mend_decimal_comma(struct json_mender *m)
{
    const char *at = m->cursor->at, *end = skip_digits(at);
    if (at[-1] != ',' || !whole_number_ends_at(at - 1))
        return JSON_BAD;
    if (*end == 'e' || *end == 'E') {
        const char *exponent = end + 1 + (end[1] == '-' || end[1] == '+');
        if ((end = skip_digits(exponent)) == exponent)
            return end < m->cursor->end ? JSON_BAD : JSON_MORE;
    }
    replace(m, at - 1, 1, ".");
    m->cursor->at = end;
    m->skipper.expected = JSON_A_SEPARATOR;
    return JSON_OK;
}

static enum json_status mend_key(struct json_mender *m)
{
    const char *at = m->cursor->at, *end = at;
    while ((unsigned char)((*end | 0x20) - 'a') < 26 || *end == '_' || *end == ' ')
        end++;
    if (end + (*end == '"') >= m->cursor->end)
        return JSON_MORE;
    if (end[0] != '"' || end[1] != ':')
        return JSON_BAD;
    replace(m, at, 0, "\"");
    m->skipper.expected = JSON_REST_OF_KEY;
    return JSON_OK;
}

static enum json_status mend_fault(struct json_mender *m)
{
    const char *at = m->cursor->at;
    if (m->skipper.expected == JSON_A_KEY)
        return is_digit(*at) ? mend_decimal_comma(m) : mend_key(m);
    if (m->skipper.expected != JSON_A_VALUE || (*at != ',' && *at != '}'))
        return JSON_BAD;
    replace(m, at, 0, "null");
    m->skipper.expected = JSON_A_SEPARATOR;
    return JSON_OK;
}

bool json_point_at(struct json_cursor *cursor, struct buffer *text)
{
    if (!vec_reserve(text->heap, text, JSON_PADDING + 1) || heap_failed(text->heap))
        return false;
    memset(text->items + text->count, 0, JSON_PADDING + 1);
    cursor->at = text->items;
    cursor->end = text->items + text->count;
    return true;
}

enum json_status json_mend(struct json_cursor *cursor, struct buffer *out, struct json_cursor *copy)
{
    struct json_mender m = {.cursor = cursor, .out = out, .copied = cursor->at};
    enum json_status status;
    out->count = 0;
    while ((status = json_skip(cursor, &m.skipper)) == JSON_BAD && m.skipper.depth &&
           (status = mend_fault(&m)) == JSON_OK)
        continue;
    if (status != JSON_OK)
        return status;
    buffer_add(out, bytes_between(m.copied, cursor->at));
    *copy = *cursor;
    cursor->problem = "there is not enough memory to repair it";
    return json_point_at(copy, out) ? JSON_OK : JSON_BAD;
}
