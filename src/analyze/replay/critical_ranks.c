// The table `critical_ranks`: a job's one critical path, from rank to rank, with its times. The model has only
// durations, so its nodes get their instants back from the calls that end at them.
#include "analyze/collectives/job_tables.h"
#include "analyze/replay/instants.h"
#include "analyze/replay/names.h"
#include "analyze/replay/replay.h"
#include "stats/cutoff.h"

enum { MOST_ROWS = 16384 }; // of a job

#define CRITICAL_RANKS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(step, LABEL, KEY, "As in `steps`; null between them.") \
    X(start_ns, TIME, MIN, "When the path comes to this worker or step, on the worker's own clock.") \
    X(dur_ns, DURATION, SUM, "How long it stays.") \
    X(name, TEXT, KEY, "What has the most of that time, as in `critical_path`.") \
    X(top_ns, DURATION, SUM, "Its part of `dur_ns`.") \
    X(partial, FLAG, MAX, "The table has only the job's longest stretches.")

struct critical_ranks_row {
    CRITICAL_RANKS_COLUMNS(ROW_FIELD)
};

// A stretch of the path within one step of one member. Its times count from the run's start.
struct leg {
    uint32_t member, step, name;
    double start_ns, end_ns, name_ns;
};

struct job_walk {
    const struct run_context *run;
    const struct model *model;
    struct replay replay;
    const struct segment_name *names;
    double *instants_ns;  // by node of a member: when it ends
    VEC(struct leg) legs; // the last first
    struct leg leg;       // that is being walked
    double *sums_ns;      // by name, in that one
    VEC(uint32_t) summed; // the names that have a sum
};

static double call_start_ns(const struct job_walk *walk, uint32_t call)
{
    return (double)job_time_cell(walk->run, walk->model->job->calls.items[call].start_ns);
}

// Moves each member's instants onto its clock. A node ends with the last of its calls.
static void place_instants(struct job_walk *walk)
{
    const struct model *model = walk->model;
    double *instants_ns = walk->instants_ns;
    for (size_t i = 0; i < model->members.count; i++) {
        const struct job_member *known = &model->job->members.items[i];
        double origin_ns = NAN;
        for (uint32_t call = known->first_call; call < known->first_call + known->call_count; call++)
            if (model->calls[call].end != NO_NODE)
                origin_ns = fmax(origin_ns, call_start_ns(walk, call) +
                                                (double)job_call_length(&model->job->calls.items[call]) -
                                                instants_ns[model->calls[call].end]);
        for (uint32_t node = model->members.items[i].first_node; node < model->members.items[i].end_node; node++)
            instants_ns[node] += origin_ns;
    }
}

// The counted step that ends last on the aligned clocks; null if there is none.
static const struct model_step *last_step(const struct job_walk *walk)
{
    const struct model_step *last = NULL;
    double last_ns = -INFINITY;
    VEC_EACH (step, &walk->model->steps) {
        double end_ns = walk->instants_ns[step->end] + (double)walk->model->job->members.items[step->member].clock_ns;
        if (step->counted && end_ns > last_ns) {
            last = step;
            last_ns = end_ns;
        }
    }
    return last;
}

static void sum_names(struct job_walk *walk, const struct node *node)
{
    const struct model *model = walk->model;
    EACH_PART (part, node) {
        uint32_t name = walk->names[model->uses.items[model->part_uses[part]].path].name;
        if (!name || model->parts_ns[part] <= 0)
            continue;
        if (walk->sums_ns[name] == 0)
            vec_push(model->heap, &walk->summed, name);
        walk->sums_ns[name] += model->parts_ns[part];
    }
}

static void close_leg(struct job_walk *walk, double start_ns)
{
    struct leg leg = walk->leg;
    leg.start_ns = start_ns;
    VEC_EACH (name, &walk->summed) {
        if (walk->sums_ns[*name] > leg.name_ns) {
            leg.name = *name;
            leg.name_ns = walk->sums_ns[*name];
        }
        walk->sums_ns[*name] = 0;
    }
    walk->summed.count = 0;
    if (leg.end_ns > leg.start_ns)
        vec_push(walk->model->heap, &walk->legs, leg);
}

// From a meeting to the call that completed it; NO_INDEX if the model lacks that.
static uint32_t last_arrival(const struct job_walk *walk, uint32_t index)
{
    const struct model *model = walk->model;
    const struct edge *edge = replay_critical_edge(&walk->replay, index);
    for (; edge && edge->from >= model->first_meeting; edge = replay_critical_edge(&walk->replay, index))
        index = edge->from;
    const struct meeting *meeting = &model->job->meetings.items[index - model->first_meeting];
    for (uint32_t i = 0; edge && i < meeting->arrival_count; i++) {
        uint32_t call = model->job->arrivals.items[meeting->first_arrival + i].call;
        if (model->calls[call].arrival == edge->from)
            return call;
    }
    return NO_INDEX;
}

static void walk_back(struct job_walk *walk, const struct model_step *step)
{
    const struct model *model = walk->model;
    const struct member *members = model->members.items;
    walk->leg =
        (struct leg){step->member, (uint32_t)(step - model->steps.items), .end_ns = walk->instants_ns[step->end]};
    for (uint32_t index = step->end;;) {
        const struct node *node = &model->nodes[index];
        const struct edge *edge = replay_critical_edge(&walk->replay, index);
        double ready_ns = walk->instants_ns[index] - node_own_ns(model, node);
        sum_names(walk, node);
        uint32_t call = edge && edge->from >= model->first_meeting ? last_arrival(walk, edge->from) : NO_INDEX;
        index = call != NO_INDEX ? model->calls[call].arrival : edge ? edge->from : NO_NODE;
        if (index >= model->first_meeting || index == members[walk->leg.member].first_node) {
            close_leg(walk, ready_ns);
            return;
        }
        struct leg next = {call != NO_INDEX ? model->job->calls.items[call].member : walk->leg.member,
                           model->nodes[index].step, .end_ns = walk->instants_ns[index]};
        bool crosses = next.member != walk->leg.member;
        if (!crosses && next.step == walk->leg.step)
            continue;
        close_leg(walk, crosses ? ready_ns : next.end_ns);
        next.end_ns = crosses ? call_start_ns(walk, call) : next.end_ns;
        walk->leg = next;
    }
}

static void add_legs(const struct job_walk *walk, struct table *table)
{
    const struct model *model = walk->model;
    double *lengths_ns = HEAP_ARRAY(model->heap, double, walk->legs.count);
    if (heap_failed(model->heap))
        return;
    for (size_t i = 0; i < walk->legs.count; i++)
        lengths_ns[i] = walk->legs.items[i].end_ns - walk->legs.items[i].start_ns;
    struct cutoff cutoff = cutoff_of(model->heap, lengths_ns, walk->legs.count, MOST_ROWS);
    for (size_t i = walk->legs.count; i-- > 0;) {
        const struct leg *leg = &walk->legs.items[i];
        if (!cutoff_keeps(&cutoff, leg->end_ns - leg->start_ns))
            continue;
        struct critical_ranks_row *row = table_add(table);
        row->worker = table_intern(table, model->members.items[leg->member].name);
        if (leg->step != NO_INDEX)
            row->step = table_label(table, model_name(model, model->steps.items[leg->step].label));
        row->start_ns = duration_cell(leg->start_ns);
        row->dur_ns = duration_cell(leg->end_ns - leg->start_ns);
        row->name = table_intern(table, model_name(model, leg->name));
        row->top_ns = leg->name ? min_i64(duration_cell(leg->name_ns), row->dur_ns) : UNKNOWN;
        row->partial = cutoff.drops_any;
    }
}

struct path_output {
    const struct run_context *run;
    struct table *table;
};

static bool has_ranks(const struct job *job) { return job && job->members.count > 1 && job->meetings.count; }

static void walk_job(void *context, struct model *model)
{
    const struct path_output *output = context;
    if (!has_ranks(model->job))
        return;
    struct job_walk walk = {output->run, model, .names = segment_names(model), .instants_ns = node_ends(model),
                            .sums_ns = HEAP_ARRAY(model->heap, double, strpool_size(&model->names))};
    if (!replay_init(&walk.replay, model))
        return;
    const char *caveat = model_caveat(model);
    if (caveat && !output->table->note)
        output->table->note = heap_text(output->run->heap, bytes_of(caveat));
    place_instants(&walk);
    const struct model_step *step = last_step(&walk);
    if (step)
        walk_back(&walk, step);
    add_legs(&walk, output->table);
}

static void conclude(const struct run_context *run, struct table *table)
{
    const struct jobs *jobs = run_jobs(run);
    bool any = false;
    for (size_t i = 0; jobs && i < jobs->count; i++)
        any |= has_ranks(&jobs->items[i]);
    if (any && !each_model(run, walk_job, &(struct path_output){run, table}))
        table->note = DAMAGED_SKELETON;
}

static const struct column columns[] = {CRITICAL_RANKS_COLUMNS(COLUMN)};

const struct analysis critical_ranks_analysis = {
    .table = {"critical_ranks", "The critical path of the whole job, from rank to rank.",
              "It is walked back from the counted step that ends last. Where a call waited, it goes on in the worker "
              "that came last. Add a worker's `clock_offset_ns` in `layout` to put the rows on one clock. A job keeps "
              "its 16,384 longest rows.",
              TABLE_COLUMNS(columns),
              .when_empty = "the same collective calls on two or more ranks, or messages between them"},
    .conclude = conclude,
    .inputs = (const struct analysis *const[]){REPLAY_INPUTS, NULL},
};
