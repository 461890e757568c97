// Appends fields in the protobuf wire format. A message within a field is built in a buffer of its own, or between
// pb_open and pb_close.
#pragma once

#include "base/buffer.h"
#include "io/protobuf.h"

void pb_add_varint(struct buffer *out, uint64_t value);
// Leaves out a zero, as protobuf 3 does. A negative number takes ten bytes.
void pb_add_integer(struct buffer *out, uint32_t number, int64_t value);
void pb_add_fixed64(struct buffer *out, uint32_t number, uint64_t value);
// Writes even empty bytes, as an element of a repeated field needs.
void pb_add_bytes(struct buffer *out, uint32_t number, struct bytes value);
// Leaves out empty text, and replaces invalid UTF-8, for which decoders refuse the whole message.
void pb_add_string(struct buffer *out, uint32_t number, struct bytes text);

// What is added between these two is the field's contents: a message, or packed varints.
size_t pb_open(struct buffer *out, uint32_t number);
void pb_close(struct buffer *out, size_t opened);
