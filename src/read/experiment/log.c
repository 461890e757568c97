// A line of the log is a date, a time and a message. A resumed experiment may repeat its warnings.
#include "read/experiment/log.h"

#include "read/experiment/layout.h"

enum { MOST_WARNINGS_QUOTED = 20 };

void experiment_log_read(struct file_ref file, struct worker *worker)
{
    file.watch = NULL; // the figures do not depend on it
    CLEANUP(heap_deinit) struct heap scratch = {0};
    struct buffer log = {.heap = &scratch}, quoted = {.heap = &scratch};
    struct strpool warnings = {.heap = &scratch};
    error_destroy(file_type_of(file) ? small_file_read(file, &log) : NULL);
    for (struct bytes rest = buffer_bytes(&log), line, stamp; bytes_split(&rest, '\n', &line);) {
        bytes_split(&line, ' ', &stamp);
        bytes_split(&line, ' ', &stamp);
        if (!line.data || !bytes_starts(line, LOG_WARNING))
            continue;
        struct bytes warning = bytes_trim(bytes_after(line, strlen(LOG_WARNING)));
        size_t known_count = warnings.strings.count;
        if (strpool_intern(&warnings, warning) > known_count && known_count < MOST_WARNINGS_QUOTED)
            buffer_format(&quoted, "%s%.*s", known_count ? ". " : "", BYTES_ARG(warning));
    }
    if (warnings.strings.count > MOST_WARNINGS_QUOTED)
        buffer_format(&quoted, ". And %zu more", warnings.strings.count - MOST_WARNINGS_QUOTED);
    worker_notice(worker, NOTICE_run_warned, (int64_t)warnings.strings.count, UNKNOWN, buffer_text(&quoted));
    if (heap_failed(&scratch))
        heap_fail(&worker->heap);
}
