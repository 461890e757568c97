// What has been read of a Ruby's code and methods. Ruby reuses addresses, so each is checked against a fresh copy of
// its head before it is used. Start one zeroed, and call ruby_names_reset.
#pragma once

#include "base/map.h"
#include "base/strpool.h"
#include "record/ruby/objects.h"

enum { BODY_HEAD_BYTES = 152, ENTRY_BYTES = 40 };

// The instructions of a method, a block or a file. Texts are ids in `strings`.
struct ruby_code {
    uint64_t body;
    uint64_t start, word_count, path_object, label_object, lines_address; // together they tell it from a successor
    uint32_t label, base_label, path;
    uint32_t last_name; // with the class that it was last seen in
    uint32_t line_count;
    const int32_t *lines;
    const char *ranks; // which of the lines each instruction has
};

struct ruby_method {
    uint64_t definition, owner;
    uint32_t name, prefix, full_name; // "total", "Shop::Cart#", and both
};

struct ruby_names {
    struct heap heap;
    struct strpool strings;
    VEC(struct ruby_code) codes; // by number, less 1
    VEC(struct ruby_method) methods;
    struct map code_numbers, method_numbers; // by address
    struct buffer text;
    size_t size_bytes; // roughly
    int64_t since_ns;
};

// Forgets everything.
void ruby_names_reset(struct ruby_names *names);
void ruby_names_deinit(struct ruby_names *names);

// Where the body of this iseq was when it was last seen, or 0.
uint64_t ruby_known_body(const struct ruby_names *names, uint64_t iseq);
// The number of the code whose body begins with `head`, or 0 if that makes no sense.
uint32_t ruby_code_number(struct ruby_names *names, const struct ruby_vm *vm, uint64_t iseq, uint64_t body,
                          const char head[BODY_HEAD_BYTES]);
// The method whose entry at `address` is `entry`, until the next call; or null.
const struct ruby_method *ruby_method_of(struct ruby_names *names, const struct ruby_vm *vm, uint64_t address,
                                         const char entry[ENTRY_BYTES]);
// "block in Shop::Cart#total". `method` may be null.
uint32_t ruby_frame_name(struct ruby_names *names, struct ruby_code *code, const struct ruby_method *method);
// The line of the instruction that is running. False if `pc` is not in the code.
bool ruby_line_at(const struct ruby_code *code, uint64_t pc, int32_t *line);
