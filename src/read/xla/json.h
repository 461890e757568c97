// The JSON that XLA writes beside its protobuf. The Trace Event reader reads it, and this gives it its meaning.
#pragma once

#include "read/reader.h"
#include "read/xla/meaning.h"

// Until xla_adopt_json, a span without a category has each of its facts as an attribute of this key and type.
static inline struct attr xla_fact_attr(enum xla_fact fact)
{
    return (struct attr){.key = (uint8_t)(ATTR_KEYS + fact),
                         .type = fact == FACT_CORRELATION ? ATTR_INTEGER : ATTR_TEXT};
}

// Marks the candidate of a JSON trace as one of a capture's files, if its name says so.
void xla_adjust_json_candidate(const struct probe *probe, struct candidate *candidate);
// If the unfinished worker is XLA's, gives its spans their roles and attributes.
void xla_adopt_json(struct worker *worker);
