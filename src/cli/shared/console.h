// Standard output for results, and standard error for all else. Only the main thread uses it.
#pragma once

#include "base/outfile.h"
#include "output/style.h"
#include "pipeline/pipeline.h"

struct console {
    struct sink out;
    struct style style, error_style;
    bool out_is_terminal;
    bool quiet;         // errors only
    bool input_is_gone; // once the command ends, so no command on it is suggested
    bool shows_progress, progress_is_drawn;
    int64_t start_ns;
};

// The console must not move afterwards. `mpirun` relays output through a terminal of its own even if it goes to a file,
// so what is `relayed` is written as for a file.
void console_init(struct console *console, bool relayed);
void console_deinit(struct console *console);

// Each writes one message. Whatever it quotes cannot act on the terminal. An error may have several lines.
void console_error(struct console *console, const char *message);
void console_warn(struct console *console, const char *format, ...) PRINTF_LIKE(2, 3);
void console_note(struct console *console, const char *format, ...) PRINTF_LIKE(2, 3);

// Draws a bar on a terminal, once the work has taken long enough to want one. The next message removes it.
void console_progress(struct console *console, struct progress progress);
// Removes the bar. Call it before adding results, as they may go to the same terminal.
void console_clear_progress(struct console *console);
MUST_USE struct error *console_flush(struct console *console);
