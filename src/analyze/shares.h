// The shares into which a step's time is divided, as an enum and as the columns of a table.
#pragma once

#include <stdint.h>

#define SHARE_COLUMNS(X) \
    X(kernel_ns, DURATION, MEAN, "Time in compute kernels.") \
    X(memcpy_ns, DURATION, MEAN, "Time in memory copies on a device, while no compute kernel ran.") \
    X(memset_ns, DURATION, MEAN, "Time in memory fills on a device, while no compute kernel or copy ran.") \
    X(communication_ns, DURATION, MEAN, \
      "Exposed communication: time in communication kernels or in collectives on the host, while no compute kernel, " \
      "copy or fill ran.") \
    X(runtime_ns, DURATION, MEAN, \
      "Time in calls to the device's runtime or driver, with no device work or communication running.") \
    X(dataloader_ns, DURATION, MEAN, \
      "Time in the data loader, with no device work, communication or runtime call running.") \
    X(cpu_ns, DURATION, MEAN, "Time in other ops on the host, with nothing from the earlier columns running.") \
    X(other_ns, DURATION, MEAN, "Time in which none of these ran, such as code that is not traced.")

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

// The SHARE_COLUMNS of a row, as an array by share that lasts to the end of the block.
#define SHARES_OF_ROW(row) \
    ((const int64_t[SHARE_COUNT]){[SHARE_KERNEL] = (row)->kernel_ns, \
                                  [SHARE_MEMCPY] = (row)->memcpy_ns, \
                                  [SHARE_MEMSET] = (row)->memset_ns, \
                                  [SHARE_COMMUNICATION] = (row)->communication_ns, \
                                  [SHARE_RUNTIME] = (row)->runtime_ns, \
                                  [SHARE_LOADER] = (row)->dataloader_ns, \
                                  [SHARE_CPU] = (row)->cpu_ns, \
                                  [SHARE_OTHER] = (row)->other_ns})

// Fills the SHARE_COLUMNS of a row from an array by share.
#define SHARES_FILL_ROW(row, shares_ns) \
    ((row)->kernel_ns = (shares_ns)[SHARE_KERNEL], (row)->memcpy_ns = (shares_ns)[SHARE_MEMCPY], \
     (row)->memset_ns = (shares_ns)[SHARE_MEMSET], (row)->communication_ns = (shares_ns)[SHARE_COMMUNICATION], \
     (row)->runtime_ns = (shares_ns)[SHARE_RUNTIME], (row)->dataloader_ns = (shares_ns)[SHARE_LOADER], \
     (row)->cpu_ns = (shares_ns)[SHARE_CPU], (row)->other_ns = (shares_ns)[SHARE_OTHER])
