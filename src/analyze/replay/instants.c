// Any edge within a member says how far a node is from the member's origin.
#include "analyze/replay/instants.h"

double node_own_ns(const struct model *model, const struct node *node)
{
    double ns = 0;
    EACH_PART (part, node)
        ns += model->parts_ns[part];
    return ns;
}

double *node_ends(const struct model *model)
{
    double *ends_ns = HEAP_ARRAY(model->heap, double, model->node_count);
    for (uint32_t at = 0; ends_ns && at < model->node_count; at++) {
        uint32_t index = model->order[at];
        const struct node *node = &model->nodes[index];
        const struct edge *edge = model->edges + node->first_edge, *end = model->edges + node[1].first_edge;
        while (edge < end && (edge->from >= model->first_meeting || !isfinite(edge->slack_ns)))
            edge++;
        if (index < model->first_meeting && edge < end)
            ends_ns[index] = ends_ns[edge->from] + edge->lag_ns + edge->slack_ns + node_own_ns(model, node);
    }
    return ends_ns;
}
