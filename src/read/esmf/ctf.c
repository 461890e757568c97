// Decodes by the fixed layouts of ESMF's trace versions 0.4 and 0.6, rather than by interpreting the metadata.
#include "read/esmf/ctf.h"

#include "base/arith.h"

// ---- Packets

enum {
    UUID_AT = 4,
    SIZES_AT = 40,
    HOST_AT = 48,
    LONGEST_HEADER = HOST_AT + 256 + 8, // ESMF's host names have at most 100 bytes
    PAYLOAD_AT = 16,
    CALL_BYTES = PAYLOAD_AT + 2,
    CALL_STRIDE = 24,
};

// The model keeps times below this, which is the year 2116.
#define TIME_LIMIT_NS (UINT64_C(1) << 62)

static const struct fault cut_packet = {FAULT_CUT, "the file ends inside a packet"};

static size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

struct fault packet_header_read(struct bytes bytes, struct packet_header *header)
{
    if (memcmp(bytes.data, PACKET_MAGIC, min_size(bytes.size, strlen(PACKET_MAGIC))) != 0)
        return (struct fault){FAULT_DAMAGED, "a packet does not start with the magic number"};
    size_t size = min_size(bytes.size, LONGEST_HEADER);
    const char *host_end = size > HOST_AT ? memchr(bytes.data + HOST_AT, 0, size - HOST_AT) : NULL;
    size_t pet_at = host_end ? round_up((size_t)(host_end + 1 - bytes.data), 4) : size;
    if (pet_at + 4 > size)
        return size < LONGEST_HEADER ? cut_packet : (struct fault){FAULT_DAMAGED, "a packet's host name has no end"};
    *header = (struct packet_header){.header_bytes = pet_at + 4,
                                     .packet_bytes = unsigned_at(bytes.data + SIZES_AT, 4) / 8,
                                     .content_bytes = unsigned_at(bytes.data + SIZES_AT + 4, 4) / 8,
                                     .host = bytes_between(bytes.data + HOST_AT, host_end),
                                     .pet = (int64_t)unsigned_at(bytes.data + pet_at, 4)};
    if (header->header_bytes > header->content_bytes || header->content_bytes > header->packet_bytes)
        return (struct fault){FAULT_DAMAGED, "a packet's sizes contradict each other"};
    return (struct fault){0};
}

enum trace_version packet_version(struct bytes bytes)
{
    struct bytes uuid = bytes_after(bytes, min_size(bytes.size, UUID_AT));
    if (bytes_starts(uuid, "\x21\xc4\xe0\x78"))
        return VERSION_0_6;
    return bytes_starts(uuid, "\x0f\x3c\xe8\xba") ? VERSION_0_4 : VERSION_UNKNOWN;
}

// A fault of the decompression is the cause of the cut that follows it.
static bool stop(struct packet_reader *packets, struct fault fault, size_t position)
{
    struct fault below = packets->window->source.fault;
    packets->fault = below.kind && fault.kind != FAULT_DAMAGED ? below : fault;
    packets->fault_offset = window_offset(packets->window) + position;
    return false;
}

static bool next_packet(struct packet_reader *packets)
{
    if (packets->packet_is_cut)
        return stop(packets, cut_packet, packets->packet_bytes);
    window_take(packets->window, packets->packet_bytes);
    packets->packet_bytes = 0;
    window_need(packets->window, LONGEST_HEADER);
    struct bytes bytes = packets->window->unread;
    struct packet_header header = {0};
    struct fault fault = bytes.size ? packet_header_read(bytes, &header) : (struct fault){0};
    if (!bytes.size || fault.kind)
        return stop(packets, fault, 0);
    if (header.packet_bytes > WINDOW_LIMIT_BYTES)
        return stop(packets, (struct fault){FAULT_DAMAGED, "a packet is larger than the limit of 64 MiB"}, 0);
    window_need(packets->window, header.packet_bytes);
    bytes = packets->window->unread;
    packets->content = (struct bytes){bytes.data, min_size(bytes.size, header.content_bytes)};
    packets->packet_bytes = min_size(bytes.size, header.packet_bytes);
    packets->content_is_cut = bytes.size < header.content_bytes;
    packets->packet_is_cut = bytes.size < header.packet_bytes;
    packets->position = round_up(header.header_bytes, 8);
    return true;
}

static void skip_calls(struct packet_reader *packets)
{
    const char *data = packets->content.data;
    size_t start = packets->position, at = start, size = packets->content.size;
    unsigned kinds = 0;
    for (; at + CALL_BYTES <= size; at += CALL_STRIDE) {
        unsigned kind = (unsigned char)data[at];
        if (kind - EVENT_ENTER > 1 || unsigned_at(data + at + 8, 8) >= TIME_LIMIT_NS)
            break;
        kinds |= kind;
    }
    if (at == start)
        return;
    packets->has_calls |= kinds & EVENT_ENTER; // the two kinds have no bit in common
    packets->event_count += (int64_t)((at - start) / CALL_STRIDE);
    packets->last_ns = (int64_t)unsigned_at(data + at - CALL_STRIDE + 8, 8);
    packets->position = at;
}

static bool read_event(struct packet_reader *packets, struct ctf_event *event)
{
    static const struct event_layout {
        uint8_t fixed_bytes, strings;
    } layouts[EVENT_KINDS] = {
        [EVENT_PROLOGUE_ENTER] = {6, 0}, [EVENT_EPILOGUE_EXIT] = {6, 0}, [EVENT_PHASE_ENTER] = {6, 0},
        [EVENT_PHASE_EXIT] = {6, 0},     [EVENT_NAMED_ENTER] = {0, 1},   [EVENT_NAMED_EXIT] = {0, 1},
        [EVENT_DEFINE] = {10, 1},        [EVENT_ENTER] = {2, 0},         [EVENT_EXIT] = {2, 0},
        [EVENT_COMPONENT] = {4, 4},      [EVENT_MEMORY] = {8, 0},        [EVENT_CLOCK] = {7, 0},
        [EVENT_MPI_WAIT] = {16, 0},      [EVENT_PROFILE] = {64, 0},
    };
    const char *data = packets->content.data;
    size_t at = packets->position, size = packets->content.size;
    unsigned kind = (unsigned char)data[at];
    bool is_old = packets->version == VERSION_0_4;
    if (kind >= (is_old ? EVENT_MPI_WAIT : EVENT_KINDS))
        return stop(packets, (struct fault){FAULT_DAMAGED, "an event is of no known kind"}, at);
    size_t strings_at = at + PAYLOAD_AT + (is_old && kind == EVENT_DEFINE ? 2 : layouts[kind].fixed_bytes);
    size_t end = strings_at;
    for (int i = 0; i < layouts[kind].strings && end <= size; i++)
        end += strnlen(data + end, size - end) + 1;
    if (end > size)
        return stop(packets,
                    packets->content_is_cut ? cut_packet
                                            : (struct fault){FAULT_DAMAGED, "an event runs past the end of its packet"},
                    at);
    uint64_t time_ns = unsigned_at(data + at + 8, 8);
    if (time_ns >= TIME_LIMIT_NS)
        return stop(packets, (struct fault){FAULT_DAMAGED, "an event's time is out of range"}, at);
    *event = (struct ctf_event){kind, (int64_t)time_ns, (int64_t)(window_offset(packets->window) + at),
                                data + at + PAYLOAD_AT, data + strings_at};
    if (!packets->event_count++)
        packets->first_ns = event->time_ns;
    packets->last_ns = event->time_ns;
    packets->has_calls |= kind == EVENT_ENTER || (is_old && kind == EVENT_PHASE_ENTER);
    packets->position = round_up(end, 8);
    return true;
}

bool packets_next(struct packet_reader *packets, struct ctf_event *event)
{
    do {
        if (packets->skips_calls && packets->event_count)
            skip_calls(packets);
        if (packets->position < packets->content.size)
            return read_event(packets, event);
    } while (next_packet(packets));
    return false;
}

// ---- The metadata

// ESMF's whole metadata has 11 kB, and states its version in the first 3.
enum { FIRST_BYTES = 4096, MOST_BYTES = 65536 };

static bool find_version(struct bytes text, struct esmf_metadata *metadata)
{
    const char *key = bytes_find(text, "esmf_trace_version");
    if (!key)
        return false;
    struct bytes rest = bytes_between(key, text.data + text.size), part;
    bytes_split(&rest, '"', &part); // the key
    if (!bytes_split(&rest, '"', &part) || !rest.data)
        return false;
    metadata->kind = METADATA_ESMF;
    metadata->version = bytes_is(part, "0.6") ? VERSION_0_6 : bytes_is(part, "0.4") ? VERSION_0_4 : VERSION_UNKNOWN;
    memcpy(metadata->stated, part.data, min_size(part.size, sizeof metadata->stated - 1));
    return true;
}

static struct esmf_metadata metadata_at(struct file_ref file)
{
    struct esmf_metadata metadata = {METADATA_MISSING};
    CLEANUP(source_deinit) struct source source = {0};
    struct error *err = source_open(&source, file, SOURCE_TEXT);
    if (err) {
        error_destroy(err);
        return metadata;
    }
    char text[MOST_BYTES];
    size_t size = source_read(&source, text, FIRST_BYTES);
    if (size && !find_version((struct bytes){text, size}, &metadata)) {
        size += source_read(&source, text + size, sizeof text - size);
        if (!find_version((struct bytes){text, size}, &metadata))
            metadata.kind = METADATA_FOREIGN;
    }
    return metadata;
}

struct esmf_metadata metadata_beside(struct heap *heap, struct file_ref stream)
{
    static const char *const names[] = {"metadata", "metadata.gz", "metadata.zst"};
    struct esmf_metadata metadata = {METADATA_MISSING};
    for (size_t i = 0; !file_is_spooled(stream) && metadata.kind == METADATA_MISSING && i < COUNT_OF(names); i++)
        metadata = metadata_at(file_beside(heap, stream, names[i]));
    return metadata;
}
