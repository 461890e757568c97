// See coupled/tables.h.
#include "analyze/coupled/tables.h"
