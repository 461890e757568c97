#include "pipeline/cluster/member.h"

#include "base/spill.h"
#include "table/encode.h"

#include <time.h>

// Messages are looked for this often. MPI's own waiting would spin on a core that has work to do.
enum { POLL_NS = 1000000 };

struct errand {
    struct heap heap;
    struct job job;
    struct place place;
    struct run run;
    struct worker_input input;
};

struct gathering {
    struct bytes *digests; // by position
    size_t count;
};

void member_init(struct member *member, struct cluster *cluster, struct scheduler *scheduler)
{
    *member = (struct member){.cluster = cluster, .scheduler = scheduler, .heap.spills = true, .message.heap = &member->pinned_heap};
}

void member_deinit(struct member *member) { heap_deinit(&member->heap); heap_deinit(&member->pinned_heap); }

void member_check(struct member *member, const struct heap *heap, const struct pb_reader *reader)
{
    if (heap_failed(heap) || heap_failed(&member->heap))
        member->cluster->fail(member->cluster, spill_explain(error_no_memory())->message);
    if (reader && reader->fault)
        member->cluster->fail(member->cluster, "a message makes no sense; do all ranks run the same program?");
}

// It recurses twice at most: a digest may complete a block, and that goes to the leader.
static void post(struct member *member, size_t to, struct buffer *message)
{
    member_check(member, message->heap, NULL);
    if (to != member->cluster->rank) {
        member->cluster->send(member->cluster, to, buffer_bytes(message));
        return;
    }
    struct pb_reader reader = pb_reader_of(buffer_bytes(message));
    enum message_kind kind = (enum message_kind)wire_number(&reader);
    if (kind == MESSAGE_DIGEST)
        member_handle(member, kind, &reader);
    else
        member->lead(member->context, to, kind, &reader);
}

static void add_place(struct buffer *out, struct place place)
{
    wire_add_size(out, place.block);
    wire_add_size(out, place.block_size);
    wire_add_size(out, place.position);
}

static struct place read_place(struct pb_reader *reader)
{
    struct place place = {.block = wire_index(reader, UINT32_MAX)};
    place.block_size = wire_index(reader, UINT32_MAX);
    place.position = wire_index(reader, place.block_size);
    return place;
}

// ---- Units

// One more than the last index if it is not listed.
static size_t reader_index(const struct reader *reader)
{
    size_t index = 0;
    while (reader_at(index) && reader_at(index) != reader)
        index++;
    return index;
}

bool unit_can_travel(const struct worker_input *input)
{
    bool can = !input->problem;
    for (const struct input_file *file = input->files; file < input->files + input->file_count; file++)
        can &= !file->file.spool_fd && !file->parsed && reader_at(reader_index(file->reader));
    return can;
}

static void encode_unit(const struct job *job, struct buffer *out)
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
        wire_add(out, file->preference);
        wire_add(out, file->position);
    }
}

static void decode_unit(struct errand *errand, struct pb_reader *reader)
{
    struct heap *heap = &errand->heap;
    struct worker_input *input = &errand->input;
    errand->job = (struct job){.run = &errand->run, .input = input, .run_start_ns = wire_number(reader)};
    errand->run = (struct run){.name = wire_text(reader, heap), .folder = "", .inputs = input, .input_count = 1};
    input->name = wire_text(reader, heap);
    input->host = wire_text(reader, heap);
    input->cycle = wire_number(reader);
    struct input_file *inputs = HEAP_ARRAY(heap, struct input_file, input->file_count = wire_count(reader));
    for (size_t i = 0; inputs && i < input->file_count; i++) {
        inputs[i].file.path = wire_text(reader, heap);
        inputs[i].reader = reader_at(wire_index(reader, reader_index(NULL)));
        inputs[i].file_bytes = (uint64_t)wire_number(reader);
        inputs[i].preference = (int)wire_number(reader);
        inputs[i].position = wire_number(reader);
    }
    input->files = inputs;
}

// `reader` is null for a job of the leader's own.
static void start_errand(struct member *member, struct job job, struct place place, struct pb_reader *reader)
{
    struct errand *errand = HEAP_ARRAY(&member->pinned_heap, struct errand, 1);
    vec_push(&member->heap, &member->errands, errand);
    member_check(member, &member->pinned_heap, NULL);
    errand->heap.spills = true;
    errand->job = job;
    errand->place = place;
    if (reader)
        decode_unit(errand, reader);
    member_check(member, &errand->heap, reader);
    errand->job.age = ++member->next_age;
    job_submit(member->scheduler, &errand->job);
}

void member_assign(struct member *member, size_t rank, struct job job, struct place place)
{
    CLEANUP(buffer_deinit) struct buffer message = {.heap = &member->heap};
    if (rank == member->cluster->rank) {
        start_errand(member, job, place, NULL);
        return;
    }
    wire_add(&message, MESSAGE_UNIT);
    add_place(&message, place);
    encode_unit(&job, &message);
    post(member, rank, &message);
}

static void deliver(struct member *member, struct errand *errand)
{
    struct buffer message = {.heap = &errand->heap};
    wire_add(&message, MESSAGE_FREE);
    wire_add_size(&message, errand->job.input->files->file_bytes);
    post(member, 0, &message);
    message.count = 0;
    wire_add(&message, MESSAGE_DIGEST);
    add_place(&message, errand->place);
    digest_encode(&errand->job.digest, &member->scheduler->plan, &message);
    job_clear(&errand->job);
    post(member, errand->place.block % member->cluster->size, &message);
    heap_deinit(&errand->heap);
    heap_free(&member->pinned_heap, errand);
}

void member_advance(struct member *member, bool idle)
{
    if (idle && !member->errands.count)
        nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
    size_t left = 0;
    for (size_t i = 0; i < member->errands.count; i++) {
        struct errand *errand = member->errands.items[i];
        bool done = job_wait(&errand->job, idle && !i ? POLL_NS : 0);
        if (done && !errand->job.dropped) {
            deliver(member, errand);
            continue;
        }
        if (done && !left) // it is the oldest now
            job_retry(&errand->job);
        member->errands.items[left++] = errand;
    }
    member->errands.count = left;
}

// ---- Blocks

// A table whose rows are only ever merged is merged here, unless the order of its sums would change their last digits.
static void merge_ahead(const struct plan *plan, struct digest *digests, size_t count, struct table *merged)
{
    for (size_t i = 0; i < count; i++)
        if (digests[i].weight_unit || digests[i].summed_up.count) // the leader may yet leave it out
            return;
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

static void send_block(struct member *member, size_t index, struct gathering *block)
{
    const struct plan *plan = &member->scheduler->plan;
    CLEANUP(heap_deinit) struct heap heap = {.spills = true};
    struct buffer contents = {.heap = &heap}, message = {.heap = &heap};
    struct digest *digests = HEAP_ARRAY(&heap, struct digest, block->count);
    struct table *merged = HEAP_ARRAY(&heap, struct table, plan->entries.count);
    member_check(member, &heap, NULL);
    for (size_t i = 0; i < block->count; i++) {
        struct pb_reader reader = pb_reader_of(block->digests[i]);
        digest_decode(&digests[i], plan, &reader);
        member_check(member, &digests[i].heap, &reader);
        heap_free(&member->heap, (char *)block->digests[i].data);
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
    post(member, 0, &message);
}

static void gather(struct member *member, struct place place, struct bytes digest)
{
    struct heap *heap = &member->heap;
    size_t slot = place.block / member->cluster->size;
    if (!vec_extend(heap, &member->blocks, slot + 1))
        member_check(member, heap, NULL);
    struct gathering *block = &member->blocks.items[slot];
    block->digests = block->digests ? block->digests : HEAP_ARRAY(heap, struct bytes, place.block_size);
    struct bytes copy = {heap_text(heap, digest), digest.size};
    member_check(member, heap, NULL);
    block->digests[place.position] = copy;
    if (++block->count == place.block_size)
        send_block(member, place.block, block);
}

void member_handle(struct member *member, enum message_kind kind, struct pb_reader *reader)
{
    struct place place = read_place(reader);
    member_check(member, &member->heap, reader);
    if (kind == MESSAGE_UNIT)
        start_errand(member, (struct job){0}, place, reader);
    else
        gather(member, place, bytes_between(reader->at, reader->end));
}
