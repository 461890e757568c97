// libdw and libelf, loaded when they are first needed: most users of the program have no use for them.
#pragma once

#include "base/error.h"

#include <elfutils/libdw.h>
#include <gelf.h>

// clang-format off
#define ELFUTILS_FUNCTIONS(X) \
    X(elf_version) X(elf_begin) X(elf_memory) X(elf_cntl) X(elf_end) X(elf_rawfile) X(elf_getphdrnum) X(elf_nextscn) \
    X(elf_getdata) X(elf_strptr) X(elf_getshdrstrndx) X(gelf_getphdr) X(gelf_getshdr) X(gelf_getsym) X(gelf_getnote) \
    X(dwarf_begin_elf) X(dwarf_end) X(dwarf_getcfi) X(dwarf_getcfi_elf) X(dwarf_cfi_end) X(dwarf_cfi_addrframe) \
    X(dwarf_frame_info) X(dwarf_frame_cfa) X(dwarf_frame_register) X(dwarf_nextcu) X(dwarf_offdie) X(dwarf_ranges) \
    X(dwarf_getfuncs) X(dwarf_dieoffset) X(dwarf_child) X(dwarf_siblingof) X(dwarf_tag) X(dwarf_haspc) \
    X(dwarf_attr_integrate) X(dwarf_formstring) X(dwarf_formudata) X(dwarf_getsrc_die) X(dwarf_lineno) \
    X(dwarf_linesrc) X(dwarf_getsrcfiles) X(dwarf_filesrc) X(dwarf_cu_info) X(dwarf_cu_getdwarf)
// clang-format on

struct elfutils {
#define ELFUTILS_POINTER(name) __typeof__(name) *name; // NOLINT(bugprone-macro-parentheses)
    ELFUTILS_FUNCTIONS(ELFUTILS_POINTER)
};

// The library stays loaded. The error names the package to install.
MUST_USE struct error *elfutils_load(struct elfutils *library);
