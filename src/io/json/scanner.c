// Chooses among the scanners at run time, by what the CPU supports.
#include "io/json/scanner.h"

#include <string.h>

const struct json_scanner *json_scanner_at(size_t index)
{
    const struct json_scanner *usable[2];
    size_t count = 0;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2"))
        usable[count++] = &json_scanner_avx2;
#elif defined(__aarch64__)
    usable[count++] = &json_scanner_neon; // every 64-bit Arm CPU has it
#endif
    usable[count++] = &json_scanner_scalar;
    return index < count ? usable[index] : NULL;
}

const struct json_scanner *json_scanner_named(const char *name)
{
    const struct json_scanner *scanner;
    for (size_t i = 0; (scanner = json_scanner_at(i)); i++)
        if (strcmp(scanner->name, name) == 0)
            break;
    return scanner;
}
