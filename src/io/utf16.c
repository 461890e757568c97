// UTF-16 to UTF-8. PowerShell's redirection writes it.
#include "base/arith.h"
#include "base/utf8.h"
#include "io/decoders.h"

enum { UNITS_AT_ONCE = 4096 };

struct utf16 {
    struct stream stream;
    bool big_endian, ended;
    uint32_t high; // a surrogate that waits for its partner
    char converted[3 * (UNITS_AT_ONCE + 2)];
    struct bytes unread;
};

static void convert_some(struct utf16 *utf16)
{
    unsigned char raw[2 * UNITS_AT_ONCE];
    size_t count = utf16->stream.below->read(utf16->stream.below, (char *)raw, sizeof raw);
    char *out = utf16->converted;
    for (size_t i = 0; i + 1 < count; i += 2) {
        uint32_t unit = (uint32_t)raw[i + !utf16->big_endian] << 8 | raw[i + utf16->big_endian];
        if (utf16->high && utf16_is_low(unit))
            unit = utf16_join(utf16->high, unit);
        else if (utf16->high)
            out += utf8_encode(UTF8_REPLACEMENT, out);
        utf16->high = utf16_is_high(unit) ? unit : 0;
        if (!utf16->high)
            out += utf8_encode(unit, out);
    }
    utf16->unread = bytes_between(utf16->converted, out);
    utf16->ended = count < sizeof raw;
    if (utf16->ended && (count % 2 || utf16->high))
        source_set_fault(utf16->stream.source, FAULT_CUT, "the UTF-16 text ends inside a character");
}

static size_t read_utf16(struct stream *stream, char *out, size_t size)
{
    struct utf16 *utf16 = (struct utf16 *)stream;
    size_t done = 0;
    while (done < size && (utf16->unread.size || !utf16->ended)) {
        if (!utf16->unread.size)
            convert_some(utf16);
        size_t count = min_size(size - done, utf16->unread.size);
        memcpy(out + done, utf16->unread.data, count);
        utf16->unread = bytes_after(utf16->unread, count);
        done += count;
    }
    return done;
}

bool utf16_push(struct source *source, bool big_endian)
{
    struct utf16 *utf16 = source_push(source, sizeof *utf16, read_utf16);
    if (utf16)
        utf16->big_endian = big_endian;
    return utf16 != NULL;
}
