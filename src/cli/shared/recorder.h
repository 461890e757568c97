// What the commands that take stacks from live processes share: their options, their signals, and recording to a file.
#pragma once

#include "cli/shared/command.h"
#include "record/record.h"

extern const struct option_group process_options, trigger_options, naming_options;

// Reads the options of these groups, as far as the command has them.
MUST_USE struct error *recorder_read_options(const struct call *call, struct sampler_config *config);
MUST_USE struct error *recorder_add_pids(struct heap *heap, const char *list, struct sampler_config *config);
// A time with a unit, or a number of seconds.
MUST_USE struct error *recorder_read_time(const struct call *call, const struct option *option, int64_t *ns);

// From now on, signals that would end us stop the sampling instead. With a `launch`, they are the command's.
void recorder_take_signals(struct sampler_config *config, struct launch *launch);
void recorder_return_signals(void);
// Stops the sampling, as such a signal does.
void recorder_stop(void);

// Records to the path, in an export format or, for null, as a stream; and then prints the counts and the summary.
MUST_USE struct error *record_and_report(struct call *call, struct recording recording, const char *format, bool quiet);
