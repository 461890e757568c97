// A worker's sampled stacks by the names of their frames, whatever their lines and threads.
#pragma once

#include "analyze/context.h"

struct stack_node {
    uint32_t parent;                    // its index is less than this node's
    uint32_t name;                      // in the worker's strings
    uint32_t first_child, next_sibling; // 0 for none
    int64_t self, total;
};

// Node 0 is the root, which is no frame, and whose total is the whole weight.
struct stack_tree {
    VEC(struct stack_node) nodes;
    uint32_t *node_of_stack;
};

// Null for a worker without samples, and when the heap has failed.
const struct stack_tree *context_stack_tree(struct worker_context *ctx);

// The same with lines told apart: each `name` is the index of a frame.
const struct stack_tree *context_frame_tree(struct worker_context *ctx);

struct weight_sums {
    int64_t self;        // of the stacks that end in a node with this key
    int64_t total;       // of those that hold one at least once
    uint32_t open_count; // private
    bool sampled;
};

// By key, on the context's heap, or null. `keys` is by node, or null to use the names.
struct weight_sums *stack_tree_sums(struct worker_context *ctx, const struct stack_tree *tree, const uint32_t *keys,
                                    size_t key_count);

// The cell that names the unit of the worker's weights.
int64_t context_weight_unit(const struct worker_context *ctx, struct table *table);
