// The `record` command: it chooses the output's name and format, and records the processes or the command.
#include "base/outfile.h"
#include "cli/shared/output_file.h"
#include "cli/shared/recorder.h"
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
static const struct option format_option = {
    "format",
    'f',
    "FORMAT",
    "rbperf-streaming, rbperf, folded, flamegraph, speedscope, pprof or readable. Default: chosen from the output "
    "file's name, or else rbperf-streaming.",
    false,
    choose_stack_format};
static const struct option quiet_option = {"quiet", 'q', NULL, "Print no counts, summary or warnings.", false};
static const struct option_group own_options = {
    "Output", (const struct option *const[]){&output_option, &format_option, &quiet_option, NULL}};

// `*format` is null for rbperf-streaming, which is written directly and needs no export.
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
    struct error *err = recorder_read_options(call, &recording.sampling);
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
    .purpose = "Samples the stacks of Python, Ruby or native processes, and writes them to a file.",
    .about = "The language is detected automatically. A COMMAND keeps its terminal, its signals and its exit status, "
             "and its children are sampled too. The counts and the summary go to standard error.",
    .groups = {&process_options, &trigger_options, &naming_options, &own_options},
    .examples = {{"tracelode record -o train.rbperf -- python train.py", "Where a script spends its CPU time."},
                 {"tracelode record -p 812 --children -d 30s -o puma.svg", "A flame graph of a server's workers."},
                 {"tracelode record -p 812 --syscall write,openat", "Which code does the I/O."}},
    .run = run,
};
