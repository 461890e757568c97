#include "record/native/object.h"

#include "base/sort.h"
#include "record/process/remote.h"

#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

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

// The kernel gives every process of our kind the same one, and it is a whole ELF file.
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
        load(*object, pid, mapping);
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
