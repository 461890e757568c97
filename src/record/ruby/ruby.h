// The threads of a running Ruby, and their stacks. The process is not stopped.
#pragma once

#include "record/process/remote.h"
#include "record/ruby/names.h"
#include "record/sampler.h"

// A frame of a thread's last stack.
struct ruby_frame {
    uint64_t iseq, ep, entry; // what tells it from another
    uint32_t code, name;      // a C method has no code, and a frame that is not shown has neither
};

struct ruby_thread {
    uint64_t address, ec;
    int inner_tid; // 0 if it has no kernel thread now
    bool is_main;

    // Where its stack was, and how much of each end to read, so that one system call gets it all.
    uint64_t stack_start, stack_end;
    size_t frame_bytes, value_bytes;
    VEC(struct ruby_frame) frames; // from the root
};

struct ruby_threads {
    struct ruby_thread *items;
    size_t count, capacity;
};

struct ruby {
    struct heap heap;
    struct ruby_vm vm;
    struct ruby_names names;
    struct remote_prefetch prefetch;
    struct ruby_threads threads, earlier;
    uint64_t ractor_link, ractor_threads, pthread_tid; // offsets that vary with the build; 0 if unknown

    VEC(char) frame_copy, value_copy;
    VEC(struct ruby_pending) pending;
    VEC(struct live_frame) stack; // the result of ruby_read_stack
};

// Null without memory.
struct ruby *ruby_create(struct ruby_vm vm);
void ruby_destroy(struct ruby *ruby);
// Brings `threads` up to date, in one system call if they are as they were. False if the VM is gone.
bool ruby_list_threads(struct ruby *ruby);
// Reads the stack into `ruby->stack`, where it is until the next call. False if it kept changing as it was read.
bool ruby_read_stack(struct ruby *ruby, struct ruby_thread *thread);
