// What a rank of `tracelode-mpi` does in place of the command, unless it is the leader.
#pragma once

#include "cli/command.h"

// Digests what the leader hands it, by the options among the words. The leader reports whatever is wrong with them.
void rank_serve(struct call *call, struct texts words);
