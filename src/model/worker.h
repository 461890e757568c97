// One process's trace, in memory. A reader adds to it from one thread at a time, in any order; worker_finish pairs and
// sorts. From then on it is only read, by any number of threads. All of it lives on its heap.
#pragma once

#include "base/intervals.h"
#include "base/strpool.h"
#include "base/thread_pool.h"
#include "io/source.h"
#include "model/args_store.h"
#include "model/attr.h"
#include "model/links.h"
#include "model/notice.h"
#include "model/samples.h"
#include "model/timeline.h"
#include "model/totals.h"
#include "model/trials.h"

// A span's start or end that came as an event of its own.
struct edge {
    enum { EDGE_BEGIN, EDGE_END, EDGE_ENDLESS } kind; // an endless span takes no end event
    uint32_t name;                                    // 0 for an end that closes the latest begin
    uint32_t span, attrs;
    int64_t time_ns, offset;
};

// A thread, or a device's stream. Texts are ids in the worker's strings.
struct track {
    uint32_t pid, tid;
    uint32_t name, process_name; // 0 if it has none
    int64_t order, process_order;
    unsigned roles;         // of its spans, once finished
    VEC(struct span) spans; // once finished: by start, then the longest first, then as they were added
    VEC(struct edge) edges; // until finished
};

struct process {
    uint32_t name;
    int64_t order;
};

// An allocation or a release. A figure that the trace lacks is UNKNOWN.
struct memory_event {
    int64_t time_ns, bytes, address, allocated_bytes, reserved_bytes;
    int64_t peak_bytes;     // the most that the allocator has ever had in use; 0 if it does not say
    uint32_t track, device; // the device's name
    bool refused;           // the device was out of memory
};

static inline int64_t memory_level_after(const struct memory_event *event, int64_t level_bytes)
{
    if (event->allocated_bytes != UNKNOWN)
        return event->allocated_bytes;
    return event->bytes == UNKNOWN ? level_bytes : add_saturating(level_bytes, event->bytes);
}

// Its tracks have its id for their pid.
struct device {
    uint32_t name;
    int64_t id, memory_bytes, compute_major, compute_minor, multiprocessors; // or UNKNOWN
    double peak_tflops, peak_gbps; // of computation and of its memory; 0 if the trace does not say
};

struct worker {
    struct heap heap;
    unsigned needs;           // what the reader was asked to keep
    const char *format;       // static text
    const char *file;         // borrowed
    uint32_t host;            // 0 if unknown
    int64_t rank, world_size; // or UNKNOWN
    int64_t base_ns;          // add it to a time to get the clock that the run's workers share
    int64_t event_count;      // all that the file holds, kept or not
    int64_t mark_count;       // its markers, counters and async spans, kept or not
    // It ran compiled programs. A span then says which op it is part of (ATTR_OPERATOR), rather than being launched
    // inside one; and as launches do not tell which step work belongs to, steps lie where they are marked.
    bool compiled;
    struct notices notices;
    struct file_watch watch; // of the file that is being read

    struct strpool strings, categories;
    VEC(struct track) tracks; // once finished, in the order in which to show them
    VEC(struct attr) attrs;   // by id, less 1
    struct links links;
    VEC(struct memory_event) memory; // once finished, in time order
    VEC(struct device) devices;
    struct totals totals;
    struct timeline timeline;
    struct archive archive;
    struct samples samples;
    struct trials trials;

    // Until finished.
    struct map tracks_by_id, processes_by_id;
    VEC(struct process) processes;

    // Once finished.
    bool is_cut; // see cut.h
    size_t span_count;
    unsigned roles;
    struct interval
        extent; // of all spans and timed samples, and what the reader stated; both ends are UNKNOWN without any
    struct interval work_extent; // likewise, of ROLES_WORK
    VEC(struct span_ref) rare;   // the step markers and collective ops, by track and then in its order
    struct map devices_by_id;    // places in `devices`, from 1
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

void worker_finish(struct worker *worker, struct crew *crew);
// The part of that which sorts the spans and sums them up. For the model, after it has changed them.
void worker_survey(struct worker *worker, struct crew *crew);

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
    return &worker->tracks.items[ref.track].spans.items[ref.index];
}

static inline struct span_ref span_ref_in(const struct worker *worker, const struct track *track,
                                          const struct span *span)
{
    return (struct span_ref){(uint32_t)(track - worker->tracks.items), (uint32_t)(span - track->spans.items)};
}

// The call that launched a device event. Its index is NO_SPAN if there is none.
static inline struct span_ref worker_launch(const struct worker *worker, const struct span *span)
{
    uint32_t launch = links_launch(&worker->links, span->link);
    return launch == NO_SPAN ? (struct span_ref){0, NO_SPAN} : worker->links.calls[launch];
}

// Null if the list has no such key.
const struct attr *worker_attr(const struct worker *worker, uint32_t attrs, enum attr_key key);
// UNKNOWN, NaN or 0 if it has none of that type. An integer counts as a real.
int64_t worker_attr_integer(const struct worker *worker, uint32_t attrs, enum attr_key key);
double worker_attr_real(const struct worker *worker, uint32_t attrs, enum attr_key key);
uint32_t worker_attr_text(const struct worker *worker, uint32_t attrs, enum attr_key key);

// The digits of a name that is "ProfilerStep#" and a number; otherwise empty.
struct bytes step_marker_number(struct bytes name);
// The name under which spans add up: a step marker's is without its number.
struct bytes name_without_step(struct bytes name);
