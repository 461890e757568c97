#include "cli/settings.h"

static const struct option step_option = {"step", 0, "LIST", "Only these steps, such as 3-5,9.", true};
static const struct option from_option = {"from", 0, "TIME", "Only from this time after the run's start, such as 1.5s.",
                                          false};
static const struct option to_option = {"to", 0, "TIME", "Only until this time, such as 1800ms.", false};
static const struct option marker_option = {"step-marker", 0, "REGEX",
                                            "Take the spans whose name matches as the steps.", false};
static const struct option tflops_option = {"peak-tflops", 0, "N",
                                            "A device's peak in TFLOP/s, for the share of its roofline.", false};
static const struct option gbps_option = {"peak-gbps", 0, "N", "The peak of its memory in GB/s, likewise.", false};
static const struct option sequence_option = {
    "sequence-op", 0, "TEXT", "In kernel_sequences, take the ops and labels whose name contains this.", false};

const struct option_group settings_options = {
    "Analysing",
    (const struct option *const[]){&step_option, &from_option, &to_option, &marker_option, &tflops_option, &gbps_option,
                                   &sequence_option, NULL},
};

struct error *settings_read(struct call *call, struct settings *settings)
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
    return err ? err : call_pattern(call, &marker_option, &settings->step_marker);
}
