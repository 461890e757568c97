// Thrift's compact protocol, in which Parquet describes pages and files. Private to this folder.
#pragma once

#include "base/buffer.h"

#include <stdint.h>

enum thrift_type {
    THRIFT_TRUE = 1,
    THRIFT_FALSE = 2,
    THRIFT_I32 = 5,
    THRIFT_I64 = 6,
    THRIFT_BINARY = 8,
    THRIFT_LIST = 9,
    THRIFT_STRUCT = 12
};

// Start as `{.out = out}`, and write an outermost struct as an element. Within a struct, ids must rise.
struct thrift {
    struct buffer *out;
    int last_ids[8], depth;
};

// The id of a list's element.
enum { THRIFT_ELEMENT = 0 };

void thrift_i32(struct thrift *thrift, int id, int64_t value);
void thrift_i64(struct thrift *thrift, int id, int64_t value);
void thrift_bool(struct thrift *thrift, int id, bool value);
void thrift_binary(struct thrift *thrift, int id, struct bytes value);
// Its elements follow.
void thrift_list(struct thrift *thrift, int id, enum thrift_type type, size_t count);
void thrift_begin(struct thrift *thrift, int id);
void thrift_end(struct thrift *thrift);
// A struct without fields, as the arms of Parquet's unions are.
void thrift_empty(struct thrift *thrift, int id);
