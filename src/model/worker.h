// One process's trace, in memory. A reader adds to it from one thread at a time, in any order; worker_finish pairs and
// sorts. From then on it is only read, by any number of threads. All of it lives on its heap.
#pragma once

#include "base/intervals.h"
#include "base/strpool.h"
#include "base/thread_pool.h"
#include "io/source.h"
#include "model/notice.h"
#include "model/samples.h"
#include "model/totals.h"
#include "model/trace.h"
#include "model/trials.h"

struct worker {
    struct heap heap;
    unsigned needs;           // what the reader was asked to keep
    const char *format;       // static text
    const char *file;         // borrowed
    uint32_t host;            // 0 if unknown
    int64_t rank, world_size; // or UNKNOWN
    int64_t base_ns;          // add it to a time to get the clock that the run's workers share
    int64_t event_count;      // all that the file holds, kept or not
    // Of all spans and timed samples, and what the reader stated. Both ends are UNKNOWN without any.
    struct interval extent;
    struct notices notices;
    struct strpool strings;

    // What it measured. Those that its format lacks are empty.
    struct trace trace;
    struct samples samples;
    struct totals totals;
    struct trials trials;

    // Until finished.
    struct file_watch watch; // of the file that is being read
    struct map tracks_by_id, processes_by_id;
    VEC(struct process) processes;
};

// Waking other threads for fewer spans costs more than it saves.
enum { SPANS_WORTH_SHARING = 20000 };

// The worker must not move afterwards. `account`, if set, is charged for its memory.
void worker_init(struct worker *worker, const char *file, unsigned needs, struct account *account);
void worker_deinit(struct worker *worker);

// ---- For readers. When the heap fails these give 0 or do nothing; check it before using a track's index.

// Interns the text, with any invalid UTF-8 and NUL replaced.
uint32_t worker_intern(struct worker *worker, struct bytes text);
uint32_t worker_category(struct worker *worker, struct bytes text);
// The index of the track, which is made if need be. It holds until the worker is finished.
uint32_t worker_track(struct worker *worker, uint32_t pid, uint32_t tid);
// Valid until the next call. Null when the heap fails.
struct process *worker_process(struct worker *worker, uint32_t pid);
// Adds a span whose end is not known yet: an end event or the track's last event gives it.
void worker_begin_span(struct worker *worker, uint32_t track, struct span span, bool endless, int64_t offset);
// Stores a list and returns its id. Of equal keys the first counts.
uint32_t worker_add_attrs(struct worker *worker, const struct attr *attrs, size_t count);
// The id of a list that is `attr` and then the list `attrs`.
uint32_t worker_prepend_attr(struct worker *worker, struct attr attr, uint32_t attrs);
// The id of a list with an end event's attributes over those of its begin event.
uint32_t worker_merge_attrs(struct worker *worker, uint32_t begin, uint32_t end);
void worker_notice(struct worker *worker, enum notice_kind kind, int64_t count, int64_t offset, const char *detail);

void worker_finish(struct worker *worker, struct thread_pool *pool);
// The part of that which sorts the spans and sums them up. For the model, after it has changed them.
void worker_survey(struct worker *worker, struct thread_pool *pool);

// ---- For analyses

// What kind of worker it is. Saved runs hold these numbers.
enum worker_trait {
    TRAIT_OPERATORS = 1, // ops, calls or device events that are not of compiled programs
    TRAIT_DEVICE = 2,    // device events of any kind
    TRAIT_TOTALS = 4,
    TRAIT_SAMPLES = 8,
};
unsigned worker_traits(const struct worker *worker);

// Whether the finished worker has anything to show.
bool worker_has_data(const struct worker *worker);

static inline struct bytes worker_text(const struct worker *worker, uint32_t id)
{
    return strpool_get(&worker->strings, id);
}

static inline const struct span *worker_span(const struct worker *worker, struct span_ref ref)
{
    return &worker->trace.tracks.items[ref.track].spans.items[ref.index];
}

static inline struct span_ref span_ref_in(const struct worker *worker, const struct track *track,
                                          const struct span *span)
{
    return (struct span_ref){(uint32_t)(track - worker->trace.tracks.items), (uint32_t)(span - track->spans.items)};
}

// The call that launched a device event. Its index is NO_SPAN if there is none.
static inline struct span_ref worker_launch(const struct worker *worker, const struct span *span)
{
    uint32_t launch = links_launch(&worker->trace.links, span->link);
    return launch == NO_SPAN ? (struct span_ref){0, NO_SPAN} : worker->trace.links.calls[launch];
}

// Null if the list has no such key.
const struct attr *worker_attr(const struct worker *worker, uint32_t attrs, enum attr_key key);
// UNKNOWN, NaN or 0 if it has none of that type. An integer counts as a real.
int64_t worker_attr_integer(const struct worker *worker, uint32_t attrs, enum attr_key key);
double worker_attr_real(const struct worker *worker, uint32_t attrs, enum attr_key key);
uint32_t worker_attr_text(const struct worker *worker, uint32_t attrs, enum attr_key key);
