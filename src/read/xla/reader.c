// The protobuf of XLA's profiler, which JAX, TensorFlow and PyTorch/XLA share.
#include "read/xla/lane.h"

#include <math.h>

// A piece, its events and their shapes should stay in a core's cache. As JSON, arguments are many times larger.
#define PIECE_BYTES (128 * KIB)
#define PIECE_BYTES_WITH_ARGUMENTS (32 * KIB)
// Where XLA's own viewer puts the host: after the devices.
enum { HOST_ORDER = 701 };

// ---- Recognising it

static bool starts_with_plane(struct bytes head)
{
    struct pb_reader reader = pb_reader_of(head);
    struct pb_field field;
    if (!pb_next_head(&reader, &field) || field.tag != SPACE_PLANE)
        return false;
    while (pb_next(&reader, &field) && field.tag == PLANE_ID)
        continue;
    return !reader.fault && field.tag == PLANE_NAME &&
           (bytes_starts(field.bytes, "/host:") || bytes_starts(field.bytes, "/device:"));
}

static bool sniff(struct probe *probe)
{
    struct bytes name = bytes_of(probe->name);
    if (!probe->given && bytes_ends(name, ".hlo_proto.pb")) // a cache of XProf's
        return true;
    if (!bytes_ends(name, ".xplane.pb") && !bytes_ends(name, ".xplane.pb.gz") && !bytes_ends(name, ".xplane.pb.zst") &&
        !starts_with_plane(probe->head))
        return false;
    struct candidate *candidate = probe_add_candidate(probe);
    struct bytes stem = candidate ? bytes_of(candidate->identity) : BYTES("");
    if (candidate && bytes_drop_suffix(&stem, ".xplane.pb")) {
        // The JSON beside it is the same worker, with less.
        candidate->identity = heap_format(probe->heap, "%.*s.trace.json", BYTES_ARG(stem));
        candidate->input.preference = -1;
        candidate->replaces_spares = true;
    }
    return true;
}

// ---- Planes

struct space {
    struct xla_builder builder;
    struct source source;
    const struct read_options *options;
    size_t span_count;
    int64_t start_ns;       // of the capture, since 1970; 0 if unknown
    int64_t latest_line_ns; // the greatest timestamp of a line
    struct xspace_fault fault;
};

static int64_t count_of(const struct plane *plane, const struct xstat *stat)
{
    return stat_integer(plane, stat) < 0 ? UNKNOWN : stat_integer(plane, stat);
}

static double peak_of(const struct plane *plane, const struct xstat *stat)
{
    return isfinite(stat_real(plane, stat)) ? fmax(stat_real(plane, stat), 0) : 0;
}

// A GPU's `memory_bandwidth` is left out: on ROCm it is half of the real one.
static struct device read_plane_stats(struct space *space, const struct plane *plane)
{
    struct worker *worker = space->builder.worker;
    struct device device = {0, xla_device_number(plane->name), UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, 0, 0};
    struct bytes vendor = BYTES(""), text;
    struct pb_reader reader = pb_reader_of(buffer_bytes(&plane->rest));
    for (struct xstat stat; stat_next(plane, &reader, PLANE_STAT, &stat);) {
        struct bytes key = stat.type->name;
        if ((bytes_is(key, "device_type_string") || bytes_is(key, "gpu_device_name")) && stat_text(plane, &stat, &text))
            device.name = worker_intern(worker, text);
        else if (bytes_is(key, "device_vendor") && stat_text(plane, &stat, &text))
            vendor = text;
        else if (bytes_is(key, "memory_size"))
            device.memory_bytes = count_of(plane, &stat);
        else if (bytes_is(key, "core_count"))
            device.multiprocessors = count_of(plane, &stat);
        else if (bytes_is(key, "compute_cap_major"))
            device.compute_major = count_of(plane, &stat);
        else if (bytes_is(key, "compute_cap_minor"))
            device.compute_minor = count_of(plane, &stat);
        else if (bytes_is(key, "peak_teraflops_per_second"))
            device.peak_tflops = peak_of(plane, &stat);
        else if (bytes_is(key, "peak_hbm_bw_gigabytes_per_second"))
            device.peak_gbps = peak_of(plane, &stat);
        else if (bytes_is(key, "profile_start_time") && count_of(plane, &stat) < TIME_LIMIT_NS)
            space->start_ns = max_i64(count_of(plane, &stat), 0);
    }
    if (!device.name && vendor.size)
        device.name = worker_intern(worker, bytes_of(heap_format(&space->builder.heap, "%.*s GPU", BYTES_ARG(vendor))));
    return device;
}

static void add_tracks(struct space *space, struct plane *plane)
{
    struct worker *worker = space->builder.worker;
    struct buffer tid = {.heap = &plane->heap};
    uint32_t pid = xla_claim_pid(&space->builder, plane->name);
    bool on_device = bytes_starts(plane->name, "/device:");
    struct process *process = worker_process(worker, pid);
    if (process)
        *process =
            (struct process){worker_intern(worker, plane->name), on_device ? add_saturating(plane->id, 1) : HOST_ORDER};
    VEC_EACH (line, &plane->lines) {
        tid.count = 0;
        buffer_add_integer(&tid, line->id);
        line->track = worker_track(worker, pid, worker_intern(worker, buffer_bytes(&tid)));
        if (heap_failed(&worker->heap))
            return;
        struct track *track = &worker->trace.tracks.items[line->track];
        track->name = line->name ? worker_intern(worker, bytes_of(line->name)) : track->name;
        track->order = on_device ? line->id : line->track;
        space->latest_line_ns = max_i64(space->latest_line_ns, line->timestamp_ns);
    }
    VEC_EACH (line, &plane->lines)
        line->kind = xla_line_of(plane->name, worker_text(worker, worker->trace.tracks.items[line->track].name));
}

// Returns false if a fault left the worker with a part of the plane.
static bool add_plane(struct space *space, struct plane *plane)
{
    struct worker *worker = space->builder.worker;
    enum pb_fault fault = plane_read_types(plane);
    if (fault)
        space->fault = (struct xspace_fault){{FAULT_DAMAGED, "the names in the plane that starts here are damaged"},
                                             plane->offset};
    if (fault || heap_failed(&plane->heap))
        return true;
    struct device device = read_plane_stats(space, plane);
    if (device.id != UNKNOWN)
        vec_push(&worker->heap, &worker->trace.devices, device);
    if (!plane->lines.count)
        return true;
    add_tracks(space, plane);
    if (!heap_failed(&worker->heap))
        plane_add_events(&(struct plane_reading){&space->builder, plane, &space->source, space->options->pool,
                                                 (uint32_t)min_i64(max_i64(device.multiprocessors, 0), UINT32_MAX),
                                                 &space->span_count, &space->fault});
    return !space->fault.fault.kind;
}

// Adds at most `*plane_count` planes. If it returns false, the worker has a part of the one after `*plane_count`.
static bool add_planes(struct space *space, size_t *plane_count)
{
    struct worker *worker = space->builder.worker;
    size_t tuned_bytes = worker->needs & NEED_ARGS ? PIECE_BYTES_WITH_ARGUMENTS : PIECE_BYTES;
    struct scanner scanner = {.source = &space->source,
                              .piece_bytes = space->options->chunk_bytes ? space->options->chunk_bytes : tuned_bytes,
                              .window.heap = &space->builder.heap,
                              .warnings.heap = &space->builder.heap,
                              .fault = &space->fault};
    bool more = true;
    for (size_t done = 0; more && done < *plane_count; done++) {
        CLEANUP(plane_deinit) struct plane plane = {0};
        // A plain file is read twice, and the second time is the slow one.
        space->source.progress_bytes = space->source.seekable ? NULL : space->options->progress_bytes;
        more = scan_next_plane(&scanner, &plane);
        space->source.progress_bytes = space->options->progress_bytes;
        if (more && !add_plane(space, &plane)) {
            *plane_count = done;
            return false;
        }
        if (heap_failed(&plane.heap) || heap_failed(&space->builder.heap))
            heap_fail(&worker->heap);
        more &= !space->fault.fault.kind && !heap_failed(&worker->heap);
    }
    worker_notice(worker, NOTICE_profiler_warning, scanner.warning_count, (int64_t)scanner.first_warning_offset,
                  scanner.warnings.count ? buffer_text(&scanner.warnings) : NULL);
    return true;
}

// ---- The file

// Decoding bytes as UTF-8 and encoding them again puts U+FFFD for most of those in a length or a time.
static bool went_through_text(const struct input_file *input)
{
    char head[PB_VARINT_MAX];
    CLEANUP(source_deinit) struct source source = {0};
    struct error *err = source_open(&source, input->file, SOURCE_BINARY);
    size_t size = err ? 0 : source_read(&source, head, sizeof head);
    error_destroy(err);
    return bytes_starts((struct bytes){head, size}, "\n\xef\xbf\xbd");
}

static struct error *read_space(const struct input_file *input, const struct read_options *options,
                                struct worker *worker, size_t *plane_count, struct xspace_fault *fault)
{
    struct space space = {.options = options};
    xla_builder_init(&space.builder, worker);
    struct error *err = source_open(&space.source, input->file, SOURCE_BINARY);
    if (!err && add_planes(&space, plane_count)) {
        xla_mark_steps(&space.builder);
        // Old files count from 1970 already.
        worker->base_ns = space.latest_line_ns < space.start_ns / 2 ? space.start_ns : 0;
    }
    *fault = space.fault;
    source_deinit(&space.source);
    xla_builder_deinit(&space.builder);
    return err;
}

static struct error *read_xspace(const struct input_file *input, const struct read_options *options,
                                 struct worker *worker)
{
    struct xspace_fault fault;
    size_t plane_count = SIZE_MAX;
    struct error *err = read_space(input, options, worker, &plane_count, &fault);
    // A plane counts whole or not at all. Damage in an event is rare enough to start again for.
    for (size_t tried = SIZE_MAX; !err && plane_count < tried && !heap_failed(&worker->heap);) {
        struct xspace_fault later;
        struct account *account = worker->heap.account;
        unsigned needs = worker->needs;
        worker_deinit(worker);
        worker_init(worker, input->file.path, needs, account);
        tried = plane_count;
        err = read_space(input, options, worker, &plane_count, &later);
        fault = later.fault.kind ? later : fault;
    }
    if (fault.fault.kind && went_through_text(input))
        fault = (struct xspace_fault){
            {FAULT_DAMAGED, "it was converted as if it were text, which cannot be undone; copy it again as binary"}, 1};
    worker_notice_fault(worker, fault.fault, fault.offset);
    return err;
}

const struct reader xplane_reader = {.format = "xla", .sniff = sniff, .read = read_xspace};
