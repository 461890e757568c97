#include "stats/distribution.h"
