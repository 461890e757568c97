#include "pipeline/loaded_worker.h"

#include "analyze/steps/focus.h"
#include "discover/load.h"
#include "pipeline/shortage.h"

void study_open(struct study *study, const struct pipeline *pipeline, const struct run *run, const struct unit *unit,
                struct worker *worker)
{
    study_init(study, worker, (struct identity){run->name, unit->name, unit->host, unit->cycle},
               pipeline->reading.crew);
    study->settings = pipeline->settings;
}

void loan_try(struct loan *loan, const struct loan_terms *terms, const struct run *run, const struct unit *unit)
{
    const struct pipeline *pipeline = terms->pipeline;
    struct worker *worker = &loan->worker;
    bool focused = settings_have_focus(&pipeline->settings);
    *loan = (struct loan){.is_open = true};
    account_open(&loan->account, terms->budget, terms->age);
    unit_load(unit, terms->needs | (focused || pipeline->settings.step_marker ? CUT_NEEDS : 0), terms->reading,
              &loan->account, worker);
    study_open(&loan->study, pipeline, run, unit, worker);
    loan->study.crew = terms->reading->crew;
    loan->start_ns = UNKNOWN;
    if (heap_failed(&worker->heap))
        return;
    if (worker_has_data(worker) ? !selection_has_rank(pipeline->selection, worker->rank)
                                : worker->samples.has_unselected) {
        loan->outcome = LOAN_UNSELECTED;
        return;
    }
    loan->start_ns = study_time(&loan->study, worker->extent.start_ns);
    loan->study.run_start_ns = terms->run_start_ns == UNKNOWN ? loan->start_ns : terms->run_start_ns;
    if (!focused || !worker_has_data(worker))
        return;
    if (!worker_can_be_cut(worker)) {
        loan->outcome = LOAN_UNTIMED;
        return;
    }
    study_focus(&loan->study, worker);
    loan->outcome = worker_has_data(worker) || heap_failed(&worker->heap) ? LOAN_SELECTED : LOAN_UNSELECTED;
}

bool loan_ran_short(const struct loan *loan)
{
    return heap_failed(&loan->worker.heap) || shortage_find(&loan->worker.notices);
}

void loan_open(struct loan *loan, const struct loan_terms *terms, const struct run *run, const struct unit *unit)
{
    loan_try(loan, terms, run, unit);
    if (!loan_ran_short(loan) || loan->account.state != ACCOUNT_OPEN)
        return;
    struct read_options reading = *terms->reading;
    struct loan_terms alone = *terms;
    reading.crew = NULL;
    alone.reading = &reading;
    loan_close(loan);
    loan_try(loan, &alone, run, unit);
    loan->worker.samples.filter = &terms->reading->samples; // the copy ends here
}

void loan_close(struct loan *loan)
{
    if (loan->is_open) {
        study_deinit(&loan->study);
        worker_deinit(&loan->worker);
        account_close(&loan->account);
    }
    loan->is_open = false;
}
