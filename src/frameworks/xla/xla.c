// XLA as analyses see it, under JAX, TensorFlow or PyTorch/XLA: its names for copies, and advice in its terms.
#include "base/compiler.h"
#include "frameworks/framework.h"

// On ROCm. On CUDA it keeps that runtime's names.
static enum copy_kind read_copy_kind(struct bytes name)
{
    static const char *const names[] = {
        [COPY_H_TO_D] = "CopyHostToDevice", [COPY_D_TO_H] = "CopyDeviceToHost", [COPY_D_TO_D] = "CopyDeviceToDevice"};
    for (enum copy_kind kind = 0; kind < COUNT_OF(names); kind++)
        if (bytes_is(name, names[kind]))
            return kind;
    return COPY_OTHER;
}

#define JIT_MORE "Put more of the step into one jitted function, and keep the host from waiting on each result."
#define EXCHANGE_LESS \
    "Give each device more work between collectives, choose a sharding that moves less data, or turn on XLA's " \
    "latency-hiding scheduler."

// A frame of its Python tracer is "$train.py:12 main".
static struct bytes read_frame_function(struct bytes name)
{
    const char *space = bytes_starts(name, "$") ? memchr(name.data, ' ', name.size) : NULL;
    return space ? bytes_after(name, (size_t)(space - name.data) + 1) : BYTES("");
}

static bool names_no_file(struct bytes name) { return !bytes_find(name, ".py:"); }

const struct framework xla_framework = {
    .names[NAME_COMPILATION] =
        PATTERNS({MATCH_ANYWHERE, "backend_compile"}, {MATCH_ANYWHERE, "lower_sharding_computation"},
                 {MATCH_ANYWHERE, "trace_to_jaxpr_dynamic"}, {MATCH_START, "XlaCompile"}),
    .names[NAME_WRAPPER_FRAME] =
        PATTERNS({MATCH_START, "Pjit"}, {MATCH_START, "PjRt"}, {MATCH_ANYWHERE, "Executable"},
                 {MATCH_START, "$", names_no_file}, {MATCH_START, "$api.py"}, {MATCH_START, "$array.py"},
                 {MATCH_START, "$core.py"}, {MATCH_START, "$dispatch.py"}, {MATCH_START, "$pjit.py"},
                 {MATCH_START, "$pxla.py"}, {MATCH_START, "$profiler.py"}, {MATCH_START, "$traceback_util.py"}),
    .frame_function = read_frame_function,
    .copy_kind = read_copy_kind,

    .advice[ADVICE_IDLE_FOR_HOST] = JIT_MORE,
    .advice[ADVICE_IDLE_FOR_LAUNCHES] = JIT_MORE,
    .advice[ADVICE_RECOMPILATION] =
        ("If the first steps compile, record later ones. If compiling continues, set JAX_EXPLAIN_CACHE_MISSES=1 to see "
         "why; pad the inputs to a few shapes, and call jax.jit once, outside the loop."),
    .advice[ADVICE_STARTUP] =
        "This happens once, so it hides the steady state. Run a few steps before the trace starts.",
    .advice[ADVICE_UNTRACED_STEP_TIME] =
        "The time is in untraced code. Mark the parts of a step with jax.profiler.TraceAnnotation.",
    .advice[ADVICE_BLOCKING_READS] =
        "Read results less often, and a step late, so that the next one is already under way.",
    .advice[ADVICE_PAGEABLE_TO_DEVICE] = "Start jax.device_put of the next batch before the step that uses this one.",
    .advice[ADVICE_PAGEABLE_TO_HOST] = "Call copy_to_host_async on results, and read them a step late.",
    .advice[ADVICE_SMALL_COLLECTIVES] =
        "Let XLA combine them: raise its thresholds, such as --xla_gpu_all_reduce_combine_threshold_bytes.",
    .advice[ADVICE_EXPOSED_GRADIENTS] = (EXCHANGE_LESS),
    .advice[ADVICE_EXPOSED_SHARDS] = (EXCHANGE_LESS),
    .advice[ADVICE_EXPOSED_TENSOR_PARALLEL] = (EXCHANGE_LESS),
    .advice[ADVICE_EXPOSED_MESSAGES] = (EXCHANGE_LESS),
    .advice[ADVICE_UNUSED_FP16_CORES] = "Give the matrix products and convolutions float16 operands.",
    .advice[ADVICE_UNUSED_TF32_CORES] = ("Give the matrix products and convolutions bfloat16 operands, or allow TF32 "
                                         "with jax.default_matmul_precision(\"tensorfloat32\")."),
    .advice[ADVICE_UNFUSED_ELEMENTWISE] =
        "Each of these ops is compiled and launched separately. Put them into one jitted function.",
    .advice[ADVICE_UNFUSED_ATTENTION] = ("Call jax.nn.dot_product_attention with implementation=\"cudnn\", or on a TPU "
                                         "a Pallas kernel such as splash attention."),
    .advice[ADVICE_MISALIGNED_PRODUCTS] = ("Pad the unaligned dimension (often the vocabulary size, the number of "
                                           "classes or the sequence length) to a multiple of 8, or better of 64."),
    .advice[ADVICE_LAYOUT_CHANGES] =
        "Keep the activations in NHWC and a 16-bit type, so that XLA gives the convolutions that layout.",
    .advice[ADVICE_EXPOSED_COPIES] =
        ("Offload less to the host's memory, or fetch each layer's data while the one before it computes. Donate the "
         "buffers that a jitted function updates, with donate_argnums."),
    .advice[ADVICE_EXPOSED_TRANSFERS] = (EXCHANGE_LESS),
};
