// Runs every command of a fuzz target on some inputs, without libFuzzer:    replay TARGET FILE...
#include "harness.h"

#include "base/compiler.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    static char input[MIB];
    const struct target *target = harness_open(argv[1]);
    for (int i = 2; i < argc; i++) {
        FILE *file = fopen(argv[i], "rb");
        if (!file) {
            perror(argv[i]);
            return 2;
        }
        size_t size = fread(input, 1, sizeof input, file);
        fclose(file);
        fprintf(stderr, "replaying %s\n", argv[i]);
        harness_read(target, (struct bytes){input, size});
        harness_run(target, (struct bytes){input, size}, true);
    }
    return 0;
}
