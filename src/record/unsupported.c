// On systems other than Linux the folders beside this file are not built, and these functions say so instead.
#include "record/sampler.h"

#ifndef __linux__
struct error *sampler_check(const struct sampler_config *config)
{
    (void)config;
    return error_new("stacks can be taken from live processes only on Linux");
}

struct error *sampler_run(const struct sampler_config *config, struct launch *launch, struct stack_listener listener,
                          struct sample_counts *counts)
{
    (void)launch, (void)listener, (void)counts;
    return sampler_check(config);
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
