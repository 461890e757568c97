#include "analyze/memory/operator_memory.h"

#include "analyze/memory/lifetimes.h"
#include "frameworks/pytorch/allocator.h"

struct traffic {
    int64_t allocations, allocated_bytes, net_bytes;
};

// The events of one device under one path of ops. Summing by path first keeps the work for an event constant,
// however deep its op lies.
struct site {
    uint32_t path, device;
    size_t parent; // plus 1; always an earlier site
    struct traffic self, total;
};

struct sites {
    struct event_paths paths;
    struct map numbers;
    VEC(struct site) all;
    VEC(uint32_t) pending;
};

static void traffic_add(struct traffic *sum, struct traffic more)
{
    sum->allocations += more.allocations;
    accumulate(&sum->allocated_bytes, more.allocated_bytes);
    accumulate(&sum->net_bytes, more.net_bytes);
}

// Makes it, and those above it, if need be. Null when the heap fails.
static struct site *site_of(struct sites *sites, uint32_t path, uint32_t device)
{
    struct heap *heap = sites->numbers.heap;
    size_t number;
    while (!(number = map_get(&sites->numbers, map_pair(path, device))) && vec_push(heap, &sites->pending, path) &&
           (path = path ? pathtree_node(&sites->paths.groups.table->paths, path).parent : 0))
        ;
    while (sites->pending.count) {
        path = sites->pending.items[--sites->pending.count];
        vec_push(heap, &sites->all, (struct site){.path = path, .device = device, .parent = number});
        number = *map_at(&sites->numbers, map_pair(path, device)) = sites->all.count;
    }
    return number && !heap_failed(heap) ? &sites->all.items[number - 1] : NULL;
}

static void add_site(struct groups *rows, const struct site *site)
{
    struct table *table = rows->table;
    uint32_t key[] = {site->path ? pathtree_node(&table->paths, site->path).name : 0, site->device};
    bool is_new;
    struct operator_memory_row *row = groups_row(rows, KEY_OF(key), &is_new);
    if (is_new)
        *row = (struct operator_memory_row){.name = key[0] ? key[0] : UNKNOWN,
                                            .device = context_text(rows->ctx, table, site->device)};
    row->allocations += site->total.allocations;
    accumulate(&row->allocated_bytes, site->total.allocated_bytes);
    accumulate(&row->net_bytes, site->total.net_bytes);
    row->self_allocations += site->self.allocations;
    accumulate(&row->self_allocated_bytes, site->self.allocated_bytes);
    accumulate(&row->self_net_bytes, site->self.net_bytes);
}

static void digest(struct worker_context *ctx, struct table *table)
{
    struct sites sites = {.paths = {groups_of(ctx, table), context_allocations(ctx)}, .numbers.heap = ctx->heap};
    for (size_t i = 0; sites.paths.allocations && i < ctx->worker->trace.memory.count; i++) {
        const struct memory_event *event = &ctx->worker->trace.memory.items[i];
        if (event->refused || event->bytes == UNKNOWN)
            continue;
        struct site *site = site_of(&sites, event_path(&sites.paths, i), event->device);
        if (!site)
            return;
        traffic_add(&site->self, (struct traffic){event->bytes > 0, max_i64(event->bytes, 0), event->bytes});
    }
    for (size_t i = sites.all.count; i-- > 0;) {
        struct site *site = &sites.all.items[i];
        traffic_add(&site->total, site->self);
        if (site->parent)
            traffic_add(&sites.all.items[site->parent - 1].total, site->total);
        add_site(&sites.paths.groups, site);
    }
}

static const struct column columns[] = {OPERATOR_MEMORY_COLUMNS(COLUMN)};

const struct analysis operator_memory_analysis = {
    .table = {"operator_memory", "What each operator allocates and releases.",
              "An event belongs to the innermost op that was running on its thread.", TABLE_COLUMNS(columns),
              .largest_first = "allocated_bytes", .when_empty = "memory events: " ALLOCATOR_HOW_TO_RECORD},
    .digest = digest,
};
