// The arguments of spans and marks, of a worker that was read with NEED_ARGS.
#pragma once

#include "io/json/respell.h"
#include "model/worker.h"

// It belongs to one thread, and lives on its heap.
struct arguments_reader {
    const struct worker *worker;
    struct args_store_reader args_store;
    struct json_speller speller;
    struct buffer joined;
};

struct arguments_reader arguments_reader_of(const struct worker *worker, struct heap *heap);
// Appends them as one compact, valid JSON object. Returns false, and appends nothing, if there are none.
bool arguments_write(struct arguments_reader *reader, uint32_t attrs, struct buffer *out);
