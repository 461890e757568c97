// The tables of a job's critical paths: by name (`critical_path`), by kind in each step (`critical_steps`), and how far
// each op is from them (`slack`). One pass over the models fills all three.
#include "analyze/replay/names.h"
#include "analyze/replay/replay.h"
#include "base/sort.h"

#define WHEN_EMPTY "ops or device events"
#define APPROXIMATE_COLUMN(X) \
    X(approximate, FLAG, MAX, \
      "Whether waits between streams had to be inferred, because the trace has no `cuda_sync` events.")

#define PATH_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(kind, TEXT, KEY, "`host`, `compute`, `communication`, `copy`, `launch_delay` or `gap`: see `critical_steps`.") \
    X(name, TEXT, KEY, "The innermost op, the call or the device event; null for a gap.") \
    X(path_ns, DURATION, SUM, \
      "Its time on the critical path. A worker's rows add up to the time of its counted steps.") \
    X(share_pct, PERCENT, NONE, "`path_ns` as a share of the counted steps.") \
    APPROXIMATE_COLUMN(X) \
    X(elsewhere_ns, DURATION, SUM, "The part of `path_ns` that ran on other workers, while this one waited for it.") \
    X(on_worker, TEXT, SAME, "The worker on which most of `path_ns` ran. Null if no worker has half of it.")

struct critical_path_row {
    PATH_COLUMNS(ROW_FIELD)
};

#define KIND_COLUMN(word, help) COLUMN(word##_ns, DURATION, MEAN, help)
#define STEP_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(step, LABEL, KEY, "As in `steps`.") \
    X(total_ns, DURATION, MEAN, "The step's length. The next six columns add up to it.")
#define LAST_STEP_COLUMNS(X) \
    APPROXIMATE_COLUMN(X) \
    X(elsewhere_ns, DURATION, MEAN, "The part of the path that ran on other workers.")

struct critical_steps_row {
    STEP_COLUMNS(ROW_FIELD)
    int64_t kinds_ns[SEGMENT_KIND_COUNT];
    LAST_STEP_COLUMNS(ROW_FIELD)
};

#define SLACK_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(kind, TEXT, KEY, "As in `critical_path`.") \
    X(name, TEXT, KEY, "The innermost op, the call or the device event.") \
    X(own_ns, DURATION, SUM, "Its self time in the counted steps, without any waiting.") \
    X(critical_ns, DURATION, SUM, \
      "The part of `own_ns` that has no slack: any delay there makes some worker's step end later.") \
    X(least_slack_ns, DURATION, MIN, \
      "The least slack of any of its calls: how much longer that call could take before a step ends later.") \
    X(mean_slack_ns, DURATION, MEAN, \
      "The mean slack of its calls, weighted by their time. Null if no step depends on them.")

struct slack_row {
    SLACK_COLUMNS(ROW_FIELD)
};

// ---- What is gathered

struct name_sum {
    size_t place; // of its worker
    uint32_t worker, name, on_worker;
    enum segment_kind kind;
    bool approximate;
    int64_t ns, elsewhere_ns, whole_ns;
    double critical_ns, least_slack_ns, slack_area, needed_ns;
};

struct step_sum {
    size_t place;
    uint32_t worker, label;
    bool approximate;
    int64_t total_ns, elsewhere_ns, kinds_ns[SEGMENT_KIND_COUNT];
};

struct path_tables {
    struct heap *heap;
    struct strpool texts;
    VEC(struct name_sum) path, slack;
    VEC(struct step_sum) steps;
    const char *note;
};

struct path_walk {
    struct path_tables *tables;
    const struct model *model;
    struct replay replay;
    const struct segment_name *names;
    uint32_t *texts; // by the model's name: the same among the tables'

    // Of one member:
    uint32_t member;
    struct map sums, shares; // by name and kind, the sum; by sum and member, its time there
    struct step_sum step;
    bool counted;
    int64_t left_ns;
};

static uint32_t text_of(struct path_walk *walk, uint32_t name)
{
    if (!walk->texts[name])
        walk->texts[name] = strpool_intern(&walk->tables->texts, model_name(walk->model, name));
    return walk->texts[name];
}

static struct name_sum new_sum(struct path_walk *walk, struct segment_name name)
{
    const struct member *member = &walk->model->members.items[walk->member];
    return (struct name_sum){member->place,
                             walk->step.worker,
                             text_of(walk, name.name),
                             .kind = name.kind,
                             .approximate = walk->step.approximate,
                             .least_slack_ns = INFINITY};
}

// ---- The path

static void charge(struct path_walk *walk, struct segment_name name, uint32_t member, double length_ns)
{
    int64_t ns = min_i64(duration_cell(length_ns), walk->left_ns);
    if (ns <= 0)
        return;
    walk->left_ns -= ns;
    walk->step.kinds_ns[name.kind] += ns;
    walk->step.elsewhere_ns += member == walk->member ? 0 : ns;
    struct name_sum *sum =
        walk->counted ? map_item(&walk->sums, map_pair(name.name, name.kind), &walk->tables->path, new_sum(walk, name))
                      : NULL;
    if (!sum)
        return;
    accumulate(&sum->ns, ns);
    accumulate(&sum->elsewhere_ns, member == walk->member ? 0 : ns);
    uint64_t *share_ns = map_at(&walk->shares, map_pair((uint32_t)(sum - walk->tables->path.items), member));
    *share_ns += (uint64_t)ns;
    // `critical_ns` holds the greatest share so far.
    if ((double)*share_ns > sum->critical_ns) {
        sum->critical_ns = (double)*share_ns;
        sum->on_worker = member;
    }
}

// The event that a launch starts is the first part of its node that is no gap, or else that of the next node.
static uint32_t launched_name(const struct path_walk *walk, uint32_t index)
{
    const struct model *model = walk->model;
    for (uint32_t part = model->nodes[index].first_part; part < model_part_count(model); part++) {
        const struct model_path *path = path_of_use(model, model->part_uses[part]);
        if (path->name || part > model->nodes[index].first_part)
            return path->name;
    }
    return 0;
}

static void walk_step(struct path_walk *walk, const struct model_step *step)
{
    const struct model *model = walk->model;
    const struct segment_name gap = {0, SEGMENT_gap};
    walk->left_ns = step->length_ns;
    walk->counted = step->counted;
    for (uint32_t index = step->end; walk->left_ns > 0;) {
        const struct node *node = &model->nodes[index];
        for (uint32_t part = node[1].first_part; part-- > node->first_part;) {
            const struct use *use = &model->uses.items[model->part_uses[part]];
            charge(walk, walk->names[use->path], use->member, model->parts_ns[part]);
        }
        const struct edge *edge = replay_critical_edge(&walk->replay, index);
        if (!edge)
            break;
        if (edge->lag_ns > 0)
            charge(walk,
                   edge->kind == EDGE_LAUNCH ? (struct segment_name){launched_name(walk, index), SEGMENT_launch_delay}
                                             : gap,
                   model_member_of(model, index), edge->lag_ns);
        index = edge->from;
    }
    while (walk->left_ns > 0)
        charge(walk, gap, walk->member, (double)walk->left_ns);
}

static void walk_member(struct path_walk *walk)
{
    const struct model *model = walk->model;
    const struct member *member = &model->members.items[walk->member];
    struct path_tables *tables = walk->tables;
    size_t first = tables->path.count;
    int64_t whole_ns = 0;
    walk->sums = (struct map){.heap = tables->heap};
    walk->shares = (struct map){.heap = model->heap};
    for (const struct model_step *step = model->steps.items + member->first_step;
         step < model->steps.items + member->end_step; step++) {
        walk->step = (struct step_sum){member->place, walk->step.worker, text_of(walk, step->label),
                                       walk->step.approximate, step->length_ns};
        walk_step(walk, step);
        vec_push(tables->heap, &tables->steps, walk->step);
        accumulate(&whole_ns, step->counted ? step->length_ns : 0);
    }
    for (size_t i = first; i < tables->path.count; i++) {
        struct name_sum *sum = &tables->path.items[i];
        sum->whole_ns = whole_ns;
        sum->on_worker = 2 * sum->critical_ns > (double)sum->ns
                             ? strpool_intern(&tables->texts, model->members.items[sum->on_worker].name)
                             : 0;
    }
    map_deinit(&walk->sums);
    map_deinit(&walk->shares);
}

// ---- Slack

// By node: how much later it could be without a counted step ending later. Null when the heap fails.
static double *slack_of_nodes(const struct model *model)
{
    double *slack_ns = HEAP_ARRAY(model->heap, double, model->node_count);
    if (!slack_ns)
        return NULL;
    for (uint32_t node = 0; node < model->node_count; node++)
        slack_ns[node] = INFINITY;
    VEC_EACH (step, &model->steps)
        slack_ns[step->end] = step->counted ? 0 : slack_ns[step->end];
    for (uint32_t at = model->node_count; at-- > 0;) {
        const struct node *node = &model->nodes[model->order[at]];
        for (const struct edge *edge = model->edges + node->first_edge; edge < model->edges + node[1].first_edge;
             edge++)
            slack_ns[edge->from] = fmin(slack_ns[edge->from], slack_ns[model->order[at]] + edge->slack_ns);
    }
    return slack_ns;
}

static void sum_slack(struct path_walk *walk, const double *slack_ns)
{
    const struct model *model = walk->model;
    CLEANUP(map_deinit) struct map sums = {.heap = walk->tables->heap};
    EACH_NODE (node, model, &model->members.items[walk->member]) {
        double node_ns = slack_ns[node - model->nodes];
        if (!node_is_counted(model, node))
            continue;
        EACH_PART (part, node) {
            struct segment_name name = walk->names[model->uses.items[model->part_uses[part]].path];
            double ns = model->parts_ns[part];
            struct name_sum *sum =
                name.name ? map_item(&sums, map_pair(name.name, name.kind), &walk->tables->slack, new_sum(walk, name))
                          : NULL;
            if (!sum)
                continue;
            accumulate(&sum->ns, duration_cell(ns));
            sum->critical_ns += node_ns == 0 ? ns : 0;
            sum->least_slack_ns = fmin(sum->least_slack_ns, node_ns);
            sum->needed_ns += isfinite(node_ns) ? ns : 0;
            sum->slack_area += isfinite(node_ns) ? ns * node_ns : 0;
        }
    }
}

// ---- All jobs

static void walk_job(void *context, struct model *model)
{
    struct path_walk walk = {context, model, .names = segment_names(model),
                             .texts = HEAP_ARRAY(model->heap, uint32_t, strpool_size(&model->names))};
    const double *slack_ns = slack_of_nodes(model);
    if (!replay_init(&walk.replay, model))
        return;
    const char *caveat = model_caveat(model);
    if (caveat && !walk.tables->note)
        walk.tables->note = heap_text(walk.tables->heap, bytes_of(caveat));
    for (; walk.member < model->members.count; walk.member++) {
        const struct member *member = &model->members.items[walk.member];
        if (!(member->flags & SKELETON_WORKS))
            continue;
        walk.step.worker = strpool_intern(&walk.tables->texts, member->name);
        walk.step.approximate = member->flags & SKELETON_GUESSED;
        walk_member(&walk);
        sum_slack(&walk, slack_ns);
    }
}

static bool step_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct step_sum *)a)->place < ((const struct step_sum *)b)->place;
}

static void build_tables(const struct run_context *run, void *value)
{
    struct path_tables *tables = value;
    tables->heap = tables->texts.heap = run->heap;
    if (!each_model(run, walk_job, tables))
        tables->note = DAMAGED_SKELETON;
    vec_sort(run->heap, &tables->steps, step_before, NULL);
}

static const struct path_tables *tables_of(const struct run_context *run, struct table *table)
{
    static const struct run_cached key = {sizeof(struct path_tables), build_tables};
    static const struct path_tables none;
    const struct path_tables *tables = run_cached(run, &key);
    table->note = tables ? tables->note : NULL;
    return tables ? tables : &none;
}

static int64_t text_cell(struct table *table, const struct path_tables *tables, uint32_t text)
{
    return table_intern(table, strpool_get(&tables->texts, text));
}

static void conclude_path(const struct run_context *run, struct table *table)
{
    const struct path_tables *tables = tables_of(run, table);
    VEC_EACH (sum, &tables->path) {
        struct critical_path_row *row = table_add(table);
        row->worker = text_cell(table, tables, sum->worker);
        row->kind = table_intern_text(table, segment_words[sum->kind]);
        row->name = text_cell(table, tables, sum->name);
        row->path_ns = sum->ns;
        row->share_pct = percent_cell(sum->ns, sum->whole_ns);
        row->approximate = sum->approximate;
        row->elsewhere_ns = sum->elsewhere_ns;
        row->on_worker = text_cell(table, tables, sum->on_worker);
    }
}

static void conclude_steps(const struct run_context *run, struct table *table)
{
    const struct path_tables *tables = tables_of(run, table);
    VEC_EACH (sum, &tables->steps) {
        struct critical_steps_row *row = table_add(table);
        row->worker = text_cell(table, tables, sum->worker);
        row->step = table_label(table, strpool_get(&tables->texts, sum->label));
        row->total_ns = sum->total_ns;
        memcpy(row->kinds_ns, sum->kinds_ns, sizeof row->kinds_ns);
        row->approximate = sum->approximate;
        row->elsewhere_ns = sum->elsewhere_ns;
    }
}

static void conclude_slack(const struct run_context *run, struct table *table)
{
    const struct path_tables *tables = tables_of(run, table);
    VEC_EACH (sum, &tables->slack) {
        struct slack_row *row = table_add(table);
        row->worker = text_cell(table, tables, sum->worker);
        row->kind = table_intern_text(table, segment_words[sum->kind]);
        row->name = text_cell(table, tables, sum->name);
        row->own_ns = sum->ns;
        row->critical_ns = duration_cell(sum->critical_ns);
        row->least_slack_ns = isfinite(sum->least_slack_ns) ? duration_cell(sum->least_slack_ns) : UNKNOWN;
        row->mean_slack_ns = sum->needed_ns > 0 ? duration_cell(sum->slack_area / sum->needed_ns) : UNKNOWN;
    }
}

static const struct analysis *const inputs[] = {REPLAY_INPUTS, NULL};
static const struct column path_columns[] = {PATH_COLUMNS(COLUMN)}, slack_columns[] = {SLACK_COLUMNS(COLUMN)};
static const struct column step_columns[] = {STEP_COLUMNS(COLUMN) SEGMENT_KINDS(KIND_COLUMN) LAST_STEP_COLUMNS(COLUMN)};

const struct analysis critical_path_analysis = {
    .table =
        {"critical_path", "The ops, kernels and transfers on the critical path, which sets the length of a step.",
         "The path is traced back from whatever ends last in each counted step. Where a worker waited for another, the "
         "path continues on that other worker. Only speeding up work on the path makes the step shorter.",
         TABLE_COLUMNS(path_columns), .largest_first = "path_ns", .when_empty = WHEN_EMPTY},
    .conclude = conclude_path,
    .inputs = inputs,
};

const struct analysis critical_steps_analysis = {
    .table = {"critical_steps", "The critical path of each step, split by kind of work.", TABLE_COLUMNS(step_columns),
              .when_empty = WHEN_EMPTY},
    .conclude = conclude_steps,
    .inputs = inputs,
};

const struct analysis slack_analysis = {
    .table = {"slack", "How much longer each op could take before a step ends later.",
              "Slack is shared along a chain of work: if one op uses it up, those after it have none.",
              TABLE_COLUMNS(slack_columns), .largest_first = "own_ns", .when_empty = WHEN_EMPTY},
    .conclude = conclude_slack,
    .inputs = inputs,
};
