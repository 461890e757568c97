// Records stacks to a file in rbperf's streaming format.
//
//     struct launch launch = {.argv = argv};
//     struct recording recording = {.sampling = {.children = true}, .launch = &launch, .path = "stacks.rbperf"};
//     struct error *err = record_to_file(&recording);
//     int status = launch_wait(&launch);
#pragma once

#include "record/sampler.h"

struct recording {
    struct sampler_config sampling;
    struct launch *launch; // null to record `sampling.pids`
    const char *path;      // "-" is standard output

    // These may be null. They are not called on the caller's thread, which waits meanwhile.
    void *context;
    void (*begun)(void *context);
    void (*warn)(void *context, const char *message);

    struct sample_counts counts; // the result
    bool has_file;               // it was begun, so it is there and can be read, whatever else failed
};

// Returns when sampler_run does. The file appears as sampling begins, and is never more than a moment behind.
MUST_USE struct error *record_to_file(struct recording *recording);
