#include "timeline/layout.h"

#include "model/nest.h"
#include "timeline/extras.h"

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

struct laying {
    struct timeline_layout *layout;
    struct heap *heap;
};

static void lay_strip(void *argument, size_t index)
{
    const struct laying *laying = argument;
    struct strip *strip = &laying->layout->strips.items[index];
    uint32_t *indexes = HEAP_ARRAY(laying->heap, uint32_t, strip->count);
    strip->lane_of = HEAP_ARRAY(laying->heap, uint16_t, strip->count);
    size_t lane_count = indexes && strip->lane_of ? choose_lanes(strip) : 0;
    if (!lane_count || !vec_extend(laying->heap, &strip->lanes, lane_count))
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
            struct lane *lane = &strip->lanes.items[strip->lane_of[i]];
            lane->indexes[lane->count++] = i;
        }
    }
}

static void widen(struct interval *extent, int64_t start_ns, int64_t end_ns)
{
    *extent = (struct interval){min_i64(extent->start_ns, start_ns), max_i64(extent->end_ns, end_ns)};
}

static void measure(struct timeline_layout *layout)
{
    struct interval extent = {INT64_MAX, INT64_MIN};
    VEC_EACH (strip, &layout->strips) {
        layout->span_count += strip->count;
        VEC_EACH (lane, &strip->lanes)
            widen(&extent, lane_span(strip, lane, 0)->start_ns, lane_span(strip, lane, lane->count - 1)->end_ns);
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
    timeline_layout_add_marks(layout, heap);
    timeline_layout_add_samples(layout, heap);
    timeline_layout_add_path(layout, ctx);
    timeline_layout_add_counters(layout, heap);
    if (heap_failed(heap))
        return;
    parallel_for(ctx->pool, layout->strips.count, lay_strip, &(struct laying){layout, heap});
    if (heap_failed(heap))
        return;
    if (arrows)
        timeline_layout_add_arrows(layout, heap);
    measure(layout);
}

void *timeline_layout_create(struct worker_context *ctx)
{
    struct timeline_layout *layout = HEAP_ARRAY(ctx->heap, struct timeline_layout, 1);
    if (layout)
        timeline_layout_init(layout, ctx, true);
    return layout;
}

size_t lane_first_reaching(const struct strip *strip, const struct lane *lane, int64_t time_ns)
{
    size_t low = 0, high = lane->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (lane_span(strip, lane, middle)->end_ns < time_ns)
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
