// Native stacks, on x86-64: unwinds a copy of a stack, and takes such a copy from a live thread, whether or not it
// runs.
#pragma once

#include "record/native/address_space.h"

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

// Start one as `{.space = {objects, pid}}`.
struct stills {
    struct space space;
    int64_t loaded_ns;         // when the space was; set it to 0 after an exec
    struct map frame_pointers; // of sleeping threads that had to be stopped for it once, by where they sleep
    VEC(char) stack;
    struct trail trail;
    struct live_frames frames; // the result
};

void stills_deinit(struct stills *stills);
// A sleeping thread is mostly read as it lies. Any other is stopped for some microseconds. Returns 0 or an errno value.
int stills_take(struct stills *stills, int tid);
// For a thread that the calling thread traces, and that is stopped.
int stills_take_stopped(struct stills *stills, int tid);
