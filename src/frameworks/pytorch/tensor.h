// The inputs of an op, from its ATTR_INPUT_DIMS and ATTR_INPUT_TYPES.
#pragma once

#include "model/worker.h"

enum { MOST_DIMENSIONS = 16 };

struct tensor {
    struct bytes type; // as PyTorch's C++ names it; empty if not recorded
    int64_t elements;  // UNKNOWN unless its shape is a flat list of sizes. A scalar has 1
    int64_t sizes[MOST_DIMENSIONS];
    size_t dimensions; // may be more than `sizes` holds
};

struct tensor_reader {
    struct bytes dims, types;
};

struct tensor_reader tensors_of(const struct worker *worker, uint32_t attrs);
bool tensors_next(struct tensor_reader *reader, struct tensor *tensor);
// The size of one element, by the name in a tensor's type or in ATTR_ELEMENT_TYPE. 0 for what is no tensor.
int64_t tensor_element_bytes(struct bytes type);
int64_t scalar_type_bytes(struct bytes type);
// Over all the inputs.
int64_t tensors_bytes(const struct worker *worker, uint32_t attrs);

// Takes the next element of a compact JSON list. Start with list_elements.
struct bytes list_elements(struct bytes list);
bool list_next(struct bytes *elements, struct bytes *element);
