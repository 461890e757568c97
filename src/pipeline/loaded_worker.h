// A unit's worker in memory, cut as the settings say and ready to be analysed.
#pragma once

#include "pipeline/pipeline.h"

struct loan_terms {
    const struct pipeline *pipeline;
    const struct read_options *reading;
    struct budget *budget;
    size_t age; // see struct account
    unsigned needs;
    int64_t run_start_ns; // for `--from`, `--to` and NEED_RUN_START; UNKNOWN to count from the worker's own start
};

struct loan {
    struct account account;
    struct worker worker;
    struct study study;
    bool is_open;
    int64_t start_ns; // of the whole worker, on the shared clock; or UNKNOWN
    enum {
        LOAN_SELECTED,
        LOAN_UNSELECTED, // its rank, its threads or its times, known only now, are not among those asked for
        LOAN_UNTIMED,    // a part of its time is asked for, and it has only totals
    } outcome;
};

// Check the worker's heap afterwards. The loan must not move.
void loan_try(struct loan *loan, const struct loan_terms *terms, const struct run *run, const struct unit *unit);
// Likewise, but if the system runs short it tries again on the calling thread alone, which needs less.
void loan_open(struct loan *loan, const struct loan_terms *terms, const struct run *run, const struct unit *unit);
// Whether memory or descriptors ran short. If the account is still open, the system refused them and not the budget.
bool loan_ran_short(const struct loan *loan);
// The account's state stays readable.
void loan_close(struct loan *loan);

// As study_init, for a unit of the pipeline.
void study_open(struct study *study, const struct pipeline *pipeline, const struct run *run, const struct unit *unit,
                struct worker *worker);
