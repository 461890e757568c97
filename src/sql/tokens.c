// SQLite has no interface to its own tokenizer. This follows it as far as valid statements need.
#include "sql/tokens.h"

#include "base/arith.h"

#include <ctype.h>
#include <strings.h>

static bool is_in_word(char c) { return isalnum((unsigned char)c) || c == '_' || c == '$' || (unsigned char)c >= 0x80; }

static const char *past(const char *at, const char *closer)
{
    const char *found = strstr(at, closer);
    return found ? found + strlen(closer) : at + strlen(at);
}

static const char *skip_space(const char *at)
{
    for (;;) {
        at += strspn(at, " \t\n\f\r");
        if (strncmp(at, "--", 2) != 0 && strncmp(at, "/*", 2) != 0)
            return at;
        at = past(at + 2, *at == '-' ? "\n" : "*/");
    }
}

static struct sql_token read_token(const char *start)
{
    const char *end = start + 1;
    enum sql_token_kind kind = SQL_SYMBOL;
    if (strchr("'\"`[", *start)) {
        kind = *start == '\'' ? SQL_STRING : SQL_QUOTED_NAME;
        const char closer[] = {*start == '[' ? (char)']' : *start, 0};
        for (end = past(end, closer); *start != '[' && *end == *closer;) // a quote that is doubled stands for itself
            end = past(end + 1, closer);
    } else if (is_digit(*start) || (*start == '.' && is_digit(*end))) {
        kind = SQL_NUMBER;
        while (is_in_word(*end) || *end == '.' || ((*end == '-' || *end == '+') && (end[-1] | 0x20) == 'e'))
            end++;
    } else if (is_in_word(*start)) {
        kind = SQL_WORD;
        while (is_in_word(*end))
            end++;
    } else if (strncmp(start, "->", 2) == 0) {
        end += 1 + (start[2] == '>');
    }
    return (struct sql_token){kind, bytes_between(start, end)};
}

struct sql_tokens sql_tokens_of(struct heap *heap, const char *sql)
{
    VEC(struct sql_token) tokens = {0};
    VEC(size_t) open = {0};
    while (*(sql = skip_space(sql))) {
        struct sql_token token = read_token(sql);
        token.partner = tokens.count;
        if (*sql == '(') {
            vec_push(heap, &open, tokens.count);
        } else if (*sql == ')' && open.count) {
            token.partner = open.items[--open.count];
            tokens.items[token.partner].partner = tokens.count;
        }
        if (!vec_push(heap, &tokens, token))
            return (struct sql_tokens){0};
        sql += token.text.size;
    }
    return (struct sql_tokens){tokens.items, 0, tokens.count};
}

bool sql_tokens_have(struct sql_tokens tokens, size_t index, const char *words)
{
    if (index < tokens.from || index >= tokens.to)
        return false;
    struct bytes text = tokens.items[index].text;
    for (struct bytes rest = bytes_of(words), word; bytes_split(&rest, ' ', &word);)
        if (word.size == text.size && strncasecmp(word.data, text.data, text.size) == 0)
            return true;
    return false;
}

size_t sql_tokens_find(struct sql_tokens tokens, const char *words)
{
    for (size_t i = tokens.from; i < tokens.to; i = max_size(i, tokens.items[i].partner) + 1)
        if (sql_tokens_have(tokens, i, words))
            return i;
    return tokens.to;
}

struct bytes sql_token_name(const struct sql_token *token)
{
    bool is_quoted = (token->kind == SQL_QUOTED_NAME || token->kind == SQL_STRING) && token->text.size >= 2;
    return is_quoted ? (struct bytes){token->text.data + 1, token->text.size - 2} : token->text;
}
