// PyTorch as analyses see it: the classes of its ops' names, the spans that mark modules, and advice in its terms.
#include "base/compiler.h"
#include "frameworks/framework.h"

#define STEP_NAME "ProfilerStep"
#define ATEN "aten::"

// Of a name that starts with ATEN. A '_' at its end means that the op works in place.
static bool multiplies_matrices(struct bytes name)
{
    static const char *const whole[] = {"linear",
                                        "matmul",
                                        "mm",
                                        "bmm",
                                        "addmm",
                                        "baddbmm",
                                        "addbmm",
                                        "_scaled_mm",
                                        "_scaled_mm_v2",
                                        "_grouped_mm",
                                        "_scaled_grouped_mm",
                                        "_scaled_grouped_mm_v2"};
    static const char *const within[] = {"convolution", "conv1d", "conv2d", "conv3d", "conv_transpose", "attention"};
    name = bytes_after(name, strlen(ATEN));
    bytes_drop_suffix(&name, "_");
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(whole); i++)
        found |= bytes_is(name, whole[i]);
    for (size_t i = 0; i < COUNT_OF(within); i++)
        found |= bytes_find(name, within[i]) != NULL;
    return found;
}

static bool take_prefix(struct bytes *text, const char *prefix)
{
    bool there = bytes_starts(*text, prefix) && text->size > strlen(prefix);
    *text = bytes_after(*text, there ? strlen(prefix) : 0);
    return there;
}

// A frame is "nn.Module: Conv2d_3". Lightning adds phases, such as "[pl][profile]run_training_batch", and labels, such
// as "[pl][module]torch.nn.Conv2d: encoder.conv1".
static struct module_mark read_module_mark(struct bytes span_name)
{
    struct bytes rest = span_name;
    if (take_prefix(&rest, "nn.Module: ")) {
        struct bytes type = {rest.data, rest.size - bytes_trailing_digits(rest)};
        return (struct module_mark){MODULE_FRAME, rest, bytes_drop_suffix(&type, "_") ? type : rest};
    }
    if (take_prefix(&rest, "[pl][profile]"))
        return (struct module_mark){MODULE_PHASE, rest, BYTES("")};
    if (!take_prefix(&rest, "[pl][module]"))
        return (struct module_mark){MODULE_NONE, span_name, BYTES("")};
    const char *colon = bytes_find(rest, ": ");
    struct bytes type = colon ? bytes_between(rest.data, colon) : rest;
    struct bytes name = bytes_after(rest, colon ? type.size + 2 : rest.size);
    return (struct module_mark){MODULE_LABEL, name.size ? name : type, type};
}

// A frame is "train.py(12): main".
static struct bytes read_frame_function(struct bytes name)
{
    const char *end = bytes_find(name, "): ");
    return end ? bytes_after(name, (size_t)(end - name.data) + strlen("): ")) : BYTES("");
}

static bool only_passes_on(struct bytes name)
{
    static const char *const functions[] = {"__call__",   "<lambda>", "<module>", "<listcomp>", "<genexpr>",
                                            "<dictcomp>", "wrapper",  "wrapped",  "inner",      "_call_impl"};
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (bytes_is(frame_function(name), functions[i]))
            return true;
    return false;
}

static bool names_compiling(struct bytes name) { return bytes_find(frame_function(name), "compile"); }

const struct framework pytorch_framework = {
    .names[NAME_WAIT] = PATTERNS({MATCH_START, "<built-in method wait "}, {MATCH_ANYWHERE, "wait_tensor"}),
    .names[NAME_COLLECTIVE_REQUEST] = PATTERNS({MATCH_START, "c10d::"}),
    .names[NAME_OPTIMIZER] = PATTERNS({MATCH_START, "Optimizer.step#"}),
    .names[NAME_MULTI_TENSOR_OP] = PATTERNS({MATCH_START, ATEN "_foreach_"}, {MATCH_START, ATEN "_fused_"}),
    .names[NAME_COMPILATION] =
        PATTERNS({MATCH_WHOLE, "dynamo"}, {MATCH_WHOLE, "entire_frame_compile"}, {MATCH_ANYWHERE, "(dynamo_timed)"},
                 {MATCH_START, "torch/_dynamo/convert_frame.py", names_compiling},
                 {MATCH_START, "triton/compiler/compiler.py", names_compiling}),
    .names[NAME_WRAPPER_FRAME] =
        PATTERNS({MATCH_START, "<built-in "}, {MATCH_START, "torch/"}, {MATCH_START, "contextlib.py"},
                 {MATCH_START, "threading.py"}, {MATCH_START, "runpy.py"}, {MATCH_ANYWHERE, ".py", only_passes_on}),
    .names[NAME_RECORDING] = PATTERNS({MATCH_START, "PyTorch Profiler ("}),
    .frame_function = read_frame_function,
    .names[NAME_LABEL_CATEGORY] = PATTERNS({MATCH_ANY_CASE, "user_annotation"}),
    .names[NAME_STEP_TOTAL] = PATTERNS({MATCH_WHOLE, STEP_NAME}),
    .names[NAME_OPERATOR] = PATTERNS({MATCH_START, ATEN}),
    .names[NAME_MATRIX_OP] = PATTERNS({MATCH_START, ATEN, multiplies_matrices}),
    .names[NAME_GRADIENT_OP] = PATTERNS({MATCH_START, "autograd::engine::evaluate_function:"}),
    .names[NAME_BLOCKING_OP] =
        PATTERNS({MATCH_WHOLE, ATEN "item"}, {MATCH_WHOLE, ATEN "nonzero"}, {MATCH_WHOLE, ATEN "to"}),
    .names[NAME_MOVING_OP] = PATTERNS({MATCH_WHOLE, ATEN "to"}),
    .names[NAME_IN_PROCESS_LOADER] = PATTERNS({MATCH_ANYWHERE, "_SingleProcessDataLoaderIter"}),
    .step_name = STEP_NAME,
    .module_mark = read_module_mark,

    .advice[ADVICE_UNTRACED_STEP_TIME] = "The time is in untraced code, such as a checkpoint, logging or garbage "
                                         "collection. Record with with_stack=True to see which.",
    .advice[ADVICE_IN_PROCESS_LOADER] = "The data is loaded in the training process. Give the DataLoader num_workers=4 "
                                        "or more, and pin_memory=True if the batches go to a GPU.",
    .advice[ADVICE_SLOW_LOADER] =
        "Raise the DataLoader's num_workers and prefetch_factor, set persistent_workers=True and pin_memory=True, "
        "make its transforms cheaper, or move the data to a faster disk.",
    .advice[ADVICE_IDLE_FOR_HOST] =
        "Shorten the host work that ranks highest in the table `critical_path`, or move it out of the step.",
    .advice[ADVICE_IDLE_FOR_LAUNCHES] = "Launch fewer, larger kernels: raise the batch size, or replay the step from a "
                                        "CUDA graph, as torch.compile(mode=\"reduce-overhead\") does.",
    .advice[ADVICE_IDLE_SERVER] =
        "Let the server replay CUDA graphs for these batch sizes, and schedule the next batch while "
        "the device runs this one.",
    .advice[ADVICE_BLOCKING_MOVES] = "Move fewer, larger tensors, from pinned memory and with non_blocking=True, and "
                                     "create tensors on the device that uses them.",
    .advice[ADVICE_BLOCKING_READS] =
        "Read results less often: sum losses and metrics on the device and call .item() every so many steps, and "
        "replace nonzero() and boolean masks with torch.where().",
    .advice[ADVICE_PAGEABLE_TO_HOST] =
        "Copy results into a tensor made with pin_memory=True, and pass non_blocking=True.",
    .advice[ADVICE_PAGEABLE_TO_DEVICE] =
        "Set pin_memory=True on the DataLoader, and move batches with .to(device, non_blocking=True).",
    .advice[ADVICE_UNUSED_FP16_CORES] =
        "Run the model under torch.autocast(\"cuda\", dtype=torch.float16), with a GradScaler.",
    .advice[ADVICE_UNUSED_TF32_CORES] = "Run the model under torch.autocast(\"cuda\", dtype=torch.bfloat16), or allow "
                                        "TF32 with torch.set_float32_matmul_precision(\"high\").",
    .advice[ADVICE_UNFUSED_ELEMENTWISE] = "Compile the model, or the module that repeats, with torch.compile; or use "
                                          "fused kernels for its norms, activations and rotary embeddings.",
    .advice[ADVICE_UNFUSED_ATTENTION] =
        "Call torch.nn.functional.scaled_dot_product_attention, or in transformers pass attn_implementation=\"sdpa\". "
        "If you already do, it fell back to the unfused path: force a fused backend with "
        "torch.nn.attention.sdpa_kernel to see why.",
    .advice[ADVICE_MISALIGNED_PRODUCTS] =
        "Pad the unaligned dimension (often the vocabulary size, the number of classes or the sequence length) to a "
        "multiple of 8, or better of 64. With record_shapes=True, the table `throughput` shows which it is.",
    .advice[ADVICE_LAYOUT_CHANGES] = "Convert the model and its input with .to(memory_format=torch.channels_last). On "
                                     "ROCm, also set PYTORCH_MIOPEN_SUGGEST_NHWC=1.",
    .advice[ADVICE_EXPOSED_COPIES] =
        "Keep the data on the device, or fetch it ahead on another torch.cuda.Stream with non_blocking=True. For "
        "copies within a device, drop needless clone() and copy_() calls.",
    .advice[ADVICE_LAUNCHES_MISSING] =
        "Record with both CPU and CUDA activities, and call torch.cuda.synchronize() before the profiler starts.",
    .advice[ADVICE_DEVICE_CLOCK_OFF] =
        "Rely on durations, not on delays between host and device. A newer driver or PyTorch may fix the clock.",
    .advice[ADVICE_GRAPH_KERNELS_MISSING] =
        "A newer driver and PyTorch trace the kernels of graphs. Otherwise record a few steps without graphs.",
    .advice[ADVICE_RECOMPILATION] = "If the first steps compile, record later ones. If compiling continues, run with "
                                    "TORCH_LOGS=recompiles to see which guard fails; pad the inputs to a few shapes, "
                                    "or mark the sizes that change with torch._dynamo.mark_dynamic.",
    .advice[ADVICE_STARTUP] =
        "This happens once, so it hides the steady state. Run a few steps before the profiler starts, or give it a "
        "schedule with warm-up. If allocations stay slow, try PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
    .advice[ADVICE_UNFUSED_OPTIMIZER] = "Pass fused=True to the optimizer or, if it has no such option, foreach=True.",

    .advice[ADVICE_SLOW_DEVICE] = "Check whether that rank gets larger inputs. If not, check its device: its clocks "
                                  "and throttling (nvidia-smi -q -d CLOCK,PERFORMANCE), and who else uses it.",
    .advice[ADVICE_SLOW_HOST] = "If that rank has more of this work than the others, spread the work evenly or move it "
                                "out of the step. If not, check its host's load and CPU binding.",
    .advice[ADVICE_SLOW_LOADER_OF_RANK] =
        "Give its DataLoader more workers, and check that host's disk and the size of its samples.",
    .advice[ADVICE_UNTRACED_ON_RANK] = "Look for logging, checkpoints or garbage collection that only this rank does. "
                                       "Record with with_stack=True to see which code runs.",
    .advice[ADVICE_LATE_BATCHES] =
        "Any rank's late batch holds up them all. Raise the DataLoader's num_workers and prefetch_factor, and "
        "look for samples that are slow to read.",
    .advice[ADVICE_PAUSES] =
        "Make all ranks pause in the same step, or none: log and save in the background, call gc.disable() and "
        "collect on all ranks at once, and keep other jobs off the hosts.",
    .advice[ADVICE_UNEVEN_INPUTS] =
        "Give the ranks equal work in each step: batch or pack samples by their cost, balance the experts' tokens, and "
        "let all ranks do occasional work in the same step.",

    .advice[ADVICE_SLOW_LINK] = "Any one link of that group can cause it. Run nccl-tests on those ranks, compare the "
                                "transports in NCCL_DEBUG=INFO, and check their cards and cables for errors. If the "
                                "group spans hosts and the others do not, change the placement of the ranks.",
    .advice[ADVICE_SMALL_COLLECTIVES] =
        "Flatten the tensors into a few large ones and exchange those, as DistributedDataParallel does with "
        "its buckets. Reduce metrics together, and only when they are logged.",
    .advice[ADVICE_EXPOSED_TRANSFERS] = "Start the collectives early with async_op=True and compute meanwhile, or send "
                                        "less. If the bus bandwidth is far below the link's, check the network.",
    .advice[ADVICE_EXPOSED_GRADIENTS] =
        "Exchange less often (accumulate gradients under no_sync(), or raise the batch size), send less "
        "(bf16_compress_hook), or overlap it with the backward pass (tune bucket_cap_mb). If the bus bandwidth is "
        "far below the link's, check the network.",
    .advice[ADVICE_EXPOSED_SHARDS] =
        "Prefetch the next layer's parameters, keep them after the forward pass (reshard_after_forward=False), "
        "shard only within a host, or raise the batch size. If the bus bandwidth is far below the link's, check the "
        "network.",
    .advice[ADVICE_EXPOSED_TENSOR_PARALLEL] =
        "Keep each tensor-parallel group within one host, make it smaller, or overlap its collectives with the matrix "
        "products (asynchronous tensor parallelism).",
    .advice[ADVICE_EXPOSED_SHUFFLES] = "Keep each all-to-all within one host if you can, send a smaller dtype, or "
                                       "overlap it with the computation of another micro-batch.",
    .advice[ADVICE_EXPOSED_MESSAGES] =
        "Post the sends and receives early and compute meanwhile, send a smaller dtype, or put neighbours on one host.",
    .advice[ADVICE_TRANSFERS_OF_SERVER] =
        "Spread each replica over fewer devices, within one host, and run more replicas. Check that the "
        "server's own all-reduce is turned on.",
};
