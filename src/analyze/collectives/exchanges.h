// Each collective op of a worker, with the communication kernels that did its work.
#pragma once

#include "analyze/context.h"

struct exchange {
    struct span_ref op;
    uint32_t description; // the attributes of the op around it, which state its group and sizes; or 0
    int64_t bytes;        // of its inputs; 0 if the trace does not say
    int64_t kernel_count;
    struct intervals active; // its kernels' time or, if it has none, its own
};

struct exchanges {
    VEC(struct exchange) of_ops;  // by track and then in its order
    VEC(struct span_ref) orphans; // the communication kernels that belong to no op, in the same order
};

const struct exchanges *context_exchanges(struct worker_context *ctx);
