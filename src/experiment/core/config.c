// The keys that every type of experiment has: the plan, the scripts and the stopping condition.
#include "experiment/core/config.h"

#include "base/arith.h"
#include "base/regex.h"
#include "base/text.h"
#include "read/experiment/layout.h"

const char *const run_order_names[] = {"sequential", "random", "blocks", NULL};
const char *const hook_names[] = {"before_experiment", "before_run", "after_launch",     "interaction",
                                  "before_close",      "after_run",  "after_experiment", NULL};

static enum experiment_type parse_type(struct section *top)
{
    static const char *const names[] = {"native", "web", "plugintest", "local", NULL};
    const char *word = section_require(top, "type") ? section_text(top, "type", "") : "";
    struct nearest nearest = {.typed = bytes_of(word)};
    for (size_t i = 0; names[i]; i++)
        nearest_consider(&nearest, names[i]);
    // Android Runner takes any other word for an experiment that launches nothing. That needs devices.
    if (nearest_is_close(&nearest) || !json_object_get(top->object, "devices") ||
        json_object_get(top->object, "subjects"))
        return section_choose(top, "type", word, names);
    section_warn(top, "type", "'%s' is not native, web, plugintest or local, so nothing will be launched", word);
    return TYPE_HOOKS_ONLY;
}

static void parse_plan(struct config *config, struct section *top)
{
    bool is_local = config->type == TYPE_LOCAL;
    int64_t former = section_integer(top, "replications", 1, MOST_RUNS, 0);
    config->repetitions = section_integer(top, "repetitions", 1, MOST_RUNS, former);
    if (former && former != config->repetitions)
        section_fail(top, "replications", "it is the former name of 'repetitions', and the two disagree");
    if (is_local)
        config->least_time_ns = section_time_ns(top, "min_time", config->repetitions ? 0 : 3000);
    config->repetitions = config->repetitions ? config->repetitions : is_local ? 10 : 1;

    bool shuffled = section_flag(top, "randomization");
    bool in_blocks = is_local && !section_get(top, "randomization");
    config->order = section_choice(top, "order", run_order_names,
                                   shuffled    ? ORDER_RANDOM
                                   : in_blocks ? ORDER_BLOCKS
                                               : ORDER_SEQUENTIAL);
    if (shuffled && config->order == ORDER_SEQUENTIAL)
        section_fail(top, "order", "it is sequential, but 'randomization' is true");
    config->seed = section_integer(top, "seed", 0, INT64_MAX, UNKNOWN);
    config->duration_ns = section_time_ns(top, "duration", 0);
    config->pause_ns = section_time_ns(top, "time_between_run", 0);
}

static struct hook_script parse_script(const struct config *config, struct section section)
{
    const char *type = section_text(&section, "type", "python3");
    if (strcmp(type, "python3") != 0)
        section_fail(&section, "type", "scripts of type '%s' are not supported; only 'python3' is", type);
    section_require(&section, "path");
    struct hook_script script = {section_file(&section, "path"), section_time_ns(&section, "timeout", 0),
                                 section_text(&section, "logcat_regex", NULL)};
    if (script.logcat_regex && config->type == TYPE_LOCAL)
        section_fail(&section, "logcat_regex", "a local experiment has no logcat");
    section_close(&section);
    return script;
}

static void parse_scripts(struct config *config, struct section scripts)
{
    struct checker *checker = &config->checker;
    for (enum hook hook = 0; hook < HOOK_COUNT; hook++) {
        const char *name = hook_names[hook];
        const json_t *value = section_get(&scripts, name);
        if (value && !json_is_array(value))
            vec_push(checker->heap, &config->scripts[hook], (struct hook_script){.path = section_file(&scripts, name)});
        for (size_t i = 0; i < json_array_size(value); i++) {
            const char *path = heap_format(checker->heap, "scripts.%s[%zu]", name, i);
            struct hook_script script = parse_script(config, section_open(checker, json_array_get(value, i), path));
            vec_push(checker->heap, &config->scripts[hook], script);
        }
    }
    section_close(&scripts);
}

// ---- The stopping condition

// Android Runner's users write Python's dialect, of which POSIX lacks these pieces.
static const char *posix_regex(struct heap *heap, const char *regex)
{
    struct buffer out = {.heap = heap};
    for (bool in_set = false; *regex; regex++) {
        const char *members = regex[1] == 'd'   ? "0-9"
                              : regex[1] == 'w' ? "[:alnum:]_"
                              : regex[1] == 's' ? "[:space:]"
                                                : NULL;
        if (*regex == '\\' && members) {
            buffer_format(&out, in_set ? "%s" : "[%s]", members);
            regex++;
        } else if (*regex == '\\' && regex[1] == 'D' && !in_set) {
            buffer_add_text(&out, "[^0-9]");
            regex++;
        } else if (*regex == '\\' && regex[1]) {
            buffer_add(&out, (struct bytes){regex++, 2});
        } else {
            in_set = *regex == '[' || (in_set && *regex != ']');
            buffer_add_char(&out, *regex);
            regex += !in_set && bytes_starts(bytes_of(regex), "(?:") ? 2 : 0;
        }
    }
    return buffer_text(&out);
}

static void parse_stop_regex(struct config *config, struct section *section)
{
    section_require(section, "regex");
    config->stop.regex = posix_regex(config->checker.heap, section_text(section, "regex", "."));
    const struct regex *compiled;
    struct error *err = regex_compile(config->checker.heap, config->stop.regex, &compiled);
    if (err)
        section_fail(section, "regex", "it is not a valid regular expression: %s", err->message);
    error_destroy(err);
    if (config->type == TYPE_LOCAL)
        section_fail(section, "", "a local experiment has no logcat");
}

static void parse_stop(struct config *config, struct section condition)
{
    static const char *const names[] = {"logcat_regex", "function", "post_request", NULL};
    if (json_object_size(condition.object) > 1)
        section_fail(&condition, "", "there can be only one condition");
    if (json_object_size(condition.object) != 1)
        return;
    const char *name = json_object_iter_key(json_object_iter(condition.object));
    config->stop.kind = STOP_ON_LOGCAT + section_choose(&condition, "", name, names);
    struct section section = section_child(&condition, name);
    if (config->stop.kind == STOP_ON_LOGCAT)
        parse_stop_regex(config, &section);
    if (config->stop.kind == STOP_ON_POST)
        config->stop.address = post_address_parse(&section, 8000);
    section_close(&section);
}

// ---- The whole config

static void name_subjects(struct config *config, struct section *top)
{
    struct heap *heap = config->checker.heap;
    const char *key = config->type == TYPE_LOCAL ? "subjects" : "paths and apps";
    struct slugs slugs = {.taken.heap = heap, .tries.heap = heap};
    struct strpool names = {.heap = heap};
    VEC_EACH (subject, &config->subjects) {
        if (!is_plain_name(subject->name))
            section_fail(top, key, "the name '%s' is empty, or has a control character", subject->name);
        if (strpool_find(&names, bytes_of(subject->name)))
            section_fail(top, key, "'%s' is listed twice", subject->name);
        strpool_intern(&names, bytes_of(subject->name));
        subject->slug = slugs_add(&slugs, subject->name);
    }
    if (!config->subjects.count && config->type != TYPE_PLUGINTEST)
        section_fail(top, key, "there is nothing to run");
    if ((double)config->subjects.count * (double)(config->devices.count * config->browsers.count) *
            (double)config->repetitions >
        MOST_RUNS)
        section_fail(top, "repetitions", "that makes more than %d runs", MOST_RUNS);
}

struct section config_begin(struct config *config)
{
    struct checker *checker = &config->checker;
    config->root = checker_parse(checker, config->text);
    struct section top = section_open(checker, config->root, "");
    config->type = parse_type(&top);
    return top;
}

struct error *config_finish(struct config *config, struct section *top,
                            void (*parse_platform)(struct config *config, struct section *top))
{
    struct checker *checker = &config->checker;
    parse_plan(config, top);
    parse_platform(config, top);
    if (!config->browsers.count)
        vec_push(checker->heap, &config->browsers, NULL);
    parse_scripts(config, section_child(top, "scripts"));
    parse_stop(config, section_child(top, "run_stopping_condition"));
    config->python = section_program(top, "python_path", "python3");
    config->baseline = section_text(top, "baseline", NULL);
    section_close(top);
    name_subjects(config, top);
    baselines_choose(config, top);
    struct error *err = checker->err;
    checker->err = NULL;
    return !err && heap_failed(checker->heap) ? error_no_memory() : err;
}

void config_deinit(struct config *config) { json_decref(config->root); }
