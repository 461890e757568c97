#include "analyze/device/copies.h"

#include "analyze/operators/row_groups.h"

static void digest(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    struct groups groups = groups_of(ctx, table);
    EACH_SPAN (copy, worker, ROLES_COPIES) {
        uint32_t key[] = {copy_kind_of(worker, copy)};
        bool is_new;
        struct copies_row *row = groups_row(&groups, KEY_OF(key), &is_new);
        if (is_new)
            *row = (struct copies_row){.kind = table_intern_text(table, copy_kind_words[key[0]]), .bytes = UNKNOWN};
        int64_t size_bytes = copy_bytes(ctx, copy);
        row->calls++;
        accumulate(&row->total_ns, span_length(copy));
        if (name_is(worker_text(worker, copy->name), NAME_PAGEABLE_COPY))
            accumulate(&row->pageable_ns, span_length(copy));
        if (size_bytes != UNKNOWN) {
            cell_add(&row->bytes, size_bytes);
            accumulate(&row->sized_ns, span_length(copy));
        }
    }
}

static void derive(void *cells)
{
    struct copies_row *row = cells;
    row->gbps = row->sized_ns ? real_cell((double)row->bytes / (double)row->sized_ns) : UNKNOWN;
}

static const struct column columns[] = {COPIES_COLUMNS(COLUMN)};

const struct analysis copies_analysis = {
    .table = {"copies", "The size and bandwidth of copies and fills, by direction.",
              "The bandwidth is computed. The one in the trace is not read, as some releases got it wrong.",
              TABLE_COLUMNS(columns), .largest_first = "total_ns",
              .when_empty = "copies to, from or on a device: record with ProfilerActivity.CUDA", .derive = derive},
    .needs = NEED_DEVICE_DETAILS,
    .digest = digest,
};
