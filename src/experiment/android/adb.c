// Each call is a child process. A shell line echoes its own exit status after a mark, so that a lost connection can be
// told from a command that failed.
#include "experiment/android/adb.h"

#include "base/child.h"
#include "base/machine.h"
#include "base/outfile.h"
#include "base/text.h"
#include "experiment/core/wait.h"
#include "experiment/core/words.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

// adb exits with 0 when the connection is lost half way, and on old devices whatever the command's status was.
#define STATUS_MARK "tracelode-status="
// Once a device has stalled, the clean-up does not wait out the whole limit at each of its steps.
#define STALLED_LIMIT_NS (5 * SECOND_NS)
#define ATTACH_LIMIT_NS (5 * SECOND_NS)
enum { TRANSFER_TIMEOUT_FACTOR = 10, QUOTED_BYTES = 300 };

static struct bytes without_returns(struct buffer *text)
{
    size_t kept = 0;
    for (size_t i = bytes_starts(buffer_bytes(text), "\xef\xbb\xbf") ? 3 : 0; i < text->count; i++)
        if (text->items[i] != '\r')
            text->items[kept++] = text->items[i];
    text->count = kept;
    return buffer_bytes(text);
}

static const char *const *arguments_for(const struct run_target *target, struct heap *heap, bool with_serial,
                                        const char *const *words)
{
    VEC(const char *) argv = {0};
    vec_push(heap, &argv, target->experiment->config.android->adb);
    if (with_serial) {
        vec_push(heap, &argv, "-s");
        vec_push(heap, &argv, target->config->serial);
    }
    for (; *words; words++)
        vec_push(heap, &argv, *words);
    return vec_push(heap, &argv, NULL) && !heap_failed(heap) ? argv.items : NULL;
}

static struct error *run_adb(struct run_target *target, struct heap *heap, const char *const *argv, int timeout_factor,
                             struct adb_reply *reply)
{
    struct child_result result = {.output.heap = heap, .errors.heap = heap};
    int64_t limit_ns = target->experiment->config.android->adb_timeout_ns * timeout_factor, start_ns = machine_now_ns();
    limit_ns = target->has_stalled ? min_i64(limit_ns, STALLED_LIMIT_NS) : limit_ns;
    struct error *err =
        argv ? child_run((struct child_plan){.argv = argv, .own_group = true}, BYTES(""), limit_ns, &result)
             : error_no_memory();
    target->has_stalled = err && machine_now_ns() - start_ns >= limit_ns;
    *reply = (struct adb_reply){without_returns(&result.output), without_returns(&result.errors), result.status};
    return err;
}

// What went wrong, from wherever adb or the command put it.
static const char *reason_in(struct heap *heap, const struct adb_reply *reply, const char *otherwise)
{
    struct bytes text = bytes_trim(bytes_trim(reply->errors).size ? reply->errors : reply->text);
    struct buffer reason = {.heap = heap};
    for (size_t i = text.size - min_size(text.size, QUOTED_BYTES); i < text.size; i++)
        buffer_add_char(&reason, text.data[i] == '\n' ? ' ' : text.data[i]);
    return reason.count ? buffer_text(&reason) : otherwise;
}

// The log may quote the command, mark and all, but there "$?" follows it.
static bool take_status(struct adb_reply *reply)
{
    struct bytes text = reply->text;
    int64_t status;
    if (!bytes_drop_suffix(&text, "\n"))
        return false;
    size_t digits = bytes_trailing_digits(text);
    text.size -= digits;
    if (!text_to_integer((struct bytes){text.data + text.size, digits}, &status) ||
        !bytes_drop_suffix(&text, STATUS_MARK))
        return false;
    reply->text = text;
    reply->status = (int)min_i64(status, 255);
    return true;
}

static struct error *run_line(struct run_target *target, struct heap *heap, struct adb_reply *reply, const char *line)
{
    const char *words[] = {"shell", heap_format(heap, "%s; echo \"" STATUS_MARK "$?\"", line), NULL};
    struct error *err = run_adb(target, heap, arguments_for(target, heap, true, words), 1, reply);
    if (!err && !take_status(reply))
        err = error_new("%s",
                        reason_in(heap, &(struct adb_reply){BYTES(""), reply->errors, 0}, "the connection was lost"));
    return err ? error_prefix(err, "%s: `%s`", target->config->name, line) : NULL;
}

struct error *adb_shell(struct run_target *target, struct heap *heap, struct adb_reply *reply, const char *format, ...)
{
    struct buffer line = {.heap = heap};
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&line, format, arguments);
    va_end(arguments);
    return run_line(target, heap, reply, buffer_text(&line));
}

struct error *adb_must(struct run_target *target, struct heap *heap, struct bytes *text, const char *format, ...)
{
    struct buffer line = {.heap = heap};
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&line, format, arguments);
    va_end(arguments);
    struct adb_reply reply;
    struct error *err = run_line(target, heap, &reply, buffer_text(&line));
    if (text)
        *text = reply.text;
    if (!err && reply.status)
        err = error_new("%s: `%s` failed with status %d: %s", target->config->name, buffer_text(&line), reply.status,
                        reason_in(heap, &reply, "it gave no reason"));
    return err;
}

struct error *adb_transfer(struct run_target *target, struct heap *heap, const char *const *words, struct bytes *text)
{
    struct adb_reply reply;
    struct error *err =
        run_adb(target, heap, arguments_for(target, heap, true, words), TRANSFER_TIMEOUT_FACTOR, &reply);
    if (text)
        *text = reply.text;
    if (!err && reply.status)
        err = error_new("%s", reason_in(heap, &reply, "it failed"));
    return err ? error_prefix(err, "%s: adb %s", target->config->name, words[0]) : NULL;
}

static int64_t copy_stream(int fd, struct sink *sink, int64_t idle_limit_ns)
{
    int64_t copied_bytes = 0;
    for (char piece[64 * KIB]; sink_drain(sink);) {
        int ready = poll(&(struct pollfd){fd, POLLIN, 0}, 1, (int)(idle_limit_ns / 1000000));
        ssize_t size = ready > 0 ? read(fd, piece, sizeof piece) : ready;
        if (size == 0 || (size < 0 && errno != EINTR))
            break;
        sink_write(sink, (struct bytes){piece, size < 0 ? 0 : (size_t)size});
        copied_bytes += max_i64(size, 0);
    }
    return copied_bytes;
}

struct error *adb_copy_out(struct run_target *target, struct heap *heap, const char *remote, const char *local)
{
    // `exec-out` reports no failure, so the size must show that all has come.
    struct bytes text;
    int64_t size_bytes;
    struct error *err = adb_must(target, heap, &text, "stat -c %%s %s", shell_word(heap, remote));
    if (err || !text_to_integer(bytes_trim(text), &size_bytes))
        return err ? err : error_new("%s: cannot tell the size of %s", target->config->name, remote);
    const char *const *argv = arguments_for(target, heap, true, (const char *[]){"exec-out", "cat", remote, NULL});
    CLEANUP(outfile_deinit) struct outfile file = {0};
    CLEANUP(child_deinit) struct child child = {0};
    struct child_plan plan = {.argv = argv, .streams = {CHILD_NULL, CHILD_PIPE, CHILD_NULL}, .own_group = true};
    err = argv ? outfile_open(&file, local) : error_no_memory();
    if (err || (err = child_start(&child, &plan)))
        return err;
    int64_t copied_bytes = copy_stream(child.pipes[1], &file.sink, target->experiment->config.android->adb_timeout_ns);
    if (copied_bytes != size_bytes && !file.sink.failure)
        return error_new("%s: %lld of the %lld bytes of %s arrived", target->config->name, (long long)copied_bytes,
                         (long long)size_bytes, remote);
    return outfile_commit(&file);
}

// ---- Attaching

static struct error *ask_server(struct run_target *target, struct heap *heap, const char *command, const char *operand,
                                struct adb_reply *reply)
{
    const char *const *argv = arguments_for(target, heap, false, (const char *[]){command, operand, NULL});
    struct error *err = run_adb(target, heap, argv, 1, reply);
    return err || !reply->status ? err : error_new("adb %s: %s", command, reason_in(heap, reply, "it failed"));
}

// Empty if the device is not listed. `others` gets the serials of those that are.
static struct bytes state_in(struct bytes listing, const char *serial, struct buffer *others)
{
    others->count = 0;
    for (struct bytes line, listed; bytes_split(&listing, '\n', &line);) {
        if (!bytes_split(&line, '\t', &listed) || !line.data)
            continue;
        if (bytes_is(listed, serial))
            return bytes_trim(line);
        buffer_format(others, "%s%.*s", others->count ? ", " : "", BYTES_ARG(listed));
    }
    return BYTES("");
}

struct error *adb_attach(struct run_target *target)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    const char *serial = target->config->serial, *name = target->config->name;
    struct buffer others = {.heap = &heap};
    struct adb_reply reply, connecting = {BYTES(""), BYTES(""), 0};
    struct error *err = ask_server(target, &heap, "devices", NULL, &reply);
    struct bytes state = state_in(reply.text, serial, &others);
    if (!err && !state.size && strchr(serial, ':')) {
        error_destroy(ask_server(target, &heap, "connect", serial, &connecting)); // the list says how it went
        err = ask_server(target, &heap, "devices", NULL, &reply);
        state = state_in(reply.text, serial, &others);
    }
    // A device is offline for a moment after it is connected, and a new server takes one to find those on USB.
    for (int64_t deadline_ns =
             machine_now_ns() + min_i64(ATTACH_LIMIT_NS, target->experiment->config.android->adb_timeout_ns);
         !err &&
         (state.size ? !bytes_is(state, "device") && !bytes_is(state, "unauthorized")
                     : target->phone && !connecting.text.size) &&
         machine_now_ns() < deadline_ns;
         state = state_in(reply.text, serial, &others))
        if (!(err = experiment_sleep(target->experiment, SECOND_NS / 10, 0)))
            err = ask_server(target, &heap, "devices", NULL, &reply);
    if (err || bytes_is(state, "device"))
        return err;
    if (state.size)
        return error_new("the device %s (%s) is %.*s%s", name, serial, BYTES_ARG(state),
                         bytes_is(state, "unauthorized") ? "; allow USB debugging on its screen" : "");
    return error_new("the device %s (%s) is not attached: %s", name, serial,
                     reason_in(&heap, &connecting,
                               heap_format(&heap, "adb lists %s", others.count ? buffer_text(&others) : "none")));
}

struct error *adb_restart_server(struct run_target *target)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct adb_reply reply;
    struct error *err = ask_server(target, &heap, "kill-server", NULL, &reply);
    return err ? err : ask_server(target, &heap, "start-server", NULL, &reply);
}
