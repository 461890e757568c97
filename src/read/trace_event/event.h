// What the parser of Trace Event JSON gives to its caller: events, by way of a handler, and at the end an outcome.
#pragma once

#include "io/json/record.h"
#include "io/source.h"

// Every schema for events has these slots.
enum {
    SLOT_PH,
    SLOT_NAME, // the schema's hint
    SLOT_PID,
    SLOT_TID,
    SLOT_TS,
    SLOT_DUR,
    SLOT_ARGS,   // its inner object
    SLOT_EVENTS, // its list: "traceEvents"
    FIRST_OWN_SLOT
};

struct event {
    struct bytes text; // of a repaired event this may be a mended copy, or no valid JSON
    uint64_t offset;
    const struct json_record *record; // null for an element that is no object
    bool lost_arguments;              // it was broken, and some of them could not be read
};

// Whether it is `{}`.
static inline bool event_is_empty(const struct event *event)
{
    const char *at = event->text.data + 1;
    while (event->record && json_is_space(*at))
        at++;
    return event->record && *at == '}';
}

// What takes the events. A batch gathers consecutive ones on any one thread, and may be cleared without being used.
// Nothing may point into an event's text after `add`.
struct event_handler {
    const struct json_schema *schema;
    void *context;
    void *(*create)(void *context); // null without memory
    void (*destroy)(void *batch);
    // Empties it. Returns false if it has grown too much to keep: it is then made anew, and so are the records' memos.
    bool (*clear)(void *batch);
    void (*add)(void *batch, const struct event *event);
    void (*seal)(void *batch); // may be null: work that is best done on the parsing thread, before `commit`
    // The rest are called one at a time, in file order. `commit` returns whether to go on.
    bool (*commit)(void *context, void *batch);
    void (*member)(void *context, const struct json_token *key, const struct json_token *value); // may be null
    // May be null. Takes each element of the top-level "samples", without a key, and each member of "stackFrames".
    void (*sample_item)(void *context, const struct json_token *key, const struct json_token *value, uint64_t offset);
};

struct document_outcome {
    struct fault fault; // why reading ended early
    uint64_t fault_offset, first_repair_offset;
    int64_t repairs;
    bool has_event_list; // an object's "traceEvents"
    bool has_phase;      // an event with a "ph"
};
