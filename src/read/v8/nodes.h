// A tree of calls whose nodes refer to each other by id, as V8 writes it, and the stack that each node stands for.
#pragma once

#include "base/error.h"
#include "model/builder.h"

struct v8_node {
    int64_t id, parent_id; // or UNKNOWN
    int64_t hit_count, line;
    uint32_t function, url;
    uint32_t parent; // its place among the nodes, from 1
    uint32_t stack;
    bool lacks_callers;
    enum { NODE_UNSEEN, NODE_ON_THE_WAY, NODE_RESOLVED } state;
};

struct v8_link {
    uint32_t parent; // a place, from 1
    int64_t child_id;
};

// Start as `{.places.heap = heap}`, and add to the vectors on that heap.
struct v8_nodes {
    VEC(struct v8_node) list;
    VEC(struct v8_link) links;
    struct map places;   // by id
    bool may_lack_nodes; // as a trace does whose buffer overflowed: a node without its parent then `lacks_callers`
};

// Sets each node's `stack`. Fails on a cycle, and on a reference to a missing node.
MUST_USE struct error *v8_nodes_resolve(struct v8_nodes *nodes, struct worker *worker);
// Once they are resolved. Null if there is none.
const struct v8_node *v8_nodes_find(const struct v8_nodes *nodes, int64_t id);
MUST_USE struct error *v8_missing_node(const char *referrer, int64_t id);
