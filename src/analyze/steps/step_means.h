// Now a part of steps.h.
#include "analyze/steps/steps.h"
