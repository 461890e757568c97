#include "analyze/device/kernel_types.h"

#include "analyze/steps/activity.h"

// A combination of types has a bit for each.
enum { COMPUTE = 1, COMMUNICATION = 2, COPY = 4, ALL_TYPES = 7 };

// The time when any of the types is active.
static int64_t union_ns(const struct activity *activity, unsigned types, struct interval extent)
{
    static const struct {
        enum role role;
        unsigned type;
    } members[] = {{ROLE_KERNEL, COMPUTE}, {ROLE_COMM_KERNEL, COMMUNICATION}, {ROLE_MEMCPY, COPY}, {ROLE_MEMSET, COPY}};
    const struct intervals *sets[COUNT_OF(members)];
    int64_t shares_ns[COUNT_OF(members)], length_ns = 0;
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (types & members[i].type)
            sets[count++] = &activity->of[members[i].role];
    intervals_share_out(sets, count, extent, shares_ns);
    for (size_t i = 0; i < count; i++)
        length_ns += shares_ns[i];
    return length_ns;
}

static void digest(struct worker_context *ctx, struct table *table)
{
    static const char *const words[ALL_TYPES + 1] = {
        NULL,   "compute",      "communication",      "compute+communication",
        "copy", "compute+copy", "communication+copy", "compute+communication+copy"};
    const struct activity *activity = ctx->worker->trace.roles & ROLES_DEVICE ? context_activity(ctx) : NULL;
    if (!activity)
        return;
    int64_t busy_ns = union_ns(activity, ALL_TYPES, ctx->worker->trace.work_extent), exactly_ns[ALL_TYPES + 1] = {0};
    for (unsigned types = 1; types <= ALL_TYPES; types++) {
        // The time when no other type is active, less that of each smaller combination within this one.
        exactly_ns[types] = busy_ns - union_ns(activity, ALL_TYPES & ~types, ctx->worker->trace.work_extent);
        for (unsigned fewer = 1; fewer < types; fewer++)
            exactly_ns[types] -= fewer & ~types ? 0 : exactly_ns[fewer];
        // Empty combinations are listed too, so that a mean over workers counts them.
        struct kernel_types_row *row = table_add(table);
        row->active = table_intern_text(table, words[types]);
        row->total_ns = exactly_ns[types];
        row->share_pct = percent_cell(exactly_ns[types], busy_ns);
    }
}

static const struct column columns[] = {KERNEL_TYPES_COLUMNS(COLUMN)};

const struct analysis kernel_types_analysis = {
    .table = {"kernel_types", "Device time by which of computation, communication and copying ran together.",
              "The rows add up to `span_ns` less `idle_ns` in `gpu`.", TABLE_COLUMNS(columns),
              .largest_first = "total_ns", .when_empty = "device events: record with ProfilerActivity.CUDA"},
    .digest = digest,
};
