#include "base/sink.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#define WORTH_WRITING_BYTES (64 * KIB)

void sink_init(struct sink *sink, int fd, const char *name)
{
    *sink = (struct sink){.text = {.heap = &sink->heap}, .name = name, .fd = fd};
}

void sink_deinit(struct sink *sink) { heap_deinit(&sink->heap); }

int write_fully(int fd, struct bytes data)
{
    while (data.size) {
        ssize_t written = write(fd, data.data, data.size);
        if (written >= 0)
            data = bytes_after(data, (size_t)written);
        else if (errno == EAGAIN) // our parent may have left the descriptor non-blocking
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

static void write_out(struct sink *sink)
{
    if (!sink->failure)
        sink->failure = heap_failed(&sink->heap) ? ENOMEM : write_fully(sink->fd, buffer_bytes(&sink->text));
    sink->text.count = 0;
}

void sink_write(struct sink *sink, struct bytes data)
{
    if (data.size < WORTH_WRITING_BYTES) {
        buffer_add(&sink->text, data);
        sink_drain(sink);
        return;
    }
    write_out(sink);
    sink->failure = sink->failure ? sink->failure : write_fully(sink->fd, data);
}

bool sink_drain(struct sink *sink)
{
    if (sink->text.count >= WORTH_WRITING_BYTES)
        write_out(sink);
    return !sink->failure;
}

struct error *sink_flush(struct sink *sink)
{
    write_out(sink);
    return sink->failure ? error_system(sink->failure, "cannot write to %s", sink->name) : NULL;
}
