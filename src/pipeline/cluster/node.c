// A node polls for messages. It runs the jobs that it is sent on its own scheduler, and sends each digest to the owner
// of its block. It keeps the digests of its own blocks until one is complete, and sends that to the leader.
#include "pipeline/cluster/node.h"

#include "base/spill.h"
#include "table/encode.h"

#include <time.h>

// Messages are looked for this often. MPI's own waiting would spin on a core that has work to do.
enum { POLL_NS = 1000000 };

struct remote_job {
    struct heap heap;
    struct digest_job job;
    struct block_slot slot;
    struct run run;
    struct worker_input input;
};

struct digest_block {
    struct bytes *digests; // by position
    size_t count;
};

void node_init(struct cluster_node *node, struct cluster *cluster, struct scheduler *scheduler)
{
    *node = (struct cluster_node){
        .cluster = cluster, .scheduler = scheduler, .heap.spills = true, .message.heap = &node->pinned_heap};
    node->mounts = (struct mounts){&node->pinned_heap, .paths.heap = &node->pinned_heap};
}

void node_deinit(struct cluster_node *node)
{
    mounts_deinit(&node->mounts);
    heap_deinit(&node->heap);
    heap_deinit(&node->pinned_heap);
}

void node_check(struct cluster_node *node, const struct heap *heap, const struct pb_reader *reader)
{
    if (heap_failed(heap) || heap_failed(&node->heap))
        node->cluster->fail(node->cluster, spill_explain(error_no_memory())->message);
    if (reader && reader->fault)
        node->cluster->fail(node->cluster,
                            "a message from another rank is malformed; do all ranks run the same program?");
}

// It recurses twice at most: a digest may complete a block, and that goes to the leader.
static void post(struct cluster_node *node, size_t to, struct buffer *message)
{
    node_check(node, message->heap, NULL);
    if (to != node->cluster->rank) {
        node->cluster->send(node->cluster, to, buffer_bytes(message));
        return;
    }
    struct pb_reader reader = pb_reader_of(buffer_bytes(message));
    enum message_kind kind = (enum message_kind)wire_number(&reader);
    if (kind == MESSAGE_DIGEST)
        node_handle(node, kind, &reader);
    else
        node->leader_handle(node->context, to, kind, &reader);
}

static void add_slot(struct buffer *out, struct block_slot slot)
{
    wire_add_size(out, slot.block);
    wire_add_size(out, slot.block_size);
    wire_add_size(out, slot.position);
}

static struct block_slot read_slot(struct pb_reader *reader)
{
    struct block_slot slot = {.block = wire_index(reader, UINT32_MAX)};
    slot.block_size = wire_index(reader, UINT32_MAX);
    slot.position = wire_index(reader, slot.block_size);
    return slot;
}

// ---- Inputs and their jobs

// One more than the last index if it is not listed.
static size_t reader_index(const struct reader *reader)
{
    size_t index = 0;
    while (reader_at(index) && reader_at(index) != reader)
        index++;
    return index;
}

bool input_can_travel(const struct worker_input *input)
{
    bool can = !input->problem;
    for (const struct input_file *file = input->files; file < input->files + input->file_count; file++)
        can &= file_is_shared(file->file) && !file->parsed && reader_at(reader_index(file->reader));
    return can;
}

static void encode_input(const struct digest_job *job, struct buffer *out)
{
    const struct worker_input *input = job->input;
    wire_add(out, job->run_start_ns);
    wire_add_text(out, job->run->name);
    wire_add_text(out, input->name);
    wire_add_text(out, input->host);
    wire_add(out, input->cycle);
    wire_add_size(out, input->file_count);
    for (const struct input_file *file = input->files; file < input->files + input->file_count; file++) {
        wire_add_text(out, file->file.path);
        wire_add_size(out, reader_index(file->reader));
        wire_add_size(out, file->file_bytes);
        wire_add(out, file->part);
        wire_add(out, file->preference);
        wire_add(out, file->position);
    }
}

static void decode_input(struct mounts *mounts, struct remote_job *remote, struct pb_reader *reader)
{
    struct heap *heap = &remote->heap;
    struct worker_input *input = &remote->input;
    remote->job = (struct digest_job){.run = &remote->run, .input = input, .run_start_ns = wire_number(reader)};
    remote->run = (struct run){.name = wire_text(reader, heap), .folder = "", .inputs = input, .input_count = 1};
    input->name = wire_text(reader, heap);
    input->host = wire_text(reader, heap);
    input->cycle = wire_number(reader);
    struct input_file *inputs = HEAP_ARRAY(heap, struct input_file, input->file_count = wire_count(reader));
    for (size_t i = 0; inputs && i < input->file_count; i++) {
        const char *path = wire_text(reader, heap);
        path = path ? path : "";
        error_destroy(mounts_reach(mounts, path, &(struct file_status){0})); // opening it will say what is wrong
        inputs[i].file = mounts_find(mounts, path);
        inputs[i].reader = reader_at(wire_index(reader, reader_index(NULL)));
        inputs[i].file_bytes = (uint64_t)wire_number(reader);
        inputs[i].part = (int)wire_number(reader);
        inputs[i].preference = (int)wire_number(reader);
        inputs[i].position = wire_number(reader);
    }
    input->files = inputs;
}

// `reader` is null for a job of the leader's own.
static void start_job(struct cluster_node *node, struct digest_job job, struct block_slot slot,
                      struct pb_reader *reader)
{
    struct remote_job *remote = HEAP_ARRAY(&node->pinned_heap, struct remote_job, 1);
    vec_push(&node->heap, &node->jobs, remote);
    node_check(node, &node->pinned_heap, NULL);
    remote->heap.spills = true;
    remote->job = job;
    remote->slot = slot;
    if (reader)
        decode_input(&node->mounts, remote, reader);
    node_check(node, &remote->heap, reader);
    remote->job.age = ++node->next_age;
    job_submit(node->scheduler, &remote->job);
}

void node_assign(struct cluster_node *node, size_t rank, struct digest_job job, struct block_slot slot)
{
    CLEANUP(buffer_deinit) struct buffer message = {.heap = &node->heap};
    if (rank == node->cluster->rank) {
        start_job(node, job, slot, NULL);
        return;
    }
    wire_add(&message, MESSAGE_INPUT);
    add_slot(&message, slot);
    encode_input(&job, &message);
    post(node, rank, &message);
}

static void deliver(struct cluster_node *node, struct remote_job *remote)
{
    struct buffer message = {.heap = &remote->heap};
    wire_add(&message, MESSAGE_FREE);
    wire_add_size(&message, remote->job.input->files->file_bytes);
    post(node, 0, &message);
    message.count = 0;
    wire_add(&message, MESSAGE_DIGEST);
    add_slot(&message, remote->slot);
    digest_encode(&remote->job.digest, &node->scheduler->plan, &message);
    job_clear(&remote->job);
    post(node, remote->slot.block % node->cluster->size, &message);
    heap_deinit(&remote->heap);
    heap_free(&node->pinned_heap, remote);
}

void node_advance(struct cluster_node *node, bool idle)
{
    if (idle && !node->jobs.count)
        nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
    size_t left = 0;
    for (size_t i = 0; i < node->jobs.count; i++) {
        struct remote_job *remote = node->jobs.items[i];
        bool done = job_wait(&remote->job, idle && !i ? POLL_NS : 0);
        if (done && !remote->job.dropped) {
            deliver(node, remote);
            continue;
        }
        if (done && !left) // it is the oldest now
            job_retry(&remote->job);
        node->jobs.items[left++] = remote;
    }
    node->jobs.count = left;
}

// ---- Blocks

// A table whose rows are only ever merged is merged here, unless the order of its sums would change their last digits.
static void merge_ahead(const struct plan *plan, struct digest *digests, size_t count, struct table *merged)
{
    for (size_t i = 0; i < count; i++)
        if (digests[i].weight_unit || digests[i].summed_up.count || recording_may_be_stub(&digests[i].recording))
            return; // the leader may yet leave it out
    for (size_t e = 0; e < plan->entries.count; e++) {
        const struct plan_entry *entry = &plan->entries.items[e];
        if (!entry->merged || entry->rows || entry->streamed || !table_decl_merges_exactly(&entry->analysis->table))
            continue;
        for (size_t i = 0; i < count; i++) {
            if (digests[i].tables) {
                table_merge(&merged[e], &digests[i].tables[e]);
                table_init(&digests[i].tables[e], &entry->analysis->table, &digests[i].heap);
            }
        }
    }
}

static void send_block(struct cluster_node *node, size_t index, struct digest_block *block)
{
    const struct plan *plan = &node->scheduler->plan;
    CLEANUP(heap_deinit) struct heap heap = {.spills = true};
    struct buffer contents = {.heap = &heap}, message = {.heap = &heap};
    struct digest *digests = HEAP_ARRAY(&heap, struct digest, block->count);
    struct table *merged = HEAP_ARRAY(&heap, struct table, plan->entries.count);
    node_check(node, &heap, NULL);
    for (size_t i = 0; i < block->count; i++) {
        struct pb_reader reader = pb_reader_of(block->digests[i]);
        digest_decode(&digests[i], plan, &reader);
        node_check(node, &digests[i].heap, &reader);
        heap_free(&node->heap, (char *)block->digests[i].data);
    }
    for (size_t e = 0; e < plan->entries.count; e++)
        table_init(&merged[e], &plan->entries.items[e].analysis->table, &heap);
    merge_ahead(plan, digests, block->count, merged);
    for (size_t e = 0; e < plan->entries.count; e++)
        table_encode(&merged[e], &contents);
    for (size_t i = 0; i < block->count; i++) {
        digest_encode(&digests[i], plan, &contents);
        digest_deinit(&digests[i]);
    }
    wire_add(&message, MESSAGE_BLOCK);
    wire_add_size(&message, index);
    wire_add_packed(&message, buffer_bytes(&contents));
    post(node, 0, &message);
}

static void gather(struct cluster_node *node, struct block_slot slot, struct bytes digest)
{
    struct heap *heap = &node->heap;
    size_t index = slot.block / node->cluster->size;
    if (!vec_extend(heap, &node->blocks, index + 1))
        node_check(node, heap, NULL);
    struct digest_block *block = &node->blocks.items[index];
    block->digests = block->digests ? block->digests : HEAP_ARRAY(heap, struct bytes, slot.block_size);
    struct bytes copy = {heap_text(heap, digest), digest.size};
    node_check(node, heap, NULL);
    block->digests[slot.position] = copy;
    if (++block->count == slot.block_size)
        send_block(node, slot.block, block);
}

void node_handle(struct cluster_node *node, enum message_kind kind, struct pb_reader *reader)
{
    struct block_slot slot = read_slot(reader);
    node_check(node, &node->heap, reader);
    if (kind == MESSAGE_INPUT)
        start_job(node, (struct digest_job){0}, slot, reader);
    else
        gather(node, slot, bytes_between(reader->at, reader->end));
}
