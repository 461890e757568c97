// Reads the suffixes of XLA's names, and the shapes in the text of an HLO instruction.
#include "frameworks/xla/hlo.h"

#include "base/arith.h"
#include "base/compiler.h"
#include "base/text.h"

// Removes `before` and some digits from the end, if both are there.
static bool drop_number(struct bytes *text, const char *before)
{
    struct bytes stem = {text->data, text->size - bytes_trailing_digits(*text)};
    if (stem.size == text->size || !bytes_drop_suffix(&stem, before))
        return false;
    *text = stem;
    return true;
}

struct bytes hlo_module_name(struct bytes span_name)
{
    struct bytes stem = span_name;
    return bytes_drop_suffix(&stem, ")") && drop_number(&stem, "(") ? stem : span_name;
}

struct bytes hlo_guess_category(struct bytes op)
{
    while (drop_number(&op, ".") || bytes_drop_suffix(&op, ".clone") || bytes_drop_suffix(&op, ".remat"))
        continue;
    return bytes_find(op, "fusion") ? BYTES("fusion") : op;
}

bool hlo_is_control_flow(struct bytes category)
{
    return bytes_is(category, "while") || bytes_is(category, "conditional") || bytes_is(category, "call");
}

bool hlo_is_collective(struct bytes category)
{
    static const char *const starts[] = {"all-reduce",        "all-gather",     "all-to-all",
                                         "ragged-all-to-all", "reduce-scatter", "collective-"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (bytes_starts(category, starts[i]))
            return true;
    return false;
}

static bool is_word_character(char c) { return is_digit(c) || (c >= 'a' && c <= 'z'); }

// The first number in a type's name is its width: "bf16", "f8e4m3fn", "c64".
static int64_t type_bits(struct bytes type)
{
    size_t at = 0;
    int64_t bits = 0;
    while (at < type.size && !is_digit(type.data[at]))
        at++;
    for (; at < type.size && is_digit(type.data[at]) && bits < 1000; at++)
        bits = 10 * bits + (type.data[at] - '0');
    return bytes_is(type, "pred") ? 8 : bits;
}

// Of a shape such as "f32[5,<=1024]", given what stands before its '[' and between its brackets.
static int64_t shape_bytes(struct bytes type, struct bytes sizes)
{
    int64_t bits = type_bits(type), size;
    for (struct bytes part; sizes.size && bytes_split(&sizes, ',', &part);)
        bits = text_to_integer(bytes_after(part, bytes_starts(part, "<=") ? 2 : 0), &size) && size >= 0
                   ? multiply_saturating(bits, size)
                   : 0;
    return bits / 8 + (bits % 8 != 0);
}

int64_t hlo_operand_bytes(struct bytes instruction)
{
    const char *text = instruction.data, *word = text, *sizes = NULL;
    int64_t bytes = 0, depth = 0;
    bool in_operands = false;
    for (const char *at = text; at < text + instruction.size; at++) {
        // A result that is a tuple has parentheses too, but no opcode just before them.
        in_operands |= *at == '(' && !depth && at > word;
        depth += (*at == '(' || *at == '{') - (*at == ')' || *at == '}');
        if (in_operands && !depth)
            return bytes;
        if (*at == ']' && sizes && in_operands)
            accumulate(&bytes, shape_bytes(bytes_between(word, sizes - 1), bytes_between(sizes, at)));
        if (*at == '[' || *at == ']')
            sizes = *at == '[' ? at + 1 : NULL;
        if (!sizes && !is_word_character(*at))
            word = at + 1;
    }
    return 0;
}
