#include "analyze/context.h"

#include <assert.h>

void study_init(struct study *study, struct worker *worker, struct identity identity, struct crew *crew)
{
    *study = (struct study){.worker = worker,
                            .heap = &worker->heap,
                            .crew = worker->span_count < SPANS_WORTH_SHARING ? NULL : crew,
                            .identity = identity,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .built = PTHREAD_COND_INITIALIZER};
    if (worker->host)
        study->identity.host = worker_text(worker, worker->host).data;
}

void study_deinit(struct study *study)
{
    pthread_cond_destroy(&study->built);
    pthread_mutex_destroy(&study->lock);
}

const void *study_part(struct study *study, const struct part *part)
{
    pthread_mutex_lock(&study->lock);
    struct built_part *slot = study->parts;
    while (slot->part && slot->part != part) {
        slot++;
        assert(slot < study->parts + MOST_PARTS);
    }
    if (!slot->part) {
        slot->part = part;
        pthread_mutex_unlock(&study->lock);
        if ((slot->value = heap_alloc(study->heap, 1, part->size_bytes)) && !heap_failed(study->heap))
            part->build(study, slot->value);
        pthread_mutex_lock(&study->lock);
        slot->ready = true;
        pthread_cond_broadcast(&study->built);
    }
    while (!slot->ready)
        pthread_cond_wait(&study->built, &study->lock);
    pthread_mutex_unlock(&study->lock);
    return heap_failed(study->heap) ? NULL : slot->value;
}

void study_forget_parts(struct study *study, const void *kept, const void *also_kept)
{
    size_t count = 0;
    for (size_t i = 0; i < MOST_PARTS; i++) {
        struct built_part slot = study->parts[i];
        study->parts[i] = (struct built_part){0};
        if (slot.value && (slot.value == kept || slot.value == also_kept))
            study->parts[count++] = slot;
    }
}

struct track_loop {
    const struct worker *worker;
    unsigned roles;
    void (*each)(void *argument, size_t track);
    void *argument;
};

static void visit_track(void *argument, size_t index)
{
    const struct track_loop *loop = argument;
    if (loop->worker->tracks.items[index].roles & loop->roles)
        loop->each(loop->argument, index);
}

void study_each_track(struct study *study, unsigned roles, void (*each)(void *argument, size_t track), void *argument)
{
    if (study->worker->roles & roles)
        crew_for(study->crew, study->worker->tracks.count, visit_track,
                 &(struct track_loop){study->worker, roles, each, argument});
}
