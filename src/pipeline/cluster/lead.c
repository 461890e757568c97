// The leader's part: handing out units, and taking the blocks in order.
#include "base/sort.h"
#include "pipeline/cluster/member.h"
#include "pipeline/run_reducer.h"
#include "table/encode.h"

// A thread may have a second unit waiting if that is this small, as it would otherwise idle while the leader answers.
#define SMALL_UNIT_BYTES (8 * MIB)

struct assignment {
    const struct run *run;
    const struct worker_input *input;
    struct place place;
};

struct leading {
    struct member member;
    struct scheduler *scheduler;
    struct load {
        size_t threads, inputs;
    } * loads; // by rank
    size_t ready_count;
    VEC(struct assignment) assignments; // the largest first
    size_t assigned_count;
    VEC(struct wire_packed) blocks;
    size_t gathered_count;
};

// With blocks of the square root, the leader and the owners have as much to merge.
static size_t block_size_of(const struct run *run) { return (size_t)ceil(sqrt((double)run->input_count)); }

static bool larger_first(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct assignment *)a)->input->files->file_bytes >
           ((const struct assignment *)b)->input->files->file_bytes;
}

static void list_assignments(struct leading *l, const struct run *runs, size_t run_count)
{
    struct heap *heap = &l->member.heap;
    for (const struct run *run = runs; run < runs + run_count; run++) {
        for (size_t i = 0, size = block_size_of(run); i < run->input_count; i++) {
            if (i % size == 0)
                vec_push(heap, &l->blocks, (struct wire_packed){0});
            struct place place = {l->blocks.count - 1, min_size(size, run->input_count - i / size * size), i % size};
            vec_push(heap, &l->assignments, (struct assignment){run, &run->inputs[i], place});
        }
    }
    vec_sort(heap, &l->assignments, larger_first, NULL);
}

static void send_plan(struct leading *l)
{
    const struct pipeline *pipeline = l->scheduler->pipeline;
    struct buffer *message = &l->member.message;
    wire_add(message, MESSAGE_PLAN);
    wire_add(message, pipeline->listener.needs);
    wire_add(message, settings_are_plain(&pipeline->settings));
    wire_add_text(message, pipeline->settings.parts_folder);
    wire_add_size(message, pipeline->request_count);
    for (const struct request *request = pipeline->requests; request < pipeline->requests + pipeline->request_count;
         request++) {
        wire_add_text(message, request->analysis->table.name);
        wire_add(message, request->delivery);
        wire_add(message, request->unless);
    }
    member_check(&l->member, message->heap, NULL);
    for (size_t rank = 1; rank < pipeline->cluster->size; rank++)
        pipeline->cluster->send(pipeline->cluster, rank, buffer_bytes(message));
}

// The rank with the greatest share of its threads free, and the leader last; or the number of ranks if none has room.
static size_t choose_rank(const struct leading *l, const struct worker_input *input)
{
    size_t size = l->member.cluster->size, best = 0;
    for (size_t rank = unit_can_travel(input) ? 1 : size; rank < size; rank++)
        if (l->loads[rank].inputs * l->loads[best].threads < l->loads[best].inputs * l->loads[rank].threads + !best)
            best = rank;
    size_t room = l->loads[best].threads * (input->files->file_bytes < SMALL_UNIT_BYTES ? 2 : 1);
    return l->loads[best].inputs < room ? best : size;
}

// None is handed out before every rank has the plan, since any may be sent a digest.
static void hand_out(struct leading *l)
{
    size_t size = l->member.cluster->size;
    for (; l->ready_count == size && l->assigned_count < l->assignments.count; l->assigned_count++) {
        const struct assignment *next = &l->assignments.items[l->assigned_count];
        size_t rank = choose_rank(l, next->input);
        if (rank == size)
            break;
        l->loads[rank].inputs++;
        member_assign(&l->member, rank, job_for(l->scheduler, next->run, next->input), next->place);
    }
}

static void lead(void *context, size_t from, enum message_kind kind, struct pb_reader *reader)
{
    struct leading *l = context;
    if (kind == MESSAGE_READY) {
        l->loads[from].threads = (size_t)wire_number(reader);
        l->ready_count++;
    } else if (kind == MESSAGE_FREE) {
        l->loads[from].inputs--;
        l->scheduler->progress.done_workers++;
        l->scheduler->done_bytes += from ? (uint64_t)wire_number(reader) : 0;
    } else if (kind == MESSAGE_BLOCK) {
        struct wire_packed *block = &l->blocks.items[wire_index(reader, l->blocks.count)];
        *block = wire_packed(reader);
        block->frame.data = heap_text(&l->member.heap, block->frame);
        l->gathered_count++;
    } else {
        member_handle(&l->member, kind, reader);
    }
    member_check(&l->member, &l->member.heap, reader);
}

static void gather_blocks(struct leading *l)
{
    struct cluster *cluster = l->member.cluster;
    while (l->gathered_count < l->blocks.count || l->scheduler->progress.done_workers < l->assignments.count) {
        hand_out(l);
        size_t from;
        bool received = cluster->receive(cluster, &from, &l->member.message);
        if (received) {
            struct pb_reader reader = pb_reader_of(buffer_bytes(&l->member.message));
            lead(l, from, (enum message_kind)wire_number(&reader), &reader);
        }
        member_advance(&l->member, !received);
        scheduler_report_progress(l->scheduler);
    }
}

static struct error *take_block(struct leading *l, struct run_reducer *reducer, struct wire_packed block, size_t first,
                                size_t end)
{
    const struct plan *plan = &l->scheduler->plan;
    CLEANUP(heap_deinit) struct heap heap = {.spills = true};
    struct buffer contents = {.heap = &heap};
    struct pb_reader reader = wire_unpack(block, &contents);
    for (size_t e = 0; e < plan->entries.count; e++) {
        struct table merged;
        table_init(&merged, &plan->entries.items[e].analysis->table, &heap);
        table_decode(&merged, &reader);
        member_check(&l->member, &heap, &reader);
        if (reducer->merged)
            table_merge(&reducer->merged[e], &merged);
    }
    struct error *err = NULL;
    for (size_t i = first; !err && i < end; i++) {
        struct job job = {.scheduler = l->scheduler, .run = reducer->run, .input = &reducer->run->inputs[i]};
        digest_decode(&job.digest, plan, &reader);
        member_check(&l->member, &job.digest.heap, &reader);
        err = run_reducer_take(reducer, &job);
        job_clear(&job);
    }
    heap_free(&l->member.heap, (char *)block.frame.data);
    return err;
}

static struct error *run_reducer_run(struct leading *l, const struct run *run, size_t *next_block)
{
    CLEANUP(run_reducer_deinit) struct run_reducer reducer;
    run_reducer_init(&reducer, l->scheduler, run);
    struct error *err = NULL;
    for (size_t first = 0, size = block_size_of(run); !err && first < run->input_count; first += size)
        err =
            take_block(l, &reducer, l->blocks.items[(*next_block)++], first, min_size(first + size, run->input_count));
    return err ? err : run_reducer_finish(&reducer);
}

// All is gathered before the listener hears of any, so that no rank is left with work when that fails.
struct error *cluster_runs(struct scheduler *scheduler, size_t run_count)
{
    struct cluster *cluster = scheduler->pipeline->cluster;
    const struct run *runs = scheduler->pipeline->discovery->runs.items;
    struct leading l = {.scheduler = scheduler, .ready_count = 1};
    member_init(&l.member, cluster, scheduler);
    l.member.lead = lead;
    l.member.context = &l;
    l.loads = HEAP_ARRAY(&l.member.heap, struct load, cluster->size);
    list_assignments(&l, runs, run_count);
    send_plan(&l);
    l.loads[0].threads = thread_pool_size(scheduler->read_options.pool);
    gather_blocks(&l);
    struct error *err = NULL;
    for (size_t i = 0, next_block = 0; !err && i < run_count; i++)
        err = run_reducer_run(&l, &runs[i], &next_block);
    member_deinit(&l.member);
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
