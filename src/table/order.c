// Sorting rows: a few by comparison, and many by an LSD radix sort of their packed keys.
// Nothing is ordered by an id, as ids depend on the order in which things were met.
#include "base/sort.h"
#include "base/text.h"
#include "table/table.h"

// Fewer rows than this are simply compared.
enum { MANY_ROWS = 256 };

// ---- The places of texts and paths in their order

static ALWAYS_INLINE bool string_before(const void *a, const void *b, const void *strings)
{
    return text_compare_natural(strpool_get(strings, *(const uint32_t *)a),
                                strpool_get(strings, *(const uint32_t *)b)) < 0;
}

// By string: its place in natural order. On the table's heap; null when that fails.
static uint32_t *rank_strings(const struct table *table)
{
    size_t count = strpool_size(&table->strings);
    uint32_t *ranks = HEAP_ARRAY(table->heap, uint32_t, 2 * count);
    if (!ranks)
        return NULL;
    uint32_t *order = ranks + count;
    for (uint32_t id = 0; id < count; id++)
        order[id] = id;
    sort_inline(table->heap, order, count, sizeof *order, string_before, &table->strings);
    for (uint32_t i = 0; i < count; i++)
        ranks[order[i]] = i;
    return ranks;
}

static ALWAYS_INLINE bool sibling_before(const void *a, const void *b, const void *context)
{
    const struct table *table = context;
    return string_before(&table->paths.nodes.items[*(const uint32_t *)a - 1].name,
                         &table->paths.nodes.items[*(const uint32_t *)b - 1].name, &table->strings);
}

// Lists the paths by parent. Those of parent p are then from starts[p] to starts[p + 1].
static void group_siblings(const struct pathtree *paths, uint32_t *starts, uint32_t *order)
{
    uint32_t count = (uint32_t)pathtree_size(paths);
    for (uint32_t id = 1; id < count; id++)
        starts[pathtree_node(paths, id).parent]++;
    for (uint32_t id = 1; id <= count; id++)
        starts[id] += starts[id - 1];
    for (uint32_t id = count - 1; id > 0; id--)
        order[--starts[pathtree_node(paths, id).parent]] = id;
}

// As rank_strings, by path, when the tree is listed in preorder with siblings by name.
static uint32_t *rank_paths(const struct table *table)
{
    size_t count = pathtree_size(&table->paths);
    uint32_t *ranks = HEAP_ARRAY(table->heap, uint32_t, 3 * count + 1);
    if (!ranks)
        return NULL;
    uint32_t *order = ranks + count, *starts = order + count;
    group_siblings(&table->paths, starts, order);
    // Until it has its rank, a path has the size of its subtree there. A parent's id is less than its children's.
    for (uint32_t id = (uint32_t)count - 1; id > 0; id--)
        ranks[pathtree_node(&table->paths, id).parent] += ++ranks[id];
    ranks[0] = 0;
    for (uint32_t parent = 0; parent < count; parent++) {
        uint32_t *children = order + starts[parent], child_count = starts[parent + 1] - starts[parent];
        if (child_count > 1)
            sort_inline(table->heap, children, child_count, sizeof *children, sibling_before, table);
        for (uint32_t i = 0, next = ranks[parent] + 1; i < child_count; i++) {
            uint32_t size = ranks[children[i]];
            ranks[children[i]] = next;
            next += size;
        }
    }
    return ranks;
}

// ---- Comparing rows

struct row_order {
    const struct table *table;
    const struct sort_key *keys;
    size_t key_count;
    uint32_t *path_ranks, *string_ranks; // made when they are first needed
};

static void row_order_deinit(struct row_order *order)
{
    heap_free(order->table->heap, order->path_ranks);
    heap_free(order->table->heap, order->string_ranks);
}

// Null when the heap fails.
static const uint32_t *ranks_of(struct row_order *order, enum column_type type)
{
    uint32_t **ranks = type == COLUMN_PATH ? &order->path_ranks : &order->string_ranks;
    if (!*ranks && !heap_failed(order->table->heap))
        *ranks = (type == COLUMN_PATH ? rank_paths : rank_strings)(order->table);
    return *ranks;
}

static int compare_cells(struct row_order *order, enum column_type type, int64_t a, int64_t b)
{
    const struct table *table = order->table;
    if (type == COLUMN_TEXT)
        return text_compare_natural(table_text(table, a), table_text(table, b));
    if (type == COLUMN_PATH) {
        const uint32_t *ranks = ranks_of(order, type);
        return ranks ? compare_i64(ranks[a], ranks[b]) : 0;
    }
    if (type == COLUMN_LABEL && (a < 0 || b < 0))
        return a < 0 && b < 0 ? text_compare_natural(table_text(table, -a), table_text(table, -b)) : a < 0 ? 1 : -1;
    return type == COLUMN_REAL ? (cell_real(a) > cell_real(b)) - (cell_real(a) < cell_real(b)) : compare_i64(a, b);
}

static bool row_before(const void *left, const void *right, const void *context)
{
    struct row_order *order = *(struct row_order *const *)context;
    for (const struct sort_key *key = order->keys; key < order->keys + order->key_count; key++) {
        int64_t a = ((const int64_t *)left)[key->column], b = ((const int64_t *)right)[key->column];
        if (a == b)
            continue;
        if (a == UNKNOWN || b == UNKNOWN)
            return b == UNKNOWN;
        return (compare_cells(order, order->table->decl->columns[key->column].type, a, b) < 0) != key->falling;
    }
    return false;
}

static bool index_before(const void *a, const void *b, const void *context)
{
    const struct table *table = (*(struct row_order *const *)context)->table;
    return row_before(table_row(table, *(const size_t *)a), table_row(table, *(const size_t *)b), context);
}

// ---- Many rows: as many of the first keys as fit become the digits of one number, by which rows are sorted

struct keyed_row {
    size_t row; // first, so that index_before serves
    uint64_t packed_key;
};

struct key_digit {
    int column;
    bool falling;
    const uint32_t *ranks; // for texts and paths
    int64_t least;
    uint64_t range; // from the least to the greatest; a null is one beyond
    int bits;
};

static int bits_for(uint64_t value) { return value ? 64 - __builtin_clzll(value) : 0; }

// Returns false if the key cannot be one, or only at more cost than it saves.
static bool digit_of(struct row_order *order, struct sort_key key, struct key_digit *digit)
{
    const struct table *table = order->table;
    enum column_type type = table->decl->columns[key.column].type;
    int64_t least = INT64_MAX, most = UNKNOWN;
    bool has_null = false;
    for (size_t i = 0; i < table->row_count; i++) {
        int64_t cell = ((const int64_t *)table_row(table, i))[key.column];
        has_null |= cell == UNKNOWN;
        least = cell == UNKNOWN ? least : min_i64(least, cell);
        most = max_i64(most, cell);
    }
    *digit =
        (struct key_digit){key.column, key.falling, NULL, least, most < least ? 0 : (uint64_t)most - (uint64_t)least};
    if (digit->range && (type == COLUMN_TEXT || type == COLUMN_PATH)) {
        size_t count = type == COLUMN_PATH ? pathtree_size(&table->paths) : strpool_size(&table->strings);
        if ((type == COLUMN_TEXT && count > table->row_count / 2) || !(digit->ranks = ranks_of(order, type)))
            return false;
        digit->least = 0;
        digit->range = count;
    } else if (digit->range && least < 0 && (type == COLUMN_LABEL || type == COLUMN_REAL)) {
        return false;
    }
    digit->bits = most < least ? 0 : bits_for(digit->range + has_null);
    return digit->bits < 64;
}

static uint64_t digit_value(const struct key_digit *digit, const int64_t *row)
{
    int64_t cell = row[digit->column];
    if (cell == UNKNOWN)
        return digit->range + 1;
    uint64_t value = digit->ranks ? digit->ranks[cell] : (uint64_t)cell - (uint64_t)digit->least;
    return digit->falling ? digit->range - value : value;
}

// Returns how many bits the packed keys have, and leaves in `order` the keys that they do not hold.
static int pack_keys(struct row_order *order, struct keyed_row *keyed)
{
    struct key_digit digits[64], digit;
    int count = 0, bits = 0;
    for (; order->key_count && digit_of(order, *order->keys, &digit) && bits + digit.bits <= 64;
         order->keys++, order->key_count--) {
        bits += digit.bits;
        if (digit.bits)
            digits[count++] = digit;
    }
    for (size_t i = 0; i < order->table->row_count; i++) {
        uint64_t packed_key = 0;
        for (int d = 0; d < count; d++)
            packed_key = packed_key << digits[d].bits | digit_value(&digits[d], table_row(order->table, i));
        keyed[i] = (struct keyed_row){i, packed_key};
    }
    return bits;
}

// Goes back and forth between the two arrays. Returns the one that holds the result.
static struct keyed_row *radix_sort(struct keyed_row *from, struct keyed_row *to, size_t count, int bits)
{
    enum { BUCKET_BITS = 11, BUCKETS = 1 << BUCKET_BITS };
    for (int shift = 0; shift < bits; shift += BUCKET_BITS) {
        size_t starts[BUCKETS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(from[i].packed_key >> shift) % BUCKETS + 1]++;
        for (size_t bucket = 1; bucket < BUCKETS; bucket++)
            starts[bucket] += starts[bucket - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[(from[i].packed_key >> shift) % BUCKETS]++] = from[i];
        struct keyed_row *filled = to;
        to = from;
        from = filled;
    }
    return from;
}

// Column by column, by way of `spare`, so that the table is not held twice.
static void move_rows(struct table *table, const struct keyed_row *keyed, int64_t (*spare)[2])
{
    size_t width = table->decl->column_count;
    for (size_t column = 0; column < width; column += 2) {
        int64_t *cells = table->cells.items + column;
        size_t other = column + 1 < width;
        for (size_t i = 0; i < table->row_count; i++) {
            spare[i][0] = cells[keyed[i].row * width];
            spare[i][1] = cells[keyed[i].row * width + other];
        }
        for (size_t i = 0; i < table->row_count; i++) {
            cells[i * width] = spare[i][0];
            cells[i * width + other] = spare[i][1];
        }
    }
}

static void sort_many(struct table *table, struct row_order *order)
{
    size_t count = table->row_count;
    struct keyed_row *room = heap_resize(table->heap, NULL, 2 * count, sizeof *room);
    if (!room)
        return;
    struct keyed_row *keyed = radix_sort(room, room + count, count, pack_keys(order, room));
    for (size_t first = 0, end = 0; order->key_count && first < count; first = end) {
        while (end < count && keyed[end].packed_key == keyed[first].packed_key)
            end++;
        sort_inline(table->heap, keyed + first, end - first, sizeof *keyed, index_before, &order);
    }
    _Static_assert(sizeof(struct keyed_row) == 2 * sizeof(int64_t), "the other array holds two columns");
    move_rows(table, keyed, (void *)(keyed == room ? room + count : room));
    heap_free(table->heap, room);
}

void table_sort(struct table *table, const struct sort_key *keys, size_t key_count)
{
    _Static_assert(MOST_COLUMNS * sizeof(int64_t) <= SORT_ITEM_MAX, "a row must fit the sorter");
    CLEANUP(row_order_deinit) struct row_order order = {table, keys, key_count};
    struct row_order *context = &order;
    size_t sorted = 1;
    while (sorted < table->row_count && !heap_failed(table->heap) &&
           !row_before(table_row(table, sorted), table_row(table, sorted - 1), &context))
        sorted++;
    if (sorted >= table->row_count || heap_failed(table->heap))
        return;
    if (table->row_count >= MANY_ROWS)
        sort_many(table, &order);
    else
        sort_stable(table->heap, table->cells.items, table->row_count, table->decl->column_count * sizeof(int64_t),
                    row_before, &context);
}

// A top-k selection. The best rows so far are sorted whenever there are twice `most`, and the worse half is dropped.
// A later row has to beat the last of those that stay.
void table_want_first(struct heap *heap, const struct table *table, const struct sort_key *keys, size_t key_count,
                      size_t most, bool *wanted)
{
    if (!most || table->row_count / 2 <= most)
        return;
    struct table view = *table; // so that ranks are made on the caller's heap
    view.heap = heap;
    CLEANUP(row_order_deinit) struct row_order order = {&view, keys, key_count};
    struct row_order *context = &order;
    size_t *best = HEAP_ARRAY(heap, size_t, 2 * most), count = 0;
    bool has_cutoff = false;
    for (size_t row = 0; best && row < table->row_count; row++) {
        if (!(wanted[row] = wanted[row] && (!has_cutoff || index_before(&row, &best[most - 1], &context))))
            continue;
        best[count++] = row;
        if (count < 2 * most)
            continue;
        sort_stable(heap, best, count, sizeof *best, index_before, &context);
        for (has_cutoff = true; count > most;)
            wanted[best[--count]] = false;
    }
    heap_free(heap, best);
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
