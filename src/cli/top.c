// The `top` command: it redraws the hottest functions of live processes on the terminal's alternate screen.
#include "base/machine.h"
#include "cli/shared/recorder.h"
#include "output/figures.h"
#include "output/grid.h"
#include "record/hottest.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

static const struct option interval_option = {"interval", 0, "TIME", "Between updates. Default: 1s.", false};
static const struct option limit_option = {"limit", 'n', "N", "Show N functions. Default: what fits, or else 20.",
                                           false};
static const struct option_group own_options = {"View",
                                                (const struct option *const[]){&interval_option, &limit_option, NULL}};

struct top_view {
    struct call *call;
    struct sampler_config config;
    struct hottest hottest;
    struct sample_counts counts;
    int64_t interval_ns, limit;
    int64_t started_ns, next_ns; // of the current interval, and of the next
    int64_t lengths_ns[HOTTEST_INTERVALS];
    bool by_total, has_screen, has_keys, has_drawn;
    struct termios keyboard;    // as it was
    VEC(const char *) warnings; // they wait until the screen is given back
};

static void add_heading(const struct top_view *view, struct style style, int64_t stack_count, struct buffer *out)
{
    const struct sampler_config *config = &view->config;
    int64_t window_ns = machine_now_ns() - view->started_ns;
    for (size_t i = 0; i < HOTTEST_INTERVALS; i++)
        window_ns += view->lengths_ns[i];
    const char *dot = style_pick(style, " · ", " | ");
    buffer_format(out, "Process %d", config->pids[0]);
    if (config->pid_count > 1)
        buffer_format(out, " and %zu more", config->pid_count - 1);
    buffer_format(out, "%s%s", config->children ? ", with children" : "", dot);
    text_add_printable(out, bytes_of(config->trigger == ON_CPU    ? "on CPU"
                                     : config->trigger == ON_WALL ? "wall time"
                                                                  : config->event));
    buffer_add_text(out, dot);
    add_counted(out, stack_count, "sample");
    buffer_add_text(out, " in the last ");
    add_duration(out, style, window_ns);
    int64_t python_count = 0, holder_count = 0;
    for (size_t i = 0; i < HOTTEST_INTERVALS; i++) {
        python_count += view->hottest.python_counts[i];
        holder_count += view->hottest.gil_counts[i];
    }
    if (python_count)
        buffer_format(out, "%s%.0f%% hold the GIL", dot, 100.0 * (double)holder_count / (double)stack_count);
    if (view->counts.lost)
        buffer_format(out, "%s%lld lost", dot, (long long)view->counts.lost);
}

static void add_table(struct top_view *view, struct style style, size_t limit, struct buffer *out)
{
    struct buffer text = {.heap = out->heap};
    int64_t stack_count = hottest_rank(&view->hottest, view->by_total);
    add_heading(view, style, stack_count, &text);
    text_add_cut(out, style, buffer_bytes(&text), style.width ? style.width : SIZE_MAX, false);
    buffer_add_text(out, "\n\n");
    text.count = 0;
    struct grid grid = {.heap = out->heap, .style = style};
    grid_add_column(&grid, "Self", FIT_FIGURE);
    grid_add_column(&grid, "Total", FIT_FIGURE);
    grid_add_column(&grid, "Function", FIT_TEXT);
    for (size_t i = 0; i < limit && i < view->hottest.ranked.count; i++) {
        const struct hot_function *function = &view->hottest.ranked.items[i];
        buffer_format(&text, "%5.1f%%", 100.0 * (double)function->self / (double)stack_count);
        grid_take_cell(&grid, &text);
        buffer_format(&text, "%5.1f%%", 100.0 * (double)function->total / (double)stack_count);
        grid_take_cell(&grid, &text);
        grid_add_cell(&grid, function->name);
    }
    grid_write(&grid, out);
}

static struct error *draw(struct top_view *view)
{
    enum { OTHER_LINES = 5, USUAL_LIMIT = 20 };
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct console *console = view->call->console;
    struct buffer page = {.heap = &heap}, *out = &console->out.text;
    struct winsize size = {0};
    size_t limit = view->limit ? (size_t)view->limit : USUAL_LIMIT;
    if (view->has_screen && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > OTHER_LINES)
        limit = min_size(view->limit ? limit : SIZE_MAX, size.ws_row - OTHER_LINES);
    add_table(view, style_for(STDOUT_FILENO), limit, &page); // the window may have been resized
    if (view->has_screen) {
        if (view->has_keys)
            buffer_format(&page, "\nq quit   s sort by %s   c clear", view->by_total ? "self" : "total");
        buffer_add_text(out, "\033[H");
        for (struct bytes rest = buffer_bytes(&page), line; bytes_split(&rest, '\n', &line);)
            buffer_format(out, "\033[K%.*s%s", BYTES_ARG(line), rest.data ? "\n" : "\033[J");
    } else {
        buffer_repeat(out, "\n", view->has_drawn);
        buffer_add(out, buffer_bytes(&page));
    }
    view->has_drawn = true;
    return heap_failed(&heap) || heap_failed(&view->hottest.heap) ? error_no_memory() : console_flush(console);
}

static void start_afresh(struct top_view *view)
{
    hottest_clear(&view->hottest);
    memset(view->lengths_ns, 0, sizeof view->lengths_ns);
    view->started_ns = machine_now_ns();
    view->next_ns = view->started_ns + view->interval_ns;
}

static struct error *begin(void *context)
{
    struct top_view *view = context;
    start_afresh(view);
    if (!(view->has_screen = view->call->console->out_is_terminal))
        return NULL;
    if ((view->has_keys = tcgetattr(STDIN_FILENO, &view->keyboard) == 0)) {
        struct termios raw = view->keyboard;
        raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        raw.c_cc[VMIN] = 1;
        raw.c_cc[VSUSP] = _POSIX_VDISABLE; // it would leave the shell on our screen
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    }
    buffer_add_text(&view->call->console->out.text, "\033[?1049h\033[?25l");
    return draw(view);
}

static void give_screen_back(struct top_view *view)
{
    if (view->has_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &view->keyboard);
    if (view->has_screen)
        buffer_add_text(&view->call->console->out.text, "\033[?25h\033[?1049l");
    view->has_drawn &= !view->has_screen;
    view->has_screen = false;
}

// Returns whether the view has changed.
static bool take_key(struct top_view *view)
{
    char key = 0;
    if (!view->has_keys || poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0) != 1 || read(STDIN_FILENO, &key, 1) != 1)
        return false;
    if (key == 'q')
        recorder_stop();
    else if (key == 'c')
        start_afresh(view);
    view->by_total ^= key == 's';
    return true;
}

// The processes wait for us at each event, so we must not wait for a pager, or for a terminal after Ctrl-S.
static bool would_hold_processes(const struct top_view *view)
{
    return trigger_is_event(view->config.trigger) && poll(&(struct pollfd){STDOUT_FILENO, POLLOUT}, 1, 0) == 0;
}

static struct error *pulse(void *context, const struct sample_counts *counts)
{
    struct top_view *view = context;
    view->counts = *counts;
    bool has_changed = take_key(view);
    int64_t now_ns = machine_now_ns();
    bool is_due = now_ns >= view->next_ns;
    struct error *err = (is_due || has_changed) && !would_hold_processes(view) ? draw(view) : NULL;
    if (!is_due)
        return err;
    view->lengths_ns[view->hottest.interval] = now_ns - view->started_ns;
    hottest_next_interval(&view->hottest);
    view->lengths_ns[view->hottest.interval] = 0;
    view->started_ns = now_ns;
    view->next_ns = now_ns + view->interval_ns;
    return err;
}

static void add_stack(void *view, const struct live_stack *stack)
{
    hottest_add(&((struct top_view *)view)->hottest, stack);
}

static void warn(void *context, const char *message)
{
    struct top_view *view = context;
    vec_push(view->call->heap, &view->warnings, heap_text(view->call->heap, bytes_of(message)));
}

static struct error *run(struct call *call)
{
    struct top_view view = {call, .interval_ns = 1000000000};
    struct error *err = recorder_read_options(call, &view.config);
    err = err ? err : recorder_read_time(call, &interval_option, &view.interval_ns);
    if (err || (err = call_integer(call, &limit_option, 1, INT64_MAX, &view.limit)))
        return err;
    if (!view.config.pid_count || call->operands.count)
        return error_usage("top needs --pid PID, and nothing after it; see `tracelode help top`");
    if (call->console->out_is_terminal)
        tcdrain(
            STDIN_FILENO); // a job in the background is suspended here, before it takes the screen or traces anything
    recorder_take_signals(&view.config, NULL);
    struct sample_counts counts;
    err = sampler_run(&view.config, NULL, (struct stack_listener){&view, begin, add_stack, pulse, warn}, &counts);
    give_screen_back(&view);
    err = err ? err : draw(&view); // so that the last figures stay in view
    recorder_return_signals();
    VEC_EACH (message, &view.warnings)
        console_warn(call->console, "%s", *message);
    hottest_deinit(&view.hottest);
    return err;
}

const struct command top_command = {
    .name = "top",
    .operands = "--pid LIST",
    .purpose = "Shows the hottest functions of a Python, Ruby or native process, live.",
    .about = "The figures cover the last five intervals. Without a terminal, a table is printed after each interval.",
    .groups = {&process_options, &trigger_options, &naming_options, &own_options},
    .examples = {{"tracelode top -p 812 --children", "What a server's workers are doing."}},
    .run = run,
};
