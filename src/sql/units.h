// Which columns of a result are nanoseconds, and which are bytes. Private to this folder.
#pragma once

#include "table/table.h"

// Sets the unit of each named column of a statement that SQLite has accepted: COLUMN_DURATION, COLUMN_BYTES, or else
// COLUMN_NUMBER, also wherever it is in doubt. Check the heap afterwards.
void sql_find_units(struct heap *heap, const char *sql, const char *const *names, size_t count,
                    enum column_type *units);
