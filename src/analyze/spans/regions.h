// See spans/spans.h.
#include "analyze/spans/spans.h"
