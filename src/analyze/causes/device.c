// The causes between a host and its device: `pageable_copy`, `host_sync` and `gpu_idle`; and the remedies of a busy
// one.
#include "analyze/causes/blame.h"

// A host that was never late is no cause, though it would be once the device had less to do.
static bool is_host_worth_mending(const struct search *search, enum finding_kind kind)
{
    return !search->found[kind] && search_wants(search, kind, search_host_ns(search)) &&
           search->measured_host_ns >= search_floor_ns(search, kind);
}

// Of the marked paths, the one with most time on the critical path.
static uint32_t most_critical(const struct search *search, const bool *paths)
{
    uint32_t best = 0;
    for (uint32_t i = 1; paths && i < search->model->paths.count; i++)
        best = paths[i] && (!best || search->critical_ns[i] > search->critical_ns[best]) ? i : best;
    return best;
}

// By path: whether its own name is of the class, and it is of the kind. Null when the heap fails.
static bool *paths_named(const struct model *model, enum work_kind kind, enum name_class class)
{
    bool *paths = HEAP_ARRAY(model->heap, bool, model->paths.count);
    for (size_t i = 0; paths && i < model->paths.count; i++)
        paths[i] = model->paths.items[i].kind == kind && name_is(model_name(model, model->paths.items[i].name), class);
    return paths;
}

// ---- Copies from or to memory that is not pinned

static const char *describe_pageable_copy(const struct search *search, struct proposal *cause, struct finding *finding)
{
    const struct model *model = search->model;
    const bool *paths = paths_named(model, WORK_COPY, NAME_PAGEABLE_COPY);
    blame_members(search, cause, 0.5);
    finding->subject = model_name(model, model->paths.items[most_critical(search, paths)].name);
    finding->message = heap_format(
        search->heap,
        "%s %s pageable (not pinned) memory for %s, mostly in %s. Such copies block the host and overlap with nothing.",
        say_members(search, cause->members), say_verb(search, cause->members, "copies", "copy"),
        say_each_step(search, time_within(search, cause, cause->worst, paths, false).now_ns),
        say_name(search->heap, finding->subject));
    finding->advice = search_advice(search, name_is(finding->subject, NAME_COPY_TO_HOST) ? ADVICE_PAGEABLE_TO_HOST
                                            : search->flags & SKELETON_SERVING           ? ADVICE_BLOCKING_MOVES
                                                                                         : ADVICE_PAGEABLE_TO_DEVICE);
    const char *sign = name_sign(finding->subject, NAME_PAGEABLE_COPY);
    finding->evidence = (struct evidence){"spans", model->members.items[cause->worst].name, bytes_of(sign ? sign : "")};
    finding->whatif = whatif_scale(search, finding->subject, 0, NULL);
    return "With pinned memory and the copies made ahead of time";
}

void offer_pageable_copy(struct search *search)
{
    const struct model *model = search->model;
    bool *paths = search->flags & SKELETON_DEVICE ? paths_named(model, WORK_COPY, NAME_PAGEABLE_COPY) : NULL;
    struct proposal cause = {FINDING_pageable_copy, .describe = describe_pageable_copy};
    if (most_critical(search, paths) && change_uses(model, &cause.change)) {
        for (size_t use = 0; use < model->uses.count; use++)
            cause.change.by_use[use] = !paths[model->uses.items[use].path];
        search_offer(search, &cause);
    }
    heap_free(search->heap, paths);
}

// ---- The host stops for results, and the device then runs dry

static bool *sync_paths(const struct model *model) { return paths_named(model, WORK_CALL, NAME_SYNC_CALL); }

// The outermost op around the path in which the host may block; or 0.
static uint32_t blocking_op(const struct model *model, uint32_t path)
{
    enum { FARTHEST = 8 };
    uint32_t found = 0;
    for (int distance = 0; path && distance < FARTHEST; path = model->paths.items[path].parent, distance++)
        found = name_is(model_name(model, model->paths.items[path].name), NAME_BLOCKING_OP) ? path : found;
    return found;
}

static const char *describe_host_sync(const struct search *search, struct proposal *cause, struct finding *finding)
{
    const struct model *model = search->model;
    const bool *paths = sync_paths(model);
    const struct use *most = NULL;
    VEC_EACH (use, &model->uses)
        if (paths && paths[use->path] && (!most || use->calls > most->calls))
            most = use;
    cause->worst = most ? most->member : 0;
    struct bytes op = model_name(model, most ? model->paths.items[blocking_op(model, most->path)].name : 0);
    finding->subject = model_name(model, most ? model->paths.items[most->path].name : 0);
    struct buffer message = {.heap = search->heap};
    buffer_format(&message, "%s waits for its device %s%s", say_members(search, NULL),
                  say_counted(search->heap, max_i64(duration_cell(cause->figures[0]), 1), "time"),
                  search->flags & SKELETON_MARKED ? " a step, not counting the final wait"
                                                  : ", not counting the final wait");
    if (most)
        buffer_format(&message, ", mostly in %s%s%s", say_name(search->heap, finding->subject),
                      op.size ? " under " : "", say_name(search->heap, op));
    buffer_add_text(&message, ". Each wait drains the device's queue, so the device idles until the next launch.");
    finding->message = buffer_text(&message);
    finding->advice =
        search_advice(search, name_is(op, NAME_MOVING_OP) ? ADVICE_BLOCKING_MOVES : ADVICE_BLOCKING_READS);
    finding->evidence = (struct evidence){"regions", model->members.items[cause->worst].name, finding->subject};
    return "Without those waits";
}

// A read that is not made costs the host nothing either. A tensor still has to be moved.
static void remove_reads(struct search *search, struct proposal *cause, float factor)
{
    const struct model *model = search->model;
    bool *paths = sync_paths(model);
    for (uint32_t i = (uint32_t)model->paths.count; paths && i-- > 1;) {
        uint32_t op = paths[i] && model->paths.items[i].kind == WORK_CALL ? blocking_op(model, i) : 0;
        paths[op] |= op && !name_is(model_name(model, model->paths.items[op].name), NAME_MOVING_OP);
    }
    float *factors = paths && mark_subtrees(model, paths) ? change_uses(model, &cause->change) : NULL;
    for (uint32_t use = 0; factors && use < model->uses.count; use++)
        if (paths[model->uses.items[use].path] && path_of_use(model, use)->kind != WORK_KERNEL)
            factors[use] = factor;
    heap_free(search->heap, paths);
}

void offer_host_sync(struct search *search)
{
    const struct model *model = search->model;
    if (!(search->flags & SKELETON_DEVICE) || !is_host_worth_mending(search, FINDING_host_sync))
        return;
    struct proposal cause = {FINDING_host_sync, .describe = describe_host_sync};
    double count = 0;
    for (const struct node *node = model->nodes; node < model->nodes + model->first_meeting; node++) {
        bool syncs = false;
        for (uint32_t i = node->first_edge; i < node[1].first_edge; i++)
            if (model->edges[i].kind == EDGE_SYNC && change_edges(model, &cause.change))
                syncs = cause.change.dropped[i] = true;
        count += syncs && node_is_counted(model, node);
    }
    cause.figures[0] = count / model->counted_steps;
    cause.gain_ns = count ? 0 : -1;
    if (count)
        remove_reads(search, &cause, (float)(1 / (1 + cause.figures[0])));
    search_offer(search, &cause);
}

// ---- The device waits for its launches

// A launch costs the host some 10 us, and the op around it more, so kernels under this cannot keep a device busy.
enum { SHORT_KERNEL_NS = 100000, SLOWEST_LAUNCH_NS = 500000 };

static const char *describe_gpu_idle(const struct search *search, struct proposal *cause, struct finding *finding)
{
    const struct model *model = search->model;
    struct heap *heap = search->heap;
    blame_members(search, cause, 0);
    const struct member *member = &model->members.items[cause->worst];
    double kernels = 0, kernels_ns = 0, host_ns = search_host_ns(search);
    for (uint32_t use = member->first_use; use < member->end_use; use++) {
        kernels += path_of_use(model, use)->kind == WORK_KERNEL ? model->uses.items[use].calls : 0;
        kernels_ns += path_of_use(model, use)->kind == WORK_KERNEL ? model->uses.items[use].own_ns : 0;
    }
    struct subject owner = subject_of(search, cause, true);
    struct buffer message = {.heap = heap};
    buffer_format(&message, "The device of %s waits for the host to launch work",
                  model->members.count > 1 ? "each worker" : say_members(search, NULL));
    if (owner.name.size || owner.is_untraced)
        buffer_format(&message, ", while the host is mostly in %s", say_subject(search, &owner));
    buffer_add_char(&message, '.');
    if (kernels >= 1)
        buffer_format(&message, " The device runs %s%s, averaging %s each.",
                      say_counted(heap, duration_cell(kernels), "kernel"),
                      search->flags & SKELETON_MARKED ? " a step" : "", say_time(heap, kernels_ns / kernels));
    // Launches explain the idleness only if there are enough of them.
    bool launch_bound = kernels_ns < SHORT_KERNEL_NS * kernels && kernels * SLOWEST_LAUNCH_NS > host_ns;
    finding->subject = owner.is_untraced ? BYTES("") : owner.name;
    finding->message = buffer_text(&message);
    finding->advice = search_advice(search, search->flags & SKELETON_SERVING ? ADVICE_IDLE_SERVER
                                            : launch_bound                   ? ADVICE_IDLE_FOR_LAUNCHES
                                                                             : ADVICE_IDLE_FOR_HOST);
    finding->evidence = (struct evidence){launch_bound ? "idle" : "critical_path", member->name};
    finding->whatif = "--host 0";
    return "If the host kept up";
}

void remove_host_time(const struct model *model, struct change *change)
{
    float *factors = change_uses(model, change), *hosts = change_hosts(model, change);
    for (uint32_t use = 0; factors && use < model->uses.count; use++)
        factors[use] = !work_is_on_host(path_of_use(model, use)->kind);
    for (size_t i = 0; hosts && i < model->members.count; i++)
        hosts[i] = 0;
}

void offer_gpu_idle(struct search *search)
{
    const struct model *model = search->model;
    bool has_kernels = false;
    VEC_EACH (path, &model->paths)
        has_kernels |= path->kind == WORK_KERNEL;
    if (!has_kernels || !is_host_worth_mending(search, FINDING_gpu_idle))
        return;
    struct proposal cause = {FINDING_gpu_idle, .describe = describe_gpu_idle};
    remove_host_time(model, &cause.change);
    search_offer(search, &cause);
}

// ---- Remedies

static const struct table *remedy_table(const struct search *search, enum finding_kind kind)
{
#define ENTRY(name) [FINDING_##name] = &name##_rule,
    static const struct analysis *const rules[FINDING_KIND_COUNT] = {REMEDY_RULES(ENTRY)};
    return search->run->input(search->run, rules[kind], false);
}

// Of the candidates that the kind's rule has for the job's members, the one with most at stake. It flags those members.
static const struct candidate_row *best_candidate(const struct search *search, struct proposal *cause)
{
    const struct table *table = remedy_table(search, cause->kind);
    const struct candidate_row *best = NULL;
    if (!table->row_count ||
        (!cause->members && !(cause->members = HEAP_ARRAY(search->heap, bool, search->model->members.count))))
        return NULL;
    CLEANUP(map_deinit) struct map members = {.heap = search->heap};
    for (size_t i = 0; i < search->model->members.count; i++)
        *map_at(&members, strpool_find(&table->strings, search->model->members.items[i].name)) = i + 1;
    TABLE_EACH (const struct candidate_row, row, table) {
        uint64_t number = row->culprit == UNKNOWN ? 0 : map_get(&members, (uint64_t)row->culprit);
        if (!number)
            continue;
        cause->members[number - 1] = true;
        if (!best || row->at_stake_ns > best->at_stake_ns) {
            best = row;
            cause->worst = (uint32_t)number - 1;
        }
    }
    return best;
}

static const char *describe_remedy(const struct search *search, struct proposal *cause, struct finding *finding)
{
    const struct table *table = remedy_table(search, cause->kind);
    const struct candidate_row *row = best_candidate(search, cause);
    if (!row)
        return "";
    finding->subject = table_text(table, row->subject);
    finding->message = table_text(table, row->message).data;
    finding->advice = table_text(table, row->advice).data;
    finding->evidence.command = table_text(table, row->evidence).data;
    return "With that fixed";
}

static void offer_remedy(struct search *search, enum finding_kind kind)
{
    const struct model *model = search->model;
    struct proposal cause = {kind, .describe = describe_remedy};
    double bound_ns = 0;
    for (size_t i = 0; i < model->paths.count; i++)
        if (model->paths.items[i].remedy.kind == kind)
            bound_ns += search->critical_ns[i] * model->paths.items[i].remedy.saved_pct / 100;
    if (search->found[kind] || !search_wants(search, kind, bound_ns))
        return;
    float *factors = best_candidate(search, &cause) ? change_uses(model, &cause.change) : NULL;
    for (uint32_t use = 0; factors && use < model->uses.count; use++)
        if (path_of_use(model, use)->remedy.kind == kind)
            factors[use] = 1 - (float)path_of_use(model, use)->remedy.saved_pct / 100;
    cause.gain_ns = factors ? 0 : -1;
    search_offer(search, &cause);
}

bool has_remedies_left(const struct search *search)
{
#define COUNT_LEFT(name) count += !search->found[FINDING_##name] && remedy_table(search, FINDING_##name)->row_count;
    int count = 0;
    REMEDY_RULES(COUNT_LEFT)
    return count;
}

void offer_remedies(struct search *search)
{
#define OFFER(name) offer_remedy(search, FINDING_##name);
    REMEDY_RULES(OFFER)
}
