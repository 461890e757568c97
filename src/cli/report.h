// See cli/page.h.
#pragma once

#include "cli/page.h"
