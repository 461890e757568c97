#include "compare/jobs.h"

static bool is_named_as_rank(struct bytes name)
{
    static const char *const words[] = {"rank", "worker", "host", "node", "pet", "proc", "process", "gpu"};
    for (size_t end = 1; end < name.size; end++) {
        if (!is_digit(name.data[end]))
            continue;
        struct bytes start = {name.data, end - (memchr("-_.", name.data[end - 1], 3) != NULL)};
        for (size_t i = 0; i < COUNT_OF(words); i++)
            if (start.size >= strlen(words[i]) &&
                bytes_is_caseless(bytes_after(start, start.size - strlen(words[i])), words[i]))
                return true;
    }
    return false;
}

void job_signs_add(struct job_signs *signs, const struct worker_result *worker, bool waits, bool is_loop)
{
    struct bytes name = bytes_of(worker->input->name);
    CLEANUP(buffer_deinit) struct buffer stem = {.heap = signs->stems.heap};
    buffer_add_char(&stem, '/'); // a pool does not count the empty string
    for (size_t i = 0; i < name.size; i++)
        if (!is_digit(name.data[i]))
            buffer_add_char(&stem, name.data[i]);
    strpool_intern(&signs->stems, buffer_bytes(&stem));
    strpool_intern(&signs->names, name);
    signs->worker_count++;
    signs->stated_count += worker->rank != UNKNOWN;
    signs->waiting_count += waits;
    signs->named_count += is_named_as_rank(name);
    signs->has_loops |= is_loop;
}

// Traces of a loop whose names differ only in digits are processes of one program, or recordings of one process.
bool job_signs_show_ranks(const struct job_signs *signs)
{
    return signs->stated_count || signs->waiting_count == signs->worker_count ||
           signs->named_count == signs->worker_count ||
           (signs->has_loops && signs->stems.strings.count < signs->worker_count);
}
