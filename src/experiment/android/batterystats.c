// The profiler `batterystats`: Android's own model of the energy used.
#include "base/outfile.h"
#include "experiment/android/replies.h"
#include "experiment/android/stage.h"
#include "experiment/words.h"

#include <math.h>

struct model {
    struct xml_elements profile;
    bool is_running;
    struct bytes report; // on the trial's heap
};

static void configure(struct profiler *profiler, struct section *parameters, struct section *top)
{
    static const char *const obsolete[] = {"cleanup", "enable_systrace_parsing", "python2_path", "systrace_path"};
    for (size_t i = 0; i < COUNT_OF(obsolete); i++)
        section_get(parameters, obsolete[i]);
    struct model *model = profiler->state;
    const char *path = section_file(top, "powerprofile_path");
    struct error *err = path ? xml_read(top->checker->heap, (struct file_ref){path, 0}, "name", &model->profile) : NULL;
    bool has_item = false;
    VEC_EACH (element, &model->profile)
        has_item |= strcmp(element->name, "item") == 0;
    if (err || (path && !has_item))
        section_fail(top, "powerprofile_path", "%s: %s", path,
                     err ? err->message : "it has no <item>, so it is no power profile");
    error_destroy(err);
}

static struct error *load(struct profiler *profiler, struct trial *trial)
{
    (void)profiler;
    experiment_warn(trial->experiment, "batterystats gives Android's model of the energy used, and not a measurement");
    return NULL;
}

static struct error *start(struct profiler *profiler, struct trial *trial)
{
    struct model *model = profiler->state;
    model->report = BYTES("");
    model->is_running = true;
    return adb_must(trial->target, &trial->heap, NULL, "dumpsys batterystats --reset");
}

static struct error *stop(struct profiler *profiler, struct trial *trial)
{
    struct model *model = profiler->state;
    bool is_wanted = model->is_running && trial->run;
    model->is_running = false;
    return is_wanted ? adb_must(trial->target, &trial->heap, &model->report, "dumpsys batterystats") : NULL;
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

static struct error *collect(struct profiler *profiler, struct trial *trial)
{
    const struct model *model = profiler->state;
    struct power_use use = power_use_parse(model->report);
    readings_add(&profiler->readings, "energy_j", use.energy_j);
    readings_add(&profiler->readings, "drain_mah", use.drain_mah);
    if (use.is_rescaled)
        conditions_warn_of_voltage_unit(trial);
    if (isnan(use.energy_j))
        experiment_warn(trial->experiment, "%s: batterystats gave no drain or no voltage in a run",
                        trial->target->config->name);
    struct error *err = trial->app ? add_app(profiler, trial, model->report) : NULL;
    double mah[COMPONENT_COUNT];
    components_parse(model->report, &model->profile, mah);
    for (size_t i = 0; i < COMPONENT_COUNT; i++)
        readings_add(&profiler->readings, component_metric(i), mah[i]);
    err = err ? err : outfile_write(profiler_file(profiler, trial, "batterystats", "txt"), model->report);
    return err ? err : profiler_write_value(profiler, trial, "Joule", "Joule_calculated", use.energy_j);
}

const struct profiler_type batterystats_profiler = {
    .name = "batterystats",
    .state_bytes = sizeof(struct model),
    .configure = configure,
    .on = {[STEP_LOAD] = load, [STEP_START] = start, [STEP_STOP] = stop, [STEP_COLLECT] = collect, AGGREGATE_STEPS},
    .aggregation = {{{"energy_j", "Joule_calculated"}}, .subject_file = "Aggregated.csv"},
};
