// Small conversions for the readers of stack samples. Weights are scaled if rounding moves too large a share of them.
#include "read/stacks/common.h"

#include "read/outline.h"

#include <math.h>

bool probe_open_lines(struct probe *probe, struct window *window)
{
    bool is_utf16 = bytes_starts(probe->head, "\xff\xfe") || bytes_starts(probe->head, "\xfe\xff");
    if (!probe->head.size || (!is_utf16 && memchr(probe->head.data, 0, probe->head.size)) ||
        probe_outline(probe)->is_json)
        return false;
    struct error *err = window_open(window, probe->scratch, probe->file, SOURCE_TEXT);
    bool opened = !err;
    error_destroy(err);
    return opened;
}

uint32_t frame_of_object(struct worker *worker, struct bytes object)
{
    CLEANUP(buffer_deinit) struct buffer name = {.heap = &worker->heap};
    if (!object.size || object.data[0] == '[') {
        buffer_add(&name, object.size ? object : BYTES(UNKNOWN_NAME));
    } else {
        const char *slash = memrchr(object.data, '/', object.size);
        buffer_add_char(&name, '[');
        buffer_add(&name, slash ? bytes_between(slash + 1, object.data + object.size) : object);
        buffer_add_char(&name, ']');
    }
    uint32_t id = worker_intern(worker, buffer_bytes(&name));
    return samples_frame(worker, (struct stack_frame){id, id, worker_intern(worker, object), 0});
}

int64_t ns_per_unit(struct bytes unit)
{
    static const struct {
        const char *word, *symbol;
        int64_t ns;
    } units[] = {{"nanosecond", "ns", 1},     {"microsecond", "us", 1000},    {"millisecond", "ms", 1000000},
                 {"second", "s", 1000000000}, {"minute", "min", 60000000000}, {"hour", "hr", 3600000000000}};
    struct bytes singular = unit;
    bytes_drop_suffix(&singular, "s");
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (bytes_is(unit, units[i].symbol) || bytes_is_caseless(singular, units[i].word))
            return units[i].ns;
    return 0;
}

// ---- Fractional weights

// The same for every file, so that they can be added and compared. It turns seconds into nanoseconds.
#define SCALE 1e9

int64_t fractions_weigh(struct fractions *fractions, double value)
{
    double rounded = floor((fractions->scaled ? value * SCALE : value) + 0.5);
    fractions->count++;
    fractions->fraction_count += rounded != value;
    fractions->sum += value;
    fractions->moved += fabs(rounded - value);
    return rounded < 0x1p63 ? (int64_t)rounded : INT64_MAX;
}

bool fractions_start_scaling(struct fractions *fractions, struct worker *worker)
{
    // Where most weights are whole they count samples, and an odd half sample is worth less than keeping that unit.
    double tolerance = fractions->fraction_count * 2 > fractions->count ? 0.0001 : 0.05;
    if (fractions->scaled || fractions->moved <= fractions->sum * tolerance || fractions->sum * SCALE >= 0x1p62)
        return false;
    fractions->scaled = true;
    samples_clear(worker);
    worker->samples.unit = WEIGHT_COUNT;
    worker->notices.count = 0;
    worker_notice(worker, NOTICE_counts_scaled, 1, UNKNOWN, NULL);
    return true;
}
