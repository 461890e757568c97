#include "analyze/coupled/split.h"

static double present_load(const struct pet_group *group) { return group->work_ns / (double)group->pets.count; }
static double better_load(const struct pet_group *group) { return group->work_ns / (double)group->better_count; }

static bool is_busier(const struct pet_group *a, const struct pet_group *b)
{
    return better_load(a) != better_load(b) ? better_load(a) > better_load(b) : a < b;
}

// The groups are a binary heap with the busiest on top, as an ensemble can have as many groups as PETs.
static void sift_down(struct pet_group **queue, size_t count, size_t at)
{
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_busier(queue[child + 1], queue[child]);
        if (!is_busier(queue[child], queue[at]))
            return;
        struct pet_group *held = queue[at];
        queue[at] = queue[child];
        queue[child] = held;
    }
}

// Returns the greatest load that is left.
static double hand_out(struct heap *heap, struct pet_groups *groups)
{
    VEC(struct pet_group *) queue = {0};
    size_t spare = 0;
    VEC_EACH (group, &groups->groups) {
        group->better_count = 1;
        spare += group->pets.count - 1;
        vec_push(heap, &queue, group);
    }
    if (!queue.count)
        return 0;
    for (size_t i = queue.count / 2; i > 0; i--)
        sift_down(queue.items, queue.count, i - 1);
    for (; spare; spare--) {
        queue.items[0]->better_count++;
        sift_down(queue.items, queue.count, 0);
    }
    return better_load(queue.items[0]);
}

struct pet_range {
    struct group_member *first_member;
    uint32_t last_group;
    size_t first_pet, end_pet;
};

// The groups keep their order. If that parts the PETs of some component, bounds cannot express the split.
static void write_bounds(struct heap *heap, struct pet_groups *groups)
{
    struct strpool owners = {.heap = heap};
    CLEANUP(map_deinit) struct map numbers = {.heap = heap};
    VEC(struct pet_range) ranges = {0};
    size_t first_pet = 0;
    uint32_t group = 0;
    VEC_EACH (member, &groups->members) {
        if (member->group != group)
            first_pet += groups->groups.items[group++].better_count;
        if (!member->owner.size)
            continue;
        struct pet_range *range = map_item(&numbers, strpool_intern(&owners, member->owner), &ranges,
                                           (struct pet_range){member, group, first_pet, 0});
        if (!range || range->last_group + 1 < group)
            return;
        range->last_group = group;
        range->end_pet = first_pet + groups->groups.items[group].better_count;
    }
    VEC_EACH (range, &ranges)
        range->first_member->bounds =
            heap_format(heap, "%.*s_petlist_bounds: %zu %zu", BYTES_ARG(range->first_member->owner), range->first_pet,
                        range->end_pet - 1);
}

void split_pets(struct heap *heap, struct pet_groups *groups)
{
    VEC_EACH (group, &groups->groups)
        if (!groups->limiting || present_load(group) > present_load(groups->limiting))
            groups->limiting = group;
    if (!groups->limiting)
        return;
    groups->saving_ns = time_each(present_load(groups->limiting) - hand_out(heap, groups), 1);
    VEC_EACH (group, &groups->groups)
        group->better_count = groups->saving_ns ? group->better_count : group->pets.count;
    if (groups->saving_ns && !groups->has_gaps)
        write_bounds(heap, groups);
}
