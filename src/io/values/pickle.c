// Python's pickles, as far as they hold plain data. A pickle is a program for a stack machine, and this machine has no
// instruction that looks up a name or calls anything.
#include "io/values/binary.h"

// By their names in Python's `pickletools`.
enum pickle_opcode {
    OP_MARK = '(',
    OP_EMPTY_TUPLE = ')',
    OP_STOP = '.',
    OP_BINBYTES = 'B',
    OP_SHORT_BINBYTES = 'C',
    OP_BINFLOAT = 'G',
    OP_BININT = 'J',
    OP_BININT1 = 'K',
    OP_BININT2 = 'M',
    OP_NONE = 'N',
    OP_BINUNICODE = 'X',
    OP_EMPTY_LIST = ']',
    OP_APPEND = 'a',
    OP_APPENDS = 'e',
    OP_BINGET = 'h',
    OP_LONG_BINGET = 'j',
    OP_BINPUT = 'q',
    OP_LONG_BINPUT = 'r',
    OP_SETITEM = 's',
    OP_TUPLE = 't',
    OP_SETITEMS = 'u',
    OP_EMPTY_DICT = '}',
    OP_PROTO = 0x80,
    OP_TUPLE1 = 0x85,
    OP_TUPLE2 = 0x86,
    OP_TUPLE3 = 0x87,
    OP_NEWTRUE = 0x88,
    OP_NEWFALSE = 0x89,
    OP_LONG1 = 0x8a,
    OP_SHORT_BINUNICODE = 0x8c,
    OP_MEMOIZE = 0x94,
    OP_FRAME = 0x95,
};

// GLOBAL, INST, OBJ, REDUCE, BUILD, PERSID, BINPERSID, NEWOBJ, EXT1, EXT2, EXT4, NEWOBJ_EX and STACK_GLOBAL.
static const char calling_opcodes[] = "cioRbPQ\x81\x82\x83\x84\x92\x93";

struct unpickler {
    struct binary in;
    struct values *values;
    VEC(uint32_t) stack, memo;
    VEC(size_t) marks; // heights of the stack
};

bool pickle_starts(struct bytes head)
{
    return head.size > 2 && (unsigned char)head.data[0] == OP_PROTO && head.data[1] >= 2 && head.data[1] <= 5;
}

bool pickle_mentions(struct bytes head, const char *text)
{
    size_t size = strlen(text);
    const char short_form[] = {(char)OP_SHORT_BINUNICODE, (char)size},
               long_form[] = {OP_BINUNICODE, (char)size, 0, 0, 0};
    for (const char *at = head.data; (at = bytes_find(bytes_between(at, head.data + head.size), text)); at++) {
        size_t before = (size_t)(at - head.data);
        if ((before >= sizeof short_form && !memcmp(at - sizeof short_form, short_form, sizeof short_form)) ||
            (before >= sizeof long_form && !memcmp(at - sizeof long_form, long_form, sizeof long_form)))
            return true;
    }
    return false;
}

static void fail(struct unpickler *u, const char *reason) { binary_stop(&u->in, FAULT_DAMAGED, reason); }

static inline void push(struct unpickler *u, uint32_t id)
{
    if (LIKELY(!u->in.stopped))
        u->in.stopped = !vec_push(&u->values->heap, &u->stack, id);
}

// Whether the stack has so many values above its last mark.
static bool has(struct unpickler *u, size_t count)
{
    if (u->stack.count - (u->marks.count ? *vec_last(&u->marks) : 0) < count)
        fail(u, "an opcode of the pickle lacks its operands");
    return !u->in.stopped;
}

// Drops the last mark, and gives the number of values above it.
static size_t pop_mark(struct unpickler *u)
{
    if (u->marks.count)
        return u->stack.count - u->marks.items[--u->marks.count];
    fail(u, "an opcode of the pickle lacks its mark");
    return 0;
}

// Moves the top values into the container that lies below them.
static void fill(struct unpickler *u, enum value_type type, size_t count)
{
    if (!has(u, count + 1))
        return;
    uint32_t container = u->stack.items[u->stack.count - count - 1];
    if (value_type(u->values, container) != type || (type == VALUE_DICT && count % 2)) {
        fail(u, "the pickle adds items to what cannot hold them");
        return;
    }
    u->stack.count -= count;
    values_append(u->values, container, u->stack.items + u->stack.count, count);
}

static void push_tuple(struct unpickler *u, size_t count)
{
    if (!has(u, count))
        return;
    uint32_t tuple = values_add(u->values, (struct value){VALUE_LIST});
    u->stack.count -= count;
    if (count)
        values_append(u->values, tuple, u->stack.items + u->stack.count, count);
    push(u, tuple);
}

// One that needs more than 64 bits reads as None, but for an unsigned address, which keeps its bits.
static void push_long(struct unpickler *u)
{
    struct bytes digits = binary_take(&u->in, binary_number(&u->in, 1));
    int64_t integer = digits.size && digits.data[digits.size - 1] & 0x80 ? -1 : 0;
    memcpy(&integer, digits.data, min_size(digits.size, sizeof integer));
    bool fits = digits.size <= sizeof integer || (digits.size == sizeof integer + 1 && !digits.data[sizeof integer]);
    push(u, fits ? binary_add_integer(u->values, integer) : 0);
}

// Picklers number what they remember from 0, or from 1, without gaps.
static void remember(struct unpickler *u, uint64_t index)
{
    if (index > u->memo.count + 1)
        fail(u, "the pickle skips places in its memo");
    if (has(u, 1) && vec_extend(&u->values->heap, &u->memo, index + 1))
        u->memo.items[index] = *vec_last(&u->stack);
}

static inline void recall(struct unpickler *u, uint64_t index)
{
    if (LIKELY(index < u->memo.count))
        push(u, u->memo.items[index]);
    else
        fail(u, "the pickle refers to a value that it has not stored");
}

// False if the opcode is not that of one.
static inline bool push_scalar(struct unpickler *u, unsigned opcode)
{
    struct binary *in = &u->in;
    struct values *values = u->values;
    switch (opcode) {
    case OP_NONE:
        push(u, 0);
        break;
    case OP_NEWTRUE:
    case OP_NEWFALSE:
        push(u, binary_add_integer(values, opcode == OP_NEWTRUE));
        break;
    case OP_BININT1:
        push(u, binary_add_integer(values, (int64_t)binary_number(in, 1)));
        break;
    case OP_BININT2:
        push(u, binary_add_integer(values, (int64_t)binary_number(in, 2)));
        break;
    case OP_BININT:
        push(u, binary_add_integer(values, (int32_t)binary_number(in, 4)));
        break;
    case OP_LONG1:
        push_long(u);
        break;
    case OP_BINFLOAT:
        push(u, binary_add_real(values, __builtin_bswap64(binary_number(in, 8))));
        break;
    case OP_SHORT_BINBYTES:
    case OP_SHORT_BINUNICODE:
        push(u, values_add_text(values, binary_take(in, binary_number(in, 1))));
        break;
    case OP_BINBYTES:
    case OP_BINUNICODE:
        push(u, values_add_text(values, binary_take(in, binary_number(in, 4))));
        break;
    default:
        return false;
    }
    return true;
}

// Gives the opcode at which it stopped.
static unsigned run(struct unpickler *u)
{
    struct binary *in = &u->in;
    struct values *values = u->values;
    while (!in->stopped && !heap_failed(&values->heap)) {
        unsigned opcode = (unsigned)binary_number(in, 1);
        switch (opcode) {
        case OP_BINGET:
            recall(u, binary_number(in, 1));
            break;
        case OP_LONG_BINGET:
            recall(u, binary_number(in, 4));
            break;
        case OP_MEMOIZE:
            remember(u, u->memo.count);
            break;
        case OP_BINPUT:
            remember(u, binary_number(in, 1));
            break;
        case OP_LONG_BINPUT:
            remember(u, binary_number(in, 4));
            break;
        case OP_PROTO:
            binary_number(in, 1);
            break;
        case OP_FRAME:
            binary_number(in, 8);
            break;
        case OP_MARK:
            vec_push(&values->heap, &u->marks, u->stack.count);
            break;
        case OP_EMPTY_DICT:
            push(u, values_add(values, (struct value){VALUE_DICT}));
            break;
        case OP_EMPTY_LIST:
        case OP_EMPTY_TUPLE:
            push_tuple(u, 0);
            break;
        case OP_TUPLE1:
        case OP_TUPLE2:
        case OP_TUPLE3:
            push_tuple(u, opcode - OP_TUPLE1 + 1);
            break;
        case OP_TUPLE:
            push_tuple(u, pop_mark(u));
            break;
        case OP_APPEND:
            fill(u, VALUE_LIST, 1);
            break;
        case OP_APPENDS:
            fill(u, VALUE_LIST, pop_mark(u));
            break;
        case OP_SETITEM:
            fill(u, VALUE_DICT, 2);
            break;
        case OP_SETITEMS:
            fill(u, VALUE_DICT, pop_mark(u));
            break;
        case OP_STOP:
            has(u, 1);
            return opcode;
        default:
            if (push_scalar(u, opcode))
                break;
            fail(u, "the pickle has an opcode that plain data does not use");
            return opcode;
        }
    }
    return 0;
}

// The root's members lie between its mark and the next. One is whole if the next key follows it.
static uint32_t whole_members(struct unpickler *u)
{
    const uint32_t *stack = u->stack.items;
    if (!u->marks.count || u->marks.items[0] != 1 || value_type(u->values, stack[0]) != VALUE_DICT)
        return 0;
    size_t end = u->marks.count > 1 ? u->marks.items[1] : u->stack.count, count = 0;
    while (count + 3 < end && value_type(u->values, stack[count + 3]) == VALUE_TEXT)
        count += 2;
    values_append(u->values, stack[0], stack + 1, count);
    return stack[0];
}

struct error *values_read_pickle(struct values *values, struct values_input input)
{
    struct unpickler u = {.values = values};
    struct error *err = binary_open(&u.in, values, input);
    unsigned opcode = err ? 0 : run(&u);
    if (opcode && strchr(calling_opcodes, (int)opcode))
        err = error_new("it is a pickle that names a class or calls a function, at byte %llu. Only plain data is read",
                        (unsigned long long)window_offset(&u.in.window) - 1);
    if (err) {
        window_deinit(&u.in.window);
        return err;
    }
    if (!heap_failed(&values->heap))
        values->root = u.in.stopped ? whole_members(&u) : *vec_last(&u.stack);
    binary_finish(&u.in, values);
    vec_free(&values->heap, &u.stack);
    vec_free(&values->heap, &u.memo);
    vec_free(&values->heap, &u.marks);
    return NULL;
}
