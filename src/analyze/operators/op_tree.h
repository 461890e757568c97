// How ops nest among themselves, which op owns each call, and so which op caused each piece of device time.
//
// A call's owner is the last op that holds it. An op whose only child op has its own name is that child's wrapper, and
// the two are folded into one, as PyTorch's own table does.
#pragma once

#include "analyze/context.h"

enum op_flag {
    OP_FOLDED = 1 << 0,       // into its parent, which has its children and calls
    OP_OWNS_EARLIER = 1 << 1, // a call that has the very same interval, and sorts before it
    OP_HAS_CHILD = 1 << 2,
    OP_HAS_CHILDREN = 1 << 3,
};

struct op_track {
    uint32_t *parents; // by span: an op's parent or a call's owner, never a folded one; or NO_SPAN. Null without either
    uint8_t *flags;
};

struct op_tree {
    struct op_track *tracks;
    int64_t *launched_ns; // by launch number: the summed durations of its device events
};

const struct op_tree *context_op_tree(struct worker_context *ctx);

// The op above an op or a call. Its index is NO_SPAN if there is none, or if `ref` is none.
static inline struct span_ref op_tree_parent(const struct op_tree *tree, struct span_ref ref)
{
    return (struct span_ref){ref.track, ref.index == NO_SPAN ? NO_SPAN : tree->tracks[ref.track].parents[ref.index]};
}

struct op_times {
    int64_t host_self_ns;    // not covered by child ops and owned calls
    int64_t device_self_ns;  // launched by its own calls
    int64_t device_total_ns; // with that of the ops below it
    bool is_earlier;         // see earlier_ops.h: it counts as no call
};

// Visits each op of track `index` that is not folded, children before their parents.
void op_tree_walk(struct worker_context *ctx, const struct op_tree *tree, size_t index,
                  void (*visit)(void *context, const struct span *op, const struct op_times *times), void *context);

#define OP_COLUMNS(X) \
    X(calls, COUNT, SUM, "How often it ran.") \
    X(host_total_ns, DURATION, SUM, "Its durations on the host.") \
    X(host_self_ns, DURATION, SUM, "Less the time in child ops and in calls to the device's runtime.") \
    X(device_total_ns, DURATION, SUM, "The durations of the device events that it or an op inside it launched.") \
    X(device_self_ns, DURATION, SUM, "Of those that it launched itself.")

struct op_totals {
    OP_COLUMNS(ROW_FIELD)
};

static inline struct op_totals op_totals_of(const struct span *op, const struct op_times *times)
{
    return (struct op_totals){!times->is_earlier, span_length(op), times->host_self_ns, times->device_total_ns,
                              times->device_self_ns};
}

static inline void op_totals_add(struct op_totals *sum, struct op_totals more)
{
    sum->calls += more.calls;
    accumulate(&sum->host_total_ns, more.host_total_ns);
    accumulate(&sum->host_self_ns, more.host_self_ns);
    accumulate(&sum->device_total_ns, more.device_total_ns);
    accumulate(&sum->device_self_ns, more.device_self_ns);
}
