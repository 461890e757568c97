// From an address to its function, file and line, and to the calls that were inlined there.
#include "record/native/object.h"

#include <dwarf.h>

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
    }
    *count = (uint32_t)*place;
    return *count ? objects->frames.items + (*place >> 32) : NULL;
}
