// Which folders make one run.
#include "base/map.h"
#include "base/sort.h"
#include "discover/candidates.h"

struct sibling {
    struct placed_candidate *placed;
    size_t parent;
};

// Among siblings the smallest files come first, as they are the cheapest to look through.
static bool sibling_before(const void *left, const void *right, const void *context)
{
    (void)context;
    const struct sibling *a = left, *b = right;
    if (a->parent != b->parent)
        return a->parent < b->parent;
    return a->placed->candidate.input.file_bytes < b->placed->candidate.input.file_bytes;
}

// Launchers often write a folder for each node: their workers state one world size, and no rank is in two of them.
static bool are_nodes(struct heap *heap, const struct sibling *siblings, size_t count,
                      const struct read_options *options)
{
    bool several = false;
    for (size_t i = 0; i < count; i++)
        several |= siblings[i].placed->run_folder != siblings[0].placed->run_folder;
    CLEANUP(map_deinit) struct map folder_of_rank = {.heap = heap};
    for (size_t i = 0; several && i < count; i++) {
        struct placed_candidate *placed = siblings[i].placed;
        struct candidate *candidate = &placed->candidate;
        if (candidate->world_size == UNKNOWN && candidate->input.reader->find_rank)
            candidate->input.reader->find_rank(candidate, options->scanner);
        if (candidate->world_size == UNKNOWN || candidate->world_size != siblings[0].placed->candidate.world_size ||
            candidate->rank == UNKNOWN)
            return false;
        uint64_t *folder = map_at(&folder_of_rank, (uint64_t)candidate->rank);
        if (*folder && *folder != placed->run_folder + 1)
            return false;
        *folder = placed->run_folder + 1;
    }
    return several;
}

static void join_node_folders(struct search *search, const struct read_options *options, struct candidates *candidates)
{
    struct heap *heap = search->heap;
    CLEANUP(map_deinit) struct map parents = {.heap = heap};
    VEC(struct sibling) siblings = {0};
    VEC_EACH (placed, candidates) {
        uint64_t *parent = map_at(&parents, placed->run_folder);
        *parent = *parent ? *parent : search_parent(search, placed->run_folder) + 1;
        if (!placed->problem && *parent - 1 != placed->run_folder)
            vec_push(heap, &siblings, (struct sibling){placed, *parent - 1});
    }
    vec_sort(heap, &siblings, sibling_before, NULL);
    CLEANUP(map_deinit) struct map joined = {.heap = heap};
    for (size_t start = 0, end = 0; start < siblings.count; start = end) {
        while (end < siblings.count && siblings.items[end].parent == siblings.items[start].parent)
            end++;
        if (are_nodes(heap, siblings.items + start, end - start, options))
            *map_at(&joined, siblings.items[start].parent) = true;
    }
    VEC_EACH (placed, candidates) {
        size_t parent = map_get(&parents, placed->run_folder) - 1;
        if ((placed->on_node = map_get(&joined, parent)))
            placed->run_folder = parent;
    }
    vec_free(heap, &siblings);
}

static bool holds(const char *folder, const char *path)
{
    size_t size = strlen(folder);
    if (strcmp(folder, ".") == 0)
        return *path != '/' && !bytes_starts(bytes_of(path), "..");
    return strncmp(folder, path, size) == 0 && (!path[size] || path[size] == '/' || strcmp(folder, "/") == 0);
}

// The nearest folder above the first PATH that holds the others, as far as their spelling shows.
static size_t common_folder(struct search *search, const struct candidates *candidates)
{
    size_t common = 0;
    VEC_EACH (placed, candidates) {
        const char *path = search->folders.items[placed->folder].path;
        for (size_t above = common, parent; *path; above = parent) {
            if (holds(search->folders.items[above].path, path)) {
                common = above;
                break;
            }
            if ((parent = search_parent(search, above)) == above)
                break;
        }
    }
    return common;
}

void candidates_assign_runs(struct search *search, const struct read_options *options, bool one_run,
                            struct candidates *candidates)
{
    size_t common = one_run ? common_folder(search, candidates) : 0, known = SIZE_MAX, run_folder = 0;
    VEC_EACH (placed, candidates) {
        if (placed->folder != known) {
            known = placed->folder;
            // ESMF puts the text of the same PETs in the folder above.
            struct bytes name = bytes_of(search->folders.items[known].name);
            run_folder =
                bytes_is(name, "traceout") || bytes_ends(name, "/traceout") ? search_parent(search, known) : known;
        }
        placed->run_folder = one_run ? common : run_folder;
    }
    if (!one_run)
        join_node_folders(search, options, candidates);
}
