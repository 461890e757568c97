// A finished worker while it is analysed, with the parts that several analyses share. Each part is built when it is
// first asked for. Analyses of one study run on several threads.
#pragma once

#include "analyze/settings.h"
#include "model/worker.h"
#include "table/table.h"

// What discovery knows of a worker.
struct identity {
    const char *run, *worker;
    const char *host; // may be null
    int64_t cycle;    // may be UNKNOWN
};

struct study;

struct part {
    size_t size_bytes;
    void (*build)(struct study *study, void *part); // it starts zeroed, and lives on the study's heap
};

enum { MOST_PARTS = 48 };

struct study {
    const struct worker *worker;
    struct heap *heap; // the worker's: when it has failed, every result is thrown away
    struct crew *crew;
    struct identity identity;
    struct settings settings;
    int64_t run_start_ns; // on the shared clock; only with NEED_RUN_START, `--from` or `--to`

    pthread_mutex_t lock;
    pthread_cond_t built;
    struct built_part {
        const struct part *part;
        void *value;
        bool ready;
    } parts[MOST_PARTS];
};

void study_init(struct study *study, struct worker *worker, struct identity identity, struct crew *crew);
void study_deinit(struct study *study);

// Null when the heap has failed.
const void *study_part(struct study *study, const struct part *part);
// After the worker has changed: all parts but these two, which may be null, are built again when they are asked for.
void study_forget_parts(struct study *study, const void *kept, const void *also_kept);

// Calls each(argument, index) for every track that has a span of these roles, or for all with ROLES_ALL, on all
// threads.
void study_each_track(struct study *study, unsigned roles, void (*each)(void *argument, size_t track), void *argument);

// Declares `span` as a pointer to each of the worker's spans of these roles, by track and then in its order.
// Its track is `span`_track, and `break` goes on to the next track.
#define EACH_SPAN(span, worker, wanted) \
    VEC_EACH (span##_track, &(worker)->tracks) \
        if (span##_track->roles & (wanted)) \
            VEC_EACH (span, &span##_track->spans) \
                if (span_is(span, (wanted)))

// The cell for one of the worker's strings; null for 0.
static inline int64_t study_text(const struct study *study, struct table *table, uint32_t id)
{
    return table_intern(table, worker_text(study->worker, id));
}

// The cell of a COLUMN_TIME.
static inline int64_t study_time(const struct study *study, int64_t time_ns)
{
    return time_ns == UNKNOWN ? UNKNOWN : study->worker->base_ns + time_ns;
}
