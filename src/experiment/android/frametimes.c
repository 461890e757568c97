// The profiler `frametimes`: how long the app took over each frame.
#include "base/outfile.h"
#include "experiment/android/platform.h"
#include "experiment/android/replies.h"
#include "experiment/core/ticker.h"
#include "experiment/core/words.h"
#include "io/source.h"
#include "read/experiment/layout.h"

#include <math.h>

struct frametimes_state {
    struct sample_ticker ticker;
    struct trial *trial;
    struct frame_log log; // on the trial's heap
};

static void configure(struct profiler *profiler, struct section *parameters, struct section *top)
{
    (void)top;
    ((struct frametimes_state *)profiler->state)->ticker.interval_ns =
        section_time_ns(parameters, "sample_interval", 1000);
}

static struct error *read_frames(void *context)
{
    struct frametimes_state *state = context;
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct adb_reply reply;
    struct error *err = adb_shell(state->trial->target, &heap, &reply, "dumpsys gfxinfo %s framestats",
                                  shell_word(&heap, state->trial->app));
    if (!err)
        frame_log_add(&state->log, reply.text);
    return err;
}

static struct error *start(struct profiler *profiler, struct trial *trial)
{
    struct frametimes_state *state = profiler->state;
    state->trial = trial;
    state->log = (struct frame_log){.seen.heap = &trial->heap};
    state->ticker.tick = read_frames;
    state->ticker.context = state;
    struct adb_reply reply;
    struct error *err = adb_shell(trial->target, &trial->heap, &reply, "dumpsys gfxinfo %s reset",
                                  shell_word(&trial->heap, trial->app));
    return err ? err : ticker_start(&state->ticker);
}

static struct error *stop(struct profiler *profiler, struct trial *trial)
{
    struct frametimes_state *state = profiler->state;
    bool is_wanted = state->ticker.is_running && trial->run;
    struct error *err = ticker_stop(&state->ticker);
    return err || !is_wanted ? err : read_frames(state);
}

static struct error *collect(struct profiler *profiler, struct trial *trial)
{
    const struct frame_log *log = &((struct frametimes_state *)profiler->state)->log;
    struct buffer rows = {.heap = &trial->heap};
    double sum_ns = 0, delayed = 0, late = 0, count = (double)log->frames.count;
    buffer_add_text(&rows, "frame_start,frame_end,frame_time,is_delayed\n");
    VEC_EACH (frame, &log->frames) {
        long long duration_ns = frame->end_ns - frame->start_ns;
        buffer_format(&rows, "%lld,%lld,%lld,%s\n", (long long)frame->start_ns, (long long)frame->end_ns, duration_ns,
                      duration_ns > DELAYED_FRAME_NS ? "True" : "False");
        sum_ns += (double)duration_ns;
        delayed += duration_ns > DELAYED_FRAME_NS;
        late += frame->past_deadline;
    }
    double missed = fmax(log->rendered - (double)log->row_count, 0);
    if (isnan(log->rendered) && !log->row_count) // there was no process, which is not the same as no delayed frame
        delayed = count = missed = NAN;
    const struct metric_value values[] = {{"frame_time_ns", count > 0 ? sum_ns / count : NAN},
                                          {"delayed_frames", delayed},
                                          {"past_deadline_frames", log->has_deadlines ? late : NAN},
                                          {"frames", count},
                                          {"janky_frames", log->janky},
                                          {"p50_ms", log->rendered > 0 ? log->p50_ms : NAN},
                                          {"p99_ms", log->rendered > 0 ? log->p99_ms : NAN}};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        readings_add(&profiler->readings, values[i].metric, values[i].value);
    readings_add(&trial->conditions, "frames_missed", missed);
    if (missed > 0)
        experiment_warn(trial->experiment,
                        "%s: frames were missed, as Android keeps only the last 120 of a window; the metric "
                        "frames_missed counts them, and a shorter sample_interval avoids it",
                        trial->variant->subject->name);
    struct error *err = profiler_write_csv(profiler, trial, "frame_times", buffer_bytes(&rows));
    return err ? err : profiler_write_value(profiler, trial, "delayed", "delayed_frames_count", delayed);
}

static struct error *add_frame_times(const char *path, struct sink *sink)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct buffer text = {.heap = &heap};
    struct error *err = small_file_read((struct file_ref){path, 0}, &text);
    struct csv csv;
    csv_init(&csv, &heap, buffer_bytes(&text));
    for (int column = csv_column(&csv, "frame_time"); csv_next(&csv) && sink_drain(sink);)
        buffer_format(&sink->text, "%.*s\n", BYTES_ARG(csv_field(&csv, column)));
    return err ? error_prefix(err, "%s", path) : NULL;
}

static struct error *end_subject(struct profiler *profiler, struct trial *trial)
{
    struct heap *heap = &trial->heap;
    struct name_list names = folder_names(heap, profiler->folder, false);
    CLEANUP(outfile_deinit) struct outfile file = {0};
    struct error *err = outfile_open(&file, heap_format(heap, "%s/all_frame_times.csv", profiler->folder));
    if (err)
        return err;
    buffer_add_text(&file.sink.text, "frame_time\n");
    VEC_EACH (name, &names)
        if (!err && bytes_starts(bytes_of(*name), "frame_times_"))
            err = add_frame_times(heap_format(heap, "%s/%s", profiler->folder, *name), &file.sink);
    err = err ? err : outfile_commit(&file);
    return err ? err : aggregate_subject(profiler, trial);
}

const struct profiler_type frametimes_profiler = {
    .name = "frametimes",
    .state_bytes = sizeof(struct frametimes_state),
    .configure = configure,
    .on = {[STEP_START] = start,
           [STEP_STOP] = stop,
           [STEP_COLLECT] = collect,
           [STEP_AGGREGATE_SUBJECT] = end_subject,
           [STEP_AGGREGATE_END] = aggregate_end},
    .aggregation = {{{"delayed_frames", "delayed_frames"}},
                    .subject_file = "all_delayed_frame_counts.csv",
                    .lists_runs = true},
    .needs_app = true,
};
