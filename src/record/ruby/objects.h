// Strings, arrays, symbols and class names in the heap of a running Ruby. Any address may be garbage.
#pragma once

#include "base/buffer.h"
#include "record/ruby/layout.h"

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
