// What the readers of ESMF's binary traces and of its text share. Private to this folder.
#pragma once

#include "read/reader.h"

// Of a PET's files, the first of these that gives any row is read.
enum source_rank { FROM_STREAM, FROM_PROFILE, FROM_RENAMED_PROFILE, FROM_LOG };

#define UNKNOWN_PHASE BYTES("UNKNOWN_ESMF_PHASE")
#define UNKNOWN_REGION BYTES("UNKNOWN_USER_REGION")

// Null when the heap fails.
struct candidate *add_pet_candidate(struct probe *probe, int64_t pet, enum source_rank rank);
// The PET of a file name that is `prefix` and digits, perhaps compressed; otherwise UNKNOWN.
int64_t pet_in_name(const char *name, const char *prefix);

// The id of a path in the worker's totals, whose figures start at zero. 0 when the heap fails.
uint32_t region_path(struct worker *worker, uint32_t parent, uint32_t name);
// Records that `count` durations had wrapped around and were read as 0.
void notice_wrapped(struct worker *worker, int64_t count, int64_t offset);
