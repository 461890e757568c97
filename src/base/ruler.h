#include "base/intervals.h"
