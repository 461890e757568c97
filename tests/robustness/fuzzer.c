// libFuzzer's entry points. FUZZ_TARGET names the target; fuzz.py runs them all.
#include "harness.h"

#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct target *target;
    if (!target)
        target = harness_open(getenv("FUZZ_TARGET"));
    harness_run(target, (struct bytes){(const char *)data, size}, getenv("FUZZ_ALL_COMMANDS"));
    return 0;
}
