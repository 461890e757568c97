#include "io/json/record.h"

#include "io/json/layout.h"

#include <stdlib.h>

// When this many objects found the table of layouts full, the text has moved on to others.
enum { REFUSALS_BEFORE_FORGETTING = 20000 };

struct json_parser *json_parser_create(const struct json_schema *schema)
{
    struct json_parser *parser = calloc(1, sizeof *parser);
    if (parser) {
        parser->schema = schema;
        parser->next = &parser->first;
    }
    return parser;
}

void json_parser_destroy(struct json_parser *parser)
{
    if (parser)
        layouts_forget(parser);
    free(parser);
}

size_t json_parser_misses(const struct json_parser *parser) { return parser->misses; }

struct object_reader {
    const struct json_schema *schema;
    struct json_cursor *cursor;
    struct json_reading *reading;
    struct json_record *record;
};

static struct parsed_field field_for(struct json_keys keys, const struct json_token *name)
{
    for (const struct json_key *key = keys.items; key < keys.items + keys.count; key++)
        if ((key->name.size == name->size || name->escaped) && json_string_is(name, key->name))
            return (struct parsed_field){.slot = key->slot, .few_values = key->few_values};
    return (struct parsed_field){.slot = JSON_NO_SLOT};
}

static void keep(struct json_record *record, const struct parsed_field *field, struct parsed_object *object)
{
    if (field->slot != JSON_NO_SLOT) {
        object->irregular |= json_has(record, field->slot);
        record->present[field->slot / 64] |= json_slot_bit(field->slot);
        record->values[field->slot] = field->value;
    }
    if (object->count < LAYOUT_MOST_FIELDS)
        object->fields[object->count++] = *field;
    else
        object->irregular = true;
}

static enum json_status read_object(const struct object_reader *reader, bool inner, struct parsed_object *object);

// The value of a member of the outer object. It recurses once, for the inner object.
static enum json_status read_outer_value(const struct object_reader *reader, struct parsed_field *field)
{
    const struct json_schema *schema = reader->schema;
    struct json_cursor *cursor = reader->cursor;
    struct json_reading *reading = reader->reading;
    char first = *cursor->at;
    if (field->slot == schema->list_slot && first == '[' && reading->stop_at_list) {
        reading->met_list = true;
        return json_unexpected(cursor, "a list where a record was expected");
    }
    if (field->slot == schema->hint_slot && first == '"') {
        reading->hint_start = cursor->at + 1;
        if (reading->raw_hint.data == reading->hint_start) {
            field->value = (struct json_token){
                .text = reading->hint_start, .size = (uint32_t)reading->raw_hint.size, .type = JSON_RAW};
            cursor->at += reading->raw_hint.size + 2;
            return JSON_OK;
        }
    }
    if (field->slot != schema->inner_slot)
        return json_read_value(cursor, &field->value);
    if (json_has(reader->record, field->slot)) // the key came before, and the last value counts
        reader->record->present[JSON_INNER] = 0;
    if (first != '{')
        return json_read_value(cursor, &field->value);
    struct parsed_object inner;
    enum json_status status = read_object(reader, true, &inner);
    field->value = (struct json_token){.text = inner.text.data, .size = (uint32_t)inner.text.size, .type = JSON_OBJECT};
    field->inner = true;
    return status;
}

static enum json_status read_object(const struct object_reader *reader, bool inner, struct parsed_object *object)
{
    struct json_cursor *cursor = reader->cursor;
    object->text = (struct bytes){cursor->at++, 0};
    object->count = 0;
    object->irregular = false;
    cursor->depth++;
    enum json_status status = JSON_OK;
    while (status == JSON_OK && json_skip_space(cursor) != '}') {
        struct json_token name;
        if ((status = json_read_key(cursor, &name)) != JSON_OK)
            break;
        struct parsed_field field = field_for(inner ? reader->schema->inner_keys : reader->schema->keys, &name);
        bool special = !inner && field.slot != JSON_NO_SLOT;
        if ((status = special ? read_outer_value(reader, &field) : json_read_value(cursor, &field.value)) != JSON_OK)
            break;
        keep(reader->record, &field, object);
        status = json_end_member(cursor);
    }
    cursor->depth--;
    if (status == JSON_OK)
        object->text = bytes_between(object->text.data, ++cursor->at);
    return status;
}

static enum json_status read_outer(const struct object_reader *reader, struct parsed_object *object)
{
    reader->record->present[JSON_OUTER] = reader->record->present[JSON_INNER] = 0;
    reader->record->memo = NULL;
    return read_object(reader, false, object);
}

enum json_status json_read_record(const struct json_schema *schema, struct json_cursor *cursor,
                                  struct json_reading *reading, struct json_record *record)
{
    struct parsed_object object;
    return read_outer(&(struct object_reader){schema, cursor, reading, record}, &object);
}

const char *json_parser_read_inner(struct json_parser *parser, struct json_cursor cursor, struct json_record *record,
                                   struct layout **learnt)
{
    struct parsed_object object;
    parser->misses++;
    if (read_object(&(struct object_reader){parser->schema, &cursor, NULL, record}, true, &object) != JSON_OK)
        return NULL;
    *learnt = layout_learn(parser, &object, true);
    return cursor.at;
}

static NEVER_INLINE enum json_status read_and_learn(struct json_parser *parser, struct json_cursor *cursor,
                                                    struct json_record *record)
{
    if (parser->refusals > REFUSALS_BEFORE_FORGETTING)
        layouts_forget(parser);
    parser->misses++;
    struct parsed_object object;
    struct json_cursor own = *cursor;
    own.met_bare_word = false;
    enum json_status status =
        read_outer(&(struct object_reader){parser->schema, &own, &(struct json_reading){0}, record}, &object);
    struct layout *layout = status == JSON_OK && !own.met_bare_word ? layout_learn(parser, &object, false) : NULL;
    if (layout) {
        layout_guess_first(parser->next, layout);
        parser->next = &layout->followers;
    }
    own.met_bare_word |= cursor->met_bare_word;
    *cursor = own;
    return status;
}

enum json_status json_parser_read(struct json_parser *parser, struct json_cursor *cursor, struct json_record *record)
{
    const char *end = cursor->scanner->match(parser, cursor, record);
    if (UNLIKELY(!end))
        return read_and_learn(parser, cursor, record);
    cursor->at = end;
    return JSON_OK;
}
