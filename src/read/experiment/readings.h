// The values of one trial, from the CSV files in which profilers keep their samples.
#pragma once

#include "io/csv.h"

struct metric_value {
    const char *metric; // static, or on the heap
    double value;
};

// The most that one profiler may report for one run.
enum { MOST_METRICS = 1024 };

// Start as `{.heap = heap}`.
struct readings {
    struct heap *heap;
    struct metric_value *items;
    size_t count, capacity;
    size_t excess_count; // left out, because there were MOST_METRICS already
};

// Leaves out a value that is not finite, and one of a metric that is there already.
void readings_add(struct readings *readings, const char *metric, double value);
// NaN if the metric is not there.
double readings_get(const struct readings *readings, const char *metric);
// Adds the mean of each column that holds only numbers, and is not a time of day.
void readings_add_means(struct readings *readings, struct bytes csv_text);

// A battery's voltage in mV, from a phone's figure in V, mV or uV. NaN if no battery has that voltage in any of them.
double battery_voltage_mv(double reported);

enum current_unit { CURRENT_GUESS, CURRENT_UA, CURRENT_MA };

struct energy {
    size_t sample_count;
    int64_t span_ms;
    enum current_unit unit; // CURRENT_GUESS if no row has a current and a voltage
    double mean_power_w, simple_j, trapezoid_j;
    size_t rescaled_count;   // samples whose voltage was in V or uV
    size_t impossible_count; // samples left out: their voltage is no battery's, or the current is 0 throughout
};

// From BatteryManager's samples, in any order. The figures are NaN where there are too few.
struct energy energy_of(struct heap *heap, struct bytes csv_text, enum current_unit unit);
// Adds those figures, and then the mean of each column.
void readings_add_energy(struct readings *readings, struct bytes csv_text, struct energy energy);
