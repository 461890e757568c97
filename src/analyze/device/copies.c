// The tables about copies and fills: `copies` by direction, and `copy_curve` over time.
#include "analyze/analysis.h"
#include "analyze/curve.h"
#include "analyze/device/streams.h"
#include "analyze/operators/row_groups.h"
#include "frameworks/framework.h"

#define ROLES_COPIES (ROLES(ROLE_MEMCPY) | ROLES(ROLE_MEMSET))
#define COPY_KIND_COLUMN(X) \
    X(kind, TEXT, KEY, \
      "`HtoD` from host to device, `DtoH` back, `DtoD` within a device, `PtoP` between two, `HtoH`, `other`, or " \
      "`memset` for a fill.")

static const char *const copy_kind_words[COPY_KINDS] = {
    [COPY_H_TO_D] = "HtoD", [COPY_D_TO_H] = "DtoH", [COPY_D_TO_D] = "DtoD", [COPY_P_TO_P] = "PtoP",
    [COPY_H_TO_H] = "HtoH", [COPY_OTHER] = "other", [COPY_FILL] = "memset"};

static enum copy_kind copy_kind_of(const struct worker *worker, const struct span *copy)
{
    uint32_t direction = worker_attr_text(worker, copy->attrs, ATTR_COPY_DIRECTION);
    return copy->role == ROLE_MEMSET ? COPY_FILL
                                     : copy_kind_named(worker_text(worker, direction ? direction : copy->name));
}

// UNKNOWN if the trace does not say, or if the copy is clipped.
static int64_t copy_bytes(const struct worker_context *ctx, const struct span *copy)
{
    int64_t size_bytes = worker_attr_integer(ctx->worker, copy->attrs, ATTR_BYTES);
    return size_bytes < 0 || span_is_clipped(ctx, copy) ? UNKNOWN : size_bytes;
}

#define COPIES_COLUMNS(X) \
    WORKER_COLUMNS(X) \
    COPY_KIND_COLUMN(X) \
    X(calls, COUNT, SUM, "How many there were.") \
    X(bytes, BYTES, SUM, "Their total size, where the trace states it.") \
    X(total_ns, DURATION, SUM, "Their total time.") \
    X(gbps, REAL, DERIVED, "The bandwidth in GB/s: `bytes` divided by `sized_ns`.") \
    X(pageable_ns, DURATION, SUM, "The time of the copies to or from pageable (not pinned) host memory.") \
    X(sized_ns, DURATION, SUM, "The time of the copies whose size is known.")

struct copies_row {
    COPIES_COLUMNS(ROW_FIELD)
};

static void digest_copies(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    struct row_groups groups = groups_of(ctx, table);
    EACH_SPAN (copy, worker, ROLES_COPIES) {
        uint32_t key[] = {copy_kind_of(worker, copy)};
        bool is_new;
        struct copies_row *row = groups_row(&groups, KEY_OF(key), &is_new);
        if (is_new)
            *row = (struct copies_row){.kind = table_intern_text(table, copy_kind_words[key[0]]), .bytes = UNKNOWN};
        int64_t size_bytes = copy_bytes(ctx, copy);
        row->calls++;
        accumulate(&row->total_ns, span_length(copy));
        if (worker->trace.conventions.pinning_untraced)
            row->pageable_ns = UNKNOWN;
        else if (name_is(worker_text(worker, copy->name), NAME_PAGEABLE_COPY))
            accumulate(&row->pageable_ns, span_length(copy));
        if (size_bytes != UNKNOWN) {
            cell_add(&row->bytes, size_bytes);
            accumulate(&row->sized_ns, span_length(copy));
        }
    }
}

static void derive_copies(void *cells)
{
    struct copies_row *row = cells;
    row->gbps = row->sized_ns ? real_cell((double)row->bytes / (double)row->sized_ns) : UNKNOWN;
}

static const struct column copies_columns[] = {COPIES_COLUMNS(COLUMN)};

const struct analysis copies_analysis = {
    .table = {"copies", "The size and bandwidth of copies and fills, by direction.",
              "Bandwidth is computed from size and time, because some profiler releases record it wrongly.",
              TABLE_COLUMNS(copies_columns), .largest_first = "total_ns",
              .when_empty = "copies to, from or on a device: record with ProfilerActivity.CUDA",
              .derive = derive_copies},
    .needs = NEED_DEVICE_DETAILS,
    .digest = digest_copies,
};

// ---- `copy_curve`: the bandwidth of copies over time

#define COPY_CURVE_COLUMNS(X) \
    CURVE_COLUMNS(X) \
    COPY_KIND_COLUMN(X) \
    BUCKET_COLUMN(X) \
    X(max_gbps, REAL, MAX, "The highest combined bandwidth of concurrent copies in the bucket, in GB/s.") \
    X(mean_gbps, REAL, MEAN, "The mean bandwidth over the bucket, in GB/s.")

struct copy_curve_row {
    COPY_CURVE_COLUMNS(ROW_FIELD)
};

static void add_rows(const struct worker_context *ctx, enum copy_kind kind, const struct load *load,
                     struct table *table)
{
    struct curve curve;
    curve_of_load(&curve, ctx->worker->trace.work_extent, load);
    for (size_t i = 0; i < curve.count; i++) {
        if (!curve_turns_at(&curve, i))
            continue;
        struct copy_curve_row *row = table_add(table);
        row->kind = table_intern_text(table, copy_kind_words[kind]);
        row->time_ns = context_time(ctx, curve_bucket_time(&curve, i).start_ns);
        row->max_gbps = real_cell(curve.buckets[i].most);
        row->mean_gbps = real_cell(curve_mean(&curve, i));
    }
}

static void digest_copy_curve(struct worker_context *ctx, struct table *table)
{
    struct load loads[COPY_KINDS] = {0};
    EACH_SPAN (copy, ctx->worker, ROLES_COPIES) {
        int64_t size_bytes = copy_bytes(ctx, copy);
        if (size_bytes != UNKNOWN && span_length(copy))
            load_add(ctx->heap, &loads[copy_kind_of(ctx->worker, copy)], copy->start_ns, copy->end_ns,
                     (double)size_bytes / (double)span_length(copy));
    }
    for (enum copy_kind kind = 0; kind < COPY_KINDS; kind++) {
        load_settle(ctx->heap, &loads[kind]);
        if (loads[kind].rises.count)
            add_rows(ctx, kind, &loads[kind], table);
        load_free(ctx->heap, &loads[kind]);
    }
}

static const struct column copy_curve_columns[] = {COPY_CURVE_COLUMNS(COLUMN)};

const struct analysis copy_curve_analysis = {
    .table = {"copy_curve", "The bandwidth of copies and fills over time.", CURVE_DETAILS,
              TABLE_COLUMNS(copy_curve_columns),
              .when_empty = "copies that state their size: record with ProfilerActivity.CUDA"},
    .needs = NEED_DEVICE_DETAILS,
    .digest = digest_copy_curve,
};
