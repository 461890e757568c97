// Writes causes.csv: where the subjects of a local experiment differ, by `diff` of the stacks and traces of their runs.
#include "base/machine.h"
#include "base/outfile.h"
#include "compare/diff.h"
#include "experiment/local/platform.h"
#include "read/experiment/layout.h"

// One name's figures, summed over the comparisons.
struct cause_sums {
    const char *kind, *name;
    double baseline, subject, squared_changes;
};

struct cause_finder {
    struct experiment *experiment;
    struct heap heap;
    struct thread_pool *pool;
    struct buffer rows;

    // For one subject and profiler.
    bool weighs_time;
    struct strpool keys;
    struct map numbers;
    VEC(struct cause_sums) entries;
};

static struct error *read_side(struct cause_finder *finder, const char *path, bool all_spans, struct heap *heap,
                               struct diff_side *side)
{
    struct selection selection = {0};
    CLEANUP(discovery_deinit) struct discovery discovery;
    struct pipeline pipeline = {.discovery = &discovery,
                                .selection = &selection,
                                .read_options = {.pool = finder->pool, .scanner = json_scanner_at(0)},
                                .memory_bytes = machine_memory_bytes() / 2,
                                .listener = diff_side_listener(side)};
    pipeline.requests = diff_side_requests(all_spans, &pipeline.request_count);
    diff_side_init(side, heap);
    struct error *err = discover(&discovery, (struct texts){&path, 1}, &selection, &pipeline.read_options);
    return err ? err : pipeline_run(&pipeline);
}

// Adds the figures of one comparison to the entries: ns, or numbers of samples.
static struct error *compare(struct cause_finder *finder, const char *baseline, const char *subject)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct diff_side sides[2];
    struct diff diff = {0};
    struct error *err = NULL;
    for (int pass = 0; !err && (!pass || (pass == 1 && diff_needs_spans(&sides[0], &sides[1]))); pass++)
        if (!(err = read_side(finder, baseline, pass, &heap, &sides[0])))
            err = read_side(finder, subject, pass, &heap, &sides[1]);
    if (!err && !finder->weighs_time && (!sides[0].unit || !sides[1].unit))
        return error_new("one of them has no samples, as it is too short or only waits");
    if (err || (err = diff_compare(&heap, &sides[0], &sides[1], (struct diff_options){.shares = true}, &diff)))
        return err;
    bool has_shares = diff.kind == DIFF_FUNCTIONS;
    VEC_EACH (change, &diff.changes) {
        uint32_t key = strpool_intern(&finder->keys,
                                      bytes_of(heap_format(&heap, "%s:%.*s", change->table, BYTES_ARG(change->name))));
        const char *name = strchr(strpool_get(&finder->keys, key).data, ':');
        struct cause_sums *entry = map_item(
            &finder->numbers, key, &finder->entries,
            (struct cause_sums){heap_text(&finder->heap, bytes_of(change->table)), name ? name + 1 : "", 0, 0, 0});
        if (!entry)
            break;
        entry->baseline += change->figure.before * (has_shares ? (double)diff.before.weight / 100 : 1);
        entry->subject += change->figure.after * (has_shares ? (double)diff.after.weight / 100 : 1);
        entry->squared_changes += change_of(change) * change_of(change);
    }
    return has_shares && finder->weighs_time ? error_new("they are stack samples; `tracelode diff` compares those")
                                             : NULL;
}

static void add_row(struct cause_finder *finder, const struct variant *variant, const struct profiler *profiler,
                    const struct cause_sums *entry, const double *figures_ns)
{
    struct buffer *rows = &finder->rows;
    const char *texts[] = {variant->subject->baseline->name, variant->subject->name, profiler->name, entry->kind,
                           entry->name};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        add_guarded_field(rows, bytes_of(texts[i]));
        buffer_add_char(rows, ',');
    }
    for (size_t i = 0; i < 3; i++) {
        add_csv_real(rows, round(figures_ns[i]));
        buffer_add_char(rows, i < 2 ? ',' : '\n');
    }
}

// The samples of all runs are pooled. Their counts are taken as Poisson, so a standard error is a square root.
static struct error *explain_stacks(struct cause_finder *finder, const struct variant *variant,
                                    const struct profiler *profiler, const char *const *folders)
{
    double scales[2];
    for (int i = 0; i < 2; i++)
        scales[i] =
            (double)stacks_period_ns(profiler) / fmax((double)folder_names(&finder->heap, folders[i], false).count, 1);
    struct error *err = compare(finder, folders[0], folders[1]);
    VEC_EACH (entry, &finder->entries) {
        double noise_ns = 3 * sqrt(entry->baseline * scales[0] * scales[0] + entry->subject * scales[1] * scales[1]);
        add_row(finder, variant, profiler, entry,
                (double[]){entry->baseline * scales[0], entry->subject * scales[1], noise_ns});
    }
    return err;
}

// Each run is set against the baseline's run of the same repetition, so that the noise is that between runs.
static struct error *explain_traces(struct cause_finder *finder, const struct variant *variant,
                                    const struct profiler *profiler, const char *const *folders)
{
    struct heap *heap = &finder->heap;
    struct name_list runs[] = {folder_names(heap, folders[0], true), folder_names(heap, folders[1], true)};
    size_t count = min_size(runs[0].count, runs[1].count);
    for (size_t i = 0; i < count; i++) {
        struct error *err = compare(finder, heap_format(heap, "%s/%s", folders[0], runs[0].items[i]),
                                    heap_format(heap, "%s/%s", folders[1], runs[1].items[i]));
        if (err)
            return err;
    }
    double n = (double)count;
    VEC_EACH (entry, &finder->entries) {
        double change = entry->subject - entry->baseline;
        double noise_ns =
            count < 3 ? NAN : 3 * sqrt(fmax(entry->squared_changes - change * change / n, 0) / (n - 1) / n);
        add_row(finder, variant, profiler, entry, (double[]){entry->baseline / n, entry->subject / n, noise_ns});
    }
    return NULL;
}

// The verdict stands without its causes, so a failure here is only a warning.
static void explain(struct cause_finder *finder, const struct variant *variant, const struct profiler *profiler)
{
    struct experiment *experiment = finder->experiment;
    struct heap *heap = &finder->heap;
    // On this machine, each subject is one variant.
    const struct variant *baseline =
        &experiment->schedule.variants.items[variant->subject->baseline - experiment->config.subjects.items];
    const char *folders[2];
    for (int i = 0; i < 2; i++)
        folders[i] = heap_format(heap, "%s/%s", experiment_path(experiment, heap, (i ? variant : baseline)->folder),
                                 profiler->name);
    finder->keys = (struct strpool){.heap = heap};
    finder->numbers = (struct map){.heap = heap};
    finder->entries.count = 0;
    finder->weighs_time = profiler->type == &traces_profiler;
    struct error *err = (finder->weighs_time ? explain_traces : explain_stacks)(finder, variant, profiler, folders);
    if (err)
        experiment_warn(experiment, "the %s of %s cannot be compared with the baseline's: %s", profiler->name,
                        variant->subject->name, err->message);
    error_destroy(err);
}

struct error *causes_write(struct experiment *experiment)
{
    const struct profiler *profilers[] = {config_profiler(&experiment->config, &stacks_profiler),
                                          config_profiler(&experiment->config, &traces_profiler)};
    if ((!profilers[0] && !profilers[1]) || experiment->schedule.variants.count < 2)
        return NULL;
    struct cause_finder finder = {.experiment = experiment, .rows.heap = &finder.heap};
    struct error *err = thread_pool_create(machine_default_threads(), &finder.pool);
    buffer_add_text(&finder.rows, CAUSES_HEADER "\n");
    for (size_t variant = 0; !err && variant < experiment->schedule.variants.count; variant++)
        for (size_t i = 0; i < COUNT_OF(profilers); i++)
            if (profilers[i] && experiment->schedule.variants.items[variant].subject->baseline)
                explain(&finder, &experiment->schedule.variants.items[variant], profilers[i]);
    const char *path = experiment_path(experiment, &finder.heap, CAUSES_FILE);
    err = err ? err : heap_failed(&finder.heap) ? error_no_memory() : outfile_write(path, buffer_bytes(&finder.rows));
    thread_pool_destroy(finder.pool);
    heap_deinit(&finder.heap);
    return err;
}
