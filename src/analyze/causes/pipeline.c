// `stage_imbalance`: a whole stage of a pipeline has more work than the others. `pipeline_bubble`: too few
// micro-batches keep the stages busy.
#include "analyze/causes/blame.h"
#include "analyze/causes/medians.h"
#include "analyze/causes/stages.h"

// ---- A heavy stage

enum { HEAVY_NS, OTHERS_NS };

static const char *say_stages(const struct search *search, const bool *members, size_t *count)
{
    const struct model *model = search->model;
    struct bytes *names = HEAP_ARRAY(search->heap, struct bytes, model->members.count);
    *count = 0;
    for (size_t i = 0; names && i < model->members.count; i++)
        if (members[i])
            names[(*count)++] = bytes_of(heap_format(search->heap, "%u", model->members.items[i].stage));
    return say_workers(search->heap, names, count);
}

static const char *describe_imbalance(const struct search *search, struct proposal *cause, struct finding *finding)
{
    const struct model *model = search->model;
    struct heap *heap = search->heap;
    // What it has more of is told by comparing paths, though the mending scales all of them.
    if (!(cause->saved_ns = medians_among_all(model)))
        return "";
    for (uint32_t i = 0; i < model->uses.count; i++)
        cause->saved_ns[i] =
            path_of_use(model, i)->kind < WORK_TRANSFER ? fmax(model->uses.items[i].own_ns - cause->saved_ns[i], 0) : 0;
    struct subject subject = subject_of(search, cause, false);
    size_t count;
    const char *stages = say_stages(search, cause->members, &count), *ranks = say_ranks(search, cause->members);
    double heavy_ns = cause->figures[HEAVY_NS], others_ns = cause->figures[OTHERS_NS];
    struct buffer message = {.heap = heap};
    buffer_format(
        &message, "%s %s (%s%s) %s %s more work than the others: %s, against %s.", count > 1 ? "Stages" : "Stage",
        stages, ranks ? say_verb(search, cause->members, "rank ", "ranks ") : "",
        ranks ? say_name(heap, bytes_of(ranks)) : say_members(search, cause->members), count > 1 ? "have" : "has",
        say_share(heap, duration_cell(heavy_ns - others_ns), duration_cell(others_ns)), say_each_step(search, heavy_ns),
        say_time(heap, others_ns));
    if (subject.name.size && subject.focus > 1.2) {
        finding->subject = subject.name;
        buffer_format(&message, " Most of the excess is in %s.", say_subject(search, &subject));
    }
    finding->message = buffer_text(&message);
    finding->advice = "Move layers from that stage to the others. The first stage also runs the embedding, and the "
                      "last the output layer and the loss, so those two need fewer layers.";
    finding->evidence =
        (struct evidence){"finding_workers", .match = subject.is_untraced ? BYTES("") : finding->subject};
    finding->whatif = finding->subject.size && subject.share > 0.85 ? NULL : "--even";
    return "With the work spread evenly";
}

void offer_stage_imbalance(struct search *search)
{
    const struct model *model = search->model;
    double *stages_ns = is_pipeline(model) && !search->found[FINDING_stage_imbalance] ? work_of_stages(model) : NULL;
    if (!stages_ns)
        return;
    double sum_ns = 0, most_ns = 0, count = 0, light_ns = 0, light_count = 0;
    for (uint32_t stage = 0; stage < model->job->stage_count; stage++) {
        sum_ns += stages_ns[stage];
        most_ns = fmax(most_ns, stages_ns[stage]);
        count += stages_ns[stage] > 0;
    }
    double mean_ns = sum_ns / fmax(count, 1), heavy_ns = (mean_ns + most_ns) / 2;
    for (uint32_t stage = 0; stage < model->job->stage_count; stage++) {
        light_ns += stages_ns[stage] < heavy_ns ? stages_ns[stage] : 0;
        light_count += stages_ns[stage] > 0 && stages_ns[stage] < heavy_ns;
    }
    // Evening out takes no more from any path through the stages than their differences.
    if (light_count && search_wants(search, FINDING_stage_imbalance, (most_ns - mean_ns) * count)) {
        struct proposal cause = {FINDING_stage_imbalance,
                                 .members = HEAP_ARRAY(search->heap, bool, model->members.count),
                                 .figures = {most_ns, light_ns / light_count}, .describe = describe_imbalance};
        float *factors = change_uses(model, &cause.change);
        for (uint32_t i = (uint32_t)model->members.count; factors && cause.members && i-- > 0;) {
            const struct member *member = &model->members.items[i];
            double stage_ns = member->stage < model->job->stage_count ? stages_ns[member->stage] : 0;
            cause.members[i] = stage_ns >= heavy_ns;
            cause.worst = stage_ns == most_ns ? i : cause.worst;
            for (uint32_t use = member->first_use; stage_ns > 0 && use < member->end_use; use++)
                if (is_work(member, path_of_use(model, use)->kind))
                    factors[use] = (float)(mean_ns / stage_ns);
        }
        search_offer(search, &cause);
    }
    heap_free(search->heap, stages_ns);
}

// ---- The bubble

static const char *describe_bubble(const struct search *search, struct proposal *cause, struct finding *finding)
{
    const struct job *job = search->model->job;
    finding->message = heap_format(
        search->heap,
        "%u stages share only %lld %s, so even the busiest waits for %s while the pipeline fills and drains.",
        job->stage_count, (long long)job->micro_batches, job->micro_batches == 1 ? "micro-batch" : "micro-batches",
        say_each_step(search, cause->figures[0]));
    finding->advice = "Split each batch into more micro-batches, as long as each still keeps the device busy. Or "
                      "interleave the stages, or use fewer stages.";
    finding->evidence.table = "messages";
    return "With four times as many micro-batches, each a quarter of the size";
}

// No replay can add micro-batches. With p stages and m of them, filling and draining take (p - 1) / (m + p - 1) of the
// time, and a quarter of that with four times as many. A better schedule has less, which the busiest stage shows.
void offer_pipeline_bubble(struct search *search)
{
    const struct model *model = search->model;
    if (!is_pipeline(model) || model->job->micro_batches < 1 || search->found[FINDING_pipeline_bubble])
        return;
    double busiest_ns = 0, stages = model->job->stage_count;
    VEC_EACH (member, &model->members)
        busiest_ns = fmax(busiest_ns, work_of(model, member));
    double bubble_ns =
        fmin(search->step_ns - busiest_ns, busiest_ns * (stages - 1) / (double)model->job->micro_batches);
    if (bubble_ns > 0)
        search_offer(search, &(struct proposal){FINDING_pipeline_bubble, .gain_ns = bubble_ns * 3 / 4,
                                                .figures = {bubble_ns}, .describe = describe_bubble});
}
