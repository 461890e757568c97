// How fast each shape of matrix product, convolution and attention ran.
#pragma once

#include "analyze/analysis.h"

#define THROUGHPUT_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The op's name.") \
    X(shapes, TEXT, KEY, "The two factors; or input and weight; or query, key and value.") \
    X(calls, COUNT, SUM, "How often it ran.") \
    X(total_ns, DURATION, SUM, \
      "The durations of the device events that it launched. In a trace without a device, its own.") \
    X(tflops, REAL, DERIVED, "`flops` over that time, in TFLOP/s.") \
    X(best_pct, PERCENT, DERIVED, "That as a share of `best_tflops`.") \
    X(roofline_pct, PERCENT, DERIVED, "`ideal_ns` as a share of its time. Null unless a peak is known.") \
    X(bound, TEXT, SAME, "`compute` or `memory`: which peak sets `ideal_ns`, if both are known.") \
    X(intensity, REAL, DERIVED, "FLOPs for each byte.") \
    X(dtype, TEXT, KEY, "The type of the first operand.") \
    X(kind, TEXT, KEY, \
      "`matmul`, `convolution`, `attention` or `causal attention`, the last three perhaps with `backward`. For a " \
      "compiled op, its category.") \
    X(gbps, REAL, DERIVED, "`bytes` over its time, in GB/s.") \
    X(flops, REAL, SUM, "The floating-point operations of all its calls. A multiplication with its addition is 2.") \
    X(bytes, BYTES, SUM, "The least that they had to move: each operand and each result once.") \
    X(ideal_ns, DURATION, SUM, "The least time that the peaks allow.") \
    X(best_tflops, REAL, MAX, "The highest `tflops` among the worker's rows.")

struct throughput_row {
    THROUGHPUT_COLUMNS(ROW_FIELD)
};

extern const struct analysis throughput_analysis;
