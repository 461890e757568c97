// Ops and ranks take turns, so that a short list has some of each.
#include "analyze/causes/whatif_targets.h"

#include "analyze/causes/evidence.h"
#include "analyze/replay/names.h"
#include "base/sort.h"

struct target_list {
    struct heap *heap;
    struct targets targets;
    size_t most;
};

static void push_target(struct target_list *list, struct target target)
{
    target.name = bytes_of(heap_text(list->heap, target.name));
    vec_push(list->heap, &list->targets, target);
}

static void add_target(struct target_list *list, enum target_kind kind, struct bytes name, const char *ranks)
{
    VEC_EACH (known, &list->targets)
        if (known->kind == kind && bytes_equal(known->name, name) && strcmp(known->ranks, ranks) == 0)
            return;
    if (list->targets.count < list->most)
        push_target(list, (struct target){kind, name, ranks, UNKNOWN});
}

// ---- From the findings

// Those of the rows that cause the finding; empty if all do, or one has no rank.
static const char *ranks_of(struct heap *heap, const struct finding_workers_row *rows, size_t count)
{
    VEC(struct bytes) ranks = {0};
    for (const struct finding_workers_row *row = rows; row < rows + count; row++) {
        if (row->is_cause && row->rank < 0)
            return "";
        if (row->is_cause)
            vec_push(heap, &ranks, bytes_of(heap_format(heap, "%lld", (long long)row->rank)));
    }
    return ranks.count && ranks.count < count ? say_workers(heap, ranks.items, &ranks.count) : "";
}

static void add_fixes(struct target_list *list, const struct table *blamed)
{
    for (size_t first = 0, end; first < blamed->row_count; first = end) {
        const struct finding_workers_row *rows = table_row(blamed, first);
        for (end = first; end < blamed->row_count && rows[end - first].priority == rows->priority;)
            end++;
        struct bytes side = table_text(blamed, rows->kind);
        enum target_kind kind = rows->name != UNKNOWN      ? TARGET_OP
                                : bytes_is(side, "host")   ? TARGET_HOST
                                : bytes_is(side, "device") ? TARGET_DEVICE
                                                           : TARGET_NETWORK;
        if (side.size)
            push_target(list, (struct target){kind, table_text(blamed, rows->name),
                                              ranks_of(list->heap, rows, end - first), rows->priority});
    }
}

// ---- From the critical path

struct share {
    uint32_t index; // a name or a member
    double ns;
};

struct shares {
    struct share *items;
    size_t count, capacity;
};

static bool share_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct share *)a)->ns > ((const struct share *)b)->ns;
}

static void add_share(struct map *numbers, struct shares *shares, uint32_t index, double ns)
{
    struct share *share = map_item(numbers, index, shares, (struct share){index});
    if (share)
        share->ns += ns;
}

// Time goes to its innermost op, also that of kernels, and to its innermost label. Transfers are left to the network.
static struct shares critical_names(const struct model *model, const double *critical_ns)
{
    struct shares names = {0};
    struct map numbers = {.heap = model->heap};
    struct owners {
        uint32_t op, label;
    } *owners = HEAP_ARRAY(model->heap, struct owners, model->paths.count);
    for (size_t i = 1; owners && i < model->paths.count; i++) {
        const struct model_path *path = &model->paths.items[i];
        owners[i] = owners[path->parent];
        if (path->kind == WORK_LABEL)
            owners[i].label = path->name;
        else if (path->kind == WORK_OP || path->kind == WORK_LOADER || (path->kind == WORK_KERNEL && !owners[i].op))
            owners[i].op = path->name;
    }
    for (uint32_t use = 0; owners && use < model->uses.count; use++) {
        struct owners owner = owners[model->uses.items[use].path];
        if (critical_ns[use] <= 0 || path_of_use(model, use)->kind >= WORK_TRANSFER)
            continue;
        if (owner.op)
            add_share(&numbers, &names, owner.op, critical_ns[use]);
        if (owner.label)
            add_share(&numbers, &names, owner.label, critical_ns[use]);
    }
    vec_sort(model->heap, &names, share_before, NULL);
    return names;
}

static struct shares critical_members(const struct model *model, const double *critical_ns)
{
    struct shares members = {0};
    struct map numbers = {.heap = model->heap};
    for (uint32_t use = 0; model->members.count > 1 && use < model->uses.count; use++)
        if (model->members.items[model->uses.items[use].member].rank >= 0)
            add_share(&numbers, &members, model->uses.items[use].member,
                      path_of_use(model, use)->kind < WORK_TRANSFER ? critical_ns[use] : 0);
    vec_sort(model->heap, &members, share_before, NULL);
    return members;
}

static bool has_kind(const struct model *model, enum work_kind kind)
{
    VEC_EACH (path, &model->paths)
        if (path->kind == kind)
            return true;
    return false;
}

struct targets choose_targets(struct heap *heap, const struct replay *measured, const struct table *blamed, size_t most)
{
    enum { MOST_OF_EACH = 16 };
    const double least_share = 0.01;
    const struct model *model = measured->model;
    struct target_list list = {heap, .most = most};
    struct criticality criticality;
    if (!replay_criticality(measured, &criticality))
        return list.targets;
    add_fixes(&list, blamed);
    if (has_kind(model, WORK_TRANSFER))
        add_target(&list, TARGET_NETWORK, BYTES(""), "");
    struct shares names = critical_names(model, criticality.by_use_ns);
    struct shares members = critical_members(model, criticality.by_use_ns);
    double least_ns = least_share * replay_step_ns(measured);
    for (size_t i = 0; i < MOST_OF_EACH; i++) {
        if (i < names.count && names.items[i].ns >= least_ns)
            add_target(&list, TARGET_OP, model_name(model, names.items[i].index), "");
        if (i < members.count)
            add_target(&list, TARGET_WORK, BYTES(""),
                       heap_format(heap, "%lld", (long long)model->members.items[members.items[i].index].rank));
        if (i == 0 && has_kind(model, WORK_KERNEL)) {
            add_target(&list, TARGET_DEVICE, BYTES(""), "");
            add_target(&list, TARGET_HOST, BYTES(""), "");
        }
    }
    return list.targets;
}
