// Starts a command in two steps, so that it can be watched from its first instruction.
#pragma once

#include "record/sampler.h"

// Makes the process, which then waits.
MUST_USE struct error *launch_prepare(struct launch *launch);
// Lets it run the program.
void launch_release(struct launch *launch);
// Waits until it has, or has failed to. The error names the program and the reason.
MUST_USE struct error *launch_confirm(struct launch *launch);
// Ends and reaps a process that did not get to run the program. Any other is left alone.
void launch_abandon(struct launch *launch);
