#include "pipeline/redact/arguments.h"

// Stands for a number in an outline.
enum { NUMBER_MARK = '\0' };

struct arguments_redactor arguments_redactor_of(const struct redactor *redactor, struct removals *removals,
                                                struct heap *heap)
{
    return (struct arguments_redactor){redactor, removals, {heap}, .outline.heap = heap, .out.heap = heap};
}

// The next number that is the value of a member; empty at the end if there is none. `at` is not the text's first byte.
static ALWAYS_INLINE struct bytes next_number(const char *at, const char *end)
{
    while ((at = memchr(at, ':', (size_t)(end - at)))) {
        if (at++ [-1] != '"')
            continue;
        const char *start = at + (at < end && *at == ' ');
        for (at = start; at < end && (is_digit(*at) || *at == '.');)
            at++;
        if (at > start && at < end && (*at == ',' || *at == '}' || *at == '\n' || *at == ' '))
            return bytes_between(start, at);
    }
    return (struct bytes){end, 0};
}

// Returns how many numbers it left out.
static size_t write_outline(struct bytes json, struct buffer *out)
{
    out->count = 0;
    if (!json.size || !vec_reserve(out->heap, out, json.size))
        return 0;
    const char *at = json.data, *end = json.data + json.size;
    for (size_t count = 0;; count++) {
        struct bytes number = next_number(at + (at == json.data), end);
        memcpy(out->items + out->count, at, (size_t)(number.data - at));
        out->count += (size_t)(number.data - at);
        if (!number.size)
            return count;
        out->items[out->count++] = NUMBER_MARK;
        at = number.data + number.size;
    }
}

// The outline with the numbers of `json`.
static struct bytes fill_outline(struct bytes outline, struct bytes json, struct buffer *out)
{
    struct bytes number = {json.data, 1}, part;
    out->count = 0;
    while (bytes_split(&outline, NUMBER_MARK, &part)) {
        buffer_add(out, part);
        number = next_number(number.data + number.size, json.data + json.size);
        buffer_add(out, number);
    }
    return buffer_bytes(out);
}

struct bytes redact_arguments(struct arguments_redactor *arguments, struct bytes json)
{
    struct heap *heap = arguments->out.heap;
    size_t number_count = write_outline(json, &arguments->outline);
    uint32_t id = strpool_intern(&arguments->outlines, buffer_bytes(&arguments->outline));
    const struct outcome *known = id && id <= arguments->outcomes.count ? &arguments->outcomes.items[id - 1] : NULL;
    if (known && known->kind == OUTCOME_SAME)
        return json;
    if (known && known->kind == OUTCOME_OUTLINE)
        return fill_outline(known->outline, json, &arguments->out);
    struct bytes left = redact(arguments->redactor, TEXT_ARGUMENTS, json, &arguments->out, arguments->removals);
    if (known || !id)
        return left;
    struct outcome outcome = {left.data == json.data ? OUTCOME_SAME : OUTCOME_VARIES};
    if (outcome.kind != OUTCOME_SAME && !memchr(json.data, NUMBER_MARK, json.size) &&
        write_outline(left, &arguments->outline) == number_count) {
        const char *copy = heap_text(heap, buffer_bytes(&arguments->outline));
        outcome = (struct outcome){OUTCOME_OUTLINE, {copy, heap_failed(heap) ? 0 : arguments->outline.count}};
    }
    vec_push(heap, &arguments->outcomes, outcome);
    return left;
}
