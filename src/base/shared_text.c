// A hash table with chaining, whose texts count their references. A heap gives its references back when it is freed.
#include "base/shared_text.h"

#include "base/arith.h"

struct shared_text {
    struct shared_text *next;
    size_t reference_count, size;
    uint32_t hash;
    char data[];
};

static struct text_store {
    pthread_mutex_t lock;
    struct heap heap;
    struct shared_text **buckets;
    size_t bucket_count, text_count;
} store;

// The child of a fork starts anew too, since its parent's texts may be in a file that both have mapped.
static void reset_store(void) { store = (struct text_store){.lock = PTHREAD_MUTEX_INITIALIZER, .heap.spills = true}; }

static void init_store(void)
{
    reset_store();
    pthread_atfork(NULL, NULL, reset_store);
}

static bool add_buckets(void)
{
    size_t count = max_size(64, 2 * store.bucket_count);
    struct shared_text **buckets = HEAP_ARRAY(&store.heap, struct shared_text *, count);
    if (!buckets)
        return false;
    for (size_t i = 0; i < store.bucket_count; i++) {
        for (struct shared_text *text = store.buckets[i], *next; text; text = next) {
            next = text->next;
            text->next = buckets[text->hash % count];
            buckets[text->hash % count] = text;
        }
    }
    heap_free(&store.heap, store.buckets);
    store.buckets = buckets;
    store.bucket_count = count;
    return true;
}

static struct shared_text *find_or_add(struct bytes wanted, uint32_t hash)
{
    if (store.text_count == store.bucket_count && !add_buckets())
        return NULL;
    struct shared_text **bucket = &store.buckets[hash % store.bucket_count], *text;
    for (text = *bucket; text; text = text->next)
        if (text->hash == hash && bytes_equal(wanted, (struct bytes){text->data, text->size}))
            return text;
    if (!(text = heap_resize(&store.heap, NULL, sizeof *text + wanted.size + 1, 1)))
        return NULL;
    *text = (struct shared_text){.next = *bucket, .size = wanted.size, .hash = hash};
    memcpy(text->data, wanted.data, wanted.size);
    text->data[wanted.size] = '\0';
    store.text_count++;
    return *bucket = text;
}

static void release(void *object)
{
    struct shared_text *text = object;
    pthread_mutex_lock(&store.lock);
    if (!--text->reference_count) {
        struct shared_text **link = &store.buckets[text->hash % store.bucket_count];
        while (*link != text)
            link = &(*link)->next;
        *link = text->next;
        heap_free(&store.heap, text);
        store.text_count--;
    }
    if (!store.text_count) {
        heap_deinit(&store.heap);
        store.buckets = NULL;
        store.bucket_count = 0;
    }
    pthread_mutex_unlock(&store.lock);
}

const char *shared_text_get(struct heap *heap, struct bytes text, uint32_t hash)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, init_store);
    pthread_mutex_lock(&store.lock);
    struct shared_text *shared = find_or_add(text, hash);
    if (shared)
        shared->reference_count++;
    atomic_store(&store.heap.failed, false); // a failure is that of the heap that asked
    pthread_mutex_unlock(&store.lock);
    if (!shared)
        heap_fail(heap);
    return shared && heap_at_deinit(heap, release, shared) ? shared->data : NULL;
}
