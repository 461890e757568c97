// `--step`, `--from` and `--to`: analyses see only a part of a worker's time.
#pragma once

#include "analyze/context.h"
#include "model/cut.h"

static inline bool settings_have_focus(const struct settings *settings)
{
    return settings->steps.count || settings->has_from || settings->has_to;
}

// Cuts the context's worker as its settings say, before anything is cached. The steps that are left lie where they lay
// in the whole trace.
void context_focus(struct worker_context *ctx, struct worker *worker);
