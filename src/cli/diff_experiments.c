#include "cli/diff_experiments.h"

#include "cli/presenter.h"
#include "compare/experiments.h"
#include "output/verdicts.h"
#include "pipeline/saved/replay.h"

bool are_experiments(const struct reading *readings)
{
    for (int i = 0; i < 2; i++)
        VEC_EACH (run, &readings[i].discovery.runs)
            for (const struct unit *unit = run->units; unit < run->units + run->unit_count; unit++)
                if (!replay_has_rows(run, "runs") &&
                    (unit->problem || strcmp(unit->inputs->reader->format, "experiment") != 0))
                    return false;
    return readings[0].discovery.units.count && readings[1].discovery.units.count;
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

static struct error *judge(struct call *call, const struct table *comparisons, double threshold_pct)
{
    bool could_trip = false;
    TABLE_EACH (const struct comparisons_row, row, comparisons) {
        double before = cell_real(row->baseline_median), growth = cell_real(row->median) - before;
        could_trip |= row->enough_runs;
        if (!bytes_is(table_text(comparisons, row->verdict), VERDICT_DIFFERS) ||
            growth <= fabs(before) * threshold_pct / 100)
            continue;
        console_error(call->console, heap_format(call->heap, "%s of %s grew by more than --fail-above %g",
                                                 table_text(comparisons, row->metric).data,
                                                 table_text(comparisons, row->subject).data, threshold_pct));
        call->status = call->status ? call->status : EXIT_TRIPPED;
        return NULL;
    }
    return could_trip ? NULL : error_new("--fail-above cannot pass, as the runs are too few to show any difference");
}

struct error *diff_experiments(struct reading *readings, const double *threshold_pct)
{
    struct call *call = readings->call;
    struct experiment_diff diff = {.keys.heap = call->heap};
    struct error *err = NULL;
    for (int i = 0; !err && i < 2; i++)
        err = reading_run(&readings[i], &experiment_diff_request, 1, experiment_diff_listener(&diff, i));
    if (err)
        return err;
    struct table comparisons;
    size_t unpaired = experiment_diff_compare(&diff, &comparisons);
    if (!comparisons.row_count)
        return error_new("the experiments have no metric in common for any subject, device and browser");
    if (unpaired)
        console_note(call->console, "%zu metrics of subjects are in only one of the experiments, and are left out",
                     unpaired);
    if (readings[0].discovery.units.count > 1 || readings[1].discovery.units.count > 1)
        console_note(call->console, "the runs of all the experiments below a PATH are pooled");
    err = print(call, &comparisons);
    if (!threshold_pct || (err && err->kind != ERROR_CLOSED))
        return err;
    error_destroy(err);
    if (readings[0].unread_count || readings[1].unread_count)
        return error_new("--fail-above cannot pass, as an experiment could not be read");
    const char *missing = experiment_diff_missing_subject(&diff);
    return missing ? error_new("--fail-above cannot pass, as %s has no successful run afterwards", missing)
                   : judge(call, &comparisons, *threshold_pct);
}
