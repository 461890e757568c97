// Trials, and the log and warnings of a running experiment.
#include "experiment/core/experiment.h"

void trial_init(struct trial *trial, struct experiment *experiment, struct run_target *target, struct variant *variant)
{
    *trial = (struct trial){.experiment = experiment,
                            .target = target,
                            .variant = variant,
                            .status = TRIAL_OK,
                            .conditions.heap = &trial->heap,
                            .from_hooks.heap = &trial->heap};
    if (variant && experiment->config.type != TYPE_HOOKS_ONLY)
        trial->app = variant->browser ? variant->browser->package : variant->subject->package;
    journal_stamp(trial->stamp, sizeof trial->stamp);
}

void trial_deinit(struct trial *trial) { heap_deinit(&trial->heap); }

void experiment_log(struct experiment *experiment, const char *format, ...)
{
    CLEANUP(buffer_deinit) struct buffer line = {.heap = &experiment->heap};
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&line, format, arguments);
    va_end(arguments);
    journal_log(&experiment->journal, buffer_bytes(&line));
}

void experiment_warn(struct experiment *experiment, const char *format, ...)
{
    CLEANUP(buffer_deinit) struct buffer message = {.heap = &experiment->heap};
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(&message, format, arguments);
    va_end(arguments);
    if (strpool_find(&experiment->warnings, buffer_bytes(&message)))
        return;
    strpool_intern(&experiment->warnings, buffer_bytes(&message));
    experiment_log(experiment, LOG_WARNING "%s", buffer_text(&message));
    experiment->observer.warn(experiment->observer.context, buffer_text(&message));
}

void experiment_keep_error(struct experiment *experiment, struct error **first, struct error *next)
{
    if (!*first) {
        *first = next;
    } else if (next) {
        if (strcmp(next->message, (*first)->message) != 0)
            experiment_warn(experiment, "while cleaning up: %s", next->message);
        error_destroy(next);
    }
}

const char *experiment_path(const struct experiment *experiment, struct heap *heap, const char *below)
{
    return journal_path(&experiment->journal, heap, below);
}
