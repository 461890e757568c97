// Chooses what each subject is compared with, so that the two differ in one factor: the command, or one parameter.
#include "base/map.h"
#include "base/strpool.h"
#include "base/text.h"
#include "experiment/core/config.h"

// Factor 0 is the command. The parameters follow from the last, which changes fastest.
static const char *level_of(const struct subject *subject, size_t factor, size_t factor_count)
{
    return factor ? subject->parameters[2 * (factor_count - factor) - 1] : subject_command(subject);
}

static bool has_value(const struct subject *subject, const char *setting)
{
    for (const char *const *each = subject->parameters; each && *each; each += 2) {
        size_t size = strlen(*each);
        if (strncmp(setting, *each, size) == 0 && setting[size] == '=' && strcmp(setting + size + 1, each[1]) == 0)
            return true;
    }
    return false;
}

// The subject whose levels the others are set against.
static const struct subject *find_reference(const struct config *config, struct section *top)
{
    const char *name = config->baseline;
    if (!name)
        return config->subjects.items;
    struct nearest nearest = {.typed = bytes_of(name)};
    VEC_EACH (subject, &config->subjects) {
        if (strcmp(subject->name, name) == 0 || strcmp(subject_command(subject), name) == 0)
            return subject;
        nearest_consider(&nearest, subject_command(subject));
        nearest_consider(&nearest, subject->name);
    }
    VEC_EACH (subject, &config->subjects)
        if (has_value(subject, name))
            return subject;
    section_fail(top, "baseline", "'%s' is neither a subject nor a parameter's NAME=VALUE; the nearest is '%s'", name,
                 nearest.word);
    return NULL;
}

// Of the subjects that agree in all other factors, one leads: that with the reference's level, or else the first.
static void compare_along(struct config *config, const struct subject *reference, size_t factor, size_t factor_count)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct strpool keys = {.heap = &heap};
    struct buffer key = {.heap = &heap};
    struct map leaders = {.heap = &heap};
    VEC(uint32_t) groups = {0};
    VEC_EACH (subject, &config->subjects) {
        key.count = 0;
        for (size_t i = 0; i < factor_count; i++) {
            buffer_add_text(&key, i == factor ? "" : level_of(subject, i, factor_count));
            buffer_add_char(&key, '\0');
        }
        uint32_t group = strpool_intern(&keys, buffer_bytes(&key));
        vec_push(&heap, &groups, group);
        uint64_t *leader = map_at(&leaders, group);
        if (!*leader || strcmp(level_of(subject, factor, factor_count), level_of(reference, factor, factor_count)) == 0)
            *leader = groups.count;
    }
    if (heap_failed(&heap)) {
        heap_fail(config->checker.heap);
        return;
    }
    for (size_t i = 0; i < groups.count; i++) {
        size_t leader = map_get(&leaders, groups.items[i]) - 1;
        if (leader != i && !config->subjects.items[i].baseline)
            config->subjects.items[i].baseline = &config->subjects.items[leader];
    }
}

void baselines_choose(struct config *config, struct section *top)
{
    const struct subject *reference = config->subjects.count ? find_reference(config, top) : NULL;
    if (!reference)
        return;
    size_t factor_count = 1;
    for (const char *const *each = reference->parameters; each && *each; each += 2)
        factor_count++;
    for (size_t factor = 0; factor < factor_count; factor++)
        compare_along(config, reference, factor, factor_count);
}
