// What a report holds of one worker's timeline: an outline of all of it, and parts in full. Private to this folder.
#pragma once

#include "analyze/context.h"
#include "output/page/scene.h"
#include "output/page/tables.h"

// A stretch of time that the page decodes on its own.
struct excerpt_part {
    struct interval window; // from the layout's origin
    size_t span_count;      // those that start in it
    bool ends_step;         // the parts up to here are whole steps
    struct bytes scene, details;
    struct removals removals;
    struct redactor learnt; // the users and hosts that only its arguments gave away
};

struct excerpt {
    struct bytes outline;     // the layout and then a scene; empty if there is nothing to draw
    struct removals removals; // from the outline
    bool is_left_out;         // there is, but it did not fit
    size_t span_count;
    VEC(struct excerpt_part) parts; // in the order in which they are worth keeping
    size_t whole_count;             // how many parts all of it has
};

// Where the results go. Any thread may use it.
struct excerpt_store {
    struct heap *heap;
    struct redactor *redactor; // null to keep everything
};

// The outline is as fine as `most_bytes` allows.
void excerpt_outline(struct excerpt *excerpt, const struct timeline_layout *layout, size_t most_bytes,
                     struct excerpt_store store);
// Adds whole steps while they fit: that with the label `*focus`, those after it, and then those before. Without such a
// step it starts from the slowest, and sets `*focus` if that was empty. The store's redactor learns from the
// arguments; returns whether it did, since what was packed before may then name those users and hosts.
bool excerpt_detail(struct excerpt *excerpt, struct worker_context *ctx, const struct timeline_layout *layout,
                    struct bytes *focus, size_t most_bytes, struct excerpt_store store);
// What it takes of a file.
size_t excerpt_part_bytes(const struct excerpt_part *part);
// Drops the last parts until the rest fit, and returns what those take of a file.
size_t excerpt_trim(struct excerpt *excerpt, size_t most_bytes, struct heap *heap);

enum timeline_depth excerpt_depth(const struct excerpt *excerpt);
// Adds what was removed from all that excerpt_bundle adds.
void excerpt_count_removals(const struct excerpt *excerpt, struct removals *removals);
// Adds "<id>/layout", "<id>/parts", "<id>/scene/<n>" and "<id>/details/<n>".
void excerpt_bundle(const struct excerpt *excerpt, const char *id, struct bundle *bundle);
