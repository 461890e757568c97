// Whether the program is one rank of many. `tracelode-mpi` is linked with mpi.c, and `tracelode` with alone.c.
#pragma once

#include "pipeline/cluster/cluster.h"

// Null if the program is alone.
struct cluster *cluster_join(int *argc, char ***argv);
// Waits until its messages have gone. Accepts null.
void cluster_leave(struct cluster *cluster);
