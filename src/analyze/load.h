// See curve.h.
#include "analyze/curve.h"
