// Turns the shared options into a pipeline, and listens to it in front of the command's own listener, to give warnings,
// draw progress and count the workers that were read.
#include "cli/shared/read_session.h"

#include "analyze/replay/whatif.h"
#include "analyze/steps/focus.h"
#include "base/machine.h"
#include "base/spill.h"
#include "base/text.h"
#include "cli/shared/command.h"
#include "compare/side.h"
#include "frameworks/kernels/judge.h"
#include "io/remote/url.h"
#include "io/source.h"
#include "output/caveats.h"
#include "output/summary/summary.h"
#include "pipeline/cluster/cluster.h"
#include "pipeline/saved/read.h"
#include "pipeline/shortage.h"

#include <stdlib.h>
#include <unistd.h>

// ---- The options that steer analyses

static const struct option step_option = {"step", 0, "LIST", "Only these steps, such as 3-5,9.", true};
static const struct option from_option = {"from", 0, "TIME", "Only from this time after the run's start, such as 1.5s.",
                                          false};
static const struct option to_option = {"to", 0, "TIME", "Only until this time, such as 1800ms.", false};
static const struct option marker_option = {"step-marker", 0, "REGEX", "Treat the spans whose name matches as steps.",
                                            false};
static const struct option tflops_option = {"peak-tflops", 0, "N",
                                            "A device's peak in TFLOP/s, in place of the built-in one.", false};
static const struct option gbps_option = {
    "peak-gbps", 0, "N", "A device's peak memory bandwidth in GB/s, in place of the built-in one.", false};
static const struct option sequence_option = {
    "sequence-op", 0, "TEXT", "For the table kernel_sequences, use the ops and labels whose name contains this text.",
    false};
static const struct option rules_option = {"kernel-rules", 0, "FILE",
                                           "Classify kernels by these rules before the built-in ones. Each line is a "
                                           "rule, such as 'attention kernel ^my_flash'.",
                                           false};

static const struct option_group settings_options = {
    "Analysing",
    (const struct option *const[]){&step_option, &from_option, &to_option, &marker_option, &tflops_option, &gbps_option,
                                   &sequence_option, &rules_option, NULL},
};

static struct error *read_kernel_rules(struct call *call, const struct user_rules **rules)
{
    const char *path = call_value(call, &rules_option);
    if (!path)
        return NULL;
    CLEANUP(buffer_deinit) struct buffer text = {.heap = call->heap};
    struct error *err = small_file_read((struct file_ref){path}, &text);
    return err ? error_prefix(err, "%s", path) : user_rules_parse(call->heap, path, buffer_bytes(&text), rules);
}

static struct error *settings_read(struct call *call, struct settings *settings)
{
    struct error *err = call_ranges(call, &step_option, &settings->steps);
    settings->sequence_op = call_value(call, &sequence_option);
    settings->has_from = call_value(call, &from_option);
    settings->has_to = call_value(call, &to_option);
    err = err ? err : call_duration(call, &from_option, &settings->from_ns);
    err = err ? err : call_duration(call, &to_option, &settings->to_ns);
    if (!err && settings->has_to && settings->to_ns <= settings->from_ns)
        return error_usage("--to must be later than --from");
    err = err ? err : call_real(call, &tflops_option, false, &settings->peak_tflops);
    err = err ? err : call_real(call, &gbps_option, false, &settings->peak_gbps);
    err = err ? err : read_kernel_rules(call, &settings->kernel_rules);
    return err ? err : call_pattern(call, &marker_option, &settings->step_marker);
}

// ---- The options that select and read the input

enum { MOST_THREADS = 1024, MOST_FILES_NAMED = 20 };

static const struct option run_option = {"run", 0, "GLOB", "Only the runs whose name matches. May be repeated.", true};
static const struct option worker_option = {"worker", 0, "GLOB",
                                            "Only the workers whose name matches. May be repeated.", true};
static const struct option rank_option = {"rank", 0, "LIST", "Only these ranks, such as 0-7,64.", true};
static const struct option pid_option = {"pid", 'p', "LIST",
                                         "Only the stack samples of these processes, such as 311,314.", true};
static const struct option thread_option = {
    "thread", 0, "GLOB", "Only the stack samples of the threads with this name or id. May be repeated.", true};
static const struct option focus_option = {
    "focus", 0, "REGEX", "Only the sampled stacks with a frame that matches, from that frame down. May be repeated.",
    true};
static const struct option hide_option = {
    "hide", 0, "REGEX",
    "Remove the frames that match from sampled stacks; their samples count for their callers. May be repeated.", true};
static const struct option event_option = {
    "event", 0, "NAME",
    "Which event of a perf recording, or which sample type of a pprof profile, to count. Default: perf's first.",
    false};
static const struct option exclude_option = {
    "exclude", 0, "GLOB", "Skip the files and folders whose name or path matches. May be repeated.", true};
static const struct option one_run_option = {"one-run", 0, NULL,
                                             "Treat all the workers as one run, whatever their folders.", false};
static const struct option jobs_option = {
    "jobs", 'j', "N", "Use N threads. Default: one per available CPU, but at most 16 outside a batch job.", false};
static const struct option memory_option = {
    "memory", 0, "SIZE",
    "Use at most this much memory for traces and tables, such as 4G. Default: half of what the process may use.",
    false};
static const struct option strict_option = {"strict", 0, NULL, "Exit with 1 if any part of the input was lost.", false};
static const struct option quiet_option = {"quiet", 'q', NULL, "Print no warnings, notes or progress.", false};

const struct option_group read_session_options = {
    "Reading",
    (const struct option *const[]){&run_option, &worker_option, &rank_option, &pid_option, &thread_option,
                                   &focus_option, &hide_option, &event_option, &exclude_option, &one_run_option,
                                   &jobs_option, &memory_option, &strict_option, &quiet_option, NULL},
    &settings_options,
};

// One pattern that matches what any of the option's values does.
static struct error *read_patterns(struct call *call, const struct option *option, const struct regex **regex)
{
    struct texts patterns = call_values(call, option);
    struct buffer any = {.heap = call->heap};
    for (size_t i = 0; i < patterns.count; i++) {
        buffer_format(&any, "%s%s", i ? "|" : "", patterns.items[i]);
        struct error *err = *patterns.items[i] ? regex_compile(call->heap, buffer_text(&any), regex)
                                               : error_usage("an empty pattern matches every frame");
        if (err)
            return error_prefix(err, "--%s '%s'", option->name, patterns.items[i]);
    }
    return NULL;
}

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
    *filter = (struct sample_filter){
        pids.items, pids.count, threads.items, threads.count, call_value(call, &event_option), NULL, NULL};
    struct error *err = read_patterns(call, &focus_option, &filter->focus);
    return err ? err : read_patterns(call, &hide_option, &filter->hide);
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

// Ranks on one machine share its memory, and its cores unless each is bound to its own.
static int64_t share_machine(struct pipeline *pipeline, const struct cluster *cluster)
{
    int64_t ranks = cluster ? (int64_t)cluster->ranks_on_machine : 1;
    pipeline->memory_bytes = machine_memory_bytes() / 2 / (size_t)ranks;
    return min_i64((int64_t)machine_default_threads(), max_i64(sysconf(_SC_NPROCESSORS_ONLN) / ranks, 1));
}

// Messages and advice repeat the PATHs.
static struct texts without_secrets(struct heap *heap, struct texts paths)
{
    const char **shown = HEAP_ARRAY(heap, const char *, paths.count);
    for (size_t i = 0; shown && i < paths.count; i++)
        shown[i] = url_without_secrets(paths.items[i]);
    return (struct texts){shown, shown ? paths.count : 0};
}

struct error *read_session_open_narrowed(struct read_session *session, struct call *call, struct texts paths)
{
    paths = without_secrets(call->heap, paths);
    *session = (struct read_session){
        .call = call,
        .paths = paths,
        .selection = {.runs = call_values(call, &run_option),
                      .workers = call_values(call, &worker_option),
                      .excludes = call_values(call, &exclude_option),
                      .one_run = call_value(call, &one_run_option)},
        .pipeline = {.discovery = &session->discovery, .selection = &session->selection},
    };
    call->console->quiet = call_value(call, &quiet_option);
    struct read_options *options = &session->pipeline.read_options;
    int64_t threads = share_machine(&session->pipeline, call->cluster);
    struct error *err = call_integer(call, &jobs_option, 1, MOST_THREADS, &threads);
    err = err ? err : call_size(call, &memory_option, &session->pipeline.memory_bytes);
    err = err ? err : settings_read(call, &session->pipeline.settings);
    err = err ? err : read_environment(options);
    err = err ? err : read_sample_filter(call, &options->samples);
    err = err ? err : call_ranges(call, &rank_option, &session->selection.ranks);
    err = err ? err : thread_pool_create((size_t)threads, &options->pool);
    gzip_share_init(options->gzip = &session->gzip, session->pipeline.memory_bytes);
    options->json_parsers = &session->json_parsers;
    spill_set_limit(session->pipeline.memory_bytes); // discovery keeps the text of a compressed file that is merged
    err = err ? err : discover(&session->discovery, paths, &session->selection, options);
    err = err ? err : shortage_check_discovery(&session->discovery);
    return err ? err : saved_open_all(&session->discovery, &session->selection);
}

struct error *read_session_open(struct read_session *session, struct call *call, struct texts paths)
{
    struct error *err = read_session_open_narrowed(session, call, paths);
    VEC_EACH (run, &session->discovery.runs)
        if (!err && run->saved && saved_is_narrowed(run->saved))
            console_note(call->console, "%s", say_saved_is_narrowed(call->heap, run->name));
    return err;
}

void read_session_deinit(struct read_session *session)
{
    thread_pool_destroy(session->pipeline.read_options.pool);
    discovery_deinit(&session->discovery);
    gzip_share_deinit(&session->gzip);
    json_shelf_deinit(&session->json_parsers);
}

// ---- Warnings

void read_session_notice(struct read_session *session, const struct notice *notice)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct buffer line = {.heap = &heap};
    enum severity severity = notice_types[notice->kind].severity;
    session->has_loss |= severity == SEVERITY_LOSS;
    if (session->is_repeat || severity == SEVERITY_NOTE ||
        ++session->warning_counts[notice->kind] > notice_most_warnings(notice->kind))
        return;
    add_notice_warning(&line, notice, notice_message(&heap, notice));
    const char *text = buffer_text(&line);
    if (heap_failed(&heap))
        heap_fail(session->call->heap);
    else
        console_warn(session->call->console, "%s", text);
}

static struct error *worker_done(void *context, const struct worker_result *result)
{
    struct read_session *session = context;
    session->worker_count += result->has_data;
    session->unread_count += !result->has_data;
    VEC_EACH (notice, result->notices)
        read_session_notice(session, notice);
    return session->listener.worker_done ? session->listener.worker_done(session->listener.context, result) : NULL;
}

static struct error *run_done(void *context, const struct run_result *result)
{
    const struct read_session *session = context;
    console_clear_progress(session->call->console);
    return session->listener.run_done(session->listener.context, result);
}

static struct error *worker_loaded(void *context, struct worker_context *ctx)
{
    const struct read_session *session = context;
    console_clear_progress(session->call->console);
    return session->listener.worker_loaded(session->listener.context, ctx);
}

static void worker_analysed(void *context, const struct worker_input *input, struct worker_context *ctx)
{
    const struct read_session *session = context;
    session->listener.worker_analysed(session->listener.context, input, ctx);
}

static void progress(void *context, struct progress progress)
{
    console_progress(((const struct read_session *)context)->call->console, progress);
}

static struct error *nothing_read(const struct read_session *session)
{
    const struct file_search *search = &session->discovery.search;
    size_t unselected = session->discovery.unselected_count + session->discovery.inputs.count - session->unread_count;
    const struct sample_filter *filter = &session->pipeline.read_options.samples;
    if (session->discovery.inputs.count && !session->unread_count && filter->focus)
        return error_new("no stack sample is selected; `tracelode table functions` lists what --focus can match");
    if (session->discovery.inputs.count && !session->unread_count && (filter->pid_count || filter->thread_count))
        return error_new(
            "no stack sample is selected; `tracelode table threads` lists the values for --pid and --thread");
    if (!unselected && session->warning_counts[NOTICE_input_untimed])
        return error_new("the input has only totals, so --step, --from and --to cannot select a part of it");
    if (unselected && settings_have_focus(&session->pipeline.settings))
        return error_new("nothing lies in the selected steps or time range; `tracelode table steps` and `tracelode "
                         "table workers` show what there is");
    if (unselected && !session->unread_count)
        return error_new("--run, --worker and --rank select none of the workers, of which there are %zu; `tracelode "
                         "table workers` lists them",
                         unselected);
    struct buffer text = {.heap = session->call->heap};
    for (size_t i = 0; i < session->paths.count && i < MOST_FILES_NAMED; i++)
        buffer_format(&text, "%s%s", i ? ", " : "", session->paths.items[i]);
    if (!search->files.count)
        return error_new("there is no file in %s%s", buffer_text(&text),
                         session->selection.excludes.count ? " that --exclude leaves" : "");
    buffer_add_text(&text, ". These files were tried:");
    for (size_t i = 0; i < search->files.count && i < MOST_FILES_NAMED; i++)
        buffer_format(&text, "\n  %s", search->files.items[i].file.path);
    if (search->files.count > MOST_FILES_NAMED)
        buffer_format(&text, "\n  and %zu more", search->files.count - MOST_FILES_NAMED);
    return error_new("no trace could be read in %s", buffer_text(&text));
}

void read_session_listen(struct read_session *session, struct listener listener)
{
    session->listener = listener;
    session->is_repeat = session->worker_count + session->unread_count > 0;
    session->worker_count = session->unread_count = 0;
    session->pipeline.listener = (struct listener){session,
                                                   worker_done,
                                                   listener.run_done ? run_done : NULL,
                                                   listener.worker_loaded ? worker_loaded : NULL,
                                                   listener.needs,
                                                   progress,
                                                   listener.worker_analysed ? worker_analysed : NULL};
}

struct error *read_session_run(struct read_session *session, const struct request *requests, size_t request_count,
                               struct listener listener)
{
    read_session_listen(session, listener);
    session->pipeline.requests = requests;
    session->pipeline.request_count = request_count;
    struct pipeline pipeline = session->pipeline;
    pipeline.cluster = session->call->cluster;
    struct error *err = pipeline_run(&pipeline);
    console_clear_progress(session->call->console);
    return err ? err : read_session_conclude(session);
}

struct error *read_session_conclude(struct read_session *session)
{
    struct call *call = session->call;
    for (int kind = 0; kind < NOTICE_KINDS && !session->is_repeat; kind++) {
        const char *more = say_more_notices(call->heap, kind, session->warning_counts[kind]);
        if (more)
            console_warn(call->console, "%s", more);
    }
    if (!session->worker_count)
        return nothing_read(session);
    read_session_judge_losses(session);
    return NULL;
}

void read_session_judge_losses(struct read_session *session)
{
    struct call *call = session->call;
    if (session->has_loss && call_value(call, &strict_option) && call->status != EXIT_FAILED) {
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
           option == &focus_option || option == &hide_option || option == &event_option || option == &exclude_option ||
           option == &one_run_option;
}

const char *read_session_selector(const struct read_session *session, const struct run *run)
{
    enum { MOST_PATHS_REPEATED = 3 };
    const struct call *call = session->call;
    struct buffer words = {.heap = call->heap};
    bool by_folder = run && *run->folder && session->paths.count > MOST_PATHS_REPEATED;
    for (size_t i = 0; run && i < session->paths.count; i++)
        by_folder |= session->paths.count > 1 && session->discovery.runs.count == session->paths.count &&
                     strcmp(session->paths.items[i], run->folder) == 0;
    for (size_t i = 0; i < (by_folder ? 1 : session->paths.count); i++) {
        const char *path = by_folder ? run->folder : session->paths.items[i];
        buffer_format(&words, "%s%s", i ? " " : "", path[0] == '-' && path[1] ? "./" : "");
        text_add_shell_word(&words, bytes_of(path));
    }
    bool by_name = run && !by_folder && session->discovery.runs.count > 1;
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

const char *read_session_selection(const struct read_session *session)
{
    // The values of the others are patterns, in which private text could not be recognised.
    enum { SHOWN_WITH_VALUES = 5 };
    static const struct option *const options[] = {&step_option, &from_option,   &to_option,     &rank_option,
                                                   &pid_option,  &worker_option, &thread_option, &focus_option,
                                                   &hide_option, &exclude_option};
    struct buffer words = {.heap = session->call->heap};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        struct texts values = call_values(session->call, options[i]);
        if (values.count)
            buffer_format(&words, "%s--%s", words.count ? ", " : "", options[i]->name);
        for (size_t k = 0; i < SHOWN_WITH_VALUES && k < values.count; k++)
            buffer_format(&words, "%c%s", k ? ',' : ' ', values.items[k]);
    }
    return words.count ? heap_format(words.heap, "The figures are only of the part that these options select: %s.",
                                     buffer_text(&words))
                       : NULL;
}

const struct analysis *const *read_session_unlisted_analyses(struct heap *heap)
{
    VEC(const struct analysis *) analyses = {0};
    size_t counts[2];
    const struct request *lists[] = {summary_requests(&counts[0]), diff_side_requests(true, &counts[1])};
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        for (size_t i = 0; i < counts[list]; i++)
            if (lists[list][i].analysis->internal)
                vec_push(heap, &analyses, lists[list][i].analysis);
    vec_push(heap, &analyses, &whatif_analysis);
    vec_push(heap, &analyses, &whatif_facts_analysis);
    return vec_push(heap, &analyses, NULL) ? analyses.items : NULL;
}
