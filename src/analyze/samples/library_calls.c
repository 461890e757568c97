// Each stack belongs to the last place at which it leaves the user's code, whatever its thread and root, so no weight
// counts twice. One pass down the tree of frames finds that place for every node.
#include "analyze/samples/library_calls.h"

#include "analyze/samples/functions.h"
#include "analyze/samples/stack_tree.h"
#include "frameworks/languages/frames.h"

// ---- By line, work and leaf

struct frame_facts {
    bool is_user, is_bare, is_managed, locks_as_leaf;
    uint8_t work;
};

static uint32_t function_of(const struct stack_frame *frame) { return frame->function ? frame->function : frame->name; }

static struct frame_facts facts_of(const struct worker *worker, const struct stack_frame *frame)
{
    struct bytes function = worker_text(worker, function_of(frame)), file = worker_text(worker, frame->file);
    bool is_idle = function_is_idle(function), is_user = !is_idle && frame_owner(function, file) == OWNER_USER;
    return (struct frame_facts){.is_user = is_user,
                                .is_bare = !file.size && frame_language(function, file) == LANGUAGE_UNKNOWN,
                                .locks_as_leaf = !is_user && frame_locks_as_leaf(function),
                                .is_managed = frame_is_managed(function, file),
                                .work = is_idle   ? WORK_WAIT
                                        : is_user ? WORK_OTHER
                                                  : frame_work(function, file)};
}

// By frame; null if all are the user's.
static struct frame_facts *classify_frames(struct worker_context *ctx)
{
    const struct samples *samples = &ctx->worker->samples;
    struct frame_facts *facts = HEAP_ARRAY(ctx->heap, struct frame_facts, samples->frames.count);
    uint32_t *last = HEAP_ARRAY(ctx->heap, uint32_t, strpool_size(&ctx->worker->strings)); // by name: a frame, from 1
    if (!facts || !last)
        return NULL;
    bool has_library = false, has_managed = false;
    for (uint32_t i = 0; i < samples->frames.count; i++) {
        const struct stack_frame *frame = &samples->frames.items[i];
        uint32_t like = last[frame->name];
        facts[i] = like && samples->frames.items[like - 1].file == frame->file ? facts[like - 1]
                                                                               : facts_of(ctx->worker, frame);
        last[frame->name] = i + 1;
        has_managed |= facts[i].is_managed;
    }
    for (size_t i = 0; i < samples->frames.count; i++) {
        facts[i].is_user &= !(has_managed && facts[i].is_bare);
        has_library |= !facts[i].is_user;
    }
    heap_free(ctx->heap, last);
    return has_library ? facts : NULL;
}

// A stack's way out of the user's code.
struct exit {
    uint32_t node; // the first that is not the user's; 0 while the stack is in the user's code
    uint32_t work;
};

struct site_weight {
    uint32_t caller, callee; // frames, from 1
    uint32_t work, leaf;     // the leaf's name
    int64_t total, callbacks;
};

struct site_sums {
    struct map sites, places;
    uint32_t site_count;
    VEC(struct site_weight) weights;
};

static struct site_weight *weight_at(struct site_sums *sums, const struct stack_node *nodes, struct exit exit,
                                     uint32_t leaf)
{
    uint32_t above = nodes[exit.node].parent;
    struct site_weight fresh = {above ? nodes[above].name + 1 : 0, nodes[exit.node].name + 1, exit.work, leaf, 0, 0};
    uint64_t *site = map_at(&sums->sites, map_pair(fresh.caller, fresh.callee));
    *site = *site ? *site : ++sums->site_count;
    return map_item(&sums->places, map_pair((uint32_t)*site * (WORK_COLLECTION + 1) + exit.work, leaf), &sums->weights,
                    fresh);
}

static void add_site(struct worker_context *ctx, struct table *table, const struct site_weight *weight)
{
    const struct stack_frame *frames = ctx->worker->samples.frames.items, *callee = &frames[weight->callee - 1];
    struct stack_frame caller = weight->caller ? frames[weight->caller - 1] : (struct stack_frame){0};
    struct call_sites_row *row = table_add(table);
    row->caller = context_text(ctx, table, caller.name);
    row->function = context_text(ctx, table, function_of(&caller));
    row->file = context_text(ctx, table, caller.file);
    row->line = caller.line > 0 ? caller.line : UNKNOWN;
    row->callee = context_text(ctx, table, callee->name);
    row->callee_function = context_text(ctx, table, function_of(callee));
    row->work = weight->work;
    row->leaf = context_text(ctx, table, weight->leaf);
    row->total = weight->total;
    row->callbacks = weight->callbacks;
    row->unit = context_weight_unit(ctx, table);
}

static void digest_sites(struct worker_context *ctx, struct table *table)
{
    const struct samples *samples = &ctx->worker->samples;
    struct frame_facts *facts = samples->weights.count && !samples->stackless ? classify_frames(ctx) : NULL;
    const struct stack_tree *tree = facts ? context_frame_tree(ctx) : NULL;
    struct exit *exits = tree ? HEAP_ARRAY(ctx->heap, struct exit, tree->nodes.count) : NULL;
    if (!exits)
        return;
    const struct stack_node *nodes = tree->nodes.items;
    struct site_sums sums = {.sites.heap = ctx->heap, .places.heap = ctx->heap};
    for (uint32_t i = 1; i < tree->nodes.count; i++) {
        struct frame_facts frame = facts[nodes[i].name];
        struct exit above = exits[nodes[i].parent];
        struct site_weight *weight;
        if (!frame.is_user) {
            exits[i] = (struct exit){above.node ? above.node : i, frame.work > above.work ? frame.work : above.work};
            struct exit end = {exits[i].node, frame.locks_as_leaf ? WORK_LOCK : exits[i].work};
            if (nodes[i].self && (weight = weight_at(&sums, nodes, end, samples->frames.items[nodes[i].name].name)))
                accumulate(&weight->total, nodes[i].self);
        } else if (above.node && nodes[i].total &&
                   (weight = weight_at(&sums, nodes, (struct exit){above.node, 0}, 0))) {
            accumulate(&weight->callbacks, nodes[i].total);
        }
    }
    VEC_EACH (weight, &sums.weights)
        add_site(ctx, table, weight);
    map_deinit(&sums.sites);
    map_deinit(&sums.places);
    vec_free(ctx->heap, &sums.weights);
    heap_free(ctx->heap, exits);
    heap_free(ctx->heap, facts);
}

static const struct column sites_columns[] = {CALL_SITES_COLUMNS(COLUMN)};

const struct analysis call_sites_analysis = {
    .table = {"call_sites", "The weights of `library_calls`.", TABLE_COLUMNS(sites_columns), .largest_first = "total"},
    .digest = digest_sites,
    .across_workers = true,
    .internal = true,
};

// ---- By caller and callee

struct call_sum {
    const struct call_sites_row *first;
    int64_t total, callbacks, by_work[WORK_COLLECTION + 1];
    int64_t line, line_weight;
};

static void conclude_calls(const struct run_context *run, struct table *table)
{
    const struct table *sites = run->input(run, &call_sites_analysis, true);
    int64_t whole = functions_whole(run->input(run, &functions_analysis, false));
    CLEANUP(map_deinit) struct map places = {.heap = run->heap}, lines = {.heap = run->heap};
    VEC(struct call_sum) sums = {0};
    TABLE_EACH (const struct call_sites_row, site, sites) {
        uint64_t key = map_pair(site->caller == UNKNOWN ? 0 : (uint32_t)site->caller, (uint32_t)site->callee);
        struct call_sum *sum = map_item(&places, key, &sums, (struct call_sum){.first = site, .line = UNKNOWN});
        if (!sum || site->work < 0 || site->work > WORK_COLLECTION)
            continue;
        accumulate(&sum->total, site->total);
        accumulate(&sum->callbacks, site->callbacks);
        accumulate(&sum->by_work[site->work], site->total);
        if (site->line == UNKNOWN)
            continue;
        int64_t *at_line = (int64_t *)map_at(&lines, map_pair((uint32_t)(sum - sums.items), (uint32_t)site->line));
        accumulate(at_line, site->total);
        if (*at_line > sum->line_weight) {
            sum->line = site->line;
            sum->line_weight = *at_line;
        }
    }
    VEC_EACH (sum, &sums) {
        if (!sum->total)
            continue;
        struct library_calls_row *row = table_add(table);
        row->caller = table_intern(table, table_text(sites, sum->first->caller));
        row->line = sum->line;
        row->callee = table_intern(table, table_text(sites, sum->first->callee));
        row->total = sum->total;
        row->total_pct = percent_cell(sum->total, whole);
        row->collection = sum->by_work[WORK_COLLECTION];
        row->allocation = sum->by_work[WORK_ALLOCATION];
        row->lock = sum->by_work[WORK_LOCK];
        row->wait = sum->by_work[WORK_WAIT];
        row->callbacks = sum->callbacks;
        row->unit = table_intern(table, table_text(sites, sum->first->unit));
    }
}

static const struct column calls_columns[] = {LIBRARY_CALLS_COLUMNS(COLUMN)};

const struct analysis library_calls_analysis = {
    .table = {"library_calls", "Where the user's own code calls a library or the runtime, in sampled stacks.",
              "A stack is counted at its innermost call from the user's code into a library, on any thread. A frame's "
              "file, or else its name, decides whether it is the user's code.",
              TABLE_COLUMNS(calls_columns), .largest_first = "total",
              .when_empty = "stack samples with frames of a library or the runtime"},
    .conclude = conclude_calls,
    .inputs = (const struct analysis *const[]){&functions_analysis, NULL},
    .merged_inputs = (const struct analysis *const[]){&call_sites_analysis, NULL},
};
