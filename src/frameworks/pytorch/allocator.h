// What is known of PyTorch's memory allocators: how to have them recorded, what they report, and how to make room.
#pragma once

#include "base/bytes.h"

#define ALLOCATOR_HOW_TO_RECORD "record with profile_memory=True"
#define ALLOCATOR_HOW_TO_RECORD_ADDRESSES ALLOCATOR_HOW_TO_RECORD ", in PyTorch 1.10 or later"
#define ALLOCATOR_HOW_TO_SNAPSHOT "call torch.cuda.memory._record_memory_history(), and later _dump_snapshot()"

#define ALLOCATOR_ADVICE_OUT_OF_MEMORY \
    "Reduce what uses the most memory at the peak: use a smaller batch with gradient accumulation, activation " \
    "checkpointing, mixed precision, or a sharded optimizer."
#define ALLOCATOR_ADVICE_FRAGMENTED \
    "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or allocate long-lived tensors before large temporary " \
    "ones."
#define ALLOCATOR_ADVICE_FULL \
    "A slightly larger batch may run out of memory. Make room with activation checkpointing, mixed " \
    "precision, or a sharded optimizer."

// Whether the device of a memory event is the CPU's allocator, which caches nothing and counts only while it is
// profiled.
static inline bool allocator_is_cpu(struct bytes device) { return bytes_is(device, "cpu"); }

// Whether its memory is the host's and no accelerator's. This covers the names of XLA's allocators too.
static inline bool allocator_is_on_host(struct bytes device)
{
    return bytes_find(device, "cpu") || bytes_find(device, "host");
}
