// Tells the operators of ATen, PyTorch's tensor library, from the labels that a program puts around them.
#pragma once

#include "base/bytes.h"

static inline bool aten_is_operator(struct bytes name) { return bytes_starts(name, "aten::"); }
