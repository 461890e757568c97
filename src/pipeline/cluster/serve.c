// The part of every rank but the leader.
#include "pipeline/cluster/member.h"

// One pipeline of the leader's.
struct service {
    struct heap heap;
    struct pipeline pipeline;
    struct scheduler scheduler;
    bool has_plan;
};

static const struct analysis *find_among(const struct analysis *const *analyses, const char *name);

// It recurses on inputs, which are declared in the code and have no cycle.
static const struct analysis *find_below(const struct analysis *analysis, const char *name)
{
    const struct analysis *found =
        strcmp(analysis->table.name, name) == 0 ? analysis : find_among(analysis->inputs, name);
    return found ? found : find_among(analysis->merged_inputs, name);
}

static const struct analysis *find_among(const struct analysis *const *analyses, const char *name)
{
    const struct analysis *found = NULL;
    for (; !found && analyses && *analyses; analyses++)
        found = find_below(*analyses, name);
    return found;
}

static const struct analysis *find_analysis(const struct cluster_server *server, const char *name)
{
    const struct analysis *found = name ? find_among(server->analyses, name) : NULL;
    for (size_t i = 0; name && !found && analysis_at(i); i++)
        found = find_below(analysis_at(i), name);
    return found;
}

static void end_service(struct service *service)
{
    if (service->has_plan)
        scheduler_deinit(&service->scheduler);
    heap_deinit(&service->heap);
    *service = (struct service){0};
}

static void take_plan(struct service *service, const struct cluster_server *server, struct pb_reader *reader)
{
    struct pipeline *pipeline = &service->pipeline;
    pipeline->listener = (struct listener){.needs = (unsigned)wire_number(reader)};
    if (wire_number(reader))
        pipeline->settings = (struct settings){0};
    pipeline->settings.parts_folder = wire_text(reader, &service->heap);
    size_t count = wire_count(reader);
    struct request *requests = HEAP_ARRAY(&service->heap, struct request, count);
    for (size_t i = 0; requests && i < count; i++) {
        if (!(requests[i].analysis = find_analysis(server, wire_text(reader, &service->heap))))
            wire_fail(reader);
        requests[i].delivery = (enum delivery)wire_index(reader, DELIVER_MERGED + 1);
        requests[i].unless = (unsigned)wire_number(reader);
    }
    pipeline->requests = requests;
    pipeline->request_count = requests && !reader->fault ? count : 0;
    scheduler_init(&service->scheduler, pipeline);
    service->has_plan = true;
}

void cluster_serve(struct cluster *cluster, const struct cluster_server *server)
{
    const struct pipeline *model = NULL;
    struct service service = {0};
    struct member member;
    member_init(&member, cluster, &service.scheduler);
    for (bool received = true;; member_advance(&member, !received)) {
        size_t from;
        if (!(received = cluster->receive(cluster, &from, &member.message)))
            continue;
        struct pb_reader reader = pb_reader_of(buffer_bytes(&member.message));
        enum message_kind kind = (enum message_kind)wire_number(&reader);
        if (kind == MESSAGE_DISMISS)
            break;
        if (kind != MESSAGE_PLAN) {
            member_handle(&member, kind, &reader);
            continue;
        }
        end_service(&service);
        service.pipeline = *(model = model ? model : server->prepare(server->context));
        take_plan(&service, server, &reader);
        member_check(&member, &service.heap, NULL);
        member_check(&member, &service.scheduler.heap, &reader);
        member.blocks.count = member.message.count = 0;
        wire_add(&member.message, MESSAGE_READY);
        wire_add_size(&member.message, thread_pool_size(model->read_options.pool));
        cluster->send(cluster, 0, buffer_bytes(&member.message));
    }
    member_deinit(&member);
    end_service(&service);
}
