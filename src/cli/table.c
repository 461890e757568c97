// The `table` command: it requests one table, and prints its rows as they arrive.
#include "analyze/raw/raw.h"
#include "analyze/workers/workers.h"
#include "cli/shared/read_session.h"
#include "cli/shared/table_printer.h"
#include "io/remote/url.h"

static const struct option merge_option = {
    "merge", 0, NULL, "Combine the rows of each run's workers. `tables --format markdown` gives each column's rule.",
    false};
static const struct option_group worker_options = {"Workers", (const struct option *const[]){&merge_option, NULL}};

struct table_job {
    struct table_printer printer;
    struct read_session session;
};

static struct error *worker_done(void *context, const struct worker_result *result)
{
    return result->tables[0] ? table_printer_add(&((struct table_job *)context)->printer, result->tables[0]) : NULL;
}

static struct error *run_done(void *context, const struct run_result *result)
{
    return result->tables[0] ? table_printer_add(&((struct table_job *)context)->printer, result->tables[0]) : NULL;
}

static struct error *unknown_table(struct heap *heap, const char *name)
{
    VEC(const char *) names = {0};
    for (size_t i = 0; raw_table_at(i); i++)
        if (strcmp(raw_table_at(i)->table.name, name) == 0)
            return error_usage("%s is a raw table; try tracelode query 'SELECT * FROM %s' PATH", name, name);
    for (size_t i = 0; analysis_at(i); i++)
        vec_push(heap, &names, analysis_at(i)->table.name);
    return error_unknown(heap, "table", bytes_of(name), (struct texts){names.items, names.count});
}

static struct error *print_table(struct table_job *job, struct call *call)
{
    const struct analysis *analysis = analysis_named(call->operands.items[0]);
    if (!analysis)
        return unknown_table(call->heap, url_without_secrets(call->operands.items[0]));
    struct error *err = table_printer_init(&job->printer, call, &analysis->table);
    if (err || (err = read_session_open(&job->session, call,
                                        (struct texts){call->operands.items + 1, call->operands.count - 1})))
        return err;
    const struct discovery *discovery = &job->session.discovery;
    job->printer.context =
        (struct row_context){discovery->runs.count > 1, discovery->inputs.count > 1 || analysis == &workers_analysis};
    struct request request = request_for_rows(analysis);
    if (call_value(call, &merge_option))
        request.delivery = DELIVER_MERGED;
    err = read_session_run(&job->session, &request, 1,
                           (struct listener){.context = job, .worker_done = worker_done, .run_done = run_done});
    if (err && job->printer.writer.started)
        row_writer_end(&job->printer.writer);
    return err ? err : table_printer_finish(&job->printer);
}

static struct error *run(struct call *call)
{
    struct table_job job = {0};
    struct error *err = print_table(&job, call);
    read_session_deinit(&job.session);
    table_printer_deinit(&job.printer);
    return err;
}

const struct command table_command = {
    .name = "table",
    .operands = "NAME PATH...",
    .purpose = "Prints one table, for people or for programs.",
    .about = "`tracelode tables` lists the tables and their columns. Text shows the top rows, in units that suit them. "
             "csv and json "
             "have every row, by run and worker, with times in whole nanoseconds; an empty cell or null is a figure "
             "that is not known.",
    .groups = {&row_options, &worker_options, &read_session_options},
    .examples = {{"tracelode table kernels runs/llama --merge --match gemm",
                  "The matrix kernels, summed over all ranks."},
                 {"tracelode table operators runs/llama --sort device_total_ns --limit 50",
                  "The operators that cause most device time."},
                 {"tracelode table steps runs/llama --format csv > steps.csv",
                  "Every step of every rank, for a spreadsheet."}},
    .least_operands = 2,
    .choices = choose_table,
    .run = run,
};
