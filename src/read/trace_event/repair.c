// Repairs the events of Kineto, PyTorch's profiler library, which prints JSON with format strings and escapes nothing
// (still so in PyTorch 2.10).
// Its layout is regular, though, which tells where a name ends and where the next event starts.
#include "read/trace_event/parser.h"

#include "base/arith.h"
#include "io/json/mend.h"
#include "io/json/quote.h"

// No text that is searched for is longer, so this much is kept when a search waits for more.
enum { LONGEST_SOUGHT = 32 };

// The brace of the next line that is just two spaces and '{', or null.
static const char *next_event_line(const char *at, const char *end)
{
    for (const char *found; (found = bytes_find(bytes_between(at, end), "\n  {")); at = found + 4) {
        struct bytes rest = bytes_between(found + 4, end);
        if (bytes_starts(rest, "\n") || bytes_starts(rest, "\r\n"))
            return found + 3;
    }
    return NULL;
}

// Whether another event starts in the text. A name may hold such a line too, but hardly with "ph" on the next.
static bool holds_event(const char *at, const char *end)
{
    while ((at = next_event_line(at, end)))
        if (bytes_starts(bytes_between(skip_separators(at + 1), end), "\"ph\":"))
            return true;
    return false;
}

// Where reading resumes after a broken event: at the next one or, after the last, at the bracket that ends the list.
// Null if the text has neither.
static const char *resumption(const char *at, const char *end)
{
    const char *next = next_event_line(at, end);
    for (const char *found; (found = bytes_find(bytes_between(at, next ? next : end), "\n  }")); at = found + 4)
        if (*skip_separators(found + 4) == ']')
            return skip_separators(found + 4);
    return next;
}

// ---- Writing a broken event again

// Whether `"key":` stands at the start of the text.
static bool starts_with_key(struct bytes text)
{
    const char *quote = bytes_starts(text, "\"") ? memchr(text.data + 1, '"', text.size - 1) : NULL;
    return quote && bytes_starts(bytes_between(quote, text.data + text.size), "\":");
}

// The comma before the next key, or the end.
static const char *next_member(const char *at, const char *end)
{
    while ((at = memchr(at, ',', (size_t)(end - at)))) {
        const char *key = skip_separators(at);
        if (key >= end || starts_with_key(bytes_between(key, end)))
            return at;
        at = key;
    }
    return end;
}

// Whether it is what json_mend makes a number of, or null.
static bool is_mendable(struct bytes value)
{
    size_t decimals = bytes_trailing_digits(value);
    struct bytes whole = {value.data, value.size - decimals};
    return !value.size || (decimals && bytes_drop_suffix(&whole, ",") && json_is_number(whole) &&
                           bytes_trailing_digits(whole) + (whole.data[0] == '-') == whole.size);
}

// Copies the value at the cursor, and returns its end. A broken one runs to the next key, and becomes a string.
static const char *rewrite_value(struct json_cursor cursor, const char *end, struct buffer *out)
{
    const char *start = cursor.at;
    struct json_token token;
    if (json_read_value(&cursor, &token) == JSON_OK && cursor.at <= end) {
        const char *next = skip_separators(cursor.at);
        if (next >= end || starts_with_key(bytes_between(next, end))) {
            buffer_add(out, bytes_between(start, cursor.at));
            return cursor.at;
        }
    }
    end = next_member(start, end);
    struct bytes value = bytes_trim(bytes_between(start, end));
    bool is_quoted = value.size >= 2 && bytes_starts(value, "\"") && bytes_ends(value, "\"");
    if (is_mendable(value))
        buffer_add(out, value);
    else
        add_json_string(out, is_quoted ? (struct bytes){value.data + 1, value.size - 2} : value);
    return end;
}

// Copies the members from the cursor to `end`. Returns false if some text belongs to no key, and was left out.
static bool rewrite_arguments(struct json_cursor cursor, const char *end, struct buffer *out)
{
    bool is_whole = true;
    for (const char *at = cursor.at; (at = skip_separators(at)) < end;) {
        struct json_token key;
        cursor.at = at;
        if (!starts_with_key(bytes_between(at, end)) || json_read_key(&cursor, &key) != JSON_OK || cursor.at > end) {
            is_whole = false;
            at = next_member(at, end);
            continue;
        }
        buffer_add(out, bytes_between(at, cursor.at));
        at = rewrite_value(cursor, end, out);
        buffer_add_char(out, ',');
    }
    return is_whole;
}

// Adds the event between the parser's cursor and `next`, with its name and each broken argument put in quotes.
// `raw_name` is empty if the name is valid. Returns false if the event is broken in another place too.
static bool rewrite_event(struct parser *parser, struct bytes raw_name, const char *next)
{
    struct json_cursor cursor = parser->cursor;
    struct buffer *out = &parser->rewritten;
    out->count = 0;
    cursor.bare_words = true;
    if (raw_name.data) {
        buffer_add(out, bytes_between(cursor.at, raw_name.data - 1));
        add_json_string(out, raw_name);
        cursor.at = raw_name.data + raw_name.size + 1;
    }
    struct bytes rest = bytes_trim(bytes_between(cursor.at, next));
    bytes_drop_suffix(&rest, ",");
    if (!bytes_drop_suffix(&rest, "}"))
        return false;
    const char *arguments = bytes_find(rest, "\"args\": {");
    bool is_whole = true;
    if (arguments) {
        struct bytes members = bytes_trim(bytes_between(arguments + strlen("\"args\": {"), rest.data + rest.size));
        bool is_last = bytes_drop_suffix(&members, "}") || !bytes_find(members, "}");
        if (!is_last || bytes_find(members, "\"ph\":")) // there the start of another event is broken too
            return false;
        buffer_add(out, bytes_between(cursor.at, members.data));
        cursor.at = members.data;
        cursor.depth = 3 + parser->in_object;
        is_whole = rewrite_arguments(cursor, members.data + members.size, out);
        buffer_add_char(out, '}');
    } else {
        buffer_add(out, bytes_between(cursor.at, rest.data + rest.size));
    }
    buffer_add_char(out, '}');
    cursor.depth = 1 + parser->in_object;
    struct json_record record;
    if (!json_point_at(&cursor, out) || parser_read_mended(parser, &cursor, &record) != JSON_OK ||
        cursor.at != cursor.end)
        return false;
    parser_add_mended(parser, next, &record, !is_whole);
    return true;
}

// ---- Repairing an event

static bool has_own_fields(const struct json_record *record, const char *end)
{
    for (unsigned slot = SLOT_PH; slot <= SLOT_DUR; slot++)
        if (!json_has(record, slot) || record->values[slot].text + record->values[slot].size > end)
            return false;
    return true;
}

static void drop_arguments(struct json_record *record)
{
    record->present[JSON_OUTER] &= ~json_slot_bit(SLOT_ARGS);
    record->present[JSON_INNER] = 0;
}

struct event_attempt {
    struct json_cursor cursor;
    struct json_read_mode mode;
    struct json_record record;
    enum json_status status;
};

static void attempt_event(const struct parser *parser, struct bytes raw_name, struct event_attempt *attempt)
{
    attempt->cursor = parser->cursor;
    attempt->cursor.depth = 1 + parser->in_object;
    attempt->cursor.bare_words = true;
    attempt->mode = (struct json_read_mode){.raw_hint = raw_name};
    attempt->status = json_read_record(parser->handler->schema, &attempt->cursor, &attempt->mode, &attempt->record);
}

static bool wait_for_rest(struct parser *parser)
{
    const struct json_cursor *cursor = &parser->cursor;
    if ((size_t)(cursor->end - cursor->at) > EVENT_LIMIT_BYTES)
        parser_stop(parser, FAULT_DAMAGED, parser_offset(parser, cursor->at),
                    "a broken event is larger than the limit of 64 MiB");
    else if (parser->final)
        parser_stop(parser, FAULT_CUT, parser_offset(parser, cursor->end), "the text ends inside an event");
    return false;
}

bool repair_event(struct parser *parser)
{
    const char *start = parser->cursor.at, *end = parser->cursor.end;
    struct event_attempt plain, raw = {.status = JSON_BAD};
    attempt_event(parser, (struct bytes){0}, &plain);

    const char *name = plain.mode.hint_start, *after = start;
    const char *name_end = name ? bytes_find(bytes_between(name, end), "\", \"pid\":") : NULL;
    if (name_end && !holds_event(name, name_end)) {
        attempt_event(parser, bytes_between(name, name_end), &raw);
        after = name_end;
    } else if (name && !name_end && !parser->final && !holds_event(name, end)) {
        return wait_for_rest(parser);
    }
    if (raw.status == JSON_OK) {
        parser_count_repair(parser, start);
        parser_add_event(parser, start, raw.cursor.at, &raw.record);
        parser->cursor.at = raw.cursor.at;
        return true;
    }
    const char *next = resumption(after, end);
    if (!next || (raw.status == JSON_MORE && !parser->final))
        return wait_for_rest(parser);

    const struct json_token *plain_name = json_get(&plain.record, SLOT_NAME);
    bool name_is_valid = after == start || (plain_name && plain_name->text + plain_name->size == name_end);
    if (rewrite_event(parser, name_is_valid ? (struct bytes){0} : bytes_between(name, name_end), next))
        return true;

    struct json_record *kept = has_own_fields(&plain.record, next) ? &plain.record
                               : has_own_fields(&raw.record, next) ? &raw.record
                                                                   : NULL;
    if (kept)
        drop_arguments(kept);
    parser_count_repair(parser, start);
    // Without a record it counts as a loss.
    parser->handler->add(parser->sink.batch,
                         &(struct event){bytes_between(start, next), parser_offset(parser, start), kept, kept});
    parser->event_end_offset = kept ? parser_offset(parser, next) : parser->event_end_offset;
    parser->cursor.at = next;
    return true;
}

// ---- Seeking

static void keep_tail(struct json_cursor *cursor)
{
    cursor->at = cursor->end - min_size((size_t)(cursor->end - cursor->at), LONGEST_SOUGHT);
}

static void count_seek(struct parser *parser)
{
    if (!parser->outcome->repairs++)
        parser->outcome->first_repair_offset = parser->seek_offset;
}

bool seek_event(struct parser *parser)
{
    struct json_cursor *cursor = &parser->cursor;
    const char *next = next_event_line(cursor->at, cursor->end);
    parser->passed_event |= bytes_find(bytes_between(cursor->at, next ? next : cursor->end), "\"ph\":") != NULL;
    if (next) {
        if (parser->passed_event) // without a record it counts as a loss
            parser->handler->add(parser->sink.batch, &(struct event){BYTES("?"), parser->seek_offset});
        parser->passed_event = false;
        count_seek(parser);
        cursor->at = next;
        parser->state = IN_LIST;
    } else if (parser->final) {
        parser_stop(parser, FAULT_CUT, parser->seek_offset, "no event follows this broken text");
    } else {
        keep_tail(cursor);
    }
    return next;
}

bool seek_member(struct parser *parser)
{
    static const char *const members[] = {"\"traceEvents\"", "\"distributedInfo\"", "\"baseTimeNanoseconds\"",
                                          "\"deviceProperties\""};
    struct json_cursor *cursor = &parser->cursor;
    for (const char *at = cursor->at; (at = memchr(at, '"', (size_t)(cursor->end - at))); at++) {
        struct bytes rest = bytes_between(at, cursor->end);
        if (parser->object_has_list && bytes_starts(rest, "\"ph\":")) {
            parser_stop(parser, FAULT_DAMAGED, parser->seek_offset, "events follow the end of their list");
            return false;
        }
        for (size_t i = 0; i < COUNT_OF(members); i++) {
            if (bytes_starts(rest, members[i])) {
                count_seek(parser);
                cursor->at = at;
                parser->state = AT_MEMBER;
                return true;
            }
        }
    }
    keep_tail(cursor);
    if (parser->final && parser->object_has_list)
        count_seek(parser);
    else if (parser->final)
        parser_stop(parser, FAULT_CUT, parser->seek_offset, "no list of events follows this text");
    return false;
}
