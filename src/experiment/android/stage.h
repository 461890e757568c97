// What the files of the Android stage share.
#pragma once

#include "experiment/android/adb.h"
#include "experiment/profiler.h"

// The words of "device_settings_reqs". Ends in null.
extern const char *const location_setting_names[];

extern const struct profiler_type batterymanager_profiler, batterystats_profiler;

// A device that has been attached, and what we have done to it that does not outlast a run.
struct phone {
    int64_t api_level;
    size_t restart_count; // of the server, when it was last attached
    const char *running;  // the package that we launched, or null
    bool usb_is_off, is_unplugged, is_released;
    VEC(const struct subject *) installed; // the file that each package was last installed from
    struct strpool checked_apps;           // the paths of installed apps whose version has been checked
};

// ---- changes.c: what must be undone even after SIGKILL. Undoing what was not done does nothing.

MUST_USE struct error *change_log_size(struct trial *trial);
MUST_USE struct error *change_charging(struct trial *trial);
MUST_USE struct error *change_location(struct trial *trial);
MUST_USE struct error *undo_location(struct trial *trial);
// Installs the subject's file, unless that is done.
MUST_USE struct error *change_package(struct trial *trial);
MUST_USE struct error *undo_package(struct trial *trial, const char *package);
// Tries them all.
void undo_changes(struct trial *trial, struct error **err);

// ---- conditions.c

// Adds the battery's and the thermal state to the trial's conditions.
MUST_USE struct error *conditions_record(struct trial *trial);
// After the run, in case it was throttled only by then.
MUST_USE struct error *conditions_record_end(struct trial *trial);
// Warns if a profiler measures the battery's current while a charger feeds the device.
MUST_USE struct error *conditions_check_charging(struct trial *trial);
// For a profiler that computed energy from a voltage that was not in mV.
void conditions_warn_of_voltage_unit(struct trial *trial);
