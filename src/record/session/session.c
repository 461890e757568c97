// What both sampling loops share: it passes stacks and warnings to the listener, finds the processes to follow, and
// works out which of them are Ruby or Python.
#include "record/session/session.h"

#include "base/arith.h"
#include "base/machine.h"
#include "record/process/rank.h"
#include "record/ruby/find.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

// ---- The listener and the clock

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
    if (session->config.gil_only && stack->gil != GIL_HELD)
        return;
    struct live_stack whole = *stack;
    if (session->config.trigger == ON_REQUEST)
        whole.rank = proc_find_rank(stack->pid);
    session->counts.taken++;
    session->counts.incomplete += stack->incomplete;
    session->listener.stack(session->listener.context, &whole);
}

void session_add_leaf(struct session *session, struct live_stack *stack, struct live_frame leaf)
{
    if (!vec_extend(&session->heap, &session->frames, stack->frame_count + 1))
        return;
    for (size_t i = 0; i < stack->frame_count; i++)
        session->frames.items[i] = stack->frames[i];
    session->frames.items[stack->frame_count++] = leaf;
    stack->frames = session->frames.items;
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
        session->native_failure = objects_init(&session->objects, session->config.debug_folder);
        session->has_objects = !session->native_failure;
    }
    return session->has_objects;
}

struct error *session_begin(struct session *session)
{
    int64_t duration_ns = session->config.duration_ns;
    struct error *err = session->listener.begin ? session->listener.begin(session->listener.context) : NULL;
    session->begin_ns = machine_now_ns();
    session->end_ns = duration_ns ? add_saturating(session->begin_ns, duration_ns) : INT64_MAX;
    return err;
}

// A process that is still native after a second is taken to be what was meant.
static struct error *report_native_failure(struct session *session, int64_t now_ns)
{
    VEC_EACH (each, &session->targets) {
        struct session_target *target = *each;
        if (target->kind != TARGET_NATIVE || target->perf_owner || target->has_warned ||
            now_ns - target->since_ns < SECOND_NS)
            continue;
        if (!target->is_root) {
            if (session->has_seen_interpreter && !session->has_warned_of_children)
                session_warn(session, "child processes that run native code may be missing: %s",
                             session->native_failure->message);
            session->has_warned_of_children |= session->has_seen_interpreter;
            continue;
        }
        if (!session->launch && !session->has_seen_interpreter && !session->counts.taken)
            return error_new("%s", session->native_failure->message);
        target->has_warned = true;
        session_warn(session, "%s", session->native_failure->message);
    }
    return NULL;
}

struct error *session_pulse(struct session *session, int64_t now_ns)
{
    session->next_pulse_ns = now_ns + PULSE_NS;
    if (heap_failed(&session->heap) || heap_failed(&session->objects.heap) || heap_failed(&session->perf.heap))
        return error_no_memory();
    struct error *err = session->native_failure ? report_native_failure(session, now_ns) : NULL;
    return err || !session->listener.pulse ? err : session->listener.pulse(session->listener.context, &session->counts);
}

bool session_is_over(const struct session *session, int64_t now_ns)
{
    return now_ns >= session->end_ns || !session->targets.count || session->command_has_ended ||
           (session->config.stop && atomic_load(session->config.stop));
}

// ---- Targets

struct session_target *session_find(const struct session *session, int pid)
{
    VEC_EACH (target, &session->targets)
        if ((*target)->pid == pid)
            return *target;
    return NULL;
}

struct session_target *session_add(struct session *session, int pid, bool is_root)
{
    struct session_target *target = HEAP_ARRAY(&session->heap, struct session_target, 1);
    struct proc_stat stat;
    if (!target || !vec_reserve(&session->heap, &session->targets, 1) || !proc_read_stat(pid, pid, &stat)) {
        heap_free(&session->heap, target);
        return NULL;
    }
    *target = (struct session_target){pid,
                                      is_root,
                                      stat.start_ticks,
                                      {&session->heap, pid},
                                      .since_ns = machine_now_ns(),
                                      .program = stat.program,
                                      .stack_reader = {{&session->objects, pid}}};
    return session->targets.items[session->targets.count++] = target;
}

void session_remove(struct session *session, struct session_target *target)
{
    size_t index = 0;
    while (session->targets.items[index] != target)
        index++;
    memmove(session->targets.items + index, session->targets.items + index + 1,
            (--session->targets.count - index) * sizeof target);
    session->command_has_ended |= session->launch && target->is_root;
    perf_sampler_detach(&session->perf, &target->attachment);
    tasks_deinit(&target->tasks);
    ruby_destroy(target->ruby);
    python_destroy(target->python);
    stack_reader_deinit(&target->stack_reader);
    vec_free(&session->objects.heap, &target->sites);
    heap_free(&session->heap, target);
}

bool target_is_alive(const struct session_target *target)
{
    struct proc_stat stat;
    return proc_read_stat(target->pid, target->pid, &stat) && stat.start_ticks == target->start_ticks &&
           proc_is_alive(&stat);
}

struct error *session_add_named(struct session *session)
{
    for (size_t i = 0; i < session->config.pid_count; i++) {
        CLEANUP(heap_deinit) struct heap heap = {0};
        int pid = session->config.pids[i], leader = proc_status_number(pid, pid, "Tgid");
        struct mappings mappings;
        int code = proc_maps(&heap, pid, &mappings);
        if (code)
            return proc_refusal(pid, code);
        if (leader && leader != pid)
            return error_new("%d is a thread of process %d; give the process id", pid, leader);
        if (pid == getpid())
            return error_new("process %d is tracelode itself", pid);
        struct session_target *target = session_find(session, pid);
        if (!(target = target ? target : session_add(session, pid, true)) || !target_is_alive(target))
            return error_new("process %d has ended", pid);
    }
    return NULL;
}

// ---- Descendants. Not every kernel lists a process's children, so each new process is asked for its parent.

static int newest_pid(void)
{
    char text[128];
    const char *last = proc_read_once(proc_open("loadavg"), text, sizeof text) ? strrchr(text, ' ') : NULL;
    return last ? (int)strtol(last, NULL, 10) : 0;
}

static int parent_of(int pid)
{
    struct proc_stat stat;
    return proc_read_stat(pid, pid, &stat) && proc_is_alive(&stat) ? stat.parent : 0;
}

static void add_if_descendant(struct session *session, int pid, int parent_pid)
{
    const struct session_target *parent = session_find(session, parent_pid);
    struct session_target *child = parent && !session_find(session, pid) ? session_add(session, pid, false) : NULL;
    if (child)
        child->perf_owner = parent->perf_owner;
}

void session_discover_newest(struct session *session)
{
    enum { MOST_TRIES = 64 };
    int newest = newest_pid();
    for (int pid = (int)max_i64(session->probed_pid, newest - MOST_TRIES) + 1; pid <= newest; pid++) {
        int parent = parent_of(pid);
        if (session_find(session, parent) && pid != getpid() && proc_status_number(pid, pid, "Tgid") == pid)
            add_if_descendant(session, pid, parent);
    }
    session->probed_pid = newest;
}

struct lineage {
    int pid, parent;
};

void session_discover(struct session *session)
{
    enum { QUIET_LOOKS = 20 }; // a container may be shown a number that does not move
    int newest = newest_pid();
    if (newest == session->newest_pid && ++session->quiet_count < QUIET_LOOKS)
        return;
    session->newest_pid = newest;
    session->quiet_count = 0;
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct ids all = {0};
    struct map listed = {.heap = &session->heap};
    VEC(struct lineage) fresh = {0};
    proc_list(&heap, 0, &all);
    VEC_EACH (pid, &all) {
        *map_at(&listed, (uint64_t)*pid) = 1;
        if (!map_get(&session->listed, (uint64_t)*pid) && *pid != getpid())
            vec_push(&heap, &fresh, (struct lineage){*pid, parent_of(*pid)});
    }
    map_deinit(&session->listed);
    session->listed = listed;
    for (size_t count = 0; count != session->targets.count;) { // a child's id may be less than its parent's
        count = session->targets.count;
        VEC_EACH (process, &fresh)
            add_if_descendant(session, process->pid, process->parent);
    }
}

// ---- Kinds

void target_reset(struct session_target *target, int64_t now_ns)
{
    ruby_destroy(target->ruby);
    python_destroy(target->python);
    target->ruby = NULL;
    target->python = NULL;
    target->used_ns = 0;
    target->was_interpreter |= target->kind != TARGET_NATIVE;
    target->kind = TARGET_NATIVE;
    target->since_ns = target->next_check_ns = now_ns;
    target->check_count = target->boot_count = 0;
    target->has_symbols = false;
    target->stack_reader.loaded_ns = 0;
}

void target_notice_exec(struct session_target *target, int64_t now_ns)
{
    struct proc_stat stat;
    if (!proc_read_stat(target->pid, target->pid, &stat) || !stat.program)
        return;
    if (stat.program != target->program) {
        bool was_native = target->kind == TARGET_NATIVE && !target->was_interpreter;
        target->wrapper_ns = was_native ? target->program_ns : target->wrapper_ns;
        target->program = stat.program;
        target_reset(target, now_ns);
    }
    target->program_ns = now_ns;
}

static struct error *refuse(struct session *session, struct session_target *target, struct error *err)
{
    target->kind = TARGET_REFUSED;
    if (target->is_root)
        return err;
    if (!target->has_warned)
        session_warn(session, "%s", err->message);
    target->has_warned = true;
    error_destroy(err);
    return NULL;
}

// Under Yama we may see what a process has mapped, and sample it as native code, but not read its memory.
static bool is_closed_interpreter(int pid, const struct mappings *mappings)
{
    char byte;
    VEC_EACH (mapping, mappings)
        if (bytes_starts(mapping_file_name(mapping), mapping == mappings->items ? "ruby" : "libruby") ||
            (mapping == mappings->items && bytes_starts(mapping_file_name(mapping), "python")))
            return remote_read(pid, mapping->start, &byte, 1) == EPERM;
    return false;
}

// A Ruby that we stop at each of thousands of events starts slowly, so each event extends the time that it is allowed.
static bool may_still_boot(const struct session *session, const struct session_target *target, int64_t now_ns)
{
    enum { LEAST_TRIES = 15, MOST_TRIES = 100000 };
    bool is_slowed =
        trigger_is_event(session->config.trigger) && target->has_symbols && target->boot_count < MOST_TRIES;
    int64_t allowed_ns = 2 * SECOND_NS + (is_slowed ? 10 * MILLISECOND_NS * target->boot_count : 0);
    return target->boot_count < LEAST_TRIES || now_ns - target->boot_ns < allowed_ns;
}

static struct error *await_vm(struct session *session, struct session_target *target, const struct ruby_image *image,
                              int64_t now_ns)
{
    target->boot_ns = target->boot_count++ ? target->boot_ns : now_ns;
    bool is_patient = may_still_boot(session, target, now_ns);
    target->kind = is_patient ? TARGET_BOOTING : TARGET_NATIVE;
    if (is_patient) // however old the process is
        target->next_check_ns =
            min_i64(target->next_check_ns, now_ns + MILLISECOND_NS + (now_ns - target->boot_ns) / 4);
    const char *assumed = session->config.ruby_version;
    if (is_patient || target->has_warned || (!image->version[0] && (session->launch || !target->is_root)))
        return NULL;
    if (assumed)
        return refuse(session, target, error_new("process %d has no VM like that of Ruby %s", target->pid, assumed));
    target->has_warned = true;
    session_warn(session, "process %d holds Ruby %s, but no VM was found in it; it is sampled as native code",
                 target->pid, image->version);
    return NULL;
}

static struct error *look_for_vm(struct session *session, struct session_target *target,
                                 const struct mappings *mappings, const struct ruby_image *image, int64_t now_ns)
{
    enum { TRIES_FOR_SYMBOLS = 12 }; // some versions make their table just after the VM
    const char *assumed = session->config.ruby_version;
    struct ruby_vm vm = session->last_vm;
    vm.pid = target->pid;
    vm.layout = assumed ? ruby_layout_for(assumed) : NULL;
    struct error *err = ruby_choose_layout(image, &vm.layout);
    if (err)
        return refuse(session, target, error_prefix(err, "process %d", target->pid));
    bool has_vm = ruby_find_vm(mappings, image, &vm);
    if (vm.symbols_slot && !target->has_symbols) { // a program may start its Ruby long after it loads it
        target->has_symbols = true;
        target->boot_count = 0;
    }
    if (!has_vm ||
        (!vm.symbols_slot && (target->boot_count < TRIES_FOR_SYMBOLS || now_ns - target->boot_ns < SECOND_NS)))
        return await_vm(session, target, image, now_ns);
    if (!vm.symbols_slot)
        session_warn(session, "process %d: its symbols were not found, so classes and C methods have no names", vm.pid);
    if (!(target->ruby = ruby_create(vm)))
        return error_no_memory();
    session->last_vm = vm;
    session->has_seen_ruby = session->has_seen_interpreter = true;
    target->kind = TARGET_RUBY;
    return NULL;
}

// A program that embeds Python is native code until it is seen to run some. So is a Python that we cannot read.
static struct error *look_for_python(struct session *session, struct session_target *target,
                                     const struct mappings *mappings, int64_t now_ns)
{
    struct python_runtime runtime;
    struct error *err = python_find_runtime(target->pid, mappings, &runtime);
    target->kind = TARGET_NATIVE;
    if (err && !target->has_warned) {
        session_warn(session, "process %d is sampled as native code: %s", target->pid, err->message);
        target->has_warned = true;
    }
    if (err || !runtime.address) {
        error_destroy(err);
        return NULL;
    }
    struct python *python = python_create(&runtime);
    if (!python)
        return error_no_memory();
    if (python_list_threads(python, &target->tasks) && python->threads.count) {
        target->python = python;
        target->kind = TARGET_PYTHON;
        session->has_seen_interpreter = true;
        return NULL;
    }
    python_destroy(python);
    target->boot_ns = target->boot_count++ ? target->boot_ns : now_ns;
    if (runtime.is_program && may_still_boot(session, target, now_ns)) {
        target->kind = TARGET_BOOTING;
        target->next_check_ns =
            min_i64(target->next_check_ns, now_ns + MILLISECOND_NS + (now_ns - target->boot_ns) / 4);
    }
    return NULL;
}

struct error *target_classify(struct session *session, struct session_target *target, int64_t now_ns)
{
    target->check_count++;
    target->next_check_ns = now_ns + min_i64(MILLISECOND_NS + (now_ns - target->since_ns) / 4, SECOND_NS / 2);
    if (target_is_interpreted(target))
        return NULL;
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct mappings mappings;
    if (proc_maps(&heap, target->pid, &mappings) || !mappings.count)
        return NULL;
    if (session->config.native)
        return look_for_python(session, target, &mappings, now_ns);
    if (is_closed_interpreter(target->pid, &mappings))
        return refuse(session, target, proc_refusal(target->pid, EPERM));
    struct ruby_image image = ruby_find_image(target->pid, &mappings, session->config.ruby_version);
    return image.first ? look_for_vm(session, target, &mappings, &image, now_ns)
                       : look_for_python(session, target, &mappings, now_ns);
}

bool target_list_ruby(struct session_target *target, int64_t now_ns)
{
    if (ruby_list_threads(target->ruby))
        return true;
    target_reset(target, now_ns);
    target->kind = TARGET_BOOTING; // it is ending, or has run another program: the next check tells
    return false;
}

struct proc_task *target_task_of(struct session_target *target, const struct ruby_thread *thread, bool *may_refresh)
{
    struct proc_task *task = tasks_find_inner(&target->tasks, thread->inner_tid);
    // After a fork, some versions keep the id that the main thread had in the parent.
    if (!task && thread->is_main && (task = tasks_find(&target->tasks, target->pid)))
        return task;
    if (task || !*may_refresh || (!thread->inner_tid && !thread->is_main))
        return task;
    *may_refresh = false;
    tasks_refresh(&target->tasks);
    task = tasks_find_inner(&target->tasks, thread->inner_tid);
    return task || !thread->is_main ? task : tasks_find(&target->tasks, target->pid);
}
