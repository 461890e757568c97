// The device waits for the host for most of a step.
#include "analyze/device/idle_cause.h"
#include "analyze/steps/activity.h"
#include "analyze/steps/step_rule.h"
#include "frameworks/framework.h"

// A launch costs the host some 10 us, and the op around it more, so kernels under this cannot keep a device busy.
enum { SHORT_KERNEL_NS = 50000, SLOWEST_LAUNCH_NS = 500000, LEAST_PCT = 50 };

struct idleness {
    int64_t causes_ns[IDLE_CAUSE_COUNT];
    int64_t kernel_count, kernel_ns;
};

// As intervals_find, for instants that come in order: the answer is mostly the previous one, or the next.
static ALWAYS_INLINE size_t find_from(const struct intervals *set, int64_t time_ns, size_t from)
{
    for (size_t i = from; i < from + 3; i++)
        if (i >= set->count || set->items[i].end_ns > time_ns)
            return i;
    return intervals_find(set, time_ns);
}

// `busy` is when any stream ran, and `seen` marks those of its intervals whose first event has been met.
static void measure_stream(const struct worker *worker, const struct track *track, const struct intervals *windows,
                           const struct intervals *busy, bool *seen, struct idleness *idleness)
{
    size_t window = 0, next = 0;
    VEC_EACH (event, &track->spans) {
        if (!span_is(event, ROLES_DEVICE))
            continue;
        window = find_from(windows, event->start_ns, window);
        if (window >= windows->count || windows->items[window].start_ns > event->start_ns)
            continue;
        idleness->kernel_count += event->role == ROLE_KERNEL;
        accumulate(&idleness->kernel_ns, event->role == ROLE_KERNEL ? span_length(event) : 0);
        next = find_from(busy, event->start_ns, next);
        if (!next || next >= busy->count || busy->items[next].start_ns != event->start_ns || seen[next])
            continue;
        seen[next] = true;
        struct interval gap = {busy->items[next - 1].end_ns, event->start_ns};
        idleness->causes_ns[idle_cause_of(worker, gap.start_ns, event)] +=
            interval_overlap(gap, windows->items[window]);
    }
}

// Sorts the gaps in which no stream ran by the event that ended each.
static struct idleness measure_idleness(struct worker_context *ctx, const struct counted_steps *steps, int64_t idle_ns)
{
    struct idleness idleness = {0};
    const struct activity *activity = context_activity(ctx);
    struct intervals busy = {0};
    for (int role = 0; activity && role < ROLE_COUNT; role++)
        if (ROLES(role) & ROLES_DEVICE)
            intervals_add_all(ctx->heap, &busy, &activity->of[role]);
    intervals_settle(ctx->heap, &busy);
    bool *seen = HEAP_ARRAY(ctx->heap, bool, busy.count);
    VEC_EACH (track, &ctx->worker->trace.tracks)
        if (seen && track->roles & ROLES_DEVICE)
            measure_stream(ctx->worker, track, &steps->windows.set, &busy, seen, &idleness);
    heap_free(ctx->heap, seen);
    // Before the first event and after the last, too, there was nothing to run.
    idleness.causes_ns[IDLE_HOST_WAIT] =
        idle_ns - idleness.causes_ns[IDLE_KERNEL_WAIT] - idleness.causes_ns[IDLE_OTHER];
    vec_free(ctx->heap, &busy);
    return idleness;
}

static enum advice_topic idle_topic(enum idle_cause cause, bool short_kernels)
{
    if (cause == IDLE_OTHER)
        return ADVICE_IDLE_FOR_OTHER;
    return short_kernels || cause == IDLE_KERNEL_WAIT ? ADVICE_IDLE_FOR_LAUNCHES : ADVICE_IDLE_FOR_HOST;
}

static void describe(struct worker_context *ctx, const struct counted_steps *steps, struct finding *finding)
{
    static const char *const causes[IDLE_CAUSE_COUNT] = {
        [IDLE_HOST_WAIT] = "the host has not launched the next kernel yet",
        [IDLE_KERNEL_WAIT] = "it pauses between kernels that are queued",
        [IDLE_OTHER] = "it waits for something else, or the trace has no launch to tell by",
    };
    struct idleness idleness = measure_idleness(ctx, steps, finding->at_stake_ns);
    enum idle_cause cause = IDLE_HOST_WAIT;
    for (enum idle_cause other = 1; other < IDLE_CAUSE_COUNT; other++)
        cause = idleness.causes_ns[other] > idleness.causes_ns[cause] ? other : cause;
    int64_t mean_ns = idleness.kernel_ns / max_i64(idleness.kernel_count, 1);
    struct heap *heap = ctx->heap;
    struct buffer message = {.heap = heap};
    buffer_format(&message, "The device of %s is idle for %s, mostly because %s.", ctx->identity.worker,
                  say_of_step(heap, steps, finding->at_stake_ns), causes[cause]);
    if (idleness.kernel_count >= steps->count)
        buffer_format(&message, " It runs %s%s, of %s on average.",
                      say_counted(heap, idleness.kernel_count / steps->count, "kernel"), steps->marked ? " a step" : "",
                      say_duration(heap, mean_ns));
    finding->message = buffer_text(&message);
    // Launches explain the idleness only if there are enough of them.
    bool launch_bound = mean_ns < SHORT_KERNEL_NS && idleness.kernel_count > finding->at_stake_ns / SLOWEST_LAUNCH_NS;
    finding->advice = framework_advice(ctx->worker->trace.framework, idle_topic(cause, launch_bound));
    finding->evidence.table = cause == IDLE_HOST_WAIT && !launch_bound ? "critical_path" : "idle";
}

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct counted_steps *steps = ctx->worker->trace.roles & ROLES_KERNELS ? context_counted_steps(ctx) : NULL;
    if (!steps)
        return;
    struct finding finding = finding_in_steps(ctx, steps, FINDING_gpu_idle, LEAST_PCT);
    static const enum share idle_shares[] = {SHARE_RUNTIME, SHARE_CPU, SHARE_OTHER};
    for (size_t i = 0; i < COUNT_OF(idle_shares); i++)
        accumulate(&finding.at_stake_ns, finding.claims_ns[idle_shares[i]] = steps->shares_ns[idle_shares[i]]);
    if (finding.at_stake_ns <= finding.least_ns)
        return;
    describe(ctx, steps, &finding);
    // Once it is known that the device is idle, what a more specific finding leaves of that is still worth telling.
    finding.least_ns /= 2;
    finding_add(table, &finding);
}

const struct analysis gpu_idle_rule = {RULE(gpu_idle), .digest = digest};
