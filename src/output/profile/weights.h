// The weight of some stacks, for people.
#pragma once

#include "model/samples.h"
#include "output/figures.h"

static inline void add_weight(struct buffer *out, struct style style, enum weight_unit unit, int64_t weight)
{
    add_readable_cell(out, style,
                      unit == WEIGHT_NS      ? COLUMN_DURATION
                      : unit == WEIGHT_BYTES ? COLUMN_BYTES
                                             : COLUMN_COUNT,
                      weight);
}
