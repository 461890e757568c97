// Folded stacks: a line for each, in the order of their bytes.
#include "base/sort.h"
#include "output/export/merged_stacks.h"
#include "output/style.h"

// A stack's own line, or all the lines that go on from it. The two need not be neighbours: "a 1" < "a b 1" < "a;b 1".
struct entry {
    uint32_t parent, stack;
    bool is_line;
};

struct level {
    size_t next; // of the entries
    uint32_t stack;
    size_t prefix_bytes;
};

static struct error *add(struct export *export, struct worker_context *ctx)
{
    return gathered_add(export->state, export, ctx, GATHER_BY_NAME | GATHER_ONE_LINE);
}

// What the entry adds to the text of its parent.
static void add_entry(const struct gathered *gathered, const struct entry *entry, struct buffer *out)
{
    buffer_add(out, gathered_text(gathered, gathered_leaf(gathered, entry->stack)->name));
    buffer_add_char(out, entry->is_line ? ' ' : ';');
    if (entry->is_line)
        buffer_add_integer(out, gathered->weights.items[entry->stack]);
}

struct ordering {
    const struct gathered *gathered;
    struct buffer *left, *right;
};

static bool entry_before(const void *left, const void *right, const void *context)
{
    const struct ordering *ordering = context;
    const struct entry *a = left, *b = right;
    if (a->parent != b->parent)
        return a->parent < b->parent;
    ordering->left->count = ordering->right->count = 0;
    add_entry(ordering->gathered, a, ordering->left);
    add_entry(ordering->gathered, b, ordering->right);
    return strcmp(buffer_text(ordering->left), buffer_text(ordering->right)) < 0;
}

struct entries {
    struct entry *items;
    size_t count, capacity;
    size_t *first; // by stack: where those of which it is the parent start
};

static struct entries sorted_entries(const struct gathered *gathered)
{
    struct heap *heap = gathered->heap;
    size_t size = pathtree_size(&gathered->stacks);
    struct entries entries = {.first = HEAP_ARRAY(heap, size_t, size)};
    bool *has_callees = HEAP_ARRAY(heap, bool, size);
    if (!has_callees || !entries.first)
        return entries;
    for (uint32_t stack = 1; stack < size; stack++)
        has_callees[pathtree_node(&gathered->stacks, stack).parent] = true;
    for (uint32_t stack = 1; stack < size; stack++) {
        uint32_t parent = pathtree_node(&gathered->stacks, stack).parent;
        if (gathered->weights.items[stack])
            vec_push(heap, &entries, (struct entry){parent, stack, true});
        if (has_callees[stack])
            vec_push(heap, &entries, (struct entry){parent, stack, false});
    }
    struct buffer left = {.heap = heap}, right = {.heap = heap};
    vec_sort(heap, &entries, entry_before, (&(struct ordering){gathered, &left, &right}));
    for (size_t i = entries.count; i-- > 0;)
        entries.first[entries.items[i].parent] = i;
    return entries;
}

static struct error *finish(struct export *export)
{
    const struct gathered *gathered = export->state;
    if (!gathered->weights.count)
        return gathered_check(gathered);
    struct entries entries = sorted_entries(gathered);
    struct buffer prefix = {.heap = export->heap}, *out = &export->sink->text;
    VEC(struct level) levels = {0};
    if (!entries.first || !vec_push(export->heap, &levels, (struct level){0}))
        return error_no_memory();
    while (levels.count && !heap_failed(export->heap) && sink_drain(export->sink)) {
        struct level *level = vec_last(&levels);
        if (level->next == entries.count || entries.items[level->next].parent != level->stack) {
            levels.count--;
            continue;
        }
        const struct entry *entry = &entries.items[level->next++];
        prefix.count = level->prefix_bytes;
        add_entry(gathered, entry, &prefix);
        if (entry->is_line) {
            if (export->to_terminal)
                text_add_printable(out, buffer_bytes(&prefix));
            else
                buffer_add(out, buffer_bytes(&prefix));
            buffer_add_char(out, '\n');
        } else if (!vec_push(export->heap, &levels,
                             (struct level){entries.first[entry->stack], entry->stack, prefix.count})) {
            return error_no_memory();
        }
    }
    return NULL;
}

const struct exporter folded_exporter = {
    .name = "folded", .suffix = ".folded", .state_bytes = sizeof(struct gathered), .add = add, .finish = finish};
