// What the commands that take stacks from live processes share.
#pragma once

#include "cli/command.h"
#include "record/record.h"

extern const struct option_group process_options, trigger_options, naming_options;

// Reads those of the groups that the command has.
MUST_USE struct error *sampling_read(const struct call *call, struct sampling *sampling);
MUST_USE struct error *sampling_add_pids(struct heap *heap, const char *list, struct sampling *sampling);
// A time with a unit, or a number of seconds.
MUST_USE struct error *sampling_read_time(const struct call *call, const struct option *option, int64_t *ns);

// From now on, signals that would end us stop the sampling instead. With a `launch`, they are the command's.
void sampling_take_signals(struct sampling *sampling, struct launch *launch);
void sampling_return_signals(void);
// Has the sampling stop, as such a signal does.
void sampling_stop(void);

// Records to the path, in an export format or, for null, as a stream; and then prints the counts and the summary.
MUST_USE struct error *record_and_report(struct call *call, struct recording recording, const char *format, bool quiet);
