// `slow_step`: a few steps take far longer than the others. Outliers are found by the median and the median absolute
// deviation, and mended by giving each path in them its time in the other steps.
#include "analyze/causes/blame.h"
#include "stats/distribution.h"

enum {
    LEAST_STEPS = 5,
    SLOW_PCT = 250, // healthy steps on a busy machine reach twice the median
    TIMES_DEVIATION = 10,
    LEAST_EXCESS_NS = 1000000,
    MOST_LISTED = 8,
};

struct job_step_time {
    double sum_ns, count;
    uint32_t label;
    bool is_slow;
};

struct slow_steps {
    struct job_step_time *steps; // by index
    size_t slow_count;
    int64_t median_ns, longest_ns;
};

static int64_t mean_ns(const struct job_step_time *step) { return duration_cell(step->sum_ns / step->count); }

// It goes by the measured steps, which are those that the user has seen. The steps are null when the heap fails.
static struct slow_steps find_slow_steps(const struct model *model)
{
    struct slow_steps found = {HEAP_ARRAY(model->heap, struct job_step_time, model->step_label_count)};
    int64_t *values = HEAP_ARRAY(model->heap, int64_t, model->step_label_count);
    if (!found.steps || !values)
        return (struct slow_steps){0};
    VEC_EACH (step, &model->steps) {
        found.steps[step->index].sum_ns += step->counted ? (double)step->length_ns : 0;
        found.steps[step->index].count += step->counted;
        found.steps[step->index].label = step->label;
    }
    size_t count = 0;
    for (size_t i = 0; i < model->step_label_count; i++)
        if (found.steps[i].count)
            values[count++] = mean_ns(&found.steps[i]);
    found.median_ns = median_of(model->heap, values, count);
    for (size_t i = 0; i < count; i++)
        values[i] = max_i64(values[i] - found.median_ns, found.median_ns - values[i]);
    int64_t deviation_ns = median_of(model->heap, values, count);
    for (size_t i = 0; count >= LEAST_STEPS && i < model->step_label_count; i++) {
        int64_t ns = found.steps[i].count ? mean_ns(&found.steps[i]) : 0, excess_ns = ns - found.median_ns;
        found.steps[i].is_slow = 100 * (double)ns >= SLOW_PCT * (double)found.median_ns &&
                                 excess_ns >= LEAST_EXCESS_NS && excess_ns / TIMES_DEVIATION >= deviation_ns;
        found.slow_count += found.steps[i].is_slow;
        found.longest_ns = max_i64(found.longest_ns, ns);
    }
    heap_free(model->heap, values);
    return found;
}

static void add_labels(const struct model *model, const struct slow_steps *found, struct buffer *out)
{
    size_t listed = 0;
    buffer_add_text(out, found->slow_count > 1 ? "Steps " : "Step ");
    for (size_t i = 0; i < model->step_label_count && listed < MOST_LISTED; i++) {
        if (!found->steps[i].is_slow)
            continue;
        listed++;
        buffer_add_text(out, listed == 1 ? "" : listed == found->slow_count ? " and " : ", ");
        buffer_add(out, model_name(model, found->steps[i].label));
    }
    if (listed < found->slow_count)
        buffer_format(out, " and %zu more", found->slow_count - listed);
}

static const char *describe(const struct search *search, struct proposal *cause, struct finding *finding)
{
    const struct model *model = search->model;
    struct heap *heap = search->heap;
    struct slow_steps found = find_slow_steps(model);
    if (!found.steps)
        return "";
    blame_members(search, cause, 0.5);
    struct subject subject = subject_of(search, cause, false);
    struct buffer message = {.heap = heap};
    add_labels(model, &found, &message);
    buffer_format(&message, "%s%s %s %s; the median step takes %s.", model->members.count > 1 ? "" : " of ",
                  model->members.count > 1 ? "" : say_members(search, NULL),
                  found.slow_count > 1 ? "take up to" : "takes", say_duration(heap, found.longest_ns),
                  say_duration(heap, found.median_ns));
    if (subject.name.size || subject.is_untraced) {
        struct subject_time time = time_within(search, cause, cause->worst, subject.paths, subject.on_host);
        double excess_ns = (time.now_ns - time.mended_ns) * model->members.items[cause->worst].counted_steps /
                           (double)found.slow_count;
        buffer_format(&message, " In a slow step, %s takes %s%s%s, against %s in the other steps.",
                      say_subject(search, &subject), say_time(heap, time.mended_ns + excess_ns),
                      cause->members ? " on " : "", cause->members ? say_members(search, cause->members) : "",
                      say_time(heap, time.mended_ns));
    }
    finding->subject = subject.name;
    finding->message = buffer_text(&message);
    finding->advice =
        subject.is_untraced
            ? search_advice(search, ADVICE_UNTRACED_STEP_TIME)
            : "Look at what runs only in such steps: a checkpoint, an evaluation, logging, compiling for a new "
              "shape, or garbage collection. Do it less often, or in the background.";
    finding->evidence = (struct evidence){"steps", model->members.items[cause->worst].name};
    return "Without the slowdown";
}

static bool is_in_slow_step(const struct model *model, const struct slow_steps *found, const struct node *node)
{
    return node_is_counted(model, node) && found->steps[model->steps.items[node->step].index].is_slow;
}

// A transfer that is slow in one step is mostly a wait for a rank that was not read, so those stay as they are.
static void mend_member(const struct model *model, const struct slow_steps *found, const struct member *member,
                        struct proposal *cause, double *slow_ns)
{
    double slow_steps = 0, steps = member->counted_steps;
    for (uint32_t i = member->first_step; i < member->end_step; i++)
        slow_steps += model->steps.items[i].counted && found->steps[model->steps.items[i].index].is_slow;
    if (!slow_steps || slow_steps == steps)
        return;
    EACH_NODE (node, model, member)
        if (is_in_slow_step(model, found, node))
            EACH_PART (part, node)
                slow_ns[model->part_uses[part]] += model->parts_ns[part];
    for (uint32_t use = member->first_use; use < member->end_use; use++) {
        double usual_ns = (model->uses.items[use].own_ns * steps - slow_ns[use]) / (steps - slow_steps) * slow_steps;
        if (path_of_use(model, use)->kind < WORK_TRANSFER)
            cause->saved_ns[use] = fmax(slow_ns[use] - fmax(usual_ns, 0), 0) / steps;
    }
    EACH_NODE (node, model, member)
        if (is_in_slow_step(model, found, node))
            EACH_PART (part, node)
                if (cause->saved_ns[model->part_uses[part]] > 0)
                    cause->change.by_part[part] =
                        (float)(1 - cause->saved_ns[model->part_uses[part]] * steps / slow_ns[model->part_uses[part]]);
}

// A server's steps differ by design, with the size and the phase of their batches.
void offer_slow_step(struct search *search)
{
    const struct model *model = search->model;
    if (model->step_label_count < LEAST_STEPS || search->flags & SKELETON_SERVING || search->found[FINDING_slow_step])
        return;
    struct slow_steps found = find_slow_steps(model);
    if (found.slow_count) {
        struct proposal cause = {FINDING_slow_step, .saved_ns = HEAP_ARRAY(search->heap, double, model->uses.count),
                                 .describe = describe};
        double *slow_ns = HEAP_ARRAY(search->heap, double, model->uses.count);
        if (change_parts(model, &cause.change) && cause.saved_ns && slow_ns)
            VEC_EACH (member, &model->members)
                mend_member(model, &found, member, &cause, slow_ns);
        heap_free(search->heap, slow_ns);
        search_offer(search, &cause);
    }
    heap_free(search->heap, found.steps);
}
