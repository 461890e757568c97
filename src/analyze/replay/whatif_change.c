// Factors that meet on the same work multiply.
#include "analyze/replay/whatif_change.h"

#include "analyze/replay/even.h"
#include "analyze/replay/names.h"

static double factor_of_kind(const struct whatif *whatif, enum work_kind kind)
{
    return work_is_on_host(kind)   ? whatif->host
           : kind == WORK_KERNEL   ? whatif->device
           : kind == WORK_TRANSFER ? whatif->network
                                   : 1;
}

static void scale_uses(const struct whatif *whatif, const struct model *model, const bool *selected, float *factors,
                       bool *found)
{
    for (uint32_t use = 0; use < model->uses.count; use++)
        if (selected[model->uses.items[use].member])
            factors[use] = (float)factor_of_kind(whatif, path_of_use(model, use)->kind);
    for (size_t i = 0; i < whatif->scale_count; i++) {
        bool *named = paths_within_name(model, whatif->scales[i].name, &found[i]);
        for (uint32_t use = 0; named && use < model->uses.count; use++)
            if (named[model->uses.items[use].path] && selected[model->uses.items[use].member])
                factors[use] = (float)fmin(factors[use] * whatif->scales[i].factor, WHATIF_MOST_FACTOR);
        heap_free(model->heap, named);
    }
}

bool whatif_change(const struct whatif *whatif, const struct model *model, struct change *change, bool *found)
{
    bool *selected = HEAP_ARRAY(model->heap, bool, model->members.count), selects_any = false;
    if (!selected || !change_uses(model, change))
        return false;
    for (size_t i = 0; i < model->members.count; i++) {
        int64_t rank = model->members.items[i].rank;
        selects_any |= selected[i] = !whatif->ranks.count || (rank != UNKNOWN && ranges_hold(&whatif->ranks, rank));
    }
    scale_uses(whatif, model, selected, change->by_use, found);
    float *hosts = whatif->host != 1 ? change_hosts(model, change) : NULL;
    for (size_t i = 0; hosts && i < model->members.count; i++)
        hosts[i] = selected[i] ? (float)whatif->host : 1;
    if (whatif->even)
        even_all(model, selected, change);
    heap_free(model->heap, selected);
    return selects_any;
}
