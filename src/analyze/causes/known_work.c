// The host's work that is known by its names: `data_loader`, `recompilation`, `startup` and `unfused_optimizer`.
#include "analyze/causes/blame.h"

// By path: whether it lies in a span of this kind. Null when the heap fails.
static bool *paths_of_kind(const struct model *model, enum work_kind kind)
{
    bool *marks = HEAP_ARRAY(model->heap, bool, model->paths.count);
    for (size_t i = 0; marks && i < model->paths.count; i++)
        marks[i] = model->paths.items[i].kind == kind;
    return mark_subtrees(model, marks);
}

// Of the outermost marked paths, the name of the one that is longest on the critical path, with what lies in it.
static struct bytes chief_name(const struct search *search, const bool *paths)
{
    const struct model *model = search->model;
    uint32_t *tops = HEAP_ARRAY(search->heap, uint32_t, model->paths.count), best = 0;
    double *sums_ns = HEAP_ARRAY(search->heap, double, strpool_size(&model->names));
    for (size_t i = 1; tops && sums_ns && paths && i < model->paths.count; i++) {
        if (!paths[i])
            continue;
        uint32_t parent = model->paths.items[i].parent,
                 name = tops[i] = paths[parent] ? tops[parent] : model->paths.items[i].name;
        sums_ns[name] += search->critical_ns[i];
        best = sums_ns[name] > sums_ns[best] ? name : best;
    }
    heap_free(search->heap, tops);
    heap_free(search->heap, sums_ns);
    return model_name(model, best);
}

// Names the members and the subject, and gives the worst member's time in those paths.
static struct subject_time blame_paths(const struct search *search, struct proposal *cause, const bool *paths,
                                       struct finding *finding)
{
    blame_members(search, cause, 0.5);
    finding->subject = chief_name(search, paths);
    finding->evidence = (struct evidence){"regions", search->model->members.items[cause->worst].name, finding->subject};
    return time_within(search, cause, cause->worst, paths, true);
}

static void offer_paths(struct search *search, struct proposal *cause, bool *paths)
{
    if (!search->found[cause->kind] && cause_in_paths(search, cause, paths, 0))
        search_offer(search, cause);
    heap_free(search->heap, paths);
}

// ---- Steps wait for their input

static const char *describe_loader(const struct search *search, struct proposal *cause, struct finding *finding)
{
    struct subject_time time = blame_paths(search, cause, paths_of_kind(search->model, WORK_LOADER), finding);
    finding->message =
        heap_format(search->heap, "%s %s for the data loader for %s.", say_members(search, cause->members),
                    say_verb(search, cause->members, "waits", "wait"), say_each_step(search, time.now_ns));
    finding->advice = search_advice(search, name_is(finding->subject, NAME_IN_PROCESS_LOADER) ? ADVICE_IN_PROCESS_LOADER
                                                                                              : ADVICE_SLOW_LOADER);
    finding->evidence = (struct evidence){"steps", finding->evidence.worker};
    finding->whatif = whatif_scale(search, finding->subject, 0, NULL);
    return "With each batch ready in time";
}

void offer_data_loader(struct search *search)
{
    offer_paths(search, &(struct proposal){FINDING_data_loader, .describe = describe_loader},
                paths_of_kind(search->model, WORK_LOADER));
}

// ---- Compilation within the counted steps

static const char *describe_recompilation(const struct search *search, struct proposal *cause, struct finding *finding)
{
    struct subject_time time = blame_paths(search, cause, paths_within(search->model, NAME_COMPILATION), finding);
    finding->message =
        heap_format(search->heap, "%s %s within the %s, for %s in %s.", say_members(search, cause->members),
                    say_verb(search, cause->members, "compiles", "compile"),
                    search->flags & SKELETON_MARKED ? "counted steps" : "recording", say_each_step(search, time.now_ns),
                    say_name(search->heap, finding->subject));
    finding->advice = search_advice(search, ADVICE_RECOMPILATION);
    finding->whatif = whatif_scale(search, finding->subject, 0, NULL);
    return "Without compiling";
}

void offer_recompilation(struct search *search)
{
    offer_paths(search, &(struct proposal){FINDING_recompilation, .describe = describe_recompilation},
                paths_within(search->model, NAME_COMPILATION));
}

// ---- Set-up within the counted steps

// What a program does in every one of several steps is no set-up.
static bool *setup_paths(const struct model *model)
{
    bool *paths = paths_of_kind(model, WORK_SETUP);
    for (size_t i = 0; paths && i < model->uses.count; i++) {
        const struct use *use = &model->uses.items[i];
        const struct member *member = &model->members.items[use->member];
        paths[use->path] &= member->end_step - member->first_step < 2 || use->calls < 0.75;
    }
    return paths;
}

static const char *describe_startup(const struct search *search, struct proposal *cause, struct finding *finding)
{
    struct subject_time time = blame_paths(search, cause, setup_paths(search->model), finding);
    finding->message =
        heap_format(search->heap, "%s %s %s in long calls that initialize the device's runtime, above all %s.",
                    say_members(search, cause->members), say_verb(search, cause->members, "spends", "spend"),
                    say_each_step(search, time.now_ns), say_name(search->heap, finding->subject));
    finding->advice = search_advice(search, ADVICE_STARTUP);
    return "Without those calls";
}

void offer_startup(struct search *search)
{
    offer_paths(search, &(struct proposal){FINDING_startup, .describe = describe_startup}, setup_paths(search->model));
}

// ---- An optimizer that loops over its tensors

enum { LEAST_OPTIMIZER_OPS = 64 };

static const char *describe_optimizer(const struct search *search, struct proposal *cause, struct finding *finding)
{
    const bool *paths = paths_within(search->model, NAME_OPTIMIZER);
    struct subject_time time = blame_paths(search, cause, paths, finding);
    bool has_device = search->flags & SKELETON_DEVICE;
    finding->message = heap_format(
        search->heap,
        "%s updates the tensors one by one: it runs %s%s and takes %s on the host. The gain assumes that a fused "
        "optimizer takes %s.",
        say_name(search->heap, finding->subject), say_counted(search->heap, duration_cell(cause->figures[0]), "op"),
        search->flags & SKELETON_MARKED ? " a step" : "", say_time(search->heap, time.now_ns),
        has_device ? "a tenth of that, and a third of the device time" : "a third of that");
    finding->advice = search_advice(search, ADVICE_UNFUSED_OPTIMIZER);
    return "With a fused optimizer";
}

void offer_unfused_optimizer(struct search *search)
{
    const struct model *model = search->model;
    bool *paths = search->found[FINDING_unfused_optimizer] ? NULL : paths_within(model, NAME_OPTIMIZER);
    double ops = 0, bound_ns = 0;
    bool is_fused = false;
    for (size_t i = 0; paths && i < model->paths.count; i++) {
        const struct model_path *path = &model->paths.items[i];
        bound_ns += paths[i] ? search->critical_ns[i] : 0;
        is_fused |= paths[i] && path->kind == WORK_OP && name_is(model_name(model, path->name), NAME_MULTI_TENSOR_OP);
    }
    for (uint32_t use = 0; paths && use < model->uses.count; use++) {
        const struct model_path *path = path_of_use(model, use);
        if (paths[path->parent] && path->kind == WORK_OP && model->paths.items[path->parent].kind != WORK_OP)
            ops += model->uses.items[use].calls / (double)model->members.count;
    }
    struct proposal cause = {FINDING_unfused_optimizer, .figures = {ops}, .describe = describe_optimizer};
    if (paths && !is_fused && ops >= LEAST_OPTIMIZER_OPS && search_wants(search, cause.kind, bound_ns) &&
        change_uses(model, &cause.change)) {
        for (uint32_t use = 0; use < model->uses.count; use++) {
            enum work_kind kind = path_of_use(model, use)->kind;
            if (paths[model->uses.items[use].path] && kind < WORK_TRANSFER)
                cause.change.by_use[use] = work_is_on_host(kind) && search->flags & SKELETON_DEVICE ? 0.1F : 1.0F / 3;
        }
        search_offer(search, &cause);
    }
    heap_free(search->heap, paths);
}
