// Sorting rows. Nothing is ordered by an id, as ids depend on the order in which things were met.
#include "base/sort.h"
#include "base/text.h"
#include "table/ranks.h"
#include "table/table.h"

// Fewer rows than this are simply compared.
enum { MANY_ROWS = 256 };

struct ordering {
    const struct table *table;
    const struct sort_key *keys;
    size_t key_count;
    uint32_t *path_ranks, *string_ranks; // made when they are first needed
};

static void ordering_deinit(struct ordering *ordering)
{
    heap_free(ordering->table->heap, ordering->path_ranks);
    heap_free(ordering->table->heap, ordering->string_ranks);
}

// Null when the heap fails.
static const uint32_t *ranks_of(struct ordering *ordering, enum column_type type)
{
    uint32_t **ranks = type == COLUMN_PATH ? &ordering->path_ranks : &ordering->string_ranks;
    if (!*ranks && !heap_failed(ordering->table->heap))
        *ranks = (type == COLUMN_PATH ? rank_paths : rank_strings)(ordering->table);
    return *ranks;
}

static int compare_cells(struct ordering *ordering, enum column_type type, int64_t a, int64_t b)
{
    const struct table *table = ordering->table;
    if (type == COLUMN_TEXT)
        return text_compare_natural(table_text(table, a), table_text(table, b));
    if (type == COLUMN_PATH) {
        const uint32_t *ranks = ranks_of(ordering, type);
        return ranks ? compare_i64(ranks[a], ranks[b]) : 0;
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

static bool index_before(const void *a, const void *b, const void *context)
{
    const struct table *table = (*(struct ordering *const *)context)->table;
    return row_before(table_row(table, *(const size_t *)a), table_row(table, *(const size_t *)b), context);
}

// ---- Many rows: as many of the first keys as fit become the digits of one number, by which rows are dealt out

struct ticket {
    size_t row; // first, so that index_before serves
    uint64_t number;
};

struct digit {
    int column;
    bool falling;
    const uint32_t *ranks; // for texts and paths
    int64_t least;
    uint64_t range; // from the least to the greatest; a null is one beyond
    int bits;
};

static int bits_for(uint64_t value) { return value ? 64 - __builtin_clzll(value) : 0; }

// Returns false if the key cannot be one, or only at more cost than it saves.
static bool digit_of(struct ordering *ordering, struct sort_key key, struct digit *digit)
{
    const struct table *table = ordering->table;
    enum column_type type = table->decl->columns[key.column].type;
    int64_t least = INT64_MAX, most = UNKNOWN;
    bool has_null = false;
    for (size_t i = 0; i < table->row_count; i++) {
        int64_t cell = ((const int64_t *)table_row(table, i))[key.column];
        has_null |= cell == UNKNOWN;
        least = cell == UNKNOWN ? least : min_i64(least, cell);
        most = max_i64(most, cell);
    }
    *digit = (struct digit){key.column, key.falling, NULL, least, most < least ? 0 : (uint64_t)most - (uint64_t)least};
    if (digit->range && (type == COLUMN_TEXT || type == COLUMN_PATH)) {
        size_t count = type == COLUMN_PATH ? pathtree_size(&table->paths) : strpool_size(&table->strings);
        if ((type == COLUMN_TEXT && count > table->row_count / 2) || !(digit->ranks = ranks_of(ordering, type)))
            return false;
        digit->least = 0;
        digit->range = count;
    } else if (digit->range && least < 0 && (type == COLUMN_LABEL || type == COLUMN_REAL)) {
        return false;
    }
    digit->bits = most < least ? 0 : bits_for(digit->range + has_null);
    return digit->bits < 64;
}

static uint64_t digit_value(const struct digit *digit, const int64_t *row)
{
    int64_t cell = row[digit->column];
    if (cell == UNKNOWN)
        return digit->range + 1;
    uint64_t value = digit->ranks ? digit->ranks[cell] : (uint64_t)cell - (uint64_t)digit->least;
    return digit->falling ? digit->range - value : value;
}

// Returns how many bits the numbers have, and leaves in the ordering the keys that they do not hold.
static int number_tickets(struct ordering *ordering, struct ticket *tickets)
{
    struct digit digits[64], digit;
    int count = 0, bits = 0;
    for (; ordering->key_count && digit_of(ordering, *ordering->keys, &digit) && bits + digit.bits <= 64;
         ordering->keys++, ordering->key_count--) {
        bits += digit.bits;
        if (digit.bits)
            digits[count++] = digit;
    }
    for (size_t i = 0; i < ordering->table->row_count; i++) {
        uint64_t number = 0;
        for (int d = 0; d < count; d++)
            number = number << digits[d].bits | digit_value(&digits[d], table_row(ordering->table, i));
        tickets[i] = (struct ticket){i, number};
    }
    return bits;
}

// A radix sort, back and forth between the two arrays. Returns the one that holds the result.
static struct ticket *deal_tickets(struct ticket *from, struct ticket *to, size_t count, int bits)
{
    enum { PILE_BITS = 11, PILES = 1 << PILE_BITS };
    for (int shift = 0; shift < bits; shift += PILE_BITS) {
        size_t starts[PILES + 1] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(from[i].number >> shift) % PILES + 1]++;
        for (size_t pile = 1; pile < PILES; pile++)
            starts[pile] += starts[pile - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[(from[i].number >> shift) % PILES]++] = from[i];
        struct ticket *dealt = to;
        to = from;
        from = dealt;
    }
    return from;
}

// Column by column, by way of `spare`, so that the table is not held twice.
static void move_rows(struct table *table, const struct ticket *tickets, int64_t (*spare)[2])
{
    size_t width = table->decl->column_count;
    for (size_t column = 0; column < width; column += 2) {
        int64_t *cells = table->cells.items + column;
        size_t other = column + 1 < width;
        for (size_t i = 0; i < table->row_count; i++) {
            spare[i][0] = cells[tickets[i].row * width];
            spare[i][1] = cells[tickets[i].row * width + other];
        }
        for (size_t i = 0; i < table->row_count; i++) {
            cells[i * width] = spare[i][0];
            cells[i * width + other] = spare[i][1];
        }
    }
}

static void sort_many(struct table *table, struct ordering *ordering)
{
    size_t count = table->row_count;
    struct ticket *room = heap_resize(table->heap, NULL, 2 * count, sizeof *room);
    if (!room)
        return;
    struct ticket *tickets = deal_tickets(room, room + count, count, number_tickets(ordering, room));
    for (size_t first = 0, end = 0; ordering->key_count && first < count; first = end) {
        while (end < count && tickets[end].number == tickets[first].number)
            end++;
        sort_inline(table->heap, tickets + first, end - first, sizeof *tickets, index_before, &ordering);
    }
    _Static_assert(sizeof(struct ticket) == 2 * sizeof(int64_t), "the other tickets' room holds two columns");
    move_rows(table, tickets, (void *)(tickets == room ? room + count : room));
    heap_free(table->heap, room);
}

void table_sort(struct table *table, const struct sort_key *keys, size_t key_count)
{
    _Static_assert(MOST_COLUMNS * sizeof(int64_t) <= SORT_ITEM_MAX, "a row must fit the sorter");
    CLEANUP(ordering_deinit) struct ordering ordering = {table, keys, key_count};
    struct ordering *context = &ordering;
    size_t sorted = 1;
    while (sorted < table->row_count && !heap_failed(table->heap) &&
           !row_before(table_row(table, sorted), table_row(table, sorted - 1), &context))
        sorted++;
    if (sorted >= table->row_count || heap_failed(table->heap))
        return;
    if (table->row_count >= MANY_ROWS)
        sort_many(table, &ordering);
    else
        sort_stable(table->heap, table->cells.items, table->row_count, table->decl->column_count * sizeof(int64_t),
                    row_before, &context);
}

// The best so far are sorted whenever there are twice too many. A later row has to beat the last of those that stay.
void table_want_first(struct heap *heap, const struct table *table, const struct sort_key *keys, size_t key_count,
                      size_t most, bool *wanted)
{
    if (!most || table->row_count / 2 <= most)
        return;
    struct table view = *table; // so that ranks are made on the caller's heap
    view.heap = heap;
    CLEANUP(ordering_deinit) struct ordering ordering = {&view, keys, key_count};
    struct ordering *context = &ordering;
    size_t *best = HEAP_ARRAY(heap, size_t, 2 * most), count = 0;
    bool has_bar = false;
    for (size_t row = 0; best && row < table->row_count; row++) {
        if (!(wanted[row] = wanted[row] && (!has_bar || index_before(&row, &best[most - 1], &context))))
            continue;
        best[count++] = row;
        if (count < 2 * most)
            continue;
        sort_stable(heap, best, count, sizeof *best, index_before, &context);
        for (has_bar = true; count > most;)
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
