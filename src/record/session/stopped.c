// The stack of a thread that has stopped at an event.
#include "base/machine.h"
#include "record/native/unwind.h"
#include "record/session/session.h"

static struct ruby_thread *ruby_thread_on(struct target *target, int tid, int64_t now_ns)
{
    bool may_refresh = false;
    if (target->kind != TARGET_RUBY || !target_list_ruby(target, now_ns))
        return NULL;
    VEC_EACH (thread, &target->ruby->threads) {
        const struct task *task = target_task_of(target, thread, &may_refresh);
        if (task && task->tid == tid)
            return thread;
    }
    return NULL;
}

// A thread that runs no Ruby, or none yet, has its native stack taken.
static void read_frames(struct session *session, struct target *target, struct live_stack *stack)
{
    struct ruby_thread *thread = ruby_thread_on(target, stack->tid, stack->time_ns);
    if (thread && ruby_read_stack(target->ruby, thread) && target->ruby->stack.count) {
        stack->frames = target->ruby->stack.items;
        stack->frame_count = target->ruby->stack.count;
    } else if (CAN_UNWIND && session_can_name_native(session) &&
               stills_take_stopped(&target->stills, stack->tid) == 0) {
        stack->frames = target->stills.frames.items;
        stack->frame_count = target->stills.frames.count;
        stack->incomplete = !target->stills.trail.is_whole;
    }
}

// A script's first event must not pass for native, however soon it follows the last look. Ruby cannot be loaded or
// started without mapping memory, which spares a native process a look at each event.
static bool needs_look(struct target *target, int tid, const struct proc_stat *stat, int64_t now_ns)
{
    bool is_due = target->kind == TARGET_BOOTING || now_ns >= target->next_look_ns;
    if (stat->mapped_bytes == target->mapped_bytes)
        return is_due;
    int library_kib = proc_status_number(target->pid, tid, "VmLib");
    bool may_hold_ruby = target->boot_count || library_kib != target->library_kib;
    target->mapped_bytes = stat->mapped_bytes;
    target->library_kib = library_kib;
    return is_due || may_hold_ruby;
}

struct error *session_sample_stopped(struct session *session, struct target *target, int tid, struct bytes call)
{
    int64_t now_ns = machine_now_ns();
    if (!tasks_find(&target->tasks, tid))
        tasks_refresh(&target->tasks);
    struct task *task = tasks_find(&target->tasks, tid);
    struct proc_stat stat;
    if (!task || !task_stat(&target->tasks, task, &stat))
        return NULL;
    bool is_due = !session->sampling.native && target->kind != TARGET_RUBY && needs_look(target, tid, &stat, now_ns);
    struct error *err = is_due ? target_look(session, target, now_ns) : NULL;
    if (err || target->kind == TARGET_REFUSED)
        return err;
    struct live_stack stack = {now_ns, target->pid, tid, stat.cpu, 'R', stat.name};
    read_frames(session, target, &stack);
    if (call.size && vec_extend(&session->heap, &session->frames, stack.frame_count + 1)) {
        for (size_t i = 0; i < stack.frame_count; i++)
            session->frames.items[i] = stack.frames[i];
        session->frames.items[stack.frame_count++] = (struct live_frame){call, BYTES("<syscall>")};
        stack.frames = session->frames.items;
    }
    session_emit(session, &stack);
    return NULL;
}
