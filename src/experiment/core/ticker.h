// A thread that takes samples on absolute deadlines, so that the time a sample takes does not stretch the interval.
#pragma once

#include "base/error.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

// Set the first group, and leave the rest zero.
struct sample_ticker {
    struct error *(*tick)(void *context); // an error ends the ticking
    void *context;
    int64_t interval_ns; // 0 for one after another

    bool is_running;
    int wake[2];
    pthread_t thread;
    struct error *err;
};

// The first tick comes after one interval.
MUST_USE struct error *ticker_start(struct sample_ticker *ticker);
// Waits for a tick that is under way, and returns the first error. It does nothing unless the ticker is running.
MUST_USE struct error *ticker_stop(struct sample_ticker *ticker);
