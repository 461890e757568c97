// Compiles a pattern to a small program, and runs that over a text. Neither step recurses.
#include "base/regex.h"

#include "base/vec.h"

#include <ctype.h>
#include <stdint.h>

enum { MOST_INSTRUCTIONS = 16384, UNBOUNDED = -1 };

struct byte_set {
    uint64_t bits[4];
};

enum opcode { OP_BYTE, OP_ASSERT, OP_SPLIT, OP_JUMP, OP_MATCH };

// Jumps are relative, so that a piece of a program can be moved or copied.
struct instruction {
    enum opcode opcode;
    int argument;        // how far OP_JUMP goes, and OP_SPLIT besides going on; or OP_ASSERT's character
    struct byte_set set; // what OP_BYTE takes
};

struct regex {
    VEC(struct instruction) program;
    struct byte_set first_bytes; // with which a match can start
    bool may_be_empty;
};

static void set_add(struct byte_set *set, int byte) { set->bits[byte / 64] |= UINT64_C(1) << byte % 64; }
static bool set_has(const struct byte_set *set, unsigned char byte) { return set->bits[byte / 64] >> byte % 64 & 1; }

static void set_add_class(struct byte_set *set, int (*is_member)(int))
{
    for (int byte = 1; byte < 128; byte++)
        if (is_member(byte))
            set_add(set, byte);
}

static struct byte_set set_inverse(struct byte_set set)
{
    return (struct byte_set){{~set.bits[0], ~set.bits[1], ~set.bits[2], ~set.bits[3]}};
}

static int is_word(int byte) { return isalnum(byte) || byte == '_'; }

// ---- Matching

// The instructions that wait for the next byte.
struct states {
    uint16_t items[MOST_INSTRUCTIONS];
    size_t count;
};

struct matcher {
    const struct instruction *program;
    const unsigned char *text; // null to take every assertion as true
    size_t position;
    uint8_t round, visited[MOST_INSTRUCTIONS]; // for each instruction, the last round that reached it
    uint16_t pending[MOST_INSTRUCTIONS];
};

static bool assertion_holds(const struct matcher *matcher, int kind)
{
    const unsigned char *at = matcher->text + matcher->position;
    if (kind == '^' || kind == '`')
        return !matcher->position;
    if (kind == '$' || kind == '\'')
        return !*at;
    bool before = matcher->position && is_word(at[-1]), after = is_word(*at);
    return kind == 'B' ? before == after : before != after && (kind == 'b' || after == (kind == '<'));
}

// Adds the states that are reached from `start` without taking a byte. Returns whether that completes a match.
static bool add_states(struct matcher *matcher, struct states *states, int start)
{
    size_t count = 0;
    for (int at = start;;) {
        const struct instruction *instruction = &matcher->program[at];
        bool is_new = matcher->visited[at] != matcher->round;
        matcher->visited[at] = matcher->round;
        if (instruction->opcode == OP_MATCH)
            return true;
        if (is_new && instruction->opcode == OP_BYTE)
            states->items[states->count++] = (uint16_t)at;
        if (is_new && instruction->opcode == OP_SPLIT)
            matcher->pending[count++] = (uint16_t)(at + instruction->argument);
        if (is_new && instruction->opcode == OP_JUMP)
            at += instruction->argument;
        else if (is_new && instruction->opcode != OP_BYTE &&
                 (instruction->opcode == OP_SPLIT || !matcher->text || assertion_holds(matcher, instruction->argument)))
            at++;
        else if (count)
            at = matcher->pending[--count];
        else
            return false;
    }
}

static void next_round(struct matcher *matcher, const struct regex *regex)
{
    if (++matcher->round == 0) {
        memset(matcher->visited, 0, regex->program.count);
        matcher->round = 1;
    }
}

static void matcher_init(struct matcher *matcher, const struct regex *regex, const char *text)
{
    matcher->program = regex->program.items;
    matcher->text = (const unsigned char *)text;
    matcher->position = 0;
    matcher->round = UINT8_MAX;
    next_round(matcher, regex);
}

bool regex_matches(const struct regex *regex, const char *text)
{
    struct matcher matcher;
    struct states both[2], *current = &both[0], *next = &both[1];
    matcher_init(&matcher, regex, text);
    for (current->count = 0;;) {
        if (!current->count && !regex->may_be_empty) {
            while (text[matcher.position] && !set_has(&regex->first_bytes, matcher.text[matcher.position]))
                matcher.position++;
            next_round(&matcher, regex);
        }
        if (add_states(&matcher, current, 0))
            return true;
        unsigned char byte = matcher.text[matcher.position++];
        if (!byte)
            return false;
        next_round(&matcher, regex);
        next->count = 0;
        for (size_t i = 0; i < current->count; i++)
            if (set_has(&matcher.program[current->items[i]].set, byte) &&
                add_states(&matcher, next, current->items[i] + 1))
                return true;
        struct states *spent = current;
        current = next;
        next = spent;
    }
}

static void find_first_bytes(struct regex *regex)
{
    struct matcher matcher;
    struct states states;
    states.count = 0;
    matcher_init(&matcher, regex, NULL);
    regex->may_be_empty = add_states(&matcher, &states, 0);
    for (size_t i = 0; i < states.count; i++)
        for (size_t word = 0; word < COUNT_OF(regex->first_bytes.bits); word++)
            regex->first_bytes.bits[word] |= regex->program.items[states.items[i]].set.bits[word];
}

// ---- Compiling

struct group {
    int start, branch_start; // places in the program
    int last_jump;           // out of the previous alternative, or -1. Until the group ends, each holds the one before
};

struct compiler {
    struct heap *heap;
    struct regex *regex;
    const char *rest;  // of the pattern
    const char *fault; // the first
    VEC(struct group) groups;
};

static void fail(struct compiler *c, const char *fault) { c->fault = c->fault ? c->fault : fault; }
static bool has_failed(const struct compiler *c) { return c->fault || heap_failed(c->heap); }
static int end_of_program(const struct compiler *c) { return (int)c->regex->program.count; }

static bool accept_text(struct compiler *c, const char *text)
{
    bool found = strncmp(c->rest, text, strlen(text)) == 0;
    c->rest += found ? strlen(text) : 0;
    return found;
}

static void insert(struct compiler *c, int place, struct instruction instruction)
{
    if (end_of_program(c) == MOST_INSTRUCTIONS)
        fail(c, "it is too large: with its repeats written out, it has over 16,000 parts");
    if (has_failed(c) || !vec_reserve(c->heap, &c->regex->program, 1))
        return;
    struct instruction *at = c->regex->program.items + place;
    memmove(at + 1, at, (c->regex->program.count++ - (size_t)place) * sizeof *at);
    *at = instruction;
}

static void append(struct compiler *c, struct instruction instruction) { insert(c, end_of_program(c), instruction); }

// Makes what was compiled from `start` on match from `least` to `most` times.
static void repeat(struct compiler *c, int start, int least, int most)
{
    int size = end_of_program(c) - start, copies = most != UNBOUNDED ? most : least ? least : 1, model = start;
    if (!size || !copies) {
        c->regex->program.count = (size_t)start;
        return;
    }
    for (int copy = 0; copy < copies && !has_failed(c); copy++) {
        if (copy >= least)
            insert(c, copy ? end_of_program(c) : model++, (struct instruction){OP_SPLIT, size + 1});
        for (int i = 0; copy && i < size && !has_failed(c); i++)
            append(c, c->regex->program.items[model + i]);
    }
    if (most == UNBOUNDED)
        append(c, (struct instruction){OP_SPLIT, -size});
}

static int read_count(struct compiler *c, int otherwise)
{
    int count = isdigit((unsigned char)*c->rest) ? 0 : otherwise;
    for (; isdigit((unsigned char)*c->rest); c->rest++)
        count = count > MOST_INSTRUCTIONS ? count : 10 * count + *c->rest - '0';
    return count;
}

static void compile_repeat(struct compiler *c, int start, char sign)
{
    int least = sign == '+', most = sign == '?' ? 1 : UNBOUNDED;
    if (sign == '{') {
        bool is_empty = *c->rest == '}';
        least = read_count(c, 0);
        most = accept_text(c, ",") ? read_count(c, UNBOUNDED) : least;
        if (is_empty || !accept_text(c, "}") || (most != UNBOUNDED && most < least))
            fail(c, "a repeat must read like {2}, {2,} or {2,5}; write \\{ for the character");
    }
    if (start < 0)
        fail(c, "a *, +, ? or { has nothing before it to repeat");
    if (!c->fault)
        repeat(c, start, least, most);
}

// One character between brackets, which may be written as [.c.] or [=c=].
static int read_member(struct compiler *c)
{
    const char *closing = accept_text(c, "[.") ? ".]" : accept_text(c, "[=") ? "=]" : "";
    int byte = (unsigned char)*c->rest;
    c->rest += byte != 0;
    if (!byte || !accept_text(c, closing))
        fail(c, "a [ is not closed");
    return byte;
}

static void read_class(struct compiler *c, struct byte_set *set)
{
    static const struct {
        const char *name;
        int (*is_member)(int);
    } classes[] = {{"alnum:]", isalnum}, {"alpha:]", isalpha}, {"blank:]", isblank}, {"cntrl:]", iscntrl},
                   {"digit:]", isdigit}, {"graph:]", isgraph}, {"lower:]", islower}, {"print:]", isprint},
                   {"punct:]", ispunct}, {"space:]", isspace}, {"upper:]", isupper}, {"xdigit:]", isxdigit}};
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        if (accept_text(c, classes[i].name)) {
            set_add_class(set, classes[i].is_member);
            return;
        }
    }
    fail(c, "a [: starts no class, such as [:digit:]");
}

static bool at_range_dash(const struct compiler *c) { return c->rest[0] == '-' && c->rest[1] && c->rest[1] != ']'; }

static struct byte_set read_brackets(struct compiler *c)
{
    struct byte_set set = {0};
    bool is_inverse = accept_text(c, "^");
    do {
        if (accept_text(c, "[:")) {
            read_class(c, &set);
        } else {
            int low = read_member(c), high = at_range_dash(c) && accept_text(c, "-") ? read_member(c) : low;
            if (high < low)
                fail(c, "a range between brackets ends before it starts");
            for (int byte = low; byte <= high; byte++)
                set_add(&set, byte);
        }
        if (at_range_dash(c))
            fail(c, "a - between brackets must be first, last or in a range");
    } while (!c->fault && !accept_text(c, "]"));
    return is_inverse ? set_inverse(set) : set;
}

static struct instruction read_escape(struct compiler *c)
{
    struct byte_set set = {0};
    int byte = (unsigned char)*c->rest;
    c->rest += byte != 0;
    if (!byte)
        fail(c, "it ends in a backslash");
    else if (byte >= '1' && byte <= '9')
        fail(c, "back-references, such as \\1, are not supported");
    else if (strchr("bB<>`'", byte))
        return (struct instruction){OP_ASSERT, byte};
    else if (strchr("wWsS", byte))
        set_add_class(&set, tolower(byte) == 'w' ? is_word : isspace);
    else
        set_add(&set, byte);
    return (struct instruction){OP_BYTE, .set = byte == 'W' || byte == 'S' ? set_inverse(set) : set};
}

static struct instruction read_atom(struct compiler *c, char first)
{
    struct byte_set set = {0};
    if (first == '\\')
        return read_escape(c);
    if (first == '^' || first == '$')
        return (struct instruction){OP_ASSERT, first};
    if (first != '.')
        set_add(&set, (unsigned char)first);
    return (struct instruction){OP_BYTE, .set = first == '['   ? read_brackets(c)
                                                : first == '.' ? set_inverse(set)
                                                               : set};
}

static void open_group(struct compiler *c)
{
    vec_push(c->heap, &c->groups, (struct group){end_of_program(c), end_of_program(c), -1});
}

static void next_alternative(struct compiler *c)
{
    struct group *group = vec_last(&c->groups);
    insert(c, group->branch_start, (struct instruction){OP_SPLIT, end_of_program(c) - group->branch_start + 2});
    append(c, (struct instruction){OP_JUMP, group->last_jump});
    group->branch_start = end_of_program(c);
    group->last_jump = group->branch_start - 1;
}

// Returns where the group starts.
static int close_group(struct compiler *c)
{
    struct group group = c->groups.items[--c->groups.count];
    for (int jump = group.last_jump, earlier; jump >= 0; jump = earlier) {
        earlier = c->regex->program.items[jump].argument;
        c->regex->program.items[jump].argument = end_of_program(c) - jump;
    }
    return group.start;
}

static void compile(struct compiler *c)
{
    open_group(c);
    for (int piece = -1; *c->rest && !has_failed(c);) { // where the piece that a repeat would apply to starts
        char next = *c->rest++;
        if (strchr("*+?{", next)) {
            compile_repeat(c, piece, next);
        } else if (next == '(' || next == '|') {
            (next == '(' ? open_group : next_alternative)(c);
            piece = -1;
        } else if (next == ')' && c->groups.count > 1) {
            piece = close_group(c);
        } else {
            struct instruction atom = read_atom(c, next);
            piece = atom.opcode == OP_BYTE ? end_of_program(c) : -1;
            append(c, atom);
        }
    }
    if (c->groups.count > 1)
        fail(c, "a ( is not closed");
    if (!has_failed(c))
        close_group(c);
    append(c, (struct instruction){OP_MATCH});
}

struct error *regex_compile(struct heap *heap, const char *pattern, const struct regex **regex)
{
    struct compiler c = {heap, HEAP_ARRAY(heap, struct regex, 1), pattern};
    if (!c.regex)
        return error_no_memory();
    compile(&c);
    vec_free(heap, &c.groups);
    if (has_failed(&c))
        return heap_failed(heap) ? error_no_memory() : error_usage("%s", c.fault);
    find_first_bytes(c.regex);
    *regex = c.regex;
    return NULL;
}
