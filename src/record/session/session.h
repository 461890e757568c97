// One run of the sampler: the processes that it follows, and what it makes of each. One thread does all of it.
#pragma once

#include "record/events/probes.h"
#include "record/native/perf_sampler.h"
#include "record/native/unwind.h"
#include "record/process/tasks.h"
#include "record/python/python.h"
#include "record/ruby/ruby.h"

#define MILLISECOND_NS ((int64_t)1000000)
#define SECOND_NS (1000 * MILLISECOND_NS)
#define PULSE_NS (50 * MILLISECOND_NS)

enum target_kind {
    TARGET_NATIVE,
    TARGET_BOOTING, // Ruby or Python, which runs no code yet
    TARGET_RUBY,
    TARGET_PYTHON,
    TARGET_REFUSED, // Ruby that we cannot read
};

struct session_target {
    int pid;
    bool is_root;         // the user named it, or it is the command
    uint64_t start_ticks; // which tell it from a later process with its id
    struct proc_tasks tasks;

    // A process can become Ruby or Python at any time, as a shell script does that ends in `exec ruby`.
    enum target_kind kind;
    int64_t since_ns, boot_ns, next_check_ns;
    int check_count, boot_count;
    uint64_t program;      // as proc_stat has it
    int64_t program_ns;    // when it was last seen to run that
    int64_t wrapper_ns;    // up to this time it ran only native programs, whatever it runs now
    uint64_t mapped_bytes; // at the last event
    int library_kib;       // of code, when `mapped_bytes` last changed
    bool has_symbols;      // Ruby's own, which show that its VM is being built
    bool was_interpreter;  // at some time, if only one that was starting
    bool has_warned;
    struct ruby *ruby;
    struct python *python;
    bool has_other_threads; // than those that run Python
    int64_t used_ns;        // of CPU time at the last pulse, as Python

    struct stack_reader stack_reader;
    struct perf_attachment attachment;
    int perf_owner; // the process whose perf events this one has, be it its own or inherited; or 0
    bool cannot_attach;

    struct probe_sites sites;
    bool awaits_library; // the sites are those of the dynamic linker
};

static inline bool target_is_interpreted(const struct session_target *target)
{
    return target->kind == TARGET_RUBY || target->kind == TARGET_PYTHON;
}

// Stratified sampling: each period has one tick at a random moment, so that we cannot fall into step with the program.
struct tick_clock {
    int64_t period_ns, period_start_ns, due_ns;
    uint64_t random;
};

struct session {
    struct heap heap;
    struct sampler_config config; // with its defaults filled in
    struct launch *launch;
    struct stack_listener listener;
    struct sample_counts counts;
    int64_t begin_ns, end_ns, next_pulse_ns;
    bool command_has_ended, has_seen_ruby, has_seen_interpreter;
    bool has_warned_of_children; // that they run native code, which cannot be sampled
    bool is_blind_to_waits;      // a thread that waited for a CPU could not be told from one that had one

    // Of the loop in timer.c.
    struct tick_clock ticker;
    int64_t next_watch_ns;        // when to look for new programs
    struct error *urgent_failure; // of the work that was done while debug data was read

    struct event_tracer *tracer; // of the loop in tracer.c
    atomic_bool is_stop_owed;    // SIGSTOP came, and we were continued only to let go; another thread sets it
    bool must_suspend;           // the loop has returned only so that we can be suspended

    VEC(struct session_target *) targets;
    struct ruby_vm last_vm; // a forked worker has the same addresses

    VEC(struct restless_thread) restless; // the Python threads that this tick has yet to read
    int64_t shortened_count;              // samples of such threads that have only the steady frames
    // The CPU time of Python processes, that of those with other threads too, and what the samples stand for.
    int64_t python_used_ns, python_mixed_ns, python_sampled_ns;

    int64_t pulse_count, ready_count; // pulses, and those at which a process had a CPU or wanted one

    // The system's processes when we last looked for descendants.
    struct map listed;
    int newest_pid, quiet_count;
    int probed_pid; // the newest that session_discover_newest has tried

    struct objects objects;
    bool has_objects;
    struct perf_sampler perf;
    struct live_frames frames;
    // Why native code cannot be sampled. It does not matter if the process turns out to be Ruby or Python.
    struct error *native_failure;
};

// ---- The listener and the clock

void session_warn(struct session *session, const char *format, ...) PRINTF_LIKE(2, 3);
void session_emit(void *context, const struct live_stack *stack); // the context is the session
// The frames are the session's until the next call.
void session_add_leaf(struct session *session, struct live_stack *stack, struct live_frame leaf);
// Loads what native stacks need. If it cannot, it sets `native_failure`.
bool session_can_name_native(struct session *session);
// Takes the error; only the first is kept.
void session_fail_native(struct session *session, struct error *err);
// Tells the listener that sampling begins, and starts the clock.
MUST_USE struct error *session_begin(struct session *session);
MUST_USE struct error *session_pulse(struct session *session, int64_t now_ns);
bool session_is_over(const struct session *session, int64_t now_ns);

// ---- Targets

struct session_target *session_find(const struct session *session, int pid);
// Null if the process is gone, or without memory.
struct session_target *session_add(struct session *session, int pid, bool is_root);
void session_remove(struct session *session, struct session_target *target);
// Adds the processes that the user named, and fails for one that is not there or not ours.
MUST_USE struct error *session_add_named(struct session *session);
// Adds the descendants that have appeared.
void session_discover(struct session *session);
// Adds most of them, and is cheap enough for every tick: it tries only the ids that were given out since its last call.
void session_discover_newest(struct session *session);
bool target_is_alive(const struct session_target *target);
// Forgets what the process was running.
void target_reset(struct session_target *target, int64_t now_ns);
// Resets it if it has begun to run another program. That costs far less than to classify it.
void target_notice_exec(struct session_target *target, int64_t now_ns);
// Works out its kind again, unless it is interpreted. It fails only for a root that is a Ruby that we cannot read.
MUST_USE struct error *target_classify(struct session *session, struct session_target *target, int64_t now_ns);
// Lists the threads of a Ruby, or resets a target whose VM is gone.
bool target_list_ruby(struct session_target *target, int64_t now_ns);
// The kernel thread that a Ruby thread is on, or null. `*may_refresh` is cleared when the tasks were listed again.
struct proc_task *target_task_of(struct session_target *target, const struct ruby_thread *thread, bool *may_refresh);

// ---- Python, in python_samples.c

// Takes a tick's samples, but for those that session_sample_restless takes at the end of the tick.
void session_sample_python(struct session *session, struct session_target *target, int64_t now_ns,
                           struct cpu_tick *tick);
void session_sample_restless(struct session *session, int64_t now_ns);
// Fills in the stack of a thread that we trace. False if it runs no Python.
bool session_read_stopped_python(struct session *session, struct session_target *target, struct live_stack *stack);
void session_note_python_time(struct session *session, struct session_target *target);
// Warns of what the samples miss.
void session_remark_on_python(struct session *session);

// ---- A program that mostly waits, in waiting.c

void session_note_waiting(struct session *session); // at each pulse
void session_remark_on_waiting(struct session *session);

// ---- The two loops, in timer.c and tracer.c. If one sets `must_suspend`, a call on a new thread goes on with it.

MUST_USE struct error *session_run_timer(struct session *session);
// Its thread must end afterwards, and meanwhile be interrupted by a signal at every pulse.
MUST_USE struct error *session_run_tracer(struct session *session);
