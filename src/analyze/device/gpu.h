// Now a part of devices.h.
#include "analyze/device/devices.h"
