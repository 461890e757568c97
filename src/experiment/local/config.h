// The settings of an experiment on this machine. docs/experiments/config.md has the keys.
#pragma once

#include "experiment/core/experiment.h"

struct local_config {
    const char *directory;
    int64_t warmup_count, timeout_ns;
    int64_t setup_timeout_ns; // of setup, prepare and cleanup
    bool ignore_failure, show_output;
};

// Commands are argument vectors that end in null, and may themselves be null.
struct local_subject {
    const char *const *command, *const *setup, *const *prepare, *const *cleanup;
    const char *const *environment; // "NAME=value"
    // The words that may name a file or a URL: of the command, `prepare` and the environment; and of `setup`.
    struct word_list mentions, setup_mentions;
};

void local_parse_config(struct config *config, struct section *top);
// These two are as in struct platform.
void local_list_files(const struct config *config, const struct subject *subject, struct heap *heap,
                      struct named_files *files);
bool local_have_same_setup(const struct subject *a, const struct subject *b);
