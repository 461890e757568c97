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
    "Give each device more work for each exchange, choose a sharding that moves less, or turn on XLA's " \
    "latency-hiding scheduler."

const struct framework xla_framework = {
    .copy_kind = read_copy_kind,

    .advice[ADVICE_IDLE_FOR_HOST] = JIT_MORE,
    .advice[ADVICE_IDLE_FOR_LAUNCHES] = JIT_MORE,
    .advice[ADVICE_IDLE_FOR_OTHER] = JIT_MORE,
    .advice[ADVICE_EXPOSED_TRANSFERS] = (EXCHANGE_LESS),
};
