// What Android's tools print. Keys are matched whole, and never by position. A figure that is not there is NaN.
#pragma once

#include "base/buffer.h"
#include "base/strpool.h"
#include "io/xml.h"

// ---- Pieces

// Takes the next stretch without spaces.
bool take_word(struct bytes *rest, struct bytes *word);
// What follows the first occurrence of `key`; its data is null if there is none.
struct bytes text_after(struct bytes text, const char *key);
// What follows the key, in the first line that starts with it after any spaces; its data is null if there is none.
struct bytes line_after(struct bytes text, const char *key);
// The number at the start, after any spaces. It may have a decimal comma.
double leading_number(struct bytes text);
// Whether `pm list packages` has it.
bool packages_have(struct bytes listing, const char *package);

// ---- CPU and memory

struct cpu_ticks {
    double busy, total;
};

struct cpu_ticks proc_stat_ticks(struct bytes text);
double cpu_pct_between(struct cpu_ticks before, struct cpu_ticks after);

struct cpuinfo {
    double total_pct, window_ms;
};

struct cpuinfo cpuinfo_parse(struct bytes text);

struct meminfo {
    double pss_kb, rss_kb; // of an app
    double used_kb;        // of the system
};

struct meminfo meminfo_parse(struct bytes text);

// ---- Conditions

enum { BATTERY_CHARGING = 2 };

struct battery {
    double present, usb_powered, powered; // 0 or 1; the last is from any source
    double status, level_pct, voltage_mv, temperature_decic, charge_uah;
};

struct battery battery_parse(struct bytes text);

struct thermal {
    double status, battery_celsius;
};

struct thermal thermal_parse(struct bytes text);

// ---- The log

struct garbage_collection {
    struct bytes line;
    double paused_ns, total_ns;
};

// Takes the next garbage collection by one of the processes, whose ids are separated by spaces.
bool logcat_next_collection(struct bytes *rest, struct bytes pids, struct garbage_collection *collection);
// Adds what the BatteryManager app logged, as CSV.
void logcat_battery_rows(struct bytes text, struct buffer *csv);

// ---- Frames

#define DELAYED_FRAME_NS 16000000

struct frame_time {
    int64_t start_ns, end_ns;
    bool past_deadline;
};

// The frames of any number of replies, each once. Start as `{.seen.heap = heap}`.
struct frame_log {
    struct strpool seen;
    VEC(struct frame_time) frames;
    size_t row_count; // distinct rows, kept or not
    bool has_deadlines;
    double rendered, janky, p50_ms, p99_ms; // Android's own figures, from the latest reply that has them
};

void frame_log_add(struct frame_log *log, struct bytes text);

// ---- Battery statistics

struct power_use {
    double drain_mah, first_mv, energy_j;
    bool is_rescaled; // the voltage was in V or uV
};

struct power_use power_use_parse(struct bytes text);
double power_use_of_app(struct bytes text, int64_t uid);

enum { COMPONENT_COUNT = 10 };
// Such as "screen_mah".
const char *component_metric(size_t index);
// What each component drew, by the history and a power profile's <item>s.
void components_parse(struct bytes text, const struct xml_elements *profile, double *mah);
