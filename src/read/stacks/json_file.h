// A profile in JSON, read piece by piece. The first fault sticks, and ends every loop over it.
#pragma once

#include "io/json/stream.h"
#include "read/reader.h"

struct json_file {
    struct source source;
    struct json_stream stream;
    enum json_status status;
    const char *problem; // set if the fault is in the meaning rather than the syntax
    struct worker *worker;
    struct buffer text;
};

// The file must not move afterwards; start it zeroed. `progress` says whether this pass is the one that counts.
MUST_USE struct error *json_file_open(struct json_file *file, const struct input_file *input,
                                      const struct read_options *options, struct worker *worker, bool progress);
void json_file_deinit(struct json_file *file);

// Takes the opening bracket. If another value stands there, that is a fault, but for null, which is passed over.
bool json_file_enter(struct json_file *file, char bracket);
// Loops over the object or the array that comes next. The body must read or skip one value.
#define JSON_EACH_MEMBER(key, file) \
    for (bool key##_first = true, key##_open = json_file_enter((file), '{'); \
         key##_open && json_stream_member(&(file)->stream, key##_first, &(key), &(file)->status); key##_first = false)
#define JSON_EACH_ELEMENT(file) \
    for (bool first_ = true, open_ = json_file_enter((file), '['); \
         open_ && json_stream_element(&(file)->stream, first_, &(file)->status); first_ = false)

// Each reads one value, and is false at a fault.
bool json_file_value(struct json_file *file, struct json_token *value);
bool json_file_integer(struct json_file *file, int64_t *value);
void json_file_skip(struct json_file *file);
// These give 0, and `otherwise`, for a value of another type.
uint32_t json_file_text(struct json_file *file);
int64_t json_file_integer_or(struct json_file *file, int64_t otherwise);

// Reads the value of a frame's "name", "file" or "line", and skips any other.
void json_file_frame_member(struct json_file *file, const struct json_token *key, struct stack_frame *frame);

struct integers {
    int64_t *items;
    size_t count, capacity;
};

// Appends an array of them, on the worker's heap. Reals are rounded.
void json_file_integers(struct json_file *file, struct integers *integers);

// `problem` lasts as long as the worker.
void json_file_fail(struct json_file *file, const char *problem);
// The fault as an error with its offset, or null.
MUST_USE struct error *json_file_error(struct json_file *file);
// For when what came before a fault in the syntax can be used: makes it a notice. Any other is still an error.
MUST_USE struct error *json_file_keep_part(struct json_file *file);
