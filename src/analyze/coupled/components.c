#include "analyze/coupled/components.h"

#include "analyze/coupled/groups.h"
#include "analyze/findings/wording.h"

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

static void conclude(const struct run_context *ctx, struct table *table)
{
    struct coupled_run run;
    if (coupled_run_of(ctx, &run))
        (run.source == SOURCE_SUMMARY ? add_summed : add_groups)(&run, table);
}

static const struct column columns[] = {COMPONENTS_COLUMNS(COLUMN)};

const struct analysis components_analysis = {
    .table = {"components", "A coupled model's components: their PETs, work and waiting, and a better split.",
              "There is a row for each component of each group. The split assumes that work scales perfectly and that "
              "the groups run side by side. It has no `petlist_bounds` if it saves nothing, if PETs are missing, or if "
              "a component's PETs would not be one range. A summary file gives only `pet_count` and, as `work_ns`, "
              "the sum of the greatest totals of the component's phases.",
              TABLE_COLUMNS(columns), .when_empty = "an ESMF trace or profile with components"},
    .conclude = conclude,
    COUPLED_INPUTS,
};
