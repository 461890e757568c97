// What stands for the folders beside this file on systems other than Linux, where they are not built.
#include "record/sampler.h"

#ifndef __linux__
struct error *sampling_check(const struct sampling *sampling)
{
    (void)sampling;
    return error_new("stacks can be taken from live processes only on Linux");
}

struct error *sampler_run(const struct sampling *sampling, struct launch *launch, struct stack_listener listener,
                          struct sample_counts *counts)
{
    (void)launch, (void)listener, (void)counts;
    return sampling_check(sampling);
}

bool launch_is_running(const struct launch *launch)
{
    (void)launch;
    return false;
}

int launch_wait(struct launch *launch)
{
    (void)launch;
    return 0;
}
#endif
