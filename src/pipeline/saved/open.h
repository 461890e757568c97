#include "pipeline/saved/read.h"
