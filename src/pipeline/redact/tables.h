// Redacts the texts of one run's tables together. A text reads the same in all of them, and texts that differ stay
// different, so that no two workers, functions or paths become one.
#pragma once

#include "discover/discovery.h"
#include "pipeline/redact/redactor.h"
#include "table/table.h"

// What a text is in the columns that hold it. If they differ, the last of these counts.
enum text_use { USE_NONE, USE_NAME, USE_PROSE, USE_HOST, USE_FILE };

// Whether it holds the paths of the files that were read.
bool column_names_input(const struct table_decl *decl, const struct column *column);
// Raises `uses`, which is indexed by the ids of the table's strings, to what its rows make of them. The names in paths
// are left as they are.
void table_mark_uses(const struct table *table, unsigned char *uses);

// The texts that change, and what they become. It lives on its heap; start as `renaming_of(heap)`.
struct renaming {
    struct heap *heap;
    VEC(struct text_source {
        const struct strpool *strings;
        const unsigned char *uses; // by id
    }) sources;
    const struct strpool *reserved; // may be null: what no text is to become, such as the names of other runs
    struct strpool originals;
    VEC(struct bytes) renamed; // by an original's id, less 1
};

static inline struct renaming renaming_of(struct heap *heap) { return (struct renaming){heap, .originals.heap = heap}; }

// These borrow what they are given until the renaming is settled.
void renaming_add_strings(struct renaming *renaming, const struct strpool *strings, const unsigned char *uses);
void renaming_add_table(struct renaming *renaming, const struct table *table);
// The name of a run and those of its workers.
void renaming_add_run(struct renaming *renaming, const struct run *run);
// Lets the redactor learn from all the texts, and then redacts them.
void renaming_settle(struct renaming *renaming, struct redactor *redactor, struct removals *removals);
// What becomes of one of the texts that were added. `renaming` may be null, and then nothing changes.
struct bytes renaming_apply(const struct renaming *renaming, struct bytes text);
// Likewise of all the strings of a pool that was added, which keep their ids.
struct strpool renaming_apply_all(const struct renaming *renaming, const struct strpool *strings, struct heap *heap);

// Texts that would become equal are told apart by a number at their end. This takes it off.
struct bytes without_variant_suffix(struct bytes text);
