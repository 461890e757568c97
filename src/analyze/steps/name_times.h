// Time by name, to find the largest. Start as `{.study = study}`.
#pragma once

#include "analyze/context.h"

struct name_times {
    struct worker_context *ctx;
    VEC(int64_t) times_ns; // by the worker's string
};

static inline void name_times_add(struct name_times *times, uint32_t name, int64_t ns)
{
    if (vec_extend(times->ctx->heap, &times->times_ns, (size_t)name + 1))
        accumulate(&times->times_ns.items[name], ns);
}

// Of equals, the first in natural order. Empty if none has any time.
struct bytes name_times_largest(const struct name_times *times);
