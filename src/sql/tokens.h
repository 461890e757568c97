// Cuts a statement that SQLite has accepted into tokens, and pairs its brackets. Private to this folder.
#pragma once

#include "base/bytes.h"
#include "base/vec.h"

enum sql_token_kind { SQL_WORD, SQL_QUOTED_NAME, SQL_STRING, SQL_NUMBER, SQL_SYMBOL };

struct sql_token {
    enum sql_token_kind kind;
    struct bytes text; // with its quotes
    size_t partner;    // of a bracket: the index of the other one. Of any other token: its own
};

// Some of a statement's tokens, by index.
struct sql_tokens {
    const struct sql_token *items;
    size_t from, to;
};

// They borrow the text. Check the heap afterwards.
struct sql_tokens sql_tokens_of(struct heap *heap, const char *sql);
// Whether there is a token at this index, and it is one of the keywords or symbols, which have a space between them.
bool sql_tokens_have(struct sql_tokens tokens, size_t index, const char *words);
// The index of the first such token outside brackets, or `to`.
size_t sql_tokens_find(struct sql_tokens tokens, const char *words);
// A name or a string without its quotes.
struct bytes sql_token_name(const struct sql_token *token);

static inline struct sql_tokens sql_tokens_between(struct sql_tokens tokens, size_t from, size_t to)
{
    return (struct sql_tokens){tokens.items, from < to ? from : to, to};
}

// Those between the bracket at this index and its partner.
static inline struct sql_tokens sql_tokens_inside(struct sql_tokens tokens, size_t index)
{
    return sql_tokens_between(tokens, index + 1, tokens.items[index].partner);
}
