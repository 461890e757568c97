// Now a part of streams.h.
#include "analyze/device/streams.h"
