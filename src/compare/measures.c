// Takes the totals from the public tables' own digests, and works out means for a step, with their standard errors,
// from the time of each name in each counted step.
#include "compare/measures.h"

#include "analyze/coupled/tables.h"
#include "analyze/device/kernels.h"
#include "analyze/operators/operators.h"
#include "analyze/spans/spans.h"
#include "analyze/steps/step_times.h"
#include "compare/device_measures.h"
#include "compare/outside_measures.h"

// ---- Traces

#define ROLES_WAITING (ROLES(ROLE_COLLECTIVE) | ROLES(ROLE_COMM_KERNEL))

// What a name's spans have in common, by the worker's string.
struct name_traits {
    unsigned roles;
    uint32_t shape;
    uint64_t shape_count;
};

struct measure_builder {
    struct worker_context *ctx;
    struct table *table;
    const struct step_windows *windows;
    struct name_traits *traits;
};

// A stub has no counted step, and would have the sides compared by their totals.
static bool start(struct measure_builder *m, struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    *m = (struct measure_builder){ctx, table, context_step_windows(ctx),
                                  HEAP_ARRAY(ctx->heap, struct name_traits, strpool_size(&worker->strings))};
    if (!m->windows || !m->traits || ctx->identity.is_stub)
        return false;
    CLEANUP(map_deinit) struct map counts = {.heap = ctx->heap};
    EACH_SPAN (span, worker, ROLES_WORK) {
        struct name_traits *traits = &m->traits[span->name];
        uint32_t shape = span->attrs ? worker_attr_text(worker, span->attrs, ATTR_INPUT_DIMS) : 0;
        uint64_t count = shape ? ++*map_at(&counts, map_pair(span->name, shape)) : 0;
        traits->roles |= ROLES(span->role);
        if (count > traits->shape_count)
            *traits = (struct name_traits){traits->roles, shape, count};
    }
    return true;
}

static struct measures_row *add_row(const struct measure_builder *m, const struct analysis *source, struct bytes name)
{
    const struct name_traits *traits = &m->traits[strpool_find(&m->ctx->worker->strings, name)];
    struct measures_row *row = table_add(m->table);
    row->table = table_intern_text(m->table, source ? source->table.name : NULL);
    row->name = table_intern(m->table, name);
    row->waiting = source && traits->roles & ROLES_WAITING;
    row->shape = source == &operators_analysis ? context_text(m->ctx, m->table, traits->shape) : UNKNOWN;
    return row;
}

static void add_totals(const struct measure_builder *m, const struct analysis *source, const char *figure)
{
    struct table totals;
    table_init(&totals, &source->table, m->ctx->heap);
    source->digest(m->ctx, &totals);
    int name = table_decl_find(totals.decl, BYTES("name")), calls = table_decl_find(totals.decl, BYTES("calls")),
        time = table_decl_find(totals.decl, bytes_of(figure));
    for (size_t i = 0; i < totals.row_count; i++) {
        const int64_t *cells = table_row(&totals, i);
        struct measures_row *row = add_row(m, source, table_text(&totals, cells[name]));
        row->time_ns = cells[time];
        row->calls = real_cell((double)cells[calls]);
    }
}

static void add_step_means(const struct measure_builder *m, const struct analysis *source, enum step_measure measure)
{
    const struct step_times *times = m->windows->marked ? context_step_times(m->ctx, measure) : NULL;
    for (size_t first = 0, end; times && first < times->times.count; first = end) {
        end = step_times_key_end(times, first);
        struct running_mean mean = {.count = times->counted_count - (end - first)}; // the steps without it are zeros
        int64_t calls = 0;
        for (size_t i = first; i < end; i++) {
            running_mean_add(&mean, (double)times->times.items[i].time_ns);
            calls += times->times.items[i].calls;
        }
        struct measures_row *row = add_row(m, source, strpool_get(&times->names, times->times.items[first].key));
        measures_set_mean(row, &mean);
        row->calls = real_cell((double)calls / (double)mean.count);
    }
}

static void add_wholes(const struct measure_builder *m, int64_t total_ns)
{
    add_row(m, NULL, BYTES(""))->time_ns = total_ns;
    struct running_mean mean = {0};
    VEC_EACH (step, &m->windows->steps)
        if (m->windows->marked && step->counted)
            running_mean_add(&mean, (double)interval_length(step->window));
    if (mean.count)
        measures_set_mean(add_row(m, NULL, BYTES("")), &mean);
}

static void digest_ops(struct worker_context *ctx, struct table *table)
{
    struct measure_builder m;
    if (!(worker_traits(ctx->worker) & TRAIT_OPERATORS) || !start(&m, ctx, table) || !m.windows->steps.count)
        return;
    add_wholes(&m, vec_last(&m.windows->steps)->window.end_ns - m.windows->steps.items[0].window.start_ns);
    add_totals(&m, &operators_analysis, "host_self_ns");
    add_totals(&m, &kernels_analysis, "total_ns");
    add_step_means(&m, &operators_analysis, MEASURE_OPERATORS);
    add_step_means(&m, &kernels_analysis, MEASURE_KERNELS);
    device_measures_add(ctx, table);
    outside_measures_add(ctx, table);
}

static int64_t busy_time(struct worker_context *ctx)
{
    struct intervals busy = {0};
    EACH_SPAN (span, ctx->worker, ROLES_ALL)
        intervals_add(ctx->heap, &busy, span->start_ns, span->end_ns);
    intervals_normalize(ctx->heap, &busy);
    int64_t length_ns = intervals_length(&busy);
    vec_free(ctx->heap, &busy);
    return length_ns;
}

static void digest_spans(struct worker_context *ctx, struct table *table)
{
    struct measure_builder m;
    if (!ctx->worker->trace.span_count || totals_exist(&ctx->worker->totals) || !start(&m, ctx, table))
        return;
    add_wholes(&m, busy_time(ctx));
    add_totals(&m, &spans_analysis, "self_ns");
    add_step_means(&m, &spans_analysis, MEASURE_SPANS);
}

static const struct column measures_columns[] = {MEASURES_COLUMNS(COLUMN)};

const struct analysis op_measures_analysis = {
    .table = {"op_measures", "Operators and kernels, for `diff`.", TABLE_COLUMNS(measures_columns)},
    .needs = NEED_SHAPES,
    .digest = digest_ops,
    .internal = true,
};

const struct analysis span_measures_analysis = {
    .table = {"span_measures", "Spans, for `diff`.", TABLE_COLUMNS(measures_columns)},
    .digest = digest_spans,
    .internal = true,
};

// ---- Coupled models

static void conclude(const struct run_context *run, struct table *table)
{
    const struct table *stages = run->input(run, &stages_analysis, false);
    const struct table *regions = run->input(run, &run_regions_analysis, false);
    if (!stages->row_count)
        return;
    struct measures_row *whole = table_add(table);
    whole->time_ns = ((const struct stages_row *)table_row(stages, 0))->total_ns;
    CLEANUP(buffer_deinit) struct buffer path = {.heap = run->heap};
    TABLE_EACH (const struct run_regions_row, region, regions) {
        path.count = 0;
        table_write_text(regions, COLUMN_PATH, region->path, &path);
        struct measures_row *row = table_add(table);
        row->table = table_intern_text(table, "regions");
        row->name = table_intern(table, buffer_bytes(&path));
        row->time_ns = region->self_ns;
        row->calls = region->calls == UNKNOWN ? UNKNOWN : real_cell((double)region->calls);
        row->waiting = region->waiting;
    }
}

const struct analysis region_measures_analysis = {
    .table = {"region_measures", "Regions, for `diff`.", TABLE_COLUMNS(measures_columns)},
    .conclude = conclude,
    .inputs = (const struct analysis *const[]){&stages_analysis, &run_regions_analysis, NULL},
    .internal = true,
};
