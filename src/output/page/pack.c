// Integers are LEB128 varints, zigzag-coded if signed; reals are little-endian doubles; texts follow their size.
#include "output/page/pack.h"

#include "io/codecs.h"

void pack_deinit(struct pack *pack) { buffer_deinit(&pack->out); }

void pack_real(struct pack *pack, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    for (int shift = 0; shift < 64; shift += 8)
        buffer_add_char(&pack->out, (char)(bits >> shift));
}

void pack_bytes(struct pack *pack, struct bytes text)
{
    pack_count(pack, text.size);
    buffer_add(&pack->out, text);
}

void pack_text_as(struct pack *pack, enum text_kind kind, struct bytes text)
{
    CLEANUP(buffer_deinit) struct buffer redacted = {.heap = pack->out.heap};
    pack_bytes(pack, pack->redactor ? redact(pack->redactor, kind, text, &redacted, pack->removals) : text);
}

struct bytes pack_finish(struct pack *pack, struct heap *heap)
{
    struct heap *scratch = pack->out.heap;
    CLEANUP(buffer_deinit) struct buffer packed = {.heap = scratch};
    struct deflater *deflater = deflater_create(scratch);
    if (deflater)
        deflater_add(deflater, buffer_bytes(&pack->out), true, &packed);
    heap_free(scratch, deflater);
    pack->out.count = 0;
    if (heap_failed(scratch))
        heap_fail(heap);
    struct bytes result = {heap_text(heap, buffer_bytes(&packed)), packed.count};
    return heap_failed(heap) ? BYTES("") : result;
}
