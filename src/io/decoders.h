// The stages that source.c stacks on a file. Each returns false without memory.
#pragma once

#include "io/source.h"

bool gzip_push(struct source *source);
bool zstd_push(struct source *source);
bool utf16_push(struct source *source, bool big_endian);
