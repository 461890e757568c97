#include "model/worker.h"

#include <fnmatch.h>
#include <stdio.h>

const char *weight_unit_word(enum weight_unit unit)
{
    static const char *const words[] = {"samples", "count", "ns", "bytes"};
    return words[unit];
}

enum weight_unit weight_unit_named(struct bytes word)
{
    for (int unit = WEIGHT_SAMPLES; unit <= WEIGHT_BYTES; unit++)
        if (bytes_is(word, weight_unit_word(unit)))
            return unit;
    return WEIGHT_COUNT;
}

void samples_init(struct samples *samples, struct heap *heap)
{
    *samples = (struct samples){.stacks.heap = heap,
                                .first_ns = UNKNOWN,
                                .last_ns = UNKNOWN,
                                .frame_keys.heap = heap,
                                .thread_keys.heap = heap,
                                .weights_by_key.heap = heap};
}

static uint32_t joined_name(struct worker *worker, struct stack_frame frame)
{
    uint32_t function = frame.function ? frame.function : worker_intern(worker, BYTES(UNKNOWN_NAME));
    if (!frame.file)
        return function;
    CLEANUP(buffer_deinit) struct buffer name = {.heap = &worker->heap};
    buffer_add(&name, worker_text(worker, function));
    buffer_add_text(&name, " - ");
    buffer_add(&name, worker_text(worker, frame.file));
    return strpool_intern(&worker->strings, buffer_bytes(&name));
}

uint32_t samples_frame(struct worker *worker, struct stack_frame frame)
{
    struct samples *samples = &worker->samples;
    uint32_t number = strpool_intern(&samples->frame_keys, (struct bytes){(const char *)&frame, sizeof frame});
    if (number > samples->frames.count) {
        frame.name = frame.name ? frame.name : joined_name(worker, frame);
        vec_push(&worker->heap, &samples->frames, frame);
    }
    return number && number <= samples->frames.count ? number - 1 : 0;
}

static bool filter_has_pid(const struct sample_filter *filter, int64_t pid)
{
    for (size_t i = 0; i < filter->pid_count; i++)
        if (filter->pids[i] == pid)
            return true;
    return !filter->pid_count;
}

static bool filter_selects(const struct sample_filter *filter, int64_t pid, int64_t tid, const char *name)
{
    // Without -F +pid, `perf script` prints only the thread's id, which for a main thread is the process's.
    bool by_pid = filter_has_pid(filter, pid == UNKNOWN ? tid : pid), by_thread = !filter->thread_count;
    char digits[24];
    snprintf(digits, sizeof digits, "%lld", (long long)tid);
    for (size_t i = 0; i < filter->thread_count; i++) {
        const char *pattern = filter->threads[i];
        by_thread |= (*name && (strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0)) ||
                     (tid != UNKNOWN && strcmp(pattern, digits) == 0);
    }
    return by_pid && by_thread;
}

uint32_t samples_thread(struct worker *worker, int64_t pid, int64_t tid, uint32_t name)
{
    struct samples *samples = &worker->samples;
    const int64_t key[] = {pid, tid, name};
    uint32_t number = strpool_intern(&samples->thread_keys, (struct bytes){(const char *)key, sizeof key});
    if (number > samples->threads.count) {
        bool selected = !samples->filter || filter_selects(samples->filter, pid, tid, worker_text(worker, name).data);
        vec_push(&worker->heap, &samples->threads,
                 (struct sample_thread){.pid = pid, .tid = tid, .name = name, .unselected = !selected});
        if (!selected && pid == UNKNOWN && tid != UNKNOWN && !filter_has_pid(samples->filter, tid))
            worker_notice(worker, NOTICE_process_unknown, 1, UNKNOWN, NULL);
    }
    return number && number <= samples->threads.count ? number - 1 : 0;
}

// Most profiles have one thread, for which an array is much quicker than a hash table.
static struct stack_weight *weight_of(struct worker *worker, uint32_t stack, uint32_t thread)
{
    struct samples *samples = &worker->samples;
    struct stack_weight fresh = {stack, thread, 0};
    if (thread)
        return map_item(&samples->weights_by_key, map_pair(thread, stack), &samples->weights, fresh);
    struct sample_thread *first = samples->threads.items;
    if (!vec_extend(&worker->heap, &first->weights, (size_t)stack + 1))
        return NULL;
    uint32_t *place = &first->weights.items[stack];
    if (!*place && vec_push(&worker->heap, &samples->weights, fresh))
        *place = (uint32_t)samples->weights.count;
    return *place ? &samples->weights.items[*place - 1] : NULL;
}

void samples_add(struct worker *worker, struct stack_sample sample)
{
    struct samples *samples = &worker->samples;
    if (!sample.stack && sample.weight) {
        uint32_t name = worker_intern(worker, BYTES(NO_STACK_NAME));
        sample.stack = samples_push(samples, 0, samples_frame(worker, (struct stack_frame){name, name, 0, 0}));
    }
    if (!sample.weight || heap_failed(&worker->heap))
        return;
    file_watch_count(&worker->watch, 1);
    if (samples->threads.items[sample.thread].unselected) {
        samples->has_unselected = true;
        return;
    }
    struct stack_weight *sum = weight_of(worker, sample.stack, sample.thread);
    if (!sum)
        return;
    accumulate(&worker->event_count, samples->unit == WEIGHT_SAMPLES ? max_i64(sample.weight, 1) : 1);
    samples->added_count++;
    accumulate(&sum->weight, sample.weight);
    accumulate(&samples->whole, sample.weight);
    accumulate(&samples->incomplete, sample.incomplete ? sample.weight : 0);
    if (sample.time_ns != UNKNOWN && (samples->first_ns == UNKNOWN || sample.time_ns < samples->first_ns))
        samples->first_ns = sample.time_ns;
    samples->last_ns = max_i64(samples->last_ns, sample.time_ns);
    if (worker->needs & NEED_SAMPLES)
        vec_push(&worker->heap, &samples->list, sample);
}

void samples_clear(struct worker *worker)
{
    struct samples *samples = &worker->samples;
    samples->list.count = samples->weights.count = 0;
    samples->whole = samples->incomplete = samples->added_count = worker->event_count = 0;
    samples->first_ns = samples->last_ns = UNKNOWN;
    map_deinit(&samples->weights_by_key);
    samples->weights_by_key = (struct map){.heap = &worker->heap};
    VEC_EACH (thread, &samples->threads)
        thread->weights.count = 0;
}

void samples_multiply(struct samples *samples, int64_t factor)
{
    VEC_EACH (sum, &samples->weights)
        sum->weight = multiply_saturating(sum->weight, factor);
    VEC_EACH (sample, &samples->list)
        sample->weight = multiply_saturating(sample->weight, factor);
    samples->whole = multiply_saturating(samples->whole, factor);
    samples->incomplete = multiply_saturating(samples->incomplete, factor);
}

// Without perf's modifiers, and with one name for the clocks of CPU time.
static struct bytes plain_event(const char *event)
{
    const char *colon = strrchr(event, ':');
    struct bytes name =
        colon && !colon[1 + strspn(colon + 1, "ukhIGHpPSDWe")] ? bytes_between(event, colon) : bytes_of(event);
    return bytes_is(name, "cpu-clock") || bytes_is(name, "task-clock") ? BYTES("cpu") : name;
}

bool events_are_alike(const char *a, const char *b) { return bytes_equal(plain_event(a), plain_event(b)); }
