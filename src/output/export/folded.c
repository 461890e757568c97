// Folded stacks: a line for each, in the order of their bytes. That order comes from a depth-first walk of the tree
// with sorted siblings, so the lines are never all in memory.
#include "base/sort.h"
#include "output/export/merged_stacks.h"
#include "output/style.h"

// A stack's own line, or all the lines that go on from it. The two need not be neighbours: "a 1" < "a b 1" < "a;b 1".
struct folded_entry {
    uint32_t parent, stack;
    bool is_line;
};

struct folded_level {
    size_t next; // of the entries
    uint32_t stack;
    size_t prefix_bytes;
};

static struct error *add(struct export *export, struct worker_context *ctx)
{
    return merged_stacks_add(export->state, export, ctx, STACKS_BY_NAME | STACKS_ONE_LINE);
}

// What the entry adds to the text of its parent.
static void add_entry(const struct merged_stacks *merged, const struct folded_entry *entry, struct buffer *out)
{
    buffer_add(out, merged_stacks_text(merged, merged_stacks_leaf(merged, entry->stack)->name));
    buffer_add_char(out, entry->is_line ? ' ' : ';');
    if (entry->is_line)
        buffer_add_integer(out, merged->weights.items[entry->stack]);
}

struct folded_order {
    const struct merged_stacks *merged;
    struct buffer *left, *right;
};

static bool entry_before(const void *left, const void *right, const void *context)
{
    const struct folded_order *order = context;
    const struct folded_entry *a = left, *b = right;
    if (a->parent != b->parent)
        return a->parent < b->parent;
    order->left->count = order->right->count = 0;
    add_entry(order->merged, a, order->left);
    add_entry(order->merged, b, order->right);
    return strcmp(buffer_text(order->left), buffer_text(order->right)) < 0;
}

struct folded_entries {
    struct folded_entry *items;
    size_t count, capacity;
    size_t *first; // by stack: where those of which it is the parent start
};

static struct folded_entries sorted_entries(const struct merged_stacks *merged)
{
    struct heap *heap = merged->heap;
    size_t size = pathtree_size(&merged->stacks);
    struct folded_entries entries = {.first = HEAP_ARRAY(heap, size_t, size)};
    bool *has_callees = HEAP_ARRAY(heap, bool, size);
    if (!has_callees || !entries.first)
        return entries;
    for (uint32_t stack = 1; stack < size; stack++)
        has_callees[pathtree_node(&merged->stacks, stack).parent] = true;
    for (uint32_t stack = 1; stack < size; stack++) {
        uint32_t parent = pathtree_node(&merged->stacks, stack).parent;
        if (merged->weights.items[stack])
            vec_push(heap, &entries, (struct folded_entry){parent, stack, true});
        if (has_callees[stack])
            vec_push(heap, &entries, (struct folded_entry){parent, stack, false});
    }
    struct buffer left = {.heap = heap}, right = {.heap = heap};
    vec_sort(heap, &entries, entry_before, (&(struct folded_order){merged, &left, &right}));
    for (size_t i = entries.count; i-- > 0;)
        entries.first[entries.items[i].parent] = i;
    return entries;
}

static struct error *finish(struct export *export)
{
    const struct merged_stacks *merged = export->state;
    if (!merged->weights.count)
        return merged_stacks_check(merged);
    struct folded_entries entries = sorted_entries(merged);
    struct buffer prefix = {.heap = export->heap}, *out = &export->sink->text;
    VEC(struct folded_level) levels = {0};
    if (!entries.first || !vec_push(export->heap, &levels, (struct folded_level){0}))
        return error_no_memory();
    while (levels.count && !heap_failed(export->heap) && sink_drain(export->sink)) {
        struct folded_level *level = vec_last(&levels);
        if (level->next == entries.count || entries.items[level->next].parent != level->stack) {
            levels.count--;
            continue;
        }
        const struct folded_entry *entry = &entries.items[level->next++];
        prefix.count = level->prefix_bytes;
        add_entry(merged, entry, &prefix);
        if (entry->is_line) {
            if (export->to_terminal)
                text_add_printable(out, buffer_bytes(&prefix));
            else
                buffer_add(out, buffer_bytes(&prefix));
            buffer_add_char(out, '\n');
        } else if (!vec_push(export->heap, &levels,
                             (struct folded_level){entries.first[entry->stack], entry->stack, prefix.count})) {
            return error_no_memory();
        }
    }
    return NULL;
}

const struct exporter folded_exporter = {
    .name = "folded", .suffix = ".folded", .state_bytes = sizeof(struct merged_stacks), .add = add, .finish = finish};
