// Puts each question to the frameworks in their order, and takes the first answer.
#include "frameworks/framework.h"

#include "base/compiler.h"

#define DECLARE(name) extern const struct framework name##_framework;
FRAMEWORKS(DECLARE)

#define LIST(name) &name##_framework,
static const struct framework *const frameworks[] = {FRAMEWORKS(LIST)};

size_t framework_count(void) { return COUNT_OF(frameworks); }

static bool has_text(struct bytes name, const struct name_pattern *pattern)
{
    switch (pattern->match) {
    case MATCH_WHOLE:
        return bytes_is(name, pattern->text);
    case MATCH_ANY_CASE:
        return bytes_is_caseless(name, pattern->text);
    case MATCH_START:
        return bytes_starts(name, pattern->text);
    default:
        return bytes_find(name, pattern->text);
    }
}

const char *name_sign(struct bytes name, enum name_class class)
{
    for (size_t i = 0; i < COUNT_OF(frameworks); i++)
        for (const struct name_pattern *pattern = frameworks[i]->names[class]; pattern && pattern->text; pattern++)
            if (has_text(name, pattern) && (!pattern->also || pattern->also(name)))
                return pattern->text;
    return NULL;
}

bool name_is(struct bytes name, enum name_class class) { return name_sign(name, class); }

bool *names_of_class(struct heap *heap, const struct strpool *names, enum name_class class)
{
    bool *passed = HEAP_ARRAY(heap, bool, strpool_size(names));
    for (uint32_t id = 1; passed && id < strpool_size(names); id++)
        passed[id] = name_is(strpool_get(names, id), class);
    return passed;
}

// The `step_name` that a marker's name starts with, or null if it is no marker.
static const char *step_name_in(struct bytes name)
{
    struct bytes stem = {name.data, name.size - bytes_trailing_digits(name)};
    if (stem.size == name.size || !bytes_drop_suffix(&stem, "#"))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(frameworks); i++)
        if (frameworks[i]->step_name && bytes_is(stem, frameworks[i]->step_name))
            return frameworks[i]->step_name;
    return NULL;
}

struct bytes step_marker_number(struct bytes name)
{
    const char *step_name = step_name_in(name);
    return step_name ? bytes_after(name, strlen(step_name) + 1) : BYTES("");
}

struct bytes name_without_step(struct bytes name)
{
    const char *step_name = step_name_in(name);
    return step_name ? bytes_of(step_name) : name;
}

struct bytes framework_step_name(enum framework_id framework)
{
    const char *step_name = frameworks[framework]->step_name;
    return step_name ? bytes_of(step_name) : BYTES("");
}

struct bytes frame_without_address(struct bytes name, struct buffer *scratch)
{
    const char *address = bytes_ends(name, ">") ? bytes_find(name, " at 0x") : NULL;
    if (!address)
        return name;
    scratch->count = 0;
    buffer_add(scratch, bytes_between(name.data, address));
    buffer_add_char(scratch, '>');
    return buffer_bytes(scratch);
}

struct bytes frame_function(struct bytes name)
{
    struct bytes function = BYTES("");
    for (size_t i = 0; i < COUNT_OF(frameworks) && !function.size; i++)
        if (frameworks[i]->frame_function)
            function = frameworks[i]->frame_function(name);
    return function.size ? function : name;
}

struct module_mark module_mark_of(struct bytes span_name)
{
    struct module_mark mark = {MODULE_NONE, span_name, BYTES("")};
    for (size_t i = 0; i < COUNT_OF(frameworks) && mark.kind == MODULE_NONE; i++)
        if (frameworks[i]->module_mark)
            mark = frameworks[i]->module_mark(span_name);
    return mark;
}

enum copy_kind copy_kind_named(struct bytes name)
{
    enum copy_kind kind = COPY_OTHER;
    for (size_t i = 0; i < COUNT_OF(frameworks) && kind == COPY_OTHER; i++)
        if (frameworks[i]->copy_kind)
            kind = frameworks[i]->copy_kind(name);
    return kind;
}

enum tensor_core_kind tensor_cores_of_device(struct bytes device, int64_t compute_major, struct bytes call)
{
    enum tensor_core_kind kind = TENSOR_CORES_UNKNOWN;
    for (size_t i = 0; i < COUNT_OF(frameworks) && kind == TENSOR_CORES_UNKNOWN; i++)
        if (frameworks[i]->tensor_cores)
            kind = frameworks[i]->tensor_cores(device, compute_major, call);
    return kind;
}

const char *framework_advice(enum framework_id framework, enum advice_topic topic)
{
    const char *own = frameworks[framework]->advice[topic];
    return own ? own : frameworks[0]->advice[topic];
}
