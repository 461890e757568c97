// See samples/profiles.h.
#include "analyze/samples/profiles.h"
