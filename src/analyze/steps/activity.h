// When each role is active on any of a worker's tracks.
#pragma once

#include "analyze/context.h"

struct activity {
    struct intervals of[ROLE_COUNT]; // those of ROLES_WORK, but for step markers; the others are empty
};

const struct activity *context_activity(struct worker_context *ctx);
