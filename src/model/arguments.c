// Takes an event's arguments out of the store, merges those of its end event, and writes them as valid JSON.
#include "model/arguments.h"

struct arguments_reader arguments_reader_of(const struct worker *worker, struct heap *heap)
{
    return (struct arguments_reader){worker,
                                     {.args_store = &worker->trace.args_store, .heap = heap},
                                     {.heap = heap, .spelling = SPELL_COMPACT},
                                     {.heap = heap}};
}

// One object with the members of both. json_respell ignores a spare comma, and lets the later key win.
static struct bytes join(struct arguments_reader *reader, int64_t first, int64_t second)
{
    struct buffer *joined = &reader->joined;
    joined->count = 0;
    buffer_add(joined, args_store_read(&reader->args_store, first));
    size_t seam = joined->count;
    buffer_add(joined, args_store_read(&reader->args_store, second));
    if (!vec_reserve(joined->heap, joined, JSON_PADDING) || heap_failed(joined->heap))
        return BYTES("");
    joined->items[seam - 1] = joined->items[seam] = ',';
    return buffer_bytes(joined);
}

bool arguments_write(struct arguments_reader *reader, uint32_t attrs, struct buffer *out)
{
    const struct attr *own = worker_attr(reader->worker, attrs, ATTR_ARGS);
    const struct attr *of_end = worker_attr(reader->worker, attrs, ATTR_END_ARGS);
    if (!own && !of_end)
        return false;
    struct bytes text = own && of_end ? join(reader, own->integer, of_end->integer)
                                      : args_store_read(&reader->args_store, (own ? own : of_end)->integer);
    if (text.size)
        json_respell(&reader->speller, &(struct json_token){text.data, (uint32_t)text.size, JSON_OBJECT}, out);
    return text.size;
}
