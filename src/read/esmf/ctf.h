// ESMF's use of the Common Trace Format: the packets and events of one PET's stream, and the file `metadata` beside it.
#pragma once

#include "io/window.h"

#define PACKET_MAGIC "\xc1\x1f\xfc\xc1"

enum trace_version { VERSION_UNKNOWN, VERSION_0_4, VERSION_0_6 };

enum event_kind {
    EVENT_PROLOGUE_ENTER,
    EVENT_EPILOGUE_EXIT,
    EVENT_PHASE_ENTER,
    EVENT_PHASE_EXIT,
    EVENT_NAMED_ENTER,
    EVENT_NAMED_EXIT,
    EVENT_DEFINE,
    EVENT_ENTER,
    EVENT_EXIT,
    EVENT_COMPONENT,
    EVENT_MEMORY,
    EVENT_CLOCK,
    EVENT_MPI_WAIT,
    EVENT_PROFILE,
    EVENT_KINDS
};

// It has been checked: the payload holds all the fixed fields of its kind, and then its strings, each ending in NUL.
struct ctf_event {
    enum event_kind kind;
    int64_t time_ns, offset;
    const char *payload, *strings;
};

// A little-endian integer of up to 8 bytes.
static ALWAYS_INLINE uint64_t unsigned_at(const char *at, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, at, size);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    value = __builtin_bswap64(value);
#endif
    return value;
}

struct packet_header {
    size_t header_bytes, content_bytes, packet_bytes;
    struct bytes host;
    int64_t pet;
};

// Reads the header that `bytes` start with.
struct fault packet_header_read(struct bytes bytes, struct packet_header *header);
// The version that the uuid of the packet at the start of `bytes` stands for.
enum trace_version packet_version(struct bytes bytes);

// Start as `{.window = window, .version = version}`.
struct packet_reader {
    struct window *window;
    enum trace_version version;
    bool skips_calls; // enter and exit events, which are nearly all of a full trace, are counted but not given

    int64_t event_count, first_ns, last_ns;
    bool has_calls; // an enter event was met
    struct fault fault;
    uint64_t fault_offset;

    struct bytes content;          // of the packet in hand, as far as the file holds it
    size_t position, packet_bytes; // likewise
    bool content_is_cut, packet_is_cut;
};

// False at the end, or after setting the fault. The event holds until the next call.
bool packets_next(struct packet_reader *packets, struct ctf_event *event);

// ---- The metadata. It is a constant of each ESMF release, so only its version is read

struct esmf_metadata {
    enum { METADATA_MISSING, METADATA_FOREIGN, METADATA_ESMF } kind;
    enum trace_version version;
    char stated[32]; // the version as it is written
};

struct esmf_metadata metadata_beside(struct heap *heap, struct file_ref stream);
