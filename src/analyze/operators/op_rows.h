// What the tables share that have a row for each op and something more.
#pragma once

#include "analyze/operators/earlier_ops.h"
#include "analyze/operators/row_groups.h"

// Adds an op to the OP_COLUMNS of a row, which may still be null.
#define OP_ROW_ADD(row, op, times) \
    (cell_add(&(row)->calls, !(times)->is_earlier), cell_add(&(row)->host_total_ns, span_length(op)), \
     cell_add(&(row)->host_self_ns, (times)->host_self_ns), \
     cell_add(&(row)->device_total_ns, (times)->device_total_ns), \
     cell_add(&(row)->device_self_ns, (times)->device_self_ns))

// Whether any of the worker's spans has the attribute.
static inline bool worker_has_attr(const struct worker *worker, enum attr_key key)
{
    VEC_EACH (attr, &worker->trace.attrs)
        if (attr->key == key)
            return true;
    return false;
}

// The name of the innermost op around a device event's launch; 0 if there is none, or only a step marker. In a
// compiled program, that of the op that it is part of.
static inline uint32_t launching_op_name(const struct worker *worker, const struct op_tree *tree,
                                         const struct span *event)
{
    if (worker->trace.conventions.ops_stated)
        return worker_attr_text(worker, event->attrs, ATTR_OPERATOR);
    struct span_ref owner = op_tree_parent(tree, worker_launch(worker, event));
    const struct span *op = owner.index == NO_SPAN ? NULL : worker_span(worker, owner);
    return op && op->role != ROLE_STEP ? op->name : 0;
}
