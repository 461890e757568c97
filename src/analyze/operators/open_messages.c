// Sweeps a track with a stack of its open spans, whose top has the time.
#include "analyze/operators/open_messages.h"

#include "frameworks/nccl/collectives.h"

static bool is_message(const struct worker *worker, const struct span *span)
{
    if (span->role != ROLE_COLLECTIVE)
        return false;
    struct bytes name = worker_text(worker, span->name);
    return !nccl_op_only_enqueues(name) && collective_pattern_of(name)->between_two;
}

static void build_message_tracks(struct worker_context *ctx, void *value)
{
    bool **tracks = value;
    const struct worker *worker = ctx->worker;
    uint32_t other_name = 0; // the last that was no message's
    VEC_EACH (ref, &worker->trace.steps_and_collectives) {
        const struct span *span = worker_span(worker, *ref);
        if (span->name == other_name || (*tracks && (*tracks)[ref->track]))
            continue;
        if (!is_message(worker, span))
            other_name = span->name;
        else if (*tracks || (*tracks = HEAP_ARRAY(ctx->heap, bool, worker->trace.tracks.count)))
            (*tracks)[ref->track] = true;
    }
}

const bool *context_message_tracks(struct worker_context *ctx)
{
    static const struct cached cached = {sizeof(bool *), build_message_tracks};
    bool *const *tracks = context_cached(ctx, &cached);
    return tracks ? *tracks : NULL;
}

struct span_stack {
    const struct span **items;
    size_t count, capacity;
};

struct message_walk {
    struct span_stack work, messages;
    int64_t now_ns;
    void (*charge)(void *context, const struct span *span, struct interval stretch);
    void *context;
};

static const struct span *open_top(struct span_stack *stack, int64_t now_ns)
{
    while (stack->count && (*vec_last(stack))->end_ns <= now_ns)
        stack->count--;
    return stack->count ? *vec_last(stack) : NULL;
}

static void advance(struct message_walk *walk, int64_t until_ns)
{
    while (walk->now_ns < until_ns) {
        const struct span *work = open_top(&walk->work, walk->now_ns),
                          *message = open_top(&walk->messages, walk->now_ns);
        const struct span *top = message && (!work || span_contains(work, message)) ? message : work;
        int64_t end_ns = top ? min_i64(top->end_ns, until_ns) : until_ns;
        end_ns = message ? min_i64(end_ns, message->end_ns) : end_ns;
        if (top)
            walk->charge(walk->context, top, (struct interval){walk->now_ns, end_ns});
        walk->now_ns = end_ns;
    }
}

void message_track_walk(struct worker_context *ctx, const struct track *track,
                        void (*charge)(void *context, const struct span *span, struct interval stretch), void *context)
{
    struct message_walk walk = {.now_ns = INT64_MIN, .charge = charge, .context = context};
    VEC_EACH (span, &track->spans) {
        if (!span_is(span, (ROLES_OPS & ~ROLES(ROLE_STEP)) | ROLES(ROLE_CALL)))
            continue;
        advance(&walk, span->start_ns);
        struct span_stack *stack = is_message(ctx->worker, span) ? &walk.messages : &walk.work;
        vec_push(ctx->heap, stack, span);
    }
    advance(&walk, INT64_MAX);
    vec_free(ctx->heap, &walk.work);
    vec_free(ctx->heap, &walk.messages);
}
