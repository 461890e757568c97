// Finds the time in the line, or else the event at its end, and reads the other fields outwards from there.
#include "read/perf/header.h"

#include "base/arith.h"
#include "base/text.h"
#include "io/json/token.h"

static bool is_blank(char c) { return c == ' ' || c == '\t'; }
static bool is_hex(char c) { return is_digit(c) || (unsigned char)((c | 0x20) - 'a') < 6; }

static struct bytes take_first_word(struct bytes *text)
{
    const char *at = text->data, *end = at + text->size;
    while (at < end && is_blank(*at))
        at++;
    const char *start = at;
    while (at < end && !is_blank(*at))
        at++;
    *text = bytes_between(at, end);
    return bytes_between(start, at);
}

static struct bytes take_last_word(struct bytes *text)
{
    while (text->size && is_blank(text->data[text->size - 1]))
        text->size--;
    const char *end = text->data + text->size;
    while (text->size && !is_blank(text->data[text->size - 1]))
        text->size--;
    return bytes_between(text->data + text->size, end);
}

// `seconds.fraction:`, with at least so many decimals.
static bool read_time(struct bytes word, size_t least_decimals, int64_t *time_ns)
{
    if (!bytes_drop_suffix(&word, ":"))
        return false;
    size_t decimals = bytes_trailing_digits(word);
    struct bytes whole = {word.data, word.size - decimals};
    int64_t seconds;
    if (decimals < least_decimals || !bytes_drop_suffix(&whole, ".") || !is_digit(word.data[0]) ||
        !text_to_integer(whole, &seconds))
        return false;
    int64_t fraction_ns = 0;
    for (size_t i = 0; i < 9; i++)
        fraction_ns = fraction_ns * 10 + (i < decimals ? word.data[word.size - decimals + i] - '0' : 0);
    *time_ns = seconds < TIME_LIMIT_NS / 1000000000 ? seconds * 1000000000 + fraction_ns : UNKNOWN;
    return true;
}

static bool read_cpu(struct bytes word, int32_t *cpu)
{
    int64_t number;
    if (!bytes_starts(word, "[") || !bytes_drop_suffix(&word, "]") || !text_to_integer(bytes_after(word, 1), &number))
        return false;
    *cpu = number >= 0 && number <= INT32_MAX ? (int32_t)number : -1;
    return true;
}

// `tid` or `pid/tid`. An id that perf does not know is -1.
static bool read_ids(struct bytes word, struct perf_header *header)
{
    struct bytes first = word;
    int64_t pid = -1, tid;
    bytes_split(&word, '/', &first);
    if (!text_to_integer(word.data ? word : first, &tid) || (word.data && !text_to_integer(first, &pid)))
        return false;
    header->pid = pid < 0 ? UNKNOWN : pid;
    header->tid = tid < 0 ? UNKNOWN : tid;
    return true;
}

// Reads `comm ids [cpu]` from the right. Returns whether it has ids.
static bool read_left(struct bytes left, struct perf_header *header)
{
    struct bytes rest = left;
    if (read_cpu(take_last_word(&rest), &header->cpu))
        left = rest;
    rest = left;
    bool has_ids = read_ids(take_last_word(&rest), header);
    header->comm = bytes_trim(has_ids ? rest : left);
    return has_ids;
}

static void read_right(struct bytes right, struct perf_header *header)
{
    struct bytes after_period = right, after_event, unused;
    int64_t period;
    bool has_period = text_to_integer(take_first_word(&after_period), &period);
    after_event = has_period ? after_period : right;
    struct bytes word = take_first_word(&after_event);
    if (bytes_drop_suffix(&word, ":")) {
        header->event = word;
        right = after_event;
    } else if (has_period && (!word.size || (word.size > 4 && perf_after_address(word, &unused)))) {
        right = after_period;
    } else {
        has_period = false; // it was an address that happens to have no letter
    }
    header->period = has_period ? period : UNKNOWN;
    header->rest = bytes_trim(right);
}

static const struct perf_header empty_header = {{"", 0}, {"", 0}, {"", 0}, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, -1};

static bool read_around_time(struct bytes line, size_t least_decimals, struct perf_header *header, bool *has_ids)
{
    *header = empty_header;
    for (struct bytes rest = line, word; (word = take_first_word(&rest)).size;) {
        if (read_time(word, least_decimals, &header->time_ns)) {
            *has_ids = read_left(bytes_between(line.data, word.data), header);
            read_right(rest, header);
            return true;
        }
    }
    return false;
}

// perf prints 6 or 9 decimals. With fewer, it takes more to tell the line from one of a log.
bool perf_read_timed_header(struct bytes line, struct perf_header *header)
{
    bool has_ids;
    return read_around_time(line, 6, header, &has_ids) ||
           (read_around_time(line, 1, header, &has_ids) && has_ids && header->event.size);
}

bool perf_read_untimed_header(struct bytes line, struct perf_header *header)
{
    enum { PERIOD_COLUMNS = 11 }; // with the space before it. An id has at most 8
    *header = empty_header;
    bool indented = line.size && is_blank(line.data[0]);
    header->event = take_last_word(&line);
    if (!bytes_drop_suffix(&header->event, ":") || !header->event.size)
        return false;
    // A last number is the period if it is padded as one, or follows what cannot be part of the command's name.
    struct bytes left = bytes_trim(line), before_last = left;
    int64_t period;
    if (text_to_integer(take_last_word(&before_last), &period)) {
        struct perf_header other = *header;
        bool is_padded = left.size - bytes_trim(before_last).size >= PERIOD_COLUMNS;
        if (read_left(before_last, &other) && (is_padded || other.cpu >= 0 || other.pid != UNKNOWN)) {
            *header = other;
            header->period = period;
            return true;
        }
    }
    return read_left(line, header) || !indented;
}

bool perf_after_address(struct bytes line, struct bytes *rest)
{
    const char *at = line.data, *end = at + line.size;
    while (at < end && is_blank(*at))
        at++;
    const char *start = at;
    while (at < end && is_hex(*at))
        at++;
    if (at == start || (at < end && !is_blank(*at)))
        return false;
    while (at < end && is_blank(*at))
        at++;
    while (at < end && is_blank(end[-1]))
        end--;
    *rest = bytes_between(at, end);
    return true;
}

bool perf_is_frame(struct bytes line)
{
    enum { SHORTEST_BARE_ADDRESS = 6 };
    struct bytes rest;
    if (!perf_after_address(line, &rest))
        return false;
    // Pasting can lose the indentation, and then "1 out of order events recorded." starts as a frame does.
    return is_blank(line.data[0]) || bytes_ends(rest, ")") ||
           (take_first_word(&line).size >= SHORTEST_BARE_ADDRESS && !bytes_ends(rest, "."));
}
