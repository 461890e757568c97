// SQLite knows nothing of a column that is computed, so its unit is worked out from the statement's text, starting from
// the declarations of the tables. Scopes are not followed: a name has a unit only if all that it may mean agree on it.
#include "sql/units.h"

#include "output/reference.h"
#include "sql/tokens.h"

#include <ctype.h>

enum unit {
    UNIT_PENDING,  // not worked out yet
    UNIT_ONE,      // the constant 1, as in `1.0 * x`
    UNIT_CONSTANT, // it takes the unit of what it is added to; as a factor it may convert to any other
    UNIT_UNSTATED, // such as an argument of an event. Only an alias can say what it is
    UNIT_AMOUNT,   // a column that counts or weighs. It is like a count, unless an alias says otherwise
    UNIT_COUNT,
    UNIT_NS,
    UNIT_BYTES,
    UNIT_OTHER,
};

enum { MOST_DEPTH = 64, MOST_PASSES = 64 };

struct column_name {
    enum unit unit;
    bool is_defined; // by a table that the statement names, or by the statement
};

// A column of some SELECT.
struct definition {
    uint32_t name;
    struct sql_tokens expression;
    enum unit claim; // by the end of its alias
};

struct statement {
    struct heap *heap;
    struct buffer lower;
    struct strpool texts;          // of names, in lower case
    VEC(struct column_name) names; // by text
    VEC(struct definition) definitions;
    size_t depth;
    bool is_opaque; // some column cannot be matched with its name
};

// ---- Arithmetic

static bool is_constant(enum unit unit) { return unit == UNIT_ONE || unit == UNIT_CONSTANT; }
static bool is_count(enum unit unit) { return unit == UNIT_AMOUNT || unit == UNIT_COUNT; }
static bool is_measure(enum unit unit) { return unit == UNIT_NS || unit == UNIT_BYTES; }

// Of a value that is one or the other.
static enum unit either(enum unit a, enum unit b)
{
    enum unit low = a < b ? a : b, high = a < b ? b : a;
    return low == high || low <= UNIT_CONSTANT || (is_count(low) && is_count(high)) ? high : UNIT_OTHER;
}

static enum unit combine(enum unit a, char sign, enum unit b)
{
    if (!a || !b)
        return UNIT_PENDING;
    if (is_constant(a) && is_constant(b))
        return UNIT_CONSTANT;
    if (sign == '+' || sign == '-')
        return either(a, b);
    if (sign == '*' && (a == UNIT_ONE || (is_count(a) && is_measure(b))))
        return b;
    if (sign != '%' && (b == UNIT_ONE || (is_measure(a) && is_count(b))))
        return a;
    return a <= UNIT_AMOUNT && b <= UNIT_AMOUNT ? UNIT_UNSTATED : UNIT_OTHER;
}

// ---- Names

static uint32_t name_id(struct statement *statement, struct bytes text)
{
    statement->lower.count = 0;
    for (size_t i = 0; i < text.size; i++)
        buffer_add_char(&statement->lower, (char)tolower((unsigned char)text.data[i]));
    return strpool_intern(&statement->texts, buffer_bytes(&statement->lower));
}

// Returns whether that changed the name's unit.
static bool add_meaning(struct statement *statement, uint32_t id, enum unit unit)
{
    if (!vec_extend(statement->heap, &statement->names, (size_t)id + 1))
        return false;
    enum unit before = statement->names.items[id].unit;
    statement->names.items[id] = (struct column_name){either(before, unit), true};
    return statement->names.items[id].unit != before;
}

static enum unit name_unit(struct statement *statement, struct bytes text)
{
    uint32_t id = name_id(statement, text);
    return id < statement->names.count && statement->names.items[id].is_defined ? statement->names.items[id].unit
                                                                                : UNIT_UNSTATED;
}

static enum unit declared_unit(enum column_type type)
{
    if (type == COLUMN_DURATION || type == COLUMN_TIME)
        return UNIT_NS;
    return type == COLUMN_BYTES     ? UNIT_BYTES
           : type == COLUMN_COUNT   ? UNIT_AMOUNT
           : type == COLUMN_PERCENT ? UNIT_OTHER
                                    : UNIT_UNSTATED;
}

static void add_tables(struct statement *statement, struct sql_tokens all)
{
    const struct table_decl *decl;
    for (size_t t = 0; (decl = reference_table_at(t)); t++) {
        bool is_named = false;
        for (size_t i = all.from; !is_named && i < all.to; i++)
            is_named = bytes_is_caseless(sql_token_name(&all.items[i]), decl->name);
        for (size_t i = 0; is_named && i < decl->column_count; i++)
            add_meaning(statement, name_id(statement, bytes_of(decl->columns[i].name)),
                        declared_unit(decl->columns[i].type));
    }
}

// ---- The columns of each SELECT

// Takes the next item of a list off its front.
static struct sql_tokens take_item(struct sql_tokens *list)
{
    struct sql_tokens item = sql_tokens_between(*list, list->from, sql_tokens_find(*list, ","));
    *list = sql_tokens_between(*list, item.to + 1, list->to);
    return item;
}

static struct sql_tokens result_list(struct sql_tokens query, size_t select)
{
    size_t from = select + 1 + sql_tokens_have(query, select + 1, "distinct all"), to = select;
    do
        to = sql_tokens_find(sql_tokens_between(query, to + 1, query.to),
                             "from where group having order limit union except intersect ;");
    while (to < query.to && sql_tokens_have(query, to - 1, "distinct")); // x IS DISTINCT FROM y
    return sql_tokens_between(query, from, to);
}

// Cuts the alias off a result column, and returns it or null. What it mistakes for one leaves no expression with a
// unit.
static const struct sql_token *take_alias(struct sql_tokens *item)
{
    if (item->to - item->from < 2)
        return NULL;
    size_t last = item->to - 1;
    enum sql_token_kind kind = item->items[last].kind;
    bool follows_value = item->items[last - 1].kind != SQL_SYMBOL || sql_tokens_have(*item, last - 1, ")");
    if (kind == SQL_SYMBOL || kind == SQL_NUMBER || !follows_value || sql_tokens_have(*item, last - 1, "over") ||
        (sql_tokens_have(*item, last, "end") && !sql_tokens_have(*item, last - 1, "as") &&
         sql_tokens_find(*item, "case") < last))
        return NULL;
    item->to -= 1 + sql_tokens_have(*item, last - 1, "as");
    return &item->items[last];
}

// As SQLite names it: by the column that it merely is, or else by its text.
static struct bytes unaliased_name(struct sql_tokens item)
{
    struct sql_tokens bare = item;
    while (sql_tokens_have(bare, bare.from, "(") && bare.items[bare.from].partner + 1 == bare.to)
        bare = sql_tokens_inside(bare, bare.from);
    while (sql_tokens_have(bare, bare.from + 1, "."))
        bare.from += 2;
    if (bare.from + 1 == bare.to && bare.items[bare.from].kind <= SQL_QUOTED_NAME)
        return sql_token_name(&bare.items[bare.from]);
    struct bytes last = item.items[item.to - 1].text;
    return bytes_between(item.items[item.from].text.data, last.data + last.size);
}

static bool is_star(struct sql_tokens item) { return item.from == item.to || sql_tokens_have(item, item.to - 1, "*"); }

// `naming` is the item that gives the column its name, and `is_listed` says that it is one of a WITH clause's list.
static void define(struct statement *statement, struct sql_tokens item, struct sql_tokens naming, bool is_listed)
{
    bool names_itself = naming.from == item.from;
    if (is_star(item) || is_star(naming)) {
        statement->is_opaque |= !names_itself;
        return;
    }
    const struct sql_token *alias = is_listed ? &naming.items[naming.from] : take_alias(&naming);
    struct bytes name = alias ? sql_token_name(alias) : unaliased_name(naming);
    struct definition definition = {name_id(statement, name), item};
    take_alias(&definition.expression);
    if (names_itself && !alias && item.to - item.from == 1 && item.items[item.from].kind <= SQL_QUOTED_NAME)
        return; // it only passes a column on
    name = strpool_get(&statement->texts, definition.name);
    if (alias)
        definition.claim = bytes_ends(name, "_ns") ? UNIT_NS : bytes_ends(name, "bytes") ? UNIT_BYTES : UNIT_PENDING;
    add_meaning(statement, definition.name, UNIT_PENDING);
    vec_push(statement->heap, &statement->definitions, definition);
}

// The SELECTs of a compound take their names from the first, or all from `listed`, which may be empty.
static void define_query(struct statement *statement, struct sql_tokens query, struct sql_tokens listed)
{
    struct sql_tokens first = listed, rest = query;
    bool is_listed = listed.from < listed.to, has_values = false;
    size_t count = is_listed;
    for (; (rest.from = sql_tokens_find(rest, "select values")) < rest.to; rest.from++, count++) {
        if ((has_values |= sql_tokens_have(rest, rest.from, "values")))
            continue;
        struct sql_tokens items = result_list(query, rest.from);
        first = count ? first : items;
        for (struct sql_tokens names = first; items.from < items.to;) {
            struct sql_tokens item = take_item(&items);
            define(statement, item, take_item(&names), is_listed);
        }
    }
    statement->is_opaque |= has_values && count > 1;
}

// The `a, b` of `name(a, b) AS (`, before the bracket at this index; or none.
static struct sql_tokens listed_names(struct sql_tokens all, size_t bracket)
{
    size_t at = bracket - 1;
    while (sql_tokens_have(all, at, "not materialized"))
        at--;
    bool has_list = sql_tokens_have(all, at, "as") && sql_tokens_have(all, at - 1, ")");
    return has_list ? sql_tokens_inside(all, all.items[at - 1].partner) : (struct sql_tokens){0};
}

// ---- Expressions. Each `take_` function takes what it reads off the front of `rest`.

static enum unit expression_unit(struct statement *statement, struct sql_tokens expression);

static bool take_word(struct sql_tokens *rest, const char *words)
{
    bool is_there = sql_tokens_have(*rest, rest->from, words);
    rest->from += is_there;
    return is_there;
}

static struct sql_tokens take_brackets(struct sql_tokens *rest)
{
    if (!sql_tokens_have(*rest, rest->from, "("))
        return sql_tokens_between(*rest, rest->from, rest->from);
    struct sql_tokens inside = sql_tokens_inside(*rest, rest->from);
    rest->from = inside.to + 1;
    return inside;
}

// Functions whose result has the unit of some of their arguments.
static const struct {
    const char *names;
    uint64_t arguments; // a bit for each
} passing_functions[] = {
    {"sum total avg median percentile abs round floor ceil ceiling trunc nullif first_value last_value nth_value", 1},
    {"min max coalesce ifnull", UINT64_MAX},
    {"lag lead", 5},
    {"iif", 6},
};

static enum unit call_unit(struct statement *statement, struct sql_tokens name, struct sql_tokens arguments)
{
    if (sql_tokens_have(name, name.from, "count row_number rank dense_rank"))
        return UNIT_COUNT;
    if (sql_tokens_have(name, name.from, "json_extract"))
        return UNIT_UNSTATED;
    if (sql_tokens_have(name, name.from, "cast"))
        return expression_unit(statement,
                               sql_tokens_between(arguments, arguments.from, sql_tokens_find(arguments, "as")));
    take_word(&arguments, "distinct all");
    for (size_t f = 0; f < COUNT_OF(passing_functions); f++) {
        if (!sql_tokens_have(name, name.from, passing_functions[f].names))
            continue;
        enum unit unit = UNIT_PENDING;
        for (size_t i = 0; arguments.from < arguments.to; i++) {
            struct sql_tokens argument = take_item(&arguments);
            if (passing_functions[f].arguments >> min_size(i, 63) & 1)
                unit = either(unit, expression_unit(statement, argument));
        }
        return unit;
    }
    return UNIT_OTHER;
}

// After the word CASE.
static enum unit take_case(struct statement *statement, struct sql_tokens *rest)
{
    enum unit unit = UNIT_PENDING;
    for (size_t depth = 1, result = 0; depth; rest->from++) {
        if ((rest->from = sql_tokens_find(*rest, "case when then else end")) == rest->to)
            return UNIT_OTHER;
        depth += sql_tokens_have(*rest, rest->from, "case");
        if (depth == 1 && result)
            unit = either(unit, expression_unit(statement, sql_tokens_between(*rest, result, rest->from)));
        if (depth == 1)
            result = sql_tokens_have(*rest, rest->from, "then else") ? rest->from + 1 : 0;
        depth -= sql_tokens_have(*rest, rest->from, "end");
    }
    return unit;
}

static enum unit brackets_unit(struct statement *statement, struct sql_tokens inside)
{
    size_t select = sql_tokens_find(inside, "select");
    if (select == inside.to)
        return expression_unit(statement, inside);
    struct sql_tokens item = result_list(inside, select);
    if (is_star(item))
        return UNIT_OTHER;
    const struct sql_token *alias = take_alias(&item);
    return name_unit(statement, alias ? sql_token_name(alias) : unaliased_name(item));
}

static enum unit take_value(struct statement *statement, struct sql_tokens *rest)
{
    while (take_word(rest, "+ -") || (sql_tokens_have(*rest, rest->from + 1, ".") && (rest->from += 2)))
        continue;
    if (rest->from >= rest->to)
        return UNIT_OTHER;
    if (sql_tokens_have(*rest, rest->from, "("))
        return brackets_unit(statement, take_brackets(rest));
    if (take_word(rest, "case"))
        return take_case(statement, rest);
    if (take_word(rest, "1 1. 1.0"))
        return UNIT_ONE;
    struct sql_tokens first = sql_tokens_between(*rest, rest->from, rest->from + 1);
    const struct sql_token *token = &rest->items[rest->from++];
    if (token->kind == SQL_NUMBER || sql_tokens_have(first, first.from, "null"))
        return UNIT_CONSTANT;
    if (token->kind > SQL_QUOTED_NAME)
        return UNIT_OTHER;
    if (!sql_tokens_have(*rest, rest->from, "("))
        return name_unit(statement, sql_token_name(token));
    enum unit unit = call_unit(statement, first, take_brackets(rest));
    while (take_word(rest, "filter over")) // each is followed by brackets, or by the name of a window
        rest->from = rest->from < rest->to ? rest->items[rest->from].partner + 1 : rest->to;
    return unit;
}

static enum unit take_factor(struct statement *statement, struct sql_tokens *rest)
{
    enum unit unit = take_value(statement, rest);
    for (; take_word(rest, "-> ->>"); unit = UNIT_UNSTATED)
        take_value(statement, rest);
    return unit;
}

static enum unit take_product(struct statement *statement, struct sql_tokens *rest)
{
    enum unit unit = take_factor(statement, rest);
    while (take_word(rest, "* / %")) {
        char sign = *rest->items[rest->from - 1].text.data;
        unit = combine(unit, sign, take_factor(statement, rest));
    }
    return unit;
}

static enum unit expression_unit(struct statement *statement, struct sql_tokens expression)
{
    if (statement->depth == MOST_DEPTH)
        return UNIT_OTHER;
    statement->depth++;
    enum unit unit = take_product(statement, &expression);
    while (take_word(&expression, "+ -"))
        unit = combine(unit, '+', take_product(statement, &expression));
    statement->depth--;
    return expression.from == expression.to ? unit : UNIT_OTHER;
}

// ---- The statement

// Returns whether any name's unit changed.
static bool apply_definitions(struct statement *statement)
{
    bool changed = false;
    VEC_EACH (definition, &statement->definitions) {
        enum unit unit = expression_unit(statement, definition->expression);
        unit = is_constant(unit) ? UNIT_UNSTATED : unit;
        if (definition->claim && (unit == UNIT_UNSTATED || unit == UNIT_AMOUNT))
            unit = definition->claim;
        changed |= add_meaning(statement, definition->name, unit);
    }
    return changed;
}

void sql_find_units(struct heap *heap, const char *sql, const char *const *names, size_t count, enum column_type *units)
{
    struct statement statement = {heap, .lower.heap = heap, .texts.heap = heap};
    struct sql_tokens all = sql_tokens_of(heap, sql);
    add_tables(&statement, all);
    for (size_t i = all.from; i < all.to; i++) // by their ends, so that a name is mostly defined before it is used
        if (all.items[i].partner < i)
            define_query(&statement, sql_tokens_inside(all, all.items[i].partner),
                         listed_names(all, all.items[i].partner));
    define_query(&statement, all, (struct sql_tokens){0});
    for (size_t passes = 1; !statement.is_opaque && apply_definitions(&statement); passes++)
        statement.is_opaque = passes == MOST_PASSES;
    for (size_t i = 0; i < count; i++) {
        enum unit unit = statement.is_opaque ? UNIT_OTHER : name_unit(&statement, bytes_of(names[i]));
        units[i] = unit == UNIT_NS ? COLUMN_DURATION : unit == UNIT_BYTES ? COLUMN_BYTES : COLUMN_NUMBER;
    }
}
