// Each PET's totals are keyed by a hash of its phases and merged. The merged rows are then summed by path, and two
// passes over the tree find the driver and mark what lies below it.
#include "analyze/coupled/run.h"

#include "analyze/findings/wording.h"
#include "analyze/spans/call_tree.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

// ---- Names of regions

static bool has_word(struct bytes name, const char *word)
{
    for (size_t at = 0, size = strlen(word); at + size <= name.size; at++)
        if (bytes_is_caseless((struct bytes){name.data + at, size}, word))
            return true;
    return false;
}

// Empty unless the region is a phase.
static struct bytes region_component(struct bytes name)
{
    const char *end = bytes_starts(name, "[") ? bytes_find(name, "] ") : NULL;
    return end ? bytes_between(name.data + 1, end) : BYTES("");
}

static struct region_name region_name_of(struct bytes name)
{
    struct region_name parsed = {.component = region_component(name), .label = BYTES("")};
    if (parsed.component.size)
        parsed.label = bytes_after(name, parsed.component.size + strlen("[] "));
    parsed.is_connector = bytes_find(parsed.component, "-TO-");
    parsed.is_waiting =
        parsed.is_connector || bytes_starts(name, "MPI_") || has_word(name, "barrier") || has_word(name, "wait");
    return parsed;
}

// ---- What is kept of each PET

uint64_t set_element_hash(struct bytes name, uint64_t seed) { return XXH3_64bits_withSeed(name.data, name.size, seed); }

static enum pet_source source_of(const struct totals *totals)
{
    return totals->spreads.count ? SOURCE_SUMMARY : totals->partial ? SOURCE_PARTIAL_PET : SOURCE_WHOLE_PET;
}

static void hash_layout(struct worker_context *ctx, void *value)
{
    const struct pathtree *paths = &ctx->worker->totals.paths;
    uint64_t *hashes = HEAP_ARRAY(ctx->heap, uint64_t, pathtree_size(paths)), sum = source_of(&ctx->worker->totals);
    for (uint32_t id = 1; hashes && id < pathtree_size(paths); id++) {
        struct path_node node = pathtree_node(paths, id);
        struct bytes name = worker_text(ctx->worker, node.name);
        hashes[id] = set_element_hash(name, hashes[node.parent]);
        sum += region_component(name).size ? hashes[id] : 0;
    }
    heap_free(ctx->heap, hashes);
    *(int64_t *)value = (int64_t)(sum & INT64_MAX);
}

static int64_t layout_of(struct worker_context *ctx)
{
    static const struct cached key = {sizeof(int64_t), hash_layout};
    const int64_t *layout = context_cached(ctx, &key);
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

// ---- The run

static void choose_source(struct coupled_run *run)
{
    TABLE_EACH (const struct pet_layouts_row, row, run->layouts)
        run->source = (enum pet_source)max_i64(run->source, row->source);
    TABLE_EACH (const struct pet_layouts_row, row, run->layouts) {
        run->partial |= row->source == run->source && row->partial;
        run->left_out_count += row->source != run->source && run->source == SOURCE_WHOLE_PET;
        run->paths[0].pets += row->source == run->source;
    }
}

// `sign` is 1 to keep the greatest and -1 to keep the least. Of equals, the lowest PET is kept.
static bool keep_extreme(struct extreme *kept, struct extreme other, int sign, bool is_first)
{
    int order = sign * compare_i64(other.ns, kept->ns);
    bool wins = is_first || order > 0 || (order == 0 && other.pet < kept->pet);
    if (wins)
        *kept = other;
    return wins;
}

static void add_row(struct coupled_path *path, const struct layout_paths_row *row)
{
    bool is_first = !path->pets;
    keep_extreme(&path->least, (struct extreme){row->min_ns, row->min_pet, UNKNOWN}, -1, is_first);
    if (keep_extreme(&path->most, (struct extreme){row->max_ns, row->max_pet, row->calls}, 1, is_first))
        path->longest_ns = row->longest_ns;
    keep_extreme(&path->least_self, (struct extreme){row->least_self_ns, row->least_self_pet, row->least_self_calls},
                 -1, is_first);
    keep_extreme(&path->most_self, (struct extreme){row->most_self_ns, row->most_self_pet, row->most_self_calls}, 1,
                 is_first);
    path->pets += row->pets;
    path->sum_ns += (__int128)row->mean_ns * row->pets;
    path->self_ns += (__int128)row->mean_self_ns * row->pets;
    path->sum_x += cell_real(row->sum_x);
    path->sum_xx += cell_real(row->sum_xx);
    path->sum_xy += cell_real(row->sum_xy);
    path->sum_yy += cell_real(row->sum_yy);
}

// Children come after their parents, so going backwards finishes each before its parent.
static void summarize_children(struct coupled_run *run)
{
    for (uint32_t id = run->path_count - 1; id > 0; id--) {
        struct coupled_path *path = &run->paths[id];
        struct path_node node = pathtree_node(&run->rows->paths, id);
        path->parent = node.parent;
        path->name = strpool_get(&run->rows->strings, node.name);
        path->parsed = region_name_of(path->name);
        struct coupled_path *parent = &run->paths[node.parent];
        if (!path->pets)
            continue;
        parent->has_phase_child |= path->parsed.component.size > 0;
        parent->has_phase_below |= path->parsed.component.size || path->has_phase_below;
        parent->has_connector_child |= path->parsed.is_connector;
        if (!node.parent) {
            accumulate(&run->whole_ns, path->most.ns);
            parent->pets = max_i64(parent->pets, path->pets);
        }
    }
}

// The driver is the longest run phase that calls a connector.
static void find_driver(struct coupled_run *run)
{
    run->run_ns = run->whole_ns;
    for (uint32_t id = 1; id < run->path_count; id++) {
        const struct coupled_path *path = &run->paths[id];
        if (path->has_connector_child && bytes_starts(path->parsed.label, "Run") &&
            (!run->driver || path->most.ns > run->run_ns)) {
            run->driver = id;
            run->run_ns = path->most.ns;
        }
    }
}

static void mark_run_phase(struct coupled_run *run)
{
    for (uint32_t id = 1; id < run->path_count; id++) {
        struct coupled_path *path = &run->paths[id];
        const struct coupled_path *parent = &run->paths[path->parent];
        if (!(path->in_run = path->pets && (parent->in_run || path->parent == run->driver)))
            continue;
        bool is_phase = path->parsed.component.size && !path->parsed.is_connector;
        path->waiting = parent->waiting || path->parsed.is_waiting;
        path->work_phase = is_phase && !path->has_phase_below ? id : parent->work_phase;
        // Without a driver the outermost phase is likely that of the whole model, which has no PET list.
        path->outer_phase = parent->outer_phase && run->driver ? parent->outer_phase : is_phase ? id : 0;
    }
}

bool coupled_run_of(const struct run_context *ctx, struct coupled_run *run)
{
    *run = (struct coupled_run){.heap = ctx->heap,
                                .layouts = ctx->input(ctx, &pet_layouts_analysis, false),
                                .rows = ctx->input(ctx, &layout_paths_analysis, true)};
    run->path_count = (uint32_t)pathtree_size(&run->rows->paths);
    if (!run->rows->row_count || !(run->paths = HEAP_ARRAY(run->heap, struct coupled_path, run->path_count)))
        return false;
    choose_source(run);
    EACH_COUNTED(layout_paths_row, row, run, rows) { add_row(&run->paths[row->path], row); }
    summarize_children(run);
    find_driver(run);
    mark_run_phase(run);
    return true;
}

struct bytes coupled_path_text(const struct coupled_run *run, uint32_t path)
{
    struct buffer text = {.heap = run->heap};
    table_write_text(run->rows, COLUMN_PATH, path, &text);
    return buffer_bytes(&text);
}

const struct pet_layouts_row *coupled_pet(const struct coupled_run *run, int64_t pet)
{
    TABLE_EACH (const struct pet_layouts_row, row, run->layouts)
        if (row->pet == pet)
            return row;
    return NULL;
}

const char *coupled_caveat(const struct coupled_run *run)
{
    if (run->partial)
        return " The figures are partial, as no PET was recorded completely.";
    if (!run->left_out_count)
        return "";
    return heap_format(run->heap, " This leaves out %s whose figures are partial.",
                       say_counted(run->heap, (int64_t)run->left_out_count, "PET"));
}
