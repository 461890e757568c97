// A pprof profile with one value for each stack.
#include "io/deflate.h"
#include "io/protobuf_write.h"
#include "output/export/merged_stacks.h"
#include "read/pprof/format.h"

#define PIECE_BYTES (256 * KIB)

static struct error *add(struct export *export, struct worker_context *ctx)
{
    return gathered_add(export->state, export, ctx, GATHER_NEGATIVE);
}

static void add_value_type(struct gathered *gathered, uint32_t number, uint32_t name, const char *unit,
                           struct buffer *out)
{
    size_t opened = pb_open(out, number);
    pb_add_integer(out, PPROF_TYPE_NAME, name);
    pb_add_integer(out, PPROF_TYPE_UNIT, strpool_intern(&gathered->strings, bytes_of(unit)));
    pb_close(out, opened);
}

static void add_types(struct gathered *gathered, struct buffer *out)
{
    static const char *const names[] = {"samples", "events", "time", "space"};
    static const char *const units[] = {"count", "count", "nanoseconds", "bytes"};
    const struct sample_origin *origin = &gathered->origin;
    uint32_t name = strpool_intern(&gathered->strings, bytes_of(names[gathered->unit]));
    add_value_type(gathered, PPROF_SAMPLE_TYPE,
                   gathered->unit != WEIGHT_SAMPLES && origin->event ? origin->event : name, units[gathered->unit],
                   out);
    pb_add_integer(out, PPROF_TIME, multiply_saturating(origin->created_s, 1000000000));
    if (origin->period_ns) {
        add_value_type(gathered, PPROF_PERIOD_TYPE, origin->event, units[WEIGHT_NS], out);
        pb_add_integer(out, PPROF_PERIOD, origin->period_ns);
    }
}

// A frame's location has its index plus 1 for an id.
static void add_sample(const struct gathered *gathered, uint32_t stack, struct buffer *out)
{
    size_t sample = pb_open(out, PPROF_SAMPLE), locations = pb_open(out, PPROF_SAMPLE_LOCATION);
    for (uint32_t at = stack; at; at = pathtree_node(&gathered->stacks, at).parent)
        pb_add_varint(out, pathtree_node(&gathered->stacks, at).name + 1);
    pb_close(out, locations);
    pb_add_integer(out, PPROF_SAMPLE_VALUE, gathered->weights.items[stack]);
    pb_close(out, sample);
}

static void add_locations(const struct gathered *gathered, struct buffer *out)
{
    CLEANUP(map_deinit) struct map function_ids = {.heap = gathered->heap};
    int64_t function_count = 0, location_count = 0;
    VEC_EACH (frame, &gathered->frames) {
        uint64_t *id = map_at(&function_ids, map_pair(frame->name, frame->file));
        if (!*id) {
            size_t function = pb_open(out, PPROF_FUNCTION);
            pb_add_integer(out, PPROF_ID, (int64_t)(*id = (uint64_t)++function_count));
            pb_add_integer(out, PPROF_FUNCTION_NAME, frame->name);
            pb_add_integer(out, PPROF_FUNCTION_FILE, frame->file);
            pb_close(out, function);
        }
        size_t location = pb_open(out, PPROF_LOCATION);
        pb_add_integer(out, PPROF_ID, ++location_count);
        size_t line = pb_open(out, PPROF_LOCATION_LINE);
        pb_add_integer(out, PPROF_LINE_FUNCTION, (int64_t)*id);
        pb_add_integer(out, PPROF_LINE_NUMBER, frame->line);
        pb_close(out, line);
        pb_close(out, location);
    }
}

static struct error *finish(struct export *export)
{
    struct gathered *gathered = export->state;
    if (!gathered->weights.count)
        return gathered_check(gathered);
    struct buffer piece = {.heap = export->heap};
    struct deflater *deflater = deflater_create(export->heap);
    if (!deflater)
        return error_no_memory();
    add_types(gathered, &piece);
    for (uint32_t stack = 1; stack < gathered->weights.count && sink_drain(export->sink); stack++) {
        if (gathered->weights.items[stack])
            add_sample(gathered, stack, &piece);
        if (piece.count >= PIECE_BYTES) {
            deflater_add(deflater, buffer_bytes(&piece), false, &export->sink->text);
            piece.count = 0;
        }
    }
    add_locations(gathered, &piece);
    for (uint32_t id = 0; id < strpool_size(&gathered->strings); id++)
        pb_add_bytes(&piece, PPROF_STRING, gathered_text(gathered, id));
    deflater_add(deflater, buffer_bytes(&piece), true, &export->sink->text);
    return NULL;
}

const struct exporter pprof_exporter = {.name = "pprof",
                                        .suffix = ".pb.gz",
                                        .binary = true,
                                        .state_bytes = sizeof(struct gathered),
                                        .add = add,
                                        .finish = finish};
