// The runs of kernels that operators launch again and again.
#pragma once

#include "analyze/analysis.h"

#define KERNEL_SEQUENCES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(name, TEXT, KEY, "The op's name.") \
    X(kernels, COUNT, KEY, "How many kernels the sequence has.") \
    X(calls, COUNT, SUM, "How many of the op's calls launched just this sequence.") \
    X(device_ns, DURATION, SUM, "The durations of their kernels.") \
    X(host_ns, DURATION, SUM, "The durations of those calls.") \
    X(sequence, PATH, KEY, "The kernels' names in the order of their starts, joined by `;`.")

struct kernel_sequences_row {
    KERNEL_SEQUENCES_COLUMNS(ROW_FIELD)
};

extern const struct analysis kernel_sequences_analysis;
