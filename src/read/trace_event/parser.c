// A state machine over the outer structure of the file, with a function for each state. It can stop between any two
// events or members, and go on with the next text.
#include "read/trace_event/parser.h"

#include "io/json/mend.h"

// A member of the top-level object that is larger than this is passed over without being held.
#define WHOLE_MEMBER_BYTES (16 * MIB)

static const char event_too_large[] = "an event is larger than the limit of 64 MiB";

void parser_stop(struct parser *parser, enum fault_kind kind, uint64_t offset, const char *reason)
{
    parser->outcome->fault = (struct fault){kind, reason};
    parser->outcome->fault_offset = offset;
    parser->state = STOPPED;
}

void parser_count_repair(struct parser *parser, const char *at)
{
    if (!parser->outcome->repairs++)
        parser->outcome->first_repair_offset = parser_offset(parser, at);
}

void parser_add_event(struct parser *parser, const char *start, const char *end, const struct json_record *record)
{
    parser->handler->add(parser->sink.batch,
                         &(struct event){bytes_between(start, end), parser_offset(parser, start), record});
    if (record && json_has(record, SLOT_PH))
        parser->event_end_offset = parser_offset(parser, end);
}

enum json_status parser_read_mended(struct parser *parser, struct json_cursor *cursor, struct json_record *record)
{
    struct json_cursor copy;
    enum json_status status = json_mend(cursor, &parser->mended, &copy);
    return status == JSON_OK ? json_parser_read(parser->sink.layouts, &copy, record) : status;
}

void parser_add_mended(struct parser *parser, const char *end, const struct json_record *record, bool lost_arguments)
{
    const char *start = parser->cursor.at;
    parser_count_repair(parser, start);
    parser->handler->add(parser->sink.batch, &(struct event){buffer_bytes(&parser->mended),
                                                             parser_offset(parser, start), record, lost_arguments});
    if (json_has(record, SLOT_PH))
        parser->event_end_offset = parser_offset(parser, end);
    parser->cursor.at = end;
}

// Whether reading from `start` went further than `limit`. The answer is the same however much text there was.
static bool went_past(const struct json_cursor *cursor, enum json_status status, const char *start, size_t limit)
{
    return (size_t)((status == JSON_MORE ? cursor->end : cursor->at) - start) > limit;
}

// Waits for more text, or stops. `cursor` is where reading failed.
static bool fail(struct parser *parser, const struct json_cursor *cursor, enum json_status status,
                 const char *cut_reason)
{
    if (status == JSON_BAD)
        parser_stop(parser, FAULT_DAMAGED, parser_offset(parser, cursor->at), cursor->problem);
    else if (parser->final)
        parser_stop(parser, FAULT_CUT, parser_offset(parser, cursor->end), cut_reason);
    return false;
}

static bool can_repair(const struct parser *parser, const struct json_cursor *cursor, enum json_status status)
{
    return parser->is_kineto && (status == JSON_BAD ? cursor->problem != json_too_deep : parser->final);
}

static struct json_cursor cursor_at_depth(const struct parser *parser, int depth)
{
    struct json_cursor cursor = parser->cursor;
    cursor.depth = depth;
    cursor.bare_words = parser->is_kineto;
    cursor.met_bare_word = false;
    return cursor;
}

static bool advance(struct parser *parser, const char *to, enum parser_state state)
{
    parser->cursor.at = to;
    parser->state = state;
    return true;
}

static bool start_seeking(struct parser *parser, const char *from, enum parser_state state)
{
    parser->seek_offset = parser_offset(parser, from);
    return advance(parser, from, state);
}

// ---- Lists of events

static bool read_element(struct parser *parser, const char *start)
{
    struct json_cursor cursor = cursor_at_depth(parser, 1 + parser->in_object);
    struct json_record record;
    bool is_object = *start == '{';
    cursor.bare_words &= is_object;
    enum json_status status = is_object ? json_parser_read(parser->sink.layouts, &cursor, &record)
                                        : json_read_value(&cursor, &record.values[0]);
    bool is_mended = status == JSON_BAD && is_object;
    if (is_mended) {
        cursor.at = start;
        status = parser_read_mended(parser, &cursor, &record);
    }
    if (went_past(&cursor, status, start, EVENT_LIMIT_BYTES)) {
        parser_stop(parser, FAULT_DAMAGED, parser_offset(parser, start), event_too_large);
        return false;
    }
    if (status == JSON_OK && is_mended) {
        parser_add_mended(parser, cursor.at, &record, false);
        return true;
    }
    if (status == JSON_OK) {
        if (cursor.met_bare_word)
            parser_count_repair(parser, start);
        parser_add_event(parser, start, cursor.at, is_object ? &record : NULL);
        return advance(parser, cursor.at, IN_LIST);
    }
    if (!can_repair(parser, &cursor, status))
        return fail(parser, &cursor, status, "the text ends inside an event");
    return is_object ? repair_event(parser) : start_seeking(parser, start, SEEKING_EVENT);
}

static bool step_in_list(struct parser *parser)
{
    const char *at = parser->cursor.at = skip_separators(parser->cursor.at);
    if (at == parser->cursor.end) // a bare list need not be closed
        return parser->in_object && fail(parser, &parser->cursor, JSON_MORE, "the list of events is not closed");
    if (*at == ']')
        return advance(parser, at + 1, parser->in_object ? AFTER_MEMBER : AT_TOP);
    return read_element(parser, at);
}

// ---- The top level

// For an invalid object at the top level. JSON_OK if it was an event that could be mended.
static enum json_status mend_at_top(struct parser *parser)
{
    struct json_cursor cursor = cursor_at_depth(parser, 0);
    struct json_record record;
    enum json_status status = parser_read_mended(parser, &cursor, &record);
    if (went_past(&cursor, status, parser->cursor.at, EVENT_LIMIT_BYTES))
        return JSON_BAD;
    if (status != JSON_OK)
        return parser->final ? JSON_BAD : status;
    if (!json_has(&record, SLOT_PH) || json_has(&record, SLOT_EVENTS))
        return JSON_BAD;
    parser_add_mended(parser, cursor.at, &record, false);
    return JSON_OK;
}

static bool step_at_top(struct parser *parser)
{
    const char *at = parser->cursor.at = skip_separators(parser->cursor.at);
    parser->in_object = false;
    if (at == parser->cursor.end)
        return false;
    if (*at == '[')
        return advance(parser, at + 1, IN_LIST);
    struct json_cursor cursor = cursor_at_depth(parser, 0);
    if (*at != '{')
        return fail(parser, &cursor, json_unexpected(&cursor, "expected '{' or '['"), NULL);

    struct json_record record;
    struct json_read_mode mode = {.stop_at_list = true};
    enum json_status status = json_read_record(parser->handler->schema, &cursor, &mode, &record);
    bool too_large = went_past(&cursor, status, at, EVENT_LIMIT_BYTES);
    if (!too_large && status == JSON_OK) {
        parser_add_event(parser, at, cursor.at, &record);
        return advance(parser, cursor.at, AT_TOP);
    }
    enum json_status mended = !too_large && status == JSON_BAD && !mode.met_list ? mend_at_top(parser) : JSON_BAD;
    if (mended != JSON_BAD)
        return mended == JSON_OK;
    if (!too_large && !mode.met_list && (json_has(&record, SLOT_PH) || (status == JSON_MORE && !parser->final)))
        return fail(parser, &cursor, status, "the text ends inside an event");
    parser->in_object = true;
    parser->object_has_list = parser->object_has_phase = false;
    parser->object_offset = parser_offset(parser, at);
    return advance(parser, at + 1, AT_MEMBER);
}

// `resume` is where the search for a known member would start.
static bool fail_in_object(struct parser *parser, const struct json_cursor *cursor, enum json_status status,
                           const char *resume)
{
    bool may_hide_list = status == JSON_BAD || !parser->object_has_list;
    if (may_hide_list && can_repair(parser, cursor, status))
        return start_seeking(parser, resume, SEEKING_MEMBER);
    return fail(parser, cursor, status, "the top-level object is not closed");
}

// As json_read_value, but it mends an object or array if it can. A repair sets the cursor's `met_bare_word`.
static enum json_status read_or_mend(struct parser *parser, struct json_cursor *cursor, struct json_token *value)
{
    const char *start = cursor->at;
    enum json_status status = json_read_value(cursor, value);
    if (status != JSON_BAD || (*start != '{' && *start != '['))
        return status;
    struct json_cursor copy;
    cursor->at = start;
    cursor->met_bare_word = true;
    status = json_mend(cursor, &parser->mended, &copy);
    return status == JSON_OK ? json_read_value(&copy, value) : status;
}

static bool read_member_value(struct parser *parser, struct json_cursor cursor, const struct json_token *key)
{
    const char *start = cursor.at;
    struct json_token value;
    enum json_status status = read_or_mend(parser, &cursor, &value);
    if (went_past(&cursor, status, start, WHOLE_MEMBER_BYTES)) {
        // An unclosed bracket in a user's metadata would take in the events.
        if (parser->is_kineto && !parser->object_has_list &&
            bytes_find((struct bytes){start, WHOLE_MEMBER_BYTES}, "\"traceEvents\""))
            return start_seeking(parser, start, SEEKING_MEMBER);
        parser->skipper = (struct json_skipper){0};
        return advance(parser, start, IN_LARGE_MEMBER);
    }
    if (status != JSON_OK)
        return fail_in_object(parser, &cursor, status, start);
    if (cursor.met_bare_word)
        parser_count_repair(parser, start);
    if (parser->handler->member)
        parser->handler->member(parser->handler->context, key, &value);
    parser->is_kineto |= json_string_is(key, BYTES("schemaVersion"));
    return advance(parser, cursor.at, AFTER_MEMBER);
}

static bool step_at_member(struct parser *parser)
{
    if (json_skip_space(&parser->cursor) == '}')
        return advance(parser, parser->cursor.at + 1, AT_TOP);
    const char *start = parser->cursor.at;
    struct json_cursor cursor = cursor_at_depth(parser, 1);
    struct json_token key;
    enum json_status status = json_read_key(&cursor, &key);
    if (went_past(&cursor, status, start, EVENT_LIMIT_BYTES)) {
        parser_stop(parser, FAULT_DAMAGED, parser_offset(parser, start), "a key is larger than the limit of 64 MiB");
        return false;
    }
    if (status != JSON_OK)
        return fail_in_object(parser, &cursor, status, start + (start < cursor.end));
    if (*cursor.at == '[' && json_string_is(&key, BYTES("traceEvents"))) {
        parser->object_has_list = parser->outcome->has_event_list = true;
        return advance(parser, cursor.at + 1, IN_LIST);
    }
    // These two can be most of a file, so they are read an item at a time. Kineto has neither: they would be a user's.
    if (parser->handler->sample_item && !parser->is_kineto) {
        if (*cursor.at == '[' && json_string_is(&key, BYTES("samples")))
            return advance(parser, cursor.at + 1, IN_SAMPLES);
        if (*cursor.at == '{' && json_string_is(&key, BYTES("stackFrames")))
            return advance(parser, cursor.at + 1, IN_STACK_FRAMES);
    }
    parser->object_has_phase |= json_string_is(&key, BYTES("ph"));
    return read_member_value(parser, cursor, &key);
}

static bool step_in_large_member(struct parser *parser)
{
    struct json_cursor cursor = cursor_at_depth(parser, 1);
    cursor.bare_words = false;
    enum json_status status = json_skip(&cursor, &parser->skipper);
    parser->cursor.at = cursor.at;
    return status == JSON_OK ? advance(parser, cursor.at, AFTER_MEMBER)
                             : fail_in_object(parser, &cursor, status, cursor.at);
}

static bool step_in_sample_items(struct parser *parser)
{
    bool has_keys = parser->state == IN_STACK_FRAMES;
    const char *start = parser->cursor.at = skip_separators(parser->cursor.at);
    if (*start == (has_keys ? '}' : ']'))
        return advance(parser, start + 1, AFTER_MEMBER);
    struct json_cursor cursor = cursor_at_depth(parser, 2);
    struct json_token key, value;
    enum json_status status = has_keys ? json_read_key(&cursor, &key) : JSON_OK;
    status = status == JSON_OK ? read_or_mend(parser, &cursor, &value) : status;
    if (went_past(&cursor, status, start, EVENT_LIMIT_BYTES)) {
        parser_stop(parser, FAULT_DAMAGED, parser_offset(parser, start),
                    "a sample or a frame is larger than the limit of 64 MiB");
        return false;
    }
    if (status != JSON_OK)
        return fail(parser, &cursor, status, "the top-level object is not closed");
    if (cursor.met_bare_word)
        parser_count_repair(parser, start);
    parser->handler->sample_item(parser->handler->context, has_keys ? &key : NULL, &value,
                                 parser_offset(parser, start));
    return advance(parser, cursor.at, parser->state);
}

static bool step_after_member(struct parser *parser)
{
    struct json_cursor *cursor = &parser->cursor;
    if (parser->object_has_phase && !parser->object_has_list &&
        parser_offset(parser, cursor->at) - parser->object_offset >= EVENT_LIMIT_BYTES) {
        parser_stop(parser, FAULT_DAMAGED, parser->object_offset, event_too_large);
        return false;
    }
    enum json_status status = json_end_member(cursor);
    return status == JSON_OK ? advance(parser, cursor->at, AT_MEMBER)
                             : fail_in_object(parser, cursor, status, cursor->at);
}

size_t parser_run(struct parser *parser, struct bytes text, uint64_t offset, bool final)
{
    static bool (*const steps[])(struct parser *) = {
        [AT_TOP] = step_at_top,
        [IN_LIST] = step_in_list,
        [AT_MEMBER] = step_at_member,
        [IN_LARGE_MEMBER] = step_in_large_member,
        [IN_SAMPLES] = step_in_sample_items,
        [IN_STACK_FRAMES] = step_in_sample_items,
        [AFTER_MEMBER] = step_after_member,
        [SEEKING_EVENT] = seek_event,
        [SEEKING_MEMBER] = seek_member,
    };
    parser->cursor = (struct json_cursor){.at = text.data, .end = text.data + text.size, .scanner = parser->scanner};
    parser->text = text.data;
    parser->text_offset = offset;
    parser->final = final;
    while (parser->state != STOPPED && steps[parser->state](parser))
        continue;
    return (size_t)(parser->cursor.at - text.data);
}
