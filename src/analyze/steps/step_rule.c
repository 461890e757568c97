#include "analyze/steps/step_rule.h"

#include "analyze/steps/activity.h"

struct finding finding_in_steps(const struct worker_context *ctx, const struct counted_steps *steps,
                                enum finding_kind kind, int least_pct)
{
    struct bytes worker = bytes_of(ctx->identity.worker);
    return (struct finding){.kind = kind,
                            .worker = worker,
                            .whole_ns = steps->total_ns,
                            .least_ns = percent_of(steps->total_ns, least_pct),
                            .evidence = {"steps", worker}};
}

const char *say_per_step(struct heap *heap, const struct counted_steps *steps, int64_t ns)
{
    return heap_format(heap, "%s%s", say_duration(heap, ns / steps->count), steps->marked ? " a step" : "");
}

const char *say_of_step(struct heap *heap, const struct counted_steps *steps, int64_t ns)
{
    return heap_format(heap, "%s of %s %s%s", say_duration(heap, ns / steps->count),
                       steps->marked ? "each" : "the trace's", say_duration(heap, steps->total_ns / steps->count),
                       steps->marked ? " step" : "");
}

const char *say_share_name(enum share share)
{
    static const char *const names[SHARE_COUNT] = {
        "kernels",       "copies",          "memory fills", "communication",
        "runtime calls", "the data loader", "host ops",     "code that no op covers"};
    return names[share];
}

struct suspects suspects_of(struct worker_context *ctx, const struct counted_steps *steps, unsigned hiding_roles)
{
    return (struct suspects){.names.ctx = ctx, .steps = steps, .hiding_roles = hiding_roles};
}

static struct ruler measure_exposed(const struct suspects *suspects)
{
    struct worker_context *ctx = suspects->names.ctx;
    const struct activity *activity = context_activity(ctx);
    struct intervals exposed = {0};
    intervals_add_all(ctx->heap, &exposed, &suspects->steps->windows.set);
    for (int role = 0; activity && role < ROLE_COUNT; role++) {
        if (!(ROLES(role) & suspects->hiding_roles) || !activity->of[role].count)
            continue;
        struct intervals rest = intervals_without(ctx->heap, &exposed, &activity->of[role]);
        vec_free(ctx->heap, &exposed);
        exposed = rest;
    }
    return ruler_of(ctx->heap, exposed);
}

static int64_t exposed_in(struct suspects *suspects, struct interval stretch)
{
    if (!suspects->exposed.before_ns && !heap_failed(suspects->names.ctx->heap))
        suspects->exposed = measure_exposed(suspects);
    return ruler_length_within(&suspects->exposed, stretch);
}

int64_t suspects_add(struct suspects *suspects, const struct span *span)
{
    int64_t ns = exposed_in(suspects, (struct interval){span->start_ns, span->end_ns});
    if (ns) {
        suspects->count++;
        name_times_add(&suspects->names, span->name, ns);
        intervals_add(suspects->names.ctx->heap, &suspects->active, span->start_ns, span->end_ns);
    }
    return ns;
}

int64_t suspects_exposed_ns(struct suspects *suspects)
{
    int64_t ns = 0;
    intervals_settle(suspects->names.ctx->heap, &suspects->active);
    VEC_EACH (stretch, &suspects->active)
        ns += exposed_in(suspects, *stretch);
    return ns;
}
