// The engine of findings. Each rule adds candidates to its own table. Those of one kind and subject merge, and are
// ranked by their gain or the time at stake.
#include "analyze/findings/findings.h"

#include "analyze/findings/kinds.h"
#include "analyze/findings/rule.h"
#include "base/sort.h"
#include "base/text.h"

// ---- Kinds

#define KIND(word, title, explanation) {#word, title},
static const struct {
    const char *word, *title;
} kinds[] = {FINDING_KINDS(KIND)};

const char *finding_word(enum finding_kind kind) { return kinds[kind].word; }

const char *finding_title(struct bytes word)
{
    for (size_t i = 0; i < FINDING_KIND_COUNT; i++)
        if (bytes_is(word, kinds[i].word))
            return kinds[i].title;
    return "";
}

// ---- What rules call

const struct column candidate_columns[] = {CANDIDATE_COLUMNS(COLUMN)};

// Adds an option whose value is a pattern that matches just this text.
static void add_pattern(struct buffer *command, const char *option, struct bytes text, const char *special)
{
    if (!text.size)
        return;
    CLEANUP(buffer_deinit) struct buffer pattern = {.heap = command->heap};
    for (size_t i = 0; i < text.size; i++) {
        buffer_repeat(&pattern, "\\", strchr(special, text.data[i]) != NULL);
        buffer_add_char(&pattern, text.data[i]);
    }
    buffer_format(command, " %s ", option);
    text_add_shell_word(command, buffer_bytes(&pattern));
}

static int64_t command_cell(struct table *table, const struct evidence *evidence)
{
    if (!evidence->table)
        return table_intern_text(table, evidence->command);
    CLEANUP(buffer_deinit) struct buffer command = {.heap = table->heap};
    buffer_format(&command, "tracelode table %s" COMMAND_PATH, evidence->table);
    add_pattern(&command, "--worker", evidence->worker, "\\*?[");
    add_pattern(&command, "--match", evidence->match, "\\*?[.+(){|^$");
    if (evidence->options)
        buffer_format(&command, " %s", evidence->options);
    return table_intern(table, buffer_bytes(&command));
}

static int64_t workers_cell(struct table *table, const struct finding *finding)
{
    CLEANUP(buffer_deinit) struct buffer names = {.heap = table->heap};
    for (size_t i = 0; i <= finding->worker_count; i++) {
        struct bytes name = i ? finding->workers[i - 1] : finding->worker;
        buffer_add(&names, name);
        if (name.size)
            buffer_add_char(&names, WORKER_END);
    }
    return table_intern(table, buffer_bytes(&names));
}

void finding_add(struct table *table, const struct finding *finding)
{
    struct candidate_row *row = table_add(table);
    row->kind = table_intern_text(table, finding_word(finding->kind));
    row->culprit = finding->worker.size ? table_intern(table, finding->worker) : UNKNOWN;
    row->workers = workers_cell(table, finding);
    row->subject = finding->subject.size ? table_intern(table, finding->subject) : UNKNOWN;
    row->at_stake_ns = finding->whole_ns > 0 ? finding->at_stake_ns : UNKNOWN;
    row->whole_ns = finding->whole_ns;
    row->not_time = finding->not_time;
    row->gain_ns = finding->gain_ns ? finding->gain_ns : UNKNOWN;
    row->rank_ns = finding->gain_ns ? finding->rank_ns : finding->not_time ? UNKNOWN : row->at_stake_ns;
    row->repeats = finding->repeats;
    row->message = table_intern_text(table, finding->message);
    row->advice = table_intern_text(table, finding->advice);
    row->evidence = command_cell(table, &finding->evidence);
    if (finding->whatif)
        row->whatif =
            table_intern_text(table, heap_format(table->heap, "tracelode whatif" COMMAND_PATH " %s", finding->whatif));
}

// ---- Merging and ranking

// The candidates of one kind and subject, which become one finding.
struct candidate_group {
    struct candidate_row *worst;
    size_t count;
    VEC(struct bytes) workers;
};

static void group_add(struct table *all, struct candidate_group *group, struct candidate_row *row)
{
    group->count++;
    if (row->at_stake_ns > group->worst->at_stake_ns)
        group->worst = row;
    struct bytes names = table_text(all, row->workers);
    for (const char *end; (end = memchr(names.data, WORKER_END, names.size));) {
        vec_push(all->heap, &group->workers, (struct bytes){names.data, (size_t)(end - names.data)});
        names = bytes_after(names, (size_t)(end - names.data) + 1);
    }
}

static void add_finding(struct table *table, struct table *all, struct candidate_group *group)
{
    struct candidate_row *worst = group->worst;
    const char *workers = say_workers(all->heap, group->workers.items, &group->workers.count);
    if (group->count > 1 && group->workers.count > 1)
        worst->message =
            table_intern_text(all, heap_format(all->heap, "%s %s share this.", table_text(all, worst->message).data,
                                               say_counted(all->heap, (int64_t)group->workers.count, "worker")));
    struct findings_row *row = table_add(table);
    row->kind = table_intern(table, table_text(all, worst->kind));
    row->worker = table_intern(table, table_text(all, worst->culprit));
    row->workers = table_intern_text(table, workers);
    row->subject = table_intern(table, table_text(all, worst->subject));
    row->at_stake_ns = worst->not_time ? UNKNOWN : worst->at_stake_ns;
    row->at_stake_pct = percent_cell(worst->at_stake_ns, worst->whole_ns);
    row->message = table_intern(table, table_text(all, worst->message));
    row->advice = table_intern(table, table_text(all, worst->advice));
    row->command = table_intern(table, table_text(all, worst->whatif == UNKNOWN ? worst->evidence : worst->whatif));
    row->gain_ns = worst->gain_ns;
    row->gain_pct = worst->gain_ns == UNKNOWN ? UNKNOWN : row->at_stake_pct;
    row->evidence = table_intern(table, table_text(all, worst->evidence));
    row->priority = (int64_t)table->row_count;
}

// The replayed causes of a job keep the order in which they were chosen.
static bool group_before(const void *left, const void *right, const void *context)
{
    const struct candidate_row *a = ((const struct candidate_group *)left)->worst;
    const struct candidate_row *b = ((const struct candidate_group *)right)->worst;
    if (a->rank_ns != b->rank_ns || a->gain_ns != UNKNOWN || b->gain_ns != UNKNOWN)
        return a->rank_ns != b->rank_ns ? a->rank_ns > b->rank_ns : a->gain_ns != UNKNOWN && b->gain_ns == UNKNOWN;
    if (a->not_time && b->not_time && a->at_stake_ns != b->at_stake_ns)
        return a->at_stake_ns > b->at_stake_ns;
    if (a->not_time != b->not_time)
        return a->not_time;
    int order = text_compare_natural(table_text(context, a->kind), table_text(context, b->kind));
    if (order || a->subject == UNKNOWN || b->subject == UNKNOWN)
        return order ? order < 0 : a->subject != UNKNOWN;
    return text_compare_natural(table_text(context, a->subject), table_text(context, b->subject)) < 0;
}

static void merge_candidates(struct table *table, struct table *all)
{
    struct strpool keys = {.heap = all->heap};
    CLEANUP(map_deinit) struct map numbers = {.heap = all->heap};
    VEC(struct candidate_group) groups = {0};
    TABLE_EACH (struct candidate_row, row, all) {
        // A device waits for its host wherever that happens to be.
        bool is_general = bytes_is(table_text(all, row->kind), finding_word(FINDING_gpu_idle));
        const int64_t key[] = {row->kind, is_general ? UNKNOWN : row->subject, row->repeats};
        struct candidate_group *group =
            map_item(&numbers, strpool_intern(&keys, (struct bytes){(const char *)key, sizeof key}), &groups,
                     (struct candidate_group){.worst = row});
        if (group)
            group_add(all, group, row);
    }
    vec_sort(all->heap, &groups, group_before, all);
    VEC_EACH (group, &groups)
        add_finding(table, all, group);
}

static void conclude(const struct run_context *run, struct table *table)
{
    struct table all;
    table_init(&all, &finding_rules[0]->table, run->heap);
    for (size_t i = 0; finding_rules[i]; i++)
        table_append(&all, run->input(run, finding_rules[i], false), NULL);
    if (heap_failed(run->heap))
        return;
    merge_candidates(table, &all);
}

static const struct column columns[] = {FINDINGS_COLUMNS(COLUMN)};

#define EXPLAIN(word, title, explanation) " `" #word "`: " explanation

const struct analysis findings_analysis = {
    .table = {"findings", "The problems that were found, the most costly first.",
              "A finding names the cause of a delay, not the workers that wait for it. No time is counted in two "
              "findings. These are the kinds:" FINDING_KINDS(EXPLAIN),
              TABLE_COLUMNS(columns),
              .when_empty = "a run with a problem that tracelode can diagnose; no rows means that none was found"},
    .conclude = conclude,
    .inputs = finding_rules,
};
