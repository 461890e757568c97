#include "model/worker.h"

#include <math.h>

void worker_init(struct worker *worker, const char *file, unsigned needs, struct account *account)
{
    struct heap *heap = &worker->heap;
    *worker = (struct worker){
        .heap.account = account,
        .needs = needs,
        .file = file,
        .rank = UNKNOWN,
        .world_size = UNKNOWN,
        .notices.heap = heap,
        .strings.heap = heap,
        .trace.categories.heap = heap,
        .totals.paths.heap = heap,
        .trace.links.pages_by_id.heap = heap,
        .tracks_by_id.heap = heap,
        .processes_by_id.heap = heap,
        .extent = {UNKNOWN, UNKNOWN},
        .trace.work_extent = {UNKNOWN, UNKNOWN},
    };
    samples_init(&worker->samples, heap);
}

void worker_deinit(struct worker *worker) { heap_deinit(&worker->heap); }

uint32_t worker_intern(struct worker *worker, struct bytes text)
{
    return strpool_intern_valid(&worker->strings, text);
}

uint32_t worker_category(struct worker *worker, struct bytes text)
{
    uint32_t id = strpool_intern_valid(&worker->trace.categories, text);
    return id < MOST_CATEGORIES ? id : 0;
}

uint32_t worker_track(struct worker *worker, uint32_t pid, uint32_t tid)
{
    struct track *track = map_item(&worker->tracks_by_id, map_pair(pid, tid), &worker->trace.tracks,
                                   (struct track){.pid = pid, .tid = tid});
    return track ? (uint32_t)(track - worker->trace.tracks.items) : 0;
}

struct process *worker_process(struct worker *worker, uint32_t pid)
{
    return map_item(&worker->processes_by_id, pid, &worker->processes, (struct process){0});
}

void worker_begin_span(struct worker *worker, uint32_t track, struct span span, bool endless, int64_t offset)
{
    struct track *on = &worker->trace.tracks.items[track];
    struct edge edge = {
        endless ? EDGE_ENDLESS : EDGE_BEGIN, span.name, (uint32_t)on->spans.count, 0, span.start_ns, offset};
    span.end_ns = span.start_ns;
    if (vec_push(&worker->heap, &on->spans, span))
        vec_push(&worker->heap, &on->edges, edge);
}

static size_t list_length(const struct worker *worker, uint32_t attrs)
{
    size_t length = attrs != 0;
    while (length && !worker->trace.attrs.items[attrs + length - 2].last)
        length++;
    return length;
}

// Room for a new list at the end, whose id is stored in `*attrs`.
static struct attr *add_list(struct worker *worker, size_t count, uint32_t *attrs)
{
    *attrs = 0;
    if (worker->trace.attrs.count + count >= UINT32_MAX)
        heap_fail(&worker->heap);
    else if (count && vec_reserve(&worker->heap, &worker->trace.attrs, count))
        *attrs = (uint32_t)(worker->trace.attrs.count += count) - (uint32_t)count + 1;
    return *attrs ? &worker->trace.attrs.items[*attrs - 1] : NULL;
}

uint32_t worker_add_attrs(struct worker *worker, const struct attr *attrs, size_t count)
{
    uint32_t id;
    struct attr *list = add_list(worker, count, &id);
    for (size_t i = 0; list && i < count; i++) {
        list[i] = attrs[i];
        list[i].last = i + 1 == count;
    }
    return id;
}

uint32_t worker_prepend_attr(struct worker *worker, struct attr attr, uint32_t attrs)
{
    size_t length = list_length(worker, attrs);
    uint32_t id;
    struct attr *list = add_list(worker, 1 + length, &id);
    if (list) {
        list[0] = attr;
        list[0].last = !length;
        if (length)
            memcpy(list + 1, &worker->trace.attrs.items[attrs - 1], length * sizeof *list);
    }
    return id;
}

uint32_t worker_merge_attrs(struct worker *worker, uint32_t begin, uint32_t end)
{
    if (!begin || !end)
        return begin ? begin : end;
    size_t first = list_length(worker, end), second = list_length(worker, begin);
    uint32_t id;
    struct attr *list = add_list(worker, first + second, &id);
    for (size_t i = 0; list && i < first; i++) {
        list[i] = worker->trace.attrs.items[end - 1 + i];
        list[i].key = list[i].key == ATTR_ARGS ? ATTR_END_ARGS : list[i].key;
        list[i].last = false;
    }
    if (list)
        memcpy(list + first, &worker->trace.attrs.items[begin - 1], second * sizeof *list);
    return id;
}

void worker_notice(struct worker *worker, enum notice_kind kind, int64_t count, int64_t offset, const char *detail)
{
    notices_add(&worker->notices, (struct notice){kind, count, offset, worker->file, detail});
}

unsigned worker_traits(const struct worker *worker)
{
    return (worker->trace.roles & ROLES_WORK && !worker->trace.conventions.ops_stated ? TRAIT_OPERATORS : 0) |
           (worker->trace.roles & ROLES_DEVICE ? TRAIT_DEVICE : 0) |
           (totals_exist(&worker->totals) ? TRAIT_TOTALS : 0) | (worker->samples.weights.count ? TRAIT_SAMPLES : 0);
}

bool worker_has_data(const struct worker *worker)
{
    return worker->trace.span_count || worker->trace.mark_count || worker->samples.weights.count ||
           totals_exist(&worker->totals) || worker->trials.measurements.count;
}

const struct attr *worker_attr(const struct worker *worker, uint32_t attrs, enum attr_key key)
{
    if (!attrs)
        return NULL;
    const struct attr *attr = &worker->trace.attrs.items[attrs - 1];
    while (attr->key != key && (!attr->last || attr->key == ATTR_SHARED))
        attr = attr->last ? &worker->trace.attrs.items[attr->integer - 1] : attr + 1;
    return attr->key == key ? attr : NULL;
}

int64_t worker_attr_integer(const struct worker *worker, uint32_t attrs, enum attr_key key)
{
    const struct attr *attr = worker_attr(worker, attrs, key);
    return attr && attr->type == ATTR_INTEGER ? attr->integer : UNKNOWN;
}

double worker_attr_real(const struct worker *worker, uint32_t attrs, enum attr_key key)
{
    const struct attr *attr = worker_attr(worker, attrs, key);
    return !attr || attr->type == ATTR_TEXT ? NAN : attr->type == ATTR_REAL ? attr->real : (double)attr->integer;
}

uint32_t worker_attr_text(const struct worker *worker, uint32_t attrs, enum attr_key key)
{
    const struct attr *attr = worker_attr(worker, attrs, key);
    return attr && attr->type == ATTR_TEXT ? attr->text : 0;
}
