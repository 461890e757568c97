// Collects the strips and the counters, puts each strip's spans into lanes by greedy interval partitioning, and then
// sorts the arrows by each of their ends.
#include "timeline/layout.h"

#include "analyze/collectives/calls.h"
#include "base/pathtree.h"
#include "base/sort.h"
#include "model/nest.h"

#include <math.h>

// ---- Markers and async spans

struct mark_strip {
    enum strip_kind kind;
    uint32_t track;
    VEC(struct span) spans;
};

static bool span_before(const void *a, const void *b, const void *context)
{
    const struct span *first = a, *second = b;
    (void)context;
    return first->start_ns != second->start_ns ? first->start_ns < second->start_ns : first->end_ns > second->end_ns;
}

static void add_marks(struct timeline_layout *layout, struct heap *heap)
{
    const struct worker *worker = layout->worker;
    CLEANUP(map_deinit) struct map found = {.heap = heap};
    VEC(struct mark_strip) all = {0};
    VEC_EACH (mark, &worker->trace.timeline.marks) {
        if (mark->kind == MARK_COUNTER)
            continue;
        enum strip_kind kind = mark->kind == MARK_INSTANT ? STRIP_MARKERS : STRIP_ASYNC;
        uint32_t owner = kind == STRIP_ASYNC ? worker->trace.tracks.items[mark->track].pid : mark->track;
        struct mark_strip *strip =
            map_item(&found, map_pair(kind, owner), &all, (struct mark_strip){kind, mark->track});
        struct span span = {mark->time_ns, mark->kind == MARK_ASYNC ? mark->end_ns : mark->time_ns, mark->name,
                            mark->attrs, .category = mark->category};
        if (!strip || !vec_push(heap, &strip->spans, span))
            return;
    }
    VEC_EACH (strip, &all) {
        vec_sort(heap, &strip->spans, span_before, NULL);
        vec_push(heap, &layout->strips,
                 (struct strip){strip->kind, strip->track, strip->spans.items, strip->spans.count});
    }
    vec_free(heap, &all);
}

// ---- Stack samples in time order: a frame is a span for as long as one sample after another has it

struct timed_samples {
    struct stack_sample *items;
    size_t count, capacity;
};

static bool sample_before(const void *a, const void *b, const void *context)
{
    const struct stack_sample *first = a, *second = b;
    (void)context;
    return first->thread != second->thread ? first->thread < second->thread : first->time_ns < second->time_ns;
}

static bool is_less(const void *a, const void *b, const void *context)
{
    (void)context;
    return *(const int64_t *)a < *(const int64_t *)b;
}

// The profile's own period or, if it states none, the median gap between a thread's samples.
static int64_t period_of(const struct samples *samples, const struct timed_samples *list, struct heap *heap)
{
    if (samples->origin.period_ns > 0)
        return samples->origin.period_ns;
    VEC(int64_t) gaps = {0};
    for (size_t i = 1; i < list->count; i++)
        if (list->items[i].thread == list->items[i - 1].thread && list->items[i].time_ns > list->items[i - 1].time_ns)
            vec_push(heap, &gaps, list->items[i].time_ns - list->items[i - 1].time_ns);
    vec_sort(heap, &gaps, is_less, NULL);
    int64_t period_ns = gaps.count ? gaps.items[gaps.count / 2] : 1000000;
    vec_free(heap, &gaps);
    return period_ns;
}

struct chart_frame {
    uint32_t stack;
    size_t span;
};

struct flame_chart {
    const struct samples *samples;
    struct heap *heap;
    VEC(struct span) spans;
    VEC(struct chart_frame) open;
    VEC(uint32_t) entered;
    int64_t end_ns; // of the latest sample
};

static void leave_frame(struct flame_chart *chart)
{
    chart->spans.items[chart->open.items[--chart->open.count].span].end_ns = chart->end_ns;
}

// A caller's id is less than its callee's, so the deeper of two stacks is never the one with the lesser id.
static void move_to(struct flame_chart *chart, uint32_t stack, int64_t time_ns)
{
    chart->entered.count = 0;
    for (uint32_t top; stack != (top = chart->open.count ? vec_last(&chart->open)->stack : 0);) {
        if (top > stack) {
            leave_frame(chart);
        } else {
            vec_push(chart->heap, &chart->entered, stack);
            stack = samples_caller(chart->samples, stack);
        }
    }
    while (chart->entered.count) {
        stack = chart->entered.items[--chart->entered.count];
        struct span span = {time_ns, time_ns, samples_leaf(chart->samples, stack)->name, .role = ROLE_FRAME};
        if (vec_push(chart->heap, &chart->spans, span))
            vec_push(chart->heap, &chart->open, (struct chart_frame){stack, chart->spans.count - 1});
    }
}

// A sample lasts until its thread's next. After a long silence the thread was asleep, and the sample lasts one period.
static int64_t end_of(const struct flame_chart *chart, const struct stack_sample *sample,
                      const struct stack_sample *next, int64_t period_ns)
{
    enum { PERIODS_OF_JITTER = 3 };
    int64_t most_ns = INT64_MAX / 4;
    int64_t length_ns = min_i64(chart->samples->unit == WEIGHT_NS ? max_i64(sample->weight, 1) : period_ns, most_ns);
    if (next && next->time_ns - sample->time_ns <= length_ns * PERIODS_OF_JITTER)
        return next->time_ns;
    return min_i64(sample->time_ns + length_ns, INT64_MAX / 2);
}

static void add_samples(struct timeline_layout *layout, struct heap *heap)
{
    const struct samples *samples = &layout->worker->samples;
    struct timed_samples list = {0};
    VEC_EACH (sample, &samples->list)
        if (sample->time_ns != UNKNOWN && !samples->stackless)
            vec_push(heap, &list, *sample);
    vec_sort(heap, &list, sample_before, NULL);
    int64_t period_ns = period_of(samples, &list, heap);
    struct flame_chart chart = {samples, heap};
    for (size_t i = 0; i < list.count && !heap_failed(heap); i++) {
        const struct stack_sample *sample = &list.items[i];
        const struct stack_sample *next = i + 1 < list.count && sample[1].thread == sample->thread ? sample + 1 : NULL;
        int64_t end_ns = end_of(&chart, sample, next, period_ns);
        if (end_ns > sample->time_ns) {
            move_to(&chart, sample->stack, sample->time_ns);
            chart.end_ns = end_ns;
        }
        if (!next || next->time_ns > end_ns)
            move_to(&chart, 0, end_ns);
        if (!next) {
            vec_push(heap, &layout->strips,
                     (struct strip){STRIP_SAMPLES, sample->thread, chart.spans.items, chart.spans.count});
            memset(&chart.spans, 0, sizeof chart.spans);
        }
    }
    vec_free(heap, &list);
    vec_free(heap, &chart.open);
    vec_free(heap, &chart.entered);
}

// ---- The critical path

struct path_strip {
    const struct worker *worker;
    struct packed_lane *lane;
};

static void add_segments(void *context, const struct step_path *path)
{
    struct path_strip *strip = context;
    for (size_t i = 0; i < path->count; i++) {
        const struct segment *segment = &path->segments[i];
        bool is_in_order = !strip->lane->count || segment->interval.start_ns >= strip->lane->end_ns;
        if (segment->span.index != NO_SPAN && is_in_order)
            packed_lane_add(strip->lane,
                            &(struct span){segment->interval.start_ns, segment->interval.end_ns,
                                           worker_span(strip->worker, segment->span)->name, .role = segment->kind});
    }
}

static void add_path(struct timeline_layout *layout, struct worker_context *ctx)
{
    struct packed_lane *lane = HEAP_ARRAY(ctx->heap, struct packed_lane, 1);
    if (!lane)
        return;
    lane->bytes.heap = ctx->heap;
    critical_path_walk(ctx, add_segments, &(struct path_strip){ctx->worker, lane});
    struct strip strip = {STRIP_PATH, .count = lane->count, .packed = lane};
    if (lane->count && vec_push(ctx->heap, &strip.lanes, (struct strip_lane){NULL, lane->count}))
        vec_push(ctx->heap, &layout->strips, strip);
}

// ---- Counters

struct counter_builder {
    struct timeline_layout *layout;
    struct heap *heap;
    struct pathtree keys; // gives a number to each (process, name, series)
    struct map counters;
};

static void add_point(struct counter_builder *builder, uint64_t key, const uint32_t names[2], const char *series,
                      struct counter_point point)
{
    const struct worker *worker = builder->layout->worker;
    struct timeline_counter *counter =
        !isfinite(point.value) ? NULL
                               : map_item(&builder->counters, key, &builder->layout->counters,
                                          (struct timeline_counter){.least = point.value, .most = point.value});
    if (!counter)
        return;
    if (!counter->name) {
        counter->is_bytes = series;
        counter->name = heap_format(builder->heap, "%s %s", worker_text(worker, names[0]).data,
                                    series ? series : worker_text(worker, names[1]).data);
    }
    counter->least = fmin(counter->least, point.value);
    counter->most = fmax(counter->most, point.value);
    vec_push(builder->heap, &counter->points, point);
}

static void add_memory_points(struct counter_builder *builder)
{
    CLEANUP(map_deinit) struct map levels = {.heap = builder->heap};
    VEC_EACH (event, &builder->layout->worker->trace.memory) {
        if (event->refused)
            continue;
        uint64_t *level = map_at(&levels, event->device);
        int64_t level_bytes = memory_level_after(event, (int64_t)*level);
        *level = (uint64_t)level_bytes;
        const uint32_t names[2] = {event->device, 0};
        add_point(builder, map_pair(1, event->device), names, "allocated",
                  (struct counter_point){event->time_ns, (double)level_bytes});
        if (event->reserved_bytes != UNKNOWN && event->reserved_bytes > 0)
            add_point(builder, map_pair(2, event->device), names, "reserved",
                      (struct counter_point){event->time_ns, (double)event->reserved_bytes});
    }
}

static void add_counters(struct timeline_layout *layout, struct heap *heap)
{
    const struct worker *worker = layout->worker;
    struct counter_builder builder = {layout, heap, {.heap = heap}, {.heap = heap}};
    add_memory_points(&builder);
    VEC_EACH (mark, &worker->trace.timeline.marks) {
        if (mark->kind != MARK_COUNTER)
            continue;
        uint32_t key = pathtree_child(&builder.keys, 0, worker->trace.tracks.items[mark->track].pid);
        key = pathtree_child(&builder.keys, pathtree_child(&builder.keys, key, mark->name), mark->series);
        add_point(&builder, key, (const uint32_t[]){mark->name, mark->series}, NULL,
                  (struct counter_point){mark->time_ns, mark->value});
    }
    map_deinit(&builder.counters);
}

// ---- Arrows

static bool arrow_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct arrow *)a)->time_ns < ((const struct arrow *)b)->time_ns;
}

static void add_arrow(struct timeline_layout *layout, struct heap *heap, struct span_ref from, struct span_ref to)
{
    const struct strip *strips = layout->strips.items;
    if (from.index == NO_SPAN || strips[from.track].lane_of[from.index] == NO_LANE ||
        strips[to.track].lane_of[to.index] == NO_LANE)
        return;
    vec_push(heap, &layout->leaving, (struct arrow){worker_span(layout->worker, from)->start_ns, from, to});
    vec_push(heap, &layout->arriving, (struct arrow){worker_span(layout->worker, to)->start_ns, from, to});
}

static void add_arrows(struct timeline_layout *layout, struct heap *heap)
{
    const struct worker *worker = layout->worker;
    VEC_EACH (track, &worker->trace.tracks)
        if (track->roles & ROLES_DEVICE)
            VEC_EACH (span, &track->spans)
                if (span_is(span, ROLES_DEVICE))
                    add_arrow(layout, heap, worker_launch(worker, span), span_ref_in(worker, track, span));
    VEC_EACH (flow, &worker->trace.timeline.flows) {
        const struct span *to = worker_span(worker, flow->to);
        if (!span_is(to, ROLES_DEVICE) || worker_launch(worker, to).index == NO_SPAN)
            add_arrow(layout, heap, flow->from, flow->to);
    }
    vec_sort(heap, &layout->leaving, arrow_before, NULL);
    vec_sort(heap, &layout->arriving, arrow_before, NULL);
}

static void add_calls(struct timeline_layout *layout, struct worker_context *ctx)
{
    const struct worker_calls *calls = worker_communicates(ctx->worker) ? context_calls(ctx) : NULL;
    for (size_t i = 0; calls && i < calls->count; i++)
        vec_push(ctx->heap, &layout->calls, calls->items[i].first);
}

// ---- Lanes

// A span goes below the one around it, and further down if it partly overlaps another there.
static size_t choose_lanes(struct strip *strip)
{
    const struct span *open[MOST_LANES]; // each inside the one before
    int64_t free_from_ns[MOST_LANES];
    size_t depth = 0, lane_count = 0;
    for (size_t i = 0; i < strip->count; i++) {
        const struct span *span = &strip->spans[i];
        while (depth && !span_contains(open[depth - 1], span))
            depth--;
        size_t lane = depth ? strip->lane_of[open[depth - 1] - strip->spans] + 1U : 0;
        while (lane < lane_count && free_from_ns[lane] > span->start_ns)
            lane++;
        if (lane == MOST_LANES) {
            strip->lane_of[i] = NO_LANE;
            strip->hidden_count++;
            continue;
        }
        lane_count = max_size(lane_count, lane + 1);
        free_from_ns[lane] = span->end_ns;
        strip->lane_of[i] = (uint16_t)lane;
        open[depth++] = span;
    }
    return lane_count;
}

struct lane_job {
    struct timeline_layout *layout;
    struct heap *heap;
};

static void fill_lanes(void *argument, size_t index)
{
    const struct lane_job *job = argument;
    struct strip *strip = &job->layout->strips.items[index];
    if (strip->packed)
        return;
    uint32_t *indexes = HEAP_ARRAY(job->heap, uint32_t, strip->count);
    strip->lane_of = HEAP_ARRAY(job->heap, uint16_t, strip->count);
    size_t lane_count = indexes && strip->lane_of ? choose_lanes(strip) : 0;
    if (!lane_count || !vec_extend(job->heap, &strip->lanes, lane_count))
        return;
    for (size_t i = 0; i < strip->count; i++)
        if (strip->lane_of[i] != NO_LANE)
            strip->lanes.items[strip->lane_of[i]].count++;
    VEC_EACH (lane, &strip->lanes) {
        lane->indexes = indexes;
        indexes += lane->count;
        lane->count = 0;
    }
    for (uint32_t i = 0; i < strip->count; i++) {
        if (strip->lane_of[i] != NO_LANE) {
            struct strip_lane *lane = &strip->lanes.items[strip->lane_of[i]];
            lane->indexes[lane->count++] = i;
        }
    }
}

// ---- The whole

static void widen(struct interval *extent, int64_t start_ns, int64_t end_ns)
{
    *extent = (struct interval){min_i64(extent->start_ns, start_ns), max_i64(extent->end_ns, end_ns)};
}

static void measure(struct timeline_layout *layout)
{
    struct interval extent = {INT64_MAX, INT64_MIN};
    VEC_EACH (strip, &layout->strips) {
        layout->span_count += strip->count;
        VEC_EACH (lane, &strip->lanes) {
            struct lane_reader reader = {strip, lane};
            int64_t start_ns = lane_span(&reader, 0).start_ns;
            widen(&extent, start_ns, lane_span(&reader, lane->count - 1).end_ns);
        }
    }
    VEC_EACH (counter, &layout->counters)
        if (counter->points.count)
            widen(&extent, counter->points.items[0].time_ns, vec_last(&counter->points)->time_ns);
    layout->extent = extent.start_ns <= extent.end_ns ? extent : (struct interval){0, 0};
    int64_t start_ns = layout->worker->extent.start_ns;
    layout->origin_ns = start_ns != UNKNOWN ? start_ns : layout->extent.start_ns;
}

void timeline_layout_init(struct timeline_layout *layout, struct worker_context *ctx, bool arrows)
{
    const struct worker *worker = ctx->worker;
    struct heap *heap = ctx->heap;
    *layout = (struct timeline_layout){.worker = worker};
    for (uint32_t i = 0; i < worker->trace.tracks.count; i++) {
        const struct track *track = &worker->trace.tracks.items[i];
        vec_push(heap, &layout->strips, (struct strip){STRIP_SPANS, i, track->spans.items, track->spans.count});
    }
    add_marks(layout, heap);
    add_samples(layout, heap);
    add_path(layout, ctx);
    add_counters(layout, heap);
    add_calls(layout, ctx);
    if (heap_failed(heap))
        return;
    parallel_for(ctx->pool, layout->strips.count, fill_lanes, &(struct lane_job){layout, heap});
    if (heap_failed(heap))
        return;
    if (arrows)
        add_arrows(layout, heap);
    measure(layout);
}

void *timeline_layout_create(struct worker_context *ctx)
{
    struct timeline_layout *layout = HEAP_ARRAY(ctx->heap, struct timeline_layout, 1);
    if (layout)
        timeline_layout_init(layout, ctx, true);
    return layout;
}

struct span strip_span(const struct strip *strip, size_t index)
{
    return strip->packed ? lane_span(&(struct lane_reader){strip, strip->lanes.items}, index) : strip->spans[index];
}

size_t lane_first_reaching(struct lane_reader *reader, int64_t time_ns)
{
    size_t low = 0, high = reader->lane->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (lane_span(reader, middle).end_ns < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t strip_first_from(const struct strip *strip, int64_t time_ns)
{
    struct track view = {.spans = {(struct span *)strip->spans, strip->count}};
    return track_first_from(&view, time_ns);
}
