// Sums the spans that have ATTR_DETAIL, track by track.
#include "analyze/spans/details.h"

#include "frameworks/clang/clang.h"
#include "model/nest.h"

int64_t *track_self_times(struct heap *heap, const struct track *track)
{
    const struct span *spans = track->spans.items;
    uint32_t *parents = nest_parents(heap, track);
    struct cover *covers = HEAP_ARRAY(heap, struct cover, track->spans.count);
    int64_t *self_ns = parents && covers ? HEAP_ARRAY(heap, int64_t, track->spans.count) : NULL;
    for (size_t i = 0; self_ns && i < track->spans.count; i++) {
        covers[i] = cover_of(&spans[i]);
        if (parents[i] != NO_SPAN)
            cover_add(&covers[parents[i]], &spans[i]);
    }
    for (size_t i = 0; self_ns && i < track->spans.count; i++)
        self_ns[i] = span_length(&spans[i]) - covers[i].length_ns;
    heap_free(heap, parents);
    heap_free(heap, covers);
    return self_ns;
}

struct detail_totals {
    uint32_t name, detail;
    int64_t calls, total_ns, self_ns;
    const struct track *track; // of the last span that counted for the total, and its end
    int64_t until_ns;
};

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    if (worker->trace.roles & ROLES_WORK || compiler_wrote_names(&worker->strings)) // these have tables of their own
        return;
    CLEANUP(map_deinit) struct map numbers = {.heap = ctx->heap};
    VEC(struct detail_totals) all = {0};
    VEC_EACH (track, &worker->trace.tracks) {
        int64_t *self_ns = NULL;
        VEC_EACH (span, &track->spans) {
            uint32_t detail = span->attrs ? worker_attr_text(worker, span->attrs, ATTR_DETAIL) : 0;
            if (!detail)
                continue;
            self_ns = self_ns ? self_ns : track_self_times(ctx->heap, track);
            struct detail_totals *totals =
                map_item(&numbers, map_pair(span->name, detail), &all, (struct detail_totals){span->name, detail});
            if (!totals || !self_ns)
                return;
            totals->calls++;
            accumulate(&totals->self_ns, self_ns[span - track->spans.items]);
            if (totals->track != track || span->end_ns > totals->until_ns) {
                accumulate(&totals->total_ns, span_length(span));
                totals->track = track;
                totals->until_ns = span->end_ns;
            }
        }
        heap_free(ctx->heap, self_ns);
    }
    table->distinct = true;
    VEC_EACH (totals, &all) {
        struct span_details_row *row = table_add(table);
        row->name = context_text(ctx, table, totals->name);
        row->detail = context_text(ctx, table, totals->detail);
        row->calls = totals->calls;
        row->total_ns = totals->total_ns;
        row->self_ns = totals->self_ns;
    }
    vec_free(ctx->heap, &all);
}

static const struct column columns[] = {SPAN_DETAILS_COLUMNS(COLUMN)};

const struct analysis span_details_analysis = {
    .table = {"span_details", "Time by span name and by the function, file or URL in the span's arguments.",
              TABLE_COLUMNS(columns), .largest_first = "self_ns",
              .when_empty = "Trace Event JSON whose spans have such arguments, such as a browser's; traces of ML "
                            "frameworks and compilers have their own tables"},
    .digest = digest,
};
