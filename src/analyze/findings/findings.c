// The registry of rules, and what becomes of their candidates: shared time is settled, equals merge, the rest rank.
#include "analyze/findings/findings.h"

#include "analyze/findings/rule.h"
#include "base/sort.h"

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

// The candidates of one kind and subject.
struct equals {
    struct candidate_row *worst;
    size_t count;
    VEC(struct bytes) workers;
};

static void join(struct table *all, struct equals *equals, struct candidate_row *row)
{
    equals->count++;
    if (row->at_stake_ns > equals->worst->at_stake_ns)
        equals->worst = row;
    struct bytes names = table_text(all, row->workers);
    for (const char *end; (end = memchr(names.data, WORKER_END, names.size));) {
        vec_push(all->heap, &equals->workers, (struct bytes){names.data, (size_t)(end - names.data)});
        names = bytes_after(names, (size_t)(end - names.data) + 1);
    }
}

static void add_finding(struct table *table, struct table *all, struct equals *equals)
{
    struct candidate_row *worst = equals->worst;
    const char *workers = say_workers(all->heap, equals->workers.items, &equals->workers.count);
    if (equals->count > 1 && equals->workers.count > 1)
        extend_message(
            all, worst,
            heap_format(all->heap, "%s share this.", say_counted(all->heap, (int64_t)equals->workers.count, "worker")));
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

static void merge_equals(struct table *table, struct table *all)
{
    CLEANUP(map_deinit) struct map numbers = {.heap = all->heap};
    VEC(struct equals) groups = {0};
    TABLE_EACH (struct candidate_row, row, all) {
        if (row->message == UNKNOWN)
            continue;
        struct equals *equals = map_item(&numbers, map_pair((uint32_t)row->kind, (uint32_t)row->subject), &groups,
                                         (struct equals){.worst = row});
        if (equals)
            join(all, equals, row);
    }
    VEC_EACH (equals, &groups)
        add_finding(table, all, equals);
}

static void rank(struct table *table)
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
    merge_equals(table, &all);
    rank(table);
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
