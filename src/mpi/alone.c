// The program without MPI, which is never part of a cluster.
#include "mpi/join.h"

struct cluster *cluster_join(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    return NULL;
}

void cluster_leave(struct cluster *cluster) { (void)cluster; }
