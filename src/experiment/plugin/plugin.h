// A profiler that is another program, or a Python class as Android Runner has them.
#pragma once

#include "experiment/profiler.h"

extern const struct profiler_type plugin_profiler;

// Whether there is a Plugins/<name>.py, or the parameters name a program.
bool plugin_exists(struct section *parameters, const char *name);
// Adds the words that may name the plugin's own files.
void plugin_add_mentions(const struct profiler *profiler, struct heap *heap, struct word_list *words);
