// Reads the structs of CRuby through process_vm_readv, by a table of offsets for each version.
#include "record/ruby/objects.h"

#include "base/arith.h"
#include "base/bytes.h"
#include "record/process/remote.h"

// ---- Versions

const char ruby_known_versions[] = "2.6 to 4.0";

static const struct ruby_layout layouts[] = {
    // clang-format off
    //     main  vm  ec back frame lines entry  op  ractors wide
    {"2.6", 192, 24, 32, 56,   56,  120,   8,  164, false, false, TID_IN_PTHREAD,       72, NAME_IN_TABLE,   0, 12},
    {"2.7", 192, 24, 32, 56,   56,  120,   8,  168, false, false, TID_IN_PTHREAD,       72, NAME_IN_TABLE,   0, 12},
    {"3.0",  40, 32, 40, 56,   56,  120,   8,  168, true,  false, TID_IN_PTHREAD,       80, NAME_IN_TABLE,   0, 12},
    {"3.1",  40, 32, 40, 48,   64,  120,  12,  169, true,  false, TID_IN_THREAD,        88, NAME_IN_TABLE,   0, 12},
    {"3.2",  40, 32, 48, 48,   64,  112,  12,  169, true,  true,  TID_IN_NATIVE_THREAD, 16, NAME_IN_SHAPE,   0, 12},
    {"3.3",  40, 32, 48, 48,   56,  112,  12,  169, true,  true,  TID_IN_NATIVE_THREAD, 24, NAME_IN_FIELD, 128, 12},
    {"3.4",  40, 32, 48, 48,   56,  112,  12,  170, true,  true,  TID_IN_NATIVE_THREAD, 24, NAME_IN_FIELD, 128, 13},
    {"4.0",  40, 32, 48, 48,   56,  112,  12,  171, true,  true,  TID_IN_NATIVE_THREAD, 24, NAME_IN_FIELD, 136, 13},
    // clang-format on
};

const struct ruby_layout *ruby_layout_for(const char *version)
{
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        size_t size = strlen(layouts[i].version);
        if (strncmp(version, layouts[i].version, size) == 0 && (version[size] == '\0' || version[size] == '.'))
            return &layouts[i];
    }
    return NULL;
}

// ---- Objects

enum {
    SLOT_BYTES = 40,      // the least that an object takes
    LAYOUT_BIT = 1 << 13, // of a string: its bytes are elsewhere. Of an array: its items are within it
    MOST_TEXT_BYTES = 4096,
    MOST_VARIABLES = 256, // of a class, that are searched for its name
};

static bool read_object(const struct ruby_vm *vm, uint64_t value, char slot[SLOT_BYTES])
{
    return ruby_is_pointer(value) && remote_read(vm->pid, value, slot, SLOT_BYTES) == 0;
}

uint64_t ruby_array_item(const struct ruby_vm *vm, uint64_t array, uint64_t index)
{
    char slot[SLOT_BYTES];
    if (!read_object(vm, array, slot) || !ruby_is(word_at(slot, 0), T_ARRAY))
        return 0;
    if (word_at(slot, 0) & LAYOUT_BIT)
        return remote_word(vm->pid, array + 16 + 8 * index);
    return index < word_at(slot, 16) ? remote_word(vm->pid, word_at(slot, 32) + 8 * index) : 0;
}

bool ruby_add_string(const struct ruby_vm *vm, uint64_t string, struct buffer *out)
{
    char slot[SLOT_BYTES];
    if (!read_object(vm, string, slot) || !ruby_is(word_at(slot, 0), T_STRING))
        return false;
    uint64_t flags = word_at(slot, 0), size = word_at(slot, 16), address = string + 24;
    if (flags & LAYOUT_BIT) {
        address = word_at(slot, 24);
    } else if (!vm->layout->has_wide_strings) {
        size = flags >> 14 & 31;
        address = string + 16;
    }
    size = min_size(size, MOST_TEXT_BYTES);
    if (!vec_reserve(out->heap, out, size) || remote_read(vm->pid, address, out->items + out->count, size))
        return false;
    out->count += size;
    return true;
}

bool ruby_add_id_name(const struct ruby_vm *vm, uint64_t id, struct buffer *out)
{
    enum { CHUNK = 512 }; // symbols, each a name and an object
    if (!vm->symbols_slot)
        return false;
    uint64_t serial = id > vm->layout->last_operator_id ? id >> 4 : id;
    uint64_t chunk = ruby_array_item(vm, remote_word(vm->pid, vm->symbols_slot), serial / CHUNK);
    return ruby_add_string(vm, ruby_array_item(vm, chunk, 2 * (serial % CHUNK)), out);
}

// `scratch` is left as it was.
static bool id_is(const struct ruby_vm *vm, uint64_t id, const char *name, struct buffer *scratch)
{
    size_t start = scratch->count;
    bool is_same = ruby_add_id_name(vm, id, scratch) && bytes_is(bytes_after(buffer_bytes(scratch), start), name);
    scratch->count = start;
    return is_same;
}

// Up to 3.1 the variables of a class are a hash table, whose entries are a hash, an id and a value.
static uint64_t variable_in_table(const struct ruby_vm *vm, uint64_t class, const char *name, struct buffer *scratch)
{
    enum { CLASS_EXTENSION = 24, EXTENSION_VARIABLES = 8, TABLE_BOUND = 40, TABLE_ENTRIES = 48 };
    uint64_t table = remote_word(vm->pid, remote_word(vm->pid, class + CLASS_EXTENSION) + EXTENSION_VARIABLES);
    uint64_t entries[MOST_VARIABLES][3];
    size_t count = min_size(remote_word(vm->pid, table + TABLE_BOUND), MOST_VARIABLES);
    remote_read(vm->pid, remote_word(vm->pid, table + TABLE_ENTRIES), entries, count * sizeof entries[0]);
    for (size_t i = 0; i < count; i++)
        if (entries[i][0] != UINT64_MAX && id_is(vm, entries[i][1], name, scratch))
            return entries[i][2];
    return 0;
}

// In 3.2 they are an array, and a chain of shapes says which is which.
static uint64_t variable_in_shape(const struct ruby_vm *vm, uint64_t class, const char *name, struct buffer *scratch)
{
    enum { VM_SHAPES = 376, CLASS_VARIABLES = 32, SHAPE_BYTES = 32, SHAPE_ID = 8, SHAPE_COUNT = 16, SHAPE_PARENT = 28 };
    uint64_t shapes = remote_word(vm->pid, vm->address + VM_SHAPES), number = remote_word(vm->pid, class) >> 32;
    for (int i = 0; i < MOST_VARIABLES; i++) {
        char shape[SHAPE_BYTES];
        remote_read(vm->pid, shapes + number * SHAPE_BYTES, shape, sizeof shape);
        uint64_t count = half_at(shape, SHAPE_COUNT);
        if (!count)
            break;
        if (id_is(vm, word_at(shape, SHAPE_ID), name, scratch))
            return remote_word(vm->pid, remote_word(vm->pid, class + CLASS_VARIABLES) + 8 * (count - 1));
        number = half_at(shape, SHAPE_PARENT);
    }
    return 0;
}

// What older versions keep in a hidden variable, and newer ones in a field.
static uint64_t class_value(const struct ruby_vm *vm, uint64_t class, const char *name, size_t field,
                            struct buffer *scratch)
{
    if (vm->layout->class_name_place == NAME_IN_FIELD)
        return remote_word(vm->pid, class + field);
    if (vm->layout->class_name_place == NAME_IN_SHAPE)
        return variable_in_shape(vm, class, name, scratch);
    return variable_in_table(vm, class, name, scratch);
}

static bool add_class_name(const struct ruby_vm *vm, uint64_t class, struct buffer *out)
{
    enum { CLASS_PATH = 152, STATIC_SYMBOL_TAG = 0x0c };
    uint64_t flags = ruby_is_pointer(class) ? remote_word(vm->pid, class) : 0;
    if (!ruby_is(flags, T_CLASS) && !ruby_is(flags, T_MODULE))
        return false;
    size_t start = out->count;
    if (!ruby_add_string(vm, class_value(vm, class, "__classpath__", CLASS_PATH, out), out)) {
        // 2.6 works out the path of a built-in class only when it is asked for it.
        uint64_t symbol =
            vm->layout->class_name_place == NAME_IN_TABLE ? variable_in_table(vm, class, "__classid__", out) : 0;
        if ((symbol & 0xff) == STATIC_SYMBOL_TAG)
            ruby_add_id_name(vm, symbol >> 8, out);
    }
    // The name of a class without one holds its address, which would differ in every run.
    if (bytes_starts(bytes_after(buffer_bytes(out), start), "#<"))
        out->count = start;
    return out->count > start;
}

bool ruby_add_owner(const struct ruby_vm *vm, uint64_t owner, struct buffer *out)
{
    uint64_t flags = remote_word(vm->pid, owner);
    bool is_singleton = ruby_is(flags, T_CLASS) && flags >> vm->layout->singleton_bit & 1;
    if (is_singleton)
        owner = class_value(vm, owner, "__attached__", vm->layout->class_attached, out);
    if (!add_class_name(vm, owner, out))
        return false;
    buffer_add_char(out, is_singleton ? '.' : '#');
    return true;
}
