// The stacks of the workers that an export has seen, in one tree. Spans become stacks that weigh their self time.
#pragma once

#include "output/export/exporter.h"

// What a format tells apart, and what it can hold.
enum stack_rule {
    STACKS_BY_NAME = 1 << 0,    // frames lose their function, file and line
    STACKS_ONE_LINE = 1 << 1,   // a ';' in a name becomes ':', and a line break a space
    STACKS_NEGATIVE = 1 << 2,   // weights may be below zero
    STACKS_ONLY_COUNTS = 1 << 3 // weights must be numbers of samples
};

// It starts zeroed, as an export's state does, and lives on the export's heap. Only what has weight gets in.
struct merged_stacks {
    struct heap *heap;
    enum weight_unit unit;
    struct sample_origin origin; // the first worker's; lost samples are summed, and a period must be common
    struct strpool strings, frame_keys;
    VEC(struct stack_frame) frames;
    struct pathtree stacks; // named by indexes of frames
    VEC(int64_t) weights;   // by stack

    bool met_experiment;

    // Of the last worker only: its samples if the exporter needs them, and otherwise their sums. Times are on the
    // shared clock, and threads are the worker's, which for spans has none.
    VEC(struct stack_sample) samples;
};

// `rules` is a set of enum stack_rule. The error names the worker's file.
MUST_USE struct error *merged_stacks_add(struct merged_stacks *merged, struct export *export,
                                         struct worker_context *ctx, unsigned rules);
// An error if no worker had a stack.
MUST_USE struct error *merged_stacks_check(const struct merged_stacks *merged);

static inline struct bytes merged_stacks_text(const struct merged_stacks *merged, uint32_t id)
{
    return strpool_get(&merged->strings, id);
}

static inline const struct stack_frame *merged_stacks_leaf(const struct merged_stacks *merged, uint32_t stack)
{
    return &merged->frames.items[pathtree_node(&merged->stacks, stack).name];
}

struct frame_list {
    uint32_t *items;
    size_t count, capacity;
};

// Replaces the list with the indexes of the stack's frames, from the root to the leaf.
void merged_stacks_frames(const struct merged_stacks *merged, uint32_t stack, struct frame_list *list);

// For formats whose readers join a function and a file into a name: the two that give this frame's name again.
struct name_parts {
    struct bytes function, file;
};

struct name_parts merged_stacks_name_parts(const struct merged_stacks *merged, const struct stack_frame *frame);
