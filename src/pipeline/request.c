// The plan is a depth-first, topological order of the requested analyses and their inputs.
#include "pipeline/request.h"

bool analysis_has_times(const struct analysis *analysis)
{
    for (size_t i = 0; i < analysis->table.column_count; i++)
        if (analysis->table.columns[i].type == COLUMN_TIME || analysis->table.columns[i].type == COLUMN_DATE)
            return true;
    return false;
}

bool analysis_can_stream(const struct analysis *analysis)
{
    return analysis->digest && !analysis->across_workers && !analysis_has_times(analysis);
}

size_t plan_find(const struct plan *plan, const struct analysis *analysis)
{
    size_t index = 0;
    while (index < plan->entries.count && plan->entries.items[index].analysis != analysis)
        index++;
    return index;
}

// It recurses on inputs, which are declared in the code and have no cycle.
static void add_request(struct plan *plan, struct heap *heap, struct request request)
{
    const struct analysis *analysis = request.analysis;
    for (const struct analysis *const *input = analysis->inputs; input && *input; input++)
        add_request(plan, heap, (struct request){*input, DELIVER_ROWS});
    for (const struct analysis *const *input = analysis->merged_inputs; input && *input; input++)
        add_request(plan, heap, (struct request){*input, DELIVER_MERGED});
    size_t index = plan_find(plan, analysis);
    if (index == plan->entries.count &&
        !vec_push(heap, &plan->entries, (struct plan_entry){.analysis = analysis, .unless = request.unless}))
        return;
    struct plan_entry *entry = &plan->entries.items[index];
    entry->unless &= request.unless;
    entry->streamed |= request.delivery == DELIVER_STREAM;
    entry->rows |= request.delivery == DELIVER_ROWS && !analysis->across_workers;
    entry->merged |= request.delivery == DELIVER_MERGED || analysis->across_workers;
    plan->needs |= analysis->needs;
}

void plan_init(struct plan *plan, struct heap *heap, const struct request *requests, size_t request_count)
{
    *plan = (struct plan){0};
    for (size_t i = 0; i < request_count; i++)
        add_request(plan, heap, requests[i]);
}
