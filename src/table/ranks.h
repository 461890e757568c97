// The places of a table's texts and paths in their order. Private to this folder.
#pragma once

#include "table/table.h"

// By string: its place in natural order. On the table's heap; null when that fails.
uint32_t *rank_strings(const struct table *table);
// Likewise by path, when the tree is listed with parents first and siblings by name.
uint32_t *rank_paths(const struct table *table);
