// Where the time of each step went. Each instant goes to the first share that is active on any track.
#pragma once

#include "analyze/steps/step_windows.h"

#define SHARE_COLUMNS(X) \
    X(kernel_ns, DURATION, MEAN, "A compute kernel ran.") \
    X(memcpy_ns, DURATION, MEAN, "Else a copy ran on a device.") \
    X(memset_ns, DURATION, MEAN, "Else a device filled memory.") \
    X(communication_ns, DURATION, MEAN, \
      "Else a communication kernel or a collective op ran: what computation did not hide.") \
    X(runtime_ns, DURATION, MEAN, "Else the host was in a call to the device's runtime or driver.") \
    X(dataloader_ns, DURATION, MEAN, "Else the host was in the data loader.") \
    X(cpu_ns, DURATION, MEAN, "Else the host was in any other op.") \
    X(other_ns, DURATION, MEAN, "Nothing that was traced ran.")

// In the order of the columns.
enum share {
    SHARE_KERNEL,
    SHARE_MEMCPY,
    SHARE_MEMSET,
    SHARE_COMMUNICATION,
    SHARE_RUNTIME,
    SHARE_LOADER,
    SHARE_CPU,
    SHARE_OTHER,
    SHARE_COUNT
};

struct step_shares {
    const struct step_windows *windows;
    int64_t (*of_step)[SHARE_COUNT];
};

const struct step_shares *context_step_shares(struct worker_context *ctx);
