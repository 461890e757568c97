#include "analyze/analysis.h"

#define ANALYSES(X) \
    X(workers) \
    X(notices) \
    X(findings) \
    X(spans) \
    X(regions) \
    X(balance) \
    X(stages) \
    X(components) \
    X(run_regions) \
    X(steps) \
    X(step_means) \
    X(operators) \
    X(shapes) \
    X(operator_stacks) \
    X(labels) \
    X(modules) \
    X(throughput) \
    X(kernels) \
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
    X(hlo_ops) \
    X(hlo_categories) \
    X(scopes) \
    X(gpu) \
    X(devices) \
    X(collectives) \
    X(distributed) \
    X(waits) \
    X(transfers) \
    X(stragglers) \
    X(idle) \
    X(critical_path) \
    X(critical_steps) \
    X(critical_segments) \
    X(memory) \
    X(memory_curve) \
    X(memory_at_peak) \
    X(operator_memory) \
    X(allocations) \
    X(functions) \
    X(stacks) \
    X(lines) \
    X(call_edges) \
    X(hot_path) \
    X(threads) \
    X(profiles) \
    X(runs) \
    X(metrics) \
    X(comparisons) \
    X(causes)

#define DECLARE(name) extern const struct analysis name##_analysis;
ANALYSES(DECLARE)

#define LIST(name) &name##_analysis,
static const struct analysis *const analyses[] = {ANALYSES(LIST)};

const struct analysis *analysis_at(size_t index) { return index < COUNT_OF(analyses) ? analyses[index] : NULL; }

const struct analysis *analysis_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(analyses); i++)
        if (strcmp(analyses[i]->table.name, name) == 0)
            return analyses[i];
    return NULL;
}
