// Links the nodes by id, then walks up from each to the first resolved ancestor, and builds the stacks on the way down.
#include "read/v8/nodes.h"

#include "read/stacks/common.h"

#include <stdio.h>

struct error *v8_missing_node(const char *referrer, int64_t id)
{
    return error_new("%s refers to the node %lld, which the file lacks", referrer, (long long)id);
}

const struct v8_node *v8_nodes_find(const struct v8_nodes *nodes, int64_t id)
{
    size_t place = map_get(&nodes->places, (uint64_t)id);
    return place ? &nodes->list.items[place - 1] : NULL;
}

static struct error *link_nodes(struct v8_nodes *nodes)
{
    for (size_t i = 0; i < nodes->list.count; i++)
        *map_at(&nodes->places, (uint64_t)nodes->list.items[i].id) = i + 1;
    VEC_EACH (node, &nodes->list) {
        if (node->parent_id == UNKNOWN)
            continue;
        node->parent = (uint32_t)map_get(&nodes->places, (uint64_t)node->parent_id);
        node->lacks_callers = !node->parent;
        if (!node->parent && !nodes->may_lack_nodes)
            return v8_missing_node("a node's parent", node->parent_id);
    }
    VEC_EACH (link, &nodes->links) {
        size_t child = map_get(&nodes->places, (uint64_t)link->child_id);
        if (child)
            nodes->list.items[child - 1].parent = link->parent;
        else if (!nodes->may_lack_nodes)
            return v8_missing_node("a list of children", link->child_id);
    }
    return NULL;
}

static uint32_t stack_of(struct worker *worker, const struct v8_node *node, const struct v8_node *parent)
{
    struct stack_frame frame = {0, node->function, node->url, line_number(node->line)};
    if (!parent && bytes_is(worker_text(worker, node->function), "(root)"))
        return 0;
    if (!frame.function) {
        char name[48];
        snprintf(name, sizeof name, "(anonymous:%lld)", (long long)node->line);
        frame.function = worker_intern(worker, bytes_of(name));
    }
    return samples_push(&worker->samples, parent ? parent->stack : 0, samples_frame(worker, frame));
}

// A child may be listed before its parent.
struct error *v8_nodes_resolve(struct v8_nodes *nodes, struct worker *worker)
{
    struct error *err = link_nodes(nodes);
    if (err)
        return err;
    struct v8_node *list = nodes->list.items;
    VEC(uint32_t) pending = {0};
    for (size_t first = 1; first <= nodes->list.count; first++) {
        for (size_t at = first; at && list[at - 1].state != NODE_RESOLVED; at = list[at - 1].parent) {
            if (list[at - 1].state == NODE_ON_THE_WAY)
                return error_new("the node %lld is among its own callers", (long long)list[at - 1].id);
            list[at - 1].state = NODE_ON_THE_WAY;
            if (!vec_push(nodes->places.heap, &pending, (uint32_t)at))
                return error_no_memory();
        }
        while (pending.count) {
            struct v8_node *node = &list[pending.items[--pending.count] - 1];
            const struct v8_node *parent = node->parent ? &list[node->parent - 1] : NULL;
            node->stack = stack_of(worker, node, parent);
            node->lacks_callers |= parent && parent->lacks_callers;
            node->state = NODE_RESOLVED;
        }
    }
    return NULL;
}
