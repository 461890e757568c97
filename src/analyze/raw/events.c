// The raw table `events`. A row's track is found by bisection in the prefix sums of the tracks' lengths. Parents,
// depths and self times are worked out when one is first asked for.
#include "analyze/raw/raw.h"
#include "model/nest.h"

#define EVENTS_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    X(id, NUMBER, KEY, "Its number in its worker, from 0.") \
    X(parent, NUMBER, NONE, "The id of the innermost span around it on its track.") \
    X(depth, COUNT, NONE, "How many spans lie around it.") \
    X(process, TEXT, NONE, "The pid of its track; for a device's stream, the device.") \
    X(thread, TEXT, NONE, "The tid of its track, or the stream.") \
    X(track, TEXT, NONE, "The track's name, if the trace gives one.") \
    X(category, TEXT, NONE, "Its category: `cat` in Trace Event JSON.") \
    X(name, TEXT, NONE, "Its name, as recorded.") \
    X(start_ns, TIME, NONE, "Its start.") \
    X(dur_ns, DURATION, NONE, "Its duration.") \
    X(self_ns, DURATION, NONE, "Its duration without the time in its children.") \
    X(launch, NUMBER, NONE, "For a device event, the id of the call that launched it.") \
    X(args, TEXT, NONE, "Its arguments, as a JSON object.")

enum { EVENTS_COLUMNS(COLUMN_INDEX) };

// ---- Where each track's rows start

static void build_firsts(struct worker_context *ctx, void *value)
{
    const struct worker *worker = ctx->worker;
    size_t *firsts = *(size_t **)value = HEAP_ARRAY(ctx->heap, size_t, worker->trace.tracks.count + 1);
    for (size_t i = 0; firsts && i < worker->trace.tracks.count; i++)
        firsts[i + 1] = firsts[i] + worker->trace.tracks.items[i].spans.count;
}

struct events_index {
    const size_t *firsts;
    const struct track_nesting *nesting; // once it is asked for
};

static void open_events(struct raw_rows *rows)
{
    static const struct cached key = {sizeof(size_t *), build_firsts};
    size_t *const *firsts = context_cached(rows->ctx, &key);
    struct events_index *index = HEAP_ARRAY(&rows->heap, struct events_index, 1);
    if (!firsts || !index)
        return;
    index->firsts = *firsts;
    rows->index = index;
    rows->count = rows->ctx->worker->trace.span_count;
}

static ALWAYS_INLINE struct span_ref ref_of(struct raw_rows *rows, size_t row)
{
    const size_t *firsts = ((const struct events_index *)rows->index)->firsts;
    if (UNLIKELY(row < firsts[rows->track] || row >= firsts[rows->track + 1])) {
        size_t low = 0, high = rows->ctx->worker->trace.tracks.count;
        while (low + 1 < high) {
            size_t middle = low + (high - low) / 2;
            *(firsts[middle] <= row ? &low : &high) = middle;
        }
        rows->track = low;
    }
    return (struct span_ref){(uint32_t)rows->track, (uint32_t)(row - firsts[rows->track])};
}

static struct value id_of(const struct raw_rows *rows, struct span_ref ref)
{
    const size_t *firsts = ((const struct events_index *)rows->index)->firsts;
    return value_of_integer(ref.index == NO_SPAN ? UNKNOWN : (int64_t)(firsts[ref.track] + ref.index));
}

// ---- How spans nest, by track

struct track_nesting {
    uint32_t *parents, *depths;
    int64_t *self_ns;
};

struct nesting_job {
    struct worker_context *ctx;
    struct track_nesting *tracks;
};

static void nest_track(void *argument, size_t index)
{
    const struct nesting_job *job = argument;
    struct heap *heap = job->ctx->heap;
    const struct track *track = &job->ctx->worker->trace.tracks.items[index];
    struct track_nesting own = {nest_parents(heap, track), HEAP_ARRAY(heap, uint32_t, track->spans.count),
                                HEAP_ARRAY(heap, int64_t, track->spans.count)};
    VEC(struct cover) covers = {0}; // by depth
    for (size_t i = 0; own.parents && own.depths && own.self_ns && i < track->spans.count; i++) {
        const struct span *span = &track->spans.items[i];
        uint32_t parent = own.parents[i], depth = own.depths[i] = parent == NO_SPAN ? 0 : own.depths[parent] + 1;
        if (!vec_extend(heap, &covers, (size_t)depth + 1))
            return;
        covers.items[depth] = cover_of(span);
        own.self_ns[i] = span_length(span);
        if (depth) {
            cover_add(&covers.items[depth - 1], span);
            own.self_ns[parent] = span_length(&track->spans.items[parent]) - covers.items[depth - 1].length_ns;
        }
    }
    vec_free(heap, &covers);
    job->tracks[index] = own;
}

static void build_nesting(struct worker_context *ctx, void *value)
{
    struct track_nesting *tracks = *(struct track_nesting **)value =
        HEAP_ARRAY(ctx->heap, struct track_nesting, ctx->worker->trace.tracks.count);
    if (tracks)
        context_each_track(ctx, ROLES_ALL, nest_track, &(struct nesting_job){ctx, tracks});
}

static struct value get_nested(struct raw_rows *rows, struct span_ref ref, size_t column)
{
    static const struct cached key = {sizeof(struct track_nesting *), build_nesting};
    struct events_index *index = (struct events_index *)rows->index;
    if (UNLIKELY(!index->nesting)) {
        struct track_nesting *const *tracks = context_cached(rows->ctx, &key);
        if (!tracks)
            return (struct value){VALUE_NULL};
        index->nesting = *tracks;
    }
    const struct track_nesting *track = &index->nesting[ref.track];
    if (column == AT_parent)
        return id_of(rows, (struct span_ref){ref.track, track->parents[ref.index]});
    return value_of_integer(column == AT_depth ? track->depths[ref.index] : track->self_ns[ref.index]);
}

// ---- The table

static struct value get(struct raw_rows *rows, size_t row, size_t column)
{
    const struct worker *worker = rows->ctx->worker;
    struct span_ref ref = ref_of(rows, row);
    const struct track *track = &worker->trace.tracks.items[ref.track];
    const struct span *span = &track->spans.items[ref.index];
    switch (column) {
    case AT_id:
        return value_of_integer((int64_t)row);
    case AT_process:
    case AT_thread:
        return raw_text(rows, column == AT_process ? track->pid : track->tid);
    case AT_track:
        return raw_text(rows, track->name);
    case AT_category:
        return value_of_text(strpool_get(&worker->trace.categories, span->category), span->category);
    case AT_name:
        return raw_text(rows, span->name);
    case AT_start_ns:
        return raw_time(rows, span->start_ns);
    case AT_dur_ns:
        return value_of_integer(span_length(span));
    case AT_launch:
        return span->role == ROLE_CALL ? (struct value){VALUE_NULL} : id_of(rows, worker_launch(worker, span));
    case AT_args:
        rows->scratch.count = 0;
        arguments_write(&rows->arguments, span->attrs, &rows->scratch);
        return value_of_text(buffer_bytes(&rows->scratch), 0);
    default:
        return get_nested(rows, ref, column);
    }
}

size_t events_end_of_children(struct raw_rows *rows, size_t row)
{
    struct span_ref ref = ref_of(rows, row);
    const struct worker *worker = rows->ctx->worker;
    return row - ref.index + track_first_from(&worker->trace.tracks.items[ref.track], worker_span(worker, ref)->end_ns);
}

size_t events_next_within(struct raw_rows *rows, size_t row, struct interval starts)
{
    const struct worker *worker = rows->ctx->worker;
    int64_t zero_ns = add_saturating(rows->ctx->run_start_ns, -worker->base_ns);
    while (row < rows->count) {
        struct span_ref ref = ref_of(rows, row);
        const struct track *track = &worker->trace.tracks.items[ref.track];
        int64_t start_ns = track->spans.items[ref.index].start_ns, least_ns = add_saturating(zero_ns, starts.start_ns);
        if (start_ns < least_ns)
            row += track_first_from(track, least_ns) - ref.index;
        else if (start_ns > add_saturating(zero_ns, starts.end_ns))
            row += track->spans.count - ref.index;
        else
            break;
    }
    return row;
}

static unsigned needs(uint64_t used)
{
    return NEED_SPANS | (used >> AT_args & 1 ? NEED_ARGS : 0) | (used >> AT_start_ns & 1 ? NEED_RUN_START : 0);
}

static const struct column columns[] = {EVENTS_COLUMNS(COLUMN)};

const struct raw_table events_table = {{"events", "Every span of every worker; only in `query` and Parquet.",
                                        TABLE_COLUMNS(columns), .when_empty = "spans"},
                                       needs,
                                       open_events,
                                       get};
