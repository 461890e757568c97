// Listens to the pipeline, and folds each worker's measures into one entry for each name. An entry keeps both the sum
// over the workers and the figure of the one that counts, since which is needed is known only at the end.
#include "compare/side.h"

#include "analyze/samples/functions.h"
#include "analyze/samples/profiles.h"
#include "analyze/steps/steps.h"
#include "analyze/workers/workers.h"
#include "compare/build_measures.h"
#include "compare/measures.h"
#include "compare/names.h"
#include "compare/outside_measures.h"
#include "frameworks/framework.h"

// ---- Ranks, or separate jobs

static bool is_named_as_rank(struct bytes name)
{
    static const char *const words[] = {"rank", "worker", "host", "node", "pet", "proc", "process", "gpu"};
    for (size_t end = 1; end < name.size; end++) {
        if (!is_digit(name.data[end]))
            continue;
        struct bytes start = {name.data, end - (memchr("-_.", name.data[end - 1], 3) != NULL)};
        for (size_t i = 0; i < COUNT_OF(words); i++)
            if (start.size >= strlen(words[i]) &&
                bytes_is_caseless(bytes_after(start, start.size - strlen(words[i])), words[i]))
                return true;
    }
    return false;
}

static void job_signs_add(struct job_signs *signs, const struct worker_result *worker, bool waits, bool is_loop)
{
    struct bytes name = bytes_of(worker->input->name);
    CLEANUP(buffer_deinit) struct buffer stem = {.heap = signs->stems.heap};
    buffer_add_char(&stem, '/'); // a pool does not count the empty string
    for (size_t i = 0; i < name.size; i++)
        if (!is_digit(name.data[i]))
            buffer_add_char(&stem, name.data[i]);
    strpool_intern(&signs->stems, buffer_bytes(&stem));
    strpool_intern(&signs->names, name);
    signs->worker_count++;
    signs->stated_count += worker->rank != UNKNOWN;
    signs->waiting_count += waits;
    signs->named_count += is_named_as_rank(name);
    signs->has_loops |= is_loop;
}

// Traces of a loop whose names differ only in digits are processes of one program, or recordings of one process.
bool job_signs_show_ranks(const struct job_signs *signs)
{
    return signs->stated_count || signs->waiting_count == signs->worker_count ||
           signs->named_count == signs->worker_count ||
           (signs->has_loops && signs->stems.strings.count < signs->worker_count);
}

// ---- Folding workers

// The first requests give the figures of one kind each.
enum { REQUEST_PROFILES = DIFF_KINDS, REQUEST_STEPS, REQUEST_WORKERS, REQUEST_COUNT };
#define REQUESTS(spans_unless) \
    { \
        {&op_measures_analysis, DELIVER_STREAM}, {&span_measures_analysis, DELIVER_STREAM, (spans_unless)}, \
            {&region_measures_analysis, DELIVER_ROWS}, {&functions_analysis, DELIVER_ROWS}, \
            {&build_measures_analysis, DELIVER_ROWS}, {&profiles_analysis, DELIVER_ROWS}, \
            {&steps_analysis, DELIVER_ROWS}, {&workers_analysis, DELIVER_ROWS}, \
    }
static const struct request requests[2][REQUEST_COUNT] = {REQUESTS(TRAIT_OPERATORS), REQUESTS(0)};

const struct request *diff_side_requests(bool all_spans, size_t *count)
{
    *count = REQUEST_COUNT;
    return requests[all_spans];
}

void diff_side_init(struct diff_side *side, struct heap *heap)
{
    *side = (struct diff_side){.heap = heap, .key.heap = heap, .jobs = {.names.heap = heap, .stems.heap = heap}};
    for (int kind = 0; kind < DIFF_KINDS; kind++)
        side->figures[kind][0].keys.heap = side->figures[kind][1].keys.heap = heap;
}

// Null when the heap fails.
static struct side_entry *entry_for(struct diff_side *side, struct side_figures *figures, struct bytes table,
                                    struct bytes name)
{
    side->key.count = 0;
    buffer_add(&side->key, table);
    buffer_add_char(&side->key, ':');
    CLEANUP(buffer_deinit) struct buffer without_line = {.heap = side->heap};
    if (is_outside_measure(table))
        add_name_without_line(&without_line, name);
    add_comparable_name(&side->key, without_line.count ? buffer_bytes(&without_line) : name);
    size_t id = strpool_intern(&figures->keys, buffer_bytes(&side->key));
    if (id > figures->entries.count)
        vec_push(side->heap, &figures->entries,
                 (struct side_entry){.table = table.size ? heap_text(side->heap, table) : NULL,
                                     .name = bytes_of(heap_text(side->heap, name))});
    return heap_failed(side->heap) ? NULL : &figures->entries.items[id - 1];
}

// Names of one worker that differ only in a version add up.
static void add_measure(struct diff_side *side, struct side_figures *figures, const struct table *table,
                        const struct measures_row *row)
{
    struct side_entry *entry = entry_for(side, figures, table_text(table, row->table), table_text(table, row->name));
    if (!entry)
        return;
    if (entry->pending_for != figures->worker_count) {
        entry->pending_for = figures->worker_count;
        entry->pending = (struct figure){0};
        vec_push(side->heap, &side->touched, (size_t)(entry - figures->entries.items));
    }
    entry->pending.value += (double)row->time_ns;
    entry->pending.error = hypot(entry->pending.error, cell_real(row->error_ns));
    entry->pending.calls += cell_real(row->calls);
    entry->pending.steps = max_i64(row->steps, 0);
    entry->waiting |= row->waiting == 1;
    entry->steps = max_i64(entry->steps, row->steps);
    if (!entry->shape.size && row->shape != UNKNOWN)
        entry->shape = bytes_of(heap_text(side->heap, table_text(table, row->shape)));
}

// Workers that wait for a slow one are not the cause. So of time spent waiting the worker with the least counts, and of
// all other time the one with the most.
static void fold_worker(struct side_entry *entry, struct figure own)
{
    entry->sum =
        (struct figure){entry->sum.value + own.value, hypot(entry->sum.error, own.error), entry->sum.calls + own.calls,
                        entry->worker_count ? min_i64(entry->sum.steps, own.steps) : own.steps};
    if (!entry->worker_count++ || (entry->waiting ? own.value < entry->figure.value : own.value > entry->figure.value))
        entry->figure = own;
}

static void add_measures(struct diff_side *side, struct side_figures *figures, const struct table *table, bool per_step)
{
    bool counted = false;
    side->touched.count = 0;
    TABLE_EACH (const struct measures_row, row, table) {
        if ((row->steps != UNKNOWN) != per_step || row->time_ns == UNKNOWN)
            continue;
        figures->worker_count += !counted;
        counted = true;
        if (!name_is(table_text(table, row->name), NAME_RECORDING)) // it would only repeat the whole
            add_measure(side, figures, table, row);
    }
    VEC_EACH (index, &side->touched)
        fold_worker(&figures->entries.items[*index], figures->entries.items[*index].pending);
}

static void add_functions(struct diff_side *side, const struct table *table)
{
    struct side_figures *figures = &side->figures[DIFF_FUNCTIONS][0];
    figures->worker_count += table->row_count > 0;
    TABLE_EACH (const struct functions_row, row, table) {
        side->unit = side->unit ? side->unit : heap_text(side->heap, table_text(table, row->unit));
        side->mixed_units |= !bytes_is(table_text(table, row->unit), side->unit);
        struct side_entry *entry = entry_for(side, figures, BYTES("functions"), table_text(table, row->name));
        if (!entry)
            return;
        entry->figure.value += (double)row->self;
        entry->with_callees += (double)row->total;
    }
}

static void add_profiles(struct diff_side *side, const struct table *table)
{
    struct side_profiles *profiles = &side->profiles;
    TABLE_EACH (const struct profiles_row, row, table) {
        bool has_period = row->period_ns != UNKNOWN && bytes_is(table_text(table, row->unit), "samples");
        const char *event = row->event == UNKNOWN ? NULL : heap_text(side->heap, table_text(table, row->event));
        if (!profiles->count++)
            profiles->period_ns = row->period_ns;
        profiles->mixed_periods |= row->period_ns != profiles->period_ns;
        profiles->total += (double)row->total;
        profiles->total_ns += has_period ? (double)row->total * (double)row->period_ns : NAN;
        profiles->lost += row->lost == UNKNOWN ? 0 : (double)row->lost;
        profiles->event = profiles->event ? profiles->event : event;
        if (event && !events_are_alike(event, profiles->event))
            profiles->other_event = event;
    }
}

static void add_steps(struct diff_side *side, const struct table *table)
{
    CLEANUP(buffer_deinit) struct buffer label = {.heap = side->heap};
    const struct steps_row *previous = NULL;
    TABLE_EACH (const struct steps_row, row, table) {
        bool is_first = !previous || row->worker != previous->worker;
        bool is_last = row == table_row(table, table->row_count - 1) || row[1].worker != row->worker;
        if (is_first && is_last && row->counted != 1) // the stub of a cycle, and no warm-up
            continue;
        if (is_first && !vec_push(side->heap, &side->steps, (struct side_steps){0}))
            return;
        previous = row;
        struct side_steps *worker = vec_last(&side->steps);
        bool is_counted = row->counted == 1;
        if (!is_counted && worker->steps.count > worker->warm_up_count)
            continue;
        label.count = 0;
        if (!is_counted && cell_is_text(COLUMN_LABEL, row->step))
            table_write_text(table, COLUMN_LABEL, row->step, &label);
        else if (!is_counted)
            buffer_format(&label, "%lld", (long long)row->step);
        if (vec_push(side->heap, &worker->steps,
                     (struct side_step){is_counted ? NULL : heap_text(side->heap, buffer_bytes(&label)), row->start_ns,
                                        row->total_ns}))
            worker->warm_up_count += !is_counted;
    }
}

static void add_outside_figure(struct diff_side *side, bool per_step, struct figure own)
{
    struct side_entry *entry =
        entry_for(side, &side->figures[DIFF_OPERATORS][per_step], BYTES(OUTSIDE_IN_STEPS), BYTES(OUTSIDE_UNNAMED));
    if (entry)
        fold_worker(entry, own);
}

static void add_outside_of_worker(struct diff_side *side, double total_ns, const struct running_mean *mean)
{
    add_outside_figure(side, false, (struct figure){total_ns, NAN, NAN});
    if (!mean->count)
        return;
    struct measures_row own;
    measures_set_mean(&own, mean);
    add_outside_figure(side, true, (struct figure){(double)own.time_ns, cell_real(own.error_ns), NAN, own.steps});
}

static void add_outside_in_steps(struct diff_side *side, const struct table *table)
{
    const struct steps_row *previous = NULL;
    struct running_mean mean = {0};
    double total_ns = 0;
    TABLE_EACH (const struct steps_row, row, table) {
        if (previous && row->worker != previous->worker) {
            add_outside_of_worker(side, total_ns, &mean);
            mean = (struct running_mean){0};
            total_ns = 0;
        }
        previous = row;
        total_ns += (double)row->other_ns;
        if (row->counted == 1)
            running_mean_add(&mean, (double)row->other_ns);
    }
    if (previous)
        add_outside_of_worker(side, total_ns, &mean);
}

static struct error *worker_done(void *context, const struct worker_result *result)
{
    struct diff_side *side = context;
    bool has_spans = false, waits = false, has_steps = false;
    for (enum diff_kind kind = DIFF_OPERATORS; kind <= DIFF_SPANS; kind++) {
        const struct table *table = result->tables[kind];
        if (!table)
            continue;
        for (int per_step = 0; per_step < 2; per_step++)
            add_measures(side, &side->figures[kind][per_step], table, per_step);
        TABLE_EACH (const struct measures_row, row, table) {
            has_spans = true;
            waits |= row->waiting == 1 && !is_outside_measure(table_text(table, row->table));
            has_steps |= row->steps != UNKNOWN;
        }
    }
    if (has_spans) {
        job_signs_add(&side->jobs, result, waits, has_steps || result->traits & TRAIT_OPERATORS);
        side->profiles.with_spans_count += (result->traits & TRAIT_SAMPLES) != 0;
    }
    return heap_failed(side->heap) ? error_no_memory() : NULL;
}

static struct error *run_done(void *context, const struct run_result *result)
{
    struct diff_side *side = context;
    add_measures(side, &side->figures[DIFF_REGIONS][0], result->tables[DIFF_REGIONS], false);
    add_measures(side, &side->figures[DIFF_BUILDS][0], result->tables[DIFF_BUILDS], false);
    add_functions(side, result->tables[DIFF_FUNCTIONS]);
    add_profiles(side, result->tables[REQUEST_PROFILES]);
    add_steps(side, result->tables[REQUEST_STEPS]);
    add_outside_in_steps(side, result->tables[REQUEST_STEPS]);
    TABLE_EACH (const struct workers_row, row, result->tables[REQUEST_WORKERS]) {
        side->world_size = max_i64(side->world_size, row->world_size);
        if (!side->device && row->device != UNKNOWN)
            side->device = heap_text(side->heap, table_text(result->tables[REQUEST_WORKERS], row->device));
    }
    return heap_failed(side->heap) ? error_no_memory() : NULL;
}

struct listener diff_side_listener(struct diff_side *side)
{
    return (struct listener){.context = side, .worker_done = worker_done, .run_done = run_done};
}
