// The state of the battery and the heat, which explain many an odd run.
#include "experiment/android/replies.h"
#include "experiment/android/stage.h"

#include <math.h>

enum { API_ANDROID_10 = 29 };

static struct error *read_battery(struct trial *trial, struct battery *battery)
{
    struct adb_reply reply;
    struct error *err = adb_shell(trial->target, &trial->heap, &reply, "dumpsys battery");
    *battery = battery_parse(reply.text);
    return err;
}

static void warn_if_charging(struct trial *trial, const struct battery *battery)
{
    bool is_fed =
        battery->status == BATTERY_CHARGING || (battery->powered == 1 && !trial->target->config->charging_file);
    if (is_fed && config_profiler(&trial->experiment->config, &batterymanager_profiler))
        experiment_warn(trial->experiment,
                        "%s is charging, so the battery's current is not what the device draws. Use adb over Wi-Fi, "
                        "usb_handler or root_disable_charging",
                        trial->target->config->name);
}

void conditions_warn_of_voltage_unit(struct trial *trial)
{
    experiment_warn(trial->experiment,
                    "%s: the battery's voltage is in V or uV, and was converted. Whole volts make energy coarse",
                    trial->target->config->name);
}

struct error *conditions_check_charging(struct trial *trial)
{
    const struct config *config = &trial->experiment->config;
    if (config->usb_off || !config_profiler(config, &batterymanager_profiler))
        return NULL;
    struct battery battery;
    struct error *err = read_battery(trial, &battery);
    warn_if_charging(trial, &battery);
    return err;
}

static struct error *read_thermal(struct trial *trial, struct thermal *thermal)
{
    struct adb_reply reply = {BYTES(""), BYTES(""), 0};
    bool has_service = trial->target->phone->api_level >= API_ANDROID_10;
    struct error *err = has_service ? adb_shell(trial->target, &trial->heap, &reply, "dumpsys thermalservice") : NULL;
    *thermal = thermal_parse(reply.text);
    if (thermal->status > 0)
        experiment_warn(trial->experiment, "%s is throttled by heat; a longer time_between_run would let it cool",
                        trial->target->config->name);
    return err;
}

struct error *conditions_record(struct trial *trial)
{
    struct battery battery;
    struct thermal thermal;
    struct error *err = read_battery(trial, &battery);
    if (err || (err = read_thermal(trial, &thermal)))
        return err;
    warn_if_charging(trial, &battery);
    const struct metric_value values[] = {
        {"battery_level_pct", battery.level_pct},
        {"battery_voltage_mv", battery.voltage_mv},
        {"battery_charge_uah", battery.charge_uah},
        {"battery_celsius", isnan(thermal.battery_celsius) ? battery.temperature_decic / 10 : thermal.battery_celsius},
        {"battery_status", battery.status},
        {"battery_present", battery.present},
        {"usb_powered", battery.usb_powered},
        {"thermal_status", thermal.status},
    };
    for (size_t i = 0; i < COUNT_OF(values); i++)
        readings_add(&trial->conditions, values[i].metric, values[i].value);
    return NULL;
}

struct error *conditions_record_end(struct trial *trial)
{
    struct thermal thermal;
    struct error *err = read_thermal(trial, &thermal);
    VEC_EACH (reading, &trial->conditions)
        if (strcmp(reading->metric, "thermal_status") == 0)
            reading->value = fmax(reading->value, thermal.status);
    return err;
}
