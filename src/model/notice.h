// Whatever reading dropped, repaired or passed over. Each kind is declared here once, with its explanation.
#pragma once

#include "base/vec.h"

#include <stdint.h>

enum severity {
    SEVERITY_LOSS,   // something is missing from the figures: a warning, and a failure under --strict
    SEVERITY_REPAIR, // the input was wrong and was mended: a warning
    SEVERITY_NOTE,   // only in the `notices` table
};

#define NOTICES(X) \
    X(input_unreadable, LOSS, "Nothing could be read from the file.") \
    X(input_cut_short, LOSS, "Everything before the cut was kept.") \
    X(input_damaged, LOSS, "What came before the damage was kept.") \
    X(input_capped, LOSS, "XLA keeps only the earliest events in its JSON; the capture's .xplane.pb has them all.") \
    X(profiler_warning, LOSS, "The profiler reported this while it recorded, so events may be missing.") \
    X(packets_lost, LOSS, "Packets were lost, or depend on packets that were. Record with a larger buffer.") \
    X(clock_unknown, REPAIR, "No snapshot relates one clock to the others, so its times were not converted.") \
    X(event_malformed, LOSS, "An event without a valid phase or time was skipped.") \
    X(duration_negative, LOSS, "An event with a negative duration was skipped.") \
    X(end_without_begin, LOSS, "The end of a span that never began was skipped.") \
    X(arguments_lost, LOSS, "An event was kept, but some arguments, such as its link to a launch, were unreadable.") \
    X(time_missing, LOSS, "A device event or call has the time 0, far from all the others, so it was left out.") \
    X(kernel_overrun, LOSS, "A device event outlasts later ones of its stream, so it was cut where the next starts.") \
    X(device_event_unknown, LOSS, "An event that seems to be work on a device counts only as a span.") \
    X(capture_damaged, LOSS, "The trace of a graph's capture is incomplete, so kernels may lack their ops.") \
    X(launch_ambiguous, LOSS, "The file holds several ranks, and it is unclear which launched a device event.") \
    X(entry_malformed, LOSS, "An entry that lacks a required field was skipped.") \
    X(history_incomplete, LOSS, \
      "The allocation history does not add up to the final state, so memory usage over time is off.") \
    X(rank_unknown, LOSS, \
      "The dump's file name does not end in its rank, so it was left out of the search for a hang.") \
    X(times_missing, REPAIR, "The history has no times, so each entry is shown one microsecond after the last.") \
    X(stack_malformed, LOSS, "A line or record that is not a valid sample was skipped.") \
    X(stack_incomplete, LOSS, "The recorder could not follow a whole stack, so some of its frames are missing.") \
    X(name_missing, LOSS, "The file lacks the name of a frame, which reads as [unknown].") \
    X(event_name_missing, LOSS, "The file lacks the name of an event, which reads as [unknown].") \
    X(samples_lost, LOSS, "The recorder lost samples.") \
    X(other_events_skipped, LOSS, "Only the samples of one event were read; --event chooses which.") \
    X(process_unknown, LOSS, \
      "The file has no process ids, so --pid took only the main thread. Use `perf script -F +pid`.") \
    X(counts_scaled, REPAIR, "Its counts are fractions that rounding would distort, so each was multiplied by 10^9.") \
    X(counts_paired, REPAIR, "Each line has two counts, from before and after a change. The second was read.") \
    X(profile_repaired, REPAIR, "The profile breaks a rule of its format, but its meaning is clear.") \
    X(total_too_low, REPAIR, "Without stacks, the total of a name that several frames share is only a lower bound.") \
    X(unit_differs, LOSS, "Weights of different units or events cannot be added, so it was left out.") \
    X(stream_incomplete, LOSS, "The PET was killed or missed the exit of a region, so its figures are partial.") \
    X(worker_twice, LOSS, "An earlier file has the same worker, so this one was not read.") \
    X(duration_wrapped, REPAIR, "A duration below zero, from a missed exit or a clock that stepped back, reads as 0.") \
    X(region_never_left, REPAIR, "A region had no exit; it was closed with the one around it.") \
    X(metadata_missing, REPAIR, "It has no `metadata` file, so its version was inferred from its uuid.") \
    X(table_superseded, REPAIR, "The file holds timings of earlier runs too; only the last table was read.") \
    X(row_malformed, LOSS, "A row of an experiment's results was skipped.") \
    X(run_files_unmatched, LOSS, "A profiler's files are matched with runs by their order, so values may be missing.") \
    X(current_in_milliamps, REPAIR, "The battery's current is too small to be in uA, so it was taken as mA.") \
    X(voltage_rescaled, REPAIR, \
      "The battery's voltage is in V or uV, and was converted. Whole volts make energy coarse.") \
    X(battery_sample_invalid, LOSS, "A sample with an impossible voltage, or of a run with no current, was left out.") \
    X(frame_times_invalid, LOSS, \
      "Android Runner reads the wrong columns since Android 12, so its frames were left out.") \
    X(metrics_capped, LOSS, "Only the first 1,024 metrics of a profiler's file were read.") \
    X(input_untimed, LOSS, "It has only totals, which --step, --from and --to cannot cut, so it was left out.") \
    X(marker_unmatched, REPAIR, "No span matches --step-marker, so the whole trace counts as one step.") \
    X(cycle_incomplete, REPAIR, "The profiler stopped as this cycle began, so its step is not counted.") \
    X(several_launches, REPAIR, \
      "The run mixes separate launches of a program, or restarts of a job. Give each its own folder, or choose one " \
      "with --worker.") \
    X(span_never_ended, REPAIR, "A span had no end; it ends with the span around it, or else with its track.") \
    X(end_before_begin, REPAIR, "An end came before a begin of the same time; the two are a span of no length.") \
    X(json_repaired, REPAIR, "The profiler wrote invalid JSON, which was repaired.") \
    X(input_replaced, REPAIR, "The file is incomplete, so another file of the same worker was read.") \
    X(run_warned, NOTE, "`run` warned of this while it made the experiment.") \
    X(input_duplicate, NOTE, "Another file has the same worker; it was not read.") \
    X(launched_earlier, NOTE, "Work that was launched before --from has its op only in the tables of operators.") \
    X(graph_unmatched, NOTE, "A graph launch matches no single captured graph, so its kernels lack their ops.") \
    X(span_overlap, NOTE, "A span partly overlaps an earlier one; it keeps its whole duration and is not its child.") \
    X(phase_skipped, NOTE, "An event of a type that tracelode does not use was skipped.") \
    X(timeline_event_skipped, NOTE, "A marker, counter, async or flow event without a time or a partner was skipped.") \
    X(build_superseded, NOTE, "The log holds an earlier build too; only the last was read.") \
    X(summary_skipped, NOTE, "One of clang's totals was skipped, as it would count its passes twice.")

enum notice_kind {
#define X(word, severity, explanation) NOTICE_##word,
    NOTICES(X)
#undef X
        NOTICE_KINDS
};

struct notice_type {
    const char *word, *explanation;
    enum severity severity;
};

extern const struct notice_type notice_types[NOTICE_KINDS];
const char *severity_word(enum severity severity);

struct notice {
    enum notice_kind kind;
    int64_t count;
    int64_t first_offset; // in the decompressed file, or UNKNOWN
    const char *file;     // borrowed; it outlives the worker
    const char *detail;   // of the first occurrence, or null
    int code;             // the errno value, if it is the system that failed; saved runs do not keep it
};

// One for each file and kind, in order of kind. Start as `{.heap = heap}`.
struct notices {
    struct heap *heap;
    struct notice *items;
    size_t count, capacity;
};

// Adds to the count of an equal file and kind. The detail is copied.
void notices_add(struct notices *notices, struct notice notice);
bool notices_have(const struct notices *notices, enum notice_kind kind);
// The detail, if any, and then the explanation.
const char *notice_message(struct heap *heap, const struct notice *notice);
