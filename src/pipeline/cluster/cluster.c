// The two sides of a cluster. The leader hands out inputs, the largest first (LPT scheduling), and takes the merged
// blocks in order. Every other rank takes the leader's plan and then serves as a node.
#include "pipeline/cluster/cluster.h"

#include "base/sort.h"
#include "pipeline/cluster/node.h"
#include "pipeline/run_reducer.h"
#include "table/encode.h"

// ---- The leader

// A thread may have a second input waiting if that is this small, as it would otherwise idle while the leader answers.
#define SMALL_INPUT_BYTES (8 * MIB)

struct input_assignment {
    const struct run *run;
    const struct worker_input *input;
    struct block_slot slot;
};

struct cluster_leader {
    struct cluster_node node;
    struct scheduler *scheduler;
    struct node_load {
        size_t threads, inputs;
    } * loads; // by rank
    size_t ready_count;
    VEC(struct input_assignment) assignments; // the largest first
    size_t assigned_count;
    VEC(struct wire_packed) blocks;
    size_t gathered_count;
};

// With blocks of the square root, the leader and the owners have as much to merge.
static size_t block_size_of(const struct run *run) { return (size_t)ceil(sqrt((double)run->input_count)); }

static bool larger_first(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct input_assignment *)a)->input->files->file_bytes >
           ((const struct input_assignment *)b)->input->files->file_bytes;
}

static void list_assignments(struct cluster_leader *leader, const struct run *runs, size_t run_count)
{
    struct heap *heap = &leader->node.heap;
    for (const struct run *run = runs; run < runs + run_count; run++) {
        for (size_t i = 0, size = block_size_of(run); i < run->input_count; i++) {
            if (i % size == 0)
                vec_push(heap, &leader->blocks, (struct wire_packed){0});
            struct block_slot slot = {leader->blocks.count - 1, min_size(size, run->input_count - i / size * size),
                                      i % size};
            vec_push(heap, &leader->assignments, (struct input_assignment){run, &run->inputs[i], slot});
        }
    }
    vec_sort(heap, &leader->assignments, larger_first, NULL);
}

static void send_plan(struct cluster_leader *leader)
{
    const struct pipeline *pipeline = leader->scheduler->pipeline;
    struct buffer *message = &leader->node.message;
    wire_add(message, MESSAGE_PLAN);
    wire_add(message, pipeline->listener.needs);
    wire_add(message, settings_are_plain(&pipeline->settings));
    wire_add_text(message, pipeline->settings.parts_folder);
    wire_add_bytes(message, pipeline->settings.terms ? pipeline->settings.terms->encoded : BYTES(""));
    wire_add_size(message, pipeline->request_count);
    for (const struct request *request = pipeline->requests; request < pipeline->requests + pipeline->request_count;
         request++) {
        wire_add_text(message, request->analysis->table.name);
        wire_add(message, request->delivery);
        wire_add(message, request->unless);
    }
    node_check(&leader->node, message->heap, NULL);
    for (size_t rank = 1; rank < pipeline->cluster->size; rank++)
        pipeline->cluster->send(pipeline->cluster, rank, buffer_bytes(message));
}

// The rank with the greatest share of its threads free, and the leader last; or the number of ranks if none has room.
static size_t choose_rank(const struct cluster_leader *leader, const struct worker_input *input)
{
    size_t size = leader->node.cluster->size, best = 0;
    for (size_t rank = input_can_travel(input) ? 1 : size; rank < size; rank++)
        if (leader->loads[rank].inputs * leader->loads[best].threads <
            leader->loads[best].inputs * leader->loads[rank].threads + !best)
            best = rank;
    size_t room = leader->loads[best].threads * (input->files->file_bytes < SMALL_INPUT_BYTES ? 2 : 1);
    return leader->loads[best].inputs < room ? best : size;
}

// None is handed out before every rank has the plan, since any may be sent a digest.
static void hand_out(struct cluster_leader *leader)
{
    size_t size = leader->node.cluster->size;
    for (; leader->ready_count == size && leader->assigned_count < leader->assignments.count;
         leader->assigned_count++) {
        const struct input_assignment *next = &leader->assignments.items[leader->assigned_count];
        size_t rank = choose_rank(leader, next->input);
        if (rank == size)
            break;
        leader->loads[rank].inputs++;
        node_assign(&leader->node, rank, job_for(leader->scheduler, next->run, next->input), next->slot);
    }
}

static void leader_handle(void *context, size_t from, enum message_kind kind, struct pb_reader *reader)
{
    struct cluster_leader *leader = context;
    if (kind == MESSAGE_READY) {
        leader->loads[from].threads = (size_t)wire_number(reader);
        leader->ready_count++;
    } else if (kind == MESSAGE_FREE) {
        leader->loads[from].inputs--;
        leader->scheduler->progress.done_workers++;
        leader->scheduler->done_bytes += from ? (uint64_t)wire_number(reader) : 0;
    } else if (kind == MESSAGE_BLOCK) {
        struct wire_packed *block = &leader->blocks.items[wire_index(reader, leader->blocks.count)];
        *block = wire_packed(reader);
        block->frame.data = heap_text(&leader->node.heap, block->frame);
        leader->gathered_count++;
    } else {
        node_handle(&leader->node, kind, reader);
    }
    node_check(&leader->node, &leader->node.heap, reader);
}

static void gather_blocks(struct cluster_leader *leader)
{
    struct cluster *cluster = leader->node.cluster;
    while (leader->gathered_count < leader->blocks.count ||
           leader->scheduler->progress.done_workers < leader->assignments.count) {
        hand_out(leader);
        size_t from;
        bool received = cluster->receive(cluster, &from, &leader->node.message);
        if (received) {
            struct pb_reader reader = pb_reader_of(buffer_bytes(&leader->node.message));
            leader_handle(leader, from, (enum message_kind)wire_number(&reader), &reader);
        }
        node_advance(&leader->node, !received);
        scheduler_report_progress(leader->scheduler);
    }
}

static struct error *take_block(struct cluster_leader *leader, struct run_reducer *reducer, struct wire_packed block,
                                size_t first, size_t end)
{
    const struct plan *plan = &leader->scheduler->plan;
    CLEANUP(heap_deinit) struct heap heap = {.spills = true};
    struct buffer contents = {.heap = &heap};
    struct pb_reader reader = wire_unpack(block, &contents);
    for (size_t e = 0; e < plan->entries.count; e++) {
        struct table merged;
        table_init(&merged, &plan->entries.items[e].analysis->table, &heap);
        table_decode(&merged, &reader);
        node_check(&leader->node, &heap, &reader);
        if (reducer->merged)
            table_merge(&reducer->merged[e], &merged);
    }
    struct error *err = NULL;
    for (size_t i = first; !err && i < end; i++) {
        struct digest_job job = job_for(leader->scheduler, reducer->run, &reducer->run->inputs[i]);
        job.scheduler = leader->scheduler;
        digest_decode(&job.digest, plan, &reader);
        node_check(&leader->node, &job.digest.heap, &reader);
        err = run_reducer_take(reducer, &job);
        job_clear(&job);
    }
    heap_free(&leader->node.heap, (char *)block.frame.data);
    return err;
}

static struct error *reduce_run(struct cluster_leader *leader, const struct run *run, size_t *next_block)
{
    CLEANUP(run_reducer_deinit) struct run_reducer reducer;
    run_reducer_init(&reducer, leader->scheduler, run);
    struct error *err = NULL;
    for (size_t first = 0, size = block_size_of(run); !err && first < run->input_count; first += size)
        err = take_block(leader, &reducer, leader->blocks.items[(*next_block)++], first,
                         min_size(first + size, run->input_count));
    return err ? err : run_reducer_finish(&reducer);
}

// All is gathered before the listener hears of any, so that no rank is left with work when that fails.
struct error *cluster_runs(struct scheduler *scheduler, size_t run_count)
{
    struct cluster *cluster = scheduler->pipeline->cluster;
    const struct run *runs = scheduler->pipeline->discovery->runs.items;
    struct cluster_leader leader = {.scheduler = scheduler, .ready_count = 1};
    node_init(&leader.node, cluster, scheduler);
    leader.node.leader_handle = leader_handle;
    leader.node.context = &leader;
    leader.loads = HEAP_ARRAY(&leader.node.heap, struct node_load, cluster->size);
    list_assignments(&leader, runs, run_count);
    send_plan(&leader);
    leader.loads[0].threads = thread_pool_size(scheduler->read_options.pool);
    gather_blocks(&leader);
    struct error *err = NULL;
    for (size_t i = 0, next_block = 0; !err && i < run_count; i++)
        err = reduce_run(&leader, &runs[i], &next_block);
    node_deinit(&leader.node);
    return err;
}

void cluster_dismiss(struct cluster *cluster)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct buffer message = {.heap = &heap};
    wire_add(&message, MESSAGE_DISMISS);
    if (heap_failed(&heap))
        cluster->fail(cluster, "out of memory");
    for (size_t rank = 1; rank < cluster->size; rank++)
        cluster->send(cluster, rank, buffer_bytes(&message));
}

// ---- Every other rank

// One pipeline of the leader's.
struct served_plan {
    struct heap heap;
    struct pipeline pipeline;
    struct scheduler scheduler;
    struct analysis_terms terms;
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

static void served_plan_deinit(struct served_plan *served)
{
    if (served->has_plan)
        scheduler_deinit(&served->scheduler);
    heap_deinit(&served->heap);
    *served = (struct served_plan){0};
}

static void take_plan(struct served_plan *served, const struct cluster_server *server, struct pb_reader *reader)
{
    struct pipeline *pipeline = &served->pipeline;
    pipeline->listener = (struct listener){.needs = (unsigned)wire_number(reader)};
    if (wire_number(reader))
        pipeline->settings = (struct settings){0};
    pipeline->settings.parts_folder = wire_text(reader, &served->heap);
    struct bytes terms = wire_bytes(reader);
    served->terms = (struct analysis_terms){
        {heap_text(&served->heap, terms), terms.size}, &served->heap, PTHREAD_MUTEX_INITIALIZER};
    pipeline->settings.terms = &served->terms;
    size_t count = wire_count(reader);
    struct request *requests = HEAP_ARRAY(&served->heap, struct request, count);
    for (size_t i = 0; requests && i < count; i++) {
        if (!(requests[i].analysis = find_analysis(server, wire_text(reader, &served->heap))))
            wire_fail(reader);
        requests[i].delivery = (enum delivery)wire_index(reader, DELIVER_MERGED + 1);
        requests[i].unless = (unsigned)wire_number(reader);
    }
    pipeline->requests = requests;
    pipeline->request_count = requests && !reader->fault ? count : 0;
    scheduler_init(&served->scheduler, pipeline);
    served->has_plan = true;
}

void cluster_serve(struct cluster *cluster, const struct cluster_server *server)
{
    const struct pipeline *prepared = NULL;
    struct served_plan served = {0};
    struct cluster_node node;
    node_init(&node, cluster, &served.scheduler);
    for (bool received = true;; node_advance(&node, !received)) {
        size_t from;
        if (!(received = cluster->receive(cluster, &from, &node.message)))
            continue;
        struct pb_reader reader = pb_reader_of(buffer_bytes(&node.message));
        enum message_kind kind = (enum message_kind)wire_number(&reader);
        if (kind == MESSAGE_DISMISS)
            break;
        if (kind != MESSAGE_PLAN) {
            node_handle(&node, kind, &reader);
            continue;
        }
        served_plan_deinit(&served);
        served.pipeline = *(prepared = prepared ? prepared : server->prepare(server->context));
        take_plan(&served, server, &reader);
        node_check(&node, &served.heap, NULL);
        node_check(&node, &served.scheduler.heap, &reader);
        node.blocks.count = node.message.count = 0;
        wire_add(&node.message, MESSAGE_READY);
        wire_add_size(&node.message, thread_pool_size(prepared->read_options.pool));
        cluster->send(cluster, 0, buffer_bytes(&node.message));
    }
    node_deinit(&node);
    served_plan_deinit(&served);
}
