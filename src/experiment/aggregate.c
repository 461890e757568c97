// The files of aggregates that Android Runner's users have scripts for. They are made from runs.csv.
#include "base/outfile.h"
#include "experiment/profiler.h"

#include <math.h>

struct sum {
    double total, count;
};

// A line of the file: one subject, or one run.
struct line {
    const struct arm *arm;
    size_t number;        // of the run among its subject's, by time
    VEC(struct sum) sums; // by column
};

struct sheet {
    struct worker *worker;
    const struct aggregation *how;
    bool only_headed;
    struct map column_numbers, line_numbers, run_counts;
    VEC(const char *) headings;
    VEC(struct line) lines;
};

// Null if the metric is left out.
static const char *heading_of(const struct sheet *sheet, const char *metric)
{
    const struct aggregation *how = sheet->how;
    for (size_t i = 0; i < COUNT_OF(how->headings) && how->headings[i][0]; i++)
        if (strcmp(how->headings[i][0], metric) == 0)
            return how->headings[i][1];
    return sheet->only_headed ? NULL : metric;
}

static void add_value(struct sheet *sheet, const struct measurement *m, const struct arm *arm, uint64_t line_key)
{
    struct heap *heap = &sheet->worker->heap;
    const char *heading = heading_of(sheet, worker_text(sheet->worker, m->metric).data);
    if (!heading || isnan(m->value) || !map_item(&sheet->column_numbers, m->metric, &sheet->headings, heading))
        return;
    size_t column = map_get(&sheet->column_numbers, m->metric) - 1;
    struct line *line = map_item(&sheet->line_numbers, line_key, &sheet->lines,
                                 (struct line){arm, (*map_at(&sheet->run_counts, (uintptr_t)arm))++, {0}});
    if (line && vec_extend(heap, &line->sums, column + 1)) {
        line->sums.items[column].total += m->value;
        line->sums.items[column].count++;
    }
}

static void gather(struct sheet *sheet, const struct profiler *profiler, const struct trial *trial,
                   const struct arm *only, bool by_run)
{
    const struct schedule *schedule = &trial->experiment->schedule;
    struct map arms = {.heap = &sheet->worker->heap};
    VEC_EACH (run, &schedule->runs)
        *map_at(&arms, (uint64_t)run->id) = run->arm + 1;
    uint32_t name = worker_intern(sheet->worker, bytes_of(profiler->name));
    uint32_t ok = worker_intern(sheet->worker, BYTES(TRIAL_OK));
    VEC_EACH (m, &sheet->worker->trials.measurements) {
        uint64_t number = m->profiler == name && m->status == ok ? map_get(&arms, (uint64_t)m->run_id) : 0;
        const struct arm *arm = number ? &schedule->arms.items[number - 1] : NULL;
        if (arm && (!only || arm == only))
            add_value(sheet, m, arm, by_run ? (uint64_t)m->run_id : number);
    }
}

static void write_line(const struct sheet *sheet, const struct line *line, struct buffer *out)
{
    for (size_t i = 0; i < sheet->headings.count; i++) {
        buffer_repeat(out, ",", i > 0);
        if (i < line->sums.count && line->sums.items[i].count > 0)
            add_csv_real(out, line->sums.items[i].total / line->sums.items[i].count);
    }
    buffer_add_char(out, '\n');
}

static void write_names(const struct config *config, const struct line *line, bool by_run, struct buffer *out)
{
    add_guarded_field(out, bytes_of(config->devices.items[line->arm->device].name));
    buffer_format(out, ",%s,", line->arm->subject->slug);
    if (line->arm->browser)
        buffer_format(out, "%s,", line->arm->browser->name);
    if (by_run)
        buffer_format(out, "%zu,", line->number);
}

// `only` is null for the whole experiment. Without a value there is no file.
static struct error *aggregate(const struct profiler *profiler, const struct trial *trial, const struct arm *only,
                               const char *path)
{
    const struct experiment *experiment = trial->experiment;
    const struct aggregation *how = &profiler->type->aggregation;
    bool by_run = only ? how->lists_runs : how->end_by_run;
    CLEANUP(worker_deinit) struct worker worker;
    worker_init(&worker, path, 0, NULL);
    struct heap *heap = &worker.heap;
    struct sheet sheet = {&worker, how, only && by_run, {.heap = heap}, {.heap = heap}, {.heap = heap}, {0}, {0}};
    struct buffer out = {.heap = heap};
    struct error *err = journal_read_results(&experiment->journal, &worker);
    gather(&sheet, profiler, trial, only, by_run);
    if (err || !sheet.lines.count)
        return err;
    if (!only)
        buffer_format(&out, "device,subject,%s%s", experiment->config.type == TYPE_WEB ? "browser," : "",
                      by_run ? "run," : "");
    for (size_t i = 0; i < sheet.headings.count; i++) {
        add_guarded_field(&out, bytes_of(sheet.headings.items[i]));
        buffer_add_char(&out, i + 1 < sheet.headings.count ? ',' : '\n');
    }
    VEC_EACH (line, &sheet.lines) {
        if (!only)
            write_names(&experiment->config, line, by_run, &out);
        write_line(&sheet, line, &out);
    }
    return heap_failed(heap) ? error_no_memory() : outfile_write(path, buffer_bytes(&out));
}

struct error *aggregate_subject(struct profiler *profiler, struct trial *trial)
{
    const char *file = profiler->type->aggregation.subject_file;
    return file ? aggregate(profiler, trial, trial->arm, heap_format(&trial->heap, "%s/%s", profiler->folder, file))
                : NULL;
}

struct error *aggregate_end(struct profiler *profiler, struct trial *trial)
{
    return aggregate(profiler, trial, NULL, profiler_end_file(profiler, trial));
}
