// The line that starts a sample in the text of `perf script`. Private to this folder.
//
//     io worker 2 311/314 [001] 714.687512:    1003009 cpu-clock:u: rest
//
// Any part may be absent, and the command's name may look like any of the others.
#pragma once

#include "base/bytes.h"

#include <stdint.h>

struct perf_header {
    struct bytes comm, event, rest;    // the event is without its last colon
    int64_t pid, tid, time_ns, period; // or UNKNOWN
    int32_t cpu;                       // or -1
};

bool perf_read_timed_header(struct bytes line, struct perf_header *header);
bool perf_read_untimed_header(struct bytes line, struct perf_header *header);

// What follows the address in the line of a frame, trimmed. False if it does not start with one.
bool perf_after_address(struct bytes line, struct bytes *rest);
// For a line that is no header.
bool perf_is_frame(struct bytes line);
