// A stage's blocks are the parts of its nodes, laid out in time. One matched call of each member puts them on the job's
// clock.
#include "analyze/causes/delays.h"
#include "analyze/causes/stages.h"
#include "analyze/replay/instants.h"
#include "analyze/replay/names.h"
#include "base/sort.h"

// Pauses and blocks that are shorter than this part of a step are left out.
enum { PAUSES_IN_A_STEP = 1000 };

// ---- Which members, and which step

// By stage: the member that is reached from this one through messages or, failing that, the first. NO_INDEX if a stage
// has none, and null when the heap fails.
static uint32_t *chain_of(const struct model *model, uint32_t start)
{
    const struct job *job = model->job;
    uint32_t *chain = HEAP_ARRAY(model->heap, uint32_t, job->stage_count);
    if (!chain)
        return NULL;
    for (uint32_t stage = 0; stage < job->stage_count; stage++)
        chain[stage] = stage == job->members.items[start].stage ? start : NO_INDEX;
    for (bool grows = true; grows;) {
        grows = false;
        VEC_EACH (message, &job->messages) {
            const uint32_t ends[] = {job->calls.items[message->send].member, job->calls.items[message->receive].member};
            for (int i = 0; i < 2; i++) {
                uint32_t *other = &chain[job->members.items[ends[!i]].stage];
                if (chain[job->members.items[ends[i]].stage] == ends[i] && *other == NO_INDEX) {
                    *other = ends[!i];
                    grows = true;
                }
            }
        }
    }
    for (uint32_t i = 0; i < job->members.count; i++)
        if (chain[job->members.items[i].stage] == NO_INDEX)
            chain[job->members.items[i].stage] = i;
    return chain;
}

static bool step_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct model_step *)a)->length_ns < ((const struct model_step *)b)->length_ns;
}

static struct model_step median_step(const struct model *model, const struct member *member)
{
    VEC(struct model_step) steps = {0};
    for (uint32_t i = member->first_step; i < member->end_step; i++)
        if (model->steps.items[i].counted)
            vec_push(model->heap, &steps, model->steps.items[i]);
    vec_sort(model->heap, &steps, step_before, NULL);
    return steps.count ? steps.items[(steps.count - 1) / 2] : (struct model_step){0};
}

// ---- Instants

// What to add to the member's times to get the job's clock, by its first call in that step; NAN if it makes none.
static double origin_of(const struct model *model, const double *ends_ns, uint32_t index, uint32_t step,
                        int64_t run_start_ns)
{
    const struct job_member *member = &model->job->members.items[index];
    for (uint32_t i = member->first_call; i < member->first_call + member->call_count; i++) {
        const struct model_call *call = &model->calls[i];
        if (call->end == NO_NODE || model->nodes[call->end].step == NO_INDEX ||
            model->steps.items[model->nodes[call->end].step].index != step)
            continue;
        return (double)add_saturating(model->job->calls.items[i].start_ns, -run_start_ns) + (double)member->clock_ns -
               ends_ns[call->arrival];
    }
    return NAN;
}

// ---- Blocks of work

struct block {
    double start_ns, end_ns;
    uint32_t section;
    struct bytes name;
    double lead_ns; // of that name over all others in it: what has over half of a block stays in the lead
};

struct blocks {
    struct block *items;
    size_t count, capacity;
};

// By path: what to call its work. Null when the heap fails.
static struct bytes *names_of_work(const struct model *model)
{
    const bool *is_gradient = paths_within(model, NAME_GRADIENT_OP);
    struct bytes *names = is_gradient ? HEAP_ARRAY(model->heap, struct bytes, model->paths.count) : NULL;
    bool has_gradients = names && memchr(is_gradient, true, model->paths.count);
    for (size_t i = 0; names && i < model->paths.count; i++) {
        const struct model_path *path = &model->paths.items[i];
        names[i] = is_gradient[i] ? BYTES("backward") : i ? names[path->parent] : BYTES("");
        if (!names[i].size && path->kind == WORK_LABEL)
            names[i] = family_name(model_name(model, path->name), path->kind);
        else if (!names[i].size && path->kind == WORK_OP && has_gradients)
            names[i] = BYTES("forward");
    }
    return names;
}

static bool block_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct block *)a)->start_ns < ((const struct block *)b)->start_ns;
}

// A block for each part, in the order of time.
static struct blocks pieces_of(const struct model *model, const struct member *member, uint32_t step,
                               const double *ends_ns, const struct bytes *names)
{
    struct blocks pieces = {0};
    EACH_NODE (node, model, member) {
        if (node->step == NO_INDEX || model->steps.items[node->step].index != step)
            continue;
        double at_ns = ends_ns[node - model->nodes] - node_own_ns(model, node);
        EACH_PART (part, node) {
            uint32_t path = model->uses.items[model->part_uses[part]].path;
            double ns = model->parts_ns[part];
            if (ns > 0 && is_work(member, model->paths.items[path].kind))
                vec_push(model->heap, &pieces, (struct block){at_ns, at_ns + ns, node->section, names[path], ns});
            at_ns += ns;
        }
    }
    vec_sort(model->heap, &pieces, block_before, NULL);
    return pieces;
}

// Pieces join unless a pause lies between them, or they are long and of another micro-batch or name.
static void join_pieces(struct blocks *blocks, double least_ns)
{
    size_t count = 0;
    VEC_EACH (piece, blocks) {
        struct block *last = count ? &blocks->items[count - 1] : NULL;
        bool same_name = last && bytes_equal(last->name, piece->name);
        bool is_new = last && piece->start_ns >= last->end_ns - 1 && last->end_ns - last->start_ns >= least_ns &&
                      (piece->section != last->section || (!same_name && piece->name.size && last->name.size));
        if (!last || is_new || piece->start_ns - last->end_ns >= least_ns) {
            blocks->items[count++] = *piece;
            continue;
        }
        last->end_ns = fmax(last->end_ns, piece->end_ns);
        last->section = piece->section;
        last->lead_ns += same_name ? piece->lead_ns : -piece->lead_ns;
        last->name = last->lead_ns < 0 ? piece->name : last->name;
        last->lead_ns = fabs(last->lead_ns);
    }
    blocks->count = count;
}

void schedule_add(struct table *table, const struct model *model, uint32_t member, int64_t run_start_ns)
{
    const uint32_t *chain = chain_of(model, member);
    const double *ends_ns = node_ends(model);
    const struct bytes *names = names_of_work(model);
    struct model_step step = median_step(model, &model->members.items[member]);
    double least_ns = (double)step.length_ns / PAUSES_IN_A_STEP;
    for (uint32_t stage = 0; run_start_ns != UNKNOWN && !heap_failed(model->heap) && stage < model->job->stage_count;
         stage++) {
        double origin_ns =
            chain[stage] == NO_INDEX ? NAN : origin_of(model, ends_ns, chain[stage], step.index, run_start_ns);
        if (isnan(origin_ns))
            continue;
        struct blocks blocks = pieces_of(model, &model->members.items[chain[stage]], step.index, ends_ns, names);
        join_pieces(&blocks, least_ns);
        VEC_EACH (block, &blocks) {
            if (block->end_ns - block->start_ns < least_ns)
                continue;
            struct schedule_row *row = table_add(table);
            row->worker = table_intern(table, model->members.items[chain[stage]].name);
            row->stage = stage;
            row->step = table_label(table, model_name(model, step.label));
            row->name = table_intern(table, block->name);
            row->start_ns = duration_cell(origin_ns + block->start_ns);
            row->dur_ns = duration_cell(block->end_ns - block->start_ns);
            row->cycle = model->job->cycle;
        }
        vec_free(model->heap, &blocks);
    }
}
