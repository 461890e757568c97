// Each question is answered for all paths in one pass, as parents come before their children.
#include "analyze/replay/names.h"

#include "frameworks/kernels/short_names.h"

struct bytes family_name(struct bytes name, enum work_kind kind)
{
    struct module_mark module = module_mark_of(name);
    if (module.type.size)
        return module.type;
    if (kind == WORK_FRAME || kind == WORK_SPAN)
        return frame_function(name);
    struct bytes stem = {name.data, name.size - bytes_trailing_digits(name)};
    bool is_numbered =
        kind == WORK_LABEL && stem.size < name.size && stem.size > 1 && strchr(" _.#-", stem.data[stem.size - 1]);
    return is_numbered ? (struct bytes){stem.data, stem.size - 1} : name;
}

bool *mark_subtrees(const struct model *model, bool *marks)
{
    for (size_t path = 1; marks && path < model->paths.count; path++)
        marks[path] |= marks[model->paths.items[path].parent];
    return marks;
}

bool *paths_within(const struct model *model, enum name_class class)
{
    bool *is_named = names_of_class(model->heap, &model->names, class);
    bool *marks = is_named ? HEAP_ARRAY(model->heap, bool, model->paths.count) : NULL;
    for (size_t path = 1; marks && path < model->paths.count; path++)
        marks[path] = is_named[model->paths.items[path].name] && work_is_on_host(model->paths.items[path].kind);
    heap_free(model->heap, is_named);
    return mark_subtrees(model, marks);
}

static bool has_name(const struct model *model, const struct model_path *path, struct bytes wanted, bool exactly)
{
    struct bytes name = model_name(model, path->name);
    if (exactly)
        return path->name && bytes_equal(name, wanted);
    if (!work_is_on_host(path->kind)) { // as the summary shortens it
        CLEANUP(buffer_deinit) struct buffer gist = {.heap = model->heap};
        name_add_gist(&gist, name, wanted.size, "...");
        return path->name && bytes_equal(buffer_bytes(&gist), wanted);
    }
    struct module_mark module = module_mark_of(name);
    return path->name &&
           (bytes_equal(family_name(name, path->kind), wanted) || (module.kind && bytes_equal(module.name, wanted)));
}

bool *paths_within_name(const struct model *model, struct bytes name, bool *found)
{
    bool *marks = HEAP_ARRAY(model->heap, bool, model->paths.count);
    *found = false;
    for (int exactly = 1; marks && !*found && exactly >= 0; exactly--)
        for (size_t path = 0; path < model->paths.count; path++)
            *found |= marks[path] = has_name(model, &model->paths.items[path], name, exactly);
    return mark_subtrees(model, marks);
}

struct segment_name *segment_names(const struct model *model)
{
    struct segment_name *names = HEAP_ARRAY(model->heap, struct segment_name, model->paths.count);
    for (size_t i = 0; names && i < model->paths.count; i++) {
        const struct model_path *path = &model->paths.items[i];
        switch (path->kind) {
        case WORK_UNTRACED:
        case WORK_GAP:
            names[i] = (struct segment_name){0, SEGMENT_gap};
            break;
        case WORK_FRAME:
        case WORK_SPAN:
            names[i] = names[path->parent];
            break;
        case WORK_KERNEL:
            names[i] = (struct segment_name){path->name, SEGMENT_compute};
            break;
        case WORK_COPY:
            names[i] = (struct segment_name){path->name, SEGMENT_copy};
            break;
        case WORK_TRANSFER:
            names[i] = (struct segment_name){path->name, SEGMENT_communication};
            break;
        default:
            names[i] = (struct segment_name){path->name, SEGMENT_host};
        }
    }
    return names;
}
