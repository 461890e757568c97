// The profiler `batterymanager`: current and voltage, sampled on the device by a companion app.
#include "base/machine.h"
#include "base/sort.h"
#include "base/text.h"
#include "experiment/android/replies.h"
#include "experiment/android/stage.h"
#include "experiment/wait.h"

#include <math.h>

#define APP "com.example.batterymanager_utility"
#define SERVICE APP "/" APP ".DataCollectionService"
#define APP_FILE "/storage/emulated/0/Documents/BatteryManager.csv"
#define APP_WRITES_WITHIN_NS (5 * SECOND_NS)

enum { TO_LOG = 1, TO_FILE = 2 };

struct meter {
    const char *fields;
    int64_t interval_ms, stopped_ns;
    unsigned ways;
    enum current_unit unit;
    bool is_running, has_file;
};

static void configure(struct profiler *profiler, struct section *parameters, struct section *top)
{
    (void)top;
    static const char *const known[] = {"BATTERY_PROPERTY_CURRENT_NOW",
                                        "EXTRA_VOLTAGE",
                                        "BATTERY_PROPERTY_CAPACITY",
                                        "BATTERY_PROPERTY_CHARGE_COUNTER",
                                        "BATTERY_PROPERTY_CURRENT_AVERAGE",
                                        "BATTERY_PROPERTY_ENERGY_COUNTER",
                                        "BATTERY_PROPERTY_STATUS",
                                        "EXTRA_BATTERY_LOW",
                                        "EXTRA_HEALTH",
                                        "EXTRA_ICON_SMALL",
                                        "EXTRA_LEVEL",
                                        "EXTRA_PLUGGED",
                                        "EXTRA_PRESENT",
                                        "EXTRA_SCALE",
                                        "EXTRA_STATUS",
                                        "EXTRA_TECHNOLOGY",
                                        "EXTRA_TEMPERATURE",
                                        "ACTION_CHARGING",
                                        "ACTION_DISCHARGING",
                                        NULL};
    struct meter *meter = profiler->state;
    struct texts points = section_texts(parameters, "data_points");
    points = points.count ? points : (struct texts){known, 2};
    struct buffer fields = {.heap = parameters->checker->heap};
    for (size_t i = 0; i < points.count; i++) {
        // Android's constants for the values of EXTRA_HEALTH, EXTRA_PLUGGED and EXTRA_STATUS are fields too.
        struct bytes point = bytes_of(points.items[i]);
        bool is_constant = (bytes_starts(point, "BATTERY_HEALTH_") || bytes_starts(point, "BATTERY_PLUGGED_") ||
                            bytes_starts(point, "BATTERY_STATUS_")) &&
                           strspn(point.data, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == point.size;
        buffer_format(&fields, "%s%s", i ? "," : "",
                      is_constant ? point.data : known[section_choose(parameters, "data_points", point.data, known)]);
    }
    meter->fields = buffer_text(&fields);
    meter->interval_ms = section_integer(parameters, "sample_interval", 0, INT32_MAX, 1000);
    meter->ways = section_choices(parameters, "persistency_strategy", (const char *[]){"adb_log", "csv", NULL});
    meter->ways = meter->ways ? meter->ways : TO_LOG;
    meter->unit = section_choice(parameters, "current_unit", (const char *[]){"auto", "uA", "mA", NULL}, CURRENT_GUESS);
}

static struct error *dependencies(struct profiler *profiler, struct trial *trial)
{
    (void)profiler;
    vec_push(&trial->experiment->heap, &trial->experiment->packages, APP);
    return NULL;
}

static struct error *remove_file(struct profiler *profiler, struct trial *trial)
{
    struct meter *meter = profiler->state;
    if (!meter->has_file)
        return NULL;
    meter->has_file = false;
    return adb_must(trial->target, &trial->heap, NULL, "rm -f " APP_FILE);
}

static struct error *start(struct profiler *profiler, struct trial *trial)
{
    struct meter *meter = profiler->state;
    meter->has_file = meter->ways & TO_FILE; // the app appends to what is there
    struct error *err = remove_file(profiler, trial);
    meter->has_file = meter->ways & TO_FILE;
    meter->is_running = true;
    return err ? err
               : adb_must(trial->target, &trial->heap, NULL,
                          "am start-foreground-service -n " SERVICE
                          " --ei sampleRate %lld --es dataFields %s --ez toCSV %s",
                          (long long)meter->interval_ms, meter->fields, meter->has_file ? "true" : "false");
}

static struct error *stop_service(struct profiler *profiler, struct trial *trial)
{
    struct meter *meter = profiler->state;
    struct adb_reply reply; // its status is not 0 even when it works
    meter->is_running = false;
    meter->stopped_ns = machine_now_ns();
    return adb_shell(trial->target, &trial->heap, &reply, "am stopservice " SERVICE);
}

// An experiment that was killed has left the service running.
static struct error *load(struct profiler *profiler, struct trial *trial)
{
    return trial->experiment->journal.is_resumed ? stop_service(profiler, trial) : NULL;
}

static struct error *stop(struct profiler *profiler, struct trial *trial)
{
    return ((struct meter *)profiler->state)->is_running ? stop_service(profiler, trial) : NULL;
}

static bool row_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return text_compare_natural(*(const struct bytes *)a, *(const struct bytes *)b) < 0;
}

// In the order of time, and without the rows that lack a current or a voltage.
static struct bytes tidy(struct heap *heap, struct bytes text, const char *fields)
{
    text = bytes_trim(text);
    if (!text.size || is_digit(text.data[0]))
        text = bytes_of(heap_format(heap, "Timestamp,%s\n%.*s", fields, BYTES_ARG(text)));
    struct csv csv;
    csv_init(&csv, heap, text);
    struct bytes header = bytes_trim((struct bytes){text.data, min_size(csv.offset, text.size)});
    int columns[] = {csv_column(&csv, "BATTERY_PROPERTY_CURRENT_NOW"), csv_column(&csv, "EXTRA_VOLTAGE")};
    VEC(struct bytes) rows = {0};
    while (csv_next(&csv))
        if (!bytes_is(csv_field(&csv, columns[0]), "-2147483648") &&
            !bytes_is(csv_field(&csv, columns[1]), "-2147483648"))
            vec_push(heap, &rows, bytes_trim(bytes_between(text.data + csv.row_offset, text.data + csv.offset)));
    vec_sort(heap, &rows, row_before, NULL);
    struct buffer out = {.heap = heap};
    buffer_format(&out, "%.*s\n", BYTES_ARG(header));
    VEC_EACH (row, &rows)
        buffer_format(&out, "%.*s\n", BYTES_ARG(*row));
    return buffer_bytes(&out);
}

static struct error *keep_samples(struct profiler *profiler, struct trial *trial, const char *prefix, struct bytes text)
{
    const struct meter *meter = profiler->state;
    const char *device = trial->target->config->name;
    text = tidy(&trial->heap, text, meter->fields);
    struct energy energy = energy_of(&trial->heap, text, meter->unit);
    readings_add_energy(&profiler->readings, text, energy);
    if (energy.unit == CURRENT_MA && meter->unit == CURRENT_GUESS)
        experiment_warn(
            trial->experiment,
            "%s: the battery's current is too small to be in uA, so it is taken as mA; current_unit overrides that",
            device);
    if (energy.rescaled_count)
        conditions_warn_of_voltage_unit(trial);
    if (energy.impossible_count)
        experiment_warn(trial->experiment,
                        "%s: samples with an impossible voltage, or of a run with no current, were left out", device);
    if (!profiler->readings.count)
        experiment_warn(trial->experiment, "%s: batterymanager gave no sample in a run", device);
    return profiler_write_csv(profiler, trial, prefix, text);
}

static struct error *collect(struct profiler *profiler, struct trial *trial)
{
    const struct meter *meter = profiler->state;
    struct error *err = NULL;
    struct bytes text;
    if (meter->ways & TO_FILE) {
        int64_t due_ns = meter->stopped_ns + (int64_t)(APP_WRITES_WITHIN_NS * trial->experiment->sleep_scale);
        err = experiment_sleep(trial->experiment, due_ns - machine_now_ns(), 0);
        err = err ? err : adb_must(trial->target, &trial->heap, &text, "cat " APP_FILE);
        err = err ? err : keep_samples(profiler, trial, "", text);
        err = err ? err : remove_file(profiler, trial);
    }
    if (err || !(meter->ways & TO_LOG) ||
        (err = adb_must(trial->target, &trial->heap, &text, "logcat -d -v threadtime")))
        return err;
    struct buffer rows = {.heap = &trial->heap};
    logcat_battery_rows(text, &rows);
    return keep_samples(profiler, trial, "logcat", buffer_bytes(&rows));
}

const struct profiler_type batterymanager_profiler = {
    .name = "batterymanager",
    .state_bytes = sizeof(struct meter),
    .configure = configure,
    .on = {[STEP_DEPENDENCIES] = dependencies,
           [STEP_LOAD] = load,
           [STEP_START] = start,
           [STEP_STOP] = stop,
           [STEP_COLLECT] = collect,
           [STEP_UNLOAD] = remove_file,
           AGGREGATE_STEPS},
    .aggregation = {{{"energy_trapz_j", "Energy trapz (J)"},
                     {"energy_simple_j", "Energy simple (J)"},
                     {"avg_power_w", "Avg power (W)"}},
                    .end_by_run = true},
};
