// The system calls that a user chose, by name or by number.
#pragma once

#include "base/bytes.h"
#include "base/error.h"

enum { SYSCALL_LIMIT = 1024 };

struct syscalls {
    struct bytes names[SYSCALL_LIMIT]; // by number; empty for one that is newer than our list
    bool is_chosen[SYSCALL_LIMIT];
    size_t chosen_count;
};

// From a list such as "write,openat", or "all".
MUST_USE struct error *syscalls_choose(struct syscalls *syscalls, const char *list);
