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

enum { FAST_PERIOD_NS = 250000 }; // the shortest that the fast event gets

// The need for the fast event is judged over a window. A command's first one is short.
enum { WINDOW_NS = 500000000, FIRST_WINDOW_NS = 100000000 };

// The fast event's period is at least `least_period_ns`. A command starts fast, as it may be all over before we decide.
static void fast_rate_init(struct fast_rate *fast_rate, int64_t period_ns, int64_t least_period_ns, bool is_command,
                           int64_t now_ns)
{
    int64_t ratio = max_i64(period_ns / least_period_ns, 1);
    *fast_rate = (struct fast_rate){.period_ns = period_ns,
                                    .ratio = ratio,
                                    .is_fast = is_command && ratio > 1,
                                    .switched_ns = now_ns,
                                    .window_end_ns = now_ns + FIRST_WINDOW_NS,
                                    .random = (uint64_t)now_ns};
}

// From now on there is no fast event.
static void fast_rate_give_up(struct fast_rate *fast_rate) { fast_rate->ratio = 1; }

// For each sample of the usual event, wanted or not: every process that has the events pays for the fast one.
static void fast_rate_note_period(struct fast_rate *fast_rate) { fast_rate->sampled_ns += fast_rate->period_ns; }

// Samples are read a little after they were taken, so some are from before the last switch.
static bool was_fast_at(const struct fast_rate *fast_rate, int64_t time_ns)
{
    return fast_rate->ratio > 1 && fast_rate->is_fast == (time_ns >= fast_rate->switched_ns);
}

// The fast sample to keep is drawn at random, since every n-th could fall into step with threads of one length.
static bool fast_rate_keeps(struct fast_rate *fast_rate, bool is_fast, int64_t time_ns)
{
    if (is_fast != was_fast_at(fast_rate, time_ns))
        return false;
    if (!is_fast)
        return true;
    if (!fast_rate->position) {
        fast_rate->random = fast_rate->random * 6364136223846793005 + 1442695040888963407;
        fast_rate->chosen = (int64_t)((fast_rate->random >> 24) % (uint64_t)fast_rate->ratio);
    }
    bool is_chosen = fast_rate->position == fast_rate->chosen;
    fast_rate->position = (fast_rate->position + 1) % fast_rate->ratio;
    return is_chosen;
}

// How many recorded samples are missing when the kernel's are.
static int64_t fast_rate_count_lost(struct fast_rate *fast_rate, int64_t kernel_count)
{
    if (!fast_rate->is_fast)
        return kernel_count;
    int64_t count = fast_rate->lost_remainder + kernel_count;
    fast_rate->lost_remainder = count % fast_rate->ratio;
    return count / fast_rate->ratio;
}

// A thread's lifetime is all that we know of its CPU time. One that was never sampled has used less than a period.
static void fast_rate_note_end(struct fast_rate *fast_rate, int64_t born_ns, int64_t ended_ns, bool was_sampled)
{
    int64_t lifetime_ns = ended_ns - born_ns;
    fast_rate->tails_ns += min_i64(lifetime_ns, fast_rate->period_ns / 2);
    if (!was_sampled && (fast_rate->ratio == 1 || was_fast_at(fast_rate, born_ns))) {
        fast_rate->missed_count++;
        fast_rate->missed_ns += min_i64(lifetime_ns, fast_rate->period_ns / fast_rate->ratio / 2);
    }
}

// Switches to the fast event once a tenth of the CPU time would be missed, and back after a whole window with under a
// twentieth. In a virtual machine the fast event can itself cost the process a tenth.
static bool fast_rate_decide(struct fast_rate *fast_rate, int64_t now_ns)
{
    bool was_fast = fast_rate->is_fast, is_window_over = now_ns >= fast_rate->window_end_ns;
    if (fast_rate->ratio == 1)
        fast_rate->is_fast = false;
    else if (!was_fast)
        fast_rate->is_fast = fast_rate->tails_ns > max_i64(fast_rate->sampled_ns / 10, fast_rate->period_ns / 2);
    else if (is_window_over)
        fast_rate->is_fast = fast_rate->tails_ns > fast_rate->sampled_ns / 20;
    if (fast_rate->is_fast != was_fast)
        fast_rate->switched_ns = now_ns;
    if (fast_rate->is_fast != was_fast || is_window_over) {
        fast_rate->window_end_ns = now_ns + WINDOW_NS;
        fast_rate->sampled_ns = fast_rate->tails_ns = 0;
    }
    return fast_rate->is_fast != was_fast;
}

struct perf_thread {
    int tid;
    char name[16];
    // One that began as we attached may have both an event of its own and one that it inherited. The first to report
    // on a CPU counts.
    struct map event_by_cpu;
    int64_t born_ns; // 0 if it was there before us
    bool is_sampled;
};

struct perf_process {
    struct address_space space;
    bool is_unwanted;
    VEC(struct perf_thread) threads;
};

void perf_sampler_deinit(struct perf_sampler *sampler)
{
    rings_deinit(&sampler->rings);
    heap_deinit(&sampler->heap);
}

// ---- Processes and threads, as of the record that is being read

static struct perf_process *find_process(struct perf_sampler *sampler, int pid)
{
    VEC_EACH (process, &sampler->processes)
        if (process->space.pid == pid)
            return process;
    return NULL;
}

static struct perf_process *process_of(struct perf_sampler *sampler, int pid)
{
    struct perf_process *process = find_process(sampler, pid);
    if (process)
        return process;
    struct perf_process fresh = {{sampler->objects, pid}};
    return vec_push(&sampler->heap, &sampler->processes, fresh) ? vec_last(&sampler->processes) : NULL;
}

static struct perf_thread *thread_of(struct perf_sampler *sampler, struct perf_process *process, int tid)
{
    VEC_EACH (thread, &process->threads)
        if (thread->tid == tid)
            return thread;
    struct perf_thread fresh = {tid, .event_by_cpu = {&sampler->heap}};
    return vec_push(&sampler->heap, &process->threads, fresh) ? vec_last(&process->threads) : NULL;
}

static void forget_thread(struct perf_sampler *sampler, int pid, int tid)
{
    struct perf_process *process = find_process(sampler, pid);
    struct perf_thread *thread = process ? thread_of(sampler, process, tid) : NULL;
    if (!thread)
        return;
    map_deinit(&thread->event_by_cpu);
    *thread = process->threads.items[--process->threads.count];
    if (process->threads.count)
        return;
    vec_free(&sampler->heap, &process->threads);
    address_space_deinit(&process->space);
    *process = sampler->processes.items[--sampler->processes.count];
}

// ---- Attaching

static bool uses_dwarf(const struct perf_sampler *sampler) { return CAN_UNWIND && !sampler->config->frame_pointers; }

static int open_event(struct perf_sampler *sampler, int tid, int cpu, bool at_exec, bool is_fast)
{
    const struct fast_rate *fast_rate = &sampler->fast_rate;
    bool is_off = is_fast && !fast_rate->is_fast;
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK, // virtual machines mostly lack a counter of cycles
        .sample_period = (uint64_t)(fast_rate->period_ns / (is_fast ? fast_rate->ratio : 1)),
        .sample_type = SAMPLE_HEAD_FIELDS,
        .exclude_kernel = sampler->lacks_kernel_time,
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
    if (uses_dwarf(sampler)) {
        attributes.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attributes.sample_regs_user = SAMPLED_REGISTERS;
        attributes.sample_stack_user = (uint32_t)sampler->config->stack_bytes & ~7u;
    }
    int fd = perf_open(&attributes, tid, cpu);
    if (fd < 0 && errno == EACCES && !attributes.exclude_kernel) {
        attributes.exclude_kernel = true;
        sampler->lacks_kernel_time = (fd = perf_open(&attributes, tid, cpu)) >= 0;
    }
    return fd;
}

// An event that is inherited must be bound to a CPU. Returns 0 or an errno value.
static int open_events(struct perf_sampler *sampler, int tid, bool at_exec, bool is_fast, struct ids *fds)
{
    VEC_EACH (ring, &sampler->rings.list) {
        if (!vec_reserve(&sampler->heap, fds, 1))
            return ENOMEM;
        int fd = open_event(sampler, tid, ring->cpu, at_exec, is_fast);
        if (fd < 0)
            return errno;
        fds->items[fds->count++] = fd;
        if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0)
            return errno;
    }
    return 0;
}

static int attach_thread(struct perf_sampler *sampler, int pid, int tid, bool at_exec,
                         struct perf_attachment *attachment)
{
    int code = open_events(sampler, tid, at_exec, false, &attachment->events);
    if (!code && sampler->fast_rate.ratio > 1)
        code = open_events(sampler, tid, at_exec, true, &attachment->fast_events);
    if (code)
        return code == ESRCH ? 0 : code;
    struct perf_process *process = process_of(sampler, pid);
    struct perf_thread *thread = process ? thread_of(sampler, process, tid) : NULL;
    if (thread && proc_read_once(proc_open("%d/task/%d/comm", pid, tid), thread->name, sizeof thread->name))
        thread->name[strcspn(thread->name, "\n")] = '\0';
    return 0;
}

static int attach_threads(struct perf_sampler *sampler, int pid, bool at_exec, struct perf_attachment *attachment)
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
                code = attach_thread(sampler, pid, *tid, at_exec, attachment);
    }
    // The files of the process's code are yet to be opened.
    enum { SPARE_DESCRIPTORS = 8 };
    bool is_full =
        attachment->events.count && *vec_last(&attachment->events) + SPARE_DESCRIPTORS > sysconf(_SC_OPEN_MAX);
    return code ? code : is_full ? EMFILE : 0;
}

static int open_rings(struct perf_sampler *sampler, bool at_exec)
{
    // The time that a ring should have room for. At the fast rate it is mostly more than the least, if that can be had.
    enum { HELD_NS = 100000000, FAST_HELD_NS = 15000000, LEAST_FAST_HELD_NS = 8000000 };
    int64_t period_ns = sampler->config->period_ns;
    size_t sample_bytes = KIB + (uses_dwarf(sampler) ? sampler->config->stack_bytes : 0);
    int64_t sample_count = max_i64(HELD_NS / period_ns, FAST_HELD_NS / FAST_PERIOD_NS);
    int code = rings_open(&sampler->rings, sample_bytes * (size_t)sample_count);
    if (code)
        return code;
    int64_t room = (int64_t)(sampler->rings.list.items[0].size_bytes / sample_bytes);
    fast_rate_init(&sampler->fast_rate, period_ns, max_i64(FAST_PERIOD_NS, LEAST_FAST_HELD_NS / room), at_exec,
                   machine_now_ns());
    return 0;
}

struct error *perf_sampler_attach(struct perf_sampler *sampler, int pid, bool at_exec,
                                  struct perf_attachment *attachment)
{
    sampler->records.heap = sampler->held.heap = &sampler->heap;
    int code = sampler->rings.is_open ? 0 : open_rings(sampler, at_exec);
    if (code == ENOBUFS)
        return error_new("no memory may be locked for perf events; raise kernel.perf_event_mlock_kb or `ulimit -l`");
    code = code ? code : attach_threads(sampler, pid, at_exec, attachment);
    if (code == EMFILE && sampler->fast_rate.ratio > 1) { // there may be enough descriptors without the fast events
        perf_sampler_detach(sampler, attachment);
        fast_rate_give_up(&sampler->fast_rate);
        code = attach_threads(sampler, pid, at_exec, attachment);
    }
    if (code) {
        perf_sampler_detach(sampler, attachment);
        return proc_perf_refusal(pid, code);
    }
    struct perf_process *process = find_process(sampler, pid);
    if (process && !at_exec)
        address_space_load(&process->space);
    return NULL;
}

static void close_events(struct perf_sampler *sampler, struct ids *fds)
{
    VEC_EACH (fd, fds)
        close(*fd);
    vec_free(&sampler->heap, fds);
}

void perf_sampler_detach(struct perf_sampler *sampler, struct perf_attachment *attachment)
{
    if (attachment->events.count)
        VEC_EACH (process, &sampler->processes)
            VEC_EACH (thread, &process->threads)
                map_deinit(&thread->event_by_cpu);
    close_events(sampler, &attachment->events);
    close_events(sampler, &attachment->fast_events);
}

bool perf_sampler_adapt(struct perf_sampler *sampler, int64_t now_ns)
{
    return sampler->rings.is_open && fast_rate_decide(&sampler->fast_rate, now_ns);
}

// The kernel also switches every copy of the event that a thread or a child has inherited.
void perf_sampler_switch(const struct perf_sampler *sampler, const struct perf_attachment *attachment)
{
    VEC_EACH (fd, &attachment->fast_events)
        ioctl(*fd, sampler->fast_rate.is_fast ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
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

// Extends our callchain with the kernel's, which follows frame pointers, where our copy of the stack ran out. That is
// safe if the kernel's passes through our last two frames, and in a recursion as many times as ours.
static void follow_chain(struct address_space *space, const struct perf_sample *sample, struct callchain *callchain)
{
    enum { LONGEST_CHAIN = 127 };
    size_t known = callchain->count, repeats = 0, length = 0;
    if (known == 1)
        return;
    for (size_t i = 1; i < known; i++)
        repeats += callchain->items[i] == callchain->items[known - 1] &&
                   callchain->items[i - 1] == callchain->items[known - 2];
    for (uint64_t i = 0, previous = 0; i < sample->head.chain_size; i++) {
        uint64_t address = word_at(sample->chain, 8 * i);
        if (address >= PERF_CONTEXT_MAX)
            continue;
        address -= length++ > 0;
        if (repeats) {
            repeats -= address == callchain->items[known - 1] && previous == callchain->items[known - 2];
            previous = address;
        } else if (length > 1 && !mappings_find(&space->code, address)) { // the register held something else
            length = 0;
            break;
        } else {
            vec_push(&space->objects->heap, callchain, address);
        }
    }
    callchain->is_whole = (!known || callchain->count > known) && length < LONGEST_CHAIN;
}

// PROCESS_UNKNOWN for a child that is not followed.
static enum process_choice choice_for(struct perf_sampler *sampler, struct perf_process *process, int64_t time_ns)
{
    enum process_choice choice = sampler->judge(sampler->context, process->space.pid, time_ns);
    if (choice != PROCESS_UNKNOWN)
        process->is_unwanted = choice == PROCESS_UNWANTED;
    else if (!sampler->config->children)
        return PROCESS_UNKNOWN;
    return process->is_unwanted ? PROCESS_UNWANTED : PROCESS_WANTED;
}

static void read_sample(struct perf_sampler *sampler, struct bytes record)
{
    struct perf_sample sample = rings_parse_sample(record);
    const struct perf_sample_head *head = &sample.head;
    struct perf_process *process = find_process(sampler, (int)head->pid);
    struct perf_thread *thread = process ? thread_of(sampler, process, (int)head->tid) : NULL;
    if (!thread)
        return;
    bool is_fast = (int64_t)head->period_ns != sampler->config->period_ns;
    enum process_choice choice = choice_for(sampler, process, (int64_t)head->time_ns);
    if (!is_fast)
        fast_rate_note_period(&sampler->fast_rate);
    sampler->unfollowed_count += choice == PROCESS_UNKNOWN && !is_fast;
    uint64_t *event_id = map_at(&thread->event_by_cpu, map_pair(head->cpu, is_fast));
    if (choice != PROCESS_WANTED || (*event_id && *event_id != head->event_id))
        return;
    *event_id = head->event_id;
    thread->is_sampled = true;
    if (!fast_rate_keeps(&sampler->fast_rate, is_fast, (int64_t)head->time_ns))
        return;

    struct callchain *callchain = &sampler->callchain;
    callchain->count = 0;
    callchain->is_whole = false;
    if (sample.registers)
        unwind(&process->space, registers_of(sample.registers), sample.stack, callchain);
    if (!callchain->is_whole)
        follow_chain(&process->space, &sample, callchain);
    bool is_in_kernel = (head->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    if (is_in_kernel && (!callchain->count || !mappings_find(&process->space.code, callchain->items[0])))
        return; // in the middle of an exec or an exit, where there is no program
    sampler->shallow_count += callchain->count <= 2;
    address_space_name(&process->space, callchain, &sampler->frames);
    struct live_stack stack = {
        (int64_t)head->time_ns, (int)head->pid,        (int)head->tid,        (int)head->cpu,      'R',
        thread->name,           sampler->frames.items, sampler->frames.count, !callchain->is_whole};
    sampler->emit(sampler->context, &stack);
}

// ---- Other records. Each begins with its header and a pid, and ends with a pid, a tid, a time, an id and a CPU.

enum { TRAILER_BYTES = 32 };

static void read_mapping(struct perf_sampler *sampler, struct bytes record)
{
    enum { START = 16, SIZE = 24, OFFSET = 32, INODE = 48, PATH = 72 };
    struct perf_process *process = process_of(sampler, (int)half_at(record.data, 8));
    if (!process || record.size <= PATH + TRAILER_BYTES)
        return;
    uint64_t start = word_at(record.data, START);
    struct mapping mapping = {start, start + word_at(record.data, SIZE), word_at(record.data, OFFSET),
                              word_at(record.data, INODE), record.data + PATH};
    address_space_add(&process->space, mapping);
    if (!sampler->config->native && bytes_starts(mapping_file_name(&mapping), "libruby"))
        process->is_unwanted = true; // it may be gone before the caller has looked at it
}

static void read_name(struct perf_sampler *sampler, struct bytes record, bool is_exec)
{
    struct perf_process *process = process_of(sampler, (int)half_at(record.data, 8));
    struct perf_thread *thread = process ? thread_of(sampler, process, (int)half_at(record.data, 12)) : NULL;
    if (!thread)
        return;
    snprintf(thread->name, sizeof thread->name, "%s", record.data + 16);
    if (is_exec) {
        address_space_deinit(&process->space);
        process->is_unwanted = false;
    }
}

static void read_fork(struct perf_sampler *sampler, struct bytes record)
{
    struct perf_process *process = process_of(sampler, (int)half_at(record.data, 8));
    struct perf_process *parent = find_process(sampler, (int)half_at(record.data, 12));
    struct perf_thread *maker = parent ? thread_of(sampler, parent, (int)half_at(record.data, 20)) : NULL;
    if (!process || !maker)
        return;
    struct perf_thread original = *maker, *thread = thread_of(sampler, process, (int)half_at(record.data, 16));
    if (thread) {
        memcpy(thread->name, original.name, sizeof thread->name);
        thread->born_ns = (int64_t)word_at(record.data, 24);
    }
    if (process == parent)
        return;
    address_space_deinit(&process->space);
    process->is_unwanted = parent->is_unwanted;
    VEC_EACH (mapping, &parent->space.code)
        address_space_add(&process->space, *mapping);
}

static void read_exit(struct perf_sampler *sampler, struct bytes record)
{
    int pid = (int)half_at(record.data, 8), tid = (int)half_at(record.data, 16);
    int64_t time_ns = (int64_t)word_at(record.data, 24);
    struct perf_process *process = find_process(sampler, pid);
    const struct perf_thread *thread = process ? thread_of(sampler, process, tid) : NULL;
    if (thread && thread->born_ns && choice_for(sampler, process, time_ns) == PROCESS_WANTED)
        fast_rate_note_end(&sampler->fast_rate, thread->born_ns, time_ns, thread->is_sampled);
    forget_thread(sampler, pid, tid);
}

static void read_record(struct perf_sampler *sampler, struct bytes record)
{
    struct perf_event_header header;
    memcpy(&header, record.data, sizeof header);
    if (header.type == PERF_RECORD_SAMPLE) {
        read_sample(sampler, record);
    } else if (header.type == PERF_RECORD_MMAP2) {
        read_mapping(sampler, record);
    } else if (header.type == PERF_RECORD_COMM) {
        read_name(sampler, record, header.misc & PERF_RECORD_MISC_COMM_EXEC);
    } else if (header.type == PERF_RECORD_FORK) {
        read_fork(sampler, record);
    } else if (header.type == PERF_RECORD_EXIT) {
        read_exit(sampler, record);
    } else if (header.type == PERF_RECORD_LOST) {
        sampler->counts->lost += fast_rate_count_lost(&sampler->fast_rate, (int64_t)word_at(record.data, 16));
        VEC_EACH (process, &sampler->processes) // news of a library may be among what was lost
            address_space_load(&process->space);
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

void perf_sampler_collect(struct perf_sampler *sampler, int64_t until_ns)
{
    if (!sampler->rings.is_open)
        return;
    sampler->counts->lost += fast_rate_count_lost(&sampler->fast_rate, rings_take(&sampler->rings, &sampler->records));
    VEC(struct timed_record) order = {0};
    for (struct bytes rest = buffer_bytes(&sampler->records); rest.size;) {
        struct perf_event_header header;
        memcpy(&header, rest.data, sizeof header);
        size_t time_at = header.type == PERF_RECORD_SAMPLE ? offsetof(struct perf_sample_head, time_ns)
                                                           : (size_t)header.size - TRAILER_BYTES + 8;
        if (header.size >= sizeof header + TRAILER_BYTES)
            vec_push(&sampler->heap, &order,
                     (struct timed_record){(int64_t)word_at(rest.data, time_at), {rest.data, header.size}});
        rest = bytes_after(rest, header.size);
    }
    vec_sort(&sampler->heap, &order, record_before, NULL);
    VEC_EACH (record, &order) {
        if (record->time_ns <= until_ns)
            read_record(sampler, record->bytes);
        else
            buffer_add(&sampler->held, record->bytes);
    }
    vec_free(&sampler->heap, &order);
    struct buffer emptied = sampler->records;
    emptied.count = 0;
    sampler->records = sampler->held;
    sampler->held = emptied;
}
