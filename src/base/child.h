// Other programs, started by argument vector and never through a shell.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdint.h>
#include <sys/types.h>

// What a standard stream of the child is. Any greater value is a descriptor of ours, which stays open.
enum { CHILD_INHERIT = 0, CHILD_NULL = -1, CHILD_PIPE = -2 };

struct child_plan {
    const char *const *argv;        // ends in null; the program is searched for in PATH
    const char *const *environment; // may be null: "NAME=value" to add or replace, or "NAME" to remove; ends in null
    const char *folder;             // may be null
    int streams[3];                 // input, output, errors
    bool own_group;                 // so that the terminal's Ctrl-C misses it, and child_signal reaches its children
    const char *program;            // may be null: its path, if it has been searched for already
    bool own_session;               // so that it has no terminal to ask on. Not with `own_group`
};

struct child {
    pid_t pid;    // 0 once it has been waited for
    int pipes[3]; // our ends, or -1
    bool own_group;
};

// Our whole environment with changes as a plan has them. It borrows their text.
const char *const *child_environment(struct heap *heap, const char *const *changes);

// The error names the program and the reason.
MUST_USE struct error *child_start(struct child *child, const struct child_plan *plan);
void child_signal(const struct child *child, int signal_number);
// Closes the pipes and waits. Returns the exit status as a shell would: 128 plus the signal, if one ended it.
int child_wait(struct child *child);
// Kills it if it has not been waited for.
void child_deinit(struct child *child);

// Start the buffers on a heap.
struct child_result {
    struct buffer output, errors;
    int status;
};

// Runs it to its end with pipes for all three streams, or for `timeout_ns` if that is not 0: then it is killed, which
// is an error. A status other than 0 is not.
MUST_USE struct error *child_run(struct child_plan plan, struct bytes input, int64_t timeout_ns,
                                 struct child_result *result);
