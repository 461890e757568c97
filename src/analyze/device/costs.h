// The FLOPs and bytes of a worker's ops, with the time that they took and the peaks of the device that ran them.
#pragma once

#include "analyze/context.h"

struct costed_kernel {
    const struct track *stream;
    const struct span *span; // null if there is none
    int64_t length_ns;
};

// The calls of one op that have the same inputs and the same device.
struct costed_calls {
    uint32_t name;
    struct bytes shapes, type, kind;
    double flops, bytes;           // of one call; NaN if the trace does not tell
    double peak_tflops, peak_gbps; // with the user's options; 0 if not known
    double calls;                  // a part of a call is in a graph that the trace has only in part
    int64_t total_ns;              // of their device events; in a trace without a device, their own
    double counted_calls;          // each by the share of its kernels' time that lies in the counted steps
    int64_t counted_ns;            // that time
    struct costed_kernel longest;  // of their computing kernels
};

struct op_costs {
    VEC(struct costed_calls) ops; // by track, and then as they first ran
    int64_t counted_kernel_ns;    // of all computing kernels, with a cost or not
    int64_t device_count;         // of those that ran such a kernel in the counted steps
};

// It needs NEED_COSTS, and is empty for a trace without shapes or stated FLOPs.
const struct op_costs *context_op_costs(struct worker_context *ctx);
