// Trace Event JSON, from any producer.
#pragma once

#include "read/reader.h"

extern const struct reader trace_event_reader;
