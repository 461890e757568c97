// The second pass over a plane. Pieces are decoded in rounds, and while one round is decoded one thread adds the round
// before it to the worker, in order. So the worker is the same on any number of threads.
#include "read/xla/lane.h"

enum { PIECES_PER_THREAD = 4 };
// Waking other threads for less costs more than it saves.
#define BYTES_WORTH_SHARING (256 * KIB)
// A trace whose stats never repeat would leave a copy of them all in the lanes.
enum { MOST_KEPT_SHAPES = 50000 };

struct pass {
    const struct plane_reading *reading;
    struct worker *worker;
    struct shape_meaning *type_meanings;
    VEC(const struct piece *) pieces; // those of this pass
    struct lane *lanes;
    size_t round_size;
    size_t first; // the first piece of the round that is being decoded
};

// ---- What shapes mean

static void read_facts(const struct pass *pass, struct bytes message, uint32_t tag, struct xla_event *event)
{
    const struct plane *plane = pass->reading->plane;
    struct buffer *text = &pass->reading->builder->scratch;
    struct pb_reader reader = pb_reader_of(message);
    for (struct xstat stat; stat_next(plane, &reader, tag, &stat);) {
        if (stat.type->fact == XLA_FACTS)
            continue;
        text->count = 0;
        stat_write(plane, &stat, text);
        event->facts[stat.type->fact] = worker_intern(pass->worker, buffer_bytes(text));
        event->present |= 1U << stat.type->fact;
    }
}

// A TPU's allocators have only a number.
static uint32_t allocator_of(const struct pass *pass, const struct xla_event *event)
{
    struct buffer *text = &pass->reading->builder->scratch;
    if (event->facts[FACT_ALLOCATOR])
        return event->facts[FACT_ALLOCATOR];
    text->count = 0;
    buffer_add_text(text, event->facts[FACT_DEVICE_INDEX] ? "device:" : "(unnamed)");
    buffer_add(text, worker_text(pass->worker, event->facts[FACT_DEVICE_INDEX]));
    return worker_intern(pass->worker, buffer_bytes(text));
}

static NEVER_INLINE struct shape_meaning learn_shape(const struct pass *pass, const struct lane *lane, uint32_t shape,
                                                     enum xla_line line, uint32_t module)
{
    const struct plane *plane = pass->reading->plane;
    struct worker *worker = pass->worker;
    struct shape_head head = {shape, false};
    struct bytes own = BYTES("");
    if (shape >= plane->event_types.count) {
        own = strpool_get(&lane->shapes, shape - (uint32_t)plane->event_types.count + 1);
        memcpy(&head, own.data, sizeof head);
        own = bytes_after(own, sizeof head);
    }
    const struct event_type *type = &plane->event_types.items[head.type];
    struct xla_event event = {.line = line,
                              .module = module,
                              .multiprocessors = pass->reading->multiprocessors,
                              .present = head.has_correlation << FACT_CORRELATION};
    if (line == LINE_TPU_OPS && type->display_name.size)
        event.facts[FACT_LONG_NAME] = worker_intern(worker, type->name);
    read_facts(pass, type->message, TYPE_STAT, &event);
    read_facts(pass, own, EVENT_STAT, &event);
    struct bytes name = type->display_name.size ? type->display_name
                        : type->name.size       ? type->name
                                                : BYTES("(unnamed)");
    event.name = event.facts[FACT_STEP_NAME] ? event.facts[FACT_STEP_NAME] : worker_intern(worker, name);
    return (struct shape_meaning){.meaning = xla_describe(pass->reading->builder, &event),
                                  .name = event.name,
                                  .module = module,
                                  .allocator = type->use == USE_SPAN ? 0 : allocator_of(pass, &event),
                                  .line = (uint8_t)line,
                                  .known = true};
}

static ALWAYS_INLINE const struct shape_meaning *meaning_of(const struct pass *pass, struct lane *lane, uint32_t shape,
                                                            enum xla_line line, uint32_t module)
{
    size_t types = pass->reading->plane->event_types.count;
    struct shape_meaning *memo = shape < types ? &pass->type_meanings[shape] : &lane->meanings.items[shape - types];
    if (UNLIKELY(!memo->known || memo->line != line || memo->module != module))
        *memo = learn_shape(pass, lane, shape, line, module);
    return memo;
}

// ---- Adding a lane to the worker

static void add_spans(const struct pass *pass, struct lane *lane, struct line line, int64_t arguments_base)
{
    struct xla_builder *builder = pass->reading->builder;
    struct track *track = &pass->worker->trace.tracks.items[line.track];
    if (!vec_reserve(&pass->worker->heap, &track->spans, lane->spans.count))
        return;
    VEC_EACH (from, &lane->spans) {
        uint32_t module = line.kind == LINE_TPU_OPS ? xla_module_at(builder, from->start_ns) : 0;
        const struct shape_meaning *shape = meaning_of(pass, lane, from->shape, line.kind, module);
        struct xla_meaning meaning = shape->meaning;
        uint32_t index = (uint32_t)track->spans.count++;
        track->spans.items[index] =
            (struct span){from->start_ns, from->end_ns, shape->name, meaning.attrs, 0, 0, meaning.role};
        if (from->correlation || from->arguments || meaning.may_mark_step)
            xla_apply(builder, (struct span_ref){line.track, index}, meaning, from->correlation,
                      from->arguments ? arguments_base + from->arguments - 1 : UNKNOWN);
    }
}

static void add_async_spans(const struct pass *pass, struct lane *lane, struct line line, int64_t arguments_base)
{
    struct worker *worker = pass->worker;
    worker->trace.mark_count += (int64_t)lane->spans.count;
    if (!(worker->needs & NEED_TIMELINE))
        return;
    VEC_EACH (from, &lane->spans) {
        struct attr arguments = {.integer = arguments_base + from->arguments - 1, .key = ATTR_ARGS};
        struct mark mark = {.time_ns = from->start_ns,
                            .end_ns = from->end_ns,
                            .id = (int64_t)worker->trace.timeline.marks.count,
                            .track = line.track,
                            .name = meaning_of(pass, lane, from->shape, line.kind, 0)->name,
                            .attrs = worker_add_attrs(worker, &arguments, from->arguments != 0),
                            .kind = MARK_ASYNC};
        vec_push(&worker->heap, &worker->trace.timeline.marks, mark);
    }
}

static void add_marks(const struct pass *pass, struct lane *lane, struct line line)
{
    struct worker *worker = pass->worker;
    struct buffer *text = &pass->reading->builder->scratch;
    worker->trace.mark_count += (int64_t)lane->memory.count;
    VEC_EACH (event, &lane->memory) {
        event->track = line.track;
        event->device = meaning_of(pass, lane, event->device, line.kind, 0)->allocator;
        vec_push(&worker->heap, &worker->trace.memory, *event);
    }
    VEC_EACH (arrow, &lane->arrows) {
        text->count = 0;
        buffer_add_text(text, "context ");
        buffer_add_integer(text, arrow->name);
        arrow->name = worker_intern(worker, buffer_bytes(text));
        arrow->category = worker_category(worker, BYTES("producer"));
        arrow->track = line.track;
        vec_push(&worker->heap, &worker->trace.timeline.marks, *arrow);
    }
}

static bool may_go_on(const struct pass *pass)
{
    return !pass->reading->fault->fault.kind && !heap_failed(&pass->worker->heap);
}

static void release(struct plane *plane, const struct piece *piece)
{
    if (piece->held && !--plane->slabs.items[piece->slab].pieces)
        buffer_deinit(&plane->slabs.items[piece->slab].bytes);
}

static void add_lane(const struct pass *pass, struct lane *lane)
{
    const struct plane_reading *reading = pass->reading;
    struct worker *worker = pass->worker;
    struct line line = reading->plane->lines.items[lane->piece->line];
    int64_t arguments_base = args_store_add(&worker->trace.args_store, &worker->heap, &lane->arguments);
    if (!vec_extend(&lane->heap, &lane->meanings, strpool_size(&lane->shapes)) || heap_failed(&lane->heap))
        heap_fail(&worker->heap);
    else if ((*reading->span_count += lane->spans.count) >= NO_SPAN)
        *reading->fault = (struct xspace_fault){{FAULT_DAMAGED, "it has more spans than the limit of 4,294,967,295"},
                                                lane->piece->offset};
    else
        *reading->fault = lane->fault;
    if (!may_go_on(pass))
        return;
    (line.kind == LINE_ASYNC ? add_async_spans : add_spans)(pass, lane, line, arguments_base);
    add_marks(pass, lane, line);
    worker_notice(worker, NOTICE_duration_negative, lane->negative.count, lane->negative.first_offset, NULL);
    worker_notice(worker, NOTICE_event_malformed, lane->malformed.count, lane->malformed.first_offset, NULL);
    worker->event_count += lane->event_count;
    release(reading->plane, lane->piece);
    if (strpool_size(&lane->shapes) > MOST_KEPT_SHAPES) {
        lane_deinit(lane);
        lane_init(lane, reading->plane, worker->needs, worker->heap.account);
    }
}

// ---- Rounds

static struct lane *lane_for(const struct pass *pass, size_t piece)
{
    return &pass->lanes[piece % (2 * pass->round_size)];
}

// The first job adds the previous round, and each other decodes a piece of this one.
static void do_job(void *argument, size_t job)
{
    const struct pass *pass = argument;
    if (job) {
        size_t piece = pass->first + job - 1;
        lane_decode(lane_for(pass, piece), pass->reading->source, pass->pieces.items[piece]);
    } else if (pass->first) {
        for (size_t piece = pass->first - pass->round_size;
             piece < min_size(pass->first, pass->pieces.count) && may_go_on(pass); piece++)
            add_lane(pass, lane_for(pass, piece));
    }
}

static void run_pass(struct pass *pass, bool of_modules)
{
    struct plane *plane = pass->reading->plane;
    size_t bytes = 0;
    pass->pieces.count = 0;
    VEC_EACH (piece, &plane->pieces)
        if ((plane->lines.items[piece->line].kind == LINE_MODULES) == of_modules &&
            vec_push(&plane->heap, &pass->pieces, piece))
            bytes += piece->size;
    struct thread_pool *pool = bytes < BYTES_WORTH_SHARING ? NULL : pass->reading->pool;
    for (pass->first = 0; pass->first < pass->pieces.count + pass->round_size && may_go_on(pass);
         pass->first += pass->round_size) {
        size_t left = pass->pieces.count - min_size(pass->first, pass->pieces.count);
        parallel_for(pool, 1 + min_size(left, pass->round_size), do_job, pass);
    }
}

static void list_modules(const struct pass *pass)
{
    struct xla_builder *builder = pass->reading->builder;
    struct map listed = {.heap = &pass->reading->plane->heap};
    xla_modules_clear(builder);
    VEC_EACH (line, &pass->reading->plane->lines)
        if (line->kind == LINE_MODULES && !(*map_at(&listed, line->track))++)
            xla_modules_add(builder, &pass->worker->trace.tracks.items[line->track]);
    xla_modules_close(builder);
}

void plane_add_events(const struct plane_reading *reading)
{
    struct plane *plane = reading->plane;
    size_t threads = thread_pool_size(reading->pool);
    struct pass pass = {.reading = reading,
                        .worker = reading->builder->worker,
                        .round_size = threads == 1 ? 1 : PIECES_PER_THREAD * threads};
    size_t lane_count = min_size(2 * pass.round_size, plane->pieces.count);
    pass.type_meanings = HEAP_ARRAY(&plane->heap, struct shape_meaning, plane->event_types.count);
    pass.lanes = HEAP_ARRAY(&plane->heap, struct lane, lane_count);
    if (heap_failed(&plane->heap))
        return;
    for (size_t i = 0; i < lane_count; i++)
        lane_init(&pass.lanes[i], plane, pass.worker->needs, plane->heap.account);
    run_pass(&pass, true); // an op's name needs its module
    list_modules(&pass);
    run_pass(&pass, false);
    for (size_t i = 0; i < lane_count; i++)
        lane_deinit(&pass.lanes[i]);
}
