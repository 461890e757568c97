// `host_work`: the device idles while one label, module or frame runs that launches nothing. Without a device, it is a
// frame outside every op and label. A label may then be the model's own work, unless matrix products show that the
// model runs in ops: in that case a label counts too, and so does code that no span covers.
#include "analyze/causes/blame.h"

enum { SHORTEST_CALL_NS = 200000, MOST_TRIED = 2, LEAST_MATRIX_PCT = 10, LEAST_UNTRACED_PCT = 20 };

// A path, with all that lies in it. Times and calls are summed over the members.
struct subtree {
    double time_ns, critical_ns, in_ops_ns, calls;
    uint32_t largest_child;
    uint32_t family; // of the span that it is, or lies in, that could be the cause; else 0
    bool launches, is_covered;
};

struct work_search {
    const struct model *model;
    bool has_device, runs_in_ops;
    struct subtree *trees;
    struct strpool families;
    struct family {
        double critical_ns, time_ns, calls;
        uint32_t path; // the first of them
        bool has_one_name;
    } * sums;
};

static bool runs_in_ops(const struct search *search)
{
    bool *is_matrix = paths_within(search->model, NAME_MATRIX_OP);
    double matrix_ns = 0;
    for (size_t i = 0; is_matrix && i < search->model->paths.count; i++)
        matrix_ns += is_matrix[i] ? search->critical_ns[i] : 0;
    heap_free(search->heap, is_matrix);
    return search->flags & SKELETON_MARKED && 100 * matrix_ns >= LEAST_MATRIX_PCT * search->measured_ns;
}

// Without a device: whether a span of this kind is the program's own code between the ops.
static bool is_between_ops(const struct work_search *work, enum work_kind kind)
{
    return kind == WORK_FRAME || (kind == WORK_LABEL && work->runs_in_ops);
}

static void sum_subtrees(struct work_search *work, const struct search *search)
{
    const struct model *model = work->model;
    VEC_EACH (use, &model->uses) {
        work->trees[use->path].time_ns += use->own_ns;
        work->trees[use->path].calls += use->calls;
    }
    for (size_t i = model->paths.count; i-- > 1;) {
        const struct model_path *path = &model->paths.items[i];
        struct subtree *tree = &work->trees[i], *parent = &work->trees[path->parent];
        tree->critical_ns += search->critical_ns[i];
        tree->launches |= !work_is_on_host(path->kind) || path->kind == WORK_COLLECTIVE || path->kind == WORK_LOADER;
        tree->in_ops_ns = is_between_ops(work, path->kind) ? tree->in_ops_ns : tree->time_ns;
        parent->time_ns += tree->time_ns;
        parent->critical_ns += tree->critical_ns;
        parent->in_ops_ns += tree->in_ops_ns;
        parent->launches |= tree->launches;
        if (!parent->largest_child || tree->time_ns >= work->trees[parent->largest_child].time_ns)
            parent->largest_child = (uint32_t)i;
    }
}

static bool is_eligible(const struct work_search *work, uint32_t index)
{
    const struct model_path *path = &work->model->paths.items[index];
    const struct subtree *tree = &work->trees[index];
    if (tree->launches || work->trees[path->parent].is_covered)
        return false;
    if (!work->has_device)
        return is_between_ops(work, path->kind) && tree->in_ops_ns < tree->time_ns / 5;
    return path->kind == WORK_LABEL || path->kind == WORK_FRAME ||
           (path->kind == WORK_SPAN && !name_is(model_name(work->model, path->name), NAME_WRAPPER_FRAME));
}

// A wrapper, or a frame around all steps, says less than the one span that fills it.
static bool yields_to_child(const struct work_search *work, uint32_t index)
{
    const struct subtree *tree = &work->trees[index];
    bool says_little = name_is(model_name(work->model, work->model->paths.items[index].name), NAME_WRAPPER_FRAME) ||
                       2 * tree->calls < (double)work->model->members.count;
    return says_little && tree->largest_child && is_eligible(work, tree->largest_child) &&
           work->trees[tree->largest_child].time_ns >= 0.8 * tree->time_ns;
}

static void find_families(struct work_search *work)
{
    const struct model *model = work->model;
    for (uint32_t i = 1; i < model->paths.count; i++) {
        const struct model_path *path = &model->paths.items[i];
        struct subtree *tree = &work->trees[i];
        // An op owns what lies in it, and so does a label that may be the model.
        tree->is_covered = work->trees[path->parent].is_covered || path->kind >= WORK_OP ||
                           (path->kind == WORK_LABEL && !work->has_device && !work->runs_in_ops);
        if ((tree->family = work->trees[path->parent].family) || tree->time_ns <= 0 || !is_eligible(work, i) ||
            yields_to_child(work, i))
            continue;
        struct bytes name = model_name(model, path->name);
        bool is_numbered = path->kind == WORK_LABEL || module_mark_of(name).kind;
        tree->family = strpool_intern(&work->families, is_numbered ? family_name(name, path->kind) : name);
        struct family *sum = &work->sums[tree->family];
        sum->has_one_name = !sum->path || (sum->has_one_name && model->paths.items[sum->path].name == path->name);
        sum->path = sum->path ? sum->path : i;
        sum->critical_ns += tree->critical_ns;
        sum->time_ns += tree->time_ns;
        sum->calls += tree->calls;
    }
}

// Whether the member has a good part of its mean time in those paths in most steps. That mean is stored.
static bool is_regular(const struct model *model, const struct member *member, const bool *paths, double *mean_ns)
{
    double *sums_ns = HEAP_ARRAY(model->heap, double, member->end_step - member->first_step);
    if (!sums_ns)
        return false;
    EACH_NODE (node, model, member) {
        if (!node_is_counted(model, node))
            continue;
        EACH_PART (part, node) {
            double ns = paths[model->uses.items[model->part_uses[part]].path] ? model->parts_ns[part] : 0;
            sums_ns[node->step - member->first_step] += ns;
            *mean_ns += ns / member->counted_steps;
        }
    }
    uint32_t count = 0;
    for (uint32_t i = 0; i < member->end_step - member->first_step; i++)
        count += sums_ns[i] > *mean_ns / 4;
    heap_free(model->heap, sums_ns);
    return 2 * count > member->counted_steps;
}

// If only some peers have it, it is another rule's. Without a device to show the harm, it must be in most steps too.
static bool is_on_all_peers(const struct model *model, const bool *paths)
{
    double *means_ns = HEAP_ARRAY(model->heap, double, model->members.count);
    bool *regular = HEAP_ARRAY(model->heap, bool, model->members.count), holds = means_ns && regular;
    size_t worst = 0;
    for (size_t i = 0; holds && i < model->members.count; i++) {
        regular[i] = is_regular(model, &model->members.items[i], paths, &means_ns[i]);
        worst = means_ns[i] > means_ns[worst] ? i : worst;
    }
    for (size_t i = 0; holds && i < model->members.count; i++)
        if (model->members.items[i].peers == model->members.items[worst].peers && model->members.items[i].counted_steps)
            holds =
                (regular[i] || model->members.items[i].flags & SKELETON_DEVICE) && means_ns[i] >= means_ns[worst] / 4;
    heap_free(model->heap, means_ns);
    heap_free(model->heap, regular);
    return holds;
}

static const char *describe(const struct search *search, struct proposal *cause, struct finding *finding)
{
    const struct model_path *path = &search->model->paths.items[cause->path];
    struct bytes name = model_name(search->model, path->name);
    blame_members(search, cause, 0.25);
    struct subject_time time = time_within(search, cause, cause->worst, NULL, true);
    finding->subject = cause->figures[0] ? name : family_name(name, path->kind);
    finding->message =
        heap_format(search->heap, "%s %s %s in %s, %s.", say_members(search, cause->members),
                    say_verb(search, cause->members, "spends", "spend"),
                    say_each_step(search, time.now_ns - time.mended_ns), say_name(search->heap, finding->subject),
                    search->flags & SKELETON_DEVICE ? "which launches no device work and leaves the device idle"
                                                    : "which is Python code between the ops");
    finding->advice = search->flags & SKELETON_DEVICE
                          ? "Do that work ahead of time in another thread or process, overlap it with device work that "
                            "is already launched, or move it to the device."
                          : "Do that work once and keep the result, or write it with ops on whole tensors.";
    finding->evidence = (struct evidence){"regions", search->model->members.items[cause->worst].name, finding->subject};
    finding->whatif = whatif_scale(search, finding->subject, 0, NULL);
    return "Without it";
}

static void offer_family(struct search *search, const struct work_search *work, uint32_t family)
{
    const struct model *model = search->model;
    struct proposal cause = {FINDING_host_work, .figures = {work->sums[family].has_one_name},
                             .path = work->sums[family].path, .describe = describe};
    bool *paths = HEAP_ARRAY(search->heap, bool, model->paths.count);
    for (size_t i = 0; paths && i < model->paths.count; i++)
        paths[i] = work->trees[i].family == family;
    if (paths && is_on_all_peers(model, paths) && cause_in_paths(search, &cause, paths, 0))
        search_offer(search, &cause);
    heap_free(search->heap, paths);
}

static const char *describe_untraced(const struct search *search, struct proposal *cause, struct finding *finding)
{
    blame_members(search, cause, 0.25);
    struct subject_time time = time_within(search, cause, cause->worst, NULL, true);
    finding->message = heap_format(
        search->heap, "%s %s %s outside every op and label.", say_members(search, cause->members),
        say_verb(search, cause->members, "spends", "spend"), say_each_step(search, time.now_ns - time.mended_ns));
    finding->advice = search_advice(search, ADVICE_UNTRACED_STEP_TIME);
    finding->evidence = (struct evidence){"steps", search->model->members.items[cause->worst].name};
    return "Without that time";
}

// Some time between ops is the price of calling them, so this needs more than a named cause does.
static void offer_untraced(struct search *search)
{
    const struct model *model = search->model;
    struct proposal cause = {FINDING_host_work, .describe = describe_untraced};
    bool *paths = HEAP_ARRAY(search->heap, bool, model->paths.count);
    double critical_ns = 0;
    for (size_t i = 0; paths && i < model->paths.count; i++)
        critical_ns += (paths[i] = model->paths.items[i].kind == WORK_UNTRACED) ? search->critical_ns[i] : 0;
    if (paths && 100 * critical_ns >= LEAST_UNTRACED_PCT * search->measured_ns && is_on_all_peers(model, paths) &&
        cause_in_paths(search, &cause, paths, 0))
        search_offer(search, &cause);
    heap_free(search->heap, paths);
}

void offer_host_work(struct search *search)
{
    const struct model *model = search->model;
    struct work_search work = {model,
                               search->flags & SKELETON_DEVICE,
                               !(search->flags & SKELETON_DEVICE) && runs_in_ops(search),
                               HEAP_ARRAY(search->heap, struct subtree, model->paths.count),
                               {.heap = search->heap},
                               HEAP_ARRAY(search->heap, struct family, model->paths.count + 1)};
    if (!work.trees || !work.sums)
        return;
    sum_subtrees(&work, search);
    find_families(&work);
    for (int tried = 0; tried < MOST_TRIED && !heap_failed(search->heap); tried++) {
        uint32_t best = 0;
        for (uint32_t i = 1; i < strpool_size(&work.families); i++)
            if (work.sums[i].critical_ns > work.sums[best].critical_ns &&
                work.sums[i].time_ns >= SHORTEST_CALL_NS * work.sums[i].calls)
                best = i;
        if (!best || !search_wants(search, FINDING_host_work, work.sums[best].critical_ns))
            break;
        offer_family(search, &work, best);
        work.sums[best].critical_ns = 0;
    }
    if (work.runs_in_ops)
        offer_untraced(search);
    heap_free(search->heap, work.trees);
    heap_free(search->heap, work.sums);
}
