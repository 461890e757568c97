// `slow_worker`: a rank, a host or a few ranks are steadily slower than their peers, which do the same work.
// `uneven_work`: which of them is the slow one changes from meeting to meeting.
#include "analyze/causes/blame.h"
#include "analyze/causes/medians.h"
#include "analyze/replay/even.h"

enum { SLOW_PCT = 105, STEADY_PCT = 80, MOST_TRIED = 2 };

static const double nearly_all = 0.85; // of a cost, for a `whatif` on its subject to show the gain
static const double all_but_noise = 0.95;

// ---- Words

// The host that has all of the members and no others; or empty.
static struct bytes host_of(const struct model *model, const struct proposal *cause)
{
    struct bytes host = model->job->members.items[cause->worst].host;
    size_t count = 0;
    for (size_t i = 0; cause->members && i < model->members.count; i++) {
        if (cause->members[i] != bytes_equal(model->job->members.items[i].host, host))
            return BYTES("");
        count += cause->members[i];
    }
    return count > 1 ? host : BYTES("");
}

static enum advice_topic topic_of(const struct search *search, const struct subject *subject)
{
    if (!subject->on_host)
        return ADVICE_SLOW_DEVICE;
    for (size_t i = 0; subject->paths && i < search->model->paths.count; i++)
        if (subject->paths[i] && search->model->paths.items[i].kind == WORK_LOADER)
            return ADVICE_SLOW_LOADER_OF_RANK;
    return subject->is_untraced ? ADVICE_UNTRACED_ON_RANK : ADVICE_SLOW_HOST;
}

// What else is slower there is noise. Without it the finding's gain is the one that its `whatif` gives.
static void keep_to_subject(const struct search *search, struct proposal *cause, const struct subject *subject,
                            double factor)
{
    const struct model *model = search->model;
    struct replay replay = search->replay; // its arrays are scratch
    for (uint32_t i = 0; i < model->uses.count; i++) {
        const struct use *use = &model->uses.items[i];
        enum work_kind kind = path_of_use(model, i)->kind;
        bool is_slow = subject->paths[use->path] && cause->members[use->member] &&
                       work_is_on_host(kind) == subject->on_host && kind < WORK_TRANSFER;
        cause->change.by_use[i] = is_slow ? (float)factor : 1;
    }
    replay_run(&replay, &cause->change);
    cause->gain_ns = search->step_ns - replay_step_ns(&replay);
}

static const char *describe_slow_worker(const struct search *search, struct proposal *cause, struct finding *finding)
{
    const double least_focus = 1.2;
    struct heap *heap = search->heap;
    struct subject subject = subject_of(search, cause, false);
    struct bytes host = host_of(search->model, cause);
    bool is_whole = !subject.name.size || (subject.focus < least_focus && subject.share < nearly_all);
    is_whole &= !subject.is_untraced;
    struct subject_time time =
        time_within(search, cause, cause->worst, is_whole ? NULL : subject.paths, subject.on_host);
    const char *who = say_members(search, cause->members);
    if (host.size)
        who = heap_format(heap, "%s, the ranks of %s,", who, say_name(heap, host));
    const char *what = !is_whole         ? say_subject(search, &subject)
                       : subject.on_host ? "work on the host"
                                         : "work on the device";
    finding->subject = is_whole ? BYTES("") : subject.name;
    finding->message =
        heap_format(heap, "%s %s the others back%s: %s takes %s there, against %s on %s peers%s.", who,
                    say_verb(search, cause->members, "holds", "hold"), cause->saved_ns ? " now and then" : "", what,
                    heap_format(heap, "%s%s", say_each_step(search, time.now_ns), cause->saved_ns ? " on average" : ""),
                    say_time(heap, time.mended_ns), say_verb(search, cause->members, "its", "their"),
                    is_whole ? ", and no single op stands out" : "");
    enum advice_topic topic = topic_of(search, &subject);
    finding->advice = search_advice(search, cause->saved_ns && topic == ADVICE_SLOW_HOST ? ADVICE_PAUSES : topic);
    finding->evidence =
        (struct evidence){"finding_workers", .match = subject.is_untraced ? BYTES("") : finding->subject};
    double factor = time.now_ns > 0 ? time.mended_ns / time.now_ns : 1;
    if (is_whole && !cause->saved_ns)
        finding->whatif = whatif_option(search, subject.on_host ? "--host" : "--device", factor, cause->members);
    else if (!subject.is_untraced && subject.share >= nearly_all)
        finding->whatif = whatif_scale(search, subject.name, factor, cause->members);
    if (finding->whatif && !is_whole && !cause->saved_ns && subject.share >= all_but_noise && !heap_failed(heap))
        keep_to_subject(search, cause, &subject, rounded_factor(factor));
    return "At the speed of the other workers";
}

// ---- Steadily slow

struct peer_search {
    struct search *search;
    double *usual_ns;  // by use: the median of its path over the member's peers
    double *bounds_ns; // by member: the most that mending it could gain
    double *weights;   // by path: how much of the suspect's excess in it counts
};

static double excess_ns(const struct peer_search *peers, uint32_t use)
{
    const struct model *model = peers->search->model;
    double own_ns = model->uses.items[use].own_ns;
    bool is_slow = 100 * own_ns > SLOW_PCT * peers->usual_ns[use] && path_of_use(model, use)->kind < WORK_TRANSFER;
    return is_slow ? own_ns - peers->usual_ns[use] : 0;
}

static double weighted_excess_ns(const struct peer_search *peers, const struct member *member, const double *weights)
{
    double sum_ns = 0;
    for (uint32_t use = member->first_use; use < member->end_use; use++)
        sum_ns += excess_ns(peers, use) * weights[peers->search->model->uses.items[use].path];
    return sum_ns;
}

static bool is_steady(const struct peer_search *peers, const struct member *member)
{
    const struct model *model = peers->search->model;
    double *sums_ns = HEAP_ARRAY(model->heap, double, member->end_step - member->first_step), usual_ns = 0;
    if (!sums_ns)
        return false;
    for (uint32_t use = member->first_use; use < member->end_use; use++)
        usual_ns += excess_ns(peers, use) > 0 ? peers->usual_ns[use] * peers->weights[model->uses.items[use].path] : 0;
    EACH_NODE (node, model, member)
        if (node_is_counted(model, node))
            EACH_PART (part, node)
                if (excess_ns(peers, model->part_uses[part]) > 0)
                    sums_ns[node->step - member->first_step] +=
                        model->parts_ns[part] * peers->weights[model->uses.items[model->part_uses[part]].path];
    double least_ns = usual_ns + weighted_excess_ns(peers, member, peers->weights) / 4;
    uint64_t slow_steps = 0;
    for (uint32_t step = member->first_step; step < member->end_step; step++)
        slow_steps += model->steps.items[step].counted && sums_ns[step - member->first_step] >= least_ns;
    heap_free(model->heap, sums_ns);
    return 100 * slow_steps >= STEADY_PCT * (uint64_t)member->counted_steps;
}

// A path counts as far as it is critical: a slow host that runs ahead of its device is no cause.
static void weigh_paths(struct peer_search *peers, const struct member *suspect, bool only_its_own)
{
    const struct search *search = peers->search;
    const struct model *model = search->model;
    memset(peers->weights, 0, model->paths.count * sizeof *peers->weights);
    for (uint32_t i = suspect->first_use; i < suspect->end_use; i++) {
        const struct use *use = &model->uses.items[i];
        double share = use->own_ns > 0 ? fmin(search->critical_ns[use->path] / use->own_ns, 1) : 0;
        bool is_marked = excess_ns(peers, i) > use->own_ns / 10;
        peers->weights[use->path] = is_marked || !only_its_own ? share : 0;
    }
}

// With the suspect go those that are nearly as slow, as mending it alone would gain little. Those of its host need
// less.
static void offer_suspect(struct peer_search *peers, uint32_t suspect, double least_share)
{
    struct search *search = peers->search;
    const struct model *model = search->model;
    const struct job_member *known = model->job->members.items;
    struct proposal cause = {FINDING_slow_worker, .members = HEAP_ARRAY(search->heap, bool, model->members.count),
                             .worst = suspect, .describe = describe_slow_worker};
    float *factors = change_uses(model, &cause.change);
    double most_ns = weighted_excess_ns(peers, &model->members.items[suspect], peers->weights);
    for (uint32_t i = 0; factors && cause.members && i < model->members.count; i++) {
        const struct member *member = &model->members.items[i];
        bool same_host = known[i].host.size && bytes_equal(known[i].host, known[suspect].host);
        double least_ns = most_ns * least_share * (same_host ? 0.8 : 1);
        if (i != suspect &&
            (most_ns <= 0 || weighted_excess_ns(peers, member, peers->weights) < least_ns || !is_steady(peers, member)))
            continue;
        cause.members[i] = true;
        for (uint32_t use = member->first_use; use < member->end_use; use++)
            if (excess_ns(peers, use) > 0)
                factors[use] = (float)(peers->usual_ns[use] / model->uses.items[use].own_ns);
    }
    // Where most peers are slow, each in its own way, none is the cause.
    int64_t balance = 0;
    for (size_t i = 0; cause.members && i < model->members.count; i++)
        if (model->members.items[i].peers == model->members.items[suspect].peers)
            balance += cause.members[i] ? 1 : -1;
    cause.gain_ns = balance > 0 ? -1 : 0;
    search_offer(search, &cause);
}

static uint32_t take_likeliest(struct peer_search *peers)
{
    uint32_t best = 0;
    for (uint32_t i = 1; i < peers->search->model->members.count; i++)
        best = peers->bounds_ns[i] > peers->bounds_ns[best] ? i : best;
    return best;
}

void offer_slow_worker(struct search *search)
{
    const struct model *model = search->model;
    if (model->members.count < 2)
        return;
    struct peer_search peers = {search, medians_among_peers(model),
                                HEAP_ARRAY(search->heap, double, model->members.count),
                                HEAP_ARRAY(search->heap, double, model->paths.count)};
    if (heap_failed(search->heap))
        return;
    double bound_ns = 0;
    for (uint32_t i = 0; i < model->uses.count; i++) {
        const struct use *use = &model->uses.items[i];
        double ns = use->own_ns > 0 ? search->criticality.by_use_ns[i] * excess_ns(&peers, i) / use->own_ns : 0;
        peers.bounds_ns[use->member] += ns;
        bound_ns += ns;
    }
    for (int tried = 0; tried < MOST_TRIED && search_wants(search, FINDING_slow_worker, bound_ns); tried++) {
        uint32_t suspect = take_likeliest(&peers);
        if (peers.bounds_ns[suspect] < bound_ns / 10 && tried)
            break;
        peers.bounds_ns[suspect] = -1;
        weigh_paths(&peers, &model->members.items[suspect], false);
        if (!is_steady(&peers, &model->members.items[suspect]))
            continue;
        weigh_paths(&peers, &model->members.items[suspect], true);
        offer_suspect(&peers, suspect, 0.65);
        // Ranks that are about as slow as each other in different ops hide each other.
        if (!search->best.describe) {
            weigh_paths(&peers, &model->members.items[suspect], false);
            offer_suspect(&peers, suspect, 0.65);
        }
    }
    heap_free(search->heap, peers.usual_ns);
    heap_free(search->heap, peers.bounds_ns);
    heap_free(search->heap, peers.weights);
}

// ---- Slow by turns

// Whether it takes work away, rather than moving it to others.
static bool mostly_removes(const struct model *model, const struct change *change)
{
    double balance_ns = 0;
    for (uint32_t part = 0; part < model_part_count(model); part++)
        balance_ns += model->parts_ns[part] * (1 - change->by_part[part]) * (change->by_part[part] > 1 ? 2 : 1);
    return balance_ns > 0;
}

static const char *describe_uneven_work(const struct search *search, struct proposal *cause, struct finding *finding)
{
    const struct model *model = search->model;
    size_t count = blame_members(search, cause, 0.25);
    // If it is always the same few, though not in every step, they are the cause.
    if (count == 1 && model->members.count > 1) {
        cause->kind = FINDING_slow_worker;
        return describe_slow_worker(search, cause, finding);
    }
    heap_free(search->heap, cause->members);
    cause->members = NULL;
    struct subject subject = subject_of(search, cause, false);
    bool is_pipeline = model->job->stage_count > 1;
    finding->subject = subject.name;
    finding->message = heap_format(
        search->heap, "The work is uneven%s: %s take turns being slow%s%s. That adds %s to the critical path.",
        is_pipeline ? " over the workers and micro-batches" : "", say_counted(search->heap, (int64_t)count, "worker"),
        subject.name.size ? " in " : "", subject.name.size ? say_subject(search, &subject) : "",
        say_each_step(search, cause->figures[0]));
    bool is_pause = subject.on_host && (search->flags & SKELETON_DEVICE || subject.is_untraced);
    enum advice_topic topic = topic_of(search, &subject) == ADVICE_SLOW_LOADER_OF_RANK ? ADVICE_LATE_BATCHES
                              : is_pause                                               ? ADVICE_PAUSES
                                                                                       : ADVICE_UNEVEN_INPUTS;
    finding->advice = search_advice(search, topic);
    finding->evidence.table = "waits";
    if (!mostly_removes(model, &cause->change)) {
        finding->whatif = "--even";
        return "With the work spread evenly";
    }
    struct subject_time time = time_within(search, cause, cause->worst, subject.paths, subject.on_host);
    if (!subject.is_untraced && subject.share >= nearly_all && time.mended_ns < time.now_ns / 2)
        finding->whatif = whatif_scale(search, subject.name, time.mended_ns / time.now_ns, NULL);
    return "Without those pauses";
}

// The most that the change can gain. It depends on which parts are critical, and not only on which uses.
static double bound_of_parts(const struct search *search, const struct change *change)
{
    const struct model *model = search->model;
    double bound_ns = 0;
    VEC_EACH (critical, &search->criticality.nodes)
        EACH_PART (part, &model->nodes[critical->node])
            bound_ns += critical->share * model->parts_ns[part] * (1 - change->by_part[part]);
    return bound_ns;
}

void offer_uneven_work(struct search *search)
{
    const double least_share = 0.0002;
    const struct model *model = search->model;
    bool *paths = model->members.count > 1 ? HEAP_ARRAY(search->heap, bool, model->paths.count) : NULL;
    if (!paths)
        return;
    for (size_t i = 0; i < model->paths.count; i++)
        paths[i] = search->critical_ns[i] > least_share * search->measured_ns;
    struct proposal cause = {FINDING_uneven_work, .saved_ns = HEAP_ARRAY(search->heap, double, model->uses.count),
                             .describe = describe_uneven_work};
    if (cause.saved_ns)
        even_among_peers(model, paths, &cause.change, cause.saved_ns);
    heap_free(search->heap, paths);
    cause.figures[0] = cause.change.by_part ? bound_of_parts(search, &cause.change) : 0;
    cause.gain_ns = search_wants(search, cause.kind, cause.figures[0]) ? 0 : -1;
    search_offer(search, &cause);
}
