// Each block has a header that links it into its heap's list. Small blocks come from malloc, large ones straight from
// the kernel, and those that spill from a file.
#include "base/heap.h"

#include "base/arith.h"
#include "base/pages.h"
#include "base/spill.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct heap_block {
    struct heap_block *previous, *next;
    size_t size_bytes; // with this header
    enum { FROM_MALLOC, FROM_PAGES, FROM_FILE } origin;
};
_Static_assert(sizeof(struct heap_block) % _Alignof(max_align_t) == 0, "what follows the header must be aligned");

static void attach(struct heap *heap, struct heap_block *block)
{
    pthread_mutex_lock(&heap->lock);
    block->previous = NULL;
    block->next = heap->blocks;
    if (block->next)
        block->next->previous = block;
    heap->blocks = block;
    pthread_mutex_unlock(&heap->lock);
}

static void detach(struct heap *heap, struct heap_block *block)
{
    pthread_mutex_lock(&heap->lock);
    *(block->previous ? &block->previous->next : &heap->blocks) = block->next;
    if (block->next)
        block->next->previous = block->previous;
    pthread_mutex_unlock(&heap->lock);
}

static void release(const struct heap *heap, struct heap_block *block)
{
    if (heap->spills && block->origin != FROM_FILE)
        spill_refund(block->size_bytes);
    if (block->origin == FROM_FILE)
        spill_free(block, block->size_bytes);
    else if (block->origin == FROM_PAGES)
        pages_unmap(block, block->size_bytes);
    else
        free(block);
}

static void refund(struct heap *heap, size_t size_bytes)
{
    if (heap->account && size_bytes)
        account_refund(heap->account, size_bytes);
}

// These three return the larger block, or null with `old` intact.
static struct heap_block *grow_in_memory(struct heap_block *old, size_t size_bytes, bool zeroed)
{
    bool mapped = pages_suit(size_bytes);
    struct heap_block *block;
    if (!mapped) {
        block = zeroed ? calloc(1, size_bytes) : realloc(old, size_bytes);
    } else if (old && old->origin == FROM_PAGES) {
        block = pages_grow(old, old->size_bytes, size_bytes);
    } else {
        block = pages_map(size_bytes);
        if (block && old) {
            memcpy(block, old, old->size_bytes);
            free(old);
        }
    }
    if (block) {
        block->size_bytes = size_bytes;
        block->origin = mapped ? FROM_PAGES : FROM_MALLOC;
    }
    return block;
}

static struct heap_block *grow_in_file(const struct heap *heap, struct heap_block *old, size_t size_bytes, bool zeroed)
{
    bool was_in_file = old && old->origin == FROM_FILE;
    struct heap_block *block =
        was_in_file ? spill_grow(old, old->size_bytes, size_bytes) : spill_alloc(size_bytes, zeroed);
    if (!block)
        return NULL;
    if (old && !was_in_file) {
        memcpy(block, old, old->size_bytes);
        release(heap, old);
    }
    block->size_bytes = size_bytes;
    block->origin = FROM_FILE;
    return block;
}

static struct heap_block *grow_or_spill(const struct heap *heap, struct heap_block *old, size_t size_bytes, bool zeroed)
{
    size_t added_bytes = size_bytes - (old ? old->size_bytes : 0);
    bool was_in_file = old && old->origin == FROM_FILE;
    struct heap_block *block;
    if (was_in_file || !spill_charge(added_bytes)) {
        if ((block = grow_in_file(heap, old, size_bytes, zeroed)))
            return block;
        if (!spill_charge_without_file(added_bytes = was_in_file ? size_bytes : added_bytes))
            return NULL;
    }
    if (!(block = grow_in_memory(was_in_file ? NULL : old, size_bytes, zeroed))) {
        spill_refund(added_bytes);
    } else if (was_in_file) {
        memcpy(block + 1, old + 1, old->size_bytes - sizeof *old);
        release(heap, old);
    }
    return block;
}

static void *resize(struct heap *heap, void *data, size_t count, size_t item_size, bool zeroed)
{
    struct heap_block *old = data ? (struct heap_block *)data - 1 : NULL;
    size_t old_bytes = old ? old->size_bytes : 0, size_bytes;
    if (__builtin_mul_overflow(count, item_size, &size_bytes) || size_bytes > SIZE_MAX / 2) {
        heap_fail(heap);
        return NULL;
    }
    size_bytes += sizeof(struct heap_block);
    if (size_bytes <= old_bytes)
        return data;
    // Code that carries on asks again for each item, and every refusal of a large block costs system calls.
    if (heap_failed(heap) && pages_suit(size_bytes))
        return NULL;
    if (heap->account && !account_charge(heap->account, size_bytes - old_bytes)) {
        heap_fail(heap);
        return NULL;
    }
    if (old)
        detach(heap, old);
    struct heap_block *block =
        heap->spills ? grow_or_spill(heap, old, size_bytes, zeroed) : grow_in_memory(old, size_bytes, zeroed);
    if (!block) {
        if (old)
            attach(heap, old);
        refund(heap, size_bytes - old_bytes);
        heap_fail(heap);
        return NULL;
    }
    attach(heap, block);
    return block + 1;
}

void *heap_alloc(struct heap *heap, size_t count, size_t item_size)
{
    return resize(heap, NULL, count, item_size, true);
}

void *heap_resize(struct heap *heap, void *data, size_t count, size_t item_size)
{
    return resize(heap, data, count, item_size, false);
}

void heap_free(struct heap *heap, void *data)
{
    if (!data)
        return;
    struct heap_block *block = (struct heap_block *)data - 1;
    size_t size_bytes = block->size_bytes;
    detach(heap, block);
    release(heap, block);
    refund(heap, size_bytes);
}

struct heap_destructor {
    void (*destroy)(void *object);
    void *object;
    struct heap_destructor *next;
};

bool heap_at_deinit(struct heap *heap, void (*destroy)(void *object), void *object)
{
    struct heap_destructor *added = HEAP_ARRAY(heap, struct heap_destructor, 1);
    if (!added) {
        destroy(object);
        return false;
    }
    pthread_mutex_lock(&heap->lock);
    *added = (struct heap_destructor){destroy, object, heap->destructors};
    heap->destructors = added;
    pthread_mutex_unlock(&heap->lock);
    return true;
}

void heap_deinit(struct heap *heap)
{
    for (; heap->destructors; heap->destructors = heap->destructors->next)
        heap->destructors->destroy(heap->destructors->object);
    size_t size_bytes = 0;
    for (struct heap_block *block = heap->blocks, *next; block; block = next) {
        next = block->next;
        size_bytes += block->size_bytes;
        release(heap, block);
    }
    refund(heap, size_bytes);
    heap->blocks = NULL;
    atomic_store(&heap->failed, false);
}

const char *heap_text(struct heap *heap, struct bytes text)
{
    char *copy = heap_alloc(heap, text.size + 1, 1);
    if (copy && text.size)
        memcpy(copy, text.data, text.size);
    return copy ? copy : "";
}

const char *heap_format(struct heap *heap, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0) {
        heap_fail(heap);
        return "";
    }
    const char *copy = heap_text(heap, (struct bytes){text, (size_t)size});
    free(text);
    return copy;
}
