#include "analyze/coupled/run.h"

#include "analyze/findings/wording.h"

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
static void look_below(struct coupled_run *run)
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
    EACH_COUNTED(layout_paths_row, row, run, rows)
    add_row(&run->paths[row->path], row);
    look_below(run);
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
        return " The figures are partial, as no PET's are whole.";
    if (!run->left_out_count)
        return "";
    return heap_format(run->heap, " This leaves out %s whose figures are partial.",
                       say_counted(run->heap, (int64_t)run->left_out_count, "PET"));
}
