// Where each Ruby keeps what a sampler needs, in bytes, on x86-64. Distributions strip the debug data that would say.
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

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
