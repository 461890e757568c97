// Each kind of caveat has a function here, which gives it in the terminal's words.
#include "output/page/run_caveats.h"

#include "analyze/coupled/tables.h"
#include "analyze/findings/wording.h"
#include "analyze/trials/comparisons.h"
#include "analyze/workers/workers.h"
#include "base/utf8.h"
#include "output/summary/experiment_page.h"
#include "pipeline/saved/read.h"

struct gatherer {
    const struct run_result *result;
    const struct request *requests;
    size_t request_count;
    const struct renaming *renaming;
    struct caveats *caveats;
    struct heap *heap;
};

// The rows of a table, with its texts as the page has them.
static struct table shown_table(const struct gatherer *g, const struct analysis *analysis)
{
    size_t index = 0;
    while (g->requests[index].analysis != analysis || g->requests[index].delivery != DELIVER_ROWS)
        index++;
    struct table table = *g->result->tables[index];
    if (g->renaming && table.row_count)
        table.strings = renaming_apply_all(g->renaming, &table.strings, g->heap);
    if (heap_failed(g->heap))
        table.row_count = 0;
    return table;
}

// NOTICE_KINDS for a kind that a later release saved.
static enum notice_kind kind_named(struct bytes word)
{
    enum notice_kind kind = 0;
    while (kind < NOTICE_KINDS && !bytes_is(word, notice_types[kind].word))
        kind++;
    return kind;
}

static enum caveat_level level_of(enum notice_kind kind)
{
    return notice_types[kind].severity == SEVERITY_LOSS ? CAVEAT_LOSS : CAVEAT_WARNING;
}

static void add_notice(const struct gatherer *g, const struct table *table, const struct notices_row *row,
                       enum notice_kind kind)
{
    const char *path = table_text(table, row->file).data, *slash = strrchr(path, '/');
    struct notice notice = {kind, row->count, row->first_offset, slash ? slash + 1 : path};
    struct buffer text = {.heap = g->heap};
    add_notice_warning(&text, &notice, table_text(table, row->message).data);
    struct bytes worker = table_text(table, row->worker);
    bool names_worker = g->result->run->input_count > 1 && !bytes_starts(bytes_of(notice.file), worker.data);
    caveats_add(g->caveats, (struct caveat){level_of(kind), buffer_text(&text),
                                            names_worker ? heap_format(g->heap, "worker %s", worker.data) : NULL});
}

static void gather_notices(const struct gatherer *g)
{
    struct table table = shown_table(g, &notices_analysis);
    size_t counts[NOTICE_KINDS] = {0};
    bool has_loss = false;
    TABLE_EACH (const struct notices_row, row, &table)
        has_loss |= bytes_is(table_text(&table, row->severity), severity_word(SEVERITY_LOSS));
    if (has_loss)
        caveats_add(g->caveats, (struct caveat){CAVEAT_LOSS, "Part of the input was lost, so the figures may be short.",
                                                .table = "notices"});
    TABLE_EACH (const struct notices_row, row, &table) {
        enum notice_kind kind = kind_named(table_text(&table, row->kind));
        if (kind == NOTICE_run_warned) // `summary` leaves it out, as it follows those warnings at the end of `run`
            caveats_add(g->caveats,
                        (struct caveat){CAVEAT_WARNING, heap_text(g->heap, table_text(&table, row->message)),
                                        .table = "notices"});
        else if (kind < NOTICE_KINDS && notice_types[kind].severity != SEVERITY_NOTE &&
                 ++counts[kind] <= notice_most_warnings(kind))
            add_notice(g, &table, row, kind);
    }
    for (enum notice_kind kind = 0; kind < NOTICE_KINDS; kind++) {
        const char *more = say_more_notices(g->heap, kind, counts[kind]);
        if (more)
            caveats_add(g->caveats, (struct caveat){level_of(kind), more, .table = "notices"});
    }
}

// The summary's first line has this as "2 workers of 8 ranks".
static void gather_missing_ranks(const struct gatherer *g)
{
    struct table table = shown_table(g, &workers_analysis);
    int64_t processes = 0, world_size = UNKNOWN;
    TABLE_EACH (const struct workers_row, row, &table) {
        if (row->world_size != UNKNOWN && world_size != UNKNOWN && row->world_size != world_size)
            return;
        world_size = max_i64(world_size, row->world_size);
        processes += row->cycle <= 1;
    }
    if (world_size > processes)
        caveats_add(g->caveats,
                    (struct caveat){CAVEAT_NOTE,
                                    heap_format(g->heap, "The figures are of %s of %lld ranks.",
                                                say_counted(g->heap, processes, "worker"), (long long)world_size),
                                    .table = "workers"});
}

// The summary has this beside the run phase.
static void gather_incomplete_pets(const struct gatherer *g)
{
    struct table table = shown_table(g, &stages_analysis);
    const struct stages_row *run = table_first_row(&table);
    const char *text = run->partial > 0    ? "No PET was recorded completely, so the figures are partial."
                       : run->left_out > 0 ? heap_format(g->heap, "The stages, components and findings are without %s.",
                                                         say_counted(g->heap, run->left_out, "incomplete PET"))
                                           : NULL;
    if (text)
        caveats_add(g->caveats, (struct caveat){CAVEAT_WARNING, text, .table = "stages"});
}

// `table` prints these. Several tables have the same, or add to another's.
static void gather_table_notes(const struct gatherer *g)
{
    struct caveats notes = {.heap = g->heap};
    for (size_t i = 0; i < g->request_count; i++) {
        const struct table *table = g->result->tables[i];
        bool is_new = table->note;
        VEC_EACH (known, &notes) {
            if (is_new && bytes_starts(bytes_of(table->note), known->text))
                known->text = table->note;
            is_new = is_new && !bytes_starts(bytes_of(known->text), table->note);
        }
        if (is_new)
            caveats_add(&notes, (struct caveat){CAVEAT_NOTE, table->note, .table = table->decl->name});
    }
    VEC_EACH (note, &notes) {
        note->text = as_sentence(g->heap, note->text);
        caveats_add(g->caveats, *note);
    }
}

static void gather_narrowing(const struct gatherer *g)
{
    const struct run *run = g->result->run;
    if (!run->saved || !saved_is_narrowed(run->saved))
        return;
    const char *name = renaming_apply(g->renaming, utf8_valid_copy(g->heap, bytes_of(run->name))).data;
    caveats_add(g->caveats,
                (struct caveat){CAVEAT_NOTE, heap_format(g->heap, "%s.", say_saved_is_narrowed(g->heap, name))});
}

static void gather_experiment(const struct gatherer *g, struct table *verdicts)
{
    struct table runs = shown_table(g, &runs_analysis), metrics = shown_table(g, &metrics_analysis),
                 comparisons = shown_table(g, &comparisons_analysis), causes = shown_table(g, &causes_analysis);
    if (runs.row_count && !heap_failed(g->heap))
        experiment_describe((struct experiment_tables){&runs, &metrics, &comparisons, &causes}, g->caveats, verdicts);
}

void run_caveats_gather(const struct run_result *result, const struct request *requests, size_t request_count,
                        const struct renaming *renaming, struct caveats *caveats, struct table *verdicts)
{
    const struct gatherer g = {result, requests, request_count, renaming, caveats, caveats->heap};
    gather_notices(&g);
    gather_incomplete_pets(&g);
    gather_experiment(&g, verdicts);
    gather_missing_ranks(&g);
    gather_table_notes(&g);
    gather_narrowing(&g);
}
