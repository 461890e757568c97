// RFC 4180, read leniently: a field is a slice of the text, and is copied only if it has doubled quotes.
#include "io/csv.h"

#include <math.h>
#include <stdlib.h>

static bool is_line_end(char c) { return c == '\n' || c == '\r'; }

static char first_separator(struct bytes text)
{
    bool quoted = false;
    text = bytes_trim(text);
    for (size_t i = 0; i < text.size && (quoted || !is_line_end(text.data[i])); i++) {
        quoted ^= text.data[i] == '"';
        if (!quoted && memchr(",;\t", text.data[i], 3))
            return text.data[i];
    }
    return ',';
}

// The offset is at the opening quote, and ends after the closing one.
static struct bytes take_quoted(struct csv *csv)
{
    const char *start = csv->text.data + csv->offset + 1, *end = csv->text.data + csv->text.size, *at = start;
    bool doubled = false;
    for (; at < end && (*at != '"' || (at + 1 < end && at[1] == '"')); at += 1 + (*at == '"'))
        doubled |= *at == '"';
    csv->offset = (size_t)(at - csv->text.data) + (at < end);
    if (!doubled)
        return bytes_between(start, at);
    struct buffer field = {.heap = csv->heap};
    for (; start < at; start += 1 + (*start == '"'))
        buffer_add_char(&field, *start);
    return buffer_bytes(&field);
}

static struct bytes take_field(struct csv *csv)
{
    const char *text = csv->text.data;
    bool quoted = csv->offset < csv->text.size && text[csv->offset] == '"';
    struct bytes field = quoted ? take_quoted(csv) : BYTES("");
    size_t start = csv->offset;
    while (csv->offset < csv->text.size && text[csv->offset] != csv->separator && !is_line_end(text[csv->offset]))
        csv->offset++;
    return quoted ? field : bytes_trim(bytes_between(text + start, text + csv->offset));
}

bool csv_next(struct csv *csv)
{
    bool has_text = false;
    while (!has_text && csv->offset < csv->text.size) {
        csv->row_offset = csv->offset;
        csv->fields.count = 0;
        do {
            struct bytes field = take_field(csv);
            has_text |= field.size && vec_reserve(csv->heap, &csv->fields, 1);
            vec_push(csv->heap, &csv->fields, field);
        } while (csv->offset < csv->text.size && csv->text.data[csv->offset++] == csv->separator);
    }
    return has_text;
}

void csv_init(struct csv *csv, struct heap *heap, struct bytes text)
{
    *csv = (struct csv){.heap = heap, .text = text, .separator = first_separator(text)};
    if (csv_next(csv))
        VEC_EACH (field, &csv->fields)
            vec_push(heap, &csv->header, *field);
}

int csv_column(const struct csv *csv, const char *name)
{
    for (size_t i = 0; i < csv->header.count; i++)
        if (bytes_is_caseless(csv->header.items[i], name))
            return (int)i;
    return -1;
}

struct bytes csv_field(const struct csv *csv, int column)
{
    return column >= 0 && (size_t)column < csv->fields.count ? csv->fields.items[column] : BYTES("");
}

bool csv_needs_guard(struct bytes text)
{
    while (bytes_starts(text, "'"))
        text = bytes_after(text, 1);
    return text.size && memchr("=+-@\t\r", text.data[0], 6);
}

struct bytes csv_guarded_field(const struct csv *csv, int column)
{
    struct bytes field = csv_field(csv, column);
    return bytes_after(field, bytes_starts(field, "'") && csv_needs_guard(field));
}

bool csv_real(const struct csv *csv, int column, double *value)
{
    return text_to_real(csv_field(csv, column), csv->separator != ',', value);
}

bool text_to_real(struct bytes text, bool comma_too, double *value)
{
    char digits[64], *end;
    if (!text.size || text.size >= sizeof digits)
        return false;
    for (size_t i = 0; i < text.size; i++) {
        digits[i] = comma_too && text.data[i] == ',' ? '.' : text.data[i];
        if (!is_digit(digits[i]) && !memchr("+-.eE", digits[i], 5))
            return false;
    }
    digits[text.size] = '\0';
    double read = strtod(digits, &end);
    if (*end || !isfinite(read))
        return false;
    *value = read;
    return true;
}
