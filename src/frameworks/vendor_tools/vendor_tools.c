// Advice for traces from Nsight Systems, rocprofv3 and RPD. PyTorch's profiler did not record them, and unless they
// have its ops, the program may be any that calls CUDA or HIP.
#include "frameworks/framework.h"

// NOLINTBEGIN(bugprone-suspicious-missing-comma): each text has its designator
#define RECORDING_ADVICE \
    .advice[ADVICE_UNTRACED_STEP_TIME] = \
        "The time is in code outside any range. Mark the parts of a step with NVTX or ROCTx ranges.", \
    .advice[ADVICE_UNTRACED_ON_RANK] = "Look for logging, checkpoints or other work that only this rank does. Mark " \
                                       "the parts of a step with NVTX or ROCTx ranges to see which.", \
    .advice[ADVICE_LAUNCHES_MISSING] = \
        "Trace the runtime's calls too (nsys -t cuda, rocprofv3 --runtime-trace), and wait for the device before the " \
        "capture starts.", \
    .advice[ADVICE_DEVICE_CLOCK_OFF] = \
        "Rely on durations, not on delays between host and device. A newer driver or profiler may fix the clock.", \
    .advice[ADVICE_GRAPH_KERNELS_MISSING] = \
        "Record with nsys --cuda-graph-trace=node, or record a few steps without graphs.", \
    .advice[ADVICE_STARTUP] = "This happens once, so it hides the steady state. Start the capture after a few steps " \
                              "(nsys --capture-range, roctxProfilerResume), or skip them with --from.", \
    .advice[ADVICE_MISALIGNED_PRODUCTS] = \
        "Pad the unaligned dimension of the matrices to a multiple of 8, or better of 64.", \
    .advice[ADVICE_SLOW_DEVICE] = "Check whether that rank gets larger inputs. If not, check its device: its clocks " \
                                  "and throttling (nvidia-smi -q, amd-smi metric), and who else uses it."

const struct framework vendor_pytorch_framework = {RECORDING_ADVICE};

#define PIN_MEMORY "Allocate the host's buffer with cudaMallocHost or hipHostMalloc, and copy it asynchronously."
#define OVERLAP \
    "Start the collectives early on their own stream and compute meanwhile, or send less. If the bus bandwidth is " \
    "far below the link's, check the network."

const struct framework vendor_native_framework = {
    RECORDING_ADVICE,
    .advice[ADVICE_IDLE_FOR_LAUNCHES] =
        "Launch fewer, larger kernels: fuse kernels, work on larger batches, or capture a graph.",
    .advice[ADVICE_BLOCKING_MOVES] = "Make fewer, larger copies, asynchronously and from pinned memory.",
    .advice[ADVICE_BLOCKING_READS] =
        "Wait for the device less often: keep intermediate results on it, and order streams with events.",
    .advice[ADVICE_PAGEABLE_TO_HOST] = PIN_MEMORY,
    .advice[ADVICE_PAGEABLE_TO_DEVICE] = PIN_MEMORY,
    .advice[ADVICE_UNUSED_FP16_CORES] = "Give the matrix products and convolutions 16-bit operands.",
    .advice[ADVICE_UNUSED_TF32_CORES] = "Give the matrix products and convolutions 16-bit operands, or allow TF32.",
    .advice[ADVICE_UNFUSED_ELEMENTWISE] = "Fuse the kernels that follow each other, so that the data is read once.",
    .advice[ADVICE_UNFUSED_ATTENTION] = "Use a fused kernel for attention, such as FlashAttention.",
    .advice[ADVICE_LAYOUT_CHANGES] = "Keep the convolutions' tensors in the layout NHWC.",
    .advice[ADVICE_EXPOSED_COPIES] =
        "Keep the data on the device, or fetch it ahead on another stream while kernels run.",
    .advice[ADVICE_SMALL_COLLECTIVES] = "Pack the buffers into a few large ones, or put the calls into one group.",
    .advice[ADVICE_EXPOSED_TRANSFERS] = (OVERLAP),
    .advice[ADVICE_EXPOSED_GRADIENTS] = (OVERLAP),
    .advice[ADVICE_EXPOSED_SHARDS] = (OVERLAP),
};
// NOLINTEND(bugprone-suspicious-missing-comma)
