// The rule for the finding that one component of a coupled model has too few PETs for its work, so that the others wait
// for it.
#include "analyze/coupled/groups.h"
#include "analyze/coupled/imbalance.h"
#include "analyze/coupled/split.h"
#include "analyze/findings/rule.h"
#include "base/text.h"

enum { LEAST_SAVING_PCT = 10, MOST_GROUPS_NAMED = 8, MOST_MEMBERS_NAMED = 3, MOST_LINES = 16 };
enum { LEAST_WORK_PCT = 50, LEAST_CONNECTOR_PCT = 20 }; // for a summary

static bool reaches(int64_t part_ns, int64_t whole_ns, int pct)
{
    return part_ns > 0 && (__int128)part_ns * 100 >= (__int128)whole_ns * pct;
}

static void add_group_name(struct buffer *text, const struct pet_group *group)
{
    for (size_t i = 0; i < min_size(group->member_count, MOST_MEMBERS_NAMED); i++) {
        struct bytes name = group->members[i].component;
        buffer_format(text, "%s%s", i ? "+" : "", name.size ? say_name(text->heap, name) : "those without a component");
    }
    buffer_repeat(text, "+...", group->member_count > MOST_MEMBERS_NAMED);
}

static const char *describe(const struct coupled_run *run, const struct pet_groups *groups)
{
    const struct pet_group *slow = groups->limiting;
    double work_ns = 0, waiting_ns = 0;
    size_t count = 0;
    VEC_EACH (group, &groups->groups) {
        if (group == slow)
            continue;
        work_ns += group->work_ns;
        waiting_ns += group->waiting_ns;
        count += group->pets.count;
    }
    struct heap *heap = run->heap;
    struct buffer text = {.heap = heap};
    add_group_name(&text, slow);
    buffer_format(&text, " has %s of work per PET, on %s. On the other %s the mean is %s of work and %s of waiting.%s",
                  say_duration(heap, time_each(slow->work_ns, slow->pets.count)),
                  say_counted(heap, (int64_t)slow->pets.count, "PET"), say_counted(heap, (int64_t)count, "PET"),
                  say_duration(heap, time_each(work_ns, count)), say_duration(heap, time_each(waiting_ns, count)),
                  coupled_caveat(run));
    return buffer_text(&text);
}

static void add_bounds(struct buffer *text, const struct pet_groups *groups)
{
    size_t count = 0;
    VEC_EACH (member, &groups->members)
        count += member->bounds != NULL;
    VEC_EACH (member, &groups->members)
        if (member->bounds && count <= MOST_LINES)
            buffer_format(text, "\n  %s", member->bounds);
}

static void add_moves(struct buffer *text, const struct pet_groups *groups)
{
    size_t count = 0;
    buffer_add_text(text, "Move PETs:");
    VEC_EACH (group, &groups->groups) {
        if (group->better_count == group->pets.count || ++count > MOST_GROUPS_NAMED)
            continue;
        buffer_add_text(text, count > 1 ? ", " : " ");
        add_group_name(text, group);
        buffer_format(text, " from %zu to %zu", group->pets.count, group->better_count);
    }
    buffer_repeat(text, ", and more", count > MOST_GROUPS_NAMED);
}

// The options of the `whatif` that gives the split. Null if they would be too long or too large.
static const char *split_options(struct heap *heap, const struct pet_groups *groups)
{
    size_t total = 0;
    VEC_EACH (group, &groups->groups)
        total += min_size(group->likely_count, SPLIT_MOST_PETS + 1);
    if (total > SPLIT_MOST_PETS || (groups->has_gaps && groups->groups.count > MOST_LINES))
        return NULL;
    if (!groups->has_gaps)
        return heap_format(heap, "--total %zu", total);
    struct buffer counts = {.heap = heap}, text = {.heap = heap};
    VEC_EACH (group, &groups->groups)
        buffer_format(&counts, "%s%s=%zu", counts.count ? "," : "", pet_group_key(heap, groups, group),
                      group->likely_count);
    buffer_add_text(&text, "--pets ");
    text_add_shell_word(&text, buffer_bytes(&counts));
    return buffer_text(&text);
}

static const char *advise(struct heap *heap, const struct pet_groups *groups, bool has_command)
{
    struct buffer text = {.heap = heap};
    if (groups->has_gaps) {
        buffer_add_text(&text, "Give ");
        add_group_name(&text, groups->limiting);
        buffer_add_text(&text,
                        " more of the PETs. Only some PETs were recorded completely. To get the configuration lines, ");
        buffer_add_text(&text, has_command
                                   ? "put the real PET counts in this `whatif` command, whose counts are only estimates"
                                   : "give `whatif` the real counts with --pets");
    } else {
        add_moves(&text, groups);
    }
    buffer_add_text(&text, ". The saving assumes that work scales perfectly and that the components run side by side. "
                           "To try other splits, give `whatif` a --total, or a component's --min or --multiple.");
    add_bounds(&text, groups);
    return buffer_text(&text);
}

static void judge_groups(const struct coupled_run *run, struct table *table)
{
    struct pet_groups groups;
    if (!pet_groups_of(run, &groups) || !reaches(groups.saving_ns, run->run_ns, LEAST_SAVING_PCT))
        return;
    const struct pet_group *slow = groups.limiting;
    const char *whatif = split_options(run->heap, &groups);
    finding_add(table, &(struct finding){
                           .kind = FINDING_slow_component,
                           .worker = bytes_of(heap_format(run->heap, "%lld", (long long)slow->members->slowest_pet)),
                           .workers = slow->pets.items,
                           .worker_count = slow->pets.count,
                           .subject = coupled_path_text(run, slow->members->largest_phase),
                           .at_stake_ns = groups.saving_ns,
                           .whole_ns = run->run_ns,
                           .message = describe(run, &groups),
                           .whatif = whatif,
                           .advice = advise(run->heap, &groups, whatif),
                           .evidence = {"components"},
                       });
}

// ---- A summary, which does not say which PETs run what

static const struct coupled_path *longest_connector(const struct coupled_run *run)
{
    const struct coupled_path *longest = run->paths;
    for (const struct coupled_path *path = run->paths; path < run->paths + run->path_count; path++)
        if (path->in_run && path->parsed.is_connector && path->most.ns > longest->most.ns)
            longest = path;
    return longest;
}

static bool is_slow_through_imbalance(const struct coupled_run *run, struct bytes component)
{
    struct imbalances imbalances = imbalances_of(run);
    VEC_EACH (imbalance, &imbalances)
        if (bytes_equal(run->paths[run->paths[imbalance->path].work_phase].parsed.component, component))
            return true;
    return false;
}

static void judge_summary(const struct coupled_run *run, struct table *table)
{
    struct heap *heap = run->heap;
    const struct summed_component *slow = summed_components_of(run).items;
    const struct coupled_path *connector = longest_connector(run);
    if (!slow || !reaches(slow->work_ns, run->run_ns, LEAST_WORK_PCT) ||
        !reaches(connector->most.ns, run->run_ns, LEAST_CONNECTOR_PCT) || is_slow_through_imbalance(run, slow->name))
        return;
    const char *name = say_name(heap, slow->name);
    finding_add(table,
                &(struct finding){
                    .kind = FINDING_slow_component,
                    .subject = coupled_path_text(run, slow->largest_phase),
                    .message = heap_format(
                        heap, "%s takes %s of the run phase's %s, while PETs wait for up to %s in %s.%s", name,
                        say_duration(heap, slow->work_ns), say_duration(heap, run->run_ns),
                        say_duration(heap, connector->most.ns), say_name(heap, connector->name), coupled_caveat(run)),
                    .advice = heap_format(heap,
                                          "Give %s more of the PETs. To learn how many, record each PET's profile, "
                                          "with ESMF_RUNTIME_PROFILE_OUTPUT=BINARY.",
                                          name),
                    .evidence = {"components"},
                });
}

static void conclude(const struct run_context *ctx, struct table *table)
{
    struct coupled_run run;
    if (coupled_run_of(ctx, &run))
        (run.source == SOURCE_SUMMARY ? judge_summary : judge_groups)(&run, table);
}

const struct analysis slow_component_rule = {RULE(slow_component), .conclude = conclude, COUPLED_INPUTS};
