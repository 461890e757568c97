// Finds the version through the dynamic symbol hash table in the process's memory. Finds the VM by scanning the
// interpreter's data for a pointer to something whose main thread points back to it.
#include "record/ruby/find.h"

#include "base/arith.h"
#include "record/process/remote.h"

#include <elf.h>
#include <stdio.h>

#ifndef EM_RISCV // as in glibc 2.17
#define EM_RISCV 243
#endif

// ---- The image's dynamic symbols

struct dynamic {
    int pid;
    uint64_t bias, symbols, names, gnu_hash, hash;
};

static bool read_dynamic(const Elf64_Ehdr *header, uint64_t start, struct dynamic *dynamic)
{
    Elf64_Phdr segments[32];
    Elf64_Dyn entries[128] = {0};
    size_t count = min_size(header->e_phnum, COUNT_OF(segments));
    remote_read(dynamic->pid, start + header->e_phoff, segments, count * sizeof segments[0]);
    for (size_t i = 0; i < count; i++) {
        if (segments[i].p_type == PT_LOAD && segments[i].p_offset == 0)
            dynamic->bias = start - segments[i].p_vaddr;
        if (segments[i].p_type == PT_DYNAMIC)
            remote_read(dynamic->pid, dynamic->bias + segments[i].p_vaddr, entries,
                        min_size(segments[i].p_memsz, sizeof entries));
    }
    for (size_t i = 0; i < COUNT_OF(entries) && entries[i].d_tag != DT_NULL; i++) {
        uint64_t address = entries[i].d_un.d_ptr;
        address += address < start ? dynamic->bias : 0; // glibc relocates these in place, and musl does not
        if (entries[i].d_tag == DT_SYMTAB)
            dynamic->symbols = address;
        else if (entries[i].d_tag == DT_STRTAB)
            dynamic->names = address;
        else if (entries[i].d_tag == DT_GNU_HASH)
            dynamic->gnu_hash = address;
        else if (entries[i].d_tag == DT_HASH)
            dynamic->hash = address;
    }
    return dynamic->symbols && dynamic->names;
}

static uint32_t remote_half(int pid, uint64_t address)
{
    uint32_t half;
    remote_read(pid, address, &half, sizeof half);
    return half;
}

static const char version_symbol[] = "ruby_version";

// The address of the symbol at this index if it is the version, or else 0.
static uint64_t version_at(const struct dynamic *dynamic, uint64_t index)
{
    Elf64_Sym symbol;
    char name[sizeof version_symbol];
    remote_read(dynamic->pid, dynamic->symbols + index * sizeof symbol, &symbol, sizeof symbol);
    remote_read(dynamic->pid, dynamic->names + symbol.st_name, name, sizeof name);
    bool is_it = symbol.st_shndx != SHN_UNDEF && memcmp(name, version_symbol, sizeof name) == 0;
    return is_it ? dynamic->bias + symbol.st_value : 0;
}

// Follows the one chain of the hash table that the name falls in.
static uint64_t find_version(const struct dynamic *dynamic)
{
    enum { LONGEST_CHAIN = 256 };
    uint32_t hash = dynamic->gnu_hash ? 0xceecf6ecu : 0xb52013eu; // of version_symbol, by each table's function
    uint32_t head[4];
    uint64_t table = dynamic->gnu_hash ? dynamic->gnu_hash : dynamic->hash, address = 0;
    if (remote_read(dynamic->pid, table, head, sizeof head) || !head[0])
        return 0;
    uint64_t buckets = table + (dynamic->gnu_hash ? 16 + 8 * (uint64_t)head[2] : 8);
    uint64_t chains = buckets + 4 * (uint64_t)head[0];
    uint64_t index = remote_half(dynamic->pid, buckets + 4 * (hash % head[0]));
    for (int i = 0; i < LONGEST_CHAIN && index && !(address = version_at(dynamic, index)); i++) {
        if (dynamic->gnu_hash)
            index = remote_half(dynamic->pid, chains + 4 * (index - head[1])) & 1 ? 0 : index + 1;
        else
            index = remote_half(dynamic->pid, chains + 4 * index);
    }
    return address;
}

static struct ruby_image describe(int pid, const struct mapping *first)
{
    struct ruby_image image = {first};
    struct dynamic dynamic = {pid};
    Elf64_Ehdr header;
    if (remote_read(pid, first->start, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return (struct ruby_image){0};
    if (header.e_ident[EI_CLASS] != ELFCLASS64)
        return image;
    image.machine = header.e_machine;
    uint64_t address = read_dynamic(&header, first->start, &dynamic) ? find_version(&dynamic) : 0;
    if (address)
        remote_read(pid, address, image.version, sizeof image.version - 1);
    image.version[strspn(image.version, "0123456789.")] = '\0';
    return image;
}

static uint64_t program_headers(int pid)
{
    uint64_t pairs[128] = {0};
    proc_read_once(proc_open("%d/auxv", proc_live_thread(pid)), (char *)pairs, sizeof pairs);
    for (size_t i = 0; i < COUNT_OF(pairs); i += 2)
        if (pairs[i] == AT_PHDR)
            return pairs[i + 1];
    return 0;
}

struct ruby_image ruby_find_image(int pid, const struct mappings *mappings, bool assume)
{
    VEC_EACH (mapping, mappings) {
        if (mapping->offset == 0 && bytes_starts(mapping_file_name(mapping), "libruby")) {
            struct ruby_image image = describe(pid, mapping);
            if (image.first && (image.version[0] || !image.machine || assume))
                return image;
        }
    }
    const struct mapping *program = mappings_find(mappings, program_headers(pid));
    struct ruby_image image = program ? describe(pid, program) : (struct ruby_image){0};
    return image.version[0] || assume ? image : (struct ruby_image){0};
}

struct error *ruby_choose_layout(const struct ruby_image *image, const struct ruby_layout **layout)
{
    static const char *const machines[] = {
        [EM_AARCH64] = "aarch64", [EM_PPC64] = "ppc64", [EM_RISCV] = "riscv64", [EM_S390] = "s390x"};
    if (!image->machine)
        return error_new("it is a 32-bit Ruby, which cannot be read. --native samples the interpreter itself");
    if (*layout)
        return NULL;
    if (image->machine != EM_X86_64) {
        const char *name = (size_t)image->machine < COUNT_OF(machines) ? machines[image->machine] : NULL;
        return error_new("it is Ruby %s on %s, and only x86-64 is known. --ruby-version %s assumes that they are alike",
                         image->version, name ? name : "another architecture", image->version);
    }
    if (!(*layout = ruby_layout_for(image->version)))
        return error_new("it is Ruby %s, and only %s are known. --ruby-version says which of them to assume, and "
                         "--native samples the interpreter itself",
                         image->version, ruby_known_versions);
    return NULL;
}

// ---- The image's variables, none of which is exported by every version

static bool is_vm(const struct ruby_vm *vm, uint64_t address)
{
    const struct ruby_layout *layout = vm->layout;
    uint64_t thread = remote_word(vm->pid, address + layout->vm_main_thread);
    return ruby_is_pointer(thread) && remote_word(vm->pid, thread + layout->thread_vm) == address &&
           remote_word(vm->pid, remote_word(vm->pid, thread + layout->thread_ec) + layout->ec_thread) == thread;
}

// An operator's id is its character.
static bool is_symbols_slot(struct ruby_vm vm, uint64_t slot)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct buffer names = {.heap = &heap};
    vm.symbols_slot = slot;
    return ruby_add_id_name(&vm, '+', &names) && ruby_add_id_name(&vm, '%', &names) &&
           bytes_is(buffer_bytes(&names), "+%");
}

struct vm_candidate {
    uint64_t slot, value;
    uint64_t flags, main_thread; // if it were an object, and if it were the VM
};

static void search_page(const struct mappings *mappings, uint64_t page, struct ruby_vm *vm)
{
    uint64_t words[4096 / 8];
    struct vm_candidate candidates[COUNT_OF(words)], *end = candidates;
    struct remote_batch batch;
    remote_read(vm->pid, page, words, sizeof words);
    remote_batch_start(&batch, vm->pid);
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        const struct mapping *holder = ruby_is_pointer(words[i]) ? mappings_find(mappings, words[i]) : NULL;
        if (!holder || !holder->writable)
            continue;
        *end = (struct vm_candidate){page + 8 * i, words[i]};
        if (!vm->symbols_slot)
            remote_batch_add(&batch, words[i], &end->flags, 8);
        if (!vm->address)
            remote_batch_add(&batch, words[i] + vm->layout->vm_main_thread, &end->main_thread, 8);
        end++;
    }
    remote_batch_run(&batch);
    for (const struct vm_candidate *each = candidates; each < end; each++) {
        if (!vm->address && ruby_is_pointer(each->main_thread) && is_vm(vm, each->value))
            vm->address = each->value;
        if (!vm->symbols_slot && ruby_is(each->flags, T_ARRAY) && is_symbols_slot(*vm, each->slot))
            vm->symbols_slot = each->slot;
    }
}

bool ruby_find_vm(const struct mappings *mappings, const struct ruby_image *image, struct ruby_vm *vm)
{
    const size_t most_bytes = 4 * MIB; // the zeroed variables may have merged with other anonymous memory
    if (vm->address && !is_vm(vm, vm->address))
        vm->address = 0;
    if (vm->symbols_slot && !is_symbols_slot(*vm, vm->symbols_slot))
        vm->symbols_slot = 0;
    uint64_t data_end = 0;
    for (const struct mapping *each = image->first; each < mappings->items + mappings->count; each++) {
        bool is_own = each->inode == image->first->inode;
        if (!each->writable || (!is_own && (each->inode || each->start != data_end)))
            continue;
        data_end = is_own ? each->end : 0;
        uint64_t end = each->start + min_size(each->end - each->start, most_bytes);
        for (uint64_t page = each->start; page < end && !(vm->address && vm->symbols_slot); page += 4096)
            search_page(mappings, page, vm);
    }
    return vm->address;
}
