// A batch's life, and how it joins the worker.
#include "read/trace_event/batch.h"

#include "io/json/mend.h"
#include "read/pytorch/metadata.h"

#include <stdlib.h>

// A trace whose names never repeat would leave a copy of them all in every batch.
enum { MOST_KEPT_STRINGS = 100000 };

static void *create(void *context)
{
    const struct loading *loading = context;
    struct batch *batch = malloc(sizeof *batch);
    if (!batch)
        return NULL;
    struct heap *heap = &batch->heap;
    *batch = (struct batch){.heap.account = loading->account,
                            .loading = loading,
                            .strings.heap = heap,
                            .categories.heap = heap,
                            .spellings.heap = heap,
                            .tracks_by_id.heap = heap,
                            .devices_by_id.heap = heap,
                            .scratch.heap = heap,
                            .sample_text.heap = heap};
    args_store_draft_init(&batch->arguments, heap);
    return batch;
}

static void destroy(void *own)
{
    struct batch *batch = own;
    args_store_draft_deinit(&batch->arguments);
    heap_deinit(&batch->heap);
    free(batch);
}

static bool clear(void *own)
{
    struct batch *batch = own;
    batch->items.count = batch->attrs.count = batch->memory.count = batch->marks.count = batch->namings.count = 0;
    batch->sample_events.count = batch->sample_text.count = 0;
    batch->event_count = batch->mark_count = 0;
    memset(batch->tallies, 0, sizeof batch->tallies);
    args_store_draft_clear(&batch->arguments);
    size_t texts = strpool_size(&batch->strings) + strpool_size(&batch->categories) + strpool_size(&batch->spellings);
    return texts + batch->tracks.count < MOST_KEPT_STRINGS;
}

static void seal(void *own) { args_store_draft_pack(&((struct batch *)own)->arguments); }

// ---- From the batch's ids to the worker's. Each is looked up when it is first used.

struct joining {
    struct batch *batch;
    struct worker *worker;
    int64_t arguments_base;
    struct loading *loading;
};

static ALWAYS_INLINE uint32_t join_string(const struct joining *j, uint32_t id)
{
    uint32_t *joined = &j->batch->strings_in_worker.items[id];
    if (UNLIKELY(!*joined) && id)
        *joined = worker_intern(j->worker, strpool_get(&j->batch->strings, id));
    return *joined;
}

static ALWAYS_INLINE uint32_t join_category(const struct joining *j, uint32_t id)
{
    uint32_t *joined = &j->batch->categories_in_worker.items[id];
    if (UNLIKELY(!*joined) && id)
        *joined = worker_category(j->worker, strpool_get(&j->batch->categories, id));
    return *joined;
}

static ALWAYS_INLINE uint32_t join_track(const struct joining *j, uint32_t id)
{
    struct batch_track *track = &j->batch->tracks.items[id];
    if (UNLIKELY(!track->in_worker))
        track->in_worker = 1 + worker_track(j->worker, join_string(j, track->pid), join_string(j, track->tid));
    return track->in_worker - 1;
}

static uint32_t join_attrs(const struct joining *j, uint32_t id)
{
    struct attr *list = &j->batch->attrs.items[id - 1];
    size_t count = 0;
    do {
        if (list[count].type == ATTR_TEXT)
            list[count].text = join_string(j, list[count].text);
        else if (list[count].key == ATTR_ARGS)
            list[count].integer += j->arguments_base;
    } while (!list[count++].last);
    return worker_add_attrs(j->worker, list, count);
}

static NEVER_INLINE void meet_role(const struct joining *j, struct track *track, enum role role)
{
    track->roles |= ROLES(role);
    j->loading->roles |= ROLES(role);
    vec_push(&j->worker->heap, &j->loading->clues.first_spans, (struct first_span){track->pid, role});
}

static NEVER_INLINE void meet_repeated_call(const struct joining *j, uint32_t track, int64_t correlation)
{
    struct worker *worker = j->worker;
    struct span_ref call = {track, (uint32_t)worker->trace.tracks.items[track].spans.count};
    vec_push(&worker->heap, &j->loading->clues.repeated_calls,
             (struct repeated_call){call, links_find(&worker->trace.links, correlation)});
}

static void join_items(const struct joining *j)
{
    struct worker *worker = j->worker;
    VEC_EACH (item, &j->batch->items) {
        struct span span = {item->start_ns,
                            item->end_ns,
                            join_string(j, item->name),
                            item->attrs ? join_attrs(j, item->attrs) : 0,
                            0,
                            join_category(j, item->category),
                            item->role};
        uint32_t index = join_track(j, item->track);
        if (UNLIKELY(index >= worker->trace.tracks.count))
            break;
        struct track *track = &worker->trace.tracks.items[index];
        if (UNLIKELY(!span_is(&span, track->roles)))
            meet_role(j, track, item->role);
        if (item->correlation && span_is(&span, ROLES(ROLE_CALL) | ROLES_DEVICE | ROLES(ROLE_SYNC)) &&
            UNLIKELY(!(span.link = links_add(&worker->trace.links, item->correlation, item->role == ROLE_CALL))))
            meet_repeated_call(j, index, item->correlation);
        if (LIKELY(item->kind == ITEM_SPAN))
            vec_push(&worker->heap, &track->spans, span);
        else if (item->kind == ITEM_END)
            worker_end_span(worker, index, span.name, span.attrs, item->start_ns, item->end_ns);
        else
            worker_begin_span(worker, index, span, item->kind == ITEM_ENDLESS, item->end_ns);
    }
}

static void join_naming(const struct joining *j, const struct naming *naming)
{
    uint32_t *name;
    int64_t *order;
    if (naming->of_process) {
        struct process *process = worker_process(j->worker, join_string(j, j->batch->tracks.items[naming->track].pid));
        if (!process)
            return;
        name = &process->name;
        order = &process->order;
    } else {
        uint32_t index = join_track(j, naming->track);
        if (index >= j->worker->trace.tracks.count)
            return;
        name = &j->worker->trace.tracks.items[index].name;
        order = &j->worker->trace.tracks.items[index].order;
    }
    if (naming->order != UNKNOWN)
        *order = naming->order;
    else if (naming->name)
        *name = join_string(j, naming->name);
}

static void join_marks(const struct joining *j)
{
    struct worker *worker = j->worker;
    VEC_EACH (event, &j->batch->memory) {
        event->track = join_track(j, event->track);
        event->device = join_string(j, event->device);
        vec_push(&worker->heap, &worker->trace.memory, *event);
    }
    bool wants_async = j->loading->needs & NEED_TIMELINE || !j->loading->span_count;
    VEC_EACH (mark, &j->batch->marks) {
        if (mark_is_async(mark) && !wants_async)
            continue;
        mark->track = join_track(j, mark->track);
        mark->name = join_string(j, mark->name);
        mark->series = join_string(j, mark->series);
        mark->category = join_category(j, mark->category);
        mark->attrs = mark->attrs ? join_attrs(j, mark->attrs) : 0;
        mark->id = mark->id < 0 ? -(int64_t)join_string(j, (uint32_t)-mark->id) : mark->id;
        vec_push(&worker->heap, &worker->trace.timeline.marks, *mark);
    }
}

static void join_samples(const struct joining *j)
{
    struct batch *batch = j->batch;
    struct json_cursor text;
    if (!batch->sample_events.count)
        return;
    if (!json_point_at(&text, &batch->sample_text)) {
        heap_fail(&j->worker->heap);
        return;
    }
    VEC_EACH (event, &batch->sample_events) {
        struct json_token object = {text.at + event->start, (uint32_t)event->size, JSON_OBJECT};
        stack_samples_add_event(&j->loading->samples, &object, event->offset);
    }
}

static bool commit(void *context, void *own)
{
    struct loading *loading = context;
    struct worker *worker = loading->worker;
    struct batch *batch = own;
    struct joining joining = {batch, worker,
                              args_store_add(&worker->trace.args_store, &worker->heap, &batch->arguments), loading};
    if (!vec_extend(&batch->heap, &batch->strings_in_worker, strpool_size(&batch->strings)) ||
        !vec_extend(&batch->heap, &batch->categories_in_worker, strpool_size(&batch->categories)) ||
        heap_failed(&batch->heap)) {
        heap_fail(&worker->heap);
        return false;
    }
    if ((loading->span_count += batch->items.count) >= NO_SPAN) {
        worker_notice(worker, NOTICE_input_damaged, 1, UNKNOWN, "it has more spans than the limit of 4,294,967,295");
        return false;
    }
    join_items(&joining);
    join_marks(&joining);
    join_samples(&joining);
    VEC_EACH (naming, &batch->namings)
        join_naming(&joining, naming);
    for (int kind = 0; kind < NOTICE_KINDS; kind++)
        if (batch->tallies[kind].count)
            worker_notice(worker, kind, batch->tallies[kind].count, batch->tallies[kind].first_offset, NULL);
    file_watch_count(&worker->builder->watch,
                     (uint64_t)(batch->event_count - batch->tallies[NOTICE_event_malformed].count));
    worker->event_count += batch->event_count;
    worker->trace.mark_count += batch->mark_count;
    return !heap_failed(&worker->heap);
}

static void member(void *context, const struct json_token *key, const struct json_token *value)
{
    const struct loading *loading = context;
    pytorch_read_member(loading->worker, key, value, loading->scanner);
}

static void sample_item(void *context, const struct json_token *key, const struct json_token *value, uint64_t offset)
{
    struct loading *loading = context;
    if (key)
        stack_samples_add_frame(&loading->samples, key, value);
    else
        stack_samples_add_sample(&loading->samples, value, offset);
}

struct event_handler batch_handler(struct loading *loading)
{
    return (struct event_handler){
        &loading->fields.schema, loading, create, destroy, clear, batch_add, seal, commit, member, sample_item};
}
