// It concludes the tables of the command, as a saved run does.
#include "serve/whatif.h"

#include "analyze/replay/model.h"
#include "analyze/replay/whatif.h"
#include "output/whatif.h"

const struct analysis *const graph_analyses[] = {REPLAY_INPUTS};

size_t run_graphs_keep(struct run_graphs *graphs, struct heap *heap, const struct table *const *tables)
{
    size_t bytes = 0;
    for (size_t i = 0; i < GRAPH_TABLE_COUNT; i++) {
        struct table *table = &graphs->tables[i];
        table_init(table, tables[i]->decl, heap);
        table_append(table, tables[i], NULL);
        bytes += table->cells.count * sizeof *table->cells.items;
        VEC_EACH (text, &table->strings.strings)
            bytes += text->size;
        VEC_EACH (binary, &table->binaries)
            bytes += binary->size;
    }
    return bytes;
}

static const struct table *graph_table(const struct run_context *run, const struct analysis *analysis, bool merged)
{
    (void)merged;
    const struct table *table = ((const struct run_graphs *)run->pipeline)->tables;
    while (table->decl != &analysis->table)
        table++;
    return table;
}

static void pack_facts(struct pack *pack, const struct table *facts)
{
    CLEANUP(buffer_deinit) struct buffer trust = {.heap = pack->out.heap};
    size_t limit_count = 0;
    whatif_add_inference(&trust, facts);
    TABLE_EACH (const struct whatif_facts_row, row, facts) {
        limit_count += row->fact == FACT_LIMIT;
        if (row->fact == FACT_CAVEAT)
            buffer_format(&trust, "%s%s", trust.count ? " " : "", table_text(facts, row->text).data);
    }
    pack_text(pack, buffer_bytes(&trust));
    pack_count(pack, limit_count);
    TABLE_EACH (const struct whatif_facts_row, row, facts) {
        if (row->fact != FACT_LIMIT)
            continue;
        pack_text(pack, table_text(facts, row->name));
        pack_text(pack, table_text(facts, row->text));
        pack_text(pack, table_text(facts, row->on_worker));
        pack_integer(pack, row->ns);
    }
}

struct error *pack_whatif(struct pack *pack, const struct run_graphs *graphs, const struct whatif *whatif,
                          struct thread_pool *pool)
{
    CLEANUP(heap_deinit) struct heap heap = {.spills = true};
    struct run_cache cache = RUN_CACHE_EMPTY;
    struct run_context run = {.name = "",
                              .heap = &heap,
                              .worker_count = graphs->worker_count,
                              .start_ns = graphs->start_ns,
                              .input = graph_table,
                              .pipeline = (void *)graphs,
                              .settings.whatif = whatif,
                              .pool = pool,
                              .cache = &cache};
    struct table steps, facts;
    table_init(&steps, &whatif_analysis.table, &heap);
    table_init(&facts, &whatif_facts_analysis.table, &heap);
    whatif_analysis.conclude(&run, &steps);
    whatif_facts_analysis.conclude(&run, &facts);
    struct error *err =
        heap_failed(&heap) ? error_no_memory() : whatif_check((struct whatif_result){"", &steps, &facts});
    if (err)
        return err;
    struct mean_step step = whatif_mean_step(&steps);
    pack_integer(pack, step.before_ns);
    pack_integer(pack, step.after_ns);
    pack_facts(pack, &facts);
    return NULL;
}
