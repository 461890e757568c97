// Writes each message as one printable line, and draws the progress bar in place with a carriage return.
#include "cli/shared/console.h"

#include "base/machine.h"
#include "output/figures.h"

#include <stdlib.h>
#include <unistd.h>

#define PROGRESS_DELAY_NS 400000000

void console_init(struct console *console, bool relayed)
{
    const char *term = getenv("TERM");
    *console = (struct console){
        .style = style_for(relayed ? -1 : STDOUT_FILENO),
        .error_style = style_for(STDERR_FILENO),
        .out_is_terminal = !relayed && isatty(STDOUT_FILENO),
        .shows_progress = isatty(STDERR_FILENO) && !(term && strcmp(term, "dumb") == 0),
        .start_ns = machine_now_ns(),
    };
    sink_init(&console->out, STDOUT_FILENO, "standard output");
}

void console_deinit(struct console *console)
{
    console_clear_progress(console);
    sink_deinit(&console->out);
}

void console_clear_progress(struct console *console)
{
    if (console->progress_is_drawn)
        write_fully(STDERR_FILENO, BYTES("\r\033[K"));
    console->progress_is_drawn = false;
}

struct error *console_flush(struct console *console)
{
    console_clear_progress(console);
    return sink_flush(&console->out);
}

// A line break followed by two spaces belongs to the message, and is kept. Any other came from a name, and is escaped.
static void write_message(struct console *console, enum ink ink, const char *label, struct bytes message)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct buffer line = {.heap = &heap};
    console_clear_progress(console);
    if (console->out_is_terminal) // so that results and messages appear in order
        error_destroy(sink_flush(&console->out));
    buffer_add_text(&line, "tracelode: ");
    style_ink(console->error_style, ink, &line);
    buffer_add_text(&line, label);
    style_ink(console->error_style, INK_PLAIN, &line);
    for (const char *end; ink == INK_RED && (end = bytes_find(message, "\n  "));) {
        text_add_printable(&line, bytes_between(message.data, end));
        buffer_add_char(&line, '\n');
        message = bytes_between(end + 1, message.data + message.size);
    }
    text_add_printable(&line, message);
    buffer_add_char(&line, '\n');
    write_fully(STDERR_FILENO, heap_failed(&heap) ? BYTES("tracelode: error: out of memory\n") : buffer_bytes(&line));
}

void console_error(struct console *console, const char *message)
{
    write_message(console, INK_RED, "error: ", bytes_of(message));
}

static PRINTF_LIKE(4, 0) void write_formatted(struct console *console, enum ink ink, const char *label,
                                              const char *format, va_list arguments)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct buffer message = {.heap = &heap};
    buffer_vformat(&message, format, arguments);
    if (!console->quiet)
        write_message(console, ink, label, heap_failed(&heap) ? BYTES("out of memory") : buffer_bytes(&message));
}

void console_warn(struct console *console, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_formatted(console, INK_YELLOW, "warning: ", format, arguments);
    va_end(arguments);
}

void console_note(struct console *console, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_formatted(console, INK_DIM, "note: ", format, arguments);
    va_end(arguments);
}

void console_progress(struct console *console, struct progress progress)
{
    enum { BAR_WIDTH = 24 };
    if (!console->shows_progress || console->quiet || !progress.total_bytes ||
        machine_now_ns() - console->start_ns < PROGRESS_DELAY_NS)
        return;
    if (console->out_is_terminal && console->out.text.count)
        error_destroy(console_flush(console)); // the failure is sticky, so it is met again at the end
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct buffer text = {.heap = &heap}, line = {.heap = &heap};
    struct style style = console->error_style;
    double share = (double)progress.done_bytes / (double)progress.total_bytes;
    size_t filled = (size_t)(share * BAR_WIDTH);
    buffer_repeat(&text, style_pick(style, "█", "#"), filled);
    buffer_repeat(&text, style_pick(style, "░", "."), BAR_WIDTH - filled);
    buffer_format(&text, " %3d%% of ", (int)(share * 100));
    add_size(&text, (int64_t)progress.total_bytes);
    if (progress.total_workers > 1)
        buffer_format(&text, ", %zu of %zu workers", progress.done_workers, progress.total_workers);
    buffer_add_char(&line, '\r');
    text_add_cut(&line, style, buffer_bytes(&text), style.width - 1, false);
    buffer_add_text(&line, "\033[K");
    write_fully(STDERR_FILENO, buffer_bytes(&line));
    console->progress_is_drawn = true;
}
