// The greedy search for a job's causes, and the findings that come of it.
#include "analyze/causes/greedy.h"

#include "analyze/causes/blame.h"

// Of two causes that gain about the same, the one whose rule comes first says more, and is taken.
static void (*const specific_rules[])(struct search *) = {
    offer_recompilation, offer_startup,         offer_data_loader, offer_slow_step,         offer_slow_worker,
    offer_uneven_work,   offer_stage_imbalance, offer_slow_link,   offer_small_collectives, offer_unfused_optimizer,
    offer_host_work,     offer_pageable_copy,   offer_host_sync,   offer_remedies,          NULL};
// These are measured last, on what is left.
static void (*const general_rules[])(struct search *) = {offer_communication, offer_gpu_idle, offer_pipeline_bubble,
                                                         NULL};

enum { MOST_CAUSES = 8 };

// ---- Findings

struct findings_so_far {
    struct replayed_causes *causes;
    struct snapshot measured; // taken when the first cause is found

    VEC(struct finding) findings;
    bool host_keeps_up;                     // the host's time has been taken out, though it is no finding
    double least_gain_ns, least_general_ns; // of the specific ones, and of the others
};

static const char *say_earlier(struct heap *heap, const struct findings_so_far *so_far, enum finding_kind kind)
{
    if (so_far->findings.count > 1)
        return heap_format(heap, "%zu other causes are", so_far->findings.count);
    return heap_format(heap, "%s\"%s\" is", so_far->findings.items->kind == kind ? "the other " : "",
                       finding_title(bytes_of(finding_word(so_far->findings.items->kind))));
}

static const char *say_gain(const struct search *search, const struct findings_so_far *so_far, const char *mended)
{
    struct heap *heap = search->heap;
    double gain_ns = search->best.gain_ns;
    struct buffer text = {.heap = heap};
    const char *what = search->flags & SKELETON_MARKED ? "a step" : "the trace";
    const char *share = say_share(heap, duration_cell(gain_ns), duration_cell(search->measured_ns));
    if (so_far->host_keeps_up)
        buffer_format(&text,
                      " %s, %s is %s shorter (%s), provided that the host launches work fast enough. With the profiler "
                      "on, it is too slow for that.",
                      mended, what, say_time(heap, gain_ns), share);
    else if (!so_far->findings.count)
        buffer_format(&text, " %s, %s%s falls from %s to %s (%s).", mended, what,
                      search->flags & SKELETON_MARKED ? "" : "'s length", say_time(heap, search->step_ns),
                      say_time(heap, search->step_ns - gain_ns), share);
    else
        buffer_format(&text, " %s, %s is another %s shorter (%s), once %s fixed.", mended, what,
                      say_time(heap, gain_ns), share, say_earlier(heap, so_far, search->best.kind));
    if (search->model->dropped_edges)
        buffer_add_text(&text, " Some timestamps in the traces contradict each other, so that is a rough figure.");
    else if (search->model->job && search->model->job->note && search->model->members.count > 1 &&
             !so_far->findings.count)
        buffer_add_text(&text, " Not all calls could be matched across the ranks, so the gain may be off.");
    else if (search->model->job && search->model->job->world_size > (int64_t)search->model->members.count &&
             !so_far->findings.count)
        buffer_add_text(&text, " This assumes that the ranks whose traces were not read gain as much.");
    return buffer_text(&text);
}

static void name_workers(const struct search *search, const struct proposal *cause, struct finding *finding)
{
    const struct model *model = search->model;
    struct bytes *names = HEAP_ARRAY(search->heap, struct bytes, model->members.count);
    for (size_t i = 0; names && i < model->members.count; i++)
        if (!cause->members || cause->members[i])
            names[finding->worker_count++] = model->members.items[i].name;
    finding->workers = names;
    finding->worker = model->members.items[cause->worst].name;
}

static void add_finding(struct search *search, struct findings_so_far *so_far, bool is_general)
{
    struct proposal *cause = &search->best;
    const struct model *model = search->model;
    double steps = fmax(model->members.items[cause->worst].counted_steps, 1);
    struct finding finding = {.whole_ns = duration_cell(search->measured_ns * steps), .subject = BYTES("")};
    const char *mended = cause->describe(search, cause, &finding);
    if (heap_failed(search->heap))
        return;
    finding.kind = cause->kind;
    finding.gain_ns = duration_cell(cause->gain_ns);
    finding.at_stake_ns = duration_cell(cause->gain_ns * steps);
    finding.whatif = so_far->findings.count ? NULL : finding.whatif; // it would not mend the earlier causes
    name_workers(search, cause, &finding);
    bool starts_with_ranks = bytes_starts(bytes_of(finding.message), "ranks "); // a worker's name stays as it is
    finding.message = heap_format(search->heap, "%s%s%s", starts_with_ranks ? "R" : "",
                                  finding.message + starts_with_ranks, say_gain(search, so_far, mended));
    // What the host would gain only once the device has less to do does not put it first.
    double gain_ns = cause->kind == FINDING_gpu_idle ? fmin(cause->gain_ns, search->measured_host_ns) : cause->gain_ns;
    double *least_ns = is_general ? &so_far->least_general_ns : &so_far->least_gain_ns;
    *least_ns = fmin(*least_ns, gain_ns);
    finding.rank_ns = duration_cell((is_general ? gain_ns : *least_ns) * steps);
    VEC_EACH (earlier, &so_far->findings)
        finding.repeats += earlier->kind == finding.kind && bytes_equal(earlier->subject, finding.subject);
    vec_push(search->heap, &so_far->findings, finding);
    finding_add(&so_far->causes->candidates, &finding);
    search->found[cause->kind] = true;
}

// ---- The search

static bool take_stock(struct search *search)
{
    const struct model *model = search->model;
    heap_free(search->heap, search->criticality.by_use_ns);
    vec_free(search->heap, &search->criticality.nodes);
    if (!replay_criticality(&search->replay, &search->criticality))
        return false;
    memset(search->critical_ns, 0, model->paths.count * sizeof *search->critical_ns);
    for (size_t use = 0; use < model->uses.count; use++)
        search->critical_ns[model->uses.items[use].path] += search->criticality.by_use_ns[use];
    return true;
}

static void mend_best(struct search *search)
{
    const struct change *change = &search->best.change;
    search->step_ns -= search->best.gain_ns;
    if (change->by_use || change->by_part || change->dropped) {
        model_apply(search->model, change);
        replay_run(&search->replay, NULL);
        take_stock(search);
    }
}

static void keep_measured(const struct search *search, struct findings_so_far *so_far)
{
    if (!so_far->measured.own_ns)
        so_far->measured = snapshot_take(search);
}

static void mend_with_evidence(struct search *search, struct findings_so_far *so_far)
{
    keep_measured(search, so_far);
    struct snapshot before = snapshot_take(search);
    const struct model_step *step = telling_step(search, &search->best);
    mend_best(search);
    // The cause of an idle device is all of the host's work, wherever that mostly is.
    struct bytes subject = search->best.kind == FINDING_gpu_idle ? BYTES("") : vec_last(&so_far->findings)->subject;
    struct snapshot after = snapshot_take(search);
    evidence_add(&so_far->causes->evidence, search,
                 &(struct mended_cause){&search->best, subject, (int64_t)so_far->causes->candidates.row_count - 1, step,
                                        &so_far->measured, &before, &after});
    snapshot_deinit(search, &before);
    snapshot_deinit(search, &after);
}

static void find_causes(struct search *search, struct findings_so_far *so_far, void (*const *rules)(struct search *))
{
    for (int count = 0; count < MOST_CAUSES; count++) {
        for (size_t i = 0; rules[i] && !heap_failed(search->heap); i++)
            rules[i](search);
        if (!search->best.describe || heap_failed(search->heap))
            return;
        add_finding(search, so_far, rules == general_rules);
        if (so_far->findings.count && !heap_failed(search->heap))
            mend_with_evidence(search, so_far);
        proposal_deinit(search, &search->best);
    }
}

// Profiling slows the host, so a device that is mostly busy may well be the limit without it. What its kernels would
// gain is then worth telling, as if the host kept up.
static bool is_device_mostly_busy(const struct search *search)
{
    enum { MOSTLY_PCT = 65 };
    const struct model *model = search->model;
    double busy_ns = 0;
    VEC_EACH (use, &model->uses)
        if (model->paths.items[use->path].kind == WORK_KERNEL)
            busy_ns += use->own_ns * model->members.items[use->member].counted_steps / model->counted_steps;
    return 100 * busy_ns >= MOSTLY_PCT * search->measured_ns;
}

static double gain_without_host(struct search *search)
{
    if (!(search->flags & SKELETON_DEVICE) || search_host_ns(search) < search_floor_ns(search, FINDING_host_sync))
        return 0;
    struct change change = {0};
    remove_host_time(search->model, &change);
    if (!heap_failed(search->heap))
        replay_run(&search->replay, &change);
    change_deinit(search->model, &change);
    return search->measured_ns - replay_step_ns(&search->replay);
}

static bool let_host_keep_up(struct search *search, struct findings_so_far *so_far)
{
    keep_measured(search, so_far);
    remove_host_time(search->model, &search->best.change);
    if (heap_failed(search->heap))
        return false;
    mend_best(search);
    proposal_deinit(search, &search->best);
    search->step_ns = replay_step_ns(&search->replay);
    return true;
}

struct search_output {
    const struct run_context *run;
    struct replayed_causes *causes;
};

static void search_job(void *context, struct model *model)
{
    const struct search_output *output = context;
    struct search search = {output->run, model, model->heap,
                            .critical_ns = HEAP_ARRAY(model->heap, double, model->paths.count)};
    if (!model->counted_steps || !replay_init(&search.replay, model) || !take_stock(&search))
        return;
    VEC_EACH (member, &model->members) {
        search.flags |= member->flags;
        search.framework = member->counted_steps ? member->framework : search.framework;
    }
    search.measured_ns = search.step_ns = replay_step_ns(&search.replay);
    struct findings_so_far so_far = {output->causes, .least_gain_ns = INFINITY, .least_general_ns = INFINITY};
    bool is_busy = is_device_mostly_busy(&search);
    search.measured_host_ns = gain_without_host(&search);
    search.measured_transfers_ns = search_transfers_ns(&search);
    find_causes(&search, &so_far, specific_rules);
    find_causes(&search, &so_far, general_rules);
    if (!is_busy)
        return;
    if (search.found[FINDING_gpu_idle])
        so_far.least_gain_ns = fmin(so_far.least_gain_ns, so_far.least_general_ns);
    else if (!(so_far.host_keeps_up = has_remedies_left(&search) && let_host_keep_up(&search, &so_far)))
        return;
    find_causes(&search, &so_far, (void (*const[])(struct search *)){offer_remedies, NULL});
}

static void build_causes(const struct run_context *run, void *value)
{
    struct replayed_causes *causes = value;
    table_init(&causes->candidates, &replayed_causes_rule.table, run->heap);
    table_init(&causes->evidence.path, &finding_path_analysis.table, run->heap);
    table_init(&causes->evidence.workers, &finding_workers_analysis.table, run->heap);
    each_model(run, search_job, &(struct search_output){run, causes});
}

const struct replayed_causes *run_causes(const struct run_context *run)
{
    static const struct run_cached key = {sizeof(struct replayed_causes), build_causes};
    return run_cached(run, &key);
}

static void conclude(const struct run_context *run, struct table *table)
{
    const struct replayed_causes *causes = run_causes(run);
    if (causes)
        table_append(table, &causes->candidates, NULL);
}

#define LIST(name) &name##_rule,

const struct analysis replayed_causes_rule = {
    RULE(replayed_causes),
    .conclude = conclude,
    .inputs = (const struct analysis *const[]){REPLAY_INPUTS, REMEDY_RULES(LIST) NULL},
};
