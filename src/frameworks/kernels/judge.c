// Reads the user's rules, and tries them and the built-in ones on a name.
#include "frameworks/kernels/judge.h"

#include "base/arith.h"
#include "base/regex.h"
#include "base/text.h"
#include "frameworks/kernels/rules.h"

static const char *const subject_words[SUBJECT_COUNT] = {"kernel", "op", "within", "category"};

// ---- The user's rules

enum { MOST_USER_RULES = 1000, LONGEST_QUOTE = 60 };

struct user_rules {
    VEC(struct user_rule {
        enum kernel_class class;
        enum rule_subject subject;
        const struct regex *pattern;
    }) list;
};

static struct bytes take_word(struct bytes *line)
{
    size_t size = 0;
    while (size < line->size && line->data[size] != ' ' && line->data[size] != '\t')
        size++;
    struct bytes word = {line->data, size};
    *line = bytes_trim(bytes_after(*line, size));
    return word;
}

static struct error *choose(struct heap *heap, struct bytes word, const char *what, struct texts choices,
                            size_t *chosen)
{
    CLEANUP(buffer_deinit) struct buffer all = {.heap = heap};
    for (*chosen = 0; *chosen < choices.count; ++*chosen) {
        if (bytes_is(word, choices.items[*chosen]))
            return NULL;
        buffer_format(&all, "%s%s", *chosen ? ", " : "", choices.items[*chosen]);
    }
    return error_usage("'%.*s' is not a valid %s; use one of %s", (int)min_size(word.size, LONGEST_QUOTE), word.data,
                       what, buffer_text(&all));
}

static struct error *parse_rule(struct heap *heap, struct bytes line, struct user_rules *rules)
{
    if (memchr(line.data, 0, line.size))
        return error_usage("this is not text");
    if (rules->list.count == MOST_USER_RULES)
        return error_usage("there are more than %d rules; join patterns with |", MOST_USER_RULES);
    struct bytes class_word = take_word(&line), subject_word = take_word(&line);
    if (!line.size)
        return error_usage("a rule is a class, what to look at and a pattern, such as 'attention kernel ^my_flash'");
    size_t class, subject;
    const struct regex *pattern;
    struct error *err =
        choose(heap, class_word, "class", (struct texts){kernel_class_words, KERNEL_CLASS_COUNT}, &class);
    err = err ? err
              : choose(heap, subject_word, "name to look at", (struct texts){subject_words, SUBJECT_COUNT}, &subject);
    if (err)
        return err;
    if ((err = regex_compile(heap, heap_text(heap, line), &pattern)))
        return error_prefix(err, "the pattern is wrong");
    vec_push(heap, &rules->list, (struct user_rule){(enum kernel_class) class, (enum rule_subject)subject, pattern});
    return NULL;
}

struct error *user_rules_parse(struct heap *heap, const char *file, struct bytes text, const struct user_rules **rules)
{
    struct user_rules *parsed = HEAP_ARRAY(heap, struct user_rules, 1);
    size_t number = 1;
    for (struct bytes line; parsed && bytes_split(&text, '\n', &line); number++) {
        line = bytes_trim(line);
        struct error *err = line.size && line.data[0] != '#' ? parse_rule(heap, line, parsed) : NULL;
        if (err)
            return error_prefix(err, "%s:%zu", file, number);
    }
    *rules = parsed;
    return heap_failed(heap) ? error_no_memory() : NULL;
}

// ---- Judging a name

enum { LONGEST_SEARCHED = 4096, TRIGRAM_BITS = 13 };

// A name in lower case between '^' and '$'. Hundreds of words are looked for in it, so it has a set of its runs of
// three characters, by which nearly all are ruled out at once.
struct searched_name {
    char text[LONGEST_SEARCHED + 2];
    size_t size;
    uint64_t trigrams[(1 << TRIGRAM_BITS) / 64];
};

static ALWAYS_INLINE uint32_t trigram_at(const char *text)
{
    const unsigned char *at = (const unsigned char *)text;
    return (uint32_t)(at[0] | at[1] << 8 | at[2] << 16) * UINT32_C(0x9e3779b1) >> (32 - TRIGRAM_BITS);
}

static void prepare(struct searched_name *searched, struct bytes name)
{
    searched->size = 0;
    searched->text[searched->size++] = '^';
    for (size_t i = 0; i < min_size(name.size, LONGEST_SEARCHED); i++)
        searched->text[searched->size++] = (char)(name.data[i] | ((unsigned char)(name.data[i] - 'A') < 26) << 5);
    if (name.size <= LONGEST_SEARCHED)
        searched->text[searched->size++] = '$';
    memset(searched->trigrams, 0, sizeof searched->trigrams);
    for (size_t i = 0; i + 3 <= searched->size; i++)
        searched->trigrams[trigram_at(searched->text + i) / 64] |= (uint64_t)1 << trigram_at(searched->text + i) % 64;
}

static bool has_any(const struct searched_name *name, const char *const *words)
{
    for (; *words; words++) {
        const char *at = *words;
        while (at[2] && name->trigrams[trigram_at(at) / 64] >> trigram_at(at) % 64 & 1)
            at++;
        if (!at[2] && bytes_find((struct bytes){name->text, name->size}, *words))
            return true;
    }
    return false;
}

static bool fits(const struct kernel_rule *rule, enum rule_subject subject, const struct searched_name *name)
{
    return rule->subject == subject && has_any(name, rule->words) && (!rule->with || has_any(name, rule->with)) &&
           !(rule->unless && has_any(name, rule->unless));
}

struct kernel_verdict kernel_judge(const struct user_rules *rules, enum rule_subject subject, struct bytes name)
{
    struct kernel_verdict verdict = {0};
    if (!name.size)
        return verdict;
    for (size_t i = 0; rules && !verdict.weight && i < rules->list.count; i++) {
        const struct user_rule *rule = &rules->list.items[i];
        if (rule->subject == subject && regex_matches(rule->pattern, name.data))
            verdict = (struct kernel_verdict){.weight = (uint16_t)(UINT16_MAX - i), .class = (uint8_t)rule->class};
    }
    struct searched_name searched;
    prepare(&searched, name);
    for (size_t i = 0; !verdict.weight && class_rules[i].words; i++)
        if (fits(&class_rules[i], subject, &searched))
            verdict = (struct kernel_verdict){.weight = (uint16_t)(UINT16_MAX - MOST_USER_RULES - i),
                                              .class = (uint8_t)class_rules[i].gives};
    for (const struct kernel_rule *rule = sign_rules; rule->words; rule++)
        verdict.signs |= fits(rule, subject, &searched) ? (uint16_t)rule->gives : 0;
    return verdict;
}
