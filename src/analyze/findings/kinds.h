// The kinds of findings, each declared once with its title and explanation. The words are a lasting promise.
// Saved runs hold the numbers of those that have remedies, so a new kind goes at the end.
#pragma once

#include "base/bytes.h"

#define FINDING_KINDS(X) \
    X(slow_step, "Slow step", "A few steps take far longer than the others.") \
    X(slow_worker, "Slow worker", "The other workers wait for one worker, a few, or one host.") \
    X(serial_section, "Serial section", "One worker runs a region alone while the others wait.") \
    X(ramp, "Uneven split", "A region's time rises or falls with the worker's number.") \
    X(slow_component, "Slow component", "One component of a coupled model holds back the others.") \
    X(data_loader, "Slow data loader", "Steps wait for their input.") \
    X(communication, "Exposed communication", "Transfers take time that does not overlap computation.") \
    X(pageable_copy, "Pageable copies", "The device waits for copies from or to memory that is not pinned.") \
    X(host_sync, "Host syncs", "The host waits for results from the device, which is then left idle.") \
    X(gpu_idle, "Idle device", "The device waits for its host to launch work.") \
    X(no_tensor_cores, "No tensor cores", "Matrix products and convolutions run without the device's tensor cores.") \
    X(unfused_elementwise, "Unfused elementwise", "Chains of small kernels each read and write whole tensors.") \
    X(unfused_attention, "Unfused attention", "Attention runs as separate matrix products and a softmax.") \
    X(misaligned_matmul, "Misaligned matmul", \
      "A dimension that is not a multiple of 8 forces matrix products onto slow kernels.") \
    X(layout_changes, "Layout changes", "Tensors are converted between layouts around convolutions.") \
    X(exposed_copy, "Exposed copies", "The device waits for copies that do not overlap computation.") \
    X(memory_full, "Memory nearly full", "The peak is close to all of the device's memory.") \
    X(wrong_wrapper, "Wrong wrapper", "The job uses a parallel wrapper or backend that is known to be slow on GPUs.") \
    X(incomplete_trace, "Incomplete trace", \
      "Many kernels have no recorded launch or start before it, so some figures are off.") \
    X(dominant_function, "Dominant function", "One function has a large share of a profile's samples.") \
    X(thin_profile, "Thin profile", "A profile has too few samples to trust.") \
    X(broken_stacks, "Broken stacks", "Many of a profile's stacks are cut short or have no names.") \
    X(uneven_work, "Uneven work", "A different worker is slowest each time, and the rest wait for it.") \
    X(stage_imbalance, "Stage imbalance", "One stage of a pipeline has more work than the others.") \
    X(pipeline_bubble, "Pipeline bubble", "There are too few micro-batches to keep the stages of a pipeline busy.") \
    X(slow_link, "Slow link", "One group's transfers are slower than those of similar groups.") \
    X(small_collectives, "Small collectives", "Many collectives are so small that latency dominates their time.") \
    X(host_work, "Host work", \
      "The device idles while the host runs a label, module or function that launches no work.") \
    X(recompilation, "Recompilation", "The program is compiled within the counted steps.") \
    X(startup, "Start-up", "The device's runtime is set up within the counted steps.") \
    X(unfused_optimizer, "Unfused optimizer", "The optimizer runs many small ops for each tensor.") \
    X(out_of_memory, "Out of memory", "An allocation failed.") \
    X(fragmentation, "Fragmentation", "Much of the reserved memory is free, but in pieces that cannot be returned.") \
    X(hang, "Hang", "Ranks wait for a collective or a message that others never issue or finish.") \
    X(library_call, "Costly call", "One call from the user's code into a library has a large share of a profile.") \
    X(garbage_collection, "Garbage collection", "The garbage collector has a large share of a profile.") \
    X(allocation, "Allocation and copying", "Allocating, copying and freeing have a large share of a profile.") \
    X(lock_wait, "Lock contention", "Taking and waiting for locks has a large share of a profile.") \
    X(costly_header, "Costly header", "One header, or one #include of it, takes much of the compiler's time.") \
    X(costly_template, "Costly template", "Instantiating one template takes much of the compiler's time.") \
    X(costly_function, "Costly function", "Optimising one function takes much of the compiler's time.") \
    X(serial_build, "Serial build", "For much of a build only one step runs.") \
    X(long_task, "Long tasks", "A web page cannot respond to input while one function runs.")

enum finding_kind {
#define X(word, title, explanation) FINDING_##word,
    FINDING_KINDS(X)
#undef X
        FINDING_KIND_COUNT
};

const char *finding_word(enum finding_kind kind);
// The title of the kind that has this word; "" if there is none.
const char *finding_title(struct bytes word);
