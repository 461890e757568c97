// A worker's sampled stacks by the names of their frames, whatever their lines and threads.
#pragma once

#include "analyze/study.h"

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
const struct stack_tree *study_stack_tree(struct study *study);

// Visits every node but the root on the way down, and again on the way up. Start as `{.tree = tree}`.
struct stack_walk {
    const struct stack_tree *tree;
    uint32_t at;
    bool leaving;
};

static inline bool stack_walk_next(struct stack_walk *walk)
{
    const struct stack_node *node = &walk->tree->nodes.items[walk->at];
    if (!walk->leaving) {
        walk->leaving = !node->first_child;
        walk->at = node->first_child ? node->first_child : walk->at;
    } else {
        walk->leaving = !node->next_sibling;
        walk->at = node->next_sibling ? node->next_sibling : node->parent;
    }
    return walk->at;
}

// The cell that names the unit of the worker's weights.
int64_t study_weight_unit(const struct study *study, struct table *table);
