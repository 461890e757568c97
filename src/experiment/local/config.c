// The keys of local experiments: commands, crossed with parameters.
#include "experiment/config.h"

#include "experiment/local/parameters.h"

#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { MOST_SUBJECTS = 10000 };

struct factor {
    const char *name;
    VEC(const char *) levels;
    size_t level; // of the subject in hand
};

struct crossing {
    struct config *config;
    struct heap *heap;
    struct section *top;
    VEC(struct factor) factors;
    const json_t *exclusions;
};

static double parse_bound(struct section *range, const char *key, double fallback)
{
    const json_t *value = section_get(range, key);
    if (value && !json_is_number(value))
        section_fail(range, key, "it must be a number");
    if (isnan(fallback))
        section_require(range, key);
    return value ? json_number_value(value) : fallback;
}

static void parse_range(struct section range, struct factor *factor)
{
    double from = parse_bound(&range, "from", NAN), to = parse_bound(&range, "to", NAN);
    double step = parse_bound(&range, "step", 1), steps = floor((to - from) / step + 1e-9);
    section_close(&range);
    if (!(steps >= 0 && steps < MOST_SUBJECTS)) {
        section_fail(&range, "", "the range must have from 1 to %d values", MOST_SUBJECTS);
        return;
    }
    for (int i = 0; i <= (int)steps; i++) {
        double value = from + i * step; // rounding must not leave 1e-17 where 0 is meant
        const char *level = heap_format(range.checker->heap, "%.15g", fabs(value / step) < 1e-9 ? 0 : value);
        vec_push(range.checker->heap, &factor->levels, level);
    }
}

static void parse_factors(struct crossing *crossing, struct section parameters)
{
    for (void *at = json_object_iter(parameters.object); at; at = json_object_iter_next(parameters.object, at)) {
        struct factor factor = {.name = json_object_iter_key(at)};
        const json_t *levels = json_object_iter_value(at);
        if (json_is_object(levels))
            parse_range(section_child(&parameters, factor.name), &factor);
        for (size_t i = 0; i < json_array_size(levels); i++) {
            const char *level = json_scalar_text(crossing->heap, json_array_get(levels, i));
            if (level)
                vec_push(crossing->heap, &factor.levels, level);
            else
                section_fail(&parameters, factor.name, "value %zu is neither text nor a number", i + 1);
        }
        if (factor.levels.count)
            vec_push(crossing->heap, &crossing->factors, factor);
        else
            section_fail(&parameters, factor.name, "it must be a list of values, or an object with 'from' and 'to'");
    }
}

static const struct factor *factor_named(const struct crossing *crossing, struct bytes name)
{
    VEC_EACH (factor, &crossing->factors)
        if (bytes_is(name, factor->name))
            return factor;
    return NULL;
}

static const char *const *fill_command(const struct crossing *crossing, const char *const *parameters,
                                       const char *const *words)
{
    const char *const *filled = NULL;
    struct error *err = words ? parameters_fill_command(crossing->heap, parameters, words, &filled) : NULL;
    if (err)
        section_fail(crossing->top, "parameters", "%s", err->message);
    error_destroy(err);
    return filled;
}

static const char *const *fill_environment(struct heap *heap, const char *const *parameters, const char *const *entries)
{
    VEC(const char *) out = {0};
    for (; entries && *entries; entries++)
        vec_push(heap, &out, parameters_fill_text(heap, parameters, *entries));
    return out.count && vec_push(heap, &out, NULL) ? out.items : NULL;
}

// Adds the words of a command, and those in the code that it gives to a shell.
static void add_mentions(struct heap *heap, const char *const *parameters, const char *const *words,
                         struct word_list *mentions)
{
    struct word_list found = {0};
    for (; words && *words; words++)
        vec_push(heap, &found, *words);
    // The list is walked as it grows, so that a shell that a shell starts is followed too.
    enum shell_call call = CALL_OTHER;
    for (size_t i = 0; i < found.count; i++) {
        const char *word = found.items[i], *filled = parameters_fill_text(heap, parameters, word);
        if (shell_call_is_code(call, bytes_of(word)))
            words_add_mentioned(heap, word, &found);
        else if (strstr(word, RAW_SUFFIX "}"))
            words_add_mentioned(heap, filled, mentions);
        else
            vec_push(heap, mentions, filled);
        call = shell_call_after(call, bytes_of(filled));
    }
}

static bool has_level(const struct factor *factor, const char *level)
{
    VEC_EACH (each, &factor->levels)
        if (strcmp(*each, level) == 0)
            return true;
    return false;
}

static void check_exclusions(const struct crossing *crossing, struct section *top, const json_t *subjects)
{
    if (crossing->exclusions && !json_is_array(crossing->exclusions))
        section_fail(top, "exclude", "it must be a list of objects");
    for (size_t i = 0; i < json_array_size(crossing->exclusions); i++) {
        struct section rule = section_open(top->checker, json_array_get(crossing->exclusions, i),
                                           heap_format(crossing->heap, "exclude[%zu]", i));
        const char *subject = section_text(&rule, "subject", NULL);
        if (subject && !json_object_get(subjects, subject))
            section_fail(&rule, "subject", "there is no subject '%s'", subject);
        VEC_EACH (factor, &crossing->factors) {
            const char *level = json_scalar_text(crossing->heap, section_get(&rule, factor->name));
            if (section_get(&rule, factor->name) && !(level && has_level(factor, level)))
                section_fail(&rule, factor->name, "that is none of the parameter's values");
        }
        section_close(&rule);
    }
}

static bool is_excluded(const struct crossing *crossing, const char *name)
{
    for (size_t i = 0; i < json_array_size(crossing->exclusions); i++) {
        json_t *rule = json_array_get(crossing->exclusions, i);
        bool fits = json_object_size(rule);
        for (void *at = json_object_iter(rule); fits && at; at = json_object_iter_next(rule, at)) {
            const char *key = json_object_iter_key(at),
                       *text = json_scalar_text(crossing->heap, json_object_iter_value(at));
            const struct factor *factor = factor_named(crossing, bytes_of(key));
            fits = text && (factor || strcmp(key, "subject") == 0) &&
                   strcmp(text, factor ? factor->levels.items[factor->level] : name) == 0;
        }
        if (fits)
            return true;
    }
    return false;
}

static void add_subject(const struct crossing *crossing, const struct subject *pattern)
{
    struct heap *heap = crossing->heap;
    struct buffer name = {.heap = heap};
    VEC(const char *) parameters = {0};
    VEC_EACH (factor, &crossing->factors) {
        vec_push(heap, &parameters, factor->name);
        vec_push(heap, &parameters, factor->levels.items[factor->level]);
    }
    if (!vec_push(heap, &parameters, NULL) || heap_failed(heap))
        return;
    buffer_add_text(&name, parameters_fill_text(heap, parameters.items, pattern->name));
    VEC_EACH (factor, &crossing->factors)
        if (!strstr(pattern->name, heap_format(heap, "{%s}", factor->name)) &&
            !strstr(pattern->name, heap_format(heap, "{%s" RAW_SUFFIX "}", factor->name)))
            buffer_format(&name, " %s=%s", factor->name, factor->levels.items[factor->level]);
    struct subject subject = {.name = buffer_text(&name),
                              .command = fill_command(crossing, parameters.items, pattern->command),
                              .setup = fill_command(crossing, parameters.items, pattern->setup),
                              .prepare = fill_command(crossing, parameters.items, pattern->prepare),
                              .cleanup = fill_command(crossing, parameters.items, pattern->cleanup),
                              .environment = fill_environment(heap, parameters.items, pattern->environment),
                              .parameters = parameters.items};
    add_mentions(heap, parameters.items, pattern->command, &subject.mentions);
    add_mentions(heap, parameters.items, pattern->prepare, &subject.mentions);
    add_mentions(heap, parameters.items, pattern->environment, &subject.mentions);
    add_mentions(heap, parameters.items, pattern->setup, &subject.setup_mentions);
    vec_push(heap, &crossing->config->subjects, subject);
}

// The last parameter turns fastest. False once all are back at their first value.
static bool next_levels(struct crossing *crossing)
{
    for (size_t i = crossing->factors.count; i--;) {
        struct factor *factor = &crossing->factors.items[i];
        if ((factor->level = (factor->level + 1) % factor->levels.count))
            return true;
    }
    return false;
}

static const char *const *parse_environment(struct section variables, const char *const *inherited)
{
    struct heap *heap = variables.checker->heap;
    VEC(const char *) entries = {0};
    for (; inherited && *inherited; inherited++)
        if (!json_object_getn(variables.object, *inherited, strcspn(*inherited, "=")))
            vec_push(heap, &entries, *inherited);
    for (void *at = json_object_iter(variables.object); at; at = json_object_iter_next(variables.object, at)) {
        const char *name = json_object_iter_key(at), *value = json_scalar_text(heap, json_object_iter_value(at));
        if (value && *name && !strchr(name, '='))
            vec_push(heap, &entries, heap_format(heap, "%s=%s", name, value));
        else
            section_fail(&variables, name, "a variable needs a name without '=', and text or a number for its value");
    }
    return entries.count && vec_push(heap, &entries, NULL) ? entries.items : NULL;
}

// What the config says for all subjects, or one subject for itself.
static void parse_surroundings(struct section *section, struct subject *subject)
{
    const char *const *command;
    subject->setup = (command = section_command(section, "setup")) ? command : subject->setup;
    subject->prepare = (command = section_command(section, "prepare")) ? command : subject->prepare;
    subject->cleanup = (command = section_command(section, "cleanup")) ? command : subject->cleanup;
    subject->environment = parse_environment(section_child(section, "environment"), subject->environment);
}

static struct subject parse_pattern(struct section *subjects, const char *name, struct subject pattern)
{
    pattern.name = name;
    if (!section_require(subjects, name) || !json_is_object(section_get(subjects, name))) {
        pattern.command = section_command(subjects, name);
        return pattern;
    }
    struct section own = section_child(subjects, name);
    section_require(&own, "command");
    pattern.command = section_command(&own, "command");
    parse_surroundings(&own, &pattern);
    section_close(&own);
    return pattern;
}

static void parse_subjects(struct config *config, struct section *top)
{
    struct crossing crossing = {config, config->checker.heap, top, .exclusions = section_get(top, "exclude")};
    struct subject common = {0};
    section_require(top, "subjects");
    struct section subjects = section_child(top, "subjects");
    parse_surroundings(top, &common);
    parse_factors(&crossing, section_child(top, "parameters"));
    check_exclusions(&crossing, top, subjects.object);
    double count = (double)json_object_size(subjects.object);
    VEC_EACH (factor, &crossing.factors)
        count *= (double)factor->levels.count;
    if (count > MOST_SUBJECTS)
        section_fail(top, "parameters", "they make more than %d subjects", MOST_SUBJECTS);
    for (void *at = json_object_iter(subjects.object); at && !top->checker->err;
         at = json_object_iter_next(subjects.object, at)) {
        struct subject pattern = parse_pattern(&subjects, json_object_iter_key(at), common);
        do {
            if (!is_excluded(&crossing, pattern.name))
                add_subject(&crossing, &pattern);
        } while (next_levels(&crossing));
    }
}

static const char *parse_directory(struct section *top)
{
    struct heap *heap = top->checker->heap;
    const char *given = section_text(top, "directory", ".");
    char *real = realpath(*given == '/' ? given : heap_format(heap, "%s/%s", top->checker->folders[0], given), NULL);
    const char *directory = heap_text(heap, bytes_of(real ? real : ""));
    free(real);
    struct stat status;
    if (stat(directory, &status) != 0 || !S_ISDIR(status.st_mode))
        section_fail(top, "directory", "there is no folder '%s'", given);
    return directory;
}

void config_parse_local(struct config *config, struct section *top)
{
    vec_push(config->checker.heap, &config->devices, (struct device_config){.name = "local", .serial = "local"});
    parse_subjects(config, top);
    config->directory = parse_directory(top);
    config->warmup_count = section_integer(top, "warmup", 0, MOST_RUNS, 0);
    config->timeout_ns = section_time_ns(top, "timeout", 0);
    config->setup_timeout_ns = section_time_ns(top, "setup_timeout", config->timeout_ns / 1000000);
    config->ignore_failure = section_flag(top, "ignore_failure");
    config->show_output = section_flag(top, "show_output");
}
