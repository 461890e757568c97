// The keys by which the names of two runs are matched. They leave out where the code was installed, and let the
// redacted names of a saved run match those of traces.
#pragma once

#include "base/buffer.h"
#include "base/strpool.h"

// Appends the name as both sides are keyed by it: without credentials, home folders, versions and addresses.
void add_comparable_name(struct buffer *out, struct bytes name);
// Appends "train.py: main" for the frame "train.py(12): main", and any other name without its address.
void add_name_without_line(struct buffer *out, struct bytes name);

// Other things were taken out of a saved run that cannot be known now, such as the folder that it was saved in. So each
// of its keys that has a stand-in, and no equal among `others`, is replaced by the key of `others` that matches it. Ids
// stay as they are.
void adopt_unredacted_keys(struct strpool *keys, const struct strpool *others);
