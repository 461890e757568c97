// Strings, arrays, symbols and class names in the heap of a running Ruby. Any address may be garbage.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

// ---- Where each Ruby keeps what a sampler needs, in bytes, on x86-64. Distributions strip the debug data for it

enum tid_place { TID_IN_PTHREAD, TID_IN_THREAD, TID_IN_NATIVE_THREAD };
enum class_name_place { NAME_IN_TABLE, NAME_IN_SHAPE, NAME_IN_FIELD };

struct ruby_layout {
    const char *version;
    uint16_t vm_main_thread, thread_vm, thread_ec, ec_thread;
    uint16_t frame_size, body_lines, line_entry_size;
    uint16_t last_operator_id;
    bool has_ractors;
    bool has_wide_strings; // an embedded string has a length field
    uint16_t tid_place;
    uint16_t tid; // the offset of the thread's pthread_t, or of the id itself
    uint16_t class_name_place;
    uint16_t class_attached; // for NAME_IN_FIELD
    uint16_t singleton_bit;
};

// What all versions agree on.
enum {
    VM_RACTORS = 8,
    VM_MAIN_RACTOR = 32,
    THREAD_NATIVE = 40,
    EC_STACK = 0,
    EC_STACK_WORDS = 8,
    EC_FRAME = 16,
    FRAME_PC = 0,
    FRAME_SP = 8,
    FRAME_ISEQ = 16,
    FRAME_EP = 32,
    ISEQ_BODY = 16,
    BODY_SIZE = 4,
    BODY_CODE = 8,
    BODY_PATH = 64,
    BODY_BASE_LABEL = 72,
    BODY_LABEL = 80,
    ENTRY_DEFINITION = 16,
    ENTRY_OWNER = 32,
    DEFINITION_ID = 32,
};

// The layout for a version such as "3.4" or "3.4.1", or null.
const struct ruby_layout *ruby_layout_for(const char *version);
// "2.6 to 4.0"
extern const char ruby_known_versions[];

// ---- Objects

// What is needed to read one process.
struct ruby_vm {
    int pid;
    const struct ruby_layout *layout;
    uint64_t address;
    uint64_t symbols_slot; // of the variable that points to the names of symbols; 0 if it was not found
};

enum ruby_type { T_CLASS = 2, T_MODULE = 3, T_STRING = 5, T_ARRAY = 7, T_INTERNAL = 26 };
enum ruby_internal_type { INTERNAL_SVAR = 2, INTERNAL_METHOD_ENTRY = 6, INTERNAL_ISEQ = 7 };

static inline bool ruby_is(uint64_t flags, enum ruby_type type) { return (flags & 31) == type; }
static inline bool ruby_is_internal(uint64_t flags, enum ruby_internal_type type)
{
    return ruby_is(flags, T_INTERNAL) && (flags >> 12 & 15) == type;
}
static inline bool ruby_is_pointer(uint64_t value) { return value >= 4096 && value % 8 == 0; }

// Gives 0 if it is no array.
uint64_t ruby_array_item(const struct ruby_vm *vm, uint64_t array, uint64_t index);

// These append to `out`, or return false and leave it as it was.
bool ruby_add_string(const struct ruby_vm *vm, uint64_t string, struct buffer *out);
bool ruby_add_id_name(const struct ruby_vm *vm, uint64_t id, struct buffer *out);
// What stands before the name of a method of this class or module: "Shop::Cart#", or for a singleton "Shop::Cart.".
bool ruby_add_owner(const struct ruby_vm *vm, uint64_t owner, struct buffer *out);
