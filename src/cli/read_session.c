#include "cli/read_session.h"

#include "analyze/steps/focus.h"
#include "base/machine.h"
#include "base/text.h"
#include "compare/side.h"
#include "output/figures.h"
#include "output/summary/summary.h"
#include "pipeline/cluster/cluster.h"
#include "pipeline/saved/open.h"
#include "pipeline/shortage.h"

#include <stdlib.h>
#include <unistd.h>

enum { MOST_THREADS = 1024, MOST_FILES_NAMED = 20 };

static const struct option run_option = {"run", 0, "GLOB", "Only the runs whose name matches. May be repeated.", true};
static const struct option worker_option = {"worker", 0, "GLOB",
                                            "Only the workers whose name matches. May be repeated.", true};
static const struct option rank_option = {"rank", 0, "LIST", "Only these ranks, such as 0-7,64.", true};
static const struct option pid_option = {"pid", 'p', "LIST",
                                         "Only the stack samples of these processes, such as 311,314.", true};
static const struct option thread_option = {
    "thread", 0, "GLOB", "Only the stack samples of the threads with this name or id. May be repeated.", true};
static const struct option event_option = {
    "event", 0, "NAME",
    "The event of a perf recording, or the value of a pprof profile, to count. Default: perf's first.", false};
static const struct option exclude_option = {
    "exclude", 0, "GLOB", "Skip the files and folders whose name or path matches. May be repeated.", true};
static const struct option one_run_option = {"one-run", 0, NULL,
                                             "Treat all the workers as one run, whatever their folders.", false};
static const struct option jobs_option = {
    "jobs", 'j', "N", "Use N threads. Default: the CPUs allowed, at most 16 outside a batch job.", false};
static const struct option memory_option = {
    "memory", 0, "SIZE", "Hold at most this much of the traces, such as 4G. Default: half of what is allowed.", false};
static const struct option strict_option = {"strict", 0, NULL, "Exit with 1 if any part of the input was lost.", false};
static const struct option quiet_option = {"quiet", 'q', NULL, "Print no warnings, notes or progress.", false};

const struct option_group reading_options = {
    "Reading",
    (const struct option *const[]){&run_option, &worker_option, &rank_option, &pid_option, &thread_option,
                                   &event_option, &exclude_option, &one_run_option, &jobs_option, &memory_option,
                                   &strict_option, &quiet_option, NULL},
    &settings_options,
};

static struct error *read_sample_filter(struct call *call, struct sample_filter *filter)
{
    struct texts lists = call_values(call, &pid_option), threads = call_values(call, &thread_option);
    VEC(int64_t) pids = {0};
    for (size_t i = 0; i < lists.count; i++) {
        for (struct bytes rest = bytes_of(lists.items[i]), item; bytes_split(&rest, ',', &item);) {
            int64_t pid;
            if (!text_to_integer(bytes_trim(item), &pid) || pid < 0)
                return error_usage("--pid needs process ids, such as 311,314, not '%s'", lists.items[i]);
            vec_push(call->heap, &pids, pid);
        }
    }
    *filter =
        (struct sample_filter){pids.items, pids.count, threads.items, threads.count, call_value(call, &event_option)};
    return NULL;
}

// For tests and for reports of faults: neither changes any result.
static struct error *read_environment(struct read_options *options)
{
    const char *scanner = getenv("TRACELODE_SCANNER"), *chunk = getenv("TRACELODE_CHUNK_BYTES");
    int64_t chunk_bytes = 0;
    if (!(options->scanner = scanner && *scanner ? json_scanner_named(scanner) : json_scanner_at(0)))
        return error_usage("TRACELODE_SCANNER is '%s', but this CPU has no such scanner", scanner);
    if (chunk && *chunk &&
        (!text_to_integer(bytes_of(chunk), &chunk_bytes) || chunk_bytes < 1 || chunk_bytes > (int64_t)GIB))
        return error_usage("TRACELODE_CHUNK_BYTES must be from 1 to 1073741824, not '%s'", chunk);
    options->chunk_bytes = (size_t)chunk_bytes;
    return NULL;
}

static struct error *open_saved(struct reading *reading)
{
    struct error *err = saved_open_all(&reading->discovery, &reading->selection);
    VEC_EACH (run, &reading->discovery.runs)
        if (!err && run->saved && saved_is_narrowed(run->saved))
            console_note(
                reading->call->console,
                "%s is a saved run, so its findings and other tables across workers are still those of all its workers",
                run->name);
    return err;
}

// Ranks on one machine share its memory, and its cores unless each is bound to its own.
static int64_t share_machine(struct pipeline *pipeline, const struct cluster *cluster)
{
    int64_t ranks = cluster ? (int64_t)cluster->ranks_on_machine : 1;
    pipeline->memory_bytes = machine_memory_bytes() / 2 / (size_t)ranks;
    return min_i64((int64_t)machine_default_threads(), max_i64(sysconf(_SC_NPROCESSORS_ONLN) / ranks, 1));
}

struct error *reading_open(struct reading *reading, struct call *call, struct texts paths)
{
    *reading = (struct reading){
        .call = call,
        .paths = paths,
        .selection = {.runs = call_values(call, &run_option),
                      .workers = call_values(call, &worker_option),
                      .excludes = call_values(call, &exclude_option),
                      .one_run = call_value(call, &one_run_option)},
        .pipeline = {.discovery = &reading->discovery, .selection = &reading->selection},
    };
    call->console->quiet = call_value(call, &quiet_option);
    struct read_options *options = &reading->pipeline.reading;
    int64_t threads = share_machine(&reading->pipeline, call->cluster);
    struct error *err = call_integer(call, &jobs_option, 1, MOST_THREADS, &threads);
    err = err ? err : call_size(call, &memory_option, &reading->pipeline.memory_bytes);
    err = err ? err : settings_read(call, &reading->pipeline.settings);
    err = err ? err : read_environment(options);
    err = err ? err : read_sample_filter(call, &options->samples);
    err = err ? err : call_ranges(call, &rank_option, &reading->selection.ranks);
    err = err ? err : crew_create((size_t)threads, &options->crew);
    err = err ? err : discover(&reading->discovery, paths, &reading->selection, options);
    err = err ? err : shortage_check_discovery(&reading->discovery);
    return err ? err : open_saved(reading);
}

void reading_deinit(struct reading *reading)
{
    crew_destroy(reading->pipeline.reading.crew);
    discovery_deinit(&reading->discovery);
}

// ---- Warnings

// Some warnings are the same for every worker of a run, such as those of a killed one.
static size_t most_warnings(enum notice_kind kind)
{
    bool is_common = kind == NOTICE_stream_incomplete || kind == NOTICE_metadata_missing ||
                     kind == NOTICE_input_untimed || kind == NOTICE_marker_unmatched;
    return is_common ? 5 : MOST_FILES_NAMED;
}

void reading_notice(struct reading *reading, const struct notice *notice)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct buffer line = {.heap = &heap};
    enum severity severity = notice_types[notice->kind].severity;
    reading->has_loss |= severity == SEVERITY_LOSS;
    if (reading->is_repeat || severity == SEVERITY_NOTE ||
        ++reading->warning_counts[notice->kind] > most_warnings(notice->kind))
        return;
    buffer_format(&line, "%s: ", notice->file);
    if (notice->first_offset != UNKNOWN)
        buffer_format(&line, "byte %lld: ", (long long)notice->first_offset);
    buffer_format(&line, "%s [%s", notice_message(&heap, notice), notice_types[notice->kind].word);
    if (notice->count > 1) {
        buffer_add_text(&line, ", ");
        add_counted(&line, notice->count, "time");
    }
    console_warn(reading->call->console, "%s]", buffer_text(&line));
}

static struct error *worker_done(void *context, const struct worker_result *result)
{
    struct reading *reading = context;
    reading->worker_count += result->has_data;
    reading->unread_count += !result->has_data;
    VEC_EACH (notice, result->notices)
        reading_notice(reading, notice);
    return reading->listener.worker_done ? reading->listener.worker_done(reading->listener.context, result) : NULL;
}

static struct error *run_done(void *context, const struct run_result *result)
{
    const struct reading *reading = context;
    console_clear_progress(reading->call->console);
    return reading->listener.run_done(reading->listener.context, result);
}

static struct error *worker_loaded(void *context, struct study *study)
{
    const struct reading *reading = context;
    console_clear_progress(reading->call->console);
    return reading->listener.worker_loaded(reading->listener.context, study);
}

static void worker_studied(void *context, const struct unit *unit, struct study *study)
{
    const struct reading *reading = context;
    reading->listener.worker_studied(reading->listener.context, unit, study);
}

static void progress(void *context, struct progress progress)
{
    console_progress(((const struct reading *)context)->call->console, progress);
}

static struct error *nothing_read(const struct reading *reading)
{
    const struct search *search = &reading->discovery.search;
    size_t unselected = reading->discovery.unselected_count + reading->discovery.units.count - reading->unread_count;
    const struct sample_filter *filter = &reading->pipeline.reading.samples;
    if (reading->discovery.units.count && !reading->unread_count && (filter->pid_count || filter->thread_count))
        return error_new(
            "no stack sample is selected; `tracelode table threads` lists what --pid and --thread can name");
    if (!unselected && reading->warning_counts[NOTICE_input_untimed])
        return error_new("the input has only totals, which --step, --from and --to cannot cut");
    if (unselected && settings_have_focus(&reading->pipeline.settings))
        return error_new("nothing lies in the steps or the time that are asked for; `tracelode table steps` and "
                         "`tracelode table workers` show what there is");
    if (unselected && !reading->unread_count)
        return error_new("--run, --worker and --rank select none of the workers, of which there are %zu; `tracelode "
                         "table workers` lists them",
                         unselected);
    struct buffer text = {.heap = reading->call->heap};
    for (size_t i = 0; i < reading->paths.count && i < MOST_FILES_NAMED; i++)
        buffer_format(&text, "%s%s", i ? ", " : "", reading->paths.items[i]);
    if (!search->files.count)
        return error_new("there is no file in %s%s", buffer_text(&text),
                         reading->selection.excludes.count ? " that --exclude leaves" : "");
    buffer_add_text(&text, ". These files were tried:");
    for (size_t i = 0; i < search->files.count && i < MOST_FILES_NAMED; i++)
        buffer_format(&text, "\n  %s", search->files.items[i].file.path);
    if (search->files.count > MOST_FILES_NAMED)
        buffer_format(&text, "\n  and %zu more", search->files.count - MOST_FILES_NAMED);
    return error_new("no trace could be read in %s", buffer_text(&text));
}

void reading_listen(struct reading *reading, struct listener listener)
{
    reading->listener = listener;
    reading->is_repeat = reading->worker_count + reading->unread_count > 0;
    reading->worker_count = reading->unread_count = 0;
    reading->pipeline.listener = (struct listener){reading,
                                                   worker_done,
                                                   listener.run_done ? run_done : NULL,
                                                   listener.worker_loaded ? worker_loaded : NULL,
                                                   listener.needs,
                                                   progress,
                                                   listener.worker_studied ? worker_studied : NULL};
}

struct error *reading_run(struct reading *reading, const struct request *requests, size_t request_count,
                          struct listener listener)
{
    reading_listen(reading, listener);
    reading->pipeline.requests = requests;
    reading->pipeline.request_count = request_count;
    struct pipeline pipeline = reading->pipeline;
    pipeline.cluster = reading->call->cluster;
    struct error *err = pipeline_run(&pipeline);
    console_clear_progress(reading->call->console);
    return err ? err : reading_conclude(reading);
}

struct error *reading_conclude(struct reading *reading)
{
    struct call *call = reading->call;
    for (int kind = 0; kind < NOTICE_KINDS && !reading->is_repeat; kind++)
        if (reading->warning_counts[kind] > most_warnings(kind))
            console_warn(call->console, "%zu more files have the notice %s; `tracelode table notices` lists them",
                         reading->warning_counts[kind] - most_warnings(kind), notice_types[kind].word);
    if (!reading->worker_count)
        return nothing_read(reading);
    reading_judge_losses(reading);
    return NULL;
}

void reading_judge_losses(struct reading *reading)
{
    struct call *call = reading->call;
    if (reading->has_loss && call_value(call, &strict_option) && call->status != EXIT_FAILED) {
        console_error(call->console, "part of the input was lost, and --strict is set");
        call->status = EXIT_FAILED;
    }
}

// Whether the option changes what the figures are of.
static bool narrows(const struct option *option)
{
    for (const struct option *const *each = settings_options.options; *each; each++)
        if (option == *each)
            return true;
    return option == &worker_option || option == &rank_option || option == &pid_option || option == &thread_option ||
           option == &event_option || option == &exclude_option || option == &one_run_option;
}

const char *reading_selector(const struct reading *reading, const struct run *run)
{
    enum { MOST_PATHS_REPEATED = 3 };
    const struct call *call = reading->call;
    struct buffer words = {.heap = call->heap};
    bool by_folder = run && *run->folder && reading->paths.count > MOST_PATHS_REPEATED;
    for (size_t i = 0; run && i < reading->paths.count; i++)
        by_folder |= reading->paths.count > 1 && reading->discovery.runs.count == reading->paths.count &&
                     strcmp(reading->paths.items[i], run->folder) == 0;
    for (size_t i = 0; i < (by_folder ? 1 : reading->paths.count); i++) {
        const char *path = by_folder ? run->folder : reading->paths.items[i];
        buffer_format(&words, "%s%s", i ? " " : "", path[0] == '-' && path[1] ? "./" : "");
        text_add_shell_word(&words, bytes_of(path));
    }
    bool by_name = run && !by_folder && reading->discovery.runs.count > 1;
    if (by_name) {
        buffer_add_text(&words, " --run ");
        text_add_shell_word(&words, bytes_of(run->name));
    }
    VEC_EACH (given, &call->given) {
        const struct option *option = given->option;
        if (!narrows(option) && (option != &run_option || by_name || by_folder))
            continue;
        buffer_format(&words, " --%s%s", option->name, option->value ? " " : "");
        if (option->value)
            text_add_shell_word(&words, bytes_of(given->value));
    }
    return buffer_text(&words);
}

const struct analysis *const *reading_unlisted_analyses(struct heap *heap)
{
    VEC(const struct analysis *) analyses = {0};
    size_t counts[2];
    const struct request *lists[] = {summary_requests(&counts[0]), diff_side_requests(true, &counts[1])};
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        for (size_t i = 0; i < counts[list]; i++)
            if (lists[list][i].analysis->internal)
                vec_push(heap, &analyses, lists[list][i].analysis);
    return vec_push(heap, &analyses, NULL) ? analyses.items : NULL;
}
