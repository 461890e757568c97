// An event's stats as a JSON object, for the commands that show arguments.
#include "io/json/quote.h"
#include "read/xla/lane.h"

#include <math.h>

// Keeps a piece's draft within what an archive block can hold, whatever its events repeat from their types.
#define DRAFT_LIMIT_BYTES GIB

// A later stat replaces an earlier one of its type.
static void gather(struct lane *lane, struct bytes message, uint32_t tag)
{
    const struct plane *plane = lane->plane;
    struct pb_reader reader = pb_reader_of(message);
    for (struct xstat stat; stat_next(plane, &reader, tag, &stat);) {
        uint32_t *place = &lane->stat_places.items[stat.type - plane->stat_types.items];
        if (*place < lane->stats.count && lane->stats.items[*place].type == stat.type)
            lane->stats.items[*place] = stat;
        else if (stat.type->name.size && vec_push(&lane->heap, &lane->stats, stat))
            *place = (uint32_t)lane->stats.count - 1;
    }
}

static void add_key(struct buffer *out, struct bytes name)
{
    buffer_add_char(out, out->count ? ',' : '{');
    add_json_string(out, name);
    buffer_add_char(out, ':');
}

static void add_value(const struct plane *plane, const struct xstat *stat, struct buffer *out)
{
    struct bytes text;
    if (stat_text(plane, stat, &text))
        add_json_string(out, text);
    else if (stat->value.tag == STAT_REAL && !isfinite(pb_double(&stat->value)))
        buffer_add_text(out, "null");
    else
        stat_write(plane, stat, out);
}

uint32_t lane_add_arguments(struct lane *lane, const struct event_type *type, struct bytes event)
{
    struct buffer *out = &lane->text;
    out->count = lane->stats.count = 0;
    if (lane->arguments.text.count > DRAFT_LIMIT_BYTES ||
        !vec_extend(&lane->heap, &lane->stat_places, lane->plane->stat_types.count))
        return 0;
    gather(lane, type->message, TYPE_STAT);
    gather(lane, event, EVENT_STAT);
    bool wants_long_name = type->display_name.size && type->name.size;
    VEC_EACH (stat, &lane->stats) {
        wants_long_name &= stat->type->fact != FACT_LONG_NAME;
        add_key(out, stat->type->name);
        add_value(lane->plane, stat, out);
    }
    if (wants_long_name) {
        add_key(out, BYTES("long_name"));
        add_json_string(out, type->name);
    }
    if (!out->count)
        return 0;
    buffer_add_char(out, '}');
    return (uint32_t)args_store_draft_add(&lane->arguments, buffer_bytes(out)) + 1;
}
