// See samples/stacks.h.
#include "analyze/samples/stacks.h"
