// A file that `save` wrote. It holds tables and no events, so discovery only lists it, and the pipeline reads it.
#pragma once

#include "read/reader.h"

// The first byte is no text, and the line breaks show a transfer that converted them.
#define SAVED_MAGIC "\x89tracelode\r\n\x1a\n"
// What tells the format even after such a transfer.
#define SAVED_MAGIC_START "\x89tracelode"

extern const struct reader saved_reader;
