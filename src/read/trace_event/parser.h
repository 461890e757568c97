// The parser that goes through a trace's text in order. It owns all repairs and all judgement of damage.
// Private to this folder.
#pragma once

#include "read/trace_event/event.h"

#define EVENT_LIMIT_BYTES (64 * MIB)

// Where events go: a batch, with the layouts that were learnt from its events. Their memos hold that batch's ids.
struct event_sink {
    struct json_parser *layouts;
    void *batch;
};

enum parser_state {
    AT_TOP,
    IN_LIST,
    AT_MEMBER, // of a top-level object
    IN_LARGE_MEMBER,
    IN_SAMPLES,
    IN_STACK_FRAMES,
    AFTER_MEMBER,
    SEEKING_EVENT, // after an error
    SEEKING_MEMBER,
    STOPPED,
};

struct parser {
    const struct event_handler *handler;
    const struct json_scanner *scanner;
    struct document_outcome *outcome;
    struct event_sink sink;
    enum parser_state state;
    bool is_kineto; // "schemaVersion" was seen, so repairs are tried
    bool in_object; // a top-level one
    bool object_has_list, object_has_phase;
    uint64_t object_offset, seek_offset;
    uint64_t event_end_offset; // of the latest event
    bool passed_event;         // while seeking
    struct json_skipper skipper;
    struct buffer mended, rewritten; // copies of a broken event

    // The text of one call.
    struct json_cursor cursor;
    const char *text;
    uint64_t text_offset;
    bool final;
};

// Adds the events of `text` to the sink's batch, and returns how many bytes it consumed. Pass the rest again,
// with more text. A NUL and JSON_PADDING readable bytes follow the text.
size_t parser_run(struct parser *parser, struct bytes text, uint64_t offset, bool final);
void parser_stop(struct parser *parser, enum fault_kind kind, uint64_t offset, const char *reason);

static inline uint64_t parser_offset(const struct parser *parser, const char *at)
{
    return parser->text_offset + (uint64_t)(at - parser->text);
}

static inline const char *skip_separators(const char *at)
{
    while (*at == ',' || json_is_space(*at))
        at++;
    return at;
}

// ---- Between parser.c and repair.c. Each step returns false if it needs more text, with the cursor where to resume.

void parser_add_event(struct parser *parser, const char *start, const char *end, const struct json_record *record);
void parser_count_repair(struct parser *parser, const char *at);
// Reads the object at the cursor by way of json_mend. The record then points into the parser's `mended`.
enum json_status parser_read_mended(struct parser *parser, struct json_cursor *cursor, struct json_record *record);
// Adds that event in place of the text from the parser's cursor to `end`, and moves there.
void parser_add_mended(struct parser *parser, const char *end, const struct json_record *record, bool lost_arguments);
// After an error in the event at the cursor.
bool repair_event(struct parser *parser);
bool seek_event(struct parser *parser);
bool seek_member(struct parser *parser);
