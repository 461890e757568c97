// The time of a worker's compiled ops, which are the spans that have ATTR_OPERATOR, and the table `hlo_categories`.
#pragma once

#include "analyze/context.h"
#include "base/intervals.h"

// What the spans of several ops add up to.
struct compiled_totals {
    int64_t host_calls, host_total_ns, host_self_ns;
    int64_t device_calls, device_total_ns, device_self_ns;
    int64_t flops, bytes_accessed; // of all the calls; 0 if not stated
};

// A GPU's op shows both as a launch and as a kernel, and counts once.
static inline int64_t compiled_calls(const struct compiled_totals *totals)
{
    return totals->device_calls ? totals->device_calls : totals->host_calls;
}

// The ops whose attribute `key` has one text, which is 0 for those without it.
struct compiled_group {
    uint32_t text;
    uint32_t attrs; // of its first op on a device, or else of its first
    struct compiled_totals totals;
};

struct compiled_groups {
    struct compiled_group *items;
    size_t count, capacity;
};

// On the context's heap. Empty unless the trace has `ops_stated`.
struct compiled_groups compiled_ops_by(struct worker_context *ctx, enum attr_key key);

// The same in two parts, for only the ops that start `within` a set, and those inside them.
struct compiled_ops {
    VEC(struct compiled_op) by_attrs; // by track, and then as they first ran
};

void compiled_ops_gather(struct worker_context *ctx, const struct intervals *within, struct compiled_ops *ops);
struct compiled_groups compiled_ops_group(struct worker_context *ctx, const struct compiled_ops *ops,
                                          enum attr_key key);

#define HLO_FIGURE_COLUMNS(X) \
    X(calls, COUNT, SUM, "How often it ran on devices or, if it has no device spans, on the host.") \
    X(self_ns, DURATION, SUM, "The total time of those calls, without the ops nested in them.") \
    X(flops, COUNT, SUM, \
      "The floating-point operations of all the calls, as the compiler counts them. Only TPU captures state this.") \
    X(accessed_bytes, BYTES, SUM, \
      "The memory that the calls read and wrote, as the compiler counts it. Only TPU captures state this.")

#define HLO_CATEGORIES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(category, TEXT, KEY, "Such as `convolution`, `loop fusion` or `all-reduce`.") \
    HLO_FIGURE_COLUMNS(X)

struct hlo_categories_row {
    HLO_CATEGORIES_COLUMNS(ROW_FIELD)
};

extern const struct analysis hlo_categories_analysis;
