#include "output/parquet/thrift.h"

#include "io/protobuf_write.h"

#include <assert.h>

static void add_field(struct thrift *thrift, int id, enum thrift_type type)
{
    if (id == THRIFT_ELEMENT)
        return;
    int step = id - thrift->last_ids[thrift->depth];
    assert(step > 0 && step < 16); // which is all that we need, and has the short form
    buffer_add_char(thrift->out, (char)(step << 4 | type));
    thrift->last_ids[thrift->depth] = id;
}

static void add_integer(struct thrift *thrift, int id, enum thrift_type type, int64_t value)
{
    add_field(thrift, id, type);
    pb_add_varint(thrift->out, (uint64_t)value << 1 ^ (uint64_t)(value >> 63));
}

void thrift_i32(struct thrift *thrift, int id, int64_t value) { add_integer(thrift, id, THRIFT_I32, value); }
void thrift_i64(struct thrift *thrift, int id, int64_t value) { add_integer(thrift, id, THRIFT_I64, value); }
void thrift_bool(struct thrift *thrift, int id, bool value)
{
    add_field(thrift, id, value ? THRIFT_TRUE : THRIFT_FALSE);
}

void thrift_binary(struct thrift *thrift, int id, struct bytes value)
{
    add_field(thrift, id, THRIFT_BINARY);
    pb_add_varint(thrift->out, value.size);
    buffer_add(thrift->out, value);
}

void thrift_list(struct thrift *thrift, int id, enum thrift_type type, size_t count)
{
    enum { LONG_LIST = 15 };
    add_field(thrift, id, THRIFT_LIST);
    buffer_add_char(thrift->out, (char)((count < LONG_LIST ? count : LONG_LIST) << 4 | type));
    if (count >= LONG_LIST)
        pb_add_varint(thrift->out, count);
}

void thrift_begin(struct thrift *thrift, int id)
{
    add_field(thrift, id, THRIFT_STRUCT);
    assert(thrift->depth + 1 < (int)COUNT_OF(thrift->last_ids));
    thrift->last_ids[++thrift->depth] = 0;
}

void thrift_end(struct thrift *thrift)
{
    buffer_add_char(thrift->out, 0);
    thrift->depth--;
}

void thrift_empty(struct thrift *thrift, int id)
{
    thrift_begin(thrift, id);
    thrift_end(thrift);
}
