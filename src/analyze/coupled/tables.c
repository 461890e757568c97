// Each table is concluded from the run's call tree (run.h) or its groups of PETs (groups.h).
#include "analyze/coupled/tables.h"

#include "analyze/coupled/groups.h"
#include "analyze/coupled/run.h"
#include "analyze/findings/wording.h"

// ---- `stages`

enum model_stage { STAGE_RUN, STAGE_INITIALIZE, STAGE_FINALIZE, STAGE_OTHER, STAGE_COUNT };

// Text has no field for a phase's method, so its label tells: "Init 1", "IPDv03p1", "FinalizePhase1".
static enum model_stage stage_of(struct bytes label)
{
    if (bytes_starts(label, "Init") || bytes_starts(label, "IPD"))
        return STAGE_INITIALIZE;
    return bytes_starts(label, "Final") ? STAGE_FINALIZE : STAGE_OTHER;
}

static void sum_stages(const struct coupled_run *run, int64_t *stages_ns)
{
    bool *in_phase = HEAP_ARRAY(run->heap, bool, run->path_count);
    for (uint32_t id = 1; in_phase && run->driver && id < run->path_count; id++) {
        const struct coupled_path *path = &run->paths[id];
        in_phase[id] = in_phase[path->parent] || path->parsed.component.size;
        if (in_phase[id] && !in_phase[path->parent])
            accumulate(&stages_ns[stage_of(path->parsed.label)], path->most.ns);
    }
    stages_ns[STAGE_RUN] = run->run_ns;
    int64_t known_ns =
        add_saturating(run->run_ns, add_saturating(stages_ns[STAGE_INITIALIZE], stages_ns[STAGE_FINALIZE]));
    stages_ns[STAGE_OTHER] = max_i64(run->whole_ns - known_ns, 0);
}

static void conclude_stages(const struct run_context *ctx, struct table *table)
{
    static const char *const words[STAGE_COUNT] = {"run", "initialize", "finalize", "other"};
    struct coupled_run run;
    if (!coupled_run_of(ctx, &run))
        return;
    int64_t stages_ns[STAGE_COUNT] = {0}, all_ns = 0;
    sum_stages(&run, stages_ns);
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        accumulate(&all_ns, stages_ns[stage]);
    for (int stage = 0; stage < STAGE_COUNT; stage++) {
        if (stage != STAGE_RUN && !stages_ns[stage])
            continue;
        struct stages_row *row = table_add(table);
        row->stage = table_intern_text(table, words[stage]);
        row->total_ns = stages_ns[stage];
        row->share_pct = percent_cell(stages_ns[stage], all_ns);
        row->driver = stage == STAGE_RUN && run.driver ? table_intern(table, run.paths[run.driver].name) : UNKNOWN;
        row->partial = run.partial;
        row->left_out = (int64_t)run.left_out_count;
    }
}

static const struct column stages_columns[] = {STAGES_COLUMNS(COLUMN)};

const struct analysis stages_analysis = {
    .table = {"stages", "A coupled model's time in initialization, the run phase and finalization.",
              TABLE_COLUMNS(stages_columns), .when_empty = "an ESMF trace or profile"},
    .conclude = conclude_stages,
    COUPLED_INPUTS,
};

// ---- `components`

static void add_groups(const struct coupled_run *run, struct table *table)
{
    struct pet_groups groups;
    if (!pet_groups_of(run, &groups) || (groups.members.count == 1 && !groups.members.items->component.size))
        return;
    VEC_EACH (group, &groups.groups) {
        size_t count = group->pets.count;
        int64_t pets = table_intern_text(table, say_workers(run->heap, group->pets.items, &group->pets.count));
        for (const struct group_member *member = group->members; member < group->members + group->member_count;
             member++) {
            struct components_row *row = table_add(table);
            row->component = table_intern(table, member->component);
            row->group = member->group + 1;
            row->pets = pets;
            row->pet_count = (int64_t)count;
            row->work_ns = time_each(member->work_ns, count);
            row->group_work_ns = time_each(group->work_ns, count);
            row->waiting_ns = time_each(group->waiting_ns, count);
            row->better_count = (int64_t)group->better_count;
            row->better_work_ns = time_each(group->work_ns, group->better_count);
            row->saving_ns = groups.saving_ns;
            row->petlist_bounds = table_intern_text(table, member->bounds);
            row->part_of = table_intern(table, member->owner);
            row->sampled = groups.has_gaps;
        }
    }
}

static void add_summed(const struct coupled_run *run, struct table *table)
{
    struct summed_components components = summed_components_of(run);
    VEC_EACH (component, &components) {
        struct components_row *row = table_add(table);
        row->component = table_intern(table, component->name);
        row->pet_count = run->paths[component->largest_phase].pets;
        row->work_ns = component->work_ns;
    }
}

static void conclude_components(const struct run_context *ctx, struct table *table)
{
    struct coupled_run run;
    if (coupled_run_of(ctx, &run))
        (run.source == SOURCE_SUMMARY ? add_summed : add_groups)(&run, table);
}

static const struct column components_columns[] = {COMPONENTS_COLUMNS(COLUMN)};

const struct analysis components_analysis = {
    .table = {"components", "Work and waiting by component of a coupled model, and a better split of the PETs.",
              "There is a row for each component of each group. The split assumes that work scales perfectly and that "
              "the groups run side by side. It has no `petlist_bounds` if it saves nothing, if PETs are missing, or if "
              "a component's PETs would not be one range. An ESMF summary file gives only `pet_count` and `work_ns`, "
              "which is then the sum of each phase's maximum time.",
              TABLE_COLUMNS(components_columns), .when_empty = "an ESMF trace or profile with components"},
    .conclude = conclude_components,
    COUPLED_INPUTS,
};

// ---- `run_regions`

static void conclude_run_regions(const struct run_context *ctx, struct table *table)
{
    struct coupled_run run;
    uint32_t *paths = coupled_run_of(ctx, &run) ? HEAP_ARRAY(ctx->heap, uint32_t, run.path_count) : NULL;
    for (uint32_t id = 1; paths && id < run.path_count; id++) {
        const struct coupled_path *path = &run.paths[id];
        if (!path->in_run && id != run.driver)
            continue;
        struct extreme figure = path->waiting ? path->least_self : path->most_self;
        struct run_regions_row *row = table_add(table);
        row->path = paths[id] = table_path(table, paths[path->parent], path->name);
        row->waiting = path->waiting;
        row->self_ns = figure.ns;
        row->share_pct = percent_cell(figure.ns, run.run_ns);
        row->pet = figure.pet;
        row->calls = figure.calls;
        row->mean_self_ns = (int64_t)(path->self_ns / path->pets);
        row->pet_count = path->pets;
    }
}

static const struct column run_regions_columns[] = {RUN_REGIONS_COLUMNS(COLUMN)};

const struct analysis run_regions_analysis = {
    .table =
        {"run_regions", "Time by region in a coupled model's run phase, with work and waiting kept apart.",
         "PETs that arrive early wait for the others, so a waiting region is shown with its time on the PET that waits "
         "least. For a summary file, self time is a path's maximum, minimum or mean total minus that of its children.",
         TABLE_COLUMNS(run_regions_columns), .largest_first = "self_ns", .when_empty = "an ESMF trace or profile"},
    .conclude = conclude_run_regions,
    COUPLED_INPUTS,
};
