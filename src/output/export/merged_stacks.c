// Copies each worker's tree of call paths into the common one. Paths and frames are copied when a sample first needs
// them, and remembered by id, so a sample costs no walk up its stack.
#include "output/export/merged_stacks.h"

#include "analyze/spans/call_tree.h"

// One worker's tree on its way into the common one.
struct grafting {
    struct gathered *gathered;
    struct worker_context *ctx;
    unsigned rules;
    const struct pathtree *paths;
    const struct strpool *names;
    const struct stack_frame *frames; // what the paths are named by; if null, they are named by `names`
    uint32_t *stacks;                 // by path; 0 until it is needed
    uint32_t *frame_numbers;          // by a path's name, from 1
    VEC(uint32_t) pending;
    struct buffer text;
};

static uint32_t copy_text(struct grafting *g, uint32_t id)
{
    struct bytes text = strpool_get(g->names, id);
    if (g->rules & GATHER_ONE_LINE) {
        g->text.count = 0;
        buffer_add(&g->text, text);
        VEC_EACH (c, &g->text)
            *c = (char)(*c == ';' ? ':' : *c == '\n' || *c == '\r' ? ' ' : *c);
        text = bytes_trim(buffer_bytes(&g->text));
    }
    return strpool_intern(&g->gathered->strings, text);
}

static uint32_t graft_frame(struct grafting *g, uint32_t name)
{
    struct gathered *gathered = g->gathered;
    if (!g->frame_numbers[name]) {
        struct stack_frame own = g->frames ? g->frames[name] : (struct stack_frame){name, name, 0, 0};
        struct stack_frame frame = {.name = copy_text(g, own.name)};
        frame.name = frame.name ? frame.name : strpool_intern(&gathered->strings, BYTES(UNKNOWN_NAME));
        if (!(g->rules & GATHER_BY_NAME)) {
            frame.function = copy_text(g, own.function);
            frame.file = copy_text(g, own.file);
            frame.line = own.line;
        }
        g->frame_numbers[name] =
            strpool_intern(&gathered->frame_keys, (struct bytes){(const char *)&frame, sizeof frame});
        if (g->frame_numbers[name] > gathered->frames.count)
            vec_push(gathered->heap, &gathered->frames, frame);
    }
    return g->frame_numbers[name] - 1;
}

static void add_sample(struct grafting *g, struct stack_sample sample)
{
    struct gathered *gathered = g->gathered;
    if (!sample.weight)
        return;
    for (uint32_t at = sample.stack; at && !g->stacks[at] && vec_push(g->ctx->heap, &g->pending, at);)
        at = pathtree_node(g->paths, at).parent;
    while (g->pending.count) {
        uint32_t at = g->pending.items[--g->pending.count];
        struct path_node node = pathtree_node(g->paths, at);
        g->stacks[at] = pathtree_child(&gathered->stacks, g->stacks[node.parent], graft_frame(g, node.name));
    }
    sample.stack = g->stacks[sample.stack];
    sample.time_ns = context_time(g->ctx, sample.time_ns);
    if (vec_extend(gathered->heap, &gathered->weights, pathtree_size(&gathered->stacks)) &&
        vec_push(gathered->heap, &gathered->samples, sample))
        accumulate(&gathered->weights.items[sample.stack], sample.weight);
}

static bool start_grafting(struct grafting *g, const struct pathtree *paths, const struct strpool *names,
                           size_t name_count)
{
    g->paths = paths;
    g->names = names;
    g->stacks = HEAP_ARRAY(g->ctx->heap, uint32_t, pathtree_size(paths));
    g->frame_numbers = HEAP_ARRAY(g->ctx->heap, uint32_t, name_count);
    return g->stacks && g->frame_numbers;
}

static void add_sum(struct grafting *g, uint32_t path, uint32_t thread, int64_t weight)
{
    add_sample(g, (struct stack_sample){UNKNOWN, weight, path, thread, -1, false});
}

static void graft_samples(struct grafting *g)
{
    const struct worker *worker = g->ctx->worker;
    const struct samples *samples = &worker->samples;
    g->frames = samples->frames.items;
    if (!start_grafting(g, &samples->stacks, &worker->strings, samples->frames.count))
        return;
    VEC_EACH (sample, &samples->list)
        add_sample(g, *sample);
    for (size_t i = 0; !samples->list.count && i < samples->weights.count; i++)
        add_sum(g, samples->weights.items[i].stack, samples->weights.items[i].thread, samples->weights.items[i].weight);
}

static void graft_spans(struct grafting *g)
{
    const struct call_tree *tree = context_call_tree(g->ctx);
    if (!tree || !start_grafting(g, &tree->paths, &tree->names, strpool_size(&tree->names)))
        return;
    for (uint32_t path = 1; path < tree->totals.count; path++)
        add_sum(g, path, 0, max_i64(tree->totals.items[path].self_ns, 0));
}

// A file that sums up a run has each path's mean over its ranks, and no self time.
static void graft_spreads(struct grafting *g)
{
    const struct worker *worker = g->ctx->worker;
    const struct totals *totals = &worker->totals;
    int64_t *self_ns = HEAP_ARRAY(g->ctx->heap, int64_t, totals->spreads.count);
    if (!self_ns || !start_grafting(g, &totals->paths, &worker->strings, strpool_size(&worker->strings)))
        return;
    for (uint32_t path = 1; path < totals->spreads.count; path++) {
        const struct path_spread *spread = &totals->spreads.items[path];
        self_ns[path] = multiply_saturating(max_i64(spread->mean_ns, 0), max_i64(spread->ranks, 1));
        accumulate(&self_ns[pathtree_node(&totals->paths, path).parent], -self_ns[path]);
    }
    for (uint32_t path = 1; path < totals->spreads.count; path++)
        add_sum(g, path, 0, max_i64(self_ns[path], 0));
}

static struct error *check_fit(const struct gathered *gathered, const struct samples *samples, enum weight_unit unit,
                               unsigned rules)
{
    if (samples->stackless)
        return error_new("it has counts for each function, but no stacks. Record it with stackprof's `raw: true`");
    if (rules & GATHER_ONLY_COUNTS && unit != WEIGHT_SAMPLES)
        return error_new(
            "its unit is %s, but this format holds only single samples. pprof, speedscope and folded hold any weight",
            weight_unit_word(unit));
    if (gathered->weights.count && unit != gathered->unit)
        return error_new(
            "its unit is %s, which cannot be added to the %s of those before it. Choose with --run or --worker",
            weight_unit_word(unit), weight_unit_word(gathered->unit));
    bool negative = false;
    VEC_EACH (weight, &samples->weights)
        negative |= weight->weight < 0;
    VEC_EACH (sample, &samples->list)
        negative |= sample->weight < 0;
    return negative && !(rules & GATHER_NEGATIVE) ? error_new("it has negative weights, which only pprof can hold")
                                                  : NULL;
}

static void add_origin(struct gathered *gathered, const struct worker *worker)
{
    struct sample_origin own = worker->samples.origin, *origin = &gathered->origin;
    if (gathered->weights.count) {
        accumulate(&origin->lost_count, own.lost_count);
        origin->period_ns = origin->period_ns == own.period_ns ? own.period_ns : 0;
        return;
    }
    *origin = own;
    uint32_t *texts[] = {&origin->event, &origin->host, &origin->kernel, &origin->recorder_version};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = strpool_intern(&gathered->strings, worker_text(worker, *texts[i]));
    if (!worker->samples.weights.count)
        origin->event = strpool_intern(&gathered->strings, BYTES("self_time"));
}

struct error *gathered_add(struct gathered *gathered, struct export *export, struct worker_context *ctx, unsigned rules)
{
    const struct worker *worker = ctx->worker;
    bool sampled = worker->samples.weights.count;
    enum weight_unit unit = sampled ? worker->samples.unit : WEIGHT_NS;
    gathered->heap = gathered->strings.heap = gathered->frame_keys.heap = gathered->stacks.heap = export->heap;
    gathered->samples.count = 0;
    gathered->met_experiment |= worker->trials.measurements.count > 0;
    struct error *err = check_fit(gathered, &worker->samples, unit, rules);
    if (err)
        return error_prefix(err, "%s", worker->file);
    gathered->unit = unit;
    add_origin(gathered, worker);
    struct grafting grafting = {.gathered = gathered, .ctx = ctx, .rules = rules, .text.heap = ctx->heap};
    if (sampled)
        graft_samples(&grafting);
    else if (worker->totals.spreads.count)
        graft_spreads(&grafting);
    else
        graft_spans(&grafting);
    return heap_failed(export->heap) || heap_failed(ctx->heap) ? error_prefix(error_no_memory(), "%s", worker->file)
                                                               : NULL;
}

struct error *gathered_check(const struct gathered *gathered)
{
    if (!gathered->weights.count && gathered->met_experiment)
        return error_new("an experiment's stacks and traces are in its folders data/DEVICE/SUBJECT; name one of those");
    return gathered->weights.count ? NULL
                                   : error_new("the input has neither stack samples nor spans that take any time");
}

void gathered_frames(const struct gathered *gathered, uint32_t stack, struct frame_list *list)
{
    size_t depth = list->count = 0;
    for (uint32_t at = stack; at; at = pathtree_node(&gathered->stacks, at).parent)
        depth++;
    if (!vec_reserve(gathered->heap, list, depth))
        return;
    list->count = depth;
    for (uint32_t at = stack; at; at = pathtree_node(&gathered->stacks, at).parent)
        list->items[--depth] = pathtree_node(&gathered->stacks, at).name;
}

struct name_parts gathered_name_parts(const struct gathered *gathered, const struct stack_frame *frame)
{
    struct bytes name = gathered_text(gathered, frame->name), file = gathered_text(gathered, frame->file);
    struct name_parts parts = {name, BYTES("")};
    struct bytes function = name;
    if (file.size && bytes_drop_suffix(&function, file.data) && bytes_drop_suffix(&function, " - ") && function.size)
        parts = (struct name_parts){function, file};
    if (!frame->function && bytes_is(parts.function, UNKNOWN_NAME))
        parts.function.size = 0;
    return parts;
}
