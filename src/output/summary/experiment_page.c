// Puts the summary's verdicts into a table, each beside its ratio and its cause.
#include "output/summary/experiment_page.h"

#include "output/summary/experiment_view.h"

#define VERDICTS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(message, TEXT, KEY, "The verdict, as the summary words it.") \
    X(profiler, TEXT, SAME, "The profiler of the metric that it is about; null if it is about no pair of subjects.") \
    X(metric, TEXT, SAME, "That metric.") \
    X(subject, TEXT, SAME, "The subject, with its browser and device if there are several.") \
    X(baseline, TEXT, SAME, "What it is compared with.") \
    X(unit, TEXT, SAME, "The unit of the medians.") \
    X(baseline_median, REAL, SAME, "As in `comparisons`.") \
    X(median, REAL, SAME, "As in `comparisons`.") \
    X(ratio, REAL, SAME, "As in `comparisons`.") \
    X(ratio_low, REAL, SAME, "As in `comparisons`.") \
    X(ratio_high, REAL, SAME, "As in `comparisons`.") \
    X(verdict, TEXT, SAME, "As in `comparisons`.") \
    X(outcome, TEXT, SAME, "As in `comparisons`.") \
    X(enough_runs, FLAG, SAME, "As in `comparisons`.") \
    X(searched, FLAG, SAME, "Whether stacks or traces were searched for the cause of this difference.") \
    X(cause, TEXT, SAME, "The function or operator that changed most the same way, if any did beyond its noise.") \
    X(cause_baseline_ns, DURATION, SAME, "Its own time in the baseline.") \
    X(cause_subject_ns, DURATION, SAME, "Its own time in the subject.") \
    X(cause_change_ns, DURATION, SAME, "Its time in the subject minus that in the baseline.")

struct verdicts_row {
    VERDICTS_COLUMNS(ROW_FIELD)
};

static const struct column columns[] = {VERDICTS_COLUMNS(COLUMN)};
static const struct table_decl verdicts_decl = {"verdicts", "An experiment's verdicts, in words.",
                                                TABLE_COLUMNS(columns)};

static void add_cause(const struct experiment_view *view, const struct comparisons_row *verdict, struct table *table,
                      struct verdicts_row *row)
{
    const struct causes_row *causes[MOST_CAUSES];
    row->searched = true;
    if (!view_causes(view, verdict, causes))
        return;
    row->cause = table_intern(table, table_text(view->causes, causes[0]->name));
    row->cause_baseline_ns = causes[0]->baseline_ns;
    row->cause_subject_ns = causes[0]->subject_ns;
    row->cause_change_ns = causes[0]->change_ns;
}

static struct verdicts_row *add_verdict(const struct experiment_view *view, const struct comparisons_row *verdict,
                                        struct table *table)
{
    const struct table *from = view->comparisons;
    struct verdicts_row *row = table_add(table);
    row->run = table_intern(table, table_text(from, verdict->run));
    row->worker = table_intern(table, table_text(from, verdict->worker));
    row->message = table_intern_text(table, view_verdict(view, verdict));
    row->profiler = table_intern(table, table_text(from, verdict->profiler));
    row->metric = table_intern(table, table_text(from, verdict->metric));
    row->subject = table_intern_text(table, view_name(view, from, verdict->subject, verdict->browser, verdict->device));
    row->baseline = table_intern_text(table, view_baseline(view, verdict));
    row->unit = table_intern(table, table_text(from, verdict->unit));
    row->baseline_median = verdict->baseline_median;
    row->median = verdict->median;
    row->ratio = verdict->ratio;
    row->ratio_low = verdict->ratio_low;
    row->ratio_high = verdict->ratio_high;
    row->verdict = table_intern(table, table_text(from, verdict->verdict));
    row->outcome = table_intern(table, table_text(from, verdict->outcome));
    row->enough_runs = verdict->enough_runs;
    row->searched = false;
    return row;
}

static void add_verdicts(const struct experiment_view *view, struct table *table)
{
    VEC_EACH (group, &view->groups) {
        const struct comparisons_row *explained = view_explained(view, group);
        VEC_EACH (each, &group->rows) {
            if (*each == explained)
                add_cause(view, *each, table, add_verdict(view, *each, table));
            else if (view_is_told(view, group, *each))
                add_verdict(view, *each, table);
        }
    }
    const char *least = view_least_time(view);
    if (least)
        ((struct verdicts_row *)table_add(table))->message = table_intern_text(table, least);
}

void experiment_describe(struct experiment_tables tables, struct caveats *caveats, struct table *verdicts)
{
    static const struct request requests[] = {{&runs_analysis, DELIVER_ROWS},
                                              {&metrics_analysis, DELIVER_ROWS},
                                              {&comparisons_analysis, DELIVER_ROWS},
                                              {&causes_analysis, DELIVER_ROWS}};
    const struct table *const results[] = {tables.runs, tables.metrics, tables.comparisons, tables.causes};
    struct summary summary = {&(struct run_result){.tables = results},
                              requests,
                              COUNT_OF(requests),
                              {.unicode = true},
                              .heap = caveats->heap};
    struct experiment_view view;
    view_init(&view, &summary, text_add_printable);
    table_init(verdicts, &verdicts_decl, caveats->heap);
    add_verdicts(&view, verdicts);

    const char *too_few = view_too_few_runs(&view);
    if (too_few)
        caveats_add(caveats, (struct caveat){CAVEAT_DOUBT, too_few, .table = "comparisons"});
    if (!view_outcome_count(&view))
        caveats_add(caveats, (struct caveat){CAVEAT_DOUBT, NOTHING_MEASURED, .table = "runs"});
    struct sentences cautions = view_cautions(&view);
    VEC_EACH (caution, &cautions)
        caveats_add(caveats, (struct caveat){CAVEAT_WARNING, *caution, .table = "runs"});
}
