// Words for shares of a step, time by name, and the time of spans that nothing hides.
#include "analyze/steps/step_rule.h"

#include "analyze/steps/step_shares.h"
#include "base/text.h"

struct bytes name_times_largest(const struct name_times *times)
{
    struct bytes largest = BYTES("");
    int64_t most_ns = 0;
    for (uint32_t id = 0; id < times->times_ns.count; id++) {
        int64_t ns = times->times_ns.items[id];
        struct bytes name = worker_text(times->ctx->worker, id);
        if (ns > most_ns || (ns == most_ns && text_compare_natural(name, largest) < 0)) {
            largest = name;
            most_ns = ns;
        }
    }
    return largest;
}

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
        [SHARE_KERNEL] = "kernels",        [SHARE_MEMCPY] = "copies",
        [SHARE_MEMSET] = "memory fills",   [SHARE_COMMUNICATION] = "communication",
        [SHARE_RUNTIME] = "runtime calls", [SHARE_LOADER] = "the data loader",
        [SHARE_CPU] = "host ops",          [SHARE_OTHER] = "code that no op covers",
    };
    return names[share];
}

struct exposed_spans exposed_spans_of(struct worker_context *ctx, const struct counted_steps *steps,
                                      unsigned hiding_roles)
{
    return (struct exposed_spans){.names.ctx = ctx, .steps = steps, .hiding_roles = hiding_roles};
}

static struct interval_sums measure_exposed(const struct exposed_spans *spans)
{
    struct worker_context *ctx = spans->names.ctx;
    const struct activity *activity = context_activity(ctx);
    struct intervals exposed = {0};
    intervals_add_all(ctx->heap, &exposed, &spans->steps->windows.set);
    for (int role = 0; activity && role < ROLE_COUNT; role++) {
        if (!(ROLES(role) & spans->hiding_roles) || !activity->of[role].count)
            continue;
        struct intervals rest = intervals_without(ctx->heap, &exposed, &activity->of[role]);
        vec_free(ctx->heap, &exposed);
        exposed = rest;
    }
    return interval_sums_of(ctx->heap, exposed);
}

static int64_t exposed_in(struct exposed_spans *spans, struct interval stretch)
{
    if (!spans->exposed.before_ns && !heap_failed(spans->names.ctx->heap))
        spans->exposed = measure_exposed(spans);
    return interval_sums_within(&spans->exposed, stretch);
}

int64_t exposed_spans_add(struct exposed_spans *spans, const struct span *span)
{
    int64_t ns = exposed_in(spans, (struct interval){span->start_ns, span->end_ns});
    if (ns) {
        spans->count++;
        name_times_add(&spans->names, span->name, ns);
        intervals_add(spans->names.ctx->heap, &spans->active, span->start_ns, span->end_ns);
    }
    return ns;
}

int64_t exposed_spans_ns(struct exposed_spans *spans)
{
    int64_t ns = 0;
    intervals_normalize(spans->names.ctx->heap, &spans->active);
    VEC_EACH (stretch, &spans->active)
        ns += exposed_in(spans, *stretch);
    return ns;
}
