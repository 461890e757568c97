// The rules about a host and its device: `gpu_idle`, `host_sync`, `pageable_copy` and `incomplete_trace`.
#include "analyze/device/streams.h"
#include "analyze/operators/op_tree.h"
#include "analyze/steps/step_rule.h"
#include "analyze/steps/step_shares.h"
#include "frameworks/framework.h"

// ---- The device waits for the host for most of a step

// A launch costs the host some 10 us, and the op around it more, so kernels under this cannot keep a device busy.
enum { SHORT_KERNEL_NS = 50000, SLOWEST_LAUNCH_NS = 500000, IDLE_LEAST_PCT = 50 };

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
    intervals_normalize(ctx->heap, &busy);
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

static void describe_idleness(struct worker_context *ctx, const struct counted_steps *steps, struct finding *finding)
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

static void digest_gpu_idle(struct worker_context *ctx, struct table *table)
{
    const struct counted_steps *steps = ctx->worker->trace.roles & ROLES_KERNELS ? context_counted_steps(ctx) : NULL;
    if (!steps)
        return;
    struct finding finding = finding_in_steps(ctx, steps, FINDING_gpu_idle, IDLE_LEAST_PCT);
    static const enum share idle_shares[] = {SHARE_RUNTIME, SHARE_CPU, SHARE_OTHER};
    for (size_t i = 0; i < COUNT_OF(idle_shares); i++)
        accumulate(&finding.at_stake_ns, finding.claims_ns[idle_shares[i]] = steps->shares_ns[idle_shares[i]]);
    if (finding.at_stake_ns <= finding.least_ns)
        return;
    describe_idleness(ctx, steps, &finding);
    // Once it is known that the device is idle, what a more specific finding leaves of that is still worth telling.
    finding.least_ns /= 2;
    finding_add(table, &finding);
}

const struct analysis gpu_idle_rule = {RULE(gpu_idle), .digest = digest_gpu_idle};

// ---- The host stops to fetch results, while the device has nothing to do

enum { SYNC_LEAST_PCT = 5 };

struct host_syncs {
    struct exposed_spans calls;
    struct name_times ops;
    const bool *is_sync, *is_copy, *is_blocking_op; // by name
};

static void find_syncs(struct host_syncs *syncs, const struct track *track, const uint32_t *parents)
{
    struct heap *heap = syncs->ops.ctx->heap;
    // By op: the name of the blocking op at or above it.
    uint32_t *blocking_ops = HEAP_ARRAY(heap, uint32_t, track->spans.count);
    for (size_t i = 0; blocking_ops && i < track->spans.count; i++) {
        const struct span *op = &track->spans.items[i];
        if (span_is(op, ROLES_OPS))
            blocking_ops[i] = syncs->is_blocking_op[op->name] ? op->name
                              : parents[i] == NO_SPAN         ? 0
                                                              : blocking_ops[parents[i]];
    }
    for (size_t i = 0; blocking_ops && i < track->spans.count; i++) {
        const struct span *call = &track->spans.items[i];
        if (call->role == ROLE_CALL && (syncs->is_sync[call->name] || syncs->is_copy[call->name]) &&
            parents[i] != NO_SPAN && blocking_ops[parents[i]])
            name_times_add(&syncs->ops, blocking_ops[parents[i]], exposed_spans_add(&syncs->calls, call));
    }
    heap_free(heap, blocking_ops);
}

static void digest_host_sync(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    const struct counted_steps *steps = worker->trace.roles & ROLES(ROLE_CALL) ? context_counted_steps(ctx) : NULL;
    if (!steps)
        return;
    struct finding finding = finding_in_steps(ctx, steps, FINDING_host_sync, SYNC_LEAST_PCT);
    if (steps->shares_ns[SHARE_RUNTIME] <= finding.least_ns)
        return;
    struct host_syncs syncs = {exposed_spans_of(ctx, steps, ROLES_DEVICE | ROLES(ROLE_COLLECTIVE)),
                               {.ctx = ctx},
                               names_of_class(ctx->heap, &worker->strings, NAME_SYNC_CALL),
                               names_of_class(ctx->heap, &worker->strings, NAME_COPY_CALL),
                               names_of_class(ctx->heap, &worker->strings, NAME_BLOCKING_OP)};
    const struct op_tree *tree = context_op_tree(ctx);
    if (!tree)
        return;
    for (size_t i = 0; i < worker->trace.tracks.count; i++)
        if (worker->trace.tracks.items[i].roles & ROLES(ROLE_CALL))
            find_syncs(&syncs, &worker->trace.tracks.items[i], tree->tracks[i].parents);
    finding.at_stake_ns = finding.claims_ns[SHARE_RUNTIME] = exposed_spans_ns(&syncs.calls);
    if (finding.at_stake_ns <= finding.least_ns)
        return;
    struct heap *heap = ctx->heap;
    struct bytes op = name_times_largest(&syncs.ops);
    finding.subject = name_times_largest(&syncs.calls.names);
    finding.message =
        heap_format(heap, "%s blocks for %s while its device is idle: %s in all, most of all %s under %s.",
                    ctx->identity.worker, say_of_step(heap, steps, finding.at_stake_ns),
                    say_counted(heap, syncs.calls.count, "call"), say_name(heap, finding.subject), say_name(heap, op));
    finding.advice = framework_advice(worker->trace.framework,
                                      name_is(op, NAME_MOVING_OP) ? ADVICE_BLOCKING_MOVES : ADVICE_BLOCKING_READS);
    finding.evidence = (struct evidence){"regions", finding.worker, finding.subject};
    finding_add(table, &finding);
}

const struct analysis host_sync_rule = {RULE(host_sync), .digest = digest_host_sync};

// ---- The device waits for copies from or to memory that is not pinned

enum { PAGEABLE_LEAST_PCT = 2 };

static void digest_pageable_copy(struct worker_context *ctx, struct table *table)
{
    const struct counted_steps *steps =
        ctx->worker->trace.roles & ROLES(ROLE_MEMCPY) ? context_counted_steps(ctx) : NULL;
    if (!steps)
        return;
    struct finding finding = finding_in_steps(ctx, steps, FINDING_pageable_copy, PAGEABLE_LEAST_PCT);
    if (steps->shares_ns[SHARE_MEMCPY] <= finding.least_ns)
        return;
    struct exposed_spans copies = exposed_spans_of(ctx, steps, ROLES(ROLE_KERNEL));
    const bool *pageable = names_of_class(ctx->heap, &ctx->worker->strings, NAME_PAGEABLE_COPY);
    if (heap_failed(ctx->heap))
        return;
    EACH_SPAN (copy, ctx->worker, ROLES(ROLE_MEMCPY))
        if (pageable[copy->name])
            exposed_spans_add(&copies, copy);
    finding.at_stake_ns = finding.claims_ns[SHARE_MEMCPY] = exposed_spans_ns(&copies);
    if (finding.at_stake_ns <= finding.least_ns)
        return;
    finding.subject = name_times_largest(&copies.names);
    finding.message = heap_format(
        ctx->heap, "%s copies pageable memory, while no kernel runs, for %s; most of all in %s.", ctx->identity.worker,
        say_of_step(ctx->heap, steps, finding.at_stake_ns), say_name(ctx->heap, finding.subject));
    bool to_host = name_is(finding.subject, NAME_COPY_TO_HOST);
    finding.advice =
        framework_advice(ctx->worker->trace.framework, to_host ? ADVICE_PAGEABLE_TO_HOST : ADVICE_PAGEABLE_TO_DEVICE);
    const char *sign = name_sign(finding.subject, NAME_PAGEABLE_COPY); // null when the heap has failed
    finding.evidence = (struct evidence){"spans", finding.worker, bytes_of(sign ? sign : "")};
    finding_add(table, &finding);
}

const struct analysis pageable_copy_rule = {RULE(pageable_copy), .digest = digest_pageable_copy};

// ---- Many kernels lack a launch or precede it, so some figures are off

enum { INCOMPLETE_LEAST_PCT = 10 };

struct kernel_counts {
    int64_t all, unlaunched, early;
};

static void count_kernels(const struct worker *worker, const struct track *track, const struct intervals *windows,
                          struct kernel_counts *counts)
{
    const struct interval *window = windows->items, *end = window + windows->count;
    VEC_EACH (kernel, &track->spans) {
        while (window < end && window->end_ns <= kernel->start_ns)
            window++;
        if (window == end || kernel->start_ns < window->start_ns || !span_is(kernel, ROLES_KERNELS))
            continue;
        struct span_ref launch = worker_launch(worker, kernel);
        counts->all++;
        counts->unlaunched += launch.index == NO_SPAN;
        counts->early += launch.index != NO_SPAN && kernel->start_ns < worker_span(worker, launch)->start_ns;
    }
}

static void digest_incomplete_trace(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    const struct counted_steps *steps =
        worker->trace.roles & ROLES_KERNELS && !worker->trace.conventions.launches_optional ? context_counted_steps(ctx)
                                                                                            : NULL;
    if (!steps)
        return;
    struct kernel_counts counts = {0};
    VEC_EACH (track, &worker->trace.tracks)
        if (track->roles & ROLES_KERNELS)
            count_kernels(worker, track, &steps->windows.set, &counts);
    // --from takes launches away, which is no fault of the trace.
    bool unlaunched = !earlier_ops_exist(ctx) && counts.unlaunched * 100 > counts.all * INCOMPLETE_LEAST_PCT;
    if (!unlaunched && counts.early * 100 <= counts.all * INCOMPLETE_LEAST_PCT)
        return;
    struct finding finding = {.kind = FINDING_incomplete_trace, .worker = bytes_of(ctx->identity.worker)};
    finding.message = heap_format(
        ctx->heap, "Of the %s in the steps of %s, %s %s.", say_counted(ctx->heap, counts.all, "kernel"),
        ctx->identity.worker, say_share(ctx->heap, unlaunched ? counts.unlaunched : counts.early, counts.all),
        unlaunched ? "have no launch, so the device time of operators is too low"
                   : "start before their launch: the device's clock is off, and so are launch delays and idle causes");
    finding.advice =
        framework_advice(worker->trace.framework, unlaunched ? ADVICE_LAUNCHES_MISSING : ADVICE_DEVICE_CLOCK_OFF);
    finding.evidence = (struct evidence){"launches", finding.worker};
    finding_add(table, &finding);
}

const struct analysis incomplete_trace_rule = {RULE(incomplete_trace), .digest = digest_incomplete_trace};
