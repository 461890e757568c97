// What analyses may ask about the software that a trace comes from: what a name stands for, and what to advise.
//
// One trace mixes the names of several frameworks, such as PyTorch's ops around CUDA's calls, so a question about a
// name is put to them all. Advice is in the terms of the one that the reader has set as the trace's `framework`.
//
// To add a framework, define a `struct framework` called NAME_framework in a folder here, and add it to FRAMEWORKS.
#pragma once

#include "base/buffer.h"
#include "base/strpool.h"

// A trace whose reader sets none has the first.
#define FRAMEWORKS(X) X(pytorch) X(cuda) X(xla) X(accelerators) X(vendor_pytorch) X(vendor_native)

enum framework_id {
#define X(name) FRAMEWORK_##name,
    FRAMEWORKS(X)
#undef X
};

size_t framework_count(void);

// ---- Names

enum name_class {
    NAME_LABEL_CATEGORY,     // a category whose ops are the program's own labels, and not operators
    NAME_STEP_TOTAL,         // what name_without_step gives for a step marker
    NAME_OPERATOR,           // an op that does work itself, unlike a label, in which a thread may only wait
    NAME_MATRIX_OP,          // a matrix product, a convolution or attention, forward or backward
    NAME_GRADIENT_OP,        // all that the backward pass does for one forward op: its gradient, and adding that up
    NAME_BLOCKING_OP,        // an op in which the host may wait for the device, to read or move a tensor
    NAME_MOVING_OP,          // of those, one that moves a tensor
    NAME_IN_PROCESS_LOADER,  // a data loader that has no processes of its own
    NAME_SYNC_CALL,          // a call that waits for a device
    NAME_COPY_CALL,          // a call that starts a copy, and may wait for it
    NAME_LAUNCH_CALL,        // a call that always launches a kernel
    NAME_PAGEABLE_COPY,      // a copy to or from host memory that is not pinned
    NAME_COPY_TO_HOST,       // of those, one from a device
    NAME_DEVICE_SYNC_CALL,   // a call that waits for all of a device's streams
    NAME_STREAM_WAIT_CALL,   // a call that makes a stream wait for another
    NAME_SETUP_CALL,         // a call that is quick, unless the runtime has to set something up for it
    NAME_GRAPH_LAUNCH,       // a call that launches a graph of kernels
    NAME_WAIT,               // an op or a frame that waits for a collective
    NAME_COLLECTIVE_REQUEST, // an op around a collective op
    NAME_OPTIMIZER,          // the label around an optimizer's step
    NAME_MULTI_TENSOR_OP,    // an op that updates many tensors at once
    NAME_COMPILATION,        // a span in which a program is traced or compiled
    NAME_WRAPPER_FRAME,      // a frame or a span of the runtime or the framework, which tells a user little
    NAME_RECORDING,          // the profiler's own span around all that it recorded
    NAME_CLASS_COUNT
};

bool name_is(struct bytes name, enum name_class class);
// The text by which the name is known to be of the class, or null if it is not.
const char *name_sign(struct bytes name, enum name_class class);
// By id in `names`: whether it is of the class. Null when the heap fails.
bool *names_of_class(struct heap *heap, const struct strpool *names, enum name_class class);

// The digits of a step marker's name, such as "ProfilerStep#3"; otherwise empty.
struct bytes step_marker_number(struct bytes name);
// The name under which spans add up: a step marker's is without its number.
struct bytes name_without_step(struct bytes name);
// That name for the framework's step markers. Empty if each program names its own.
struct bytes framework_step_name(enum framework_id framework);

// The function in a frame's name, which is all of it if it is no frame.
struct bytes frame_function(struct bytes name);
// "<built-in method to of Tensor object at 0x7f3a>" without the address, which differs between objects, workers and
// runs. The result may lie in `scratch`.
struct bytes frame_without_address(struct bytes name, struct buffer *scratch);

enum module_kind {
    MODULE_NONE,
    MODULE_FRAME, // a Python frame that runs a module of the model
    MODULE_LABEL, // a label around one, which has a better name than its frame
    MODULE_PHASE, // a label around a phase of training
};

struct module_mark {
    enum module_kind kind;
    struct bytes name, type; // within the span's name; a phase has no type
};

struct module_mark module_mark_of(struct bytes span_name);

// From and to the host (H), a device (D) or a peer device (P).
enum copy_kind { COPY_H_TO_D, COPY_D_TO_H, COPY_D_TO_D, COPY_P_TO_P, COPY_H_TO_H, COPY_OTHER, COPY_FILL, COPY_KINDS };

// COPY_OTHER if the name of the copy does not tell. Never COPY_FILL, as a fill has a role of its own.
enum copy_kind copy_kind_named(struct bytes name);

enum tensor_core_kind {
    TENSOR_CORES_UNKNOWN, // or none
    TENSOR_CORES_FP16,
    TENSOR_CORES_TF32, // and BF16
};

// What a device has, going by its name, its compute capability and any call to its runtime, which may be empty.
enum tensor_core_kind tensor_cores_of_device(struct bytes device, int64_t compute_major, struct bytes call);

// ---- Advice

// What a finding has seen.
enum advice_topic {
    ADVICE_UNTRACED_STEP_TIME, // slow steps lose their time outside all ops
    ADVICE_IN_PROCESS_LOADER,
    ADVICE_SLOW_LOADER,
    ADVICE_IDLE_FOR_HOST,     // the device waits for the host's other work
    ADVICE_IDLE_FOR_LAUNCHES, // its kernels are too short to keep it busy
    ADVICE_IDLE_SERVER,
    ADVICE_BLOCKING_MOVES,
    ADVICE_BLOCKING_READS,
    ADVICE_PAGEABLE_TO_HOST,
    ADVICE_PAGEABLE_TO_DEVICE,
    ADVICE_UNUSED_FP16_CORES,
    ADVICE_UNUSED_TF32_CORES,
    ADVICE_UNFUSED_ELEMENTWISE,
    ADVICE_UNFUSED_ATTENTION,
    ADVICE_MISALIGNED_PRODUCTS,
    ADVICE_LAYOUT_CHANGES,
    ADVICE_EXPOSED_COPIES,
    ADVICE_LAUNCHES_MISSING,
    ADVICE_DEVICE_CLOCK_OFF,
    ADVICE_GRAPH_KERNELS_MISSING,
    ADVICE_RECOMPILATION,
    ADVICE_STARTUP,
    ADVICE_UNFUSED_OPTIMIZER,
    ADVICE_SLOW_DEVICE, // this and the next three: of a rank that holds back the others
    ADVICE_SLOW_HOST,
    ADVICE_SLOW_LOADER_OF_RANK,
    ADVICE_UNTRACED_ON_RANK,
    ADVICE_LATE_BATCHES, // this and the next two: of ranks that are late by turns
    ADVICE_PAUSES,
    ADVICE_UNEVEN_INPUTS,
    ADVICE_SLOW_LINK,
    ADVICE_SMALL_COLLECTIVES,
    ADVICE_EXPOSED_TRANSFERS, // whose purpose is not known
    ADVICE_EXPOSED_GRADIENTS,
    ADVICE_EXPOSED_SHARDS,
    ADVICE_EXPOSED_TENSOR_PARALLEL,
    ADVICE_EXPOSED_SHUFFLES,
    ADVICE_EXPOSED_MESSAGES,
    ADVICE_TRANSFERS_OF_SERVER,
    ADVICE_TOPIC_COUNT
};

// Whole sentences. A framework that has none on the topic gives those of the first, which has them all.
const char *framework_advice(enum framework_id framework, enum advice_topic topic);

// ---- For the frameworks

struct name_pattern {
    enum { MATCH_WHOLE, MATCH_ANY_CASE, MATCH_START, MATCH_ANYWHERE } match;
    const char *text;
    bool (*also)(struct bytes name); // if it is set, the name must pass this too
};

#define PATTERNS(...) ((const struct name_pattern[]){__VA_ARGS__, {0}})

// Any member may be null.
struct framework {
    const struct name_pattern *names[NAME_CLASS_COUNT]; // each from PATTERNS
    const char *step_name;                              // a step marker's name is this, '#' and its number
    struct bytes (*frame_function)(struct bytes name);  // empty if it is no frame of this framework's profiler
    struct module_mark (*module_mark)(struct bytes span_name);
    enum copy_kind (*copy_kind)(struct bytes name);
    enum tensor_core_kind (*tensor_cores)(struct bytes device, int64_t compute_major, struct bytes call);
    const char *advice[ADVICE_TOPIC_COUNT];
};
