// What the names of a model's paths stand for.
#pragma once

#include "analyze/graph/path.h"
#include "analyze/replay/model.h"
#include "frameworks/framework.h"

// The shorter name that it shares with its like: a module's type, a frame's function, or a label without the number of
// its layer or micro-batch. It is a part of the name, or all of it.
struct bytes family_name(struct bytes name, enum work_kind kind);

// By path: whether it, or a path above it, is one for which `marks` has a flag. It overwrites and returns `marks`.
bool *mark_subtrees(const struct model *model, bool *marks);
// By path: whether it lies in a span with a name of this class. Null when the heap fails.
bool *paths_within(const struct model *model, enum name_class class);
// By path: whether it lies in a span of that name or, if none has it, of that family. Null when the heap fails.
bool *paths_within_name(const struct model *model, struct bytes name, bool *found);

// How the critical path calls a path's time: by the innermost op or call, or the device event; 0 for a gap.
struct segment_name {
    uint32_t name;
    enum segment_kind kind;
};

// By path. Null when the heap fails.
struct segment_name *segment_names(const struct model *model);
