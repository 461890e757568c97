// The class of each of a worker's kernels, and the table `kernel_classes`.
#pragma once

#include "analyze/analysis.h"
#include "frameworks/kernels/judge.h"

struct classed_kernel {
    uint32_t op;    // as launching_op_name gives it
    uint16_t signs; // see enum kernel_sign
    uint8_t class;  // an `enum kernel_class`
};

struct kernel_classes {
    // Each by span, for those of ROLES_DEVICE; null for a track without any. Copies and fills are of KERNEL_copy.
    struct classed_kernel **by_track;
};

const struct kernel_classes *context_kernel_classes(struct worker_context *ctx);

// For a span of ROLES_DEVICE, and its track.
static inline const struct classed_kernel *kernel_classed(const struct kernel_classes *classes,
                                                          const struct worker *worker, const struct track *track,
                                                          const struct span *event)
{
    return &classes->by_track[track - worker->trace.tracks.items][event - track->spans.items];
}

#define KERNEL_CLASSES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(class, TEXT, KEY, \
      "`matmul`, `attention`, `convolution`, `elementwise`, `copy` (with casts), `norm`, `reduction`, `optimizer`, " \
      "`communication` or `other`.") \
    X(step_ns, DURATION, MEAN, \
      "The time of its kernels in an average counted step, or in the whole trace if that marks no steps.") \
    X(share_pct, PERCENT, MEAN, "`step_ns` as a share of the time of all classes.") \
    X(calls, COUNT, SUM, "How many of its kernels ran in the whole trace.") \
    X(total_ns, DURATION, SUM, "The total time of its kernels in the whole trace.")

struct kernel_classes_row {
    KERNEL_CLASSES_COLUMNS(ROW_FIELD)
};

extern const struct analysis kernel_classes_analysis;
