// How much work a member or a stage of a pipeline has in a mean step.
#pragma once

#include "analyze/replay/model.h"

static inline bool is_pipeline(const struct model *model) { return model->job && model->job->stage_count > 1; }

// The work of a stage is its device's or, without one, its host's.
static inline bool is_work(const struct member *member, enum work_kind kind)
{
    return member->flags & SKELETON_DEVICE ? kind == WORK_KERNEL || kind == WORK_COPY : work_is_on_host(kind);
}

double work_of(const struct model *model, const struct member *member);
// By stage: the median work of its members, so that one slow rank does not make it heavy; 0 if none was read. Null when
// the heap fails.
double *work_of_stages(const struct model *model);
