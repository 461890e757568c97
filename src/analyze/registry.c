// The two lists: of the tables that users see, and of the rules that make findings.
#include "analyze/analysis.h"

// Each table once, under its subject. Saved runs, reports and the manual have them in this order. A subject's heading
// must not be a table's name, as the manual links to those.
#define ANALYSES(SUBJECT, X) \
    SUBJECT("What was read and found") \
    X(workers) \
    X(notices) \
    X(findings) \
    X(finding_path) \
    X(finding_workers) \
    X(whatif_curves) \
    SUBJECT("Spans and call paths") \
    X(spans) \
    X(regions) \
    X(balance) \
    X(span_details) \
    X(long_tasks) \
    SUBJECT("Coupled models") \
    X(stages) \
    X(components) \
    X(run_regions) \
    SUBJECT("Training steps") \
    X(steps) \
    X(step_means) \
    SUBJECT("What ran in an average step") \
    X(step_operators) \
    X(step_categories) \
    X(step_kernels) \
    X(step_collectives) \
    X(step_gpu) \
    SUBJECT("Inference servers") \
    X(serving) \
    X(serving_phases) \
    X(serving_batches) \
    X(serving_steps) \
    SUBJECT("Operators and modules") \
    X(operators) \
    X(shapes) \
    X(operator_stacks) \
    X(labels) \
    X(modules) \
    X(throughput) \
    X(utilisation) \
    SUBJECT("Kernels and copies") \
    X(kernels) \
    X(kernel_classes) \
    X(class_kernels) \
    X(class_throughput) \
    X(kernel_details) \
    X(kernel_types) \
    X(kernel_sequences) \
    X(tensor_cores) \
    X(gpu) \
    X(gpu_summary) \
    X(launches) \
    X(launch_events) \
    X(queues) \
    X(queue_curve) \
    X(copies) \
    X(copy_curve) \
    SUBJECT("Compiled programs and their devices") \
    X(hlo_ops) \
    X(hlo_categories) \
    X(scopes) \
    X(devices) \
    SUBJECT("Communication between ranks") \
    X(collectives) \
    X(distributed) \
    X(layout) \
    X(groups) \
    X(messages) \
    X(waits) \
    X(dependencies) \
    X(transfers) \
    X(stragglers) \
    X(delays) \
    X(schedule) \
    SUBJECT("Idle time and the critical path") \
    X(idle) \
    X(critical_path) \
    X(critical_steps) \
    X(critical_ranks) \
    X(critical_segments) \
    X(slack) \
    SUBJECT("Memory use") \
    X(memory) \
    X(memory_curve) \
    X(memory_at_peak) \
    X(operator_memory) \
    X(allocations) \
    X(segments) \
    SUBJECT("Jobs that hang") \
    X(last_calls) \
    X(logged_calls) \
    SUBJECT("Sampled stacks") \
    X(functions) \
    X(stacks) \
    X(lines) \
    X(call_edges) \
    X(library_calls) \
    X(hot_path) \
    X(threads) \
    X(profiles) \
    SUBJECT("Builds") \
    X(compilations) \
    X(headers) \
    X(include_chains) \
    X(templates) \
    X(template_families) \
    X(compiled_functions) \
    X(build) \
    X(build_steps) \
    X(build_curve) \
    SUBJECT("Experiments") \
    X(runs) \
    X(metrics) \
    X(comparisons) \
    X(causes)

#define RULES(X) \
    X(replayed_causes) \
    X(dominant_function) \
    X(weak_profile) \
    X(pet_imbalance) \
    X(slow_component) \
    X(memory_full) \
    X(out_of_memory) \
    X(fragmentation) \
    X(hang) \
    X(wrong_wrapper) \
    X(costly_code) \
    X(serial_build) \
    X(long_task) \
    X(incomplete_trace)

#define SKIP(title)
#define DECLARE(name) extern const struct analysis name##_analysis;
#define LIST(name) &name##_analysis,
ANALYSES(SKIP, DECLARE)
static const struct analysis *const analyses[] = {ANALYSES(SKIP, LIST)};

#define DECLARE_RULE(name) extern const struct analysis name##_rule;
#define LIST_RULE(name) &name##_rule,
RULES(DECLARE_RULE)
const struct analysis *const finding_rules[] = {RULES(LIST_RULE) NULL};

const struct analysis *analysis_at(size_t index) { return index < COUNT_OF(analyses) ? analyses[index] : NULL; }

const struct analysis *analysis_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(analyses); i++)
        if (strcmp(analyses[i]->table.name, name) == 0)
            return analyses[i];
    return NULL;
}

#define HEADING(title) {title, NULL},
#define ENTRY(name) {NULL, &name##_analysis},

const char *analysis_subject(const struct analysis *analysis)
{
    static const struct {
        const char *heading;
        const struct analysis *analysis;
    } outline[] = {ANALYSES(HEADING, ENTRY)};
    const char *subject = NULL;
    for (size_t i = 0; i < COUNT_OF(outline); i++) {
        if (outline[i].heading)
            subject = outline[i].heading;
        else if (outline[i].analysis == analysis)
            return subject;
    }
    return NULL;
}
