// What PyTorch's profiler writes beside its list of events.
#pragma once

#include "io/json/cursor.h"
#include "read/reader.h"

// Takes what it knows of a member of the top-level object.
void pytorch_read_member(struct worker *worker, const struct json_token *key, const struct json_token *value,
                         const struct json_scanner *scanner);
// From the value of "distributedInfo". What it lacks stays as it was.
void pytorch_read_ranks(const struct json_token *info, const struct json_scanner *scanner, int64_t *rank,
                        int64_t *world_size);
// Looks for "distributedInfo" after the events, where some versions write it.
void pytorch_find_rank(struct candidate *candidate, const struct json_scanner *scanner);
