// See raw/raw.h.
#include "analyze/raw/raw.h"
