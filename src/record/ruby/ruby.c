// Follows the VM's linked lists of ractors and threads, and copies and names each thread's control frames.
#include "record/ruby/ruby.h"

#include "base/arith.h"
#include "base/machine.h"
#include "record/process/procfs.h"

#include <stdlib.h>

// ---- Threads

enum { MOST_THREADS = 1 << 14, THREAD_HEAD_BYTES = 96 };

// The VM lists its ractors, and each ractor its threads, through links whose offsets vary with the build. The main
// ractor and its main thread come first in their lists, so the offsets follow from their addresses.
static void find_ractor_offsets(struct ruby *ruby, uint64_t main_thread)
{
    enum { LARGEST_RACTOR = 4096 };
    int pid = ruby->vm.pid;
    uint64_t ractor = remote_word(pid, ruby->vm.address + VM_MAIN_RACTOR);
    uint64_t link = remote_word(pid, ruby->vm.address + VM_RACTORS) - ractor;
    uint64_t threads = remote_word(pid, main_thread + 8) - ractor;
    if (link < LARGEST_RACTOR && threads < LARGEST_RACTOR) {
        ruby->ractor_link = link;
        ruby->ractor_threads = threads;
    }
}

// Before 3.1 only the C library knows a thread's id. The main thread's is that of the process, which shows where.
static void find_tid_offset(struct ruby *ruby, uint64_t main_thread)
{
    static const uint16_t offsets[] = {720, 48, 56}; // glibc; musl from 1.2.2, and before
    int pid = ruby->vm.pid, inner_pid = proc_status_number(pid, pid, "NSpid");
    uint64_t pthread = remote_word(pid, main_thread + ruby->vm.layout->tid);
    ruby->pthread_tid = offsets[0];
    for (size_t i = COUNT_OF(offsets); i-- > 0;)
        if ((int)remote_word(pid, pthread + offsets[i]) == inner_pid)
            ruby->pthread_tid = offsets[i];
}

struct ruby *ruby_create(struct ruby_vm vm)
{
    struct ruby *ruby = calloc(1, sizeof *ruby);
    if (!ruby)
        return NULL;
    ruby->vm = vm;
    ruby->prefetch = (struct remote_prefetch){.heap = &ruby->heap, .pid = vm.pid};
    ruby_names_reset(&ruby->names);
    if (vm.layout->tid_place == TID_IN_PTHREAD)
        find_tid_offset(ruby, remote_word(vm.pid, vm.address + vm.layout->vm_main_thread));
    return ruby;
}

void ruby_destroy(struct ruby *ruby)
{
    if (!ruby)
        return;
    ruby_names_deinit(&ruby->names);
    heap_deinit(&ruby->heap);
    free(ruby);
}

static int inner_tid_of(struct ruby *ruby, const char *head)
{
    const struct ruby_layout *layout = ruby->vm.layout;
    if (layout->tid_place == TID_IN_THREAD)
        return (int)half_at(head, layout->tid);
    bool in_pthread = layout->tid_place == TID_IN_PTHREAD;
    uint64_t holder = word_at(head, in_pthread ? layout->tid : THREAD_NATIVE);
    return holder ? (int)prefetch_word(&ruby->prefetch, holder + (in_pthread ? ruby->pthread_tid : layout->tid)) : 0;
}

// Moves what was known of the thread out of `earlier`, where it is usually in the same place.
static struct ruby_thread recall(struct ruby *ruby, uint64_t address)
{
    for (size_t i = 0; i < ruby->earlier.count; i++) {
        struct ruby_thread *place = &ruby->earlier.items[(ruby->threads.count + i) % ruby->earlier.count],
                           known = *place;
        if (known.address == address) {
            *place = (struct ruby_thread){0};
            return known;
        }
    }
    return (struct ruby_thread){.address = address};
}

// Follows a ring of threads. One of its nodes is the list's head, which is no thread.
static void add_ring(struct ruby *ruby, uint64_t first, uint64_t main_thread)
{
    const struct ruby_layout *layout = ruby->vm.layout;
    uint64_t node = first, mark = first;
    for (size_t steps = 1, heads = 0; ruby->threads.count < MOST_THREADS && heads < 2; steps++) {
        char head[THREAD_HEAD_BYTES];
        prefetch_read(&ruby->prefetch, node, head, sizeof head);
        if (word_at(head, layout->thread_vm) != ruby->vm.address) {
            heads++;
        } else if (vec_reserve(&ruby->heap, &ruby->threads, 1)) {
            struct ruby_thread thread = recall(ruby, node);
            thread.ec = word_at(head, layout->thread_ec);
            thread.inner_tid = inner_tid_of(ruby, head);
            thread.is_main = node == main_thread;
            ruby->threads.items[ruby->threads.count++] = thread;
        } else {
            return;
        }
        // A thread that ends as we read can lead into a loop that misses the first node. Brent's cycle detection
        // catches that.
        if ((steps & (steps - 1)) == 0)
            mark = node;
        node = word_at(head, 0);
        if (node == first || node == mark || !ruby_is_pointer(node))
            return;
    }
}

static void add_other_ractors(struct ruby *ruby, const char *vm_head)
{
    uint64_t end = ruby->vm.address + VM_RACTORS, link = word_at(vm_head, VM_RACTORS);
    if (link == word_at(vm_head, VM_RACTORS + 8)) // the first is the last
        return;
    if (!ruby->ractor_link)
        find_ractor_offsets(ruby, word_at(vm_head, ruby->vm.layout->vm_main_thread));
    for (size_t i = 0; ruby->ractor_link && i < MOST_THREADS && link != end && ruby_is_pointer(link); i++) {
        uint64_t ractor = link - ruby->ractor_link;
        if (ractor != word_at(vm_head, VM_MAIN_RACTOR))
            add_ring(ruby, ractor + ruby->ractor_threads, 0);
        link = prefetch_word(&ruby->prefetch, link);
    }
}

bool ruby_list_threads(struct ruby *ruby)
{
    const struct ruby_layout *layout = ruby->vm.layout;
    struct ruby_threads spare = ruby->earlier;
    ruby->earlier = ruby->threads;
    ruby->threads = spare;
    ruby->threads.count = 0;
    prefetch_begin(&ruby->prefetch);
    char vm_head[48];
    size_t skipped = layout->vm_main_thread + 8 - sizeof vm_head; // none if there are ractors
    prefetch_read(&ruby->prefetch, ruby->vm.address + skipped, vm_head, sizeof vm_head);
    uint64_t main_thread = word_at(vm_head, sizeof vm_head - 8);
    if (ruby_is_pointer(main_thread))
        add_ring(ruby, main_thread, main_thread);
    bool is_alive = ruby->threads.count && ruby->threads.items[0].is_main;
    if (is_alive && layout->has_ractors)
        add_other_ractors(ruby, vm_head);
    VEC_EACH (ended, &ruby->earlier)
        vec_free(&ruby->heap, &ended->frames);
    return is_alive;
}

// ---- Stacks
//
// A Ruby stack is one block, with values growing from its start and control frames from its end. One system call copies
// both ends, so that they are a microsecond apart. Frames that the last sample had too need no more; the others are
// named together, in a few rounds of reads.

enum {
    ATTEMPTS = 5,
    MOST_STACK_WORDS = 1 << 27,
    MOST_FRAME_BYTES = 16 << 20,
    MOST_VALUE_BYTES = 256 << 10, // environments beyond it are read one by one
    FEW_NAME_BYTES = 256 << 10,
    MOST_NAME_BYTES = 16 << 20,
    MOST_NESTED_BLOCKS = 64,
};

// The three words that end at a frame's `ep`.
struct environment {
    uint64_t entry, outer, flags;
};

enum {
    FRAME_KIND = 0x7fff0001,
    KIND_C_METHOD = 0x55550001,
    KIND_C_BLOCK = 0x66660001,
    KIND_DUMMY = 0x79990001,
    ENVIRONMENT_IS_OUTERMOST = 2,
};

// A frame that is new since the last sample.
struct ruby_pending {
    struct ruby_frame *frame;
    struct environment environment; // its own, and in the end that of the method around it
    uint64_t kind, known_body;
    char iseq_head[ISEQ_BODY + 8], body_head[BODY_HEAD_BYTES], entry[ENTRY_BYTES];
};

// ---- Copying

// Room to grow, which also shrinks slowly when the stack does.
static size_t with_margin(size_t held, size_t needed, size_t most)
{
    size_t wanted = needed + needed / 4 + 1024;
    return min_size(max_size(wanted, held - held / 16), most);
}

// Returns the number of control frames, which end `frame_copy`; or -1.
static int64_t copy_stack(struct ruby *ruby, struct ruby_thread *thread)
{
    const struct ruby_layout *layout = ruby->vm.layout;
    ruby->frame_copy.count = ruby->value_copy.count = 0;
    if (!vec_reserve(&ruby->heap, &ruby->frame_copy, thread->frame_bytes + 1) ||
        !vec_reserve(&ruby->heap, &ruby->value_copy, thread->value_bytes + 1))
        return -1;
    char ec[64];
    struct remote_batch batch;
    remote_batch_start(&batch, ruby->vm.pid);
    remote_batch_add(&batch, thread->ec, ec, sizeof ec);
    remote_batch_add(&batch, thread->stack_end - thread->frame_bytes, ruby->frame_copy.items, thread->frame_bytes);
    remote_batch_add(&batch, thread->stack_start, ruby->value_copy.items, thread->value_bytes);
    remote_batch_run(&batch);
    ruby->frame_copy.count = thread->frame_bytes;
    ruby->value_copy.count = thread->value_bytes;

    uint64_t start = word_at(ec, EC_STACK), words = word_at(ec, EC_STACK_WORDS), end = start + 8 * words;
    uint64_t size = end - word_at(ec, EC_FRAME);
    if (word_at(ec, layout->ec_thread) != thread->address)
        return -1;
    if (!start || !word_at(ec, EC_FRAME)) // it has not begun, or has ended
        return 0;
    if (words > MOST_STACK_WORDS || size > min_size(8 * words, MOST_FRAME_BYTES) || size % layout->frame_size)
        return -1;
    bool is_whole = start == thread->stack_start && end == thread->stack_end && size <= thread->frame_bytes;
    if (is_whole && size) {
        uint64_t used = word_at(ruby->frame_copy.items, ruby->frame_copy.count - size + FRAME_SP) - start;
        thread->value_bytes = with_margin(thread->value_bytes, min_size(used, 8 * words), MOST_VALUE_BYTES);
    }
    thread->stack_start = start;
    thread->stack_end = end;
    thread->frame_bytes = with_margin(thread->frame_bytes, size, 8 * words);
    thread->value_bytes = min_size(max_size(thread->value_bytes, min_size(size, MOST_VALUE_BYTES)), 8 * words);
    return is_whole ? (int64_t)(size / layout->frame_size) : -1;
}

// Counted from the root. Before that lies a frame that is never shown.
static const char *control_frame(const struct ruby *ruby, size_t index)
{
    return ruby->frame_copy.items + ruby->frame_copy.count - (index + 2) * ruby->vm.layout->frame_size;
}

static bool copied_environment(const struct ruby *ruby, const struct ruby_thread *thread, uint64_t ep,
                               struct environment *environment)
{
    uint64_t offset = ep - 16 - thread->stack_start;
    if (offset > ruby->value_copy.count || ruby->value_copy.count - offset < sizeof *environment)
        return false;
    memcpy(environment, ruby->value_copy.items + offset, sizeof *environment);
    return true;
}

// ---- Naming

// Brings the thread's frames up to date, and lists those that are new.
static bool compare_frames(struct ruby *ruby, struct ruby_thread *thread, size_t count)
{
    ruby->pending.count = 0;
    thread->frames.count = min_size(thread->frames.count, count);
    size_t known_count = thread->frames.count;
    if (!vec_extend(&ruby->heap, &thread->frames, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        const char *control = control_frame(ruby, i);
        struct ruby_frame *frame = &thread->frames.items[i];
        struct ruby_frame now = {word_at(control, FRAME_ISEQ), word_at(control, FRAME_EP)};
        struct environment environment = {0};
        copied_environment(ruby, thread, now.ep, &environment);
        now.entry = environment.entry;
        int32_t line;
        if (i < known_count && frame->iseq == now.iseq && frame->ep == now.ep && frame->entry == now.entry &&
            (!frame->code ||
             ruby_line_at(&ruby->names.codes.items[frame->code - 1], word_at(control, FRAME_PC), &line)))
            continue;
        known_count = 0;
        *frame = now;
        if (!vec_push(&ruby->heap, &ruby->pending, (struct ruby_pending){frame}))
            return false;
    }
    return true;
}

static void ask_environment(struct ruby *ruby, const struct ruby_thread *thread, uint64_t ep,
                            struct ruby_pending *pending, struct remote_batch *batch)
{
    if (!copied_environment(ruby, thread, ep, &pending->environment)) // a closure has moved it to the heap
        remote_batch_add(batch, ep - 16, &pending->environment, sizeof pending->environment);
}

static void read_heads(struct ruby *ruby, const struct ruby_thread *thread, struct remote_batch *batch)
{
    VEC_EACH (pending, &ruby->pending) {
        uint64_t iseq = pending->frame->iseq;
        ask_environment(ruby, thread, pending->frame->ep, pending, batch);
        if (iseq)
            remote_batch_add(batch, iseq, pending->iseq_head, sizeof pending->iseq_head);
        if (iseq && (pending->known_body = ruby_known_body(&ruby->names, iseq)))
            remote_batch_add(batch, pending->known_body, pending->body_head, sizeof pending->body_head);
    }
    remote_batch_run(batch);
    VEC_EACH (pending, &ruby->pending)
        pending->kind = pending->environment.flags & FRAME_KIND;
}

// A block's environment leads outwards to that of its method, which points to the method's entry: directly, or through
// the object that holds $~ and $_.
static void read_entries(struct ruby *ruby, const struct ruby_thread *thread, struct remote_batch *batch)
{
    bool has_more = true;
    for (int depth = 0; depth < MOST_NESTED_BLOCKS && has_more; depth++) {
        has_more = false;
        VEC_EACH (pending, &ruby->pending) {
            const struct environment *environment = &pending->environment;
            if (pending->kind != KIND_C_BLOCK && (environment->flags & (1 | ENVIRONMENT_IS_OUTERMOST)) == 1) {
                ask_environment(ruby, thread, environment->outer & ~(uint64_t)3, pending, batch);
                has_more = true;
            }
        }
        remote_batch_run(batch);
    }
    for (int round = 0; round < 2; round++) {
        VEC_EACH (pending, &ruby->pending) {
            bool is_indirect = ruby_is_internal(word_at(pending->entry, 0), INTERNAL_SVAR);
            if (is_indirect)
                pending->environment.entry = word_at(pending->entry, 8);
            if ((round == 0 || is_indirect) && ruby_is_pointer(pending->environment.entry))
                remote_batch_add(batch, pending->environment.entry, pending->entry, sizeof pending->entry);
        }
        remote_batch_run(batch);
    }
}

static bool name_frame(struct ruby *ruby, struct ruby_pending *pending)
{
    struct ruby_names *names = &ruby->names;
    struct ruby_frame *frame = pending->frame;
    if (pending->kind == KIND_C_BLOCK || pending->kind == KIND_DUMMY)
        return true;
    const struct ruby_method *method = ruby_method_of(names, &ruby->vm, pending->environment.entry, pending->entry);
    if (!frame->iseq) {
        if (pending->kind != KIND_C_METHOD || (!method && ruby->vm.symbols_slot))
            return false;
        frame->name = method ? method->full_name : strpool_intern(&names->strings, BYTES("[unknown]"));
        return true;
    }
    if (!ruby_is_internal(word_at(pending->iseq_head, 0), INTERNAL_ISEQ))
        return false;
    uint64_t body = word_at(pending->iseq_head, ISEQ_BODY);
    if (body != pending->known_body)
        remote_read(ruby->vm.pid, body, pending->body_head, sizeof pending->body_head);
    if (!(frame->code = ruby_code_number(names, &ruby->vm, frame->iseq, body, pending->body_head)))
        return false;
    frame->name = ruby_frame_name(names, &names->codes.items[frame->code - 1], method);
    return true;
}

static bool name_new_frames(struct ruby *ruby, struct ruby_thread *thread)
{
    struct remote_batch batch;
    remote_batch_start(&batch, ruby->vm.pid);
    read_heads(ruby, thread, &batch);
    read_entries(ruby, thread, &batch);
    VEC_EACH (pending, &ruby->pending) {
        if (!name_frame(ruby, pending)) {
            thread->frames.count = (size_t)(pending->frame - thread->frames.items);
            return false;
        }
    }
    return true;
}

static bool write_stack(struct ruby *ruby, const struct ruby_thread *thread)
{
    const struct ruby_names *names = &ruby->names;
    for (size_t i = 0; i < thread->frames.count; i++) {
        const struct ruby_frame *frame = &thread->frames.items[i];
        struct live_frame shown = {strpool_get(&names->strings, frame->name), BYTES("<cfunc>")};
        if (frame->code) {
            const struct ruby_code *code = &names->codes.items[frame->code - 1];
            shown.path = strpool_get(&names->strings, code->path);
            // Code from the JIT stores its pc only before a call, so the leaf's may be that of an earlier frame.
            if (!ruby_line_at(code, word_at(control_frame(ruby, i), FRAME_PC), &shown.line) &&
                i + 1 < thread->frames.count)
                return false;
        }
        if ((frame->code || frame->name) && !vec_push(&ruby->heap, &ruby->stack, shown))
            return false;
    }
    return !heap_failed(&names->heap);
}

// A program that keeps making code must not make us keep growing. What is still in use is soon read again.
static void bound_names(struct ruby *ruby)
{
    const int64_t lifetime_ns = 30000000000;
    size_t size_bytes = ruby->names.size_bytes;
    bool is_stale = size_bytes > FEW_NAME_BYTES && machine_now_ns() - ruby->names.since_ns > lifetime_ns;
    if (!is_stale && size_bytes < MOST_NAME_BYTES && !heap_failed(&ruby->names.heap))
        return;
    ruby_names_reset(&ruby->names);
    VEC_EACH (thread, &ruby->threads)
        thread->frames.count = 0;
}

bool ruby_read_stack(struct ruby *ruby, struct ruby_thread *thread)
{
    bound_names(ruby);
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        ruby->stack.count = 0;
        int64_t count = copy_stack(ruby, thread);
        if (count < 0) // perhaps another fiber runs now
            thread->ec = remote_word(ruby->vm.pid, thread->address + ruby->vm.layout->thread_ec);
        else if (!compare_frames(ruby, thread, count ? (size_t)count - 1 : 0))
            thread->frames.count = 0;
        else if (name_new_frames(ruby, thread) && write_stack(ruby, thread))
            return true;
    }
    return false;
}
