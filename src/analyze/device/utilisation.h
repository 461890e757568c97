// The table `utilisation`: how much of the devices' peak the model's arithmetic used in the counted steps.
#pragma once

#include "analyze/analysis.h"

#define UTILISATION_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(peak_pct, PERCENT, DERIVED, \
      "Model FLOPs utilisation: `ideal_ns` as a share of `device_ns`. Null unless every op's peak is known.") \
    X(tflops, REAL, DERIVED, "The achieved TFLOP/s per device: `flops` divided by `device_ns`.") \
    X(peak_tflops, REAL, DERIVED, "The peak TFLOP/s for this mix of dtypes: `flops` divided by `ideal_ns`.") \
    X(covered_pct, PERCENT, DERIVED, \
      "The share of kernel time whose FLOPs are known: `covered_ns` as a share of `kernel_ns`.") \
    X(flops, REAL, SUM, "The floating-point operations of the ops in `throughput`, in the counted steps.") \
    X(ideal_ns, DURATION, SUM, "The time that `flops` would take at the peak rate for each dtype.") \
    X(device_ns, DURATION, SUM, \
      "The time of the counted steps, multiplied by the number of devices that computed in them.") \
    X(covered_ns, DURATION, SUM, "The time in those steps of the kernels whose FLOPs are known.") \
    X(kernel_ns, DURATION, SUM, "The time in those steps of all kernels except communication.") \
    X(unrated_ns, DURATION, SUM, "The part of `covered_ns` whose device or dtype has no known peak.")

struct utilisation_row {
    UTILISATION_COLUMNS(ROW_FIELD)
};

extern const struct analysis utilisation_analysis;
