// Plans the runs in sequence, shuffled, or in randomised complete blocks, and adds runs until `min_time` is spent.
#include "experiment/core/schedule.h"

#include "base/arith.h"
#include "base/splitmix.h"
#include "read/experiment/layout.h"

#include <math.h>

// Shuffles the runs from `first` on.
static void shuffle(struct schedule *schedule, size_t first)
{
    size_t count = schedule->runs.count - first;
    uint32_t *order = HEAP_ARRAY(schedule->heap, uint32_t, count);
    struct planned_run *copy = HEAP_ARRAY(schedule->heap, struct planned_run, count), *runs = schedule->runs.items;
    if (order && copy && runs) {
        for (uint32_t i = 0; i < count; i++)
            copy[order[i] = i] = runs[first + i];
        splitmix_shuffle(&schedule->random, order, count);
        for (size_t i = 0; i < count; i++)
            runs[first + i] = copy[order[i]];
    }
    heap_free(schedule->heap, order);
    heap_free(schedule->heap, copy);
}

// Appends `each` runs for some variants. Whatever their order, ids count through each variant's repetitions in turn.
static void add_runs(struct schedule *schedule, size_t first_variant, size_t variant_count, size_t each)
{
    enum run_order order = schedule->config->order;
    size_t first = schedule->runs.count;
    for (size_t i = 0; i < variant_count * each; i++) {
        size_t variant = order == ORDER_BLOCKS ? i % variant_count : i / each;
        size_t round_index = order == ORDER_BLOCKS ? i / variant_count : i % each;
        struct planned_run run = {(int64_t)(first + variant * each + round_index),
                                  (int64_t)++schedule->variants.items[first_variant + variant].planned_count,
                                  first_variant + variant};
        if (!vec_push(schedule->heap, &schedule->runs, run))
            return;
        if (order == ORDER_BLOCKS && variant + 1 == variant_count)
            shuffle(schedule, schedule->runs.count - variant_count);
    }
    if (order == ORDER_RANDOM)
        shuffle(schedule, first);
}

void schedule_init(struct schedule *schedule, struct heap *heap, const struct config *config, int64_t seed)
{
    *schedule = (struct schedule){.heap = heap, .config = config, .seed = seed, .random = (uint64_t)seed};
    for (size_t device = 0; device < config->devices.count && config->type != TYPE_PLUGINTEST; device++) {
        VEC_EACH (subject, &config->subjects) {
            VEC_EACH (browser, &config->browsers) {
                const char *folder = heap_format(heap, DATA_FOLDER "/%s/%s%s%s", config->devices.items[device].name,
                                                 subject->slug, *browser ? "/" : "", *browser ? (*browser)->name : "");
                vec_push(heap, &schedule->variants, (struct variant){device, subject, *browser, folder});
            }
        }
    }
    add_runs(schedule, 0, schedule->variants.count, (size_t)config->repetitions);
}

static struct bytes variant_key(struct buffer *key, const char *device, const char *subject, const char *browser)
{
    key->count = 0;
    buffer_format(key, "%s\n%s\n%s", device, subject, browser);
    return buffer_bytes(key);
}

struct error *schedule_restore(struct schedule *schedule, const struct progress_file *progress)
{
    CLEANUP(heap_deinit) struct heap heap = {0};
    struct strpool keys = {.heap = &heap};
    struct buffer key = {.heap = &heap};
    VEC_EACH (variant, &schedule->variants) {
        variant->planned_count = 0;
        strpool_intern(&keys, variant_key(&key, schedule->config->devices.items[variant->device].name,
                                          variant->subject->name, variant->browser ? variant->browser->name : ""));
    }
    schedule->runs.count = 0;
    schedule->done_count = progress->done.count;
    for (size_t i = 0; i < progress->done.count + progress->left.count; i++) {
        bool is_done = i < progress->done.count;
        const struct listed_run *run =
            is_done ? &progress->done.items[i] : &progress->left.items[i - progress->done.count];
        uint32_t number = strpool_find(&keys, variant_key(&key, run->device, run->subject, run->browser));
        if (!number)
            return error_new("run %lld is of '%s' on '%s', which the config does not have", (long long)run->id,
                             run->subject, run->device);
        schedule->variants.items[number - 1].planned_count++;
        schedule->variants.items[number - 1].done_count += is_done;
        vec_push(schedule->heap, &schedule->runs, (struct planned_run){run->id, run->repetition, number - 1});
    }
    // Android Runner lists what is left in the order of the plan, and draws from it.
    if (!progress->version && schedule->config->order == ORDER_RANDOM)
        shuffle(schedule, schedule->done_count);
    return heap_failed(&heap) || heap_failed(schedule->heap) ? error_no_memory() : NULL;
}

static double mean_ns(const struct variant *variant)
{
    return variant->done_count ? (double)variant->spent_ns / (double)variant->done_count : 0;
}

// Moves the runs from `first` on to the front of those that are left, behind the next.
static void bring_forward(struct schedule *schedule, size_t first)
{
    struct planned_run *runs = schedule->runs.items;
    size_t count = schedule->runs.count - first, to = schedule->done_count + 1;
    struct planned_run *held = HEAP_ARRAY(schedule->heap, struct planned_run, count);
    if (!held)
        return;
    memcpy(held, runs + first, count * sizeof *runs);
    memmove(runs + to + count, runs + to, (first - to) * sizeof *runs);
    memcpy(runs + to, held, count * sizeof *runs);
    heap_free(schedule->heap, held);
}

// How long runs took decides this, and never what they showed, so it does not bias the verdict.
void schedule_extend(struct schedule *schedule)
{
    size_t next = schedule->runs.items[schedule->done_count].variant;
    const struct variant *variants = schedule->variants.items;
    if (!schedule->config->least_time_ns || variants[next].done_count + 1 < variants[next].planned_count)
        return;
    bool alone = schedule->config->order == ORDER_SEQUENTIAL;
    size_t first_variant = alone ? next : 0, variant_count = alone ? 1 : schedule->variants.count,
           first = schedule->runs.count;
    double pass_ns = 0;
    for (const struct variant *variant = variants + first_variant; variant < variants + first_variant + variant_count;
         variant++) {
        if (variant->done_count == variant->planned_count)
            return;
        pass_ns += mean_ns(variant);
    }
    double wanted = pass_ns > 0 ? ceil((double)schedule->config->least_time_ns * (double)variant_count / pass_ns) : 2;
    double room = floor(((double)MOST_RUNS - (double)first) / (double)variant_count);
    double more = fmin(wanted - (double)variants[next].planned_count, room);
    if (more < 1)
        return;
    add_runs(schedule, first_variant, variant_count, (size_t)more);
    if (alone)
        bring_forward(schedule, first);
}

void schedule_advance(struct schedule *schedule, int64_t spent_ns)
{
    struct variant *variant = &schedule->variants.items[schedule->runs.items[schedule->done_count++].variant];
    // Runs from before a resume are taken to have lasted as long as the first after it.
    variant->spent_ns += variant->spent_ns ? spent_ns : spent_ns * (int64_t)(variant->done_count + 1);
    variant->done_count++;
}

void schedule_count_device(const struct schedule *schedule, size_t device, size_t *done, size_t *left)
{
    *done = *left = 0;
    VEC_EACH (variant, &schedule->variants) {
        *done += variant->device == device ? variant->done_count : 0;
        *left += variant->device == device ? variant->planned_count - variant->done_count : 0;
    }
}

int64_t schedule_time_left_ns(const struct schedule *schedule)
{
    double left_ns = 0, spent_ns = 0, sum_of_means_ns = 0, timed_variants = 0, untimed_runs = 0;
    VEC_EACH (variant, &schedule->variants) {
        double left = (double)(variant->planned_count - variant->done_count);
        left_ns += left * mean_ns(variant);
        spent_ns += (double)variant->spent_ns;
        sum_of_means_ns += mean_ns(variant);
        timed_variants += variant->spent_ns > 0;
        untimed_runs += variant->spent_ns ? 0 : left;
    }
    if (timed_variants == 0)
        return UNKNOWN;
    double least_ns = (double)schedule->config->least_time_ns * (double)schedule->variants.count - spent_ns;
    return (int64_t)fmin(fmax(left_ns + untimed_runs * sum_of_means_ns / timed_variants, least_ns), 1e18);
}
