// The calls to CUDA's runtime and driver, and to those modelled on them, in which the host may wait for a device.
#pragma once

#include "base/bytes.h"

// Whether it waits for all the work of a device, a stream or an event.
static inline bool cuda_call_synchronizes(struct bytes name) { return bytes_find(name, "Synchronize"); }
// Whether it starts a copy, and so may wait for that copy.
static inline bool cuda_call_copies(struct bytes name) { return bytes_find(name, "Memcpy"); }
