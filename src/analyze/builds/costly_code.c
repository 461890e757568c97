// The rule for what a compiler spends its time on: an #include, a header of the project, a template or a function.
// They claim different time: templates count only outside headers, and a header only with what no other finding has.
#include "analyze/builds/tables.h"
#include "analyze/findings/rule.h"
#include "frameworks/clang/clang.h"

// Of the compiler's time for all files.
enum { LEAST_INCLUDE_PCT = 10, LEAST_OTHER_PCT = 20, LEAST_NS = 200000000 };
// So many source files that each include a library's header could share that work. Fewer just need it.
enum { FEWEST_FILES_TO_SHARE = 3 };

struct costly_search {
    struct table *findings;
    struct heap *heap;
    const struct table *chains;
    int64_t total_ns, file_count;
    int64_t *open_ns; // by path: the time of its last header that no finding has, and that could go
};

static bool is_costly(const struct costly_search *s, int64_t ns, int least_pct)
{
    return ns >= LEAST_NS && percent_cell(ns, s->total_ns) >= (int64_t)least_pct * 100;
}

static const char *say_saving(const struct costly_search *s, int64_t ns)
{
    return heap_format(s->heap, "%s of the compiler's %s", say_duration(s->heap, ns),
                       say_duration(s->heap, s->total_ns));
}

// Such as " in 3 of 8 files"; nothing if there is only one.
static const char *say_files(const struct costly_search *s, int64_t count)
{
    if (s->file_count == 1)
        return "";
    return heap_format(s->heap, " in %lld of %s", (long long)min_i64(count, s->file_count),
                       say_counted(s->heap, s->file_count, "file"));
}

// The chains that end alike.
struct chain_group {
    const struct include_chains_row *heaviest;
    int64_t ns, files;
};

struct chain_groups {
    struct chain_group *items;
    size_t count, capacity;
};

static void group_add(struct chain_group *group, const struct include_chains_row *row, int64_t ns)
{
    if (!group)
        return;
    accumulate(&group->ns, ns);
    accumulate(&group->files, row->files);
    group->heaviest = row->total_ns > group->heaviest->total_ns ? row : group->heaviest;
}

static struct path_node node_of(const struct costly_search *s, int64_t path)
{
    return path > 0 ? pathtree_node(&s->chains->paths, (uint32_t)path) : (struct path_node){0};
}

// ---- An #include of a library's header

static uint64_t include_key(const struct costly_search *s, const struct include_chains_row *row)
{
    struct path_node node = node_of(s, row->path);
    return map_pair(node_of(s, node.parent).name, node.name);
}

static bool add_include(const struct costly_search *s, const struct chain_group *group)
{
    struct heap *heap = s->heap;
    uint32_t path = (uint32_t)group->heaviest->path, above = node_of(s, path).parent;
    if (!is_costly(s, group->ns, above ? LEAST_INCLUDE_PCT : LEAST_OTHER_PCT) ||
        (!above && group->files < FEWEST_FILES_TO_SHARE && s->file_count > 1))
        return false;
    struct bytes header = chain_last(s->chains, path), includer = chain_last(s->chains, above);
    const char *name = say_name(heap, bytes_of(header_short_name(heap, header)));
    const char *fact = above ? heap_format(heap, "%s includes %s", say_name(heap, includer), name)
                             : heap_format(heap, "%s is included directly", name);
    if (s->file_count > 1)
        fact = heap_format(heap, "%s%s%s", fact, above ? ", which is then parsed" : "", say_files(s, group->files));
    const char *chain = node_of(s, above).parent
                            ? heap_format(heap, " The costliest chain is %s.", say_chain(heap, s->chains, path))
                            : "";
    finding_add(s->findings,
                &(struct finding){
                    .kind = FINDING_costly_header,
                    .subject = above ? bytes_of(heap_format(heap, "%s in %s", name, includer.data)) : bytes_of(name),
                    .at_stake_ns = group->ns,
                    .whole_ns = s->total_ns,
                    .message = heap_format(
                        heap, "%s. Removing that #include saves about %s, minus any part of it that is still needed.%s",
                        fact, say_saving(s, group->ns), chain),
                    .advice = build_advice(above ? BUILD_ADVICE_INCLUDE_IN_HEADER : BUILD_ADVICE_INCLUDE_IN_SOURCES),
                    .evidence = {"include_chains"},
                });
    return true;
}

static void find_includes(const struct costly_search *s)
{
    CLEANUP(map_deinit) struct map numbers = {.heap = s->heap}, reported = {.heap = s->heap};
    struct chain_groups groups = {0};
    TABLE_EACH (const struct include_chains_row, row, s->chains) {
        if (row->path <= 0)
            continue;
        struct bytes header = chain_last(s->chains, (uint32_t)row->path);
        bool is_library = header_is_library(header);
        s->open_ns[row->path] = is_library && header_is_basic(header) ? 0 : max_i64(row->self_ns, 0);
        if (is_library && s->open_ns[row->path])
            group_add(map_item(&numbers, include_key(s, row), &groups, (struct chain_group){row}), row, row->total_ns);
    }
    VEC_EACH (group, &groups)
        *map_at(&reported, include_key(s, group->heaviest)) = add_include(s, group);
    TABLE_EACH (const struct include_chains_row, row, s->chains)
        if (row->path > 0 && map_get(&reported, include_key(s, row)))
            s->open_ns[row->path] = 0;
}

// ---- A header of the project, which is large or includes much

// Of the costly ones, that with the least time: those that include it cost as much only because of it.
static struct chain_group innermost_costly(const struct costly_search *s, int64_t *below_ns)
{
    size_t count = pathtree_size(&s->chains->paths);
    memcpy(below_ns, s->open_ns, count * sizeof *below_ns);
    for (size_t path = count - 1; path; path--)
        accumulate(&below_ns[node_of(s, (int64_t)path).parent], below_ns[path]);
    CLEANUP(map_deinit) struct map numbers = {.heap = s->heap};
    struct chain_groups groups = {0};
    TABLE_EACH (const struct include_chains_row, row, s->chains)
        if (row->path > 0)
            group_add(map_item(&numbers, node_of(s, row->path).name, &groups, (struct chain_group){row}), row,
                      below_ns[row->path]);
    struct chain_group best = {0};
    VEC_EACH (group, &groups)
        if (is_costly(s, group->ns, LEAST_OTHER_PCT) &&
            !header_is_library(chain_last(s->chains, (uint32_t)group->heaviest->path)) &&
            (!best.heaviest || group->ns < best.ns ||
             (group->ns == best.ns && group->heaviest->total_ns < best.heaviest->total_ns)))
            best = *group;
    vec_free(s->heap, &groups);
    return best;
}

// Each finding takes a share of the whole, so there are few rounds.
static void find_own_headers(const struct costly_search *s)
{
    struct heap *heap = s->heap;
    size_t count = pathtree_size(&s->chains->paths);
    int64_t *below_ns = HEAP_ARRAY(heap, int64_t, count);
    bool *claimed = HEAP_ARRAY(heap, bool, count);
    for (int round = 0; below_ns && claimed && round < 100 / LEAST_OTHER_PCT; round++) {
        struct chain_group group = innermost_costly(s, below_ns);
        if (!group.heaviest)
            break;
        uint32_t name = node_of(s, group.heaviest->path).name;
        for (size_t path = 1; path < count; path++) {
            struct path_node node = node_of(s, (int64_t)path);
            claimed[path] |= node.name == name || claimed[node.parent];
            s->open_ns[path] = claimed[path] ? 0 : s->open_ns[path];
        }
        struct bytes header = table_text(s->chains, name);
        finding_add(s->findings,
                    &(struct finding){
                        .kind = FINDING_costly_header,
                        .subject = header,
                        .at_stake_ns = group.ns,
                        .whole_ns = s->total_ns,
                        .message = heap_format(
                            heap, "%s is costly to parse%s. Avoiding it and what it includes saves about %s.",
                            say_name(heap, header), say_files(s, group.files), say_saving(s, group.ns)),
                        .advice = build_advice(BUILD_ADVICE_OWN_HEADER),
                        .evidence = {"include_chains"},
                    });
    }
}

// ---- Templates and functions

static void find_compiled(const struct costly_search *s, const struct table *rows, bool are_templates)
{
    struct heap *heap = s->heap;
    TABLE_EACH (const struct compiled_row, row, rows) {
        if (!is_costly(s, row->root_ns, LEAST_OTHER_PCT))
            continue;
        struct bytes name = table_text(rows, row->name);
        const char *what = are_templates
                               ? heap_format(heap, "is instantiated %s", say_counted(heap, row->calls, "time"))
                               : "is optimised and turned into machine code";
        finding_add(s->findings,
                    &(struct finding){
                        .kind = are_templates ? FINDING_costly_template : FINDING_costly_function,
                        .subject = name,
                        .at_stake_ns = row->root_ns,
                        .whole_ns = s->total_ns,
                        .message = heap_format(heap, "%s %s%s. Avoiding that saves about %s.", say_name(heap, name),
                                               what, say_files(s, row->files), say_saving(s, row->root_ns)),
                        .advice = build_advice(are_templates ? BUILD_ADVICE_TEMPLATE : BUILD_ADVICE_FUNCTION),
                        .evidence = {are_templates ? "templates" : "compiled_functions"},
                    });
    }
}

static void conclude(const struct run_context *run, struct table *table)
{
    const struct compilations_row *all = table_first_row(run->input(run, &compilations_analysis, true));
    if (all->total_ns <= 0)
        return;
    const struct table *chains = run->input(run, &include_chains_analysis, true);
    struct costly_search search = {table,      run->heap,
                                   chains,     all->total_ns,
                                   all->files, HEAP_ARRAY(run->heap, int64_t, pathtree_size(&chains->paths))};
    if (!search.open_ns)
        return;
    find_includes(&search);
    find_own_headers(&search);
    find_compiled(&search, run->input(run, &template_families_analysis, true), true);
    find_compiled(&search, run->input(run, &compiled_functions_analysis, true), false);
}

const struct analysis costly_code_rule = {
    RULE(costly_code),
    .conclude = conclude,
    .merged_inputs = (const struct analysis *const[]){&compilations_analysis, &include_chains_analysis,
                                                      &template_families_analysis, &compiled_functions_analysis, NULL},
};
