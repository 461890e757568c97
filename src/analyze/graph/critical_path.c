// The tables of the critical path: by name (`critical_path`), by kind in each step (`critical_steps`), and segment by
// segment (`critical_segments`).
#include "analyze/analysis.h"
#include "analyze/graph/path.h"

#define WHEN_EMPTY "ops or device events"
#define APPROXIMATE_COLUMN(X) \
    X(approximate, FLAG, MAX, "Waits between streams were guessed, as the trace has no `cuda_sync` events.")

// What each step's path is added to.
struct path_output {
    struct worker_context *ctx;
    struct table *table;
    int64_t (*by_name_ns)[SEGMENT_KIND_COUNT];
};

static uint32_t name_of(const struct worker *worker, const struct segment *segment)
{
    return segment->span.index == NO_SPAN ? 0 : worker_span(worker, segment->span)->name;
}

// ---- By name

#define PATH_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(kind, TEXT, KEY, "`host`, `compute`, `communication`, `copy`, `launch_delay` or `gap`: see `critical_steps`.") \
    X(name, TEXT, KEY, "The innermost op, the call or the device event; null for a gap.") \
    X(path_ns, DURATION, SUM, "Its time on the path. A worker's rows add up to its counted steps.") \
    X(share_pct, PERCENT, NONE, "That as a share of them.") \
    APPROXIMATE_COLUMN(X)

struct critical_path_row {
    PATH_COLUMNS(ROW_FIELD)
};

static void sum_by_name(void *context, const struct step_path *path)
{
    const struct path_output *output = context;
    for (size_t i = 0; path->step->counted && i < path->count; i++) {
        const struct segment *segment = &path->segments[i];
        accumulate(&output->by_name_ns[name_of(output->ctx->worker, segment)][segment->kind],
                   interval_length(segment->interval));
    }
}

static void digest_path(struct worker_context *ctx, struct table *table)
{
    size_t name_count = strpool_size(&ctx->worker->strings);
    struct path_output output = {ctx, table, heap_alloc(ctx->heap, name_count, sizeof *output.by_name_ns)};
    if (!output.by_name_ns)
        return;
    critical_path_walk(ctx, sum_by_name, &output);
    int64_t whole_ns = 0;
    for (uint32_t name = 0; name < name_count; name++) {
        for (int kind = 0; kind < SEGMENT_KIND_COUNT; kind++) {
            if (!output.by_name_ns[name][kind])
                continue;
            struct critical_path_row *row = table_add(table);
            row->kind = table_intern_text(table, segment_words[kind]);
            row->name = context_text(ctx, table, name);
            row->path_ns = output.by_name_ns[name][kind];
            row->approximate = critical_path_is_approximate(ctx->worker);
            accumulate(&whole_ns, row->path_ns);
        }
    }
    TABLE_EACH (struct critical_path_row, row, table)
        row->share_pct = percent_cell(row->path_ns, whole_ns);
}

static const struct column path_columns[] = {PATH_COLUMNS(COLUMN)};

const struct analysis critical_path_analysis = {
    .table = {"critical_path", "What the length of a step depends on, by name.",
              "The path is walked back from whatever ends last in each counted step. Only work that is on it can make "
              "the step shorter.",
              TABLE_COLUMNS(path_columns), .largest_first = "path_ns", .when_empty = WHEN_EMPTY},
    .needs = CRITICAL_PATH_NEEDS,
    .digest = digest_path,
};

// ---- By step

#define KIND_COLUMN(word, help) COLUMN(word##_ns, DURATION, MEAN, help)
#define STEP_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(step, LABEL, KEY, "As in `steps`.") \
    X(total_ns, DURATION, MEAN, "Its length, which the next six add up to.")

struct critical_steps_row {
    STEP_COLUMNS(ROW_FIELD)
    int64_t kinds_ns[SEGMENT_KIND_COUNT];
    APPROXIMATE_COLUMN(ROW_FIELD)
};

static void sum_by_kind(void *context, const struct step_path *path)
{
    const struct path_output *output = context;
    struct critical_steps_row *row = table_add(output->table);
    row->step = table_label(output->table, path->step->label);
    row->total_ns = interval_length(path->step->window);
    memset(row->kinds_ns, 0, sizeof row->kinds_ns);
    for (size_t i = 0; i < path->count; i++)
        row->kinds_ns[path->segments[i].kind] += interval_length(path->segments[i].interval);
    row->approximate = critical_path_is_approximate(output->ctx->worker);
}

static void digest_steps(struct worker_context *ctx, struct table *table)
{
    critical_path_walk(ctx, sum_by_kind, &(struct path_output){ctx, table});
}

static const struct column step_columns[] = {STEP_COLUMNS(COLUMN) SEGMENT_KINDS(KIND_COLUMN)
                                                 APPROXIMATE_COLUMN(COLUMN)};

const struct analysis critical_steps_analysis = {
    .table = {"critical_steps", "The critical path of each step, by kind.", TABLE_COLUMNS(step_columns),
              .when_empty = WHEN_EMPTY},
    .needs = CRITICAL_PATH_NEEDS,
    .digest = digest_steps,
};

// ---- By segment

#define SEGMENT_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(step, LABEL, KEY, "As in `steps`.") \
    X(start_ns, TIME, MIN, "When the segment starts, which is when the one before ends.") \
    X(dur_ns, DURATION, SUM, "Its length.") \
    X(kind, TEXT, KEY, "As in `critical_path`.") \
    X(process, LABEL, KEY, "The pid of its track.") \
    X(thread, LABEL, KEY, "The tid of its track.") \
    X(name, TEXT, KEY, "As in `critical_path`.")

struct critical_segments_row {
    SEGMENT_COLUMNS(ROW_FIELD)
};

static void list_segments(void *context, const struct step_path *path)
{
    const struct path_output *output = context;
    const struct worker *worker = output->ctx->worker;
    struct table *table = output->table;
    int64_t step = table_label(table, path->step->label);
    for (const struct segment *segment = path->segments; segment && segment < path->segments + path->count; segment++) {
        const struct track *track = &worker->trace.tracks.items[segment->span.track];
        struct critical_segments_row *row = table_add(table);
        row->step = step;
        row->start_ns = context_time(output->ctx, segment->interval.start_ns);
        row->dur_ns = interval_length(segment->interval);
        row->kind = table_intern_text(table, segment_words[segment->kind]);
        row->process = table_label(table, worker_text(worker, track->pid));
        row->thread = table_label(table, worker_text(worker, track->tid));
        row->name = context_text(output->ctx, table, name_of(worker, segment));
    }
}

static void digest_segments(struct worker_context *ctx, struct table *table)
{
    critical_path_walk(ctx, list_segments, &(struct path_output){ctx, table});
}

static const struct column segment_columns[] = {SEGMENT_COLUMNS(COLUMN)};

const struct analysis critical_segments_analysis = {
    .table = {"critical_segments", "The critical path of each step, segment by segment.",
              TABLE_COLUMNS(segment_columns), .when_empty = WHEN_EMPTY},
    .needs = CRITICAL_PATH_NEEDS,
    .digest = digest_segments,
    .per_event = true,
};
