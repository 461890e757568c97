// Recognises a saved run by its first bytes, and refuses to read it as a worker.
#include "read/saved/reader.h"

static bool sniff(struct probe *probe)
{
    return bytes_starts(probe->head, SAVED_MAGIC_START) && probe_add_candidate(probe);
}

static struct error *refuse(const struct input_file *input, const struct read_options *options, struct worker *worker)
{
    (void)input, (void)options, (void)worker;
    return error_new("a saved run has tables but no events; use the traces that it was saved from");
}

const struct reader saved_reader = {.format = "saved", .sniff = sniff, .read = refuse};
