// Opens a CPU clock event for each thread and CPU, and replays the kernel's records in order of time. Records of forks,
// execs and mappings keep each process's address space current, so that its samples can be unwound and named.
#include "record/native/perf_sampler.h"

#include "base/arith.h"
#include "base/machine.h"
#include "base/sort.h"
#include "record/native/unwind.h"
#include "record/process/remote.h"

#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

// ---- The fast event, for brief threads

// The need for the fast event is judged over a window. A command's first one is short.
enum { WINDOW_NS = 500000000, FIRST_WINDOW_NS = 100000000 };

// The fast event's period is at least `least_period_ns`. A command starts fast, as it may be all over before we decide.
static void brevity_init(struct brevity *brevity, int64_t period_ns, int64_t least_period_ns, bool is_command,
                         int64_t now_ns)
{
    int64_t ratio = max_i64(period_ns / least_period_ns, 1);
    *brevity = (struct brevity){.period_ns = period_ns,
                                .ratio = ratio,
                                .is_fast = is_command && ratio > 1,
                                .switched_ns = now_ns,
                                .window_end_ns = now_ns + FIRST_WINDOW_NS,
                                .random = (uint64_t)now_ns};
}

// From now on there is no fast event.
static void brevity_give_up(struct brevity *brevity) { brevity->ratio = 1; }

// For each sample of the usual event, wanted or not: every process that has the events pays for the fast one.
static void brevity_note_period(struct brevity *brevity) { brevity->sampled_ns += brevity->period_ns; }

// Samples are read a little after they were taken, so some are from before the last switch.
static bool was_fast_at(const struct brevity *brevity, int64_t time_ns)
{
    return brevity->ratio > 1 && brevity->is_fast == (time_ns >= brevity->switched_ns);
}

// Whether a sample of the fast event, or of the usual one, is to be recorded.
// The one that is kept is drawn by lot, since every so-manieth could fall into step with threads of one length.
static bool brevity_keeps(struct brevity *brevity, bool is_fast, int64_t time_ns)
{
    if (is_fast != was_fast_at(brevity, time_ns))
        return false;
    if (!is_fast)
        return true;
    if (!brevity->position) {
        brevity->random = brevity->random * 6364136223846793005 + 1442695040888963407;
        brevity->chosen = (int64_t)((brevity->random >> 24) % (uint64_t)brevity->ratio);
    }
    bool is_chosen = brevity->position == brevity->chosen;
    brevity->position = (brevity->position + 1) % brevity->ratio;
    return is_chosen;
}

// How many recorded samples are missing when the kernel's are.
static int64_t brevity_count_lost(struct brevity *brevity, int64_t kernel_count)
{
    if (!brevity->is_fast)
        return kernel_count;
    int64_t count = brevity->lost_remainder + kernel_count;
    brevity->lost_remainder = count % brevity->ratio;
    return count / brevity->ratio;
}

// A thread's lifetime is all that we know of its CPU time. One that was never sampled has used less than a period.
static void brevity_note_end(struct brevity *brevity, int64_t born_ns, int64_t ended_ns, bool was_sampled)
{
    int64_t lifetime_ns = ended_ns - born_ns;
    brevity->tails_ns += min_i64(lifetime_ns, brevity->period_ns / 2);
    if (!was_sampled && (brevity->ratio == 1 || was_fast_at(brevity, born_ns))) {
        brevity->missed_count++;
        brevity->missed_ns += min_i64(lifetime_ns, brevity->period_ns / brevity->ratio / 2);
    }
}

// Returns whether `is_fast` has changed.
// It goes fast as soon as a tenth of the time is at stake, and back when a whole window had half of that. In a
// virtual machine the fast event can itself cost the process a tenth.
static bool brevity_decide(struct brevity *brevity, int64_t now_ns)
{
    bool was_fast = brevity->is_fast, is_window_over = now_ns >= brevity->window_end_ns;
    if (brevity->ratio == 1)
        brevity->is_fast = false;
    else if (!was_fast)
        brevity->is_fast = brevity->tails_ns > max_i64(brevity->sampled_ns / 10, brevity->period_ns / 2);
    else if (is_window_over)
        brevity->is_fast = brevity->tails_ns > brevity->sampled_ns / 20;
    if (brevity->is_fast != was_fast)
        brevity->switched_ns = now_ns;
    if (brevity->is_fast != was_fast || is_window_over) {
        brevity->window_end_ns = now_ns + WINDOW_NS;
        brevity->sampled_ns = brevity->tails_ns = 0;
    }
    return brevity->is_fast != was_fast;
}

struct profiled_thread {
    int tid;
    char name[16];
    // One that began as we attached may have both an event of its own and one that it inherited. The first to report
    // on a CPU counts.
    struct map event_by_cpu;
    int64_t born_ns; // 0 if it was there before us
    bool is_sampled;
};

struct profiled {
    struct space space;
    bool is_unwanted;
    VEC(struct profiled_thread) threads;
};

void profiler_deinit(struct profiler *profiler)
{
    rings_deinit(&profiler->rings);
    heap_deinit(&profiler->heap);
}

// ---- Processes and threads, as of the record that is being read

static struct profiled *find_process(struct profiler *profiler, int pid)
{
    VEC_EACH (process, &profiler->processes)
        if (process->space.pid == pid)
            return process;
    return NULL;
}

static struct profiled *process_of(struct profiler *profiler, int pid)
{
    struct profiled *process = find_process(profiler, pid);
    if (process)
        return process;
    struct profiled fresh = {{profiler->objects, pid}};
    return vec_push(&profiler->heap, &profiler->processes, fresh) ? vec_last(&profiler->processes) : NULL;
}

static struct profiled_thread *thread_of(struct profiler *profiler, struct profiled *process, int tid)
{
    VEC_EACH (thread, &process->threads)
        if (thread->tid == tid)
            return thread;
    struct profiled_thread fresh = {tid, .event_by_cpu = {&profiler->heap}};
    return vec_push(&profiler->heap, &process->threads, fresh) ? vec_last(&process->threads) : NULL;
}

static void forget_thread(struct profiler *profiler, int pid, int tid)
{
    struct profiled *process = find_process(profiler, pid);
    struct profiled_thread *thread = process ? thread_of(profiler, process, tid) : NULL;
    if (!thread)
        return;
    map_deinit(&thread->event_by_cpu);
    *thread = process->threads.items[--process->threads.count];
    if (process->threads.count)
        return;
    vec_free(&profiler->heap, &process->threads);
    space_deinit(&process->space);
    *process = profiler->processes.items[--profiler->processes.count];
}

// ---- Attaching

static bool uses_dwarf(const struct profiler *profiler) { return CAN_UNWIND && !profiler->sampling->frame_pointers; }

static int open_event(struct profiler *profiler, int tid, int cpu, bool at_exec, bool is_fast)
{
    const struct brevity *brevity = &profiler->brevity;
    bool is_off = is_fast && !brevity->is_fast;
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK, // virtual machines mostly lack a counter of cycles
        .sample_period = (uint64_t)(brevity->period_ns / (is_fast ? brevity->ratio : 1)),
        .sample_type = SAMPLE_HEAD_FIELDS,
        .exclude_kernel = profiler->lacks_kernel_time,
        .exclude_callchain_kernel = true,
        .disabled = at_exec || is_off,
        .enable_on_exec = at_exec && !is_off,
        .inherit = true,
        .mmap = !is_fast,
        .mmap2 = !is_fast,
        .comm = !is_fast,
        .comm_exec = !is_fast,
        .task = !is_fast,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
    };
    if (uses_dwarf(profiler)) {
        attributes.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attributes.sample_regs_user = SAMPLED_REGISTERS;
        attributes.sample_stack_user = (uint32_t)profiler->sampling->stack_bytes & ~7u;
    }
    int fd = perf_open(&attributes, tid, cpu);
    if (fd < 0 && errno == EACCES && !attributes.exclude_kernel) {
        attributes.exclude_kernel = true;
        profiler->lacks_kernel_time = (fd = perf_open(&attributes, tid, cpu)) >= 0;
    }
    return fd;
}

// An event that is inherited must be bound to a CPU. Returns 0 or an errno value.
static int open_events(struct profiler *profiler, int tid, bool at_exec, bool is_fast, struct ids *fds)
{
    VEC_EACH (ring, &profiler->rings.list) {
        if (!vec_reserve(&profiler->heap, fds, 1))
            return ENOMEM;
        int fd = open_event(profiler, tid, ring->cpu, at_exec, is_fast);
        if (fd < 0)
            return errno;
        fds->items[fds->count++] = fd;
        if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0)
            return errno;
    }
    return 0;
}

static int attach_thread(struct profiler *profiler, int pid, int tid, bool at_exec, struct attachment *attachment)
{
    int code = open_events(profiler, tid, at_exec, false, &attachment->events);
    if (!code && profiler->brevity.ratio > 1)
        code = open_events(profiler, tid, at_exec, true, &attachment->fast_events);
    if (code)
        return code == ESRCH ? 0 : code;
    struct profiled *process = process_of(profiler, pid);
    struct profiled_thread *thread = process ? thread_of(profiler, process, tid) : NULL;
    if (thread && proc_read_once(proc_open("%d/task/%d/comm", pid, tid), thread->name, sizeof thread->name))
        thread->name[strcspn(thread->name, "\n")] = '\0';
    return 0;
}

static int attach_threads(struct profiler *profiler, int pid, bool at_exec, struct attachment *attachment)
{
    enum { MOST_ROUNDS = 4 };
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct map done = {.heap = &heap};
    struct ids tids = {0};
    size_t done_count = SIZE_MAX;
    int code = 0;
    for (int round = 0; round < MOST_ROUNDS && !code && done_count != done.count; round++) {
        done_count = done.count;
        proc_list(&heap, pid, &tids);
        VEC_EACH (tid, &tids)
            if (!code && !(*map_at(&done, (uint64_t)*tid))++)
                code = attach_thread(profiler, pid, *tid, at_exec, attachment);
    }
    // The files of the process's code are yet to be opened.
    enum { SPARE_DESCRIPTORS = 8 };
    bool is_full =
        attachment->events.count && *vec_last(&attachment->events) + SPARE_DESCRIPTORS > sysconf(_SC_OPEN_MAX);
    return code ? code : is_full ? EMFILE : 0;
}

static int open_rings(struct profiler *profiler, bool at_exec)
{
    // The time that a ring should have room for. At the fast rate it is mostly more than the least, if that can be had.
    enum { HELD_NS = 100000000, FAST_HELD_NS = 15000000, LEAST_FAST_HELD_NS = 8000000 };
    int64_t period_ns = profiler->sampling->period_ns;
    size_t sample_bytes = KIB + (uses_dwarf(profiler) ? profiler->sampling->stack_bytes : 0);
    int64_t sample_count = max_i64(HELD_NS / period_ns, FAST_HELD_NS / BREVITY_PERIOD_NS);
    int code = rings_open(&profiler->rings, sample_bytes * (size_t)sample_count);
    if (code)
        return code;
    int64_t room = (int64_t)(profiler->rings.list.items[0].size_bytes / sample_bytes);
    brevity_init(&profiler->brevity, period_ns, max_i64(BREVITY_PERIOD_NS, LEAST_FAST_HELD_NS / room), at_exec,
                 machine_now_ns());
    return 0;
}

struct error *profiler_attach(struct profiler *profiler, int pid, bool at_exec, struct attachment *attachment)
{
    profiler->records.heap = profiler->held.heap = &profiler->heap;
    int code = profiler->rings.is_pumping ? 0 : open_rings(profiler, at_exec);
    if (code == ENOBUFS)
        return error_new("no memory may be locked for perf events; raise kernel.perf_event_mlock_kb or `ulimit -l`");
    code = code ? code : attach_threads(profiler, pid, at_exec, attachment);
    if (code == EMFILE && profiler->brevity.ratio > 1) { // there may be enough descriptors without the fast events
        profiler_detach(profiler, attachment);
        brevity_give_up(&profiler->brevity);
        code = attach_threads(profiler, pid, at_exec, attachment);
    }
    if (code) {
        profiler_detach(profiler, attachment);
        return proc_perf_refusal(pid, code);
    }
    struct profiled *process = find_process(profiler, pid);
    if (process && !at_exec)
        space_load(&process->space);
    return NULL;
}

static void close_events(struct profiler *profiler, struct ids *fds)
{
    VEC_EACH (fd, fds)
        close(*fd);
    vec_free(&profiler->heap, fds);
}

void profiler_detach(struct profiler *profiler, struct attachment *attachment)
{
    if (attachment->events.count)
        VEC_EACH (process, &profiler->processes)
            VEC_EACH (thread, &process->threads)
                map_deinit(&thread->event_by_cpu);
    close_events(profiler, &attachment->events);
    close_events(profiler, &attachment->fast_events);
}

bool profiler_adapt(struct profiler *profiler, int64_t now_ns)
{
    return profiler->rings.is_pumping && brevity_decide(&profiler->brevity, now_ns);
}

// The kernel passes it on to every copy that a thread or a child has inherited.
void profiler_switch(const struct profiler *profiler, const struct attachment *attachment)
{
    VEC_EACH (fd, &attachment->fast_events)
        ioctl(*fd, profiler->brevity.is_fast ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

// ---- Samples

static struct registers registers_of(const char *sampled)
{
    // The kernel's order is ax, bx, cx, dx, si, di, bp, sp, ip, and r8 to r15.
    static const uint8_t numbers[SAMPLED_REGISTER_COUNT] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15};
    struct registers registers = {0};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        registers_set(&registers, numbers[i], word_at(sampled, 8 * i));
    return registers;
}

// The kernel follows frame pointers. Where our copy of the stack ran out, its chain may lead on: it does if it passes
// through our last two frames. In a recursion, the same number of times.
static void follow_chain(struct space *space, const struct sample_parts *sample, struct trail *trail)
{
    enum { LONGEST_CHAIN = 127 };
    size_t known = trail->count, repeats = 0, length = 0;
    if (known == 1)
        return;
    for (size_t i = 1; i < known; i++)
        repeats += trail->items[i] == trail->items[known - 1] && trail->items[i - 1] == trail->items[known - 2];
    for (uint64_t i = 0, previous = 0; i < sample->head.chain_size; i++) {
        uint64_t address = word_at(sample->chain, 8 * i);
        if (address >= PERF_CONTEXT_MAX)
            continue;
        address -= length++ > 0;
        if (repeats) {
            repeats -= address == trail->items[known - 1] && previous == trail->items[known - 2];
            previous = address;
        } else if (length > 1 && !mappings_find(&space->code, address)) { // the register held something else
            length = 0;
            break;
        } else {
            vec_push(&space->objects->heap, trail, address);
        }
    }
    trail->is_whole = (!known || trail->count > known) && length < LONGEST_CHAIN;
}

// VERDICT_NONE for a child that is not followed.
static enum verdict verdict_on(struct profiler *profiler, struct profiled *process)
{
    enum verdict verdict = profiler->judge(profiler->context, process->space.pid);
    if (verdict != VERDICT_NONE)
        process->is_unwanted = verdict == VERDICT_UNWANTED;
    else if (!profiler->sampling->children)
        return VERDICT_NONE;
    return process->is_unwanted ? VERDICT_UNWANTED : VERDICT_WANTED;
}

static void read_sample(struct profiler *profiler, struct bytes record)
{
    struct sample_parts sample = rings_parse_sample(record);
    const struct sample_head *head = &sample.head;
    struct profiled *process = find_process(profiler, (int)head->pid);
    struct profiled_thread *thread = process ? thread_of(profiler, process, (int)head->tid) : NULL;
    if (!thread)
        return;
    bool is_fast = (int64_t)head->period_ns != profiler->sampling->period_ns;
    enum verdict verdict = verdict_on(profiler, process);
    if (!is_fast)
        brevity_note_period(&profiler->brevity);
    profiler->unfollowed_count += verdict == VERDICT_NONE && !is_fast;
    uint64_t *event_id = map_at(&thread->event_by_cpu, map_pair(head->cpu, is_fast));
    if (verdict != VERDICT_WANTED || (*event_id && *event_id != head->event_id))
        return;
    *event_id = head->event_id;
    thread->is_sampled = true;
    if (!brevity_keeps(&profiler->brevity, is_fast, (int64_t)head->time_ns))
        return;

    struct trail *trail = &profiler->trail;
    trail->count = 0;
    trail->is_whole = false;
    if (sample.registers)
        unwind(&process->space, registers_of(sample.registers), sample.stack, trail);
    if (!trail->is_whole)
        follow_chain(&process->space, &sample, trail);
    bool is_in_kernel = (head->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    if (is_in_kernel && (!trail->count || !mappings_find(&process->space.code, trail->items[0])))
        return; // in the middle of an exec or an exit, where there is no program
    profiler->shallow_count += trail->count <= 2;
    space_name(&process->space, trail, &profiler->frames);
    struct live_stack stack = {
        (int64_t)head->time_ns, (int)head->pid,         (int)head->tid,         (int)head->cpu,  'R',
        thread->name,           profiler->frames.items, profiler->frames.count, !trail->is_whole};
    profiler->emit(profiler->context, &stack);
}

// ---- Other records. Each begins with its header and a pid, and ends with a pid, a tid, a time, an id and a CPU.

enum { TRAILER_BYTES = 32 };

static void read_mapping(struct profiler *profiler, struct bytes record)
{
    enum { START = 16, SIZE = 24, OFFSET = 32, INODE = 48, PATH = 72 };
    struct profiled *process = process_of(profiler, (int)half_at(record.data, 8));
    if (!process || record.size <= PATH + TRAILER_BYTES)
        return;
    uint64_t start = word_at(record.data, START);
    struct mapping mapping = {start, start + word_at(record.data, SIZE), word_at(record.data, OFFSET),
                              word_at(record.data, INODE), record.data + PATH};
    space_add(&process->space, mapping);
    if (!profiler->sampling->native && bytes_starts(mapping_file_name(&mapping), "libruby"))
        process->is_unwanted = true; // it may be gone before the caller has looked at it
}

static void read_name(struct profiler *profiler, struct bytes record, bool is_exec)
{
    struct profiled *process = process_of(profiler, (int)half_at(record.data, 8));
    struct profiled_thread *thread = process ? thread_of(profiler, process, (int)half_at(record.data, 12)) : NULL;
    if (!thread)
        return;
    snprintf(thread->name, sizeof thread->name, "%s", record.data + 16);
    if (is_exec) {
        space_deinit(&process->space);
        process->is_unwanted = false;
    }
}

static void read_fork(struct profiler *profiler, struct bytes record)
{
    struct profiled *process = process_of(profiler, (int)half_at(record.data, 8));
    struct profiled *parent = find_process(profiler, (int)half_at(record.data, 12));
    struct profiled_thread *maker = parent ? thread_of(profiler, parent, (int)half_at(record.data, 20)) : NULL;
    if (!process || !maker)
        return;
    struct profiled_thread original = *maker, *thread = thread_of(profiler, process, (int)half_at(record.data, 16));
    if (thread) {
        memcpy(thread->name, original.name, sizeof thread->name);
        thread->born_ns = (int64_t)word_at(record.data, 24);
    }
    if (process == parent)
        return;
    space_deinit(&process->space);
    process->is_unwanted = parent->is_unwanted;
    VEC_EACH (mapping, &parent->space.code)
        space_add(&process->space, *mapping);
}

static void read_exit(struct profiler *profiler, struct bytes record)
{
    int pid = (int)half_at(record.data, 8), tid = (int)half_at(record.data, 16);
    int64_t time_ns = (int64_t)word_at(record.data, 24);
    struct profiled *process = find_process(profiler, pid);
    const struct profiled_thread *thread = process ? thread_of(profiler, process, tid) : NULL;
    if (thread && thread->born_ns && verdict_on(profiler, process) == VERDICT_WANTED)
        brevity_note_end(&profiler->brevity, thread->born_ns, time_ns, thread->is_sampled);
    forget_thread(profiler, pid, tid);
}

static void read_record(struct profiler *profiler, struct bytes record)
{
    struct perf_event_header header;
    memcpy(&header, record.data, sizeof header);
    if (header.type == PERF_RECORD_SAMPLE) {
        read_sample(profiler, record);
    } else if (header.type == PERF_RECORD_MMAP2) {
        read_mapping(profiler, record);
    } else if (header.type == PERF_RECORD_COMM) {
        read_name(profiler, record, header.misc & PERF_RECORD_MISC_COMM_EXEC);
    } else if (header.type == PERF_RECORD_FORK) {
        read_fork(profiler, record);
    } else if (header.type == PERF_RECORD_EXIT) {
        read_exit(profiler, record);
    } else if (header.type == PERF_RECORD_LOST) {
        profiler->counts->lost += brevity_count_lost(&profiler->brevity, (int64_t)word_at(record.data, 16));
        VEC_EACH (process, &profiler->processes) // news of a library may be among what was lost
            space_load(&process->space);
    }
}

struct timed_record {
    int64_t time_ns;
    struct bytes bytes;
};

static bool record_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct timed_record *)a)->time_ns < ((const struct timed_record *)b)->time_ns;
}

void profiler_collect(struct profiler *profiler, int64_t until_ns)
{
    if (!profiler->rings.is_pumping)
        return;
    profiler->counts->lost += brevity_count_lost(&profiler->brevity, rings_take(&profiler->rings, &profiler->records));
    VEC(struct timed_record) order = {0};
    for (struct bytes rest = buffer_bytes(&profiler->records); rest.size;) {
        struct perf_event_header header;
        memcpy(&header, rest.data, sizeof header);
        size_t time_at = header.type == PERF_RECORD_SAMPLE ? offsetof(struct sample_head, time_ns)
                                                           : (size_t)header.size - TRAILER_BYTES + 8;
        if (header.size >= sizeof header + TRAILER_BYTES)
            vec_push(&profiler->heap, &order,
                     (struct timed_record){(int64_t)word_at(rest.data, time_at), {rest.data, header.size}});
        rest = bytes_after(rest, header.size);
    }
    vec_sort(&profiler->heap, &order, record_before, NULL);
    VEC_EACH (record, &order) {
        if (record->time_ns <= until_ns)
            read_record(profiler, record->bytes);
        else
            buffer_add(&profiler->held, record->bytes);
    }
    vec_free(&profiler->heap, &order);
    struct buffer emptied = profiler->records;
    emptied.count = 0;
    profiler->records = profiler->held;
    profiler->held = emptied;
}
