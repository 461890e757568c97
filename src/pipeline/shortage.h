// Tells a file that could not be read for want of memory or file descriptors from one that is at fault itself. A bad
// file costs its own worker. A shortage must cost none: the file is read again, and if that fails the command does.
#pragma once

#include "base/error.h"
#include "discover/discovery.h"
#include "model/notice.h"

// The first notice that a shortage caused, or null.
const struct notice *shortage_find(const struct notices *notices);
// The error for that notice, or null.
MUST_USE struct error *shortage_check(const struct notices *notices);
// Likewise, for the first file or folder that a shortage kept discovery from looking into.
MUST_USE struct error *shortage_check_discovery(const struct discovery *discovery);
