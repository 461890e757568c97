// The names of units and of sampled events. Samples are added in builder.c.
#include "model/samples.h"

const char *weight_unit_word(enum weight_unit unit)
{
    static const char *const words[] = {"samples", "count", "ns", "bytes"};
    return words[unit];
}

enum weight_unit weight_unit_named(struct bytes word)
{
    for (int unit = WEIGHT_SAMPLES; unit <= WEIGHT_BYTES; unit++)
        if (bytes_is(word, weight_unit_word(unit)))
            return unit;
    return WEIGHT_COUNT;
}

// Without perf's modifiers, and with one name for the clocks of CPU time.
static struct bytes plain_event(const char *event)
{
    const char *colon = strrchr(event, ':');
    struct bytes name =
        colon && !colon[1 + strspn(colon + 1, "ukhIGHpPSDWe")] ? bytes_between(event, colon) : bytes_of(event);
    return bytes_is(name, "cpu-clock") || bytes_is(name, "task-clock") ? BYTES("cpu") : name;
}

bool events_are_alike(const char *a, const char *b) { return bytes_equal(plain_event(a), plain_event(b)); }
