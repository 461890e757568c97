// A device runs behind its host, so much of its work in a stretch of time was launched before the stretch. The ops that
// launched it are cut away with the rest of the host's earlier time; this keeps their share of the device's.
#pragma once

#include "analyze/operators/op_tree.h"

struct earlier_ops;

// Call it before the worker is cut to `kept`, and keep the part that it returns. Null when the heap fails.
const struct earlier_ops *earlier_ops_gather(struct worker_context *ctx, const struct intervals *kept);
// Whether any were gathered.
bool earlier_ops_exist(struct worker_context *ctx);
// Visits those ops, as spans without length that are on no track. There are none unless they were gathered.
void earlier_ops_walk(struct worker_context *ctx,
                      void (*visit)(void *context, const struct span *op, const struct op_times *times), void *context);
