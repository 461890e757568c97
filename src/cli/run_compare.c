#include "cli/run_compare.h"

#include "experiment/core/config.h"
#include "experiment/core/journal.h"
#include "experiment/core/words.h"
#include "experiment/local/parameters.h"

#include <math.h>
#include <stdlib.h>

const struct option compare_option = {"compare", 0, NULL,
                                      "The operands are commands to compare; the first is the baseline.", false};
static const struct option profiler_option = {
    "profiler", 0, "NAME", "Also measure with stacks, traces, process, counters, rapl or metrics. May be repeated.",
    true};
static const struct option repetitions_option = {
    "repetitions", 0, "N", "Runs of each command. Default: at least 10, and at least 3 s.", false};
static const struct option warmup_option = {"warmup", 0, "N", "Untimed runs before each command's first.", false};
static const struct option setup_option = {"setup", 0, "LINE", "Run this once before each command's runs.", false};
static const struct option prepare_option = {"prepare", 0, "LINE", "Run this before every run.", false};
static const struct option cleanup_option = {"cleanup", 0, "LINE", "Run this once after each command's runs.", false};
static const struct option parameter_option = {"parameter", 0, "NAME=VALUES",
                                               "Put each of a,b,c or 1..8 or 0..1..0.25 in place of {NAME}, as one "
                                               "word; {NAME:raw} is shell code. May be repeated.",
                                               true};
static const struct option order_option = {"order", 0, "ORDER",
                                           "blocks (the default: shuffled passes), random or sequential.", false};
static const struct option timeout_option = {"timeout", 0, "SECONDS", "Kill a command that takes longer.", false};
static const struct option setup_timeout_option = {
    "setup-timeout", 0, "SECONDS", "Another limit for --setup, --prepare and --cleanup; 0 is none.", false};
static const struct option ignore_option = {"ignore-failure", 0, NULL, "Count the runs that fail, and go on.", false};
static const struct option show_option = {"show-output", 0, NULL, "Show what the commands print.", false};

const struct option_group compare_options = {
    "Without a config",
    (const struct option *const[]){&compare_option, &profiler_option, &repetitions_option, &warmup_option,
                                   &setup_option, &prepare_option, &cleanup_option, &parameter_option, &order_option,
                                   &timeout_option, &setup_timeout_option, &ignore_option, &show_option, NULL}};

// A shell's start would be timed too. So it is left out if no command needs one, and otherwise all get it alike.
static bool any_needs_shell(const struct call *call, const char *folder)
{
    for (size_t i = 0; i < call->operands.count; i++) {
        bool needs_shell;
        const char *const *words = words_split(call->heap, call->operands.items[i], &needs_shell);
        if (!words || needs_shell || strstr(call->operands.items[i], RAW_SUFFIX "}") ||
            !program_find(call->heap, folder, words[0]))
            return true;
    }
    return false;
}

static json_t *words_of(struct heap *heap, const char *line)
{
    json_t *list = json_array();
    bool needs_shell;
    for (const char *const *word = words_split(heap, line, &needs_shell); word && *word; word++)
        json_array_append_new(list, json_string(*word));
    return list;
}

static struct error *add_subjects(const struct call *call, const char *folder, json_t *subjects)
{
    bool by_shell = any_needs_shell(call, folder);
    for (size_t i = 0; i < call->operands.count; i++) {
        const char *line = call->operands.items[i];
        struct buffer name = {.heap = call->heap};
        buffer_add(&name, bytes_trim(bytes_of(line)));
        VEC_EACH (c, &name)
            *c = (unsigned char)*c < ' ' ? ' ' : *c;
        if (!is_plain_name(buffer_text(&name)))
            return error_usage("command %zu is empty, or is not UTF-8", i + 1);
        for (size_t size = name.count, use = 2; json_object_get(subjects, buffer_text(&name)); use++) {
            name.count = size;
            buffer_format(&name, " (%zu)", use);
        }
        json_object_set_new(subjects, buffer_text(&name), by_shell ? json_string(line) : words_of(call->heap, line));
    }
    return NULL;
}

// Null unless it is FROM..TO or FROM..TO..STEP.
static json_t *range_of(struct bytes text)
{
    static const char *const keys[] = {"from", "to", "step"};
    json_t *range = json_object();
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *dots = bytes_find(text, "..");
        double value;
        if (!text_to_real(dots ? bytes_between(text.data, dots) : text, false, &value) || (!dots && !i))
            break;
        json_object_set_new(range, keys[i], json_real(value));
        if (!dots)
            return range;
        text = bytes_between(dots + 2, text.data + text.size);
    }
    json_decref(range);
    return NULL;
}

static struct error *add_parameter(struct heap *heap, const char *given, json_t *parameters)
{
    struct bytes values = bytes_of(given), name, value;
    if (!bytes_split(&values, '=', &name) || !name.size || !values.size || !is_plain_name(given))
        return error_usage("--parameter needs NAME=VALUES, such as n=1,2,4 or n=1..8, not '%s'", given);
    if (json_object_get(parameters, heap_text(heap, name)))
        return error_usage("--parameter %.*s is given twice", BYTES_ARG(name));
    json_t *levels = range_of(values);
    if (!levels)
        for (levels = json_array(); bytes_split(&values, ',', &value);)
            json_array_append_new(levels, json_stringn(value.data, value.size));
    json_object_set_new(parameters, heap_text(heap, name), levels);
    return NULL;
}

static json_t *milliseconds_of(double seconds) { return json_integer((json_int_t)ceil(fmin(seconds, 1e9) * 1000)); }

static struct error *add_options(const struct call *call, json_t *config)
{
    int64_t repetitions = 0, warmup = 0;
    double timeout_s = 0, setup_timeout_s = 0;
    int order = ORDER_BLOCKS;
    struct error *err = call_integer(call, &repetitions_option, 1, MOST_RUNS, &repetitions);
    err = err ? err : call_integer(call, &warmup_option, 0, MOST_RUNS, &warmup);
    err = err ? err : call_real(call, &timeout_option, false, &timeout_s);
    err = err ? err : call_real(call, &setup_timeout_option, true, &setup_timeout_s);
    err = err ? err : call_choice(call, &order_option, (struct texts){run_order_names, ORDER_BLOCKS + 1}, &order);
    if (repetitions)
        json_object_set_new(config, "repetitions", json_integer(repetitions));
    json_object_set_new(config, "warmup", json_integer(warmup));
    json_object_set_new(config, "order", json_string(run_order_names[order]));
    json_object_set_new(config, "timeout", milliseconds_of(timeout_s));
    if (call_value(call, &setup_timeout_option))
        json_object_set_new(config, "setup_timeout", milliseconds_of(setup_timeout_s));
    json_object_set_new(config, "ignore_failure", json_boolean(call_value(call, &ignore_option)));
    json_object_set_new(config, "show_output", json_boolean(call_value(call, &show_option)));
    const struct option *lines[] = {&setup_option, &prepare_option, &cleanup_option};
    for (size_t i = 0; !err && i < COUNT_OF(lines); i++)
        if (call_value(call, lines[i]) &&
            json_object_set_new(config, lines[i]->name, json_string(call_value(call, lines[i]))) != 0)
            err = error_usage("--%s is not UTF-8", lines[i]->name);
    return err;
}

struct error *compare_config(const struct call *call, struct bytes *text)
{
    const char *folder = path_absolute(call->heap, ".");
    if (!call->operands.count)
        return error_usage("--compare needs commands, each as one word: --compare 'cmd a' 'cmd b'");
    CLEANUP(json_release)
    json_t *config = json_pack("{ss s{} s{} s{}}", "type", "local", "subjects", "parameters", "profilers");
    struct error *err = add_subjects(call, folder ? folder : ".", json_object_get(config, "subjects"));
    struct texts parameters = call_values(call, &parameter_option), profilers = call_values(call, &profiler_option);
    for (size_t i = 0; !err && i < parameters.count; i++)
        err = add_parameter(call->heap, parameters.items[i], json_object_get(config, "parameters"));
    for (size_t i = 0; !err && i < profilers.count; i++)
        if (json_object_set_new(json_object_get(config, "profilers"), profilers.items[i], json_object()) != 0)
            err = error_usage("--profiler is not UTF-8");
    if (err || (err = add_options(call, config)))
        return err;
    char *dumped = json_dumps(config, JSON_INDENT(2));
    if (!dumped)
        return error_no_memory();
    *text = bytes_of(heap_format(call->heap, "%s\n", dumped));
    free(dumped);
    return NULL;
}
