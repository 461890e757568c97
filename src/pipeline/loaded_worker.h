// An input's worker in memory, cut as the settings say and ready to be analysed.
#pragma once

#include "pipeline/request.h"

struct load_options {
    const struct pipeline *pipeline;
    const struct read_options *read_options;
    struct budget *budget;
    size_t age; // see struct account
    unsigned needs;
    int64_t run_start_ns; // for `--from`, `--to` and NEED_RUN_START; UNKNOWN to count from the worker's own start
    bool is_stub;         // see struct identity
};

struct loaded_worker {
    struct account account;
    struct worker worker;
    struct worker_context ctx;
    bool is_open, is_parked;
    int64_t start_ns; // of the whole worker, on the shared clock; or UNKNOWN
    enum {
        LOAD_SELECTED,
        LOAD_UNSELECTED, // its rank, its threads or its times, known only now, are not among those asked for
        LOAD_UNTIMED,    // a part of its time is asked for, and it has only totals
    } outcome;
};

// Check the worker's heap afterwards. It must not move.
void loaded_worker_try(struct loaded_worker *loaded, const struct load_options *options, const struct run *run,
                       const struct worker_input *input);
// Likewise, but if the system runs short it tries again on the calling thread alone, which needs less.
void loaded_worker_open(struct loaded_worker *loaded, const struct load_options *options, const struct run *run,
                        const struct worker_input *input);
// Whether memory or descriptors ran short. If the account is still open, the system refused them and not the budget.
bool loaded_worker_ran_short(const struct loaded_worker *loaded);
// The account's state stays readable.
void loaded_worker_close(struct loaded_worker *loaded);

// Leaves it to wait, with this age. An older account that needs its memory then closes it. If one has asked already,
// it is closed now, and this fails.
bool loaded_worker_park(struct loaded_worker *loaded, size_t age);
// Whether it is still open. Accepts one that is not parked.
bool loaded_worker_unpark(struct loaded_worker *loaded, size_t age);
// Whether workers may be loaded before they are needed. Under a limit on address space, they could make the system
// refuse what a load alone would get.
bool loading_ahead_suits(const struct pipeline *pipeline);

// As context_init, for an input of the pipeline.
void context_open(struct worker_context *ctx, const struct pipeline *pipeline, const struct run *run,
                  const struct worker_input *input, struct worker *worker);
