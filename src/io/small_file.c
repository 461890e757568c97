#include "io/small_file.h"

enum { PIECE_BYTES = 16 * KIB, MOST_MIB = 256 };

struct error *small_file_read(struct file_ref file, struct buffer *out)
{
    CLEANUP(source_deinit) struct source source = {0};
    struct error *err = source_open(&source, file, SOURCE_TEXT);
    if (err)
        return err;
    for (size_t size = PIECE_BYTES; size == PIECE_BYTES; out->count += size) {
        if (source.offset > MOST_MIB * MIB)
            return error_new("it has more than %d MiB", MOST_MIB);
        if (!vec_reserve(out->heap, out, PIECE_BYTES))
            return error_no_memory();
        size = source_read(&source, out->items + out->count, PIECE_BYTES);
    }
    return source.fault.kind ? error_new("%s", source.fault.reason) : NULL;
}
