// Each section remembers the keys that were asked for, and section_close compares the rest with those by edit distance.
#include "experiment/core/section.h"

#include "base/numbers.h"
#include "base/text.h"
#include "base/utf8.h"

#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>

#define LONGEST_MS (INT64_C(366) * 24 * 3600 * 1000)

json_t *json_text(const char *text)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct bytes valid = utf8_valid_copy(&heap, bytes_of(text ? text : ""));
    return text ? json_stringn(valid.data, valid.size) : json_null();
}

json_t *checker_parse(struct checker *checker, struct bytes text)
{
    json_error_t fault;
    json_t *root = json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES, &fault);
    if (!root && !checker->err)
        checker->err = bytes_trim(text).size ? error_new("%s: line %d, column %d: invalid JSON: %s", checker->file,
                                                         fault.line, fault.column, fault.text)
                                             : error_new("%s: it is empty", checker->file);
    return root;
}

const char *checker_find(const struct checker *checker, const char *path)
{
    for (size_t i = 0; i < COUNT_OF(checker->folders); i++) {
        const char *whole = *path == '/' ? path : heap_format(checker->heap, "%s/%s", checker->folders[i], path);
        struct stat status;
        if (stat(whole, &status) == 0 && !S_ISDIR(status.st_mode))
            return whole;
    }
    return NULL;
}

const char *section_path(const struct section *section, const char *key)
{
    return heap_format(section->checker->heap, "%s%s%s", section->path, *section->path && *key ? "." : "", key);
}

static PRINTF_LIKE(3, 0) const
    char *describe(const struct section *section, const char *key, const char *format, va_list arguments)
{
    struct buffer text = {.heap = section->checker->heap};
    const char *path = section_path(section, key);
    buffer_format(&text, "%s: %s%s", section->checker->file, path, *path ? ": " : "");
    buffer_vformat(&text, format, arguments);
    return buffer_text(&text);
}

void section_fail(struct section *section, const char *key, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!section->checker->err)
        section->checker->err = error_new("%s", describe(section, key, format, arguments));
    va_end(arguments);
}

void section_warn(struct section *section, const char *key, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *warning = describe(section, key, format, arguments);
    va_end(arguments);
    vec_push(section->checker->heap, &section->checker->warnings, warning);
}

static void fail_type(struct section *section, const char *key, const char *wanted, const json_t *value)
{
    const char *text = json_scalar_text(section->checker->heap, value), *quote = json_is_string(value) ? "\"" : "";
    if (!text)
        text = json_is_array(value) ? "a list" : json_is_object(value) ? "an object" : "null";
    section_fail(section, key, "it must be %s, not %s%s%s", wanted, quote, text, quote);
}

struct section section_open(struct checker *checker, json_t *value, const char *path)
{
    struct section section = {checker, json_is_object(value) ? value : NULL, path, {0}};
    if (value && !json_is_null(value) && !section.object)
        fail_type(&section, "", "an object", value);
    return section;
}

struct section section_child(struct section *section, const char *key)
{
    return section_open(section->checker, section_get(section, key), section_path(section, key));
}

static bool is_known(const struct section *section, const char *key)
{
    VEC_EACH (known, &section->known)
        if (strcmp(*known, key) == 0)
            return true;
    return false;
}

void section_close(struct section *section)
{
    for (void *at = json_object_iter(section->object); at; at = json_object_iter_next(section->object, at)) {
        const char *key = json_object_iter_key(at);
        if (is_known(section, key))
            continue;
        struct nearest nearest = {.typed = bytes_of(key)};
        VEC_EACH (known, &section->known)
            nearest_consider(&nearest, *known);
        // Beside the right key, a near miss such as "_apps" is one that the user has switched off.
        if (nearest_is_close(&nearest) && !json_object_get(section->object, nearest.word))
            section_fail(section, key, "there is no such key; did you mean '%s'?", nearest.word);
        else if (nearest.word)
            section_warn(section, key, "there is no such key, so it is ignored; the nearest is '%s'", nearest.word);
        else
            section_warn(section, key, "there is no such key, so it is ignored");
    }
}

json_t *section_get(struct section *section, const char *key)
{
    vec_push(section->checker->heap, &section->known, key);
    json_t *value = json_object_get(section->object, key);
    return json_is_null(value) ? NULL : value;
}

bool section_require(struct section *section, const char *key)
{
    if (section_get(section, key))
        return true;
    for (void *at = json_object_iter(section->object); at; at = json_object_iter_next(section->object, at)) {
        const char *typed = json_object_iter_key(at);
        struct nearest nearest = {.typed = bytes_of(typed)};
        nearest_consider(&nearest, key);
        if (nearest_is_close(&nearest) && !is_known(section, typed))
            section_fail(section, typed, "there is no such key; did you mean '%s'?", key);
    }
    section_fail(section, key, "it is required");
    return false;
}

int64_t section_integer(struct section *section, const char *key, int64_t least, int64_t most, int64_t fallback)
{
    const json_t *value = section_get(section, key);
    double real = json_is_real(value) ? json_real_value(value) : NAN;
    bool is_whole = json_is_integer(value) || (fabs(real) < 1e15 && real == floor(real));
    int64_t number = is_whole && json_is_real(value) ? (int64_t)real : json_integer_value(value);
    if (is_whole && number >= least && number <= most)
        return number;
    const char *wanted = most == LONGEST_MS ? "a whole number of milliseconds, from 0 to a year"
                                            : heap_format(section->checker->heap, "a whole number from %lld to %lld",
                                                          (long long)least, (long long)most);
    if (value)
        fail_type(section, key, wanted, value);
    return fallback;
}

int64_t section_time_ns(struct section *section, const char *key, int64_t fallback_ms)
{
    return section_integer(section, key, 0, LONGEST_MS, fallback_ms) * 1000000;
}

bool section_flag(struct section *section, const char *key)
{
    const json_t *value = section_get(section, key);
    // Android Runner's examples write "True".
    struct bytes word = bytes_of(json_is_string(value) ? json_string_value(value) : "");
    if (value && !json_is_boolean(value) && !bytes_is_caseless(word, "true") && !bytes_is_caseless(word, "false"))
        fail_type(section, key, "true or false", value);
    return json_is_true(value) || bytes_is_caseless(word, "true");
}

const char *section_text(struct section *section, const char *key, const char *fallback)
{
    const json_t *value = section_get(section, key);
    if (json_string_length(value))
        return json_string_value(value);
    if (value)
        fail_type(section, key, "text", value);
    return fallback;
}

struct texts section_texts(struct section *section, const char *key)
{
    const json_t *list = section_get(section, key);
    VEC(const char *) texts = {0};
    if (list && !json_is_array(list))
        fail_type(section, key, "a list", list);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        if (json_string_length(item))
            vec_push(section->checker->heap, &texts, json_string_value(item));
        else
            fail_type(section, heap_format(section->checker->heap, "%s[%zu]", key, i), "text", item);
    }
    return (struct texts){texts.items, texts.count};
}

const char *section_file(struct section *section, const char *key)
{
    const char *path = section_text(section, key, NULL), *found = path ? checker_find(section->checker, path) : NULL;
    if (path && !found)
        section_fail(section, key, "there is no file '%s'%s", path,
                     *path == '/' ? "" : " beside the config or in the working directory");
    return found;
}

const char *const *section_command(struct section *section, const char *key)
{
    struct heap *heap = section->checker->heap;
    const json_t *value = section_get(section, key);
    VEC(const char *) words = {0};
    if (json_string_length(value)) {
        vec_push(heap, &words, "/bin/sh");
        vec_push(heap, &words, "-c");
        vec_push(heap, &words, json_string_value(value));
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        const char *word = json_scalar_text(heap, json_array_get(value, i));
        if (word)
            vec_push(heap, &words, word);
        else
            section_fail(section, key, "word %zu is neither text nor a number", i + 1);
    }
    if (value && !words.count)
        section_fail(section, key, "it must be a line for the shell, or a list of words");
    return words.count && vec_push(heap, &words, NULL) ? words.items : NULL;
}

const char *section_program(struct section *section, const char *key, const char *fallback)
{
    const char *program = section_text(section, key, fallback);
    return strchr(program, '/') ? section_file(section, key) : program;
}

int section_choose(struct section *section, const char *key, const char *word, const char *const *choices)
{
    struct nearest nearest = {.typed = bytes_of(word)};
    struct buffer all = {.heap = section->checker->heap};
    for (int i = 0; choices[i]; i++) {
        if (bytes_is_caseless(nearest.typed, choices[i]))
            return i;
        nearest_consider(&nearest, choices[i]);
        buffer_format(&all, "%s%s", i ? ", " : "", choices[i]);
    }
    if (nearest_is_close(&nearest))
        section_fail(section, key, "there is no '%s'; did you mean '%s'?", word, nearest.word);
    section_fail(section, key, "'%s' is none of: %s", word, buffer_text(&all));
    return 0;
}

int section_choice(struct section *section, const char *key, const char *const *choices, int fallback)
{
    const char *word = section_text(section, key, NULL);
    return word ? section_choose(section, key, word, choices) : fallback;
}

unsigned section_choices(struct section *section, const char *key, const char *const *choices)
{
    struct texts words = section_texts(section, key);
    unsigned bits = 0;
    for (size_t i = 0; words.items && i < words.count; i++)
        bits |= 1U << section_choose(section, key, words.items[i], choices);
    return bits;
}

const char *json_scalar_text(struct heap *heap, const json_t *value)
{
    char digits[DECIMAL_MOST_BYTES];
    if (json_is_real(value))
        return heap_text(heap, (struct bytes){digits, decimal_spell(json_real_value(value), digits)});
    if (json_is_integer(value))
        return heap_format(heap, "%lld", (long long)json_integer_value(value));
    return json_is_boolean(value) ? (json_is_true(value) ? "true" : "false") : json_string_value(value);
}

bool is_plain_name(const char *name)
{
    for (struct bytes rest = bytes_of(name); rest.size;) {
        uint32_t c;
        size_t size = utf8_decode(rest, &c);
        if (c < ' ' || c == 0xfffe || c == 0xffff || (c == UTF8_REPLACEMENT && size == 1))
            return false;
        rest = bytes_after(rest, size);
    }
    return *name;
}

const char *path_absolute(struct heap *heap, const char *path)
{
    char *real = realpath(path, NULL);
    if (!real)
        return NULL;
    const char *copy = heap_text(heap, bytes_of(real));
    free(real);
    return copy;
}
