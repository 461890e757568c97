// Caches the names of iseqs and method entries by address. A line comes from CRuby's succinct bit vector, by the rank
// of the instruction in it.
#include "record/ruby/names.h"

#include "base/arith.h"
#include "base/machine.h"
#include "record/process/remote.h"

// The rank table has words of nine 7-bit ranks for the first instructions, and then blocks of 512 bits.
enum { DIRECT_RANKS = 54, DIRECT_BYTES = 48, BLOCK_BITS = 512, BLOCK_BYTES = 80 };
enum { MOST_CODE_WORDS = 1 << 22, LINES_COUNT = 16, LINES_RANKS = 24 };

void ruby_names_deinit(struct ruby_names *names) { heap_deinit(&names->heap); }

void ruby_names_reset(struct ruby_names *names)
{
    struct heap *heap = &names->heap;
    heap_deinit(heap);
    *names = (struct ruby_names){.strings = {.heap = heap},
                                 .code_numbers = {.heap = heap},
                                 .method_numbers = {.heap = heap},
                                 .text = {heap},
                                 .since_ns = machine_now_ns()};
}

// Interns the text that was gathered, and empties it.
static uint32_t take_text(struct ruby_names *names)
{
    size_t known = strpool_size(&names->strings);
    uint32_t id = strpool_intern(&names->strings, buffer_bytes(&names->text));
    names->size_bytes += id >= known ? names->text.count + 32 : 0;
    names->text.count = 0;
    return id;
}

static bool read_text(struct ruby_names *names, const struct ruby_vm *vm, uint64_t string, uint32_t *id)
{
    bool is_read = ruby_add_string(vm, string, &names->text);
    *id = take_text(names);
    return is_read;
}

static size_t rank_table_bytes(uint64_t word_count)
{
    if (word_count <= DIRECT_RANKS)
        return (word_count + 8) / 9 * 8;
    return DIRECT_BYTES + (word_count - DIRECT_RANKS + BLOCK_BITS - 1) / BLOCK_BITS * BLOCK_BYTES;
}

static bool read_lines(struct ruby_names *names, const struct ruby_vm *vm, const char *table, struct ruby_code *code)
{
    size_t count = half_at(table, LINES_COUNT), entry_bytes = vm->layout->line_entry_size;
    if (!count || count > code->word_count)
        return count == 0;
    size_t rank_bytes = count > 1 ? rank_table_bytes(code->word_count) : 0;
    char *entries = heap_resize(&names->heap, NULL, count, entry_bytes);
    int32_t *lines = heap_resize(&names->heap, NULL, count * sizeof *lines + rank_bytes, 1);
    bool is_read = entries && lines && !remote_read(vm->pid, code->lines_address, entries, count * entry_bytes) &&
                   !remote_read(vm->pid, word_at(table, LINES_RANKS), lines + count, rank_bytes);
    for (size_t i = 0; is_read && i < count; i++)
        lines[i] = (int32_t)half_at(entries, i * entry_bytes);
    heap_free(&names->heap, entries);
    if (!is_read) {
        heap_free(&names->heap, lines);
        return false;
    }
    code->line_count = (uint32_t)count;
    code->lines = lines;
    code->ranks = (const char *)(lines + count);
    names->size_bytes += count * sizeof *lines + rank_bytes + 64;
    return true;
}

uint64_t ruby_known_body(const struct ruby_names *names, uint64_t iseq)
{
    uint64_t number = map_get(&names->code_numbers, iseq);
    return number ? names->codes.items[number - 1].body : 0;
}

uint32_t ruby_code_number(struct ruby_names *names, const struct ruby_vm *vm, uint64_t iseq, uint64_t body,
                          const char head[BODY_HEAD_BYTES])
{
    const char *table = head + vm->layout->body_lines;
    struct ruby_code code = {body,
                             word_at(head, BODY_CODE),
                             half_at(head, BODY_SIZE),
                             word_at(head, BODY_PATH),
                             word_at(head, BODY_LABEL),
                             word_at(table, 0)};
    uint64_t number = map_get(&names->code_numbers, iseq);
    if (number && memcmp(&names->codes.items[number - 1], &code, offsetof(struct ruby_code, label)) == 0)
        return (uint32_t)number;
    if (code.word_count > MOST_CODE_WORDS || !read_text(names, vm, code.label_object, &code.label) ||
        !read_text(names, vm, word_at(head, BODY_BASE_LABEL), &code.base_label))
        return 0;
    // The path is a string, or a pair of the path as it was given and the real one.
    if (!read_text(names, vm, code.path_object, &code.path) &&
        !read_text(names, vm, ruby_array_item(vm, code.path_object, 0), &code.path))
        return 0;
    code.last_name = code.label;
    if (!read_lines(names, vm, table, &code) || !vec_push(&names->heap, &names->codes, code))
        return 0;
    names->size_bytes += sizeof code + 32;
    return (uint32_t)(*map_at(&names->code_numbers, iseq) = names->codes.count);
}

const struct ruby_method *ruby_method_of(struct ruby_names *names, const struct ruby_vm *vm, uint64_t address,
                                         const char entry[ENTRY_BYTES])
{
    if (!ruby_is_internal(word_at(entry, 0), INTERNAL_METHOD_ENTRY))
        return NULL;
    struct ruby_method method = {word_at(entry, ENTRY_DEFINITION), word_at(entry, ENTRY_OWNER)};
    uint64_t number = map_get(&names->method_numbers, address);
    const struct ruby_method *known = number ? &names->methods.items[number - 1] : NULL;
    if (known && known->definition == method.definition && known->owner == method.owner)
        return known;
    if (!ruby_add_id_name(vm, remote_word(vm->pid, method.definition + DEFINITION_ID), &names->text))
        return NULL;
    method.name = take_text(names);
    ruby_add_owner(vm, method.owner, &names->text);
    method.prefix = take_text(names);
    buffer_add(&names->text, strpool_get(&names->strings, method.prefix));
    buffer_add(&names->text, strpool_get(&names->strings, method.name));
    method.full_name = take_text(names);
    if (!vec_push(&names->heap, &names->methods, method))
        return NULL;
    names->size_bytes += sizeof method + 32;
    *map_at(&names->method_numbers, address) = names->methods.count;
    return vec_last(&names->methods);
}

uint32_t ruby_frame_name(struct ruby_names *names, struct ruby_code *code, const struct ruby_method *method)
{
    // A method of another name is that of a frame that took this one's place as we read.
    if (!method || method->name != code->base_label)
        return code->last_name;
    if (code->label == code->base_label)
        return code->last_name = method->full_name;
    struct bytes label = strpool_get(&names->strings, code->label);
    if (!bytes_drop_suffix(&label, strpool_get(&names->strings, code->base_label).data))
        return code->label;
    buffer_add(&names->text, label);
    buffer_add(&names->text, strpool_get(&names->strings, method->full_name));
    return code->last_name = take_text(names);
}

// How many of the instructions up to `position` begin a line entry.
static uint64_t rank_at(const char *ranks, uint64_t position)
{
    if (position < DIRECT_RANKS)
        return word_at(ranks, position / 9 * 8) >> 7 * (position % 9) & 127;
    uint64_t bit = position - DIRECT_RANKS, word = bit % BLOCK_BITS / 64;
    const char *block = ranks + DIRECT_BYTES + bit / BLOCK_BITS * BLOCK_BYTES;
    uint64_t before = word ? word_at(block, 8) >> 9 * (word - 1) & 511 : 0;
    return half_at(block, 0) + before + count_ones(word_at(block, 16 + 8 * word) << (63 - bit % 64));
}

bool ruby_line_at(const struct ruby_code *code, uint64_t pc, int32_t *line)
{
    *line = 0;
    uint64_t position = (pc - code->start) / 8;
    position -= position > 0; // the pc is already past the instruction
    if (position >= code->word_count)
        return false;
    uint64_t rank = code->line_count > 1 ? rank_at(code->ranks, position) : 1;
    if (rank >= 1 && rank <= code->line_count)
        *line = code->lines[rank - 1];
    return true;
}
