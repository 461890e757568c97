// A sum over time: each item adds its amount from its start to its end, as a running kernel or a queued launch does.
#pragma once

#include "base/intervals.h"

struct load_change {
    int64_t time_ns;
    double amount;
};

// A zeroed load is empty. Add items in any order, settle it, and then take its stretches.
struct load {
    VEC(struct load_change) rises, falls;
};

// An item that ends before it starts, as a skewed clock makes it, takes its amount away meanwhile.
static inline void load_add(struct heap *heap, struct load *load, int64_t start_ns, int64_t end_ns, double amount)
{
    if (vec_reserve(heap, &load->falls, 1) && vec_push(heap, &load->rises, (struct load_change){start_ns, amount}))
        vec_push(heap, &load->falls, (struct load_change){end_ns, amount});
}

void load_settle(struct heap *heap, struct load *load);
void load_free(struct heap *heap, struct load *load);

// A time in which the sum does not change. Start as `{0}`.
struct stretch {
    struct interval time;
    double level; // at least 0
    double sum;
    size_t risen, fallen;
};

// Moves on to the next stretch. They run without gaps from the first change to the last.
bool load_next(const struct load *load, struct stretch *stretch);
