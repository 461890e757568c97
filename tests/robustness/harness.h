// Runs the program's commands in this process, on files that are made from a string of bytes. It aborts if one ends in
// a way that the manual does not allow.
#pragma once

#include "base/bytes.h"

// The program's own `main`.
int program_main(int argc, char **argv);

struct target;

// Makes a folder below TMPDIR for the files, which is removed at exit. Exits if there is no such target.
const struct target *harness_open(const char *name);
// Runs all of the target's commands, or one that the input's size picks.
void harness_run(const struct target *target, struct bytes input, bool all);
// Only reads the target's files, from memory.
void harness_read(const struct target *target, struct bytes input);
