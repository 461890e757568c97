// What reading dropped, repaired or passed over.
#pragma once

#include "analyze/analysis.h"

#define NOTICES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(kind, TEXT, KEY, "A stable word for what was met.") \
    X(severity, TEXT, KEY, "`loss` if figures lack something, `repair` if the input was mended, or else `note`.") \
    X(count, COUNT, SUM, "How often it was met.") \
    X(first_offset, NUMBER, SAME, "Where it was first met, in bytes of the decompressed file.") \
    X(file, TEXT, SAME, "The file.") \
    X(message, TEXT, SAME, "What happened, and what was done about it.")

struct notices_row {
    NOTICES_COLUMNS(ROW_FIELD)
};

extern const struct analysis notices_analysis;
