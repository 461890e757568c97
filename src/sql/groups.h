// Rows of a raw table gathered by name, so that SQLite need not sort them for a GROUP BY. Only the columns that the
// query uses are kept, a few bytes each, so a worker can go as soon as its rows are in. Private to this folder.
#pragma once

#include "analyze/raw/raw.h"
#include "io/wire.h"

// Start it zeroed.
struct groups {
    struct heap heap;
    uint64_t columns;
    size_t name_column;
    struct strpool texts;
    struct map numbers; // by text: its group, from 1
    VEC(struct group {
        uint32_t name;
        struct buffer rows;
    }) groups;
    VEC(uint32_t) known[MOST_COLUMNS]; // by a value's key in the worker in hand: its text or, for the name, its group
    uint8_t types[MOST_COLUMNS];

    size_t next_group;
    struct pb_reader reader;
    struct value values[MOST_COLUMNS];
};

// Forgets all rows. `columns` has a bit for each that is kept; `account` is charged.
void groups_reset(struct groups *groups, uint64_t columns, size_t name_column, struct account *account);
// Before the first row of each worker.
void groups_begin_worker(struct groups *groups);
void groups_add(struct groups *groups, struct raw_rows *rows, size_t row);
// Puts them in the order of their names' bytes. Then each call of groups_next sets `values`, until it gives false.
void groups_sort(struct groups *groups);
bool groups_next(struct groups *groups);
