// What qualifies a run's figures, in the sentences that both the terminal and the page give.
#pragma once

#include "base/buffer.h"
#include "model/notice.h"

// The page lists them in this order.
enum caveat_level {
    CAVEAT_DOUBT,   // the result as a whole may be false
    CAVEAT_LOSS,    // part of the input is in no figure
    CAVEAT_WARNING, // some figures may mislead
    CAVEAT_NOTE,    // how to read them
};

struct caveat {
    enum caveat_level level;
    const char *text;
    const char *about; // may be null: the worker, run or subject that it is of
    const char *table; // may be null: the one that tells more
};

// It borrows the texts, and lives on its heap. Start as `{.heap = heap}`.
struct caveats {
    struct heap *heap;
    struct caveat *items;
    size_t count, capacity;
};

static inline void caveats_add(struct caveats *caveats, struct caveat caveat)
{
    vec_push(caveats->heap, caveats, caveat);
}

// A message of the terminal that starts with a word of ours, with a capital and a full stop.
const char *as_sentence(struct heap *heap, const char *message);

// ---- Notices. Each file gets a warning, up to a limit for each kind, and the other files are counted.

size_t notice_most_warnings(enum notice_kind kind);
// `message` is what notice_message gives, and stands in for the notice's detail.
void add_notice_warning(struct buffer *out, const struct notice *notice, const char *message);
// Null if all `file_count` files got a warning.
const char *say_more_notices(struct heap *heap, enum notice_kind kind, size_t file_count);

// For a saved run of which only some workers are selected.
const char *say_saved_is_narrowed(struct heap *heap, const char *run_name);
