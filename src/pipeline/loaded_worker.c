// Reads the input on an account of its own, tests the worker against the selection, and then cuts it to the focus.
#include "pipeline/loaded_worker.h"

#include "analyze/steps/focus.h"
#include "base/machine.h"
#include "discover/load.h"
#include "pipeline/shortage.h"

void context_open(struct worker_context *ctx, const struct pipeline *pipeline, const struct run *run,
                  const struct worker_input *input, struct worker *worker)
{
    context_init(ctx, worker, (struct identity){run->name, input->name, input->host, input->cycle},
                 pipeline->read_options.pool);
    ctx->settings = pipeline->settings;
}

void loaded_worker_try(struct loaded_worker *loaded, const struct load_options *options, const struct run *run,
                       const struct worker_input *input)
{
    const struct pipeline *pipeline = options->pipeline;
    struct worker *worker = &loaded->worker;
    bool focused = settings_have_focus(&pipeline->settings);
    *loaded = (struct loaded_worker){.is_open = true};
    account_open(&loaded->account, options->budget, options->age);
    worker_input_load(input, options->needs | (focused || pipeline->settings.step_marker ? CUT_NEEDS : 0),
                      options->read_options, &loaded->account, worker);
    context_open(&loaded->ctx, pipeline, run, input, worker);
    loaded->ctx.pool = options->read_options->pool;
    loaded->ctx.identity.is_stub = options->is_stub;
    loaded->start_ns = UNKNOWN;
    if (heap_failed(&worker->heap))
        return;
    if (worker_has_data(worker) ? !selection_has_rank(pipeline->selection, worker->rank)
                                : worker->samples.has_unselected) {
        loaded->outcome = LOAD_UNSELECTED;
        return;
    }
    loaded->start_ns = context_time(&loaded->ctx, worker->extent.start_ns);
    loaded->ctx.run_start_ns = options->run_start_ns == UNKNOWN ? loaded->start_ns : options->run_start_ns;
    if (!focused || !worker_has_data(worker))
        return;
    if (!worker_can_be_cut(worker)) {
        loaded->outcome = LOAD_UNTIMED;
        return;
    }
    context_focus(&loaded->ctx, worker);
    loaded->outcome = worker_has_data(worker) || heap_failed(&worker->heap) ? LOAD_SELECTED : LOAD_UNSELECTED;
}

bool loaded_worker_ran_short(const struct loaded_worker *loaded)
{
    return heap_failed(&loaded->worker.heap) || shortage_find(&loaded->worker.notices);
}

void loaded_worker_open(struct loaded_worker *loaded, const struct load_options *options, const struct run *run,
                        const struct worker_input *input)
{
    loaded_worker_try(loaded, options, run, input);
    if (!loaded_worker_ran_short(loaded) || loaded->account.state != ACCOUNT_OPEN)
        return;
    struct read_options without_pool = *options->read_options;
    struct load_options alone = *options;
    without_pool.pool = NULL;
    alone.read_options = &without_pool;
    loaded_worker_close(loaded);
    loaded_worker_try(loaded, &alone, run, input);
}

static void release(struct account *account)
{
    _Static_assert(offsetof(struct loaded_worker, account) == 0, "the account stands for its worker");
    struct loaded_worker *loaded = (struct loaded_worker *)account;
    context_deinit(&loaded->ctx);
    worker_deinit(&loaded->worker);
    account_close(account);
}

void loaded_worker_close(struct loaded_worker *loaded)
{
    if (loaded_worker_unpark(loaded, SIZE_MAX))
        release(&loaded->account);
    loaded->is_open = false;
}

bool loaded_worker_park(struct loaded_worker *loaded, size_t age)
{
    if (!(loaded->is_parked = account_park(&loaded->account, age, release)))
        loaded_worker_close(loaded);
    return loaded->is_parked;
}

bool loaded_worker_unpark(struct loaded_worker *loaded, size_t age)
{
    if (loaded->is_parked)
        loaded->is_open = account_unpark(&loaded->account, age);
    loaded->is_parked = false;
    return loaded->is_open;
}

bool loading_ahead_suits(const struct pipeline *pipeline)
{
    return thread_pool_size(pipeline->read_options.pool) > 1 && machine_address_space_bytes() == SIZE_MAX;
}
