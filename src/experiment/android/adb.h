// A device, through the user's adb. Every call has a time limit, and any thread may make one.
#pragma once

#include "experiment/android/config.h"
#include "experiment/core/experiment.h"

// On the heap that was given, without CR or a byte order mark.
struct adb_reply {
    struct bytes text, errors;
    int status;
};

// Runs a line in the device's shell; pass each value through shell_word. It fails only if the line did not run to its
// end, whatever its status.
MUST_USE struct error *adb_shell(struct run_target *target, struct heap *heap, struct adb_reply *reply,
                                 const char *format, ...) PRINTF_LIKE(4, 5);
// The same, but a status other than 0 fails too. `text` may be null.
MUST_USE struct error *adb_must(struct run_target *target, struct heap *heap, struct bytes *text, const char *format,
                                ...) PRINTF_LIKE(4, 5);
// Runs `adb -s SERIAL` with the words, which end in null, and with time to move a large file. Its status must be 0.
MUST_USE struct error *adb_transfer(struct run_target *target, struct heap *heap, const char *const *words,
                                    struct bytes *text);
// Copies a file that only the device's shell may read.
MUST_USE struct error *adb_copy_out(struct run_target *target, struct heap *heap, const char *remote,
                                    const char *local);

// Fails, with what to do about it, unless the device is ready. One on the network is connected to first.
MUST_USE struct error *adb_attach(struct run_target *target);
MUST_USE struct error *adb_restart_server(struct run_target *target);
