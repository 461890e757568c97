// The top-level fields of a protobuf message that is a whole file, one at a time.
#pragma once

#include "io/protobuf.h"
#include "io/window.h"

// False at the end, and at a fault, which becomes the source's. The window then stays at the field's start.
static inline bool window_field(struct window *window, struct pb_field *field)
{
    window_need(window, PB_HEAD_MAX);
    struct pb_reader reader = pb_reader_of(window->unread);
    if (!pb_next_head(&reader, field)) {
        if (reader.fault)
            source_set_fault(&window->source, reader.fault == PB_CUT ? FAULT_CUT : FAULT_DAMAGED,
                             reader.fault == PB_CUT ? "the file ends inside a field" : pb_fault_text(reader.fault));
        return false;
    }
    size_t head = (size_t)(reader.at - window->unread.data);
    uint64_t size = pb_type(field) == PB_BYTES ? field->value : 0;
    if (size > WINDOW_LIMIT_BYTES) {
        source_set_fault(&window->source, FAULT_DAMAGED, "a field is larger than the limit of 64 MiB");
        return false;
    }
    if (!window_need(window, head + size)) {
        source_set_fault(&window->source, FAULT_CUT, "the file ends inside a field");
        return false;
    }
    field->bytes = bytes_after(window_take(window, head + size), head);
    return true;
}
