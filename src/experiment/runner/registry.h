// Which profiler a name in a config means.
#pragma once

#include "experiment/core/config.h"

void registry_parse_profilers(struct config *config, struct section *top);
