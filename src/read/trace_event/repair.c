// Kineto, PyTorch's profiler library, prints JSON with format strings and escapes nothing (still so in PyTorch 2.10).
// Its layout is regular, though, which tells where a name ends and where the next event starts.
#include "read/trace_event/parser.h"

#include "base/arith.h"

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

static bool has_own_fields(const struct json_record *record, const char *end)
{
    for (unsigned slot = SLOT_PH; slot <= SLOT_DUR; slot++)
        if (!json_has(record, slot) || record->values[slot].text + record->values[slot].size > end)
            return false;
    return true;
}

static void drop_arguments(const struct json_schema *schema, struct json_record *record)
{
    record->present &= ~((uint64_t)1 << SLOT_ARGS);
    for (size_t i = 0; i < schema->inner_keys.count; i++)
        record->present &= ~((uint64_t)1 << schema->inner_keys.items[i].slot);
}

struct attempt {
    struct json_cursor cursor;
    struct json_reading reading;
    struct json_record record;
    enum json_status status;
};

static void attempt_event(const struct parser *parser, struct bytes raw_name, struct attempt *attempt)
{
    attempt->cursor = parser->cursor;
    attempt->cursor.depth = 1 + parser->in_object;
    attempt->cursor.bare_words = true;
    attempt->reading = (struct json_reading){.raw_hint = raw_name};
    attempt->status = json_read_record(parser->handler->schema, &attempt->cursor, &attempt->reading, &attempt->record);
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
    struct attempt plain, raw = {.status = JSON_BAD};
    attempt_event(parser, (struct bytes){0}, &plain);

    const char *name = plain.reading.hint_start, *after = start;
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
    const char *next = next_event_line(after, end);
    if (!next || (raw.status == JSON_MORE && !parser->final))
        return wait_for_rest(parser);

    struct json_record *kept = has_own_fields(&plain.record, next) ? &plain.record
                               : has_own_fields(&raw.record, next) ? &raw.record
                                                                   : NULL;
    if (kept)
        drop_arguments(parser->handler->schema, kept);
    parser_count_repair(parser, start);
    parser_add_event(parser, start, next, kept); // without a record it counts as a loss
    parser->cursor.at = next;
    return true;
}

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
    if (next) {
        count_seek(parser);
        cursor->at = next;
        parser->place = IN_LIST;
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
                parser->place = AT_MEMBER;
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
