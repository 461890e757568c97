// Times of device events that cannot be true, as profilers write them when a driver gives them no start or no end.
#pragma once

#include "model/worker.h"

// For worker_finish, once the spans are sorted. Returns whether any span changed; the worker must then be surveyed
// again.
bool device_times_mend(struct worker *worker);
