// See trials/comparisons.h.
#include "analyze/trials/comparisons.h"
