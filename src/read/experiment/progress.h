#include "read/experiment/layout.h"
