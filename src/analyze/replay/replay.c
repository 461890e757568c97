// A replay is two passes: one over the parts, for the change of each node's own work, and one over the edges in order.
#include "analyze/replay/replay.h"

// ---- Changes

static float *ones(const struct model *model, float **factors, size_t count)
{
    if (*factors || !(*factors = heap_resize(model->heap, NULL, count + 1, sizeof **factors)))
        return *factors;
    for (size_t i = 0; i < count; i++)
        (*factors)[i] = 1;
    return *factors;
}

float *change_uses(const struct model *model, struct change *change)
{
    return ones(model, &change->by_use, model->uses.count);
}
float *change_parts(const struct model *model, struct change *change)
{
    return ones(model, &change->by_part, model_part_count(model));
}
float *change_hosts(const struct model *model, struct change *change)
{
    return ones(model, &change->host_by_member, model->members.count);
}

bool *change_edges(const struct model *model, struct change *change)
{
    return change->dropped ? change->dropped
                           : (change->dropped = HEAP_ARRAY(model->heap, bool, model_edge_count(model)));
}

void change_deinit(const struct model *model, struct change *change)
{
    heap_free(model->heap, change->by_use);
    heap_free(model->heap, change->by_part);
    heap_free(model->heap, change->host_by_member);
    heap_free(model->heap, change->dropped);
    *change = (struct change){0};
}

static bool touches(const struct change *change, const struct member *member)
{
    for (uint32_t use = member->first_use; change->by_use && use < member->end_use; use++)
        if (change->by_use[use] != 1)
            return true;
    return change->by_part;
}

// How much longer the lag of one of the member's edges gets.
static ALWAYS_INLINE double lag_change_ns(const struct edge *edge, double host_factor)
{
    double host_ns = edge->kind == EDGE_LAUNCH      ? edge->lag_ns - LAUNCH_LATENCY_NS
                     : edge->kind == EDGE_HAND_OVER ? edge->lag_ns
                                                    : 0;
    return host_ns > 0 ? host_ns * (host_factor - 1) : 0;
}

static void apply_to_parts(struct model *model, const struct change *change, const struct member *member)
{
    for (uint32_t index = member->first_node; index < member->end_node; index++) {
        double changed_ns = model->changed_ns[index];
        EACH_PART (part, &model->nodes[index]) {
            double change_ns = model->parts_ns[part] * (part_factor(model, change, part) - 1);
            model->parts_ns[part] += change_ns;
            changed_ns += change_ns;
        }
        model->changed_ns[index] = changed_ns;
    }
    model_sum_member(model, member);
}

static void apply_to_edges(struct model *model, const struct change *change, const struct member *member,
                           double host_factor)
{
    uint32_t end = model->nodes[member->end_node].first_edge;
    for (uint32_t i = model->nodes[member->first_node].first_edge; i < end; i++) {
        struct edge *edge = &model->edges[i];
        double change_ns = lag_change_ns(edge, host_factor);
        edge->lag_ns += change_ns;
        edge->slack_ns = change->dropped && change->dropped[i] ? INFINITY : edge->slack_ns - change_ns;
    }
}

struct apply_job {
    struct model *model;
    const struct change *change;
};

static void apply_to_member(void *argument, size_t index)
{
    const struct apply_job *job = argument;
    const struct change *change = job->change;
    const struct member *member = &job->model->members.items[index];
    double host_factor = change->host_by_member ? change->host_by_member[index] : 1;
    if (touches(change, member))
        apply_to_parts(job->model, change, member);
    if (change->dropped || host_factor != 1)
        apply_to_edges(job->model, change, member, host_factor);
}

void model_apply(struct model *model, const struct change *change)
{
    if (model->changed_ns || (model->changed_ns = HEAP_ARRAY(model->heap, double, model->node_count)))
        parallel_for(model->pool, model->members.count, apply_to_member, &(struct apply_job){model, change});
}

// ---- Replaying

bool replay_init(struct replay *replay, const struct model *model)
{
    *replay = (struct replay){model, HEAP_ARRAY(model->heap, double, model->node_count),
                              HEAP_ARRAY(model->heap, double, model->node_count)};
    return !heap_failed(model->heap);
}

void replay_deinit(struct replay *replay)
{
    heap_free(replay->model->heap, replay->own_ns);
    heap_free(replay->model->heap, replay->shift_ns);
}

struct replay_job {
    struct replay *replay;
    const struct change *change;
};

static void change_member(void *argument, size_t index)
{
    const struct replay_job *job = argument;
    const struct model *model = job->replay->model;
    const struct member *member = &model->members.items[index];
    bool is_touched = touches(job->change, member);
    for (uint32_t i = member->first_node; i < member->end_node; i++) {
        double change_ns = model->changed_ns ? model->changed_ns[i] : 0;
        if (is_touched)
            EACH_PART (part, &model->nodes[i])
                change_ns += model->parts_ns[part] * (part_factor(model, job->change, part) - 1);
        job->replay->own_ns[i] = change_ns;
    }
}

// The order leaps between the lanes of many members, which no processor foresees.
static ALWAYS_INLINE void prefetch_nodes(const struct replay *replay, uint32_t at)
{
    enum { EDGES_AHEAD = 16, NODES_AHEAD = 32 };
    const struct model *model = replay->model;
    if (model->node_count - at <= NODES_AHEAD)
        return;
    uint32_t far = model->order[at + NODES_AHEAD];
    const struct node *near = &model->nodes[model->order[at + EDGES_AHEAD]];
    __builtin_prefetch(&model->nodes[far + 1]);
    __builtin_prefetch(&replay->own_ns[far]);
    __builtin_prefetch(&replay->shift_ns[far]);
    __builtin_prefetch(&model->edges[near->first_edge]);
    __builtin_prefetch(&model->edges[near[1].first_edge]);
}

static ALWAYS_INLINE void shift_nodes(struct replay *replay, const struct change *change, uint32_t count, bool plain)
{
    const struct model *model = replay->model;
    double *shift_ns = replay->shift_ns;
    for (uint32_t at = 0; at < count; at++) {
        prefetch_nodes(replay, at);
        uint32_t index = model->order[at];
        const struct node *node = &model->nodes[index];
        double ready_ns = -INFINITY;
        for (uint32_t i = node->first_edge; i < node[1].first_edge; i++) {
            const struct edge *edge = &model->edges[i];
            double from_ns = shift_ns[edge->from] - edge->slack_ns;
            if (!plain && change->dropped && change->dropped[i])
                continue;
            if (!plain && change->host_by_member && edge->lag_ns > 0)
                from_ns += lag_change_ns(edge, change->host_by_member[model_member_of(model, index)]);
            ready_ns = from_ns > ready_ns ? from_ns : ready_ns;
        }
        shift_ns[index] = (ready_ns == -INFINITY ? 0 : ready_ns) + replay->own_ns[index];
    }
}

static void shift_first(struct replay *replay, const struct change *change, uint32_t count)
{
    if (change->dropped || change->host_by_member)
        shift_nodes(replay, change, count, false);
    else
        shift_nodes(replay, change, count, true);
}

// A member that is quicker after a step's last meeting comes to the next step earlier. It would have done so in the
// step before the first too, so its origin moves by as much.
static void move_origins(struct replay *replay, const struct change *change)
{
    const struct model *model = replay->model;
    shift_first(replay, change, model->first_steps);
    VEC_EACH (member, &model->members)
        if (member->last_meeting != NO_NODE)
            replay->own_ns[member->first_node] =
                replay->shift_ns[model->steps.items[member->first_step].end] - replay->shift_ns[member->last_meeting];
}

void replay_run(struct replay *replay, const struct change *change)
{
    static const struct change none;
    const struct model *model = replay->model;
    change = change ? change : &none;
    parallel_for(model->pool, model->members.count, change_member, &(struct replay_job){replay, change});
    move_origins(replay, change);
    shift_first(replay, change, model->node_count);
}

double replay_step_ns(const struct replay *replay)
{
    double sum_ns = 0;
    VEC_EACH (step, &replay->model->steps)
        sum_ns += step->counted ? replayed_ns(replay, step) : 0;
    return sum_ns / fmax(replay->model->counted_steps, 1);
}

// ---- What the steps depend on

// Of edges that come at the same time, the one with the least lag is the closer cause.
const struct edge *replay_critical_edge(const struct replay *replay, uint32_t index)
{
    const struct node *node = &replay->model->nodes[index];
    const struct edge *best = NULL;
    double best_ns = -INFINITY;
    for (uint32_t i = node->first_edge; i < node[1].first_edge; i++) {
        const struct edge *edge = &replay->model->edges[i];
        double from_ns = replay->shift_ns[edge->from] - edge->slack_ns;
        if (from_ns > best_ns || (best && from_ns == best_ns && edge->lag_ns < best->lag_ns)) {
            best = edge;
            best_ns = from_ns;
        }
    }
    return best;
}

// Each counted step's end sends a unit of weight back along the critical edges, and its start takes one away.
bool replay_criticality(const struct replay *replay, struct criticality *criticality)
{
    const struct model *model = replay->model;
    int32_t *weights = HEAP_ARRAY(model->heap, int32_t, model->node_count);
    *criticality = (struct criticality){HEAP_ARRAY(model->heap, double, model->uses.count)};
    if (heap_failed(model->heap))
        return false;
    VEC_EACH (step, &model->steps) {
        weights[step->end] += step->counted;
        weights[step->from] -= step->counted;
    }
    for (uint32_t at = model->node_count; at-- > 0;) {
        uint32_t index = model->order[at];
        if (!weights[index])
            continue;
        double share = (double)weights[index] / model->counted_steps;
        vec_push(model->heap, &criticality->nodes, (struct critical_node){index, share});
        EACH_PART (part, &model->nodes[index])
            criticality->by_use_ns[model->part_uses[part]] += share * model->parts_ns[part];
        const struct edge *edge = replay_critical_edge(replay, index);
        if (!edge)
            continue;
        weights[edge->from] += weights[index];
        criticality->lag_ns += share * edge->lag_ns;
        criticality->crossings += edge->kind != EDGE_ORDER ? share : 0;
        criticality->inferred += edge->inferred ? share : 0;
    }
    for (size_t use = 0; use < model->uses.count; use++)
        criticality->by_use_ns[use] = fmax(criticality->by_use_ns[use], 0);
    heap_free(model->heap, weights);
    return true;
}

void criticality_clip(const struct model *model, struct criticality *criticality, double step_ns)
{
    double gaps_ns = 0, work_ns = 0;
    for (uint32_t use = 0; use < model->uses.count; use++)
        *(path_of_use(model, use)->kind == WORK_GAP ? &gaps_ns : &work_ns) += criticality->by_use_ns[use];
    for (uint32_t use = 0; gaps_ns + work_ns > step_ns && use < model->uses.count; use++)
        if (criticality->by_use_ns[use] > 0)
            criticality->by_use_ns[use] *= path_of_use(model, use)->kind == WORK_GAP
                                               ? fmax(step_ns - work_ns, 0) / gaps_ns
                                               : fmin(step_ns / work_ns, 1);
}
