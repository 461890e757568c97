#include "record/native/still.h"

#include "base/machine.h"
#include "record/native/unwind.h"
#include "record/process/remote.h"
#include "record/process/trace.h"

#include <errno.h>
#include <stdlib.h>

// A small copy mostly does; the copy grows for a process whose stacks need it.
#define LEAST_STACK_BYTES (32 * KIB)
#define MOST_COPY_BYTES (2 * MIB)

void stills_deinit(struct stills *stills)
{
    if (!stills->space.objects)
        return;
    struct heap *heap = &stills->space.objects->heap;
    space_deinit(&stills->space);
    stills->frame_pointers.heap = heap;
    map_deinit(&stills->frame_pointers);
    vec_free(heap, &stills->stack);
    vec_free(heap, &stills->trail);
    vec_free(heap, &stills->frames);
}

static bool grow_copy(struct stills *stills)
{
    size_t size = stills->stack.count ? 4 * stills->stack.count : LEAST_STACK_BYTES;
    return size <= MOST_COPY_BYTES && vec_extend(&stills->space.objects->heap, &stills->stack, size);
}

// Nobody tells us of libraries here, so a stack that leads nowhere is the sign that there is a new one.
static void follow(struct stills *stills, struct registers registers, size_t size)
{
    enum { LEAST_GAP_NS = 10000000, MOST_GAP_NS = 1000000000 };
    struct bytes stack = {stills->stack.items, size};
    int64_t now_ns = machine_now_ns(), age_ns = now_ns - stills->loaded_ns;
    if (age_ns < MOST_GAP_NS && mappings_find(&stills->space.code, registers.values[REGISTER_PC])) {
        unwind(&stills->space, registers, stack, &stills->trail);
        if (stills->trail.is_whole || stills->trail.lacked_register || age_ns < LEAST_GAP_NS)
            return;
    }
    space_load(&stills->space);
    stills->loaded_ns = now_ns;
    unwind(&stills->space, registers, stack, &stills->trail);
}

static bool ran_out(const struct stills *stills, size_t size)
{
    return !stills->trail.is_whole && !stills->trail.lacked_register && size == stills->stack.count;
}

static struct registers all_known(const struct trace_registers *traced)
{
    struct registers registers = {0};
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        registers_set(&registers, i, traced->values[i]);
    return registers;
}

// The kernel tells the stack pointer and the pc of a sleeping thread, as the last two words of a line.
static bool read_sleeper(int pid, int tid, struct registers *registers)
{
    char text[256];
    char *pc = proc_read_once(proc_open("%d/task/%d/syscall", pid, tid), text, sizeof text) ? strrchr(text, ' ') : NULL;
    char *sp = pc ? memrchr(text, ' ', (size_t)(pc - text)) : NULL;
    *registers = (struct registers){0};
    if (!sp)
        return false;
    registers_set(registers, REGISTER_SP, strtoull(sp, NULL, 16));
    registers_set(registers, REGISTER_PC, strtoull(pc, NULL, 16));
    return true;
}

static uint64_t place_of(const struct registers *registers)
{
    return registers->values[REGISTER_SP] * 0x9e3779b97f4a7c15 ^ registers->values[REGISTER_PC];
}

// The frame pointer is remembered so that a thread is not woken again and again from one sleep, whose timeout would
// then never end. The lowest bit marks it as known, and the next that its stack was whole.
enum { REMEMBERED = 1, WAS_WHOLE = 2, MARKS = 2 };

static void remember(struct stills *stills, const struct registers *registers)
{
    enum { MOST_PLACES = 1 << 16 };
    stills->frame_pointers.heap = &stills->space.objects->heap;
    if (stills->frame_pointers.count > MOST_PLACES)
        map_deinit(&stills->frame_pointers);
    *map_at(&stills->frame_pointers, place_of(registers)) =
        registers->values[REGISTER_FP] << MARKS | (stills->trail.is_whole ? WAS_WHOLE : 0) | REMEMBERED;
}

enum reading { READ, READ_IN_PART, AWAKE };

static size_t copy_stack(struct stills *stills, int tid, const struct registers *registers)
{
    return remote_read_some(tid, registers->values[REGISTER_SP], stills->stack.items, stills->stack.count);
}

static enum reading take_sleeping(struct stills *stills, int tid)
{
    struct registers registers, after;
    size_t size;
    bool is_best;
    do {
        if (!read_sleeper(stills->space.pid, tid, &registers))
            return AWAKE;
        size = copy_stack(stills, tid, &registers);
        if (!read_sleeper(stills->space.pid, tid, &after) || place_of(&after) != place_of(&registers))
            return AWAKE;
        follow(stills, registers, size);
        is_best = !stills->trail.lacked_register;
        uint64_t known = is_best ? 0 : map_get(&stills->frame_pointers, place_of(&registers));
        if (known) {
            registers_set(&registers, REGISTER_FP, known >> MARKS);
            follow(stills, registers, size);
            is_best = stills->trail.is_whole || !(known & WAS_WHOLE);
        }
    } while (ran_out(stills, size) && grow_copy(stills));
    return is_best ? READ : READ_IN_PART;
}

static int take_stopping(struct stills *stills, int tid)
{
    struct trace_registers traced;
    struct registers registers;
    size_t size;
    do {
        size = stills->stack.count;
        int code = trace_glance(tid, &traced, stills->stack.items, &size);
        if (code)
            return code;
        follow(stills, registers = all_known(&traced), size);
    } while (ran_out(stills, size) && grow_copy(stills));
    if (traced.system_call >= 0)
        remember(stills, &registers);
    return 0;
}

int stills_take(struct stills *stills, int tid)
{
    if (!stills->stack.count && !grow_copy(stills))
        return ENOMEM;
    enum reading reading = take_sleeping(stills, tid);
    int code = reading == READ ? 0 : take_stopping(stills, tid);
    if (code && reading == AWAKE)
        return code;
    space_name(&stills->space, &stills->trail, &stills->frames);
    return 0;
}

int stills_take_stopped(struct stills *stills, int tid)
{
    struct trace_registers traced;
    if (!stills->stack.count && !grow_copy(stills))
        return ENOMEM;
    if (!trace_get_registers(tid, &traced))
        return ESRCH;
    struct registers registers = all_known(&traced);
    size_t size;
    do
        follow(stills, registers, size = copy_stack(stills, tid, &registers));
    while (ran_out(stills, size) && grow_copy(stills));
    space_name(&stills->space, &stills->trail, &stills->frames);
    return 0;
}
