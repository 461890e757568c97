#include "analyze/coupled/region_names.h"

static bool has_word(struct bytes name, const char *word)
{
    for (size_t at = 0, size = strlen(word); at + size <= name.size; at++)
        if (bytes_is_caseless((struct bytes){name.data + at, size}, word))
            return true;
    return false;
}

struct bytes region_component(struct bytes name)
{
    const char *end = bytes_starts(name, "[") ? bytes_find(name, "] ") : NULL;
    return end ? bytes_between(name.data + 1, end) : BYTES("");
}

struct region_name region_name_of(struct bytes name)
{
    struct region_name parsed = {.component = region_component(name), .label = BYTES("")};
    if (parsed.component.size)
        parsed.label = bytes_after(name, parsed.component.size + strlen("[] "));
    parsed.is_connector = bytes_find(parsed.component, "-TO-");
    parsed.is_waiting =
        parsed.is_connector || bytes_starts(name, "MPI_") || has_word(name, "barrier") || has_word(name, "wait");
    return parsed;
}
