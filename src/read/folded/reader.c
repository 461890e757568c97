// Folded stacks: a line for each, such as `main;parse;read 12`.
#include "base/text.h"
#include "read/stacks/common.h"
#include "read/stacks/memo.h"

enum { SNIFFED_LINES = 100 };

enum line_kind { LINE_IGNORED, LINE_STACK, LINE_MALFORMED };

static bool is_blank(char c) { return c == ' ' || c == '\t'; }

static enum line_kind split_line(struct bytes line, struct bytes *stack, int64_t *count)
{
    line = bytes_trim(line);
    if (!line.size || bytes_is(line, "#") || bytes_starts(line, "# ") || bytes_starts(line, "// "))
        return LINE_IGNORED;
    size_t digits = bytes_trailing_digits(line);
    bool round_up = false;
    if (digits && digits < line.size && line.data[line.size - digits - 1] == '.') {
        round_up = line.data[line.size - digits] >= '5';
        line.size -= digits + 1;
        digits = bytes_trailing_digits(line);
    }
    *stack = (struct bytes){line.data, line.size - digits};
    if ((stack->size && !is_blank(stack->data[stack->size - 1])) ||
        !text_to_integer(bytes_after(line, stack->size), count))
        return LINE_MALFORMED;
    *count = add_saturating(*count, round_up);
    *stack = bytes_trim(*stack);
    return LINE_STACK;
}

static bool sniff(struct probe *probe)
{
    CLEANUP(window_deinit) struct window window = {0};
    if (!probe_open_lines(probe, &window))
        return false;
    size_t line_count = 0, stack_count = 0;
    bool has_caller = false;
    for (struct bytes line, stack;
         line_count < SNIFFED_LINES && window_offset(&window) < MOST_SNIFFED_BYTES && window_line(&window, &line);) {
        int64_t count;
        enum line_kind kind = split_line(line, &stack, &count);
        if (!line_count && (bytes_starts(line, "{\"") || bytes_starts(line, "[{")))
            return false; // JSON that was cut after a number
        line_count += kind != LINE_IGNORED;
        stack_count += kind == LINE_STACK && stack.size;
        has_caller |= kind == LINE_STACK && bytes_find(stack, ";");
    }
    // Notes and logs have lines that end in a number too.
    if (stack_count * 2 <= line_count || !(probe->given || has_caller))
        return false;
    probe_offer(probe);
    return true;
}

// Takes ":digits" off the end, and gives their value; or else gives -1.
static int64_t take_line_number(struct bytes *text)
{
    size_t digits = bytes_trailing_digits(*text);
    if (!digits || digits == text->size || text->data[text->size - digits - 1] != ':')
        return -1;
    int64_t line;
    if (!text_to_integer(bytes_after(*text, text->size - digits), &line))
        line = 0;
    text->size -= digits + 1;
    return line;
}

// rbspy writes `NAME - FILE:LINE`, and py-spy `NAME (FILE:LINE)`.
static NEVER_INLINE uint32_t decode_frame(struct worker *worker, struct bytes text)
{
    CLEANUP(buffer_deinit) struct buffer name = {.heap = &worker->heap};
    struct bytes rest = text, function = text, file = BYTES("");
    bool closed = bytes_drop_suffix(&rest, ")");
    int64_t line = take_line_number(&rest);
    const char *joint = closed ? " (" : " - ", *split = bytes_find(rest, joint);
    if (split && (line >= 0 || !closed)) {
        function = bytes_between(text.data, split);
        file = bytes_between(split + strlen(joint), rest.data + rest.size);
        buffer_add(&name, rest);
        buffer_repeat(&name, ")", closed);
    } else {
        buffer_add(&name, text);
        line = 0;
    }
    return samples_frame(worker, (struct stack_frame){worker_intern(worker, buffer_bytes(&name)),
                                                      worker_intern(worker, function), worker_intern(worker, file),
                                                      line_number(line)});
}

// Where the frame that starts the text ends. A Rust array type, such as `[u8; 32]`, does not end it.
static const char *frame_end(const char *start, const char *end)
{
    size_t open_brackets = 0;
    for (const char *at = start, *counted = start;; at++) {
        if (!(at = memchr(at, ';', (size_t)(end - at))))
            return end;
        if (LIKELY(at + 1 == end || at[1] != ' '))
            return at;
        for (; counted < at; counted++)
            open_brackets = open_brackets + (*counted == '[') - (*counted == ']' && open_brackets);
        if (!open_brackets)
            return at;
    }
}

static uint32_t read_stack(struct memo *memo, struct bytes text)
{
    struct memo_mark known = memo_resume(memo, text, 1);
    if (known.end == text.size)
        return known.stack;
    uint32_t stack = known.stack;
    for (const char *at = text.data + known.end, *end = text.data + text.size; at < end;) {
        const char *stop = frame_end(at, end);
        struct bytes name = bytes_between(at, stop);
        if (UNLIKELY(name.size && ((uint8_t)*at <= ' ' || (uint8_t)stop[-1] <= ' ')))
            name = bytes_trim(name);
        uint32_t *frame = name.size ? memo_frame(memo, name) : NULL;
        if (frame && !*frame)
            *frame = decode_frame(memo->worker, name) + 1;
        if (frame)
            stack = samples_push(&memo->worker->samples, stack, *frame - 1);
        if (stop == end)
            break;
        at = stop + 1;
        memo_mark(memo, (size_t)(at - text.data), stack);
    }
    memo_keep(memo, text, stack);
    return stack;
}

static struct error *read_folded(const struct input *input, const struct read_options *options, struct worker *worker)
{
    CLEANUP(window_deinit) struct window window = {0};
    struct error *err = window_open(&window, &worker->heap, input->file, SOURCE_TEXT);
    if (err)
        return err;
    window.source.progress_bytes = options->progress_bytes;
    CLEANUP(memo_deinit) struct memo memo;
    memo_init(&memo, worker);
    uint32_t thread = samples_thread(worker, UNKNOWN, UNKNOWN, 0);
    uint64_t offset = window_offset(&window);
    for (struct bytes line, stack; window_line(&window, &line) && !heap_failed(&worker->heap);
         offset = window_offset(&window)) {
        int64_t count;
        enum line_kind kind = split_line(line, &stack, &count);
        if (kind == LINE_MALFORMED)
            worker_notice(worker, NOTICE_stack_malformed, 1, (int64_t)offset, "the line does not end in a count");
        else if (kind == LINE_STACK && count)
            samples_add(worker, (struct stack_sample){UNKNOWN, count, read_stack(&memo, stack), thread, -1, false});
    }
    worker_notice_fault(worker, window.source.fault, offset);
    return NULL;
}

const struct reader folded_reader = {.format = "folded", .sniff = sniff, .read = read_folded};
