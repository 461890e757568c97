// A value with special characters is never pasted into shell code. It is assigned to a variable at the start of the
// code, where its quotes are certain to hold, and its placeholder becomes a reference to that variable. The code is
// scanned only to choose the form of the reference, so a construct that the scan misreads cannot make a value run.
#include "experiment/local/parameters.h"

#include "experiment/words.h"

// These mean the same to a shell in every place.
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:+@%"
#define WORD_SEPARATORS " \t\n;&|()<>"
enum { MOST_NESTED_SHELLS = 4 };

struct placeholder {
    struct bytes text; // with its braces
    const char *value; // null if the text is no placeholder
    bool is_raw;
};

static struct placeholder placeholder_at(const char *const *parameters, const char *at)
{
    size_t size = *at == '{' ? strcspn(at + 1, "{}") : 0;
    struct bytes name = {at + 1, size}, stem = name;
    bool is_raw = bytes_drop_suffix(&stem, RAW_SUFFIX);
    for (; size && at[size + 1] == '}' && *parameters; parameters += 2)
        if (bytes_is(name, parameters[0]) || bytes_is(stem, parameters[0]))
            return (struct placeholder){{at, size + 2}, parameters[1], is_raw && bytes_is(stem, parameters[0])};
    return (struct placeholder){0};
}

const char *parameters_fill_text(struct heap *heap, const char *const *parameters, const char *text)
{
    struct buffer out = {.heap = heap};
    while (*text) {
        struct placeholder found = placeholder_at(parameters, text);
        buffer_add(&out, found.value ? bytes_of(found.value) : (struct bytes){text, 1});
        text += found.value ? found.text.size : 1;
    }
    return buffer_text(&out);
}

// ---- Shell code

enum context {
    IN_COMMANDS, // at the top, or in parentheses
    IN_BACKQUOTES,
    IN_SINGLE_QUOTES,
    IN_DOUBLE_QUOTES,
    IN_DOLLAR_QUOTES, // $'...', which only some shells know
    IN_ARITHMETIC,
    IN_HERE_DOCUMENT,
    IN_LITERAL_HERE_DOCUMENT, // its delimiter was quoted
};

struct level {
    enum context context;
    enum shell_call call;  // of the command that is being read
    const char *word;      // where its current word began, or null between words
    const char *delimiter; // of a here-document
};

struct filling {
    struct heap *heap;
    const char *const *parameters;
    const char *at; // what is left of the code
    int depth;      // of shells around this one
    VEC(struct level) levels;
    VEC(struct level) here_documents; // that begin at the next line
    struct buffer assignments, body;
    size_t variable_count;
    struct error *err;
};

static struct error *fill_code(struct heap *heap, const char *const *parameters, const char *code, int depth,
                               const char **filled);

static void copy(struct filling *filling, size_t size)
{
    buffer_add(&filling->body, (struct bytes){filling->at, size});
    filling->at += size;
}

static void enter(struct filling *filling, enum context context, size_t size)
{
    vec_push(filling->heap, &filling->levels, (struct level){.context = context});
    copy(filling, size);
}

static void leave(struct filling *filling)
{
    filling->levels.count -= filling->levels.count > 1;
    copy(filling, 1);
}

// `${v+"$v"}` is exactly the variable's text: outside quotes, in double quotes and in a here-document alike.
static void add_reference(struct filling *filling, const char *value, bool in_single_quotes)
{
    const char *variable = heap_format(filling->heap, "tracelode_value_%zu", ++filling->variable_count);
    const char *quote = in_single_quotes ? "'" : "";
    buffer_format(&filling->assignments, "%s=%s; ", variable, shell_word(filling->heap, value));
    buffer_format(&filling->body, "%s${%s+\"$%s\"}%s", quote, variable, variable, quote);
}

// Why no reference would give the value's text in this place; or null.
static const char *obstacle_to_reference(const struct filling *filling, bool follows_backslash)
{
    VEC_EACH (level, &filling->levels) {
        if (level->context == IN_ARITHMETIC)
            return "in arithmetic";
        if (level->context == IN_DOLLAR_QUOTES)
            return "in $'...'";
        if (level->call == CALL_CODE_NEXT)
            return "in code for `sh -c` that this shell expands first";
    }
    return follows_backslash ? "after a backslash" : NULL;
}

static void add_value(struct filling *filling, struct placeholder found, bool follows_backslash)
{
    const struct level *level = vec_last(&filling->levels);
    filling->at += found.text.size;
    bool is_plain = *found.value && !found.value[strspn(found.value, PLAIN_CHARACTERS)];
    const char *obstacle = obstacle_to_reference(filling, follows_backslash);
    if (!obstacle && (*filling->at == '>' || *filling->at == '<')) // a number there would be taken for a descriptor
        is_plain = false;
    if (level->context == IN_LITERAL_HERE_DOCUMENT) {
        is_plain = !obstacle && !strchr(found.value, '\n') && strcmp(found.value, level->delimiter) != 0;
        obstacle = "in this here-document";
    }
    if (is_plain || found.is_raw)
        buffer_add_text(&filling->body, found.value);
    else if (!obstacle)
        add_reference(filling, found.value, level->context == IN_SINGLE_QUOTES);
    else
        filling->err =
            error_new("the value '%s' of %.*s cannot be kept as one word %s; pass it in a variable of "
                      "'environment', or write %.*s" RAW_SUFFIX "} if it is shell code",
                      found.value, BYTES_ARG(found.text), obstacle, (int)found.text.size - 1, found.text.data);
}

// The size of the word that starts here, and its text without quotes; that is null if the shell would expand it.
static size_t read_literal_word(struct heap *heap, const char *start, const char **text)
{
    struct buffer word = {.heap = heap};
    bool expands = false;
    const char *end = words_take(start, WORD_SEPARATORS, &word, &expands);
    *text = end && !expands ? buffer_text(&word) : NULL;
    return end ? (size_t)(end - start) : 0;
}

// The word that starts here is the code of another shell, which must get the values as words too.
static bool take_nested_code(struct filling *filling)
{
    const char *code, *filled;
    size_t size = read_literal_word(filling->heap, filling->at, &code);
    if (!code || filling->depth == MOST_NESTED_SHELLS)
        return false;
    if ((filling->err = fill_code(filling->heap, filling->parameters, code, filling->depth + 1, &filled)))
        return true;
    if (strcmp(code, filled) == 0) {
        copy(filling, size);
    } else {
        add_reference(filling, filled, false);
        filling->at += size;
    }
    return true;
}

static void take_here_operator(struct filling *filling)
{
    size_t size = 2 + (filling->at[2] == '-');
    size += strspn(filling->at + size, " \t");
    const char *delimiter;
    size_t word_size = read_literal_word(filling->heap, filling->at + size, &delimiter);
    if (delimiter && word_size)
        vec_push(filling->heap, &filling->here_documents,
                 (struct level){.context = word_size == strlen(delimiter) ? IN_HERE_DOCUMENT : IN_LITERAL_HERE_DOCUMENT,
                                .delimiter = delimiter});
    copy(filling, size);
}

static void take_separator(struct filling *filling)
{
    struct level *level = vec_last(&filling->levels);
    const char *at = filling->at;
    if (level->word) {
        struct buffer word = {.heap = filling->heap};
        bool expands = false;
        words_take(level->word, WORD_SEPARATORS, &word, &expands);
        level->call = shell_call_after(
            level->call, bytes_of(parameters_fill_text(filling->heap, filling->parameters, buffer_text(&word))));
    }
    level->word = NULL;
    level->call = *at == ' ' || *at == '\t' ? level->call : CALL_OTHER;
    if (*at == '(')
        enter(filling, IN_COMMANDS, 1);
    else if (*at == ')' && level->context == IN_COMMANDS)
        leave(filling);
    else if (strncmp(at, "<<", 2) == 0 && at[2] != '<')
        take_here_operator(filling);
    else
        copy(filling, strncmp(at, "<<<", 3) == 0 ? 3 : 1);
    while (*at == '\n' && filling->here_documents.count)
        vec_push(filling->heap, &filling->levels, filling->here_documents.items[--filling->here_documents.count]);
}

// What has a meaning wherever the shell expands: a backslash, a dollar sign and a backquote.
static void take_expanding(struct filling *filling)
{
    const char *at = filling->at;
    struct placeholder next = placeholder_at(filling->parameters, at + 1);
    if (*at == '\\' && next.value) {
        copy(filling, 1);
        add_value(filling, next, true);
    } else if (*at == '\\' || strncmp(at, "$$", 2) == 0) {
        copy(filling, 1 + (at[1] != '\0'));
    } else if (*at == '$' && next.value && !next.is_raw) { // ${name} is the shell's own variable
        copy(filling, 1 + next.text.size);
    } else if (strncmp(at, "$((", 3) == 0) {
        enter(filling, IN_ARITHMETIC, 2);
    } else if (strncmp(at, "$(", 2) == 0) {
        enter(filling, IN_COMMANDS, 2);
    } else if (*at == '`') {
        enter(filling, IN_BACKQUOTES, 1);
    } else {
        copy(filling, 1);
    }
}

static void take_in_commands(struct filling *filling, bool begins_word)
{
    const char *at = filling->at;
    if (strchr(WORD_SEPARATORS, *at))
        take_separator(filling);
    else if (*at == '#' && begins_word)
        copy(filling, strcspn(at, "\n"));
    else if (*at == '`' && vec_last(&filling->levels)->context == IN_BACKQUOTES)
        leave(filling);
    else if (strncmp(at, "$'", 2) == 0)
        enter(filling, IN_DOLLAR_QUOTES, 2);
    else if (*at == '\'' || *at == '"')
        enter(filling, *at == '"' ? IN_DOUBLE_QUOTES : IN_SINGLE_QUOTES, 1);
    else
        take_expanding(filling);
}

static bool take_end_of_here_document(struct filling *filling)
{
    const char *delimiter = vec_last(&filling->levels)->delimiter, *at = filling->at;
    size_t size = strcspn(at, "\n");
    if (!delimiter || at[-1] != '\n' || !bytes_is(bytes_after((struct bytes){at, size}, strspn(at, "\t")), delimiter))
        return false;
    filling->levels.count--;
    copy(filling, size + (at[size] == '\n'));
    return true;
}

static void take_next(struct filling *filling)
{
    struct level *level = vec_last(&filling->levels);
    enum context context = level->context;
    const char *at = filling->at;
    bool in_commands = context == IN_COMMANDS || context == IN_BACKQUOTES;
    if (in_commands && strncmp(at, "\\\n", 2) == 0) { // the line goes on
        copy(filling, 2);
        return;
    }
    bool begins_word = in_commands && !level->word && !strchr(WORD_SEPARATORS, *at);
    level->word = begins_word ? at : level->word;
    if ((begins_word && shell_call_is_code(level->call, (struct bytes){at, 1}) && take_nested_code(filling)) ||
        take_end_of_here_document(filling))
        return;
    struct placeholder found = placeholder_at(filling->parameters, at);
    if (found.value)
        add_value(filling, found, false);
    else if (in_commands)
        take_in_commands(filling, begins_word);
    else if (*at == (context == IN_ARITHMETIC ? ')' : context == IN_DOUBLE_QUOTES ? '"' : '\'') && !level->delimiter)
        leave(filling);
    else if (*at == '(' && context == IN_ARITHMETIC)
        enter(filling, IN_ARITHMETIC, 1);
    else if (context == IN_SINGLE_QUOTES || context == IN_LITERAL_HERE_DOCUMENT ||
             (context == IN_DOLLAR_QUOTES && *at != '\\'))
        copy(filling, 1);
    else
        take_expanding(filling);
}

static struct error *fill_code(struct heap *heap, const char *const *parameters, const char *code, int depth,
                               const char **filled)
{
    struct filling filling = {heap, parameters, code, depth, .assignments.heap = heap, .body.heap = heap};
    enter(&filling, IN_COMMANDS, 0);
    while (*filling.at && !filling.err && !heap_failed(heap))
        take_next(&filling);
    buffer_add(&filling.assignments, buffer_bytes(&filling.body));
    *filled = buffer_text(&filling.assignments);
    return filling.err;
}

struct error *parameters_fill_command(struct heap *heap, const char *const *parameters, const char *const *words,
                                      const char *const **filled)
{
    VEC(const char *) out = {0};
    struct error *err = NULL;
    for (enum shell_call call = CALL_OTHER; *words && !err; words++) {
        const char *word = parameters_fill_text(heap, parameters, *words);
        if (*parameters && shell_call_is_code(call, bytes_of(*words)))
            err = fill_code(heap, parameters, *words, 0, &word);
        vec_push(heap, &out, word);
        call = shell_call_after(call, bytes_of(word));
    }
    *filled = vec_push(heap, &out, NULL) ? out.items : NULL;
    return err;
}
