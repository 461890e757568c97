// Reads our CSV files, and rebuilds the same measurements from the files that Android Runner left.
#include "read/experiment/results.h"

#include "base/sort.h"
#include "base/text.h"
#include "io/csv.h"
#include "io/json/quote.h"
#include "io/source.h"
#include "read/experiment/layout.h"
#include "read/experiment/readings.h"

#include <math.h>

// ---- Our files

// A CSV file whose columns are found by name.
struct csv_sheet {
    struct worker *worker;
    struct csv csv;
    size_t width; // the fields that a row needs
};

// `header` lists the columns that it must have.
static struct error *sheet_open(struct csv_sheet *sheet, struct heap *heap, struct file_ref file, const char *header)
{
    struct buffer text = {.heap = heap};
    struct error *err = small_file_read(file, &text);
    if (err)
        return err;
    csv_init(&sheet->csv, heap, buffer_bytes(&text));
    for (struct bytes rest = bytes_of(header), name; bytes_split(&rest, ',', &name);) {
        int column = csv_column(&sheet->csv, heap_text(heap, name));
        if (column < 0)
            return error_new("it has no column '%.*s'", BYTES_ARG(name));
        sheet->width = max_size(sheet->width, (size_t)column + 1);
    }
    return NULL;
}

static uint32_t text_at(const struct csv_sheet *sheet, int column)
{
    return worker_intern(sheet->worker, csv_guarded_field(&sheet->csv, column));
}

static bool count_at(const struct csv_sheet *sheet, int column, int64_t *value)
{
    if (text_to_integer(csv_field(&sheet->csv, column), value))
        return *value >= 0;
    double real; // a spreadsheet may write 3 as 3.0 or 3E+00
    bool is_whole = csv_real(&sheet->csv, column, &real) && real >= 0 && real <= 0x1p53 && real == floor(real);
    *value = is_whole ? (int64_t)real : 0;
    return is_whole;
}

static bool is_empty_at(const struct csv_sheet *sheet, int column) { return !csv_field(&sheet->csv, column).size; }

// A comma too many, as from a decimal comma, would shift or cut a value.
static bool row_fits(const struct csv_sheet *sheet)
{
    return sheet->csv.fields.count >= sheet->width && !csv_field(&sheet->csv, (int)sheet->csv.header.count).size;
}

struct runs_columns {
    int run_id, position, device, subject, browser, repetition, status, profiler, metric, value;
};

static struct runs_columns find_runs_columns(const struct csv *csv)
{
    return (struct runs_columns){.run_id = csv_column(csv, "run_id"),
                                 .position = csv_column(csv, "position"),
                                 .device = csv_column(csv, "device"),
                                 .subject = csv_column(csv, "subject"),
                                 .browser = csv_column(csv, "browser"),
                                 .repetition = csv_column(csv, "repetition"),
                                 .status = csv_column(csv, "status"),
                                 .profiler = csv_column(csv, "profiler"),
                                 .metric = csv_column(csv, "metric"),
                                 .value = csv_column(csv, "value")};
}

static bool take_measurement(const struct csv_sheet *sheet, const struct runs_columns *at, struct measurement *m)
{
    *m = (struct measurement){.device = text_at(sheet, at->device),
                              .subject = text_at(sheet, at->subject),
                              .browser = text_at(sheet, at->browser),
                              .status = text_at(sheet, at->status),
                              .profiler = text_at(sheet, at->profiler),
                              .metric = text_at(sheet, at->metric),
                              .value = NAN};
    return row_fits(sheet) && m->subject && m->status && count_at(sheet, at->run_id, &m->run_id) &&
           count_at(sheet, at->position, &m->position) && count_at(sheet, at->repetition, &m->repetition) &&
           (is_empty_at(sheet, at->value) || (m->metric && csv_real(&sheet->csv, at->value, &m->value)));
}

struct error *runs_csv_read(struct file_ref file, struct worker *worker)
{
    CLEANUP(heap_deinit) struct heap scratch = {.account = worker->heap.account};
    struct csv_sheet sheet = {.worker = worker};
    struct error *err = sheet_open(&sheet, &scratch, file, RUNS_HEADER);
    struct runs_columns at = find_runs_columns(&sheet.csv);
    struct strpool seen = {.heap = &scratch};
    while (!err && csv_next(&sheet.csv)) {
        struct measurement m;
        const char *fault = take_measurement(&sheet, &at, &m) ? NULL : "a field is missing, or is not a number";
        int64_t key[] = {m.run_id, m.profiler, m.metric};
        size_t known = strpool_size(&seen);
        if (!fault && strpool_intern(&seen, (struct bytes){(const char *)key, sizeof key}) < known)
            fault = "its run has that metric already";
        if (fault)
            worker_notice(worker, NOTICE_row_malformed, 1, (int64_t)sheet.csv.row_offset, fault);
        else
            vec_push(&worker->heap, &worker->trials.measurements, m);
    }
    if (heap_failed(&scratch))
        heap_fail(&worker->heap);
    return err;
}

struct causes_columns {
    int baseline, subject, profiler, kind, name, baseline_ns, subject_ns, noise_ns;
};

static struct causes_columns find_causes_columns(const struct csv *csv)
{
    return (struct causes_columns){.baseline = csv_column(csv, "baseline"),
                                   .subject = csv_column(csv, "subject"),
                                   .profiler = csv_column(csv, "profiler"),
                                   .kind = csv_column(csv, "kind"),
                                   .name = csv_column(csv, "name"),
                                   .baseline_ns = csv_column(csv, "baseline_ns"),
                                   .subject_ns = csv_column(csv, "subject_ns"),
                                   .noise_ns = csv_column(csv, "noise_ns")};
}

void causes_csv_read(struct file_ref file, struct worker *worker)
{
    file.watch = NULL; // whatever keeps it from being read gets the notice below
    CLEANUP(heap_deinit) struct heap scratch = {0};
    struct csv_sheet sheet = {.worker = worker};
    struct error *err = sheet_open(&sheet, &scratch, file, CAUSES_HEADER);
    struct causes_columns at = find_causes_columns(&sheet.csv);
    while (!err && csv_next(&sheet.csv)) {
        struct cause cause = {text_at(&sheet, at.baseline), text_at(&sheet, at.subject), text_at(&sheet, at.profiler),
                              text_at(&sheet, at.kind),     text_at(&sheet, at.name),    .noise_ns = UNKNOWN};
        if (row_fits(&sheet) && count_at(&sheet, at.baseline_ns, &cause.baseline_ns) &&
            count_at(&sheet, at.subject_ns, &cause.subject_ns) &&
            (is_empty_at(&sheet, at.noise_ns) || count_at(&sheet, at.noise_ns, &cause.noise_ns)))
            vec_push(&worker->heap, &worker->trials.causes, cause);
        else
            worker_notice(worker, NOTICE_row_malformed, 1, UNKNOWN, "in " CAUSES_FILE);
    }
    if (err)
        worker_notice(worker, NOTICE_row_malformed, 1, UNKNOWN,
                      heap_format(&scratch, CAUSES_FILE ": %s", err->message));
    error_destroy(err);
    if (heap_failed(&scratch))
        heap_fail(&worker->heap);
}

// The row's parameters as a JSON object, or 0 if there is no column of one.
static uint32_t take_parameters(const struct csv_sheet *sheet, struct buffer *text)
{
    text->count = 0;
    for (size_t i = 0; i < sheet->csv.header.count; i++) {
        struct bytes heading = sheet->csv.header.items[i];
        size_t size = strlen(PARAMETER_PREFIX);
        if (heading.size <= size || strncasecmp(heading.data, PARAMETER_PREFIX, size - 1) != 0 ||
            !strchr("_ -", heading.data[size - 1]))
            continue;
        buffer_add_char(text, text->count ? ',' : '{');
        add_json_string(text, bytes_after(heading, size));
        buffer_add_char(text, ':');
        add_json_string(text, csv_guarded_field(&sheet->csv, (int)i));
    }
    buffer_repeat(text, "}", text->count > 0);
    return worker_intern(sheet->worker, buffer_bytes(text));
}

void subjects_csv_read(struct file_ref file, struct worker *worker)
{
    file.watch = NULL; // whatever keeps it from being read gets the notice below
    CLEANUP(heap_deinit) struct heap scratch = {0};
    struct csv_sheet sheet = {.worker = worker};
    struct error *err = sheet_open(&sheet, &scratch, file, "subject,baseline");
    int name = csv_column(&sheet.csv, "subject"), baseline = csv_column(&sheet.csv, "baseline");
    int command = csv_column(&sheet.csv, "command");
    struct buffer text = {.heap = &scratch};
    struct map listed = {.heap = &scratch};
    while (!err && csv_next(&sheet.csv)) {
        struct trial_subject subject = {text_at(&sheet, name), text_at(&sheet, baseline),
                                        .parameters = take_parameters(&sheet, &text)};
        subject.command = subject.parameters ? text_at(&sheet, command) : 0;
        if (subject.name && !csv_field(&sheet.csv, (int)sheet.csv.header.count).size &&
            !(*map_at(&listed, subject.name))++)
            vec_push(&worker->heap, &worker->trials.subjects, subject);
        else
            worker_notice(worker, NOTICE_row_malformed, 1, UNKNOWN,
                          "in " SUBJECTS_FILE ", it has one field too many, or no subject of its own");
    }
    VEC_EACH (subject, &worker->trials.subjects) {
        if (!subject->baseline || map_get(&listed, subject->baseline))
            continue;
        worker_notice(worker, NOTICE_row_malformed, 1, UNKNOWN,
                      heap_format(&scratch, SUBJECTS_FILE ": the baseline '%s' is none of its subjects",
                                  worker_text(worker, subject->baseline).data));
        subject->baseline = 0;
    }
    VEC_EACH (m, &worker->trials.measurements)
        if (!err && !(*map_at(&listed, m->subject))++)
            worker_notice(worker, NOTICE_row_malformed, 1, UNKNOWN,
                          heap_format(&scratch, SUBJECTS_FILE " lacks '%s', so that is compared with the first subject",
                                      worker_text(worker, m->subject).data));
    if (err)
        worker_notice(worker, NOTICE_row_malformed, 1, UNKNOWN,
                      heap_format(&scratch, SUBJECTS_FILE ": %s", err->message));
    error_destroy(err);
    if (heap_failed(&scratch))
        heap_fail(&worker->heap);
}

// ---- Android Runner's files
//
// It keeps no table of its runs. Its files are named by time, so a subject's nth is of its nth run.

// Of these profilers only the columns listed are measurements. They get the names that ours give them.
static const struct {
    const char *profiler, *column, *metric;
} known_columns[] = {
    {"android", "cpu", "cpu_pct"},
    {"android", "mem", "mem_kb"},
    {"batterystats", "Joule_calculated", "energy_j"},
    {"frametimes", "frame_time", "frame_time_ns"},
    {"frametimes", "delayed_frames_count", "delayed_frames"},
    {"garbagecollection", "garbage_collection_count", "collections"},
};

// Null for a column that is no measurement.
static const char *metric_of(const char *profiler, const char *column)
{
    bool known = false;
    for (size_t i = 0; i < COUNT_OF(known_columns); i++) {
        if (strcmp(known_columns[i].profiler, profiler) != 0)
            continue;
        if (strcmp(known_columns[i].column, column) == 0)
            return known_columns[i].metric;
        known = true;
    }
    return known ? NULL : column;
}

// One device, subject and browser.
struct variant_folder {
    struct file_ref folder;
    VEC(size_t) positions; // of its runs among those that are done
};

struct runner_import {
    struct heap *heap;
    struct worker *worker;
    const struct progress_file *progress;
    struct stray_files *strays;
    struct strpool seen; // each position, profiler and metric
    struct map has_values;
};

static void add_value(struct runner_import *import, size_t position, const char *profiler, struct metric_value value)
{
    struct worker *worker = import->worker;
    const struct listed_run *run = &import->progress->done.items[position];
    struct measurement m = {run->id,
                            (int64_t)position + 1,
                            run->repetition,
                            worker_intern(worker, bytes_of(run->device)),
                            worker_intern(worker, bytes_of(run->subject)),
                            worker_intern(worker, bytes_of(run->browser)),
                            worker_intern(worker, BYTES(TRIAL_OK)),
                            worker_intern(worker, bytes_of(profiler)),
                            worker_intern(worker, bytes_of(value.metric)),
                            value.value};
    size_t key[] = {position, m.profiler, m.metric}, known = strpool_size(&import->seen);
    if (strpool_intern(&import->seen, (struct bytes){(const char *)key, sizeof key}) >= known)
        vec_push(&worker->heap, &worker->trials.measurements, m);
    *map_at(&import->has_values, position) = true;
}

// Since Android 12, Android Runner takes a frame's serial number for its start. Every frame then seems to last as long
// as the phone has been on, and counts as delayed.
static bool has_misread_frames(struct file_ref file)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct buffer text = {.heap = &heap};
    struct readings means = {.heap = &heap};
    error_destroy(small_file_read(file, &text)); // import_file reports it
    readings_add_means(&means, buffer_bytes(&text));
    double duration_ns = readings_get(&means, "frame_time");
    return duration_ns > 1e9 && duration_ns > readings_get(&means, "frame_start");
}

static void import_file(struct runner_import *import, const char *path, const char *profiler, size_t position)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct buffer text = {.heap = &heap};
    struct readings readings = {.heap = &heap};
    struct error *err = small_file_read((struct file_ref){path, import->progress->system}, &text);
    if (err) {
        worker_notice(import->worker, NOTICE_run_files_unmatched, 1, UNKNOWN,
                      heap_format(&heap, "%s: %s", path, err->message));
        error_destroy(err);
    } else if (strcmp(profiler, "batterymanager") == 0) {
        struct energy energy = energy_of(&heap, buffer_bytes(&text), CURRENT_GUESS);
        worker_notice(import->worker, NOTICE_current_in_milliamps, energy.unit == CURRENT_MA, UNKNOWN, NULL);
        worker_notice(import->worker, NOTICE_voltage_rescaled, (int64_t)energy.rescaled_count, UNKNOWN, NULL);
        worker_notice(import->worker, NOTICE_battery_sample_invalid, (int64_t)energy.impossible_count, UNKNOWN, path);
        readings_add_energy(&readings, buffer_bytes(&text), energy);
    } else {
        readings_add_means(&readings, buffer_bytes(&text));
    }
    worker_notice(import->worker, NOTICE_metrics_capped, (int64_t)readings.excess_count, UNKNOWN, path);
    VEC_EACH (reading, &readings)
        if ((reading->metric = metric_of(profiler, reading->metric)))
            add_value(import, position, profiler, *reading);
    if (heap_failed(&heap))
        heap_fail(import->heap);
}

struct run_file {
    const char *name;
    struct bytes series, stamp; // the name's first word, unless that is a serial; and its time
};

// Whether the name ends in a time, as "2023.07.02_193806.csv", and so is of one run.
static bool take_stamp(const char *name, struct run_file *file)
{
    static const char shape[] = "0000.00.00_000000";
    struct bytes stem = bytes_of(name);
    if (!bytes_drop_suffix(&stem, ".csv") || stem.size < sizeof shape - 1)
        return false;
    *file = (struct run_file){name, {name, 0}, bytes_after(stem, stem.size - (sizeof shape - 1))};
    for (size_t i = 0; shape[i]; i++)
        if (shape[i] == '0' ? !is_digit(file->stamp.data[i]) : file->stamp.data[i] != shape[i])
            return false;
    // The serial of a phone on Wi-Fi may change from one run to the next.
    const char *underscore = strchr(name, '_');
    file->series.size = underscore + 1 < file->stamp.data ? (size_t)(underscore - name) : 0;
    return true;
}

static bool file_before(const void *left, const void *right, const void *context)
{
    (void)context;
    const struct run_file *a = left, *b = right;
    if (!bytes_equal(a->series, b->series))
        return a->series.size != b->series.size ? a->series.size > b->series.size
                                                : memcmp(a->series.data, b->series.data, a->series.size) < 0;
    return memcmp(a->stamp.data, b->stamp.data, a->stamp.size) < 0;
}

static void import_profiler(struct runner_import *import, const struct variant_folder *variant, const char *profiler)
{
    struct heap *heap = import->heap;
    struct worker *worker = import->worker;
    struct file_ref folder = file_below(heap, variant->folder, profiler);
    struct name_list names = folder_names_in(heap, folder, false);
    VEC(struct run_file) files = {0};
    VEC_EACH (name, &names) {
        struct run_file file;
        if (take_stamp(*name, &file))
            vec_push(heap, &files, file);
    }
    vec_sort(heap, &files, file_before, NULL);
    bool is_misread = false;
    for (size_t i = 0; i < files.count && !is_misread && strcmp(profiler, "frametimes") == 0; i++)
        is_misread = has_misread_frames(file_below(heap, folder, files.items[i].name));
    worker_notice(worker, NOTICE_frame_times_invalid, is_misread, UNKNOWN, folder.path);
    for (size_t start = 0, end = 0; start < files.count; start = end) {
        for (; end < files.count && bytes_equal(files.items[end].series, files.items[start].series); end++) {
            const char *path = file_below(&worker->heap, folder, files.items[end].name).path;
            if (end - start >= variant->positions.count)
                vec_push(&worker->heap, import->strays, path);
            else if (!is_misread)
                import_file(import, path, profiler, variant->positions.items[end - start]);
        }
        if (end - start != variant->positions.count)
            worker_notice(
                worker, NOTICE_run_files_unmatched, 1, UNKNOWN,
                heap_format(heap, "%s has %zu files for %zu runs", folder.path, end - start, variant->positions.count));
    }
}

static bool has_lower_id(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct listed_run *)a)->id < ((const struct listed_run *)b)->id;
}

static bool was_earlier(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct measurement *)a)->position < ((const struct measurement *)b)->position;
}

struct variant_folders {
    struct heap *heap;
    struct file_ref data_folder;
    struct strpool subjects, folders;
    struct slugs slugs;
    VEC(const char *) slugs_by_subject;
    VEC(struct variant_folder) list;
    struct map numbers;
};

static struct variant_folder *variant_of(struct variant_folders *variants, const struct listed_run *run)
{
    uint32_t subject = strpool_intern(&variants->subjects, bytes_of(run->subject));
    if (!vec_extend(variants->heap, &variants->slugs_by_subject, subject + 1))
        return NULL;
    const char **slug = &variants->slugs_by_subject.items[subject];
    *slug = *slug ? *slug : slugs_add(&variants->slugs, run->subject);
    const char *folder = heap_format(variants->heap, "%s/%s/%s%s%s", variants->data_folder.path, run->device, *slug,
                                     *run->browser ? "/" : "", run->browser);
    return map_item(&variants->numbers, strpool_intern(&variants->folders, bytes_of(folder)), &variants->list,
                    (struct variant_folder){.folder = {folder, variants->data_folder.system}});
}

void android_runner_read(const char *data_folder, const struct progress_file *progress, struct worker *worker,
                         struct stray_files *strays)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct runner_import import = {&heap, worker, progress, strays, {.heap = &heap}, {.heap = &heap}};
    struct variant_folders variants = {&heap,
                                       {data_folder, progress->system},
                                       .subjects.heap = &heap,
                                       .folders.heap = &heap,
                                       .slugs = {.taken.heap = &heap, .tries.heap = &heap},
                                       .numbers.heap = &heap};
    struct listed_runs planned = {0};
    VEC_EACH (run, &progress->done)
        vec_push(&heap, &planned, *run);
    VEC_EACH (run, &progress->left)
        vec_push(&heap, &planned, *run);
    vec_sort(&heap, &planned, has_lower_id, NULL);
    VEC_EACH (run, &planned)
        variant_of(&variants, run);
    for (size_t position = 0; position < progress->done.count; position++) {
        struct variant_folder *variant = variant_of(&variants, &progress->done.items[position]);
        if (variant)
            vec_push(&heap, &variant->positions, position);
    }
    VEC_EACH (variant, &variants.list) {
        struct name_list profilers = folder_names_in(&heap, variant->folder, true);
        VEC_EACH (profiler, &profilers)
            import_profiler(&import, variant, *profiler);
    }
    for (size_t position = 0; position < progress->done.count; position++)
        if (!map_get(&import.has_values, position))
            add_value(&import, position, "", (struct metric_value){"", NAN});
    vec_sort(&worker->heap, &worker->trials.measurements, was_earlier, NULL);
    if (heap_failed(&heap))
        heap_fail(&worker->heap);
}
