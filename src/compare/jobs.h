// Tells the ranks of one job, of which the slowest counts, from separate jobs, whose times add up.
#pragma once

#include "pipeline/pipeline.h"

// What the workers of one side show. Start as `{.names.heap = heap, .stems.heap = heap}`.
struct job_signs {
    struct strpool names, stems; // a stem is a name without its digits
    size_t worker_count;
    size_t stated_count;  // of those that state a rank
    size_t waiting_count; // that wait for others
    size_t named_count;   // that are named as ranks are, such as "rank3"
    bool has_loops;       // some worker has steps or operators
};

void job_signs_add(struct job_signs *signs, const struct worker_result *worker, bool waits, bool is_loop);
bool job_signs_show_ranks(const struct job_signs *signs);
