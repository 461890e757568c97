#include "cli/diff_experiments.h"

#include "cli/diff_gate.h"
#include "cli/presenter.h"
#include "compare/experiment_gate.h"
#include "output/verdicts.h"
#include "pipeline/saved/replay.h"

static const struct option metric_option = {
    "metric", 0, "GLOB", "Compare and judge only these metrics, such as wall_ns or 'counters/*'. May be repeated.",
    true};
static const struct option higher_option = {
    "higher-is-better", 0, "GLOB",
    "These metrics get worse when they fall, whatever their names suggest. May be repeated.", true};
static const struct option lower_option = {"lower-is-better", 0, "GLOB",
                                           "These get worse when they rise. May be repeated.", true};

const struct option_group metric_options = {
    "Experiments", (const struct option *const[]){&metric_option, &higher_option, &lower_option, NULL}};

bool are_experiments(const struct read_session *sessions)
{
    for (int i = 0; i < 2; i++)
        VEC_EACH (run, &sessions[i].discovery.runs)
            for (const struct worker_input *input = run->inputs; input < run->inputs + run->input_count; input++)
                if (!replay_has_rows(run, "runs") &&
                    (input->problem || strcmp(input->files->reader->format, "experiment") != 0))
                    return false;
    return sessions[0].discovery.inputs.count && sessions[1].discovery.inputs.count;
}

static void write_text(struct call *call, const struct table *comparisons, size_t limit)
{
    struct grid grid = {.heap = call->heap, .style = call->console->style};
    verdicts_start_grid(&grid, "before", "after");
    grid_add_column(&grid, "subject", FIT_TEXT);
    bool many_devices = false;
    TABLE_EACH (const struct comparisons_row, row, comparisons)
        many_devices |= row->device != ((const struct comparisons_row *)table_row(comparisons, 0))->device;
    for (size_t i = 0; i < min_size(comparisons->row_count, limit); i++) {
        const struct comparisons_row *row = table_row(comparisons, i);
        verdicts_add_to_grid(&grid, comparisons, row);
        grid_add_cell(&grid,
                      bytes_of(heap_format(call->heap, "%s%s%s%s%s", table_text(comparisons, row->subject).data,
                                           row->browser == UNKNOWN ? "" : " in ",
                                           table_text(comparisons, row->browser).data, many_devices ? " on " : "",
                                           many_devices ? table_text(comparisons, row->device).data : "")));
    }
    grid_write(&grid, &call->console->out.text);
}

static struct error *print(struct call *call, const struct table *comparisons)
{
    CLEANUP(presenter_deinit) struct presenter presenter = {0};
    struct error *err = presenter_init(&presenter, call, &experiment_diff_decl);
    if (err)
        return err;
    if (presenter.writer.format == FORMAT_TEXT && !presenter.key_count && !presenter.columns_given &&
        !presenter.has_pattern) {
        write_text(call, comparisons, presenter.limit_given ? presenter.limit : SIZE_MAX);
        return console_flush(call->console);
    }
    struct table rows;
    table_init(&rows, &experiment_diff_decl, call->heap);
    experiment_diff_add_rows(comparisons, &rows);
    err = heap_failed(call->heap) ? error_no_memory() : presenter_add(&presenter, &rows);
    return err ? err : presenter_finish(&presenter);
}

static void warn_of_unpaired(struct call *call, const struct experiment_diff *diff)
{
    size_t count = 0;
    if (!diff->arms.items)
        return;
    VEC_EACH (arm, &diff->arms)
        if (!arm->run_counts[0] || !arm->run_counts[1])
            console_warn(call->console, "%s was run only %s, and is not compared", arm->name,
                         arm->run_counts[0] ? "before" : "after");
    VEC_EACH (series, &diff->series) {
        const size_t *run_counts = diff->arms.items[series->arm].run_counts;
        count += series->is_chosen && !series_is_paired(series) && run_counts[0] && run_counts[1];
    }
    if (count)
        console_note(call->console, "%zu metrics of subjects are in only one of the experiments, and are left out",
                     count);
}

struct error *diff_experiments(struct read_session *sessions, const double *threshold_pct)
{
    struct call *call = sessions->call;
    struct experiment_diff diff;
    experiment_diff_init(&diff, call->heap,
                         (struct metric_choice){call_values(call, &metric_option), call_values(call, &higher_option),
                                                call_values(call, &lower_option)});
    struct error *err = NULL;
    for (int i = 0; !err && i < 2; i++)
        err = read_session_run(&sessions[i], &experiment_diff_request, 1, experiment_diff_listener(&diff, i));
    if (err)
        return err;
    const char *unused = experiment_diff_unused_pattern(&diff);
    if (unused)
        return error_new("no metric matches '%s'; `tracelode table metrics` lists them", unused);
    struct table comparisons;
    experiment_diff_compare(&diff, &comparisons);
    if (heap_failed(call->heap))
        return error_no_memory();
    if (!comparisons.row_count)
        return error_new("the experiments have no metric in common for any subject, device and browser");
    warn_of_unpaired(call, &diff);
    if (sessions[0].discovery.inputs.count > 1 || sessions[1].discovery.inputs.count > 1)
        console_note(call->console, "the runs of all the experiments below a PATH are pooled");
    err = print(call, &comparisons);
    if (!threshold_pct || (err && err->kind != ERROR_CLOSED))
        return err;
    error_destroy(err);
    const char *regression;
    if ((err = diff_check_damage(sessions)) || (err = experiment_gate_judge(&diff, *threshold_pct, &regression)) ||
        !regression)
        return err;
    console_error(call->console, regression);
    call->status = call->status ? call->status : EXIT_TRIPPED;
    return NULL;
}
