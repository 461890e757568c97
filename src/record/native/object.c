// Reads ELF files and their DWARF with elfutils. Symbols, compilation units and functions are sorted ranges of
// addresses that are searched by bisection, and the frames at each address are cached.
#include "record/native/object.h"

#include "base/arith.h"
#include "base/machine.h"
#include "base/sort.h"
#include "record/process/ptrace.h"
#include "record/process/remote.h"

#include <dwarf.h>
#include <errno.h>
#include <isa-l/crc.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

// ---- Loading elfutils

static const struct library libdw = {
    "native stacks need elfutils' libdw (on Debian, the package libdw1; on conda-forge, elfutils)",
    LIBRARY_FILES("libdw.so.1"), // which brings libelf
    LIBRARY_NAMES(ELFUTILS_FUNCTIONS)};

static struct error *elfutils_load(struct elfutils *library)
{
    struct error *err = library_load(&libdw, library);
    if (!err)
        library->elf_version(EV_CURRENT);
    return err;
}

// ---- Separate debug files, where gdb looks for them

// Takes the descriptor, which may be -1.
static Elf *object_open_elf(const struct elfutils *library, int fd)
{
    if (fd < 0)
        return NULL;
    // A mapping faults if the file is overwritten, as by cp, so all but the largest files are copied.
    struct stat status;
    bool copies = fstat(fd, &status) == 0 && (size_t)status.st_size < 32 * MIB;
    Elf *elf = library->elf_begin(fd, copies ? ELF_C_READ : ELF_C_READ_MMAP, NULL);
    if (elf && library->elf_cntl(elf, ELF_C_FDREAD) != 0) { // it makes that copy, and lets go of the descriptor
        library->elf_end(elf);
        elf = NULL;
    }
    close(fd);
    return elf;
}

static void keep_note(void *context, struct bytes contents) { *(struct bytes *)context = contents; }

static struct bytes build_id(const struct elfutils *library, Elf *elf)
{
    struct bytes id = {0};
    object_each_note(library, elf, "GNU", NT_GNU_BUILD_ID, keep_note, &id);
    return id;
}

// A file's name, and then its checksum in the last four bytes.
static struct bytes debug_link(const struct elfutils *library, Elf *elf)
{
    size_t names;
    if (library->elf_getshdrstrndx(elf, &names) != 0)
        return (struct bytes){0};
    for (Elf_Scn *section = NULL; (section = library->elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name =
            library->gelf_getshdr(section, &header) ? library->elf_strptr(elf, names, header.sh_name) : NULL;
        Elf_Data *data = name && strcmp(name, ".gnu_debuglink") == 0 ? library->elf_getdata(section, NULL) : NULL;
        if (data && data->d_buf && data->d_size > 4 && memchr(data->d_buf, 0, data->d_size - 4))
            return (struct bytes){data->d_buf, data->d_size};
    }
    return (struct bytes){0};
}

// Whether the debug file matches by build id or checksum. One from another build would give wrong names.
static bool belongs(const struct elfutils *library, Elf *candidate, struct bytes id, struct bytes link)
{
    if (id.size)
        return bytes_equal(id, build_id(library, candidate));
    size_t size;
    const unsigned char *whole = (const unsigned char *)library->elf_rawfile(candidate, &size);
    return whole && link.size && crc32_gzip_refl(0, whole, size) == half_at(link.data, link.size - 4);
}

// The file that holds what was stripped from the object, by its build id or its debug link; or null.
static Elf *object_open_debug_file(const struct object *object, int pid)
{
    const struct elfutils *library = &object->all->library;
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct bytes id = build_id(library, object->elf), link = debug_link(library, object->elf);
    const char *slash = strrchr(object->path, '/');
    const char *folder = slash ? heap_text(&heap, bytes_between(object->path, slash)) : "";
    struct buffer hex = {.heap = &heap};
    for (size_t i = 0; i < id.size; i++)
        buffer_format(&hex, i == 1 ? "/%02x" : "%02x", (unsigned char)id.data[i]);

    VEC(const char *) paths = {0};
    const char *roots[] = {object->all->debug_folder, "/usr/lib/debug"};
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        if (roots[i] && id.size)
            vec_push(&heap, &paths, heap_format(&heap, "%s/.build-id/%s.debug", roots[i], buffer_text(&hex)));
        if (roots[i] && link.size) {
            vec_push(&heap, &paths, heap_format(&heap, "%s%s/%s", roots[i], folder, link.data));
            vec_push(&heap, &paths, heap_format(&heap, "%s/%s", roots[i], link.data));
        }
    }
    if (link.size) {
        vec_push(&heap, &paths, heap_format(&heap, "%s/.debug/%s", folder, link.data));
        vec_push(&heap, &paths, heap_format(&heap, "%s/%s", folder, link.data));
    }
    VEC_EACH (path, &paths) {
        Elf *candidate = object_open_elf(library, proc_open_file(pid, *path));
        if (candidate && belongs(library, candidate, id, link))
            return candidate;
        library->elf_end(candidate);
    }
    return NULL;
}

// ---- Objects and their symbols

static bool extent_before(const void *a, const void *b, const void *context)
{
    (void)context;
    const struct extent *left = a, *right = b;
    return left->start != right->start ? left->start < right->start : left->owner < right->owner;
}

void extents_sort(struct heap *heap, struct extents *extents) { vec_sort(heap, extents, extent_before, NULL); }

const struct extent *extents_find(const struct extents *extents, uint64_t address)
{
    enum { MOST_NESTED = 8 }; // hand-written code has symbols within symbols
    size_t low = 0, high = extents->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (extents->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t back = 1; back <= low && back <= MOST_NESTED; back++)
        if (address < extents->items[low - back].end)
            return &extents->items[low - back];
    return NULL;
}

struct error *objects_init(struct objects *objects, const char *debug_folder)
{
    objects->debug_folder = debug_folder;
    objects->keys.heap = objects->texts.heap = objects->text.heap = &objects->heap;
    return elfutils_load(&objects->library);
}

void objects_deinit(struct objects *objects)
{
    const struct elfutils *library = &objects->library;
    VEC_EACH (each, &objects->by_key) {
        const struct object *object = *each;
        if (!object)
            continue;
        library->dwarf_cfi_end(object->unwind_table);
        library->dwarf_end(object->dwarf);
        library->elf_end(object->debug_elf);
        library->elf_end(object->elf);
    }
    heap_deinit(&objects->heap);
}

struct bytes objects_take_text(struct objects *objects)
{
    uint32_t id = strpool_intern(&objects->texts, buffer_bytes(&objects->text));
    objects->text.count = 0;
    return strpool_get(&objects->texts, id);
}

// Of aliases, the one that a programmer would call ranks highest: `malloc` over `__libc_malloc`.
static uint64_t rank_of(const GElf_Sym *symbol, const char *name)
{
    uint64_t is_exported = GELF_ST_BIND(symbol->st_info) != STB_LOCAL;
    return is_exported << 32 | (8 - min_size(strspn(name, "_"), 8)) << 16 | (0xffff - strnlen(name, 0xffff));
}

static void add_symbols(struct object *object, Elf *elf)
{
    const struct elfutils *library = &object->all->library;
    struct heap *heap = &object->all->heap;
    for (Elf_Scn *section = NULL; elf && (section = library->elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!library->gelf_getshdr(section, &header) || (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        Elf_Data *data = library->elf_getdata(section, NULL);
        GElf_Sym symbol;
        for (int i = 0; data && library->gelf_getsym(data, i, &symbol); i++) {
            const char *name = library->elf_strptr(elf, header.sh_link, symbol.st_name);
            if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF || !name || !*name)
                continue;
            if (strchr(name, '@')) // a version
                name = heap_text(heap, (struct bytes){name, strcspn(name, "@")});
            struct extent extent = {symbol.st_value, symbol.st_value + symbol.st_size, rank_of(&symbol, name), name};
            if (symbol.st_size)
                vec_push(heap, &object->symbols, extent);
        }
    }
}

// The vDSO is the same in every process of our architecture, and is a whole ELF file, so we read our own.
static Elf *open_vdso(struct objects *objects, size_t size)
{
    char *copy = size <= MIB ? heap_alloc(&objects->heap, size, 1) : NULL;
    if (!copy || remote_read(getpid(), getauxval(AT_SYSINFO_EHDR), copy, size))
        return NULL;
    return objects->library.elf_memory(copy, size);
}

static void load(struct object *object, int pid, const struct mapping *mapping)
{
    struct objects *objects = object->all;
    const struct elfutils *library = &objects->library;
    object->elf = mapping->path[0] == '[' ? open_vdso(objects, mapping->end - mapping->start)
                                          : object_open_elf(library, proc_open_mapped(pid, mapping));
    size_t count;
    if (!object->elf || library->elf_getphdrnum(object->elf, &count) != 0)
        return;
    GElf_Phdr segment;
    for (size_t i = 0; i < count && library->gelf_getphdr(object->elf, (int)i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            vec_push(&objects->heap, &object->segments, segment);
    object->unwind_table = library->dwarf_getcfi_elf(object->elf);
    object->dwarf = library->dwarf_begin_elf(object->elf, DWARF_C_READ, NULL);
    if (!object->dwarf && (object->debug_elf = object_open_debug_file(object, pid)))
        object->dwarf = library->dwarf_begin_elf(object->debug_elf, DWARF_C_READ, NULL);
    add_symbols(object, object->elf);
    add_symbols(object, object->debug_elf);
    extents_sort(&objects->heap, &object->symbols);
}

struct loading {
    struct object *object;
    int pid;
    const struct mapping *mapping;
};

static void *run_loading(void *context)
{
    const struct loading *loading = context;
    load(loading->object, loading->pid, loading->mapping);
    return NULL;
}

// False if the thread is still running at that time, which is by machine_now_ns.
static bool join_by(pthread_t thread, int64_t time_ns)
{
    enum { NS_PER_SECOND = 1000000000 };
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    int64_t ns = wall.tv_nsec + max_i64(time_ns - machine_now_ns(), 0);
    struct timespec limit = {wall.tv_sec + ns / NS_PER_SECOND, ns % NS_PER_SECOND};
    return pthread_timedjoin_np(thread, NULL, &limit) != ETIMEDOUT;
}

// Another thread reads the file, so that this one is free for the urgent work.
static void load_aside(struct loading loading, struct urgent_work urgent)
{
    pthread_t thread;
    sigset_t mask = suspend_defer();
    bool is_aside = urgent.call && pthread_create(&thread, NULL, run_loading, &loading) == 0;
    suspend_allow(&mask);
    if (!is_aside)
        run_loading(&loading);
    while (is_aside && !join_by(thread, urgent.call(urgent.context)))
        ;
}

struct object *objects_open(struct objects *objects, int pid, const struct mapping *mapping)
{
    if (strcmp(mapping->path, "[vdso]") != 0 && (mapping->path[0] != '/' || !mapping->inode))
        return NULL;
    struct heap *heap = &objects->heap;
    struct bytes path = bytes_of(mapping->path);
    bytes_drop_suffix(&path, " (deleted)");
    buffer_add(&objects->text, (struct bytes){(const char *)&mapping->inode, sizeof mapping->inode});
    struct stat status; // a file that was overwritten keeps its inode
    if (stat(mapping->path, &status) == 0 && status.st_ino == mapping->inode)
        buffer_add(&objects->text, (struct bytes){(const char *)&status.st_mtim, sizeof status.st_mtim});
    buffer_add(&objects->text, path);
    uint32_t key = strpool_intern(&objects->keys, buffer_bytes(&objects->text));
    objects->text.count = 0;
    if (!key || !vec_extend(heap, &objects->by_key, key + 1))
        return NULL;
    struct object **object = &objects->by_key.items[key];
    if (!*object && (*object = HEAP_ARRAY(heap, struct object, 1))) {
        **object = (struct object){objects, heap_text(heap, path), .rules = {heap}, .places = {heap},
                                   .unit_functions = {heap}};
        load_aside((struct loading){*object, pid, mapping}, objects->urgent);
    }
    return *object;
}

bool object_address(const struct object *object, const struct mapping *mapping, uint64_t live, uint64_t *address)
{
    uint64_t offset = live - mapping->start + mapping->offset;
    VEC_EACH (segment, &object->segments) {
        if (offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

bool object_offset(const struct object *object, uint64_t address, uint64_t *file_offset)
{
    VEC_EACH (segment, &object->segments) {
        if (address - segment->p_vaddr < segment->p_filesz) {
            *file_offset = address - segment->p_vaddr + segment->p_offset;
            return true;
        }
    }
    return false;
}

void object_each_note(const struct elfutils *library, Elf *elf, const char *owner, uint32_t type,
                      void (*visit)(void *context, struct bytes contents), void *context)
{
    for (Elf_Scn *section = NULL; elf && (section = library->elf_nextscn(elf, section));) {
        GElf_Shdr header;
        bool has_notes = library->gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE;
        Elf_Data *data = has_notes ? library->elf_getdata(section, NULL) : NULL;
        GElf_Nhdr note;
        for (size_t at = 0, name, contents; data && (at = library->gelf_getnote(data, at, &note, &name, &contents));) {
            const char *base = data->d_buf;
            if (note.n_type == type && note.n_namesz == strlen(owner) + 1 && !memcmp(base + name, owner, note.n_namesz))
                visit(context, (struct bytes){base + contents, note.n_descsz});
        }
    }
}

// ---- From an address to its function, file and line, and to the calls that were inlined there

enum { MOST_SCOPES = 256 };

static void add_ranges(struct objects *objects, Dwarf_Die *die, struct extents *extents)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = objects->library.dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start && start < end) // what the linker dropped is left at 0
            vec_push(&objects->heap, extents, (struct extent){start, end, objects->library.dwarf_dieoffset(die)});
}

// libdw's own lookup needs .debug_aranges, which clang does not write.
static bool find_unit(struct object *object, uint64_t address, Dwarf_Die *unit)
{
    const struct elfutils *library = &object->all->library;
    if (!object->has_units) {
        object->has_units = true;
        size_t header;
        for (Dwarf_Off at = 0, next; !library->dwarf_nextcu(object->dwarf, at, &next, &header, NULL, NULL, NULL);
             at = next)
            if (library->dwarf_offdie(object->dwarf, at + header, unit))
                add_ranges(object->all, unit, &object->units);
        extents_sort(&object->all->heap, &object->units);
    }
    const struct extent *extent = extents_find(&object->units, address);
    return extent && library->dwarf_offdie(object->dwarf, extent->owner, unit);
}

static int add_function(Dwarf_Die *function, void *context)
{
    struct objects *objects = context;
    add_ranges(objects, function, vec_last(&objects->functions));
    return DWARF_CB_OK;
}

static bool find_function(struct object *object, Dwarf_Die *unit, uint64_t address, Dwarf_Die *function)
{
    struct objects *objects = object->all;
    uint64_t *number = map_at(&object->unit_functions, objects->library.dwarf_dieoffset(unit));
    Dwarf_Die split; // with -gsplit-dwarf the functions are in a file of their own
    if (!objects->library.dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL) && split.addr)
        *unit = split;
    if (!*number) {
        if (!vec_push(&objects->heap, &objects->functions, (struct extents){0}))
            return false;
        *number = objects->functions.count;
        objects->library.dwarf_getfuncs(unit, add_function, objects, 0);
        extents_sort(&objects->heap, vec_last(&objects->functions));
    }
    const struct extent *extent = extents_find(&objects->functions.items[*number - 1], address);
    return extent &&
           objects->library.dwarf_offdie(objects->library.dwarf_cu_getdwarf(unit->cu), extent->owner, function);
}

// The inlined calls around the address, the outermost first.
static size_t find_inlined(const struct elfutils *library, Dwarf_Die scope, uint64_t address, Dwarf_Die *calls)
{
    size_t count = 0;
    Dwarf_Die child;
    for (int depth = 0; depth < MOST_SCOPES && library->dwarf_child(&scope, &child) == 0; depth++) {
        while (library->dwarf_haspc(&child, address) <= 0)
            if (library->dwarf_siblingof(&child, &child) != 0)
                return count;
        if (library->dwarf_tag(&child) == DW_TAG_inlined_subroutine)
            calls[count++] = child;
        scope = child;
    }
    return count;
}

static const char *name_of(const struct elfutils *library, Dwarf_Die *die)
{
    static const unsigned names[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    Dwarf_Attribute attribute;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (library->dwarf_attr_integrate(die, names[i], &attribute))
            return library->dwarf_formstring(&attribute);
    return NULL;
}

struct source_line {
    const char *file; // null if unknown
    int line;
};

static struct source_line line_at(const struct elfutils *library, Dwarf_Die *unit, uint64_t address)
{
    struct source_line source = {0};
    Dwarf_Line *row = library->dwarf_getsrc_die(unit, address);
    if (row && library->dwarf_lineno(row, &source.line) == 0)
        source.file = library->dwarf_linesrc(row, NULL, NULL);
    return source;
}

static struct source_line line_of_call(const struct elfutils *library, Dwarf_Die *unit, Dwarf_Die *call)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;
    if (library->dwarf_formudata(library->dwarf_attr_integrate(call, DW_AT_call_file, &attribute), &file) ||
        library->dwarf_formudata(library->dwarf_attr_integrate(call, DW_AT_call_line, &attribute), &line) ||
        library->dwarf_getsrcfiles(unit, &files, NULL))
        return (struct source_line){0};
    return (struct source_line){library->dwarf_filesrc(files, file, NULL, NULL), (int)line};
}

static void add_frame(struct object *object, const char *name, struct source_line source)
{
    struct objects *objects = object->all;
    struct live_frame frame = {.path = bytes_of(source.file ? source.file : object->path), .line = source.line};
    if (name) {
        demangler_add(&objects->demangler, name, &objects->text);
    } else { // as perf names it
        const char *slash = strrchr(object->path, '/');
        buffer_format(&objects->text, slash ? "[%s]" : "%s", slash ? slash + 1 : object->path);
        frame = (struct live_frame){0};
    }
    frame.method = objects_take_text(objects);
    vec_push(&objects->heap, &objects->frames, frame);
}

static void add_frames(struct object *object, uint64_t address)
{
    const struct elfutils *library = &object->all->library;
    const struct extent *symbol = extents_find(&object->symbols, address);
    const char *name = symbol ? symbol->name : NULL;
    struct source_line source = {0};
    Dwarf_Die unit, function, calls[MOST_SCOPES];
    if (object->dwarf && find_unit(object, address, &unit)) {
        source = line_at(library, &unit, address);
        if (find_function(object, &unit, address, &function)) {
            name = name ? name : name_of(library, &function);
            for (size_t i = find_inlined(library, function, address, calls); i-- > 0;) {
                add_frame(object, name_of(library, &calls[i]), source);
                source = line_of_call(library, &unit, &calls[i]);
            }
        }
    }
    add_frame(object, name, source);
}

const struct live_frame *object_frames_at(struct object *object, uint64_t address, size_t *count)
{
    struct objects *objects = object->all;
    uint64_t *place = map_at(&object->places, address);
    if (!*place) {
        size_t first = objects->frames.count;
        add_frames(object, address);
        *place = map_pair((uint32_t)first, (uint32_t)(objects->frames.count - first));
        if (objects->urgent.call) // a new address may have cost the reading of a compilation unit
            objects->urgent.call(objects->urgent.context);
    }
    *count = (uint32_t)*place;
    return *count ? objects->frames.items + (*place >> 32) : NULL;
}
