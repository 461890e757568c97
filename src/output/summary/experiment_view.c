// Gathers an experiment's tables, and puts its verdicts and cautions into words.
#include "output/summary/experiment_view.h"

#include <jansson.h>

// Shorter times are largely those of starting a process.
#define SHORTEST_RELIABLE_NS 5e6
// Without drift, the correlation of the values with their order exceeds this many standard errors once in 1000 times.
#define DRIFT_ERRORS 3.3

bool view_is_condition(const struct table *table, int64_t profiler)
{
    return bytes_is(table_text(table, profiler), TRIAL_CONDITIONS);
}

static enum direction direction_of(const struct table *table, int64_t profiler, int64_t metric)
{
    return metric_direction(table_text(table, profiler), table_text(table, metric));
}

static struct bytes metric_key(const struct experiment_view *view, const struct table *table, int64_t profiler,
                               int64_t metric)
{
    return bytes_of(
        heap_format(view->summary->heap, "%s\n%s", table_text(table, profiler).data, table_text(table, metric).data));
}

bool view_leads(const struct experiment_view *view, const struct table *table, int64_t profiler, int64_t metric)
{
    return strpool_find(&view->leading, metric_key(view, table, profiler, metric));
}

static void json_release(json_t **value) { json_decref(*value); }

// The caller releases it. Null if there are none.
static json_t *parameters_of(const struct experiment_view *view, const struct metrics_row *row)
{
    struct bytes text = table_text(view->metrics, row->parameters);
    return text.size ? json_loadb(text.data, text.size, 0, NULL) : NULL;
}

static void scan_metrics(struct experiment_view *view)
{
    const struct metrics_row *first = NULL, *previous = NULL;
    TABLE_EACH (const struct metrics_row, row, view->metrics) {
        first = first ? first : row;
        view->many_devices |= row->device != first->device;
        view->many_browsers |= row->browser != first->browser;
        if ((!previous || row->profiler != previous->profiler) && !view_is_condition(view->metrics, row->profiler))
            strpool_intern(&view->leading, metric_key(view, view->metrics, row->profiler, row->metric));
        previous = row;
        CLEANUP(json_release) json_t *values = parameters_of(view, row);
        for (void *at = json_object_iter(values); at; at = json_object_iter_next(values, at))
            strpool_intern(&view->parameters, bytes_of(json_object_iter_key(at)));
    }
}

static void group_verdicts(struct experiment_view *view)
{
    struct heap *heap = view->summary->heap;
    struct strpool keys = {.heap = heap};
    struct map numbers = {.heap = heap};
    TABLE_EACH (const struct comparisons_row, row, view->comparisons) {
        int64_t key[] = {row->worker, row->subject, row->browser, row->device, row->baseline};
        struct verdict_group *group = map_item(&numbers, strpool_intern(&keys, (struct bytes){(char *)key, sizeof key}),
                                               &view->groups, (struct verdict_group){0});
        if (!group || !vec_push(heap, &group->rows, row)) {
            view->groups.count = 0;
            return;
        }
    }
}

void view_init(struct experiment_view *view, struct summary *summary, void (*add_name)(struct buffer *, struct bytes))
{
    *view = (struct experiment_view){summary,
                                     add_name,
                                     summary_table(summary, &runs_analysis, DELIVER_ROWS),
                                     summary_table(summary, &metrics_analysis, DELIVER_ROWS),
                                     summary_table(summary, &comparisons_analysis, DELIVER_ROWS),
                                     summary_table(summary, &causes_analysis, DELIVER_ROWS),
                                     .leading.heap = summary->heap,
                                     .parameters.heap = summary->heap};
    scan_metrics(view);
    group_verdicts(view);
}

bool view_differs(const struct experiment_view *view, const struct comparisons_row *row)
{
    return bytes_is(table_text(view->comparisons, row->verdict), VERDICT_DIFFERS);
}

const char *view_name(const struct experiment_view *view, const struct table *table, int64_t subject, int64_t browser,
                      int64_t device)
{
    struct buffer name = {.heap = view->summary->heap};
    view->add_name(&name, table_text(table, subject));
    buffer_repeat(&name, " in ", view->many_browsers);
    view->add_name(&name, table_text(table, view->many_browsers ? browser : UNKNOWN));
    buffer_repeat(&name, " on ", view->many_devices);
    view->add_name(&name, table_text(table, view->many_devices ? device : UNKNOWN));
    return buffer_text(&name);
}

const char *view_command(const struct experiment_view *view, const struct metrics_row *row)
{
    return view_name(view, view->metrics, row->command == UNKNOWN ? row->subject : row->command, row->browser,
                     row->device);
}

struct bytes view_parameter(const struct experiment_view *view, const struct metrics_row *row, size_t index)
{
    CLEANUP(json_release) json_t *values = parameters_of(view, row);
    const char *value = json_string_value(json_object_get(values, view->parameters.strings.items[index].data));
    return bytes_of(heap_text(view->summary->heap, bytes_of(value ? value : "")));
}

void view_add_counts(const struct experiment_view *view, const char *separator, struct buffer *out)
{
    struct map subjects = {.heap = view->summary->heap}, runs = {.heap = view->summary->heap};
    int64_t failed = 0;
    TABLE_EACH (const struct runs_row, row, view->runs) {
        *map_at(&subjects, (uint64_t)row->subject) = true;
        if (!(*map_at(&runs, map_pair((uint32_t)row->worker, (uint32_t)row->run_id) + 1))++)
            failed += !trial_counts(table_text(view->runs, row->status));
    }
    add_counted(out, (int64_t)subjects.count, "subject");
    buffer_add_text(out, separator);
    add_counted(out, (int64_t)runs.count, "run");
    if (failed)
        buffer_format(out, ", of which %lld failed", (long long)failed);
}

size_t view_outcome_count(const struct experiment_view *view)
{
    size_t count = 0;
    TABLE_EACH (const struct metrics_row, row, view->metrics)
        count += !view_is_condition(view->metrics, row->profiler);
    return count;
}

// ---- Verdicts

static bool is_wall_time(const struct table *table, int64_t metric)
{
    return bytes_is(table_text(table, metric), "wall_ns");
}

const char *view_baseline(const struct experiment_view *view, const struct comparisons_row *row)
{
    struct bytes varies = table_text(view->comparisons, row->varies);
    return view_name(view, view->comparisons, bytes_is(varies, "subject") ? row->baseline : row->subject,
                     bytes_is(varies, "browser") ? row->baseline : row->browser,
                     bytes_is(varies, "device") ? row->baseline : row->device);
}

// Enough to tell the ratio from 1, and no more than runs can give.
static int decimals_for(double ratio)
{
    return ratio >= 20 ? 0 : ratio >= 2 ? 1 : fabs(ratio - 1) >= 0.02 && ratio >= 0.1 ? 2 : 3;
}

static const char *metric_words(const struct experiment_view *view, const struct comparisons_row *row)
{
    struct bytes metric = table_text(view->comparisons, row->metric);
    if (is_wall_time(view->comparisons, row->metric))
        return "time";
    if (bytes_is(metric, "peak_rss_bytes"))
        return "peak memory";
    if (bytes_starts(metric, "energy_") && bytes_ends(metric, "_j"))
        return "energy";
    struct buffer words = {.heap = view->summary->heap};
    view->add_name(&words, metric);
    return buffer_text(&words);
}

// A difference is told of the faster subject, or of the one that has more, so that its factor is above 1.
const char *view_verdict(const struct experiment_view *view, const struct comparisons_row *row)
{
    struct buffer out = {.heap = view->summary->heap};
    const char *names[] = {view_name(view, view->comparisons, row->subject, row->browser, row->device),
                           view_baseline(view, row)};
    const char *metric = metric_words(view, row);
    double ratio = cell_real(row->ratio), low = cell_real(row->ratio_low), high = cell_real(row->ratio_high);
    if (!view_differs(view, row)) {
        buffer_format(&out, "No difference in %s is shown between %s and %s", metric, names[0], names[1]);
        if (low > 1 || high < 1) // the interval does not allow for the number of comparisons
            buffer_add_text(&out, ", but more runs may show one");
        else if (!isnan(low))
            buffer_format(&out, " (95%% interval %+.1f%% to %+.1f%%)", 100 * (low - 1), 100 * (high - 1));
    } else if (!(ratio > 0) || fabs(ratio - 1) < 0.001 || cell_real(row->median) < 0) {
        buffer_format(&out, "%s has %s %s than %s", names[0], cell_real(row->cliffs_delta) > 0 ? "more" : "less",
                      metric, names[1]);
    } else {
        bool fell = ratio < 1;
        double factor = fell ? 1 / ratio : ratio;
        int decimals = decimals_for(factor);
        if (is_wall_time(view->comparisons, row->metric))
            buffer_format(&out, "%s is %.*f times as fast as %s", names[!fell], decimals, factor, names[fell]);
        else
            buffer_format(&out, "%s has %.*f times the %s of %s", names[fell], decimals, factor, metric, names[!fell]);
        if (low > 0)
            buffer_format(&out, " (95%% interval %.*f to %.*f)", decimals, fell ? 1 / high : low, decimals,
                          fell ? 1 / low : high);
    }
    buffer_add_char(&out, '.');
    return buffer_text(&out);
}

// Verdicts are of pairs, and so do not tell this of three subjects or more.
const char *view_least_time(const struct experiment_view *view)
{
    const struct metrics_row *least = NULL;
    size_t count = 0;
    TABLE_EACH (const struct metrics_row, row, view->metrics) {
        if (!is_wall_time(view->metrics, row->metric) || row->median == UNKNOWN)
            continue;
        least = !least || cell_real(row->median) < cell_real(least->median) ? row : least;
        count++;
    }
    bool any_differs = false;
    TABLE_EACH (const struct comparisons_row, row, view->comparisons)
        any_differs |= is_wall_time(view->comparisons, row->metric) && view_differs(view, row);
    if (count < 3 || !any_differs)
        return NULL;
    struct buffer out = {.heap = view->summary->heap};
    buffer_format(&out, "Of all %zu, %s has the lowest median time, ", count,
                  view_name(view, view->metrics, least->subject, least->browser, least->device));
    add_metric_value(&out, view->summary->style, BYTES("ns"), least->median);
    buffer_add_char(&out, '.');
    return buffer_text(&out);
}

bool view_is_told(const struct experiment_view *view, const struct verdict_group *group,
                  const struct comparisons_row *row)
{
    // Memory always differs by a page or two.
    bool is_memory = bytes_is(table_text(view->comparisons, row->metric), "peak_rss_bytes") &&
                     fabs(log(cell_real(row->ratio))) > log(1.1);
    return row == group->rows.items[0] ||
           (view_differs(view, row) && (is_memory || view_leads(view, view->comparisons, row->profiler, row->metric)));
}

const char *view_too_few_runs(const struct experiment_view *view)
{
    struct heap *heap = view->summary->heap;
    TABLE_EACH (const struct comparisons_row, row, view->comparisons)
        if (!row->enough_runs)
            return heap_format(heap,
                               "Too few runs: %lld against %lld cannot reach p < 0.05 here, however large the gap.",
                               (long long)row->runs, (long long)row->baseline_runs);
    return NULL;
}

struct sentences view_verdicts(const struct experiment_view *view)
{
    struct heap *heap = view->summary->heap;
    struct sentences verdicts = {0};
    VEC_EACH (group, &view->groups)
        VEC_EACH (row, &group->rows)
            if (view_is_told(view, group, *row))
                vec_push(heap, &verdicts, view_verdict(view, *row));
    const char *remarks[] = {view_least_time(view), view_too_few_runs(view)};
    for (size_t i = 0; i < COUNT_OF(remarks); i++)
        if (remarks[i])
            vec_push(heap, &verdicts, remarks[i]);
    return verdicts;
}

// ---- Causes

const struct comparisons_row *view_explained(const struct experiment_view *view, const struct verdict_group *group)
{
    const struct table *table = view->comparisons;
    VEC_EACH (row, &group->rows)
        if (view->causes->row_count && view_differs(view, *row) && bytes_is(table_text(table, (*row)->unit), "ns") &&
            direction_of(table, (*row)->profiler, (*row)->metric) == DIRECTION_LOWER)
            return *row;
    return NULL;
}

// Their table falls by change.
size_t view_causes(const struct experiment_view *view, const struct comparisons_row *verdict,
                   const struct causes_row *causes[MOST_CAUSES])
{
    const struct table *table = view->causes;
    bool slower = cell_real(verdict->cliffs_delta) > 0;
    int64_t largest_ns = 0;
    size_t count = 0;
    for (size_t i = 0; i < table->row_count && count < MOST_CAUSES; i++) {
        const struct causes_row *row = table_row(table, slower ? i : table->row_count - 1 - i);
        int64_t change_ns = slower ? row->change_ns : -row->change_ns;
        if (!bytes_equal(table_text(table, row->subject), table_text(view->comparisons, verdict->subject)) ||
            !bytes_equal(table_text(table, row->baseline), table_text(view->comparisons, verdict->baseline)) ||
            change_ns <= max_i64(row->noise_ns, largest_ns / 20))
            continue;
        largest_ns = max_i64(largest_ns, change_ns);
        causes[count++] = row;
    }
    return count;
}

// ---- What may mislead

static const char *failure_of(const struct experiment_view *view, const struct metrics_row *row)
{
    struct heap *heap = view->summary->heap;
    if (!is_wall_time(view->metrics, row->metric))
        return NULL;
    if (row->failed > 0)
        return heap_format(heap, "%lld of %lld runs failed or timed out, and are left out.", (long long)row->failed,
                           (long long)add_saturating(row->failed, row->runs));
    if (row->nonzero > 0)
        return heap_format(heap, "%lld of %lld runs exited with a status other than 0, and may have done less work.",
                           (long long)row->nonzero, (long long)row->runs);
    return NULL;
}

static const char *caution_of(const struct experiment_view *view, const struct metrics_row *row)
{
    struct heap *heap = view->summary->heap;
    struct bytes metric = table_text(view->metrics, row->metric);
    double drift = cell_real(row->drift);
    if (view_is_condition(view->metrics, row->profiler))
        return bytes_is(metric, "thermal_status") && cell_real(row->max) > 0 ? "the device was throttled by heat."
                                                                             : NULL;
    if (!view_leads(view, view->metrics, row->profiler, row->metric))
        return NULL;
    if (bytes_is(metric, "wall_ns") && cell_real(row->median) < SHORTEST_RELIABLE_NS)
        return "it takes under 5 ms, much of which is the start of a process.";
    if (row->slow_first)
        return heap_format(heap, "the first run is far %s the rest; a warm-up would fill the caches.",
                           direction_of(view->metrics, row->profiler, row->metric) == DIRECTION_HIGHER ? "below"
                                                                                                       : "above");
    if (fabs(drift) * sqrt((double)row->runs - 1) > DRIFT_ERRORS && fabs(drift) > 0.3)
        return heap_format(heap, "its values %s from run to run.", drift > 0 ? "rise" : "fall");
    if (row->outliers)
        return heap_format(heap, "%lld of %lld runs are outliers, and were kept; something else may have been running.",
                           (long long)row->outliers, (long long)row->runs);
    return NULL;
}

struct sentences view_cautions(const struct experiment_view *view)
{
    struct heap *heap = view->summary->heap;
    struct sentences cautions = {0};
    for (int pass = 0; pass < 2; pass++) {
        TABLE_EACH (const struct metrics_row, row, view->metrics) {
            const char *caution = pass ? caution_of(view, row) : failure_of(view, row);
            if (caution)
                vec_push(heap, &cautions,
                         heap_format(heap, "%s: %s",
                                     view_name(view, view->metrics, row->subject, row->browser, row->device), caution));
        }
    }
    return cautions;
}
