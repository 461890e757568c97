// The causes in the network. `slow_link`: one group's transfers are slower than its siblings'. `small_collectives`:
// many calls are each bound by latency. `communication`: transfers that nothing hides.
#include "analyze/causes/blame.h"
#include "base/numbers.h"
#include "stats/distribution.h"

// The part that is the call's transfer; NO_INDEX if the model lacks it.
static uint32_t transfer_of(const struct model *model, size_t call)
{
    if (model->calls[call].end == NO_NODE)
        return NO_INDEX;
    const struct node *node = &model->nodes[model->calls[call].end];
    return node[1].first_part > node->first_part ? node[1].first_part - 1 : NO_INDEX;
}

static bool is_counted(const struct model *model, size_t call)
{
    return transfer_of(model, call) != NO_INDEX && node_is_counted(model, &model->nodes[model->calls[call].end]);
}

// A transfer on a device goes by the name of the op that launched it.
static struct bytes collective_name(const struct model *model, uint32_t path)
{
    enum { FARTHEST = 3 };
    for (uint32_t at = path, distance = 0; at && distance < FARTHEST; at = model->paths.items[at].parent, distance++)
        if (model->paths.items[at].kind == WORK_COLLECTIVE)
            return model_name(model, model->paths.items[at].name);
    return model_name(model, model->paths.items[path].name);
}

static uint32_t path_of_call(const struct model *model, size_t call)
{
    return model->uses.items[model->part_uses[transfer_of(model, call)]].path;
}

// ---- A slow link

// The calls of one group that have one pattern and size. Their siblings are those of like groups.
struct link_class {
    uint32_t group, family, call;
    double sum_ns, count, critical_ns, usual_ns;
};

struct link_search {
    const struct model *model;
    struct strpool families;
    struct map numbers;
    VEC(struct link_class) classes;
    uint32_t *class_of; // by call, plus 1
};

static uint32_t family_of(struct link_search *links, const struct job_call *call)
{
    const struct group *group = &links->model->job->groups.items[call->group];
    const int64_t key[] = {(int64_t)(intptr_t)call->pattern, call->bytes, group->size, group->parallelism};
    return strpool_intern(&links->families, (struct bytes){(const char *)key, sizeof key});
}

static void classify_calls(struct link_search *links, const struct search *search)
{
    const struct model *model = links->model;
    for (uint32_t i = 0; i < model->job->calls.count; i++) {
        const struct job_call *call = &model->job->calls.items[i];
        if (call->group == NO_INDEX || call->meeting == NO_INDEX || call->bytes <= 0 ||
            transfer_of(model, i) == NO_INDEX || model->job->kinds.items[call->kind].place == CALL_IN_CALLER)
            continue;
        uint32_t family = family_of(links, call), part = transfer_of(model, i), use = model->part_uses[part];
        struct link_class *class = map_item(&links->numbers, map_pair(call->group, family), &links->classes,
                                            (struct link_class){call->group, family, i});
        if (!class)
            return;
        links->class_of[i] = (uint32_t)(class - links->classes.items) + 1;
        if (!is_counted(model, i) || model->uses.items[use].own_ns <= 0)
            continue;
        class->sum_ns += model->parts_ns[part];
        class->count++;
        class->critical_ns += search->criticality.by_use_ns[use] * model->parts_ns[part] /
                              (model->uses.items[use].own_ns * model->members.items[call->member].counted_steps);
    }
}

static void find_usual_times(struct link_search *links)
{
    struct heap *heap = links->model->heap;
    VEC(int64_t) *means = heap_alloc(heap, strpool_size(&links->families), sizeof *means);
    if (!means)
        return;
    VEC_EACH (class, &links->classes)
        if (class->count)
            vec_push(heap, &means[class->family], duration_cell(class->sum_ns / class->count));
    for (size_t i = 0; i < strpool_size(&links->families); i++) {
        if (means[i].count)
            means[i].items[0] = median_of(heap, means[i].items, means[i].count);
    }
    VEC_EACH (class, &links->classes)
        class->usual_ns = class->count ? (double)means[class->family].items[0] : 0;
    for (size_t i = 0; i < strpool_size(&links->families); i++)
        vec_free(heap, &means[i]);
    heap_free(heap, means);
}

// How many times as long as usual its transfers take, if that is slow; else 1.
static double slowness(const struct link_class *class)
{
    const double least = 1.4;
    double ratio = class->usual_ns > 0 ? class->sum_ns / class->count / class->usual_ns : 1;
    return ratio >= least ? ratio : 1;
}

static const char *describe_slow_link(const struct search *search, struct proposal *cause, struct finding *finding)
{
    const struct job_call *call = &search->model->job->calls.items[cause->path];
    struct heap *heap = search->heap;
    finding->subject = collective_name(search->model, path_of_call(search->model, cause->path));
    finding->message =
        heap_format(heap,
                    "Between %s, %s moves %s in %s, against %s in other groups of that size. These times exclude "
                    "waiting for other ranks.",
                    say_members(search, cause->members), say_name(heap, finding->subject), say_size(heap, call->bytes),
                    say_time(heap, cause->figures[0]), say_time(heap, cause->figures[1]));
    finding->advice = search_advice(search, ADVICE_SLOW_LINK);
    finding->evidence.table = "groups";
    return "At the speed of the other groups";
}

// With the group whose slowness costs most go those that are about as slow.
static void offer_groups(struct search *search, const struct link_search *links, const struct link_class *worst)
{
    const struct model *model = search->model;
    struct proposal cause = {FINDING_slow_link,
                             .members = HEAP_ARRAY(search->heap, bool, model->members.count),
                             .worst = model->job->calls.items[worst->call].member,
                             .figures = {worst->sum_ns / worst->count, worst->usual_ns},
                             .path = worst->call,
                             .describe = describe_slow_link};
    bool *groups = HEAP_ARRAY(search->heap, bool, model->job->groups.count);
    float *factors = change_parts(model, &cause.change);
    if (!groups || !factors || !cause.members)
        return;
    VEC_EACH (class, &links->classes)
        groups[class->group] |=
            slowness(class) - 1 >= 0.6 * (slowness(worst) - 1) && class->usual_ns >= worst->usual_ns / 2;
    for (size_t i = 0; i < model->job->calls.count; i++) {
        const struct link_class *class = links->class_of[i] ? &links->classes.items[links->class_of[i] - 1] : NULL;
        if (class && groups[class->group]) {
            factors[transfer_of(model, i)] = (float)(1 / slowness(class));
            cause.members[model->job->calls.items[i].member] = true;
        }
    }
    heap_free(search->heap, groups);
    search_offer(search, &cause);
}

void offer_slow_link(struct search *search)
{
    const struct model *model = search->model;
    if (!model->job || model->job->groups.count < 2 ||
        !search_wants(search, FINDING_slow_link, search_transfers_ns(search)))
        return;
    struct link_search links = {model,
                                {.heap = search->heap},
                                {.heap = search->heap},
                                .class_of = HEAP_ARRAY(search->heap, uint32_t, model->job->calls.count)};
    if (!links.class_of)
        return;
    classify_calls(&links, search);
    find_usual_times(&links);
    const struct link_class *worst = NULL;
    double bound_ns = 0, most_ns = 0;
    VEC_EACH (class, &links.classes) {
        double ns = class->critical_ns * (1 - 1 / slowness(class));
        bound_ns += ns;
        worst = ns > most_ns ? class : worst;
        most_ns = fmax(most_ns, ns);
    }
    if (worst && search_wants(search, FINDING_slow_link, bound_ns))
        offer_groups(search, &links, worst);
    map_deinit(&links.numbers);
    vec_free(search->heap, &links.classes);
    heap_free(search->heap, links.class_of);
}

// ---- Many small calls

enum { LEAST_SMALL_CALLS = 16, SMALL_BYTES = 1 << 20, SMALL_ON_DEVICE_NS = 100000, SMALL_ON_HOST_NS = 2000000 };

// Calls within a layer's computation cannot be gathered into one, and neither can messages or barriers.
static bool could_be_bucketed(const struct model *model, size_t index)
{
    const struct job_call *call = &model->job->calls.items[index];
    const struct group *group = call->group == NO_INDEX ? NULL : &model->job->groups.items[call->group];
    bool moves_data = (call->pattern->rounds || call->pattern->rooted) && model->job->world_size != 1;
    return transfer_of(model, index) != NO_INDEX && moves_data && !call->pattern->between_two &&
           !call->pattern->shuffles &&
           !(group && (group->parallelism == PARALLEL_TENSOR || group->parallelism == PARALLEL_EXPERT));
}

static bool is_small(const struct model *model, size_t index)
{
    const struct job_call *call = &model->job->calls.items[index];
    bool on_device = model->job->kinds.items[call->kind].place == CALL_ON_DEVICE;
    return call->bytes > 0 ? call->bytes < SMALL_BYTES
                           : call->transfer_ns < (on_device ? SMALL_ON_DEVICE_NS : SMALL_ON_HOST_NS);
}

static const char *describe_small_collectives(const struct search *search, struct proposal *cause,
                                              struct finding *finding)
{
    const struct job_call *call = &search->model->job->calls.items[cause->path];
    struct heap *heap = search->heap;
    finding->subject = collective_name(search->model, path_of_call(search->model, cause->path));
    finding->message = heap_format(
        heap, "%s makes %s%s, such as %s, with messages so small%s that latency dominates. They take %s each.",
        say_members(search, NULL), say_counted(heap, duration_cell(cause->figures[0]), "call"),
        search->flags & SKELETON_MARKED ? " a step" : "", say_name(heap, finding->subject),
        call->bytes > 0 ? heap_format(heap, " (%s on average)", say_size(heap, duration_cell(cause->figures[2]))) : "",
        say_time(heap, cause->figures[1]));
    finding->advice = search_advice(search, ADVICE_SMALL_COLLECTIVES);
    finding->evidence.table = "collectives";
    return "If they were combined into buckets that take a tenth as long";
}

// The host's time in issuing calls shrinks with their number.
static void shrink_requests(struct search *search, struct proposal *cause, float factor)
{
    const struct model *model = search->model;
    bool *paths = paths_within(model, NAME_COLLECTIVE_REQUEST);
    for (size_t i = 0; paths && i < model->paths.count; i++)
        paths[i] |= model->paths.items[i].kind == WORK_COLLECTIVE;
    float *factors = paths && mark_subtrees(model, paths) ? change_uses(model, &cause->change) : NULL;
    for (uint32_t use = 0; factors && use < model->uses.count; use++)
        if (paths[model->uses.items[use].path] && work_is_on_host(path_of_use(model, use)->kind))
            factors[use] = factor;
    heap_free(search->heap, paths);
}

// By size: the least time of any such call, plus 1. The rest of a call that has no meeting is taken for waiting.
static struct map least_times(const struct model *model, const bool *is_bucketed)
{
    struct map least = {.heap = model->heap};
    for (size_t i = 0; i < model->job->calls.count; i++) {
        const struct job_call *call = &model->job->calls.items[i];
        uint64_t *ns = is_bucketed[i] && call->bytes > 0 ? map_at(&least, (uint64_t)call->bytes) : NULL;
        if (ns && (!*ns || (uint64_t)call->transfer_ns < *ns))
            *ns = (uint64_t)call->transfer_ns + 1;
    }
    return least;
}

// The members still meet, at the last such call of each step.
static void bucket_calls(const struct model *model, const bool *is_bucketed, struct proposal *cause)
{
    float *factors = change_parts(model, &cause->change);
    bool *dropped = change_edges(model, &cause->change);
    CLEANUP(map_deinit) struct map least = least_times(model, is_bucketed);
    uint32_t later_step = NO_INDEX;
    for (size_t i = model->job->calls.count; factors && dropped && i-- > 0;) {
        if (!is_bucketed[i])
            continue;
        const struct job_call *call = &model->job->calls.items[i];
        uint32_t step = model->nodes[model->calls[i].end].step;
        if (is_small(model, i))
            factors[transfer_of(model, i)] = 0.1F;
        else if (call->meeting == NO_INDEX && call->bytes > 0 && step == later_step)
            factors[transfer_of(model, i)] =
                (float)map_get(&least, (uint64_t)call->bytes) / ((float)call->transfer_ns + 1);
        if (model->calls[i].edge != NO_INDEX)
            dropped[model->calls[i].edge] = step == later_step;
        later_step = step;
    }
}

// By call: whether it is of a kind that has many small calls. The larger ones go into the same buckets. Null if there
// is no such kind, or the heap fails.
static bool *find_bucketed(const struct model *model)
{
    const struct job *job = model->job;
    double *counts = HEAP_ARRAY(model->heap, double, job->kinds.count);
    bool *is_bucketed = HEAP_ARRAY(model->heap, bool, job->calls.count), found = false;
    if (!counts || !is_bucketed)
        return NULL;
    for (size_t i = 0; i < job->calls.count; i++)
        if (is_counted(model, i) && could_be_bucketed(model, i) && is_small(model, i))
            counts[job->calls.items[i].kind] += 1.0 / model->members.items[job->calls.items[i].member].counted_steps;
    for (size_t i = 0; i < job->calls.count; i++)
        found |= is_bucketed[i] =
            counts[job->calls.items[i].kind] > LEAST_SMALL_CALLS - 0.5 && could_be_bucketed(model, i);
    heap_free(model->heap, counts);
    if (!found)
        heap_free(model->heap, is_bucketed);
    return found ? is_bucketed : NULL;
}

void offer_small_collectives(struct search *search)
{
    const struct model *model = search->model;
    bool may_apply = model->job && !(search->flags & SKELETON_SERVING) && !search->found[FINDING_small_collectives];
    bool *is_bucketed = may_apply ? find_bucketed(model) : NULL;
    if (!is_bucketed)
        return;
    struct proposal cause = {FINDING_small_collectives, .describe = describe_small_collectives};
    double small = 0, bucketed = 0, all = 0, sum_ns = 0, bytes = 0;
    for (uint32_t i = 0; i < model->job->calls.count; i++) {
        all += is_counted(model, i);
        bucketed += is_counted(model, i) && is_bucketed[i];
        if (!is_counted(model, i) || !is_bucketed[i] || !is_small(model, i))
            continue;
        cause.path = small++ ? cause.path : i;
        sum_ns += model->parts_ns[transfer_of(model, i)];
        bytes += (double)max_i64(model->job->calls.items[i].bytes, 0);
    }
    cause.figures[0] = small / model->counted_steps;
    cause.figures[1] = sum_ns / small;
    cause.figures[2] = bytes / small;
    bucket_calls(model, is_bucketed, &cause);
    shrink_requests(search, &cause, (float)(1 - 0.9 * bucketed / all));
    heap_free(search->heap, is_bucketed);
    search_offer(search, &cause);
}

// ---- Transfers that nothing hides

static enum advice_topic topic_of(const struct search *search, uint32_t path)
{
    const struct model *model = search->model;
    if (search->flags & SKELETON_SERVING)
        return ADVICE_TRANSFERS_OF_SERVER;
    for (size_t i = 0; model->job && i < model->job->calls.count; i++) {
        const struct job_call *call = &model->job->calls.items[i];
        if (!is_counted(model, i) || path_of_call(model, i) != path)
            continue;
        enum parallelism parallelism =
            call->group == NO_INDEX ? PARALLEL_UNKNOWN : model->job->groups.items[call->group].parallelism;
        if (call->pattern->between_two)
            return ADVICE_EXPOSED_MESSAGES;
        if (call->pattern->shuffles || parallelism == PARALLEL_EXPERT)
            return ADVICE_EXPOSED_SHUFFLES;
        if (parallelism == PARALLEL_TENSOR)
            return ADVICE_EXPOSED_TENSOR_PARALLEL;
        if (call->pattern->rounds == 1)
            return ADVICE_EXPOSED_SHARDS;
        return parallelism == PARALLEL_DATA && call->pattern->reduces ? ADVICE_EXPOSED_GRADIENTS
                                                                      : ADVICE_EXPOSED_TRANSFERS;
    }
    return ADVICE_EXPOSED_TRANSFERS;
}

static const char *describe_communication(const struct search *search, struct proposal *cause, struct finding *finding)
{
    const struct model *model = search->model;
    struct map sums = {.heap = search->heap};
    struct strpool names = {.heap = search->heap};
    uint64_t most_ns = 0;
    uint32_t worst = 0;
    for (uint32_t path = 0; path < model->paths.count; path++) {
        if (model->paths.items[path].kind != WORK_TRANSFER || search->critical_ns[path] <= 0)
            continue;
        uint64_t *sum_ns = map_at(&sums, strpool_intern(&names, collective_name(model, path)));
        *sum_ns += (uint64_t)duration_cell(search->critical_ns[path]);
        worst = *sum_ns > most_ns ? path : worst;
        most_ns = *sum_ns > most_ns ? *sum_ns : most_ns;
    }
    bool is_matched = model->job && model->members.count > 1 && !model->job->note;
    finding->subject = collective_name(model, worst);
    double transfers_ns = 0;
    VEC_EACH (use, &model->uses)
        if (model->paths.items[use->path].kind == WORK_TRANSFER)
            transfers_ns += use->own_ns * model->members.items[use->member].counted_steps / model->counted_steps;
    finding->message = heap_format(
        search->heap, "Transfers take %s, and not all of that overlaps computation. The most exposed is %s.%s",
        say_each_step(search, transfers_ns), say_kernel(search->heap, finding->subject),
        is_matched ? "" : " Some of the time may be waiting for other ranks; these traces cannot tell.");
    (void)cause;
    bool lacks_ranks = model->job && model->job->world_size > (int64_t)model->members.count;
    finding->advice =
        heap_format(search->heap, "%s%s",
                    lacks_ranks ? "First read the traces of all ranks, as one of the others may be slow. " : "",
                    search_advice(search, topic_of(search, worst)));
    finding->evidence.table = "collectives";
    finding->whatif = "--network 0";
    return "If transfers took no time";
}

void offer_communication(struct search *search)
{
    const struct model *model = search->model;
    struct proposal cause = {FINDING_communication, .describe = describe_communication};
    // Transfers that the measured steps hardly waited for are no cause, though they would be once the rest is quicker.
    bool is_wanted = search_wants(search, cause.kind, search_transfers_ns(search)) &&
                     2 * search->measured_transfers_ns >= search_floor_ns(search, cause.kind);
    float *factors = is_wanted ? change_parts(model, &cause.change) : NULL;
    if (!factors)
        return;
    for (uint32_t part = 0; part < model_part_count(model); part++)
        factors[part] = path_of_use(model, model->part_uses[part])->kind != WORK_TRANSFER;
    // A message whose partner is unknown is mostly waiting for it, and waiting is not communication.
    for (size_t i = 0; model->job && i < model->job->calls.count; i++) {
        const struct job_call *call = &model->job->calls.items[i];
        if (call->pattern->between_two && call->meeting == NO_INDEX && transfer_of(model, i) != NO_INDEX)
            factors[transfer_of(model, i)] = 1;
    }
    search_offer(search, &cause);
}
