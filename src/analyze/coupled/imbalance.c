// Finds the regions whose slowest PET is far above the mean, and holds the rule that tells what each is: a serial
// section, one slow step, a ramp, or a slow PET.
#include "analyze/coupled/imbalance.h"

#include "analyze/findings/rule.h"
#include "model/nest.h"

// ---- Where the imbalances are

#define LEAST_SHARE_OF_RUN 0.05
#define LEAST_RATIO_TO_MEAN 1.2
// A culprit has a few PETs far above the rest. A region that waits for one has a few far below.
#define MOST_SHORTFALL_PER_EXCESS 1.5
#define LEAST_SHARE_IN_CHILD 0.75

static struct imbalance imbalance_at(const struct coupled_run *run, uint32_t id)
{
    const struct coupled_path *path = &run->paths[id];
    int64_t pets = path->parsed.component.size ? path->pets : max_i64(path->pets, run->paths[path->parent].pets);
    int64_t mean_ns = (int64_t)(path->sum_ns / pets);
    return (struct imbalance){id, mean_ns, path->most.ns - mean_ns, pets};
}

static bool is_flagged(const struct coupled_run *run, struct imbalance imbalance)
{
    const struct coupled_path *path = &run->paths[imbalance.path];
    double excess_ns = (double)imbalance.excess_ns, mean_ns = (double)imbalance.mean_ns;
    double least_ns = imbalance.pets > path->pets ? 0 : (double)path->least.ns;
    return !path->has_phase_child && excess_ns > 0 && excess_ns >= LEAST_SHARE_OF_RUN * (double)run->run_ns &&
           (double)path->most.ns >= LEAST_RATIO_TO_MEAN * mean_ns &&
           mean_ns - least_ns <= MOST_SHORTFALL_PER_EXCESS * excess_ns;
}

struct imbalance_node {
    struct imbalance own;
    uint32_t worst_child; // of those that are slowest on the same PET
    bool settled;         // it is flagged, or inside a path that is
};

// Takes the outermost paths that are flagged, and moves each down to the child that has most of its excess.
struct imbalances imbalances_of(const struct coupled_run *run)
{
    struct imbalances found = {0};
    struct imbalance_node *nodes = HEAP_ARRAY(run->heap, struct imbalance_node, run->path_count);
    for (uint32_t id = 1; nodes && id < run->path_count; id++) {
        const struct coupled_path *path = &run->paths[id];
        struct imbalance_node *node = &nodes[id], *parent = &nodes[path->parent];
        if (!path->in_run || path->waiting)
            continue;
        node->own = imbalance_at(run, id);
        if (path->most.pet == run->paths[path->parent].most.pet &&
            node->own.excess_ns > nodes[parent->worst_child].own.excess_ns)
            parent->worst_child = id;
        node->settled = parent->settled || (is_flagged(run, node->own) && vec_push(run->heap, &found, node->own));
    }
    VEC_EACH (imbalance, &found) {
        double least_ns = LEAST_SHARE_IN_CHILD * (double)imbalance->excess_ns;
        for (uint32_t child;
             (child = nodes[imbalance->path].worst_child) && (double)nodes[child].own.excess_ns >= least_ns;)
            *imbalance = nodes[child].own;
    }
    heap_free(run->heap, nodes);
    return found;
}

enum { LEAST_CALLS = 4, LEAST_RATIO_TO_OTHER_CALLS = 5, LEAST_PETS_OF_A_RAMP = 5 };
#define LEAST_CORRELATION 0.9

// An imbalance, with what is needed to put it in words.
struct imbalance_evidence {
    const struct run_context *ctx;
    const struct coupled_run *run;
    struct heap *heap;
    struct imbalance imbalance;
    const struct coupled_path *path;
    const char *name, *pet;
};

// ---- Which call was slow

struct call_search {
    const struct coupled_run *run;
    uint32_t path;
    int64_t number; // of the longest call, from 1; 0 if the trace has no calls
    const char *date;
};

// Whether a name is the one in a path, where ';' is written ':'.
static bool spells(struct bytes in_path, struct bytes name)
{
    for (size_t i = 0; in_path.size == name.size && i < name.size; i++)
        if (in_path.data[i] != (name.data[i] == ';' ? ':' : name.data[i]))
            return false;
    return in_path.size == name.size;
}

static void find_longest_call(struct worker_context *ctx, void *context)
{
    struct call_search *search = context;
    const struct worker *worker = ctx->worker;
    const struct coupled_run *run = search->run;
    if (!worker->trace.span_count)
        return;
    const struct track *track = worker->trace.tracks.items;
    uint32_t *parents = nest_parents(ctx->heap, track);
    uint32_t *next =
        HEAP_ARRAY(ctx->heap, uint32_t, run->path_count); // by path: its child on the way to the one sought
    uint32_t *paths = HEAP_ARRAY(ctx->heap, uint32_t,
                                 track->spans.count); // by span: its path if it is on that way, else the one sought
    if (!parents || !next || !paths)
        return;
    for (uint32_t id = search->path; id; id = run->paths[id].parent)
        next[run->paths[id].parent] = id;
    const struct span *longest = NULL;
    for (int64_t i = 0, count = 0; i < (int64_t)track->spans.count; i++) {
        const struct span *span = &track->spans.items[i];
        uint32_t wanted = next[parents[i] == NO_SPAN ? 0 : paths[parents[i]]];
        bool fits = wanted && spells(run->paths[wanted].name, worker_text(worker, span->name));
        paths[i] = fits ? wanted : search->path;
        if (!fits || wanted != search->path)
            continue;
        count++;
        if (!longest || span_length(span) > span_length(longest)) {
            longest = span;
            search->number = count;
        }
    }
    uint32_t date = 0;
    VEC_EACH (mark, &worker->trace.timeline.marks)
        if (longest && mark->kind == MARK_INSTANT && mark->time_ns <= longest->start_ns)
            date = mark->name;
    search->date = date ? heap_text(run->heap, worker_text(worker, date)) : NULL;
}

static const char *which_call(const struct imbalance_evidence *seen)
{
    struct call_search search = {seen->run, seen->imbalance.path, 0, NULL};
    seen->ctx->borrow(seen->ctx, bytes_of(seen->pet), NEED_TIMELINE, find_longest_call, &search);
    if (!search.number)
        return "Record with ESMF_RUNTIME_TRACE=ON to see which call it is.";
    return heap_format(seen->heap, "That is step %lld%s%s.", (long long)search.number,
                       search.date ? ", at the model's time " : "", search.date ? search.date : "");
}

// ---- The kinds of finding. Each returns whether it fits, and if so fills in the finding.

static bool serial_section(const struct imbalance_evidence *seen, struct finding *finding)
{
    if (seen->path->pets > 1)
        return false;
    finding->kind = FINDING_serial_section;
    finding->message = heap_format(seen->heap, "Of %s, only PET %s runs %s, for %s. The others wait for it later on.",
                                   say_counted(seen->heap, seen->imbalance.pets, "PET"), seen->pet, seen->name,
                                   say_duration(seen->heap, seen->path->most.ns));
    finding->advice = "Share that work among the component's PETs, or do it less often. If it is output, write in "
                      "parallel or on dedicated PETs.";
    return true;
}

static bool slow_step(const struct imbalance_evidence *seen, struct finding *finding)
{
    const struct coupled_path *path = seen->path;
    if (path->most.calls < LEAST_CALLS || path->longest_ns == UNKNOWN)
        return false;
    int64_t others_ns = max_i64(path->most.ns - path->longest_ns, 0) / (path->most.calls - 1);
    if (path->longest_ns - others_ns < seen->imbalance.excess_ns / 2 ||
        path->longest_ns / LEAST_RATIO_TO_OTHER_CALLS < others_ns)
        return false;
    finding->kind = FINDING_slow_step;
    finding->message =
        heap_format(seen->heap, "On PET %s one of %s of %s takes %s; the others take %s on average. %s", seen->pet,
                    say_counted(seen->heap, path->most.calls, "call"), seen->name,
                    say_duration(seen->heap, path->longest_ns), say_duration(seen->heap, others_ns), which_call(seen));
    finding->advice =
        "Look at what that PET does only then, such as reading a file, writing a restart or setting up "
        "on first use. If a second run is not slow in the same step, the node or the file system stalled.";
    finding->evidence.table = "regions";
    finding->evidence.worker = finding->worker;
    return true;
}

// Pearson's correlation of a PET's number with its total. NaN if it cannot be told.
static double correlation(const struct coupled_path *path)
{
    double n = (double)path->pets, sum_y = (double)path->sum_ns;
    return (n * path->sum_xy - path->sum_x * sum_y) /
           sqrt((n * path->sum_xx - path->sum_x * path->sum_x) * (n * path->sum_yy - sum_y * sum_y));
}

static bool ramp(const struct imbalance_evidence *seen, struct finding *finding)
{
    const struct coupled_path *path = seen->path;
    double r = path->pets >= LEAST_PETS_OF_A_RAMP ? correlation(path) : 0;
    if (!isfinite(r) || fabs(r) < LEAST_CORRELATION)
        return false;
    finding->kind = FINDING_ramp;
    finding->message = heap_format(
        seen->heap, "Over %s, the time in %s %s with the PET's number: it is %s on PET %lld and %s on PET %s.",
        say_counted(seen->heap, path->pets, "PET"), seen->name, r > 0 ? "rises" : "falls",
        say_duration(seen->heap, path->least.ns), (long long)path->least.pet, say_duration(seen->heap, path->most.ns),
        seen->pet);
    finding->advice = "Suspect the decomposition: the cost of a cell varies across the grid. Weight the cells by their "
                      "cost, or assign smaller blocks to the PETs round-robin.";
    return true;
}

static void slow_worker(const struct imbalance_evidence *seen, struct finding *finding)
{
    const struct pet_layouts_row *row = coupled_pet(seen->run, seen->path->most.pet);
    struct bytes host = table_text(seen->run->layouts, row ? row->host : UNKNOWN);
    int64_t other_count = seen->imbalance.pets - 1;
    __int128 others_ns = other_count ? (seen->path->sum_ns - seen->path->most.ns) / other_count : 0;
    finding->kind = FINDING_slow_worker;
    finding->message = heap_format(
        seen->heap, "PET %s%s%s%s spends %s in %s, against a mean of %s on %s, and so holds up its component.",
        seen->pet, host.size ? ", on " : "", say_name(seen->heap, host), host.size ? "," : "",
        say_duration(seen->heap, seen->path->most.ns), seen->name,
        say_duration(seen->heap, others_ns > 0 ? (int64_t)others_ns : 0),
        say_counted(seen->heap, other_count, "other PET"));
    finding->advice = "Run again on other nodes. If the same PET is slow, its part of the grid has more work: give it "
                      "fewer cells. If not, check that node, and that each PET is bound to a core of its own.";
}

static void add_finding(const struct imbalance_evidence *seen, struct table *table)
{
    struct finding finding = {.worker = bytes_of(seen->pet),
                              .subject = coupled_path_text(seen->run, seen->imbalance.path),
                              .at_stake_ns = seen->imbalance.excess_ns,
                              .whole_ns = seen->run->run_ns,
                              .evidence = {"balance", .match = seen->path->name}};
    if (!serial_section(seen, &finding) && !slow_step(seen, &finding) && !ramp(seen, &finding))
        slow_worker(seen, &finding);
    finding.message = heap_format(seen->heap, "%s%s", finding.message, coupled_caveat(seen->run));
    finding_add(table, &finding);
}

// "ATM's convection", as a region's name alone may be in several components.
static const char *name_of(const struct coupled_run *run, const struct coupled_path *path)
{
    const struct coupled_path *phase = &run->paths[path->work_phase];
    const char *name = say_name(run->heap, path->name);
    if (!path->work_phase || phase == path)
        return name;
    if (bytes_is(phase->parsed.label, "RunPhase1") || bytes_is(phase->parsed.label, "Run 1"))
        return heap_format(run->heap, "%s's %s", say_name(run->heap, phase->parsed.component), name);
    return heap_format(run->heap, "%s (in %s)", name, say_name(run->heap, phase->name));
}

static void conclude(const struct run_context *ctx, struct table *table)
{
    struct coupled_run run;
    if (!coupled_run_of(ctx, &run))
        return;
    struct imbalances imbalances = imbalances_of(&run);
    VEC_EACH (imbalance, &imbalances) {
        const struct coupled_path *path = &run.paths[imbalance->path];
        const char *pet = heap_format(run.heap, "%lld", (long long)path->most.pet);
        add_finding(&(struct imbalance_evidence){ctx, &run, run.heap, *imbalance, path, name_of(&run, path), pet},
                    table);
    }
}

const struct analysis pet_imbalance_rule = {RULE(pet_imbalance), .conclude = conclude, COUPLED_INPUTS};
