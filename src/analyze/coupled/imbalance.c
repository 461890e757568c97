#include "analyze/coupled/imbalance.h"

#define LEAST_SHARE_OF_RUN 0.05
#define LEAST_RATIO_TO_MEAN 1.2
// A culprit has a few PETs far above the rest. A region that waits for one has a few far below.
#define MOST_SHORTFALL_PER_EXCESS 1.5
#define LEAST_SHARE_IN_CHILD 0.75

static struct imbalance imbalance_at(const struct coupled_run *run, uint32_t id)
{
    const struct coupled_path *path = &run->paths[id];
    int64_t pets = path->parsed.component.size ? path->pets : max_i64(path->pets, run->paths[path->parent].pets);
    int64_t mean_ns = (int64_t)(path->sum_ns / pets);
    return (struct imbalance){id, mean_ns, path->most.ns - mean_ns, pets};
}

static bool is_flagged(const struct coupled_run *run, struct imbalance imbalance)
{
    const struct coupled_path *path = &run->paths[imbalance.path];
    double excess_ns = (double)imbalance.excess_ns, mean_ns = (double)imbalance.mean_ns;
    double least_ns = imbalance.pets > path->pets ? 0 : (double)path->least.ns;
    return !path->has_phase_child && excess_ns > 0 && excess_ns >= LEAST_SHARE_OF_RUN * (double)run->run_ns &&
           (double)path->most.ns >= LEAST_RATIO_TO_MEAN * mean_ns &&
           mean_ns - least_ns <= MOST_SHORTFALL_PER_EXCESS * excess_ns;
}

struct visit {
    struct imbalance own;
    uint32_t worst_child; // of those that are slowest on the same PET
    bool settled;         // it is flagged, or inside a path that is
};

struct imbalances imbalances_of(const struct coupled_run *run)
{
    struct imbalances found = {0};
    struct visit *visits = HEAP_ARRAY(run->heap, struct visit, run->path_count);
    for (uint32_t id = 1; visits && id < run->path_count; id++) {
        const struct coupled_path *path = &run->paths[id];
        struct visit *visit = &visits[id], *parent = &visits[path->parent];
        if (!path->in_run || path->waiting)
            continue;
        visit->own = imbalance_at(run, id);
        if (path->most.pet == run->paths[path->parent].most.pet &&
            visit->own.excess_ns > visits[parent->worst_child].own.excess_ns)
            parent->worst_child = id;
        visit->settled = parent->settled || (is_flagged(run, visit->own) && vec_push(run->heap, &found, visit->own));
    }
    VEC_EACH (imbalance, &found) {
        double least_ns = LEAST_SHARE_IN_CHILD * (double)imbalance->excess_ns;
        for (uint32_t child;
             (child = visits[imbalance->path].worst_child) && (double)visits[child].own.excess_ns >= least_ns;)
            *imbalance = visits[child].own;
    }
    heap_free(run->heap, visits);
    return found;
}
