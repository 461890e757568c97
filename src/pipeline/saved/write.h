// Writes runs to a saved file as the pipeline delivers them.
#pragma once

#include "base/sink.h"
#include "pipeline/pipeline.h"

struct saver;

// It saves every table but those with a row for each event, and those of `more`, which ends in null. Null without
// memory.
struct saver *saver_create(struct sink *sink, const struct analysis *const *more);
void saver_destroy(struct saver *saver);
// What to ask of the pipeline, and the listener that takes its results.
const struct request *saver_requests(const struct saver *saver, size_t *count);
struct listener saver_listener(struct saver *saver);
MUST_USE struct error *saver_finish(struct saver *saver);
