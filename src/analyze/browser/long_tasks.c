// Finds the long tasks of each main thread, gives each the spans and samples within it, and blames their functions.
#include "analyze/browser/long_tasks.h"

#include "analyze/findings/rule.h"
#include "analyze/spans/details.h"
#include "base/sort.h"
#include "frameworks/browser/browser.h"

// The limit of the Long Tasks API, and the Total Blocking Time up to which Lighthouse calls a page good.
enum { LONG_TASK_NS = 50000000, TOLERATED_BLOCKING_NS = 200000000, LEAST_PCT_OF_BLOCKING = 20 };

struct long_task {
    struct interval time;
    uint32_t pid, function, entry, span;
};

struct long_tasks {
    struct long_task *items;
    size_t count, capacity;
};

// Finds the name with the most weight. Of equals, the first to get there wins.
struct vote {
    struct map weights;
    uint32_t winner;
    uint64_t most;
};

static void vote_add(struct vote *vote, uint32_t name, int64_t weight)
{
    uint64_t sum = name && weight > 0 ? *map_at(&vote->weights, name) += (uint64_t)weight : 0;
    if (sum > vote->most) {
        vote->most = sum;
        vote->winner = name;
    }
}

static uint32_t vote_close(struct vote *vote)
{
    map_deinit(&vote->weights);
    return vote->winner;
}

struct task_search {
    const struct worker *worker;
    struct heap *heap;
    struct long_tasks *tasks;
    uint8_t *works;                   // by string: its browser_work, plus 1
    uint32_t *functions;              // by stack: its innermost frame that has a file, as the engine's own have none
    VEC(struct stack_sample) samples; // by thread, then by time
    struct map threads;               // by the worker's strings for a pid and a tid, from 1
};

static enum browser_work work_of(const struct task_search *s, const struct span *span)
{
    if (!s->works[span->name])
        s->works[span->name] = (uint8_t)(1 + browser_work_named(worker_text(s->worker, span->name)));
    return s->works[span->name] - 1;
}

static bool sample_before(const void *left, const void *right, const void *context)
{
    (void)context;
    const struct stack_sample *a = left, *b = right;
    return a->thread != b->thread ? a->thread < b->thread : a->time_ns < b->time_ns;
}

static uint32_t id_of_number(const struct task_search *s, int64_t number)
{
    CLEANUP(buffer_deinit) struct buffer text = {.heap = s->heap};
    buffer_add_integer(&text, number);
    return strpool_find(&s->worker->strings, buffer_bytes(&text));
}

static bool prepare(struct task_search *s)
{
    const struct samples *samples = &s->worker->samples;
    s->works = HEAP_ARRAY(s->heap, uint8_t, strpool_size(&s->worker->strings));
    s->functions = HEAP_ARRAY(s->heap, uint32_t, pathtree_size(&samples->stacks));
    for (uint32_t stack = 1; s->functions && stack < pathtree_size(&samples->stacks); stack++) {
        const struct stack_frame *leaf = samples_leaf(samples, stack);
        s->functions[stack] = leaf->file ? leaf->name : s->functions[samples_caller(samples, stack)];
    }
    VEC_EACH (sample, &samples->list)
        vec_push(s->heap, &s->samples, *sample);
    vec_sort(s->heap, &s->samples, sample_before, NULL);
    VEC_EACH (thread, &samples->threads)
        *map_at(&s->threads, map_pair(id_of_number(s, thread->pid), id_of_number(s, thread->tid))) =
            (uint64_t)(thread - samples->threads.items) + 1;
    return !heap_failed(s->heap);
}

// 0 unless one function has a fifth of the task's samples.
static uint32_t sampled_function(const struct task_search *s, const struct track *track, struct interval time)
{
    uint64_t thread = map_get(&s->threads, map_pair(track->pid, track->tid));
    struct stack_sample first = {.time_ns = time.start_ns, .thread = (uint32_t)thread - 1};
    size_t low = 0;
    for (size_t high = s->samples.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (sample_before(&s->samples.items[middle], &first, NULL))
            low = middle + 1;
        else
            high = middle;
    }
    struct vote vote = {.weights.heap = s->heap};
    int64_t whole = 0;
    for (; low < s->samples.count; low++) {
        const struct stack_sample *sample = &s->samples.items[low];
        if (sample->thread != first.thread || sample->time_ns >= time.end_ns)
            break;
        accumulate(&whole, sample->weight);
        vote_add(&vote, s->functions[sample->stack], sample->weight);
    }
    uint32_t function = vote_close(&vote);
    return vote.most >= (uint64_t)whole / 5 ? function : 0;
}

// Returns the index of the first span after the task.
static size_t add_task(const struct task_search *s, const struct track *track, const int64_t *self_ns, size_t index)
{
    const struct span *task = &track->spans.items[index];
    struct vote entry = {.weights.heap = s->heap}, name = {.weights.heap = s->heap};
    for (; index < track->spans.count && track->spans.items[index].start_ns < task->end_ns; index++) {
        const struct span *span = &track->spans.items[index];
        vote_add(&name, span->name, self_ns[index]);
        if (work_of(s, span) == BROWSER_SCRIPT)
            vote_add(&entry, worker_attr_text(s->worker, span->attrs, ATTR_DETAIL), span_length(span));
    }
    struct interval time = {task->start_ns, task->end_ns};
    struct long_task found = {time, track->pid, sampled_function(s, track, time), vote_close(&entry),
                              vote_close(&name)};
    if (!found.function && entry.most >= (uint64_t)span_length(task) / 5)
        found.function = found.entry;
    vec_push(s->heap, s->tasks, found);
    return index;
}

static void build(struct worker_context *ctx, void *value)
{
    struct task_search search = {ctx->worker, ctx->heap, value, .threads.heap = ctx->heap};
    VEC_EACH (track, &ctx->worker->trace.tracks) {
        if (!browser_is_main_thread(worker_text(ctx->worker, track->name)) || (!search.works && !prepare(&search)))
            continue;
        int64_t *self_ns = track_self_times(ctx->heap, track);
        for (size_t i = 0; self_ns && !heap_failed(ctx->heap) && i < track->spans.count;) {
            const struct span *span = &track->spans.items[i];
            bool is_long = span_length(span) > LONG_TASK_NS && work_of(&search, span) != BROWSER_OTHER;
            i = is_long ? add_task(&search, track, self_ns, i) : i + 1;
        }
        heap_free(ctx->heap, self_ns);
    }
    vec_free(ctx->heap, &search.samples);
}

static const struct cached tasks_key = {sizeof(struct long_tasks), build};

static int64_t blocking_ns(const struct long_task *task) { return interval_length(task->time) - LONG_TASK_NS; }

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct long_tasks *tasks = context_cached(ctx, &tasks_key);
    if (!tasks)
        return;
    VEC_EACH (task, tasks) {
        struct long_tasks_row *row = table_add(table);
        row->start_ns = context_time(ctx, task->time.start_ns);
        row->pid = table_label(table, worker_text(ctx->worker, task->pid));
        row->total_ns = interval_length(task->time);
        row->blocking_ns = blocking_ns(task);
        row->function = context_text(ctx, table, task->function);
        row->entry = context_text(ctx, table, task->entry);
        row->span = context_text(ctx, table, task->span);
    }
}

static const struct column columns[] = {LONG_TASKS_COLUMNS(COLUMN)};

const struct analysis long_tasks_analysis = {
    .table = {"long_tasks", "A web page's tasks that took more than 50 ms, and the function responsible for each.",
              TABLE_COLUMNS(columns), .largest_first = "total_ns",
              .when_empty = "a browser's trace with a task of more than 50 ms"},
    .needs = NEED_TRACE_SAMPLES,
    .digest = digest,
};

// ---- The rule

// The tasks of one function, or of one span if they have none.
struct task_group {
    const struct long_task *longest;
    int64_t count, blocking_ns;
};

static void add_finding(struct worker_context *ctx, struct table *table, const struct task_group *group)
{
    struct heap *heap = ctx->heap;
    const struct worker *worker = ctx->worker;
    const struct long_task *task = group->longest;
    struct bytes span = worker_text(worker, task->span);
    struct bytes subject = task->function ? worker_text(worker, task->function) : span;
    const char *entry = task->function && task->entry && task->entry != task->function
                            ? heap_format(heap, " It began in %s.", say_name(heap, worker_text(worker, task->entry)))
                            : "";
    finding_add(
        table, &(struct finding){
                   .kind = FINDING_long_task,
                   .worker = bytes_of(ctx->identity.worker),
                   .subject = subject,
                   .at_stake_ns = group->blocking_ns,
                   .whole_ns = interval_length(worker->extent),
                   .message = heap_format(heap, "%s blocks the page in %s. The longest takes %s, mostly in %s.%s",
                                          say_name(heap, subject), say_counted(heap, group->count, "long task"),
                                          say_duration(heap, interval_length(task->time)), say_name(heap, span), entry),
                   .advice = browser_advice(span),
                   .evidence = {"long_tasks"},
               });
}

static void digest_rule(struct worker_context *ctx, struct table *table)
{
    const struct long_tasks *tasks = context_cached(ctx, &tasks_key);
    if (!tasks)
        return;
    CLEANUP(map_deinit) struct map numbers = {.heap = ctx->heap};
    VEC(struct task_group) groups = {0};
    int64_t all_ns = 0;
    VEC_EACH (task, tasks) {
        struct task_group *group =
            map_item(&numbers, task->function ? task->function : task->span, &groups, (struct task_group){task});
        if (!group)
            return;
        group->count++;
        group->longest = blocking_ns(task) > blocking_ns(group->longest) ? task : group->longest;
        accumulate(&group->blocking_ns, blocking_ns(task));
        accumulate(&all_ns, blocking_ns(task));
    }
    VEC_EACH (group, &groups)
        if (all_ns > TOLERATED_BLOCKING_NS &&
            percent_cell(group->blocking_ns, all_ns) >= (int64_t)LEAST_PCT_OF_BLOCKING * 100)
            add_finding(ctx, table, group);
}

const struct analysis long_task_rule = {RULE(long_task), .needs = NEED_TRACE_SAMPLES, .digest = digest_rule};
