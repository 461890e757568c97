// The slow paths of the macros in vec.h: geometric growth, for items of any type.
#include "base/vec.h"

#include "base/arith.h"

bool vec_grow(struct heap *heap, void *items_address, size_t *capacity, size_t wanted, size_t item_size)
{
    // Small arrays are copied when they grow, so they double. Large ones are remapped, and their spare room is charged
    // to the memory budget, so they take small steps.
    size_t step = *capacity * item_size < 4 * MIB ? *capacity : *capacity / 4;
    size_t larger = max_size(wanted, max_size(*capacity + step, 4));
    void *items;
    memcpy(&items, items_address, sizeof items);
    items = heap_resize(heap, items, larger, item_size);
    if (!items)
        return false;
    memcpy(items_address, &items, sizeof items);
    *capacity = larger;
    return true;
}

bool vec_fill(struct heap *heap, void *items_address, size_t *capacity, size_t *count, size_t wanted, size_t item_size)
{
    if (wanted > *capacity && !vec_grow(heap, items_address, capacity, wanted, item_size))
        return false;
    char *items;
    memcpy(&items, items_address, sizeof items);
    memset(items + *count * item_size, 0, (wanted - *count) * item_size);
    *count = wanted;
    return true;
}
