// Follows a copy of a stack to its root: by the unwind tables that exceptions use, and where code has none, as that of
// a JIT compiler, by frame pointers. For x86-64.
#pragma once

#include "record/native/space.h"

#ifdef __x86_64__
enum { CAN_UNWIND = 1 };
#else
enum { CAN_UNWIND = 0 };
#endif

// As DWARF numbers them.
enum { REGISTER_FP = 6, REGISTER_SP = 7, REGISTER_PC = 16, REGISTER_COUNT };

struct registers {
    uint64_t values[REGISTER_COUNT];
    uint32_t known; // a bit for each
};

static inline void registers_set(struct registers *registers, size_t number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= 1u << number;
}

// `stack` begins at the stack pointer. The trail is on the objects' heap.
void unwind(struct space *space, struct registers registers, struct bytes stack, struct trail *trail);
