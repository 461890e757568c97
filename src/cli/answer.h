// Prints the result of a query as a table is printed.
//
// SQL's values have types, but not its columns. So rows are gathered in batches, and a batch's columns get the types
// that hold its values.
#pragma once

#include "cli/command.h"
#include "output/rows.h"
#include "sql/database.h"

extern const struct option_group answer_options;

struct answer {
    struct call *call;
    struct row_writer model; // as the options set it
    size_t limit;
    bool limit_given;
    size_t answer_count;

    struct heap heap; // of the statement in hand
    struct row_writer writer;
    struct table_decl decl;
    struct column columns[MOST_COLUMNS];
    size_t row_count;
    struct budget budget; // of the batch
    struct account account;
    struct heap batch_heap;
    size_t batch_text_bytes;
    VEC(struct value) batch;
    struct strpool texts;
};

// Checks the options. The answer must not move afterwards; start it zeroed.
MUST_USE struct error *answer_init(struct answer *answer, struct call *call);
// Call it before the first statement. Rows for people are held until the last, and must fit in this.
void answer_limit_memory(struct answer *answer, size_t limit_bytes);
void answer_deinit(struct answer *answer);
struct query_listener answer_listener(struct answer *answer);
