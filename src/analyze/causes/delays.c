// A rank's delay is its excess over its peers, as far as such work is critical on any rank, so that of two slow ranks
// neither hides the other. In a pipeline its stage's excess over the mean stage comes on top. No delay is more than a
// replay gains with all of them gone.
#include "analyze/causes/delays.h"

#include "analyze/causes/medians.h"
#include "analyze/causes/stages.h"
#include "analyze/replay/replay.h"

struct delay_tables {
    struct table delays, schedule;
    int64_t start_ns;
};

static void add_excess_over_peers(const struct replay *replay, double *delays_ns, float *factors)
{
    const struct model *model = replay->model;
    const double *usual_ns = medians_among_peers(model);
    double *critical_ns = HEAP_ARRAY(model->heap, double, model->paths.count);
    struct criticality criticality;
    if (!replay_criticality(replay, &criticality))
        return;
    for (size_t i = 0; i < model->uses.count; i++)
        critical_ns[model->uses.items[i].path] += criticality.by_use_ns[i];
    for (uint32_t i = 0; i < model->uses.count; i++) {
        const struct use *use = &model->uses.items[i];
        if (use->own_ns <= 0 || path_of_use(model, i)->kind >= WORK_TRANSFER)
            continue;
        // What it does quicker counts too, or the noise of many ops would add up.
        delays_ns[use->member] += (use->own_ns - usual_ns[i]) * fmin(critical_ns[use->path] / use->own_ns, 1);
        factors[i] = (float)fmin(usual_ns[i] / use->own_ns, 1);
    }
}

static void add_excess_of_stages(const struct model *model, double *delays_ns, float *factors)
{
    const double *stages_ns = work_of_stages(model);
    if (!stages_ns)
        return;
    double sum_ns = 0, count = 0;
    for (uint32_t stage = 0; stage < model->job->stage_count; stage++) {
        sum_ns += stages_ns[stage];
        count += stages_ns[stage] > 0;
    }
    for (size_t i = 0; count && i < model->members.count; i++) {
        const struct member *member = &model->members.items[i];
        double stage_ns = member->stage < model->job->stage_count ? stages_ns[member->stage] : 0;
        if (stage_ns <= sum_ns / count)
            continue;
        delays_ns[i] += stage_ns - sum_ns / count;
        for (uint32_t use = member->first_use; use < member->end_use; use++)
            factors[use] *= is_work(member, path_of_use(model, use)->kind) ? (float)(sum_ns / count / stage_ns) : 1;
    }
}

// By member. Null when the heap fails.
static double *delays_of(const struct model *model)
{
    double *delays_ns = HEAP_ARRAY(model->heap, double, model->members.count);
    struct change change = {0};
    struct replay replay;
    if (!change_uses(model, &change) || !replay_init(&replay, model))
        return NULL;
    double step_ns = replay_step_ns(&replay);
    add_excess_over_peers(&replay, delays_ns, change.by_use);
    if (is_pipeline(model))
        add_excess_of_stages(model, delays_ns, change.by_use);
    replay_run(&replay, &change);
    double most_ns = step_ns - replay_step_ns(&replay);
    for (size_t i = 0; i < model->members.count; i++)
        delays_ns[i] = fmax(fmin(delays_ns[i], most_ns), 0);
    return heap_failed(model->heap) ? NULL : delays_ns;
}

static void add_member(struct table *table, const struct model *model, const struct member *member, double delay_ns)
{
    double steps_ns = 0;
    for (uint32_t i = member->first_step; i < member->end_step; i++)
        steps_ns += model->steps.items[i].counted ? (double)model->steps.items[i].timed_ns : 0;
    struct delays_row *row = table_add(table);
    row->worker = table_intern(table, member->name);
    row->delay_ns = duration_cell(delay_ns);
    row->step_ns = duration_cell(steps_ns / member->counted_steps);
    row->delay_pct = percent_cell(row->delay_ns, row->step_ns);
    row->work_ns = duration_cell(work_of(model, member));
    row->idle_ns = max_i64(row->step_ns - row->work_ns, 0);
    row->rank = member->rank;
    row->stage = is_pipeline(model) ? member->stage : UNKNOWN;
    row->cycle = model->job->cycle;
}

static void add_job(void *context, struct model *model)
{
    struct delay_tables *tables = context;
    const double *delays_ns = model->members.count > 1 && model->counted_steps ? delays_of(model) : NULL;
    if (!delays_ns)
        return;
    uint32_t worst = NO_INDEX;
    for (uint32_t i = 0; i < model->members.count; i++) {
        if (!model->members.items[i].counted_steps)
            continue;
        add_member(&tables->delays, model, &model->members.items[i], delays_ns[i]);
        worst = worst == NO_INDEX || delays_ns[i] > delays_ns[worst] ? i : worst;
    }
    if (is_pipeline(model))
        schedule_add(&tables->schedule, model, worst, tables->start_ns);
    const char *caveat = model_caveat(model);
    if (caveat && !tables->delays.note)
        tables->delays.note = heap_text(tables->delays.heap, bytes_of(caveat));
}

static void build_tables(const struct run_context *run, void *value)
{
    struct delay_tables *tables = value;
    tables->start_ns = run->start_ns;
    table_init(&tables->delays, &delays_analysis.table, run->heap);
    table_init(&tables->schedule, &schedule_analysis.table, run->heap);
    const struct jobs *jobs = run_jobs(run);
    if (jobs && jobs->count && run->worker_count > 1 && !each_model(run, add_job, tables))
        tables->delays.note = DAMAGED_SKELETON;
}

static void conclude(const struct run_context *run, struct table *table)
{
    static const struct run_cached key = {sizeof(struct delay_tables), build_tables};
    const struct delay_tables *tables = run_cached(run, &key);
    if (!tables)
        return;
    table_append(table, table->decl == tables->delays.decl ? &tables->delays : &tables->schedule, NULL);
    table->note = tables->delays.note;
}

static const struct analysis *const inputs[] = {REPLAY_INPUTS, NULL};
static const struct column delays_columns[] = {DELAYS_COLUMNS(COLUMN)}, schedule_columns[] = {SCHEDULE_COLUMNS(COLUMN)};

const struct analysis delays_analysis = {
    .table = {"delays", "How much each rank holds the job up, and how much of a step it works.",
              "A rank is compared with those that do the same work, and a pipeline's stage with the mean stage. Unlike "
              "in `stragglers`, a rank that is late only because it waited for another gets no blame. Delays do not "
              "add up: with two slow ranks, both must be fixed. Ranks that are slow by turns have little delay here.",
              TABLE_COLUMNS(delays_columns), .largest_first = "delay_ns",
              .when_empty = "steps of several ranks that communicate"},
    .conclude = conclude,
    .inputs = inputs,
};

const struct analysis schedule_analysis = {
    .table =
        {"schedule", "When each stage of a pipeline works, in one typical step. The pauses are its bubbles.",
         "It has one rank of each stage: the one with the greatest delay, and those that it exchanges "
         "micro-batches with. The step is the one of median length. Work and pauses under 0.1% of it are left out.",
         TABLE_COLUMNS(schedule_columns), .when_empty = "the sends and receives of a pipeline's stages"},
    .conclude = conclude,
    .inputs = inputs,
};
