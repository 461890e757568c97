// Turns the options of `whatif` into factors on a model.
#pragma once

#include "analyze/replay/replay.h"

// Fills in a zeroed change and, for each of its scales, whether the model has that name. Returns whether `--on` selects
// any member.
bool whatif_change(const struct whatif *whatif, const struct model *model, struct change *change, bool *found);
