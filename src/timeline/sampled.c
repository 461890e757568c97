// Stack samples in time order: a frame is a span for as long as one sample after another has it.
#include "base/sort.h"
#include "timeline/extras.h"

struct sample_list {
    struct stack_sample *items;
    size_t count, capacity;
};

static bool sample_before(const void *a, const void *b, const void *context)
{
    const struct stack_sample *first = a, *second = b;
    (void)context;
    return first->thread != second->thread ? first->thread < second->thread : first->time_ns < second->time_ns;
}

static bool is_less(const void *a, const void *b, const void *context)
{
    (void)context;
    return *(const int64_t *)a < *(const int64_t *)b;
}

// The profile's own period or, if it states none, the median gap between a thread's samples.
static int64_t period_of(const struct samples *samples, const struct sample_list *list, struct heap *heap)
{
    if (samples->origin.period_ns > 0)
        return samples->origin.period_ns;
    VEC(int64_t) gaps = {0};
    for (size_t i = 1; i < list->count; i++)
        if (list->items[i].thread == list->items[i - 1].thread && list->items[i].time_ns > list->items[i - 1].time_ns)
            vec_push(heap, &gaps, list->items[i].time_ns - list->items[i - 1].time_ns);
    vec_sort(heap, &gaps, is_less, NULL);
    int64_t period_ns = gaps.count ? gaps.items[gaps.count / 2] : 1000000;
    vec_free(heap, &gaps);
    return period_ns;
}

struct open_frame {
    uint32_t stack;
    size_t span;
};

struct tracing {
    const struct samples *samples;
    struct heap *heap;
    VEC(struct span) spans;
    VEC(struct open_frame) open;
    VEC(uint32_t) entered;
    int64_t end_ns; // of the latest sample
};

static void leave_frame(struct tracing *tracing)
{
    tracing->spans.items[tracing->open.items[--tracing->open.count].span].end_ns = tracing->end_ns;
}

// A caller's id is less than its callee's, so the deeper of two stacks is never the one with the lesser id.
static void move_to(struct tracing *tracing, uint32_t stack, int64_t time_ns)
{
    tracing->entered.count = 0;
    for (uint32_t top; stack != (top = tracing->open.count ? vec_last(&tracing->open)->stack : 0);) {
        if (top > stack) {
            leave_frame(tracing);
        } else {
            vec_push(tracing->heap, &tracing->entered, stack);
            stack = samples_caller(tracing->samples, stack);
        }
    }
    while (tracing->entered.count) {
        stack = tracing->entered.items[--tracing->entered.count];
        struct span span = {time_ns, time_ns, samples_leaf(tracing->samples, stack)->name, .role = ROLE_FRAME};
        if (vec_push(tracing->heap, &tracing->spans, span))
            vec_push(tracing->heap, &tracing->open, (struct open_frame){stack, tracing->spans.count - 1});
    }
}

// A sample lasts until its thread's next. After a long silence the thread was asleep, and the sample lasts one period.
static int64_t end_of(const struct tracing *tracing, const struct stack_sample *sample, const struct stack_sample *next,
                      int64_t period_ns)
{
    enum { PERIODS_OF_JITTER = 3 };
    int64_t most_ns = INT64_MAX / 4;
    int64_t length_ns = min_i64(tracing->samples->unit == WEIGHT_NS ? max_i64(sample->weight, 1) : period_ns, most_ns);
    if (next && next->time_ns - sample->time_ns <= length_ns * PERIODS_OF_JITTER)
        return next->time_ns;
    return min_i64(sample->time_ns + length_ns, INT64_MAX / 2);
}

void timeline_layout_add_samples(struct timeline_layout *layout, struct heap *heap)
{
    const struct samples *samples = &layout->worker->samples;
    struct sample_list list = {0};
    VEC_EACH (sample, &samples->list)
        if (sample->time_ns != UNKNOWN && !samples->stackless)
            vec_push(heap, &list, *sample);
    vec_sort(heap, &list, sample_before, NULL);
    int64_t period_ns = period_of(samples, &list, heap);
    struct tracing tracing = {samples, heap};
    for (size_t i = 0; i < list.count && !heap_failed(heap); i++) {
        const struct stack_sample *sample = &list.items[i];
        const struct stack_sample *next = i + 1 < list.count && sample[1].thread == sample->thread ? sample + 1 : NULL;
        int64_t end_ns = end_of(&tracing, sample, next, period_ns);
        if (end_ns > sample->time_ns) {
            move_to(&tracing, sample->stack, sample->time_ns);
            tracing.end_ns = end_ns;
        }
        if (!next || next->time_ns > end_ns)
            move_to(&tracing, 0, end_ns);
        if (!next) {
            vec_push(heap, &layout->strips,
                     (struct strip){STRIP_SAMPLES, sample->thread, tracing.spans.items, tracing.spans.count});
            memset(&tracing.spans, 0, sizeof tracing.spans);
        }
    }
    vec_free(heap, &list);
    vec_free(heap, &tracing.open);
    vec_free(heap, &tracing.entered);
}
