// Times and indexes are written as differences from the one before, and each name only once, so that they pack small.
#include "output/page/scene.h"

#include "base/sort.h"

static void pack_id(struct pack *pack, int64_t id)
{
    CLEANUP(buffer_deinit) struct buffer text = {.heap = pack->out.heap};
    if (id != UNKNOWN)
        buffer_add_integer(&text, id);
    pack_text(pack, buffer_bytes(&text));
}

// The id and the name of its process, and those of its thread.
static void pack_title(struct pack *pack, const struct worker *worker, const struct strip *strip)
{
    if (strip->kind == STRIP_SAMPLES) {
        const struct sample_thread *thread = &worker->samples.threads.items[strip->track];
        pack_id(pack, thread->pid);
        pack_string(pack, NULL);
        pack_id(pack, thread->tid);
        pack_text_as(pack, TEXT_PROSE, worker_text(worker, thread->name));
        return;
    }
    const struct track *track = &worker->trace.tracks.items[strip->track];
    pack_text_as(pack, TEXT_PROSE, worker_text(worker, track->pid));
    pack_text_as(pack, TEXT_PROSE, worker_text(worker, track->process_name));
    pack_text_as(pack, TEXT_PROSE, worker_text(worker, track->tid));
    pack_text_as(pack, TEXT_PROSE, worker_text(worker, track->name));
}

void pack_layout(struct pack *pack, const struct timeline_layout *layout)
{
    pack_integer(pack, layout->extent.start_ns - layout->origin_ns);
    pack_integer(pack, layout->extent.end_ns - layout->origin_ns);
    pack_count(pack, layout->strips.count);
    VEC_EACH (strip, &layout->strips) {
        pack_count(pack, strip->kind);
        pack_count(pack, strip->track);
        pack_title(pack, layout->worker, strip);
        pack_count(pack, strip->lanes.count);
        pack_count(pack, strip->count);
        pack_count(pack, strip->hidden_count);
        pack_count(pack, strip->kind != STRIP_SAMPLES && strip->kind != STRIP_PATH &&
                             layout->worker->trace.tracks.items[strip->track].roles & ROLES_DEVICE);
    }
    pack_count(pack, layout->counters.count);
    VEC_EACH (counter, &layout->counters) {
        pack_text(pack, bytes_trim(bytes_of(counter->name)));
        pack_count(pack, counter->is_bytes);
        pack_real(pack, counter->least);
        pack_real(pack, counter->most);
    }
    // Every step has the same row of these, so they take hardly any room.
    pack_count(pack, layout->calls.count);
    VEC_EACH (call, &layout->calls) {
        pack_count(pack, call->track);
        pack_count(pack, layout->strips.items[call->track].lane_of[call->index]);
    }
}

// Texts are numbered from 1 as they are met. Each is written where it is first used, after a 0.
struct text_dictionary {
    struct map numbers;
    uint64_t count;
};

static void dictionary_deinit(struct text_dictionary *dictionary) { map_deinit(&dictionary->numbers); }

static void pack_numbered_text(struct pack *pack, struct text_dictionary *dictionary, const struct strpool *pool,
                               uint32_t id)
{
    uint64_t *number = map_at(&dictionary->numbers, id);
    pack_count(pack, *number);
    if (!*number) {
        *number = ++dictionary->count;
        pack_text(pack, strpool_get(pool, id));
    }
}

// Column by column, which compresses better. Pieces do not overlap, so each is a gap and a length.
static void pack_pieces(struct pack *pack, const struct timeline_layout *layout, const struct lane_pieces *pieces,
                        struct text_dictionary *names)
{
    int64_t end_ns = layout->origin_ns;
    uint32_t index = 0;
    pack_count(pack, pieces->count);
    VEC_EACH (piece, pieces) {
        pack_integer(pack, piece->start_ns - end_ns);
        pack_count(pack, (uint64_t)(piece->end_ns - piece->start_ns));
        end_ns = piece->end_ns;
    }
    VEC_EACH (piece, pieces) {
        pack_numbered_text(pack, names, &layout->worker->strings, piece->name);
        pack_count(pack, (uint64_t)(piece->count - 1) << 5 | piece->role);
        pack_count(pack, piece->index - index);
        index = piece->index;
    }
}
_Static_assert(ROLE_COUNT <= 32 && SEGMENT_KIND_COUNT <= 32, "a role has five bits in a scene");

static void pack_strips(struct pack *pack, const struct timeline_layout *layout, struct scene scene)
{
    struct heap *heap = pack->out.heap;
    CLEANUP(dictionary_deinit) struct text_dictionary names = {.numbers.heap = heap};
    struct lane_pieces pieces = {0};
    size_t first = min_size(scene.first_strip, layout->strips.count);
    size_t count = min_size(scene.strip_count, layout->strips.count - first), piece_count = 0;
    pack_count(pack, first);
    pack_count(pack, count);
    for (size_t i = first; i < first + count; i++) {
        const struct strip *strip = &layout->strips.items[i];
        pack_count(pack, strip->lanes.count);
        VEC_EACH (lane, &strip->lanes) {
            pieces.count = 0;
            if (piece_count < scene.most_pieces)
                viewport_fold_lane(scene.viewport, strip, lane, heap, &pieces);
            piece_count += pieces.count;
            pack_pieces(pack, layout, &pieces, &names);
        }
    }
    vec_free(heap, &pieces);
}

static void pack_counters(struct pack *pack, const struct timeline_layout *layout, struct viewport viewport)
{
    struct counter_levels levels = {0};
    pack_count(pack, layout->counters.count);
    VEC_EACH (counter, &layout->counters) {
        int64_t time_ns = layout->origin_ns;
        levels.count = 0;
        viewport_fold_counter(viewport, counter, pack->out.heap, &levels);
        pack_count(pack, levels.count);
        VEC_EACH (level, &levels) {
            pack_integer(pack, level->time_ns - time_ns);
            pack_real(pack, level->value);
            pack_real(pack, level->peak);
            time_ns = level->time_ns;
        }
    }
    vec_free(pack->out.heap, &levels);
}

// Where an arrow's end lies, as a change from the same end of the arrow before.
struct arrow_anchor {
    int64_t index, time_ns;
};

static void pack_anchor(struct pack *pack, const struct timeline_layout *layout, struct span_ref ref,
                        struct arrow_anchor *last)
{
    const struct strip *strip = &layout->strips.items[ref.track];
    pack_count(pack, ref.track);
    pack_count(pack, strip->lane_of[ref.index]);
    pack_integer(pack, ref.index - last->index);
    pack_integer(pack, strip->spans[ref.index].start_ns - last->time_ns);
    *last = (struct arrow_anchor){ref.index, strip->spans[ref.index].start_ns};
}

void pack_scene(struct pack *pack, const struct timeline_layout *layout, struct scene scene)
{
    pack_integer(pack, scene.viewport.window.start_ns - layout->origin_ns);
    pack_integer(pack, scene.viewport.window.end_ns - layout->origin_ns);
    pack_integer(pack, scene.viewport.grain_ns);
    pack_strips(pack, layout, scene);
    pack_counters(pack, layout, scene.viewport);

    struct arrows arrows = {0};
    struct arrow_anchor from = {0, layout->origin_ns}, to = from;
    viewport_arrows(scene.viewport, layout, scene.most_arrows, pack->out.heap, &arrows);
    pack_count(pack, arrows.count);
    VEC_EACH (arrow, &arrows) {
        pack_anchor(pack, layout, arrow->from, &from);
        pack_anchor(pack, layout, arrow->to, &to);
    }
    vec_free(pack->out.heap, &arrows);
}

// ---- Details

struct details_writer {
    struct pack *pack;
    const struct timeline_layout *layout;
    struct text_dictionary categories;
    struct args_store_reader reader;
    struct arguments_redactor arguments;
    uint32_t index;
};

static struct details_writer details_writer_of(struct pack *pack, const struct timeline_layout *layout)
{
    struct heap *heap = pack->out.heap;
    return (struct details_writer){pack,
                                   layout,
                                   {.numbers.heap = heap},
                                   {.args_store = &layout->worker->trace.args_store, .heap = heap},
                                   arguments_redactor_of(pack->redactor, pack->removals, heap)};
}

static void details_writer_deinit(struct details_writer *writer)
{
    dictionary_deinit(&writer->categories);
    for (size_t i = 0; i < COUNT_OF(writer->reader.copies); i++)
        heap_free(writer->reader.heap, writer->reader.copies[i].text);
}

static void pack_details(struct details_writer *writer, struct span_ref ref)
{
    const struct worker *worker = writer->layout->worker;
    struct span span = strip_span(&writer->layout->strips.items[ref.track], ref.index);
    pack_count(writer->pack, ref.track);
    pack_integer(writer->pack, (int64_t)ref.index - writer->index);
    writer->index = ref.index;
    pack_numbered_text(writer->pack, &writer->categories, &worker->trace.categories, span.category);
    static const enum attr_key keys[] = {ATTR_ARGS, ATTR_END_ARGS};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        int64_t offset = worker_attr_integer(worker, span.attrs, keys[i]);
        struct bytes json = offset == UNKNOWN ? BYTES("") : args_store_read(&writer->reader, offset);
        pack_bytes(writer->pack,
                   writer->pack->redactor && json.size ? redact_arguments(&writer->arguments, json) : json);
    }
}

struct stored_span {
    int64_t offset;
    struct span_ref ref;
};

static bool stored_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct stored_span *)a)->offset < ((const struct stored_span *)b)->offset;
}

void pack_window_details(struct pack *pack, const struct timeline_layout *layout, struct interval window)
{
    struct heap *heap = pack->out.heap;
    struct lane_pieces pieces = {0};
    VEC(struct stored_span) spans = {0};
    for (uint32_t s = 0; s < layout->strips.count; s++) {
        const struct strip *strip = &layout->strips.items[s];
        if (strip->kind == STRIP_PATH)
            continue;
        pieces.count = 0;
        VEC_EACH (lane, &strip->lanes)
            viewport_fold_lane((struct viewport){window, 0}, strip, lane, heap, &pieces);
        VEC_EACH (piece, &pieces) {
            int64_t offset = worker_attr_integer(layout->worker, strip->spans[piece->index].attrs, ATTR_ARGS);
            vec_push(heap, &spans, (struct stored_span){offset, {s, piece->index}});
        }
    }
    // In the file's order, so that each block of the args store is unpacked once.
    vec_sort(heap, &spans, stored_before, NULL);
    CLEANUP(details_writer_deinit) struct details_writer writer = details_writer_of(pack, layout);
    pack_count(pack, spans.count);
    VEC_EACH (span, &spans)
        pack_details(&writer, span->ref);
    vec_free(heap, &spans);
    vec_free(heap, &pieces);
}

void pack_span_details(struct pack *pack, const struct timeline_layout *layout, struct span_ref ref)
{
    CLEANUP(details_writer_deinit) struct details_writer writer = details_writer_of(pack, layout);
    bool exists = ref.track < layout->strips.count && ref.index < layout->strips.items[ref.track].count;
    pack_count(pack, exists);
    if (exists)
        pack_details(&writer, ref);
}

void pack_totals(struct pack *pack, const struct timeline_layout *layout, struct interval window)
{
    struct window_totals totals = {0};
    timeline_layout_totals(layout, window, pack->out.heap, &totals);
    pack_count(pack, totals.count);
    VEC_EACH (total, &totals) {
        pack_text(pack, worker_text(layout->worker, total->name));
        pack_integer(pack, total->calls);
        pack_integer(pack, total->total_ns);
    }
    vec_free(pack->out.heap, &totals);
}

static void pack_found(struct pack *pack, const struct timeline_layout *layout, struct span_ref ref)
{
    pack_count(pack, ref.index != NO_SPAN);
    if (ref.index != NO_SPAN)
        pack_anchor(pack, layout, ref, &(struct arrow_anchor){0, layout->origin_ns});
}

void pack_match(struct pack *pack, const struct timeline_layout *layout, struct span_search search)
{
    struct span_match match = timeline_layout_find(layout, search, pack->out.heap);
    pack_count(pack, match.count);
    pack_found(pack, layout, match.ref);
    pack_count(pack, match.ahead_count);
}

void pack_longest(struct pack *pack, const struct timeline_layout *layout, struct bytes name, struct interval window)
{
    pack_found(pack, layout, timeline_layout_longest(layout, name, window));
}
