// Now a part of step_rule.h.
#include "analyze/steps/step_rule.h"
