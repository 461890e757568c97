// Now a part of step_shares.h.
#include "analyze/steps/step_shares.h"
