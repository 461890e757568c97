// The engine of findings. Each rule adds candidates to its own table. Time that several candidates claim then stays
// with the most specific kind, candidates of one kind and subject merge, and what is left is ranked by time at stake.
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

static const char *finding_word(enum finding_kind kind) { return kinds[kind].word; }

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
        return UNKNOWN;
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

static struct candidate_row *add_candidate(struct table *table, enum finding_kind kind, struct bytes worker,
                                           const int64_t *claims_ns)
{
    struct candidate_row *row = table_add(table);
    row->kind = table_intern_text(table, finding_word(kind));
    row->culprit = worker.size ? table_intern(table, worker) : UNKNOWN;
    SHARES_FILL_ROW(row, claims_ns);
    return row;
}

void finding_add(struct table *table, const struct finding *finding)
{
    struct candidate_row *row = add_candidate(table, finding->kind, finding->worker, finding->claims_ns);
    row->workers = workers_cell(table, finding);
    row->subject = finding->subject.size ? table_intern(table, finding->subject) : UNKNOWN;
    row->at_stake_ns = finding->whole_ns > 0 ? finding->at_stake_ns : UNKNOWN;
    row->whole_ns = finding->whole_ns;
    row->not_time = finding->not_time;
    row->least_ns = finding->least_ns;
    row->message = table_intern_text(table, finding->message);
    row->advice = table_intern_text(table, finding->advice);
    row->command = command_cell(table, &finding->evidence);
}

void finding_claim(struct table *table, enum finding_kind kind, struct bytes worker, const int64_t *claims_ns)
{
    add_candidate(table, kind, worker, claims_ns);
}

// ---- Time that several candidates claim

static void extend_message(struct table *all, struct candidate_row *row, const char *sentence)
{
    row->message =
        table_intern_text(all, heap_format(all->heap, "%s %s", table_text(all, row->message).data, sentence));
}

// Takes what is already accounted for off the candidate's stake. A dropped candidate loses its message.
static void yield_time(struct table *all, struct candidate_row *row, const int64_t *taken_ns)
{
    int64_t shared_ns = 0;
    for (int share = 0; share < SHARE_COUNT; share++)
        accumulate(&shared_ns, min_i64(SHARES_OF_ROW(row)[share], taken_ns[share]));
    if (shared_ns <= 0 || row->message == UNKNOWN || row->at_stake_ns == UNKNOWN)
        return;
    row->at_stake_ns -= min_i64(shared_ns, row->at_stake_ns);
    if (row->at_stake_ns <= row->least_ns)
        row->message = UNKNOWN;
    else
        extend_message(all, row,
                       heap_format(all->heap, "The time at stake leaves out %s that another finding explains.",
                                   say_duration(all->heap, shared_ns)));
}

// Goes through the kinds in their order. For each worker and share, it keeps the time that earlier kinds have claimed.
static void settle_claims(struct table *all)
{
    int64_t(*taken_ns)[SHARE_COUNT] = heap_alloc(all->heap, strpool_size(&all->strings), sizeof *taken_ns); // by name
    for (int kind = 0; taken_ns && kind < FINDING_KIND_COUNT; kind++) {
        int64_t word = strpool_find(&all->strings, bytes_of(finding_word(kind)));
        bool raised = false;
        TABLE_EACH (struct candidate_row, row, all) {
            raised |= row->kind == word && row->message != UNKNOWN;
            if (row->kind == word && row->culprit != UNKNOWN)
                yield_time(all, row, taken_ns[row->culprit]);
        }
        TABLE_EACH (const struct candidate_row, row, all)
            for (int share = 0; raised && row->kind == word && row->culprit != UNKNOWN && share < SHARE_COUNT; share++)
                taken_ns[row->culprit][share] = max_i64(taken_ns[row->culprit][share], SHARES_OF_ROW(row)[share]);
    }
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
        extend_message(
            all, worst,
            heap_format(all->heap, "%s share this.", say_counted(all->heap, (int64_t)group->workers.count, "worker")));
    struct findings_row *row = table_add(table);
    row->kind = table_intern(table, table_text(all, worst->kind));
    row->worker = table_intern(table, table_text(all, worst->culprit));
    row->workers = table_intern_text(table, workers);
    row->subject = table_intern(table, table_text(all, worst->subject));
    row->at_stake_ns = worst->not_time ? UNKNOWN : worst->at_stake_ns;
    row->at_stake_pct = percent_cell(worst->at_stake_ns, worst->whole_ns);
    row->message = table_intern(table, table_text(all, worst->message));
    row->advice = table_intern(table, table_text(all, worst->advice));
    row->command = table_intern(table, table_text(all, worst->command));
}

static void merge_candidates(struct table *table, struct table *all)
{
    CLEANUP(map_deinit) struct map numbers = {.heap = all->heap};
    VEC(struct candidate_group) groups = {0};
    TABLE_EACH (struct candidate_row, row, all) {
        if (row->message == UNKNOWN)
            continue;
        struct candidate_group *group = map_item(&numbers, map_pair((uint32_t)row->kind, (uint32_t)row->subject),
                                                 &groups, (struct candidate_group){.worst = row});
        if (group)
            group_add(all, group, row);
    }
    VEC_EACH (group, &groups)
        add_finding(table, all, group);
}

static void rank_findings(struct table *table)
{
    const struct sort_key keys[] = {{table_decl_find(table->decl, BYTES("at_stake_ns")), true},
                                    {table_decl_find(table->decl, BYTES("kind")), false},
                                    {table_decl_find(table->decl, BYTES("subject")), false}};
    table_sort(table, keys, COUNT_OF(keys));
    int64_t priority = 0;
    TABLE_EACH (struct findings_row, row, table)
        row->priority = ++priority;
}

static void conclude(const struct run_context *run, struct table *table)
{
    struct table all;
    table_init(&all, &finding_rules[0]->table, run->heap);
    for (size_t i = 0; finding_rules[i]; i++)
        table_append(&all, run->input(run, finding_rules[i], false), NULL);
    if (heap_failed(run->heap))
        return;
    settle_claims(&all);
    merge_candidates(table, &all);
    rank_findings(table);
}

static const struct column columns[] = {FINDINGS_COLUMNS(COLUMN)};

#define EXPLAIN(word, title, explanation) " `" #word "`: " explanation

const struct analysis findings_analysis = {
    .table = {"findings", "The diagnosed causes of lost time, ranked.",
              "A finding names the cause, not those who wait for it, and no two claim the same time. The kinds "
              "are these." FINDING_KINDS(EXPLAIN),
              TABLE_COLUMNS(columns), .when_empty = "a cause of lost time that a rule knows; a healthy run has none"},
    .conclude = conclude,
    .inputs = finding_rules,
};
