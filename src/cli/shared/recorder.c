// Reads the sampler's options, and passes signals on to a command that we started. A recording is always streamed in
// rbperf's format; other formats and the summary come from running `export` and `summary` on that file.
#include "cli/shared/recorder.h"

#include "base/text.h"
#include "cli/shared/output_file.h"
#include "output/figures.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct option pid_option = {"pid", 'p', "LIST", "The processes, such as 812 or 812,815.", true};
static const struct option children_option = {
    "children", 0, NULL,
    "Also follow their child processes, present and future, such as a server's workers. The default with a COMMAND.",
    false};
static const struct option no_children_option = {"no-children", 0, NULL,
                                                 "Do not follow child processes. The default with --pid.", false};
const struct option_group process_options = {
    "Processes", (const struct option *const[]){&pid_option, &children_option, &no_children_option, NULL}};

static const struct option rate_option = {"rate", 'r', "HZ", "Samples per second, up to 10000. Default: 100.", false};
static const struct option duration_option = {
    "duration", 'd', "TIME", "Stop after this long, such as 30s or 5m. Default: at Ctrl-C, or when the processes end.",
    false};
static const struct option wall_option = {
    "wall", 0, NULL, "Also sample threads that are waiting. Default: only running threads.", false};
static const struct option gil_option = {"gil", 0, NULL, "Only the threads that hold Python's GIL.", false};
static const struct option syscall_option = {
    "syscall", 0, "LIST", "Take a stack at each of these system calls, such as write,openat or all.", false};
static const struct option usdt_option = {
    "usdt", 0, "NAME", "Take a stack at each hit of this USDT probe, such as raise or object__create.", false};
static const struct option uprobe_option = {
    "uprobe", 0, "LIB:SYMBOL", "Take a stack at each call of this native function, such as c:malloc.", false};
const struct option_group trigger_options = {
    "When to take a stack", (const struct option *const[]){&rate_option, &duration_option, &wall_option, &gil_option,
                                                           &syscall_option, &usdt_option, &uprobe_option, NULL}};

static const struct option native_option = {
    "native", 0, NULL, "For Python, add native frames to the stacks. For Ruby, take native stacks instead.", false};
static const struct option version_assumed_option = {
    "ruby-version", 0, "X.Y", "Assume this version of Ruby, whatever the process reports.", false};
static const struct option unwind_option = {
    "unwind", 0, "HOW", "For native code: dwarf, the default, or fp, which costs less but needs frame pointers.",
    false};
static const struct option stack_size_option = {
    "stack-size", 0, "SIZE", "How much of a native stack is copied for dwarf, up to 63K. Default: 32K.", false};
static const struct option debug_dir_option = {"debug-dir", 0, "DIR",
                                               "Look for separate debug files here, before /usr/lib/debug.", false};
const struct option_group naming_options = {
    "How to read the stacks", (const struct option *const[]){&native_option, &version_assumed_option, &unwind_option,
                                                             &stack_size_option, &debug_dir_option, NULL}};

// Commas, spaces and line breaks all separate, as pgrep and pidof print them.
struct error *recorder_add_pids(struct heap *heap, const char *list, struct sampler_config *config)
{
    static const char separators[] = ", \t\r\n";
    const char *at = list + strspn(list, separators);
    do {
        struct bytes word = {at, strcspn(at, separators)};
        int64_t pid;
        if (!text_to_integer(word, &pid) || pid < 1 || pid > INT_MAX)
            return error_usage("--pid needs process ids, such as 812 or 812,815, not '%s'", list);
        int *pids = heap_resize(heap, (int *)config->pids, config->pid_count + 1, sizeof *pids);
        if (!pids)
            return error_no_memory();
        pids[config->pid_count++] = (int)pid;
        config->pids = pids;
        at += word.size + strspn(at + word.size, separators);
    } while (*at);
    return NULL;
}

struct error *recorder_read_time(const struct call *call, const struct option *option, int64_t *ns)
{
    double seconds = 0;
    struct error *err = call_real(call, option, false, &seconds);
    if (!call_value(call, option))
        return err;
    if (err || seconds > 1e9) {
        error_destroy(err);
        err = call_duration(call, option, ns);
    } else {
        *ns = (int64_t)(seconds * 1e9);
    }
    return err || *ns > 0 ? err : error_usage("--%s must be more than 0", option->name);
}

static struct error *read_trigger(const struct call *call, struct sampler_config *config)
{
    static const struct option *const options[] = {[ON_WALL] = &wall_option,
                                                   [ON_SYSCALL] = &syscall_option,
                                                   [ON_USDT] = &usdt_option,
                                                   [ON_UPROBE] = &uprobe_option};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        const char *value = options[i] ? call_value(call, options[i]) : NULL;
        if (!value)
            continue;
        if (config->event)
            return error_usage("--%s and --%s exclude each other", options[config->trigger]->name, options[i]->name);
        config->trigger = (enum stack_trigger)i;
        config->event = heap_text(call->heap, bytes_trim(bytes_of(value)));
    }
    if (trigger_is_event(config->trigger) && call_value(call, &rate_option))
        return error_usage("--rate does not apply to --%s, which takes a stack at every event",
                           options[config->trigger]->name);
    int64_t rate = DEFAULT_RATE_HZ;
    struct error *err = call_integer(call, &rate_option, 1, 10000, &rate);
    config->period_ns = err ? 0 : 1000000000 / rate;
    return err ? err : recorder_read_time(call, &duration_option, &config->duration_ns);
}

struct error *recorder_read_options(const struct call *call, struct sampler_config *config)
{
    static const char *const unwinders[] = {"dwarf", "fp"};
    struct texts lists = call_values(call, &pid_option);
    struct error *err = read_trigger(call, config);
    for (size_t i = 0; i < lists.count && !err; i++)
        err = recorder_add_pids(call->heap, lists.items[i], config);
    int unwinder = 0;
    err = err ? err : call_choice(call, &unwind_option, (struct texts){unwinders, COUNT_OF(unwinders)}, &unwinder);
    err = err ? err : call_size(call, &stack_size_option, &config->stack_bytes);
    if (!err && config->stack_bytes > MOST_STACK_BYTES)
        return error_usage("--stack-size can be 63K at most, which is the kernel's limit");
    config->frame_pointers = unwinder == 1;
    bool with_children = call_value(call, &children_option), without_children = call_value(call, &no_children_option);
    if (!err && with_children && without_children)
        return error_usage("--children and --no-children exclude each other");
    config->children = with_children || (!config->pid_count && !without_children);
    config->gil_only = call_value(call, &gil_option);
    config->native = call_value(call, &native_option);
    const char *version = call_value(call, &version_assumed_option), *folder = call_value(call, &debug_dir_option);
    config->ruby_version = version ? heap_text(call->heap, bytes_trim(bytes_of(version))) : NULL;
    config->debug_folder = folder;
    if (!err && folder && access(folder, X_OK) != 0)
        return error_system(errno, "--debug-dir %s", folder);
    return err ? err : sampler_check(config);
}

// ---- Signals. A handler can reach nothing but globals.

static const int caught_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
static struct sigaction earlier_actions[COUNT_OF(caught_signals)];
static atomic_bool must_stop;
static struct launch *_Atomic signalled_launch;

void recorder_stop(void) { must_stop = true; }

static void on_signal(int number, siginfo_t *info, void *unused)
{
    (void)unused;
    int code = errno, command = signalled_launch ? signalled_launch->pid : 0;
    // What the terminal sends has reached the command already, but for a hangup, which only a session's leader gets.
    bool is_from_terminal =
        info->si_code > 0 && info->si_code != SI_USER && !(number == SIGHUP && getsid(0) == getpid());
    if (!command)
        recorder_stop();
    else if (!is_from_terminal && info->si_pid != command)
        kill(command, number);
    errno = code;
}

void recorder_take_signals(struct sampler_config *config, struct launch *launch)
{
    config->stop = &must_stop;
    signalled_launch = launch;
    for (size_t i = 0; i < COUNT_OF(caught_signals); i++) {
        sigaction(caught_signals[i], NULL, &earlier_actions[i]);
        // A script's `&` has us ignore SIGINT, yet `kill -INT` is how scripts stop a recorder.
        if (earlier_actions[i].sa_handler != SIG_IGN || (!launch && caught_signals[i] == SIGINT))
            sigaction(caught_signals[i],
                      &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
    }
}

void recorder_return_signals(void)
{
    for (size_t i = 0; i < COUNT_OF(caught_signals); i++)
        sigaction(caught_signals[i], &earlier_actions[i], NULL);
    signalled_launch = NULL;
}

// ---- Recording to a file

static void warn(void *console, const char *message) { console_warn(console, "%s", message); }
static void announce(void *console) { console_note(console, "recording; Ctrl-C stops it"); }

static void add_counts(struct buffer *out, const struct sample_counts *counts, const char *path)
{
    add_counted(out, counts->taken, "sample");
    const struct {
        int64_t count;
        const char *word;
    } parts[] = {{counts->lost, "lost"}, {counts->incomplete, "incomplete"}, {counts->late, "late"}};
    buffer_add_text(out, " taken");
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        buffer_add_text(out, ", ");
        add_count(out, parts[i].count);
        buffer_format(out, " %s", parts[i].word);
    }
    buffer_add_text(out, "; written to ");
    text_add_printable(out, bytes_of(path));
    buffer_add_char(out, '\n');
}

static bool is_regular(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

// Prints the counts and the summary to standard error, since standard output may be the recorded command's.
static void print_counts_and_summary(struct call *call, const struct recording *recording, const char *path,
                                     const char *summarised, bool stays)
{
    CLEANUP(console_deinit) struct console console;
    console_init(&console, false);
    console.out.fd = STDERR_FILENO;
    console.style = console.error_style;
    console.input_is_gone = !stays;
    add_counts(&console.out.text, &recording->counts, path);
    if (recording->counts.taken && is_regular(summarised)) {
        buffer_add_char(&console.out.text, '\n');
        error_destroy(
            run_command_line(call->heap, &console, (const char *[]){"summary", "--quiet", "--", summarised, NULL}));
    }
    error_destroy(console_flush(&console));
    const struct sampler_config *config = &recording->sampling;
    if (!recording->counts.taken)
        console_warn(call->console, "%s%s",
                     config->gil_only                    ? "no thread was seen holding Python's GIL"
                     : trigger_is_event(config->trigger) ? "the event never happened"
                     : config->trigger == ON_CPU ? "no thread was seen running; --wall samples those that wait too"
                                                 : "it ended before the first sample",
                     config->children || recording->launch ? "" : ". --children follows child processes");
}

// An export needs all of the samples, so they are streamed to a file beside it first. That is kept if the export fails.
static struct error *finish_recording(struct call *call, const struct recording *recording, const char *path,
                                      const char *format, bool quiet)
{
    if (format && recording->counts.taken) {
        bool was_quiet = call->console->quiet;
        struct error *err = run_command_line(
            call->heap, call->console,
            (const char *[]){"export", "--quiet", "--format", format, "--output", path, "--", recording->path, NULL});
        call->console->quiet = was_quiet;
        if (err)
            return error_prefix(err, "the samples are in %s", recording->path);
    }
    // The summary names its input in what it advises, so that should be the file that stays.
    bool can_read_export = format && strcmp(format, "flamegraph") != 0 && strcmp(format, "readable") != 0;
    if (!quiet && (!format || recording->counts.taken))
        print_counts_and_summary(call, recording, path, can_read_export ? path : recording->path,
                                 can_read_export || !format);
    if (format)
        unlink(recording->path);
    return format && !recording->counts.taken ? error_new("no sample was taken, so %s was not written", path) : NULL;
}

static struct error *check_writable(const char *path)
{
    CLEANUP(outfile_deinit) struct outfile file = {0};
    return outfile_open(&file, path);
}

struct error *record_and_report(struct call *call, struct recording recording, const char *format, bool quiet)
{
    const char *path = recording.path;
    struct error *err = output_file_check(call, path, format ? format : "rbperf");
    if (err || (format && (err = check_writable(path))))
        return err;
    if (format)
        recording.path = heap_format(call->heap, "%s.%d.rbperf", path, (int)getpid());
    call->console->quiet = quiet;
    recording.context = call->console;
    recording.warn = warn;
    recording.begun = recording.launch ? NULL : announce;
    recorder_take_signals(&recording.sampling, recording.launch);
    err = record_to_file(&recording);
    bool has_failed = err;
    if (err && recording.launch && recording.launch->has_run) { // now, rather than when the command ends
        console_error(call->console, err->message);
        error_destroy(err);
        err = NULL;
    }
    if (!has_failed && recording.launch && recording.sampling.duration_ns && launch_is_running(recording.launch))
        console_note(call->console, "the recording is over; waiting for the command to end");
    int status = recording.launch ? launch_wait(recording.launch) : 0;
    recorder_return_signals();
    call->status = (enum exit_status)(status ? status : has_failed);
    if (has_failed && recording.has_file && !recording.counts.taken && is_regular(recording.path))
        unlink(recording.path);
    else if (has_failed && recording.has_file && is_regular(recording.path))
        console_note(call->console, "the samples so far are in %s", recording.path);
    return has_failed ? err : finish_recording(call, &recording, path, format, quiet);
}
