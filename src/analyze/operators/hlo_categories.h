// Now a part of compiled_ops.h.
#include "analyze/operators/compiled_ops.h"
