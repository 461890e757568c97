// What the spans mean with which a program or its framework marks its own parts.
#pragma once

#include "model/worker.h"

// By category: whether its ops are labels and not operators. Null when the heap fails.
bool *label_categories(struct heap *heap, const struct worker *worker);

enum module_kind {
    MODULE_NONE,
    MODULE_FRAME, // "nn.Module: Conv2d_3", a Python frame
    MODULE_LABEL, // "[pl][module]torch.nn.Conv2d: encoder.conv1", from Lightning
    MODULE_PHASE, // "[pl][profile]run_training_batch", likewise
};

struct module_mark {
    enum module_kind kind;
    struct bytes name, type; // within the span's name; a phase has no type
};

struct module_mark module_mark_of(struct bytes span_name);
// Whether an op of this name is all that autograd does for one forward op: its gradient, and adding that up.
bool op_evaluates_gradient(struct bytes name);
