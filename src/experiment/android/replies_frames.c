// `dumpsys gfxinfo PACKAGE framestats`. Android 12 added columns in the middle, so they are found by name.
#include "experiment/android/replies.h"

#include "base/arith.h"
#include "base/text.h"
#include "io/csv.h"

#include <math.h>

#define BLOCK_MARK "---PROFILEDATA---"

static int64_t integer_at(const struct csv *csv, int column)
{
    int64_t value;
    return text_to_integer(csv_field(csv, column), &value) ? value : UNKNOWN;
}

static void add_block(struct frame_log *log, struct bytes block)
{
    CLEANUP(heap_deinit) struct heap scratch = {0};
    struct csv csv;
    csv_init(&csv, &scratch, block);
    int flags = csv_column(&csv, "Flags"), start = csv_column(&csv, "IntendedVsync");
    int end = csv_column(&csv, "FrameCompleted"), deadline = csv_column(&csv, "FrameDeadline");
    log->has_deadlines |= deadline >= 0;
    while (csv_next(&csv)) {
        int64_t times[] = {integer_at(&csv, start), integer_at(&csv, end)};
        size_t known = strpool_size(&log->seen);
        if (strpool_intern(&log->seen, (struct bytes){(const char *)times, sizeof times}) < known)
            continue;
        log->row_count++;
        int64_t due_ns = integer_at(&csv, deadline);
        if (integer_at(&csv, flags) == 0 && times[0] >= 0 && times[0] < times[1] && times[1] < INT64_MAX)
            vec_push(log->seen.heap, &log->frames,
                     (struct frame_time){times[0], times[1], due_ns != UNKNOWN && times[1] > due_ns});
    }
}

void frame_log_add(struct frame_log *log, struct bytes text)
{
    // The figures of the whole process come before those of each window.
    double rendered = leading_number(line_after(text, "Total frames rendered:"));
    if (!isnan(rendered) || !(log->rendered > 0)) {
        log->rendered = rendered;
        log->janky = leading_number(line_after(text, "Janky frames:"));
        log->p50_ms = leading_number(line_after(text, "50th percentile:"));
        log->p99_ms = leading_number(line_after(text, "99th percentile:"));
    }
    for (const char *end; (end = bytes_find(text = text_after(text, BLOCK_MARK), BLOCK_MARK));
         text = text_after(text, BLOCK_MARK))
        add_block(log, bytes_between(text.data, end));
}
