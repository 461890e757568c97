// A value with special characters is never pasted into shell code. It is assigned to a variable at the start of the
// code, where its quotes are certain to hold, and its placeholder becomes a reference to that variable. The code is
// scanned only to choose the form of the reference, so a construct that the scan misreads cannot make a value run.
#include "experiment/local/parameters.h"

#include "experiment/core/words.h"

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

enum shell_context {
    IN_COMMANDS, // at the top, or in parentheses
    IN_BACKQUOTES,
    IN_SINGLE_QUOTES,
    IN_DOUBLE_QUOTES,
    IN_DOLLAR_QUOTES, // $'...', which only some shells know
    IN_ARITHMETIC,
    IN_HERE_DOCUMENT,
    IN_LITERAL_HERE_DOCUMENT, // its delimiter was quoted
};

struct shell_level {
    enum shell_context context;
    enum shell_call call;  // of the command that is being read
    const char *word;      // where its current word began, or null between words
    const char *delimiter; // of a here-document
};

struct shell_scanner {
    struct heap *heap;
    const char *const *parameters;
    const char *at; // what is left of the code
    int depth;      // of shells around this one
    VEC(struct shell_level) levels;
    VEC(struct shell_level) here_documents; // that begin at the next line
    struct buffer assignments, body;
    size_t variable_count;
    struct error *err;
};

static struct error *fill_code(struct heap *heap, const char *const *parameters, const char *code, int depth,
                               const char **filled);

static void copy(struct shell_scanner *scanner, size_t size)
{
    buffer_add(&scanner->body, (struct bytes){scanner->at, size});
    scanner->at += size;
}

static void enter(struct shell_scanner *scanner, enum shell_context context, size_t size)
{
    vec_push(scanner->heap, &scanner->levels, (struct shell_level){.context = context});
    copy(scanner, size);
}

static void leave(struct shell_scanner *scanner)
{
    scanner->levels.count -= scanner->levels.count > 1;
    copy(scanner, 1);
}

// `${v+"$v"}` is exactly the variable's text: outside quotes, in double quotes and in a here-document alike.
static void add_reference(struct shell_scanner *scanner, const char *value, bool in_single_quotes)
{
    const char *variable = heap_format(scanner->heap, "tracelode_value_%zu", ++scanner->variable_count);
    const char *quote = in_single_quotes ? "'" : "";
    buffer_format(&scanner->assignments, "%s=%s; ", variable, shell_word(scanner->heap, value));
    buffer_format(&scanner->body, "%s${%s+\"$%s\"}%s", quote, variable, variable, quote);
}

// Why no reference would give the value's text in this place; or null.
static const char *obstacle_to_reference(const struct shell_scanner *scanner, bool follows_backslash)
{
    VEC_EACH (level, &scanner->levels) {
        if (level->context == IN_ARITHMETIC)
            return "in arithmetic";
        if (level->context == IN_DOLLAR_QUOTES)
            return "in $'...'";
        if (level->call == CALL_CODE_NEXT)
            return "in code for `sh -c` that this shell expands first";
    }
    return follows_backslash ? "after a backslash" : NULL;
}

static void add_value(struct shell_scanner *scanner, struct placeholder found, bool follows_backslash)
{
    const struct shell_level *level = vec_last(&scanner->levels);
    scanner->at += found.text.size;
    bool is_plain = *found.value && !found.value[strspn(found.value, PLAIN_CHARACTERS)];
    const char *obstacle = obstacle_to_reference(scanner, follows_backslash);
    if (!obstacle && (*scanner->at == '>' || *scanner->at == '<')) // a number there would be taken for a descriptor
        is_plain = false;
    if (level->context == IN_LITERAL_HERE_DOCUMENT) {
        is_plain = !obstacle && !strchr(found.value, '\n') && strcmp(found.value, level->delimiter) != 0;
        obstacle = "in this here-document";
    }
    if (is_plain || found.is_raw)
        buffer_add_text(&scanner->body, found.value);
    else if (!obstacle)
        add_reference(scanner, found.value, level->context == IN_SINGLE_QUOTES);
    else
        scanner->err =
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
static bool take_nested_code(struct shell_scanner *scanner)
{
    const char *code, *filled;
    size_t size = read_literal_word(scanner->heap, scanner->at, &code);
    if (!code || scanner->depth == MOST_NESTED_SHELLS)
        return false;
    if ((scanner->err = fill_code(scanner->heap, scanner->parameters, code, scanner->depth + 1, &filled)))
        return true;
    if (strcmp(code, filled) == 0) {
        copy(scanner, size);
    } else {
        add_reference(scanner, filled, false);
        scanner->at += size;
    }
    return true;
}

static void take_here_operator(struct shell_scanner *scanner)
{
    size_t size = 2 + (scanner->at[2] == '-');
    size += strspn(scanner->at + size, " \t");
    const char *delimiter;
    size_t word_size = read_literal_word(scanner->heap, scanner->at + size, &delimiter);
    if (delimiter && word_size)
        vec_push(scanner->heap, &scanner->here_documents,
                 (struct shell_level){.context =
                                          word_size == strlen(delimiter) ? IN_HERE_DOCUMENT : IN_LITERAL_HERE_DOCUMENT,
                                      .delimiter = delimiter});
    copy(scanner, size);
}

static void take_separator(struct shell_scanner *scanner)
{
    struct shell_level *level = vec_last(&scanner->levels);
    const char *at = scanner->at;
    if (level->word) {
        struct buffer word = {.heap = scanner->heap};
        bool expands = false;
        words_take(level->word, WORD_SEPARATORS, &word, &expands);
        level->call = shell_call_after(
            level->call, bytes_of(parameters_fill_text(scanner->heap, scanner->parameters, buffer_text(&word))));
    }
    level->word = NULL;
    level->call = *at == ' ' || *at == '\t' ? level->call : CALL_OTHER;
    if (*at == '(')
        enter(scanner, IN_COMMANDS, 1);
    else if (*at == ')' && level->context == IN_COMMANDS)
        leave(scanner);
    else if (strncmp(at, "<<", 2) == 0 && at[2] != '<')
        take_here_operator(scanner);
    else
        copy(scanner, strncmp(at, "<<<", 3) == 0 ? 3 : 1);
    while (*at == '\n' && scanner->here_documents.count)
        vec_push(scanner->heap, &scanner->levels, scanner->here_documents.items[--scanner->here_documents.count]);
}

// What has a meaning wherever the shell expands: a backslash, a dollar sign and a backquote.
static void take_expanding(struct shell_scanner *scanner)
{
    const char *at = scanner->at;
    struct placeholder next = placeholder_at(scanner->parameters, at + 1);
    if (*at == '\\' && next.value) {
        copy(scanner, 1);
        add_value(scanner, next, true);
    } else if (*at == '\\' || strncmp(at, "$$", 2) == 0) {
        copy(scanner, 1 + (at[1] != '\0'));
    } else if (*at == '$' && next.value && !next.is_raw) { // ${name} is the shell's own variable
        copy(scanner, 1 + next.text.size);
    } else if (strncmp(at, "$((", 3) == 0) {
        enter(scanner, IN_ARITHMETIC, 2);
    } else if (strncmp(at, "$(", 2) == 0) {
        enter(scanner, IN_COMMANDS, 2);
    } else if (*at == '`') {
        enter(scanner, IN_BACKQUOTES, 1);
    } else {
        copy(scanner, 1);
    }
}

static void take_in_commands(struct shell_scanner *scanner, bool begins_word)
{
    const char *at = scanner->at;
    if (strchr(WORD_SEPARATORS, *at))
        take_separator(scanner);
    else if (*at == '#' && begins_word)
        copy(scanner, strcspn(at, "\n"));
    else if (*at == '`' && vec_last(&scanner->levels)->context == IN_BACKQUOTES)
        leave(scanner);
    else if (strncmp(at, "$'", 2) == 0)
        enter(scanner, IN_DOLLAR_QUOTES, 2);
    else if (*at == '\'' || *at == '"')
        enter(scanner, *at == '"' ? IN_DOUBLE_QUOTES : IN_SINGLE_QUOTES, 1);
    else
        take_expanding(scanner);
}

static bool take_end_of_here_document(struct shell_scanner *scanner)
{
    const char *delimiter = vec_last(&scanner->levels)->delimiter, *at = scanner->at;
    size_t size = strcspn(at, "\n");
    if (!delimiter || at[-1] != '\n' || !bytes_is(bytes_after((struct bytes){at, size}, strspn(at, "\t")), delimiter))
        return false;
    scanner->levels.count--;
    copy(scanner, size + (at[size] == '\n'));
    return true;
}

static void take_next(struct shell_scanner *scanner)
{
    struct shell_level *level = vec_last(&scanner->levels);
    enum shell_context context = level->context;
    const char *at = scanner->at;
    bool in_commands = context == IN_COMMANDS || context == IN_BACKQUOTES;
    if (in_commands && strncmp(at, "\\\n", 2) == 0) { // the line goes on
        copy(scanner, 2);
        return;
    }
    bool begins_word = in_commands && !level->word && !strchr(WORD_SEPARATORS, *at);
    level->word = begins_word ? at : level->word;
    if ((begins_word && shell_call_is_code(level->call, (struct bytes){at, 1}) && take_nested_code(scanner)) ||
        take_end_of_here_document(scanner))
        return;
    struct placeholder found = placeholder_at(scanner->parameters, at);
    if (found.value)
        add_value(scanner, found, false);
    else if (in_commands)
        take_in_commands(scanner, begins_word);
    else if (*at == (context == IN_ARITHMETIC ? ')' : context == IN_DOUBLE_QUOTES ? '"' : '\'') && !level->delimiter)
        leave(scanner);
    else if (*at == '(' && context == IN_ARITHMETIC)
        enter(scanner, IN_ARITHMETIC, 1);
    else if (context == IN_SINGLE_QUOTES || context == IN_LITERAL_HERE_DOCUMENT ||
             (context == IN_DOLLAR_QUOTES && *at != '\\'))
        copy(scanner, 1);
    else
        take_expanding(scanner);
}

static struct error *fill_code(struct heap *heap, const char *const *parameters, const char *code, int depth,
                               const char **filled)
{
    struct shell_scanner scanner = {heap, parameters, code, depth, .assignments.heap = heap, .body.heap = heap};
    enter(&scanner, IN_COMMANDS, 0);
    while (*scanner.at && !scanner.err && !heap_failed(heap))
        take_next(&scanner);
    buffer_add(&scanner.assignments, buffer_bytes(&scanner.body));
    *filled = buffer_text(&scanner.assignments);
    return scanner.err;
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
