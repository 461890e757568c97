#include "cli/rank.h"

#include "cli/read_session.h"
#include "output/parquet/parts.h"
#include "pipeline/cluster/cluster.h"

struct serving {
    struct call *call;
    struct texts words;
    struct read_session session;
};

static const struct pipeline *prepare(void *context)
{
    struct serving *serving = context;
    bool named;
    struct error *err = call_parse(serving->call, serving->words, &named);
    if (err || (err = read_session_open(&serving->session, serving->call, (struct texts){0})))
        serving->call->cluster->fail(serving->call->cluster, err->message);
    return &serving->session.pipeline;
}

void rank_serve(struct call *call, struct texts words)
{
    struct serving serving = {call, words};
    VEC(const struct analysis *) analyses = {0};
    vec_push(call->heap, &analyses, &parquet_parts_analysis);
    for (const struct analysis *const *more = read_session_unlisted_analyses(call->heap); more && *more; more++)
        vec_push(call->heap, &analyses, *more);
    if (!vec_push(call->heap, &analyses, NULL))
        call->cluster->fail(call->cluster, "out of memory");
    cluster_serve(call->cluster, &(struct cluster_server){&serving, prepare, analyses.items});
    read_session_deinit(&serving.session);
}
