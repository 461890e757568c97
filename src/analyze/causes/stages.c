// Both are sums over the members' uses.
#include "analyze/causes/stages.h"

#include "stats/distribution.h"

double work_of(const struct model *model, const struct member *member)
{
    double work_ns = 0;
    for (uint32_t use = member->first_use; use < member->end_use; use++)
        work_ns += is_work(member, path_of_use(model, use)->kind) ? model->uses.items[use].own_ns : 0;
    return work_ns;
}

double *work_of_stages(const struct model *model)
{
    uint32_t count = model->job->stage_count;
    double *stages_ns = HEAP_ARRAY(model->heap, double, count);
    VEC(int64_t) *values = heap_alloc(model->heap, count, sizeof *values);
    if (!stages_ns || !values)
        return NULL;
    VEC_EACH (member, &model->members)
        if (member->counted_steps && member->stage < count)
            vec_push(model->heap, &values[member->stage], duration_cell(work_of(model, member)));
    for (uint32_t stage = 0; stage < count; stage++) {
        stages_ns[stage] = (double)median_of(model->heap, values[stage].items, values[stage].count);
        vec_free(model->heap, &values[stage]);
    }
    heap_free(model->heap, values);
    return stages_ns;
}
