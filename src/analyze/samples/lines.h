// See samples/functions.h.
#include "analyze/samples/functions.h"
