#include "analyze/coupled/stages.h"

#include "analyze/coupled/run.h"

enum stage { STAGE_RUN, STAGE_INITIALIZE, STAGE_FINALIZE, STAGE_OTHER, STAGE_COUNT };

// Text has no field for a phase's method, so its label tells: "Init 1", "IPDv03p1", "FinalizePhase1".
static enum stage stage_of(struct bytes label)
{
    if (bytes_starts(label, "Init") || bytes_starts(label, "IPD"))
        return STAGE_INITIALIZE;
    return bytes_starts(label, "Final") ? STAGE_FINALIZE : STAGE_OTHER;
}

static void sum_stages(const struct coupled_run *run, int64_t *stages_ns)
{
    bool *in_phase = HEAP_ARRAY(run->heap, bool, run->path_count);
    for (uint32_t id = 1; in_phase && run->driver && id < run->path_count; id++) {
        const struct coupled_path *path = &run->paths[id];
        in_phase[id] = in_phase[path->parent] || path->parsed.component.size;
        if (in_phase[id] && !in_phase[path->parent])
            accumulate(&stages_ns[stage_of(path->parsed.label)], path->most.ns);
    }
    stages_ns[STAGE_RUN] = run->run_ns;
    int64_t known_ns =
        add_saturating(run->run_ns, add_saturating(stages_ns[STAGE_INITIALIZE], stages_ns[STAGE_FINALIZE]));
    stages_ns[STAGE_OTHER] = max_i64(run->whole_ns - known_ns, 0);
}

static void conclude(const struct run_context *ctx, struct table *table)
{
    static const char *const words[STAGE_COUNT] = {"run", "initialize", "finalize", "other"};
    struct coupled_run run;
    if (!coupled_run_of(ctx, &run))
        return;
    int64_t stages_ns[STAGE_COUNT] = {0}, all_ns = 0;
    sum_stages(&run, stages_ns);
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        accumulate(&all_ns, stages_ns[stage]);
    for (int stage = 0; stage < STAGE_COUNT; stage++) {
        if (stage != STAGE_RUN && !stages_ns[stage])
            continue;
        struct stages_row *row = table_add(table);
        row->stage = table_intern_text(table, words[stage]);
        row->total_ns = stages_ns[stage];
        row->share_pct = percent_cell(stages_ns[stage], all_ns);
        row->driver = stage == STAGE_RUN && run.driver ? table_intern(table, run.paths[run.driver].name) : UNKNOWN;
        row->partial = run.partial;
        row->left_out = (int64_t)run.left_out_count;
    }
}

static const struct column columns[] = {STAGES_COLUMNS(COLUMN)};

const struct analysis stages_analysis = {
    .table = {"stages", "A coupled model's time in its run phase, and before and after it.", TABLE_COLUMNS(columns),
              .when_empty = "an ESMF trace or profile"},
    .conclude = conclude,
    COUPLED_INPUTS,
};
