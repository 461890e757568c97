// The warnings that `run` gave while it made an experiment, which it also wrote to the log.
#pragma once

#include "io/file.h"
#include "model/worker.h"

// Adds them as one notice. A folder need not have a log.
void experiment_log_read(struct file_ref file, struct worker *worker);
