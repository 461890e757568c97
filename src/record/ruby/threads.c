#include "record/process/procfs.h"
#include "record/ruby/ruby.h"

#include <stdlib.h>

enum { MOST_THREADS = 1 << 14, THREAD_HEAD_BYTES = 96 };

// The VM lists its ractors, and each ractor its threads, through links whose offsets vary. The main ractor is first,
// and so is its main thread, which gives them away.
static void measure_ractor(struct ruby *ruby, uint64_t main_thread)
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
static void measure_pthread(struct ruby *ruby, uint64_t main_thread)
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
    ruby->replay = (struct replay){.heap = &ruby->heap, .pid = vm.pid};
    ruby_names_reset(&ruby->names);
    if (vm.layout->tid_place == TID_IN_PTHREAD)
        measure_pthread(ruby, remote_word(vm.pid, vm.address + vm.layout->vm_main_thread));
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
    return holder ? (int)replay_word(&ruby->replay, holder + (in_pthread ? ruby->pthread_tid : layout->tid)) : 0;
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
        replay_read(&ruby->replay, node, head, sizeof head);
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
        // A thread that ends as we read can lead into a loop that misses the first node. The mark catches that.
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
        measure_ractor(ruby, word_at(vm_head, ruby->vm.layout->vm_main_thread));
    for (size_t i = 0; ruby->ractor_link && i < MOST_THREADS && link != end && ruby_is_pointer(link); i++) {
        uint64_t ractor = link - ruby->ractor_link;
        if (ractor != word_at(vm_head, VM_MAIN_RACTOR))
            add_ring(ruby, ractor + ruby->ractor_threads, 0);
        link = replay_word(&ruby->replay, link);
    }
}

bool ruby_list_threads(struct ruby *ruby)
{
    const struct ruby_layout *layout = ruby->vm.layout;
    struct ruby_threads spare = ruby->earlier;
    ruby->earlier = ruby->threads;
    ruby->threads = spare;
    ruby->threads.count = 0;
    replay_begin(&ruby->replay);
    char vm_head[48];
    size_t skipped = layout->vm_main_thread + 8 - sizeof vm_head; // none if there are ractors
    replay_read(&ruby->replay, ruby->vm.address + skipped, vm_head, sizeof vm_head);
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
