// What is known of PyTorch's flight recorder: the names in its dumps, and what to advise of a job that hangs.
#pragma once

#include "base/bytes.h"

#define FLIGHT_WHOLE_GROUP "default_pg"
#define FLIGHT_NO_DESCRIPTION "undefined"

static inline bool flight_needs_equal_inputs(struct bytes name)
{
    return bytes_find(name, "all_reduce") || bytes_find(name, "broadcast") || bytes_find(name, "_base");
}

// The root of a broadcast, and all but the root of a reduction, may finish before the others start.
static inline bool flight_needs_all(struct bytes name)
{
    return bytes_find(name, "all_") || bytes_find(name, "barrier") || bytes_find(name, "reduce_scatter");
}

#define FLIGHT_HOW_TO_RECORD "set TORCH_FR_BUFFER_SIZE=2000 and TORCH_NCCL_DUMP_ON_TIMEOUT=1"

#define FLIGHT_ADVICE_HOST \
    "That rank's program stopped or took a different code path. Look at its log and at its stack (tracelode " \
    "snapshot) for a branch that only some ranks take, a data loader that ran out early, or a lock."
#define FLIGHT_ADVICE_DEVICE \
    "Its device stopped before or in that call. Look for a CUDA error in its log and for Xid errors in dmesg on its " \
    "host, and run without that host."
#define FLIGHT_ADVICE_NO_DUMP \
    "Add the missing dumps if there are any, as those ranks may be waiting too. A rank that wrote none has probably " \
    "crashed or was killed: look at its log and its host."
#define FLIGHT_ADVICE_ORDER \
    "All ranks must issue the same collectives in the same order, and a send needs its receive. " \
    "TORCH_DISTRIBUTED_DEBUG=DETAIL checks each collective."
