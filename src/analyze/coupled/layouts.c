#include "analyze/coupled/layouts.h"

#include "analyze/coupled/region_names.h"
#include "analyze/spans/call_tree.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t member_hash(struct bytes name, uint64_t seed) { return XXH3_64bits_withSeed(name.data, name.size, seed); }

static enum pet_source source_of(const struct totals *totals)
{
    return totals->spreads.count ? SOURCE_SUMMARY : totals->partial ? SOURCE_PARTIAL_PET : SOURCE_WHOLE_PET;
}

static void hash_layout(struct worker_context *ctx, void *part)
{
    const struct pathtree *paths = &ctx->worker->totals.paths;
    uint64_t *hashes = HEAP_ARRAY(ctx->heap, uint64_t, pathtree_size(paths)), sum = source_of(&ctx->worker->totals);
    for (uint32_t id = 1; hashes && id < pathtree_size(paths); id++) {
        struct path_node node = pathtree_node(paths, id);
        struct bytes name = worker_text(ctx->worker, node.name);
        hashes[id] = member_hash(name, hashes[node.parent]);
        sum += region_component(name).size ? hashes[id] : 0;
    }
    heap_free(ctx->heap, hashes);
    *(int64_t *)part = (int64_t)(sum & INT64_MAX);
}

static int64_t layout_of(struct worker_context *ctx)
{
    static const struct cached part = {sizeof(int64_t), hash_layout};
    const int64_t *layout = context_cached(ctx, &part);
    return layout ? *layout : 0;
}

static void digest_layout(struct worker_context *ctx, struct table *table)
{
    const struct worker *worker = ctx->worker;
    if (!totals_exist(&worker->totals))
        return;
    struct pet_layouts_row *row = table_add(table);
    row->pet = worker->rank;
    row->host = table_intern_text(table, ctx->identity.host);
    row->source = source_of(&worker->totals);
    row->partial = worker->totals.partial;
    row->layout = layout_of(ctx);
}

static void add_own_paths(struct worker_context *ctx, struct table *table, int64_t layout)
{
    size_t count;
    const struct path_totals *totals = call_tree_in_table(ctx, table, &count);
    int64_t pet = ctx->worker->rank;
    for (uint32_t path = 1; path < count; path++) {
        struct layout_paths_row *row = table_add(table);
        row->layout = layout;
        row->path = path;
        row->source = source_of(&ctx->worker->totals);
        row->pets = 1;
        row->mean_ns = row->min_ns = row->max_ns = totals[path].total_ns;
        row->min_pet = row->max_pet = row->least_self_pet = row->most_self_pet = pet;
        row->calls = row->least_self_calls = row->most_self_calls = totals[path].calls;
        row->longest_ns = totals[path].max_ns;
        row->mean_self_ns = row->least_self_ns = row->most_self_ns = totals[path].self_ns;
        double x = (double)pet, y = (double)totals[path].total_ns;
        row->sum_x = real_cell(x);
        row->sum_xx = real_cell(x * x);
        row->sum_xy = real_cell(x * y);
        row->sum_yy = real_cell(y * y);
    }
}

static void take_off(int64_t *ns, int64_t part_ns) { *ns -= min_i64(*ns, part_ns); }

// A summary has no self times. Each is taken to be the figure less that of the children.
static void add_summed_up_paths(struct worker_context *ctx, struct table *table, int64_t layout)
{
    size_t count;
    const struct path_spread *spreads = spreads_in_table(ctx, table, &count);
    for (uint32_t path = 1; path < count && !heap_failed(table->heap); path++) {
        const struct path_spread *spread = &spreads[path];
        uint32_t above = pathtree_node(&table->paths, path).parent;
        if (above) {
            struct layout_paths_row *parent = table_row(table, above - 1);
            take_off(&parent->mean_self_ns,
                     (int64_t)((__int128)spread->mean_ns * min_i64(spread->ranks, parent->pets) / parent->pets));
            take_off(&parent->least_self_ns, spread->min_ns);
            take_off(&parent->most_self_ns, spread->max_ns);
        }
        struct layout_paths_row *row = table_add(table);
        row->layout = layout;
        row->path = path;
        row->source = SOURCE_SUMMARY;
        row->pets = spread->ranks;
        row->mean_ns = row->mean_self_ns = spread->mean_ns;
        row->min_ns = row->least_self_ns = spread->min_ns;
        row->min_pet = row->least_self_pet = spread->min_rank;
        row->max_ns = row->most_self_ns = spread->max_ns;
        row->max_pet = row->most_self_pet = spread->max_rank;
        row->calls = row->least_self_calls = row->most_self_calls = spread->calls;
    }
}

static void digest_paths(struct worker_context *ctx, struct table *table)
{
    const struct totals *totals = &ctx->worker->totals;
    if (totals_exist(totals))
        (totals->spreads.count ? add_summed_up_paths : add_own_paths)(ctx, table, layout_of(ctx));
}

static const struct column layout_columns[] = {PET_LAYOUTS_COLUMNS(COLUMN)};
static const struct column path_columns[] = {LAYOUT_PATHS_COLUMNS(COLUMN)};

const struct analysis pet_layouts_analysis = {
    .table = {"pet_layouts", "", TABLE_COLUMNS(layout_columns)}, .digest = digest_layout, .internal = true};
const struct analysis layout_paths_analysis = {.table = {"layout_paths", "", TABLE_COLUMNS(path_columns)},
                                               .digest = digest_paths,
                                               .across_workers = true,
                                               .internal = true};
