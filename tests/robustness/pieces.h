// The parsers of text that comes from a device or a process, and never from a file.
#pragma once

#include "base/bytes.h"

// Gives the text to each of them.
void parse_replies(struct bytes input);
