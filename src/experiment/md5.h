// MD5, which is here only because Android Runner's progress files name their config by it.
#pragma once

#include "base/heap.h"

// In lower-case hexadecimal.
const char *md5_text(struct heap *heap, struct bytes data);
