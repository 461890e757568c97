#include "sql/groups.h"

#include "base/sort.h"

void groups_reset(struct groups *groups, uint64_t columns, size_t name_column, struct account *account)
{
    struct heap *heap = &groups->heap;
    heap_deinit(heap);
    *groups = (struct groups){.heap.account = account,
                              .columns = columns & ~((uint64_t)1 << name_column),
                              .name_column = name_column,
                              .texts.heap = heap,
                              .numbers.heap = heap};
}

void groups_begin_worker(struct groups *groups)
{
    for (size_t i = 0; i < MOST_COLUMNS; i++)
        groups->known[i].count = 0;
}

static NEVER_INLINE uint32_t learn(struct groups *groups, size_t column, const struct value *value)
{
    uint32_t id = value->type == VALUE_TEXT ? strpool_intern(&groups->texts, value->text) : 0;
    if (column == groups->name_column) {
        struct group *group =
            map_item(&groups->numbers, id, &groups->groups, (struct group){id, {.heap = &groups->heap}});
        id = group ? (uint32_t)(group - groups->groups.items) + 1 : 0;
    }
    if (value->key && vec_extend(&groups->heap, &groups->known[column], (size_t)value->key + 1))
        groups->known[column].items[value->key] = id;
    return id;
}

static ALWAYS_INLINE uint32_t id_of(struct groups *groups, size_t column, const struct value *value)
{
    uint32_t id = value->key < groups->known[column].count ? groups->known[column].items[value->key] : 0;
    return LIKELY(id) ? id : learn(groups, column, value);
}

void groups_add(struct groups *groups, struct raw_rows *rows, size_t row)
{
    struct value value = raw_value(rows, row, groups->name_column);
    uint32_t number = id_of(groups, groups->name_column, &value);
    if (!number)
        return;
    struct buffer *out = &groups->groups.items[number - 1].rows;
    if (!groups->columns)
        buffer_add_char(out, 0);
    for (uint64_t rest = groups->columns; rest; rest &= rest - 1) {
        size_t column = (size_t)__builtin_ctzll(rest);
        value = raw_value(rows, row, column);
        wire_add(out, !value.type                ? UNKNOWN
                      : value.type == VALUE_TEXT ? id_of(groups, column, &value)
                      : value.type == VALUE_REAL ? real_cell(value.real)
                                                 : value.integer);
        groups->types[column] = value.type ? value.type : groups->types[column];
    }
}

// Null comes first, as in SQL.
static bool group_before(const void *left, const void *right, const void *texts)
{
    return strcmp(strpool_get(texts, ((const struct group *)left)->name).data,
                  strpool_get(texts, ((const struct group *)right)->name).data) < 0;
}

void groups_sort(struct groups *groups) { vec_sort(&groups->heap, &groups->groups, group_before, &groups->texts); }

bool groups_next(struct groups *groups)
{
    while (groups->reader.at == groups->reader.end) {
        if (groups->next_group == groups->groups.count)
            return false;
        const struct group *group = &groups->groups.items[groups->next_group++];
        groups->reader = pb_reader_of(buffer_bytes(&group->rows));
        groups->values[groups->name_column] = value_of_text(strpool_get(&groups->texts, group->name), 0);
    }
    groups->reader.at += !groups->columns;
    for (uint64_t rest = groups->columns; rest; rest &= rest - 1) {
        size_t column = (size_t)__builtin_ctzll(rest);
        int64_t cell = wire_number(&groups->reader);
        struct value *value = &groups->values[column];
        *value = value_of_integer(cell);
        if (value->type && groups->types[column] == VALUE_TEXT)
            *value = value_of_text(strpool_get(&groups->texts, (uint32_t)cell), 0);
        else if (value->type && groups->types[column] == VALUE_REAL)
            *value = (struct value){VALUE_REAL, .real = cell_real(cell)};
    }
    return true;
}
