// The time of a worker's compiled ops: the spans that have ATTR_OPERATOR.
#pragma once

#include "analyze/context.h"

// The spans of one track that have the same attributes. An op may have several of these.
struct compiled_op {
    uint32_t name, attrs;
    bool on_device;
    int64_t calls;
    int64_t total_ns; // without the spans that lie in another of the same name
    int64_t self_ns;
};

struct compiled_ops {
    VEC(struct compiled_op) parts; // by track, and then as they first ran
};

// Empty unless the trace has `ops_stated`.
const struct compiled_ops *context_compiled_ops(struct worker_context *ctx);

#define NEEDS_COMPILED_OPS "HLO ops: a JAX, TensorFlow or PyTorch/XLA capture in which a compiled program ran"

// What several of them add up to.
struct compiled_totals {
    int64_t host_calls, host_total_ns, host_self_ns;
    int64_t device_calls, device_total_ns, device_self_ns;
    int64_t flops, bytes_accessed; // of all the calls; 0 if not stated
};

void compiled_totals_add(struct compiled_totals *sum, const struct worker *worker, const struct compiled_op *op);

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

// On the study's heap.
struct compiled_groups compiled_ops_by(struct worker_context *ctx, enum attr_key key);
