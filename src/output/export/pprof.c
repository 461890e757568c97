// A pprof profile with one value for each stack.
#include "io/codecs.h"
#include "io/protobuf.h"
#include "output/export/merged_stacks.h"
#include "read/pprof/format.h"

#define PIECE_BYTES (256 * KIB)

static struct error *add(struct export *export, struct worker_context *ctx)
{
    return merged_stacks_add(export->state, export, ctx, STACKS_NEGATIVE);
}

static void add_value_type(struct merged_stacks *merged, uint32_t number, uint32_t name, const char *unit,
                           struct buffer *out)
{
    size_t opened = pb_open(out, number);
    pb_add_integer(out, PPROF_TYPE_NAME, name);
    pb_add_integer(out, PPROF_TYPE_UNIT, strpool_intern(&merged->strings, bytes_of(unit)));
    pb_close(out, opened);
}

static void add_types(struct merged_stacks *merged, struct buffer *out)
{
    static const char *const names[] = {"samples", "events", "time", "space"};
    static const char *const units[] = {"count", "count", "nanoseconds", "bytes"};
    const struct sample_origin *origin = &merged->origin;
    uint32_t name = strpool_intern(&merged->strings, bytes_of(names[merged->unit]));
    add_value_type(merged, PPROF_SAMPLE_TYPE, merged->unit != WEIGHT_SAMPLES && origin->event ? origin->event : name,
                   units[merged->unit], out);
    pb_add_integer(out, PPROF_TIME, multiply_saturating(origin->created_s, 1000000000));
    if (origin->period_ns) {
        add_value_type(merged, PPROF_PERIOD_TYPE, origin->event, units[WEIGHT_NS], out);
        pb_add_integer(out, PPROF_PERIOD, origin->period_ns);
    }
}

// A frame's location has its index plus 1 for an id.
static void add_sample(const struct merged_stacks *merged, uint32_t stack, struct buffer *out)
{
    size_t sample = pb_open(out, PPROF_SAMPLE), locations = pb_open(out, PPROF_SAMPLE_LOCATION);
    for (uint32_t at = stack; at; at = pathtree_node(&merged->stacks, at).parent)
        pb_add_varint(out, pathtree_node(&merged->stacks, at).name + 1);
    pb_close(out, locations);
    pb_add_integer(out, PPROF_SAMPLE_VALUE, merged->weights.items[stack]);
    pb_close(out, sample);
}

static void add_locations(const struct merged_stacks *merged, struct buffer *out)
{
    CLEANUP(map_deinit) struct map function_ids = {.heap = merged->heap};
    int64_t function_count = 0, location_count = 0;
    VEC_EACH (frame, &merged->frames) {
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
    struct merged_stacks *merged = export->state;
    if (!merged->weights.count)
        return merged_stacks_check(merged);
    struct buffer piece = {.heap = export->heap};
    struct deflater *deflater = deflater_create(export->heap);
    if (!deflater)
        return error_no_memory();
    add_types(merged, &piece);
    for (uint32_t stack = 1; stack < merged->weights.count && sink_drain(export->sink); stack++) {
        if (merged->weights.items[stack])
            add_sample(merged, stack, &piece);
        if (piece.count >= PIECE_BYTES) {
            deflater_add(deflater, buffer_bytes(&piece), false, &export->sink->text);
            piece.count = 0;
        }
    }
    add_locations(merged, &piece);
    for (uint32_t id = 0; id < strpool_size(&merged->strings); id++)
        pb_add_bytes(&piece, PPROF_STRING, merged_stacks_text(merged, id));
    deflater_add(deflater, buffer_bytes(&piece), true, &export->sink->text);
    return NULL;
}

const struct exporter pprof_exporter = {.name = "pprof",
                                        .suffix = ".pb.gz",
                                        .binary = true,
                                        .state_bytes = sizeof(struct merged_stacks),
                                        .add = add,
                                        .finish = finish};
