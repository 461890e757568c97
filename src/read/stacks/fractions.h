// Weights are whole numbers, but some files give fractions of a unit that they do not name, such as seconds.
// A reader rounds them here. If that has distorted the profile, it reads the file again and they are scaled up instead.
#pragma once

#include "model/builder.h"

// Start it zeroed.
struct fractions {
    bool scaled;
    size_t count, fraction_count; // of all weights, and of those that are not whole
    double sum, moved;            // of the weights, and of what rounding added or took
};

// The weight to add for a number in the file, which must not be negative.
int64_t fractions_weigh(struct fractions *fractions, double value);
static inline int64_t fractions_weigh_whole(struct fractions *fractions, int64_t value)
{
    if (fractions->scaled)
        return fractions_weigh(fractions, (double)value);
    fractions->count++;
    fractions->sum += (double)value;
    return value;
}

// Call it after the file was read. If it is true, the worker has lost its weights and notices: read the file again.
bool fractions_start_scaling(struct fractions *fractions, struct worker *worker);
