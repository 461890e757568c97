// Checked reading of a JSON file's objects. The first fault is kept and later reads give their fallback, so a caller
// reads all its keys and checks for a fault once. A key that was never read is reported, with the nearest known key.
#pragma once

#include "base/buffer.h"
#include "discover/search.h"

#include <jansson.h>

static inline void json_release(json_t **value) { json_decref(*value); }
// As json_string, with invalid UTF-8 replaced. Null gives JSON's null.
json_t *json_text(const char *text);

struct checker {
    struct heap *heap;
    const char *file;       // for messages
    const char *folders[2]; // where relative paths are looked for; absolute
    struct error *err;
    VEC(const char *) warnings;
};

// The caller releases the result, which is null after a fault. A key that is there twice is a fault.
json_t *checker_parse(struct checker *checker, struct bytes text);
// The absolute path of a file that exists, or null.
const char *checker_find(const struct checker *checker, const char *path);

// One object. Texts that are read from it last as long as the JSON and the checker's heap.
struct section {
    struct checker *checker;
    json_t *object;   // null if it is absent
    const char *path; // of keys, as in "profilers.android"
    VEC(const char *) known;
};

struct section section_open(struct checker *checker, json_t *value, const char *path);
struct section section_child(struct section *section, const char *key);
// A key that is a near miss of a known one is a fault, and any other unknown key a warning.
void section_close(struct section *section);

void section_fail(struct section *section, const char *key, const char *format, ...) PRINTF_LIKE(3, 4);
void section_warn(struct section *section, const char *key, const char *format, ...) PRINTF_LIKE(3, 4);
const char *section_path(const struct section *section, const char *key);

// Null if it is absent, or JSON's null.
json_t *section_get(struct section *section, const char *key);
bool section_require(struct section *section, const char *key);
int64_t section_integer(struct section *section, const char *key, int64_t least, int64_t most, int64_t fallback);
// A time in whole ms, given back in ns.
int64_t section_time_ns(struct section *section, const char *key, int64_t fallback_ms);
bool section_flag(struct section *section, const char *key);
const char *section_text(struct section *section, const char *key, const char *fallback);
struct texts section_texts(struct section *section, const char *key);
// The absolute path of a file that must exist; null if the key is absent.
const char *section_file(struct section *section, const char *key);
// A list of words as it is, and a line as an argument of the shell. Null if the key is absent.
const char *const *section_command(struct section *section, const char *key);
// A program by its name, or by a path that is looked for as files are.
const char *section_program(struct section *section, const char *key, const char *fallback);

// `choices` ends in null, and case does not matter. Both give an index; after a fault it is 0.
int section_choice(struct section *section, const char *key, const char *const *choices, int fallback);
int section_choose(struct section *section, const char *key, const char *word, const char *const *choices);
// A bit for each choice in the list; 0 if the key is absent.
unsigned section_choices(struct section *section, const char *key, const char *const *choices);

// A string, number or flag as text; null for anything else.
const char *json_scalar_text(struct heap *heap, const json_t *value);
// Whether it can name a device or subject in every file that we write.
bool is_plain_name(const char *name);
// Null, with errno set, if it does not exist.
const char *path_absolute(struct heap *heap, const char *path);
