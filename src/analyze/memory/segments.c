// The pieces of memory that an allocator holds at the end: the table `segments`, and the rule for fragmentation.
#include "analyze/findings/rule.h"
#include "analyze/stack_names.h"
#include "frameworks/pytorch/allocator.h"

static int64_t stranded_bytes(const struct memory_segment *segment)
{
    return segment->kind == SEGMENT_FIXED && segment->used_count ? segment->free_bytes : 0;
}

// ---- `segments`

#define SEGMENTS_COLUMNS(X) \
    RUN_COLUMN(X) \
    X(worker, TEXT, KEY, "The worker's name.") \
    X(id, NUMBER, KEY, "Its place among the worker's segments, from 1.") \
    X(device, TEXT, KEY, "As in `memory`.") \
    X(kind, TEXT, KEY, "`fixed`, `expandable`, or `private` if it belongs to a graph's or the user's own pool.") \
    X(size_bytes, BYTES, SUM, "Its size.") \
    X(free_bytes, BYTES, SUM, "The total size of its free blocks.") \
    X(stranded_bytes, BYTES, SUM, \
      "Free memory that cannot be returned to the device, because the segment is `fixed` and has a block in use.") \
    X(largest_free_bytes, BYTES, MAX, "Its largest free block.") \
    X(blocks_in_use, COUNT, SUM, "How many blocks of it are in use.") \
    X(held_by, TEXT, SAME, \
      "Where its largest block in use was allocated: in the user's code, if the stack has a frame there.")

struct segments_row {
    SEGMENTS_COLUMNS(ROW_FIELD)
};

static void digest_segments(struct worker_context *ctx, struct table *table)
{
    static const char *const kinds[] = {
        [SEGMENT_FIXED] = "fixed", [SEGMENT_EXPANDABLE] = "expandable", [SEGMENT_PRIVATE] = "private"};
    CLEANUP(map_deinit) struct map locations = {.heap = ctx->heap};
    VEC_EACH (segment, &ctx->worker->trace.segments) {
        int64_t *location = (int64_t *)map_at(&locations, segment->stack);
        if (segment->stack && !*location)
            *location = table_intern_text(
                table, stack_location(ctx->heap, ctx->worker, stack_of_user(ctx->worker, segment->stack)));
        struct segments_row *row = table_add(table);
        row->id = (int64_t)table->row_count;
        row->device = context_text(ctx, table, segment->device);
        row->kind = table_intern_text(table, kinds[segment->kind]);
        row->size_bytes = segment->size_bytes;
        row->free_bytes = segment->free_bytes;
        row->stranded_bytes = stranded_bytes(segment);
        row->largest_free_bytes = segment->largest_free_bytes;
        row->blocks_in_use = segment->used_count;
        row->held_by = *location ? *location : UNKNOWN;
    }
}

static const struct column segments_columns[] = {SEGMENTS_COLUMNS(COLUMN)};

const struct analysis segments_analysis = {
    .table = {"segments", "The memory segments that the allocator held at the snapshot, and how much of each is free.",
              TABLE_COLUMNS(segments_columns), .largest_first = "stranded_bytes",
              .when_empty = "a memory snapshot: " ALLOCATOR_HOW_TO_SNAPSHOT},
    .digest = digest_segments,
};

// ---- Fragmentation

// Healthy jobs strand up to a quarter.
#define LEAST_STRANDED_BYTES ((int64_t)(256 * MIB))
enum { LEAST_STRANDED_FRACTION = 3 };

struct device_segments {
    uint32_t device;
    int64_t reserved_bytes, stranded_bytes, largest_free_bytes, stranding_count;
    uint32_t holder; // the stack that strands most
    int64_t held_bytes;
};

static void add_finding(struct worker_context *ctx, struct table *table, const struct device_segments *sums)
{
    struct heap *heap = ctx->heap;
    struct finding finding = {.kind = FINDING_fragmentation,
                              .worker = bytes_of(ctx->identity.worker),
                              .at_stake_ns = sums->stranded_bytes,
                              .whole_ns = sums->reserved_bytes,
                              .not_time = true,
                              .advice = ALLOCATOR_ADVICE_FRAGMENTED,
                              .evidence = {"segments", bytes_of(ctx->identity.worker)}};
    struct buffer message = {.heap = heap};
    buffer_format(&message,
                  "%s of the %s reserved on %s (%s) is free but cannot be returned, as it lies in %s with blocks in "
                  "use. The largest free block has %s.",
                  say_size(heap, sums->stranded_bytes), say_size(heap, sums->reserved_bytes),
                  worker_text(ctx->worker, sums->device).data,
                  say_share(heap, sums->stranded_bytes, sums->reserved_bytes),
                  say_counted(heap, sums->stranding_count, "segment"), say_size(heap, sums->largest_free_bytes));
    if (sums->holder)
        buffer_format(&message, " Blocks from %s hold %s of it.",
                      say_name(heap, bytes_of(stack_location(heap, ctx->worker, sums->holder))),
                      say_share(heap, sums->held_bytes, sums->stranded_bytes));
    finding.message = buffer_text(&message);
    finding_add(table, &finding);
}

static void digest_fragmentation(struct worker_context *ctx, struct table *table)
{
    CLEANUP(map_deinit) struct map numbers = {.heap = ctx->heap};
    CLEANUP(map_deinit) struct map held = {.heap = ctx->heap}; // by device and frame
    VEC(struct device_segments) devices = {0};
    VEC_EACH (segment, &ctx->worker->trace.segments) {
        struct device_segments *sums =
            map_item(&numbers, segment->device, &devices, (struct device_segments){segment->device});
        if (!sums)
            return;
        accumulate(&sums->reserved_bytes, segment->size_bytes);
        accumulate(&sums->stranded_bytes, stranded_bytes(segment));
        sums->stranding_count += stranded_bytes(segment) > 0;
        sums->largest_free_bytes = max_i64(sums->largest_free_bytes, segment->largest_free_bytes);
        if (!segment->stack)
            continue;
        uint32_t stack = stack_of_user(ctx->worker, segment->stack);
        int64_t *held_bytes = (int64_t *)map_at(
            &held, map_pair(segment->device, pathtree_node(&ctx->worker->samples.stacks, stack).name));
        accumulate(held_bytes, stranded_bytes(segment));
        if (*held_bytes > sums->held_bytes) {
            sums->held_bytes = *held_bytes;
            sums->holder = stack;
        }
    }
    VEC_EACH (sums, &devices)
        if (sums->stranded_bytes > max_i64(sums->reserved_bytes / LEAST_STRANDED_FRACTION, LEAST_STRANDED_BYTES))
            add_finding(ctx, table, sums);
}

const struct analysis fragmentation_rule = {RULE(fragmentation), .digest = digest_fragmentation};
