// ESMF's binary traces: a stream for each PET.
//
// A whole stream ends with its totals, so its calls are only skimmed unless their spans are needed. One that turns out
// to lack totals is read a second time, and its calls are replayed.
#include "read/esmf/ctf.h"
#include "read/esmf/esmf.h"
#include "read/esmf/regions.h"

#include <stdio.h>

enum { LONGEST_PATH_IN_A_NOTICE = 400 };
#define UNKNOWN_KIB UINT32_MAX

struct stream_pass {
    struct worker *worker;
    struct packet_reader packets;
    struct region_names names;
    struct call_replay replay;
    bool is_first; // the first pass also takes the totals, memory and clock; a second takes only calls
    int64_t wrapped_count, wrapped_offset;
};

static bool sniff(struct probe *probe)
{
    int64_t pet = pet_in_name(probe->name, "esmf_stream_");
    if (pet == UNKNOWN) {
        // Other tracers, such as LTTng, write the same magic number.
        if (!bytes_starts(probe->head, PACKET_MAGIC) ||
            (!packet_version(probe->head) && metadata_beside(probe->scratch, probe->file).kind != METADATA_ESMF))
            return false;
    }
    struct packet_header header = {0};
    if (!packet_header_read(probe->head, &header).kind)
        pet = header.pet;
    if (pet == UNKNOWN)
        probe_add_candidate(probe); // reading it will say what is wrong
    else
        add_pet_candidate(probe, pet, FROM_STREAM);
    return true;
}

// ---- Events

static int64_t duration_at(struct stream_pass *pass, const struct ctf_event *event, size_t at)
{
    uint64_t value = unsigned_at(event->payload + at, 8);
    if (value <= INT64_MAX)
        return (int64_t)value;
    if (!pass->wrapped_count++)
        pass->wrapped_offset = event->offset;
    return 0;
}

static void add_profile(struct stream_pass *pass, const struct ctf_event *event)
{
    size_t parent_index = 2 * unsigned_at(event->payload + 2, 2);
    struct esmf_region *region = region_of_id(&pass->names, event->payload);
    if (!region)
        return;
    uint32_t parent = parent_index < pass->names.regions.count ? pass->names.regions.items[parent_index].path : 0;
    region->has_profile = true;
    if ((region->path = region_path(pass->worker, parent, region->name)))
        path_totals_add(&pass->worker->totals.own.items[region->path],
                        (struct path_totals){.calls = (int64_t)unsigned_at(event->payload + 24, 4),
                                             .total_ns = duration_at(pass, event, 8),
                                             .self_ns = duration_at(pass, event, 16),
                                             .max_ns = duration_at(pass, event, 32),
                                             .min_ns = duration_at(pass, event, 40)});
}

static void add_memory(struct stream_pass *pass, const struct ctf_event *event)
{
    static const char *const series[] = {"virtual bytes", "resident bytes"};
    struct worker *worker = pass->worker;
    for (size_t i = 0; i < COUNT_OF(series); i++) {
        uint64_t kib = unsigned_at(event->payload + 4 * i, 4);
        worker->trace.mark_count += kib != UNKNOWN_KIB;
        if (kib != UNKNOWN_KIB && worker->needs & NEED_TIMELINE)
            vec_push(&worker->heap, &worker->trace.timeline.marks,
                     (struct mark){.time_ns = event->time_ns,
                                   .value = (double)(kib * KIB),
                                   .track = pass->replay.track,
                                   .name = worker_intern(worker, BYTES("memory")),
                                   .series = worker_intern(worker, bytes_of(series[i])),
                                   .kind = MARK_COUNTER});
    }
    uint64_t resident_kib = unsigned_at(event->payload + 4, 4);
    int64_t level_bytes = (int64_t)(resident_kib * KIB);
    if (resident_kib != UNKNOWN_KIB &&
        (!worker->trace.memory.count || vec_last(&worker->trace.memory)->allocated_bytes != level_bytes))
        vec_push(&worker->heap, &worker->trace.memory,
                 (struct memory_event){.time_ns = event->time_ns,
                                       .bytes = UNKNOWN,
                                       .address = UNKNOWN,
                                       .allocated_bytes = level_bytes,
                                       .reserved_bytes = UNKNOWN,
                                       .track = pass->replay.track,
                                       .device = worker_intern(worker, BYTES("host"))});
}

static void add_clock(struct stream_pass *pass, const struct ctf_event *event)
{
    struct worker *worker = pass->worker;
    const unsigned char *date = (const unsigned char *)event->payload;
    worker->trace.mark_count++;
    if (!(worker->needs & NEED_TIMELINE))
        return;
    char text[32];
    (void)snprintf(text, sizeof text, "%04u-%02u-%02u %02u:%02u:%02u", (uint16_t)unsigned_at(event->payload, 2),
                   date[2], date[3], date[4], date[5], date[6]);
    vec_push(&worker->heap, &worker->trace.timeline.marks,
             (struct mark){.time_ns = event->time_ns,
                           .track = pass->replay.track,
                           .name = worker_intern(worker, bytes_of(text)),
                           .category = worker_category(worker, BYTES("model clock")),
                           .kind = MARK_INSTANT,
                           .scope = 'p'});
}

static void take_event(struct stream_pass *pass, const struct ctf_event *event)
{
    struct region_names *names = &pass->names;
    bool replays = !pass->packets.skips_calls, has_phases = names->version == VERSION_0_4;
    if (event->kind == EVENT_ENTER && replays)
        replay_enter(&pass->replay, region_of_id(names, event->payload), event);
    else if (event->kind == EVENT_EXIT && replays)
        replay_exit(&pass->replay, region_of_id(names, event->payload), event);
    else if (event->kind == EVENT_PHASE_ENTER && has_phases)
        replay_enter(&pass->replay, region_of_phase(names, event), event);
    else if (event->kind == EVENT_PHASE_EXIT && has_phases)
        replay_exit(&pass->replay, region_of_phase(names, event), event);
    else if (event->kind == EVENT_DEFINE)
        region_names_define(names, event);
    else if (event->kind == EVENT_COMPONENT)
        region_names_add_component(names, event);
    else if (event->kind == EVENT_PROFILE && pass->is_first)
        add_profile(pass, event);
    else if (event->kind == EVENT_MEMORY && pass->is_first)
        add_memory(pass, event);
    else if (event->kind == EVENT_CLOCK && pass->is_first)
        add_clock(pass, event);
}

// ---- Passes

// Returns the path that was open at the end, or 0.
static uint32_t run_pass(struct stream_pass *pass, struct window *window, enum trace_version version)
{
    pass->packets = (struct packet_reader){
        .window = window, .version = version, .skips_calls = !pass->replay.gives_spans && !pass->replay.gives_totals};
    pass->names = (struct region_names){.worker = pass->worker, .version = version};
    pass->replay.names = &pass->names;
    for (struct ctf_event event; !heap_failed(&pass->worker->heap) && packets_next(&pass->packets, &event);)
        take_event(pass, &event);
    return replay_finish(&pass->replay, pass->packets.last_ns);
}

static bool has_all_profiles(const struct stream_pass *pass)
{
    VEC_EACH (region, &pass->names.regions)
        if (region->is_defined && !region->has_profile)
            return false;
    return totals_exist(&pass->worker->totals);
}

static struct error *replay_again(const struct input_file *input, const struct stream_pass *first, uint32_t *open_path)
{
    struct worker *worker = first->worker;
    CLEANUP(window_deinit) struct window window;
    struct error *err = window_open(&window, &worker->heap, input->file, SOURCE_BINARY);
    if (err)
        return err;
    worker->totals = (struct totals){.paths.heap = &worker->heap};
    struct stream_pass second = {.worker = worker, .replay = {.track = first->replay.track, .gives_totals = true}};
    *open_path = run_pass(&second, &window, first->packets.version);
    return NULL;
}

static void notice_incomplete(struct worker *worker, uint32_t open_path)
{
    CLEANUP(buffer_deinit) struct buffer path = {.heap = &worker->heap};
    pathtree_write(&worker->totals.paths, &worker->strings, open_path, &path);
    const char *text = buffer_text(&path), *end = text + strlen(text);
    const char *shown = end - text > LONGEST_PATH_IN_A_NOTICE ? strchr(end - LONGEST_PATH_IN_A_NOTICE, ';') : NULL;
    worker->totals.partial = true;
    worker_notice(worker, NOTICE_stream_incomplete, 1, UNKNOWN,
                  open_path
                      ? heap_format(&worker->heap, "it ends inside %s%s", shown ? "..." : "", shown ? shown : text)
                      : "it lacks some of its totals");
}

static struct error *nothing_timed(const struct packet_reader *packets)
{
    if (packets->fault.kind == FAULT_DAMAGED || (packets->fault.kind && !packets->event_count))
        return error_new("byte %llu: %s, before any timing", (unsigned long long)packets->fault_offset,
                         packets->fault.reason);
    if (packets->version == VERSION_0_4)
        return error_new("it has no timed region");
    return error_new("it has no timings: %s did not reach ESMF_Finalize, which writes them; with "
                     "ESMF_RUNTIME_TRACE=ON they would have been kept",
                     packets->fault.kind ? "the file was cut short, or the run" : "the run");
}

static struct error *read_events(const struct input_file *input, struct window *window, enum trace_version version,
                                 struct worker *worker, uint32_t track)
{
    bool is_old = version == VERSION_0_4;
    struct stream_pass pass = {
        .worker = worker,
        .replay = {.track = track, .gives_spans = worker->needs & NEEDS_ANY_SPANS, .gives_totals = is_old},
        .is_first = true};
    uint32_t open_path = run_pass(&pass, window, version);
    bool is_whole = is_old ? !open_path : has_all_profiles(&pass);
    struct error *err = NULL;
    if (!is_old && !is_whole && pass.packets.has_calls)
        err = replay_again(input, &pass, &open_path);
    else
        notice_wrapped(worker, pass.wrapped_count, pass.wrapped_offset);
    if (err || !totals_exist(&worker->totals))
        return err ? err : nothing_timed(&pass.packets);
    if (!is_whole)
        notice_incomplete(worker, open_path);
    worker_notice_fault(worker, pass.packets.fault, pass.packets.fault_offset);
    worker->totals.partial |= is_old && pass.packets.fault.kind;
    worker->event_count = pass.packets.event_count;
    worker->extent = (struct interval){pass.packets.first_ns, max_i64(pass.packets.first_ns, pass.packets.last_ns)};
    return NULL;
}

// ---- The stream

static struct error *find_version(const struct input_file *input, struct bytes head, struct worker *worker,
                                  enum trace_version *version)
{
    struct esmf_metadata metadata = metadata_beside(&worker->heap, input->file);
    *version = metadata.kind == METADATA_MISSING ? packet_version(head) : metadata.version;
    if (metadata.kind == METADATA_FOREIGN)
        return error_new("the file `metadata` beside it has no esmf_trace_version, so this is not ESMF's trace");
    if (metadata.kind == METADATA_ESMF && !*version)
        return error_new("its trace version is \"%s\", but only 0.4 (ESMF 7.1) and 0.6 (from ESMF 8.0) are known",
                         metadata.stated);
    if (!*version)
        return error_new(
            "there is no file `metadata` beside it, and its start matches no known version of ESMF's trace");
    worker_notice(worker, NOTICE_metadata_missing, metadata.kind == METADATA_MISSING, UNKNOWN, NULL);
    return NULL;
}

static uint32_t add_track(struct worker *worker, const struct packet_header *header)
{
    uint32_t pet = worker_intern(worker, bytes_of(heap_format(&worker->heap, "%lld", (long long)header->pet)));
    uint32_t track = worker_track(worker, pet, pet);
    struct process *process = worker_process(worker, pet);
    if (process)
        process->name = worker_intern(worker, bytes_of(heap_format(&worker->heap, "PET %lld", (long long)header->pet)));
    return track;
}

static struct error *read_stream(const struct input_file *input, const struct read_options *options,
                                 struct worker *worker)
{
    CLEANUP(window_deinit) struct window window;
    struct error *err = window_open(&window, &worker->heap, input->file, SOURCE_BINARY);
    if (err)
        return err;
    window.source.progress_bytes = options->progress_bytes;
    window_need(&window, PROBE_HEAD_BYTES);
    struct bytes head = window.unread;
    if (heap_failed(&worker->heap))
        return error_no_memory();
    if (!head.size && !window.source.fault.kind)
        return error_new("it is empty: the PET did not reach ESMF_Finalize, and had not filled a packet; with "
                         "ESMF_RUNTIME_TRACE=ON and ESMF_RUNTIME_TRACE_FLUSH=EAGER more would have been kept");
    struct packet_header header = {0};
    struct fault fault = packet_header_read(head, &header);
    if (fault.kind)
        return error_new("byte 0: %s", fault.reason);
    enum trace_version version;
    if ((err = find_version(input, head, worker, &version)))
        return err;
    worker->rank = header.pet;
    worker->host = worker_intern(worker, header.host);
    uint32_t track = add_track(worker, &header);
    return heap_failed(&worker->heap) ? error_no_memory() : read_events(input, &window, version, worker, track);
}

const struct reader esmf_stream_reader = {
    .format = "esmf", .sniff = sniff, .read = read_stream, .accepts_incomplete = true, .warns_of_duplicates = true};
