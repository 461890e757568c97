#include "read/stacks/fractions.h"

#include <math.h>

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
