// Unwinds by DWARF call frame information, which exceptions use too, and by frame pointers where code has none, as that
// of a JIT compiler. libdw decodes the rule for each address once; after that a frame costs a lookup and a few
// additions.
#include "record/native/unwind.h"

#include "base/machine.h"
#include "record/process/ptrace.h"
#include "record/process/remote.h"

#include <dwarf.h>
#include <errno.h>
#include <stdlib.h>

// ---- Unwinding a copy

enum { MOST_FRAMES = 4096 };

// The registers that a call preserves, and the return address.
static const uint8_t restored[] = {3, REGISTER_FP, 12, 13, 14, 15, REGISTER_PC};

struct unwind_step {
    uint8_t code;
    uint64_t first, second;
};

// A DWARF expression, as a range of the objects' steps.
struct expression {
    uint32_t start, count;
};

struct unwind_rule {
    bool exists, is_signal;
    struct expression frame;                     // the caller's stack pointer
    struct expression saved[COUNT_OF(restored)]; // where each is; empty if it is not saved
};

static struct expression keep_expression(struct objects *objects, const Dwarf_Op *steps, size_t count)
{
    struct expression expression = {(uint32_t)objects->steps.count};
    for (size_t i = 0; i < count; i++)
        expression.count += vec_push(&objects->heap, &objects->steps,
                                     (struct unwind_step){steps[i].atom, steps[i].number, steps[i].number2});
    return expression;
}

static struct unwind_rule decode_rule(struct object *object, uint64_t address)
{
    const struct elfutils *library = &object->all->library;
    struct unwind_rule rule = {0};
    Dwarf_Frame *frame;
    if (library->dwarf_cfi_addrframe(object->unwind_table, address, &frame) != 0 &&
        library->dwarf_cfi_addrframe(library->dwarf_getcfi(object->dwarf), address, &frame) != 0)
        return rule;
    Dwarf_Op *steps, room[3];
    size_t count;
    rule.exists = library->dwarf_frame_info(frame, NULL, NULL, &rule.is_signal) == REGISTER_PC &&
                  library->dwarf_frame_cfa(frame, &steps, &count) == 0;
    if (rule.exists)
        rule.frame = keep_expression(object->all, steps, count);
    for (size_t i = 0; rule.exists && i < COUNT_OF(restored); i++)
        if (library->dwarf_frame_register(frame, restored[i], room, &steps, &count) == 0)
            rule.saved[i] = keep_expression(object->all, steps, count);
    free(frame);
    return rule;
}

static const struct unwind_rule *rule_at(struct space *space, uint64_t live)
{
    uint64_t address;
    struct object *object = space_locate(space, live, &address);
    const struct unwind_rule *rule =
        object ? map_item(&object->rules, address, &space->objects->rules, decode_rule(object, address)) : NULL;
    return rule && rule->exists ? rule : NULL;
}

struct walk {
    const struct objects *objects;
    struct registers registers;
    struct bytes stack;
    uint64_t stack_address, frame;
    bool lacked_register;
};

static bool load(const struct walk *walk, uint64_t address, uint64_t *value)
{
    uint64_t offset = address - walk->stack_address;
    if (offset > walk->stack.size || walk->stack.size - offset < 8)
        return false;
    *value = word_at(walk->stack.data, offset);
    return true;
}

static bool get_register(struct walk *walk, uint64_t number, uint64_t offset, uint64_t *value)
{
    if (number >= REGISTER_COUNT || !(walk->registers.known >> number & 1)) {
        walk->lacked_register = true;
        return false;
    }
    *value = walk->registers.values[number] + offset;
    return true;
}

// The steps that take nothing from the expression's stack.
static bool give_operand(struct walk *walk, const struct unwind_step *step, uint64_t *value)
{
    uint8_t code = step->code;
    if (code >= DW_OP_breg0 && code <= DW_OP_breg31)
        return get_register(walk, code - DW_OP_breg0, step->first, value);
    if (code == DW_OP_bregx || code == DW_OP_regx)
        return get_register(walk, step->first, code == DW_OP_bregx ? step->second : 0, value);
    bool is_literal = code >= DW_OP_lit0 && code <= DW_OP_lit31;
    *value = is_literal ? (uint64_t)(code - DW_OP_lit0) : code == DW_OP_call_frame_cfa ? walk->frame : step->first;
    return is_literal || code == DW_OP_call_frame_cfa || (code >= DW_OP_const1u && code <= DW_OP_consts);
}

static bool combine(uint8_t code, uint64_t *left, uint64_t right)
{
    switch (code) {
    case DW_OP_plus:
        return *left += right, true;
    case DW_OP_minus:
        return *left -= right, true;
    case DW_OP_mul:
        return *left *= right, true;
    case DW_OP_and:
        return *left &= right, true;
    case DW_OP_shl:
        return *left <<= right & 63, true;
    case DW_OP_ge:
        return *left = (int64_t)*left >= (int64_t)right, true;
    default:
        return false;
    }
}

// It knows what compilers, PLTs, signal frames and realigned stacks use. `*is_value` is false for an address.
static bool evaluate(struct walk *walk, struct expression expression, uint64_t *result, bool *is_value)
{
    uint64_t stack[16] = {0};
    size_t depth = 0;
    *is_value = false;
    for (size_t i = 0; i < expression.count; i++) {
        const struct unwind_step *step = &walk->objects->steps.items[expression.start + i];
        bool is_done = depth > 0;
        *is_value = step->code == DW_OP_stack_value || step->code == DW_OP_regx;
        if (step->code == DW_OP_plus_uconst && depth)
            stack[depth - 1] += step->first;
        else if (step->code == DW_OP_deref && depth)
            is_done = load(walk, stack[depth - 1], &stack[depth - 1]);
        else if ((step->code == DW_OP_drop && depth) ||
                 (depth > 1 && combine(step->code, &stack[depth - 2], stack[depth - 1])))
            depth--;
        else if (step->code != DW_OP_stack_value)
            is_done = depth < COUNT_OF(stack) && give_operand(walk, step, &stack[depth++]);
        if (!is_done)
            return false;
    }
    *result = depth ? stack[depth - 1] : 0;
    return depth > 0;
}

enum outcome { STEPPED, AT_ROOT, STUCK };

static enum outcome step_by_rule(struct walk *walk, const struct unwind_rule *rule)
{
    bool is_value;
    if (!rule->saved[COUNT_OF(restored) - 1].count)
        return AT_ROOT;
    if (!evaluate(walk, rule->frame, &walk->frame, &is_value))
        return STUCK;
    struct registers caller = {0};
    registers_set(&caller, REGISTER_SP, walk->frame);
    for (size_t i = 0; i < COUNT_OF(restored); i++) {
        uint64_t value;
        if (evaluate(walk, rule->saved[i], &value, &is_value) && (is_value || load(walk, value, &value)))
            registers_set(&caller, restored[i], value);
        else if (restored[i] == REGISTER_PC)
            return STUCK;
        else if (walk->registers.known >> restored[i] & 1) // never saved, or an epilogue has popped it already
            registers_set(&caller, restored[i], walk->registers.values[restored[i]]);
    }
    walk->registers = caller;
    return STEPPED;
}

static enum outcome step_by_frame_pointer(struct walk *walk)
{
    uint64_t frame, outer, caller;
    if (!get_register(walk, REGISTER_FP, 0, &frame))
        return STUCK;
    if (!frame)
        return AT_ROOT;
    if (!load(walk, frame, &outer) || !load(walk, frame + 8, &caller))
        return STUCK;
    registers_set(&walk->registers, REGISTER_FP, outer);
    registers_set(&walk->registers, REGISTER_SP, frame + 16);
    registers_set(&walk->registers, REGISTER_PC, caller);
    return STEPPED;
}

void unwind(struct space *space, struct registers registers, struct bytes stack, struct trail *trail)
{
    struct walk walk = {space->objects, registers, stack, registers.values[REGISTER_SP]};
    enum outcome outcome = STEPPED;
    trail->count = 0;
    for (uint64_t pc = registers.values[REGISTER_PC]; outcome == STEPPED && trail->count < MOST_FRAMES;) {
        if (!vec_push(&space->objects->heap, trail, pc))
            break;
        const struct unwind_rule *rule = rule_at(space, pc);
        uint64_t sp = walk.registers.values[REGISTER_SP];
        outcome = rule ? step_by_rule(&walk, rule) : step_by_frame_pointer(&walk);
        if (outcome != STEPPED)
            break;
        pc = walk.registers.values[REGISTER_PC];
        if (!pc)
            outcome = AT_ROOT;
        else if (walk.registers.values[REGISTER_SP] < sp + (trail->count > 1) || !mappings_find(&space->code, pc))
            outcome = STUCK;
        pc -= !(rule && rule->is_signal); // a return address may lie in the next line, or the next function
    }
    trail->is_whole = outcome == AT_ROOT;
    trail->lacked_register = !trail->is_whole && walk.lacked_register;
}

// ---- Reading a live thread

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
