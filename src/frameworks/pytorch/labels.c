#include "frameworks/pytorch/labels.h"

bool *label_categories(struct heap *heap, const struct worker *worker)
{
    bool *is_label = HEAP_ARRAY(heap, bool, strpool_size(&worker->trace.categories));
    for (uint32_t id = 0; is_label && id < strpool_size(&worker->trace.categories); id++)
        is_label[id] = bytes_is_caseless(strpool_get(&worker->trace.categories, id), "user_annotation");
    return is_label;
}

static bool take_prefix(struct bytes *text, const char *prefix)
{
    bool there = bytes_starts(*text, prefix) && text->size > strlen(prefix);
    *text = bytes_after(*text, there ? strlen(prefix) : 0);
    return there;
}

struct module_mark module_mark_of(struct bytes span_name)
{
    struct bytes rest = span_name;
    if (take_prefix(&rest, "nn.Module: ")) {
        struct bytes type = {rest.data, rest.size - bytes_trailing_digits(rest)};
        return (struct module_mark){MODULE_FRAME, rest, bytes_drop_suffix(&type, "_") ? type : rest};
    }
    if (take_prefix(&rest, "[pl][profile]"))
        return (struct module_mark){MODULE_PHASE, rest, BYTES("")};
    if (!take_prefix(&rest, "[pl][module]"))
        return (struct module_mark){MODULE_NONE, span_name, BYTES("")};
    const char *colon = bytes_find(rest, ": ");
    struct bytes type = colon ? bytes_between(rest.data, colon) : rest;
    struct bytes name = bytes_after(rest, colon ? type.size + 2 : rest.size);
    return (struct module_mark){MODULE_LABEL, name.size ? name : type, type};
}

bool op_evaluates_gradient(struct bytes name) { return bytes_starts(name, "autograd::engine::evaluate_function:"); }
