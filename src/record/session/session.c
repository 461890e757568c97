#include "record/session/session.h"

#include "base/arith.h"
#include "base/machine.h"

void session_warn(struct session *session, const char *format, ...)
{
    struct buffer message = {.heap = &session->heap};
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&message, format, arguments);
    va_end(arguments);
    if (session->listener.warn)
        session->listener.warn(session->listener.context, buffer_text(&message));
    buffer_deinit(&message);
}

void session_emit(void *context, const struct live_stack *stack)
{
    struct session *session = context;
    session->counts.taken++;
    session->counts.incomplete += stack->incomplete;
    session->listener.stack(session->listener.context, stack);
}

void session_fail_native(struct session *session, struct error *err)
{
    if (session->native_failure)
        error_destroy(err);
    else
        session->native_failure = err;
}

bool session_can_name_native(struct session *session)
{
    if (!session->has_objects && !session->native_failure) {
        session->native_failure = objects_init(&session->objects, session->sampling.debug_folder);
        session->has_objects = !session->native_failure;
    }
    return session->has_objects;
}

struct error *session_begin(struct session *session)
{
    int64_t duration_ns = session->sampling.duration_ns;
    struct error *err = session->listener.begin ? session->listener.begin(session->listener.context) : NULL;
    session->end_ns = duration_ns ? add_saturating(machine_now_ns(), duration_ns) : INT64_MAX;
    return err;
}

// A process that is still native after a second is taken to be what was meant.
static struct error *report_native_failure(struct session *session, int64_t now_ns)
{
    VEC_EACH (each, &session->targets) {
        struct target *target = *each;
        if (target->kind != TARGET_NATIVE || target->cover || target->has_warned ||
            now_ns - target->since_ns < SECOND_NS)
            continue;
        if (!target->is_root) {
            if (session->has_seen_ruby && !session->has_warned_of_children)
                session_warn(session, "child processes that run native code may be missing: %s",
                             session->native_failure->message);
            session->has_warned_of_children |= session->has_seen_ruby;
            continue;
        }
        if (!session->launch && !session->has_seen_ruby && !session->counts.taken)
            return error_new("%s", session->native_failure->message);
        target->has_warned = true;
        session_warn(session, "%s", session->native_failure->message);
    }
    return NULL;
}

struct error *session_pulse(struct session *session, int64_t now_ns)
{
    session->next_pulse_ns = now_ns + PULSE_NS;
    if (heap_failed(&session->heap) || heap_failed(&session->objects.heap) || heap_failed(&session->profiler.heap))
        return error_no_memory();
    struct error *err = session->native_failure ? report_native_failure(session, now_ns) : NULL;
    return err || !session->listener.pulse ? err : session->listener.pulse(session->listener.context, &session->counts);
}

bool session_is_over(const struct session *session, int64_t now_ns)
{
    return now_ns >= session->end_ns || !session->targets.count || session->command_has_ended ||
           (session->sampling.stop && atomic_load(session->sampling.stop));
}
