// Learning layouts.
#include "io/json/layout.h"

#include <stdlib.h>

enum {
    MOST_FIXED_BYTES = 4096,
    MOST_BLOCKS = MOST_FIXED_BYTES / LAYOUT_BLOCK_BYTES + LAYOUT_MOST_FIELDS + 1,
    LONGEST_CONSTANT = 96,
    LONGEST_FIXED_NUMBER = 24,
    // A number that changes its length this often, each time within so many uses, gets a gap.
    STRIKES_FOR_A_GAP = 4,
    USES_TO_FORGIVE = 400,
};

static bool is_constant(const struct parsed_field *field)
{
    return field->few_values && field->value.type == JSON_STRING && field->value.size <= LONGEST_CONSTANT;
}

static enum layout_gap gap_of(const struct parsed_field *field)
{
    if (field->inner)
        return GAP_INNER;
    return field->value.type == JSON_STRING ? GAP_STRING : field->value.type == JSON_NUMBER ? GAP_NUMBER : GAP_OTHER;
}

// Equal for numbers whose digits stand in the same places. 0 for what cannot be fixed text.
static uint32_t shape_of(const struct json_token *value)
{
    return value->whole_digits && value->size <= LONGEST_FIXED_NUMBER ? value->size << 8 | value->whole_digits : 0;
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

static uint64_t mix_text(uint64_t hash, const char *start, const char *end)
{
    for (uint64_t word; start < end; start += sizeof word) {
        memcpy(&word, start, sizeof word);
        hash = mix(hash, end - start < 8 ? word << (64 - 8 * (end - start)) : word);
    }
    return hash;
}

static uint64_t skeleton_of(const struct parsed_object *object, bool inner)
{
    uint64_t hash = 0;
    const char *at = object->text.data;
    for (const struct parsed_field *field = object->fields; field < object->fields + object->count; field++) {
        if (is_constant(field))
            continue;
        hash = mix(mix_text(hash, at, field->value.text), gap_of(field));
        at = field->value.text + field->value.size;
    }
    // Texts that share a hash merely take turns in one layout. An inner and an outer one must not.
    return mix_text(hash, at, object->text.data + object->text.size) << 1 | inner;
}

struct draft {
    struct layout_block blocks[MOST_BLOCKS];
    struct layout_capture captures[LAYOUT_MOST_FIELDS];
    struct layout_step steps[LAYOUT_MOST_FIELDS + 1];
    size_t block_count, capture_count, step_count, fixed_bytes;
    struct layout_step step; // the one being written
    bool refused;
};

static void add_byte(struct draft *draft, char low, uint8_t range)
{
    // A NUL would match the one that ends the text.
    draft->refused |= !low || ++draft->fixed_bytes > MOST_FIXED_BYTES;
    if (draft->refused)
        return;
    size_t at = draft->step.size++ % LAYOUT_BLOCK_BYTES;
    if (at == 0) {
        struct layout_block *block = &draft->blocks[draft->block_count++];
        memset(block->low, 0, sizeof block->low);
        memset(block->range, UINT8_MAX, sizeof block->range);
        draft->step.blocks++;
    }
    draft->blocks[draft->block_count - 1].low[at] = (uint8_t)low;
    draft->blocks[draft->block_count - 1].range[at] = range;
}

static void add_text(struct draft *draft, const char *start, const char *end)
{
    for (; start < end && !draft->refused; start++)
        add_byte(draft, *start, 0);
}

static void add_fixed_value(struct draft *draft, const struct parsed_field *field)
{
    const struct json_token *value = &field->value;
    if (field->slot != JSON_NO_SLOT) {
        draft->captures[draft->capture_count++] = (struct layout_capture){*value, draft->step.size, field->slot};
        draft->step.captures++;
    }
    if (value->type == JSON_STRING) {
        add_text(draft, value->text, value->text + value->size);
        return;
    }
    for (size_t i = 0; i < value->size; i++) {
        if (i == value->whole_digits)
            add_byte(draft, '.', 0);
        else if (i == 0 && value->whole_digits > 1)
            add_byte(draft, '1', 8);
        else
            add_byte(draft, '0', 9);
    }
}

static void end_step(struct draft *draft, enum layout_gap gap, uint8_t slot)
{
    draft->step.gap = (uint8_t)gap;
    draft->step.slot = slot;
    draft->steps[draft->step_count++] = draft->step;
    draft->step = (struct layout_step){0};
}

static bool adopt(struct layout *layout, const struct draft *draft)
{
    size_t blocks_size = draft->block_count * sizeof *draft->blocks;
    size_t captures_size = draft->capture_count * sizeof *draft->captures;
    size_t steps_size = draft->step_count * sizeof *draft->steps;
    void *memory;
    if (draft->refused || posix_memalign(&memory, sizeof *draft->blocks, blocks_size + captures_size + steps_size) != 0)
        return false;
    free(layout->blocks);
    layout->blocks = memcpy(memory, draft->blocks, blocks_size);
    layout->captures = memcpy((char *)memory + blocks_size, draft->captures, captures_size);
    layout->steps = memcpy((char *)memory + blocks_size + captures_size, draft->steps, steps_size);
    return true;
}

static bool compile(struct layout *layout, const struct parsed_object *object)
{
    struct draft draft;
    draft.block_count = draft.capture_count = draft.step_count = draft.fixed_bytes = 0;
    draft.step = (struct layout_step){0};
    draft.refused = false;
    uint64_t present = 0;
    bool constants_hold = true;
    const char *at = object->text.data;
    for (size_t i = 0; i < object->count; i++) {
        const struct parsed_field *field = &object->fields[i];
        add_text(&draft, at, field->value.text);
        if (is_constant(field) || layout->fields[i].shape)
            add_fixed_value(&draft, field);
        else
            end_step(&draft, gap_of(field), field->slot);
        at = field->value.text + field->value.size;
        present |= field->slot == JSON_NO_SLOT ? 0 : json_slot_bit(field->slot);
        constants_hold &= !field->few_values || is_constant(field);
    }
    add_text(&draft, at, object->text.data + object->text.size);
    end_step(&draft, GAP_NONE, JSON_NO_SLOT);
    if (!adopt(layout, &draft))
        return false;
    layout->present = present;
    layout->memo = constants_hold ? &layout->memo_word : NULL;
    layout->memo_word = 0;
    return true;
}

// Returns whether any field changed.
static bool refit(struct layout *layout, const struct parsed_object *object)
{
    bool changed = false;
    for (size_t i = 0; i < object->count; i++) {
        struct layout_field *field = &layout->fields[i];
        uint32_t shape = shape_of(&object->fields[i].value);
        if (shape == field->shape || (field->strikes >= STRIKES_FOR_A_GAP && !field->shape))
            continue;
        field->strikes = layout->uses - field->changed_at < USES_TO_FORGIVE ? field->strikes + 1 : 0;
        field->changed_at = layout->uses;
        field->shape = field->strikes < STRIKES_FOR_A_GAP ? shape : 0;
        changed = true;
    }
    return changed;
}

struct layout *layout_learn(struct json_parser *parser, const struct parsed_object *object, bool inner)
{
    if (object->irregular)
        return NULL;
    uint64_t skeleton = skeleton_of(object, inner);
    struct layout **place;
    for (size_t i = skeleton >> 32;; i++) {
        place = &parser->by_skeleton[i % COUNT_OF(parser->by_skeleton)];
        if (!*place || ((*place)->skeleton == skeleton && (*place)->field_count == object->count))
            break;
    }
    if (!*place) {
        if (parser->layout_count == MOST_LAYOUTS) {
            parser->refusals++;
            return NULL;
        }
        *place = calloc(1, sizeof **place + object->count * sizeof(struct layout_field));
        if (!*place)
            return NULL;
        (*place)->skeleton = skeleton;
        (*place)->field_count = object->count;
        parser->layout_count++;
    }
    struct layout *layout = *place;
    if ((refit(layout, object) || !layout->blocks) && !compile(layout, object))
        return NULL;
    return layout;
}

void layouts_forget(struct json_parser *parser)
{
    for (size_t i = 0; parser->layout_count && i < COUNT_OF(parser->by_skeleton); i++) {
        if (parser->by_skeleton[i])
            free(parser->by_skeleton[i]->blocks);
        free(parser->by_skeleton[i]);
    }
    *parser = (struct json_parser){.schema = parser->schema, .next = &parser->first, .misses = parser->misses};
}
