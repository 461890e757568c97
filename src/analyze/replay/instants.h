// A model has only durations, but the instants of a member's nodes follow from its edges.
#pragma once

#include "analyze/replay/model.h"

// The sum of the node's parts.
double node_own_ns(const struct model *model, const struct node *node);
// By node of a member: when it ends, counted from that member's origin. Null when the heap fails.
double *node_ends(const struct model *model);
