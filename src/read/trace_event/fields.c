#include "read/trace_event/fields.h"

#include "read/xla/json.h"

#define KEY(name) \
    { \
        (name), sizeof(name) - 1 \
    }

static const struct json_key event_keys[] = {
    {KEY("ph"), SLOT_PH, true},
    {KEY("cat"), SLOT_CAT, true},
    {KEY("name"), SLOT_NAME, false},
    {KEY("pid"), SLOT_PID, false},
    {KEY("tid"), SLOT_TID, false},
    {KEY("ts"), SLOT_TS, false},
    {KEY("dur"), SLOT_DUR, false},
    {KEY("args"), SLOT_ARGS, false},
    {KEY("traceEvents"), SLOT_EVENTS, false},
    {KEY("id"), SLOT_ID, false},
    {KEY("id2"), SLOT_ID2, false},
    {KEY("scope"), SLOT_SCOPE, false},
    // The last two are for the timeline and for arrows alone.
    {KEY("s"), SLOT_INSTANT_SCOPE, false},
    {KEY("bp"), SLOT_BINDING, false},
};
enum { TIMELINE_KEYS = 2 };

static const struct json_key argument_keys[] = {
    {KEY("correlation"), SLOT_CORRELATION, false},
    {KEY("avg ms"), SLOT_AVERAGE, false},
    {KEY("Device Type"), SLOT_DEVICE_TYPE, false},
    {KEY("Device Id"), SLOT_DEVICE_ID, false},
    {KEY("Bytes"), SLOT_BYTES, false},
    {KEY("Addr"), SLOT_ADDRESS, false},
    {KEY("Total Allocated"), SLOT_ALLOCATED, false},
    {KEY("Total Reserved"), SLOT_RESERVED, false},
};

#define DESCRIBED (ROLES(AS_COLLECTIVE_DESCRIPTION) | ROLES_KERNELS)
#define COPIES (ROLES(ROLE_MEMCPY) | ROLES(ROLE_MEMSET))

static const struct attr_field {
    const char *name, *old_name;
    enum attr_key key;
    enum attr_type type;
    unsigned always; // the roles whose spans keep it
    unsigned need, when_needed;
} attr_fields[] = {
    {"Input Dims", "Input dims", ATTR_INPUT_DIMS, ATTR_TEXT, ROLES(ROLE_COLLECTIVE), NEED_SHAPES, ROLES_OPS},
    {"Input type", NULL, ATTR_INPUT_TYPES, ATTR_TEXT, ROLES(ROLE_COLLECTIVE), NEED_SHAPES, ROLES_OPS},
    {"Concrete Inputs", NULL, ATTR_INPUT_VALUES, ATTR_TEXT, 0, NEED_SHAPES, ROLES_OPS},
    {"Call stack", NULL, ATTR_CALL_STACK, ATTR_TEXT, 0, NEED_STACKS, ROLES_OPS},
    {"grid", NULL, ATTR_GRID, ATTR_TEXT, 0, NEED_DEVICE_DETAILS, ROLES_KERNELS},
    {"block", NULL, ATTR_BLOCK, ATTR_TEXT, 0, NEED_DEVICE_DETAILS, ROLES_KERNELS},
    {"registers per thread", NULL, ATTR_REGISTERS, ATTR_INTEGER, 0, NEED_DEVICE_DETAILS, ROLES_KERNELS},
    {"shared memory", NULL, ATTR_SHARED_MEMORY, ATTR_INTEGER, 0, NEED_DEVICE_DETAILS, ROLES_KERNELS},
    {"blocks per SM", NULL, ATTR_BLOCKS_PER_SM, ATTR_REAL, 0, NEED_DEVICE_DETAILS, ROLES_KERNELS},
    {"est. achieved occupancy %", NULL, ATTR_OCCUPANCY, ATTR_REAL, 0, NEED_DEVICE_DETAILS, ROLES_KERNELS},
    {"bytes", NULL, ATTR_BYTES, ATTR_INTEGER, 0, NEED_DEVICE_DETAILS, COPIES},
    {"Collective name", NULL, ATTR_COLLECTIVE_NAME, ATTR_TEXT, DESCRIBED, 0, 0},
    {"In msg nelems", NULL, ATTR_IN_ELEMENTS, ATTR_INTEGER, DESCRIBED, 0, 0},
    {"Out msg nelems", NULL, ATTR_OUT_ELEMENTS, ATTR_INTEGER, DESCRIBED, 0, 0},
    {"dtype", NULL, ATTR_ELEMENT_TYPE, ATTR_TEXT, DESCRIBED, 0, 0},
    {"Process Group Name", NULL, ATTR_GROUP_NAME, ATTR_TEXT, DESCRIBED, 0, 0},
    {"Group size", NULL, ATTR_GROUP_SIZE, ATTR_INTEGER, DESCRIBED, 0, 0},
    {"Seq", NULL, ATTR_GROUP_SEQUENCE, ATTR_INTEGER, DESCRIBED, 0, 0},
    {"cuda_sync_kind", NULL, ATTR_SYNC_KIND, ATTR_TEXT, 0, NEED_DEVICE_DETAILS, ROLES(ROLE_SYNC)},
    {"wait_on_stream", NULL, ATTR_WAIT_STREAM, ATTR_INTEGER, 0, NEED_DEVICE_DETAILS, ROLES(ROLE_SYNC)},
    {"wait_on_cuda_event_record_corr_id", NULL, ATTR_WAIT_CORRELATION, ATTR_INTEGER, 0, NEED_DEVICE_DETAILS,
     ROLES(ROLE_SYNC)},
};
_Static_assert(FIRST_ATTR_SLOT + COUNT_OF(attr_fields) + XLA_JSON_FACTS <= JSON_NO_SLOT, "each attribute needs a slot");

void fields_init(struct fields *fields, unsigned needs)
{
    *fields = (struct fields){0};
    size_t count = COUNT_OF(argument_keys);
    memcpy(fields->inner_keys, argument_keys, sizeof argument_keys);
    for (size_t i = 0; i < COUNT_OF(attr_fields); i++) {
        const struct attr_field *field = &attr_fields[i];
        unsigned audiences = field->always | (needs & field->need ? field->when_needed : 0);
        audiences |= audiences & ROLES(ROLE_OP) ? ROLES(AS_COLLECTIVE_DESCRIPTION) : 0;
        if (!audiences)
            continue;
        uint8_t slot = (uint8_t)(FIRST_ATTR_SLOT + i);
        fields->inner_keys[count++] = (struct json_key){bytes_of(field->name), slot, false};
        if (field->old_name)
            fields->inner_keys[count++] = (struct json_key){bytes_of(field->old_name), slot, false};
        fields->attrs[slot] = (struct attr){.key = field->key, .type = field->type};
        if (field->key == ATTR_COLLECTIVE_NAME)
            fields->collective_name_slot = slot;
        for (unsigned audience = 0; audience < ATTR_AUDIENCES; audience++)
            fields->wanted[audience] |= (uint64_t)(audiences >> audience & 1) << slot;
    }
    for (enum xla_fact fact = 0; fact < XLA_JSON_FACTS; fact++) {
        uint8_t slot = (uint8_t)(FIRST_ATTR_SLOT + COUNT_OF(attr_fields) + fact);
        fields->inner_keys[count++] = (struct json_key){bytes_of(xla_fact_names[fact]), slot, false};
        fields->attrs[slot] = xla_fact_attr(fact);
        fields->wanted[AS_UNCATEGORIZED] |= (uint64_t)1 << slot;
    }
    size_t event_key_count = COUNT_OF(event_keys) - (needs & (NEED_TIMELINE | NEED_FLOWS) ? 0 : TIMELINE_KEYS);
    fields->schema = (struct json_schema){
        {event_keys, event_key_count}, {fields->inner_keys, count}, SLOT_ARGS, SLOT_NAME, SLOT_EVENTS};
}
