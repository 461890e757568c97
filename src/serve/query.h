// SQL for the page. Private to this folder.
#pragma once

#include "output/page/pack.h"
#include "pipeline/pipeline.h"
#include "serve/server.h"

// Runs the request's body. Packs a message if the SQL fails, times out or is abandoned; or else an empty message
// and the result of its last statement. The pipeline's threads must be idle.
void pack_query(struct pack *pack, const struct pipeline *pipeline, struct http_request question,
                int64_t time_limit_ns);
