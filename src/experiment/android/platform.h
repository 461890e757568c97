// The platform for apps and web pages on an Android device, and what its files and profilers share.
#pragma once

#include "experiment/android/adb.h"
#include "experiment/profiler.h"

extern const struct platform android_platform;
extern const struct profiler_type batterymanager_profiler, batterystats_profiler;

// A device that has been attached, and what we have done to it that does not outlast a run.
struct phone {
    int64_t api_level;
    bool must_attach;    // again, since adb's server was restarted
    const char *running; // the package that we launched, or null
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

// ---- platform.c

// For a profiler that computed energy from a voltage that was not in mV.
void conditions_warn_of_voltage_unit(struct trial *trial);
