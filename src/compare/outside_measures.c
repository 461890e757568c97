// Cuts the host's time into slices that each have one name, and adds up what each step's free time covers of them.
#include "compare/outside_measures.h"

#include "analyze/steps/step_shares.h"
#include "base/sort.h"
#include "compare/measure_rows.h"
#include "compare/names.h"
#include "frameworks/framework.h"

bool is_outside_measure(struct bytes table)
{
    return bytes_is(table, OUTSIDE_IN_STEPS) || bytes_is(table, OUTSIDE_BY_CALL) || bytes_is(table, OUTSIDE_BY_FRAME);
}

// ---- Free time

// The time of the steps that has no op and no work on a device.
static struct intervals free_time_of(struct heap *heap, const struct step_windows *windows,
                                     const struct activity *activity)
{
    struct intervals free_time = {0};
    VEC_EACH (step, &windows->steps)
        intervals_add(heap, &free_time, step->window.start_ns, step->window.end_ns);
    intervals_normalize(heap, &free_time);
    for (int role = 0; role < ROLE_COUNT; role++) {
        if (role == ROLE_CALL || !activity->of[role].count)
            continue;
        struct intervals rest = intervals_without(heap, &free_time, &activity->of[role]);
        vec_free(heap, &free_time);
        free_time = rest;
    }
    return free_time;
}

static bool meets(const struct intervals *set, const struct span *span)
{
    size_t index = intervals_find(set, span->start_ns);
    return index < set->count && set->items[index].start_ns < span->end_ns;
}

// ---- What may name it

struct span_list {
    const struct span **items;
    size_t count, capacity;
};

// Other threads mostly sit in some wait. The one that marks the steps counts; else the busiest of those that run ops.
static const struct track *main_thread(struct worker_context *ctx)
{
    const bool *markers = context_marker_names(ctx);
    const struct track *best = NULL;
    size_t most = 0;
    VEC_EACH (track, &ctx->worker->trace.tracks) {
        if (!(track->roles & ROLES(ROLE_FRAME)))
            continue;
        size_t frame_count = 0;
        VEC_EACH (span, &track->spans) {
            if (markers ? markers[span->name] : span->role == ROLE_STEP)
                return track;
            frame_count += span->role == ROLE_FRAME;
        }
        bool works = track->roles & ROLES_WORK, best_works = best && best->roles & ROLES_WORK;
        if (works != best_works ? works : frame_count > most) {
            best = track;
            most = frame_count;
        }
    }
    return best;
}

static bool outer_before(const void *left, const void *right, const void *context)
{
    (void)context;
    const struct span *a = *(const struct span *const *)left, *b = *(const struct span *const *)right;
    return a->start_ns != b->start_ns ? a->start_ns < b->start_ns
           : a->end_ns != b->end_ns   ? a->end_ns > b->end_ns
                                      : a->role == ROLE_FRAME && b->role != ROLE_FRAME;
}

// The calls of all threads and the frames of one, which may be null, as far as they meet the free time.
static struct span_list spans_in(struct worker_context *ctx, const struct intervals *free_time,
                                 const struct track *thread)
{
    struct span_list spans = {0};
    EACH_SPAN (span, ctx->worker, ROLES(ROLE_CALL) | (thread ? ROLES(ROLE_FRAME) : 0))
        if ((span->role == ROLE_CALL || span_track == thread) && meets(free_time, span))
            vec_push(ctx->heap, &spans, span);
    vec_sort(ctx->heap, &spans, outer_before, NULL);
    return spans;
}

// ---- Slices

// One row. Functions that differ only in their line share it, as an edit moves lines.
struct outside_row {
    uint32_t name; // the worker's string, or 0 if it stands for several
    bool waiting;
    int64_t total_ns, step_ns; // the second is of the step in hand
    struct running_mean mean;  // of the counted steps in which it has time
};

// What a name of the worker stands for.
struct outside_name {
    uint32_t row;
    bool is_wrapper;
};

// It lasts until the next one starts.
struct slice {
    int64_t start_ns;
    uint32_t row;
};

struct outside_measurer {
    struct worker_context *ctx;
    struct outside_name *names;   // by the worker's string; filled as they are met
    struct strpool keys;          // an id is a row's index
    VEC(struct outside_row) rows; // the first is the unnamed time
    VEC(struct slice) slices;     // of all time
    VEC(uint32_t) touched;        // the rows that have time in the step in hand
};

static struct outside_name name_of(struct outside_measurer *m, const struct span *span)
{
    struct outside_name *known = &m->names[span->name];
    if (known->row || !span->name)
        return *known;
    struct bytes name = worker_text(m->ctx->worker, span->name);
    CLEANUP(buffer_deinit) struct buffer key = {.heap = m->ctx->heap};
    add_name_without_line(&key, name);
    uint32_t id = strpool_intern(&m->keys, buffer_bytes(&key));
    bool waits = name_is(name, NAME_WAIT);
    if (id < m->rows.count)
        m->rows.items[id].name = 0;
    else if (!vec_push(m->ctx->heap, &m->rows, (struct outside_row){span->name, waits}))
        return *known;
    return *known = (struct outside_name){id, !waits && name_is(name, NAME_WRAPPER_FRAME)};
}

// The innermost span names a slice. But a wrapper, such as a built-in function, leaves that to a caller that is none.
static void cut_slices(struct outside_measurer *m, const struct span_list *spans)
{
    struct heap *heap = m->ctx->heap;
    VEC(struct open_span {
        int64_t end_ns;
        struct outside_name name;
    }) open = {0};
    vec_push(heap, &m->slices, (struct slice){INT64_MIN, 0});
    for (size_t i = 0; i <= spans->count && !heap_failed(heap); i++) {
        const struct span *span = i < spans->count ? spans->items[i] : NULL;
        while (open.count && (!span || vec_last(&open)->end_ns <= span->start_ns)) {
            int64_t end_ns = max_i64(open.items[--open.count].end_ns, vec_last(&m->slices)->start_ns);
            vec_push(heap, &m->slices, (struct slice){end_ns, open.count ? vec_last(&open)->name.row : 0});
        }
        if (!span)
            break;
        struct outside_name name = name_of(m, span);
        if (name.is_wrapper && open.count && !vec_last(&open)->name.is_wrapper)
            name = vec_last(&open)->name;
        vec_push(heap, &open, (struct open_span){span->end_ns, name});
        vec_push(heap, &m->slices, (struct slice){span->start_ns, name.row});
    }
    vec_free(heap, &open);
}

// ---- Adding up

static void charge(struct outside_measurer *m, struct interval gap)
{
    const struct slice *slices = m->slices.items;
    size_t low = 0, high = m->slices.count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(slices[middle].start_ns <= gap.start_ns ? &low : &high) = middle;
    }
    for (size_t i = low; i < m->slices.count && slices[i].start_ns < gap.end_ns; i++) {
        int64_t end_ns = i + 1 < m->slices.count ? min_i64(slices[i + 1].start_ns, gap.end_ns) : gap.end_ns;
        int64_t time_ns = end_ns - max_i64(slices[i].start_ns, gap.start_ns);
        struct outside_row *row = &m->rows.items[slices[i].row];
        if (time_ns > 0 && (row->step_ns || vec_push(m->ctx->heap, &m->touched, slices[i].row)))
            row->step_ns += time_ns;
    }
}

static void add_step(struct outside_measurer *m, const struct intervals *free_time, const struct step *step)
{
    struct interval window = step->window;
    for (size_t i = intervals_find(free_time, window.start_ns);
         i < free_time->count && free_time->items[i].start_ns < window.end_ns; i++)
        charge(m, (struct interval){max_i64(free_time->items[i].start_ns, window.start_ns),
                                    min_i64(free_time->items[i].end_ns, window.end_ns)});
    VEC_EACH (index, &m->touched) {
        struct outside_row *row = &m->rows.items[*index];
        accumulate(&row->total_ns, row->step_ns);
        if (step->counted)
            running_mean_add(&row->mean, (double)row->step_ns);
        row->step_ns = 0;
    }
    m->touched.count = 0;
}

static struct measures_row *add_row(const struct outside_measurer *m, uint32_t index, const char *measure,
                                    struct table *table)
{
    const struct outside_row *from = &m->rows.items[index];
    struct bytes name = from->name ? worker_text(m->ctx->worker, from->name) : strpool_get(&m->keys, index);
    struct measures_row *row = table_add(table);
    row->table = table_intern_text(table, measure);
    row->name = table_intern(table, index ? name : BYTES(OUTSIDE_UNNAMED));
    row->waiting = from->waiting;
    return row;
}

// As if zeros were added until it has `count` values.
static struct running_mean with_zeros(struct running_mean some, size_t count)
{
    double share = (double)some.count / (double)count;
    return (struct running_mean){count, some.mean * share,
                                 some.squares + some.mean * some.mean * share * (double)(count - some.count)};
}

static void add_rows(struct outside_measurer *m, const struct step_windows *windows, const char *measure,
                     struct table *table)
{
    size_t counted_count = 0;
    VEC_EACH (step, &windows->steps)
        counted_count += windows->marked && step->counted;
    for (uint32_t i = 0; i < m->rows.count; i++) {
        struct outside_row *row = &m->rows.items[i];
        if (!i || row->total_ns)
            add_row(m, i, measure, table)->time_ns = row->total_ns;
        if (!counted_count || (i && !row->mean.count))
            continue;
        struct running_mean mean = with_zeros(row->mean, counted_count);
        measures_set_mean(add_row(m, i, measure, table), &mean);
    }
}

// By call, and with a `thread` by its frames too.
static void add_measure(struct worker_context *ctx, const struct step_windows *windows,
                        const struct intervals *free_time, const struct track *thread, struct table *table)
{
    struct heap *heap = ctx->heap;
    struct outside_measurer m = {ctx, HEAP_ARRAY(heap, struct outside_name, strpool_size(&ctx->worker->strings)),
                                 .keys.heap = heap};
    if (!m.names || !vec_push(heap, &m.rows, (struct outside_row){0}))
        return;
    struct span_list spans = spans_in(ctx, free_time, thread);
    cut_slices(&m, &spans);
    vec_free(heap, &spans);
    if (heap_failed(heap))
        return;
    VEC_EACH (step, &windows->steps)
        add_step(&m, free_time, step);
    add_rows(&m, windows, thread ? OUTSIDE_BY_FRAME : OUTSIDE_BY_CALL, table);
    vec_free(heap, &m.slices);
    heap_free(heap, m.names);
}

void outside_measures_add(struct worker_context *ctx, struct table *table)
{
    const struct step_windows *windows = context_step_windows(ctx);
    const struct activity *activity = context_activity(ctx);
    if (!windows || !activity)
        return;
    struct intervals free_time = free_time_of(ctx->heap, windows, activity);
    const struct track *thread = main_thread(ctx);
    add_measure(ctx, windows, &free_time, NULL, table);
    if (thread)
        add_measure(ctx, windows, &free_time, thread, table);
    vec_free(ctx->heap, &free_time);
}
