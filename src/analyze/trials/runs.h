// See trials/metrics.h.
#include "analyze/trials/metrics.h"
