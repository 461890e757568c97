// Replays each job's model with the user's changes, and sums the replayed steps over the jobs.
#include "analyze/replay/whatif.h"

#include "analyze/replay/names.h"
#include "analyze/replay/whatif_change.h"
#include "base/sort.h"

struct step_sum {
    uint32_t label;
    double before_ns, after_ns;
    int64_t workers;
};

struct limit {
    uint32_t name, worker;
    enum segment_kind kind;
    double ns, worker_ns;           // summed over all workers' counted steps
    double work_ns, worker_work_ns; // on the path or off it, in a mean step: summed over the workers, and of `worker`
};

struct answer {
    const struct whatif *whatif;
    struct heap *heap;
    struct strpool texts;
    struct map steps_by_label, limits_by_name;
    VEC(struct step_sum) steps;
    VEC(struct limit) limits;
    VEC(const char *) caveats;
    struct scale_match {
        bool found;
        struct nearest nearest;
    } * matches; // by scale
    bool selects_any;
    double workers, counted_steps, crossings, inferred;
};

// ---- Names that match nothing

static void offer_names(struct answer *answer, const struct model *model, struct nearest *nearest)
{
    bool *offered = HEAP_ARRAY(model->heap, bool, strpool_size(&model->names));
    for (size_t i = 0; offered && i < model->paths.count; i++) {
        const struct model_path *path = &model->paths.items[i];
        if (!path->name || offered[path->name])
            continue;
        offered[path->name] = true;
        const struct bytes names[] = {model_name(model, path->name),
                                      family_name(model_name(model, path->name), path->kind)};
        for (size_t at = 0; at < COUNT_OF(names); at++) {
            const char *word = heap_text(model->heap, names[at]);
            nearest_consider(nearest, word);
            nearest->word = nearest->word == word ? heap_text(answer->heap, names[at]) : nearest->word;
        }
    }
}

static void match_names(struct answer *answer, const struct model *model, const bool *found)
{
    for (size_t i = 0; i < answer->whatif->scale_count; i++)
        if (!(answer->matches[i].found |= found[i]))
            offer_names(answer, model, &answer->matches[i].nearest);
}

// ---- What it gives

static void add_steps(struct answer *answer, const struct replay *replay)
{
    VEC_EACH (step, &replay->model->steps) {
        uint32_t label = strpool_intern(&answer->texts, model_name(replay->model, step->label));
        struct step_sum *sum =
            step->counted ? map_item(&answer->steps_by_label, label, &answer->steps, (struct step_sum){label}) : NULL;
        if (!sum)
            continue;
        sum->before_ns += (double)step->timed_ns;
        sum->after_ns += replayed_ns(replay, step);
        sum->workers++;
    }
}

// One worker's part in a limit.
struct limit_part {
    uint32_t limit, member;
    double ns, work_ns;
};

static void add_limits(struct answer *answer, const struct model *model, const struct criticality *criticality)
{
    const struct segment_name *names = segment_names(model);
    uint32_t *limits = HEAP_ARRAY(model->heap, uint32_t, model->paths.count);
    for (size_t path = 0; names && limits && path < model->paths.count; path++) {
        struct limit key = {strpool_intern(&answer->texts, model_name(model, names[path].name)),
                            .kind = names[path].kind};
        struct limit *limit = map_item(&answer->limits_by_name, map_pair(key.name, key.kind), &answer->limits, key);
        if (!limit)
            return;
        limits[path] = (uint32_t)(limit - answer->limits.items);
    }
    struct map numbers = {.heap = model->heap};
    VEC(struct limit_part) parts = {0};
    for (uint32_t i = 0; names && limits && i < model->uses.count; i++) {
        const struct use *use = &model->uses.items[i];
        struct limit_part *part = map_item(&numbers, map_pair(use->member, limits[use->path]), &parts,
                                           (struct limit_part){limits[use->path], use->member, 0, 0});
        if (!part)
            return;
        part->ns += fmax(criticality->by_use_ns[i], 0) * model->counted_steps;
        part->work_ns += use->own_ns;
    }
    VEC_EACH (part, &parts) {
        struct limit *limit = &answer->limits.items[part->limit];
        limit->ns += part->ns;
        limit->work_ns += part->work_ns;
        if (part->ns > limit->worker_ns) {
            limit->worker_ns = part->ns;
            limit->worker_work_ns = part->work_ns;
            limit->worker = strpool_intern(&answer->texts, model->members.items[part->member].name);
        }
    }
    VEC_EACH (member, &model->members)
        answer->workers += member->counted_steps > 0;
}

// The path runs through whichever worker is last, however slightly. So that one must also have more of the work.
static bool is_mostly_on_one(const struct answer *answer, const struct limit *limit)
{
    double others_ns = (limit->work_ns - limit->worker_work_ns) / fmax(answer->workers - 1, 1);
    return 2 * limit->worker_ns > limit->ns && limit->worker_work_ns >= 1.5 * others_ns;
}

static void add_caveat(struct answer *answer, const char *caveat)
{
    VEC_EACH (known, &answer->caveats)
        if (strcmp(*known, caveat) == 0)
            return;
    vec_push(answer->heap, &answer->caveats, heap_text(answer->heap, bytes_of(caveat)));
}

static void replay_job(void *context, struct model *model)
{
    struct answer *answer = context;
    bool *found = HEAP_ARRAY(model->heap, bool, answer->whatif->scale_count);
    struct change change = {0};
    struct replay replay;
    struct criticality criticality;
    if (!found || !replay_init(&replay, model))
        return;
    answer->selects_any |= whatif_change(answer->whatif, model, &change, found);
    match_names(answer, model, found);
    model_apply(model, &change);
    if (heap_failed(model->heap))
        return;
    replay_run(&replay, NULL);
    add_steps(answer, &replay);
    if (!replay_criticality(&replay, &criticality))
        return;
    criticality_clip(model, &criticality, replay_step_ns(&replay));
    add_limits(answer, model, &criticality);
    answer->counted_steps += model->counted_steps;
    answer->crossings += criticality.crossings * model->counted_steps;
    answer->inferred += criticality.inferred * model->counted_steps;
    const char *caveat = model_caveat(model);
    if (caveat)
        add_caveat(answer, caveat);
}

static bool limit_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct limit *)a)->ns > ((const struct limit *)b)->ns;
}

static void build_answer(const struct run_context *run, void *value)
{
    static const struct whatif unchanged = {.host = 1, .device = 1, .network = 1};
    struct answer *answer = value;
    struct heap *heap = run->heap;
    *answer = (struct answer){run->settings.whatif ? run->settings.whatif : &unchanged, heap, .texts.heap = heap,
                              .steps_by_label.heap = heap, .limits_by_name.heap = heap};
    if (!(answer->matches = HEAP_ARRAY(heap, struct scale_match, answer->whatif->scale_count)))
        return;
    for (size_t i = 0; i < answer->whatif->scale_count; i++)
        answer->matches[i].nearest.typed = answer->whatif->scales[i].name;
    if (!each_model(run, replay_job, answer))
        add_caveat(answer, DAMAGED_SKELETON);
    vec_sort(heap, &answer->limits, limit_before, NULL);
}

static const struct answer *answer_of(const struct run_context *run)
{
    static const struct run_cached key = {sizeof(struct answer), build_answer};
    return run_cached(run, &key);
}

// ---- The tables

static void conclude_steps(const struct run_context *run, struct table *table)
{
    const struct answer *answer = answer_of(run);
    for (size_t i = 0; answer && i < answer->steps.count; i++) {
        const struct step_sum *sum = &answer->steps.items[i];
        struct whatif_row *row = table_add(table);
        row->step = table_label(table, strpool_get(&answer->texts, sum->label));
        row->before_ns = duration_cell(sum->before_ns / (double)sum->workers);
        row->after_ns = duration_cell(sum->after_ns / (double)sum->workers);
        row->workers = sum->workers;
    }
}

static struct whatif_facts_row *add_fact(struct table *table, enum whatif_fact fact, struct bytes name,
                                         const char *text)
{
    struct whatif_facts_row *row = table_add(table);
    row->fact = fact;
    row->name = table_intern(table, name);
    row->text = table_intern_text(table, text);
    return row;
}

static void conclude_facts(const struct run_context *run, struct table *table)
{
    enum { MOST_LIMITS = 10 };
    const struct answer *answer = answer_of(run);
    if (!answer)
        return;
    for (size_t i = 0; i < answer->whatif->scale_count; i++)
        if (!answer->matches[i].found)
            add_fact(table, FACT_UNKNOWN_NAME, answer->whatif->scales[i].name, answer->matches[i].nearest.word);
    if (!answer->selects_any && answer->whatif->ranks.count)
        add_fact(table, FACT_UNKNOWN_RANKS, BYTES(""), NULL);
    double steps = fmax(answer->counted_steps, 1);
    for (size_t i = 0; i < min_size(answer->limits.count, MOST_LIMITS) && answer->limits.items[i].ns > 0; i++) {
        const struct limit *limit = &answer->limits.items[i];
        struct whatif_facts_row *row =
            add_fact(table, FACT_LIMIT, strpool_get(&answer->texts, limit->name), segment_words[limit->kind]);
        row->on_worker =
            is_mostly_on_one(answer, limit) ? table_intern(table, strpool_get(&answer->texts, limit->worker)) : UNKNOWN;
        row->ns = duration_cell(limit->ns / steps);
    }
    add_fact(table, FACT_CROSSINGS, BYTES(""), NULL)->count = duration_cell(fmax(answer->crossings, 0) / steps);
    add_fact(table, FACT_INFERRED, BYTES(""), NULL)->count =
        duration_cell(fmax(fmin(answer->inferred, answer->crossings), 0) / steps);
    VEC_EACH (caveat, &answer->caveats)
        add_fact(table, FACT_CAVEAT, BYTES(""), *caveat);
}

static const struct analysis *const inputs[] = {REPLAY_INPUTS, NULL};
static const struct column step_columns[] = {WHATIF_COLUMNS(COLUMN)}, fact_columns[] = {WHATIF_FACTS_COLUMNS(COLUMN)};

const struct analysis whatif_analysis = {
    .table = {"whatif", "Each counted step, as measured and as replayed.", TABLE_COLUMNS(step_columns)},
    .conclude = conclude_steps,
    .inputs = inputs,
    .internal = true,
    .concluded_on_demand = true,
};

const struct analysis whatif_facts_analysis = {
    .table = {"whatif_facts", "", TABLE_COLUMNS(fact_columns)},
    .conclude = conclude_facts,
    .inputs = inputs,
    .internal = true,
    .concluded_on_demand = true,
};
