// The `record` command.
#include "base/outfile.h"
#include "cli/output_file.h"
#include "cli/sampling.h"
#include "output/export/exporter.h"
#include "output/figures.h"

#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static const char *const formats[] = {"rbperf-streaming", "rbperf", "folded",  "flamegraph",
                                      "speedscope",       "pprof",  "readable"};

static struct choice choose_stack_format(const struct call *call, size_t index)
{
    (void)call;
    return (struct choice){index < COUNT_OF(formats) ? formats[index] : NULL, NULL};
}

static const struct option output_option = {"output", 'o', "FILE", "Where to write. Default: stacks-DATE-TIME.rbperf.",
                                            false};
static const struct option format_option = {"format",
                                            'f',
                                            "FORMAT",
                                            "rbperf-streaming, rbperf, folded, flamegraph, speedscope, pprof or "
                                            "readable. Default: by the output's name, or else "
                                            "the first.",
                                            false,
                                            choose_stack_format};
static const struct option quiet_option = {"quiet", 'q', NULL, "Print no counts, summary or warnings.", false};
static const struct option_group own_options = {
    "Output", (const struct option *const[]){&output_option, &format_option, &quiet_option, NULL}};

struct error *record_call(struct heap *heap, struct console *console, const char *const *words)
{
    size_t count = 0;
    while (words[count])
        count++;
    struct call call = {.heap = heap, .console = console};
    bool named;
    struct error *err = call_parse(&call, (struct texts){words, count}, &named);
    return err ? err : call.command->run(&call);
}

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

// It goes to standard error, since standard output may be the command's.
static void report(struct call *call, const struct recording *recording, const char *path, const char *summarised,
                   bool stays)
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
            record_call(call->heap, &console, (const char *[]){"summary", "--quiet", "--", summarised, NULL}));
    }
    error_destroy(console_flush(&console));
    const struct sampling *sampling = &recording->sampling;
    if (!recording->counts.taken)
        console_warn(call->console, "%s%s",
                     trigger_is_event(sampling->trigger) ? "the event never happened"
                     : sampling->trigger == ON_CPU ? "no thread was seen running; --wall samples those that wait too"
                                                   : "it ended before the first sample",
                     sampling->children || recording->launch ? "" : ". --children follows child processes");
}

// An export needs all of the samples, so they are streamed to a file beside it first. That is kept if the export fails.
static struct error *finish(struct call *call, const struct recording *recording, const char *path, const char *format,
                            bool quiet)
{
    if (format && recording->counts.taken) {
        bool was_quiet = call->console->quiet;
        struct error *err = record_call(
            call->heap, call->console,
            (const char *[]){"export", "--quiet", "--format", format, "--output", path, "--", recording->path, NULL});
        call->console->quiet = was_quiet;
        if (err)
            return error_prefix(err, "the samples are in %s", recording->path);
    }
    // The summary names its input in what it advises, so that should be the file that stays.
    bool can_read_export = format && strcmp(format, "flamegraph") != 0 && strcmp(format, "readable") != 0;
    if (!quiet && (!format || recording->counts.taken))
        report(call, recording, path, can_read_export ? path : recording->path, can_read_export || !format);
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
    sampling_take_signals(&recording.sampling, recording.launch);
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
    sampling_return_signals();
    call->status = (enum exit_status)(status ? status : has_failed);
    if (has_failed && recording.has_file && !recording.counts.taken && is_regular(recording.path))
        unlink(recording.path);
    else if (has_failed && recording.has_file && is_regular(recording.path))
        console_note(call->console, "the samples so far are in %s", recording.path);
    return has_failed ? err : finish(call, &recording, path, format, quiet);
}

// Gives null for the stream itself.
static struct error *choose_format(const struct call *call, const char *path, const char **format)
{
    enum { FIRST_BY_NAME = 2 }; // rbperf's own suffix is that of its streams too
    int chosen = 0;
    const struct exporter *exporter;
    for (size_t i = 0; path && (exporter = exporter_at(i)); i++)
        for (size_t known = FIRST_BY_NAME; known < COUNT_OF(formats); known++)
            if (exporter->suffix && bytes_ends(bytes_of(path), exporter->suffix) &&
                !strcmp(exporter->name, formats[known]))
                chosen = (int)known;
    struct error *err = call_choice(call, &format_option, (struct texts){formats, COUNT_OF(formats)}, &chosen);
    *format = chosen ? formats[chosen] : NULL;
    return err;
}

static const char *default_path(struct heap *heap, const char *format)
{
    const char *suffix = ".rbperf";
    const struct exporter *exporter;
    for (size_t i = 0; format && (exporter = exporter_at(i)); i++)
        if (strcmp(exporter->name, format) == 0)
            suffix = exporter->suffix ? exporter->suffix : ".txt";
    char when[32];
    strftime(when, sizeof when, "%Y%m%d-%H%M%S", localtime_r(&(time_t){time(NULL)}, &(struct tm){0}));
    const char *path = heap_format(heap, "stacks-%s%s", when, suffix);
    return access(path, F_OK) == 0 ? heap_format(heap, "stacks-%s-%d%s", when, (int)getpid(), suffix) : path;
}

static struct error *run(struct call *call)
{
    struct recording recording = {.path = call_value(call, &output_option)};
    const char *format = NULL;
    struct error *err = sampling_read(call, &recording.sampling);
    if (err || (err = choose_format(call, recording.path, &format)))
        return err;
    if (call->operands.count && recording.sampling.pid_count)
        return error_usage("record takes --pid or a command, not both; join several ids with commas");
    if (!call->operands.count && !recording.sampling.pid_count)
        return error_usage("record needs --pid PID, or -- and a command; see `tracelode help record`");
    if (!recording.path)
        recording.path = default_path(call->heap, format);
    if (strcmp(recording.path, "-") == 0)
        return error_usage("record writes to a file, not to standard output");
    const char **argv = HEAP_ARRAY(call->heap, const char *, call->operands.count + 1);
    if (!argv)
        return error_no_memory();
    for (size_t i = 0; i < call->operands.count; i++)
        argv[i] = call->operands.items[i];
    struct launch launch = {.argv = argv};
    recording.launch = call->operands.count ? &launch : NULL;
    return record_and_report(call, recording, format, call_value(call, &quiet_option));
}

const struct command record_command = {
    .name = "record",
    .operands = "(--pid LIST | -- COMMAND...)",
    .purpose = "Samples the stacks of Ruby or native processes, and writes them to a file.",
    .about =
        "It tells Ruby from native code by itself. A command keeps its terminal, its signals and its exit status, and "
        "its children are sampled too. The counts and the summary go to standard error.",
    .groups = {&process_options, &trigger_options, &naming_options, &own_options},
    .examples = {{"tracelode record -o import.rbperf -- ruby import.rb", "Where a script spends its CPU time."},
                 {"tracelode record -p 812 --children -d 30s -o puma.svg", "A flame graph of a server's workers."},
                 {"tracelode record -p 812 --syscall write,openat", "Which code does the I/O."}},
    .run = run,
};
