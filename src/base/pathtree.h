// Interned paths: a path is its parent and one more name, so depth costs nothing until it is printed.
// Ids are dense, a parent's is less than its children's, and 0 is the empty path. Start one as `{.heap = heap}`.
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "base/strpool.h"

struct path_node {
    uint32_t parent;
    uint32_t name; // whatever the owner names things by; mostly a string's id
};

struct pathtree {
    struct heap *heap;
    VEC(struct path_node) nodes; // by id, less 1
    struct map children;
};

// Gives 0 when the heap fails.
uint32_t pathtree_child(struct pathtree *tree, uint32_t parent, uint32_t name);
// `id` must not be 0.
static inline struct path_node pathtree_node(const struct pathtree *tree, uint32_t id)
{
    return tree->nodes.items[id - 1];
}
// One more than the greatest id.
static inline size_t pathtree_size(const struct pathtree *tree) { return tree->nodes.count + 1; }
// Appends the names from the root down, joined by ';'.
void pathtree_write(const struct pathtree *tree, const struct strpool *names, uint32_t id, struct buffer *out);
// The path that is `count` names shorter, or 0.
uint32_t pathtree_above(const struct pathtree *tree, uint32_t id, size_t count);
// As pathtree_write, but only the names that follow `top`, which is above `id`.
void pathtree_write_below(const struct pathtree *tree, const struct strpool *names, uint32_t top, uint32_t id,
                          struct buffer *out);
