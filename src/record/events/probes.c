// Finds a probe's addresses in symbol tables or in SystemTap's ELF notes, and sets perf breakpoint events on them.
#include "record/events/probes.h"

#include "base/sort.h"
#include "base/text.h"
#include "record/native/rings.h"
#include "record/process/remote.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <stdlib.h>
#include <unistd.h>

enum { HARDWARE_BREAKPOINTS = 4 };

struct error *probes_check(enum stack_trigger trigger, const char *probe)
{
    const char *colon = strchr(probe, ':');
    if (trigger == ON_UPROBE && (!colon || colon == probe || !colon[1]))
        return error_usage("--uprobe needs LIB:SYMBOL, such as c:malloc, not '%s'", probe);
    if (!*probe || (colon && !colon[1]))
        return error_usage("--usdt needs the name of a probe, such as raise, not '%s'", probe);
    return NULL;
}

// ---- Finding

struct probe_search {
    struct heap heap;
    struct objects *objects;
    struct bytes holder, name; // a library or a provider, which may be empty
    struct probe_sites *sites;
    struct object *object;
    const struct mapping *mapping;
    bool has_holder;
    struct strpool others; // the names that were met
};

static void add_site(struct probe_search *search, uint64_t address, uint64_t semaphore)
{
    const struct mapping *mapping = search->mapping;
    uint64_t offset;
    if (!object_offset(search->object, address, &offset) || offset - mapping->offset >= mapping->end - mapping->start)
        return;
    uint64_t live = mapping->start + offset - mapping->offset;
    VEC_EACH (site, search->sites)
        if (site->address == live)
            return;
    vec_push(
        &search->objects->heap, search->sites,
        (struct probe_site){live, semaphore ? semaphore + live - address : 0, false, search->object->path, offset});
}

// The note has the addresses of the site, of a marker and of the semaphore, and then the provider and the name.
static void visit_probe(void *context, struct bytes note)
{
    struct probe_search *search = context;
    struct bytes rest = note.size > 24 ? bytes_after(note, 24) : (struct bytes){0}, provider, name;
    if (!bytes_split(&rest, '\0', &provider) || !bytes_split(&rest, '\0', &name))
        return;
    strpool_intern(&search->others, name);
    if (bytes_equal(name, search->name) && (!search->holder.size || bytes_equal(provider, search->holder)))
        add_site(search, word_at(note.data, 0), word_at(note.data, 16));
}

// "c", "libc", "libc.so.6" and its path all name libc.so.6.
static bool is_library(const struct mapping *mapping, struct bytes wanted)
{
    struct bytes name = mapping_file_name(mapping);
    for (int round = 0; round < 2; round++) {
        if (name.size >= wanted.size && memcmp(name.data, wanted.data, wanted.size) == 0 &&
            (name.size == wanted.size || name.data[wanted.size] == '.' || name.data[wanted.size] == '-'))
            return true;
        name = bytes_after(name, bytes_starts(name, "lib") ? 3 : 0);
    }
    return bytes_is(wanted, mapping->path);
}

static void search_mappings(struct probe_search *search, int pid, enum stack_trigger trigger)
{
    struct mappings mappings;
    proc_maps(&search->heap, pid, &mappings);
    search->others.heap = &search->heap;
    VEC_EACH (mapping, &mappings) {
        if (!mapping->executable || (trigger == ON_UPROBE && !is_library(mapping, search->holder)) ||
            !(search->object = objects_open(search->objects, pid, mapping)))
            continue;
        search->mapping = mapping;
        search->has_holder = true;
        if (trigger == ON_USDT)
            object_each_note(&search->objects->library, search->object->elf, "stapsdt", 3, visit_probe, search);
        else
            VEC_EACH (symbol, &search->object->symbols)
                if (bytes_is(search->name, symbol->name))
                    add_site(search, symbol->start, 0);
    }
}

static bool name_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return text_compare_natural(*(const struct bytes *)a, *(const struct bytes *)b) < 0;
}

static struct error *not_found(struct probe_search *search, int pid, enum stack_trigger trigger)
{
    if (trigger == ON_UPROBE && !search->has_holder)
        return error_new("process %d has no library or program '%.*s'", pid, BYTES_ARG(search->holder));
    if (trigger == ON_UPROBE)
        return error_new("'%.*s' has no function '%.*s' in process %d. One that is inlined, or chosen for the CPU at "
                         "run time as memcpy is, cannot be probed",
                         BYTES_ARG(search->holder), BYTES_ARG(search->name), pid);
    if (!search->others.strings.count)
        return error_new("process %d has no USDT probes; Ruby has them if it was built with --enable-dtrace", pid);
    struct buffer list = {.heap = &search->heap};
    vec_sort(&search->heap, &search->others.strings, name_before, NULL);
    VEC_EACH (name, &search->others.strings)
        buffer_format(&list, "%s%.*s", list.count ? ", " : "", BYTES_ARG(*name));
    return error_new("process %d has no USDT probe '%.*s%s%.*s'. It has: %s", pid, BYTES_ARG(search->holder),
                     search->holder.size ? ":" : "", BYTES_ARG(search->name), buffer_text(&list));
}

struct error *probes_find(struct objects *objects, int pid, enum stack_trigger trigger, const char *probe,
                          struct probe_sites *sites)
{
    const char *colon = strchr(probe, ':');
    struct probe_search search = {
        .objects = objects, .holder = bytes_between(probe, colon ? colon : probe), .sites = sites};
    struct buffer name = {.heap = &search.heap};
    for (const char *at = colon ? colon + 1 : probe; *at; at++) // DTrace shows "__" as "-"
        buffer_add(&name, *at == '-' && trigger == ON_USDT ? BYTES("__") : (struct bytes){at, 1});
    search.name = buffer_bytes(&name);
    char *path = memchr(probe, '/', search.holder.size) ? realpath(heap_text(&search.heap, search.holder), NULL) : NULL;
    search.holder = path ? bytes_of(path) : search.holder;
    search_mappings(&search, pid, trigger);
    struct error *err = sites->count ? NULL : not_found(&search, pid, trigger);
    free(path);
    heap_deinit(&search.heap);
    return err;
}

void probes_find_loader(struct objects *objects, int pid, struct probe_sites *sites)
{
    error_destroy(probes_find(objects, pid, ON_UPROBE, "ld:_dl_debug_state", sites));
}

// ---- Arming

void probes_raise(int pid, struct probe_sites *sites)
{
    VEC_EACH (site, sites) {
        uint16_t count = 0;
        if (site->semaphore && !remote_read(pid, site->semaphore, &count, sizeof count) && !count++)
            site->is_raised = remote_write(pid, site->semaphore, &count, sizeof count);
    }
}

void probes_lower(int pid, const struct probe_sites *sites)
{
    VEC_EACH (site, sites) {
        uint16_t count = 0;
        if (site->is_raised && !remote_read(pid, site->semaphore, &count, sizeof count) && count--)
            remote_write(pid, site->semaphore, &count, sizeof count);
    }
}

static int open_site(int tid, const struct probe_site *site, bool as_uprobe)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct perf_event_attr attributes = {.sample_period = 1, .exclude_kernel = true};
    char type[16];
    if (!as_uprobe) {
        attributes.type = PERF_TYPE_BREAKPOINT;
        attributes.bp_type = HW_BREAKPOINT_X;
        attributes.bp_addr = site->address;
        attributes.bp_len = sizeof(long);
    } else if (proc_read_once(open("/sys/bus/event_source/devices/uprobe/type", O_RDONLY | O_CLOEXEC), type,
                              sizeof type)) {
        attributes.type = (uint32_t)strtoul(type, NULL, 10);
        attributes.config1 = (uintptr_t)heap_format(&heap, "/proc/%d/root%s", tid, site->path);
        attributes.config2 = site->file_offset;
    } else {
        return -1;
    }
    return perf_open(&attributes, tid, -1);
}

struct error *probes_arm(struct heap *heap, int pid, int tid, const struct probe_sites *sites, struct ids *fds)
{
    bool as_uprobe = sites->count > HARDWARE_BREAKPOINTS;
    VEC_EACH (site, sites) {
        if (!vec_reserve(heap, fds, 1))
            return error_no_memory();
        int fd = open_site(tid, site, as_uprobe);
        if (fd < 0 && errno == ESRCH)
            return NULL;
        if (fd < 0 && as_uprobe)
            return error_system(errno,
                                "the probe has %zu sites, and a CPU has %d breakpoints. More need the kernel's "
                                "uprobes, and CAP_SYS_ADMIN (sudo)",
                                sites->count, HARDWARE_BREAKPOINTS);
        if (fd < 0)
            return error_prefix(proc_perf_refusal(pid, errno), "cannot set a hardware breakpoint");
        fds->items[fds->count++] = fd;
        if ((fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}) || fcntl(fd, F_SETSIG, PROBE_SIGNAL) ||
             fcntl(fd, F_SETFL, O_ASYNC)) &&
            errno != ESRCH)
            return error_system(errno, "cannot set a breakpoint in process %d", pid);
    }
    return NULL;
}

int64_t probes_disarm(struct heap *heap, struct ids *fds)
{
    int64_t total = 0;
    VEC_EACH (fd, fds) {
        int64_t count;
        total += read(*fd, &count, sizeof count) == sizeof count ? count : 0;
        close(*fd);
    }
    vec_free(heap, fds);
    return total;
}
