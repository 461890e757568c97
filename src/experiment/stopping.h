// The condition that ends a run's interaction and duration early.
#pragma once

#include "experiment/experiment.h"

// A port is taken from here on, so that one that is in use fails before a device is touched.
MUST_USE struct error *stopping_open(struct experiment *experiment);
void stopping_close(struct experiment *experiment);

// Starts to watch for the trial, or with null ends that. Whatever came before does not count.
void stopping_arm(struct experiment *experiment, struct trial *trial);
// Sets `is_stopped` if the condition is met, and brings `*next_ns` forward to when it must look again.
MUST_USE struct error *stopping_watch(struct experiment *experiment, int64_t *next_ns);
