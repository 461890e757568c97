// Reads a stream of similar JSON objects, picking out the members that a schema names.
//
// Each object is first matched against the layouts of earlier ones (layout.h). One that fits none goes to the relaxed
// parser, and its layout is learnt. The record is the same either way. A parser belongs to one thread at a time.
#pragma once

#include "io/json/cursor.h"

// A slot is where a record holds the value of a key. The keys of the outer object have slots below JSON_NO_SLOT, and
// those of the inner one have slots from JSON_FIRST_INNER_SLOT on, so one word tells which of each are present.
enum { JSON_NO_SLOT = 63, JSON_FIRST_INNER_SLOT = 64, JSON_SLOTS = 128 };
enum { JSON_OUTER, JSON_INNER }; // indexes of those words

static inline uint64_t json_slot_bit(unsigned slot) { return (uint64_t)1 << slot % 64; }

struct json_key {
    struct bytes name;
    uint8_t slot;    // several names may share one
    bool few_values; // a string with few values, which then tell layouts apart
};

struct json_keys {
    const struct json_key *items;
    size_t count;
};

struct json_schema {
    struct json_keys keys;
    struct json_keys inner_keys; // those of the object in `inner_slot`
    uint8_t inner_slot;
    uint8_t hint_slot; // a string that predicts the inner object's layout
    uint8_t list_slot; // see `stop_at_list`
};

struct json_record {
    uint64_t present[2]; // a bit for each slot; of equal keys the last counts
    // A word that the caller may use, zero at first, which returns with other records that have the same values for
    // the keys with few values. May be null.
    uint64_t *memo;
    struct json_token values[JSON_SLOTS];
};

static inline bool json_has(const struct json_record *record, unsigned slot)
{
    return record->present[slot / 64] >> slot % 64 & 1;
}

static inline const struct json_token *json_get(const struct json_record *record, unsigned slot)
{
    return json_has(record, slot) ? &record->values[slot] : NULL;
}

struct json_parser;

// The schema is borrowed. Null without memory.
struct json_parser *json_parser_create(const struct json_schema *schema);
void json_parser_destroy(struct json_parser *parser);
// How many objects went to the relaxed parser, inner ones included.
size_t json_parser_misses(const struct json_parser *parser);

// Reads the object at the cursor. After a failure the record has the members that were read before it.
enum json_status json_parser_read(struct json_parser *parser, struct json_cursor *cursor, struct json_record *record);

// What json_read_record does differently, for callers that repair text or do not know yet what an object is.
struct json_read_mode {
    bool stop_at_list;      // fail, with the cursor on the '[', at an array in the schema's `list_slot`
    struct bytes raw_hint;  // if set, the string in `hint_slot` that starts here is these bytes, whatever they are
    const char *hint_start; // result: where the contents of the last string in `hint_slot` start, or null
    bool met_list;          // result
};

// As json_parser_read, by the relaxed parser alone.
enum json_status json_read_record(const struct json_schema *schema, struct json_cursor *cursor,
                                  struct json_read_mode *mode, struct json_record *record);
