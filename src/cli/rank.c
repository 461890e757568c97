#include "cli/rank.h"

#include "cli/reading.h"
#include "pipeline/cluster/cluster.h"

struct serving {
    struct call *call;
    struct texts words;
    struct reading reading;
};

static const struct pipeline *prepare(void *context)
{
    struct serving *serving = context;
    bool named;
    struct error *err = call_parse(serving->call, serving->words, &named);
    if (err || (err = reading_open(&serving->reading, serving->call, (struct texts){0})))
        serving->call->cluster->fail(serving->call->cluster, err->message);
    return &serving->reading.pipeline;
}

void rank_serve(struct call *call, struct texts words)
{
    struct serving serving = {call, words};
    cluster_serve(call->cluster, &(struct cluster_server){&serving, prepare, reading_unlisted_analyses(call->heap)});
    reading_deinit(&serving.reading);
}
