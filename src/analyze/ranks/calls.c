#include "analyze/ranks/calls.h"

#include "analyze/parts/exchanges.h"
#include "analyze/parts/step_windows.h"
#include "analyze/ranks/pattern.h"
#include "base/sort.h"

struct call {
    int64_t start_ns; // when it was issued
    int64_t length_ns, bytes;
    uint32_t name, description;
    bool on_device;
};

struct calls {
    struct call *items;
    size_t count, capacity;
};

static void list_ops(struct study *study, const struct exchanges *exchanges, struct calls *calls)
{
    VEC_EACH (exchange, &exchanges->of_ops) {
        const struct span *op = worker_span(study->worker, exchange->op);
        vec_push(study->heap, calls,
                 (struct call){op->start_ns, intervals_length(&exchange->active), exchange->bytes, op->name,
                               exchange->description, exchange->kernel_count > 0});
    }
}

// Without an op, as in a graph launch or a compiled program, a kernel is a call. A compiled program runs the same
// calls on each of its devices, so the first device stands for the worker.
static void list_kernels(struct study *study, const struct exchanges *exchanges, struct calls *calls)
{
    const struct worker *worker = study->worker;
    VEC_EACH (ref, &exchanges->orphans) {
        const struct span *kernel = worker_span(worker, *ref);
        struct span_ref launch = worker_launch(worker, kernel);
        uint32_t first_device = worker->tracks.items[exchanges->orphans.items->track].pid;
        if (worker->compiled ? worker->tracks.items[ref->track].pid != first_device : launch.index == NO_SPAN)
            continue;
        uint32_t op = worker_attr_text(worker, kernel->attrs, ATTR_OPERATOR);
        op = op ? op : worker_attr_text(worker, kernel->attrs, ATTR_COLLECTIVE_NAME);
        vec_push(study->heap, calls,
                 (struct call){(worker->compiled ? kernel : worker_span(worker, launch))->start_ns, span_length(kernel),
                               message_bytes(worker, kernel->attrs), op ? op : kernel->name, kernel->attrs, true});
    }
}

static bool call_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct call *)a)->start_ns < ((const struct call *)b)->start_ns;
}

// Calls come in order, so `started` only grows.
static const struct step *step_at(const struct step_windows *windows, int64_t time_ns, size_t *started)
{
    const struct step *steps = windows->steps.items;
    while (*started < windows->steps.count && steps[*started].marker.start_ns <= time_ns)
        ++*started;
    return *started && time_ns < steps[*started - 1].marker.end_ns ? &steps[*started - 1] : NULL;
}

static void add_row(struct study *study, struct table *table, const struct call *call, const struct step *step)
{
    const struct worker *worker = study->worker;
    int64_t sequence = worker_attr_integer(worker, call->description, ATTR_GROUP_SEQUENCE);
    int64_t group_size = worker_attr_integer(worker, call->description, ATTR_GROUP_SIZE);
    struct calls_row *row = table_add(table);
    row->cycle = study_cycle(study);
    row->process_group = study_text(study, table, worker_attr_text(worker, call->description, ATTR_GROUP_NAME));
    row->name = study_text(study, table, call->name);
    row->step = step ? table_label(table, step->label) : UNKNOWN;
    row->series = sequence >= 0 && row->process_group != UNKNOWN ? sequence : row->step;
    row->last_worker = table_intern_text(table, study->identity.worker);
    if (row->series == UNKNOWN || pattern_of(worker_text(worker, call->name))->between_two)
        row->alone = row->last_worker;
    row->workers = 1;
    row->total_ns = row->least_ns = call->length_ns;
    row->on_device = call->on_device;
    row->counted = step && step->counted;
    row->bytes = call->bytes ? call->bytes : UNKNOWN;
    row->group_size = group_size > 0 ? group_size : UNKNOWN;
}

static void number_series(struct heap *heap, struct table *table)
{
    struct strpool series = {.heap = heap};
    int64_t *lengths = HEAP_ARRAY(heap, int64_t, table->row_count + 1);
    if (!lengths)
        return;
    TABLE_EACH (struct calls_row, row, table) {
        const int64_t key[] = {row->process_group, row->name, row->series};
        row->longest_series = strpool_intern(&series, (struct bytes){(const char *)key, sizeof key});
        row->ordinal = lengths[row->longest_series]++;
    }
    TABLE_EACH (struct calls_row, row, table)
        row->shortest_series = row->longest_series = lengths[row->longest_series];
    heap_free(heap, lengths);
}

static void digest(struct study *study, struct table *table)
{
    const struct exchanges *exchanges = worker_communicates(study->worker) ? study_exchanges(study) : NULL;
    const struct step_windows *windows = exchanges ? study_step_windows(study) : NULL;
    if (!windows)
        return;
    struct calls calls = {0};
    list_ops(study, exchanges, &calls);
    list_kernels(study, exchanges, &calls);
    vec_sort(study->heap, &calls, call_before, NULL);
    size_t started = 0;
    VEC_EACH (call, &calls)
        add_row(study, table, call, step_at(windows, call->start_ns, &started));
    vec_free(study->heap, &calls);
    number_series(study->heap, table);
}

static const struct column columns[] = {CALLS_COLUMNS(COLUMN)};

const struct analysis calls_analysis = {
    .table = {"collective_calls", "", TABLE_COLUMNS(columns)},
    .digest = digest,
    .internal = true,
};
