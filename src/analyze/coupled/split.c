// Rebuilds the groups from `components`, finds their real sizes from the counts that were given, raises each to its
// minimum, and hands out the rest of the total. The run phase changes by as much as the busiest PET's work does.
#include "analyze/coupled/split.h"

#include "analyze/coupled/groups.h"
#include "analyze/coupled/tables.h"
#include "analyze/findings/wording.h"
#include "base/text.h"

enum { MOST_LISTED = 12 };

static const struct column split_columns[] = {SPLIT_COLUMNS(COLUMN)};
const struct table_decl split_decl = {"split", "A coupled model's PETs, as they were and as they could be.",
                                      TABLE_COLUMNS(split_columns)};

struct measured_group {
    size_t recorded, count; // PETs; `count` is the real number, or 0 while that is not known
    int64_t work_ns;        // of each
};

struct splitter {
    struct heap *heap;
    const struct split_request *request;
    struct pet_groups groups;
    VEC(struct measured_group) measured; // by group
    size_t pets_before, total;
};

static struct measured_group *measured_of(const struct splitter *splitter, const struct pet_group *group)
{
    return &splitter->measured.items[group - splitter->groups.groups.items];
}

static struct error *read_groups(struct splitter *splitter, const struct table *components)
{
    struct pet_groups *groups = &splitter->groups;
    if (!components->row_count)
        return error_new("there are no PETs to split: that needs an ESMF trace or profile with components");
    int64_t number = UNKNOWN;
    TABLE_EACH (const struct components_row, row, components) {
        if (row->group == UNKNOWN)
            return error_new("a summary file does not say which PETs run what; record each PET's profile, with "
                             "ESMF_RUNTIME_PROFILE_OUTPUT=BINARY");
        if (row->sampled == UNKNOWN || row->pet_count < 1 || row->pet_count > SPLIT_MOST_PETS || row->group_work_ns < 0)
            return error_new("it was saved without what a split needs; save the run again from its traces");
        if (row->group != number) {
            size_t recorded = (size_t)row->pet_count;
            vec_push(splitter->heap, &groups->groups, (struct pet_group){.better_count = 1, .multiple = 1});
            vec_push(splitter->heap, &splitter->measured, (struct measured_group){recorded, 0, row->group_work_ns});
        }
        number = row->group;
        groups->has_gaps |= row->sampled != 0;
        vec_push(splitter->heap, &groups->members,
                 (struct group_member){.group = (uint32_t)groups->groups.count - 1,
                                       .component = table_text(components, row->component),
                                       .owner = table_text(components, row->part_of)});
    }
    if (heap_failed(splitter->heap))
        return error_no_memory();
    pet_groups_link(groups);
    return NULL;
}

// ---- Names

static bool is_named(struct bytes text, const char *name, bool exactly)
{
    return exactly ? bytes_is(text, name) : bytes_is_caseless(text, name);
}

static struct error *unknown_name(const struct splitter *splitter, const char *option, struct bytes name)
{
    struct nearest nearest = {.typed = name};
    struct strpool seen = {.heap = splitter->heap};
    struct buffer all = {.heap = splitter->heap};
    size_t count = 0;
    VEC_EACH (member, &splitter->groups.members) {
        const struct bytes names[] = {member->owner, member->component};
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            if (!names[i].size || strpool_find(&seen, names[i]))
                continue;
            strpool_intern(&seen, names[i]);
            nearest_consider(&nearest, heap_text(splitter->heap, names[i]));
            if (count++ < MOST_LISTED)
                buffer_format(&all, "%s%s", count > 1 ? ", " : "", say_name(splitter->heap, names[i]));
        }
    }
    return error_new("--%s: there is no component '%.*s'. There are: %s%s%s", option, BYTES_ARG(name),
                     buffer_text(&all), count > MOST_LISTED ? " and more" : "",
                     nearest_is_close(&nearest) ? heap_format(splitter->heap, "; did you mean '%s'?", nearest.word)
                                                : "");
}

// The groups that the name stands for: as it is spelled or else in any case, or else by number.
static struct error *groups_named(struct splitter *splitter, const char *option, struct bytes name,
                                  struct group_queue *found)
{
    const char *text = heap_text(splitter->heap, name);
    struct pet_group *groups = splitter->groups.groups.items;
    *found = (struct group_queue){0};
    for (int exactly = 1; !found->count && exactly >= 0; exactly--)
        VEC_EACH (member, &splitter->groups.members)
            if ((is_named(member->component, text, exactly) || is_named(member->owner, text, exactly)) &&
                (!found->count || found->items[found->count - 1] != &groups[member->group]))
                vec_push(splitter->heap, found, &groups[member->group]);
    int64_t number;
    if (!found->count && bytes_starts(name, "group") && text_to_integer(bytes_after(name, strlen("group")), &number) &&
        number >= 1 && number <= (int64_t)splitter->groups.groups.count)
        vec_push(splitter->heap, found, &groups[number - 1]);
    if (heap_failed(splitter->heap))
        return error_no_memory();
    return found->count ? NULL : unknown_name(splitter, option, name);
}

// ---- The real counts

// A count for several groups tells that of one, once the others are known: ATM less its forecast is its writers.
static struct error *apply_count(struct splitter *splitter, const struct named_count *given, bool *learned)
{
    struct group_queue groups;
    struct error *err = groups_named(splitter, "pets", given->name, &groups);
    if (err)
        return err;
    struct measured_group *unknown = NULL;
    size_t known = 0, recorded = 0, unknown_count = 0;
    VEC_EACH (group, &groups) {
        struct measured_group *measured = measured_of(splitter, *group);
        known += measured->count;
        recorded += measured->recorded;
        unknown_count += !measured->count;
        unknown = measured->count ? unknown : measured;
    }
    if (given->count < recorded)
        return error_new("--pets gives %.*s %s, but %zu of its PETs were recorded; give the counts of the measured "
                         "run, and new ones with --total and --min",
                         BYTES_ARG(given->name), say_counted(splitter->heap, (int64_t)given->count, "PET"), recorded);
    if (unknown ? given->count < known + unknown->recorded : given->count != known)
        return error_new("--pets gives %.*s %s, but the other counts give it %s%zu, as they are for the same PETs",
                         BYTES_ARG(given->name), say_counted(splitter->heap, (int64_t)given->count, "PET"),
                         unknown ? "at least " : "", known + (unknown ? unknown->recorded : 0));
    if (unknown_count == 1) {
        unknown->count = given->count - known;
        *learned = true;
    }
    return NULL;
}

static struct error *apply_counts(struct splitter *splitter)
{
    struct error *err = NULL;
    for (bool learned = true; learned && !err;) {
        learned = false;
        VEC_EACH (given, &splitter->request->pets)
            err = err ? err : apply_count(splitter, given, &learned);
    }
    return err;
}

static struct error *missing_counts(const struct splitter *splitter)
{
    struct buffer names = {.heap = splitter->heap};
    size_t count = 0;
    VEC_EACH (group, &splitter->groups.groups)
        if (!measured_of(splitter, group)->count && count++ < MOST_LISTED)
            buffer_format(&names, "%s%s=COUNT", count > 1 ? "," : "",
                          pet_group_key(splitter->heap, &splitter->groups, group));
    if (!count)
        return NULL;
    return error_new("only some of the PETs were recorded completely, so say how many the run had: add --pets %s%s",
                     buffer_text(&names), count > MOST_LISTED ? ",..." : "");
}

static struct error *find_counts(struct splitter *splitter)
{
    struct error *err = apply_counts(splitter);
    if (err || (splitter->groups.has_gaps && (err = missing_counts(splitter))))
        return err;
    VEC_EACH (group, &splitter->groups.groups) {
        struct measured_group *measured = measured_of(splitter, group);
        measured->count = measured->count ? measured->count : measured->recorded;
        group->work_ns = (double)measured->work_ns * (double)measured->count;
        splitter->pets_before += measured->count;
    }
    splitter->total = splitter->request->total ? splitter->request->total : splitter->pets_before;
    if (splitter->total > SPLIT_MOST_PETS)
        return error_new("the counts add up to %zu PETs, and the most is %d", splitter->total, SPLIT_MOST_PETS);
    return apply_counts(splitter); // to check those that are for several groups
}

// ---- The new split

static size_t least_common_multiple(size_t a, size_t b)
{
    size_t divisor = a;
    for (size_t other = b; other;) {
        size_t rest = divisor % other;
        divisor = other;
        other = rest;
    }
    return a / divisor * b;
}

static struct error *apply_multiple(struct splitter *splitter, const struct named_count *given)
{
    struct group_queue groups;
    struct error *err = groups_named(splitter, "multiple", given->name, &groups);
    for (size_t i = 0; !err && i < groups.count; i++) {
        struct pet_group *group = groups.items[i];
        group->better_count = group->multiple = least_common_multiple(group->multiple, given->count);
        if (group->multiple > splitter->total)
            err = error_new("the PETs of %.*s would have to be a multiple of %zu, but the total is %zu",
                            BYTES_ARG(given->name), group->multiple, splitter->total);
    }
    return err;
}

// The minimum of a name with several groups goes to the busiest of them, so it is applied after those of single groups.
static struct error *apply_minimum(struct splitter *splitter, const struct named_count *given, bool of_several)
{
    struct group_queue groups;
    struct error *err = groups_named(splitter, "min", given->name, &groups);
    if (err || (groups.count > 1) != of_several)
        return err;
    size_t count = 0;
    VEC_EACH (group, &groups)
        count += (*group)->better_count;
    apportion_pets(&groups, given->count - min_size(count, given->count), true);
    return NULL;
}

static size_t pets_handed_out(const struct splitter *splitter)
{
    size_t count = 0;
    VEC_EACH (group, &splitter->groups.groups)
        count += group->better_count;
    return count;
}

static struct error *too_few(const struct splitter *splitter)
{
    struct buffer parts = {.heap = splitter->heap};
    size_t count = 0;
    VEC_EACH (group, &splitter->groups.groups)
        if (count++ < MOST_LISTED)
            buffer_format(&parts, "%s%s %zu", count > 1 ? ", " : "",
                          pet_group_key(splitter->heap, &splitter->groups, group), group->better_count);
    return error_new("the components need at least %zu PETs (%s%s), but the total is %zu; raise --total, or lower "
                     "--min or --multiple",
                     pets_handed_out(splitter), buffer_text(&parts), count > MOST_LISTED ? ", ..." : "",
                     splitter->total);
}

static int64_t work_after(const struct splitter *splitter, const struct pet_group *group)
{
    const struct measured_group *measured = measured_of(splitter, group);
    return group->better_count == measured->count ? measured->work_ns : time_each(group->work_ns, group->better_count);
}

struct busiest {
    int64_t before_ns, after_ns;
};

static struct busiest busiest_of(const struct splitter *splitter)
{
    struct busiest busiest = {0};
    VEC_EACH (group, &splitter->groups.groups) {
        busiest.before_ns = max_i64(busiest.before_ns, measured_of(splitter, group)->work_ns);
        busiest.after_ns = max_i64(busiest.after_ns, work_after(splitter, group));
    }
    return busiest;
}

static struct error *choose_split(struct splitter *splitter)
{
    struct error *err = NULL;
    VEC_EACH (given, &splitter->request->multiples)
        err = err ? err : apply_multiple(splitter, given);
    for (int of_several = 0; of_several <= 1; of_several++)
        VEC_EACH (given, &splitter->request->minimums)
            err = err ? err : apply_minimum(splitter, given, of_several);
    if (err || pets_handed_out(splitter) > splitter->total)
        return err ? err : too_few(splitter);
    bool may_stay = splitter->total == splitter->pets_before;
    struct group_queue queue = {0};
    VEC_EACH (group, &splitter->groups.groups) {
        size_t count = measured_of(splitter, group)->count;
        may_stay &= count >= group->better_count && count % group->multiple == 0;
        vec_push(splitter->heap, &queue, group);
    }
    apportion_pets(&queue, splitter->total - pets_handed_out(splitter), false);
    struct busiest busiest = busiest_of(splitter);
    if (may_stay && busiest.after_ns >= busiest.before_ns)
        VEC_EACH (group, &splitter->groups.groups)
            group->better_count = measured_of(splitter, group)->count;
    return NULL;
}

// ---- The answer

static void add_rows(const struct splitter *splitter, struct bytes run_name, int64_t run_ns, struct table *table)
{
    struct busiest busiest = busiest_of(splitter);
    VEC_EACH (member, &splitter->groups.members) {
        const struct pet_group *group = &splitter->groups.groups.items[member->group];
        struct split_row *row = table_add(table);
        row->run = table_intern(table, run_name);
        row->component = table_intern(table, member->component);
        row->part_of = table_intern(table, member->owner);
        row->group = member->group + 1;
        row->pets_before = (int64_t)measured_of(splitter, group)->count;
        row->pets_after = (int64_t)group->better_count;
        row->work_before_ns = measured_of(splitter, group)->work_ns;
        row->work_after_ns = work_after(splitter, group);
        row->before_ns = run_ns;
        row->after_ns = add_saturating(run_ns - min_i64(run_ns, busiest.before_ns), busiest.after_ns);
        row->petlist_bounds = table_intern_text(table, member->bounds);
        if (member->bounds)
            row->pet_list =
                table_intern_text(table, heap_format(splitter->heap, "[%zu-%zu]", member->first_pet, member->last_pet));
    }
}

static void add_caveats(const struct splitter *splitter, const struct stages_row *run, bool has_bounds,
                        struct split *split)
{
    struct heap *heap = splitter->heap;
    int64_t rest_ns = run->total_ns - min_i64(run->total_ns, busiest_of(splitter).before_ns);
    vec_push(
        heap, &split->caveats,
        heap_format(
            heap,
            "This assumes that work scales perfectly, so twice the PETs take half the time, and that the groups run "
            "side by side. The %s by which the run phase exceeds the busiest group's work is assumed not to change.",
            say_duration(heap, rest_ns)));
    size_t recorded = 0;
    struct bytes spread = {0};
    bool has_idle = false;
    struct strpool seen = {.heap = heap};
    VEC_EACH (measured, &splitter->measured)
        recorded += measured->recorded;
    VEC_EACH (member, &splitter->groups.members) {
        has_idle |= !member->component.size;
        spread = !spread.size && strpool_find(&seen, member->component) ? member->component : spread;
        strpool_intern(&seen, member->component);
    }
    const char *const caveats[] = {
        recorded == split->pets_before
            ? NULL
            : heap_format(heap, "%s %zu recorded PETs stand for all %zu.",
                          splitter->groups.has_gaps ? "The" : "No PET seems to be missing, but by --pets the", recorded,
                          split->pets_before),
        run->partial == 1 ? "The figures are partial, as no PET was recorded completely." : NULL,
        !spread.size
            ? NULL
            : heap_format(heap, "%s runs on several groups, and each is assumed to keep its share of that work.",
                          say_name(heap, spread)),
        has_idle ? "PETs that run no component are assumed to be free. If they lend their cores to threads, the split "
                   "does not hold."
                 : NULL,
        split->pets_after == splitter->total ? NULL
                                             : heap_format(heap, "The multiples leave %zu of the %zu PETs unused.",
                                                           splitter->total - split->pets_after, splitter->total),
        has_bounds ? NULL
                   : "There are no configuration lines, as the PETs of some component are not one contiguous range.",
    };
    for (size_t i = 0; i < COUNT_OF(caveats); i++)
        if (caveats[i])
            vec_push(heap, &split->caveats, caveats[i]);
}

struct error *split_of(struct heap *heap, const struct split_request *request, const struct table *components,
                       const struct table *stages, struct split *split)
{
    struct splitter splitter = {.heap = heap, .request = request};
    struct error *err = read_groups(&splitter, components);
    if (err || (err = find_counts(&splitter)) || (err = choose_split(&splitter)))
        return err;
    const struct stages_row *run = table_first_row(stages);
    if (run->total_ns < 0)
        return error_new("the length of its run phase is not known");
    *split = (struct split){.pets_before = splitter.pets_before, .pets_after = pets_handed_out(&splitter)};
    table_init(&split->rows, &split_decl, heap);
    add_caveats(&splitter, run, apportion_bounds(heap, &splitter.groups), split);
    add_rows(&splitter, table_text(stages, run->run), run->total_ns, &split->rows);
    return heap_failed(heap) ? error_no_memory() : NULL;
}
