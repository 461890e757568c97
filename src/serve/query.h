// SQL for the page. Private to this folder.
#pragma once

#include "output/page/pack.h"
#include "pipeline/pipeline.h"

// Packs a message if the SQL fails, or else an empty one and the result of its last statement.
void pack_query(struct pack *pack, const struct pipeline *pipeline, const char *sql, int64_t time_limit_ns);
