// Digests workers on many machines, with the same results as on one.
//
// The leader, rank 0, runs the command, and the others serve it. It hands out inputs, the largest first, as threads
// come free. A run's workers form blocks of neighbours; each digest goes to the rank that owns its block, which merges
// the block in worker order, and the leader merges the blocks in theirs.
#pragma once

#include "pipeline/cluster/transport.h"
#include "pipeline/request.h"

// What a serving rank needs of the command.
struct cluster_server {
    void *context;
    // The settings, selection and limits that the leader's command line gives. Called once, if work comes.
    const struct pipeline *(*prepare)(void *context);
    // Those that the leader may request beyond the listed ones and their inputs; ends in null.
    const struct analysis *const *analyses;
};

// For every rank but the leader. Returns when the leader dismisses them.
void cluster_serve(struct cluster *cluster, const struct cluster_server *server);
void cluster_dismiss(struct cluster *cluster);

// For the pipeline, on the leader: digests the first `run_count` runs.
struct scheduler;
MUST_USE struct error *cluster_runs(struct scheduler *scheduler, size_t run_count);
