// Groups the tracks into planes by process, and turns the facts that each span carries into its role and attributes.
#include "read/xla/json.h"

#include "base/sort.h"
#include "base/text.h"

// The limits on events that XLA's converter has had. Nothing in a file says that it met one.
static const size_t caps[] = {1000000, 5000000};

void xla_adjust_json_candidate(const struct probe *probe, struct candidate *candidate)
{
    struct bytes plain = bytes_of(candidate->identity); // without a suffix for compression
    candidate->is_spare =
        strcmp(candidate->worker, "perfetto_trace") == 0 && bytes_starts(bytes_of(probe->name), "perfetto_trace.json");
    candidate->replaces_spares = bytes_ends(plain, ".trace.json") && !bytes_ends(plain, ".pt.trace.json");
}

static bool is_xla(const struct worker *worker)
{
    VEC_EACH (process, &worker->builder->processes)
        if (xla_is_plane_name(worker_text(worker, process->name)))
            return true;
    return false;
}

static void check_cap(struct worker *worker)
{
    size_t count = 0;
    VEC_EACH (track, &worker->trace.tracks)
        count += track->spans.count;
    for (size_t i = 0; i < COUNT_OF(caps); i++)
        if (count == caps[i])
            worker_notice(worker, NOTICE_input_capped, 1, UNKNOWN,
                          heap_format(&worker->heap, "it has exactly %zu,000,000 events, so it was probably cut",
                                      count / 1000000));
}

// The tracks of one process.
struct json_plane {
    struct process process;
    uint32_t pid;
    VEC(uint32_t) tracks;
};

struct json_capture {
    struct xla_builder builder;
    VEC(struct json_plane) planes;
};

// A plane with a name comes first, so that it keeps its device's number.
static bool plane_before(const void *left, const void *right, const void *worker)
{
    const struct json_plane *a = left, *b = right;
    if (!a->process.name != !b->process.name)
        return a->process.name;
    return text_compare_natural(worker_text(worker, a->pid), worker_text(worker, b->pid)) < 0;
}

static bool line_before(const void *left, const void *right, const void *context)
{
    const struct worker *worker = context;
    const struct track *tracks = worker->trace.tracks.items;
    return text_compare_natural(worker_text(worker, tracks[*(const uint32_t *)left].tid),
                                worker_text(worker, tracks[*(const uint32_t *)right].tid)) < 0;
}

// They are sorted, since the order in which the reader met the tracks depends on the size of its chunks.
static void gather_planes(struct json_capture *capture)
{
    struct xla_builder *builder = &capture->builder;
    struct worker *worker = builder->worker;
    struct map numbers = {.heap = &builder->heap};
    for (uint32_t i = 0; i < worker->trace.tracks.count; i++) {
        uint32_t pid = worker->trace.tracks.items[i].pid;
        const struct process *process = worker_process(worker, pid);
        struct json_plane *plane =
            process ? map_item(&numbers, pid, &capture->planes, (struct json_plane){*process, pid, {0}}) : NULL;
        if (plane)
            vec_push(&builder->heap, &plane->tracks, i);
    }
    vec_sort(&builder->heap, &capture->planes, plane_before, worker);
    VEC_EACH (plane, &capture->planes)
        vec_sort(&builder->heap, &plane->tracks, line_before, worker);
}

// The converter's pids are its own invention. The model wants a device's number.
static void rename_planes(struct json_capture *capture)
{
    struct worker *worker = capture->builder.worker;
    map_deinit(&worker->builder->tracks_by_id);
    map_deinit(&worker->builder->processes_by_id);
    worker->builder->tracks_by_id = worker->builder->processes_by_id = (struct map){.heap = &worker->heap};
    worker->builder->processes.count = 0;
    VEC_EACH (plane, &capture->planes) {
        struct bytes name = worker_text(worker, plane->process.name);
        plane->pid = xla_claim_pid(&capture->builder, name.size ? name : worker_text(worker, plane->pid));
        struct process *process = worker_process(worker, plane->pid);
        if (process)
            *process = plane->process;
        VEC_EACH (index, &plane->tracks) {
            struct track *track = &worker->trace.tracks.items[*index];
            track->pid = plane->pid;
            *map_at(&worker->builder->tracks_by_id, map_pair(track->pid, track->tid)) = *index + 1;
        }
    }
}

static void adopt_span(struct xla_builder *builder, struct span_ref ref, enum xla_line line)
{
    const struct worker *worker = builder->worker;
    const struct span *span = worker_span(worker, ref);
    struct xla_event event = {.line = line, .name = span->name};
    int64_t correlation = 0, arguments = UNKNOWN;
    for (const struct attr *attr = span->attrs ? &worker->trace.attrs.items[span->attrs - 1] : NULL; attr;
         attr = attr->last ? NULL : attr + 1) {
        if (attr->key == ATTR_ARGS)
            arguments = attr->integer;
        if (attr->key < ATTR_KEYS)
            continue;
        event.present |= 1U << (attr->key - ATTR_KEYS);
        if (attr->type == ATTR_INTEGER)
            correlation = attr->integer;
        else
            event.facts[attr->key - ATTR_KEYS] = attr->text;
    }
    event.module = line == LINE_TPU_OPS ? xla_module_at(builder, span->start_ns) : 0;
    xla_apply(builder, ref, xla_describe(builder, &event), correlation, arguments);
}

static void adopt_plane(struct xla_builder *builder, const struct json_plane *plane)
{
    const struct worker *worker = builder->worker;
    const struct track *tracks = worker->trace.tracks.items;
    struct bytes name = worker_text(worker, plane->process.name);
    xla_modules_clear(builder);
    VEC_EACH (index, &plane->tracks)
        if (xla_line_of(name, worker_text(worker, tracks[*index].name)) == LINE_MODULES)
            xla_modules_add(builder, &tracks[*index]);
    xla_modules_close(builder);
    VEC_EACH (index, &plane->tracks) {
        enum xla_line line = xla_line_of(name, worker_text(worker, tracks[*index].name));
        for (uint32_t i = 0; line != LINE_OTHER && i < tracks[*index].spans.count; i++)
            adopt_span(builder, (struct span_ref){*index, i}, line);
    }
}

void xla_adopt_json(struct worker *worker)
{
    if (heap_failed(&worker->heap) || !is_xla(worker))
        return;
    struct json_capture capture = {0};
    xla_builder_init(&capture.builder, worker);
    check_cap(worker);
    gather_planes(&capture);
    rename_planes(&capture);
    VEC_EACH (plane, &capture.planes)
        adopt_plane(&capture.builder, plane);
    xla_mark_steps(&capture.builder);
    xla_builder_deinit(&capture.builder);
}
