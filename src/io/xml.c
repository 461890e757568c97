// Expat's callbacks append an element at each start tag, and give it its text at the end tag.
#include "io/xml.h"

#include "io/source.h"

#include <expat.h>

struct xml_builder {
    struct heap *heap;
    const char *attribute;
    struct xml_elements *elements;
    struct buffer text;
    size_t depth;
};

static void start_element(void *context, const char *name, const char **attributes)
{
    struct xml_builder *builder = context;
    struct xml_element element = {heap_text(builder->heap, bytes_of(name)), NULL, "", builder->depth++};
    for (; *attributes; attributes += 2)
        if (strcmp(attributes[0], builder->attribute) == 0)
            element.attribute = heap_text(builder->heap, bytes_of(attributes[1]));
    vec_push(builder->heap, builder->elements, element);
    builder->text.count = 0;
}

static void end_element(void *context, const char *name)
{
    (void)name;
    struct xml_builder *builder = context;
    builder->depth--;
    if (builder->elements->count && vec_last(builder->elements)->depth == builder->depth)
        vec_last(builder->elements)->text = heap_text(builder->heap, buffer_bytes(&builder->text));
}

static void add_text(void *context, const char *text, int size)
{
    buffer_add(&((struct xml_builder *)context)->text, (struct bytes){text, (size_t)size});
}

struct error *xml_read(struct heap *heap, struct file_ref file, const char *attribute, struct xml_elements *elements)
{
    CLEANUP(buffer_deinit) struct buffer text = {.heap = heap};
    struct error *err = small_file_read(file, &text);
    if (err)
        return err;
    XML_Parser parser = XML_ParserCreate("UTF-8");
    if (!parser)
        return error_no_memory();
    struct xml_builder builder = {heap, attribute, elements, {.heap = heap}, 0};
    XML_SetUserData(parser, &builder);
    XML_SetElementHandler(parser, start_element, end_element);
    XML_SetCharacterDataHandler(parser, add_text);
    if (XML_Parse(parser, text.items, (int)text.count, true) != XML_STATUS_OK)
        err = error_new("line %lu: %s", (unsigned long)XML_GetCurrentLineNumber(parser),
                        XML_ErrorString(XML_GetErrorCode(parser)));
    XML_ParserFree(parser);
    buffer_deinit(&builder.text);
    return !err && heap_failed(heap) ? error_no_memory() : err;
}
