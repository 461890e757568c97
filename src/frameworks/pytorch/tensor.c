// Splits the compact JSON lists in place, with no parser, and looks the sizes of types up by name.
#include "frameworks/pytorch/tensor.h"

#include "base/text.h"

struct bytes list_elements(struct bytes list)
{
    return bytes_starts(list, "[") && bytes_ends(list, "]") ? (struct bytes){list.data + 1, list.size - 2} : BYTES("");
}

bool list_next(struct bytes *elements, struct bytes *element)
{
    size_t size = 0;
    bool in_string = false;
    for (int depth = 0; size < elements->size && (in_string || depth || elements->data[size] != ','); size++) {
        char c = elements->data[size];
        if (in_string && c == '\\' && size + 1 < elements->size)
            size++;
        else if (c == '"')
            in_string = !in_string;
        else if (!in_string)
            depth += (c == '[' || c == '{') - (c == ']' || c == '}');
    }
    *element = (struct bytes){elements->data, size};
    *elements = bytes_after(*elements, min_size(size + 1, elements->size));
    return size > 0;
}

struct tensor_reader tensors_of(const struct worker *worker, uint32_t attrs)
{
    return (struct tensor_reader){
        list_elements(worker_text(worker, worker_attr_text(worker, attrs, ATTR_INPUT_DIMS))),
        list_elements(worker_text(worker, worker_attr_text(worker, attrs, ATTR_INPUT_TYPES)))};
}

bool tensors_next(struct tensor_reader *reader, struct tensor *tensor)
{
    struct bytes shape, type, text;
    if (!list_next(&reader->dims, &shape))
        return false;
    bool typed = list_next(&reader->types, &type) && type.size >= 2 && type.data[0] == '"';
    *tensor = (struct tensor){.type = typed ? (struct bytes){type.data + 1, type.size - 2} : BYTES(""),
                              .elements = shape.data[0] == '[' ? 1 : UNKNOWN};
    for (struct bytes sizes = list_elements(shape); tensor->elements != UNKNOWN && list_next(&sizes, &text);) {
        int64_t size = 0;
        tensor->elements =
            text_to_integer(text, &size) && size >= 0 ? multiply_saturating(tensor->elements, size) : UNKNOWN;
        if (tensor->dimensions < MOST_DIMENSIONS)
            tensor->sizes[tensor->dimensions] = size;
        tensor->dimensions++;
    }
    return true;
}

struct sized_type {
    const char *name;
    int64_t size_bytes;
};

static int64_t size_among(const struct sized_type *types, size_t count, struct bytes name)
{
    for (size_t i = 0; i < count; i++)
        if (bytes_is(name, types[i].name))
            return types[i].size_bytes;
    return bytes_find(name, "Float8") ? 1 : 0;
}

int64_t tensor_element_bytes(struct bytes type)
{
    static const struct sized_type types[] = {
        {"float", 4},     {"c10::BFloat16", 2}, {"c10::Half", 2},
        {"double", 8},    {"long int", 8},      {"long", 8},
        {"long long", 8}, {"__int64", 8},       {"c10::complex<float>", 8},
        {"int", 4},       {"short int", 2},     {"short", 2},
        {"bool", 1},      {"signed char", 1},   {"unsigned char", 1},
    };
    return size_among(types, COUNT_OF(types), type);
}

int64_t scalar_type_bytes(struct bytes type)
{
    static const struct sized_type types[] = {
        {"Float", 4}, {"BFloat16", 2}, {"Half", 2}, {"Double", 8}, {"Long", 8}, {"ComplexFloat", 8},
        {"Int", 4},   {"Short", 2},    {"Bool", 1}, {"Char", 1},   {"Byte", 1},
    };
    return size_among(types, COUNT_OF(types), type);
}

int64_t tensors_bytes(const struct worker *worker, uint32_t attrs)
{
    int64_t size_bytes = 0;
    struct tensor tensor;
    for (struct tensor_reader reader = tensors_of(worker, attrs); tensors_next(&reader, &tensor);)
        if (tensor.elements != UNKNOWN)
            accumulate(&size_bytes, multiply_saturating(tensor.elements, tensor_element_bytes(tensor.type)));
    return size_bytes;
}
