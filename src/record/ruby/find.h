// Finding Ruby in a process, from its memory alone: no file is opened, so a container or an upgrade changes nothing.
#pragma once

#include "record/process/procfs.h"
#include "record/ruby/objects.h"

// The library or program that holds the interpreter.
struct ruby_image {
    const struct mapping *first; // null if the process has none
    char version[16];            // "" if it does not say
    int machine;                 // as ELF numbers architectures; 0 for any of 32 bits
};

// With `assume`, a program that shows no sign of Ruby is taken for a static build all the same.
struct ruby_image ruby_find_image(int pid, const struct mappings *mappings, bool assume);
// Fails, by name, for a version or an architecture that we do not know.
MUST_USE struct error *ruby_choose_layout(const struct ruby_image *image, const struct ruby_layout **layout);
// Fills in `vm`, whose pid and layout are set. False if the VM is not built yet. What `vm` holds already, such as the
// addresses in the process that this one was forked from, is tried first.
bool ruby_find_vm(const struct mappings *mappings, const struct ruby_image *image, struct ruby_vm *vm);
