// Parses from a buffer. When a token is cut off it refills the buffer, at least doubling it, and parses the token
// again.
#include "io/json/stream.h"

#include "base/arith.h"

#define TOKEN_LIMIT_BYTES (64 * MIB)

static const char nothing[JSON_PADDING + 1];

void json_stream_init(struct json_stream *stream, struct source *source, struct heap *heap,
                      const struct json_scanner *scanner)
{
    *stream = (struct json_stream){source, {.heap = heap}, {.at = nothing, .end = nothing, .scanner = scanner}, false};
}

void json_stream_deinit(struct json_stream *stream) { buffer_deinit(&stream->text); }

static size_t unread_bytes(const struct json_stream *stream)
{
    return (size_t)(stream->cursor.end - stream->cursor.at);
}

uint64_t json_stream_offset(const struct json_stream *stream) { return stream->source->offset - unread_bytes(stream); }

// Keeps what follows the cursor, and reads at least as much again. Reads start small, as sniffing needs few bytes.
static bool refill(struct json_stream *stream)
{
    struct buffer *text = &stream->text;
    if (stream->ended)
        return false;
    size_t kept = unread_bytes(stream),
           wanted = max_size(kept, min_size(max_size(4 * KIB, stream->source->offset), 256 * KIB));
    if (kept)
        memmove(text->items, stream->cursor.at, kept);
    text->count = kept;
    if (!vec_reserve(text->heap, text, wanted + JSON_PADDING + 1)) {
        stream->cursor.at = stream->cursor.end = nothing;
        stream->ended = true;
        return false;
    }
    text->count += source_read(stream->source, text->items + kept, wanted);
    memset(text->items + text->count, 0, JSON_PADDING + 1);
    stream->ended = text->count < kept + wanted;
    stream->cursor.at = text->items;
    stream->cursor.end = text->items + text->count;
    return text->count > kept;
}

char json_stream_peek(struct json_stream *stream)
{
    while (!json_skip_space(&stream->cursor) && !unread_bytes(stream) && refill(stream))
        continue;
    return *stream->cursor.at;
}

bool json_stream_take(struct json_stream *stream, char c)
{
    bool found = json_stream_peek(stream) == c;
    stream->cursor.at += found;
    return found;
}

static enum json_status more_for_token(struct json_stream *stream)
{
    if (unread_bytes(stream) > TOKEN_LIMIT_BYTES)
        return json_unexpected(&stream->cursor, "a value is larger than the limit of 64 MiB");
    return refill(stream) ? JSON_OK : JSON_MORE;
}

static enum json_status read_whole(struct json_stream *stream,
                                   enum json_status (*read)(struct json_cursor *, struct json_token *),
                                   struct json_token *token)
{
    json_stream_peek(stream);
    for (;;) {
        const char *start = stream->cursor.at;
        enum json_status status = read(&stream->cursor, token);
        if (status != JSON_MORE)
            return status;
        stream->cursor.at = start;
        if ((status = more_for_token(stream)) != JSON_OK)
            return status;
    }
}

enum json_status json_stream_value(struct json_stream *stream, struct json_token *value)
{
    return read_whole(stream, json_read_value, value);
}

enum json_status json_stream_skip(struct json_stream *stream)
{
    struct json_skipper skipper = {0};
    enum json_status status;
    while ((status = json_skip(&stream->cursor, &skipper)) == JSON_MORE && (status = more_for_token(stream)) == JSON_OK)
        continue;
    return status;
}

static bool next_item(struct json_stream *stream, bool first, char closer, enum json_status *status)
{
    if (*status != JSON_OK)
        return false;
    bool separated = first || json_stream_take(stream, ',');
    if (json_stream_take(stream, closer))
        return false;
    if (!separated)
        *status = json_unexpected(&stream->cursor, closer == '}' ? "expected ',' or '}'" : "expected ',' or ']'");
    return separated;
}

bool json_stream_member(struct json_stream *stream, bool first, struct json_token *key, enum json_status *status)
{
    return next_item(stream, first, '}', status) && (*status = read_whole(stream, json_read_key, key)) == JSON_OK;
}

bool json_stream_element(struct json_stream *stream, bool first, enum json_status *status)
{
    return next_item(stream, first, ']', status);
}
