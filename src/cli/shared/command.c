// Parses a command line into a call, by the commands' own descriptions, and reads the values of its options.
#include "cli/shared/command.h"

#include "analyze/analysis.h"
#include "base/text.h"
#include "output/export/exporter.h"
#include "output/rows.h"

#include <ctype.h>
#include <stdlib.h>

// ---- Words

const struct option help_option = {"help", 'h', NULL, "Show this help.", true};
const struct option version_option = {"version", 'V', NULL, "Show the version.", true};

struct option_list {
    const struct option **items;
    size_t count, capacity;
};

static void add_options(struct heap *heap, struct option_list *options, const struct command *command)
{
    for (size_t i = 0; i < COUNT_OF(command->groups) && command->groups[i]; i++)
        for (const struct option_group *group = command->groups[i]; group; group = group->next)
            for (const struct option *const *option = group->options; *option; option++)
                vec_push(heap, options, *option);
}

// The options of one command, or of all commands for null.
static struct option_list options_of(struct heap *heap, const struct command *command)
{
    struct option_list options = {0};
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

static const struct option *find_option(struct option_list options, struct bytes name)
{
    VEC_EACH (option, &options)
        if (name.data[1] == '-' ? bytes_is(bytes_after(name, 2), (*option)->name) : name.data[1] == (*option)->letter)
            return *option;
    return NULL;
}

// The index of the first word that is no option and no option's value; or the count.
static size_t first_operand(struct option_list all, struct texts words)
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

static struct error *unknown_option(const struct call *call, struct option_list own, const char *word)
{
    struct bytes name = split_word(word).name;
    for (size_t i = 0; command_at(i); i++)
        if (find_option(options_of(call->heap, command_at(i)), name))
            return error_usage("%s has no option %.*s; it belongs to `tracelode %s`", call->command->name,
                               BYTES_ARG(name), command_at(i)->name);
    VEC(const char *) names = {0};
    VEC_EACH (option, &own)
        vec_push(call->heap, &names, heap_format(call->heap, "--%s", (*option)->name));
    return error_unknown(call->heap, "option", word[1] == '-' ? name : bytes_of(word),
                         (struct texts){names.items, names.count});
}

// Takes the option at `*at`, and its value.
static struct error *take_option(struct call *call, struct option_list own, struct texts words, size_t *at)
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
    vec_push(call->heap, &call->given, (struct given_option){option, value, next && !is_option(next) ? next : NULL});
    return NULL;
}

struct error *call_parse(struct call *call, struct texts words, bool *named)
{
    size_t first = call->command ? words.count : first_operand(options_of(call->heap, NULL), words);
    call->command = first < words.count ? command_named(words.items[first]) : call->command;
    if (!(*named = call->command))
        call->command = command_at(0);
    struct option_list own = options_of(call->heap, call->command);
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

struct error *run_command_line(struct heap *heap, struct console *console, const char *const *words)
{
    size_t count = 0;
    while (words[count])
        count++;
    struct call call = {.heap = heap, .console = console};
    bool named;
    struct error *err = call_parse(&call, (struct texts){words, count}, &named);
    return err ? err : call.command->run(&call);
}

// ---- Values, as users type them

const char *call_value(const struct call *call, const struct option *option)
{
    VEC_EACH (given, &call->given)
        if (given->option == option)
            return given->value;
    return NULL;
}

struct texts call_values(const struct call *call, const struct option *option)
{
    VEC(const char *) values = {0};
    VEC_EACH (given, &call->given)
        if (given->option == option)
            vec_push(call->heap, &values, given->value);
    return (struct texts){values.items, values.count};
}

struct error *call_integer(const struct call *call, const struct option *option, int64_t least, int64_t most,
                           int64_t *value)
{
    const char *text = call_value(call, option);
    if (!text || (text_to_integer(bytes_trim(bytes_of(text)), value) && *value >= least && *value <= most))
        return NULL;
    if (most == INT64_MAX)
        return error_usage("--%s needs a whole number of %lld or more, not '%s'", option->name, (long long)least, text);
    return error_usage("--%s needs a whole number from %lld to %lld, not '%s'", option->name, (long long)least,
                       (long long)most, text);
}

struct error *call_real(const struct call *call, const struct option *option, bool or_zero, double *value)
{
    const char *text = call_value(call, option);
    if (!text)
        return NULL;
    struct bytes number = bytes_trim(bytes_of(text));
    if (strcmp(option->value, "PCT") == 0 && bytes_drop_suffix(&number, "%"))
        number = bytes_trim(number);
    char *end;
    *value = strtod(number.data, &end);
    if (number.size && end == number.data + number.size && strspn(number.data, "0123456789.eE+-") >= number.size &&
        isfinite(*value) && (*value > 0 || (or_zero && *value == 0)))
        return NULL;
    return error_usage("--%s needs a number %s, such as 2.5, not '%s'", option->name,
                       or_zero ? "of 0 or more" : "above 0", text);
}

struct error *call_duration(const struct call *call, const struct option *option, int64_t *ns)
{
    static const struct {
        const char *name;
        long double ns;
    } units[] = {{"ns", 1},   {"us", 1e3L}, {"µs", 1e3L},   {"μs", 1e3L}, {"ms", 1e6L},
                 {"s", 1e9L}, {"m", 6e10L}, {"min", 6e10L}, {"h", 36e11L}};
    const char *text = call_value(call, option);
    if (!text)
        return NULL;
    struct bytes rest = bytes_trim(bytes_of(text));
    char *end;
    long double amount = strtold(rest.data, &end);
    bool is_plain = end > rest.data && (size_t)(end - rest.data) == strspn(rest.data, "0123456789.");
    rest = bytes_trim(bytes_between(end, rest.data + rest.size));
    for (size_t i = 0; is_plain && i < COUNT_OF(units); i++) {
        if ((bytes_is_caseless(rest, units[i].name) || (!rest.size && amount == 0)) && amount * units[i].ns < 0x1p62L) {
            *ns = llroundl(amount * units[i].ns);
            return NULL;
        }
    }
    return error_usage("--%s needs a time with a unit, such as 1.5s, 1800ms or 250us, not '%s'", option->name, text);
}

struct error *call_ranges(const struct call *call, const struct option *option, struct ranges *ranges)
{
    VEC_EACH (given, &call->given)
        if (given->option == option && !ranges_read(call->heap, ranges, given->value))
            return error_usage("--%s needs numbers and rising ranges, such as 0-7,64, not '%s'", option->name,
                               given->value);
    return NULL;
}

struct error *call_pattern(const struct call *call, const struct option *option, const struct regex **pattern)
{
    const char *text = call_value(call, option);
    struct error *err = text ? regex_compile(call->heap, text, pattern) : NULL;
    if (err && err->kind == ERROR_USAGE)
        return error_prefix(err, "--%s '%s' is not a valid regular expression", option->name, text);
    return err;
}

// As batch schedulers read them: K, M, G and T are powers of 1024, whether or not "B" or "iB" follows.
struct error *call_size(const struct call *call, const struct option *option, size_t *size_bytes)
{
    static const char prefixes[] = "KMGT";
    const char *text = call_value(call, option);
    if (!text)
        return NULL;
    struct bytes rest = bytes_trim(bytes_of(text));
    char *end;
    double amount = strtod(rest.data, &end);
    bool is_plain = (size_t)(end - rest.data) == strspn(rest.data, "0123456789.");
    rest = bytes_trim(bytes_between(end, rest.data + rest.size));
    const char *prefix = rest.size ? strchr(prefixes, toupper((unsigned char)rest.data[0])) : NULL;
    rest = bytes_after(rest, prefix != NULL);
    amount = prefix ? ldexp(amount, 10 * (int)(prefix - prefixes + 1)) : 0;
    if (!is_plain || amount < 1 || amount > 0x1p62 ||
        (rest.size && !bytes_is_caseless(rest, "B") && !bytes_is_caseless(rest, "iB")))
        return error_usage("--%s needs a size with a unit, such as 500M or 1.5G, not '%s'", option->name, text);
    *size_bytes = (size_t)amount;
    return NULL;
}

struct error *call_choice(const struct call *call, const struct option *option, struct texts choices, int *index)
{
    const char *text = call_value(call, option);
    for (size_t i = 0; text && i < choices.count; i++) {
        if (bytes_is_caseless(bytes_trim(bytes_of(text)), choices.items[i])) {
            *index = (int)i;
            return NULL;
        }
    }
    return text ? error_unknown(call->heap, option->name, bytes_of(text), choices) : NULL;
}

struct error *error_unknown(struct heap *heap, const char *what, struct bytes word, struct texts known)
{
    struct nearest nearest = {.typed = word};
    struct buffer all = {.heap = heap};
    for (size_t i = 0; i < known.count; i++) {
        nearest_consider(&nearest, known.items[i]);
        buffer_format(&all, "%s%s", i ? ", " : "", known.items[i]);
    }
    if (nearest_is_close(&nearest))
        return error_usage("there is no %s '%.*s'; did you mean '%s'?", what, BYTES_ARG(word), nearest.word);
    return error_usage("there is no %s '%.*s'. There are: %s", what, BYTES_ARG(word), buffer_text(&all));
}

// ---- The words that completion offers for more than one command

struct choice choose_command(const struct call *call, size_t index)
{
    (void)call;
    const struct command *command = command_at(index);
    return command ? (struct choice){command->name, command->purpose} : (struct choice){0};
}

struct choice choose_table(const struct call *call, size_t index)
{
    (void)call;
    const struct analysis *analysis = analysis_at(index);
    return analysis ? (struct choice){analysis->table.name, analysis->table.help} : (struct choice){0};
}

struct choice choose_column(const struct call *call, size_t index)
{
    bool names_table = call->command->choices == choose_table && call->operands.count;
    const struct analysis *analysis = names_table ? analysis_named(call->operands.items[0]) : NULL;
    if (!analysis || index >= analysis->table.column_count)
        return (struct choice){0};
    return (struct choice){analysis->table.columns[index].name, analysis->table.columns[index].help};
}

struct choice choose_row_format(const struct call *call, size_t index)
{
    (void)call;
    return (struct choice){index < FORMAT_COUNT ? row_format_names[index] : NULL, NULL};
}

struct choice choose_export_format(const struct call *call, size_t index)
{
    (void)call;
    return (struct choice){exporter_at(index) ? exporter_at(index)->name : NULL, NULL};
}
