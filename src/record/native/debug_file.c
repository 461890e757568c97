// Separate debug files, where gdb looks for them.
#include "record/native/object.h"
#include "record/process/remote.h"

#include <isa-l/crc.h>
#include <sys/stat.h>
#include <unistd.h>

Elf *object_open_elf(const struct elfutils *library, int fd)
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

// One that was left from another build would give wrong names.
static bool belongs(const struct elfutils *library, Elf *candidate, struct bytes id, struct bytes link)
{
    if (id.size)
        return bytes_equal(id, build_id(library, candidate));
    size_t size;
    const unsigned char *whole = (const unsigned char *)library->elf_rawfile(candidate, &size);
    return whole && link.size && crc32_gzip_refl(0, whole, size) == half_at(link.data, link.size - 4);
}

Elf *object_open_debug_file(const struct object *object, int pid)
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
