// A cause's cost is summed up the tree of paths, and then by name, as one label may lie in many places.
#include "analyze/causes/blame.h"

#include "base/text.h"

static double saved_by_use(const struct search *search, const struct proposal *cause, uint32_t use)
{
    if (cause->saved_ns)
        return cause->saved_ns[use];
    return cause->change.by_use ? search->model->uses.items[use].own_ns * fmax(1 - cause->change.by_use[use], 0) : 0;
}

// By use: what the change saves, as far as its path is critical on any member. Null when the heap fails.
static double *costs_of(const struct search *search, const struct proposal *cause)
{
    const struct model *model = search->model;
    double *costs_ns = HEAP_ARRAY(search->heap, double, model->uses.count);
    for (uint32_t i = 0; costs_ns && i < model->uses.count; i++) {
        const struct use *use = &model->uses.items[i];
        if (use->own_ns > 0)
            costs_ns[i] = saved_by_use(search, cause, i) * fmin(search->critical_ns[use->path] / use->own_ns, 1);
    }
    return costs_ns;
}

// ---- The subject

struct path_cost {
    double cost_ns, time_ns;
    uint32_t depth;
    uint32_t keys[2]; // its name, and its family's if that differs
};

struct name_cost {
    double cost_ns, time_ns;
    uint32_t depth;
    bool is_plain; // it tells a user little: a wrapper, a call to the runtime, or a kernel, which an op names better
};

struct subject_search {
    const struct model *model;
    struct path_cost *paths;
    struct strpool keys;
    VEC(struct name_cost) names; // by key
};

static bool is_within_key(const struct subject_search *search, uint32_t path, uint32_t key)
{
    enum { FARTHEST = 128 };
    for (int distance = 0; distance < FARTHEST && (path = search->model->paths.items[path].parent); distance++)
        if (search->paths[path].keys[0] == key || search->paths[path].keys[1] == key)
            return true;
    return false;
}

static void sum_by_name(struct subject_search *search)
{
    const struct model *model = search->model;
    for (uint32_t i = 1; i < model->paths.count; i++) {
        const struct model_path *path = &model->paths.items[i];
        struct path_cost *cost = &search->paths[i];
        struct bytes name = model_name(model, path->name), family = family_name(name, path->kind);
        cost->depth = search->paths[path->parent].depth + 1;
        cost->keys[0] = strpool_intern(&search->keys, name);
        cost->keys[1] =
            family.size < name.size && !name_is(name, NAME_WRAPPER_FRAME) ? strpool_intern(&search->keys, family) : 0;
        if (!vec_extend(model->heap, &search->names, strpool_size(&search->keys)))
            return;
        for (size_t at = 0; at < COUNT_OF(cost->keys) && cost->time_ns > 0; at++) {
            struct name_cost *sum = &search->names.items[cost->keys[at]];
            if (!cost->keys[at] || is_within_key(search, i, cost->keys[at]))
                continue;
            if (!sum->depth)
                sum->is_plain = path->kind >= WORK_CALL || name_is(name, NAME_WRAPPER_FRAME);
            sum->cost_ns += cost->cost_ns;
            sum->time_ns += cost->time_ns;
            sum->depth = (uint32_t)max_size(sum->depth, cost->cost_ns > 0 ? cost->depth : 1);
        }
    }
}

static uint32_t best_key(const struct subject_search *search, bool deepest, bool plain)
{
    const double nearly = 0.98;
    uint32_t best = 0;
    double most = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t key = 1; key < search->names.count; key++) {
            const struct name_cost *name = &search->names.items[key];
            if (name->is_plain != plain || 2 * name->cost_ns <= search->paths->cost_ns)
                continue;
            double score = deepest ? 1 : name->cost_ns * name->cost_ns / name->time_ns;
            most = fmax(most, score);
            if (pass && score >= nearly * most && (!best || name->depth > search->names.items[best].depth))
                best = key;
        }
    }
    return best;
}

static bool sum_by_path(const struct search *search, const struct proposal *cause, struct path_cost *paths,
                        bool *on_host)
{
    const struct model *model = search->model;
    double *costs_ns = costs_of(search, cause), balance_ns = 0;
    if (!costs_ns)
        return false;
    for (uint32_t use = 0; use < model->uses.count; use++)
        balance_ns += work_is_on_host(path_of_use(model, use)->kind) ? costs_ns[use] : -costs_ns[use];
    *on_host = balance_ns >= 0;
    for (uint32_t i = 0; i < model->uses.count; i++) {
        const struct use *use = &model->uses.items[i];
        enum work_kind kind = model->paths.items[use->path].kind;
        if ((cause->members && !cause->members[use->member]) || work_is_on_host(kind) != *on_host ||
            (kind >= WORK_TRANSFER && costs_ns[i] <= 0))
            continue;
        paths[use->path].cost_ns += costs_ns[i];
        paths[use->path].time_ns += use->own_ns;
    }
    heap_free(search->heap, costs_ns);
    return true;
}

struct subject subject_of(const struct search *search, const struct proposal *cause, bool deepest)
{
    const struct model *model = search->model;
    struct subject_search by = {
        model, HEAP_ARRAY(search->heap, struct path_cost, model->paths.count), {.heap = search->heap}};
    bool *marks = HEAP_ARRAY(search->heap, bool, model->paths.count);
    struct subject subject = {BYTES(""), marks};
    if (!by.paths || !marks || !sum_by_path(search, cause, by.paths, &subject.on_host))
        return subject;
    double untraced_ns = by.paths->cost_ns;
    for (size_t i = model->paths.count; i-- > 1;) {
        by.paths[model->paths.items[i].parent].cost_ns += by.paths[i].cost_ns;
        by.paths[model->paths.items[i].parent].time_ns += by.paths[i].time_ns;
    }
    if (2 * untraced_ns > by.paths->cost_ns) {
        marks[0] = subject.is_untraced = true;
        subject.name = search->flags & SKELETON_MARKED ? framework_step_name(search->framework) : BYTES("");
        subject.share = untraced_ns / by.paths->cost_ns;
        subject.focus = INFINITY;
        return subject;
    }
    sum_by_name(&by);
    uint32_t key = heap_failed(search->heap) ? 0 : best_key(&by, deepest, false);
    if (!key && !deepest && !heap_failed(search->heap))
        key = best_key(&by, deepest, true);
    if (!key)
        return subject;
    for (size_t i = 1; i < model->paths.count; i++)
        marks[i] = by.paths[i].keys[0] == key || by.paths[i].keys[1] == key;
    mark_subtrees(model, marks);
    subject.name = strpool_get(&by.keys, key);
    subject.share = by.names.items[key].cost_ns / by.paths->cost_ns;
    subject.focus = subject.share * by.paths->time_ns / by.names.items[key].time_ns;
    heap_free(search->heap, by.paths);
    return subject;
}

struct subject_time time_within(const struct search *search, const struct proposal *cause, uint32_t member,
                                const bool *paths, bool on_host)
{
    const struct model *model = search->model;
    struct subject_time time = {0};
    for (uint32_t i = model->members.items[member].first_use; i < model->members.items[member].end_use; i++) {
        const struct use *use = &model->uses.items[i];
        const struct model_path *path = &model->paths.items[use->path];
        if (paths && !paths[use->path])
            continue;
        time.calls += paths && !paths[path->parent] ? use->calls : 0;
        if (work_is_on_host(path->kind) != on_host || path->kind >= WORK_TRANSFER)
            continue;
        time.now_ns += use->own_ns;
        time.mended_ns += use->own_ns - saved_by_use(search, cause, i);
    }
    return time;
}

size_t blame_members(const struct search *search, struct proposal *cause, double least_share)
{
    const struct model *model = search->model;
    double *costs_ns = costs_of(search, cause), *sums_ns = HEAP_ARRAY(search->heap, double, model->members.count);
    heap_free(search->heap, cause->members);
    if (!(cause->members = HEAP_ARRAY(search->heap, bool, model->members.count)) || !costs_ns || !sums_ns)
        return 0;
    for (size_t use = 0; use < model->uses.count; use++)
        sums_ns[model->uses.items[use].member] += costs_ns[use];
    size_t count = 0;
    cause->worst = 0;
    for (uint32_t i = 0; i < model->members.count; i++)
        cause->worst = sums_ns[i] > sums_ns[cause->worst] ? i : cause->worst;
    for (size_t i = 0; i < model->members.count; i++)
        count += cause->members[i] = sums_ns[i] >= least_share * sums_ns[cause->worst];
    if (count == model->members.count) {
        heap_free(search->heap, cause->members);
        cause->members = NULL;
    }
    heap_free(search->heap, costs_ns);
    heap_free(search->heap, sums_ns);
    return count;
}

// ---- Words

const char *say_each_step(const struct search *search, double ns)
{
    return heap_format(search->heap, "%s%s", say_time(search->heap, ns),
                       search->flags & SKELETON_MARKED ? " a step" : "");
}

static size_t count_members(const struct search *search, const bool *members)
{
    size_t count = 0;
    for (size_t i = 0; i < search->model->members.count; i++)
        count += !members || members[i];
    return count;
}

static bool names_tell_ranks(const struct model *model, const bool *members)
{
    for (size_t i = 0; i < model->members.count; i++) {
        struct bytes name = model->members.items[i].name;
        int64_t number;
        if (members[i] && (!text_to_integer(bytes_after(name, name.size - bytes_trailing_digits(name)), &number) ||
                           number != model->members.items[i].rank))
            return false;
    }
    return true;
}

const char *say_members(const struct search *search, const bool *members)
{
    const struct model *model = search->model;
    if (model->members.count > 1 && count_members(search, members) == model->members.count)
        return "Every worker";
    struct bytes *names = HEAP_ARRAY(search->heap, struct bytes, model->members.count);
    size_t count = 0;
    for (size_t i = 0; names && i < model->members.count; i++)
        if (!members || members[i])
            names[count++] = model->members.items[i].name;
    const char *workers = say_name(search->heap, bytes_of(say_workers(search->heap, names, &count)));
    const char *ranks = members && !names_tell_ranks(model, members) ? say_ranks(search, members) : NULL;
    if (!ranks)
        return workers;
    return count > 1 ? heap_format(search->heap, "ranks %s", say_name(search->heap, bytes_of(ranks)))
                     : heap_format(search->heap, "%s (rank %s)", workers, ranks);
}

const char *say_verb(const struct search *search, const bool *members, const char *singular, const char *plural)
{
    size_t count = count_members(search, members);
    return count == 1 || count == search->model->members.count ? singular : plural;
}

const char *say_subject(const struct search *search, const struct subject *subject)
{
    return subject->is_untraced ? "untraced code" : say_name(search->heap, subject->name);
}

const char *say_ranks(const struct search *search, const bool *members)
{
    const struct model *model = search->model;
    struct bytes *names = HEAP_ARRAY(search->heap, struct bytes, model->members.count);
    size_t count = 0;
    for (size_t i = 0; names && i < model->members.count; i++) {
        if (members[i] && model->members.items[i].rank < 0)
            return NULL;
        if (members[i])
            names[count++] = bytes_of(heap_format(search->heap, "%lld", (long long)model->members.items[i].rank));
    }
    return say_workers(search->heap, names, &count);
}

static const char *on_members(const struct search *search, const char *options, const bool *members)
{
    if (count_members(search, members) == search->model->members.count)
        return options;
    const char *ranks = say_ranks(search, members);
    return ranks ? heap_format(search->heap, "%s --on %s", options, ranks) : NULL;
}

enum { DIGITS = 1000 };

double rounded_factor(double factor) { return round(fmin(factor, 1) * DIGITS) / DIGITS; }

static const char *say_factor(struct heap *heap, double factor)
{
    long long thousandths = llround(rounded_factor(factor) * DIGITS);
    struct buffer text = {.heap = heap};
    buffer_format(&text, "%lld.%03lld", thousandths / DIGITS, thousandths % DIGITS);
    while (text.count > 1 && strchr("0.", *vec_last(&text)))
        text.count--;
    return buffer_text(&text);
}

const char *whatif_scale(const struct search *search, struct bytes name, double factor, const bool *members)
{
    struct buffer options = {.heap = search->heap};
    buffer_add_text(&options, "--scale ");
    text_add_shell_word(
        &options, bytes_of(heap_format(search->heap, "%.*s=%s", BYTES_ARG(name), say_factor(search->heap, factor))));
    return on_members(search, buffer_text(&options), members);
}

const char *whatif_option(const struct search *search, const char *option, double factor, const bool *members)
{
    return on_members(search, heap_format(search->heap, "%s %s", option, say_factor(search->heap, factor)), members);
}
