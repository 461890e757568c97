// libFuzzer's entry points. FUZZ_TARGET names the target, and FUZZ_READERS leaves its commands out; fuzz.py runs them
// all.
#include "harness.h"

#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct target *target;
    if (!target)
        target = harness_open(getenv("FUZZ_TARGET"));
    struct bytes input = {(const char *)data, size};
    if (getenv("FUZZ_READERS"))
        harness_read(target, input);
    else
        harness_run(target, input, getenv("FUZZ_ALL_COMMANDS"));
    return 0;
}
