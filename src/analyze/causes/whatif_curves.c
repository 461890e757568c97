// The table `whatif_curves`. As the step is the longest of many paths, its curve over a factor bends only one way. So
// where the middle of a stretch lies on the line between its ends, all of the stretch does, and needs no more replays.
#include "analyze/causes/evidence.h"
#include "analyze/causes/whatif_targets.h"
#include "analyze/replay/whatif_change.h"

#define WHATIF_CURVES_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(change, TEXT, KEY, \
      "`op` for `--scale`; `host`, `device` or `network` for that option; `work` for `--host` and `--device`.") \
    X(name, TEXT, KEY, "The op, label or kernel that `--scale` names.") \
    X(ranks, TEXT, KEY, "The ranks that change, as for `--on`; null for all.") \
    X(factor, REAL, KEY, "How many times as long that work takes.") \
    X(step_ns, DURATION, SAME, "The mean step with that change. With a factor of 1 it is the measured one.") \
    X(gain_pct, PERCENT, SAME, "How much shorter the step gets, as a share of the measured step.") \
    X(priority, NUMBER, KEY, "The finding whose cause this work is, as in `findings`; null if there is none.")

struct whatif_curves_row {
    WHATIF_CURVES_COLUMNS(ROW_FIELD)
};

enum { UNCHANGED = 20, POINTS = 2 * UNCHANGED + 1 }; // point i has the factor i / UNCHANGED
// A large run gets fewer curves, so that they cost it no more than reading does.
enum { FEWEST_CURVES = 4, MOST_CURVES = 40, NODES_FOR_ALL_CURVES = 2000000 };

static const double tolerance = 0.0025; // of the measured step

struct curve {
    double sums_ns[POINTS]; // over the counted steps of all jobs
    bool is_replayed[POINTS];
};

struct curves {
    const struct run_context *run;
    struct targets targets;
    struct curve *items; // by target; null until the first job has chosen those
    double counted_steps;
    const char *note;

    // Of the job at hand:
    const struct model *model;
    double measured_ns;
};

// ---- One curve of one job

struct curve_tracer {
    struct replay replay;
    struct change gone, change; // with the factor 0, and with the one at hand
    double steps_ns[POINTS];
    bool *is_replayed;
};

static void scale(float *factors, const float *gone, size_t count, float factor)
{
    for (size_t i = 0; gone && i < count; i++)
        factors[i] = gone[i] == 0 ? factor : 1;
}

static void replay_point(struct curve_tracer *tracer, int point)
{
    const struct model *model = tracer->replay.model;
    float factor = (float)point / UNCHANGED;
    scale(tracer->change.by_use, tracer->gone.by_use, model->uses.count, factor);
    scale(tracer->change.host_by_member, tracer->gone.host_by_member, model->members.count, factor);
    replay_run(&tracer->replay, &tracer->change);
    tracer->steps_ns[point] = replay_step_ns(&tracer->replay);
    tracer->is_replayed[point] = true;
}

static void draw_line(double *steps_ns, int from, int to)
{
    for (int point = from + 1; point < to; point++)
        steps_ns[point] = steps_ns[from] + (steps_ns[to] - steps_ns[from]) * (point - from) / (to - from);
}

// The ends and the middle are known. It recurses on halves of the few points.
static void trace_between(struct curve_tracer *tracer, int from, int to)
{
    double *steps_ns = tracer->steps_ns, allowed_ns = tolerance * steps_ns[UNCHANGED];
    int middle = (from + to) / 2;
    double on_line_ns = steps_ns[from] + (steps_ns[to] - steps_ns[from]) * (middle - from) / (to - from);
    bool is_straight = fabs(steps_ns[middle] - on_line_ns) <= allowed_ns;
    const int ends[] = {from, middle, to};
    for (const int *half = ends; half < ends + 2; half++) {
        if (is_straight || half[1] - half[0] < 2 || fabs(steps_ns[half[1]] - steps_ns[half[0]]) <= allowed_ns) {
            draw_line(steps_ns, half[0], half[1]);
        } else {
            replay_point(tracer, (half[0] + half[1]) / 2);
            trace_between(tracer, half[0], half[1]);
        }
    }
}

static bool remove_target(const struct model *model, const struct target *target, struct change *change)
{
    enum target_kind kind = target->kind;
    struct whatif whatif = {&(struct whatif_scale){target->name, 0}, kind == TARGET_OP,
                            .host = kind != TARGET_HOST && kind != TARGET_WORK,
                            .device = kind != TARGET_DEVICE && kind != TARGET_WORK, .network = kind != TARGET_NETWORK};
    bool found;
    if (!*target->ranks || ranges_read(model->heap, &whatif.ranks, target->ranks))
        whatif_change(&whatif, model, change, &found);
    return change->by_use && !heap_failed(model->heap);
}

static void trace_curve(void *argument, size_t index)
{
    const struct curves *curves = argument;
    const struct model *model = curves->model;
    struct curve *curve = &curves->items[index];
    struct curve_tracer tracer = {.steps_ns[UNCHANGED] = curves->measured_ns, .is_replayed = curve->is_replayed};
    if (!remove_target(model, &curves->targets.items[index], &tracer.gone) || !change_uses(model, &tracer.change) ||
        (tracer.gone.host_by_member && !change_hosts(model, &tracer.change)) || !replay_init(&tracer.replay, model))
        return;
    curve->is_replayed[UNCHANGED] = true;
    replay_point(&tracer, 0);
    replay_point(&tracer, POINTS - 1);
    trace_between(&tracer, 0, POINTS - 1);
    for (int point = 0; point < POINTS; point++)
        curve->sums_ns[point] += tracer.steps_ns[point] * model->counted_steps;
    replay_deinit(&tracer.replay);
    change_deinit(model, &tracer.change);
    change_deinit(model, &tracer.gone);
}

// ---- All of them

static void choose_curves(struct curves *curves, const struct replay *measured)
{
    const struct run_context *run = curves->run;
    const struct model *model = measured->model;
    size_t job_count = max_size(run->worker_count / model->members.count, 1);
    size_t affordable = NODES_FOR_ALL_CURVES / job_count / (model->node_count + (size_t)model_part_count(model) / 4);
    curves->targets = choose_targets(run->heap, measured, run->input(run, &finding_workers_analysis, false),
                                     min_size(max_size(affordable, FEWEST_CURVES), MOST_CURVES));
    curves->items = HEAP_ARRAY(run->heap, struct curve, curves->targets.count);
}

static void trace_job(void *context, struct model *model)
{
    struct curves *curves = context;
    struct replay measured;
    if (!model->counted_steps || !replay_init(&measured, model))
        return;
    if (!curves->items)
        choose_curves(curves, &measured);
    curves->model = model;
    curves->measured_ns = replay_step_ns(&measured);
    curves->counted_steps += model->counted_steps;
    replay_deinit(&measured);
    if (!heap_failed(curves->run->heap))
        parallel_for(model->pool, curves->targets.count, trace_curve, curves);
    const char *caveat = model_caveat(model);
    if (caveat && !curves->note)
        curves->note = heap_text(curves->run->heap, bytes_of(caveat));
}

static void conclude(const struct run_context *run, struct table *table)
{
    static const char *const words[] = {"op", "work", "host", "device", "network"};
    struct curves curves = {run};
    table->note = each_model(run, trace_job, &curves) ? curves.note : DAMAGED_SKELETON;
    for (size_t i = 0; curves.items && i < curves.targets.count; i++) {
        const struct target *target = &curves.targets.items[i];
        const struct curve *curve = &curves.items[i];
        int64_t measured_ns = duration_cell(curve->sums_ns[UNCHANGED] / curves.counted_steps);
        for (int point = 0; point < POINTS; point++) {
            if (!curve->is_replayed[point])
                continue;
            struct whatif_curves_row *row = table_add(table);
            row->change = table_intern_text(table, words[target->kind]);
            row->name = table_intern(table, target->name);
            row->ranks = table_intern_text(table, target->ranks);
            row->priority = target->priority;
            row->factor = real_cell((double)point / UNCHANGED);
            row->step_ns = duration_cell(curve->sums_ns[point] / curves.counted_steps);
            row->gain_pct = percent_cell(measured_ns - row->step_ns, measured_ns);
        }
    }
}

static const struct column columns[] = {WHATIF_CURVES_COLUMNS(COLUMN)};

const struct analysis whatif_curves_analysis = {
    .table = {"whatif_curves", "The length of a step if some work took from no time to twice as long.",
              "These are the answers of `whatif` for the fixes of the findings, the network, and the ops and ranks "
              "that are most on the critical path: up to 40 changes, and as few as 4 for a large run. At factors that "
              "are multiples of 0.05, the step lies on the straight line between the nearest rows, to within 0.5% of "
              "the measured step.",
              TABLE_COLUMNS(columns), .when_empty = "ops or device events"},
    .conclude = conclude,
    .inputs = (const struct analysis *const[]){REPLAY_INPUTS, &finding_workers_analysis, NULL},
};
