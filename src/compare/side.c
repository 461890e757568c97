#include "compare/side.h"

#include "analyze/coupled/measures.h"
#include "analyze/tables/functions.h"
#include "analyze/tables/measures.h"
#include "compare/versions.h"

// Each request gives the figures of one kind.
static const enum diff_kind kinds[] = {DIFF_OPERATORS, DIFF_SPANS, DIFF_REGIONS, DIFF_FUNCTIONS};
#define REQUESTS(spans_unless) \
    { \
        {&op_measures_analysis, DELIVER_STREAM}, {&span_measures_analysis, DELIVER_STREAM, (spans_unless)}, \
            {&region_measures_analysis, DELIVER_ROWS}, {&functions_analysis, DELIVER_ROWS}, \
    }
static const struct request requests[2][COUNT_OF(kinds)] = {REQUESTS(TRAIT_OPERATORS), REQUESTS(0)};

const struct request *diff_side_requests(bool all_spans, size_t *count)
{
    *count = COUNT_OF(kinds);
    return requests[all_spans];
}

void diff_side_init(struct diff_side *side, struct heap *heap)
{
    *side = (struct diff_side){.heap = heap, .key.heap = heap};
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
    add_without_versions(&side->key, name);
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
    entry->waiting |= row->waiting == 1;
    entry->steps = max_i64(entry->steps, row->steps);
    if (!entry->shape.size && row->shape != UNKNOWN)
        entry->shape = bytes_of(heap_text(side->heap, table_text(table, row->shape)));
}

// Those who wait for a slow worker are not the cause, so of waiting the least counts, and of all else the most.
static void add_measures(struct diff_side *side, struct side_figures *figures, const struct table *table, bool per_step)
{
    bool counted = false;
    side->touched.count = 0;
    TABLE_EACH (const struct measures_row, row, table) {
        if ((row->steps != UNKNOWN) != per_step || row->time_ns == UNKNOWN)
            continue;
        figures->worker_count += !counted;
        counted = true;
        add_measure(side, figures, table, row);
    }
    VEC_EACH (index, &side->touched) {
        struct side_entry *entry = &figures->entries.items[*index];
        if (!entry->worker_count++ ||
            (entry->waiting ? entry->pending.value < entry->figure.value : entry->pending.value > entry->figure.value))
            entry->figure = entry->pending;
    }
}

static void add_functions(struct diff_side *side, const struct table *table)
{
    struct side_figures *figures = &side->figures[DIFF_FUNCTIONS][0];
    figures->worker_count += table->row_count > 0;
    TABLE_EACH (const struct functions_row, row, table) {
        side->unit = side->unit ? side->unit : heap_text(side->heap, table_text(table, row->unit));
        side->mixed_units |= !bytes_is(table_text(table, row->unit), side->unit);
        struct side_entry *entry = entry_for(side, figures, BYTES("functions"), table_text(table, row->name));
        if (entry)
            entry->figure.value += (double)row->self;
    }
}

static struct error *add_tables(struct diff_side *side, const struct table *const *tables)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (tables[i] && kinds[i] == DIFF_FUNCTIONS)
            add_functions(side, tables[i]);
        for (int per_step = 0; tables[i] && kinds[i] != DIFF_FUNCTIONS && per_step < 2; per_step++)
            add_measures(side, &side->figures[kinds[i]][per_step], tables[i], per_step);
    }
    return heap_failed(side->heap) ? error_no_memory() : NULL;
}

static struct error *worker_done(void *side, const struct worker_result *result)
{
    return add_tables(side, result->tables);
}
static struct error *run_done(void *side, const struct run_result *result) { return add_tables(side, result->tables); }

struct listener diff_side_listener(struct diff_side *side)
{
    return (struct listener){.context = side, .worker_done = worker_done, .run_done = run_done};
}
