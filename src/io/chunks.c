#include "io/chunks.h"

#include "base/arith.h"

// A thread that reads and parses a chunk itself wants it to stay in its cache.
#define OWN_CHUNK_BYTES (256 * KIB)
// Handing a chunk to another thread costs a wake-up, so those are larger.
#define HANDED_CHUNK_BYTES (2 * MIB)
// More threads than this would only wait for the one that inflates.
enum { MOST_THREADS_ON_A_STREAM = 4 };

enum slot_state { SLOT_FREE, SLOT_BUSY, SLOT_FILLED, SLOT_PREPARED };

struct slot {
    struct chunk chunk;
    enum slot_state state;
    size_t capacity;
    uint64_t number; // of its chunk in the file
};

struct pump {
    struct source *source;
    const struct chunk_consumer *consumer;
    void *context;
    size_t chunk_bytes;
    struct heap heap;

    pthread_mutex_t lock; // for all that follows
    pthread_cond_t changed;
    struct slot *slots;
    size_t slot_count, threads;
    uint64_t started, committed; // counts of chunks
    uint64_t next_offset;
    bool reading, committing, all_started, finished;
};

static size_t next_size(const struct pump *pump)
{
    if (pump->chunk_bytes)
        return pump->chunk_bytes;
    return pump->source->seekable || pump->threads <= 1 ? OWN_CHUNK_BYTES : HANDED_CHUNK_BYTES;
}

// Reads `size` bytes into the slot, without the lock.
static bool fill(struct pump *pump, struct slot *slot, size_t size)
{
    struct chunk *chunk = &slot->chunk;
    struct source *source = pump->source;
    if (slot->capacity < size) {
        char *text = heap_resize(&pump->heap, chunk->text, size + CHUNK_PADDING, 1);
        if (!text)
            return false;
        chunk->text = text;
        slot->capacity = size;
    }
    if (source->seekable) {
        chunk->size = source_read_at(source, chunk->offset, chunk->text, size, &chunk->fault);
    } else {
        chunk->offset = source->offset;
        chunk->size = source_read(source, chunk->text, size);
        chunk->fault = source->fault;
    }
    chunk->last = chunk->size < size;
    memset(chunk->text + chunk->size, 0, CHUNK_PADDING);
    return true;
}

static void prepare(struct pump *pump, struct slot *slot)
{
    slot->state = SLOT_BUSY;
    pthread_mutex_unlock(&pump->lock);
    pump->consumer->prepare(pump->context, &slot->chunk);
    pthread_mutex_lock(&pump->lock);
    slot->chunk.prepared = true;
    slot->state = SLOT_PREPARED;
}

static void start(struct pump *pump, struct slot *slot)
{
    size_t size = next_size(pump);
    slot->state = SLOT_BUSY;
    slot->number = pump->started++;
    slot->chunk.offset = pump->next_offset;
    pump->next_offset += size;
    pump->reading = !pump->source->seekable;
    pthread_mutex_unlock(&pump->lock);
    bool filled = fill(pump, slot, size);
    pthread_mutex_lock(&pump->lock);
    pump->reading = false;
    pump->finished |= !filled;
    pump->all_started |= slot->chunk.last;
    slot->state = SLOT_FILLED;
}

static void commit(struct pump *pump, struct slot *slot)
{
    slot->state = SLOT_BUSY;
    pump->committing = true;
    pthread_mutex_unlock(&pump->lock);
    bool go_on = pump->consumer->commit(pump->context, &slot->chunk);
    pthread_mutex_lock(&pump->lock);
    pump->committing = false;
    pump->committed++;
    pump->finished |= !go_on || slot->chunk.last;
    slot->state = SLOT_FREE;
}

static struct slot *earliest(struct pump *pump, enum slot_state state)
{
    struct slot *best = NULL;
    for (struct slot *slot = pump->slots; slot < pump->slots + pump->slot_count; slot++)
        if (slot->state == state && (!best || slot->number < best->number))
            best = slot;
    return best;
}

// A slot for the next chunk, if one may start. The one that this thread used last is still in its cache.
static struct slot *free_slot(struct pump *pump, struct slot *own)
{
    size_t ahead = pump->threads == 1 ? 1 : min_size(2 * pump->threads + 2, pump->slot_count);
    if (pump->all_started || pump->reading || pump->started - pump->committed >= ahead)
        return NULL;
    if (own && own->state == SLOT_FREE)
        return own;
    struct slot *slot = pump->slots;
    while (slot->state != SLOT_FREE)
        slot++;
    return slot;
}

// Does the most urgent thing there is to do. Inflating comes first, as nothing else can hide its time.
static bool take_turn(struct pump *pump, struct slot **own)
{
    bool seekable = pump->source->seekable;
    struct slot *next = free_slot(pump, seekable ? *own : NULL), *ready = earliest(pump, SLOT_PREPARED), *filled;
    if (next && !seekable) {
        start(pump, next);
    } else if (ready && ready->number == pump->committed && !pump->committing) {
        commit(pump, ready);
    } else if (next) {
        start(pump, *own = next);
        if (!pump->finished)
            prepare(pump, next);
    } else if ((filled = earliest(pump, SLOT_FILLED))) {
        prepare(pump, filled);
    } else {
        return false;
    }
    return true;
}

static void work(void *argument)
{
    struct pump *pump = argument;
    struct slot *own = NULL;
    pthread_mutex_lock(&pump->lock);
    if (pump->source->seekable || pump->threads < MOST_THREADS_ON_A_STREAM) {
        pump->threads++;
        while (!pump->finished) {
            if (take_turn(pump, &own))
                pthread_cond_signal(&pump->changed);
            else if (pump->all_started)
                break; // whoever is still busy commits the rest
            else
                pthread_cond_wait(&pump->changed, &pump->lock);
        }
        pthread_cond_broadcast(&pump->changed);
    }
    pthread_mutex_unlock(&pump->lock);
}

struct error *chunks_read(struct source *source, struct thread_pool *pool, size_t chunk_bytes,
                          const struct chunk_consumer *consumer, void *context)
{
    struct pump pump = {.source = source,
                        .consumer = consumer,
                        .context = context,
                        .chunk_bytes = chunk_bytes,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .changed = PTHREAD_COND_INITIALIZER,
                        .slot_count = 2 * thread_pool_size(pool) + 2,
                        .next_offset = source->offset};
    pump.slots = HEAP_ARRAY(&pump.heap, struct slot, pump.slot_count);
    if (!pump.slots)
        return error_no_memory();

    pthread_mutex_lock(&pump.lock);
    start(&pump, pump.slots);
    if (!pump.finished)
        commit(&pump, pump.slots);
    pthread_mutex_unlock(&pump.lock);
    if (!pump.finished)
        parallel_run(pool, work, &pump);

    for (size_t i = 0; i < pump.slot_count; i++)
        if (pump.slots[i].chunk.lane)
            consumer->destroy_lane(context, pump.slots[i].chunk.lane);
    bool failed = heap_failed(&pump.heap);
    heap_deinit(&pump.heap);
    pthread_cond_destroy(&pump.changed);
    return failed ? error_no_memory() : NULL;
}
