// Android Runner keeps no table of its runs. Its files are named by time, so a subject's nth is of its nth run.
#include "base/sort.h"
#include "io/source.h"
#include "read/experiment/layout.h"
#include "read/experiment/readings.h"
#include "read/experiment/results.h"

#include <math.h>

// Of these profilers only the columns listed are measurements. They get the names that ours give them.
static const struct {
    const char *profiler, *column, *metric;
} renamings[] = {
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
    for (size_t i = 0; i < COUNT_OF(renamings); i++) {
        if (strcmp(renamings[i].profiler, profiler) != 0)
            continue;
        if (strcmp(renamings[i].column, column) == 0)
            return renamings[i].metric;
        known = true;
    }
    return known ? NULL : column;
}

// One device, subject and browser.
struct arm {
    struct file_ref folder;
    VEC(size_t) positions; // of its runs among those that are done
};

struct importing {
    struct heap *heap;
    struct worker *worker;
    const struct progress_file *progress;
    struct stray_files *strays;
    struct strpool seen; // each position, profiler and metric
    struct map has_values;
};

static void add_value(struct importing *importing, size_t position, const char *profiler, struct metric_value value)
{
    struct worker *worker = importing->worker;
    const struct listed_run *run = &importing->progress->done.items[position];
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
    size_t key[] = {position, m.profiler, m.metric}, known = strpool_size(&importing->seen);
    if (strpool_intern(&importing->seen, (struct bytes){(const char *)key, sizeof key}) >= known)
        vec_push(&worker->heap, &worker->trials.measurements, m);
    *map_at(&importing->has_values, position) = true;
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

static void import_file(struct importing *importing, const char *path, const char *profiler, size_t position)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct buffer text = {.heap = &heap};
    struct readings readings = {.heap = &heap};
    struct error *err = small_file_read((struct file_ref){path, importing->progress->system}, &text);
    if (err) {
        worker_notice(importing->worker, NOTICE_run_files_unmatched, 1, UNKNOWN,
                      heap_format(&heap, "%s: %s", path, err->message));
        error_destroy(err);
    } else if (strcmp(profiler, "batterymanager") == 0) {
        struct energy energy = energy_of(&heap, buffer_bytes(&text), CURRENT_GUESS);
        worker_notice(importing->worker, NOTICE_current_in_milliamps, energy.unit == CURRENT_MA, UNKNOWN, NULL);
        worker_notice(importing->worker, NOTICE_voltage_rescaled, (int64_t)energy.rescaled_count, UNKNOWN, NULL);
        worker_notice(importing->worker, NOTICE_battery_sample_invalid, (int64_t)energy.impossible_count, UNKNOWN,
                      path);
        readings_add_energy(&readings, buffer_bytes(&text), energy);
    } else {
        readings_add_means(&readings, buffer_bytes(&text));
    }
    worker_notice(importing->worker, NOTICE_metrics_capped, (int64_t)readings.excess_count, UNKNOWN, path);
    VEC_EACH (reading, &readings)
        if ((reading->metric = metric_of(profiler, reading->metric)))
            add_value(importing, position, profiler, *reading);
    if (heap_failed(&heap))
        heap_fail(importing->heap);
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

static void import_profiler(struct importing *importing, const struct arm *arm, const char *profiler)
{
    struct heap *heap = importing->heap;
    struct worker *worker = importing->worker;
    struct file_ref folder = file_below(heap, arm->folder, profiler);
    struct names names = folder_names_in(heap, folder, false);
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
            if (end - start >= arm->positions.count)
                vec_push(&worker->heap, importing->strays, path);
            else if (!is_misread)
                import_file(importing, path, profiler, arm->positions.items[end - start]);
        }
        if (end - start != arm->positions.count)
            worker_notice(
                worker, NOTICE_run_files_unmatched, 1, UNKNOWN,
                heap_format(heap, "%s has %zu files for %zu runs", folder.path, end - start, arm->positions.count));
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

struct arms {
    struct heap *heap;
    struct file_ref data_folder;
    struct strpool subjects, folders;
    struct slugs slugs;
    VEC(const char *) slugs_by_subject;
    VEC(struct arm) list;
    struct map numbers;
};

static struct arm *arm_of(struct arms *arms, const struct listed_run *run)
{
    uint32_t subject = strpool_intern(&arms->subjects, bytes_of(run->subject));
    if (!vec_extend(arms->heap, &arms->slugs_by_subject, subject + 1))
        return NULL;
    const char **slug = &arms->slugs_by_subject.items[subject];
    *slug = *slug ? *slug : slugs_add(&arms->slugs, run->subject);
    const char *folder = heap_format(arms->heap, "%s/%s/%s%s%s", arms->data_folder.path, run->device, *slug,
                                     *run->browser ? "/" : "", run->browser);
    return map_item(&arms->numbers, strpool_intern(&arms->folders, bytes_of(folder)), &arms->list,
                    (struct arm){.folder = {folder, arms->data_folder.system}});
}

void android_runner_read(const char *data_folder, const struct progress_file *progress, struct worker *worker,
                         struct stray_files *strays)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct importing importing = {&heap, worker, progress, strays, {.heap = &heap}, {.heap = &heap}};
    struct arms arms = {&heap,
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
        arm_of(&arms, run);
    for (size_t position = 0; position < progress->done.count; position++) {
        struct arm *arm = arm_of(&arms, &progress->done.items[position]);
        if (arm)
            vec_push(&heap, &arm->positions, position);
    }
    VEC_EACH (arm, &arms.list) {
        struct names profilers = folder_names_in(&heap, arm->folder, true);
        VEC_EACH (profiler, &profilers)
            import_profiler(&importing, arm, *profiler);
    }
    for (size_t position = 0; position < progress->done.count; position++)
        if (!map_get(&importing.has_values, position))
            add_value(&importing, position, "", (struct metric_value){"", NAN});
    vec_sort(&worker->heap, &worker->trials.measurements, was_earlier, NULL);
    if (heap_failed(&heap))
        heap_fail(&worker->heap);
}
