// Which members of an event, and of its arguments, are read. Only those that a worker needs are picked out.
#pragma once

#include "model/attr.h"
#include "model/span.h"
#include "read/trace_event/document.h"

enum {
    SLOT_CAT = FIRST_OWN_SLOT,
    SLOT_ID,
    SLOT_ID2,
    SLOT_SCOPE,
    SLOT_INSTANT_SCOPE,
    SLOT_BINDING,
    // Inside "args".
    SLOT_CORRELATION,
    SLOT_AVERAGE,
    SLOT_DEVICE_TYPE,
    SLOT_DEVICE_ID,
    SLOT_BYTES,
    SLOT_ADDRESS,
    SLOT_ALLOCATED,
    SLOT_RESERVED,
    FIRST_ATTR_SLOT,
};

// Besides its role, an op that describes a collective has its own set of attributes. So has a span without a category,
// which may turn out to be XLA's.
enum { AS_COLLECTIVE_DESCRIPTION = ROLE_COUNT, AS_UNCATEGORIZED, ATTR_AUDIENCES };

struct fields {
    struct json_schema schema;
    struct json_key inner_keys[2 * JSON_SLOTS];
    uint64_t wanted[ATTR_AUDIENCES]; // the slots that become attributes
    struct attr attrs[JSON_SLOTS];   // the key and type that each slot gives
    uint8_t collective_name_slot;
};

// It must not move afterwards.
void fields_init(struct fields *fields, unsigned needs);
