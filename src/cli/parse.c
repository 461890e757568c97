// From the words of a command line to a call.
#include "base/text.h"
#include "cli/command.h"

const struct option help_option = {"help", 'h', NULL, "Show this help.", true};
const struct option version_option = {"version", 'V', NULL, "Show the version.", true};

struct options {
    const struct option **items;
    size_t count, capacity;
};

static void add_options(struct heap *heap, struct options *options, const struct command *command)
{
    for (size_t i = 0; i < COUNT_OF(command->groups) && command->groups[i]; i++)
        for (const struct option_group *group = command->groups[i]; group; group = group->next)
            for (const struct option *const *option = group->options; *option; option++)
                vec_push(heap, options, *option);
}

// Those of one command, or of all for null.
static struct options options_of(struct heap *heap, const struct command *command)
{
    struct options options = {0};
    vec_push(heap, &options, &help_option);
    vec_push(heap, &options, &version_option);
    if (command)
        add_options(heap, &options, command);
    for (size_t i = 0; !command && command_at(i); i++)
        add_options(heap, &options, command_at(i));
    return options;
}

// "--name", "--name=value", "-x" or "-xvalue".
struct option_word {
    struct bytes name; // with its dashes
    const char *value; // null if the word has none
};

static bool is_option(const char *word) { return word[0] == '-' && word[1]; }

static struct option_word split_word(const char *word)
{
    if (word[1] != '-')
        return (struct option_word){{word, 2}, word[2] ? word + 2 + (word[2] == '=') : NULL};
    const char *equals = strchr(word, '=');
    return equals ? (struct option_word){bytes_between(word, equals), equals + 1}
                  : (struct option_word){bytes_of(word), NULL};
}

static const struct option *find_option(struct options options, struct bytes name)
{
    VEC_EACH (option, &options)
        if (name.data[1] == '-' ? bytes_is(bytes_after(name, 2), (*option)->name) : name.data[1] == (*option)->letter)
            return *option;
    return NULL;
}

// The index of the first word that is no option and no option's value; or the count.
static size_t first_operand(struct options all, struct texts words)
{
    size_t at = 0;
    for (; at < words.count && is_option(words.items[at]); at++) {
        if (strcmp(words.items[at], "--") == 0)
            return words.count;
        struct option_word word = split_word(words.items[at]);
        const struct option *option = find_option(all, word.name);
        at += option && option->value && !word.value;
    }
    return min_size(at, words.count);
}

static struct error *unknown_option(const struct call *call, struct options own, const char *word)
{
    struct bytes name = split_word(word).name;
    for (size_t i = 0; command_at(i); i++)
        if (find_option(options_of(call->heap, command_at(i)), name))
            return error_usage("%s has no option %.*s; `tracelode %s` has", call->command->name, BYTES_ARG(name),
                               command_at(i)->name);
    VEC(const char *) names = {0};
    VEC_EACH (option, &own)
        vec_push(call->heap, &names, heap_format(call->heap, "--%s", (*option)->name));
    return error_unknown(call->heap, "option", word[1] == '-' ? name : bytes_of(word),
                         (struct texts){names.items, names.count});
}

// Takes the option at `*at`, and its value.
static struct error *take_option(struct call *call, struct options own, struct texts words, size_t *at)
{
    struct option_word word = split_word(words.items[*at]);
    const struct option *option = find_option(own, word.name);
    if (!option || (!option->value && word.value && word.name.size == 2))
        return unknown_option(call, own, option ? heap_format(call->heap, "-%s", words.items[*at]) : words.items[*at]);
    if (!option->value && word.value)
        return error_usage("--%s takes no value", option->name);
    if (option->value && !word.value && ++*at == words.count)
        return error_usage("%.*s needs a value: %s", BYTES_ARG(word.name), option->value);
    const char *value = !option->value ? ""
                        : word.value   ? word.value
                                       : words.items[*at],
               *earlier = call_value(call, option);
    if (earlier && !option->repeats && strcmp(earlier, value) != 0)
        return error_usage("--%s is given twice, as '%s' and as '%s'", option->name, earlier, value);
    const char *next = *at + 1 < words.count ? words.items[*at + 1] : NULL;
    vec_push(call->heap, &call->given, (struct given){option, value, next && !is_option(next) ? next : NULL});
    return NULL;
}

struct error *call_parse(struct call *call, struct texts words, bool *named)
{
    size_t first = call->command ? words.count : first_operand(options_of(call->heap, NULL), words);
    call->command = first < words.count ? command_named(words.items[first]) : call->command;
    if (!(*named = call->command))
        call->command = command_at(0);
    struct options own = options_of(call->heap, call->command);
    VEC(const char *) operands = {0};
    bool options_ended = false;
    for (size_t at = 0; at < words.count; at++) {
        struct error *err = NULL;
        if (*named && at == first)
            continue;
        if (options_ended || !is_option(words.items[at]))
            vec_push(call->heap, &operands, words.items[at]);
        else if (strcmp(words.items[at], "--") == 0)
            options_ended = true;
        else
            err = take_option(call, own, words, &at);
        if (err) {
            call->operands = (struct texts){words.items + first, first < words.count};
            return err;
        }
    }
    call->operands = (struct texts){operands.items, operands.count};
    return heap_failed(call->heap) ? error_no_memory() : NULL;
}
