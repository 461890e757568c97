#include "analyze/steps/step_shares.h"

#include "analyze/steps/activity.h"

static const struct {
    enum role role;
    enum share share;
} ranking[] = {
    {ROLE_KERNEL, SHARE_KERNEL},
    {ROLE_MEMCPY, SHARE_MEMCPY},
    {ROLE_MEMSET, SHARE_MEMSET},
    {ROLE_COMM_KERNEL, SHARE_COMMUNICATION},
    {ROLE_COLLECTIVE, SHARE_COMMUNICATION},
    {ROLE_CALL, SHARE_RUNTIME},
    {ROLE_LOADER, SHARE_LOADER},
    {ROLE_OP, SHARE_CPU},
};

struct sharing {
    struct step_shares *shares;
    const struct intervals *sets[COUNT_OF(ranking)];
};

static void share_step(void *argument, size_t index)
{
    const struct sharing *sharing = argument;
    struct interval window = sharing->shares->windows->steps.items[index].window;
    int64_t times_ns[COUNT_OF(ranking)], *shares_ns = sharing->shares->of_step[index];
    intervals_share_out(sharing->sets, COUNT_OF(ranking), window, times_ns);
    shares_ns[SHARE_OTHER] = interval_length(window);
    for (size_t i = 0; i < COUNT_OF(ranking); i++) {
        shares_ns[ranking[i].share] += times_ns[i];
        shares_ns[SHARE_OTHER] -= times_ns[i];
    }
}

static void build(struct worker_context *ctx, void *part)
{
    struct step_shares *shares = part;
    const struct activity *activity = context_activity(ctx);
    if (!activity || !(shares->windows = context_step_windows(ctx)) ||
        !(shares->of_step = heap_alloc(ctx->heap, shares->windows->steps.count, sizeof *shares->of_step)))
        return;
    struct sharing sharing = {.shares = shares};
    for (size_t i = 0; i < COUNT_OF(ranking); i++)
        sharing.sets[i] = &activity->of[ranking[i].role];
    parallel_for(ctx->pool, shares->windows->steps.count, share_step, &sharing);
}

const struct step_shares *context_step_shares(struct worker_context *ctx)
{
    static const struct cached part = {sizeof(struct step_shares), build};
    return context_cached(ctx, &part);
}
