// Sums each compilation's lists by name. The rows of all files of a build are merged as they arrive.
#include "analyze/builds/compilation.h"
#include "analyze/builds/tables.h"
#include "frameworks/clang/clang.h"

#define NEEDS_COMPILER "the traces of `clang -ftime-trace`"

// ---- `compilations`

static void digest_compilations(struct worker_context *ctx, struct table *table)
{
    const struct compilation *c = context_compilation(ctx);
    size_t count = c ? strpool_size(&c->names) : 0;
    struct compiled_totals *templates = c ? compiled_sum(ctx->heap, c, &c->templates, NULL, count) : NULL;
    if (!templates)
        return;
    struct compilations_row *row = table_add(table);
    row->files = 1;
    row->total_ns = c->total_ns;
    row->frontend_ns = c->frontend_ns;
    row->backend_ns = c->backend_ns;
    row->headers_ns = intervals_length(&c->in_headers);
    row->templates_ns = 0;
    for (size_t name = 0; name < count; name++)
        accumulate(&row->templates_ns, templates[name].root_ns);
    heap_free(ctx->heap, templates);
}

static const struct column compilations_columns[] = {COMPILATIONS_COLUMNS(COLUMN)};

const struct analysis compilations_analysis = {
    .table = {"compilations", "The compiler's time for each source file.", TABLE_COLUMNS(compilations_columns),
              .largest_first = "total_ns", .when_empty = NEEDS_COMPILER},
    .digest = digest_compilations,
};

// ---- `headers`

// By name. Null when the heap fails.
static int64_t *charge_headers(struct heap *heap, const struct compilation *c)
{
    int64_t *charged_ns = HEAP_ARRAY(heap, int64_t, strpool_size(&c->names));
    uint32_t *libraries = HEAP_ARRAY(heap, uint32_t, c->headers.count); // the outermost around each, or 0
    for (size_t i = 0; charged_ns && libraries && i < c->headers.count; i++) {
        const struct compiled_item *header = &c->headers.items[i];
        libraries[i] = header->parent == NO_SPAN ? 0 : libraries[header->parent];
        if (!libraries[i] && header_is_library(strpool_get(&c->names, header->name)))
            libraries[i] = header->name;
        accumulate(&charged_ns[libraries[i] ? libraries[i] : header->name], header->self_ns);
    }
    heap_free(heap, libraries);
    return charged_ns;
}

static void digest_headers(struct worker_context *ctx, struct table *table)
{
    const struct compilation *c = context_compilation(ctx);
    struct compiled_totals *totals = c ? compiled_sum(ctx->heap, c, &c->headers, NULL, strpool_size(&c->names)) : NULL;
    int64_t *charged_ns = totals ? charge_headers(ctx->heap, c) : NULL;
    for (uint32_t name = 0; charged_ns && name < strpool_size(&c->names); name++) {
        if (!totals[name].calls)
            continue;
        struct headers_row *row = table_add(table);
        row->name = table_intern(table, strpool_get(&c->names, name));
        row->files = 1;
        row->total_ns = totals[name].total_ns;
        row->self_ns = totals[name].self_ns;
        row->library = header_is_library(strpool_get(&c->names, name));
        row->charged_ns = charged_ns[name];
    }
    heap_free(ctx->heap, totals);
    heap_free(ctx->heap, charged_ns);
}

static const struct column headers_columns[] = {HEADERS_COLUMNS(COLUMN)};

const struct analysis headers_analysis = {
    .table = {"headers", "The time that each header costs a build.",
              "A header is parsed once per compiled file, so its time counts under the first #include of it.",
              TABLE_COLUMNS(headers_columns), .largest_first = "total_ns", .when_empty = NEEDS_COMPILER},
    .digest = digest_headers,
    .across_workers = true,
};

// ---- `include_chains`

struct chain_place {
    uint32_t path;
    bool in_library;
};

static void digest_chains(struct worker_context *ctx, struct table *table)
{
    const struct compilation *c = context_compilation(ctx);
    struct chain_place *places = c ? HEAP_ARRAY(ctx->heap, struct chain_place, c->headers.count) : NULL;
    CLEANUP(map_deinit) struct map rows = {.heap = ctx->heap}; // by path, from 1
    for (size_t i = 0; places && i < c->headers.count; i++) {
        const struct compiled_item *header = &c->headers.items[i];
        struct chain_place above = header->parent == NO_SPAN ? (struct chain_place){0} : places[header->parent];
        places[i] = above;
        if (above.in_library)
            continue;
        struct bytes name = strpool_get(&c->names, header->name);
        places[i] = (struct chain_place){table_path(table, above.path, name), header_is_library(name)};
        uint64_t *number = map_at(&rows, places[i].path);
        if (!*number) {
            struct include_chains_row *row = table_add(table);
            *row = (struct include_chains_row){row->run, places[i].path, .files = 1,
                                               .max_worker = table_intern_text(table, ctx->identity.worker)};
            *number = table->row_count;
        }
        if (heap_failed(table->heap) || heap_failed(ctx->heap))
            break;
        struct include_chains_row *row = table_row(table, *number - 1);
        accumulate(&row->total_ns, interval_length(header->time));
        accumulate(&row->self_ns, places[i].in_library ? interval_length(header->time) : header->self_ns);
        row->max_ns = row->total_ns;
    }
    heap_free(ctx->heap, places);
}

static const struct column chains_columns[] = {INCLUDE_CHAINS_COLUMNS(COLUMN)};

const struct analysis include_chains_analysis = {
    .table = {"include_chains", "The chains of #includes through which a build reaches its headers.",
              "A chain ends at the first library header, because the project cannot edit what that includes.",
              TABLE_COLUMNS(chains_columns), .largest_first = "total_ns", .when_empty = NEEDS_COMPILER},
    .digest = digest_chains,
    .across_workers = true,
};

const char *say_chain(struct heap *heap, const struct table *chains, uint32_t path)
{
    enum { MOST_AT_END = 3 };
    const char *text = header_short_name(heap, chain_last(chains, path));
    for (int count = 1; path && (path = pathtree_node(&chains->paths, path).parent); count++) {
        if (count < MOST_AT_END || !pathtree_node(&chains->paths, path).parent)
            text = heap_format(heap, "%s > %s", header_short_name(heap, chain_last(chains, path)), text);
        else if (count == MOST_AT_END)
            text = heap_format(heap, "... > %s", text);
    }
    return text;
}

// ---- `templates`, `template_families` and `compiled_functions`

static void add_compiled(struct worker_context *ctx, struct table *table, const struct strpool *names,
                         struct compiled_totals *totals)
{
    for (uint32_t name = 0; totals && name < strpool_size(names); name++) {
        if (!totals[name].calls)
            continue;
        struct compiled_row *row = table_add(table);
        row->name = table_intern(table, strpool_get(names, name));
        row->files = 1;
        row->calls = totals[name].calls;
        row->total_ns = totals[name].total_ns;
        row->self_ns = totals[name].self_ns;
        row->root_ns = totals[name].root_ns;
    }
    heap_free(ctx->heap, totals);
}

static void digest_templates(struct worker_context *ctx, struct table *table)
{
    const struct compilation *c = context_compilation(ctx);
    if (c)
        add_compiled(ctx, table, &c->names, compiled_sum(ctx->heap, c, &c->templates, NULL, strpool_size(&c->names)));
}

static void digest_families(struct worker_context *ctx, struct table *table)
{
    const struct compilation *c = context_compilation(ctx);
    uint32_t *keys = c ? HEAP_ARRAY(ctx->heap, uint32_t, strpool_size(&c->names)) : NULL;
    if (!keys)
        return;
    struct strpool families = {.heap = ctx->heap};
    CLEANUP(buffer_deinit) struct buffer family = {.heap = ctx->heap};
    VEC_EACH (item, &c->templates) {
        if (keys[item->name])
            continue;
        family.count = 0;
        template_add_family(&family, strpool_get(&c->names, item->name));
        keys[item->name] = strpool_intern(&families, buffer_bytes(&family));
    }
    add_compiled(ctx, table, &families, compiled_sum(ctx->heap, c, &c->templates, keys, strpool_size(&families)));
    heap_free(ctx->heap, keys);
}

static void digest_functions(struct worker_context *ctx, struct table *table)
{
    const struct compilation *c = context_compilation(ctx);
    if (c)
        add_compiled(ctx, table, &c->names, compiled_sum(ctx->heap, c, &c->functions, NULL, strpool_size(&c->names)));
}

static const struct column templates_columns[] = {COMPILED_COLUMNS(COLUMN, "The template, with its arguments.")},
                           families_columns[] = {COMPILED_COLUMNS(COLUMN, "The template, with `<$>` for arguments.")},
                           functions_columns[] = {COMPILED_COLUMNS(COLUMN, "The function.")};

const struct analysis templates_analysis = {
    .table = {"templates", "The time to instantiate each template.", TABLE_COLUMNS(templates_columns),
              .largest_first = "total_ns", .when_empty = NEEDS_COMPILER},
    .digest = digest_templates,
    .across_workers = true,
};

const struct analysis template_families_analysis = {
    .table = {"template_families", "The time to instantiate each template, whatever its arguments.",
              TABLE_COLUMNS(families_columns), .largest_first = "total_ns", .when_empty = NEEDS_COMPILER},
    .digest = digest_families,
    .across_workers = true,
};

const struct analysis compiled_functions_analysis = {
    .table = {"compiled_functions", "The time to optimise each function and write its machine code.",
              TABLE_COLUMNS(functions_columns), .largest_first = "total_ns", .when_empty = NEEDS_COMPILER},
    .digest = digest_functions,
    .across_workers = true,
};
