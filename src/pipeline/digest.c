// Runs the planned analyses of one worker side by side, and encodes the result for other machines.
#include "pipeline/digest.h"

#include "analyze/steps/step_windows.h"
#include "analyze/workers/workers.h"
#include "table/encode.h"

void digest_init(struct digest *digest)
{
    *digest = (struct digest){.heap.spills = true, .notices.heap = &digest->heap, .start_ns = UNKNOWN};
}

void digest_deinit(struct digest *digest) { heap_deinit(&digest->heap); }

void table_complete(struct table *table, const char *run, const char *worker)
{
    if (!table->row_count || heap_failed(table->heap))
        return;
    int64_t run_cell = table_intern_text(table, run);
    int64_t worker_cell = worker && table_decl_has_worker(table->decl) ? table_intern_text(table, worker) : UNKNOWN;
    for (size_t i = 0; i < table->row_count; i++) {
        struct row_head *row = table_row(table, i);
        row->run = run_cell;
        if (worker_cell != UNKNOWN)
            row->worker = worker_cell;
        if (table->decl->derive)
            table->decl->derive(row);
    }
}

void plan_entry_conclude(const struct plan_entry *entry, const struct run_context *run, struct table *rows,
                         struct table *merged)
{
    entry->analysis->conclude(run, rows);
    table_complete(rows, run->name, NULL);
    table_sort_as_declared(rows);
    merged->note = rows->note;
    if (entry->merged)
        table_merge(merged, rows);
    table_close_merge(merged);
    table_sort_as_declared(merged);
}

struct digest_tasks {
    struct digest *digest;
    const struct plan *plan;
    struct worker_context *ctx;
};

static void digest_table(void *argument, size_t index)
{
    const struct digest_tasks *tasks = argument;
    const struct plan_entry *entry = &tasks->plan->entries.items[index];
    const struct analysis *analysis = entry->analysis;
    struct worker_context *ctx = tasks->ctx;
    struct table *table = &tasks->digest->tables[index];
    table_init(table, &analysis->table, &tasks->digest->heap);
    if (!analysis->digest || !(tasks->digest->has_data || analysis->even_unread) ||
        tasks->digest->traits & entry->unless)
        return;
    analysis->digest(ctx, table);
    if (heap_failed(ctx->heap))
        return;
    table_complete(table, ctx->identity.run, ctx->identity.worker);
    if (entry->rows || entry->streamed)
        table_sort_as_declared(table);
}

void digest_worker(struct digest *digest, const struct plan *plan, struct worker_context *ctx)
{
    const struct worker *worker = ctx->worker;
    VEC_EACH (notice, &worker->notices)
        notices_add(&digest->notices, *notice);
    const struct step_windows *windows =
        ctx->settings.step_marker && worker->trace.span_count ? context_step_windows(ctx) : NULL;
    if (windows && !windows->marked)
        notices_add(&digest->notices, (struct notice){NOTICE_marker_unmatched, 1, UNKNOWN, worker->file, NULL});
    for (size_t path = 1; path < worker->totals.spreads.count; path++) {
        vec_push(&digest->heap, &digest->summed_up, worker->totals.spreads.items[path].min_rank);
        vec_push(&digest->heap, &digest->summed_up, worker->totals.spreads.items[path].max_rank);
    }
    digest->rank = worker->rank;
    digest->traits = worker_traits(worker);
    digest->has_data = worker_has_data(worker);
    digest->weight_unit = worker->samples.weights.count ? weight_unit_word(worker->samples.unit) : NULL;
    struct bytes event = worker_text(worker, worker->samples.origin.event);
    if (digest->weight_unit && event.size && !bytes_is(event, "samples")) // that name does not say of what
        digest->event = heap_text(&digest->heap, event);
    if ((digest->tables = HEAP_ARRAY(&digest->heap, struct table, plan->entries.count)))
        parallel_for(ctx->pool, plan->entries.count, digest_table, &(struct digest_tasks){digest, plan, ctx});
    if (plan->entries.count)
        digest->recording = recording_outline_of(ctx);
}

void digest_add_notice(struct digest *digest, const struct plan *plan, const struct identity *identity,
                       struct notice notice)
{
    notices_add(&digest->notices, notice);
    for (size_t i = 0; digest->tables && i < plan->entries.count; i++) {
        if (plan->entries.items[i].analysis != &notices_analysis)
            continue;
        notices_add_row(&digest->heap, &digest->tables[i], &notice);
        table_complete(&digest->tables[i], identity->run, identity->worker);
    }
}

// Kinds go by their words, which last longer than their numbers.
void notices_encode(const struct notices *notices, struct buffer *out)
{
    wire_add_size(out, notices->count);
    VEC_EACH (notice, notices) {
        wire_add_bytes(out, bytes_of(notice_types[notice->kind].word));
        wire_add(out, notice->count);
        wire_add(out, notice->first_offset);
        wire_add_bytes(out, bytes_of(notice->file));
        wire_add_text(out, notice->detail);
    }
}

void notices_decode(struct notices *notices, struct pb_reader *reader)
{
    for (size_t count = wire_count(reader); count > 0 && !reader->fault; count--) {
        struct bytes word = wire_bytes(reader);
        struct notice notice = {.count = wire_number(reader)};
        notice.first_offset = wire_number(reader);
        notice.file = heap_text(notices->heap, wire_bytes(reader));
        notice.detail = wire_text(reader, notices->heap);
        while (notice.kind < NOTICE_KINDS && !bytes_is(word, notice_types[notice.kind].word))
            notice.kind++;
        if (notice.kind < NOTICE_KINDS) // the `notices` table still has one that only a later version knows
            vec_push(notices->heap, notices, notice);
    }
}

void digest_encode(const struct digest *digest, const struct plan *plan, struct buffer *out)
{
    const int64_t figures[] = {digest->rank,       digest->traits,   digest->has_data,
                               digest->unselected, digest->start_ns, digest->tables != NULL};
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        wire_add(out, figures[i]);
    for (size_t i = 0; digest->tables && i < plan->entries.count; i++)
        table_encode(&digest->tables[i], out);
    wire_add_text(out, digest->weight_unit);
    wire_add_text(out, digest->event);
    wire_add_size(out, digest->summed_up.count);
    VEC_EACH (rank, &digest->summed_up)
        wire_add(out, *rank);
    recording_outline_encode(&digest->recording, out);
    notices_encode(&digest->notices, out);
    VEC_EACH (notice, &digest->notices)
        wire_add(out, notice->code);
}

void digest_decode(struct digest *digest, const struct plan *plan, struct pb_reader *reader)
{
    digest_init(digest);
    digest->rank = wire_number(reader);
    digest->traits = (unsigned)wire_number(reader);
    digest->has_data = wire_number(reader);
    digest->unselected = wire_number(reader);
    digest->start_ns = wire_number(reader);
    digest->tables = wire_number(reader) ? HEAP_ARRAY(&digest->heap, struct table, plan->entries.count) : NULL;
    for (size_t i = 0; digest->tables && i < plan->entries.count; i++) {
        table_init(&digest->tables[i], &plan->entries.items[i].analysis->table, &digest->heap);
        table_decode(&digest->tables[i], reader);
    }
    digest->weight_unit = wire_text(reader, &digest->heap);
    digest->event = wire_text(reader, &digest->heap);
    for (size_t count = wire_count(reader); count > 0; count--)
        vec_push(&digest->heap, &digest->summed_up, wire_number(reader));
    recording_outline_decode(&digest->recording, reader);
    notices_decode(&digest->notices, reader);
    VEC_EACH (notice, &digest->notices)
        notice->code = (int)wire_number(reader);
}
