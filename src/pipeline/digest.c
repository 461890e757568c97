#include "pipeline/digest.h"

void digest_init(struct digest *digest)
{
    *digest = (struct digest){.notices.heap = &digest->heap, .start_ns = UNKNOWN};
}

void digest_deinit(struct digest *digest) { heap_deinit(&digest->heap); }

void table_complete(struct table *table, const char *run, const char *worker)
{
    if (!table->row_count || heap_failed(table->heap))
        return;
    int64_t run_cell = table_intern_text(table, run);
    int64_t worker_cell = worker && table_decl_has_worker(table->decl) ? table_intern_text(table, worker) : UNKNOWN;
    for (size_t i = 0; i < table->row_count; i++) {
        int64_t *row = table_row(table, i);
        row[0] = run_cell;
        if (worker_cell != UNKNOWN)
            row[1] = worker_cell;
        if (table->decl->derive)
            table->decl->derive(row);
    }
}

struct digesting {
    struct digest *digest;
    const struct plan *plan;
    struct study *study;
};

static void digest_table(void *argument, size_t index)
{
    const struct digesting *digesting = argument;
    const struct plan_entry *entry = &digesting->plan->entries.items[index];
    const struct analysis *analysis = entry->analysis;
    struct study *study = digesting->study;
    struct table *table = &digesting->digest->tables[index];
    table_init(table, &analysis->table, &digesting->digest->heap);
    if (!analysis->digest || !(digesting->digest->has_data || analysis->even_unread) ||
        (entry->applies && !entry->applies(study->worker)))
        return;
    analysis->digest(study, table);
    if (heap_failed(study->heap))
        return;
    table_complete(table, study->identity.run, study->identity.worker);
    if (entry->rows || !entry->merged)
        table_sort_as_declared(table);
}

void digest_study(struct digest *digest, const struct plan *plan, struct study *study)
{
    const struct worker *worker = study->worker;
    VEC_EACH (notice, &worker->notices)
        notices_add(&digest->notices, *notice);
    for (size_t path = 1; path < worker->totals.spreads.count; path++) {
        vec_push(&digest->heap, &digest->summed_up, worker->totals.spreads.items[path].min_rank);
        vec_push(&digest->heap, &digest->summed_up, worker->totals.spreads.items[path].max_rank);
    }
    digest->rank = worker->rank;
    digest->has_data = worker_has_data(worker);
    digest->weight_unit = worker->samples.weights.count ? weight_unit_word(worker->samples.unit) : NULL;
    if ((digest->tables = HEAP_ARRAY(&digest->heap, struct table, plan->entries.count)))
        crew_for(study->crew, plan->entries.count, digest_table, &(struct digesting){digest, plan, study});
}
