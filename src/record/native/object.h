// Programs and libraries, each opened once for all the processes that map it. Addresses here are the file's own.
#pragma once

#include "base/error.h"
#include "base/library.h"
#include "base/map.h"
#include "base/strpool.h"
#include "record/native/demangle.h"
#include "record/process/procfs.h"
#include "record/sampler.h"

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

// libdw and libelf, loaded when they are first needed: most users of the program have no use for them.
struct elfutils {
    ELFUTILS_FUNCTIONS(LIBRARY_POINTER)
};

// A range of code, and what it belongs to.
struct extent {
    uint64_t start, end;
    uint64_t owner;   // the offset of a DWARF entry; for a symbol, its rank among its aliases
    const char *name; // of a symbol
};

struct extents {
    struct extent *items;
    size_t count, capacity;
};

void extents_sort(struct heap *heap, struct extents *extents);
// The last of those that hold the address, or null.
const struct extent *extents_find(const struct extents *extents, uint64_t address);

struct object {
    struct objects *all;
    const char *path;
    Elf *elf, *debug_elf; // either may be null
    Dwarf *dwarf;
    Dwarf_CFI *unwind_table;
    VEC(GElf_Phdr) segments;
    struct extents symbols;

    struct map rules;                  // see unwind.c
    struct map places, unit_functions; // caches of frames by address, and of functions by compilation unit
    struct extents units;
    bool has_units;
};

// Work that cannot wait while a file's debug data is read, which can take a good part of a second. `call` comes on the
// thread that asked for the data, does what is due, and returns when it is next wanted. It must not use the objects.
struct urgent_work {
    int64_t (*call)(void *context); // may be null
    void *context;
};

// Start it zeroed; it must not move after objects_init.
struct objects {
    struct heap heap;
    struct elfutils library;
    struct cxx_demangler demangler;
    const char *debug_folder;
    struct urgent_work urgent; // the caller's to set
    struct strpool keys, texts;
    VEC(struct object *) by_key;
    VEC(struct live_frame) frames; // of every place that was looked up
    VEC(struct extents) functions; // of every unit that was
    VEC(struct unwind_rule) rules; // likewise
    VEC(struct unwind_step) steps; // the rules' expressions
    struct buffer text;
};

MUST_USE struct error *objects_init(struct objects *objects, const char *debug_folder);
void objects_deinit(struct objects *objects);
// The object behind a mapping of the process, or null if it is no file. One that cannot be read has only a path.
struct object *objects_open(struct objects *objects, int pid, const struct mapping *mapping);
// Interns the text that was gathered in `objects->text`, and empties it.
struct bytes objects_take_text(struct objects *objects);

// Between the file's addresses and those of a process that has this mapping of it. False if the mapping lacks it.
bool object_address(const struct object *object, const struct mapping *mapping, uint64_t live, uint64_t *address);
bool object_offset(const struct object *object, uint64_t address, uint64_t *file_offset);

// Calls `visit` with the contents of each note of this owner and type.
void object_each_note(const struct elfutils *library, Elf *elf, const char *owner, uint32_t type,
                      void (*visit)(void *context, struct bytes contents), void *context);

// The frames at an address, the innermost of any inlined calls first. They are valid until the next call.
const struct live_frame *object_frames_at(struct object *object, uint64_t address, size_t *count);
