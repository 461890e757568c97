// An experiment's measurements, gathered by what they measure.
#pragma once

#include "analyze/context.h"
#include "analyze/trials/metric_direction.h"
#include "base/map.h"
#include "stats/distribution.h"

// One metric of one subject, on one device and in one browser.
struct metric_series {
    const struct measurement *first;
    int64_t first_run_id; // of its subject, device and browser
    size_t profiler_place, metric_place;
    size_t failed_count;
    VEC(double) in_order; // the values of the trials that succeeded
    struct distribution distribution;
};

struct trial_series {
    VEC(struct metric_series) list; // by profiler and metric as first met, and then in the order of the plan
    VEC(size_t) by_measurement;     // the index in `list`, plus 1; 0 for a measurement without a value
};

// Null if the worker is no experiment, or the heap has failed.
const struct trial_series *trial_series_of(struct worker_context *ctx);

// What a metric's name says of its unit: "ns" for wall_ns. Null if it says nothing.
const char *metric_unit(struct bytes metric);

// The columns that name a series, and their cells.
#define SERIES_COLUMNS(X) \
    X(profiler, TEXT, KEY, "The profiler that measured it.") \
    X(metric, TEXT, KEY, "What was measured.") \
    X(unit, TEXT, SAME, \
      "The unit of the values, if the metric's name ends in one: `ns`, `bytes`, `J`, `%` and so on.") \
    X(device, TEXT, KEY, "The device's name; `local` for this machine.") \
    X(subject, TEXT, KEY, "The command's name, the app or the URL.") \
    X(browser, TEXT, KEY, "The browser, in a web experiment.")

#define SERIES_FILL(row, ctx, table, measurement) \
    ((row)->profiler = context_text(ctx, table, (measurement)->profiler), \
     (row)->metric = context_text(ctx, table, (measurement)->metric), \
     (row)->unit = table_intern_text(table, metric_unit(worker_text((ctx)->worker, (measurement)->metric))), \
     (row)->device = context_text(ctx, table, (measurement)->device), \
     (row)->subject = context_text(ctx, table, (measurement)->subject), \
     (row)->browser = context_text(ctx, table, (measurement)->browser))

#define EXPERIMENT_WHEN_EMPTY "the folder of an experiment"
