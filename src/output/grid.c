// Fits a grid to the width: it narrows the widest text columns, drops columns at the right if it must, and shortens
// long C++ names, such as those of kernels, so that they stay readable.
#include "output/grid.h"

#include "base/arith.h"

#include <stdint.h>

// ---- Shortening C++ names

static bool is_word_part(char c) { return c == '_' || is_digit(c) || (unsigned char)((c | 0x20) - 'a') < 26; }

static struct bytes without_signature(struct bytes name)
{
    name = bytes_starts(name, "void ") ? bytes_after(name, strlen("void ")) : name;
    size_t at = name.size;
    for (int depth = 0; bytes_ends(name, ")") && at > 0 && (at == name.size || depth);) {
        at--;
        depth += (name.data[at] == ')') - (name.data[at] == '(');
    }
    return at && name.data[at - 1] != ' ' ? (struct bytes){name.data, at} : name;
}

// Removes each "::" together with the word before it.
static void add_without_namespaces(struct buffer *out, struct bytes name)
{
    static const char anonymous[] = "(anonymous namespace)::";
    for (size_t start = out->count; name.size;) {
        size_t word = out->count;
        while (bytes_starts(name, "::") && word > start && is_word_part(out->items[word - 1]))
            word--;
        if (bytes_starts(name, anonymous)) {
            name = bytes_after(name, strlen(anonymous));
        } else if (word < out->count) {
            out->count = word;
            name = bytes_after(name, 2);
        } else {
            buffer_add_char(out, name.data[0]);
            name = bytes_after(name, 1);
        }
    }
}

// The template argument at the start of the text.
static struct bytes first_argument(struct bytes text)
{
    size_t size = 0;
    for (int depth = 0; size < text.size && (depth || (text.data[size] != ',' && text.data[size] != '>')); size++)
        depth += (strchr("<({", text.data[size]) != NULL) - (strchr(">)}", text.data[size]) != NULL);
    return (struct bytes){text.data, size};
}

static bool tells_little(struct bytes argument)
{
    static const char *const starts[] = {"true",
                                         "false",
                                         "(",
                                         "-",
                                         "int",
                                         "unsigned ",
                                         "Array<",
                                         "array<",
                                         "TrivialOffsetCalculator<",
                                         "OffsetCalculator<",
                                         "LoadWith",
                                         "StoreWith"};
    bool little = !argument.size || is_digit(argument.data[0]);
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        little |= bytes_starts(argument, starts[i]);
    return little;
}

// Writes templates to `depth` levels, without the arguments that tell little. It recurses as deep as that.
static void add_outline(struct buffer *out, struct bytes name, int depth)
{
    for (const char *open; name.size && (open = memchr(name.data, '<', name.size));) {
        buffer_add(out, bytes_between(name.data, open));
        name = bytes_between(open, name.data + name.size);
        size_t start = out->count;
        while (name.size && name.data[0] != '>') {
            name = bytes_after(name, 1 + (name.size > 1 && name.data[1] == ' '));
            struct bytes argument = first_argument(name);
            name = bytes_after(name, argument.size);
            bytes_drop_suffix(&argument, " ");
            if (depth > 0 && !tells_little(argument)) {
                buffer_add_text(out, out->count == start ? "<" : ", ");
                add_outline(out, argument, depth - 1);
            }
        }
        buffer_repeat(out, ">", out->count > start);
        name = bytes_after(name, name.size > 0);
    }
    buffer_add(out, name);
}

// PyTorch's element-wise kernels are told apart by the function that holds their lambda, not by what follows it.
static void add_without_lambdas(struct buffer *out, struct bytes name)
{
    for (const char *open; name.size && (open = memchr(name.data, '(', name.size));) {
        struct bytes rest = first_argument(bytes_between(open, name.data + name.size));
        bool is_scope = open > name.data && (is_word_part(open[-1]) || open[-1] == '>') && bytes_find(rest, "{lambda");
        buffer_add(out, bytes_between(name.data, open + !is_scope));
        name = bytes_between(open + (is_scope ? rest.size : 1), name.data + name.size);
    }
    buffer_add(out, name);
}

// PyTorch wraps the functor that tells a kernel's work in others that are the same for all. This writes the kernel's
// own name and the last functor.
static void add_last_functor(struct buffer *out, struct bytes name, size_t width)
{
    const char *open = memchr(name.data, '<', name.size), *last = NULL, *end = name.data + name.size;
    for (const char *at = open; at && (at = bytes_find(bytes_between(at, end), "Functor")); at++)
        last = at;
    if (!last)
        return;
    const char *start = last;
    while (is_word_part(start[-1]))
        start--;
    while (last < end && is_word_part(*last))
        last++;
    size_t size = (size_t)(last - start) + strlen("<>"), own = (size_t)(open - name.data);
    if (size <= width)
        buffer_format(out, own + size <= width ? "%.*s<%.*s>" : "%.*s%.*s", own + size <= width ? (int)own : 0,
                      name.data, BYTES_ARG(bytes_between(start, last)));
}

// Of "function - /path/of/file", the start of the path says least.
static bool add_with_file(struct buffer *out, struct style style, struct bytes name, size_t width)
{
    enum { NARROWEST_FILE = 8 };
    const char *dash = text_width(name) > width ? bytes_find(name, " - ") : NULL;
    if (!dash)
        return false;
    struct bytes function = bytes_between(name.data, dash + strlen(" - ")), file = bytes_after(name, function.size);
    if (!bytes_find(file, "/") || text_width(function) + NARROWEST_FILE > width)
        return false;
    buffer_add(out, function);
    text_add_cut(out, style, file, width - text_width(function), true);
    return true;
}

void name_add_shortened(struct buffer *out, struct style style, struct bytes name, size_t width)
{
    enum { DEEPEST_OUTLINE = 4 };
    if (add_with_file(out, style, name, width))
        return;
    CLEANUP(buffer_deinit) struct buffer bare = {.heap = out->heap};
    CLEANUP(buffer_deinit) struct buffer shorter = {.heap = out->heap};
    bool is_cpp = bytes_starts(name, "void ") || (bytes_ends(name, ")") && bytes_find(name, "::")) ||
                  (bytes_find(name, "<") && bytes_find(name, "::"));
    if (is_cpp && text_width(name) > width)
        name = without_signature(name);
    if (is_cpp && text_width(name) > width) {
        add_without_namespaces(&shorter, name);
        add_without_lambdas(&bare, buffer_bytes(&shorter));
        name = buffer_bytes(&bare);
    }
    for (int depth = DEEPEST_OUTLINE; is_cpp && depth > 0 && text_width(name) > width; depth--) {
        shorter.count = 0;
        if (depth < DEEPEST_OUTLINE)
            add_last_functor(&shorter, buffer_bytes(&bare), width);
        if (!shorter.count)
            add_outline(&shorter, buffer_bytes(&bare), depth);
        name = buffer_bytes(&shorter);
    }
    text_add_cut(out, style, name, width, false);
}

// ---- Columns and lines

enum { GAP = 2, NARROWEST_TEXT = 16, NAME_IN_PATH = 28, PROSE_INDENT = 4 };

void grid_add_column(struct grid *grid, const char *heading, enum grid_fit fit)
{
    vec_push(grid->heap, &grid->columns, (struct grid_column){heading, fit, text_width(bytes_of(heading))});
}

void grid_add_cell(struct grid *grid, struct bytes text)
{
    struct buffer printable = {.heap = grid->heap};
    text_add_printable(&printable, text);
    if (!grid->columns.count || !vec_push(grid->heap, &grid->cells, buffer_bytes(&printable)))
        return;
    struct grid_column *column = &grid->columns.items[(grid->cells.count - 1) % grid->columns.count];
    column->width = max_size(column->width, text_width(buffer_bytes(&printable)));
}

void grid_take_cell(struct grid *grid, struct buffer *text)
{
    grid_add_cell(grid, buffer_bytes(text));
    text->count = 0;
}

static size_t width_under(const struct grid_column *column, size_t cap)
{
    return column->fit <= FIT_WORD ? column->width
                                   : min_size(column->width, max_size(cap, text_width(bytes_of(column->heading))));
}

static size_t line_width(const struct grid *grid, size_t count, size_t cap)
{
    size_t width = grid->indent;
    for (size_t i = 0; i < count; i++)
        width += width_under(&grid->columns.items[i], cap) + (i ? GAP : 0);
    return width;
}

// Narrows the widest text columns until the line fits, and returns how many columns do.
static size_t fit_columns(struct grid *grid, size_t count)
{
    size_t limit = grid->style.width, cap = limit;
    if (!limit)
        return count;
    while (count > 1 && line_width(grid, count, NARROWEST_TEXT) > limit)
        count--;
    VEC_EACH (column, &grid->columns)
        while (column->fit == FIT_ASIDE && column->width > NARROWEST_TEXT && line_width(grid, count, limit) > limit)
            column->width = min_size(column->width - 1, limit);
    while (cap > NARROWEST_TEXT && line_width(grid, count, cap) > limit)
        cap--;
    VEC_EACH (column, &grid->columns)
        column->width = width_under(column, cap);
    return count;
}

// Shows the end of a path that is too long. C++ names in it are shortened first, or only parameters would be left.
static void add_path(struct buffer *out, struct style style, struct bytes path, size_t width)
{
    CLEANUP(buffer_deinit) struct buffer shorter = {.heap = out->heap};
    bool fits = text_width(path) <= width;
    for (struct bytes rest = path, name; !fits && bytes_split(&rest, ';', &name);) {
        if (bytes_ends(name, ")") && (bytes_find(name, "::") || bytes_starts(name, "void ")))
            name_add_shortened(&shorter, style, name, NAME_IN_PATH);
        else
            buffer_add(&shorter, name);
        buffer_repeat(&shorter, ";", rest.data != NULL);
    }
    text_add_cut(out, style, fits ? path : buffer_bytes(&shorter), width, true);
}

static void write_cell(const struct grid *grid, const struct grid_column *column, struct bytes text, struct buffer *out)
{
    if (column->fit == FIT_FIGURE)
        buffer_repeat(out, " ", column->width - text_width(text));
    size_t start = out->count;
    if (column->fit == FIT_NAME)
        name_add_shortened(out, grid->style, text, column->width);
    else if (column->fit == FIT_PATH)
        add_path(out, grid->style, text, column->width);
    else
        text_add_cut(out, grid->style, text, column->width, false);
    if (column->fit != FIT_FIGURE)
        buffer_repeat(out, " ",
                      column->width - min_size(column->width, text_width(bytes_after(buffer_bytes(out), start))));
}

// `cells` is null for the headings.
static void write_line(const struct grid *grid, size_t count, const struct bytes *cells, struct buffer *out)
{
    buffer_repeat(out, " ", grid->indent);
    if (!cells)
        style_ink(grid->style, INK_BOLD, out);
    for (size_t i = 0; i < count; i++) {
        buffer_repeat(out, " ", i ? GAP : 0);
        write_cell(grid, &grid->columns.items[i], cells ? cells[i] : bytes_of(grid->columns.items[i].heading), out);
    }
    while (bytes_ends(buffer_bytes(out), " "))
        out->count--;
    if (!cells)
        style_ink(grid->style, INK_PLAIN, out);
    buffer_add_char(out, '\n');
}

// Line breaks have been escaped by now. Those followed by two spaces belong to the text, and start a new line again.
static void write_prose(struct style style, struct bytes text, struct buffer *out)
{
    static const char own_break[] = "\\n  ";
    for (;;) {
        const char *end = bytes_find(text, own_break);
        buffer_repeat(out, " ", PROSE_INDENT);
        text_add_wrapped(out, style, end ? bytes_between(text.data, end) : text, PROSE_INDENT);
        if (!end)
            return;
        text = bytes_between(end + strlen(own_break), text.data + text.size);
    }
}

size_t grid_write(struct grid *grid, struct buffer *out)
{
    if (heap_failed(grid->heap))
        heap_fail(out->heap);
    if (heap_failed(grid->heap) || !grid->columns.count)
        return 0;
    size_t all = grid->columns.count, in_line = all;
    bool fits = !grid->style.width || line_width(grid, all, SIZE_MAX) <= grid->style.width;
    while (!fits && in_line && grid->columns.items[in_line - 1].fit == FIT_PROSE)
        in_line--;
    size_t count = fit_columns(grid, in_line);
    bool headed = false;
    VEC_EACH (column, &grid->columns)
        headed |= *column->heading != '\0';
    if (headed && count)
        write_line(grid, count, NULL, out);
    for (size_t first = 0; first + all <= grid->cells.count; first += all) {
        write_line(grid, count, grid->cells.items + first, out);
        for (size_t i = in_line; count == in_line && i < all; i++)
            write_prose(grid->style, grid->cells.items[first + i], out);
    }
    return count < in_line ? all - count : 0;
}
