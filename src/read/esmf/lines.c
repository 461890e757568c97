#include "read/esmf/lines.h"

#include "base/text.h"
#include "read/esmf/esmf.h"

enum { DECIMALS_WRITTEN = 4 };

static bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }

static struct bytes take_first_word(struct bytes *line)
{
    const char *start = line->data, *end = start + line->size;
    while (start < end && is_blank(*start))
        start++;
    const char *after = start;
    while (after < end && !is_blank(*after))
        after++;
    *line = bytes_between(after, end);
    return bytes_between(start, after);
}

static void drop_last_blanks(struct bytes *line)
{
    while (line->size && is_blank(line->data[line->size - 1]))
        line->size--;
}

static struct bytes take_last_word(struct bytes *line)
{
    drop_last_blanks(line);
    const char *end = line->data + line->size;
    while (line->size && !is_blank(line->data[line->size - 1]))
        line->size--;
    return bytes_between(line->data + line->size, end);
}

static bool read_count(struct bytes word, int64_t *count)
{
    return word.size && is_digit(word.data[0]) && text_to_integer(word, count);
}

bool line_take_log_prefix(struct bytes *line, int64_t *pet)
{
    static const char stamp[] = "00000000 000000.0";
    if (line->size < sizeof stamp)
        return false;
    for (size_t i = 0; i < strlen(stamp); i++)
        if (stamp[i] == '0' ? !is_digit(line->data[i]) : line->data[i] != stamp[i])
            return false;
    struct bytes rest = bytes_after(*line, strlen(stamp) - 1);
    take_first_word(&rest); // the fraction of the second
    take_first_word(&rest); // the level
    struct bytes word = take_first_word(&rest);
    int64_t number;
    if (!bytes_starts(word, "PET") || !read_count(bytes_after(word, 3), &number) || number > UINT32_MAX)
        return false;
    *pet = number;
    *line = bytes_after(rest, rest.size && rest.data[0] == ' ');
    return true;
}

static bool has_words(struct bytes line, const char *text)
{
    for (struct bytes words = bytes_of(text);;) {
        struct bytes word = take_first_word(&words);
        if (!bytes_equal(word, take_first_word(&line)))
            return false;
        if (!word.size)
            return true;
    }
}

enum table_kind line_header(struct bytes line)
{
    if (!bytes_is(take_first_word(&line), "Region"))
        return TABLE_NONE;
    if (has_words(line, "Count Total (s) Self (s) Mean (s) Min (s) Max (s)"))
        return TABLE_PET;
    if (has_words(line, "PETs PEs Count Mean (s) Min (s) Min PET Max (s) Max PET"))
        return TABLE_SUMMARY_WITH_CORES;
    return has_words(line, "PETs Count Mean (s) Min (s) Min PET Max (s) Max PET") ? TABLE_SUMMARY : TABLE_NONE;
}

// Reads decimal seconds. ESMF's durations are unsigned, so one that fell below zero is 2^63 ns or more.
static bool take_seconds(struct bytes *line, struct text_row *row, int64_t *ns)
{
    struct bytes fraction = take_last_word(line), whole;
    if (!bytes_split(&fraction, '.', &whole) || !whole.size || !fraction.size ||
        bytes_trailing_digits(whole) != whole.size || bytes_trailing_digits(fraction) != fraction.size)
        return false;
    *ns = 0;
    for (size_t i = 0; i < whole.size; i++)
        *ns = add_saturating(multiply_saturating(*ns, 10), whole.data[i] - '0');
    for (size_t i = 0; i < 9; i++)
        *ns = add_saturating(multiply_saturating(*ns, 10), i < fraction.size ? fraction.data[i] - '0' : 0);
    if (*ns == INT64_MAX) {
        row->wrapped_count++;
        *ns = 0;
    }
    return true;
}

static bool take_count(struct bytes *line, int64_t *count) { return read_count(take_last_word(line), count); }

static bool take_totals(struct bytes *line, struct text_row *row)
{
    struct path_totals *totals = &row->totals;
    if (!take_seconds(line, row, &totals->max_ns) || !take_seconds(line, row, &totals->min_ns))
        return false;
    struct bytes before_mean = *line;
    struct text_row unused = {0};
    if (!take_seconds(line, &unused, &unused.totals.total_ns) && !bytes_ends(take_last_word(&before_mean), "nan"))
        return false;
    return take_seconds(line, row, &totals->self_ns) && take_seconds(line, row, &totals->total_ns) &&
           take_count(line, &totals->calls);
}

static bool take_spread(struct bytes *line, bool has_cores, struct text_row *row)
{
    struct path_spread *spread = &row->spread;
    if (!take_count(line, &spread->max_rank) || !take_seconds(line, row, &spread->max_ns) ||
        !take_count(line, &spread->min_rank) || !take_seconds(line, row, &spread->min_ns) ||
        !take_seconds(line, row, &spread->mean_ns))
        return false;
    struct bytes calls = take_last_word(line);
    int64_t cores;
    spread->calls = UNKNOWN;
    return (bytes_is(calls, "MULTIPLE") || read_count(calls, &spread->calls)) &&
           (!has_cores || take_count(line, &cores)) && take_count(line, &spread->ranks) && spread->ranks;
}

// Names and numbers overflow their columns, and a name may end in a number, so fields are taken from the right.
bool line_row(struct bytes line, enum table_kind kind, struct text_row *row)
{
    *row = (struct text_row){0};
    if (!(kind == TABLE_PET ? take_totals(&line, row) : take_spread(&line, kind == TABLE_SUMMARY_WITH_CORES, row)))
        return false;
    size_t spaces = 0;
    while (spaces < line.size && line.data[spaces] == ' ')
        spaces++;
    row->depth = (uint32_t)(spaces / 2);
    drop_last_blanks(&line);
    row->name = line.size ? bytes_trim(line) : UNKNOWN_REGION;
    return true;
}

bool line_lacks_decimals(struct bytes line)
{
    size_t digits = bytes_trailing_digits(line);
    return digits < DECIMALS_WRITTEN && bytes_ends((struct bytes){line.data, line.size - digits}, ".");
}
