// The two profilers of energy: one measures it, and the other asks Android for an estimate.
#include "base/machine.h"
#include "base/outfile.h"
#include "base/sort.h"
#include "base/text.h"
#include "experiment/android/platform.h"
#include "experiment/android/replies.h"
#include "experiment/core/wait.h"
#include "experiment/core/words.h"

#include <math.h>

// ---- `batterymanager`: current and voltage, sampled on the device by a companion app

#define APP "com.example.batterymanager_utility"
#define SERVICE APP "/" APP ".DataCollectionService"
#define APP_FILE "/storage/emulated/0/Documents/BatteryManager.csv"
#define APP_WRITES_WITHIN_NS (5 * SECOND_NS)

enum { TO_LOG = 1, TO_FILE = 2 };

struct batterymanager_state {
    const char *fields;
    int64_t interval_ms, stopped_ns;
    unsigned ways;
    enum current_unit unit;
    bool is_running, has_file;
};

static void manager_configure(struct profiler *profiler, struct section *parameters, struct section *top)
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
    struct batterymanager_state *state = profiler->state;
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
    state->fields = buffer_text(&fields);
    state->interval_ms = section_integer(parameters, "sample_interval", 0, INT32_MAX, 1000);
    state->ways = section_choices(parameters, "persistency_strategy", (const char *[]){"adb_log", "csv", NULL});
    state->ways = state->ways ? state->ways : TO_LOG;
    state->unit = section_choice(parameters, "current_unit", (const char *[]){"auto", "uA", "mA", NULL}, CURRENT_GUESS);
}

static struct error *manager_dependencies(struct profiler *profiler, struct trial *trial)
{
    (void)profiler;
    vec_push(&trial->experiment->heap, &trial->experiment->packages, APP);
    return NULL;
}

static struct error *remove_file(struct profiler *profiler, struct trial *trial)
{
    struct batterymanager_state *state = profiler->state;
    if (!state->has_file)
        return NULL;
    state->has_file = false;
    return adb_must(trial->target, &trial->heap, NULL, "rm -f " APP_FILE);
}

static struct error *manager_start(struct profiler *profiler, struct trial *trial)
{
    struct batterymanager_state *state = profiler->state;
    state->has_file = state->ways & TO_FILE; // the app appends to what is there
    struct error *err = remove_file(profiler, trial);
    state->has_file = state->ways & TO_FILE;
    state->is_running = true;
    return err ? err
               : adb_must(trial->target, &trial->heap, NULL,
                          "am start-foreground-service -n " SERVICE
                          " --ei sampleRate %lld --es dataFields %s --ez toCSV %s",
                          (long long)state->interval_ms, state->fields, state->has_file ? "true" : "false");
}

static struct error *stop_service(struct profiler *profiler, struct trial *trial)
{
    struct batterymanager_state *state = profiler->state;
    struct adb_reply reply; // its status is not 0 even when it works
    state->is_running = false;
    state->stopped_ns = machine_now_ns();
    return adb_shell(trial->target, &trial->heap, &reply, "am stopservice " SERVICE);
}

// An experiment that was killed has left the service running.
static struct error *manager_load(struct profiler *profiler, struct trial *trial)
{
    return trial->experiment->journal.is_resumed ? stop_service(profiler, trial) : NULL;
}

static struct error *manager_stop(struct profiler *profiler, struct trial *trial)
{
    return ((struct batterymanager_state *)profiler->state)->is_running ? stop_service(profiler, trial) : NULL;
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
    const struct batterymanager_state *state = profiler->state;
    const char *device = trial->target->config->name;
    text = tidy(&trial->heap, text, state->fields);
    struct energy energy = energy_of(&trial->heap, text, state->unit);
    readings_add_energy(&profiler->readings, text, energy);
    if (energy.unit == CURRENT_MA && state->unit == CURRENT_GUESS)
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

static struct error *manager_collect(struct profiler *profiler, struct trial *trial)
{
    const struct batterymanager_state *state = profiler->state;
    struct error *err = NULL;
    struct bytes text;
    if (state->ways & TO_FILE) {
        int64_t due_ns = state->stopped_ns + (int64_t)(APP_WRITES_WITHIN_NS * trial->experiment->sleep_scale);
        err = experiment_sleep(trial->experiment, due_ns - machine_now_ns(), 0);
        err = err ? err : adb_must(trial->target, &trial->heap, &text, "cat " APP_FILE);
        err = err ? err : keep_samples(profiler, trial, "", text);
        err = err ? err : remove_file(profiler, trial);
    }
    if (err || !(state->ways & TO_LOG) ||
        (err = adb_must(trial->target, &trial->heap, &text, "logcat -d -v threadtime")))
        return err;
    struct buffer rows = {.heap = &trial->heap};
    logcat_battery_rows(text, &rows);
    return keep_samples(profiler, trial, "logcat", buffer_bytes(&rows));
}

const struct profiler_type batterymanager_profiler = {
    .name = "batterymanager",
    .state_bytes = sizeof(struct batterymanager_state),
    .configure = manager_configure,
    .on = {[STEP_DEPENDENCIES] = manager_dependencies,
           [STEP_LOAD] = manager_load,
           [STEP_START] = manager_start,
           [STEP_STOP] = manager_stop,
           [STEP_COLLECT] = manager_collect,
           [STEP_UNLOAD] = remove_file,
           AGGREGATE_STEPS},
    .aggregation = {{{"energy_trapz_j", "Energy trapz (J)"},
                     {"energy_simple_j", "Energy simple (J)"},
                     {"avg_power_w", "Avg power (W)"}},
                    .end_by_run = true},
};

// ---- `batterystats`: Android's own model of the energy used

struct batterystats_state {
    struct xml_elements profile;
    bool is_running;
    struct bytes report; // on the trial's heap
};

static void stats_configure(struct profiler *profiler, struct section *parameters, struct section *top)
{
    static const char *const obsolete[] = {"cleanup", "enable_systrace_parsing", "python2_path", "systrace_path"};
    for (size_t i = 0; i < COUNT_OF(obsolete); i++)
        section_get(parameters, obsolete[i]);
    struct batterystats_state *state = profiler->state;
    const char *path = section_file(top, "powerprofile_path");
    struct error *err = path ? xml_read(top->checker->heap, (struct file_ref){path, 0}, "name", &state->profile) : NULL;
    bool has_item = false;
    VEC_EACH (element, &state->profile)
        has_item |= strcmp(element->name, "item") == 0;
    if (err || (path && !has_item))
        section_fail(top, "powerprofile_path", "%s: %s", path,
                     err ? err->message : "it has no <item>, so it is not a power profile");
    error_destroy(err);
}

static struct error *stats_load(struct profiler *profiler, struct trial *trial)
{
    (void)profiler;
    experiment_warn(trial->experiment, "batterystats gives Android's model of the energy used, and not a measurement");
    return NULL;
}

static struct error *stats_start(struct profiler *profiler, struct trial *trial)
{
    struct batterystats_state *state = profiler->state;
    state->report = BYTES("");
    state->is_running = true;
    return adb_must(trial->target, &trial->heap, NULL, "dumpsys batterystats --reset");
}

static struct error *stats_stop(struct profiler *profiler, struct trial *trial)
{
    struct batterystats_state *state = profiler->state;
    bool is_wanted = state->is_running && trial->run;
    state->is_running = false;
    return is_wanted ? adb_must(trial->target, &trial->heap, &state->report, "dumpsys batterystats") : NULL;
}

// The list has every package whose name contains the one that was asked for.
static struct error *add_app(struct profiler *profiler, struct trial *trial, struct bytes report)
{
    struct adb_reply reply;
    struct error *err =
        adb_shell(trial->target, &trial->heap, &reply, "pm list packages -U %s", shell_word(&trial->heap, trial->app));
    struct bytes uids = line_after(reply.text, heap_format(&trial->heap, "package:%s uid:", trial->app)), first;
    if (bytes_split(&uids, ',', &first) && leading_number(first) < INT32_MAX)
        readings_add(&profiler->readings, "app_mah", power_use_of_app(report, (int64_t)leading_number(first)));
    return err;
}

static struct error *stats_collect(struct profiler *profiler, struct trial *trial)
{
    const struct batterystats_state *state = profiler->state;
    struct power_use use = power_use_parse(state->report);
    readings_add(&profiler->readings, "energy_j", use.energy_j);
    readings_add(&profiler->readings, "drain_mah", use.drain_mah);
    if (use.is_rescaled)
        conditions_warn_of_voltage_unit(trial);
    if (isnan(use.energy_j))
        experiment_warn(trial->experiment, "%s: batterystats gave no drain or no voltage in a run",
                        trial->target->config->name);
    struct error *err = trial->app ? add_app(profiler, trial, state->report) : NULL;
    double mah[COMPONENT_COUNT];
    components_parse(state->report, &state->profile, mah);
    for (size_t i = 0; i < COMPONENT_COUNT; i++)
        readings_add(&profiler->readings, component_metric(i), mah[i]);
    err = err ? err : outfile_write(profiler_file(profiler, trial, "batterystats", "txt"), state->report);
    return err ? err : profiler_write_value(profiler, trial, "Joule", "Joule_calculated", use.energy_j);
}

const struct profiler_type batterystats_profiler = {
    .name = "batterystats",
    .state_bytes = sizeof(struct batterystats_state),
    .configure = stats_configure,
    .on = {[STEP_LOAD] = stats_load,
           [STEP_START] = stats_start,
           [STEP_STOP] = stats_stop,
           [STEP_COLLECT] = stats_collect,
           AGGREGATE_STEPS},
    .aggregation = {{{"energy_j", "Joule_calculated"}}, .subject_file = "Aggregated.csv"},
};
