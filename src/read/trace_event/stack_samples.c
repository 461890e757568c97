// Gathers nodes and samples as the events come, and at the end resolves the nodes into stacks (read/v8/nodes.h).
#include "read/trace_event/stack_samples.h"

#include "base/sort.h"
#include "base/text.h"
#include "read/stacks/common.h"

#include <math.h>
#include <stdlib.h>

// Ids in the worker's strings, as a track has them.
struct thread_ids {
    uint32_t pid, tid;
};

struct v8_sample {
    int64_t node_id, delta_ns; // since the sample before; each is UNKNOWN if it is missing
};

struct v8_chunk {
    int64_t time_ns;
    size_t first, count; // of its profile's samples
    uint64_t offset;
};

struct v8_profile {
    struct thread_ids thread; // the sampled one. Chunks are written by the profiler's own thread
    bool has_start, is_whole; // it had its event "Profile"; it came as one "CpuProfile"
    int64_t start_ns;
    struct v8_nodes nodes;
    VEC(struct v8_sample) samples;
    VEC(struct v8_chunk) chunks;
};

struct listed_sample {
    int64_t time_ns, weight;
    uint64_t offset;
    uint32_t frame_key, stack; // it has one or the other
    struct thread_ids thread;
};

void stack_samples_init(struct stack_samples *samples, struct worker *worker, struct heap *heap,
                        const struct json_scanner *scanner)
{
    *samples = (struct stack_samples){.worker = worker,
                                      .heap = heap,
                                      .scanner = scanner,
                                      .text.heap = heap,
                                      .profiles_by_id.heap = heap,
                                      .frames = {.places.heap = heap, .may_lack_nodes = true},
                                      .frame_keys.heap = heap};
}

// ---- Values

// Finds the members with these keys, which a null ends, in one pass. One that is missing has no text.
static void pick(const struct stack_samples *s, const struct json_token *object, const char *const *keys,
                 struct json_token *values)
{
    for (size_t i = 0; keys[i]; i++)
        values[i] = (struct json_token){.type = JSON_WORD};
    if (object->type != JSON_OBJECT)
        return;
    struct json_cursor inside = json_enter(object, s->scanner);
    for (struct json_token key = {.type = JSON_WORD}, value; json_next(&inside, &key, &value);)
        for (size_t i = 0; keys[i]; i++)
            if (json_string_is(&key, bytes_of(keys[i])))
                values[i] = value;
}
#define PICK(s, object, values, ...) pick((s), (object), (const char *const[]){__VA_ARGS__, NULL}, (values))

// A cursor that gives nothing unless the token is an array.
static struct json_cursor elements_of(const struct stack_samples *s, const struct json_token *token)
{
    static const struct json_token empty = {"[]", 2, JSON_ARRAY};
    return json_enter(token->type == JSON_ARRAY ? token : &empty, s->scanner);
}

// Valid until the next call.
static struct bytes decoded(struct stack_samples *s, const struct json_token *token)
{
    s->text.count = 0;
    if (token->text)
        json_decode(token, &s->text);
    return buffer_bytes(&s->text);
}

// Of a string or a number; otherwise 0.
static uint32_t text_in(struct stack_samples *s, struct strpool *pool, const struct json_token *token)
{
    return token->type <= JSON_NUMBER ? strpool_intern(pool, decoded(s, token)) : 0;
}

static int64_t integer_of(const struct json_token *token)
{
    int64_t value;
    return token->type <= JSON_NUMBER && json_to_integer(token, &value) ? value : UNKNOWN;
}

static int64_t time_of(const struct json_token *token)
{
    struct fine_time time;
    return token->type <= JSON_NUMBER && json_to_time(token, &time) ? time.ns : UNKNOWN;
}

static struct thread_ids thread_of(struct stack_samples *s, const struct json_token *pid, const struct json_token *tid)
{
    uint32_t pid_text = text_in(s, &s->worker->strings, pid);
    return (struct thread_ids){pid_text, text_in(s, &s->worker->strings, tid)};
}

// ---- "stackFrames" and "samples"

void stack_samples_add_frame(struct stack_samples *s, const struct json_token *key, const struct json_token *frame)
{
    enum { NAME, PARENT, MEMBERS };
    struct json_token member[MEMBERS];
    PICK(s, frame, member, "name", "parent");
    struct v8_node node = {.id = text_in(s, &s->frame_keys, key)};
    uint32_t parent = text_in(s, &s->frame_keys, &member[PARENT]);
    node.parent_id = parent ? (int64_t)parent : UNKNOWN;
    node.function = text_in(s, &s->worker->strings, &member[NAME]);
    vec_push(s->heap, &s->frames.list, node);
}

// A stack that is written out, from the root.
static uint32_t stack_of_names(struct stack_samples *s, const struct json_token *names)
{
    uint32_t stack = 0;
    struct json_cursor inside = elements_of(s, names);
    for (struct json_token name; json_next(&inside, NULL, &name);) {
        struct stack_frame frame = {.function = text_in(s, &s->worker->strings, &name)};
        stack = samples_push(&s->worker->samples, stack, samples_frame(s->worker, frame));
    }
    return stack;
}

// Returns whether it names a stack.
static bool add_listed(struct stack_samples *s, const struct json_token *object, uint64_t offset)
{
    enum { FRAME, STACK, TS, WEIGHT, PID, TID, MEMBERS };
    struct json_token member[MEMBERS];
    PICK(s, object, member, "sf", "stack", "ts", "weight", "pid", "tid");
    if (!member[FRAME].text && !member[STACK].text)
        return false;
    double weight = 1;
    if (member[WEIGHT].text && (!json_to_real(&member[WEIGHT], &weight) || weight < 0 || weight >= 0x1p62)) {
        worker_notice(s->worker, NOTICE_stack_malformed, 1, (int64_t)offset, "a sample's weight is not valid");
        return true;
    }
    struct listed_sample sample = {time_of(&member[TS]), (int64_t)ceil(weight), offset};
    sample.frame_key = text_in(s, &s->frame_keys, &member[FRAME]);
    sample.stack = sample.frame_key ? 0 : stack_of_names(s, &member[STACK]);
    sample.thread = thread_of(s, &member[PID], &member[TID]);
    vec_push(s->heap, &s->listed, sample);
    return true;
}

void stack_samples_add_sample(struct stack_samples *s, const struct json_token *sample, uint64_t offset)
{
    add_listed(s, sample, offset); // one without a stack is some other tool's "samples"
}

// ---- V8's profiles

static void add_node(struct stack_samples *s, struct v8_nodes *nodes, const struct json_token *object)
{
    enum { ID, PARENT, CHILDREN, CALL_FRAME, MEMBERS };
    enum { FUNCTION, URL, LINE, FRAME_MEMBERS };
    struct json_token member[MEMBERS], frame[FRAME_MEMBERS];
    PICK(s, object, member, "id", "parent", "children", "callFrame");
    PICK(s, &member[CALL_FRAME], frame, "functionName", "url", "lineNumber");
    int64_t line = integer_of(&frame[LINE]);
    struct v8_node node = {.id = integer_of(&member[ID]),
                           .parent_id = integer_of(&member[PARENT]),
                           .line = line == UNKNOWN ? 0 : add_saturating(line, 1)};
    node.function = text_in(s, &s->worker->strings, &frame[FUNCTION]);
    node.url = text_in(s, &s->worker->strings, &frame[URL]);
    if (node.id == UNKNOWN || !vec_push(s->heap, &nodes->list, node))
        return;
    struct json_cursor children = elements_of(s, &member[CHILDREN]);
    for (struct json_token child; json_next(&children, NULL, &child);)
        vec_push(s->heap, &nodes->links, (struct v8_link){(uint32_t)nodes->list.count, integer_of(&child)});
}

// `data` is the event's "args.data".
static void add_chunk(struct stack_samples *s, struct v8_profile *profile, const struct json_token *data,
                      struct v8_chunk chunk)
{
    enum { PROFILE, OUTER_DELTAS, DATA_MEMBERS };
    enum { NODES, SAMPLES, DELTAS, START, MEMBERS };
    struct json_token outer[DATA_MEMBERS], member[MEMBERS];
    PICK(s, data, outer, "cpuProfile", "timeDeltas");
    PICK(s, &outer[PROFILE], member, "nodes", "samples", "timeDeltas", "startTime");
    if (profile->is_whole)
        profile->start_ns = time_of(&member[START]);
    struct json_cursor nodes = elements_of(s, &member[NODES]), ids = elements_of(s, &member[SAMPLES]),
                       deltas = elements_of(s, member[DELTAS].text ? &member[DELTAS] : &outer[OUTER_DELTAS]);
    for (struct json_token node; json_next(&nodes, NULL, &node);)
        add_node(s, &profile->nodes, &node);
    chunk.first = profile->samples.count;
    for (struct json_token id, delta; json_next(&ids, NULL, &id);) {
        int64_t delta_ns = json_next(&deltas, NULL, &delta) ? time_of(&delta) : UNKNOWN;
        chunk.count += vec_push(s->heap, &profile->samples, (struct v8_sample){integer_of(&id), delta_ns});
    }
    vec_push(s->heap, &profile->chunks, chunk);
}

static struct v8_profile *add_profile(struct stack_samples *s, struct thread_ids thread)
{
    struct v8_profile profile = {thread, .start_ns = UNKNOWN,
                                 .nodes = {.places.heap = s->heap, .may_lack_nodes = true}};
    return vec_push(s->heap, &s->profiles, profile) ? vec_last(&s->profiles) : NULL;
}

// Ids count within a process, and a second start under one id is another recording. Null when the heap fails.
static struct v8_profile *profile_with_id(struct stack_samples *s, struct thread_ids thread, uint32_t id, bool starts)
{
    uint64_t *place = map_at(&s->profiles_by_id, map_pair(thread.pid, id));
    if (!*place || (starts && s->profiles.items[*place - 1].has_start))
        *place = add_profile(s, thread) ? s->profiles.count : 0;
    return *place ? &s->profiles.items[*place - 1] : NULL;
}

void stack_samples_add_event(struct stack_samples *s, const struct json_token *event, uint64_t offset)
{
    enum { NAME, PID, TID, TS, ID, ID2, ARGS, MEMBERS };
    struct json_token member[MEMBERS], data, start;
    PICK(s, event, member, "name", "pid", "tid", "ts", "id", "id2", "args");
    PICK(s, &member[ARGS], &data, "data");
    bool starts = json_string_is(&member[NAME], BYTES("Profile")),
         is_whole = json_string_is(&member[NAME], BYTES("CpuProfile"));
    if (data.type != JSON_OBJECT || !(starts || is_whole || json_string_is(&member[NAME], BYTES("ProfileChunk")))) {
        if (!is_whole && !add_listed(s, event, offset))
            worker_notice(s->worker, NOTICE_phase_skipped, 1, (int64_t)offset, NULL);
        return;
    }
    struct thread_ids thread = thread_of(s, &member[PID], &member[TID]);
    uint32_t id = strpool_intern(&s->frame_keys, decoded(s, &member[member[ID].text ? ID : ID2]));
    struct v8_profile *profile = is_whole ? add_profile(s, thread) : profile_with_id(s, thread, id, starts);
    if (!profile)
        return;
    profile->is_whole = is_whole;
    if (starts) {
        PICK(s, &data, &start, "startTime");
        profile->thread = thread;
        profile->has_start = true;
        profile->start_ns = time_of(start.text ? &start : &member[TS]);
    }
    add_chunk(s, profile, &data, (struct v8_chunk){.time_ns = time_of(&member[TS]), .offset = offset});
}

// ---- Into the worker

static int64_t number_in(const struct worker *worker, uint32_t text)
{
    int64_t number;
    return text_to_integer(worker_text(worker, text), &number) ? number : UNKNOWN;
}

static uint32_t sampled_thread(struct worker *worker, struct thread_ids ids)
{
    const struct track *track = worker_find_track(worker, ids.pid, ids.tid);
    uint32_t name = track ? track->name : 0;
    int64_t tid = number_in(worker, ids.tid);
    return samples_thread(worker, number_in(worker, ids.pid), tid, name || tid != UNKNOWN ? name : ids.tid);
}

// If their frames cannot be resolved, the samples are lost.
static bool resolve(struct worker *worker, struct v8_nodes *nodes, size_t sample_count)
{
    struct error *err = v8_nodes_resolve(nodes, worker);
    bool resolved = !err;
    if (err)
        worker_notice(worker, NOTICE_stack_malformed, (int64_t)sample_count, UNKNOWN, "its frames call each other");
    error_destroy(err);
    return resolved;
}

static void add_at_node(struct worker *worker, const struct v8_node *node, struct stack_sample sample, uint64_t offset)
{
    if (!node) {
        worker_notice(worker, NOTICE_stack_malformed, 1, (int64_t)offset, "a sample is of a frame that the file lacks");
        return;
    }
    worker_notice(worker, NOTICE_stack_incomplete, node->lacks_callers, (int64_t)offset, NULL);
    sample.stack = node->stack;
    samples_add(worker, sample);
}

static bool chunk_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct v8_chunk *)a)->time_ns < ((const struct v8_chunk *)b)->time_ns;
}

static void finish_profile(struct stack_samples *s, struct v8_profile *profile)
{
    if (!profile->samples.count || !resolve(s->worker, &profile->nodes, profile->samples.count))
        return;
    vec_sort(s->heap, &profile->chunks, chunk_before, NULL);
    struct stack_sample sample = {profile->start_ns, 1, 0, sampled_thread(s->worker, profile->thread), -1, false};
    VEC_EACH (chunk, &profile->chunks) {
        for (size_t i = chunk->first; i < chunk->first + chunk->count; i++) {
            struct v8_sample own = profile->samples.items[i];
            bool is_timed = sample.time_ns != UNKNOWN && own.delta_ns != UNKNOWN &&
                            llabs(sample.time_ns + own.delta_ns) < TIME_LIMIT_NS;
            sample.time_ns = is_timed ? sample.time_ns + own.delta_ns : UNKNOWN;
            add_at_node(s->worker, v8_nodes_find(&profile->nodes, own.node_id), sample, chunk->offset);
        }
    }
}

static void finish_listed(struct stack_samples *s)
{
    struct worker *worker = s->worker;
    if (!s->listed.count || !resolve(worker, &s->frames, s->listed.count))
        return;
    bool is_weighted = false;
    VEC_EACH (listed, &s->listed)
        is_weighted |= listed->weight > 1;
    if (is_weighted && worker->samples.weights.count) {
        worker_notice(worker, NOTICE_unit_differs, (int64_t)s->listed.count, UNKNOWN,
                      "it has weighted samples besides V8's");
        return;
    }
    worker->samples.unit = is_weighted ? WEIGHT_COUNT : WEIGHT_SAMPLES;
    VEC_EACH (listed, &s->listed) {
        struct stack_sample sample = {
            listed->time_ns, listed->weight, listed->stack, sampled_thread(worker, listed->thread), -1, false};
        if (listed->frame_key)
            add_at_node(worker, v8_nodes_find(&s->frames, listed->frame_key), sample, listed->offset);
        else
            samples_add(worker, sample);
    }
}

void stack_samples_finish(struct stack_samples *s)
{
    if (heap_failed(s->heap) || heap_failed(&s->worker->heap))
        return;
    // A process that has both has its samples twice.
    struct map has_chunks = {.heap = s->heap};
    VEC_EACH (profile, &s->profiles)
        *map_at(&has_chunks, profile->thread.pid) |= !profile->is_whole && profile->samples.count;
    VEC_EACH (profile, &s->profiles)
        if (!profile->is_whole || !map_get(&has_chunks, profile->thread.pid))
            finish_profile(s, profile);
    finish_listed(s);
}
