// Sorting rows. Nothing is ordered by an id, as ids depend on the order in which things were met.
#include "base/sort.h"
#include "base/text.h"
#include "table/table.h"

static bool path_name_before(const void *a, const void *b, const void *context)
{
    const struct table *table = context;
    struct path_node left = pathtree_node(&table->paths, *(const uint32_t *)a),
                     right = pathtree_node(&table->paths, *(const uint32_t *)b);
    if (left.parent != right.parent)
        return left.parent < right.parent;
    return text_compare_natural(strpool_get(&table->strings, left.name), strpool_get(&table->strings, right.name)) < 0;
}

// Each path's place when the tree is listed with parents first and siblings by name. Null when the heap fails.
static uint32_t *rank_paths(const struct table *table)
{
    size_t count = pathtree_size(&table->paths);
    uint32_t *ranks = HEAP_ARRAY(table->heap, uint32_t, 3 * count);
    if (!ranks)
        return NULL;
    uint32_t *sizes = ranks + count, *order = sizes + count;
    for (uint32_t id = (uint32_t)count - 1; id > 0; id--) {
        sizes[pathtree_node(&table->paths, id).parent] += ++sizes[id];
        order[id] = id;
    }
    sort_stable(table->heap, order + 1, count - 1, sizeof *order, path_name_before, table);
    // A parent's id is less than its children's, so it has its rank before they need it.
    for (uint32_t i = 1, parent = UINT32_MAX, next = 0; i < count; i++) {
        if (pathtree_node(&table->paths, order[i]).parent != parent) {
            parent = pathtree_node(&table->paths, order[i]).parent;
            next = ranks[parent] + 1;
        }
        ranks[order[i]] = next;
        next += sizes[order[i]];
    }
    return ranks;
}

struct ordering {
    const struct table *table;
    const struct sort_key *keys;
    size_t key_count;
    uint32_t *path_ranks; // made when two paths are first compared
};

static int compare_cells(struct ordering *ordering, enum column_type type, int64_t a, int64_t b)
{
    const struct table *table = ordering->table;
    if (type == COLUMN_TEXT)
        return text_compare_natural(table_text(table, a), table_text(table, b));
    if (type == COLUMN_PATH) {
        if (!ordering->path_ranks && (heap_failed(table->heap) || !(ordering->path_ranks = rank_paths(table))))
            return 0;
        return compare_i64(ordering->path_ranks[a], ordering->path_ranks[b]);
    }
    if (type == COLUMN_LABEL && (a < 0 || b < 0))
        return a < 0 && b < 0 ? text_compare_natural(table_text(table, -a), table_text(table, -b)) : a < 0 ? 1 : -1;
    return type == COLUMN_REAL ? (cell_real(a) > cell_real(b)) - (cell_real(a) < cell_real(b)) : compare_i64(a, b);
}

static bool row_before(const void *left, const void *right, const void *context)
{
    struct ordering *ordering = *(struct ordering *const *)context;
    for (const struct sort_key *key = ordering->keys; key < ordering->keys + ordering->key_count; key++) {
        int64_t a = ((const int64_t *)left)[key->column], b = ((const int64_t *)right)[key->column];
        if (a == b)
            continue;
        if (a == UNKNOWN || b == UNKNOWN)
            return b == UNKNOWN;
        return (compare_cells(ordering, ordering->table->decl->columns[key->column].type, a, b) < 0) != key->falling;
    }
    return false;
}

void table_sort(struct table *table, const struct sort_key *keys, size_t key_count)
{
    _Static_assert(MOST_COLUMNS * sizeof(int64_t) <= SORT_ITEM_MAX, "a row must fit the sorter");
    struct ordering ordering = {table, keys, key_count, NULL}, *context = &ordering;
    if (!heap_failed(table->heap))
        sort_stable(table->heap, table->cells.items, table->row_count, table->decl->column_count * sizeof(int64_t),
                    row_before, &context);
    heap_free(table->heap, ordering.path_ranks);
}

void table_sort_as_declared(struct table *table)
{
    const struct table_decl *decl = table->decl;
    if (!decl->largest_first)
        return;
    struct sort_key keys[MOST_COLUMNS + 1] = {{table_decl_find(decl, bytes_of(decl->largest_first)), true}};
    size_t count = 1;
    for (size_t i = 0; i < decl->column_count; i++)
        if (decl->columns[i].merge == MERGE_KEY)
            keys[count++] = (struct sort_key){(int)i, false};
    table_sort(table, keys, count);
}
