// The redactor first learns from every text, then redacts each by its use, and last numbers those that became equal.
#include "pipeline/redact/tables.h"

#include "analyze/findings/wording.h"
#include "base/sort.h"
#include "base/text.h"

bool column_names_input(const struct table_decl *decl, const struct column *column)
{
    return strcmp(column->name, "file") == 0 &&
           (strcmp(decl->name, "workers") == 0 || strcmp(decl->name, "notices") == 0);
}

static enum text_use use_of(const struct table_decl *decl, const struct column *column)
{
    static const char *const prose[] = {"message", "advice", "command", "workers", "culprit", "alone"};
    struct bytes name = bytes_of(column->name);
    if (bytes_is(name, "run") || bytes_ends(name, "worker") || column_names_input(decl, column))
        return USE_FILE;
    if (bytes_is(name, "host"))
        return USE_HOST;
    for (size_t i = 0; i < COUNT_OF(prose); i++)
        if (bytes_is(name, prose[i]))
            return USE_PROSE;
    return column->type == COLUMN_LABEL || strcmp(decl->name, "threads") == 0 ? USE_PROSE : USE_NAME;
}

void table_mark_uses(const struct table *table, unsigned char *uses)
{
    for (size_t c = 0; c < table->decl->column_count; c++) {
        const struct column *column = &table->decl->columns[c];
        if (column->type != COLUMN_TEXT && column->type != COLUMN_LABEL)
            continue;
        enum text_use use = use_of(table->decl, column);
        for (size_t row = 0; row < table->row_count; row++) {
            int64_t cell = ((const int64_t *)table_row(table, row))[c];
            if (cell_is_text(column->type, cell) && uses[cell < 0 ? -cell : cell] < use)
                uses[cell < 0 ? -cell : cell] = (unsigned char)use;
        }
    }
}

void renaming_add_strings(struct renaming *renaming, const struct strpool *strings, const unsigned char *uses)
{
    if (uses)
        vec_push(renaming->heap, &renaming->sources, (struct text_source){strings, uses});
}

void renaming_add_table(struct renaming *renaming, const struct table *table)
{
    unsigned char *uses = HEAP_ARRAY(renaming->heap, unsigned char, strpool_size(&table->strings));
    if (uses)
        table_mark_uses(table, uses);
    renaming_add_strings(renaming, &table->strings, uses);
}

void renaming_add_run(struct renaming *renaming, const struct run *run)
{
    struct strpool *names = HEAP_ARRAY(renaming->heap, struct strpool, 1);
    unsigned char *uses = HEAP_ARRAY(renaming->heap, unsigned char, run->input_count + 2);
    if (!names || !uses)
        return;
    names->heap = renaming->heap;
    uses[strpool_intern_valid(names, bytes_of(run->name))] = USE_FILE;
    for (size_t i = 0; i < run->input_count; i++)
        uses[strpool_intern_valid(names, bytes_of(run->inputs[i].name))] = USE_FILE;
    renaming_add_strings(renaming, names, uses);
}

// ---- Single texts

// A file, a run or a worker that is named by a path outside the inputs' folders keeps only the path's last part. One
// that is named by such a folder keeps two, since a run has its path for a name only if the last part is not enough.
static struct bytes redact_file_name(const struct redactor *redactor, struct bytes name, struct buffer *out,
                                     struct removals *removals)
{
    struct bytes left = redact(redactor, TEXT_PROSE, name, out, removals);
    bool is_outside = bytes_starts(left, "/") || bytes_starts(left, "..") || bytes_starts(left, "~");
    bool is_folder = bytes_is(left, ".") || bytes_is(left, "~");
    if (!is_outside && !is_folder)
        return left;
    while (bytes_drop_suffix(&name, "/")) {
    }
    size_t start = name.size;
    for (int parts = 1 + is_folder; start && (name.data[start - 1] != '/' || --parts);)
        start--;
    if (!start || bytes_is(left, "~"))
        return left;
    if (left.data == name.data)
        removals_add(removals, REMOVED_FOLDER, (struct bytes){name.data, start - 1});
    return redact(redactor, TEXT_PROSE, bytes_after(name, start), out, removals);
}

#define DISTINCTION " (variant "

static bool is_in_use(const struct renaming *renaming, struct bytes text)
{
    if (renaming->reserved && strpool_find(renaming->reserved, text))
        return true;
    VEC_EACH (source, &renaming->sources)
        if (strpool_find(source->strings, text))
            return !strpool_find(&renaming->originals, text);
    return false;
}

// The text, with a number if it needs one, as a member of `taken`. `*number` is the last that this text was given.
static struct bytes take_distinct(const struct renaming *renaming, struct strpool *taken, struct bytes text,
                                  uint64_t *number)
{
    CLEANUP(buffer_deinit) struct buffer numbered = {.heap = taken->heap};
    do {
        numbered.count = 0;
        buffer_add(&numbered, text);
        if (++*number > 1)
            buffer_format(&numbered, DISTINCTION "%llu)", (unsigned long long)*number);
    } while (!heap_failed(taken->heap) &&
             (strpool_find(taken, buffer_bytes(&numbered)) || is_in_use(renaming, buffer_bytes(&numbered))));
    return strpool_get(taken, strpool_intern(taken, buffer_bytes(&numbered)));
}

struct bytes without_variant_suffix(struct bytes text)
{
    struct bytes stem = text;
    if (!bytes_drop_suffix(&stem, ")") || !bytes_trailing_digits(stem))
        return text;
    stem.size -= bytes_trailing_digits(stem);
    return bytes_drop_suffix(&stem, DISTINCTION) ? stem : text;
}

// ---- All texts

// Findings quote a long name by its start and its end, which may part a secret from what gives it away.
struct shortened_name {
    const char *original, *redacted;
};

struct renaming_pass {
    struct renaming *renaming;
    const struct redactor *redactor;
    struct removals *removals;
    struct buffer out, quoted;
    VEC(struct shortened_name) shortened;
};

static struct bytes with_names_redacted(struct renaming_pass *pass, struct bytes prose)
{
    if (!bytes_find(prose, "..."))
        return prose;
    VEC_EACH (name, &pass->shortened) {
        struct buffer *out = &pass->quoted;
        out->count = 0;
        struct bytes rest = prose;
        for (const char *at; (at = bytes_find(rest, name->original));) {
            buffer_add(out, bytes_between(rest.data, at));
            buffer_add_text(out, name->redacted);
            rest = bytes_after(rest, (size_t)(at - rest.data) + strlen(name->original));
        }
        if (rest.data != prose.data)
            prose = bytes_of(heap_format(out->heap, "%.*s%.*s", BYTES_ARG(buffer_bytes(out)), BYTES_ARG(rest)));
    }
    return prose;
}

static void redact_text(struct renaming_pass *pass, struct bytes text, enum text_use use)
{
    struct renaming *renaming = pass->renaming;
    struct heap *heap = renaming->heap;
    struct bytes left =
        use == USE_FILE ? redact_file_name(pass->redactor, text, &pass->out, pass->removals)
                        : redact(pass->redactor, use > USE_NAME ? TEXT_PROSE : TEXT_NAME,
                                 use == USE_PROSE ? with_names_redacted(pass, text) : text, &pass->out, pass->removals);
    if (bytes_equal(left, text) || !vec_extend(heap, &renaming->renamed, renaming->originals.strings.count + 1))
        return;
    uint32_t id = strpool_intern(&renaming->originals, text);
    if (id)
        renaming->renamed.items[id - 1] = bytes_of(heap_text(heap, left));
    const char *short_name = use == USE_PROSE ? NULL : say_name(heap, text);
    if (short_name && *short_name && !bytes_is(text, short_name))
        vec_push(heap, &pass->shortened, (struct shortened_name){short_name, say_name(heap, left)});
}

static bool original_before(const void *a, const void *b, const void *originals)
{
    return text_compare_natural(strpool_get(originals, *(const uint32_t *)a),
                                strpool_get(originals, *(const uint32_t *)b)) < 0;
}

// In the order of the originals, so that the numbers do not depend on the order in which texts were met.
static void keep_distinct(struct renaming *renaming)
{
    struct heap *heap = renaming->heap;
    struct strpool taken = {.heap = heap}, stems = {.heap = heap};
    struct map numbers = {.heap = heap};
    VEC(uint32_t) ids = {0};
    for (uint32_t id = 1; id < strpool_size(&renaming->originals); id++)
        vec_push(heap, &ids, id);
    vec_sort(heap, &ids, original_before, &renaming->originals);
    VEC_EACH (id, &ids) {
        struct bytes *text = &renaming->renamed.items[*id - 1];
        *text = take_distinct(renaming, &taken, *text, map_at(&numbers, strpool_intern(&stems, *text)));
    }
}

void renaming_settle(struct renaming *renaming, struct redactor *redactor, struct removals *removals)
{
    // Most texts are in several tables.
    CLEANUP(heap_deinit) struct heap scratch = {.spills = true};
    struct strpool texts = {.heap = &scratch};
    VEC(unsigned char) uses = {0};
    VEC_EACH (source, &renaming->sources) {
        for (uint32_t id = 1; id < strpool_size(source->strings); id++) {
            uint32_t own = strpool_intern(&texts, strpool_get(source->strings, id));
            if (source->uses[id] == USE_HOST)
                redactor_add_host(redactor, strpool_get(&texts, own));
            if (vec_extend(&scratch, &uses, strpool_size(&texts)) && uses.items && uses.items[own] < source->uses[id])
                uses.items[own] = source->uses[id];
        }
    }
    if (heap_failed(&scratch)) {
        heap_fail(renaming->heap);
        return;
    }
    for (uint32_t id = 1; id < uses.count; id++) {
        if (uses.items[id] == USE_FILE)
            redactor_learn_file(redactor, strpool_get(&texts, id));
        else if (uses.items[id] != USE_PROSE) // which may have half a path
            redactor_learn(redactor, TEXT_NAME, strpool_get(&texts, id));
    }
    struct renaming_pass pass = {renaming, redactor, removals, {renaming->heap}, {renaming->heap}};
    for (int is_prose = 0; is_prose < 2; is_prose++) // prose quotes the others
        for (uint32_t id = 1; id < uses.count; id++)
            if ((uses.items[id] == USE_PROSE) == is_prose)
                redact_text(&pass, strpool_get(&texts, id), uses.items[id]);
    keep_distinct(renaming);
}

struct bytes renaming_apply(const struct renaming *renaming, struct bytes text)
{
    uint32_t id = renaming ? strpool_find(&renaming->originals, text) : 0;
    return id ? renaming->renamed.items[id - 1] : text;
}

struct strpool renaming_apply_all(const struct renaming *renaming, const struct strpool *strings, struct heap *heap)
{
    struct strpool result = {.heap = heap};
    VEC_EACH (text, &strings->strings)
        strpool_intern(&result, renaming_apply(renaming, *text));
    if (result.strings.count != strings->strings.count) // the renaming ran out of memory
        heap_fail(heap);
    return result;
}
