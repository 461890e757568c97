// This runs over all arguments in an export, so it writes through a bare pointer into room that was reserved for the
// worst case. It recurses no deeper than JSON_MOST_DEPTH.
#include "io/json/respell.h"

#include "base/numbers.h"
#include "base/strpool.h"
#include "base/utf8.h"

// MOST_GROWTH bounds the bytes written for each one read: a control character becomes six, and a bare word of one
// letter gains up to four quotes.
enum { MOST_GROWTH = 8, MOST_KEYS_COMPARED = 24 };

struct spelled_member {
    struct bytes key, whole; // in the output
};

struct speller_cursor {
    struct json_speller *speller;
    const char *at;
    char *out;
    bool python;
};

// Writes `c`, and in Python's spelling a second character.
static ALWAYS_INLINE void put(struct speller_cursor *s, char c, char python_adds)
{
    s->out[0] = c;
    s->out[1] = python_adds;
    s->out += 1 + s->python;
}

static void put_unit(struct speller_cursor *s, uint32_t unit)
{
    *s->out++ = '\\';
    *s->out++ = 'u';
    for (int shift = 12; shift >= 0; shift -= 4)
        *s->out++ = "0123456789abcdef"[unit >> shift & 15];
}

static void put_character(struct speller_cursor *s, uint32_t c)
{
    static const char meanings[] = "\\\b\f\n\r\t", letters[] = "\\bfnrt";
    const char *meaning = c < 0x80 ? memchr(meanings, (int)c, sizeof meanings - 1) : NULL;
    if (meaning || c == '"') {
        *s->out++ = '\\';
        if (meaning)
            *s->out++ = letters[meaning - meanings];
        else
            put(s, '"', '"');
    } else if ((c >= ' ' && c < 0x7f) || (c >= 0xa0 && !s->python)) {
        s->out += utf8_encode(c, s->out);
    } else if (c > 0xffff) {
        put_unit(s, 0xd800 + ((c - 0x10000) >> 10));
        put_unit(s, 0xdc00 + (c & 0x3ff));
    } else {
        put_unit(s, c);
    }
}

// How many of the next eight bytes stand for themselves in a string.
static ALWAYS_INLINE unsigned plain_count(uint64_t word)
{
    const uint64_t ones = UINT64_MAX / 255;
    uint64_t special =
        word | (word + ones) | (word - ' ' * ones) | ((word ^ '"' * ones) - ones) | ((word ^ '\\' * ones) - ones);
    special &= 0x80 * ones;
    return special ? (unsigned)__builtin_ctzll(special) / 8 : 8;
}

static ALWAYS_INLINE void spell_string(struct speller_cursor *s)
{
    enum { LONGEST_ESCAPE = 12 };
    put(s, '"', '"');
    for (s->at++;;) {
        for (unsigned count = 8; count == 8; s->at += count, s->out += count) {
            uint64_t word;
            memcpy(&word, s->at, sizeof word);
            memcpy(s->out, &word, sizeof word);
            count = plain_count(word);
        }
        if (LIKELY(*s->at == '"'))
            break;
        struct bytes next = {s->at, LONGEST_ESCAPE};
        uint32_t c;
        size_t size = *s->at == '\\' ? json_unescape(next, &c) : 0;
        s->at += size ? size : utf8_decode(next, &c);
        put_character(s, c);
    }
    s->at++;
    put(s, '"', '"');
}

static void spell_raw(struct speller_cursor *s, struct bytes text)
{
    put(s, '"', '"');
    for (uint32_t c; text.size; put_character(s, c))
        text = bytes_after(text, utf8_decode(text, &c));
    put(s, '"', '"');
}

char *json_python_number(struct bytes text, char *out)
{
    bool negative = text.data[0] == '-', is_integer = true;
    for (size_t i = negative; i < text.size; i++)
        is_integer &= is_digit(text.data[i]);
    if (!is_integer && is_digit(text.data[negative])) {
        size_t size = decimal_respell(text, out);
        if (size)
            return out + size;
        text = bytes_after(BYTES("-Infinity"), !negative);
    }
    return mempcpy(out, text.data + bytes_is(text, "-0"), text.size - bytes_is(text, "-0"));
}

static NEVER_INLINE void spell_word(struct speller_cursor *s, struct bytes word)
{
    bool is_special = bytes_is(word, "NaN") || bytes_is(word, "Infinity") || bytes_is(word, "-Infinity");
    if (!json_is_number(word) && !bytes_is(word, "true") && !bytes_is(word, "false") && !bytes_is(word, "null") &&
        !(is_special && s->python))
        spell_raw(s, word);
    else
        s->out = s->python ? json_python_number(word, s->out) : mempcpy(s->out, word.data, word.size);
}

static ALWAYS_INLINE bool ends_word(char c) { return c == ',' || c == ']' || c == '}' || json_is_space(c); }

static ALWAYS_INLINE void spell_scalar(struct speller_cursor *s)
{
    const char *start = s->at;
    size_t size = 0;
    for (; is_digit(start[size]); size++)
        s->out[size] = start[size];
    if (LIKELY(ends_word(start[size]) && (size == 1 || start[0] != '0'))) {
        s->out += size;
    } else {
        while (!ends_word(start[size]))
            size++;
        spell_word(s, (struct bytes){start, size});
    }
    s->at += size;
}

// Moves to the next element or member, and writes the comma before it. False at the closing bracket.
static ALWAYS_INLINE bool next_part(struct speller_cursor *s, bool first)
{
    while (*s->at == ',' || json_is_space(*s->at))
        s->at++;
    bool more = *s->at != ']' && *s->at != '}';
    if (more && !first)
        put(s, ',', ' ');
    return more;
}

static bool may_repeat_a_key(const struct spelled_member *members, size_t count)
{
    for (size_t i = 1; i < count && count <= MOST_KEYS_COMPARED; i++)
        for (size_t j = 0; j < i; j++)
            if (bytes_equal(members[i].key, members[j].key))
                return true;
    return count > MOST_KEYS_COMPARED;
}

static NEVER_INLINE void drop_repeats(struct speller_cursor *s, struct spelled_member *members, size_t count)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct strpool keys = {.heap = &heap};
    char *start = (char *)members[0].whole.data;
    const char *copy = heap_text(&heap, bytes_between(start, s->out));
    for (size_t i = 0; i < count; i++) {
        uint32_t id = strpool_intern(&keys, members[i].key);
        members[id ? id - 1 : i].whole = members[i].whole;
    }
    if (heap_failed(&heap)) {
        heap_fail(s->speller->heap);
        return;
    }
    s->out = start;
    for (size_t i = 0; i + 1 < strpool_size(&keys); i++) {
        if (i)
            put(s, ',', ' ');
        s->out = mempcpy(s->out, copy + (members[i].whole.data - start), members[i].whole.size);
    }
}

static void spell_container(struct speller_cursor *s);

static ALWAYS_INLINE void spell_value(struct speller_cursor *s)
{
    if (*s->at == '"')
        spell_string(s);
    else if (*s->at == '[' || *s->at == '{')
        spell_container(s);
    else
        spell_scalar(s);
}

static ALWAYS_INLINE void spell_members(struct speller_cursor *s)
{
    struct json_speller *speller = s->speller;
    size_t base = speller->members.count;
    for (bool first = true; next_part(s, first); first = false) {
        const char *start = s->out;
        spell_string(s);
        struct bytes key = bytes_between(start, s->out);
        while (*s->at++ != ':')
            continue;
        while (json_is_space(*s->at))
            s->at++;
        put(s, ':', ' ');
        spell_value(s);
        vec_push(speller->heap, &speller->members, (struct spelled_member){key, bytes_between(start, s->out)});
    }
    size_t count = speller->members.count - base;
    if (count > 1 && may_repeat_a_key(speller->members.items + base, count))
        drop_repeats(s, speller->members.items + base, count);
    speller->members.count = base;
}

static void spell_container(struct speller_cursor *s)
{
    bool is_object = *s->at == '{';
    *s->out++ = *s->at++;
    if (is_object)
        spell_members(s);
    for (bool first = true; !is_object && next_part(s, first); first = false)
        spell_value(s);
    *s->out++ = *s->at++;
}

void json_respell(struct json_speller *speller, const struct json_token *value, struct buffer *out)
{
    if (!vec_reserve(out->heap, out, (size_t)value->size * MOST_GROWTH + 2 * (size_t)DECIMAL_MOST_BYTES))
        return;
    struct speller_cursor s = {speller, value->text - (value->type == JSON_STRING), out->items + out->count,
                               speller->spelling == SPELL_PYTHON_QUOTED};
    if (value->type == JSON_RAW)
        spell_raw(&s, json_bytes(value));
    else if (value->type == JSON_NUMBER || value->type == JSON_WORD)
        spell_word(&s, json_bytes(value));
    else
        spell_value(&s);
    out->count = (size_t)(s.out - out->items);
}
